---------------------------- MODULE FlagAfterData ---------------------------
(* A WRONG BELIEF about a correct provider: that puts land as posted, so   *)
(* that B may poll a flag in cell 2, and then read the data in cell 1.     *)
(* No bit orders different cells.  A notice or a send can vouch for them.  *)
EXTENDS MCOrder

VARIABLE fooled

Flagged(step) == /\ Named(step) /\ fooled' = (fooled \/ step = <<"look", 0, 2>>)
                 /\ step[1] = "put" => step[3] = <<"x", "y">>[step[2]]
WrongSpec == MCInit /\ fooled = FALSE /\ [][Steps(Flagged)]_<<vars, last, fooled>>

FlagMeansData == ~fooled
=============================================================================
