------------------------------- MODULE Credits ------------------------------
(* How can an application know that a post will not be refused?  It asks   *)
(* for a count, and the answer is a promise.  The catch is that a provider *)
(* may keep a hidden queue for each target and each size of message.       *)
(*                                                                         *)
(* A sends to B, which receives, and to C, which never does.  With Policy  *)
(* "any" the provider does whatever the contract allows.  With "queues" it *)
(* looks only at its hidden queues, knows nothing of what it has promised, *)
(* and must keep the rules all the same.  Completion explains the stages;  *)
(* here every send is injected, and may succeed at once.                   *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict" or "libfabric"
          Policy,    \* "any" or "queues"
          Sends,     \* A sends the messages 1..Sends
          Receives,  \* B posts the receives 1..Receives
          Targets,   \* of "B" and "C"
          Sizes,     \* of "small" and "large"
          Depth,     \* the declared queue size, which each hidden queue has
          Asks,      \* the accounts that the applications ask about
          Waits      \* the accounts on which a thread may wait for one credit

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          claims,    \* claims[r] is the message that took receive r
          \* What the applications did and saw:
          posts,     \* posts[m] is the target and size of send m
          receives,  \* how many receives B has posted
          open,      \* the sends whose entry A has not read
          unread,    \* the receives whose entry B has not read
          promised,  \* for each account, the posts that are still promised
          balks,     \* for each account, its run of refusals that had no grounds
          waiter,    \* "new", the account that a thread waits on, or "done"
          broken     \* the rules that a result has broken

flight == <<stage, claims>>
posted == <<posts, receives, open, unread>>
ledger == <<promised, balks>>
vars   == <<flight, posted, ledger, waiter, broken>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
Less(a, b) == IF a > b THEN a - b ELSE 0

(* A's sends to any target, its sends to one target, and B's receives.     *)
TxAccounts == {"any"} \cup Targets
Accounts   == TxAccounts \cup {"rx"}

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

(* A run counts one refusal between two idles; `fresh` says it has had it. *)
NoRun == [count |-> 0, fresh |-> FALSE]

Init == /\ stage = [m \in Msgs |-> 0] /\ claims = <<>> /\ posts = <<>> /\ receives = 0
        /\ open = {} /\ unread = {} /\ waiter = "new" /\ broken = {}
        /\ promised = [a \in Accounts |-> IF Strict THEN Depth ELSE 0]
        /\ balks = [a \in Accounts |-> NoRun]

-----------------------------------------------------------------------------
(* THE PROVIDER moves messages whenever it likes.                          *)
Claimed(m)    == m \in Range(claims)
Waiting(m)    == m \in DOMAIN posts /\ posts[m].to = "B" /\ ~Claimed(m)
Rise(m, next) == stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next] /\ UNCHANGED claims
Claim(m)      == /\ Waiting(m) /\ \A earlier \in 1..(m - 1) : ~Waiting(earlier)
                 /\ Len(claims) < receives /\ claims' = Append(claims, m) /\ UNCHANGED stage

(* Did is told the name of each step.  Only MCCredits listens.             *)
Provider(Did(_)) ==
  /\ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                     \/ Rise(m, Processed) /\ Did(<<"process", m>>)
                     \/ Claim(m)           /\ Did(<<"claim", m, Len(claims) + 1>>)
                     \/ Rise(m, Matched)   /\ Claimed(m) /\ Did(<<"match", m>>)
                     \/ Rise(m, Placed)    /\ Did(<<"place", m>>)
  /\ UNCHANGED <<posted, ledger, waiter, broken>>

(* A send keeps its place in its queue until its message is matched and    *)
(* its entry is read.  Freeing the place any sooner would let entries pile *)
(* up without bound.                                                       *)
Queues     == [to : Targets, size : Sizes]
Unfinished == {m \in DOMAIN posts : m \in open \/ stage[m] < Matched}
Room(q)    == Depth - Cardinality({m \in Unfinished : posts[m] = q})
QueuesOf(a) == {q \in Queues : a \in {"any", q.to}}

(* The only safe answer is the room in the fullest queue, since the posts  *)
(* that follow may all go to that one.                                     *)
Least(set) == CHOOSE n \in set : \A k \in set : n <= k
Safe(a)    == IF a = "rx" THEN Depth - Cardinality(unread)
              ELSE Least({Room(q) : q \in QueuesOf(a)})

(* libfabric promises no credit unasked, but "again" has no grounds if     *)
(* nothing is unfinished and, for a send, a receive is there to take it.   *)
Groundless(a) ==
  ~Strict /\ IF a = "rx" THEN unread = {}
             ELSE a = "B" /\ open = {} /\ Len(claims) < receives /\ \A m \in DOMAIN posts : stage[m] = Seen
Patient(a) == Groundless(a) => balks[a].count < 2 \/ balks[a].fresh

(* What the provider may do, given the room that it really has.  The       *)
(* contract alone lets it accept any post, and promise what it likes.      *)
Queued           == Policy = "queues"
Accepts(room)    == Queued => room > 0
Refuses(room, a) == IF Queued THEN room = 0 ELSE promised[a] = 0 /\ Patient(a)
Answers(a)       == IF Queued THEN {Safe(a)} ELSE (IF Strict THEN promised[a] ELSE 0)..Depth
Due(a)           == IF Queued THEN Safe(a) > 0 ELSE promised[a] > 0

-----------------------------------------------------------------------------
(* THE APPLICATIONS keep a ledger of what they were promised.  A promise   *)
(* for any target covers each, and every send uses up one of each.         *)
Raise(old, a, n) ==
  [b \in Accounts |-> IF (b = a \/ (a = "any" /\ b # "rx")) /\ n > old[b] THEN n ELSE old[b]]
Spend(accounts) == promised' = [a \in Accounts |-> Less(promised[a], IF a \in accounts THEN 1 ELSE 0)]
Complain(wrong, rule) == broken' = broken \cup If(wrong, {rule})

Send(m, q) == /\ m = Len(posts) + 1 /\ Accepts(Room(q)) /\ Spend(TxAccounts)
              /\ posts' = Append(posts, q) /\ open' = open \cup {m}
              /\ stage' = [stage EXCEPT ![m] = Copied] /\ balks' = [balks EXCEPT ![q.to] = NoRun]
              /\ UNCHANGED <<claims, receives, unread, waiter, broken>>
Recv == /\ receives < Receives /\ Accepts(Safe("rx")) /\ Spend({"rx"}) /\ balks' = [balks EXCEPT !["rx"] = NoRun]
        /\ receives' = receives + 1 /\ unread' = unread \cup {receives + 1}
        /\ UNCHANGED <<flight, posts, open, waiter, broken>>

(* A post on account a gives "again".                                      *)
Again(room, a) == /\ Refuses(room, a) /\ Complain(promised[a] > 0, "credit-promise")
                  /\ balks' = [balks EXCEPT ![a] = IF ~Groundless(a) THEN NoRun ELSE IF @.fresh THEN @
                                                   ELSE [count |-> @.count + 1, fresh |-> TRUE]]
                  /\ UNCHANGED <<flight, posted, promised, waiter>>

(* A question about account a gets the answer n.                           *)
Answer(a, n) == /\ promised' = Raise(promised, a, n)
                /\ Complain(Strict /\ n < promised[a], "credit-return")
                /\ UNCHANGED <<flight, posted, balks, waiter>>

(* A thread sleeps until there is a credit, while the others carry on.     *)
Wait(a) == waiter = "new" /\ waiter' = a /\ UNCHANGED <<flight, posted, ledger, broken>>
Woken   == /\ waiter \in Accounts /\ (Queued => Due(waiter)) /\ waiter' = "done"
           /\ promised' = Raise(promised, waiter, 1) /\ UNCHANGED <<flight, posted, balks, broken>>
TimeOut == /\ waiter \in Accounts /\ (Strict \/ Queued => ~Due(waiter)) /\ waiter' = "done"
           /\ Complain(Strict /\ promised[waiter] > 0, "wake")
           /\ UNCHANGED <<flight, posted, ledger>>

ReadSend(m) == /\ open' = open \ {m}
               /\ UNCHANGED <<flight, posts, receives, unread, ledger, waiter, broken>>
Ready == {r \in unread \cap DOMAIN claims :
            stage[claims[r]] = Placed /\ (Strict => \A q \in unread : r <= q)}
ReadRecv(r) == /\ unread' = unread \ {r} /\ stage' = [stage EXCEPT ![claims[r]] = Seen]
               /\ UNCHANGED <<claims, posts, receives, open, ledger, waiter, broken>>
Reads(Did(_)) == \/ \E m \in open  : ReadSend(m) /\ Did(<<"sent", m, "ok">>)
                 \/ \E r \in Ready : ReadRecv(r) /\ Did(<<"got", r, claims[r], "ok">>)

(* B's blocking read gives up only while there is no entry for it.         *)
Doze == Waits # {} /\ Ready = {} /\ UNCHANGED vars

(* Idle: everyone polled until nothing moved.  Strict then promises the    *)
(* declared sizes again, less what is unfinished, without being asked.     *)
Idle ==
  /\ unread \cap DOMAIN claims = {} /\ (unread = {} \/ \A m \in Msgs : ~Waiting(m))
  /\ \A m \in open : stage[m] < Seen
  /\ promised' = IF ~Strict THEN promised
                 ELSE Raise(Raise(promised, "any", Less(Depth, Cardinality(Unfinished))),
                            "rx", Less(Depth, Cardinality(unread)))
  /\ balks' = [a \in Accounts |-> [balks[a] EXCEPT !.fresh = FALSE]]
  /\ UNCHANGED <<flight, posted, waiter, broken>>

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ Idle /\ Did(<<"idle">>)
  \/ \E m \in Msgs, q \in Queues : Send(m, q) /\ Did(<<"send", m, q.to, q.size>>)
  \/ \E q \in Queues : Again(Room(q), q.to) /\ Did(<<"again", q.to, q.size>>)
  \/ Recv /\ Did(<<"recv", receives + 1>>)
  \/ "rx" \in Asks /\ Again(Safe("rx"), "rx") /\ Did(<<"again", "rx">>)
  \/ \E a \in Asks : \E n \in Answers(a) : Answer(a, n) /\ Did(<<"credits", a, n>>)
  \/ \E a \in Waits : Wait(a) /\ Did(<<"waiting", a>>)
  \/ Woken   /\ Did(<<"wait", waiter, "ok">>)
  \/ TimeOut /\ Did(<<"wait", waiter, "timeout">>)
  \/ Doze    /\ Did(<<"read", "B", "timeout">>)

(* The provider keeps working and wakes a waiter whose credit is there.    *)
(* B posts its receives, and both sides poll until nothing moves.  No      *)
(* timeout has to fire.                                                    *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == /\ WF_vars(Provider(Silent)) /\ WF_vars(waiter \in Accounts /\ Due(waiter) /\ Woken)
            /\ WF_vars(Reads(Silent) \/ Recv \/ Idle)
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  No promised post is refused, whatever its size and target.  *)
(* A post beyond the promise may be accepted or not.                       *)
CreditPromise == "credit-promise" \notin broken

(* Strict never answers less than the ledger, which each idle refills.     *)
CreditReturn == "credit-return" \notin broken

(* In libfabric a loop that retries a post, and polls in between, ends.    *)
AgainEnds == \A a \in Accounts : balks[a].count < 3

(* Strict never lets a wait time out on a credit that is promised.         *)
Wake == "wake" \notin broken

(* A completion queue with one slot for each place in a hidden queue never *)
(* overruns, however slowly the application reads it.                      *)
NoOverrun == Queued => /\ Cardinality(open) <= Depth * Cardinality(Queues)
                       /\ Cardinality(unread) <= Depth

(* A sender that waits is woken, unless a message will never be received.  *)
Stuck       == Len(posts) > Receives \/ \E q \in Range(posts) : q.to = "C"
WaiterWakes == waiter \in TxAccounts ~> waiter = "done" \/ Stuck
=============================================================================
