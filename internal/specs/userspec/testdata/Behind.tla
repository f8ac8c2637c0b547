---- MODULE Behind ----
(* The client waits for its send before it posts a receive for the reply.  The fabric has another name here. *)
EXTENDS Naturals
VARIABLES net, a, b
F == INSTANCE Fabric WITH fabric <- net, Profile <- "libfabric", Endpoints <- {"a", "b"}
Reads(e) == \E entry \in F!Entries(e) : F!Read(e, entry)
A == /\ \/ a = 1 /\ F!Send("a", "b", "ping", "inject")
        \/ a \in {2, 4} /\ Reads("a")
        \/ a = 3 /\ F!Recv("a")
     /\ a' = a + 1 /\ UNCHANGED b
B == /\ \/ b = 1 /\ F!Recv("b")
        \/ b = 2 /\ Reads("b")
        \/ b = 3 /\ F!Send("b", "a", "pong", "inject")
     /\ b' = b + 1 /\ UNCHANGED a
Init == F!FabricInit /\ a = 1 /\ b = 1
Next == A \/ B \/ (F!Provider /\ UNCHANGED <<a, b>>) \/ (a = 5 /\ UNCHANGED <<net, a, b>>)
====
