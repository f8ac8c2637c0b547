------------------------------ MODULE Matching ------------------------------
(* Which receive gets which message?  A receive has a filter on the tag    *)
(* and the source, so a message may pass an earlier one that nobody wants. *)
(* B may peek at what is waiting, and may cancel a receive.                *)
(* Completion explains the stages; here every send is injected and quiet.  *)
EXTENDS Naturals, Sequences

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sas,       \* the sides with that ordering bit: of "tx" and "rx"
          Sends,     \* the messages 1..Sends go to B
          Senders,   \* of "A" and "C"
          Tags,      \* the tags that a message may have; 0 stands for none
          Receives,  \* B posts the receives 1..Receives
          Filters,   \* the filters that a receive may have, by name
          Peeks,     \* the filters with which B may peek, once
          Cancels    \* the receives that B may cancel

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          holder,    \* the receive that each message has claimed, or 0
          queue,     \* each sender's unread messages, in the order claimed
          withdrawn, \* the receives that a cancel has taken off the list
          present,   \* the messages that an idle has shown to be there for a peek
          front,     \* with no order: of each sender's among these, one is there
          unread,    \* the outstanding receives
          \* What the applications did and saw:
          posts,     \* posts[m] is the sender and tag of message m
          filters,   \* filters[r] is the filter of receive r
          cancels,   \* each receive canceled, with how many messages were sent by then
          mark,      \* how many messages were sent by the latest idle
          peeks,     \* the peek, with its answer and when it was made
          got        \* the entries that B read; a canceled one has message 0

flight == <<stage, holder, queue>>
calls  == <<posts, filters, cancels, mark, present, front, peeks>>
vars   == <<flight, withdrawn, unread, calls, got>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
Canceled   == {c.recv : c \in cancels}

(* One sender's messages have an order only if both sides ask for it, or   *)
(* in strict.  Without one, none is before another.                        *)
InOrder    == Strict \/ Sas = {"tx", "rx"}
Fellows(m) == {k \in DOMAIN posts : posts[k].from = posts[m].from}
Before(m)  == If(InOrder, {k \in Fellows(m) : k < m})

(* The filters, over tags of two bits.  Ignore is a mask.                  *)
Filter(name) ==
  CASE name = "untagged" -> [from |-> {"A", "C"}, tag |-> 0, ignore |-> 0]
    [] name = "tag-1"    -> [from |-> {"A", "C"}, tag |-> 1, ignore |-> 0]
    [] name = "tag-2"    -> [from |-> {"A", "C"}, tag |-> 2, ignore |-> 0]
    [] name = "odd-tag"  -> [from |-> {"A", "C"}, tag |-> 1, ignore |-> 2]
    [] name = "any-tag"  -> [from |-> {"A", "C"}, tag |-> 1, ignore |-> 3]
    [] name = "from-C"   -> [from |-> {"C"},      tag |-> 1, ignore |-> 3]

(* Tagged and untagged never meet.  Tags must agree outside the mask.      *)
Bit(n, value) == (n \div value) % 2
Fits(m, name) ==
  LET f == Filter(name)  tag == posts[m].tag IN
  /\ posts[m].from \in f.from /\ (tag = 0 <=> f.tag = 0)
  /\ \A value \in {1, 2} : Bit(f.ignore, value) = 1 \/ Bit(tag, value) = Bit(f.tag, value)

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ holder = [m \in Msgs |-> 0]
        /\ queue = [s \in Senders |-> <<>>] /\ withdrawn = {} /\ present = {} /\ front = {} /\ unread = {}
        /\ posts = <<>> /\ filters = <<>> /\ cancels = {} /\ mark = 0 /\ peeks = {} /\ got = {}

-----------------------------------------------------------------------------
(* THE PROVIDER.  A message is first in line for a filter if no earlier    *)
(* waiting message of its sender fits it too.                              *)
Waiting(m)  == m \in DOMAIN posts /\ holder[m] = 0
First(m, f) == Waiting(m) /\ Fits(m, f) /\ \A k \in Before(m) : ~(Waiting(k) /\ Fits(k, f))
Free        == (unread \ withdrawn) \ Range(holder)

(* It takes the oldest free receive that it fits, or none.                 *)
Claim(m, r) == /\ First(m, filters[r]) /\ \A q \in Free : Fits(m, filters[q]) => r <= q
               /\ holder' = [holder EXCEPT ![m] = r]
               /\ queue' = [queue EXCEPT ![posts[m].from] = Append(@, m)]
               /\ UNCHANGED <<stage, withdrawn>>

Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ UNCHANGED <<holder, queue, withdrawn>>

(* A libfabric cancel is only a request, which a message may outrun.       *)
Withdraw(r) == r \in Canceled /\ withdrawn' = withdrawn \cup {r} /\ UNCHANGED flight

(* Did is told the name of each step.  Only MCMatching listens.            *)
Provider(Did(_)) ==
  /\ \/ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                        \/ Rise(m, Processed) /\ Did(<<"process", m>>)
                        \/ Rise(m, Matched)   /\ holder[m] # 0 /\ Did(<<"match", m>>)
                        \/ Rise(m, Placed)    /\ Did(<<"place", m>>)
                        \/ \E r \in Free : Claim(m, r) /\ Did(<<"claim", m, r>>)
     \/ \E r \in Free : Withdraw(r) /\ Did(<<"withdraw", r>>)
  /\ UNCHANGED <<unread, calls, got>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS post, cancel, peek and read.                           *)
Send(m, from, tag) ==
  /\ m = Len(posts) + 1 /\ posts' = Append(posts, [from |-> from, tag |-> tag])
  /\ stage' = [stage EXCEPT ![m] = Copied]
  /\ UNCHANGED <<holder, queue, withdrawn, unread, filters, cancels, mark, present, front, peeks, got>>
Recv(r, f) ==
  /\ r = Len(filters) + 1 /\ filters' = Append(filters, f) /\ unread' = unread \cup {r}
  /\ UNCHANGED <<flight, withdrawn, posts, cancels, mark, present, front, peeks, got>>

(* A strict cancel takes effect before it returns.  No cancel undoes a     *)
(* claim.                                                                  *)
CancelRecv(r) ==
  /\ r \notin Canceled /\ cancels' = cancels \cup {[recv |-> r, sends |-> Len(posts)]}
  /\ withdrawn' = withdrawn \cup If(Strict /\ r \in Free, {r})
  /\ UNCHANGED <<flight, unread, posts, filters, mark, present, front, peeks, got>>

(* Peek reports a message that is first in line, and takes nothing.  It    *)
(* may miss, shown as 0, one that could still be on its way, but not all   *)
(* of a sender's front.                                                    *)
Shows(m, f)  == Waiting(m) /\ Fits(m, f)
Covered(f)   == \E m \in front : \A k \in front \cap Fellows(m) : Shows(k, f)
Finds(f)     == {m \in Msgs : First(m, f)} \cup If(\A m \in present : ~Shows(m, f), If(~Covered(f), {0}))
PeekAt(f, m) ==
  /\ peeks' = {[filter |-> f, msg |-> m, receives |-> Len(filters), mark |-> mark]}
  /\ UNCHANGED <<flight, withdrawn, unread, posts, filters, cancels, mark, present, front, got>>

(* Strict gives one sender's entries in the order claimed.                 *)
Read(r, m) == /\ unread' = unread \ {r} /\ got' = got \cup {[recv |-> r, msg |-> m]}
              /\ UNCHANGED <<holder, withdrawn, calls>>
Get(m) == /\ stage[m] = Placed /\ (Strict => Head(queue[posts[m].from]) = m)
          /\ stage' = [stage EXCEPT ![m] = Seen] /\ Read(holder[m], m)
          /\ queue' = [queue EXCEPT ![posts[m].from] = SelectSeq(@, LAMBDA k : k # m)]
Reads(Did(_)) ==
  \/ \E m \in Msgs : Get(m) /\ Did(<<"got", holder[m], m, "ok">>)
  \/ \E r \in withdrawn \cap unread :
       Read(r, 0) /\ UNCHANGED <<stage, queue>> /\ Did(<<"failed", r, "canceled">>)

(* Idle: B polled until nothing moved.  In libfabric an unwanted message   *)
(* may hold up those behind it on the wire, which with no order is any.    *)
Wanted(m)  == \E r \in Free : Fits(m, filters[r])
InFront(m) == If(~Strict, IF InOrder THEN Before(m) ELSE Fellows(m) \ {m})
HeldUp(m)  == stage[m] < Arrived /\ \E k \in InFront(m) : Waiting(k) /\ ~Wanted(k)
IsIdle == /\ unread = Free \ Canceled
          /\ \A m \in Msgs : Waiting(m) /\ Wanted(m) => HeldUp(m)

(* But one of a sender's unwanted messages is in front of the rest.  An    *)
(* older front says more, and stands while all of it is still unwanted.    *)
Unwanted  == {m \in Msgs : Waiting(m) /\ ~Wanted(m)}
Stands(m) == LET older == front \cap Fellows(m) IN older # {} /\ older \subseteq Unwanted
Idle == /\ IsIdle /\ mark' = IF Peeks = {} THEN 0 ELSE Len(posts)
        /\ present' = If(Peeks # {}, {m \in Msgs : Waiting(m) /\ (m \in present \/ ~HeldUp(m))})
        /\ front' = If(Peeks # {} /\ ~InOrder, {m \in Unwanted : Stands(m) => m \in front})
        /\ UNCHANGED <<flight, withdrawn, unread, posts, filters, cancels, peeks, got>>

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ Idle /\ Did(<<"idle">>)
  \/ \E m \in Msgs, from \in Senders, tag \in Tags : Send(m, from, tag) /\ Did(<<"send", m, from, tag>>)
  \/ \E r \in 1..Receives, f \in Filters : Recv(r, f) /\ Did(<<"recv", r, f>>)
  \/ \E r \in Cancels \cap unread : CancelRecv(r) /\ Did(<<"cancel", r>>)
  \/ peeks = {} /\ \E f \in Peeks : \E m \in Finds(f) : PeekAt(f, m) /\ Did(<<"peek", f, m>>)

(* The provider keeps working, and B keeps reading.                        *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES speak only of B's calls and entries.                          *)
Messages == {e \in got : e.msg # 0}
Ended    == {e.recv : e \in got}

(* A message fits its receive.  By idle, each older receive that it fits   *)
(* has ended, and each earlier message of its sender that fits the same    *)
(* receive is in an older one.  Different senders have no order.           *)
MatchOrder == \A e \in Messages :
  /\ Fits(e.msg, filters[e.recv])
  /\ IsIdle => /\ \A q \in 1..(e.recv - 1) : Fits(e.msg, filters[q]) => q \in Ended
               /\ \A k \in Before(e.msg) : Fits(k, filters[e.recv]) =>
                    \E f \in Messages : f.msg = k /\ f.recv < e.recv

(* Receives posted after a peek bear it out: they get no message that it   *)
(* should have reported instead.                                           *)
Peek == \A p \in peeks :
  /\ p.msg # 0 => Fits(p.msg, p.filter)
  /\ \A e \in Messages : e.recv > p.receives /\ Fits(e.msg, p.filter) =>
       IF p.msg # 0 THEN e.msg \notin Before(p.msg) ELSE Strict => e.msg > p.mark

(* In libfabric too, a peek misses a message sent before an idle only if   *)
(* another can have been in its way: one that the peek does not fit, or    *)
(* that a receive may have taken.  So a loop of peeks ends.                *)
PeekOwed == \A p \in peeks, e \in Messages :
  p.msg = 0 /\ e.recv > p.receives /\ Fits(e.msg, p.filter) /\ e.msg <= p.mark =>
    \E k \in InFront(e.msg) \cap 1..p.mark :
      ~Fits(k, p.filter) \/ \E r \in 1..p.receives : Fits(k, filters[r])

(* Only a canceled receive ends canceled, and by idle it has ended one way *)
(* or the other.  In strict it gets no message sent after the cancel.      *)
Cancel == /\ \A e \in got \ Messages : e.recv \in Canceled
          /\ IsIdle => Canceled \subseteq Ended
          /\ Strict => \A c \in cancels, e \in Messages : e.recv = c.recv => e.msg <= c.sends

(* A canceled receive ends.                                                *)
CancelEnds == []<>(Canceled \subseteq Ended)
=============================================================================
