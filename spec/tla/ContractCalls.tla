--------------------------- MODULE ContractCalls ---------------------------
(***************************************************************************)
(* The calls other than reads, made by a live endpoint e.  Each action is  *)
(* the call c = Calls[i] taking effect; MayRefuse says when it need not.   *)
(***************************************************************************)
EXTENDS ContractQueues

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

-----------------------------------------------------------------------------
Open(e, i) ==
  /\ ~Opened(e)
  /\ ep' = [ep EXCEPT ![e].life = "open", ![e].opening = i,
                      ![e].tx[Nobody] = IF Strict THEN Calls[i].txSize ELSE Zero,
                      ![e].rx = IF Strict THEN Calls[i].rxSize ELSE Zero]
  /\ UNCHANGED <<msg, rcv, misuse>>

Connect(e, c) ==
  /\ Opened(c.to)
  /\ ep' = [ep EXCEPT ![e].peer = c.to, ![c.to].peer = e]
  /\ UNCHANGED <<msg, rcv, misuse>>

(***************************************************************************)
(* context-in-use, persistence: to post with a context again is to touch   *)
(* the messages that were read under it.                                   *)
(***************************************************************************)
UseContext(e, c) ==
  misuse' = misuse \cup When(Strict /\ ~ep[e].blind /\ c.ctx # NoContext /\ Holders(e, c.ctx) # {},
                             {"context-in-use"})

Reused(e, ctx, stage) ==
  Changing({m \in SendsTo(e) : msg[m].durable /\ Calls[msg[m].into].ctx = ctx /\ msg[m].reached >= stage},
           LAMBDA m : [msg[m] EXCEPT !.durable = FALSE])

(* call-result: sends that must be refused with `invalid`.                 *)
Senseless(e, c) ==
  Strict /\ (ep[e].finished \/ IF c.inject THEN Config(e).injectSize \prec c.len ELSE c.quiet)

Send(e, i, c) ==
  LET to == Target(e, c) IN
  /\ ~Senseless(e, c) /\ (Connected(e) => ep[e].peer # Nobody)
  /\ IF Strict THEN ~ep[e].shut ELSE c.level # "commit"
  /\ msg' = (i :> Posted(to, ~Gone(to))) @@ Reused(e, c.ctx, Seen)
  /\ ep' = [ep EXCEPT ![to].waiting[e] = IF Gone(to) THEN @ ELSE Append(@, i),
                      ![e].tx = [t \in DOMAIN @ |-> UseOne(@[t])],
                      ![e].latest = (c.ctx :> i) @@ @]
  /\ IF c.quiet THEN UNCHANGED misuse ELSE UseContext(e, c)
  /\ UNCHANGED rcv

Recv(e, i, c) ==
  /\ Strict => ~ep[e].shut
  /\ rcv' = (i :> Empty) @@ rcv /\ msg' = Reused(e, c.ctx, Seen)
  /\ ep' = [ep EXCEPT ![e].posted = Append(@, i), ![e].rx = UseOne(@), ![e].latest = (c.ctx :> i) @@ @]
  /\ UseContext(e, c)

-----------------------------------------------------------------------------
LoseWaiting(e, set) ==
  /\ \A m \in set : Losable(m)
  /\ msg' = Changing(set, Lost)
  /\ ep' = [ep EXCEPT ![e] = NoLongerWaiting(@, set)]
  /\ UNCHANGED <<rcv, misuse>>

(* peek: it finds the first of some sender's messages that fit.            *)
Peek(e, c) ==
  \E m \in Waiting(e) :
    /\ Fits(m, c) /\ c.found.len = Calls[m].len /\ TagOf(m, c.found.tag)
    /\ Holds(SourceOf(m, c.found.src))
    /\ LoseWaiting(e, {k \in Ahead(m) : Fits(k, c)})

(* Strict misses none that was waiting at an idle, unless it is lost.      *)
PeekMisses(e, c) == LoseWaiting(e, {m \in Waiting(e) : Strict /\ msg[m].idled /\ Fits(m, c)})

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

Committable(e, c) == {m \in SendsTo(e) : Calls[m].msg = c.msg /\ msg[m].reached >= Seen}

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
  /\ ep' = IF ep[e].peer = Nobody THEN ep ELSE [ep EXCEPT ![e].shut = TRUE, ![e].posted = <<>>]
  /\ msg' = Changing(SendsOf(e), LAMBDA m :
              IF m \in MustBeDone(e, c) THEN Reach(msg[m], LevelStage(m))
              ELSE [msg[m] EXCEPT !.barred = @ \/ ~CanReach(m, LevelStage(m))])
  /\ UNCHANGED rcv

(* The endpoint goes, with each of its messages at Stage or beyond.  What  *)
(* was waiting for it is lost.                                             *)
Go(e, how, Stage(_)) ==
  /\ msg' = Changing(SendsOf(e) \cup Waiting(e), LAMBDA m :
              LET message == IF From(m) = e THEN Reach(msg[m], Stage(m)) ELSE msg[m]
              IN  [message EXCEPT !.lost = @ \/ m \in Waiting(e)])
  /\ ep' = [ep EXCEPT ![e] = [NoLongerWaiting(@, Waiting(e)) EXCEPT !.life = how, !.posted = <<>>]]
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
    [] c.op = "recv"     -> Unreachable(e, c.from) \/ TooLong(e, c)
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
    [] c.op = "read"   -> ~Flushing(e)
    [] OTHER           -> c.op = "events"

TimesOut(e, c) ==
  CASE c.op = "read" -> ~Ready(e)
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
       \/ CASE c.result = "again"       -> Again(e, c)
            [] c.result = "unsupported" -> ~Strict
            [] c.result = "invalid"     -> Invalid(e, c) \/ PeerFails(e, c)
            [] c.result = "timeout"     -> TimesOut(e, c)
            [] OTHER                    -> c.result # "pending_sends" /\ PeerFails(e, c)
=============================================================================
