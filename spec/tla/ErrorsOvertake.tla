---------------------------- MODULE ErrorsOvertake --------------------------
(* A WRONG DESIGN.  Errors have a queue of their own, which is read first. *)
(* The error that fills a buffer carries its release past the entries of   *)
(* earlier messages, and the application reposts the buffer over them.     *)
EXTENDS MCMultiRecv

VARIABLE reposted

Overtake(r, m) ==
  /\ \E s \in Range(slices[r]) : s.msg = m /\ Cut(m, s.off)
  /\ state[r] = "retired" /\ m \in Unread(r) /\ \A k \in Unread(r) : stage[k] = Placed
  /\ Read([buf |-> r, msg |-> 0, flag |-> "release"], "retired")
  /\ stage' = [stage EXCEPT ![m] = Seen] /\ UNCHANGED <<slices, reposted>>

Repost(r) == Releases(r) # {} /\ reposted' = reposted \cup {r} /\ UNCHANGED vars

Plain(step) == Named(step) /\ UNCHANGED reposted
WrongNext == \/ Steps(Plain)
             \/ \E r \in Buffers : \/ Repost(r) /\ Named(<<"repost", r>>)
                                   \/ \E m \in Msgs : Overtake(r, m) /\ Named(<<"overtake", r, m>>)
WrongSpec == MCInit /\ reposted = {} /\ [][WrongNext]_<<vars, last, reposted>>

NoRepostOverUnread == \A r \in reposted : Unread(r) = {}
=============================================================================
