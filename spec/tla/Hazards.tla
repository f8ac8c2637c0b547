------------------------------- MODULE Hazards ------------------------------
(* What can go wrong when nobody closes, cancels or dies?  In strict, a    *)
(* message that is too long harms only itself.  In libfabric it may break  *)
(* its connection, and before 2.1 it may disable both its endpoints.  An   *)
(* acknowledgement may also be stuck behind a message that nobody wants,   *)
(* and an error may belong to no post.                                     *)
(* Completion explains the stages; here every send is injected.            *)
EXTENDS Naturals, Sequences

CONSTANTS Profile,   \* "strict", "libfabric", or "libfabric-2.0" for the releases before 2.1
          Type,      \* "rdm", or "msg" if A and B are connected
          Sends,     \* the messages are 1..Sends, and the first goes from A to B
          Routes,    \* the ways of the others: of "AB", "BA", "AC" and "CB"
          Receives,  \* B posts the receives 1..Receives; nobody else posts any
          Long       \* the messages that are too long for a receive

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          holder,    \* the receive that each message has claimed, or 0
          lost,      \* the messages that nobody will get
          rejected,  \* those of them that were turned away as too long
          withdrawn, \* the receives that will take no message
          \* What the applications did and saw:
          posts,     \* posts[m] is the route of message m
          sent,      \* for each send posted: "none", "ok" or "truncated"
          got,       \* for each receive posted: "none", "message" or "canceled"
          warned     \* A has read a shutdown event

flight == <<stage, holder, lost, rejected, withdrawn>>
vars   == <<flight, posts, sent, got, warned>>

Strict     == Profile = "strict"
Msgs       == DOMAIN posts
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
From(m)    == CASE posts[m] = "BA" -> "B" [] posts[m] = "CB" -> "C" [] OTHER -> "A"
To(m)      == CASE posts[m] = "BA" -> "A" [] posts[m] = "AC" -> "C" [] OTHER -> "B"
Open       == {m \in Msgs : sent[m] = "none"}
Unread     == {r \in DOMAIN got : got[r] = "none"}

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = <<>> /\ holder = <<>> /\ lost = {} /\ rejected = {} /\ withdrawn = {}
        /\ posts = <<>> /\ sent = <<>> /\ got = <<>> /\ warned = FALSE

-----------------------------------------------------------------------------
(* THE PROVIDER gives the oldest free receive to the oldest waiting        *)
(* message of any sender.  If that is too long, it truncates or rejects.   *)
Waiting(m) == holder[m] = 0 /\ m \notin lost
Free       == (Unread \ withdrawn) \ Range(holder)
Turn(m, r) == /\ Waiting(m) /\ To(m) = "B" /\ \A q \in Free : r <= q
              /\ \A k \in 1..(m - 1) : posts[k] = posts[m] => ~Waiting(k)

Claim(m, r)  == /\ Turn(m, r) /\ holder' = [holder EXCEPT ![m] = r]
                /\ UNCHANGED <<stage, lost, rejected, withdrawn>>
Reject(m, r) == /\ ~Strict /\ Turn(m, r) /\ m \in Long \cap Open
                /\ lost' = lost \cup {m} /\ rejected' = rejected \cup {m}
                /\ UNCHANGED <<stage, holder, withdrawn>>

Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ m \in lost => next = Arrived /\ m \in Open
                 /\ next = Matched => holder[m] # 0
                 /\ UNCHANGED <<holder, lost, rejected, withdrawn>>

(* Either may disable both endpoints.  One that is disabled may drop its   *)
(* receives, whatever it has not placed, and whatever has yet to leave it. *)
Fragile     == ~Strict /\ (Type = "msg" \/ Profile = "libfabric-2.0")
Cut(m)      == m \in rejected \/ (m \in Long /\ holder[m] # 0)
Disabled(e) == Fragile /\ \E m \in Msgs : Cut(m) /\ e \in {From(m), To(m)}

Lose(m) == /\ m \notin lost /\ stage[m] < Placed
           /\ Disabled(To(m)) \/ (Disabled(From(m)) /\ stage[m] < Arrived)
           /\ lost' = lost \cup {m} /\ UNCHANGED <<stage, holder, rejected, withdrawn>>
Withdraw(r) == /\ Disabled("B") /\ withdrawn' = withdrawn \cup {r}
               /\ UNCHANGED <<stage, holder, lost, rejected>>

(* Did is told the name of each step.  Only MCHazards listens.             *)
Provider(Did(_)) ==
  /\ \/ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                        \/ Rise(m, Processed) /\ Did(<<"process", m>>)
                        \/ Rise(m, Matched)   /\ Did(<<"match", m>>)
                        \/ Rise(m, Placed)    /\ Did(<<"place", m>>)
                        \/ Lose(m)            /\ Did(<<"lose", m>>)
                        \/ \E r \in Free : \/ Claim(m, r)  /\ Did(<<"claim", m, r>>)
                                           \/ Reject(m, r) /\ Did(<<"reject", m>>)
     \/ \E r \in Free : Withdraw(r) /\ Did(<<"withdraw", r>>)
  /\ UNCHANGED <<posts, sent, got, warned>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS post and read.  Other modules try each error's name.   *)
Send(route) ==
  /\ Len(posts) < Sends /\ posts' = Append(posts, route) /\ sent' = Append(sent, "none")
  /\ stage' = Append(stage, Copied) /\ holder' = Append(holder, 0)
  /\ UNCHANGED <<lost, rejected, withdrawn, got, warned>>
Recv == Len(got) < Receives /\ got' = Append(got, "none") /\ UNCHANGED <<flight, posts, sent, warned>>

Severed(m)  == Disabled(From(m)) \/ Disabled(To(m))
Outcomes(m) == If(m \notin rejected, {"ok"}) \cup If(Cut(m) \/ Severed(m), {"truncated"})
ReadSend(m, outcome) == sent' = [sent EXCEPT ![m] = outcome] /\ UNCHANGED <<flight, posts, got, warned>>

(* Strict gives one sender's entries in order.                             *)
Get(m) == /\ stage[m] = Placed /\ (Strict => \A k \in 1..(m - 1) : posts[k] = posts[m] => stage[k] = Seen)
          /\ stage' = [stage EXCEPT ![m] = Seen] /\ got' = [got EXCEPT ![holder[m]] = "message"]
          /\ UNCHANGED <<holder, lost, rejected, withdrawn, posts, sent, warned>>
Fail(r) == /\ r \in withdrawn \/ \E m \in lost : holder[m] = r
           /\ got' = [got EXCEPT ![r] = "canceled"] /\ UNCHANGED <<flight, posts, sent, warned>>

(* Only a connection has an event for this, and even there none is owed.   *)
Warn == Type = "msg" /\ Disabled("A") /\ ~warned /\ warned' = TRUE /\ UNCHANGED <<flight, posts, sent, got>>

(* An error with no context changes nothing.  A looks for one while it has *)
(* just the one send out, which the error must not end.                    *)
Unowned == ~Strict /\ sent = <<"none">> /\ UNCHANGED vars

Reads(Did(_)) ==
  \/ \E m \in Open : \E outcome \in Outcomes(m) : ReadSend(m, outcome) /\ Did(<<"sent", m, outcome>>)
  \/ \E m \in Msgs : Get(m) /\ Did(<<"got", holder[m], m, IF m \in Long THEN "truncated" ELSE "ok">>)
  \/ \E r \in Unread : Fail(r) /\ Did(<<"failed", r, "canceled">>)
  \/ Warn    /\ Did(<<"event", "A", "shutdown">>)
  \/ Unowned /\ Did(<<"unowned">>)

(* Idle: all polled until nothing moved.  A disabled endpoint owes no      *)
(* entry, except that a connectionless one reports the long message.  An   *)
(* acknowledgement shares its way with the messages that go back.          *)
Behind(m) == ~Strict /\ \E k \in Msgs : From(k) = To(m) /\ To(k) = From(m) /\ Waiting(k) /\ stage[k] < Arrived
IsIdle ==
  /\ Type = "rdm" => rejected \cap Open = {} /\ \A m \in Long \cap Msgs : holder[m] \notin Unread
  /\ Disabled("B") \/ (Unread = Free /\ (Free = {} \/ \A m \in Msgs : To(m) = "B" => ~Waiting(m)))
  /\ \A m \in Open : Severed(m) \/ (m \notin lost /\ (stage[m] < Seen \/ Behind(m)))

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ IsIdle /\ UNCHANGED vars /\ Did(<<"idle">>)
  \/ \E route \in IF posts = <<>> THEN {"AB"} ELSE Routes : Send(route) /\ Did(<<"send", Len(posts) + 1, route>>)
  \/ Recv /\ Did(<<"recv", Len(got) + 1>>)

(* No step is fair, since a disabled endpoint may never move.              *)
Silent(step) == TRUE
Next == Steps(Silent)
Spec == Init /\ [][Next]_vars

-----------------------------------------------------------------------------
(* THE RULES.  Most hold unless a long message can have disabled someone.  *)
Excused == /\ Profile = "libfabric-2.0" \/ (Profile = "libfabric" /\ Type = "msg")
           /\ got # <<>> /\ \E m \in Long \cap Msgs : To(m) = "B"

(* No post fails but that of a long message.                               *)
HarmIsLocal == ~Excused => /\ \A m \in Msgs \ Long : sent[m] # "truncated"
                           /\ "canceled" \notin Range(got) /\ ~warned

(* With no connection, harm is never silent: by idle some post has failed. *)
HarmIsReported == Type = "rdm" /\ IsIdle /\ lost # {} =>
  "truncated" \in Range(sent) \/ "canceled" \in Range(got) \/ \E m \in Long \cap Msgs : stage[m] = Seen

(* If by idle a receive is left, each message was read or its send failed. *)
NoSilentLoss == ~Excused /\ IsIdle /\ Unread # {} =>
  \A m \in Msgs : To(m) = "B" => stage[m] = Seen \/ sent[m] = "truncated"

(* By idle the send of a message that was read has ended, unless libfabric *)
(* has a message going the other way.                                      *)
AckIsOwed == ~Excused /\ IsIdle =>
  \A m \in Open : stage[m] = Seen => ~Strict /\ From(m) = "A" /\ "BA" \in Range(posts)
=============================================================================
