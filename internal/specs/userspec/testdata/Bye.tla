---- MODULE Bye ----
(* The sender waits for one outcome of its send, to a receiver that closes. *)
EXTENDS Fabric
CONSTANT Awaited
VARIABLES a, b
Gets(e, kind) == \E entry \in Entries(e) : entry.kind = kind /\ Read(e, entry)
A == /\ \/ a = 1 /\ Send("a", "b", "bye", "match")
        \/ a = 2 /\ Gets("a", Awaited)
     /\ a' = a + 1 /\ UNCHANGED b
B == /\ \/ b = 1 /\ Recv("b")
        \/ b = 2 /\ Gets("b", "received")
        \/ b = 3 /\ Close("b")
     /\ b' = b + 1 /\ UNCHANGED a
Init == FabricInit /\ a = 1 /\ b = 1
Next == A \/ B \/ (Provider /\ UNCHANGED <<a, b>>) \/ (a = 3 /\ b = 4 /\ UNCHANGED <<fabric, a, b>>)
====
