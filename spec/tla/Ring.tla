-------------------------------- MODULE Ring --------------------------------
(* The protocol of package impl, on one link from endpoint A to endpoint   *)
(* B: a ring of headers, a ring of acks, four ways for a body to travel,   *)
(* parking and ringing, cancel, and close.  A step is one access to shared *)
(* memory or one call to the kernel, except that a load which finds bytes  *)
(* published reads them too.  Either process may be killed between any two *)
(* steps.  MCRing shows that this refines Completion.  Gate has the puts.  *)
EXTENDS Naturals, Sequences

CONSTANTS Slots,     \* A's descriptors, and so the slots of the header ring
          Sends,     \* A sends the messages 1..Sends; the bytes of m are m
          Receives,  \* B posts this many receives, in persistent memory
          Levels,    \* the levels that a send may name
          Modes,     \* of "plain", and "quiet", which injects and wants no entry
          Bodies,    \* of "inline", "eager", "streamed" and "direct"
          Ends,      \* of "kill A", "kill B", "close A", "close B" and "cancel"
          Bug        \* "none", or the name of a seeded bug

VARIABLES link,  \* shared memory, which outlasts either process
          bell,  \* the notices that the kernel holds for each process
          proc,  \* the private state that both processes have
          a, b   \* the rest of A's, and of B's

vars == <<link, bell, proc, a, b>>

Procs      == {"A", "B"}
Msgs       == 1..Sends
Junk       == 0
If(p, set) == IF p THEN set ELSE {}
Peer(e)    == IF e = "A" THEN "B" ELSE "A"
At(e, pc)  == proc[e].pc = pc
Gone(e)    == proc[e].pc \in {"closed", "dead"}

(* An inline body is in its header, and an eager one in the link's cell.   *)
(* The others stay with A until their message has claimed a receive.       *)
WithA(x) == x.body \in {"streamed", "direct"}

(* A place in a ring is new if it bears the reader's lap.  Laps overflow,  *)
(* here after only two.  Neither ring has flow control: A reuses a         *)
(* descriptor only after its last ack, so no writer gets a lap ahead.      *)
AckSlots     == 2 * Slots
Lap(n, size) == (n \div size) % 2

Init ==
  /\ link = [stamp  |-> [i \in 0..(Slots - 1) |-> [lap |-> 1]],
             body   |-> [i \in 0..(Slots - 1) |-> Junk],
             ack    |-> [i \in 0..(AckSlots - 1) |-> [lap |-> 1]],
             cell   |-> Junk, stream |-> Junk, produced |-> 0, consumed |-> 0, journal |-> {},
             mark   |-> [d \in 1..Slots |-> 0], log |-> [count |-> 0], cancels |-> 0,
             parked |-> [e \in Procs |-> FALSE], closed |-> [e \in Procs |-> FALSE]]
  /\ bell = [e \in Procs |-> {}]
  /\ proc = [e \in Procs |-> [pc |-> "idle", watch |-> IF e = "A" THEN "cold" ELSE "hot",
                              rung |-> FALSE, bereaved |-> FALSE, ended |-> FALSE]]
  /\ a = [posts |-> <<>>, draft |-> <<>>, owner |-> [d \in 1..Slots |-> 0], acks |-> 0,
          streaming |-> 0, staged |-> 0, arrived |-> {}, settled |-> {}, entry |-> [m \in Msgs |-> "none"],
          read |-> {}, late |-> {}, canceled |-> {}, logging |-> 0, warned |-> FALSE, close |-> "not called"]
  /\ b = [posted |-> 0, headers |-> 0, held |-> <<>>, pulled |-> FALSE, told |-> 0, heeded |-> 0, suspects |-> <<>>,
          noted |-> <<>>, acks |-> 0, entries |-> <<>>, read |-> 0, committed |-> {}, dropped |-> {}, late |-> {}]

Posted   == DOMAIN a.posts
Calling  == At("A", "idle") /\ a.close = "not called"
Owed(m)  == a.posts[m].mode = "plain" /\ a.entry[m] = "none"
Free     == {d \in 1..Slots : LET m == a.owner[d] IN
               m = 0 \/ (m \in a.settled /\ (m \in a.read \/ a.posts[m].mode = "quiet"))}

-----------------------------------------------------------------------------
(* WAKE-UP.  A process polls the link while it is "hot".  To stop, it says *)
(* that it is parked and then looks once more; only if nothing moved is it *)
(* "cold", and free to sleep.  A writer looks for that flag after writing. *)
(* Whichever of the two comes second sees the other's store.               *)
Goto(e, pc)  == proc' = [proc EXCEPT ![e].pc = pc]
Moved(e, pc) == proc' = [proc EXCEPT ![e].pc = pc, ![e].watch = "hot"]
Polling(e)   == At(e, "idle") /\ proc[e].watch = "hot"

(* A polls only for an entry, a body or a credit that it waits for.        *)
Expects(e) == /\ ~proc[e].ended
              /\ e = "A" => \/ \E m \in Posted \ a.settled : Owed(m) \/ m \notin a.arrived
                            \/ Posted # a.settled /\ Free = {} /\ Len(a.posts) < Sends

(* The real flag comes with a count of parks, by which the peer knows that *)
(* it has yet to ring for this one.  Clearing its `rung` stands for that.  *)
Park(e) == /\ Polling(e) /\ Expects(e) /\ ~link.parked[e]
           /\ link' = [link EXCEPT !.parked[e] = TRUE] /\ UNCHANGED <<bell, a, b>>
           /\ proc' = [proc EXCEPT ![e].pc    = IF Bug = "missed wake-up" THEN "idle" ELSE "status",
                                   ![e].watch = IF Bug = "missed wake-up" THEN "cold" ELSE "parking"]
Unpark(e) == /\ Polling(e) /\ link.parked[e]
             /\ link' = [link EXCEPT !.parked[e] = FALSE] /\ UNCHANGED <<bell, a, b>>
             /\ proc' = [proc EXCEPT ![Peer(e)].rung = FALSE]
Rest(e) == proc' = [proc EXCEPT ![e].pc = "idle",
                                ![e].watch = IF @ = "parking" \/ ~Expects(e) THEN "cold" ELSE @]

Check(e) == /\ At(e, "check") /\ UNCHANGED <<link, bell, a, b>>
            /\ IF link.parked[Peer(e)] /\ ~proc[e].rung
               THEN proc' = [proc EXCEPT ![e].pc = "ring", ![e].rung = TRUE] ELSE Goto(e, "idle")
Notify(e, notice) == bell' = [bell EXCEPT ![e] = If(~Gone(e), @ \cup {notice})]
Ring(e)   == At(e, "ring") /\ Notify(Peer(e), "wrote") /\ Goto(e, "idle") /\ UNCHANGED <<link, a, b>>
Answer(e) == /\ At(e, "idle") /\ bell[e] # {} /\ bell' = [bell EXCEPT ![e] = {}]
             /\ proc' = [proc EXCEPT ![e].watch = "hot", ![e].bereaved = @ \/ "died" \in bell[e]]
             /\ UNCHANGED <<link, a, b>>

(* A poll begins with the peer's status.  If that says that the peer has   *)
(* gone, all that it ever wrote is in view for the rest of the poll.  B    *)
(* then drops the waiting messages whose bytes were still with A.          *)
Claimed  == IF b.posted - Len(b.entries) < Len(b.held) THEN b.posted - Len(b.entries) ELSE Len(b.held)
Waiting  == SubSeq(b.held, Claimed + 1, Len(b.held))
Stranded == {Waiting[i].msg : i \in {i \in DOMAIN Waiting : WithA(Waiting[i])}}
Drop(ms) == [b EXCEPT !.held = SelectSeq(@, LAMBDA h : h.msg \notin ms), !.dropped = @ \cup ms]
Status(e) ==
  /\ At(e, "status") \/ (Polling(e) /\ ~link.parked[e])
  /\ LET ended == proc[e].bereaved \/ link.closed[Peer(e)] IN
     /\ proc' = [proc EXCEPT ![e].pc = IF e = "A" THEN "acks" ELSE "serve", ![e].ended = ended]
     /\ b' = IF e = "A" THEN b ELSE [Drop(If(ended, Stranded)) EXCEPT !.told = link.cancels]
  /\ UNCHANGED <<link, bell, a>>

-----------------------------------------------------------------------------
(* THE SENDER fills a slot and publishes it by one store of its stamp, so  *)
(* a sender that dies leaves no hole.  An inline or eager message has then *)
(* arrived, but the cell is B's to read until that message's last ack.     *)
Hasty    == Bug = "publish before copy"
CellFree == \A m \in Posted : a.posts[m].body = "eager" => m \in IF Bug = "early cell" THEN a.arrived ELSE a.settled
Send(level, mode, body) ==
  /\ Calling /\ Len(a.posts) < Sends /\ Free # {} /\ ~link.closed["B"] /\ ~proc["A"].bereaved
  /\ (body = "eager" => CellFree) /\ (body = "direct" => mode = "plain")
  /\ a' = [a EXCEPT !.draft = [msg |-> Len(a.posts) + 1, level |-> level, mode |-> mode, body |-> body]]
  /\ Goto("A", IF Hasty THEN "stamp" ELSE IF body = "eager" THEN "cell" ELSE "fill") /\ UNCHANGED <<link, bell, b>>

FillCell == /\ At("A", "cell") /\ Goto("A", "fill") /\ UNCHANGED <<bell, a, b>>
            /\ link' = [link EXCEPT !.cell = a.draft.msg]
Fill == /\ At("A", "fill") /\ Goto("A", IF Hasty THEN "check" ELSE "stamp") /\ UNCHANGED <<bell, a, b>>
        /\ link' = [link EXCEPT !.body[(a.draft.msg - 1) % Slots] = IF a.draft.body = "inline" THEN a.draft.msg ELSE Junk]

Early(post) == post.mode = "plain" /\ post.level \in {"inject", "transmit"}
Stamp ==
  /\ At("A", "stamp") /\ UNCHANGED <<bell, b>>
  /\ LET post == a.draft   m == post.msg   d == CHOOSE d \in Free : TRUE IN
     /\ link' = [link EXCEPT !.stamp[(m - 1) % Slots] =
                   [lap |-> Lap(m - 1, Slots), descriptor |-> d, body |-> post.body,
                    commit |-> post.level = "commit" /\ post.mode = "plain"]]
     /\ a' = [a EXCEPT !.posts = Append(@, post), !.owner[d] = m, !.arrived = @ \cup If(~WithA(post), {m}),
                       !.entry[m] = IF Early(post) /\ ~WithA(post) THEN "ok" ELSE @]
     \* A starts to poll if it now waits for an ack.
     /\ LET waits == WithA(post) \/ (post.mode = "plain" /\ ~Early(post)) \/ (Free = {d} /\ m < Sends)
            next  == IF Hasty THEN "fill" ELSE "check" IN
        IF waits THEN Moved("A", next) ELSE Goto("A", next)

(* A takes acks until it finds none.  If B had gone before that, whatever  *)
(* is left is lost: A says so by an entry if one is owed, or by an event.  *)
Settle(ms, outcome) == [a EXCEPT !.settled = @ \cup ms,
                                 !.entry = [m \in Msgs |-> IF m \in ms /\ Owed(m) THEN outcome ELSE @[m]]]
Acked == link.ack[a.acks % AckSlots].lap = Lap(a.acks, AckSlots)
Taken == LET ack == link.ack[a.acks % AckSlots]   m == a.owner[ack.descriptor] IN
         IF ack.kind = "pull" THEN [a EXCEPT !.acks = @ + 1, !.streaming = m]
         ELSE [Settle({m}, IF ack.kind = "dropped" THEN "canceled" ELSE "ok") EXCEPT !.acks = @ + 1]
Ready == a.staged = a.streaming \/ (Bug = "stale piece" /\ a.staged # 0)
TakeAck ==
  /\ At("A", "acks") /\ UNCHANGED <<link, bell, b>>
  /\ LET left == Posted \ a.settled IN
     IF Acked THEN Moved("A", "acks") /\ a' = Taken
     ELSE IF proc["A"].ended
       THEN Rest("A") /\ a' = [Settle(left, "peer_gone") EXCEPT !.streaming = 0, !.warned = @ \/ \E k \in left : ~Owed(k)]
     ELSE a' = a /\ IF a.streaming = 0 THEN Rest("A") ELSE Moved("A", IF Ready THEN "produce" ELSE "copy")

(* Between sends A may take acks too, for credits or for the cell.  That   *)
(* is no poll: a pull that it finds is left for the next one to feed.      *)
Glean == Calling /\ Len(a.posts) < Sends /\ Acked /\ a' = Taken /\ UNCHANGED <<link, bell, proc, b>>

(* The application overwrites a buffer as soon as it has read the entry,   *)
(* or has closed.  A read from then on is late.                            *)
HandedBack(m) == m \in a.read \/ link.closed["A"]
Source(m) == IF HandedBack(m) THEN Junk ELSE m
CopyOf(m) == /\ link' = [link EXCEPT !.stream = Source(m)] /\ UNCHANGED <<bell, b>>
             /\ a' = [a EXCEPT !.staged = m, !.late = @ \cup If(HandedBack(m), {m})]
Copy == At("A", "copy") /\ CopyOf(a.streaming) /\ Goto("A", "produce")

(* A may copy its newest body before the pull, if the stream has room, and *)
(* then looks for acks at once.  B sees nothing until Produce, so the copy *)
(* is simply written over if another body is pulled first.                 *)
CopyEarly == LET m == Len(a.posts) IN
  /\ Calling /\ m \in Posted /\ a.posts[m].body = "streamed" /\ (m \notin a.arrived \cup a.settled \/ Bug = "late copy")
  /\ a.streaming = 0 /\ a.staged = 0 /\ link.consumed = link.produced
  /\ CopyOf(m) /\ Moved("A", "acks")

Produce == /\ At("A", "produce") /\ Goto("A", "check") /\ UNCHANGED <<bell, b>>
           /\ link' = [link EXCEPT !.produced = @ + 1]
           /\ a' = [a EXCEPT !.streaming = 0, !.staged = 0, !.arrived = @ \cup {a.streaming},
                             !.entry[a.streaming] = IF Early(a.posts[a.streaming]) THEN "ok" ELSE @]

ReadSend(m) == /\ Calling /\ a.entry[m] # "none" /\ m \notin a.read
               /\ a' = [a EXCEPT !.read = @ \cup {m}] /\ UNCHANGED <<link, bell, proc, b>>

-----------------------------------------------------------------------------
(* THE RECEIVER holds the headers that it has taken.  The first Claimed of *)
(* them have a receive each, and are served in order.  It notes acks as it *)
(* goes, and publishes them together at the end of the poll.               *)
Ack(kind, h) == IF proc["B"].ended THEN b.noted ELSE Append(b.noted, [kind |-> kind, descriptor |-> h.descriptor])
Deliver(fate) == [b EXCEPT !.held = Tail(@), !.pulled = FALSE, !.entries = Append(@, [h |-> Head(b.held), fate |-> fate])]
Fed == b.pulled /\ link.produced > link.consumed

Serve ==
  /\ At("B", "serve") /\ UNCHANGED <<link, bell, a>>
  /\ LET h == Head(b.held)   Take(bytes, pc) == Moved("B", pc) /\ b' = [b EXCEPT !.held[1].bytes = bytes] IN
     IF Claimed = 0 THEN Goto("B", "header") /\ b' = b
     ELSE IF h.body = "inline" THEN Take(h.bytes, "record")
     ELSE IF h.body = "eager" THEN Take(link.cell, "record")
     ELSE IF Fed THEN Take(link.stream, "consume")
     ELSE IF proc["B"].ended
       THEN Moved("B", "serve") /\ b' = [Deliver("peer_gone") EXCEPT !.dropped = @ \cup {h.msg}]
     ELSE IF h.body = "direct"
       THEN Moved("B", "verify") /\ b' = [b EXCEPT !.held[1].bytes = Source(h.msg), !.late = @ \cup ({h.msg} \cap a.read)]
     ELSE IF b.pulled THEN Goto("B", "header") /\ b' = b
     ELSE Moved("B", "header") /\ b' = [b EXCEPT !.pulled = TRUE, !.noted = Ack("pull", h)]

Consume == At("B", "consume") /\ link' = [link EXCEPT !.consumed = @ + 1] /\ Goto("B", "record") /\ UNCHANGED <<bell, a, b>>

(* A's close cannot stop a direct copy, since B may be stopped in it.  So  *)
(* the copy is thrown away if A has closed by the end.                     *)
Verify == /\ At("B", "verify") /\ UNCHANGED <<link, bell, a, b>>
          /\ Goto("B", IF link.closed["A"] /\ Bug # "trusted copy" THEN "header" ELSE "record")

(* One store makes a message recoverable.  Only then is its last ack due,  *)
(* and for the level "commit" not before the application says so.          *)
Rash == Bug = "early ack"
Record == /\ At("B", "record") /\ Goto("B", "serve") /\ UNCHANGED <<bell, a>>
          /\ LET h == Head(b.held) IN
             /\ link' = [link EXCEPT !.journal = @ \cup {h.bytes}]
             /\ b' = [Deliver("ok") EXCEPT !.noted = IF h.commit \/ Rash THEN @ ELSE Ack("done", h)]

(* A header's `msg` is its position in the ring.  B looks at cancels only  *)
(* once that is empty, so it has every message that the status spoke of.   *)
Conclude == IF b.noted = <<>> THEN Rest("B") ELSE Goto("B", "publish")
TakeHeader ==
  /\ At("B", "header") /\ UNCHANGED <<link, bell, a>>
  /\ LET stamp == link.stamp[b.headers % Slots]   m == b.headers + 1
         h == [msg |-> m, bytes |-> link.body[b.headers % Slots], descriptor |-> stamp.descriptor,
               body |-> stamp.body, commit |-> stamp.commit] IN
     IF stamp.lap # Lap(b.headers, Slots) THEN b' = b /\ IF b.heeded = b.told THEN Conclude ELSE Goto("B", "heed")
     ELSE /\ Moved("B", "serve")
          /\ b' = IF WithA(h) /\ proc["B"].ended THEN [b EXCEPT !.headers = m, !.dropped = @ \cup {m}]
                  ELSE [b EXCEPT !.headers = m, !.held = Append(@, h), !.noted = IF Rash THEN Ack("done", h) ELSE @]

(* A poll that has delivered something may end with headers left, as the   *)
(* short cut does once the caller's entries are full.  B then stays hot.   *)
Break == /\ At("B", "header") /\ b.noted # <<>> /\ ~proc["B"].ended
         /\ Moved("B", "publish") /\ UNCHANGED <<link, bell, a, b>>

(* The first ack is written last, and A looks no further than the first    *)
(* that is missing, so they all appear at once.                            *)
Publish ==
  /\ At("B", "publish") /\ Goto("B", "check") /\ UNCHANGED <<bell, a>>
  /\ link' = [link EXCEPT !.ack = [i \in DOMAIN @ |->
                LET k == (i + AckSlots - (b.acks % AckSlots)) % AckSlots IN
                IF k >= Len(b.noted) THEN @[i]
                ELSE [lap |-> Lap(b.acks + k, AckSlots), kind |-> b.noted[k + 1].kind, descriptor |-> b.noted[k + 1].descriptor]]]
  /\ b' = [b EXCEPT !.acks = @ + Len(b.noted), !.noted = <<>>]

Recv == /\ At("B", "idle") /\ b.posted < Receives /\ b' = [b EXCEPT !.posted = @ + 1]
        /\ IF Claimed < Len(b.held) THEN Moved("B", "idle") ELSE proc' = proc
        /\ UNCHANGED <<link, bell, a>>
ReadRecv == /\ At("B", "idle") /\ b.read < Len(b.entries) /\ b' = [b EXCEPT !.read = @ + 1]
            /\ UNCHANGED <<link, bell, proc, a>>
Commit(r) == /\ At("B", "idle") /\ r <= b.read /\ UNCHANGED <<link, bell, a>>
             /\ LET h == b.entries[r].h IN
                /\ h.commit /\ b.entries[r].fate = "ok" /\ h.msg \notin b.committed
                /\ b' = [b EXCEPT !.committed = @ \cup {h.msg}, !.noted = Ack("done", h)]
                /\ Goto("B", IF proc["B"].ended THEN "idle" ELSE "publish")

-----------------------------------------------------------------------------
(* CANCEL is three stores.  A marks the descriptor with the message's      *)
(* position, logs that descriptor, and counts the cancel in its status.    *)
(* The log only spares B a search, and here has room for one entry.        *)
Cancel(m) == /\ "cancel" \in Ends /\ Calling /\ m \in Posted \ a.canceled /\ Owed(m)
             /\ LET d == CHOOSE d \in 1..Slots : a.owner[d] = m IN
                /\ link' = [link EXCEPT !.mark[d] = m]
                /\ a' = [a EXCEPT !.canceled = @ \cup {m}, !.logging = d]
             /\ Goto("A", "log") /\ UNCHANGED <<bell, b>>
Log   == /\ At("A", "log") /\ Goto("A", "count") /\ a' = [a EXCEPT !.logging = 0] /\ UNCHANGED <<bell, b>>
         /\ link' = [link EXCEPT !.log = [count |-> link.cancels + 1, descriptor |-> a.logging]]
Count == /\ At("A", "count") /\ Goto("A", "check") /\ UNCHANGED <<bell, a, b>>
         /\ link' = [link EXCEPT !.cancels = @ + 1]

(* B suspects the waiting message that the log names, or every one if the  *)
(* entry has been written over.  The descriptor may have a new message by  *)
(* now, so the mark decides.  A message that has a receive is past cancel. *)
Heed == /\ At("B", "heed") /\ b.suspects = <<>> /\ UNCHANGED <<link, bell, a>>
        /\ IF b.heeded = b.told THEN b' = b /\ Conclude
           ELSE /\ proc' = proc
                /\ b' = IF link.log.count = b.heeded + 1
                        THEN [b EXCEPT !.heeded = @ + 1, !.suspects = SelectSeq(Waiting, LAMBDA h : h.descriptor = link.log.descriptor)]
                        ELSE [b EXCEPT !.heeded = b.told, !.suspects = IF Bug = "overrun log" THEN <<>> ELSE Waiting]
Judge == /\ At("B", "heed") /\ b.suspects # <<>> /\ UNCHANGED <<link, bell, a>>
         /\ LET h == Head(b.suspects) IN
            IF link.mark[h.descriptor] = h.msg \/ Bug = "stale cancel"
            THEN Moved("B", "heed") /\ b' = [Drop({h.msg}) EXCEPT !.suspects = Tail(@), !.noted = Ack("dropped", h)]
            ELSE proc' = proc /\ b' = [b EXCEPT !.suspects = Tail(@)]

-----------------------------------------------------------------------------
(* CLOSE is a store, after which the process touches the link no more.  A  *)
(* first polls on until no message needs it, or until its time is up.      *)
HangUp(e) == /\ At(e, "idle") /\ Goto(e, "closed") /\ UNCHANGED <<bell, b>>
             /\ link' = [link EXCEPT !.closed[e] = TRUE]
Begin == /\ "close A" \in Ends /\ Calling
         /\ a' = [a EXCEPT !.close = "draining"] /\ UNCHANGED <<link, bell, proc, b>>
Drained == Posted \subseteq a.arrived \cup a.settled
Return(result) == /\ a.close = "draining" /\ Drained = (result = "ok")
                  /\ HangUp("A") /\ a' = [a EXCEPT !.close = result]
CloseB == "close B" \in Ends /\ HangUp("B") /\ a' = a

(* The kernel tells the peer when a process dies or gives up its name.     *)
Die(e) == /\ ~At(e, "dead") /\ UNCHANGED <<link, a, b>>
          /\ bell' = [p \in Procs |-> If(p # e /\ ~Gone(p), bell[p] \cup {"died"})]
          /\ proc' = [proc EXCEPT ![e] = [pc |-> "dead", watch |-> "cold", rung |-> FALSE, bereaved |-> FALSE, ended |-> FALSE]]

-----------------------------------------------------------------------------
(* Did is told the name of each step.  Only MCRing listens.                *)
Runs(e, Did(_)) ==
  \/ Park(e)   /\ Did(<<e, "parks">>)
  \/ Unpark(e) /\ Did(<<e, "unparks">>)
  \/ Status(e) /\ Did(<<e, "loads the peer's status">>)
  \/ Check(e)  /\ Did(<<e, "looks whether the peer is parked">>)
  \/ Ring(e)   /\ Did(<<e, "rings">>)
  \/ At(e, "closed") /\ Die(e) /\ Did(<<e, "gives up its name">>)
  \/ e = "A" /\ \/ FillCell   /\ Did(<<e, "fills the cell">>)
                \/ Fill       /\ Did(<<e, "fills a slot">>)
                \/ Stamp      /\ Did(<<e, "stores the stamp">>)
                \/ TakeAck    /\ Did(<<e, "looks for an ack">>)
                \/ Copy       /\ Did(<<e, "copies to the stream">>)
                \/ Produce    /\ Did(<<e, "publishes the stream">>)
                \/ Log        /\ Did(<<e, "logs the cancel">>)
                \/ Count      /\ Did(<<e, "counts the cancel">>)
  \/ e = "B" /\ \/ Serve      /\ Did(<<e, "serves its claims">>)
                \/ Consume    /\ Did(<<e, "frees the stream">>)
                \/ Verify     /\ Did(<<e, "looks whether A has closed">>)
                \/ Record     /\ Did(<<e, "records a message">>)
                \/ TakeHeader /\ Did(<<e, "looks for a header">>)
                \/ Heed       /\ Did(<<e, "follows the log of cancels">>)
                \/ Judge      /\ Did(<<e, "loads a mark">>)
                \/ Publish    /\ Did(<<e, "publishes its acks">>)

Chores(e, Did(_)) ==
  \/ Answer(e) /\ Did(<<e, "answers its bell">>)
  \/ e = "A" /\ \/ \E m \in Msgs : ReadSend(m) /\ Did(<<e, "reads the entry of send", m>>)
                \/ Return("ok") /\ Did(<<e, "closes">>)
  \/ e = "B" /\ \/ Recv     /\ Did(<<e, "posts a receive">>)
                \/ ReadRecv /\ Did(<<e, "reads an entry">>)
                \/ \E r \in 1..Receives : Commit(r) /\ Did(<<e, "commits receive", r>>)

Steps(Did(_)) ==
  \/ \E e \in Procs : \/ Runs(e, Did) \/ Chores(e, Did)
                      \/ ("kill " \o e) \in Ends /\ ~Gone(e) /\ ~Gone(Peer(e)) /\ Die(e) /\ Did(<<e, "is killed">>)
  \/ \E level \in Levels, mode \in Modes, body \in Bodies :
       Send(level, mode, body) /\ Did(<<"A", "begins a send:", level, mode, body>>)
  \/ \E m \in Msgs : Cancel(m) /\ Did(<<"A", "marks as canceled send", m>>)
  \/ Glean /\ Did(<<"A", "takes an ack between sends">>)
  \/ Break /\ Did(<<"B", "ends its poll early">>)
  \/ CopyEarly /\ Did(<<"A", "copies to the stream before the pull">>)
  \/ Begin /\ Did(<<"A", "begins to close">>)
  \/ Return("timeout") /\ Did(<<"A", "closes by timeout">>)
  \/ CloseB /\ Did(<<"B", "closes">>)

(* A live process keeps running, and between polls gets to its chores.  A  *)
(* cold one does not poll.  No timeout has to fire, and no one has to die. *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == \A e \in Procs : WF_vars(Runs(e, Silent)) /\ SF_vars(Chores(e, Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness
=============================================================================
