------------------------------ MODULE Counters ------------------------------
(* What does a count prove?  One counter, at A or at B, counts one kind of *)
(* A's transfers.  It may lag, and it names none of them, so it shows that *)
(* a given transfer is through only once it accounts for all.              *)
(* Puts explains stages and cells.  Here a transfer arrives as it is       *)
(* posted, and t has cell t to itself.  B has a receive for each send.     *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict" or "libfabric"
          Transfers, \* A posts the transfers 1..Transfers; put t writes the value t
          Counter,   \* A's "send", "write" or "read", or B's "recv", "remote_write", "remote_read" or "region"
          Kinds,     \* of "put", "quiet" (a put), "get" and "send"
          Levels,    \* of "inject" and "delivery"
          Strays,    \* the puts and gets with a bad key; in libfabric, only if there is one transfer
          Extras     \* of "add", "set" and "refuse"

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each transfer
          counted,   \* how each has counted: "none", "ok" or "error"
          value, errors,
          lagging,   \* the add is not in the value yet
          owed,      \* the value that the latest idle showed it to have reached
          \* What the applications did and saw:
          posts,     \* the kind and level of each transfer
          done,      \* the entry that A read for each, or "none"
          got,       \* the sends whose receive entries B read
          did,       \* the Extras that have happened
          lately,    \* in libfabric, the add has had no idle after it
          over,      \* how many transfers were posted by the latest idle
          told,      \* and how many by A's latest error event
          base       \* the transfers, and the add, that the set has wiped out

tally == <<counted, value, errors, lagging>>
calls == <<owed, posts, did, lately, over, told, base>>
vars  == <<stage, tally, calls, done, got>>

Strict     == Profile = "strict"
All        == DOMAIN posts
If(p, set) == IF p THEN set ELSE {}
Is(t, k)   == posts[t].kind = k
IsPut(t)   == Is(t, "put") \/ Is(t, "quiet")
Stray(t)   == t \in Strays /\ ~Is(t, "send")
Sure(t)    == posts[t].level = "delivery"

(* A send is processed and then placed, where a put is written and lands.  *)
Arrived == 1   Touched == 2   Landed == 3   Denied == 4

Local    == Counter \in {"send", "write", "read"}
Bound(t) == Counter \in CASE Is(t, "send") -> {"send", "recv"}
                          [] Is(t, "get")  -> {"read", "remote_read"}
                          [] OTHER         -> {"write", "remote_write", "region"}
Memory   == [c \in 1..Transfers |-> IF c \in All /\ IsPut(c) /\ stage[c] \in {Touched, Landed} THEN c ELSE 0]

Init == /\ stage = <<>> /\ counted = <<>> /\ value = 0 /\ errors = 0 /\ owed = 0 /\ posts = <<>>
        /\ done = <<>> /\ got = {} /\ did = {} /\ over = 0 /\ told = 0 /\ base = {}
        /\ lagging = FALSE /\ lately = FALSE

-----------------------------------------------------------------------------
(* THE PROVIDER.  Puts shows a cell that is moved twice; here none is.     *)
Move(t, from, to) == /\ stage[t] = from /\ stage' = [stage EXCEPT ![t] = to] /\ UNCHANGED tally
                     /\ Stray(t) <=> to = Denied

(* In strict, B hears of a send only after the puts before it (see Order). *)
Audible(t) == /\ stage[t] = Landed
              /\ Strict /\ Is(t, "send") => \A u \in 1..(t - 1) : IsPut(u) => stage[u] >= Landed

(* How a post may end at A.  Its count and its entry agree, whichever      *)
(* comes first.  B counts what has landed, and in libfabric may count a    *)
(* denial, until idle.                                                     *)
Fresh(t)  == ~Strict /\ stage[t] = Denied /\ t > over
Ends(t)   == If(Sure(t) => stage[t] = Landed, {"ok"}) \cup If(stage[t] = Denied, {"error"})
Counts(t) == IF Local THEN {how \in Ends(t) : done[t] \in {"none", how}}
             ELSE If(Audible(t), {"ok"}) \cup If(Fresh(t) /\ Counter # "region", {"error"})
Step(t, how) ==
  /\ Bound(t) /\ counted[t] = "none" /\ counted' = [counted EXCEPT ![t] = how] /\ UNCHANGED <<stage, lagging>>
  /\ IF how = "ok" THEN value' = value + 1 /\ UNCHANGED errors ELSE errors' = errors + 1 /\ UNCHANGED value

(* In libfabric an add may show late, as a count may.                      *)
Show == lagging /\ lagging' = FALSE /\ value' = value + 1 /\ UNCHANGED <<stage, counted, errors>>

(* Did is told the name of each step.  Only MCCounters listens.            *)
Provider(Did(_)) ==
  /\ \/ Show /\ Did(<<"show">>)
     \/ \E t \in All :
          \/ Move(t, Arrived, Touched) /\ Did(IF Is(t, "send") THEN <<"process", t>>
                                              ELSE <<IF Is(t, "get") THEN "fetch" ELSE "write", t, t>>)
          \/ Move(t, Touched, Landed)  /\ Did(<<IF Is(t, "send") THEN "place" ELSE "land", t>>)
          \/ Move(t, Arrived, Denied)  /\ Did(<<"deny", t>>)
          \/ \E how \in Counts(t) : Step(t, how) /\ Did(<<"count", t, how>>)
  /\ UNCHANGED <<calls, done, got>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  A set comes only when no count can race with it.     *)
Post(kind, level) ==
  /\ Len(posts) < Transfers /\ posts' = Append(posts, [kind |-> kind, level |-> level])
  /\ stage' = Append(stage, Arrived) /\ counted' = Append(counted, "none") /\ done' = Append(done, "none")
  /\ UNCHANGED <<value, errors, lagging, owed, got, did, lately, over, told, base>>

Extra(act) == act \in Extras \ did /\ did' = did \cup {act} /\ UNCHANGED <<stage, counted, posts, over, told, done, got>>
Refuse == Extra("refuse") /\ UNCHANGED <<value, errors, lagging, owed, lately, base>>
Add    == /\ Extra("add") /\ value' = (IF Strict THEN value + 1 ELSE value)
          /\ lagging' = ~Strict /\ lately' = ~Strict /\ UNCHANGED <<errors, owed, base>>
Set    == /\ Extra("set") /\ over = Len(posts) /\ ~lately /\ value' = 0 /\ errors' = 0 /\ owed' = 0
          /\ base' = All \cup If("add" \in did, {0}) /\ UNCHANGED <<lagging, lately>>

(* In strict a post has counted before its entry can be read.              *)
Open        == {t \in All : done[t] = "none" /\ (Is(t, "quiet") => ~Strict /\ (t > over \/ Stray(t)))}
Outcomes(t) == {how \in Ends(t) \ If(Is(t, "quiet"), {"ok"}) :
                  Local /\ Bound(t) => counted[t] = how \/ (counted[t] = "none" /\ ~Strict)}
ReadEntry(t, how) == done' = [done EXCEPT ![t] = how] /\ UNCHANGED <<stage, tally, calls, got>>

Unread     == {t \in All \ got : Is(t, "send")}
Receive(t) == /\ Audible(t) /\ got' = got \cup {t} /\ UNCHANGED <<stage, tally, calls, done>>
              /\ Strict => (\A u \in Unread : t <= u) /\ (Counter = "recv" => counted[t] = "ok")

Reads(Did(_)) ==
  \/ \E t \in Open : \E how \in Outcomes(t) : ReadEntry(t, how) /\ Did(<<"done", t, IF how = "ok" THEN how ELSE "denied">>)
  \/ \E t \in Unread : Receive(t) /\ Did(<<"got", t>>)

(* How a wait for a value of Transfers may end now.  It may lag too.       *)
Waits == If(value >= Transfers, {"ok"}) \cup If(errors > 0, {"io"})
           \cup If(owed < Transfers /\ (Strict => errors = 0), {"timeout"})

(* Strict owes an event for a denial that has no error entry.              *)
Untold == Strict /\ \E t \in All : stage[t] = Denied /\ done[t] # "error" /\ t > told
Warn   == Untold /\ told' = Len(posts) /\ UNCHANGED <<stage, tally, owed, posts, did, lately, over, base, done, got>>

(* Idle: both polled until nothing moved.                                  *)
Behind == {t \in All : Bound(t) /\ counted[t] = "none" /\ (Local \/ ~Stray(t))}
IsIdle == /\ Behind = {} /\ ~lagging /\ Unread = {} /\ ~Untold /\ \A t \in All : stage[t] >= Landed
          /\ \A t \in Open : Is(t, "quiet") /\ ~(Stray(t) /\ Sure(t))
Idle   == /\ IsIdle /\ over' = Len(posts) /\ owed' = value /\ lately' = FALSE
          /\ UNCHANGED <<stage, tally, posts, did, told, base, done, got>>

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ Idle   /\ Did(<<"idle">>)
  \/ Warn   /\ Did(<<"event", "A", "error">>)
  \/ Refuse /\ Did(<<"refused">>)
  \/ Add    /\ Did(<<"add">>)
  \/ Set    /\ Did(<<"set">>)
  \/ UNCHANGED vars /\ Did(<<"reading", value, errors>>)
  \/ \E result \in Waits : UNCHANGED vars /\ Did(<<"wait", result>>)
  \/ \E kind \in Kinds : \E level \in IF kind = "get" THEN {"delivery"} ELSE Levels :
       Post(kind, level) /\ Did(<<kind, Len(posts) + 1, level>>)

(* The provider keeps working, and both keep reading.                      *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  Where they speak of the count, they mean what a reading     *)
(* would give.  Since the set, these posts and this add are in it.         *)
Mine         == {t \in All \ base : Bound(t)}
Added        == IF "add" \in did /\ 0 \notin base THEN 1 ELSE 0
Many(Has(_)) == Cardinality({t \in Mine : Has(t)})

(* Each counts at most once, and as its entry says.  It has done so by     *)
(* idle, and in strict by its entry.                                       *)
Ended(t) == IF Counter = "recv" THEN t \in got ELSE Local /\ done[t] # "none"
Due(t)   == t <= over \/ (Strict /\ Ended(t))
Good(t)  == ~Stray(t) \/ (Local /\ done[t] = "ok")
Bad(t)   == Local /\ done[t] = "error"
Count == /\ value + errors <= Cardinality(Mine) + Added
         /\ value  >= (IF lately THEN 0 ELSE Added) + Many(LAMBDA t : Due(t) /\ Good(t))
         /\ errors >= Many(LAMBDA t : Due(t) /\ Bad(t))
         /\ errors <= Many(LAMBDA t : ~Good(t))

(* No more have counted than could have succeeded, or given a signal.      *)
CountLevel == value <= Added + Many(LAMBDA t : stage[t] = Landed \/ (Local /\ ~Sure(t)))

CountWait == /\ "ok" \in Waits => value >= Transfers
             /\ "io" \in Waits => \E t \in Mine : Stray(t)
             /\ "timeout" \in Waits => /\ Many(LAMBDA t : t <= over /\ Good(t)) < Transfers
                                       /\ Strict => \A t \in Mine : ~Bad(t)

CountCatchesUp == []<>(Behind = {})
=============================================================================
