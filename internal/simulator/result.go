package simulator

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// legal reports whether an action would break no rule on the provider. The application may break its own.
func (p *Provider) legal(a *calls.Action, about contract.Subject) bool {
	return p.model.Judge(a, about)&^contract.Misuses == 0
}

// allows applies the call if it is legal.
func (p *Provider) allows(call *calls.Action) bool {
	broken, _ := p.model.Apply(call, contract.Subject{}, contract.Misuses)
	return broken&^contract.Misuses == 0
}

// apply carries out an action that must be legal, and returns the post that it made, if any.
func (p *Provider) apply(a *calls.Action, about contract.Subject) contract.Handle {
	broken, made := p.model.Apply(a, about, contract.Misuses)
	if broken&^contract.Misuses != 0 {
		panic(fmt.Sprintf("sim: the contract forbids this %v: %s", a.Op, contract.Gravest(p.model.Breaches(a, about)).Story))
	}
	return made
}

// choose gives the call the first of these results that is legal, or else the
// last. It reports whether the call takes effect with it.
func (p *Provider) choose(call *calls.Action, results ...ofi.Errno) bool {
	for _, call.Result = range results {
		if p.legal(call, contract.Subject{}) {
			break
		}
	}
	return call.Op.TakesEffect(call.Result)
}

// decide applies the call with the first of these results that is legal.
func (p *Provider) decide(call *calls.Action, results ...ofi.Errno) error {
	p.choose(call, results...)
	p.act(call, contract.Subject{})
	return asError(call.Result)
}

// act applies a call of the application. One that changes something ends a lull.
func (p *Provider) act(call *calls.Action, about contract.Subject) contract.Handle {
	if call.Op.TakesEffect(call.Result) {
		p.lull = lull{}
		p.announce()
	}
	return p.apply(call, about)
}

func asError(result ofi.Errno) error {
	if result == ofi.OK {
		return nil
	}
	return result
}

func flagIf(on bool, flag calls.Flags) calls.Flags {
	if on {
		return flag
	}
	return 0
}

func setTag(a *calls.Action, tag ofi.Optional[uint64], ignore uint64) {
	if tag.Present {
		a.Tag, a.Ignore, a.Flags = tag.Value, ignore, a.Flags|calls.Tagged
	}
}

func setData(a *calls.Action, data ofi.Optional[uint64]) {
	if data.Present {
		a.Data, a.Flags = data.Value, a.Flags|calls.HasData
	}
}

func tagOf(a *calls.Action) ofi.Optional[uint64] {
	return ofi.Optional[uint64]{Value: a.Tag, Present: a.Is(calls.Tagged)}
}
