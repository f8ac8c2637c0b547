--------------------------- MODULE ContractCalls ---------------------------
(***************************************************************************)
(* The calls other than reads, made by a live endpoint e.  Each action is  *)
(* the call c = Calls[i] taking effect; MayRefuse says when it need not.   *)
(***************************************************************************)
EXTENDS ContractPeeks

Target(e, c) == IF c.to = Nobody THEN ep[e].peer ELSE c.to

(***************************************************************************)
(* credit-promise: what is promised for a target is the better of the      *)
(* promise for it and the promise for any.                                 *)
(***************************************************************************)
Asked(e, c)     == IF c.op = "send" THEN Target(e, c) ELSE c.to
Promised(e, c)  == Larger(ep[e].tx[Nobody], ep[e].tx[Asked(e, c)])
UseOne(promise) == Larger(Zero, promise (-) One)
Count(field)    == IF field = Absent THEN Zero ELSE field

Promise(e, c) ==
  /\ ep' = [ep EXCEPT ![e].tx[Asked(e, c)] = Larger(@, Count(c.tx)), ![e].rx = Larger(@, Count(c.rx))]
  /\ UNCHANGED <<msg, rcv, misuse>>

Credits(e, c) ==
  /\ Strict /\ ~Broken(e) => /\ c.tx # Absent => Promised(e, c) \preceq c.tx
                             /\ c.rx # Absent => ep[e].rx \preceq c.rx
  /\ Promise(e, c)

(* wake: a strict wait gives up only on credits that are not promised.     *)
WaitIsOver(e, c) == Count(c.tx) \preceq Promised(e, c) /\ Count(c.rx) \preceq ep[e].rx

NamesAbsentPeer(e, c) ==
  \/ c.op = "send" /\ Lacks(e, c.to)
  \/ (c.op = "peek" \/ (c.op = "recv" /\ ~c.reserved)) /\ Lacks(e, c.from)

(***************************************************************************)
(* credit-return: libfabric promises no credit, but `again` is not for     *)
(* ever.  A lane is an endpoint's receives, or its sends to one target.    *)
(* It may not be refused three times running for no reason, with an idle   *)
(* between each.                                                           *)
(***************************************************************************)
Lane(e, c) == <<c.op, IF c.op = "send" THEN Target(e, c) ELSE Nobody>>
Unbalked(e, c) == Without(ep[e].balks, {Lane(e, c)})

Welcomes(r, i) ==
  LET e == Calls[r].ep IN
  /\ Fits(i, Calls[r]) /\ ~rcv[r].hit /\ ~rcv[r].adrift /\ ~Calls[r].more
  /\ \A m \in Waiting(e) : ~Fits(m, Calls[r])
  /\ Calls[r].multi => rcv[r].layout = <<>> /\ Larger(Config(e).minMulti, One) \preceq Calls[r].len

Groundless(e, i, c) ==
  /\ ~Strict /\ ~Broken(e) /\ ~NamesAbsentPeer(e, c)
  /\ IF c.op = "recv" THEN OpenRecvs(e) = {}
     ELSE LET to == Target(e, c) IN
          /\ Outstanding(e) = {}
          /\ \A m \in SendsOf(e) : msg[m].reached >= Seen \/ msg[m].lost \/ Gone(msg[m].to)
          /\ to # Nobody /\ Live(to) /\ ~Broken(to) /\ ~Lacks(to, e)
          /\ \E r \in Items(ep[to].posted) : Welcomes(r, i)

(* The endpoint e, once its post c has been refused with `again`.          *)
PutOff(e, i, c) ==
  LET lane == Lane(e, c) IN
  IF ~Groundless(e, i, c) THEN [ep[e] EXCEPT !.balks = Unbalked(e, c)]
  ELSE IF lane \in Items(ep[e].balks) \cap ep[e].balked THEN ep[e]
  ELSE [ep[e] EXCEPT !.balks = Append(@, lane), !.balked = @ \cup {lane}]

Starved(endpoint, lane) == Len(SelectSeq(endpoint.balks, LAMBDA l : l = lane)) >= 3

-----------------------------------------------------------------------------
(* address: what a message from s loses if its receiver's vector lacks s.  *)
Estranged(message, s, av) ==
  IF av = Nobody \/ Listed(av, s) THEN message
  ELSE [message EXCEPT !.stranger = TRUE, !.adrift = @ \/ (~Strict /\ WasRemoved(av, s))]

Open(e, i) ==
  /\ ~Opened(e)
  /\ ep' = [ep EXCEPT ![e].life = "open", ![e].opening = i,
                      ![e].tx[Nobody] = IF Strict THEN Calls[i].txSize ELSE Zero,
                      ![e].rx = IF Strict THEN Calls[i].rxSize ELSE Zero]
  /\ msg' = Changing(SendsTo(e), LAMBDA m : Estranged(msg[m], From(m), Calls[i].av))
  /\ UNCHANGED <<rcv, misuse>>

Connect(e, c) ==
  /\ Opened(c.to)
  /\ ep' = [ep EXCEPT ![e].peer = c.to, ![c.to].peer = e]
  /\ UNCHANGED <<msg, rcv, misuse>>

(***************************************************************************)
(* context-in-use, persistence: to post with a context again is to touch   *)
(* the messages that were read under it.                                   *)
(***************************************************************************)
ContextInUse(e, c) ==
  When(Strict /\ ~ep[e].blind /\ c.ctx # NoContext /\ Holders(e, c.ctx) # {}, {"context-in-use"})

Reused(e, ctx, stage) ==
  Changing({m \in SendsTo(e) : msg[m].durable /\ Calls[msg[m].into].ctx = ctx /\ msg[m].reached >= stage},
           LAMBDA m : [msg[m] EXCEPT !.durable = FALSE])

(* more: a post without the flag ends the batch of its direction, and so   *)
(* does one that is refused.                                               *)
BatchEnded(e, c) == {p \in ep[e].withheld : Calls[p].op # c.op}
Batched(e, i, c) == IF c.more /\ ~Strict THEN ep[e].withheld \cup {i} ELSE BatchEnded(e, c)

(* call-result: sends that must be refused with `invalid`.                 *)
Senseless(e, c) ==
  Strict /\ (ep[e].finished \/ IF c.inject THEN Config(e).injectSize \prec c.len ELSE c.quiet)

Send(e, i, c) ==
  LET to      == Target(e, c)
      ahead   == When(~Strict /\ c.level = "delivery", Items(ep[to].posted))
      message == Estranged([Posted(to, ~Gone(to)) EXCEPT !.adrift = Lacks(e, to), !.ahead = ahead], e, Vector(to))
  IN
  /\ ~Senseless(e, c) /\ (Connected(e) => ep[e].peer # Nobody)
  /\ IF Strict THEN ~ep[e].shut ELSE c.level # "commit"
  /\ msg' = (i :> message) @@ Reused(e, c.ctx, Seen)
  /\ ep' = [ep EXCEPT ![to].waiting[e] = IF Gone(to) THEN @ ELSE Append(@, i),
                      ![e].tx = [t \in DOMAIN @ |-> UseOne(@[t])], ![e].balks = Unbalked(e, c),
                      ![e].latest = (c.ctx :> i) @@ @, ![e].withheld = Batched(e, i, c)]
  /\ misuse' = misuse \cup When(~c.quiet, ContextInUse(e, c)) \cup When(Lacks(e, to), {"address-in-use"})
  /\ UNCHANGED rcv

(* reserve: a reserved receive takes its message as it is posted.  Any     *)
(* other joins the list, as does one that finds no reservation.            *)
Recv(e, i, c) ==
  LET ties   == When(c.reserved, Under(e, c.ctx))
      faults == IF c.reserved THEN When(ties = {}, {"reserve-pair"}) ELSE When(Lacks(e, c.from), {"address-in-use"})
  IN
  \E taken \in IF ties = {} THEN {{}} ELSE {{m} : m \in ties} :
    /\ Strict => ~ep[e].shut
    /\ rcv' = (i :> [Empty EXCEPT !.adrift = faults # {}]) @@ rcv
    /\ msg' = [m \in taken |-> TakenBy(m, i)] @@ Reused(e, c.ctx, Seen)
    /\ ep' = [ep EXCEPT ![e] = [NoLongerWaiting(@, taken) EXCEPT
                !.posted = IF taken = {} THEN Append(@, i) ELSE @, !.rx = UseOne(@), !.balks = Unbalked(e, c),
                !.latest = (c.ctx :> i) @@ @, !.withheld = Batched(e, i, c)]]
    /\ misuse' = misuse \cup ContextInUse(e, c) \cup faults

-----------------------------------------------------------------------------
(* cancel: it hits one post.  Strict stops a receive at once.              *)
Cancel(e, c) ==
  \/ Holds(c.ctx = NoContext \/ Holders(e, c.ctx) = {} \/ ep[e].blind) /\ UNCHANGED world
  \/ \E p \in Holders(e, c.ctx) :
       /\ IF p \in DOMAIN msg
          THEN msg' = [msg EXCEPT ![p].hit = TRUE] /\ UNCHANGED <<ep, rcv>>
          ELSE /\ rcv' = [rcv EXCEPT ![p].hit = TRUE]
               /\ ep' = [ep EXCEPT ![e].posted = Without(@, When(Strict, {p}))]
               /\ UNCHANGED msg
       /\ UNCHANGED misuse

Committable(e, c) == {m \in SendsTo(e) : Calls[m].msg = c.msg /\ msg[m].reached >= Seen /\ ~msg[m].dropped}

Commit(e, c) ==
  \E m \in Committable(e, c) :
    msg' = [msg EXCEPT ![m] = Reach(@, Committed)] /\ UNCHANGED <<ep, rcv, misuse>>

Finish(e) ==
  /\ Connected(e)
  /\ ep' = [ep EXCEPT ![e].finished = TRUE]
  /\ UNCHANGED <<msg, rcv, misuse>>

-----------------------------------------------------------------------------
(***************************************************************************)
(* pending-sends: a strict shutdown or close of a connected endpoint may   *)
(* say `ok` only if the sends in MustBeDone have reached their levels.     *)
(***************************************************************************)
MustBeDone(e, c) == {m \in Outstanding(e) : Strict /\ c.result = "ok" /\ SendCauses(m) = {}}

Disconnect(e, c) ==
  IF c.result = "pending_sends"
  THEN Strict /\ Outstanding(e) # {} /\ misuse' = misuse \cup {"pending-sends"}
  ELSE (\A m \in MustBeDone(e, c) : CanReach(m, LevelStage(m))) /\ UNCHANGED misuse

(***************************************************************************)
(* shutdown-flush: a shutdown ends the caller's posts there and then.  Its *)
(* receives take nothing more, and a send that cannot have reached its     *)
(* level yet will never succeed.                                           *)
(***************************************************************************)
Shutdown(e, c) ==
  /\ Connected(e) /\ Disconnect(e, c)
  /\ ep' = IF ep[e].peer = Nobody THEN ep
           ELSE [ep EXCEPT ![e].shut = TRUE, ![e].posted = <<>>,
                           ![e].caught = Outstanding(e) \cup OpenRecvs(e), ![e].drained = {}]
  /\ msg' = Changing(SendsOf(e), LAMBDA m :
              IF m \in MustBeDone(e, c) THEN Reach(msg[m], LevelStage(m))
              ELSE [msg[m] EXCEPT !.barred = @ \/ ~CanReach(m, LevelStage(m))])
  /\ UNCHANGED rcv

(* The endpoint goes, with each of its messages at Stage or beyond.  What  *)
(* was waiting or reserved there is lost.                                  *)
Go(e, how, Stage(_)) ==
  /\ msg' = Changing(SendsOf(e) \cup Unclaimed(e), LAMBDA m :
              LET message == IF From(m) = e THEN Reach(msg[m], Stage(m)) ELSE msg[m]
              IN  [message EXCEPT !.lost = @ \/ m \in Unclaimed(e)])
  /\ ep' = [ep EXCEPT ![e] = [NoLongerWaiting(@, Unclaimed(e)) EXCEPT !.life = how, !.posted = <<>>, !.withheld = {}]]
  /\ UNCHANGED rcv

(***************************************************************************)
(* close-drains: after `ok` every message has arrived.  Close may give up, *)
(* or a try may refuse, only over a message that no idle has settled.      *)
(***************************************************************************)
Draining(e) == Strict /\ \E m \in SendsOf(e) : ~msg[m].settled

Close(e, c) ==
  IF Connected(e)
  THEN /\ c.result # "timeout" /\ Disconnect(e, c)
       /\ Go(e, "closed", LAMBDA m : IF m \in MustBeDone(e, c) THEN LevelStage(m) ELSE Accepted)
  ELSE /\ c.result # "pending_sends"
       /\ c.result = "timeout" => ~c.try /\ Draining(e)
       /\ Go(e, "closed", LAMBDA m : IF Strict /\ c.result = "ok" THEN Arrived ELSE Accepted)
       /\ UNCHANGED misuse

-----------------------------------------------------------------------------
(***************************************************************************)
(* call-result: the results with which a call may decline to do anything.  *)
(***************************************************************************)
TooLong(e, c) == Config(e).maxLen # Zero /\ Config(e).maxLen \prec c.len

Crowded(e) ==
  /\ Config(e).maxPeers # Zero
  /\ Config(e).maxPeers \prec Size(Cardinality({p \in Endpoints \ {e} : Opened(p)}))

Unreachable(e, peer) ==
  /\ peer # Nobody
  /\ \/ ~Opened(peer) \/ Crowded(e)
     \/ IF Connected(e) THEN peer # ep[e].peer ELSE Connected(peer)

Invalid(e, c) ==
  CASE c.op = "send" ->
         LET to == Target(e, c)
         IN  \/ to = Nobody \/ Unreachable(e, to) \/ Crowded(to) \/ Senseless(e, c)
             \/ TooLong(e, c) \/ TooLong(to, c) \/ (c.inject /\ Config(e).injectSize \prec c.len)
    [] c.op = "recv"     -> Unreachable(e, c.from) \/ TooLong(e, c) \/ (c.reserved /\ Under(e, c.ctx) = {})
    [] c.op = "discard"  -> Under(e, c.ctx) = {}
    [] c.op = "peek"     -> Unreachable(e, c.from)
    [] c.op = "credits"  -> Unreachable(e, c.to)
    [] c.op = "wait"     -> \/ Unreachable(e, c.to)
                            \/ Config(e).txSize \prec Count(c.tx) \/ Config(e).rxSize \prec Count(c.rx)
    [] c.op = "commit"   -> Committable(e, c) = {}
    [] c.op = "shutdown" -> ep[e].peer = Nobody
    [] c.op = "finish"   -> ep[e].peer = Nobody \/ ep[e].finished
    [] OTHER             -> FALSE

Again(e, c) ==
  CASE c.op = "send"   -> Promised(e, c) = Zero
    [] c.op = "recv"   -> ep[e].rx = Zero
    [] c.op = "close"  -> c.try /\ (Strict => Draining(e))
    [] c.op = "cancel" -> ~Strict
    [] c.op = "read"   -> ~Flushing(e, c)
    [] OTHER           -> c.op \in {"events", "discard"}

TimesOut(e, c) ==
  CASE c.op = "read" -> ~Ready(e, c)
    [] c.op = "wait" -> ~(Strict /\ WaitIsOver(e, c))
    [] OTHER         -> c.op = "events"

(* Strict names the failure of a peer; libfabric may call it anything.     *)
PeerFails(e, c) ==
  /\ c.op \notin {"read", "events", "close", "cancel"}
  /\ \/ Broken(e) /\ (Strict => c.result \in {"closed", "peer_gone"})
     \/ /\ c.op \in {"send", "credits", "wait"} /\ c.to # Nobody /\ ~Live(c.to)
        /\ Strict => c.result = "peer_gone"

MayRefuse(e, c) ==
  IF Strict /\ ep[e].shut /\ c.op \in {"send", "recv"} THEN c.result = "closed"
  ELSE \/ c.op = "connect"
       \/ c.result # "again" /\ NamesAbsentPeer(e, c)
       \/ CASE c.result = "again"       -> Again(e, c)
            [] c.result = "unsupported" -> ~Strict
            [] c.result = "invalid"     -> Invalid(e, c) \/ PeerFails(e, c)
            [] c.result = "timeout"     -> TimesOut(e, c)
            [] OTHER                    -> c.result # "pending_sends" /\ PeerFails(e, c)
=============================================================================
