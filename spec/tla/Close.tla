-------------------------------- MODULE Close -------------------------------
(* When may a connectionless endpoint close?  A sends to B, and a send may *)
(* succeed long before its message is safe.  A strict close therefore      *)
(* blocks until each message has left.  If B goes first, A hears of the    *)
(* loss by an event, since the send's context may by then name another     *)
(* post.  Completion explains the stages; here every send is injected.     *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Profile,   \* "strict", "libfabric", or "libfabric-2.0" for the releases before 2.1
          Sends,     \* A sends the messages 1..Sends; in strict, all with one context
          Receives,  \* B posts the receives 1..Receives
          Modes      \* of "inject", and in strict "quiet", which asks for no entry

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          claims,    \* claims[r] is the message that took receive r
          lost,      \* the messages that B will never get
          open,      \* the outstanding sends
          settled,   \* since A last sent, an idle has shown its messages to be over
          \* What the applications did and saw:
          posts,     \* posts[m] is the mode of send m
          receives,  \* how many receives B has posted
          sent,      \* sent[m] is the entry that A read for send m, or "none"
          got,       \* the messages that B read
          warned,    \* A has read an error event that names B
          refused,   \* why a send of A's was refused, or "none"
          found,     \* a peek of B's has found a message after B's close
          status     \* of each endpoint: "open", "closing", or what close gave

flight == <<stage, claims, lost>>
calls  == <<posts, receives, refused, status>>
reads  == <<sent, got, warned, found>>
vars   == <<flight, open, settled, calls, reads>>

Strict     == Profile = "strict"
Old        == Profile = "libfabric-2.0"
Msgs       == 1..Sends
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
Open(e)    == status[e] = "open"
Gone(e)    == status[e] \notin {"open", "closing"}

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ claims = <<>> /\ lost = {} /\ open = {}
        /\ settled = TRUE /\ posts = <<>> /\ receives = 0 /\ refused = "none"
        /\ sent = [m \in Msgs |-> "none"] /\ got = {} /\ warned = FALSE /\ found = FALSE
        /\ status = [e \in {"A", "B"} |-> "open"]

-----------------------------------------------------------------------------
(* THE PROVIDER moves messages whenever it likes.  One that had not        *)
(* arrived when A went comes whole or never.                               *)
Claimed(m)    == m \in Range(claims)
Waiting(m)    == stage[m] >= Copied /\ m \notin lost /\ ~Claimed(m)
Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ UNCHANGED <<claims, lost>>

Arrive(m)  == Rise(m, Arrived) /\ (m \notin lost \/ m \in open)
Process(m) == Rise(m, Processed) /\ m \notin lost
Match(m)   == Rise(m, Matched) /\ m \notin lost /\ Claimed(m)
Place(m)   == Rise(m, Placed) /\ ~Gone("B")
Claim(m)   == /\ Waiting(m) /\ \A earlier \in 1..(m - 1) : ~Waiting(earlier)
              /\ Len(claims) < receives /\ claims' = Append(claims, m)
              /\ UNCHANGED <<stage, lost>>
Lose(m)    == /\ Gone("A") /\ stage[m] = Copied /\ m \notin lost
              /\ lost' = lost \cup {m} /\ UNCHANGED <<stage, claims>>

(* Did is told the name of each step.  Only MCClose listens.               *)
Provider(Did(_)) ==
  /\ \E m \in Msgs : \/ Arrive(m)  /\ Did(<<"arrive", m>>)
                     \/ Process(m) /\ Did(<<"process", m>>)
                     \/ Claim(m)   /\ Did(<<"claim", m, Len(claims) + 1>>)
                     \/ Match(m)   /\ Did(<<"match", m>>)
                     \/ Place(m)   /\ Did(<<"place", m>>)
                     \/ Lose(m)    /\ Did(<<"lose", m>>)
  /\ UNCHANGED <<open, settled, calls, reads>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  A quiet send holds no context.  Any other must wait  *)
(* for the context that it shares with the send before it.                 *)
Owed == {m \in open : posts[m] # "quiet"}
Send(m, mode) ==
  /\ Open("A") /\ m = Len(posts) + 1 /\ (Strict /\ mode # "quiet" => Owed = {})
  /\ posts' = Append(posts, mode) /\ open' = open \cup {m} /\ settled' = FALSE
  /\ stage' = [stage EXCEPT ![m] = Copied] /\ lost' = lost \cup If(Gone("B"), {m})
  /\ UNCHANGED <<claims, receives, refused, status, reads>>

(* A refusal needs a reason.  Only strict has to name the right one.       *)
Reasons == IF ~Strict THEN If(Gone("A") \/ Gone("B"), {"closed", "peer_gone", "invalid"})
           ELSE IF Gone("A") THEN {"closed"} ELSE If(Gone("B"), {"peer_gone"})
Refuse(why) == /\ refused = "none" /\ status["A"] # "closing" /\ refused' = why
               /\ UNCHANGED <<flight, open, settled, posts, receives, status, reads>>

Recv == /\ Open("B") /\ receives < Receives /\ receives' = receives + 1
        /\ UNCHANGED <<flight, open, settled, posts, refused, status, reads>>

(* A send to a gone peer may end either way: its buffer is free in both.   *)
Outcomes == {"ok"} \cup If(Gone("B"), IF Strict THEN {"peer_gone"}
                                      ELSE {"truncated", "canceled", "peer_gone", "io"})
ReadSend(m, outcome) ==
  /\ Open("A") /\ open' = open \ {m}
  /\ sent' = [sent EXCEPT ![m] = IF outcome = "ok" THEN "ok" ELSE "error"]
  /\ UNCHANGED <<flight, settled, calls, got, warned, found>>

(* B reads the entry of a placed message, or of a lost one that had        *)
(* claimed a receive.  Strict gives them in the order claimed.             *)
Unread == {r \in DOMAIN claims : claims[r] \notin got}
Fates(m) == IF m \notin lost THEN If(stage[m] = Placed, {"ok"})
            ELSE IF Strict THEN {"peer_gone"} ELSE {"canceled", "peer_gone", "io"}
ReadRecv(r, m) ==
  /\ Open("B") /\ (Strict => \A q \in Unread : r <= q) /\ got' = got \cup {m}
  /\ stage' = IF m \in lost THEN stage ELSE [stage EXCEPT ![m] = Seen]
  /\ UNCHANGED <<claims, lost, open, settled, calls, sent, warned, found>>

(* One event may stand for any number of lost messages.                    *)
Warn == /\ Open("A") /\ Gone("B") /\ ~warned /\ warned' = TRUE
        /\ UNCHANGED <<flight, open, settled, calls, sent, got, found>>

Reads(Did(_)) ==
  \/ \E m \in Owed, outcome \in Outcomes : ReadSend(m, outcome) /\ Did(<<"sent", m, outcome>>)
  \/ \E r \in Unread : \E fate \in Fates(claims[r]) :
       /\ ReadRecv(r, claims[r])
       /\ Did(IF fate = "ok" THEN <<"got", r, claims[r], fate>> ELSE <<"failed", r, fate>>)
  \/ Warn /\ Did(<<"event", "A", "error">>)

-----------------------------------------------------------------------------
(* CLOSE.  An endpoint that goes abandons its posts, and what was sent to  *)
(* it but not matched is lost.                                             *)
Go(e, result) ==
  /\ status' = [status EXCEPT ![e] = result] /\ open' = If(e = "B", open)
  /\ lost' = lost \cup If(e = "B", {m \in Msgs : stage[m] \in Copied..Processed})
  /\ UNCHANGED <<stage, claims, settled, posts, receives, refused, reads>>

(* Strict says ok only once no message needs A any more.  That waits for   *)
(* B's memory, not for B's application.  libfabric never waits.            *)
Drained == ~Strict \/ Gone("B") \/ \A m \in Msgs : stage[m] # Copied

Begin   == /\ Open("A") /\ status' = [status EXCEPT !["A"] = "closing"]
           /\ UNCHANGED <<flight, open, settled, posts, receives, refused, reads>>
Return  == status["A"] = "closing" /\ Drained /\ Go("A", "ok")
TimeOut == status["A"] = "closing" /\ Strict /\ ~settled /\ Go("A", "timeout")

(* A try never blocks.  It may balk until an idle has shown all is over.   *)
Try  == Open("A") /\ Drained /\ Go("A", "ok")
Balk == Open("A") /\ ~(Strict /\ settled) /\ UNCHANGED vars

(* A closed endpoint has nothing to peek at, whatever A has sent to it.    *)
Answers == {"closed"} \cup If(~Strict, {"again"})
Peek(answer) == /\ Open("A") /\ Gone("B") /\ refused = "none" /\ found' = (found \/ answer = "ok")
                /\ UNCHANGED <<flight, open, settled, calls, sent, got, warned>>

(* Idle: the open endpoints polled until nothing moved.  Before 2.1 no     *)
(* page says that a send to a gone peer ends.                              *)
Dropped(m) == stage[m] < Matched /\ (sent[m] = "ok" \/ posts[m] = "quiet")
IsIdle ==
  /\ status["A"] # "closing"
  /\ Open("B") => Unread = {} /\ (Len(claims) = receives \/ \A m \in Msgs : ~Waiting(m))
  /\ \A m \in Owed : IF Open("B") THEN stage[m] < Seen ELSE Old
  /\ Strict /\ Open("A") /\ Gone("B") => warned \/ \A m \in DOMAIN posts : ~Dropped(m)
Idle == /\ IsIdle /\ UNCHANGED <<flight, open, calls, reads>>
        /\ settled' = IF Open("A") THEN Gone("B") \/ DOMAIN posts \subseteq got ELSE settled

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ Idle /\ Did(<<"idle">>)
  \/ \E m \in Msgs, mode \in Modes : Send(m, mode) /\ Did(<<"send", m, mode>>)
  \/ \E why \in Reasons : Refuse(why) /\ Did(<<"refused", why>>)
  \/ \E answer \in Answers : Peek(answer) /\ Did(<<"peek", answer>>)
  \/ Recv    /\ Did(<<"recv", receives + 1>>)
  \/ Begin   /\ Did(<<"closing", "A">>)
  \/ Return  /\ Did(<<"close", "A", "ok">>)
  \/ TimeOut /\ Did(<<"close", "A", "timeout">>)
  \/ Try     /\ Did(<<"try-close", "A", "ok">>)
  \/ Balk    /\ Did(<<"try-close", "A", "again">>)
  \/ Open("B") /\ Go("B", "ok") /\ Did(<<"close", "B", "ok">>)

(* The provider keeps working, and a close that can return does.  No       *)
(* timeout has to fire, and B has to do nothing at all.                    *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Return)
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES.  After ok, B gets as many messages as it has receives for,   *)
(* and none of them fails.  After timeout nothing is promised.             *)
Delivered == status["A"] = "ok" /\ Open("B") /\ IsIdle =>
               got \cap lost = {} /\ (got = DOMAIN posts \/ Cardinality(got) = receives)
CloseDrains == Strict => Delivered /\ (status["A"] = "timeout" => ~settled)

(* By idle A has heard of a loss that no entry can report.  It takes one   *)
(* receive for each message to rule out such a loss.                       *)
LateError == Strict /\ Open("A") /\ Gone("B") /\ IsIdle /\ ~warned =>
               Cardinality({m \in DOMAIN posts : sent[m] = "ok" \/ posts[m] = "quiet"}) <= receives

(* By idle no send to a gone peer is left hanging.                         *)
Unanswered == {m \in DOMAIN posts : posts[m] # "quiet" /\ sent[m] = "none"}
PeerGone   == ~Old /\ Open("A") /\ Gone("B") /\ IsIdle => Unanswered = {}

(* No call fails without a reason.                                         *)
CallResult == /\ refused # "none" => Gone("A") \/ Gone("B")
              /\ Strict => /\ refused # "invalid"
                           /\ refused = "closed" => Gone("A")
                           /\ refused = "peer_gone" => Gone("B")

(* No call has any effect after a close.                                   *)
ClosedIsEmpty == ~found

(* If A keeps to this, an entry's context names exactly one post.          *)
ContextInUse == Strict => Cardinality(Unanswered) <= 1

(* Close returns, even if B never posts a receive or reads an entry.       *)
CloseReturns == status["A"] = "closing" ~> Gone("A")
=============================================================================
