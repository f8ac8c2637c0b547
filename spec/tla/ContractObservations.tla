------------------------ MODULE ContractObservations ------------------------
(***************************************************************************)
(* The lines of a history that are not calls: crash, recover, touch,       *)
(* unfilled and idle.                                                      *)
(***************************************************************************)
EXTENDS ContractBindings

\* returns: a process may be killed at any time, but never hangs or dies inside the provider.
Returns(c) == ~c.breakdown

Crash(e) ==
  IF Gone(e) THEN UNCHANGED world
  ELSE Go(e, "crashed", LAMBDA m : Accepted) /\ UNCHANGED misuse

(***************************************************************************)
(* persistence: a successor finds only messages that were placed whole.    *)
(* If it misses a durable one, a send that vouches for it must not have    *)
(* succeeded, and never may.                                               *)
(***************************************************************************)
Recover(e, c) ==
  LET named  == {m \in SendsTo(e) : Calls[m].msg # NoName}
      found  == {m \in named : Calls[m].msg \in Items(c.msgs)}
      missed == {m \in named \ found : msg[m].durable /\ LevelStage(m) >= Placed /\ ~msg[m].touched}
  IN
  /\ Gone(e) /\ Cardinality(found) = Cardinality(Items(c.msgs))
  /\ \A m \in found : CanReach(m, Placed) /\ ~msg[m].cut /\ ~msg[m].dropped
  /\ \A m \in missed : msg[m].outcome # "success"
  /\ msg' = Changing(found \cup missed, LAMBDA m :
              IF m \in found THEN Reach(msg[m], Placed) ELSE [msg[m] EXCEPT !.barred = TRUE])
  /\ UNCHANGED <<ep, rcv, misuse>>

(***************************************************************************)
(* owned-buffer: the buffer of the latest post with that context is the    *)
(* provider's until its final entry is read or its endpoint closes.  That  *)
(* of an inject send never is, and that of a quiet one only until it has   *)
(* been copied, which it may or may not have been.                         *)
(***************************************************************************)
Early(e, p) ==
  IF ~Live(e) \/ p \notin OpenRecvs(e) \cup Outstanding(e) THEN {FALSE}
  ELSE IF p \in DOMAIN rcv THEN {TRUE}
  ELSE IF Calls[p].inject THEN {FALSE}
  ELSE IF Calls[p].quiet THEN {FALSE, msg[p].reached < Copied}
  ELSE {TRUE}

Latest(e, ctx) == IF ctx \in DOMAIN ep[e].latest THEN ep[e].latest[ctx] ELSE Nobody

Touch(e, c) ==
  LET p == Latest(e, c.ctx)
      reused == Reused(e, c.ctx, Accepted)
  IN \E early \in Early(e, p) :
       /\ msg' = IF p \in DOMAIN msg /\ early THEN [reused EXCEPT ![p].touched = TRUE] ELSE reused
       /\ rcv' = [r \in DOMAIN rcv |->
                    IF r \in Holders(e, c.ctx)
                    THEN [rcv[r] EXCEPT !.touched = TRUE, !.spoilt = @ \/ (r = p /\ early)]
                    ELSE rcv[r]]
       /\ misuse' = misuse \cup When(early, {"owned-buffer"})
       /\ UNCHANGED ep

(***************************************************************************)
(* level: no message is whole in this receive, so none that would show is  *)
(* placed yet.  Nor was it when its sender shut down.                      *)
(***************************************************************************)
Unfilled(e, c) ==
  LET r      == Latest(e, c.ctx)
      judged == Live(e) /\ r \in OpenRecvs(e) /\ ~rcv[r].touched
      absent == When(judged, {m \in Unread(r) : ~msg[m].cut /\ ~msg[m].touched /\ Calls[m].len # Zero})
  IN
  /\ \A m \in absent : msg[m].reached < Placed
  /\ msg' = Changing({m \in absent : m \in ep[From(m)].caught /\ LevelStage(m) >= Placed},
                     LAMBDA m : [msg[m] EXCEPT !.barred = TRUE])
  /\ UNCHANGED <<ep, rcv, misuse>>

-----------------------------------------------------------------------------
(***************************************************************************)
(* At idle nothing is owed to a live endpoint.  In libfabric no entry is   *)
(* owed on a broken connection, so Owed holds those that can be owed one.  *)
(* A post that is withheld or adrift is owed only the entry of a claim.    *)
(***************************************************************************)
Alive == {e \in Endpoints : Live(e)}
Owed  == {e \in Alive : Strict \/ ~Broken(e)}
Owing(p) == ~Withheld(p) /\ ~Adrift(p)

(***************************************************************************)
(* completes: a waiting message that fits a posted receive must have been  *)
(* lost, unless libfabric holds it behind one that nobody wants, or that   *)
(* is reserved.  With no order, any other of its sender's may be in front. *)
(***************************************************************************)
Wanted(m)  == msg[m].tied = {} /\ \E r \in Items(ep[msg[m].to].posted) : Owing(r) /\ Fits(m, Calls[r])
InFront(m) == IF InOrder(m) THEN Before(Line(m), m) ELSE Items(Line(m)) \ {m}
Blocked(m) == ~Strict /\ msg[m].reached < Arrived /\ \E k \in InFront(m) : ~Wanted(k)

(* peek: these have come, for a receive or a peek to find.                 *)
Present == {m \in UNION {Waiting(e) : e \in Owed} : ~Blocked(m) /\ ~Withheld(m)}
Overdue == {m \in Present : Wanted(m)}

(* With no order, so has one of a sender's unwanted messages.  An older    *)
(* front says more, and stands while all of it waits and is unwanted.      *)
Front(e, s) ==
  LET older    == ep[e].front[s]
      unwanted == {m \in Items(ep[e].waiting[s]) : ~InOrder(m) /\ ~Wanted(m)}
  IN IF older # {} /\ older \subseteq unwanted \cap Waiting(e) THEN older
     ELSE When(\A m \in unwanted : msg[m].tied = {} /\ ~Withheld(m), unwanted)

(* In libfabric an acknowledgement may be stuck behind a message too.      *)
AckBehind(m) ==
  ~Strict /\ \E k \in Items(ep[From(m)].waiting[msg[m].to]) \ Overdue : msg[k].reached < Arrived

(* Before 2.1 a peer that is gone or disabled may never answer.            *)
Answerable(m) == Owing(m) /\ ~(Old /\ (Gone(msg[m].to) \/ Disabled(msg[m].to)))

(* completes, peer-gone, cancel, shutdown-flush: the sends that are over.  *)
SendsEnded(e) ==
  /\ \A m \in OpenSends(e) : Answerable(m) =>
       /\ msg[m].reached < Max(Seen, LevelStage(m)) \/ AckBehind(m)
       /\ ~Gone(msg[m].to) /\ ~Broken(e)
       /\ ~msg[m].lost /\ m \notin Overdue
  /\ \A m \in SendsOf(e) :  \* quiet: one that has failed says so in libfabric
       ~Strict /\ Answerable(m) /\ Gone(msg[m].to) /\ msg[m].outcome = "none" => CanReach(m, LevelStage(m))

(* truncation: even a disabled endpoint reports the message that did it.   *)
OverrunsReported(e) ==
  /\ \A m \in SendsOf(e) : Rejected(m) /\ Owing(m) => msg[m].outcome # "none"
  /\ \A r \in RecvsOf(e) : \A m \in Unread(r) : ~Overlong(m, r)

(* completes, cancel, release, shutdown-flush: the receives that have.     *)
LeastRoom(e) == Larger(Config(e).minMulti, IF Strict THEN One ELSE Zero)

WithRoomLeft(r) ==
  IF rcv[r].layout = <<>> THEN <<>>
  ELSE EndingIn(rcv[r].layout, AtMost(Calls[r].len (-) LeastRoom(Calls[r].ep)))

RecvsEnded(e) ==
  /\ \A r \in RecvsOf(e) : Unread(r) = {}
  /\ \A r \in OpenRecvs(e) : Owing(r) =>
       /\ r \in Items(ep[e].posted) /\ ~rcv[r].hit /\ ~Broken(e)
       /\ Possible(WithRoomLeft(r), MaxGap)

(* late-error, shutdown-event, end-of-stream: the events that are due.     *)
EventsDue(e) ==
  LET peer == ep[e].peer
      late == {m \in SendsOf(e) : /\ Calls[m].quiet \/ msg[m].outcome = "success"
                                  /\ Gone(msg[m].to) /\ ~CanReach(m, Matched) /\ Owing(m)}
  IN IF peer = Nobody THEN When(Strict, {ErrorEvent(msg[m].to) : m \in late})
     ELSE When(/\ ~ep[e].shut /\ ~Snapped(e)
               /\ IF Gone(peer) THEN Strict ELSE ep[peer].shut, {ShutdownEvent})
            \cup When(Strict /\ ep[peer].finished /\ ~Broken(e) /\ Unclaimed(e) \subseteq Overdue, {EndEvent})

(* credit-return: strict promises its queues again, less what they hold.   *)
Returned(e) ==
  LET unmatched  == {m \in SendsOf(e) \ Overdue : msg[m].into = Nobody /\ msg[m].reached < Matched}
      unfinished == OpenSends(e) \cup {m \in unmatched : ~msg[m].lost}
  IN [ep[e] EXCEPT !.tx[Nobody] = Larger(@, Config(e).txSize (-) Size(Cardinality(unfinished))),
                   !.rx = Larger(@, Config(e).rxSize (-) Size(Cardinality(OpenRecvs(e))))]

(* more-follows: every batch has ended, whatever this provider did.        *)
Idle ==
  /\ \A m \in Overdue : Losable(m)
  /\ Holds(\A e \in Owed : SendsEnded(e) /\ RecvsEnded(e))
  /\ Holds(\A e \in Alive : e \in Owed \/ Disabled(e) => OverrunsReported(e))
  /\ \A e \in Alive : EventsDue(e) \subseteq ep[e].heard
  /\ ep' = [e \in Endpoints |->
              [NoLongerWaiting(IF Strict /\ Live(e) THEN Returned(e) ELSE ep[e], Overdue) EXCEPT
                 !.drained = ep[e].caught, !.balked = {},
                 !.front = [s \in Endpoints |-> When(e \in Owed, Front(e, s))]]]
  /\ msg' = Changing(DOMAIN msg, LAMBDA m :
              LET now == IF m \in Overdue THEN Lost(m) ELSE msg[m]
              IN  [now EXCEPT !.idled = @ \/ m \in Present, !.settled = now.reached >= Seen \/ Gone(now.to)])
  /\ rcv' = [r \in DOMAIN rcv |->
               IF Calls[r].ep \in Owed /\ ~rcv[r].ended /\ Owing(r)
               THEN [rcv[r] EXCEPT !.layout = WithRoomLeft(r)] ELSE rcv[r]]
  /\ misuse' = misuse \cup When(\E e \in Endpoints : ep[e].withheld # {}, {"more-follows"})
=============================================================================
