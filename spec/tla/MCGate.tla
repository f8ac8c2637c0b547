------------------------------- MODULE MCGate -------------------------------
(* Gate keeps the strict rules on regions, puts and counts.  They are      *)
(* stated anew here, since Regions has only one initiator, and no death.   *)
EXTENDS Gate

VARIABLE last  \* the name of the latest step

Named(step) == last' = step
View   == vars
MCSpec == Init /\ last = <<>> /\ [][Steps(Named)]_<<vars, last>> /\ Fairness

Posts     == UNION {{<<i, n>> : n \in DOMAIN a[i].posts} : i \in Peers}
KeyOf(p)  == a[p[1]].posts[p[2]].key
Pieces(p) == {<<p[1], p[2], k>> : k \in 1..a[p[1]].posts[p[2]].length}
Ended(as) == {p \in Posts : p[2] \in DOMAIN a[p[1]].entries /\ a[p[1]].entries[p[2]] = as}

(* b.final[r] is what region r held when it closed, or when B died.        *)
Seen(r) == IF r \in DOMAIN b.final THEN b.final[r] ELSE pages[r]

(* A piece goes to the region that its key names.  Once that has closed,   *)
(* its memory stands still, unless B no longer maps it.  So it does once B *)
(* has died, but for the pieces that had been admitted.                    *)
RegionGuard == \A r \in Keys : /\ \A piece \in pages[r] : KeyOf(piece) = r
                               /\ r \in DOMAIN b.final \ b.private => pages[r] \subseteq b.final[r] \cup b.admitted

(* Success means that every piece landed while B could still see it.       *)
PutLevel == \A p \in Ended("ok") : Pieces(p) \subseteq Seen(KeyOf(p))

(* A key works as long as its region is open and B lives.                  *)
RegionKey == (\A p \in Ended("denied") : KeyOf(p) <= b.shut) /\ (Ended("peer_gone") # {} => b.pc = "dead")

(* A region counts each put that succeeds, and none that fails or is yet   *)
(* to land.  If its initiator dies in between, it may go either way.       *)
Counter(r) == IF r \in DOMAIN b.counted THEN b.counted[r] ELSE table.count - b.base
Landed(r)  == {p \in Posts \ (Ended("denied") \cup Ended("peer_gone")) : KeyOf(p) = r /\ Pieces(p) \subseteq Seen(r)}
Counts     == \A r \in 1..b.opened : Counter(r) \in Cardinality(Landed(r) \cap Ended("ok"))..Cardinality(Landed(r))

(* Neither side waits for the other: close returns though an initiator has *)
(* stopped, and a put ends, if its initiator runs, whatever B does.        *)
CloseReturns == []<>(b.pc \notin {"wait", "sweep", "cut", "return"})
EveryPutEnds == \A i \in Peers : WF_vars(Runs(i, Silent)) => []<>(a[i].pc \in {"idle", "dead"})
=============================================================================
