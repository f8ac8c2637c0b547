---------------------------- MODULE SummedCredits ---------------------------
(* A WRONG DESIGN.  The provider answers with all the room that it has,    *)
(* added up over its hidden queues.  The application cannot see them, and  *)
(* sends everything to one.                                                *)
EXTENDS MCCredits

RECURSIVE Sum(_)
Sum(queues) == IF queues = {} THEN 0
               ELSE LET q == CHOOSE q \in queues : TRUE IN Room(q) + Sum(queues \ {q})

Ask == posts = <<>> /\ Answer("any", Sum(Queues))

WrongNext == Steps(Named) \/ (Ask /\ Named(<<"summed", Sum(Queues)>>))
WrongSpec == MCInit /\ [][WrongNext]_<<vars, last>>
=============================================================================
