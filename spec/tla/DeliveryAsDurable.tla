-------------------------- MODULE DeliveryAsDurable -------------------------
(* A WRONG BELIEF about a correct provider: that what was delivered        *)
(* survives the receiver's crash.  Only "persistent" and "commit" say so.  *)
EXTENDS MCCompletion

DeliverySurvives == Survives({"delivery"})
=============================================================================
