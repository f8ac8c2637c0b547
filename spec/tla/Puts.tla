-------------------------------- MODULE Puts --------------------------------
(* When can the target see my write?  B lends a region, and makes no call  *)
(* for the puts and gets that reach it.  A put climbs the first rungs of a *)
(* message (see Completion) and then lands.  Its bytes go in on their own, *)
(* at any time before that.  Each transfer here has its own initiator, so  *)
(* none is ordered behind another, and each covers the whole region.       *)
(* A cell is what moves in one step: a byte, or in strict an aligned word. *)
EXTENDS Naturals, Sequences

CONSTANTS Profile,   \* "strict" or "libfabric"
          Transfers, \* the transfers 1..Transfers are posted in order; put t writes the value t
          Cells,     \* the region has the cells 1..Cells, which start at 0
          Kinds,     \* of "put", "get", and "notify", which is a put with CQ data
          Levels,    \* the levels that a put may name
          Modes,     \* of "plain", "inject" and "quiet" (which injects too)
          Extras     \* of "store", "refuse" and "unpin"

VARIABLES \* Hidden in the provider:
          stage,     \* the rung of each transfer
          touched,   \* the cells that each has written or fetched
          buffer,    \* what each get has fetched
          ghost,     \* the refused attempt at put 1 may still write
          memory,    \* the value of each cell, which B may look at
          \* What the applications did and saw:
          posts,     \* posts[t] is the kind, level and mode of transfer t
          did,       \* the Extras that have happened
          done,      \* the transfers whose entries were read
          notices,   \* how many notices B read for each
          shown,     \* the values whose writes are known to have landed
          after,     \* after[x] is what was shown when transfer or store x began
          rest       \* the memory at the latest idle, if nothing has begun since

flight == <<stage, touched, buffer, ghost>>
calls  == <<posts, did, after, rest>>
reads  == <<done, notices, shown>>
vars   == <<flight, memory, calls, reads>>

Strict     == Profile = "strict"
All        == 1..Transfers
Region     == 1..Cells
Stored     == 9   \* the value of B's own store
If(p, set) == IF p THEN set ELSE {}
IsGet(t)   == posts[t].kind = "get"

Posted == 1   Copied == 2   Arrived == 3   Landed == 4

(* The rung that success waits for.  Libfabric gives "match" no meaning.   *)
Rung(t) == CASE posts[t].level = "inject"   -> Copied
             [] posts[t].level = "transmit" -> Arrived
             [] posts[t].level = "match"    -> IF Strict THEN Landed ELSE Copied
             [] OTHER                       -> Landed

Init == /\ stage = [t \in All |-> 0] /\ touched = [t \in All |-> {}] /\ ghost = FALSE
        /\ buffer = [t \in All |-> [c \in Region |-> 0]] /\ memory = [c \in Region |-> 0]
        /\ posts = <<>> /\ did = {} /\ done = {} /\ notices = [t \in All |-> 0]
        /\ shown = {0} /\ after = [x \in All \cup {0, Stored} |-> {}] /\ rest = <<>>

-----------------------------------------------------------------------------
(* THE PROVIDER moves the cells of a transfer in any order, and libfabric  *)
(* may move one again.  Only landing puts an end to that.                  *)
Flying(t)   == stage[t] \in Posted..Arrived
Verb(t)     == IF IsGet(t) THEN "fetch" ELSE "write"
Touch(t, c) ==
  /\ Flying(t) /\ touched' = [touched EXCEPT ![t] = @ \cup {c}] /\ UNCHANGED <<stage, ghost>>
  /\ IF IsGet(t) THEN buffer' = [buffer EXCEPT ![t][c] = memory[c]] /\ UNCHANGED memory
                 ELSE memory' = [memory EXCEPT ![c] = t] /\ UNCHANGED buffer

Rise(t, rung) == /\ stage[t] = rung - 1 /\ stage' = [stage EXCEPT ![t] = rung]
                 /\ UNCHANGED <<touched, buffer, memory>>
Land(t) == Rise(t, Landed) /\ touched[t] = Region /\ ghost' = (ghost /\ t # 1)

(* Libfabric may have sent part of a put before it refused the rest.       *)
Spill(c) == ghost /\ memory' = [memory EXCEPT ![c] = 1] /\ UNCHANGED flight

(* Did is told the name of each step.  Only MCPuts listens.                *)
Provider(Did(_)) ==
  /\ \E t \in DOMAIN posts :
       \/ Rise(t, Copied)  /\ UNCHANGED ghost /\ Did(<<"copy", t>>)
       \/ Rise(t, Arrived) /\ UNCHANGED ghost /\ Did(<<"arrive", t>>)
       \/ Land(t)          /\ Did(<<"land", t>>)
       \/ \E c \in Region \ touched[t] : Touch(t, c) /\ Did(<<Verb(t), t, c>>)
  /\ UNCHANGED <<calls, reads>>

Whims(Did(_)) ==
  /\ \/ ~Strict /\ \E t \in DOMAIN posts : \E c \in touched[t] : Touch(t, c) /\ Did(<<Verb(t), t, c, "again">>)
     \/ \E c \in Region : Spill(c) /\ Did(<<"spill", c>>)
  /\ UNCHANGED <<calls, reads>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  A get has no source to copy, and no level but this.  *)
Post(t, kind, level, mode) ==
  /\ t = Len(posts) + 1 /\ (t = 1 => "unpin" \notin did /\ ("refuse" \in did => kind # "get"))
  /\ posts' = Append(posts, [kind |-> kind, level |-> level, mode |-> mode])
  /\ stage' = [stage EXCEPT ![t] = IF kind = "get" THEN Arrived ELSE IF mode = "plain" THEN Posted ELSE Copied]
  /\ after' = [after EXCEPT ![t] = shown] /\ rest' = <<>>
  /\ UNCHANGED <<touched, buffer, ghost, memory, did, reads>>

Extra(act) == act \in Extras \ did /\ did' = did \cup {act} /\ UNCHANGED <<stage, touched, buffer, posts, done, notices>>

Refuse == /\ Extra("refuse") /\ posts = <<>> /\ ghost' = ~Strict /\ rest' = <<>>
          /\ UNCHANGED <<memory, shown, after>>
Store  == /\ Extra("store") /\ memory' = [c \in Region |-> Stored] /\ rest' = <<>> /\ UNCHANGED ghost
          /\ after' = [after EXCEPT ![Stored] = shown] /\ shown' = shown \cup {Stored}

(* The buffer of transfer 1 lies in a region of its initiator's own.       *)
Unpin == /\ Extra("unpin") /\ posts # <<>> /\ (posts[1].mode = "plain" => 1 \in done)
         /\ UNCHANGED <<ghost, memory, shown, after, rest>>

Owed == {t \in DOMAIN posts \ done : posts[t].mode # "quiet"}
ReadEntry(t) == /\ stage[t] >= Rung(t) /\ done' = done \cup {t}
                /\ shown' = shown \cup If(Rung(t) = Landed /\ ~IsGet(t), {t})
                /\ UNCHANGED <<flight, memory, calls, notices>>

Unheard == {t \in DOMAIN posts : posts[t].kind = "notify" /\ notices[t] = 0}
ReadNotice(t) == /\ stage[t] = Landed /\ notices' = [notices EXCEPT ![t] = @ + 1]
                 /\ shown' = shown \cup {t} /\ UNCHANGED <<flight, memory, calls, done>>

Reads(Did(_)) ==
  \/ \E t \in Owed : ReadEntry(t) /\ Did(<<"done", t, "ok">> \o IF IsGet(t) THEN buffer[t] ELSE <<>>)
  \/ \E t \in Unheard : ReadNotice(t) /\ Did(<<"notice", t>>)

(* Idle: all polled until nothing moved.  It shows that every put landed.  *)
IsIdle == Owed = {} /\ Unheard = {} /\ \A t \in All : ~Flying(t)
Idle   == /\ IsIdle /\ ghost' = FALSE /\ rest' = memory
          /\ shown' = shown \cup {t \in DOMAIN posts : ~IsGet(t)}
          /\ UNCHANGED <<stage, touched, buffer, memory, posts, did, after, done, notices>>

Steps(Did(_)) ==
  \/ Provider(Did) \/ Whims(Did) \/ Reads(Did)
  \/ Idle   /\ Did(<<"idle">>)
  \/ Refuse /\ Did(<<"refused">>)
  \/ Store  /\ Did(<<"store">>)
  \/ Unpin  /\ Did(<<"unpin">>)
  \/ UNCHANGED vars /\ Did(<<"look">> \o memory)
  \/ \E t \in All : \/ "get" \in Kinds /\ Post(t, "get", "delivery", "plain") /\ Did(<<"get", t>>)
                    \/ \E kind \in Kinds \ {"get"}, level \in Levels, mode \in Modes :
                         Post(t, kind, level, mode) /\ Did(<<kind, t, level, mode>>)

(* The provider keeps working, and everyone keeps reading.                 *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  Where they speak of memory, they mean what a look sees.     *)
Puts    == {t \in DOMAIN posts : ~IsGet(t)}
Written == \A c \in Region : memory[c] # 0

(* Success never comes early.  Below "delivery" it shows no byte.          *)
PutLevel == \A t \in done : /\ stage[t] >= Rung(t)
                            /\ t \in Puts /\ posts[t].level \in {"delivery", "persistent"} => Written

(* A reader sees a write that has begun, unless it knew of a later one     *)
(* when it began itself.  With nothing in flight, memory stands still.     *)
Begun          == {0} \cup Puts \cup If("store" \in did, {Stored}) \cup If("refuse" \in did /\ ~Strict, {1})
Fresh(v, knew) == v \in Begun /\ \A w \in knew : v \notin after[w]
RemoteBytes == /\ \A c \in Region : Fresh(memory[c], shown)
               /\ \A t \in done \ Puts, c \in Region : Fresh(buffer[t][c], after[t])
               /\ rest # <<>> => memory = rest

(* By idle each transfer has landed, quiet or not, and has had its entry.  *)
Lands == IsIdle => /\ Puts # {} => Written
                   /\ \A t \in DOMAIN posts : t \in done \/ posts[t].mode = "quiet"

(* A put with data gives one notice, by idle, and none before it is in.    *)
RemoteData == \A t \in DOMAIN posts :
  /\ notices[t] > 0 => notices[t] = 1 /\ posts[t].kind = "notify" /\ Written
  /\ IsIdle /\ posts[t].kind = "notify" => notices[t] = 1

(* The initiator keeps its own region while the provider may still use it. *)
RegionInUse == "unpin" \in did => stage[1] >= IF IsGet(1) THEN Landed ELSE Copied

EveryTransferEnds == []<>IsIdle
=============================================================================
