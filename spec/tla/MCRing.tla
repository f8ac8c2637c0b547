------------------------------- MODULE MCRing -------------------------------
(* Ring refines Completion, in the strict profile.  One step of Ring can   *)
(* take a message up several rungs, where Completion takes one at a time.  *)
(* So `shown` follows behind, a rung at a time, while Ring stands still.   *)
(* It can always catch up, and so takes no behaviour away from Ring.       *)
EXTENDS Ring

VARIABLES shown,      \* the rungs, claims and losses that Completion has been shown
          recovered,  \* what B's successor missed, and the sends that this dooms
          last        \* the name of the latest step

Sent(m)   == IF m \in a.read THEN <<a.entry[m]>> ELSE <<>>
Open      == If(~Gone("A"), Posted \ a.read)
Placed(n) == {b.entries[r].h.msg : r \in {r \in 1..n : b.entries[r].fate = "ok"}}
Claims    == [r \in 1..(Len(b.entries) + Claimed) |->
                IF r <= Len(b.entries) THEN b.entries[r].h.msg ELSE b.held[r - Len(b.entries)].msg]

(* Rungs are numbered as in Completion: 1 posted, 2 copied, 3 arrived,     *)
(* 6 placed, 7 seen, 8 committed.  Some come with an application's step.   *)
Reached(m) == IF m \in Placed(Len(b.entries)) THEN 6 ELSE IF m \in a.arrived THEN 3 ELSE 0
Stage(m)   == IF m \notin Posted THEN 0
              ELSE IF m \in b.committed THEN 8
              ELSE IF m \in Placed(b.read) THEN 7
              ELSE IF shown.rung[m] = 1 /\ (m \notin Open \/ a.posts[m].mode = "quiet") THEN 2
              ELSE shown.rung[m]

(* To Completion, an endpoint that closes is one that is killed.           *)
Contract == INSTANCE Completion WITH
  Profile <- "strict", Long <- {}, Extras <- {"kill A", "kill B", "cancel"},
  stage   <- [m \in Msgs |-> Stage(m)],
  claims  <- SubSeq(Claims, 1, shown.claims),
  lost    <- shown.lost \cup If(Gone("B"), {m \in Posted : Stage(m) < 5}),
  doomed  <- shown.doomed \cup recovered.doomed, missing <- recovered.missing, late <- a.late \cup b.late,
  open    <- Open,
  unread  <- (b.read + 1)..b.posted,
  posts   <- [m \in Posted |-> [level |-> a.posts[m].level, mode |-> a.posts[m].mode, ready |-> {}]],
  did     <- [recv |-> 1..b.posted, cancel |-> a.canceled, reuse |-> {}, commit |-> b.committed,
              kill |-> {e \in Procs : Gone(e)}],
  sent    <- [m \in Msgs |-> Sent(m)],
  got     <- [r \in 1..b.read |-> LET e == b.entries[r] IN
                [recv |-> r, fate |-> e.fate, msg |-> IF e.fate = "ok" THEN e.h.bytes ELSE e.h.msg]]

Behind   == {m \in Msgs : Stage(m) < Reached(m)}
CaughtUp == shown.lost = b.dropped /\ shown.claims = Len(b.entries) + Claimed /\ Behind = {}
CatchUp  == /\ ~CaughtUp /\ UNCHANGED <<vars, recovered>> /\ last' = <<"(the mapping catches up)">>
            /\ shown' = IF shown.lost # b.dropped
                        THEN LET m == CHOOSE m \in b.dropped \ shown.lost : TRUE IN
                             [shown EXCEPT !.lost = @ \cup {m}, !.doomed = @ \cup ({m} \cap Open)]
                        ELSE IF shown.claims # Len(b.entries) + Claimed THEN [shown EXCEPT !.claims = @ + 1]
                        ELSE LET m == CHOOSE m \in Behind : TRUE IN [shown EXCEPT !.rung[m] = Stage(m) + 1]

(* B's successor finds the messages in the journal.                        *)
Recover == /\ At("B", "dead") /\ At("A", "idle") /\ recovered.missing = {} /\ UNCHANGED <<vars, shown>>
           /\ recovered' = [missing |-> Msgs \ link.journal, doomed |-> (Contract!Durable \cap Open) \ link.journal]
           /\ last' = <<"B's successor reads the journal">>

Named(step) == last' = step
View   == <<vars, shown, recovered>>
MCInit == /\ Init /\ shown = [rung |-> [m \in Msgs |-> 1], claims |-> 0, lost |-> {}, doomed |-> {}]
          /\ recovered = [missing |-> {}, doomed |-> {}] /\ last = <<>>
MCNext == \/ CatchUp
          \/ CaughtUp /\ (Recover \/ (Steps(Named) /\ UNCHANGED <<shown, recovered>>))
MCSpec == MCInit /\ [][MCNext]_<<View, last>> /\ Fairness /\ WF_shown(CatchUp)

-----------------------------------------------------------------------------
(* THE THEOREM.  Every step of Ring is one of Completion, or changes       *)
(* nothing that Completion can see.  Its rules follow; two are named here  *)
(* for seeded bugs to break.                                               *)
Starts   == Contract!Init
Refines  == [][UNCHANGED Contract!vars \/ Contract!Next]_View
Payload  == Contract!Payload
HandsOff == Contract!HandsOff

(* Everyone is cold and has read all there is, so nothing will move unless *)
(* an application makes a new call.  Then nothing may be owed: not a       *)
(* receive's entry, nor a send's, nor a credit that A is waiting for, nor  *)
(* a look at a cancel.                                                     *)
Asleep == /\ CaughtUp /\ \A e \in Procs : At(e, "dead") \/ (At(e, "idle") /\ proc[e].watch = "cold" /\ bell[e] = {})
          /\ Gone("B") \/ b.read = Len(b.entries)
          /\ Gone("A") \/ (a.close = "not called" /\ \A m \in Msgs \ a.read : a.entry[m] = "none")
Recalled == a.canceled \cap b.dropped
Done(m)  == m \in Recalled \/ (m \in Placed(b.read) /\ (a.posts[m].level = "commit" => m \in b.committed))
Wake == Asleep => /\ Gone("B") \/ (Contract!IsIdle /\ b.heeded = link.cancels)
                  /\ ~Gone("A") /\ Len(a.posts) < Sends /\ (\A m \in Posted : Done(m)) => Free # {}

(* Once B has heeded every cancel, none of their messages is left waiting. *)
Heeded == At("A", "idle") /\ At("B", "idle") /\ b.heeded = link.cancels =>
            \A m \in a.canceled : m \in b.dropped \/ \E r \in DOMAIN Claims : Claims[r] = m

(* The rules of Close.  After ok, no message is lost while B lives.  If B  *)
(* goes first, each send ends, and A hears of a loss that no entry shows.  *)
CloseDrains == a.close = "ok" => b.dropped = Recalled /\ (Gone("B") \/ \A m \in Posted \ Recalled : Reached(m) >= 3)
PeerGone    == Asleep /\ Gone("B") /\ ~Gone("A") => \A m \in Posted : ~Owed(m)
LateError   == Asleep /\ Gone("B") /\ ~Gone("A") /\ ~a.warned =>
                 \A m \in Posted : Reached(m) = 6 \/ a.entry[m] \in {"peer_gone", "canceled"}

(* The survivor finishes, whoever dies: each send ends, close returns, and *)
(* B reads each message that has arrived and each receive that was claimed.*)
SurvivorFinishes == <>[](/\ a.close # "draining" \/ Gone("A")
                         /\ Contract!Owed = {}
                         /\ Gone("B") \/ (a.arrived \subseteq Placed(b.read) \cup Recalled /\ b.read = Len(Claims)))

(* A bound for the models that are not about sleep.                        *)
Awake == \A e \in Procs : ~link.parked[e]
ASSUME Receives >= Sends
=============================================================================
