------------------------------ MODULE MCFabric ------------------------------
(* Fabric under applications that make any call, within bounds.  It is     *)
(* extended as a user would, and `last` names each step for the comparison *)
(* with the Go model.  That has no Stall and no Decide, which only leave   *)
(* steps out; what may be left out for ever is compared as Idle.           *)
EXTENDS Fabric

CONSTANTS Sends,      \* the messages are 1..Sends, and the first goes from A to B
          Routes,     \* the ways of the others, such as "BA"
          Levels,     \* the levels that a send may name
          Receives,   \* the receives are 1..Receives
          Receivers,  \* the endpoints that may post them
          Closers     \* the endpoints that may close

VARIABLES sends, recvs,  \* the endpoint and context of each, in the order posted
          last

Number(posts, e, context) == CHOOSE n \in DOMAIN posts : posts[n] = <<e, context>>
Post(posts, e)            == Append(posts, <<e, Len(SelectSeq(posts, LAMBDA p : p[1] = e)) + 1>>)

Hidden(step, m) ==
  LET n == Number(sends, m.from, m.context) IN
  last' = IF step # "claim" THEN <<step, n>>
          ELSE <<step, n, Number(recvs, m.to, fabric'.messages[m.from][m.context].receive)>>

(* Each message has its number as its body.                                *)
Label(e, entry) ==
  CASE entry.kind = "sent"        -> <<"sent", Number(sends, e, entry.context), entry.body, entry.peer, "ok">>
    [] entry.kind = "send failed" -> <<"sent", Number(sends, e, entry.context), entry.body, entry.peer, "peer_gone">>
    [] entry.kind = "received"    -> <<"got", Number(recvs, e, entry.context), entry.body, entry.peer>>
    [] entry.kind = "recv failed" -> <<"failed", Number(recvs, e, entry.context)>>

Sending == \E e, to \in Endpoints, level \in Levels :
  /\ Len(sends) < Sends /\ e \o to \in IF sends = <<>> THEN {"AB"} ELSE Routes
  /\ Send(e, to, Len(sends) + 1, level)
  /\ sends' = Post(sends, e) /\ last' = <<"send", Len(sends'), e \o to, level>> /\ UNCHANGED recvs

Receiving == \E e \in Receivers :
  /\ Len(recvs) < Receives /\ Recv(e)
  /\ recvs' = Post(recvs, e) /\ last' = <<"recv", Len(recvs'), e>> /\ UNCHANGED sends

Others == /\ \/ ProviderSteps(Hidden)
             \/ \E e \in Endpoints : \E entry \in Entries(e) : Read(e, entry) /\ last' = Label(e, entry)
             \/ \E e \in Closers : Close(e) /\ last' = <<"close", e>>
             \/ Idle /\ UNCHANGED fabric /\ last' = <<"idle">>
          /\ UNCHANGED <<sends, recvs>>

MCInit == FabricInit /\ sends = <<>> /\ recvs = <<>> /\ last = <<>>
MCSpec == MCInit /\ [][Sending \/ Receiving \/ Others]_<<fabric, sends, recvs, last>>
=============================================================================
