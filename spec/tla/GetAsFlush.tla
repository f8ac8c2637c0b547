------------------------------ MODULE GetAsFlush ----------------------------
(* A WRONG BELIEF about a correct provider: that with every ordering bit,  *)
(* a get of some other cell flushes the put before it.  The bits order     *)
(* only the cells that both touch.                                         *)
EXTENDS MCOrder

VARIABLE fooled

Flushed(step) == /\ Named(step) /\ fooled' = (fooled \/ (2 \in done /\ step = <<"look", 0, 0>>))
                 /\ step[1] \in {"put", "get"} => step[3] = <<"x", "y">>[step[2]]
WrongSpec == MCInit /\ fooled = FALSE /\ [][Steps(Flushed)]_<<vars, last, fooled>>

GetFlushes == ~fooled
=============================================================================
