---- MODULE Mishaps ----
(* A script in which a receive fails, then a send, and then the spec itself. *)
EXTENDS Fabric
VARIABLE pc
Gets(e, kind) == \E entry \in Entries(e) : entry.kind = kind /\ Read(e, entry)
Script == /\ CASE pc = 1 -> Recv(2)
               [] pc = 2 -> Send(1, 2, <<"a, b", {1, 2}>>, "match")
               [] pc = 3 -> Close(1)
               [] pc = 4 -> Gets(2, "recv failed")
               [] pc = 5 -> Send(2, 1, 0, "match")
               [] pc = 6 -> Gets(2, "send failed")
               [] pc = 7 -> UNCHANGED fabric
               [] pc = 8 -> Send(2, 1, 0, "soon")
          /\ pc' = pc + 1
Init == FabricInit /\ pc = 1
Next == Script \/ (Provider /\ UNCHANGED pc)
====
