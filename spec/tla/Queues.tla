------------------------------- MODULE Queues -------------------------------
(* On which queue does an entry come, and by when?  Endpoints may share a  *)
(* queue, which then outlives each of them.  A post with the flag `more`   *)
(* says that others follow, and the provider may sit on it until they do.  *)
(* Completion explains the stages; here every send is injected.            *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sends,     \* the messages 1..Sends go to B
          Senders,   \* of "A" and "C"
          Receives,  \* B posts the receives 1..Receives
          Sharing,   \* there is a queue for each "direction", or for each "endpoint"
          Batchers,  \* the endpoints that use `more`, and whose posts may be refused
          Closers    \* {"A"} if A may close, once B has read its messages

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          claims,    \* claims[r] is the message that took receive r
          withheld,  \* each endpoint's posts that the provider may sit on
          \* What the applications did and saw:
          posts,     \* posts[m] is the sender of message m
          receives,  \* how many receives B has posted
          batch,     \* how many of an endpoint's latest posts were accepted with `more`
          idled,     \* nothing was posted since the latest idle
          closed,    \* the endpoints that have closed
          entries    \* each entry read, with its queue and the endpoint that it names

flight == <<stage, claims>>
calls  == <<posts, receives, batch, idled, closed>>
vars   == <<flight, withheld, calls, entries>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Endpoints  == Senders \cup {"B"}
Kinds      == {"send", "recv"}
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}

(* The queue that is bound to an endpoint for a kind of entry.             *)
Bound(e, kind) == IF Sharing = "direction" THEN kind ELSE e
Queues         == {Bound(e, kind) : e \in Endpoints, kind \in Kinds}
Users(q)       == {e \in Endpoints : \E kind \in Kinds : Bound(e, kind) = q}

(* The posts of one kind whose entries have been read.                     *)
Ended(kind) == {x.post : x \in {y \in entries : y.kind = kind}}
SendsOf(e)  == {m \in DOMAIN posts : posts[m] = e}

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ claims = <<>> /\ withheld = [e \in Endpoints |-> {}]
        /\ posts = <<>> /\ receives = 0 /\ batch = [e \in Endpoints |-> 0]
        /\ idled = FALSE /\ closed = {} /\ entries = {}

-----------------------------------------------------------------------------
(* THE PROVIDER may move a withheld post too.  Only IsIdle tells the two   *)
(* kinds apart.                                                            *)
Waiting(m) == m \in DOMAIN posts /\ m \notin Range(claims)
Claim(m)   == /\ Waiting(m) /\ \A k \in SendsOf(posts[m]) : k < m => ~Waiting(k)
              /\ Len(claims) < receives /\ claims' = Append(claims, m) /\ UNCHANGED stage

Rise(m, next) == stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next] /\ UNCHANGED claims

(* Did is told the name of each step.  Only MCQueues listens.              *)
Provider(Did(_)) ==
  /\ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                     \/ Rise(m, Processed) /\ Did(<<"process", m>>)
                     \/ Claim(m)           /\ Did(<<"claim", m, Len(claims) + 1>>)
                     \/ Rise(m, Matched)   /\ ~Waiting(m) /\ Did(<<"match", m>>)
                     \/ Rise(m, Placed)    /\ Did(<<"place", m>>)
  /\ UNCHANGED <<withheld, calls, entries>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  A post with `more` joins its endpoint's batch.  One  *)
(* without it ends the batch, and so does one that is refused: all that    *)
(* its caller can do then is poll.  Strict withholds nothing.              *)
Flags(e) == {"last"} \cup If(e \in Batchers, {"more"})
Post(e, post, flag) ==
  /\ e \notin closed /\ idled' = FALSE
  /\ withheld' = [withheld EXCEPT ![e] = If(flag = "more" /\ ~Strict, @ \cup {post})]
  /\ batch' = [batch EXCEPT ![e] = IF flag = "more" THEN @ + 1 ELSE 0]
  /\ UNCHANGED <<claims, closed, entries>>

Send(m, e, flag) == /\ m = Len(posts) + 1 /\ Post(e, m, flag) /\ posts' = Append(posts, e)
                    /\ stage' = [stage EXCEPT ![m] = Copied] /\ UNCHANGED receives
Recv(flag) == /\ receives < Receives /\ Post("B", receives + 1, flag)
              /\ receives' = receives + 1 /\ UNCHANGED <<stage, posts>>
Refuse(e)  == batch[e] > 0 /\ Post(e, 0, "refused") /\ UNCHANGED <<stage, posts, receives>>

(* Close ends the batch too, but leaves its entries on a named queue.      *)
Close(e) == /\ e \notin closed /\ closed' = closed \cup {e} /\ \A m \in SendsOf(e) : stage[m] = Seen
            /\ withheld' = [withheld EXCEPT ![e] = {}] /\ batch' = [batch EXCEPT ![e] = 0]
            /\ UNCHANGED <<flight, posts, receives, idled, entries>>

(* An entry of e's comes on the queue that is bound to it.  It names e or  *)
(* nobody, and in strict nobody only if the queue is e's alone.            *)
Names(e, q) == {e} \cup If(Strict => Users(q) = {e}, {"nobody"})
Read(e, kind, post, q, name) ==
  /\ q = Bound(e, kind) /\ name \in Names(e, q) /\ post \notin Ended(kind)
  /\ entries' = entries \cup {[kind |-> kind, post |-> post, queue |-> q, name |-> name]}
  /\ UNCHANGED <<claims, withheld, calls>>

(* What an endpoint leaves behind may say anything, but only once.         *)
Outcomes(m) == {"ok"} \cup If(posts[m] \in closed, {"io"})

(* Strict gives one sender's messages in the order claimed.                *)
InTurn(m) == Strict => \A k \in SendsOf(posts[m]) : k < m => stage[k] = Seen

Reads(Did(_)) == \E q \in Queues, name \in Endpoints \cup {"nobody"} :
  \/ \E m \in DOMAIN posts : \E outcome \in Outcomes(m) :
       /\ Read(posts[m], "send", m, q, name) /\ UNCHANGED stage
       /\ Did(<<"sent", m, outcome, q, name>>)
  \/ \E r \in DOMAIN claims :
       /\ stage[claims[r]] = Placed /\ InTurn(claims[r]) /\ Read("B", "recv", r, q, name)
       /\ stage' = [stage EXCEPT ![claims[r]] = Seen] /\ Did(<<"got", r, claims[r], q, name>>)

(* Idle: every queue was polled until nothing moved.  No endpoint of it is *)
(* owed anything, so a busy one cannot starve the rest for ever.  The      *)
(* entry of a claim is owed even if either post is withheld.               *)
Going(m) == posts[m] \notin closed /\ m \notin withheld[posts[m]]
IsIdle ==
  /\ \A m \in DOMAIN posts \ Ended("send") : Going(m) => stage[m] < Seen
  /\ DOMAIN claims \subseteq Ended("recv")
  /\ (1..receives \ DOMAIN claims) \ withheld["B"] # {} => \A m \in Msgs : Waiting(m) => ~Going(m)

(* To wait on a withheld post is a misuse, which may well be a hang.  The  *)
(* step Stall marks where it could be one; the applications carry on.      *)
Unfinished == \E e \in Endpoints : withheld[e] # {}
Idle  == /\ IsIdle /\ ~Unfinished /\ idled' = TRUE
         /\ UNCHANGED <<flight, withheld, posts, receives, batch, closed, entries>>
Stall == IsIdle /\ Unfinished /\ UNCHANGED vars

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ Idle  /\ Did(<<"idle">>)
  \/ Stall /\ Did(<<"stall">>)
  \/ \E m \in Msgs, e \in Senders : \E flag \in Flags(e) : Send(m, e, flag) /\ Did(<<"send", m, e, flag>>)
  \/ \E flag \in Flags("B") : Recv(flag) /\ Did(<<"recv", receives + 1, flag>>)
  \/ \E e \in Batchers : Refuse(e) /\ Did(<<"refused", e>>)
  \/ \E e \in Closers : Close(e) /\ Did(<<"close", e>>)

(* No step is fair, since a withheld post may never move.                  *)
Silent(step) == TRUE
Next == Steps(Silent)
Spec == Init /\ [][Next]_vars

-----------------------------------------------------------------------------
(* THE RULES speak only of calls and entries.                              *)
Owner(x) == IF x.kind = "send" THEN posts[x.post] ELSE "B"

(* Each post has at most one entry, on its own queue and under no other    *)
(* endpoint's name.  In strict the reader can always tell whose it is.     *)
SharedQueue == \A x \in entries :
  /\ x.queue = Bound(Owner(x), x.kind) /\ x.name \in {Owner(x), "nobody"}
  /\ Strict /\ x.name = "nobody" => Cardinality(Users(x.queue)) = 1
  /\ \A y \in entries : y.kind = x.kind /\ y.post = x.post => y = x

(* Count only the posts whose batch has ended, or in strict all of them.   *)
(* By idle B has read as many messages as there are pairs of those.  If no *)
(* message is left, each such send of an open endpoint has had its entry.  *)
Held(e)  == IF Strict THEN 0 ELSE batch[e]
Released == {m \in DOMAIN posts : Cardinality(SendsOf(posts[m]) \ 1..m) >= Held(posts[m])}
More == IsIdle =>
  LET got == Cardinality(Ended("recv")) IN
  /\ got >= Cardinality(Released) \/ got >= receives - Held("B")
  /\ got = Len(posts) => \A m \in Released : posts[m] \in closed \/ m \in Ended("send")

(* If the applications keep to this, they never wait on a withheld post.   *)
MoreFollows == idled => \A e \in Endpoints : Held(e) = 0
=============================================================================
