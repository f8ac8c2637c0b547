package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// recording is the journals of one run, on their way to becoming a history.
type recording struct {
	// cutoff is when reading began. Journals are read one after another, so
	// only what happened before it is sure to be complete.
	cutoff                     int64
	profile, provider, version string
	records                    []*record
	// handedBack says, for each send whose buffer was looked at again, what was found.
	handedBack map[*record]remark
	givenUp    map[ofi.Addr]int64

	opens, crashes, closes, connects map[ofi.Addr]*calls.Call
}

func merge(dir string) (*calls.History, error) {
	r := recording{
		cutoff: now(), handedBack: map[*record]remark{}, givenUp: map[ofi.Addr]int64{},
		opens: map[ofi.Addr]*calls.Call{}, crashes: map[ofi.Addr]*calls.Call{}, closes: map[ofi.Addr]*calls.Call{}, connects: map[ofi.Addr]*calls.Call{},
	}
	if err := r.load(dir); err != nil {
		return nil, err
	}
	r.sort()
	r.joinConnects()
	r.records = slices.DeleteFunc(r.records, r.inexpressible)
	r.identify()
	r.doubtPuts()
	r.addTouches()
	r.sort()

	h := &calls.History{Profile: r.profile, Provider: r.provider, Version: r.version, Timed: true, Calls: make([]calls.Call, len(r.records))}
	for i, rec := range r.records {
		c, origin := *rec.Call, r.records[0].Call.Start
		c.Line, c.Start, c.End = i+2, c.Start-origin, max(0, c.End-origin)
		h.Calls[i] = c
	}
	return h, nil
}

func (r *recording) sort() {
	slices.SortStableFunc(r.records, func(a, b *record) int { return cmp.Compare(a.Call.Start, b.Call.Start) })
}

func (r *recording) load(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var deaths []*calls.Call
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), logSuffix) {
			continue
		} else if !strings.HasPrefix(file.Name(), clockName+"-") {
			return errors.New("its processes share no clock; recording from several needs Linux")
		}
		records, live, err := readJournal(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		if err := r.adoptHeader(records); err != nil {
			return err
		}
		if !live {
			deaths = append(deaths, possibleDeaths(records)...)
		}
		r.add(records)
	}
	for _, crash := range deaths {
		if name := crash.Endpoint; r.opens[name] != nil && r.crashes[name] == nil && r.closes[name] == nil {
			r.addCall(&record{Call: crash})
		}
	}
	return nil
}

// adoptHeader takes the profile that a journal named last, if it named any, and the first provider and version.
func (r *recording) adoptHeader(journal []*record) error {
	var named string
	for _, rec := range journal {
		named, r.provider, r.version = cmp.Or(rec.Profile, named), cmp.Or(r.provider, rec.Provider), cmp.Or(r.version, rec.Version)
	}
	if named != "" && r.profile != "" && named != r.profile {
		return fmt.Errorf("one recorder names the profile %s, and another %s", min(named, r.profile), max(named, r.profile))
	}
	r.profile = cmp.Or(named, r.profile)
	return nil
}

// possibleDeaths returns a crash for each endpoint of a journal whose writer has gone.
func possibleDeaths(records []*record) (crashes []*calls.Call) {
	var lastSign int64
	for _, rec := range records {
		if c := rec.Call; c != nil {
			lastSign = max(lastSign, c.Start, c.End)
			if c.Op == calls.Open {
				crashes = append(crashes, &calls.Call{Op: calls.Crash, Endpoint: c.Endpoint, Note: "its process ended with the endpoint open"})
			}
		}
	}
	for _, crash := range crashes {
		crash.Start, crash.End = lastSign, now()
	}
	return crashes
}

func (r *recording) add(journal []*record) {
	subjects := map[uint64]*record{}
	for _, rec := range journal {
		c := rec.Call
		if c == nil || c.Start > r.cutoff {
			continue
		}
		switch {
		case c.Op == calls.Crash && c.Unreturned:
			c.Unreturned, c.End = false, now()
		case c.Op == calls.Store && (c.Unreturned || c.End > r.cutoff):
			c.Unreturned, c.End, c.OneSided.Content = false, r.cutoff, calls.Content{}
		case c.Op != calls.Crash && c.End > r.cutoff:
			rec.neverReturned()
		}
		if c.Op == calls.Send || c.Op == calls.Put || c.Op == calls.Register {
			subjects[rec.ID] = rec
		}
		r.addCall(rec)
	}
	for _, rec := range journal {
		switch remark := rec.Remark; {
		case remark == nil:
		case remark.Kind == storeGivenUp:
			r.givenUp[remark.Endpoint] = min(remark.At, cmp.Or(r.givenUp[remark.Endpoint], remark.At))
		case subjects[remark.Subject] == nil:
		case remark.Kind == regionShared:
			subjects[remark.Subject].Call.OneSided.Unwatched = true
		default:
			r.handedBack[subjects[remark.Subject]] = *remark
		}
	}
}

func (r *recording) addCall(rec *record) {
	r.records = append(r.records, rec)
	switch c := rec.Call; {
	case c.Op == calls.Open:
		r.opens[c.Endpoint] = c
	case c.Op == calls.Close && !c.Unreturned && !c.Refused():
		r.closes[c.Endpoint] = c
	case c.Op == calls.Crash && (r.crashes[c.Endpoint] == nil || c.End < r.crashes[c.Endpoint].End):
		r.crashes[c.Endpoint] = c
	}
}

func (r *record) neverReturned() {
	c := r.Call
	c.Unreturned, c.Result, c.End = true, ofi.OK, 0
	c.Entries, c.Events, c.Found, r.Sightings = nil, nil, nil, nil
	switch c.Op {
	case calls.Credits:
		c.Credits = ofi.Credits{}
	case calls.Count:
		c.OneSided = &calls.OneSided{Counter: c.OneSided.Counter}
	}
}

// joinConnects picks, among the attempts and accepts, the one line that stands for each connection.
func (r *recording) joinConnects() {
	accepts := map[[2]ofi.Addr]*calls.Call{}
	var attempts []*calls.Call
	for _, rec := range slices.Backward(r.records) {
		if c := rec.Call; c.Op == calls.Connect && !rec.Accepted {
			attempts = append(attempts, c)
		} else if c.Op == calls.Connect && c.Result == ofi.OK && !c.Unreturned {
			accepts[[2]ofi.Addr{c.Peer, c.Endpoint}] = c
		}
	}
	join := func(stands func(*calls.Call) bool) {
		for _, c := range attempts {
			if r.connects[c.Endpoint] == nil && r.connects[c.Peer] == nil && stands(c) {
				r.connects[c.Endpoint], r.connects[c.Peer] = c, c
			}
		}
	}
	join(func(c *calls.Call) bool { return c.Result == ofi.OK && !c.Unreturned })
	join(func(c *calls.Call) bool { // the connector died or gave up, but too late
		accept := accepts[[2]ofi.Addr{c.Endpoint, c.Peer}]
		if accept == nil || accept.End < c.Start {
			return false
		}
		c.Result, c.Unreturned, c.End = ofi.OK, false, accept.End
		return true
	})
	join(func(c *calls.Call) bool {
		return c.Unreturned && r.isConnectedType(c.Endpoint) && r.isConnectedType(c.Peer)
	})
}

func (r *recording) isConnectedType(name ofi.Addr) bool {
	open := r.opens[name]
	return open != nil && open.Config.Type == ofi.Connected
}

// inexpressible picks the calls that did nothing, for a reason that the format
// has no words for. The checker would take them for faults.
func (r *recording) inexpressible(rec *record) bool {
	c := rec.Call
	if crash := r.crashes[c.Endpoint]; crash != nil && !c.Op.Observed() {
		// A simulated crash leaves the caller running.
		if c.Start > crash.End {
			return true
		} else if c.Result != ofi.OK && c.End >= crash.Start {
			rec.neverReturned()
		}
	}
	switch {
	case c.Op == calls.Connect:
		return r.connects[c.Endpoint] != c
	case c.Op == calls.Recover:
		return !r.canJudgeRecovery(c)
	case c.Op == calls.Touch || c.Op == calls.Look || c.Op == calls.Store:
		return c.Unreturned || r.crashes[c.Endpoint] != nil && c.Start > r.crashes[c.Endpoint].End
	case c.Op == calls.Idle || c.Op == calls.Register:
		return c.Unreturned
	case c.Unreturned:
		return c.Peer != "" && r.opens[c.Peer] == nil || c.Op.Class() == calls.Post && c.Op != calls.Recv && r.isConnectedType(c.Endpoint) && r.connects[c.Endpoint] == nil
	case !c.Refused():
		return false
	}
	return c.Peer != "" && !isOver(r.opens[c.Peer], c.Start) ||
		r.isConnectedType(c.Endpoint) && !isOver(r.connects[c.Endpoint], c.Start) ||
		c.Persistent && c.Result == ofi.ErrInvalid // not in persistent memory
}

func isOver(c *calls.Call, at int64) bool { return c != nil && !c.Unreturned && c.End < at }

func (r *recording) canJudgeRecovery(c *calls.Call) bool {
	if at, ok := r.givenUp[c.Endpoint]; ok && at <= c.End || c.Unreturned || c.Refused() {
		return false
	}
	began := func(end *calls.Call) bool { return end != nil && end.Start <= c.End }
	return began(r.crashes[c.Endpoint]) || began(r.closes[c.Endpoint])
}

// doubtPuts leaves out the content of each put whose buffer may have changed before it was read.
func (r *recording) doubtPuts() {
	for _, rec := range r.records {
		if c := rec.Call; c.Op == calls.Put && !c.Inject && !c.Refused() && r.handedBack[rec].Kind != sendIntact {
			c.OneSided.Content = calls.Content{}
		}
	}
}

// addTouches writes a touch right after each send or put whose buffer came back changed.
func (r *recording) addTouches() {
	for _, rec := range r.records {
		c := rec.Call
		if r.handedBack[rec].Kind != sendChanged || c.Unreturned || isOver(r.crashes[c.Endpoint], c.End+1) {
			continue
		}
		r.records = append(r.records, &record{Call: &calls.Call{
			Op: calls.Touch, Endpoint: c.Endpoint, Context: c.Context, Start: c.End + 1, End: c.End + 1,
			Note: "the buffer changed at some time while it was posted",
		}})
	}
}
