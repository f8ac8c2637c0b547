------------------------------ MODULE Shutdown ------------------------------
(* How does a connection end?  A sends to B.  Shutdown is abrupt: it ends  *)
(* the caller's posts at once, may cost messages, and reaches the peer as  *)
(* an event that keeps no order with the data.  A sender that wants a      *)
(* clean end calls finish, whose mark travels behind its messages.         *)
(* Completion explains the stages; here every send is injected, and asks   *)
(* for the level "transmit".                                               *)
EXTENDS Naturals, Sequences

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sends,     \* A sends the messages 1..Sends
          Receives,  \* B posts the receives 1..Receives
          Endings    \* of "finish A", and "shutdown", "close" or "kill" with " A" or " B"

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          holder,    \* the receive that each message has claimed, or 0
          lost,      \* the messages that B will never get
          flushed,   \* the receives that will take no message
          doomed,    \* the sends that can no longer succeed
          open,      \* the outstanding sends
          unread,    \* the outstanding receives
          \* What the applications did and saw:
          sent,      \* for each send posted: "none", "ok", "error" or "late"
          got,       \* the same for each receive posted
          events,    \* the events that each endpoint read
          caught,    \* each side's posts that its libfabric shutdown found outstanding
          drained,   \* the sides that have since found their queues empty
          ended,     \* the Endings that have happened
          hasty      \* what A's shutdown or close gave with a send outstanding

flight == <<stage, holder, lost, flushed>>
ending == <<caught, drained, ended, hasty>>
vars   == <<flight, doomed, open, unread, sent, got, events, ending>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Sides      == {"A", "B"}
Peer(e)    == IF e = "A" THEN "B" ELSE "A"
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}

Ending(how, e) == how \o " " \o e
Shut(e)   == Ending("shutdown", e) \in ended
Gone(e)   == Ending("close", e) \in ended \/ Ending("kill", e) \in ended
Finished  == "finish A" \in ended
Broken    == ended \ {"finish A"} # {}
Saw(e, k) == k \in Range(events[e])

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ holder = [m \in Msgs |-> 0] /\ lost = {}
        /\ flushed = {} /\ doomed = {} /\ open = {} /\ unread = {} /\ sent = <<>>
        /\ got = <<>> /\ events = [e \in Sides |-> <<>>] /\ ended = {} /\ hasty = {}
        /\ caught = [e \in Sides |-> {}] /\ drained = {}

-----------------------------------------------------------------------------
(* THE PROVIDER moves messages whenever it likes, also after a break.      *)
Waiting(m)    == stage[m] >= Copied /\ m \notin lost /\ holder[m] = 0
Free          == (unread \ flushed) \ Range(holder)
Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ UNCHANGED <<holder, lost, flushed>>

Arrive(m)  == Rise(m, Arrived) /\ (m \notin lost \/ m \in open)
Process(m) == Rise(m, Processed) /\ m \notin lost
Match(m)   == Rise(m, Matched) /\ m \notin lost /\ holder[m] # 0
Place(m)   == Rise(m, Placed) /\ m \notin lost /\ ~Gone("B")
Claim(m, r) == /\ Waiting(m) /\ \A earlier \in 1..(m - 1) : ~Waiting(earlier)
               /\ \A q \in Free : r <= q
               /\ holder' = [holder EXCEPT ![m] = r] /\ UNCHANGED <<stage, lost, flushed>>

(* A broken connection may lose any message that is not matched (libfabric:*)
(* not placed), and may flush any receive that is still free.              *)
Lose(m) == /\ Broken /\ ~Gone("B") /\ m \notin lost
           /\ stage[m] \in Copied..(IF Strict THEN Processed ELSE Matched)
           /\ lost' = lost \cup {m} /\ UNCHANGED <<stage, holder, flushed>>
Withdraw(r) == /\ Broken /\ flushed' = flushed \cup {r} /\ UNCHANGED <<stage, holder, lost>>

(* Did is told the name of each step.  Only MCShutdown listens.            *)
Provider(Did(_)) ==
  /\ \/ \E m \in Msgs : \/ Arrive(m)  /\ Did(<<"arrive", m>>)
                        \/ Process(m) /\ Did(<<"process", m>>)
                        \/ Match(m)   /\ Did(<<"match", m>>)
                        \/ Place(m)   /\ Did(<<"place", m>>)
                        \/ Lose(m)    /\ Did(<<"lose", m>>)
                        \/ \E r \in Free : Claim(m, r) /\ Did(<<"claim", m, r>>)
     \/ \E r \in Free : Withdraw(r) /\ Did(<<"withdraw", r>>)
  /\ UNCHANGED <<doomed, open, unread, sent, got, events, ending>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  Strict accepts no post after the caller's shutdown,  *)
(* and no send after finish.                                               *)
Posts(e) == ~Gone(e) /\ ~(Strict /\ Shut(e))
Send(m) == /\ Posts("A") /\ ~Finished /\ m = Len(sent) + 1
           /\ sent' = Append(sent, "none") /\ open' = open \cup {m}
           /\ stage' = [stage EXCEPT ![m] = Copied] /\ lost' = lost \cup If(Gone("B"), {m})
           /\ UNCHANGED <<holder, flushed, doomed, unread, got, events, ending>>
Recv(r) == /\ Posts("B") /\ r = Len(got) + 1
           /\ got' = Append(got, "none") /\ unread' = unread \cup {r}
           /\ UNCHANGED <<flight, doomed, open, sent, events, ending>>

(* libfabric may discard what a shutdown catches.  But the entries of what *)
(* it cancels are queued by the time that it returns.                      *)
Late(e, post)   == e \in drained /\ post \in caught[e]
Errors(e, post) == If(~Late(e, post), {"canceled"}) \cup {"peer_gone"} \cup If(~Strict, {"io"})
Kind(e, post, outcome) ==
  IF outcome = "ok" THEN "ok" ELSE IF outcome = "canceled" /\ Late(e, post) THEN "late" ELSE "error"

(* After a break any send may fail, even one whose message B has read.     *)
Good(m)  == stage[m] >= Arrived /\ m \notin doomed
Outcomes(m) == If(Good(m), {"ok"}) \cup If(Broken, Errors("A", m) \cup If(~Strict, {"truncated"}))
ReadSend(m, outcome) ==
  /\ open' = open \ {m} /\ sent' = [sent EXCEPT ![m] = Kind("A", m, outcome)]
  /\ UNCHANGED <<flight, doomed, unread, got, events, ending>>

(* Strict gives the entries of messages in order, lost ones among them.    *)
Due(m) == holder[m] \in unread /\ (Strict => \A k \in 1..(m - 1) : holder[k] \notin unread)
EndRecv(r, outcome) == /\ unread' = unread \ {r} /\ got' = [got EXCEPT ![r] = Kind("B", r, outcome)]
                       /\ UNCHANGED <<holder, lost, flushed, doomed, open, sent, events, ending>>
Get(m)  == /\ Due(m) /\ stage[m] = Placed /\ stage' = [stage EXCEPT ![m] = Seen]
           /\ EndRecv(holder[m], "ok")
Fail(r, error) == /\ r \in flushed \/ \E m \in lost : holder[m] = r /\ Due(m)
                  /\ EndRecv(r, error) /\ UNCHANGED stage

(* The shutdown event needs only the break: messages may be before it,     *)
(* behind it, or lost.  The end event waits for all of them.               *)
Events(e) ==
  If(Shut(Peer(e)) \/ Gone(Peer(e)) \/ (~Strict /\ Shut(e)), {"shutdown"})
    \cup If(e = "B" /\ Finished /\ \A m \in DOMAIN sent : stage[m] >= Placed, {"end"})
ReadEvent(e, kind) ==
  /\ ~Gone(e) /\ ~Saw(e, kind) /\ events' = [events EXCEPT ![e] = Append(@, kind)]
  /\ UNCHANGED <<flight, doomed, open, unread, sent, got, ending>>

Reads(Did(_)) ==
  \/ \E m \in open : \E outcome \in Outcomes(m) : ReadSend(m, outcome) /\ Did(<<"sent", m, outcome>>)
  \/ \E m \in Msgs : Get(m) /\ Did(<<"got", holder[m], m, "ok">>)
  \/ \E r \in unread : \E error \in Errors("B", r) : Fail(r, error) /\ Did(<<"failed", r, error>>)
  \/ \E e \in Sides : \E kind \in Events(e) : ReadEvent(e, kind) /\ Did(<<"event", e, kind>>)

(* Strict has queued all the caller's entries when shutdown returns, so a  *)
(* read comes back empty only after the last of them.                      *)
Outstanding(e) == IF e = "A" THEN open ELSE unread
Drain(sides)   == /\ drained' = drained \cup {e \in sides : caught[e] \cap Outstanding(e) # {}}
                  /\ UNCHANGED <<flight, doomed, open, unread, sent, got, events, caught, ended, hasty>>
ReadNothing(e) == Shut(e) /\ ~Gone(e) /\ (Strict => Outstanding(e) = {}) /\ Drain({e})

-----------------------------------------------------------------------------
(* THE ENDINGS.  Strict makes a hasty one show: it may not say ok while a  *)
(* send is outstanding that could neither succeed nor fail.                *)
Results(e) == IF ~Strict \/ e = "B" \/ open = {} THEN {"ok"}
              ELSE {"pending_sends"} \cup If(Broken \/ \A m \in open : Good(m), {"ok"})
End(how, e, result) ==
  /\ Ending(how, e) \in Endings \ ended /\ ~Gone(e) /\ ended' = ended \cup {Ending(how, e)}
  /\ hasty' = hasty \cup If(e = "A" /\ open # {} /\ ~Broken /\ how \in {"shutdown", "close"}, {result})
  /\ caught' = [caught EXCEPT ![e] = If(how = "shutdown" /\ ~Strict, Outstanding(e)) \cup @]
  /\ UNCHANGED <<stage, holder, sent, got, events, drained>>

Finish == End("finish", "A", "ok") /\ UNCHANGED <<lost, flushed, doomed, open, unread>>

Shutdown(e, result) ==
  /\ End("shutdown", e, result) /\ UNCHANGED <<lost, open, unread>>
  /\ doomed' = doomed \cup If(e = "A", {m \in open : ~Good(m)})
  /\ flushed' = flushed \cup If(e = "B", Free)

(* An endpoint that goes abandons its posts.                               *)
Go(how, e, result) ==
  /\ End(how, e, result) /\ UNCHANGED <<flushed, doomed>>
  /\ open' = If(e = "B", open) /\ unread' = If(e = "A", unread)
  /\ lost' = lost \cup If(e = "B", {m \in Msgs : stage[m] \in Copied..Processed})

(* Idle: the live endpoints polled until nothing moved.  On a broken       *)
(* connection libfabric owes no entry, and no event once the peer is gone. *)
Notifies(e) == IF Gone(e) THEN Strict ELSE Shut(e)
IsIdle ==
  /\ IF Broken THEN Strict => open = {} /\ unread = {}
     ELSE /\ unread = Free /\ (Free = {} \/ \A m \in Msgs : ~Waiting(m))
          /\ \A m \in open : stage[m] < Seen
          /\ Finished => Saw("B", "end") \/ \E m \in Msgs : Waiting(m)
  /\ \A e \in Sides : Notifies(Peer(e)) => Shut(e) \/ Gone(e) \/ Saw(e, "shutdown")

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ IsIdle /\ Drain(Sides) /\ Did(<<"idle">>)
  \/ \E m \in Msgs : Send(m) /\ Did(<<"send", m>>)
  \/ \E r \in 1..Receives : Recv(r) /\ Did(<<"recv", r>>)
  \/ Finish /\ Did(<<"finish", "A">>)
  \/ \E e \in Sides :
       \/ ReadNothing(e) /\ Did(<<"nothing", e>>)
       \/ Go("kill", e, "ok") /\ Did(<<"kill", e>>)
       \/ \E result \in Results(e) : \/ Shutdown(e, result) /\ Did(<<"shutdown", e, result>>)
                                     \/ Go("close", e, result) /\ Did(<<"close", e, result>>)

(* The provider keeps working, and both sides keep reading.                *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  By idle a strict break has ended every post of a live side. *)
Answered(e)   == Gone(e) \/ "none" \notin Range(IF e = "A" THEN sent ELSE got)
ShutdownFlush == Strict /\ Broken /\ IsIdle => \A e \in Sides : Answered(e)

(* In either profile, whoever shuts down and reads until the queue is      *)
(* empty has seen every post that the shutdown canceled.                   *)
CanceledFirst == "late" \notin Range(sent) \cup Range(got)

(* The other side hears of a break once, by idle, and never before it      *)
(* happens.  That tells it nothing about the messages.                     *)
Count(e, kind) == Len(SelectSeq(events[e], LAMBDA k : k = kind))
ShutdownEvent == \A e \in Sides :
  /\ Count(e, "shutdown") <= (IF Broken THEN 1 ELSE 0)
  /\ IsIdle /\ Broken /\ ~Shut(e) /\ ~Gone(e) /\ (Strict \/ ~Gone(Peer(e))) => Saw(e, "shutdown")

(* After the end event, B needs only to read its entries to have every     *)
(* message, whatever happens to the connection.                            *)
Received == Len(SelectSeq(got, LAMBDA outcome : outcome = "ok"))
EndOfStream ==
  /\ Count("A", "end") = 0 /\ Count("B", "end") <= (IF Finished THEN 1 ELSE 0)
  /\ IsIdle /\ ~Gone("B") /\ Saw("B", "end") => Received = Len(sent)
  /\ IsIdle /\ ~Broken /\ Finished /\ Received = Len(sent) => Saw("B", "end")

(* If strict lets A break the connection without complaint, each send that *)
(* A had not seen end had in fact reached its level.                       *)
PendingSends == IF Strict THEN "ok" \in hasty => \A m \in DOMAIN sent : stage[m] >= Arrived
                ELSE "pending_sends" \notin hasty

(* After a break every post ends.                                          *)
EveryPostEnds == []<>(Broken => \A e \in Sides : Answered(e))
=============================================================================
