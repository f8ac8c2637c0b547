--------------------------- MODULE ContractWorld ---------------------------
(***************************************************************************)
(* The state of the whole contract, and the steps that no history shows.   *)
(* Module Contract says how the parts fit together.                        *)
(***************************************************************************)
EXTENDS ContractSizes, FiniteSets, TLC

CONSTANTS
  Strict,     \* TRUE for the strict profile, FALSE for libfabric
  Released,   \* TRUE if the history names a release of libfabric
  Old,        \* TRUE for one before 2.1, whose pages promise less
  Endpoints,  \* positive numbers
  Calls       \* a sequence of calls; a post is known by its index in it

Nobody    == 0    \* as an endpoint: any or none; as a post: none
NoContext == "0"
NoName    == "0"  \* the payload has no name, or the recorder could not tell
NoIndex   == -1   \* in an address vector: present, at an index that no line gives
Removed   == -2   \* or present no longer
MaxGap    == IF Strict THEN Size(63) ELSE Huge

VARIABLES
  ep,      \* by endpoint: see Unopened
  msg,     \* by accepted send: see Posted
  rcv,     \* by accepted receive: see Empty
  misuse   \* the application's rules that this behaviour has broken

world == <<ep, msg, rcv, misuse>>

Unopened ==
  [life     |-> "unopened",  \* then "open", then "closed" or "crashed"
   opening  |-> Nobody,      \* the call that holds its settings
   peer     |-> Nobody,      \* the other side of its connection
   shut     |-> FALSE,       \* it has shut down
   finished |-> FALSE,
   heard    |-> {},          \* the events that it has read
   blind    |-> FALSE,       \* a read of it never returned
   posted   |-> <<>>,        \* the receives that take messages, oldest first
   waiting  |-> [s \in Endpoints |-> <<>>],  \* by sender, oldest first, with the reserved
   front    |-> [s \in Endpoints |-> {}],    \* by sender with no order: one of these has come
   unread   |-> [s \in Endpoints |-> <<>>],  \* strict: by sender, as claimed
   withheld |-> {},          \* the posts of a batch that has not ended
   caught   |-> {},          \* the posts that its latest shutdown found outstanding
   drained  |-> {},          \* those of them whose queue has since been empty
   balks    |-> <<>>,        \* the lane of each groundless `again` that counts
   balked   |-> {},          \* the lanes that have had one since the latest idle
   listed   |-> <<>>,        \* by address vector: its index there
   doubled  |-> {},          \* the address vectors that have had it inserted twice
   latest   |-> <<>>,        \* by context: the latest post
   tx       |-> [t \in Endpoints \cup {Nobody} |-> Zero],  \* promised, by target
   rx       |-> Zero]

(***************************************************************************)
(* A message climbs these stages, the first six of them unseen.  Guessing  *)
(* the stage of every message would multiply the states for nothing, so    *)
(* the module keeps two bounds: the stage that the history has shown it to *)
(* have reached, and the highest that it can have reached.  A call that    *)
(* needs a stage raises the first, and may not pass the second.            *)
(***************************************************************************)
Accepted  == 0
Copied    == 1
Arrived   == 2
Processed == 3
Matched   == 4
Placed    == 5
Seen      == 6
Committed == 7

LevelStage(m) ==
  CASE Calls[m].level = "inject"     -> Copied
    [] Calls[m].level = "transmit"   -> Arrived
    [] Calls[m].level = "delivery"   -> IF Strict THEN Matched ELSE Processed
    [] Calls[m].level = "match"      -> Matched
    [] Calls[m].level = "persistent" -> Placed
    [] Calls[m].level = "commit"     -> Committed

Posted(to, alive) ==
  [to       |-> to,
   reached  |-> Accepted,
   limit    |-> IF alive THEN Processed ELSE Arrived,
   lost     |-> ~alive,
   ahead    |-> {},      \* at level delivery: the receives posted before it
   into     |-> Nobody,  \* the receive that it claimed
   slice    |-> 0,       \* and its place in that one's layout
   cut      |-> FALSE,   \* it is longer than its room, or was rejected for that
   overran  |-> FALSE,   \* than the whole receive, or its entry has said so
   durable  |-> FALSE,   \* that room is whole, persistent and not yet reused
   tied     |-> {},      \* the context under which it is reserved, if any
   dropped  |-> FALSE,   \* by a discard
   adrift   |-> FALSE,   \* an address is missing: it may be lost, and its send end anyhow
   stranger |-> FALSE,   \* its receiver may have no address for its sender
   reported |-> FALSE,   \* the receiver has read its entry, good or bad
   outcome  |-> "none",  \* what the sender has read: "success", "error" or "unjudged"
   hit      |-> FALSE,   \* by a cancel
   barred   |-> FALSE,   \* its send can no longer succeed
   touched  |-> FALSE,   \* its source was written too early
   idled    |-> FALSE,   \* at an idle a receive would have been owed it
   settled  |-> FALSE]   \* by an idle it was seen, or its peer was gone

Empty ==
  [layout  |-> <<>>,   \* of a multi-receive buffer
   hit     |-> FALSE,  \* by a cancel
   flushed |-> FALSE,  \* it has given an error entry that belongs to no message
   ended   |-> FALSE,  \* its final entry has been read
   adrift  |-> FALSE,  \* after a misuse it may end in any error, or take nothing
   touched |-> FALSE,  \* the application has written it
   spoilt  |-> FALSE]  \* and did so too early

Init ==
  /\ ep = [e \in Endpoints |-> Unopened]
  /\ msg = <<>> /\ rcv = <<>> /\ misuse = {}

-----------------------------------------------------------------------------
(* In an action TLC follows each side of a \/ as a step of its own.  Holds *)
(* has it evaluate a guard once, from left to right.                       *)
Holds(guard) == guard = TRUE

Max(a, b)          == IF a < b THEN b ELSE a
Min(a, b)          == IF a < b THEN a ELSE b
When(holds, set)   == IF holds THEN set ELSE {}
Items(seq)         == {seq[i] : i \in DOMAIN seq}
Without(seq, set)  == SelectSeq(seq, LAMBDA x : x \notin set)
Before(seq, x)     == {seq[i] : i \in 1 .. (CHOOSE j \in DOMAIN seq : seq[j] = x) - 1}

Config(e)    == Calls[ep[e].opening]
Opened(e)    == ep[e].life # "unopened"
Live(e)      == ep[e].life = "open"
Gone(e)      == ep[e].life \in {"closed", "crashed"}
Connected(e) == Config(e).type = "msg"

From(m)      == Calls[m].ep
SendsOf(e)   == {m \in DOMAIN msg : From(m) = e}
SendsTo(e)   == {m \in DOMAIN msg : msg[m].to = e}
RecvsOf(e)   == {r \in DOMAIN rcv : Calls[r].ep = e}
Unclaimed(e) == UNION {Items(ep[e].waiting[s]) : s \in Endpoints}
Waiting(e)   == {m \in Unclaimed(e) : msg[m].tied = {}}
Reserved(e)  == Unclaimed(e) \ Waiting(e)
Claimants(r) == {m \in DOMAIN msg : msg[m].into = r}
Withheld(p)  == p \in ep[Calls[p].ep].withheld
Adrift(p)    == IF p \in DOMAIN msg THEN msg[p].adrift ELSE rcv[p].adrift

(* match-order: one sender's messages have an order in strict, and         *)
(* otherwise only if both sides have the sas bit.                          *)
InOrder(m) == Strict \/ (Config(From(m)).txSas /\ Config(msg[m].to).rxSas)
Line(m)    == ep[msg[m].to].waiting[From(m)]
Ahead(m)   == When(InOrder(m), {k \in Before(Line(m), m) : msg[k].tied = {}})

(* An endpoint with no address vector has every peer.                      *)
Vector(e)         == IF Opened(e) /\ ~Connected(e) THEN Config(e).av ELSE Nobody
WasRemoved(av, p) == av \in DOMAIN ep[p].listed /\ ep[p].listed[av] = Removed
Listed(av, p)     == av \in DOMAIN ep[p].listed /\ ep[p].listed[av] # Removed
Lacks(e, p)       == p # Nobody /\ Vector(e) # Nobody /\ ~Listed(Vector(e), p)

(* In libfabric a truncation may act as a shutdown by either side.         *)
Snapped(e) == ~Strict /\ \E m \in DOMAIN msg : msg[m].cut /\ e \in {From(m), msg[m].to}

(* Before 2.1 it may disable two connectionless endpoints as well.         *)
Disabled(e) ==
  Old /\ \E m \in DOMAIN msg :
           /\ msg[m].overran /\ e \in {From(m), msg[m].to}
           /\ ~Connected(From(m)) /\ ~Connected(msg[m].to)

Broken(e) ==
  \/ Disabled(e)
  \/ /\ ep[e].peer # Nobody
     /\ Snapped(e) \/ \E side \in {e, ep[e].peer} : ep[side].shut \/ Gone(side)

(* The posts that still owe their endpoint a final entry.                  *)
OpenSends(e) == {m \in SendsOf(e) : ~Calls[m].quiet /\ msg[m].outcome = "none"}
OpenRecvs(e) == {r \in RecvsOf(e) : ~rcv[r].ended}

(* A quiet send owes none, and lasts until an idle by which it was seen.   *)
Outstanding(e) ==
  {m \in SendsOf(e) : /\ msg[m].outcome = "none"
                      /\ ~(Calls[m].quiet /\ msg[m].settled /\ msg[m].reached >= Seen)}

Holders(e, ctx) == {p \in OpenSends(e) \cup OpenRecvs(e) : Calls[p].ctx = ctx}

(* A tag is Absent, or holds the set of its one bits.                      *)
Fits(m, filter) ==
  /\ filter.from \in {Nobody, From(m)}
  /\ IF Absent \in {Calls[m].tag, filter.tag} THEN Calls[m].tag = filter.tag
     ELSE Calls[m].tag[1] \ filter.ignore = filter.tag[1] \ filter.ignore

(* A success shows that a cancel came too late.                            *)
Canceled(m) == msg[m].hit /\ msg[m].outcome # "success"

CanReach(m, stage) ==
  stage <= Max(msg[m].reached, IF Opened(msg[m].to) THEN msg[m].limit ELSE Arrived)

Reach(message, stage) == [message EXCEPT !.reached = Max(@, stage)]

(* The messages, with Change applied to those in the set.                  *)
Changing(set, Change(_)) == [m \in DOMAIN msg |-> IF m \in set THEN Change(m) ELSE msg[m]]

-----------------------------------------------------------------------------
(***************************************************************************)
(* Loss is unseen too, and a message that could have been lost earlier can *)
(* still be lost now.  So it is no step of its own, but part of the first  *)
(* step that needs the message out of the way.                             *)
(***************************************************************************)
Stranded(m) == Gone(From(m)) \/ Disabled(From(m))

LostByFailure(m) ==
  \/ Stranded(m) /\ msg[m].reached < Arrived
  \/ Broken(msg[m].to) /\ msg[m].reached < (IF Strict THEN Matched ELSE Placed)
  \/ msg[m].adrift /\ msg[m].reached < Placed

Losable(m) == Holds(LostByFailure(m) \/ (Canceled(m) /\ msg[m].reached < Matched))

(* If only a cancel explains the loss, the send must own up to it.         *)
Lost(m) ==
  [msg[m] EXCEPT !.lost   = TRUE,
                 !.limit  = Min(@, IF ~Strict /\ Broken(msg[m].to) THEN Matched ELSE Processed),
                 !.barred = @ \/ ~LostByFailure(m)]

NoLongerWaiting(endpoint, set) ==
  [endpoint EXCEPT !.waiting = [s \in Endpoints |-> Without(@[s], set)]]

(* In the same way, these receives may have stopped taking messages.       *)
MayStop(r) == rcv[r].hit \/ rcv[r].adrift \/ Broken(Calls[r].ep)

-----------------------------------------------------------------------------
(***************************************************************************)
(* match-order: m may take r if the two fit, every older receive that m    *)
(* fits has stopped, and every earlier message that fits r is lost.        *)
(***************************************************************************)
Older(m, r)  == {q \in Before(ep[msg[m].to].posted, r) : Fits(m, Calls[q])}
Rivals(m, r) == {k \in Ahead(m) : Fits(k, Calls[r])}

MayTake(m, r) ==
  /\ Fits(m, Calls[r])
  /\ \A q \in Older(m, r) : MayStop(q)
  /\ \A k \in Rivals(m, r) : Losable(k)

(* Its receiver, once all those are out of the way.                        *)
ClearedFor(m, r) ==
  [NoLongerWaiting(ep[msg[m].to], Rivals(m, r)) EXCEPT !.posted = Without(@, Older(m, r))]

Overlong(m, r) == Calls[r].len \prec Calls[m].len

(***************************************************************************)
(* slices, truncation: a slice lies inside its buffer, and is cut exactly  *)
(* if it starts too late for its message.  Strict fills a cut one.         *)
(***************************************************************************)
Slice(len, room, cut) ==
  IF cut THEN [start |-> Range((room (-) len) (+) One, room),
               size  |-> AtMost(len (-) One),
               end   |-> IF Strict THEN Exactly(room) ELSE AtMost(room)]
         ELSE [start |-> Anything, size |-> Exactly(len), end |-> AtMost(room)]

(***************************************************************************)
(* A waiting message claims a receive.  From then on it can be matched and *)
(* placed, or else lost.                                                   *)
(***************************************************************************)
Claim(e, m, r, cut) ==
  LET multi  == Calls[r].multi
      layout == IF multi THEN Append(rcv[r].layout, Slice(Calls[m].len, Calls[r].len, cut))
                ELSE <<>>
  IN
  /\ IF multi THEN Possible(layout, MaxGap) ELSE cut = Overlong(m, r)
  /\ msg' = [Changing(Rivals(m, r), Lost) EXCEPT
               ![m] = [@ EXCEPT !.into = r, !.slice = Len(layout), !.cut = cut, !.limit = Placed,
                                !.overran = Overlong(m, r),
                                !.durable = Calls[r].persistent /\ ~cut /\ ~rcv[r].touched]]
  /\ rcv' = [rcv EXCEPT ![r].layout = layout]
  /\ ep' = [ep EXCEPT ![e] =
              [NoLongerWaiting(ClearedFor(m, r), {m}) EXCEPT
                 !.posted = Without(@, When(~multi, {r})),
                 !.unread[From(m)] = IF Strict THEN Append(@, m) ELSE @]]
  /\ UNCHANGED misuse

(***************************************************************************)
(* truncation: libfabric may instead fail the send of a message that is    *)
(* longer than the whole receive, and leave that receive as it is.         *)
(***************************************************************************)
Reject(e, m, r) ==
  /\ ~Strict /\ Overlong(m, r) /\ Live(From(m)) /\ m \in Outstanding(From(m))
  /\ msg' = [Changing(Rivals(m, r), Lost) EXCEPT
               ![m] = [@ EXCEPT !.lost = TRUE, !.barred = TRUE, !.cut = TRUE, !.overran = TRUE]]
  /\ ep' = [ep EXCEPT ![e] = NoLongerWaiting(ClearedFor(m, r), {m})]
  /\ UNCHANGED <<rcv, misuse>>

Rejected(m) == msg[m].cut /\ msg[m].into = Nobody

(***************************************************************************)
(* release: a buffer is retired only if, less a gap for alignment, its     *)
(* room is under the minimum or too small for a message that would take it *)
(* next.  An unused one has no gap, and in strict it truncates that        *)
(* message.  In libfabric a truncation is a cause too.                     *)
(***************************************************************************)
Alignment == Smaller(MaxGap, Size(4095))

Cramped(r, need) ==
  IF rcv[r].layout = <<>> THEN Calls[r].len \prec need /\ UNCHANGED rcv
  ELSE LET layout == EndingIn(rcv[r].layout, AtLeast((Calls[r].len (+) One) (-) (need (+) Alignment)))
       IN  Possible(layout, MaxGap) /\ rcv' = [rcv EXCEPT ![r].layout = layout]

Retire(e, r) ==
  /\ IF ~Strict /\ \E m \in Claimants(r) : msg[m].cut THEN UNCHANGED rcv
     ELSE Cramped(r, Larger(Config(e).minMulti, One))
  /\ ep' = [ep EXCEPT ![e].posted = Without(@, {r})]
  /\ UNCHANGED <<msg, misuse>>

MoveOn(e, m, r) ==
  /\ Holds(Strict => rcv[r].layout # <<>>) /\ Cramped(r, Calls[m].len)
  /\ msg' = Changing(Rivals(m, r), Lost)
  /\ ep' = [ep EXCEPT ![e] = [ClearedFor(m, r) EXCEPT !.posted = Without(@, {r})]]
  /\ UNCHANGED misuse

(* The hidden steps at one endpoint.                                       *)
Hidden(e) ==
  /\ Live(e)
  /\ \E r \in Items(ep[e].posted) :
       \/ Calls[r].multi /\ Retire(e, r)
       \/ \E m \in {k \in Waiting(e) : MayTake(k, r)} :
            \/ \E cut \in BOOLEAN : Claim(e, m, r, cut)
            \/ Reject(e, m, r)
            \/ Calls[r].multi /\ MoveOn(e, m, r)
=============================================================================
