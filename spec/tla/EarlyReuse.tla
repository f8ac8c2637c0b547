----------------------------- MODULE EarlyReuse -----------------------------
(* A WRONG DESIGN.  A "local" completion hands the source back before the  *)
(* acknowledgement, with no copy made.  The provider may yet have to read  *)
(* the buffer, and then sends whatever the application has put there.      *)
EXTENDS MCCompletion

Local(m) == /\ m \in open /\ stage[m] = Posted /\ open' = open \ {m}
            /\ sent' = [sent EXCEPT ![m] = <<"ok">>]
            /\ UNCHANGED <<flight, unread, posts, did, got, missing>>

(* The harm is done only if the application writes before that read.       *)
Races(step) == Named(step) /\ (step[1] = "reuse" => stage[step[2]] = Posted)

WrongNext == Steps(Races) \/ \E m \in Msgs : Local(m) /\ Named(<<"local", m>>)
WrongSpec == MCInit /\ [][WrongNext]_<<vars, last>>
=============================================================================
