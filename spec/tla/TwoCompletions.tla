--------------------------- MODULE TwoCompletions ---------------------------
(* A WRONG DESIGN.  One entry says that the buffer is free, and a second   *)
(* that the peer has the message.  But the first frees the context too, so *)
(* the second may be taken for the entry of a later post.                  *)
EXTENDS MCCompletion

Early(m) == /\ m \in open /\ stage[m] >= Copied /\ sent[m] = <<>>
            /\ sent' = [sent EXCEPT ![m] = <<"ok">>]
            /\ UNCHANGED <<flight, open, unread, posts, did, got, missing>>

WrongNext == Steps(Named) \/ \E m \in Msgs : Early(m) /\ Named(<<"early", m>>)
WrongSpec == MCInit /\ [][WrongNext]_<<vars, last>>
=============================================================================
