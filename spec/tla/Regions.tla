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
          Regions,   \* B registers the regions 1..Regions, the first with key 1
          Rights,    \* what a region may allow: of "read", "write" and "both"
          Kinds,     \* of "put", "get", "notify" (with CQ data) and "quiet"
          Aims,      \* of "inside", "overrun", "stray" (to key 3) and "empty" (so, of length 0)
          Levels,    \* of "inject", "transmit" and "delivery"
          Extras     \* of "early" (A need not wait for a region), "deregister" and "cache"

VARIABLES \* Hidden in the provider:
          arrived,   \* the transfers that have reached B
          fate,      \* of each: "flying", "landed", "denied" or "lost"
          touched,   \* the cells that each has written or fetched
          fetched,   \* what each get has fetched from cell 1
          exposed,   \* the transfers that a neighbour's denial may harm
          untold,    \* the denials since A's latest error event
          memory,    \* the value of each cell, which B may look at
          \* What the applications did and saw:
          regions,   \* the key and rights of each region, and whether it is open
          posts,     \* the kind, aim and level of each transfer
          views,     \* views[t] holds each answer that B's regions had for t in its flight
          done,      \* the entry that A read for each transfer, or "none"
          heard,     \* the transfers whose notices B read
          warned,    \* A has read an error event
          over,      \* how many transfers were posted by the latest idle
          frozen     \* the memory when the last region closed, if none has opened since

flight == <<arrived, fate, touched, fetched, exposed, untold>>
calls  == <<regions, posts, views, frozen, over>>
reads  == <<done, heard, warned>>
vars   == <<flight, memory, calls, reads>>

Strict     == Profile = "strict"
All        == DOMAIN posts
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
IsGet(t)   == posts[t].kind = "get"
Quiet(t)   == posts[t].kind = "quiet"
Span(t)    == CASE posts[t].aim = "empty" -> {} [] posts[t].aim = "overrun" -> {1, 2} [] OTHER -> {1}
Sure(t)    == posts[t].level = "delivery"   \* its success means that it landed

(* What these regions say to a post: "yes", "no", or "part" if it would be *)
(* allowed but for its length.  Libfabric may say either to a length of 0, *)
(* to a get where puts are allowed, and for a region that its cache keeps. *)
Answers(p, rs) ==
  LET keyed    == {r \in Range(rs) : r.key = 1 /\ p.aim \in {"inside", "overrun"}}
      right(r) == r.rights \in {"both", IF p.kind = "get" THEN "read" ELSE "write"}
      loose(r) == ~Strict /\ (r.open \/ "cache" \in Extras) /\ (right(r) \/ p.kind = "get")
  IN IF p.aim = "inside" /\ \E r \in keyed : r.open /\ right(r) THEN {"yes"}
     ELSE {"no"} \cup If(~Strict /\ p.aim = "empty", {"yes"})
                 \cup If(\E r \in keyed : loose(r), {IF p.aim = "inside" THEN "yes" ELSE "part"})

Init == /\ arrived = {} /\ fate = <<>> /\ touched = <<>> /\ fetched = <<>> /\ exposed = {}
        /\ untold = {} /\ memory = <<0, 0>> /\ regions = <<>> /\ posts = <<>> /\ views = <<>>
        /\ done = <<>> /\ heard = {} /\ warned = FALSE /\ over = 0 /\ frozen = <<>>

-----------------------------------------------------------------------------
(* THE PROVIDER.  Strict asks the regions at each touch, and keeps A's     *)
(* transfers in order.  Libfabric may act on any answer that it once had,  *)
(* and a transfer that has failed may go on writing until idle.            *)
Flying(t) == fate[t] = "flying"
MayTouch(t) ==
  IF Strict THEN /\ Flying(t) /\ Answers(posts[t], regions) = {"yes"}
                 /\ \A u \in 1..(t - 1) : Flying(u) /\ 1 \in Span(u) => touched[u] # {}
  ELSE views[t] \cap {"yes", "part"} # {} /\ (Flying(t) \/ (fate[t] # "landed" /\ t > over /\ ~IsGet(t)))
Touch(t) ==
  /\ 1 \in Span(t) /\ MayTouch(t) /\ touched' = [touched EXCEPT ![t] = {1}]
  /\ IF IsGet(t) THEN fetched' = [fetched EXCEPT ![t] = memory[1]] /\ UNCHANGED memory
                 ELSE memory' = [memory EXCEPT ![1] = t] /\ UNCHANGED fetched
  /\ UNCHANGED <<arrived, fate, exposed, untold>>

Arrive(t)   == t \notin arrived /\ arrived' = arrived \cup {t} /\ UNCHANGED <<fate, touched, fetched, exposed, untold, memory>>
End(t, how) == Flying(t) /\ fate' = [fate EXCEPT ![t] = how] /\ UNCHANGED <<arrived, touched, fetched, memory>>

Land(t) == /\ t \in arrived /\ "yes" \in views[t] /\ touched[t] = Span(t)
           /\ End(t, "landed") /\ UNCHANGED <<exposed, untold>>
Lose(t) == t \in exposed /\ End(t, "lost") /\ UNCHANGED <<exposed, untold>>

(* In strict, only a deregister can deny what has touched the region.      *)
Deny(t) == /\ t \in arrived /\ "no" \in views[t] /\ End(t, "denied") /\ untold' = untold \cup {t}
           /\ Strict /\ touched[t] # {} => \E r \in Range(regions) : ~r.open
           /\ exposed' = exposed \cup If(~Strict, {u \in All \ {t} : u > over /\ (Flying(u) \/ done[u] = "none")})

(* Did is told the name of each step.  Only MCRegions listens.             *)
Verb(t) == IF IsGet(t) THEN "fetch" ELSE "write"
Provider(Did(_)) ==
  /\ \E t \in All : \/ Arrive(t) /\ Did(<<"arrive", t>>)
                    \/ Land(t)   /\ Did(<<"land", t>>)
                    \/ Deny(t)   /\ Did(<<"deny", t>>)
                    \/ Lose(t)   /\ Did(<<"lose", t>>)
                    \/ touched[t] = {} /\ Touch(t) /\ Did(<<Verb(t), t, 1>>)
  /\ UNCHANGED <<calls, reads>>

Whims(Did(_)) == /\ ~Strict /\ \E t \in All : touched[t] # {} /\ Touch(t) /\ Did(<<Verb(t), t, 1, "again">>)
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
  /\ fate' = Append(fate, "flying") /\ touched' = Append(touched, {}) /\ fetched' = Append(fetched, 0)
  /\ done' = Append(done, "none") /\ exposed' = exposed \cup If(Danger, {Len(posts) + 1})
  /\ UNCHANGED <<arrived, untold, memory, regions, frozen, over, heard, warned>>

(* Below "delivery" a put may succeed whatever its fate.  Strict names the *)
(* error, and has no entry at all for a quiet put.                         *)
Reached(t)  == IF Sure(t) THEN fate[t] = "landed" ELSE posts[t].level = "inject" \/ t \in arrived
Failed(t)   == fate[t] = "denied" \/ t \in exposed
Outcomes(t) == If(Reached(t) /\ ~Quiet(t), {"ok"})
                 \cup If(Failed(t), IF Strict THEN If(~Quiet(t), {"denied"}) ELSE {"denied", "io"})
Open        == {t \in All : done[t] = "none" /\ (Quiet(t) => t > over)}
ReadEntry(t, outcome) == done' = [done EXCEPT ![t] = outcome] /\ UNCHANGED <<flight, memory, calls, heard, warned>>

Unheard == {t \in All \ heard : posts[t].kind = "notify" /\ fate[t] = "landed"}
ReadNotice(t) == /\ Strict => \A u \in 1..(t - 1) : u \notin Unheard /\ (Span(u) # {} => ~Flying(u))
                 /\ heard' = heard \cup {t} /\ UNCHANGED <<flight, memory, calls, done, warned>>

Reads(Did(_)) ==
  \/ \E t \in Open : \E outcome \in Outcomes(t) :
       /\ ReadEntry(t, outcome)
       /\ Did(<<"done", t, outcome>> \o IF IsGet(t) /\ outcome = "ok" /\ Span(t) # {} THEN <<fetched[t]>> ELSE <<>>)
  \/ \E t \in Unheard : ReadNotice(t) /\ Did(<<"notice", t>>)

Warn == /\ "denied" \in Range(fate) /\ warned' = TRUE /\ untold' = {}
        /\ UNCHANGED <<arrived, fate, touched, fetched, exposed, memory, calls, done, heard>>

(* Idle: both polled until nothing moved.  A neighbour is owed nothing.    *)
Owed   == {t \in Open \ exposed : Quiet(t) => ~Strict /\ Sure(t) /\ fate[t] = "denied"}
IsIdle == /\ Owed = {} /\ Unheard = {} /\ \A t \in All : ~Flying(t)
          /\ Strict => \A t \in untold : done[t] = "denied"
Idle   == IsIdle /\ over' = Len(posts) /\ UNCHANGED <<flight, memory, regions, posts, views, frozen, reads>>

Steps(Did(_)) ==
  \/ Provider(Did) \/ Whims(Did) \/ Reads(Did)
  \/ Warn /\ Did(<<"event", "A", "error">>)
  \/ Idle /\ Did(<<"idle">>)
  \/ regions # <<>> /\ UNCHANGED vars /\ Did(<<"look">> \o memory)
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
  /\ Barred(t) /\ IsIdle /\ Alone(t) => done[t] \in {"denied", "io"} \/ (IF Strict THEN warned ELSE ~Sure(t))
  /\ Strict /\ Welcome(t) /\ IsIdle => fate[t] = "landed"

EveryTransferEnds == []<>(Owed = {} /\ \A t \in All : ~Flying(t))
=============================================================================
