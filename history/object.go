package history

import "github.com/ofispec/ofispec/ofi"

// object is a line as it stands in the file. Its op may come last, so which
// fields count is known only at the end.
type object struct {
	Call
	given    field
	profile  ProfileName
	config   ofi.Config
	to, from ofi.Addr
}

func (o *object) isHeader() bool { return !o.given.has(fOp) && o.given.has(fVersion|fProfile) }

// call keeps the fields that the op uses.
func (o *object) call() Call {
	c, legal := o.Call, o.Op.fields()
	if (o.given & legal).has(configFields) {
		c.Config = new(o.config)
	}
	if legal.has(fTo) {
		c.Peer = o.to
	} else if legal.has(fFrom) {
		c.Peer = o.from
	}
	if unused := o.given &^ legal; unused != 0 {
		c.clear(unused)
	}
	return c
}

func (c *Call) clear(fields field) {
	zeroIf(fields.has(fEp), &c.Endpoint)
	zeroIf(fields.has(fCtx), &c.Context)
	zeroIf(fields.has(fLen), &c.Len)
	zeroIf(fields.has(fMsg), &c.Msg)
	zeroIf(fields.has(fTag), &c.Tag)
	zeroIf(fields.has(fIgnore), &c.Ignore)
	zeroIf(fields.has(fLevel), &c.Level)
	zeroIf(fields.has(fInject), &c.Inject)
	zeroIf(fields.has(fQuiet), &c.Quiet)
	zeroIf(fields.has(fMulti), &c.Multi)
	zeroIf(fields.has(fPersistent), &c.Persistent)
	zeroIf(fields.has(fTry), &c.Try)
	zeroIf(fields.has(fTx|fRx), &c.Credits)
	zeroIf(fields.has(fEntries), &c.Entries)
	zeroIf(fields.has(fEvents), &c.Events)
	zeroIf(fields.has(fFound), &c.Found)
	zeroIf(fields.has(fMsgs), &c.Recovered)
}

func zeroIf[T any](condition bool, value *T) {
	if condition {
		*value = *new(T)
	}
}

// eachName visits every place where the call names an endpoint, its own first.
func (c *Call) eachName(visit func(*ofi.Addr)) {
	visitSet := func(name *ofi.Addr) {
		if *name != "" {
			visit(name)
		}
	}
	visitSet(&c.Endpoint)
	visitSet(&c.Peer)
	if c.Found != nil {
		visitSet(&c.Found.Source)
	}
	for i := range c.Entries {
		visitSet(&c.Entries[i].Source)
	}
	for i := range c.Events {
		visitSet(&c.Events[i].Peer)
	}
}

// refused says that the call returned, and had no effect.
func (c *Call) refused() bool {
	tookEffect := c.Result == ofi.OK ||
		c.Op == Close && c.Result == ofi.ErrTimeout ||
		(c.Op == Close || c.Op == Shutdown) && c.Result == ofi.ErrPendingSends
	return !tookEffect
}
