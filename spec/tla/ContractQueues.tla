--------------------------- MODULE ContractQueues ---------------------------
(***************************************************************************)
(* What an endpoint e may read: an entry x, or an event.                   *)
(*                                                                         *)
(* once, known-context: each action below finds a post of e that still     *)
(* owes this entry, and marks it as given.                                 *)
(***************************************************************************)
EXTENDS ContractWorld

(***************************************************************************)
(* error-cause: an error needs a cause, and strict names it after one.     *)
(***************************************************************************)
Named(x, causes) == causes # {} /\ x.err # "ok" /\ (Strict => x.err \in causes)

AnyCause       == {"truncated", "canceled", "peer_gone", "io"}
BreakCauses(e) == When(Broken(e), {"canceled", "peer_gone"})

SendCauses(m) ==
  BreakCauses(From(m)) \cup When(Canceled(m), {"canceled"})
    \cup When(Gone(msg[m].to), {"peer_gone"}) \cup When(msg[m].cut, {"truncated"})
    \cup When(msg[m].adrift \/ Disabled(msg[m].to), AnyCause)

RecvCauses(r) == BreakCauses(Calls[r].ep) \cup When(rcv[r].hit, {"canceled"})

LossCauses(m) ==
  RecvCauses(msg[m].into) \cup When(Canceled(m), {"canceled"}) \cup When(Stranded(m), {"peer_gone"})
    \cup When(msg[m].adrift, AnyCause)

(* shutdown-flush: what a shutdown cancels is queued when it returns.      *)
InTime(p, x) ==
  x.err = "canceled" /\ p \in ep[Calls[p].ep].drained /\ ~Adrift(p) =>
    IF p \in DOMAIN msg THEN msg[p].hit ELSE rcv[p].hit

-----------------------------------------------------------------------------
(***************************************************************************)
(* level, quiet: success needs the level's stage, and a send that is not   *)
(* quiet.  That of a send that is adrift shows nothing.                    *)
(***************************************************************************)
CanSucceed(m) ==
  /\ CanReach(m, LevelStage(m)) /\ ~msg[m].barred
  /\ ~(Strict /\ msg[m].cut /\ LevelStage(m) >= Matched)

Succeeded(message, stage) == [Reach(message, stage) EXCEPT !.outcome = "success"]

(***************************************************************************)
(* level: in libfabric, delivery to a buffer that was ready means placed.  *)
(* So a message that still waits has no such buffer first in its way:      *)
(* each has stopped, or else a break has lost the message.                 *)
(***************************************************************************)
ReadyFor(m, r) == r \in msg[m].ahead /\ ~Calls[r].more /\ ~rcv[r].adrift

InItsWay(m) ==
  LET fitting == SelectSeq(ep[msg[m].to].posted, LAMBDA r : Fits(m, Calls[r]))
  IN  {r \in Items(fitting) : \A q \in Before(fitting, r) \cup {r} : ReadyFor(m, q)}

SucceedsWaiting(m) ==
  \/ /\ \A r \in InItsWay(m) : Holds(MayStop(r))
     /\ msg' = [msg EXCEPT ![m] = Succeeded(@, Processed)]
     /\ ep' = [ep EXCEPT ![msg[m].to].posted = Without(@, InItsWay(m))]
  \/ /\ Holds(InItsWay(m) # {} /\ Broken(msg[m].to))
     /\ msg' = [msg EXCEPT ![m] = Succeeded(Lost(m), Processed)]
     /\ ep' = [ep EXCEPT ![msg[m].to] = NoLongerWaiting(@, {m})]

SendSucceeds(m, x) ==
  LET stage == IF Live(msg[m].to) /\ ReadyFor(m, msg[m].into) THEN Placed ELSE LevelStage(m) IN
  /\ x.err = "ok" /\ x.ctx = Calls[m].ctx /\ ~Calls[m].quiet
  /\ IF msg[m].adrift
     THEN msg' = [msg EXCEPT ![m] = [Reach(@, Copied) EXCEPT !.outcome = "unjudged"]] /\ UNCHANGED ep
     ELSE /\ CanSucceed(m)
          /\ IF msg[m].ahead # {} /\ m \in Waiting(msg[m].to) THEN SucceedsWaiting(m)
             ELSE CanReach(m, stage) /\ msg' = [msg EXCEPT ![m] = Succeeded(@, stage)] /\ UNCHANGED ep

SendFails(m, x) ==
  /\ IF Calls[m].quiet THEN ~Strict ELSE x.ctx = Calls[m].ctx
  /\ Named(x, SendCauses(m)) /\ Holds(InTime(m, x))
  /\ msg' = [msg EXCEPT ![m] = [Reach(@, Copied) EXCEPT !.outcome = "error"]]
  /\ UNCHANGED ep

SendEntry(e, x) ==
  /\ \E m \in Outstanding(e) : SendSucceeds(m, x) \/ SendFails(m, x)
  /\ UNCHANGED rcv

-----------------------------------------------------------------------------
(***************************************************************************)
(* release, release-last: a buffer that has stopped taking messages can be *)
(* released, once the entries of all its other messages have been read, or *)
(* if those may have vanished.  A real queue has errors out of band: one  *)
(* may bring the release ahead of entries that are still to come.          *)
(***************************************************************************)
Releases(r, x) == Calls[r].multi /\ (x.kind = "release" \/ x.release)
Unread(r)      == {m \in Claimants(r) : ~msg[m].reported}

OutOfBand(x)   == Released /\ x.err # "ok"

Releasable(e, r, x, along) ==
  /\ ~rcv[r].ended
  /\ r \in Items(ep[e].posted) => Holds(MayStop(r))
  /\ Unread(r) \ along # {} => Holds(OutOfBand(x) \/ ep[e].blind \/ (~Strict /\ Broken(e)))

(* The effect of an entry of r.  `changed` holds the message that it is of.*)
Take(e, r, x, receive, changed) ==
  LET over == DOMAIN changed \cup When(Releases(r, x) /\ ~OutOfBand(x), Unread(r)) IN
  /\ Releases(r, x) => Releasable(e, r, x, DOMAIN changed)
  /\ msg' = Changing(over, LAMBDA m :
              [(IF m \in DOMAIN changed THEN changed[m] ELSE Reach(msg[m], Seen)) EXCEPT !.reported = TRUE])
  /\ rcv' = [rcv EXCEPT ![r] = [receive EXCEPT !.ended = @ \/ Releases(r, x) \/ ~Calls[r].multi]]
  /\ ep' = [ep EXCEPT ![e].unread = [s \in Endpoints |-> Without(@[s], over)],
                      ![e].posted = Without(@, When(Releases(r, x) \/ changed = <<>>, {r}))]

BareRelease(e, r, x) == Calls[r].multi /\ Take(e, r, x, rcv[r], <<>>)

(***************************************************************************)
(* cancel, shutdown-flush: a receive that holds no message ends in an      *)
(* error.  So may a multi-receive buffer, once, beside its slices.         *)
(***************************************************************************)
Flush(e, r, x) ==
  /\ ~rcv[r].flushed /\ ~rcv[r].ended /\ (Claimants(r) # {} => Calls[r].multi)
  /\ Named(x, RecvCauses(r) \cup When(rcv[r].adrift, AnyCause)) /\ x.err # "truncated"
  /\ ~Broken(e) /\ ~rcv[r].adrift => x.err = "canceled"
  /\ Take(e, r, x, [rcv[r] EXCEPT !.flushed = TRUE], <<>>)

(***************************************************************************)
(* payload: the entry describes m.  Its bytes are anyone's guess if the    *)
(* application wrote either buffer too early.                              *)
(***************************************************************************)
TagOf(m, tag)  == tag \in {Absent, IF Calls[m].tag = Absent THEN <<{}>> ELSE Calls[m].tag}
SourceOf(m, s) == s = From(m) \/ (s = Nobody /\ ~Strict)

BytesOf(m, r, x) ==
  \/ msg[m].touched \/ rcv[r].spoilt
  \/ ~x.corrupt /\ (x.msg = Calls[m].msg \/ NoName \in {x.msg, Calls[m].msg})

(* Each format has room for more than the one before.  What an entry has   *)
(* no room for is not judged, except an offset that it gives anyway.       *)
(* An open that names no format has 0.                                     *)
MsgFormat == 2   DataFormat == 3   TaggedFormat == 4
HasRoom(e, format) == Config(e).format = 0 \/ Config(e).format >= format

(* remote-data: the bytes that both sides carry are those of the send.     *)
DataOf(m, data) ==
  LET bits == 0 .. 8 * Min(Config(From(m)).dataSize, Config(msg[m].to).dataSize) - 1 IN
  \/ bits = {} \/ ~HasRoom(msg[m].to, DataFormat)
  \/ IF Absent \in {data, Calls[m].data} THEN data = Calls[m].data
     ELSE data[1] \cap bits = Calls[m].data[1] \cap bits

(* A success has all that its queue promises.                              *)
Complete(e, m, x) ==
  /\ DataOf(m, x.data)
  /\ Config(e).format = TaggedFormat /\ Calls[m].tag # Absent => x.tag # Absent
  /\ Config(e).source /\ ~Connected(e) /\ ~msg[m].stranger => x.src # Nobody

(* truncation, error-details, slices: its lengths and its offset.          *)
Measures(e, m, r, x) ==
  /\ x.err = IF msg[m].cut THEN "truncated" ELSE "ok"
  /\ HasRoom(e, MsgFormat) =>
       /\ x.len (+) x.olen = Calls[m].len
       /\ msg[m].cut = (x.olen # Zero)
       /\ ~Calls[r].multi => x.len \preceq Calls[r].len /\ (Strict /\ msg[m].cut => x.len = Calls[r].len)
  /\ HasRoom(e, DataFormat) /\ Calls[r].multi /\ x.off = Absent => ~Strict /\ (msg[m].cut \/ x.len = Zero)

Delivered(e, m, r, x) ==
  LET offset == IF x.off = Absent THEN Anything ELSE Exactly(x.off)
      size   == IF HasRoom(e, MsgFormat) THEN Exactly(x.len) ELSE Anything
      layout == IF ~Calls[r].multi THEN <<>>
                ELSE [rcv[r].layout EXCEPT ![msg[m].slice].start = Both(@, offset),
                                           ![msg[m].slice].size  = Both(@, size)]
  IN
  /\ Holds(/\ CanReach(m, Placed) /\ SourceOf(m, x.src) /\ TagOf(m, x.tag)
           /\ BytesOf(m, r, x) /\ Measures(e, m, r, x) /\ Possible(layout, MaxGap)
           /\ (x.err = "ok" => Complete(e, m, x)))
  /\ Take(e, r, x, [rcv[r] EXCEPT !.layout = layout], m :> [Reach(msg[m], Seen) EXCEPT !.overran = msg[m].cut])

(* A message that is lost after its claim ends that receive in an error.   *)
Aborted(e, m, r, x) ==
  /\ Losable(m) /\ Named(x, LossCauses(m)) /\ x.err # "truncated"
  /\ x.src \in {Nobody, From(m)} /\ Holds(BytesOf(m, r, [x EXCEPT !.corrupt = FALSE]))
  /\ Take(e, r, x, rcv[r], m :> Lost(m))

(* entry-order: strict reads one sender's messages as they were claimed.   *)
(* The message of a reserved receive has no place in that order.           *)
InTurn(e, m) ==
  Strict /\ ~ep[e].blind /\ m \in Items(ep[e].unread[From(m)]) => m = Head(ep[e].unread[From(m)])

RecvEntry(e, x) ==
  \E r \in {q \in RecvsOf(e) : x.ctx = Calls[q].ctx /\ (rcv[q].ended => Unread(q) # {}) /\ InTime(q, x)} :
    IF x.kind = "release" THEN BareRelease(e, r, x)
    ELSE \/ Flush(e, r, x)
         \/ \E m \in Unread(r) : InTurn(e, m) /\ (Delivered(e, m, r, x) \/ Aborted(e, m, r, x))

(* An entry with no kind may be a send's or a receive's.                   *)
Readings(x) == IF x.kind = "any" THEN {[x EXCEPT !.kind = kind] : kind \in {"send", "recv"}} ELSE {x}

(* known-context: in libfabric an error may belong to no post.             *)
Unowned(x) ==
  /\ ~Strict /\ x.err # "ok" /\ x.ctx = NoContext
  /\ x.kind = "recv" => x.err # "truncated"

Entry(e, x) ==
  \/ (IF x.kind = "send" THEN SendEntry(e, x) ELSE RecvEntry(e, x)) /\ UNCHANGED misuse
  \/ Unowned(x) /\ UNCHANGED world

(***************************************************************************)
(* A read that never returned may have taken entries that no line shows.   *)
(* The rules that rest on what is still unread no longer bind there.       *)
(***************************************************************************)
Blind(readers) ==
  /\ ep' = [e \in Endpoints |-> [ep[e] EXCEPT !.blind = @ \/ e \in readers]]
  /\ UNCHANGED <<msg, rcv, misuse>>

(* The read c is of e itself, or of its queue for this kind of entry.      *)
Covers(c, e, kind) == c.queue \in {Nobody, IF kind = "send" THEN Config(e).txQueue ELSE Config(e).rxQueue}

(***************************************************************************)
(* shutdown-flush, wake: a read may come back empty, unless a strict       *)
(* shutdown has queued entries.  One that blocks may not give up on a      *)
(* message that is known to be placed, either.                             *)
(***************************************************************************)
Flushing(e, c) ==
  /\ Strict /\ ep[e].shut /\ ~ep[e].blind
  /\ When(Covers(c, e, "send"), OpenSends(e)) \cup When(Covers(c, e, "recv"), OpenRecvs(e)) # {}

(* The read c has found the queue of each of the readers empty.            *)
Emptied(readers, c) ==
  /\ ep' = [e \in Endpoints |->
              [ep[e] EXCEPT !.drained = @ \cup When(e \in readers, {p \in ep[e].caught : Covers(c, e, Calls[p].op)})]]
  /\ UNCHANGED <<msg, rcv, misuse>>

Ready(e, c) ==
  \/ Flushing(e, c)
  \/ /\ Covers(c, e, "recv") /\ ~Broken(e) /\ ~ep[e].blind
     /\ \E m \in SendsTo(e) : msg[m].reached = Placed /\ InTurn(e, m)

-----------------------------------------------------------------------------
ShutdownEvent    == [kind |-> "shutdown", peer |-> Nobody]
EndEvent         == [kind |-> "end", peer |-> Nobody]
ErrorEvent(peer) == [kind |-> "error", peer |-> peer]

(* shutdown-event: one, after the break.  In strict, the other side's.     *)
HearShutdown(e) ==
  /\ ep[e].peer # Nobody /\ ShutdownEvent \notin ep[e].heard
  /\ ep[ep[e].peer].shut \/ Gone(ep[e].peer) \/ (Broken(e) /\ ~Strict)
  /\ UNCHANGED msg

(***************************************************************************)
(* end-of-stream: one, behind every message.  It may pass one that is not  *)
(* placed only if a cancel hit it, and that send can then no longer        *)
(* succeed.  So it never follows the loss of a message whose send did.     *)
(***************************************************************************)
Passable(e) == {m \in SendsTo(e) : Canceled(m) /\ msg[m].reached < Placed}

HearEnd(e) ==
  /\ ep[e].peer # Nobody /\ ep[ep[e].peer].finished /\ EndEvent \notin ep[e].heard
  /\ \E passed \in SUBSET Passable(e) :
       /\ \A m \in SendsTo(e) \ passed : CanReach(m, Placed)
       /\ msg' = Changing(SendsTo(e), LAMBDA m :
                   IF m \in passed THEN [msg[m] EXCEPT !.barred = TRUE] ELSE Reach(msg[m], Placed))

(* error-cause: something went wrong with that peer.                       *)
HearError(e, peer) ==
  /\ Holds(\/ Broken(e)
           \/ \E p \in IF peer = Nobody THEN Endpoints ELSE {peer} :
                Gone(p) \/ \E m \in SendsOf(e) : msg[m].to = p /\ (msg[m].cut \/ msg[m].hit))
  /\ UNCHANGED msg

Event(e, event) ==
  /\ CASE event.kind = "shutdown" -> HearShutdown(e)
       [] event.kind = "end"      -> HearEnd(e)
       [] event.kind = "error"    -> HearError(e, event.peer)
  /\ ep' = [ep EXCEPT ![e].heard = @ \cup When(event.peer = Nobody \/ Gone(event.peer), {event})]
  /\ UNCHANGED <<rcv, misuse>>
=============================================================================
