package store

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Packer gathers consecutive calls into a chunk for a [Spool]. Packers share
// nothing, so several can work on one file at once. The zero value is ready for use.
type Packer struct {
	// names outlives each chunk, so that a chunk costs the same with any number of endpoints.
	names   *localNames
	records []byte
	keys    []key
	opens   []opening
	counts  opCounts
	// firstLine and lastLine are those of the calls, counted from wherever the caller likes.
	firstLine, lastLine int

	actions []calls.Action
	room    calls.Room
	spare   []byte
}

// localNames numbers endpoints as one packer met them.
type localNames struct {
	calls.Names
	// shared translates them to the spool's own, once it is sealed.
	shared []calls.Name
}

type opening struct {
	addr    ofi.Addr
	refused bool
}

// opCounts is indexed by op, and has room for any member of a calls.OpSet.
type opCounts [64]int

// Len returns the number of calls in the chunk.
func (p *Packer) Len() int { return len(p.keys) }

// Add takes a call that is well formed, and lies on a later line than the last.
func (p *Packer) Add(c *calls.Call) {
	if p.names == nil {
		p.names = new(localNames)
	}
	if p.lastLine = c.Line; len(p.keys) == 0 {
		p.firstLine = c.Line
	}
	if c.Op == calls.Open {
		p.opens = append(p.opens, opening{c.Endpoint, c.Refused()})
	}
	if b := c.Binding; b != nil { // so that none is taken for a misspelled endpoint
		for _, object := range []string{b.AV, b.TxQueue, b.RxQueue, b.Domain} {
			p.opens = append(p.opens, opening{addr: ofi.Addr(object)})
		}
	}
	p.counts[c.Op]++
	p.keys = append(p.keys, key{c.Start, len(p.records)})
	p.room = p.room[:0]
	p.actions = c.SplitIn(&p.room, p.actions[:0], &p.names.Names)
	p.records = pack(p.records, len(p.keys)-1, c, p.actions)
	if len(p.actions) > BatchSize {
		p.actions, p.room = nil, nil // one read can hold many megabytes
	}
}

// Sort ends the chunk, and puts it in order of start.
func (p *Packer) Sort() {
	if !sortKeys(p.keys) {
		return
	}
	sorted := p.spare[:0]
	for _, k := range p.keys {
		r := record(p.records[k.at:])
		sorted = append(sorted, r[:r.size()]...)
	}
	p.records, p.spare = sorted, p.records
}

// Reset starts another chunk.
func (p *Packer) Reset() {
	p.records, p.keys, p.opens, p.counts = p.records[:0], p.keys[:0], p.opens[:0], opCounts{}
}
