-------------------------------- MODULE Order -------------------------------
(* Does a later transfer stay behind an earlier one?  A posts them all to  *)
(* B.  In libfabric an ordering bit or a fence says so, and then only for  *)
(* the cells that both touch, or for a signal.  Strict has every bit.      *)
(* Puts explains stages and cells; here a transfer arrives as it is        *)
(* posted.  One may be a send, for which B has posted a receive.           *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict" or "libfabric"
          Transfers, \* A posts the transfers 1..Transfers; put t writes the value t
          Firsts,    \* the kinds of transfer 1: of "put", "notify" (with CQ data), "get" and "send"
          Laters,    \* the kinds of the others
          Spans,     \* of "x", "y" and "xy": cell 1, cell 2 or both
          Fenced,    \* the transfers that have a fence
          Levels,    \* their levels: of "inject" and "delivery"; any other transfer is quiet if it can be
          TxOrder,   \* A's bits: of "raw", "war", "waw" and "saw", and the first three with "rma_" or "atomic_"
          RxOrder,   \* B's bits
          Limit      \* the bits hold for transfers of fewer cells than this

VARIABLES \* Hidden in the provider:
          touched,   \* the cells that each transfer has written or fetched
          buffer,    \* what each get has fetched
          through,   \* the transfers that have landed, and the send once it is processed
          placed,    \* the send, once it is in its receive
          memory,    \* the value of each cell, which B may look at
          \* What the applications did and saw:
          posts,     \* the kind, cells and level of each transfer
          done,      \* the transfers whose entries A read
          heard      \* those whose signals B read: a notice, or a receive entry

flight == <<touched, buffer, through, placed>>
vars   == <<flight, memory, posts, done, heard>>

Strict     == Profile = "strict"
All        == DOMAIN posts
Is(t, k)   == posts[t].kind = k
IsPut(t)   == Is(t, "put") \/ Is(t, "notify")
Span(t)    == posts[t].span
CellsOf(s) == CASE s = "x" -> {1} [] s = "y" -> {2} [] s = "xy" -> {1, 2} [] s = "none" -> {}

(* Both sides must have a bit, and both transfers be under its limit.      *)
Has(bit)     == Strict \/ {bit, "rma_" \o bit} \cap TxOrder \cap RxOrder # {}
Short(t)     == Strict \/ Cardinality(Span(t)) < Limit
Letter(t)    == IF Is(t, "get") THEN "r" ELSE "w"
ByBit(u, t)  == Has(Letter(t) \o "a" \o Letter(u)) /\ Short(u) /\ Short(t)

(* In strict every fence says "delivery".                                  *)
Firm(t) == t \in Fenced /\ (Strict \/ posts[t].level = "delivery")

Init == /\ touched = <<>> /\ buffer = <<>> /\ through = {} /\ placed = {} /\ memory = <<0, 0>>
        /\ posts = <<>> /\ done = {} /\ heard = {}

-----------------------------------------------------------------------------
(* THE PROVIDER takes turns on each cell.  That is all that order asks of  *)
(* it, so the later transfer may well land first.                          *)
Ahead(u, t) == u < t /\ (ByBit(u, t) \/ Fenced \cap (u + 1)..t # {})
Turn(t, c)  == \A u \in All : /\ Ahead(u, t) /\ c \in Span(u) => c \in touched[u]
                              /\ Ahead(t, u) => c \notin touched[u]
Touch(t, c) ==
  /\ t \notin through /\ Turn(t, c) /\ touched' = [touched EXCEPT ![t] = @ \cup {c}]
  /\ IF Is(t, "get") THEN buffer' = [buffer EXCEPT ![t][c] = memory[c]] /\ UNCHANGED memory
                     ELSE memory' = [memory EXCEPT ![c] = t] /\ UNCHANGED buffer
  /\ UNCHANGED <<through, placed>>

Land(t)  == /\ t \notin through /\ touched[t] = Span(t) /\ through' = through \cup {t}
            /\ UNCHANGED <<touched, buffer, placed, memory>>
Place(t) == /\ Is(t, "send") /\ t \in through \ placed /\ placed' = {t}
            /\ UNCHANGED <<touched, buffer, through, memory>>

(* Did is told the name of each step.  Only MCOrder listens.               *)
Verb(t) == IF Is(t, "get") THEN "fetch" ELSE "write"
Provider(Did(_)) ==
  /\ \E t \in All : \/ Land(t)  /\ Did(<<IF Is(t, "send") THEN "process" ELSE "land", t>>)
                    \/ Place(t) /\ Did(<<"place", t>>)
                    \/ \E c \in Span(t) \ touched[t] : Touch(t, c) /\ Did(<<Verb(t), t, c>>)
  /\ UNCHANGED <<posts, done, heard>>

Whims(Did(_)) == /\ ~Strict /\ \E t \in All : \E c \in touched[t] : Touch(t, c) /\ Did(<<Verb(t), t, c, "again">>)
                 /\ UNCHANGED <<posts, done, heard>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.                                                       *)
Post(kind, span, level) ==
  /\ Len(posts) < Transfers /\ (kind = "send" => \A t \in All : ~Is(t, "send"))
  /\ posts' = Append(posts, [kind |-> kind, span |-> CellsOf(span), level |-> level])
  /\ touched' = Append(touched, {}) /\ buffer' = Append(buffer, <<0, 0>>)
  /\ UNCHANGED <<through, placed, memory, done, heard>>

(* An entry waits for its own transfer, and behind a firm fence for all    *)
(* that came before.  A fence does not make a send wait for its receive.   *)
Finished(t) == IF Is(t, "send") THEN t \in placed ELSE t \in through
Clear(f)    == Firm(f) => 1..(f - 1) \subseteq through
Owed        == {t \in All \ done : Is(t, "get") \/ t \in Fenced}
Sure(t)     == IF Is(t, "send") THEN posts[t].level = "delivery" ELSE Is(t, "get") \/ Firm(t)
ReadEntry(t) == /\ Sure(t) => Finished(t)
                /\ Clear(t) /\ done' = done \cup {t} /\ UNCHANGED <<flight, memory, posts, heard>>

(* So does a signal, behind any such fence, and for the puts that a bit    *)
(* puts ahead of it.  Strict gives notices in the order posted.            *)
Unheard     == {t \in All \ heard : Is(t, "notify") \/ Is(t, "send")}
Holds(u, t) == IsPut(u) /\ IF Is(t, "send") THEN Has("saw") ELSE ByBit(u, t)
ReadSignal(t) ==
  /\ Finished(t) /\ \A f \in 1..t : Clear(f)
  /\ \A u \in 1..(t - 1) : /\ Holds(u, t) => u \in through
                           /\ Strict /\ Is(u, "notify") /\ Is(t, "notify") => u \in heard
  /\ heard' = heard \cup {t} /\ UNCHANGED <<flight, memory, posts, done>>

Result(t) == IF Span(t) = {2} THEN <<buffer[t][2]>> ELSE SubSeq(buffer[t], 1, Cardinality(Span(t)))
Reads(Did(_)) ==
  \/ \E t \in Owed : ReadEntry(t) /\ Did(<<"done", t, "ok">> \o IF Is(t, "get") THEN Result(t) ELSE <<>>)
  \/ \E t \in Unheard : ReadSignal(t) /\ Did(<<IF Is(t, "send") THEN "got" ELSE "notice", t>>)

IsIdle == Owed = {} /\ Unheard = {} /\ through = All

Steps(Did(_)) ==
  \/ Provider(Did) \/ Whims(Did) \/ Reads(Did)
  \/ IsIdle /\ UNCHANGED vars /\ Did(<<"idle">>)
  \/ UNCHANGED vars /\ Did(<<"look">> \o memory)
  \/ LET t == Len(posts) + 1 IN
     \E kind \in IF t = 1 THEN Firsts ELSE Laters, level \in IF t \in Fenced THEN Levels ELSE {"inject"} :
       \E span \in IF kind = "send" THEN {"none"} ELSE Spans : Post(kind, span, level) /\ Did(<<kind, t, span, level>>)

(* The provider keeps working, and both keep reading.                      *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  Of two transfers, nobody sees the second act first: on a    *)
(* cell that they share, a get misses no earlier put and sees no later     *)
(* one, and a put that has landed is not undone by an earlier one.         *)
Kept(u, t) == \A c \in Span(u) \cap Span(t) :
  CASE IsPut(u) /\ IsPut(t)   -> t \in through => memory[c] # u
    [] IsPut(u) /\ ~IsPut(t)  -> t \in done => buffer[t][c] # 0
    [] ~IsPut(u) /\ IsPut(t)  -> u \in done => buffer[u][c] # t
    [] OTHER                  -> {u, t} \subseteq done /\ buffer[u][c] # 0 => buffer[t][c] # 0
Visible(u) == u \in through /\ (IsPut(u) => \A c \in Span(u) : memory[c] # 0)

DataOrder == \A t \in All : \A u \in 1..(t - 1) : ByBit(u, t) => Kept(u, t)

(* A signal vouches for earlier puts, whichever cells they wrote.          *)
SignalOrder == \A t \in heard : \A u \in 1..(t - 1) :
  /\ IsPut(u) /\ Is(t, "send") /\ Has("saw") => Visible(u)
  /\ IsPut(u) /\ Is(t, "notify") /\ Has("waw") /\ Short(u) /\ Short(t) => Visible(u)
  /\ Strict /\ Is(u, "notify") /\ Is(t, "notify") => u \in heard

(* A fence orders shared cells at any size.  Only a firm one shows more.   *)
Fence == \A f \in Fenced \cap All : \A u \in 1..(f - 1) :
  /\ \A t \in f..Len(posts) : Kept(u, t)
  /\ Firm(f) /\ (f \in done \/ \E t \in heard : t >= f) => Visible(u)

(* No order makes two transfers wait for each other.                       *)
EveryTransferEnds == []<>IsIdle
=============================================================================
