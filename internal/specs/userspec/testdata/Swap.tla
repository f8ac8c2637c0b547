---- MODULE Swap ----
(* Each side waits for its send before it posts a receive. *)
EXTENDS Fabric
VARIABLE pc
Init == FabricInit /\ pc = [e \in Endpoints |-> 1]
Step(e) == /\ \/ pc[e] = 1 /\ \E peer \in Endpoints \ {e} : Send(e, peer, [from |-> e], "inject")
              \/ pc[e] \in {2, 4} /\ \E entry \in Entries(e) : Read(e, entry)
              \/ pc[e] = 3 /\ Recv(e)
           /\ pc' = [pc EXCEPT ![e] = @ + 1]
Done == \A e \in Endpoints : pc[e] = 5
Next == (\E e \in Endpoints : Step(e)) \/ (Provider /\ UNCHANGED pc) \/ (Done /\ UNCHANGED <<pc, fabric>>)
====
