------------------------------ MODULE Addresses -----------------------------
(* When may a peer be removed from an address vector?  A sends to B, and   *)
(* the two share one table.  To remove B is to remove the target of A's    *)
(* messages, and to remove A is to remove the source of B's.  Either may   *)
(* let the provider drop a connection, with what is still on it.           *)
(* Completion explains the stages; here every send is injected.            *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sends,     \* A sends the messages 1..Sends, at level transmit
          Modes,     \* of "inject", and in strict "quiet", which asks for no entry
          Receives,  \* B posts the receives 1..Receives
          Filters,   \* of "any" and "from-A"
          Changes,   \* how many inserts and removes may follow the insert of B
          Indices    \* those that an insert may report, from 0; 9 stands for none

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          claims,    \* claims[r] is the message that took receive r
          table,     \* the index of each peer that is present
          adrift,    \* the messages that a remove has put at risk
          lost,      \* those of them that B will never get
          \* What the applications did and saw:
          posts,     \* posts[m] is the mode of send m, and how many changes came before it
          filters,   \* filters[r] is the filter of receive r
          changes,   \* the inserts and removes, in order
          refused,   \* the insert of a peer that had been removed has failed
          sent,      \* sent[m] is the entry that A read for send m, or "none"
          got        \* got[r] is the entry that B read for receive r, or "none"

flight == <<stage, claims, lost>>
calls  == <<posts, filters, changes, refused>>
vars   == <<flight, table, adrift, calls, sent, got>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Peers      == {"A", "B"}
NoIndex    == 9
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
Change(op, p, index) == [op |-> op, peer |-> p, index |-> index]

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ claims = <<>> /\ adrift = {} /\ lost = {}
        /\ table = [p \in {"B"} |-> 0] /\ changes = <<Change("insert", "B", 0)>>
        /\ posts = <<>> /\ filters = <<>> /\ refused = FALSE
        /\ sent = [m \in Msgs |-> "none"] /\ got = [r \in 1..Receives |-> "none"]

-----------------------------------------------------------------------------
(* THE PROVIDER moves messages whenever it likes, and may lose one that is *)
(* adrift until it is placed.  A lost message can still arrive, though     *)
(* only its open send could tell.                                          *)
Open       == {m \in DOMAIN posts : sent[m] = "none"}
Claimed(m) == m \in Range(claims)
Waiting(m) == m \in DOMAIN posts /\ m \notin lost /\ ~Claimed(m)

Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ (m \in lost => next = Arrived /\ m \in Open) /\ UNCHANGED <<claims, lost>>
Claim(m) == /\ Waiting(m) /\ \A earlier \in 1..(m - 1) : ~Waiting(earlier)
            /\ Len(claims) < Len(filters) /\ claims' = Append(claims, m)
            /\ UNCHANGED <<stage, lost>>
Lose(m)  == /\ m \in adrift \ lost /\ stage[m] < Placed
            /\ lost' = lost \cup {m} /\ UNCHANGED <<stage, claims>>

(* Did is told the name of each step.  Only MCAddresses listens.           *)
Provider(Did(_)) ==
  /\ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                     \/ Rise(m, Processed) /\ Did(<<"process", m>>)
                     \/ Claim(m)           /\ Did(<<"claim", m, Len(claims) + 1>>)
                     \/ Rise(m, Matched)   /\ Claimed(m) /\ Did(<<"match", m>>)
                     \/ Rise(m, Placed)    /\ Did(<<"place", m>>)
                     \/ Lose(m)            /\ Did(<<"lose", m>>)
  /\ UNCHANGED <<table, adrift, calls, sent, got>>

-----------------------------------------------------------------------------
(* THE TABLE gives its lowest free index.  Which that is cannot be told    *)
(* while it holds a peer whose index was never learnt, or never checked.   *)
Present(p) == p \in DOMAIN table
Removed(p) == ~Present(p) /\ \E c \in Range(changes) : c.peer = p
Known(i)   == IF NoIndex \in Range(table) THEN NoIndex ELSE i
Lowest(i)  == i \notin Range(table) /\ \A j \in 0..i : j = i \/ j \in Range(table)

Insert(p, index) ==
  /\ ~Present(p) /\ (Known(index) = NoIndex \/ Lowest(index))
  /\ table' = [q \in DOMAIN table \cup {p} |-> IF q = p THEN Known(index) ELSE table[q]]
  /\ changes' = Append(changes, Change("insert", p, index))
  /\ UNCHANGED <<flight, adrift, posts, filters, refused, sent, got>>

(* A new peer may be out of reach.  One that was there before is not, so   *)
(* `refused` stays FALSE for as long as the guard is right.                *)
InsertFails(p) == /\ ~Present(p) /\ ~Removed(p) /\ refused' = (refused \/ Removed(p))
                  /\ UNCHANGED <<flight, table, adrift, posts, filters, changes, sent, got>>

(* A peer is in use while a post that names it is owed an entry.  A send   *)
(* that is adrift may get one, but is not owed it.                         *)
Asking   == {m \in Open : posts[m].mode # "quiet"}
Owed     == Asking \ adrift
Unread   == {r \in DOMAIN filters : got[r] = "none"}
InUse(p) == IF p = "B" THEN Owed # {} ELSE \E r \in Unread : filters[r] = "from-A"

(* An entry does not say that the message is safe from a remove of its     *)
(* target.  In libfabric it is not safe from that of its source either.    *)
Remove(p) ==
  /\ Present(p) /\ ~InUse(p) /\ table' = [q \in DOMAIN table \ {p} |-> table[q]]
  /\ adrift' = adrift \cup If(p = "B" \/ ~Strict, {m \in DOMAIN posts : stage[m] < Seen})
  /\ changes' = Append(changes, Change("remove", p, NoIndex))
  /\ UNCHANGED <<flight, posts, filters, refused, sent, got>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS name only peers that are present.  B hears a sender    *)
(* that it never inserted, but in libfabric perhaps not one that it has    *)
(* removed.                                                                *)
Send(m, mode) ==
  /\ m = Len(posts) + 1 /\ Present("B") /\ stage' = [stage EXCEPT ![m] = Copied]
  /\ posts' = Append(posts, [mode |-> mode, after |-> Len(changes)])
  /\ adrift' = adrift \cup If(~Strict /\ Removed("A"), {m})
  /\ UNCHANGED <<claims, lost, table, filters, changes, refused, sent, got>>
Recv(f) ==
  /\ Len(filters) < Receives /\ (f = "from-A" => Present("A")) /\ filters' = Append(filters, f)
  /\ UNCHANGED <<flight, table, adrift, posts, changes, refused, sent, got>>

(* The send of a message that is adrift may end in any way.                *)
Outcomes(m) == IF m \in adrift THEN {"ok", "truncated", "canceled", "peer_gone", "io"}
               ELSE If(stage[m] >= Arrived, {"ok"})
ReadSend(m, outcome) ==
  /\ sent' = [sent EXCEPT ![m] = IF outcome = "ok" THEN "ok" ELSE "error"]
  /\ UNCHANGED <<flight, table, adrift, calls, got>>

(* B reads the entry of a placed message, or of a lost one that had        *)
(* claimed a receive.  Strict gives them in the order claimed.             *)
Fates(m) == IF m \in lost THEN {"canceled", "peer_gone", "io"} ELSE If(stage[m] = Placed, {"ok"})
ReadRecv(r, m) ==
  /\ Strict => \A q \in Unread : r <= q
  /\ got' = [got EXCEPT ![r] = IF m \in lost THEN "error" ELSE "ok"]
  /\ stage' = IF m \in lost THEN stage ELSE [stage EXCEPT ![m] = Seen]
  /\ UNCHANGED <<claims, lost, table, adrift, calls, sent>>

Reads(Did(_)) ==
  \/ \E m \in Asking : \E outcome \in Outcomes(m) : ReadSend(m, outcome) /\ Did(<<"sent", m, outcome>>)
  \/ \E r \in Unread \cap DOMAIN claims : \E fate \in Fates(claims[r]) :
       /\ ReadRecv(r, claims[r])
       /\ Did(IF fate = "ok" THEN <<"got", r, claims[r], fate>> ELSE <<"failed", r, fate>>)

(* Idle: both polled until nothing moved.                                  *)
IsIdle == /\ \A r \in Unread : r \notin DOMAIN claims /\ \A m \in Msgs : ~Waiting(m)
          /\ \A m \in Owed : stage[m] < Seen

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ IsIdle /\ UNCHANGED vars /\ Did(<<"idle">>)
  \/ \E m \in Msgs, mode \in Modes : Send(m, mode) /\ Did(<<"send", m, mode>>)
  \/ \E f \in Filters : Recv(f) /\ Did(<<"recv", Len(filters) + 1, f>>)
  \/ Len(changes) <= Changes /\ \E p \in Peers :
       \/ \E index \in Indices : Insert(p, index) /\ Did(<<"insert", p, index>>)
       \/ InsertFails(p) /\ Did(<<"insert", p, "fails">>)
       \/ Remove(p) /\ Did(<<"remove", p>>)

(* No step is fair, since a send that is adrift may never end.             *)
Silent(step) == TRUE
Next == Steps(Silent)
Spec == Init /\ [][Next]_vars

-----------------------------------------------------------------------------
(* THE RULES speak only of calls and entries.  Standing(n) holds the       *)
(* latest change to each peer, of the first n.                             *)
Standing(n) == {changes[i] : i \in {j \in 1..n : \A k \in (j + 1)..n : changes[k].peer # changes[j].peer}}
Stands(n, op, p) == \E c \in Standing(n) : c.op = op /\ c.peer = p
Taken(n) == {c.index : c \in {d \in Standing(n) : d.op = "insert"}}
Indexed(n) == \A i \in 1..n : changes[i].op = "insert" => changes[i].index # NoIndex

(* A message outlives a peer whose remove came after its send, or still    *)
(* stood then.  It is exposed if that remove may disturb it.               *)
Outlives(m, p) == \E n \in posts[m].after..Len(changes) : Stands(n, "remove", p)
Orphaned(m)    == ~Strict /\ Outlives(m, "A")
Exposed        == {m \in DOMAIN posts : Outlives(m, "B") \/ Orphaned(m)}
Ended(how)     == Cardinality({r \in DOMAIN got : got[r] = how})

(* Each index is the lowest that was free, and a removed peer can be       *)
(* inserted again.  Only exposed messages fail, and by idle B has all the  *)
(* others unless it has run out of receives.                               *)
Address ==
  /\ \A n \in DOMAIN changes : changes[n].op = "insert" /\ Indexed(n) =>
       0..changes[n].index \ Taken(n - 1) = {changes[n].index}
  /\ ~refused
  /\ \A m \in DOMAIN posts \ Exposed : sent[m] # "error"
  /\ Ended("error") <= Cardinality(Exposed)
  /\ IsIdle /\ Unread # {} => Ended("ok") >= Cardinality(DOMAIN posts \ Exposed)

(* If the applications keep to this, the address of a post that is owed an *)
(* entry means one peer throughout, and no peer has two.                   *)
AddressInUse ==
  /\ \A m \in Asking : Outlives(m, "B") => Orphaned(m)
  /\ \A r \in Unread : filters[r] = "from-A" => Stands(Len(changes), "insert", "A")
  /\ \A m \in DOMAIN posts : Stands(posts[m].after, "insert", "B")
  /\ \A n \in DOMAIN changes : changes[n].op = "insert" => ~Stands(n - 1, "insert", changes[n].peer)
=============================================================================
