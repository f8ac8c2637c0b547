------------------------------ MODULE Unfilled ------------------------------
(* Completion, where B may look into a receive before it reads the entry.  *)
(* That is how a history can show that a success came before the bytes.    *)
EXTENDS MCCompletion

VARIABLE missed  \* the messages that B did not find, though their sends had succeeded

(* B finds no whole message in receive r, so none is placed there.         *)
Look(r) == LET inside == {claims[q] : q \in {r} \cap DOMAIN claims} \ Long IN
           /\ Alive("B") /\ \A m \in inside : stage[m] < Placed
           /\ missed' = missed \cup {m \in inside : Succeeded(m)} /\ UNCHANGED vars

LookNext == \/ Steps(Named) /\ UNCHANGED missed
            \/ \E r \in unread : Look(r) /\ Named(<<"unfilled", r>>)
LookSpec == MCInit /\ missed = {} /\ [][LookNext]_<<vars, last, missed>> /\ Fairness

(* The bytes are there after "persistent", and after a delivery to a       *)
(* receive that was posted beforehand.                                     *)
LevelFilled == \A m \in missed : m \notin posts[m].ready /\ Rung(m) < Placed
=============================================================================
