------------------------------- MODULE Atomics ------------------------------
(* What does an atomic see?  Several act on one word of B's, each in one   *)
(* step, at some time between its post and its landing.  The word starts   *)
(* with every bit set, which is written -1, so the first sum wraps.        *)
(* Puts explains the stages; here an atomic arrives as it is posted.       *)
EXTENDS Integers, Sequences

CONSTANTS Profile,    \* "strict" or "libfabric"
          Transfers,  \* the atomics 1..Transfers are posted in order
          Initiators, \* who posts those after A's first: of "A" and "C"
          Functions,  \* of "sum", "fetch_sum" and "cswap"
          Levels,     \* of a sum: of "inject" and "delivery"
          Bits,       \* of "raw", "war" and "waw", perhaps with "atomic_" or "rma_"; all endpoints have them
          Limit       \* the bits hold for transfers of fewer bytes than this

VARIABLES \* Hidden in the provider:
          acted,      \* the atomics that have taken their step
          landed,
          old,        \* what each fetching one found
          word,
          \* What the applications did and saw:
          posts,      \* the initiator, function and level of each, and which were known to have landed
          done,       \* the atomics whose entries were read
          shown       \* those that an entry or an idle has shown to have landed

flight == <<acted, landed, old, word>>
vars   == <<flight, posts, done, shown>>

Strict     == Profile = "strict"
All        == DOMAIN posts
If(p, set) == IF p THEN set ELSE {}
Fetches(t) == posts[t].fn # "sum"
Start      == -1
Junk       == 99   \* stands for any value at all

(* Each has its own operand.  A compare-swap expects the first value.      *)
Operand(t)       == 2 ^ (t - 1)
Effect(t, value) == IF posts[t].fn # "cswap" THEN value + Operand(t)
                    ELSE IF value = Start THEN 8 * Operand(t) ELSE value

(* For the bits a sum is a write, and a fetching atomic only a read.  No   *)
(* bit of libfabric's orders two reads.                                    *)
Letter(t)   == IF Fetches(t) THEN "r" ELSE "w"
Has(bit)    == Strict \/ (8 < Limit /\ {bit, "atomic_" \o bit} \cap Bits # {})
ByBit(u, t) == u < t /\ posts[u].from = posts[t].from /\ Has(Letter(t) \o "a" \o Letter(u))

Init == acted = {} /\ landed = {} /\ old = <<>> /\ word = Start /\ posts = <<>> /\ done = {} /\ shown = {}

-----------------------------------------------------------------------------
(* THE PROVIDER takes one step for each atomic, in the order of the bits.  *)
Act(t)  == /\ t \notin acted /\ \A u \in All : ByBit(u, t) => u \in acted
           /\ acted' = acted \cup {t} /\ word' = Effect(t, word) /\ UNCHANGED landed
           /\ old' = [old EXCEPT ![t] = IF Fetches(t) THEN word ELSE @]
Land(t) == t \in acted \ landed /\ landed' = landed \cup {t} /\ UNCHANGED <<acted, old, word>>

(* Did is told the name of each step.  Only MCAtomics listens.             *)
Provider(Did(_)) == /\ \E t \in All : \/ Act(t)  /\ Did(<<"act", t>>)
                                      \/ Land(t) /\ Did(<<"land", t>>)
                    /\ UNCHANGED <<posts, done, shown>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.                                                       *)
Post(from, fn, level) ==
  /\ Len(posts) < Transfers /\ old' = Append(old, 0)
  /\ posts' = Append(posts, [from |-> from, fn |-> fn, level |-> level, after |-> shown])
  /\ UNCHANGED <<acted, landed, word, done, shown>>

Sure(t)      == Fetches(t) \/ posts[t].level = "delivery"
ReadEntry(t) == /\ Sure(t) => t \in landed
                /\ done' = done \cup {t} /\ shown' = shown \cup If(Sure(t), {t}) /\ UNCHANGED <<flight, posts>>
Reads(Did(_)) == \E t \in All \ done :
  ReadEntry(t) /\ Did(<<"done", t, "ok">> \o IF Fetches(t) THEN <<old[t]>> ELSE <<>>)

(* A look is no atomic.  In libfabric it may see anything while one flies. *)
Sights == IF ~Strict /\ landed # All THEN {Junk} ELSE {word}

IsIdle == done = All /\ landed = All

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ IsIdle /\ shown' = All /\ UNCHANGED <<flight, posts, done>> /\ Did(<<"idle">>)
  \/ \E value \in Sights : UNCHANGED vars /\ Did(<<"look", value>>)
  \/ \E from \in IF posts = <<>> THEN {"A"} ELSE Initiators, fn \in Functions :
       \E level \in IF fn = "sum" THEN Levels ELSE {"inject"} :
         Post(from, fn, level) /\ Did(<<fn, Len(posts) + 1, from, level>>)

(* The provider keeps working, and everyone keeps reading.                 *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  Some way of running the atomics one by one explains all     *)
(* that was fetched, and once all have landed, what a look sees.  Runs is  *)
(* true if those that are left can follow, with the word at this value.    *)
RECURSIVE Runs(_, _, _)
Runs(left, value, order) ==
  IF left = {} THEN shown = All => Sights = {value}
  ELSE \E t \in left : /\ \A u \in left : <<u, t>> \notin order
                       /\ t \in done /\ Fetches(t) => old[t] = value
                       /\ Runs(left \ {t}, Effect(t, value), order)

(* What was known to have landed is ahead of what was posted later.        *)
InTime    == {pair \in All \X All : pair[1] \in posts[pair[2]].after}
Atomicity == Runs(All, Start, InTime)
DataOrder == Runs(All, Start, InTime \cup {pair \in All \X All : ByBit(pair[1], pair[2])})

EveryTransferEnds == []<>IsIdle
=============================================================================
