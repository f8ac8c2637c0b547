package simulator

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

func (e *endpoint) Cancel(context ofi.Context) error {
	return e.do(func() error {
		if !e.profile.PromptCancel && e.whim(RefuseCancel, e.habits.refuse) {
			return ofi.ErrAgain
		}
		holders := e.holders[context]
		if len(holders) == 0 || context == 0 && e.takes(MissCancel, e.habits.refuse) {
			return nil
		}
		hit, call := e.oneHolder(holders), e.call(calls.Cancel)
		var about contract.Subject
		if own := hit.common(); own.call.Op == calls.Recv {
			call.Context, about.Receive = own.call.Context, own.handle
		} else {
			call.Context, about.Message = own.call.Context, own.handle
		}
		e.act(call, about)
		hit.review()
		return nil
	})
}

func (e *endpoint) oneHolder(holders pool[transfer]) transfer {
	if e.steered() {
		return oldestFirst(holders)[e.pick(OtherHolder, len(holders))]
	}
	return oneOf(e.random, holders...).value
}

func (e *endpoint) holdContext(context ofi.Context, p *post) {
	holders := e.holders[context]
	holders.add(&p.holding)
	e.holders[context] = holders
}

func (e *endpoint) releaseContext(context ofi.Context, p *post) {
	if !p.holding.inPool() {
		return
	}
	holders := e.holders[context]
	if holders.remove(&p.holding); len(holders) > 0 {
		e.holders[context] = holders
	} else {
		delete(e.holders, context)
	}
}
