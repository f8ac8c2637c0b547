------------------------------- MODULE Reserve ------------------------------
(* Who gets the message that a peek found?  After a plain peek, anyone.    *)
(* A peek that reserves it ties it to a context, until a reserved receive  *)
(* with that context takes it or a discard ends it.  A message's CQ data   *)
(* shows on the peek and on the entry.                                     *)
(* Completion explains the stages; here every send is injected.            *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sends,     \* A sends the messages 1..Sends to B
          Modes,     \* of "quiet", and "match", which asks for an entry at that level
          Data,      \* the CQ data that a send or a report may have, by name
          TxBytes,   \* how many bytes of it A carries, up to 2
          RxBytes,   \* and B
          Receives,  \* B posts the receives 1..Receives, each with its number as context
          Peeks,     \* how often B may peek
          Flags      \* of a peek: "plain", "reserve" and "discard"

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          holder,    \* the receive that each message has claimed, or 0
          tied,      \* the context under which each message is reserved, or 0
          unread,    \* the outstanding receives
          \* What the applications did and saw:
          posts,     \* posts[m] is the mode and data of send m
          kinds,     \* kinds[r] is "ordinary" or "reserved"
          peeks,     \* each peek, with its answer
          discards,  \* the context of each discard call
          sent,      \* the sends whose entries A has read
          got        \* the entries that B read

flight == <<stage, holder, tied>>
calls  == <<posts, kinds, peeks, discards>>
vars   == <<flight, unread, calls, sent, got>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Contexts   == 1..Receives
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}

(* Data is optional, and none differs from zero.  The values "one" and     *)
(* "wide" agree in their low byte.                                         *)
Value(name) == CASE name = "zero" -> 0 [] name = "one" -> 1 [] name = "wide" -> 257
Bytes       == IF TxBytes < RxBytes THEN TxBytes ELSE RxBytes

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ holder = [m \in Msgs |-> 0] /\ tied = [m \in Msgs |-> 0]
        /\ unread = {} /\ posts = <<>> /\ kinds = <<>> /\ peeks = <<>> /\ discards = <<>>
        /\ sent = {} /\ got = {}

-----------------------------------------------------------------------------
(* THE PROVIDER.  A reserved message waits no more, so the next one is     *)
(* first in line.  Every ordinary receive fits every message.              *)
Waiting(m) == stage[m] \in Copied..Processed /\ holder[m] = 0 /\ tied[m] = 0
First(m)   == Waiting(m) /\ \A k \in 1..(m - 1) : ~Waiting(k)
Free       == unread \ Range(holder)

Claim(m, r) == /\ First(m) /\ \A q \in Free : r <= q
               /\ holder' = [holder EXCEPT ![m] = r] /\ UNCHANGED <<stage, tied>>

Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ UNCHANGED <<holder, tied>>

(* A reservation is enough for a match, but the bytes need a buffer.       *)
Match(m) == Rise(m, Matched) /\ (holder[m] # 0 \/ tied[m] # 0)
Place(m) == Rise(m, Placed) /\ holder[m] # 0

(* Did is told the name of each step.  Only MCReserve listens.             *)
Provider(Did(_)) ==
  /\ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                     \/ Rise(m, Processed) /\ Did(<<"process", m>>)
                     \/ Match(m)           /\ Did(<<"match", m>>)
                     \/ Place(m)           /\ Did(<<"place", m>>)
                     \/ \E r \in Free : Claim(m, r) /\ Did(<<"claim", m, r>>)
  /\ UNCHANGED <<unread, calls, sent, got>>

(* What it may report as the data of m.  Only the bytes that both sides    *)
(* carry count, so where there are none it may say anything.               *)
Reports(m) ==
  IF Bytes = 0 THEN Data
  ELSE IF posts[m].data = "none" THEN {"none"}
  ELSE {d \in Data \ {"none"} : Value(d) % (256 ^ Bytes) = Value(posts[m].data) % (256 ^ Bytes)}

-----------------------------------------------------------------------------
(* THE APPLICATIONS post, peek, discard and read.                          *)
Send(m, mode, data) ==
  /\ m = Len(posts) + 1 /\ posts' = Append(posts, [mode |-> mode, data |-> data])
  /\ stage' = [stage EXCEPT ![m] = Copied]
  /\ UNCHANGED <<holder, tied, unread, kinds, peeks, discards, sent, got>>

(* Under(r) is the message that is reserved under the context r.  B gives  *)
(* a reservation the context of a receive to come, one at a time.          *)
Under(r) == {m \in Msgs : tied[m] = r}
Spare    == {r \in Contexts : r > Len(kinds) /\ Under(r) = {}}

(* A reserved receive claims its message at once, whatever its filter.     *)
Recv(r, kind) ==
  LET taken == If(kind = "reserved", Under(r)) IN
  /\ r = Len(kinds) + 1 /\ (kind = "reserved" => taken # {})
  /\ kinds' = Append(kinds, kind) /\ unread' = unread \cup {r}
  /\ holder' = [m \in Msgs |-> IF m \in taken THEN r ELSE holder[m]]
  /\ tied' = [m \in Msgs |-> IF m \in taken THEN 0 ELSE tied[m]]
  /\ UNCHANGED <<stage, posts, peeks, discards, sent, got>>

(* A discarded message is as good as seen, though nobody gets it.          *)
End(set) == /\ stage' = [m \in Msgs |-> IF m \in set THEN Seen ELSE stage[m]]
            /\ tied' = [m \in Msgs |-> IF m \in set THEN 0 ELSE tied[m]]
Discard(r) == /\ Under(r) # {} /\ End(Under(r)) /\ discards' = Append(discards, r)
              /\ UNCHANGED <<holder, unread, posts, kinds, peeks, sent, got>>

(* A peek finds the first in line.  Matching has the peek that misses.     *)
PeekAt(flag, r, m, data) ==
  /\ Len(peeks) < Peeks /\ peeks' = Append(peeks, [flag |-> flag, ctx |-> r, msg |-> m, data |-> data])
  /\ IF flag = "reserve" THEN tied' = [tied EXCEPT ![m] = r] /\ UNCHANGED stage
     ELSE End(If(flag = "discard", {m}))
  /\ UNCHANGED <<holder, unread, posts, kinds, discards, sent, got>>

(* Strict gives the entries of ordinary receives in the order claimed.     *)
(* That of a reserved receive neither waits for them nor holds them up.    *)
Ordinary(r) == kinds[r] = "ordinary"
InTurn(r)   == Strict /\ Ordinary(r) => \A q \in unread : Ordinary(q) => r <= q
Get(m, data) ==
  /\ InTurn(holder[m]) /\ stage' = [stage EXCEPT ![m] = Seen] /\ unread' = unread \ {holder[m]}
  /\ got' = got \cup {[recv |-> holder[m], msg |-> m, data |-> data]}
  /\ UNCHANGED <<holder, tied, calls, sent>>

Open        == {m \in DOMAIN posts \ sent : posts[m].mode = "match"}
ReadSend(m) == stage[m] >= Matched /\ sent' = sent \cup {m} /\ UNCHANGED <<flight, unread, calls, got>>

Reads(Did(_)) ==
  \/ \E m \in Msgs : /\ stage[m] = Placed
                     /\ \E data \in Reports(m) : Get(m, data) /\ Did(<<"got", holder[m], m, data>>)
  \/ \E m \in Open : ReadSend(m) /\ Did(<<"sent", m, "ok">>)

(* Idle: both polled until nothing moved.  In libfabric a reserved message *)
(* may hold up those behind it on the wire.                                *)
HeldUp(m) == ~Strict /\ stage[m] < Arrived /\ \E k \in 1..(m - 1) : tied[k] # 0
IsIdle == /\ unread = Free /\ \A m \in Open : stage[m] < Seen
          /\ \A m \in Msgs : Waiting(m) /\ Free # {} => HeldUp(m)

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ IsIdle /\ UNCHANGED vars /\ Did(<<"idle">>)
  \/ \E m \in Msgs, mode \in Modes, data \in Data : Send(m, mode, data) /\ Did(<<"send", m, mode, data>>)
  \/ \E r \in Contexts, kind \in {"ordinary", "reserved"} : Recv(r, kind) /\ Did(<<"recv", r, kind>>)
  \/ \E r \in Contexts : Discard(r) /\ Did(<<"discard", r>>)
  \/ \E flag \in Flags, m \in {k \in Msgs : First(k)} :
       \E r \in IF flag = "reserve" THEN Spare ELSE {0}, data \in Reports(m) :
         PeekAt(flag, r, m, data) /\ Did(<<"peek", flag, r, m, data>>)

(* The provider keeps working, and both sides keep reading.                *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES speak only of calls and entries.                              *)
Reservations(r) == {i \in DOMAIN peeks : peeks[i].flag = "reserve" /\ peeks[i].ctx = r}
Discards(r)     == {i \in DOMAIN discards : discards[i] = r}
Reserved        == {r \in DOMAIN kinds : ~Ordinary(r)}
Ended           == {e.recv : e \in got}

(* A context's discards end its reservations in turn.                      *)
Discarded(i) == \/ peeks[i].flag = "discard"
                \/ /\ peeks[i].flag = "reserve"
                   /\ Cardinality(Reservations(peeks[i].ctx) \cap 1..i) <= Cardinality(Discards(peeks[i].ctx))

(* What a peek has reserved or discarded, no later peek finds.  A reserved *)
(* message goes to its reserved receive alone, which ends by idle.  A      *)
(* discarded one goes nowhere, and by idle its send has ended.             *)
Reserve ==
  /\ \A i \in {j \in DOMAIN peeks : peeks[j].flag # "plain"} :
       LET m == peeks[i].msg IN
       /\ \A j \in (i + 1)..Len(peeks) : peeks[j].msg # m
       /\ \A e \in got : e.msg = m => e.recv = peeks[i].ctx /\ e.recv \in Reserved /\ ~Discarded(i)
       /\ IsIdle /\ Discarded(i) => m \notin Open
  /\ \A e \in got : e.recv \in Reserved => \E i \in Reservations(e.recv) : peeks[i].msg = e.msg
  /\ IsIdle => Reserved \subseteq Ended

(* If B keeps to this, the provider finds a message behind each context.   *)
ReservePair == \A r \in Contexts :
  Cardinality(Discards(r)) + Cardinality(Reserved \cap {r}) <= Cardinality(Reservations(r))

(* A peek and an entry show data if the send had any, and each byte that   *)
(* both sides carry is the sender's.                                       *)
Byte(name, i) == (Value(name) \div (256 ^ (i - 1))) % 256
Shows(report) == \A i \in 1..Bytes :
  LET data == posts[report.msg].data IN
  IF "none" \in {data, report.data} THEN data = report.data ELSE Byte(data, i) = Byte(report.data, i)
RemoteData == (\A e \in got : Shows(e)) /\ \A i \in DOMAIN peeks : Shows(peeks[i])

(* A reserved receive ends, whatever waits in front of it.                 *)
ReservedEnds == []<>(Reserved \subseteq Ended)
=============================================================================
