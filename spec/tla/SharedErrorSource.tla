-------------------------- MODULE SharedErrorSource -------------------------
(* A WRONG DESIGN.  The error entry has no field for the source, so the    *)
(* queue remembers it for a second call to fetch.  Another thread can read *)
(* another error between the two calls.                                    *)
EXTENDS MCMultiRecv

VARIABLES slot,   \* the source of the latest error read
          told    \* the messages whose source a thread fetched, with the answer

Remember(step) ==
  /\ Named(step) /\ UNCHANGED told
  /\ slot' = IF step[1] = "got" /\ step[4] = "truncated" THEN step[5] ELSE slot

Fetch(e) == /\ e.fate = "truncated" /\ \A t \in told : t.msg # e.msg
            /\ told' = told \cup {[msg |-> e.msg, src |-> slot]} /\ UNCHANGED <<vars, slot>>

WrongNext == Steps(Remember) \/ \E e \in Messages : Fetch(e) /\ Named(<<"source", e.msg, slot>>)
WrongSpec == MCInit /\ slot = "nobody" /\ told = {} /\ [][WrongNext]_<<vars, last, slot, told>>

RightSource == \A t \in told : t.src = posts[t.msg].from
=============================================================================
