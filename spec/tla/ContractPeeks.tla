--------------------------- MODULE ContractPeeks ---------------------------
(***************************************************************************)
(* A peek c by a live endpoint e, and what may follow one that reserves.   *)
(***************************************************************************)
EXTENDS ContractQueues

(* reserve: a reserved message can be matched, but it has no buffer yet.   *)
(* A discarded one is as good as seen.                                     *)
Tie(message, ctx) == [message EXCEPT !.tied = {ctx}, !.limit = Matched]
Discarded(message) == [Reach(message, Seen) EXCEPT !.tied = {}, !.dropped = TRUE]

Describes(found, m) ==
  /\ found.len = Calls[m].len \/ ~HasRoom(msg[m].to, MsgFormat)
  /\ TagOf(m, found.tag) /\ SourceOf(m, found.src) /\ DataOf(m, found.data)

(* peek: it finds the first of some sender's messages that fit.  One that  *)
(* never returned may have found any such.                                 *)
Peek(e, c) ==
  \E m \in Waiting(e) :
    LET rivals == {k \in Ahead(m) : Fits(k, c)} IN
    /\ Holds(Fits(m, c) /\ IF c.result = "ok" THEN Describes(c.found, m) ELSE c.reserve \/ c.discard)
    /\ \A k \in rivals : Losable(k)
    /\ msg' = [Changing(rivals, Lost) EXCEPT
                 ![m] = IF c.discard THEN Discarded(@) ELSE IF c.reserve THEN Tie(@, c.ctx) ELSE @]
    /\ ep' = [ep EXCEPT ![e] = NoLongerWaiting(@, rivals \cup When(c.discard, {m}))]
    /\ UNCHANGED <<rcv, misuse>>

(* It misses none that an idle has shown to be there, unless it is lost.   *)
(* Nor does it miss a whole front, unless one of that is lost.  In         *)
(* libfabric a broken endpoint owes nothing.  Nor is anything owed to a    *)
(* peek that names an absent peer.                                         *)
RECURSIVE OneOfEach(_)
OneOfEach(sets) ==
  IF sets = {} THEN {{}}
  ELSE LET set == CHOOSE s \in sets : TRUE
       IN  {rest \cup {m} : rest \in OneOfEach(sets \ {set}), m \in set}

PeekMisses(e, c) ==
  LET fitting == When((Strict \/ ~Broken(e)) /\ ~Lacks(e, c.from), {m \in Waiting(e) : Fits(m, c)})
      there   == {m \in fitting : msg[m].idled}
      fronts  == {f \in {ep[e].front[s] : s \in Endpoints} : f # {} /\ f \subseteq fitting \ there}
  IN \E missed \in {there \cup some : some \in OneOfEach(fronts)} :
       /\ \A m \in missed : Losable(m)
       /\ msg' = Changing(missed, Lost)
       /\ ep' = [ep EXCEPT ![e] = NoLongerWaiting(@, missed)]
       /\ UNCHANGED <<rcv, misuse>>

(* reserve-pair: a discard or a reserved receive uses up one of these.     *)
Under(e, ctx) == {m \in Reserved(e) : msg[m].tied = {ctx}}

Discard(e, c) ==
  IF Under(e, c.ctx) = {} THEN misuse' = misuse \cup {"reserve-pair"} /\ UNCHANGED <<ep, msg, rcv>>
  ELSE \E m \in Under(e, c.ctx) :
         /\ msg' = [msg EXCEPT ![m] = Discarded(@)]
         /\ ep' = [ep EXCEPT ![e] = NoLongerWaiting(@, {m})]
         /\ UNCHANGED <<rcv, misuse>>

(* The message m, once the reserved receive r has taken it.                *)
TakenBy(m, r) ==
  LET cut == Overlong(m, r) IN
  [msg[m] EXCEPT !.tied = {}, !.into = r, !.cut = cut, !.overran = cut, !.limit = Placed,
                 !.durable = Calls[r].persistent /\ ~cut]
=============================================================================
