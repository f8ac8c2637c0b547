package modelcheck

import "runtime/debug"

// pacer keeps the garbage small beside large tables. By default the collector
// lets the heap double, which would double the cost of a state. The tables hold
// no pointers, so collecting more often costs little.
type pacer struct {
	engaged  bool
	original int
}

const (
	garbageAllowance = 48 << 20
	leastPercent     = 5
)

// follow sets the collector's pace, for the whole process, once the tables are large.
func (p *pacer) follow(tableBytes int64) {
	if tableBytes <= garbageAllowance {
		return
	}
	previous := debug.SetGCPercent(max(leastPercent, int(100*garbageAllowance/tableBytes)))
	if !p.engaged {
		p.engaged, p.original = true, previous
	}
}

func (p *pacer) restore() {
	if p.engaged {
		debug.SetGCPercent(p.original)
	}
}
