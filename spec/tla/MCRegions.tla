----------------------------- MODULE MCRegions ------------------------------
(* Regions, with the name of the latest step kept in `last`.               *)
(* That makes a counterexample readable, and labels the state graph.       *)
EXTENDS Regions

VARIABLE last
Named(step) == last' = step

MCInit == Init /\ last = <<>>
MCSpec == MCInit /\ [][Steps(Named)]_<<vars, last>> /\ Fairness
=============================================================================
