package calls

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// The errors that a history can hold. Any other is written as [ofi.ErrIO].
var (
	Results = []ofi.Errno{
		ofi.OK, ofi.ErrAgain, ofi.ErrClosed, ofi.ErrInvalid, ofi.ErrUnsupported, ofi.ErrPeerGone,
		ofi.ErrTimeout, ofi.ErrPendingSends, ofi.ErrIO,
	}
	EntryErrs = []ofi.Errno{ofi.OK, ofi.ErrTruncated, ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO, ofi.ErrDenied}
)

// WellFormed checks what can be told from one call alone.
func (c *Call) WellFormed(timed bool) error {
	switch {
	case !c.Op.Known():
		return fmt.Errorf("unknown op %s", c.Op)
	case c.Level > ofi.LevelCommit:
		return fmt.Errorf("unknown level %s", c.Level)
	case c.Op.info().global && c.Endpoint != "":
		return fmt.Errorf("%s belongs to no endpoint", c.Op)
	case c.Queue != "" && (c.Op != Read || c.Endpoint != ""):
		return errors.New(`only a read has a "cq", and then in place of its "ep"`)
	case c.Op.Required().Has(FieldAV) != (c.AV != ""), c.AV != "" && c.Peer == "":
		return errors.New(`insert and remove, and no other call, name an "av" and a "peer"`)
	case c.Domain != "" && (!c.Op.onDomain() || c.Endpoint != ""):
		return errors.New(`only a call on a region or a counter has a "domain", and then in place of its "ep"`)
	case !c.Op.info().global && c.Endpoint == "" && c.Queue == "" && c.Domain == "":
		return fmt.Errorf(`%s has no "ep"`, c.Op)
	case c.Reserved && c.Multi:
		return errors.New("a reserved receive takes one message, so it cannot be multi")
	case c.Index.Value > MaxLen:
		return fmt.Errorf("index %d is above the limit of %d", c.Index.Value, int64(MaxLen))
	case len(c.Endpoint) > MaxNameBytes:
		return fmt.Errorf("the name %s is longer than the limit of %d bytes", Quote(c.Endpoint), MaxNameBytes)
	}
	if err := c.checkResult(); err != nil {
		return err
	} else if err := c.checkTimes(timed); err != nil {
		return err
	} else if err := c.CheckSizes(); err != nil {
		return err
	} else if err := c.checkOneSided(); err != nil {
		return err
	}
	return c.checkAnswers()
}

func (c *Call) checkResult() error {
	answered := len(c.Entries) > 0 || len(c.Events) > 0 || len(c.Recovered) > 0 || c.Found != nil
	succeeded := c.Result == ofi.OK && !c.Unreturned
	switch {
	case !slices.Contains(Results, c.Result):
		return fmt.Errorf("%s is not the result of any call; use io for another failure", c.Result.String())
	case c.Unreturned && c.Result != ofi.OK:
		return errors.New("a call that never returned has no result")
	case !succeeded && c.Op.info().certain:
		return fmt.Errorf("%s is an observation, and has no result but ok", c.Op)
	case !succeeded && answered:
		return fmt.Errorf("this %s has an answer, so its result must be ok", c.Op)
	case succeeded && c.Op == Peek && c.Found == nil:
		return errors.New(`peek has no "found"; if it found nothing, its result is "again"`)
	case succeeded && c.Op == Commit && c.Msg == 0:
		return errors.New(`commit has no "msg"`)
	}
	return nil
}

func (c *Call) checkTimes(timed bool) error {
	switch {
	case !timed:
	case c.Start < 0 || c.Start > MaxTime || c.End > MaxTime:
		return fmt.Errorf("times must lie between 0 and %d", int64(MaxTime))
	case !c.Unreturned && c.End < c.Start:
		return fmt.Errorf("end %d is before start %d", c.End, c.Start)
	}
	return nil
}

// CheckSizes checks that the format can hold the lengths and counts that the caller gave.
func (c *Call) CheckSizes() error {
	var s sizes
	s.check(FieldLen, c.Len)
	s.check(FieldTx, c.Credits.Tx.Value)
	s.check(FieldRx, c.Credits.Rx.Value)
	if c.Found != nil {
		s.check(FieldLen, c.Found.Len)
	}
	if b := c.Binding; b != nil && b.Format > FormatTagged {
		return fmt.Errorf("unknown cq_format %s", b.Format)
	} else if b != nil && uint(b.DataBytes()) > MaxDataSize {
		return fmt.Errorf("data_size %d is not between 0 and %d", b.DataBytes(), MaxDataSize)
	} else if b != nil && min(b.Limits.RAW, b.Limits.WAR, b.Limits.WAW) < 0 {
		return errors.New("the limit of an ordering bit is negative")
	}
	if cfg := c.Config; cfg != nil {
		if cfg.Type > ofi.Connected {
			return fmt.Errorf("unknown type %s", cfg.Type)
		}
		s.check(FieldTxSize, cfg.TxSize)
		s.check(FieldRxSize, cfg.RxSize)
		s.check(FieldInjectSize, cfg.InjectSize)
		s.check(FieldMinMultiRecv, cfg.MinMultiRecv)
		s.check(FieldMaxLen, cfg.MaxLen)
		s.check(FieldMaxPeers, cfg.MaxPeers)
	}
	return s.err()
}

// sizes remembers the first size that is out of range.
type sizes struct {
	field Field
	value int
}

func (s *sizes) check(f Field, n int) {
	if uint64(n) > MaxLen && s.field == 0 {
		*s = sizes{f, n}
	}
}

func (s *sizes) err() error {
	if s.field == 0 {
		return nil
	}
	return fmt.Errorf("%s %d is not between 0 and the limit of %d", s.field, s.value, int64(MaxLen))
}

func (c *Call) checkAnswers() error {
	var s sizes
	for i := range c.Entries {
		e := &c.Entries[i]
		switch {
		case e.Kind > ofi.EntryNotice:
			return fmt.Errorf("unknown entry kind %s", e.Kind)
		case e.Endpoint != "" && c.Queue == "":
			return errors.New(`an entry has an "ep" only where its read has a "cq"`)
		case !slices.Contains(EntryErrs, e.Err):
			return fmt.Errorf("%s is not the err of any entry; use io for another failure", e.Err.String())
		case e.Content != nil:
			// An entry need not repeat its get's length.
			if err := e.Content.check(min(MaxLen, math.MaxInt)); err != nil {
				return err
			}
		}
		s.check(FieldLen, e.Len)
		s.check(FieldOlen, e.Overflow)
		s.check(FieldOff, e.Offset.Value)
	}
	for _, e := range c.Events {
		if e.Kind > ofi.EventError {
			return fmt.Errorf("unknown event kind %s", e.Kind)
		}
	}
	if slices.Contains(c.Recovered, 0) {
		return errors.New(`"msgs" holds 0, which names no message`)
	}
	return s.err()
}

func (c *Call) checkOneSided() error {
	x := c.OneSided
	if x == nil {
		if c.Op.Required().Meets(OneSidedFields) {
			return fmt.Errorf("%s has none of its fields", c.Op)
		}
		return nil
	}
	sum := 0
	for _, part := range x.Parts {
		if sum += part.Len; uint64(part.Len) > MaxLen || uint64(sum) > MaxLen {
			return fmt.Errorf("the lengths of the parts are not between 0 and the limit of %d", int64(MaxLen))
		}
	}
	other := x.Fn == ofi.OtherAtomic || x.Fn == ofi.OtherFetch
	switch required := c.Op.Required(); {
	case !c.Op.Fields().Meets(OneSidedFields):
		return fmt.Errorf("%s names no memory and no counter", c.Op)
	case required.Has(FieldMR) && x.Region == "":
		return fmt.Errorf("%s has no %q", c.Op, FieldMR)
	case required.Has(FieldCounter) && x.Counter == "":
		return fmt.Errorf("%s has no %q", c.Op, FieldCounter)
	case required.Has(FieldValue) && !x.Value.Present:
		return fmt.Errorf("%s has no %q", c.Op, FieldValue)
	case c.Op.Class() == Post && x.At.Present && x.Region == "":
		return fmt.Errorf("this %s has a %q and no %q", c.Op, FieldLocalAt, FieldLocalMR)
	case len(x.Parts) > 0 && sum != c.Len:
		return fmt.Errorf("len %d is not the sum of the parts, %d", c.Len, sum)
	case len(x.Parts) > 0 && x.Remote != ofi.Remote{}:
		return fmt.Errorf("this %s has %q, so it has no key and addr of its own", c.Op, FieldParts)
	case x.Fn > ofi.OtherFetch:
		return fmt.Errorf("unknown fn %s", x.Fn)
	case c.Op == Atomic && !other && c.Len != WordSize:
		return fmt.Errorf("%s acts on %d bytes, not %d; for any other type write %s or %s", x.Fn, WordSize, c.Len, ofi.OtherAtomic, ofi.OtherFetch)
	case c.Op.onDomain() && uint64(c.Len) > math.MaxUint64-max(x.Remote.Addr, x.At.Value):
		return fmt.Errorf("this %s passes the highest address", c.Op)
	}
	return x.Content.check(c.Len)
}

func (c *Content) check(size int) error {
	if c.Word.Present && len(c.Bytes) > 0 || (c.Word.Present || len(c.Bytes) > 0) && len(c.Samples) > 0 {
		return fmt.Errorf("give only one of %q, %q and %q", FieldBytes, FieldWord, FieldSamples)
	}
	if len(c.Bytes) > max(size, 1) {
		return fmt.Errorf("%q holds %d bytes, and len is %d", FieldBytes, len(c.Bytes), size)
	}
	end := 0
	for _, s := range c.Samples {
		if s.Offset < end {
			return fmt.Errorf("the sample at %d overlaps another, or is out of order", s.Offset)
		}
		if end = s.Offset + len(s.Bytes); s.Offset > size || end > size {
			return fmt.Errorf("the sample at %d passes the end of the range, at %d", s.Offset, size)
		}
	}
	return nil
}
