-------------------------- MODULE ContractBindings --------------------------
(***************************************************************************)
(* The calls on what endpoints may share: a named queue, and an address    *)
(* vector.                                                                 *)
(***************************************************************************)
EXTENDS ContractCalls

(***************************************************************************)
(* shared-queue: an entry is one of some endpoint and direction that is    *)
(* bound to its queue.  In strict it says which endpoint, if several are.  *)
(***************************************************************************)
Users(c) == {e \in Endpoints : Opened(e) /\ \E kind \in {"send", "recv"} : Covers(c, e, kind)}
Owners(c) ==
  IF c.ep # Nobody THEN Users(c) \cap {c.ep} ELSE When(Strict => Cardinality(Users(c)) = 1, Users(c))

(* What a closed endpoint left behind only has to belong to a post.        *)
Leftover(e, x) ==
  /\ IF x.kind = "send"
     THEN \E m \in Outstanding(e) :
            /\ IF Calls[m].quiet THEN ~Strict /\ x.err # "ok" ELSE x.ctx = Calls[m].ctx
            /\ msg' = [msg EXCEPT ![m].outcome = "unjudged"] /\ UNCHANGED rcv
     ELSE \E r \in OpenRecvs(e) :
            /\ x.ctx = Calls[r].ctx
            /\ rcv' = [rcv EXCEPT ![r].ended = Releases(r, x) \/ ~Calls[r].multi] /\ UNCHANGED msg
  /\ UNCHANGED <<ep, misuse>>

QueueEntry(c) ==
  \E x \in Readings(c.entry) :
    \/ Unowned(x) /\ UNCHANGED world
    \/ \E e \in Owners(c) :
         /\ Covers(c, e, x.kind)
         /\ \/ Live(e) /\ Entry(e, x)
            \/ ep[e].life = "closed" /\ Leftover(e, x)

(* A read with no entry is one at each live endpoint of the queue.         *)
QueueRead(c) ==
  LET readers == {e \in Users(c) : Live(e)} IN
  IF c.result = "unknown" THEN Blind(readers)
  ELSE /\ c.result \in {"ok", "again", "timeout"} \cup When(~Strict, {"unsupported"})
       /\ \A e \in readers : Holds(IF c.result = "ok" THEN ~Flushing(e, c) ELSE MayRefuse(e, c))
       /\ Emptied(When(c.result # "unsupported", readers), c)

-----------------------------------------------------------------------------
(***************************************************************************)
(* address: an insert gives the lowest free index, if all are known.  That *)
(* of a peer that is present is a misuse, and leaves all later in doubt.   *)
(* peek: in libfabric its messages need another idle to be found for sure. *)
(***************************************************************************)
List(c, index) == [ep EXCEPT ![c.peer].listed = (c.av :> index) @@ @]

Insert(c) ==
  LET taken == {ep[p].listed[c.av] : p \in {q \in Endpoints : Listed(c.av, q)}}
      index == IF NoIndex \in taken \/ \E p \in Endpoints : c.av \in ep[p].doubled THEN NoIndex ELSE c.index
      users == When(~Strict, {e \in Endpoints : Live(e) /\ Vector(e) = c.av})
      now   == List(c, index)
  IN
  /\ IF Listed(c.av, c.peer)
     THEN /\ ep' = [ep EXCEPT ![c.peer].doubled = @ \cup {c.av}]
          /\ misuse' = misuse \cup {"address-in-use"} /\ UNCHANGED msg
     ELSE /\ index # NoIndex => (0 .. index) \ taken = {index}
          /\ ep' = [e \in Endpoints |-> IF e \in users THEN [now[e] EXCEPT !.front[c.peer] = {}] ELSE now[e]]
          /\ msg' = Changing({m \in SendsOf(c.peer) : msg[m].to \in users}, LAMBDA m : [msg[m] EXCEPT !.idled = FALSE])
          /\ UNCHANGED misuse
  /\ UNCHANGED rcv

(***************************************************************************)
(* address-in-use: a remove sets adrift what is on its way to the peer,    *)
(* and in libfabric what is on its way from it.  It is a misuse if a post  *)
(* that names the peer is owed an entry.                                   *)
(***************************************************************************)
Directed(e, peer) == {r \in OpenRecvs(e) : Calls[r].from = peer /\ ~Calls[r].reserved}

Remove(c) ==
  LET users == {e \in Endpoints : Live(e) /\ Vector(e) = c.av}
      to    == {m \in SendsTo(c.peer) : From(m) \in users}
      from  == {m \in SendsOf(c.peer) : msg[m].to \in users}
      named == UNION {(OpenSends(e) \cap to) \cup Directed(e, c.peer) : e \in users}
      risky == {m \in to \cup When(~Strict, from) : msg[m].reached < Seen} \cup named
  IN
  /\ ep' = List(c, Removed)
  /\ msg' = Changing(to \cup from, LAMBDA m :
              [msg[m] EXCEPT !.adrift = @ \/ m \in risky, !.stranger = @ \/ m \in from])
  /\ rcv' = [r \in DOMAIN rcv |-> [rcv[r] EXCEPT !.adrift = @ \/ r \in named]]
  /\ misuse' = misuse \cup When(\E p \in named : ~Adrift(p), {"address-in-use"})

(* Only the insert of a peer that was removed may not fail.                *)
VectorCall(c) ==
  IF c.result \notin {"ok", "unknown"} THEN (c.op = "insert" => ~WasRemoved(c.av, c.peer)) /\ UNCHANGED world
  ELSE IF c.op = "insert" THEN Insert(c)
  ELSE IF Listed(c.av, c.peer) THEN Remove(c) ELSE UNCHANGED world
=============================================================================
