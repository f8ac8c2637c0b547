---------------------------- MODULE ShutdownAsEnd ---------------------------
(* A WRONG BELIEF about a correct provider: that the shutdown event comes  *)
(* behind the data, so that B then has every message whose send succeeded. *)
(* Only the end event says so.                                             *)
EXTENDS MCShutdown

ShutdownEndsStream ==
  Saw("B", "shutdown") /\ hasty = {} => \A m \in DOMAIN sent \cap DOMAIN got : got[m] # "error"
=============================================================================
