--------------------------- MODULE ContractSizes ---------------------------
(***************************************************************************)
(* Arithmetic for Contract: sizes, ranges of sizes, and the layout of a    *)
(* multi-receive buffer.                                                   *)
(***************************************************************************)
EXTENDS Integers, Sequences

(***************************************************************************)
(* TLC's integers have 32 bits, and a length may need 41.  So a size is a  *)
(* pair <<high, low>> that stands for high * Base + low.                   *)
(***************************************************************************)
Base    == 1048576
Size(n) == <<n \div Base, n % Base>>
Zero    == Size(0)
One     == Size(1)
Huge    == <<4 * Base, 0>>

a (+) b     == <<a[1] + b[1] + ((a[2] + b[2]) \div Base), (a[2] + b[2]) % Base>>
a (-) b     == <<a[1] - b[1] + ((a[2] - b[2]) \div Base), (a[2] - b[2]) % Base>>
a \prec b   == a[1] < b[1] \/ (a[1] = b[1] /\ a[2] < b[2])
a \preceq b == ~(b \prec a)
Larger(a, b)  == IF a \prec b THEN b ELSE a
Smaller(a, b) == IF a \prec b THEN a ELSE b

(* A field that a line may leave out holds Absent.                         *)
Absent == <<>>

(***************************************************************************)
(* A range is all that is known of a size: it lies from lo to hi.          *)
(***************************************************************************)
Range(lo, hi) == [lo |-> lo, hi |-> hi]
Exactly(n)    == Range(n, n)
AtLeast(n)    == Range(n, Huge)
AtMost(n)     == Range(Zero, n)
Anything      == AtLeast(Zero)
Nothing       == Range(One, Zero)
IsEmpty(r)    == r.hi \prec r.lo
Both(r, s)    == Range(Larger(r.lo, s.lo), Smaller(r.hi, s.hi))
Sum(r, s)     == IF IsEmpty(r) \/ IsEmpty(s) THEN Nothing
                 ELSE Range(r.lo (+) s.lo, r.hi (+) s.hi)

(***************************************************************************)
(* A layout is a sequence of slices, each with a range for its start, its  *)
(* size and its end.  The provider picks the offsets unseen.  Trying every *)
(* one is hopeless, so each fact that comes to light narrows a range, and  *)
(* the layout must stay possible.                                          *)
(*                                                                         *)
(* End is where the first n slices can end, if each starts at most a gap   *)
(* after the one before.                                                   *)
(***************************************************************************)
RECURSIVE End(_, _, _)
End(layout, n, gap) ==
  IF n = 0 THEN Exactly(Zero)
  ELSE LET start == Both(layout[n].start, Sum(End(layout, n - 1, gap), AtMost(gap)))
       IN  Both(layout[n].end, Sum(start, layout[n].size))

Possible(layout, gap) == ~IsEmpty(End(layout, Len(layout), gap))

EndingIn(layout, range) == [layout EXCEPT ![Len(layout)].end = Both(@, range)]
=============================================================================
