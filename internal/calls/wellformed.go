package calls

import (
	"cmp"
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
	EntryErrs = []ofi.Errno{ofi.OK, ofi.ErrTruncated, ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO}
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
	case !c.Op.info().global && c.Endpoint == "":
		return fmt.Errorf(`%s has no "ep"`, c.Op)
	case len(c.Endpoint) > MaxNameBytes:
		return fmt.Errorf("the name %s is longer than the limit of %d bytes", Quote(c.Endpoint), MaxNameBytes)
	}
	return cmp.Or(c.checkResult(), c.checkTimes(timed), c.CheckSizes(), c.checkAnswers())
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
	err := cmp.Or(checkSize(FieldLen, c.Len), checkSize(FieldTx, c.Credits.Tx.Value), checkSize(FieldRx, c.Credits.Rx.Value))
	if c.Found != nil {
		err = cmp.Or(err, checkSize(FieldLen, c.Found.Len))
	}
	if cfg := c.Config; cfg != nil {
		if cfg.Type > ofi.Connected {
			return fmt.Errorf("unknown type %s", cfg.Type)
		}
		err = cmp.Or(err, checkSize(FieldTxSize, cfg.TxSize), checkSize(FieldRxSize, cfg.RxSize),
			checkSize(FieldInjectSize, cfg.InjectSize), checkSize(FieldMinMultiRecv, cfg.MinMultiRecv),
			checkSize(FieldMaxLen, cfg.MaxLen), checkSize(FieldMaxPeers, cfg.MaxPeers))
	}
	return err
}

func checkSize(f Field, n int) error {
	if uint64(n) > MaxLen {
		return fmt.Errorf("%s %d is not between 0 and the limit of %d", f, n, int64(MaxLen))
	}
	return nil
}

func (c *Call) checkAnswers() error {
	for i := range c.Entries {
		e := &c.Entries[i]
		switch {
		case e.Kind > ofi.EntryRelease:
			return fmt.Errorf("unknown entry kind %s", e.Kind)
		case !slices.Contains(EntryErrs, e.Err):
			return fmt.Errorf("%s is not the err of any entry; use io for another failure", e.Err.String())
		}
		if err := cmp.Or(checkSize(FieldLen, e.Len), checkSize(FieldOlen, e.Overflow), checkSize(FieldOff, e.Offset.Value)); err != nil {
			return err
		}
	}
	for _, e := range c.Events {
		if e.Kind > ofi.EventError {
			return fmt.Errorf("unknown event kind %s", e.Kind)
		}
	}
	if slices.Contains(c.Recovered, 0) {
		return errors.New(`"msgs" holds 0, which names no message`)
	}
	return nil
}
