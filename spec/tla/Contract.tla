------------------------------ MODULE Contract ------------------------------
(***************************************************************************)
(* Every rule of docs/semantics.md, in both profiles, as one machine that  *)
(* judges calls.  The protocol specs beside it each teach one part of the  *)
(* contract; this one answers "could a correct provider have done that?"   *)
(* for any history.  A comment that starts with a rule's name marks where  *)
(* that rule is kept.                                                      *)
(*                                                                         *)
(*   ContractSizes          sizes beyond 32 bits, and buffer layouts       *)
(*   ContractWorld          the state, and the provider's hidden steps     *)
(*   ContractQueues         reading entries and events                     *)
(*   ContractPeeks          peeks, reservations and discards               *)
(*   ContractCalls          the other calls, and when one may be refused   *)
(*   ContractBindings       named queues and address vectors               *)
(*   ContractObservations   crash, recover, touch, unfilled and idle       *)
(*   TraceContract          the search for a run that explains a history   *)
(*                                                                         *)
(* A call is a record with the fields of its line in the history.  A read  *)
(* that returns something is given as one call for each entry or event,    *)
(* since each is taken at its own instant.                                 *)
(***************************************************************************)
EXTENDS ContractObservations

(* A call that never returned has the result "unknown".  If it took        *)
(* effect, it did so as a success would, but with nothing promised.        *)
TakesEffect(c) ==
  \/ c.result \in {"ok", "unknown"}
  \/ c.result = "pending_sends" /\ c.op \in {"shutdown", "close"}
  \/ c.result = "timeout" /\ c.op = "close"

Effect(e, i, c) ==
  CASE c.op = "connect"  -> Connect(e, c)
    [] c.op = "send"     -> Send(e, i, c)
    [] c.op = "recv"     -> Recv(e, i, c)
    [] c.op = "entry"    -> \E x \in Readings(c.entry) : Entry(e, x)
    [] c.op = "event"    -> Event(e, c.event)
    [] c.op = "cancel"   -> Cancel(e, c)
    [] c.op = "commit"   -> Commit(e, c)
    [] c.op = "finish"   -> Finish(e)
    [] c.op = "shutdown" -> Shutdown(e, c)
    [] c.op = "close"    -> Close(e, c)
    [] c.op = "read"     -> IF c.result = "ok" THEN ~Flushing(e, c) /\ Emptied({e}, c) ELSE Blind({e})
    [] c.op = "events"   -> c.result = "ok" /\ UNCHANGED world
    [] c.op = "peek"     -> Peek(e, c)
    [] c.op = "discard"  -> Discard(e, c)
    [] c.op = "credits"  -> c.result = "ok" /\ Credits(e, c)
    [] c.op = "wait"     -> c.result = "ok" /\ Promise(e, c)

PostRefused(e, i, c) ==
  LET after == IF c.result = "again" THEN PutOff(e, i, c) ELSE ep[e] IN
  /\ ~Starved(after, Lane(e, c))
  /\ ep' = [ep EXCEPT ![e] = [after EXCEPT !.withheld = BatchEnded(e, c)]]
  /\ UNCHANGED <<msg, rcv, misuse>>

Refused(e, i, c) ==
  IF c.op = "peek" /\ c.result = "again" THEN PeekMisses(e, c)
  ELSE /\ Holds(MayRefuse(e, c))
       /\ CASE c.op \in {"send", "recv"} -> PostRefused(e, i, c)
            [] c.op = "read" /\ c.result \in {"again", "timeout"} -> Emptied({e}, c)
            [] OTHER -> UNCHANGED world

(* call-result: strict says `closed`; libfabric just may not do anything.  *)
AfterClose(c) ==
  IF Strict THEN c.result = "closed"
  ELSE c.result = "ok" => c.op \notin {"send", "recv", "peek", "entry", "event"}

(* Calls[i] happens, with its recorded result.                             *)
Call(i) ==
  LET c == Calls[i]
      e == c.ep
  IN
  CASE c.op = "idle"    -> Idle
    [] c.op = "crash"   -> Returns(c) /\ Crash(e)
    [] c.op = "touch"   -> Touch(e, c)
    [] c.op = "stray"   -> FALSE  \* hands-off: never legal
    [] c.op = "unfilled" -> Unfilled(e, c)
    [] c.op = "recover" -> IF c.result = "ok" THEN Recover(e, c) ELSE UNCHANGED world
    [] c.op = "open"    -> IF TakesEffect(c) THEN Open(e, i) ELSE UNCHANGED world
    [] c.op \in {"insert", "remove"} -> VectorCall(c)
    [] c.op = "entry" /\ c.queue # Nobody -> QueueEntry(c)
    [] c.op = "read" /\ c.queue # Nobody  -> QueueRead(c)
    [] OTHER ->
         \/ Live(e) /\ IF TakesEffect(c) THEN Effect(e, i, c) ELSE Refused(e, i, c)
         \/ ep[e].life = "closed" /\ AfterClose(c) /\ UNCHANGED world
=============================================================================
