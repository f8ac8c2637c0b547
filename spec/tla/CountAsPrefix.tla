---------------------------- MODULE CountAsPrefix ---------------------------
(* A WRONG BELIEF about a correct provider: that a count of n means that   *)
(* the first n puts are done.  It means that some n are.                   *)
EXTENDS MCCounters

VARIABLES trusted,  \* how many cells B takes to be filled
          fooled

Counting(step) == /\ Named(step) /\ UNCHANGED fooled
                  /\ trusted' = IF step[1] = "reading" THEN step[2] ELSE trusted
Use == /\ \E c \in 1..trusted : Memory[c] = 0
       /\ fooled' = TRUE /\ UNCHANGED <<vars, trusted>> /\ Named(<<"look">> \o Memory)
WrongSpec == MCInit /\ trusted = 0 /\ fooled = FALSE /\ [][Steps(Counting) \/ Use]_<<vars, last, trusted, fooled>>

FirstAreDone == ~fooled
=============================================================================
