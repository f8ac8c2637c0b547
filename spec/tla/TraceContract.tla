--------------------------- MODULE TraceContract ---------------------------
(***************************************************************************)
(* Has TLC search for behaviours of Contract that explain some histories.  *)
(* `ofispec tlc --trace` generates a module that extends this one and      *)
(* gives the constants.                                                    *)
(*                                                                         *)
(* Each history is a stretch of Calls, sorted by when they end, with those *)
(* that never did last.  Besides its own fields each call has              *)
(*                                                                         *)
(*   overlaps   itself, and the later calls that start before it ends      *)
(*   follows    the call that is the entry before it in its read, or 0     *)
(***************************************************************************)
EXTENDS Contract

CONSTANTS
  Histories,  \* for each: its first call, and the last that returned
  Budget      \* the number of states after which one is given up

VARIABLES
  history,  \* the one that this behaviour follows
  next,     \* every call of it before this one has happened
  early     \* and so have these later ones

Due == Histories[history].due

(* A call may happen now unless one that ended before its start has not.   *)
Pending ==
  {i \in Calls[next].overlaps \ early : Calls[i].follows < next \/ Calls[i].follows \in early}

Happen(i) ==
  LET done == early \cup {i} IN
  /\ Call(i)
  /\ next' = CHOOSE n \in next .. Due + 1 : (next .. n - 1) \subseteq done /\ (n > Due \/ n \notin done)
  /\ early' = {j \in done : j >= next'}

(***************************************************************************)
(* A hidden step at e can wait until a call needs it, or would forbid it.  *)
(* Putting it off until then loses no behaviour and saves most states.     *)
(* Concerns may be TRUE more often than it has to be, but never less.      *)
(***************************************************************************)
Concerns(c, e) ==
  LET near   == Old \/ e \in {c.ep, ep[c.ep].peer}  \* to be disabled is felt further away
      target == \E m \in SendsOf(c.ep) : msg[m].to = e
  IN
  CASE c.op \in {"idle", "event"} -> TRUE
    [] c.op \in {"open", "connect", "touch", "stray", "unfilled", "recover", "insert", "remove"} -> FALSE
    [] c.ep = Nobody \/ (c.op = "entry" /\ c.entry.kind = "any") -> TRUE
    [] c.op \in {"send", "recv"} /\ c.result = "again" -> ~Strict /\ (near \/ target \/ (c.op = "send" /\ c.to = e))
    [] c.op \in {"close", "crash"} -> near \/ (~Strict /\ target)
    [] c.op \in {"send", "recv", "credits", "wait", "commit"} ->
         c.result \notin {"ok", "again", "unknown"} /\ near
    [] c.op \in {"read", "events"} -> c.result = "timeout" /\ near
    [] c.op = "entry" /\ c.entry.kind = "send" ->
         IF c.entry.err # "ok" THEN near \/ target
         ELSE \E m \in OpenSends(c.ep) :
                /\ Calls[m].ctx = c.entry.ctx
                /\ \/ msg[m].to = e /\ LevelStage(m) >= Matched
                   \/ msg[m].ahead # {} /\ (Old \/ e \in {msg[m].to, ep[msg[m].to].peer})
    [] OTHER -> near

(***************************************************************************)
(* Hidden steps count towards the depth of the search, so the depth cannot *)
(* say how far a history was matched.  A register for each one holds its   *)
(* high-water mark, its number of states, and the misuse in each full      *)
(* explanation.  Registers belong to a thread: run TLC with one worker.    *)
(***************************************************************************)
Tally == TLCGet(history)

TraceInit ==
  /\ Init /\ history \in DOMAIN Histories
  /\ next = Histories[history].first /\ early = {}
  /\ TLCSet(history, [mark |-> 0, states |-> 0, explanations |-> {}])

TraceNext ==
  /\ next <= Due /\ Tally.states <= Budget /\ {} \notin Tally.explanations
  /\ \/ \E i \in Pending : Happen(i)
     \/ \E e \in {d \in Endpoints : \E i \in Pending : Concerns(Calls[i], d)} :
          Hidden(e) /\ UNCHANGED <<next, early>>
  /\ UNCHANGED history

(* An invariant that never fails: it keeps the tally and prints the news.  *)
Say(news) == PrintT(ToString(<<history>> \o news))

Report ==
  /\ next > Tally.mark => Say(<<"next", next>>)
  /\ Tally.states = Budget => Say(<<"exhausted", Budget>>)
  /\ next > Due /\ misuse \notin Tally.explanations => Say(<<"explained", misuse>>)
  /\ TLCSet(history, [mark |-> Max(next, Tally.mark), states |-> Tally.states + 1,
                      explanations |-> Tally.explanations \cup When(next > Due, {misuse})])
=============================================================================
