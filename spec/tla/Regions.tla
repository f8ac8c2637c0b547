------------------------------- MODULE Regions ------------------------------
(* Who may touch this memory, and until when?  B opens and closes regions, *)
(* and A's transfers name them by key.  One that no region allows is       *)
(* denied.  That is no misuse, but in libfabric it may go unreported and   *)
(* harm its neighbours, and closing a region stops nothing in flight.      *)
(* Puts explains stages and cells; here every put is injected.  Each       *)
(* region is cell 1 of B's memory, and cell 2 lies just past its end.      *)
EXTENDS Naturals, Sequences

CONSTANTS Profile,   \* "strict" or "libfabric"
          Transfers, \* A posts the transfers 1..Transfers; put t writes the value t
          Regions,   \* B registers the regions 1..Regions, the first with key 1; in libfabric, just one
          Rights,    \* what a region may allow: of "read", "write" and "both"
          Kinds,     \* of "put", "get", "notify" (with CQ data) and "quiet"
          Aims,      \* of "inside", "overrun", "stray" (with a bad key) and "empty" (a stray of length 0)
          Levels,    \* of "inject", "transmit" and "delivery"
          Extras     \* of "early" (A need not wait for a region), "deregister" and "cache" (with "both", and no overrun)

VARIABLES \* Hidden in the provider:
          arrived,   \* the transfers that have reached B
          fate,      \* of each: "flying", "landed", "mute", "denied" or "lost"
          via,       \* the region through which each has touched cell 1, or 0
          fetched,   \* what each get has fetched from cell 1
          exposed,   \* the transfers that a neighbour's denial may harm
          restless,  \* those that have failed, and may still touch it
          memory,    \* the value of each cell, which B may look at
          \* What the applications did and saw:
          regions,   \* the key and rights of each region, and whether it is open
          posts,     \* the kind, aim and level of each transfer
          views,     \* views[t] holds each answer that B's regions had for t in its flight
          done,      \* the entry that A read for each transfer, or "none"
          heard,     \* the transfers whose notices B read
          over,      \* how many transfers were posted by the latest idle
          told,      \* and how many by A's latest error event
          frozen     \* the memory when the last region closed, if none has opened since

flight == <<arrived, fate, via, fetched, restless, exposed>>
calls  == <<regions, posts, views, frozen, over>>
reads  == <<done, heard, told>>
vars   == <<flight, memory, calls, reads>>

Strict     == Profile = "strict"
All        == DOMAIN posts
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
IsGet(t)   == posts[t].kind = "get"
Quiet(t)   == posts[t].kind = "quiet"
Sure(t)    == posts[t].level = "delivery"   \* its success means that it landed

(* What these regions say to a post: "yes", "no", or "part" to a put that  *)
(* is only too long.  Libfabric may say either to a length of 0, to a get  *)
(* where puts are allowed, and for a region that its cache keeps.          *)
Answers(p, rs) ==
  LET keyed    == {r \in Range(rs) : r.key = 1 /\ p.aim \in {"inside", "overrun"}}
      right(r) == r.rights \in {"both", IF p.kind = "get" THEN "read" ELSE "write"}
      loose(r) == ~Strict /\ (r.open \/ "cache" \in Extras) /\ (right(r) \/ p.kind = "get")
  IN IF p.aim = "inside" /\ \E r \in keyed : r.open /\ right(r) THEN {"yes"}
     ELSE {"no"} \cup If(~Strict /\ p.aim = "empty", {"yes"})
                 \cup If(\E r \in keyed : loose(r), IF p.aim = "inside" THEN {"yes"} ELSE If(p.kind # "get", {"part"}))

Init == /\ arrived = {} /\ fate = <<>> /\ via = <<>> /\ fetched = <<>> /\ exposed = {}
        /\ restless = {} /\ memory = <<0, 0>> /\ regions = <<>> /\ posts = <<>> /\ views = <<>>
        /\ done = <<>> /\ heard = {} /\ told = 0 /\ over = 0 /\ frozen = <<>>

-----------------------------------------------------------------------------
(* THE PROVIDER.  Strict asks the regions at each touch, and keeps A's     *)
(* transfers in order.  Libfabric may act on any answer that it once had,  *)
(* and a transfer that has failed may go on until idle.                    *)
Flying(t)  == fate[t] = "flying"
Granted(t) == Answers(posts[t], regions) = {"yes"}
MayTouch(t) ==
  IF Strict THEN Flying(t) /\ Granted(t) /\ \A u \in 1..(t - 1) : Flying(u) /\ Granted(u) => via[u] # 0
  ELSE views[t] \cap {"yes", "part"} # {} /\ (Flying(t) \/ t \in restless)
Cells(t) == IF posts[t].aim = "overrun" THEN {1, 2} ELSE {1}
Inside   == {1}
Touch(t) ==
  /\ posts[t].aim # "empty" /\ MayTouch(t)
  /\ via' = [via EXCEPT ![t] = IF regions[Len(regions)].key = 1 THEN Len(regions) ELSE 1]
  /\ IF IsGet(t) THEN fetched' = [fetched EXCEPT ![t] = memory[1]] /\ UNCHANGED memory
                 ELSE /\ memory' = [c \in 1..2 |-> IF c \in Cells(t) \cap Inside THEN t ELSE memory[c]]
                      /\ UNCHANGED fetched
  /\ UNCHANGED <<arrived, fate, restless, exposed>>

(* Even what has failed may arrive, while that can show in its entry.      *)
Open      == {t \in All : done[t] = "none" /\ (Quiet(t) => IF Strict THEN fate[t] # "denied" ELSE t > over \/ fate[t] # "landed")}
Arrive(t) == /\ t \notin arrived /\ (Flying(t) \/ t \in Open) /\ arrived' = arrived \cup {t}
             /\ UNCHANGED <<fate, via, fetched, restless, exposed, memory>>

End(t, how, goesOn) == /\ Flying(t) /\ fate' = [fate EXCEPT ![t] = how]
                       /\ restless' = restless \cup If(goesOn, {t}) /\ UNCHANGED <<arrived, via, fetched, memory>>
Land(t) == /\ t \in arrived /\ "yes" \in views[t] /\ (via[t] # 0 \/ posts[t].aim = "empty")
           /\ End(t, "landed", FALSE) /\ UNCHANGED exposed

(* A put that has landed can still lose its notice.                        *)
Unheard == {t \in All \ heard : posts[t].kind = "notify" /\ fate[t] = "landed"}
Mute(t) == /\ t \in Unheard /\ fate' = [fate EXCEPT ![t] = "mute"]
           /\ UNCHANGED <<arrived, via, fetched, restless, memory>>
Lose(t) == t \in exposed /\ (End(t, "lost", TRUE) \/ Mute(t)) /\ UNCHANGED exposed

(* What has begun in a region is denied only if it overruns, or that has   *)
(* closed.  In libfabric a denial exposes all that is unfinished.          *)
Deny(t) ==
  /\ done[t] \in {"none", "ok"}
  /\ IF via[t] = 0 THEN "no" \in Answers(posts[t], regions) ELSE posts[t].aim = "overrun" \/ ~regions[via[t]].open
  /\ End(t, "denied", ~Strict /\ (via[t] # 0 \/ ("part" \in Answers(posts[t], regions) /\ regions[1].open)))
  /\ exposed' = exposed \cup If(~Strict, {u \in All \ {t} : fate[u] # "denied" /\ (Flying(u) \/ u \in Open \cup Unheard)})

(* Did is told the name of each step.  Only MCRegions listens.             *)
Verb(t) == IF IsGet(t) THEN "fetch" ELSE "write"
Provider(Did(_)) ==
  /\ \E t \in All : \/ Arrive(t) /\ Did(<<"arrive", t>>)
                    \/ Land(t)   /\ Did(<<"land", t>>)
                    \/ Deny(t)   /\ Did(<<"deny", t>>)
                    \/ Lose(t)   /\ Did(<<"lose", t>>)
                    \/ via[t] = 0 /\ Touch(t) /\ Did(<<Verb(t), t, 1>>)
  /\ UNCHANGED <<calls, reads>>

Whims(Did(_)) == /\ ~Strict /\ \E t \in All : via[t] # 0 /\ Touch(t) /\ Did(<<Verb(t), t, 1, "again">>)
                 /\ UNCHANGED <<calls, reads>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  B's calls give each transfer in flight a new answer. *)
Become(rs) == /\ regions' = rs /\ frozen' = IF \E r \in Range(rs) : r.open THEN <<>> ELSE memory
              /\ views' = [t \in All |-> views[t] \cup If(Flying(t), Answers(posts[t], rs))]
              /\ UNCHANGED <<flight, memory, posts, over, reads>>
Register(key, rights) == /\ Len(regions) < Regions /\ \A r \in Range(regions) : r.open => r.key # key
                         /\ Become(Append(regions, [key |-> key, rights |-> rights, open |-> TRUE]))
Deregister(r) == "deregister" \in Extras /\ regions[r].open /\ Become([regions EXCEPT ![r].open = FALSE])

(* A denial is a danger to new posts until its error is read, or idle.     *)
Danger == ~Strict /\ \E u \in All : u > over /\ fate[u] = "denied" /\ done[u] \in {"none", "ok"}
Post(kind, aim, level) ==
  LET p == [kind |-> kind, aim |-> aim, level |-> level] IN
  /\ Len(posts) < Transfers /\ (regions # <<>> \/ "early" \in Extras)
  /\ posts' = Append(posts, p) /\ views' = Append(views, Answers(p, regions))
  /\ fate' = Append(fate, "flying") /\ via' = Append(via, 0) /\ fetched' = Append(fetched, 0)
  /\ done' = Append(done, "none") /\ exposed' = exposed \cup If(Danger, {Len(posts) + 1})
  /\ UNCHANGED <<arrived, restless, memory, regions, frozen, over, heard, told>>

(* Below "delivery" a put may succeed whatever its fate.  Strict names the *)
(* error, and has no entry at all for a quiet put.  An error does not stop *)
(* a transfer that can still land.                                         *)
Reached(t)  == IF Sure(t) THEN fate[t] \in {"landed", "mute"} ELSE posts[t].level = "inject" \/ t \in arrived
Failed(t)   == fate[t] = "denied" \/ t \in exposed
Outcomes(t) == If(Reached(t) /\ ~Quiet(t), {"ok"})
                 \cup If(Failed(t), IF Strict THEN If(~Quiet(t), {"denied"}) ELSE {"denied", "io"})
ReadEntry(t, outcome) ==
  /\ done' = [done EXCEPT ![t] = outcome] /\ UNCHANGED <<exposed, calls, heard, told>>
  /\ IF outcome # "ok" /\ Flying(t) /\ "yes" \notin views[t] THEN Lose(t) ELSE UNCHANGED <<flight, memory>>

ReadNotice(t) == /\ Strict => \A u \in 1..(t - 1) : u \notin Unheard /\ (IsGet(u) \/ ~Flying(u))
                 /\ heard' = heard \cup {t} /\ UNCHANGED <<flight, memory, calls, done, told>>

Reads(Did(_)) ==
  \/ \E t \in Open : \E outcome \in Outcomes(t) :
       /\ ReadEntry(t, outcome)
       /\ Did(<<"done", t, outcome>> \o IF IsGet(t) /\ outcome = "ok" /\ via[t] # 0 THEN <<fetched[t]>> ELSE <<>>)
  \/ \E t \in Unheard : ReadNotice(t) /\ Did(<<"notice", t>>)

(* One error event answers for all that was posted before it.              *)
Warn == "denied" \in Range(fate) /\ told' = Len(posts) /\ UNCHANGED <<flight, memory, calls, done, heard>>

(* Idle: both polled until nothing moved.  A neighbour is owed nothing.    *)
Owed   == {t \in Open \ exposed : Quiet(t) => ~Strict /\ Sure(t) /\ fate[t] = "denied"}
IsIdle == /\ Owed = {} /\ Unheard = {} /\ \A t \in All : ~Flying(t)
          /\ Strict => \A t \in All : fate[t] = "denied" => done[t] = "denied" \/ t <= told
Idle   == /\ IsIdle /\ over' = Len(posts) /\ restless' = {}
          /\ UNCHANGED <<arrived, fate, via, fetched, exposed, memory, regions, posts, views, frozen, reads>>

Steps(Did(_)) ==
  \/ Provider(Did) \/ Whims(Did) \/ Reads(Did)
  \/ Warn /\ Did(<<"event", "A", "error">>)
  \/ Idle /\ Did(<<"idle">>)
  \/ UNCHANGED vars /\ Did(<<"look">> \o memory)
  \/ \E r \in DOMAIN regions : Deregister(r) /\ Did(<<"deregister", r>>)
  \/ \E key \in 1..(Len(regions) + 1), rights \in Rights :
       key <= 2 /\ Register(key, rights) /\ Did(<<"register", Len(regions) + 1, key, rights>>)
  \/ \E kind \in Kinds, aim \in Aims : \E level \in IF kind = "get" THEN {"delivery"} ELSE Levels :
       Post(kind, aim, level) /\ Did(<<kind, Len(posts) + 1, aim, level>>)

(* The provider keeps working, and both keep reading entries.              *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  Some transfers must be denied, and some must not.           *)
Barred(t)  == "yes" \notin views[t]
Welcome(t) == views[t] = {"yes"}
Alone(t)   == Strict \/ \A u \in All \ {t} : Welcome(u)

(* A key names one open region, and works as long as that is open.         *)
RegionKey == /\ \A q, r \in DOMAIN regions : regions[q].open /\ regions[r].open /\ regions[q].key = regions[r].key => q = r
             /\ \A t \in All : Welcome(t) /\ Alone(t) => done[t] \in {"none", "ok"}

(* What is barred leaves no mark, but for the inside of an overrun.  In    *)
(* strict, memory stands still from the return of deregister.              *)
RegionGuard == /\ memory[2] = 0 /\ \A t \in heard : ~Barred(t)
               /\ \A t \in All : memory[1] = t /\ Barred(t) => ~Strict /\ posts[t].aim = "overrun"
               /\ Strict /\ frozen # <<>> => memory = frozen

(* Nor does it succeed where that means landed.  By idle A knows, though   *)
(* in libfabric only at "delivery".  In strict it harms no other.          *)
AccessError == \A t \in All :
  /\ Barred(t) /\ Sure(t) => done[t] # "ok"
  /\ Barred(t) /\ IsIdle /\ Alone(t) => done[t] \in {"denied", "io"} \/ (IF Strict THEN t <= told ELSE ~Sure(t))
  /\ Strict /\ Welcome(t) /\ IsIdle => fate[t] = "landed"

EveryTransferEnds == []<>(Owed = {} /\ \A t \in All : ~Flying(t))
=============================================================================
