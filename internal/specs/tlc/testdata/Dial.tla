---- MODULE Dial ----
(* A dial that can be turned back, with one property of each kind to break. *)
EXTENDS Naturals
VARIABLES x, note

Init == x = 0 /\ note = <<"a \"b\"", [i \in 1..30 |-> 1000]>>
Up == x < 3 /\ x' = x + 1 /\ UNCHANGED note
Back == x = 2 /\ x' = 1 /\ UNCHANGED note
Stay == x = 1 /\ UNCHANGED <<x, note>>
Next == Up \/ Back \/ Stay
Lazy == Init /\ [][Next]_<<x, note>>
Spec == Lazy /\ WF_x(Next)

Moves == <>(x = 1)
Low == x < 2
High == x > 2
Ends == <>(x = 3)
Rises == [][x' > x]_x
Nonsense == x + note > 0
====
