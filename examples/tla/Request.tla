------------------------------- MODULE Request ------------------------------
(* A client asks, and a server replies.  The server is careful: it closes  *)
(* only once its send has succeeded.  Does the client get the reply?       *)
(*   ofispec tlc Request.tla                       yes                     *)
(*   ofispec tlc Request.tla --profile libfabric   not always              *)
EXTENDS Fabric

VARIABLES client, server
vars == <<fabric, client, server>>

Init == FabricInit /\ client = "start" /\ server = "start"

Gets(e, kind) == \E entry \in Entries(e) : entry.kind = kind /\ Read(e, entry)

Client == /\ \/ client = "start"   /\ Recv("client") /\ client' = "ready"
             \/ client = "ready"   /\ Send("client", "server", "ping", "inject") /\ client' = "waiting"
             \/ client = "waiting" /\ Gets("client", "received") /\ client' = "answered"
          /\ UNCHANGED server

Server == /\ \/ server = "start"   /\ Recv("server") /\ server' = "ready"
             \/ server = "ready"   /\ Gets("server", "received") /\ server' = "asked"
             \/ server = "asked"   /\ Send("server", "client", "pong", "inject") /\ server' = "sending"
             \/ server = "sending" /\ Gets("server", "sent") /\ server' = "sent"
             \/ server = "sent"    /\ Close("server") /\ server' = "closed"
          /\ UNCHANGED client

Finished == client = "answered" /\ server = "closed" /\ UNCHANGED vars

Next == Client \/ Server \/ Finished \/ (Provider /\ UNCHANGED <<client, server>>)
Spec == Init /\ [][Next]_vars /\ WF_vars(Next)

Answered == <>(client = "answered")
=============================================================================
