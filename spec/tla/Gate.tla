-------------------------------- MODULE Gate --------------------------------
(* The protocol of package impl for direct puts.  An initiator writes the  *)
(* target's memory itself, and may stop for good at any point.  How then   *)
(* can B close a region?  B's table has one slot, which names the open     *)
(* region, and a gate for each initiator.  As in Ring, a step is one       *)
(* access to shared memory or one call to the kernel.  Each region has its *)
(* own pages, and a counter.                                               *)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS Initiators,  \* the initiators are 1..Initiators
          Puts,        \* each posts this many puts
          Lengths,     \* how many pieces a put may have
          Regions,     \* the regions 1..Regions take the slot in turn; the key of r is r
          Ends,        \* of "kill B" and "kill an initiator"
          Bug          \* "none", or the name of a seeded bug

VARIABLES table,  \* shared memory: the slot, the gates, and the word that the kernel clears when B dies
          pages,  \* shared too: pages[r] is the set of pieces that have been written to region r
          a,      \* a[i] is the private state of initiator i
          b       \* and b that of B

vars == <<table, pages, a, b>>

Peers == 1..Initiators
Keys  == 1..Regions
Clear == [key |-> 0, mark |-> "clear"]

Init ==
  /\ table = [alive |-> TRUE, key |-> 0, grant |-> 0, count |-> 0, gate |-> [i \in Peers |-> Clear]]
  /\ pages = [r \in Keys |-> {}]
  /\ a = [i \in Peers |-> [pc |-> "idle", posts |-> <<>>, entries |-> <<>>, piece |-> 0,
                           view |-> [key |-> 0, region |-> 0]]]
  /\ b = [pc |-> "idle", next |-> 0, cut |-> FALSE, opened |-> 0, shut |-> 0,
          base |-> 0, counted |-> <<>>, private |-> {}, final |-> <<>>, admitted |-> {}]

-----------------------------------------------------------------------------
(* AN INITIATOR takes each piece through its gate.  It marks the gate and  *)
(* then loads the slot; B clears the slot and then loads the gates.        *)
(* Whichever of the two comes second sees the other's store.               *)
At(i, pc)    == a[i].pc = pc
Goto(i, pc)  == a' = [a EXCEPT ![i].pc = pc]
Put(i)       == a[i].posts[Len(a[i].posts)]
Piece(i)     == <<i, Len(a[i].posts), a[i].piece>>
Marked(i, m) == [key |-> Put(i).key, mark |-> m]
Mark(i, g)   == table' = [table EXCEPT !.gate[i] = g]
End(i, how)  == a' = [a EXCEPT ![i].pc = "idle", ![i].piece = 0, ![i].entries = Append(@, how)]

(* It may name any region that B has ever opened.                          *)
Post(i, key, length) ==
  /\ At(i, "idle") /\ Len(a[i].posts) < Puts /\ key <= b.opened /\ UNCHANGED <<table, pages>>
  /\ a' = [a EXCEPT ![i].pc = "enter", ![i].piece = 1, ![i].posts = Append(@, [key |-> key, length |-> length])]

(* The view is the mapping of the region last used.  A put of one piece to *)
(* that region lands in its call: it skips Map, and no other step.         *)
InView(i) == a[i].view.key = Put(i).key
Enter(i)  == /\ At(i, "enter") /\ Mark(i, Marked(i, "inside")) /\ UNCHANGED pages
             /\ Goto(i, IF Bug = "trusted view" /\ InView(i) THEN "admit" ELSE "slot")
Slot(i)   == /\ At(i, "slot") /\ UNCHANGED <<table, pages>>
             /\ Goto(i, IF table.key # Put(i).key THEN "back out" ELSE IF InView(i) THEN "admit" ELSE "map")
Map(i)    == /\ At(i, "map") /\ UNCHANGED <<table, pages>>
             /\ a' = [a EXCEPT ![i].pc = "admit", ![i].view = [key |-> Put(i).key, region |-> table.grant]]

(* No piece begins at a dead target, and none counts unless B outlived it. *)
Admit(i) == At(i, "admit") /\ Goto(i, IF table.alive THEN "write" ELSE "back out") /\ UNCHANGED <<table, pages>>
Write(i) == /\ At(i, "write") /\ Goto(i, IF Bug = "dead target" THEN "leave" ELSE "confirm") /\ UNCHANGED table
            /\ pages' = [pages EXCEPT ![a[i].view.region] = @ \cup {Piece(i)}]
Confirm(i) == At(i, "confirm") /\ Goto(i, IF table.alive THEN "leave" ELSE "back out") /\ UNCHANGED <<table, pages>>

(* A compare-swap leaves, and fails if B has cut the initiator off.  After *)
(* the last piece the gate keeps the key until the put has been counted.   *)
Leave(i) ==
  /\ At(i, "leave") /\ UNCHANGED pages
  /\ IF table.gate[i] # Marked(i, "inside") /\ Bug # "ignored cut" THEN Goto(i, "back out") /\ UNCHANGED table
     ELSE IF a[i].piece = Put(i).length THEN Mark(i, Marked(i, "counting")) /\ Goto(i, "count")
     ELSE Mark(i, Clear) /\ a' = [a EXCEPT ![i].pc = "enter", ![i].piece = @ + 1]
Count(i)  == At(i, "count") /\ table' = [table EXCEPT !.count = @ + 1] /\ Goto(i, "finish") /\ UNCHANGED pages
Finish(i) == At(i, "finish") /\ Mark(i, Clear) /\ End(i, "ok") /\ UNCHANGED pages

BackOut(i) == At(i, "back out") /\ Mark(i, Clear) /\ Goto(i, "refuse") /\ UNCHANGED pages
Refuse(i)  == At(i, "refuse") /\ End(i, IF table.alive THEN "denied" ELSE "peer_gone") /\ UNCHANGED <<table, pages>>

-----------------------------------------------------------------------------
(* THE TARGET goes through the gates one by one, from `next`.  It has no   *)
(* need to wait for an initiator that the kernel says is dead.             *)
Scan(pc)         == [b EXCEPT !.pc = pc, !.next = 1]
Stop(pc)         == [b EXCEPT !.pc = pc, !.next = 0]
Onward(pc, then) == IF b.next < Initiators THEN [b EXCEPT !.pc = pc, !.next = @ + 1] ELSE Stop(then)
Loaded           == table.gate[b.next]
Holds(marks)     == Loaded.key = b.opened /\ Loaded.mark \in marks /\ ~At(b.next, "dead")

(* The slot gets a new region only once no gate names the old one, whose   *)
(* count is final from then on.                                            *)
Register == b.pc = "idle" /\ b.opened < Regions /\ Len(b.final) = b.opened /\ b' = Scan("vacant") /\ UNCHANGED table
Vacant   == /\ b.pc = "vacant" /\ UNCHANGED table
            /\ b' = IF Loaded # Clear /\ Bug # "early reuse" THEN Stop("idle") ELSE Onward("vacant", "retire")
Retire   == /\ b.pc = "retire" /\ UNCHANGED table
            /\ b' = [b EXCEPT !.pc = "grant", !.base = table.count,
                              !.counted = IF b.opened = 0 THEN @ ELSE Append(@, table.count - b.base)]
Grant    == b.pc = "grant" /\ table' = [table EXCEPT !.grant = b.opened + 1] /\ b' = [b EXCEPT !.pc = "open"]
Open     == b.pc = "open" /\ table' = [table EXCEPT !.key = b.opened + 1] /\ b' = [b EXCEPT !.pc = "idle", !.opened = @ + 1]

(* Close clears the slot, and waits until it has seen every gate free of   *)
(* the key, or until its patience ends, which may be at any time.  To wait *)
(* for a count is only a courtesy: one that comes later still counts.      *)
Shut   == /\ b.pc = "idle" /\ b.shut < b.opened /\ table' = [table EXCEPT !.key = 0]
          /\ b' = [Scan("wait") EXCEPT !.shut = b.opened]
Busy   == Holds({"inside", "counting"})
Wait   == b.pc = "wait" /\ ~Busy /\ b' = Onward("wait", "return") /\ UNCHANGED table
Again  == b.pc = "wait" /\ Busy /\ b' = Scan("wait") /\ UNCHANGED table
GiveUp == b.pc = "wait" /\ Busy /\ b' = Scan("sweep") /\ UNCHANGED table

(* If it gave up, it cuts off those still inside, each by a compare-swap,  *)
(* and maps a private copy over the pages, so what they write goes unread. *)
Sweep  == /\ b.pc = "sweep" /\ UNCHANGED table
          /\ b' = IF Holds({"inside"}) THEN [b EXCEPT !.pc = "cut"] ELSE Onward("sweep", "return")
Cut    == LET inside == Loaded = [key |-> b.opened, mark |-> "inside"] IN
          /\ b.pc = "cut" /\ table' = IF inside THEN [table EXCEPT !.gate[b.next].mark = "cut"] ELSE table
          /\ b' = [Onward("sweep", "return") EXCEPT !.cut = @ \/ inside]
Return == /\ b.pc = "return" /\ UNCHANGED table
          /\ b' = [b EXCEPT !.pc = "idle", !.cut = FALSE, !.final = Append(@, pages[b.opened]),
                            !.private = IF b.cut THEN @ \cup {b.opened} ELSE @]

FreeGate(i) == b.pc = "idle" /\ At(i, "dead") /\ Mark(i, Clear) /\ b' = b

(* The word `alive` is a robust futex, so it falls in the step of death.   *)
Die == /\ "kill B" \in Ends /\ b.pc # "dead" /\ table' = [table EXCEPT !.alive = FALSE]
       /\ b' = [b EXCEPT !.pc = "dead", !.final = [r \in 1..b.opened |-> IF r \in DOMAIN @ THEN @[r] ELSE pages[r]],
                         !.admitted = {Piece(i) : i \in {i \in Peers : At(i, "write")}}]
Kill(i) == "kill an initiator" \in Ends /\ ~At(i, "dead") /\ Goto(i, "dead") /\ UNCHANGED <<table, pages>>

-----------------------------------------------------------------------------
(* Did is told the name of each step.  Only MCGate listens.                *)
Runs(i, Did(_)) ==
  /\ UNCHANGED b
  /\ \/ Enter(i)   /\ Did(<<"initiator", i, "marks its gate">>)
     \/ Slot(i)    /\ Did(<<"initiator", i, "loads the slot's key">>)
     \/ Map(i)     /\ Did(<<"initiator", i, "maps the region">>)
     \/ Admit(i)   /\ Did(<<"initiator", i, "looks whether B lives">>)
     \/ Write(i)   /\ Did(<<"initiator", i, "writes a piece">>)
     \/ Confirm(i) /\ Did(<<"initiator", i, "looks whether B still lives">>)
     \/ Leave(i)   /\ Did(<<"initiator", i, "tries to leave its gate">>)
     \/ Count(i)   /\ Did(<<"initiator", i, "counts its put">>)
     \/ Finish(i)  /\ Did(<<"initiator", i, "clears its gate, and succeeds">>)
     \/ BackOut(i) /\ Did(<<"initiator", i, "backs out">>)
     \/ Refuse(i)  /\ Did(<<"initiator", i, "fails its put">>)

Works(Did(_)) ==
  /\ UNCHANGED <<pages, a>>
  /\ \/ Vacant /\ Did(<<"B", "looks whether the slot is named by gate", b.next>>)
     \/ Retire /\ Did(<<"B", "loads the slot's count">>)
     \/ Grant  /\ Did(<<"B", "describes the region in the slot">>)
     \/ Open   /\ Did(<<"B", "stores the key of region", b.opened + 1>>)
     \/ Wait   /\ Did(<<"B", "finds no one inside gate", b.next>>)
     \/ GiveUp /\ Did(<<"B", "stops waiting for gate", b.next>>)
     \/ Sweep  /\ Did(<<"B", "loads gate", b.next>>)
     \/ Cut    /\ Did(<<"B", "tries to cut off initiator", b.next>>)
     \/ Return /\ Did(<<"B", IF b.cut THEN "withdraws and closes region" ELSE "closes region", b.opened>>)

Chooses(Did(_)) ==
  /\ UNCHANGED <<pages, a>>
  /\ \/ Register /\ Did(<<"B", "begins to register a region">>)
     \/ Shut     /\ Did(<<"B", "clears the slot">>)
     \/ Again    /\ Did(<<"B", "pauses for gate", b.next>>)
     \/ Die      /\ Did(<<"B", "is killed">>)
     \/ \E i \in Peers : FreeGate(i) /\ Did(<<"B", "frees gate", i>>)

Steps(Did(_)) ==
  \/ Works(Did) \/ Chooses(Did)
  \/ \E i \in Peers : \/ Runs(i, Did)
                      \/ Kill(i) /\ UNCHANGED b /\ Did(<<"initiator", i, "is killed">>)
                      \/ \E key \in Keys, length \in Lengths :
                           Post(i, key, length) /\ UNCHANGED b /\ Did(<<"initiator", i, "posts a put to region", key>>)

(* B keeps running, and its patience ends.  No initiator has to move.      *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Works(Silent)) /\ SF_vars(GiveUp /\ UNCHANGED <<pages, a>>)
Spec     == Init /\ [][Next]_vars /\ Fairness
=============================================================================
