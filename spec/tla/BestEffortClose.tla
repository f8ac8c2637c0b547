--------------------------- MODULE BestEffortClose --------------------------
(* A WRONG DESIGN.  Close says ok at once, and the last messages get out   *)
(* if they can.  They nearly always can, which is what hides the race.     *)
EXTENDS MCClose

Rush == status["A"] = "closing" /\ ~Drained /\ Go("A", "ok")

(* The application is careful: it reads every entry before it closes.      *)
Careful(step) == Named(step) /\ (step[1] = "closing" => Owed = {})

WrongNext == Steps(Careful) \/ (Rush /\ Named(<<"rush", "A">>))
WrongSpec == MCInit /\ [][WrongNext]_<<vars, last>>
=============================================================================
