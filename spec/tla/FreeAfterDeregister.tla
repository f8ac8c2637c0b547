------------------------- MODULE FreeAfterDeregister ------------------------
(* A WRONG BELIEF about libfabric: that memory may be freed as soon as its *)
(* region is closed.  B even waits until A's put has succeeded.  But that  *)
(* was below "delivery", and closing a region stops nothing in flight.     *)
EXTENDS MCRegions

Patient(step) == Named(step) /\ (step[1] = "deregister" => done = <<"ok">>)
WrongSpec     == MCInit /\ [][Steps(Patient)]_<<vars, last>>

FreedIsUntouched == frozen # <<>> => memory = frozen
=============================================================================
