----------------------------- MODULE Completion -----------------------------
(* What does a completion mean?  Endpoint A sends messages to endpoint B.  *)
(* Each climbs a ladder of stages that neither application can see, and    *)
(* each send names the rung at which its one entry may first be read.      *)
(* Either process may be killed, and A may cancel a send.                  *)
EXTENDS Naturals, Sequences

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sends,     \* A sends the messages 1..Sends, in order
          Receives,  \* B posts the receives 1..Receives, in persistent memory
          Levels,    \* the levels that a send may name
          Modes,     \* of "plain", "inject" and "quiet" (which injects too)
          Long,      \* the messages that are too long for a receive
          Extras     \* of "kill A", "kill B", "cancel" and "reuse"

VARIABLES \* Hidden in the provider:
          stage,     \* the rung of each message
          claims,    \* claims[r] is the message that took receive r
          lost,      \* the messages that B will never get
          doomed,    \* the sends that can no longer succeed
          late,      \* the messages copied from a buffer already handed back
          open,      \* the outstanding sends
          unread,    \* the outstanding receives
          \* What the applications did and saw:
          posts,     \* posts[m] is the level and mode of send m, and what was ready for it
          did,       \* receives posted; sends canceled, reused, committed; kills
          sent,      \* sent[m] lists the entries that A read for send m
          got,       \* the entries that B read
          missing    \* the messages that B's successor did not find

flight == <<stage, claims, lost, doomed, late>>
vars   == <<flight, open, unread, posts, did, sent, got, missing>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Errors     == {"truncated", "canceled", "peer_gone", "io"}
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}

Alive(e)      == e \notin did.kill
Succeeded(m)  == "ok" \in Range(sent[m])
HandedBack(m) == sent[m] # <<>> \/ posts[m].mode # "plain"

(* The ladder.  The last two rungs are the receiving application's.        *)
Posted  == 1    Copied == 2    Arrived == 3    Processed == 4
Matched == 5    Placed == 6    Seen    == 7    Committed == 8

(* The rung that each level waits for.  For libfabric's "delivery" it is   *)
(* enough that B's provider has the message, unless a receive was Ready.   *)
Rung(m) == CASE posts[m].level = "inject"     -> Copied
             [] posts[m].level = "transmit"   -> Arrived
             [] posts[m].level = "delivery"   -> IF Strict THEN Matched ELSE Processed
             [] posts[m].level = "match"      -> Matched
             [] posts[m].level = "persistent" -> Placed
             [] posts[m].level = "commit"     -> Committed

Init == /\ stage = [m \in Msgs |-> 0] /\ claims = <<>> /\ lost = {} /\ doomed = {}
        /\ late = {} /\ open = {} /\ unread = {} /\ posts = <<>> /\ missing = {}
        /\ did = [recv |-> {}, cancel |-> {}, reuse |-> {}, commit |-> {}, kill |-> {}]
        /\ sent = [m \in Msgs |-> <<>>] /\ got = <<>>

-----------------------------------------------------------------------------
(* THE PROVIDER moves messages whenever it likes.  Even a lost one can     *)
(* arrive, so "transmit" says nothing about the health of the peer.        *)
Claimed(m)     == m \in Range(claims)
Waiting(m)     == stage[m] >= Posted /\ m \notin lost /\ ~Claimed(m)
Climb(m, rung) == stage[m] = rung - 1 /\ stage' = [stage EXCEPT ![m] = rung]
Rise(m, rung)  == Climb(m, rung) /\ UNCHANGED <<claims, lost, doomed, late>>

Copy(m)    == Climb(m, Copied) /\ late' = late \cup If(HandedBack(m), {m}) /\ UNCHANGED <<claims, lost, doomed>>
Arrive(m)  == Rise(m, Arrived) /\ (m \notin lost \/ m \in open)
Process(m) == Rise(m, Processed) /\ m \notin lost
Match(m)   == Rise(m, Matched) /\ m \notin lost /\ Claimed(m)
Place(m)   == Rise(m, Placed) /\ Alive("B")

(* The oldest waiting message takes the oldest free receive.  It may do so *)
(* with its bytes still at the sender, as in a rendezvous protocol.        *)
Turn(m)  == Waiting(m) /\ Len(claims) + 1 \in unread /\ \A earlier \in 1..(m - 1) : ~Waiting(earlier)
Claim(m) == Turn(m) /\ claims' = Append(claims, m) /\ UNCHANGED <<stage, lost, doomed, late>>

(* While B lives, an unmatched message can be lost only to a cancel, or to *)
(* the death of a sender that it still needs.  Libfabric may also reject   *)
(* one that is too long: its send fails, and the receive stays posted.     *)
Hit(m)    == m \in did.cancel /\ ~Succeeded(m)
Drop(m)   == lost' = lost \cup {m} /\ doomed' = doomed \cup ({m} \cap open) /\ UNCHANGED <<stage, claims, late>>
Reject(m) == ~Strict /\ Turn(m) /\ m \in Long \cap open /\ Drop(m)
Lose(m)   == /\ stage[m] \in Posted..Processed /\ m \notin lost /\ Drop(m)
             /\ Hit(m) \/ (~Alive("A") /\ stage[m] < Arrived)

(* Did is told the name of each step.  Only MCCompletion listens.          *)
Provider(Did(_)) ==
  /\ \E m \in Msgs : \/ Copy(m)    /\ Did(<<"copy", m>>)
                     \/ Arrive(m)  /\ Did(<<"arrive", m>>)
                     \/ Process(m) /\ Did(<<"process", m>>)
                     \/ Claim(m)   /\ Did(<<"claim", m, Len(claims) + 1>>)
                     \/ Match(m)   /\ Did(<<"match", m>>)
                     \/ Place(m)   /\ Did(<<"place", m>>)
                     \/ Lose(m)    /\ Did(<<"lose", m>>)
                     \/ Reject(m)  /\ Did(<<"reject", m>>)
  /\ UNCHANGED <<open, unread, posts, did, sent, got, missing>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS post, and read entries.                                *)
Send(m, level, mode) ==
  /\ Alive("A") /\ m = Len(posts) + 1 /\ (Strict \/ level # "commit")
  /\ posts' = Append(posts, [level |-> level, mode |-> mode,
                             ready |-> If(~Strict /\ level = "delivery", did.recv)])
  /\ stage' = [stage EXCEPT ![m] = IF mode = "plain" THEN Posted ELSE Copied]
  /\ open' = open \cup {m} /\ lost' = lost \cup If(~Alive("B"), {m})
  /\ UNCHANGED <<claims, doomed, late, unread, did, sent, got, missing>>

Note(act, x) == /\ x \notin did[act] /\ did' = [did EXCEPT ![act] = @ \cup {x}]
                /\ UNCHANGED <<claims, doomed, late, posts, sent, got, missing>>
Recv(r) == /\ Alive("B") /\ did.recv = 1..(r - 1) /\ Note("recv", r)
           /\ unread' = unread \cup {r} /\ UNCHANGED <<stage, lost, open>>

(* What a send's entry may say now.  Success needs the rung, and the bytes *)
(* if the receive that m has taken, or takes next, was ready.  An error    *)
(* needs a cause, which strict names; it tells nothing of what B got.      *)
Ready(m)  == Alive("B") /\ \E r \in posts[m].ready : IF r \in DOMAIN claims THEN claims[r] = m ELSE Waiting(m)
Cut(m)    == m \in Long /\ (Claimed(m) \/ (~Strict /\ m \in lost))
Causes(m) == If(Cut(m), {"truncated"}) \cup If(Hit(m), {"canceled"})
               \cup If(~Alive("B"), {"peer_gone"})
Good(m)   == /\ stage[m] >= Rung(m) /\ m \notin doomed
             /\ Ready(m) => stage[m] >= Placed
             /\ ~(Strict /\ Cut(m) /\ Rung(m) >= Matched)
Outcomes(m) == IF Strict THEN If(posts[m].mode # "quiet", If(Good(m), {"ok"}) \cup Causes(m))
               ELSE If(posts[m].mode # "quiet" /\ Good(m), {"ok"}) \cup If(Causes(m) # {}, Errors)

(* Once sends end, whatever is still to be delivered has been copied.      *)
End(ms) == /\ open' = open \ ms
           /\ stage' = [m \in Msgs |-> IF m \in ms /\ stage[m] = Posted THEN Copied ELSE stage[m]]
ReadSend(m, outcome) == /\ End({m}) /\ sent' = [sent EXCEPT ![m] = Append(@, outcome)]
                        /\ UNCHANGED <<claims, lost, doomed, late, unread, posts, did, got, missing>>

(* A claimed receive ends once its message is placed or lost.              *)
Fates(m) == IF m \notin lost THEN If(stage[m] = Placed, {IF m \in Long THEN "truncated" ELSE "ok"})
            ELSE IF Strict THEN If(Hit(m), {"canceled"}) \cup If(~Alive("A"), {"peer_gone"})
            ELSE Errors \ {"truncated"}
ReadRecv(r, m, fate) ==
  /\ Alive("B") /\ (Strict => \A q \in unread : r <= q) /\ unread' = unread \ {r}
  /\ got' = Append(got, [recv |-> r, msg |-> m, fate |-> fate])
  /\ stage' = IF m \in lost THEN stage ELSE [stage EXCEPT ![m] = Seen]
  /\ UNCHANGED <<claims, lost, doomed, late, open, posts, did, sent, missing>>

Reads(Did(_)) ==
  \/ \E m \in open : \E outcome \in Outcomes(m) : ReadSend(m, outcome) /\ Did(<<"sent", m, outcome>>)
  \/ \E r \in unread \cap DOMAIN claims : \E fate \in Fates(claims[r]) :
       /\ ReadRecv(r, claims[r], fate)
       /\ Did(IF claims[r] \in lost THEN <<"failed", r, fate>> ELSE <<"got", r, claims[r], fate>>)

Commit(m) == /\ Alive("B") /\ Climb(m, Committed) /\ posts[m].level = "commit"
             /\ Note("commit", m) /\ UNCHANGED <<lost, open, unread>>
Cancel(m) == /\ "cancel" \in Extras /\ m \in open /\ posts[m].mode # "quiet"
             /\ Note("cancel", m) /\ UNCHANGED <<stage, lost, open, unread>>
Reuse(m)  == /\ "reuse" \in Extras /\ Alive("A") /\ m \in DOMAIN posts
             /\ m \notin open \/ posts[m].mode # "plain"
             /\ Note("reuse", m) /\ UNCHANGED <<stage, lost, open, unread>>

(* A's death ends its sends.  B's loses what it had not matched.           *)
Kill(e) == /\ ("kill " \o e) \in Extras /\ Note("kill", e) /\ UNCHANGED unread
           /\ End(If(e = "A", open))
           /\ lost' = lost \cup If(e = "B", {m \in Msgs : stage[m] \in Posted..Processed})

(* B's successor finds some of what was placed.  A send that asked for     *)
(* persistence and was not found must not succeed, before or after.        *)
Durable == {m \in DOMAIN posts \ Long : Rung(m) >= Placed}
Recover(found) ==
  /\ \A m \in found : stage[m] >= Placed /\ m \notin Long
  /\ \A m \in Durable \ found : ~Succeeded(m)
  /\ doomed' = doomed \cup ((Durable \cap open) \ found) /\ missing' = Msgs \ found
  /\ UNCHANGED <<stage, claims, lost, late, open, unread, posts, did, sent, got>>

(* Idle: both sides polled until nothing moved.  A send whose message has  *)
(* no receive may stay silent, at any level.  Close has the idle that      *)
(* follows the death of B.                                                 *)
IsIdle == /\ Alive("B") /\ unread \cap DOMAIN claims = {}
          /\ unread = {} \/ \A m \in Msgs : ~Waiting(m)
          /\ open \cap lost = {}
          /\ \A m \in open : posts[m].mode = "quiet" \/ stage[m] < Seen \/ stage[m] < Rung(m)
Idle == /\ IsIdle /\ open' = {m \in open : posts[m].mode # "quiet" \/ stage[m] < Seen}
        /\ UNCHANGED <<flight, unread, posts, did, sent, got, missing>>

Serves(Did(_)) == \/ \E r \in 1..Receives : Recv(r) /\ Did(<<"recv", r>>)
                  \/ \E m \in Msgs : Commit(m) /\ Did(<<"commit", m>>)
Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did) \/ Serves(Did)
  \/ Idle /\ Did(<<"idle">>)
  \/ \E m \in Msgs : \/ Cancel(m) /\ Did(<<"cancel", m>>)
                     \/ Reuse(m)  /\ Did(<<"reuse", m>>)
                     \/ \E level \in Levels, mode \in Modes :
                          Send(m, level, mode) /\ Did(<<"send", m, level, mode>>)
  \/ \E e \in {"A", "B"} : Kill(e) /\ Did(<<"kill", e>>)
  \/ ~Alive("B") /\ \E found \in SUBSET Msgs : Recover(found) /\ Did(<<"recover", found>>)

(* The provider keeps working, both sides keep reading, and B posts its    *)
(* receives and commits.  Nobody has to send, cancel or die.               *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent)) /\ WF_vars(Serves(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  A post has at most one entry, and an entry has a post.      *)
Received == {e.msg : e \in {e \in Range(got) : e.fate \in {"ok", "truncated"}}}
Once == /\ \A m \in Msgs : Len(sent[m]) <= 1
        /\ \A i, j \in DOMAIN got : got[i].recv = got[j].recv => i = j
KnownContext == /\ \A m \in Msgs : sent[m] # <<>> => m \in DOMAIN posts
                /\ \A e \in Range(got) : e.recv \in did.recv
Quiet == \A m \in DOMAIN posts : posts[m].mode = "quiet" => ~Succeeded(m)

(* Success never comes early.  Below "commit" it does not say that the     *)
(* message will be read: B may die first.                                  *)
Level == \A m \in Msgs : Succeeded(m) =>
  /\ stage[m] >= Rung(m)
  /\ Rung(m) >= Matched => did.recv # {} /\ (Strict => m \notin Long)
  /\ Rung(m) = Committed => m \in Received \cap did.commit

(* With a receive posted beforehand, libfabric's "delivery" means placed.  *)
LevelReady == \A m \in DOMAIN posts : Succeeded(m) /\ m \in posts[m].ready /\ Alive("B") => stage[m] >= Placed

(* By idle each receive that could be filled has been, and each send whose *)
(* message was read has ended.                                             *)
Refused   == If(~Strict, {m \in Long \cap Msgs : Range(sent[m]) \cap Errors # {}})
Completes == did.kill = {} /\ IsIdle =>
  /\ DOMAIN got = did.recv \/ DOMAIN posts \subseteq Received \cup did.cancel \cup Refused
  /\ \A m \in Received : \/ sent[m] # <<>> \/ posts[m].mode = "quiet"
                         \/ posts[m].level = "commit" /\ m \notin did.commit

(* Nothing fails without a cause that the applications can see.            *)
ErrorCause ==
  /\ \A m \in Msgs : Range(sent[m]) \subseteq {"ok"} \/ m \in Long \cup did.cancel \/ ~Alive("B")
  /\ \A e \in Range(got) : e.msg \in Received \cup did.cancel \/ ~Alive("A")

(* B gets each message at most once, with the bytes that were posted.      *)
Payload == /\ \A i, j \in DOMAIN got : got[i].msg = got[j].msg => i = j
           /\ Received \subseteq DOMAIN posts \ (late \cap did.reuse)

(* Neither side touches a source buffer while it is the other's.           *)
HandsOff    == late = {}
OwnedBuffer == \A m \in did.reuse : HandedBack(m)

(* What a send at one of these levels reported, B's successor finds.       *)
Survives(levels) == \A m \in missing \ Long : Succeeded(m) => posts[m].level \notin levels
Persistence      == Survives({"persistent", "commit"})

(* Every send ends, if B has a receive for it.                             *)
Owed          == {m \in open : m <= Receives /\ posts[m].mode # "quiet"}
EverySendEnds == []<>(Owed = {})
=============================================================================
