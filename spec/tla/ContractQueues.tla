--------------------------- MODULE ContractQueues ---------------------------
(***************************************************************************)
(* What an endpoint e may read: an entry x, or an event.                   *)
(*                                                                         *)
(* once, known-context: each action below finds a post of e that still     *)
(* owes this entry, and marks it as given.                                 *)
(***************************************************************************)
EXTENDS ContractWorld

(***************************************************************************)
(* A read that never returned may have taken entries that nobody saw.      *)
(* Such an entry says whatever it has to.                                  *)
(***************************************************************************)
Unseen        == [kind |-> "unseen"]
Says(x, fact) == Holds(x.kind = "unseen" \/ fact)
Flags(x, r)   == {Calls[r].multi /\ flag : flag \in IF x.kind = "unseen" THEN BOOLEAN ELSE {x.release}}
Given(field)  == IF field = Absent THEN Anything ELSE Exactly(field)

(***************************************************************************)
(* error-cause: an error needs a cause, and strict names it after one.     *)
(***************************************************************************)
Named(x, causes) ==
  /\ causes # {}
  /\ Says(x, x.err # "ok" /\ (Strict => x.err \in causes))

When(condition, causes) == IF condition THEN causes ELSE {}
BreakCauses(e)          == When(Broken(e), {"canceled", "peer_gone"})

SendCauses(m) ==
  BreakCauses(From(m)) \cup When(Canceled(m), {"canceled"})
    \cup When(Gone(msg[m].to), {"peer_gone"}) \cup When(msg[m].cut, {"truncated"})

LossCauses(m) ==
  BreakCauses(From(m)) \cup When(Canceled(m), {"canceled"}) \cup When(Gone(From(m)), {"peer_gone"})

-----------------------------------------------------------------------------
(***************************************************************************)
(* level, quiet: success needs the level's stage, and a send that is not   *)
(* quiet.                                                                  *)
(***************************************************************************)
CanSucceed(m) ==
  /\ CanReach(m, LevelStage(m)) /\ ~msg[m].barred
  /\ ~(Strict /\ msg[m].cut /\ LevelStage(m) >= Matched)

SendSucceeds(m, x) ==
  /\ ~Calls[m].quiet /\ CanSucceed(m)
  /\ Says(x, x.err = "ok" /\ x.ctx = Calls[m].ctx)
  /\ msg' = [msg EXCEPT ![m] = [Reach(@, LevelStage(m)) EXCEPT !.outcome = "success"]]

SendFails(m, x) ==
  /\ IF Calls[m].quiet THEN ~Strict ELSE Says(x, x.ctx = Calls[m].ctx)
  /\ Named(x, SendCauses(m))
  /\ msg' = [msg EXCEPT ![m].outcome = "error"]

SendEntry(e, x) ==
  /\ Says(x, x.kind = "send")
  /\ \E m \in SendsOf(e) : msg[m].outcome = "none" /\ (SendSucceeds(m, x) \/ SendFails(m, x))
  /\ UNCHANGED <<ep, rcv>>

-----------------------------------------------------------------------------
(***************************************************************************)
(* release, release-last: a buffer that has stopped taking messages can be *)
(* released, once the entries of all its other messages have been read.    *)
(***************************************************************************)
Stopped(e, r) == Holds(r \notin Items(ep[e].posted) \/ MayStop(r))

Releasable(e, r, along) ==
  /\ Calls[r].multi /\ Stopped(e, r)
  /\ \A m \in Claimants(r) \ along : msg[m].reported

BareRelease(e, r, x) ==
  /\ Says(x, x.kind = "release" /\ x.err = "ok") /\ Releasable(e, r, {})
  /\ rcv' = [rcv EXCEPT ![r].ended = TRUE]
  /\ ep' = [ep EXCEPT ![e].posted = Without(@, {r})]
  /\ UNCHANGED msg

(***************************************************************************)
(* cancel, shutdown-flush: a receive that holds no message ends in an      *)
(* error.  So may a multi-receive buffer, once, beside its slices.         *)
(***************************************************************************)
Flush(e, r, x, release) ==
  /\ ~rcv[r].flushed /\ (Calls[r].multi \/ Claimants(r) = {})
  /\ Named(x, BreakCauses(e) \cup When(rcv[r].hit, {"canceled"}))
  /\ Says(x, x.err # "truncated" /\ (~Broken(e) => x.err = "canceled"))
  /\ release => Releasable(e, r, {})
  /\ rcv' = [rcv EXCEPT ![r].flushed = TRUE, ![r].ended = release \/ ~Calls[r].multi]
  /\ ep' = [ep EXCEPT ![e].posted = Without(@, {r})]
  /\ UNCHANGED msg

(***************************************************************************)
(* payload: the entry describes m.  Its bytes are anyone's guess if the    *)
(* application wrote either buffer too early.                              *)
(***************************************************************************)
TagOf(m, tag) == tag \in {Absent, IF Calls[m].tag = Absent THEN <<{}>> ELSE Calls[m].tag}

Describes(x, m, r) ==
  /\ x.src = From(m) \/ (x.src = Nobody /\ ~Strict)
  /\ TagOf(m, x.tag)
  /\ msg[m].touched \/ rcv[r].spoilt \/ (~x.corrupt /\ x.msg \in {NoName, Calls[m].msg})

(* truncation, error-details, slices: its lengths and its offset.          *)
Measures(x, m, r) ==
  /\ x.err = IF msg[m].cut THEN "truncated" ELSE "ok"
  /\ x.len (+) x.olen = Calls[m].len
  /\ msg[m].cut = (x.olen # Zero)
  /\ IF Calls[r].multi THEN x.off # Absent \/ (msg[m].cut /\ ~Strict)
     ELSE x.len \preceq Calls[r].len /\ (Strict /\ msg[m].cut => x.len = Calls[r].len)

Delivered(m, r, x) ==
  LET layout == IF x.kind = "unseen" \/ ~Calls[r].multi THEN rcv[r].layout
                ELSE [rcv[r].layout EXCEPT ![msg[m].slice].start = Both(@, Given(x.off)),
                                           ![msg[m].slice].size  = Both(@, Exactly(x.len))]
  IN IF CanReach(m, Placed) /\ Says(x, Describes(x, m, r) /\ Measures(x, m, r)) /\ Possible(layout, MaxGap)
     THEN {[message |-> Reach(msg[m], Seen), layout |-> layout]} ELSE {}

(* A message that is lost after its claim ends that receive in an error.   *)
Aborted(m, r, x) ==
  IF /\ Losable(m) /\ Named(x, LossCauses(m))
     /\ Says(x, x.err # "truncated" /\ x.src \in {Nobody, From(m)})
  THEN {[message |-> Lost(m), layout |-> rcv[r].layout]} ELSE {}

(* entry-order: strict reads one sender's messages as they were claimed.   *)
MessageEntry(e, m, r, x, release) ==
  /\ ~msg[m].reported
  /\ Strict => m = Head(ep[e].unread[From(m)])
  /\ release => Releasable(e, r, {m})
  /\ \E after \in Delivered(m, r, x) \cup Aborted(m, r, x) :
       /\ msg' = [msg EXCEPT ![m] = [after.message EXCEPT !.reported = TRUE]]
       /\ rcv' = [rcv EXCEPT ![r].layout = after.layout, ![r].ended = release \/ ~Calls[r].multi]
  /\ ep' = [ep EXCEPT ![e].unread[From(m)] = Without(@, {m}),
                      ![e].posted = Without(@, When(release, {r}))]

RecvEntry(e, x) ==
  \E r \in {q \in OpenRecvs(e) : Says(x, x.ctx = Calls[q].ctx)} :
    \/ BareRelease(e, r, x)
    \/ /\ Says(x, x.kind = "recv")
       /\ \E release \in Flags(x, r) :
            \/ Flush(e, r, x, release)
            \/ \E m \in Claimants(r) : MessageEntry(e, m, r, x, release)

Entry(e, x) == (SendEntry(e, x) \/ RecvEntry(e, x)) /\ UNCHANGED misuse

(***************************************************************************)
(* shutdown-flush, wake: a read may come back empty, unless a strict       *)
(* shutdown has queued entries.  One that blocks may not give up on a      *)
(* message that is known to be placed, either.                             *)
(***************************************************************************)
Flushing(e) == Strict /\ ep[e].shut /\ OpenSends(e) \cup OpenRecvs(e) # {}

Ready(e) ==
  \/ Flushing(e)
  \/ /\ Strict \/ ~Broken(e)
     /\ \E m \in SendsTo(e) : /\ msg[m].reached = Placed
                              /\ Strict => m = Head(ep[e].unread[From(m)])

-----------------------------------------------------------------------------
ShutdownEvent    == [kind |-> "shutdown", peer |-> Nobody]
EndEvent         == [kind |-> "end", peer |-> Nobody]
ErrorEvent(peer) == [kind |-> "error", peer |-> peer]
AllEvents        == {ShutdownEvent, EndEvent} \cup {ErrorEvent(p) : p \in Endpoints}

(* shutdown-event: one, after the break.  In strict, the other side's.     *)
HearShutdown(e) ==
  /\ ep[e].peer # Nobody /\ ShutdownEvent \notin ep[e].heard
  /\ ep[ep[e].peer].shut \/ Gone(ep[e].peer) \/ (Broken(e) /\ ~Strict)
  /\ UNCHANGED msg

(* end-of-stream: one, behind every message that was not canceled.         *)
Stream(e) == {m \in SendsTo(e) : ~Canceled(m)}

HearEnd(e) ==
  /\ ep[e].peer # Nobody /\ ep[ep[e].peer].finished /\ EndEvent \notin ep[e].heard
  /\ \A m \in Stream(e) : CanReach(m, Placed)
  /\ msg' = Changing(Stream(e), LAMBDA m : Reach(msg[m], Placed))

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
