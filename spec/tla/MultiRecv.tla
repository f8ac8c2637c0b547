------------------------------ MODULE MultiRecv -----------------------------
(* One receive buffer, many messages.  Each takes a slice and gets its own *)
(* entry, and at some point the buffer is released to the application,     *)
(* which will want to post it again at once.  So the release must come     *)
(* last, and an error must say in its own entry whose message it cut.      *)
(* Completion explains the stages; here every send is injected and quiet.  *)
EXTENDS Integers, Sequences

CONSTANTS Profile,   \* "strict" or "libfabric"
          Sends,     \* the messages 1..Sends go to B
          Senders,   \* of "A" and "C"
          Lengths,   \* the lengths that a message may have
          Receives,  \* B posts the buffers 1..Receives
          Size,      \* the length of each buffer
          Minimum,   \* the room below which a buffer is released
          Gap,       \* the longest gap before a slice
          Cancels    \* the buffers that B may cancel

VARIABLES \* Hidden in the provider:
          stage,     \* the stage of each message
          slices,    \* for each buffer, the message, offset and length of each slice
          state,     \* of each buffer: "accepting", "retired", "failed", "released"
          rejected,  \* the messages that failed at their senders, who never read here
          \* What the applications did and saw:
          posts,     \* posts[m] is the sender and length of message m
          canceled,  \* the buffers that B canceled
          got        \* the entries that B read

vars == <<stage, slices, state, rejected, posts, canceled, got>>

Strict     == Profile = "strict"
Msgs       == 1..Sends
Buffers    == DOMAIN state
Range(s)   == {s[i] : i \in DOMAIN s}
If(p, set) == IF p THEN set ELSE {}
Min(a, b)  == IF a < b THEN a ELSE b
Before(m)  == {k \in 1..(m - 1) : posts[k].from = posts[m].from}

Copied == 2   Arrived == 3   Processed == 4   Matched == 5   Placed == 6   Seen == 7

Init == /\ stage = [m \in Msgs |-> 0] /\ slices = <<>> /\ state = <<>> /\ rejected = {}
        /\ posts = <<>> /\ canceled = {} /\ got = <<>>

-----------------------------------------------------------------------------
(* THE PROVIDER gives the oldest buffer that still accepts messages to the *)
(* oldest waiting message of any sender.                                   *)
Inside(r)  == {s.msg : s \in Range(slices[r])}
Claimed(m) == \E r \in Buffers : m \in Inside(r)
Waiting(m) == m \in DOMAIN posts \ rejected /\ ~Claimed(m)
Accepting  == {r \in Buffers : state[r] = "accepting"}
NextFor(m, r) == /\ Waiting(m) /\ \A k \in Before(m) : ~Waiting(k)
                 /\ \A q \in Accepting : r <= q

(* Where the last slice of a buffer ends.                                  *)
Used(r) == IF slices[r] = <<>> THEN 0
           ELSE LET s == slices[r][Len(slices[r])] IN s.off + s.len

(* A message that does not fit is cut.  Strict then fills the room.  How   *)
(* much libfabric kept is open until the entry says.                       *)
Cut(m, off) == off + posts[m].len > Size
Claim(m, r, off) ==
  LET len == IF ~Cut(m, off) THEN posts[m].len ELSE IF Strict THEN Size - off ELSE 0 IN
  /\ slices' = [slices EXCEPT ![r] = Append(@, [msg |-> m, off |-> off, len |-> len])]
  /\ UNCHANGED <<stage, state, rejected>>

(* libfabric may also turn away one that is longer than the whole buffer.  *)
Overlong(m, r) == ~Strict /\ NextFor(m, r) /\ Size < posts[m].len
Reject(m, r)   == Overlong(m, r) /\ rejected' = rejected \cup {m} /\ UNCHANGED <<stage, slices, state>>

(* Or the buffer may be retired, so that the message goes to the next one. *)
(* That needs a reason: after a gap, the room is too small for the minimum *)
(* or for the next message.  In libfabric a truncation is one too.         *)
Cramped(r) ==
  LET room == Size - Used(r) - Gap IN
  IF slices[r] = <<>> THEN Size < Minimum \/ \E m \in Msgs : Overlong(m, r)
  ELSE room < Minimum \/ room < 1 \/ \E m \in Msgs : NextFor(m, r) /\ room < posts[m].len
Spoilt(r)      == ~Strict /\ \E s \in Range(slices[r]) : Cut(s.msg, s.off)
Become(r, new) == state' = [state EXCEPT ![r] = new] /\ UNCHANGED <<stage, slices, rejected>>
Retire(r)      == (Cramped(r) \/ Spoilt(r)) /\ Become(r, "retired")
Withdraw(r)    == r \in canceled /\ Become(r, "retired")

Rise(m, next) == /\ stage[m] = next - 1 /\ stage' = [stage EXCEPT ![m] = next]
                 /\ UNCHANGED <<slices, state, rejected>>

(* Did is told the name of each step.  Only MCMultiRecv listens.           *)
Provider(Did(_)) ==
  /\ \/ \E m \in Msgs : \/ Rise(m, Arrived)   /\ Did(<<"arrive", m>>)
                        \/ Rise(m, Processed) /\ m \notin rejected /\ Did(<<"process", m>>)
                        \/ Rise(m, Matched)   /\ Claimed(m) /\ Did(<<"match", m>>)
                        \/ Rise(m, Placed)    /\ Did(<<"place", m>>)
     \/ \E r \in Accepting :
          \/ Retire(r)   /\ Did(<<"retire", r>>)
          \/ Withdraw(r) /\ Did(<<"withdraw", r>>)
          \/ \E m \in Msgs : Reject(m, r) /\ Did(<<"reject", m>>)
          \/ \E m \in Msgs : NextFor(m, r) /\ \E off \in Used(r)..Min(Used(r) + Gap, Size) :
               Claim(m, r, off) /\ Did(<<"claim", m, r, off>>)
  /\ UNCHANGED <<posts, canceled, got>>

-----------------------------------------------------------------------------
(* THE APPLICATIONS.  A strict cancel takes effect before it returns.      *)
Send(m, from, len) ==
  /\ m = Len(posts) + 1 /\ posts' = Append(posts, [from |-> from, len |-> len])
  /\ stage' = [stage EXCEPT ![m] = Copied] /\ UNCHANGED <<slices, state, rejected, canceled, got>>
Recv == /\ Len(state) < Receives /\ state' = Append(state, "accepting")
        /\ slices' = Append(slices, <<>>) /\ UNCHANGED <<stage, rejected, posts, canceled, got>>
Cancel(r) == /\ r \notin canceled /\ state[r] # "released" /\ canceled' = canceled \cup {r}
             /\ Become(r, IF Strict /\ r \in Accepting THEN "retired" ELSE state[r])
             /\ UNCHANGED <<posts, got>>

(* The release may ride on any entry, or stand alone, once the buffer      *)
(* takes no more and no other entry of it is unread.  But libfabric's      *)
(* errors are out of band, and may bring the release ahead of those.       *)
Unread(r)  == {m \in Inside(r) : stage[m] < Seen}
Stopped(r) == state[r] \in {"retired", "failed"}
Flags(r, own, error) == {"keep"} \cup If(Stopped(r) /\ (Unread(r) = own \/ (error /\ ~Strict)), {"release"})
Read(entry, status) ==
  /\ got' = Append(got, entry) /\ UNCHANGED <<rejected, posts, canceled>>
  /\ state' = [state EXCEPT ![entry.buf] = IF entry.flag = "release" THEN "released" ELSE status]

(* The entries that slice i of buffer r may get.  libfabric may leave out  *)
(* the source, and with it the offset of a cut message, shown here as -1.  *)
Entries(r, i) ==
  LET s     == slices[r][i]
      cut   == Cut(s.msg, s.off)
      limit == IF i < Len(slices[r]) THEN slices[r][i + 1].off ELSE Size
  IN {[buf |-> r, msg |-> s.msg, fate |-> IF cut THEN "truncated" ELSE "ok", flag |-> flag,
       len |-> len, olen |-> posts[s.msg].len - len,
       off |-> IF cut /\ src = "nobody" THEN -1 ELSE s.off, src |-> src] :
        flag \in Flags(r, {s.msg}, cut), src \in {posts[s.msg].from} \cup If(~Strict, {"nobody"}),
        len \in IF cut /\ ~Strict THEN 0..(limit - s.off) ELSE {s.len}}

(* Strict gives one sender's entries in order, errors among them.          *)
Ready(m) == stage[m] = Placed /\ (Strict => \A k \in Before(m) : stage[k] = Seen)
ReadSlice(i, e) == /\ Read(e, state[e.buf]) /\ stage' = [stage EXCEPT ![e.msg] = Seen]
                   /\ slices' = [slices EXCEPT ![e.buf][i].len = e.len]
NameOf(e) == <<"got", e.buf, e.msg, e.fate, e.src, e.off, e.len, e.olen, e.flag>>

(* A canceled buffer may give one error entry, which has no message.       *)
ReadEmpty(r, fate, flag) == /\ Read([buf |-> r, msg |-> 0, fate |-> fate, flag |-> flag], "failed")
                            /\ UNCHANGED <<stage, slices>>
Reads(Did(_)) == \E r \in Buffers :
  \/ \E i \in DOMAIN slices[r] : Ready(slices[r][i].msg) /\
       \E e \in Entries(r, i) : ReadSlice(i, e) /\ Did(NameOf(e))
  \/ state[r] = "retired" /\ r \in canceled /\
       \E flag \in Flags(r, {}, TRUE) : ReadEmpty(r, "canceled", flag) /\ Did(<<"failed", r, "canceled", flag>>)
  \/ "release" \in Flags(r, {}, FALSE) /\ ReadEmpty(r, "ok", "release") /\ Did(<<"release", r>>)

(* Idle: B polled until nothing moved, and no sender is owed an error.     *)
Full(room) == room < Minimum \/ (Strict /\ room = 0)
IsIdle == /\ Accepting = {} \/ \A m \in Msgs : ~Waiting(m)
          /\ rejected = {} /\ \A r \in Buffers : Unread(r) = {}
          /\ \A r \in Buffers : state[r] # "released" =>
               /\ r \in Accepting \ canceled
               /\ slices[r] = <<>> \/ ~Full(Size - Used(r))

(* The step Stall marks where one is.  Completion has it read.             *)
Stall == rejected # {} /\ UNCHANGED vars

Steps(Did(_)) ==
  \/ Provider(Did) \/ Reads(Did)
  \/ IsIdle /\ UNCHANGED vars /\ Did(<<"idle">>)
  \/ Stall /\ Did(<<"stall">>)
  \/ \E m \in Msgs, from \in Senders, len \in Lengths : Send(m, from, len) /\ Did(<<"send", m, from, len>>)
  \/ Recv /\ Did(<<"recv", Len(state) + 1>>)
  \/ \E r \in Cancels \cap Buffers : Cancel(r) /\ Did(<<"cancel", r>>)

(* The provider keeps working, and B keeps reading.                        *)
Silent(step) == TRUE
Next     == Steps(Silent)
Fairness == WF_vars(Provider(Silent)) /\ WF_vars(Reads(Silent))
Spec     == Init /\ [][Next]_vars /\ Fairness

-----------------------------------------------------------------------------
(* THE RULES speak only of the entries that B read.                        *)
Messages    == {e \in Range(got) : e.msg # 0}
Located     == {e \in Messages : e.off >= 0}
Releases(r) == {i \in DOMAIN got : got[i].buf = r /\ got[i].flag = "release"}

(* Slices lie inside the buffer and apart, and one sender's ascend.        *)
Slices ==
  /\ \A e \in Messages : e.fate = "ok" => e \in Located
  /\ \A e \in Located : e.off + e.len <= Size
  /\ \A e, f \in Located : e.buf = f.buf /\ e.msg # f.msg =>
       e.off + e.len <= f.off \/ (f.off + f.len <= e.off /\ e.msg \notin Before(f.msg))

(* A message is cut exactly if it is longer than its room.                 *)
Truncation == /\ \A e \in Located : e.fate = "truncated" <=> posts[e.msg].len > Size - e.off
              /\ \A e \in Messages : e.fate = "ok" <=> e.len = posts[e.msg].len

(* The one entry holds all that B needs in order to ask for it again.      *)
ErrorDetails == \A e \in Messages : e.fate = "truncated" =>
  /\ e.len + e.olen = posts[e.msg].len
  /\ Strict => e.src = posts[e.msg].from /\ e \in Located /\ e.off + e.len = Size

(* Different senders have no order, and libfabric has none at all.         *)
EntryOrder == Strict => \A i, j \in DOMAIN got :
  got[i].msg # 0 /\ got[j].msg \in Before(got[i].msg) => j < i

(* A buffer is released once, and by idle if it was canceled or is full.   *)
RoomAfter(r) == {Size - e.off - e.len : e \in {e \in Located : e.buf = r}}
Release == \A r \in Buffers :
  /\ \A i, j \in Releases(r) : i = j
  /\ IsIdle /\ (r \in canceled \/ \E room \in RoomAfter(r) : Full(room)) => Releases(r) # {}

(* One that could have taken any message is not released.                  *)
ReleaseCause == \A r \in Buffers \ canceled : Releases(r) # {} /\ Size >= Minimum =>
  \/ \E room \in RoomAfter(r), need \in {1, Minimum} \cup {p.len : p \in Range(posts)} : room - Gap < need
  \/ ~Strict /\ \E e \in Messages : e.buf = r /\ e.fate = "truncated"
  \/ ~Strict /\ \E p \in Range(posts) : p.len > Size

(* Whoever reads the release may post the buffer again at once, unless it  *)
(* came on one of libfabric's errors.                                      *)
ReleaseLast == \A r \in Buffers : \A i \in Releases(r) :
  Strict \/ got[i].fate = "ok" => \A j \in (i + 1)..Len(got) : got[j].buf # r

(* A canceled buffer comes back.                                           *)
BufferReturns == []<>(\A r \in canceled : Releases(r) # {})
=============================================================================
