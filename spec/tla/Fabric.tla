------------------------------- MODULE Fabric -------------------------------
(* A fabric to build your own protocol on: reliable connectionless         *)
(* endpoints, and a provider that takes every freedom of its profile.      *)
(* Extend this module, and check yours with `ofispec tlc MySpec.tla`.      *)
(*                                                                         *)
(*   Init == FabricInit /\ ...                                             *)
(*   Next == (Provider /\ UNCHANGED yours) \/ ...                          *)
(*                                                                         *)
(* Each step of yours makes one of these calls, or has UNCHANGED fabric.   *)
(* Two calls in one step contradict each other, so it is never taken.      *)
(* Leave TLC's deadlock check on, or nothing may tell you so.              *)
(*                                                                         *)
(*   Send(e, to, body, level)  e posts a message.  Bodies are any values   *)
(*       that TLC can compare: all strings, say, or all records.  The send *)
(*       may succeed once the message is, by level:                        *)
(*         "inject"    copied from e's buffer                              *)
(*         "transmit"  out of e's hands, so that e may close               *)
(*         "delivery"  taken in by a peer that is open; in strict, matched *)
(*         "match"     matched with a receive                              *)
(*   Recv(e)         e posts a receive for one message, from anyone.       *)
(*   Read(e, entry)  e reads one of Entries(e).                            *)
(*   Close(e)        e closes.  Strict waits until e's messages have left; *)
(*                   libfabric may drop them.                              *)
(*                                                                         *)
(* Entries(e) is the set of entries that e could read next.  Each has a    *)
(* kind, and a context: n for e's nth send, or for its nth receive.        *)
(*                                                                         *)
(*   kind "received"     with the sender as peer, and the body             *)
(*   kind "sent"         with the target as peer, and the body             *)
(*   kind "send failed"  the same; the peer has closed, and may have it    *)
(*   kind "recv failed"  its message was dropped on the way                *)
(*                                                                         *)
(* A real read cannot choose.  So a step that takes only some entries      *)
(* stands for code that reads them all, and keeps the rest for later.      *)
(* A real read may also give nothing, so do not test Entries(e) = {}.      *)
(*                                                                         *)
(* A send's entry is owed once the peer has closed, or has read the        *)
(* message and, in libfabric, each of its own to e has a receive.          *)
(* Provider may stall and keep the other entries back, so a protocol       *)
(* that counts on them deadlocks, even under WF_vars(Next).                *)
(*                                                                         *)
(* For your properties there are IsOpen(e) and Idle: every open endpoint   *)
(* has read all that it is owed.  Idle never holds while one of them       *)
(* ignores such an entry, be it only that of a send.                       *)
(*                                                                         *)
(* Left out: tags, lengths, refused posts, cancels, events, crashes, and a *)
(* close that times out.  Every post stays in the state, so bound them.    *)
(* That is all you need to read.  MCFabric holds the rest to the contract. *)
EXTENDS Naturals, Sequences, TLC

CONSTANTS Profile,   \* "strict", "libfabric", or "libfabric-unordered" for no FI_ORDER_SAS
          Endpoints  \* any set

ASSUME Assert(Profile \in {"strict", "libfabric", "libfabric-unordered"},
              "Profile must be the string strict, libfabric or libfabric-unordered")

VARIABLE fabric

FabricInit == fabric = [open     |-> [e \in Endpoints |-> TRUE],
                        messages |-> [e \in Endpoints |-> <<>>],  \* those that e sent
                        receives |-> [e \in Endpoints |-> <<>>],  \* each "free", "taken" or "ended"
                        stalled  |-> FALSE]

IsOpen(e) == fabric.open[e]

-----------------------------------------------------------------------------
(* MESSAGES climb the stages that Completion explains.  Each knows its     *)
(* sender and its place among that sender's, which is its context.         *)
LOCAL Strict     == Profile = "strict"
LOCAL If(p, set) == IF p THEN set ELSE {}
LOCAL Rung       == [posted |-> 1, copied |-> 2, arrived |-> 3, processed |-> 4, matched |-> 5, placed |-> 6, seen |-> 7]

LOCAL SentBy(e)          == {fabric.messages[e][n] : n \in DOMAIN fabric.messages[e]}
LOCAL Some(P(_))         == \E e \in Endpoints : \E n \in DOMAIN fabric.messages[e] : P(fabric.messages[e][n])
LOCAL Reached(m, stage)  == Rung[m.stage] >= Rung[stage]
LOCAL Outstanding(m)     == IsOpen(m.from) /\ ~m.ended
LOCAL Waiting(m)         == m.receive = 0 /\ ~m.lost
LOCAL Held(m)            == m.receive # 0 /\ IsOpen(m.to) /\ fabric.receives[m.to][m.receive] = "taken"
LOCAL Before(m)          == {k \in SentBy(m.from) : k.to = m.to /\ k.context < m.context}
LOCAL Copied(m)          == IF m.stage = "posted" THEN [m EXCEPT !.stage = "copied"] ELSE m

(* The oldest free receive of e, or 0.                                     *)
LOCAL Oldest(e) == LET free == {r \in DOMAIN fabric.receives[e] : fabric.receives[e][r] = "free"}
                   IN IF free = {} THEN 0 ELSE CHOOSE r \in free : \A q \in free : r <= q

(* With(m) is the fabric with m changed.  Any step ends a stall.           *)
LOCAL With(m)   == [fabric EXCEPT !.messages[m.from][m.context] = m]
LOCAL Become(f) == fabric' = [f EXCEPT !.stalled = FALSE]

-----------------------------------------------------------------------------
(* WHAT A READ CAN GIVE.  Success needs the stage of the send's level.     *)
(* In libfabric "delivery" means placed if a receive was ready beforehand. *)
LOCAL Ready(m) == IsOpen(m.to) /\ (IF m.receive = 0 THEN Oldest(m.to) ELSE m.receive) \in 1..m.ready
LOCAL Needs(m) == CASE m.level = "inject"   -> "copied"
                    [] m.level = "transmit" -> "arrived"
                    [] m.level = "delivery" -> IF Strict THEN "matched" ELSE IF Ready(m) THEN "placed" ELSE "processed"
                    [] m.level = "match"    -> "matched"

(* In libfabric an acknowledgement may be stuck behind a message that goes *)
(* the same way and has no receive.                                        *)
LOCAL Stuck(m) == ~Strict /\ \E k \in SentBy(m.to) : k.to = m.from /\ Waiting(k) /\ ~Reached(k, "arrived")
LOCAL Owed(m)  == Outstanding(m) /\ (~IsOpen(m.to) \/ (m.stage = "seen" /\ ~Stuck(m)))

LOCAL Outcomes(m) == IF m.outcome # "none" THEN {m.outcome}
                     ELSE If(Reached(m, Needs(m)), {"sent"}) \cup If(~IsOpen(m.to), {"send failed"})

LOCAL SendEntries(m) ==
  {[kind |-> kind, context |-> m.context, peer |-> m.to, body |-> m.body] :
     kind \in If(Outstanding(m) /\ (fabric.stalled => Owed(m)), Outcomes(m))}

(* Strict gives one sender's messages in order.                            *)
LOCAL RecvEntries(m) ==
  IF m.lost THEN {[kind |-> "recv failed", context |-> m.receive]}
  ELSE If(m.stage = "placed" /\ (Strict => \A k \in Before(m) : k.stage = "seen"),
          {[kind |-> "received", context |-> m.receive, peer |-> m.from, body |-> m.body]})

LOCAL HeldAt(e) == UNION {{m \in SentBy(from) : m.to = e /\ Held(m)} : from \in Endpoints}

Entries(e) == UNION {SendEntries(m) : m \in SentBy(e)} \cup UNION {RecvEntries(m) : m \in HeldAt(e)}

-----------------------------------------------------------------------------
(* THE CALLS.  A misspelt argument is an error, not a step never taken.    *)
LOCAL Known(e) == IF e \in Endpoints THEN TRUE ELSE Assert(FALSE, ToString(e) \o " is not one of Endpoints")
LOCAL Level(l) == IF l \in {"inject", "transmit", "delivery", "match"} THEN TRUE
                  ELSE Assert(FALSE, ToString(l) \o " is not a level: inject, transmit, delivery or match")

Send(e, to, body, level) ==
  /\ Known(e) /\ Known(to) /\ Level(level) /\ IsOpen(e)
  /\ Become([fabric EXCEPT !.messages[e] = Append(@,
       [from |-> e, context |-> Len(@) + 1, to |-> to, body |-> body, level |-> level,
        stage |-> "posted", lost |-> ~IsOpen(to), receive |-> 0, outcome |-> "none", ended |-> FALSE,
        ready |-> IF ~Strict /\ level = "delivery" THEN Len(fabric.receives[to]) ELSE 0])])

Recv(e) == Known(e) /\ IsOpen(e) /\ Become([fabric EXCEPT !.receives[e] = Append(@, "free")])

Read(e, entry) ==
  /\ Known(e) /\ entry \in Entries(e)
  /\ IF entry.kind \in {"sent", "send failed"}
     THEN Become(With([Copied(fabric.messages[e][entry.context]) EXCEPT !.outcome = entry.kind, !.ended = TRUE]))
     ELSE \E m \in HeldAt(e) :
            /\ m.receive = entry.context
            /\ Become([With(IF m.lost THEN m ELSE [m EXCEPT !.stage = "seen"]) EXCEPT !.receives[e][m.receive] = "ended"])

(* Close hands back e's buffers, and loses what e had not matched.         *)
LOCAL Drained(e) == Strict => \A m \in SentBy(e) : m.lost \/ Reached(m, "arrived")
LOCAL Left(m, e) == [(IF m.from = e THEN Copied(m) ELSE m) EXCEPT !.lost = @ \/ (m.to = e /\ ~Reached(m, "matched"))]
Close(e) ==
  /\ Known(e) /\ IsOpen(e) /\ Drained(e)
  /\ Become([fabric EXCEPT !.open[e] = FALSE,
                           !.messages = [from \in Endpoints |-> [n \in DOMAIN @[from] |-> Left(@[from][n], e)]]])

-----------------------------------------------------------------------------
(* THE PROVIDER moves messages whenever it likes.  Even a lost one can     *)
(* arrive, so "transmit" says nothing about the health of the peer.        *)
LOCAL Rise(m, from, to) ==
  /\ m.stage = from
  /\ IF Reached(m, "arrived") THEN ~m.lost /\ IsOpen(m.to) ELSE m.lost => Outstanding(m)
  /\ to = "matched" => m.receive # 0
  /\ Become(With([m EXCEPT !.stage = to]))

(* A message may claim a receive with its bytes still at the sender.       *)
LOCAL MayClaim(m) == /\ Waiting(m) /\ Oldest(m.to) # 0
                     /\ Profile # "libfabric-unordered" => \A k \in Before(m) : ~Waiting(k)
LOCAL Claim(m) == LET r == Oldest(m.to) IN
                  MayClaim(m) /\ Become([With([m EXCEPT !.receive = r]) EXCEPT !.receives[m.to][r] = "taken"])

LOCAL Lose(m) == /\ ~IsOpen(m.from) /\ ~Reached(m, "arrived") /\ ~m.lost
                 /\ Become(With([m EXCEPT !.lost = TRUE]))

(* Did is told the name of each step, and its message.  MCFabric listens.  *)
ProviderSteps(Did(_, _)) ==
  Some(LAMBDA m : \/ Rise(m, "posted", "copied")     /\ Did("copy", m)
                  \/ Rise(m, "copied", "arrived")    /\ Did("arrive", m)
                  \/ Rise(m, "arrived", "processed") /\ Did("process", m)
                  \/ Rise(m, "processed", "matched") /\ Did("match", m)
                  \/ Rise(m, "matched", "placed")    /\ Did("place", m)
                  \/ Claim(m)                        /\ Did("claim", m)
                  \/ Lose(m)                         /\ Did("lose", m))

(* It must fill the receives that it can, and let a strict close return.   *)
(* After that it may stall until the next call, and keep back each entry   *)
(* that is not owed.                                                       *)
LOCAL Busy  == Some(LAMBDA m : MayClaim(m) \/ (Held(m) /\ ~m.lost /\ m.stage # "placed"))
LOCAL Stall == /\ ~Busy /\ \A e \in Endpoints : Drained(e)
               /\ Some(LAMBDA m : Outstanding(m) /\ ~Owed(m)) = TRUE
               /\ fabric' = [fabric EXCEPT !.stalled = TRUE]

(* Where a send may end either way, it is not for the reader to choose.    *)
LOCAL Decide(m) == /\ Outstanding(m) /\ Outcomes(m) = {"sent", "send failed"}
                   /\ \E kind \in Outcomes(m) : Become(With([m EXCEPT !.outcome = kind]))

Provider == ~fabric.stalled /\ (Stall \/ Some(Decide) \/ ProviderSteps(LAMBDA step, m : TRUE))

Idle == ~Busy /\ ~Some(LAMBDA m : Held(m) \/ Owed(m))
=============================================================================
