package calls

import (
	"errors"
	"fmt"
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
	case !c.Op.info().global && c.Endpoint == "" && c.Queue == "":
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
