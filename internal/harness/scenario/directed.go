package scenario

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Directed returns the scenarios aimed at particular rules, as far as the worker
// can run them. Each name is "family/variant". The families take turns, so that
// a run cut short has still met them all.
func Directed(hello worker.Hello) []Scenario {
	c := &catalogue{hello: hello, strict: hello.Profile == history.Strict, sizes: ladder(hello)}
	c.huge = []int{c.longest(16 << 20)}
	for _, kind := range []ofi.EndpointType{ofi.Connectionless, ofi.Connected} {
		c.limits = worker.Limits{Type: worker.EndpointType(kind), MinMultiRecv: 16}
		c.exchanges()
		c.unnamedPosts()
		c.levels()
		c.deliveries()
		c.truncations()
		c.multiReceives()
		c.matching()
		c.peeks()
		c.backlogs()
		c.crossings()
		c.cancels()
		c.credits()
		c.singleSlots()
		c.refusals()
		c.wakeUps()
		c.deaths()
		c.oneSided()
		c.reservations()
		if kind == ofi.Connected {
			c.shutdowns()
		} else {
			c.closes()
			c.mixedFilters()
			c.neighbours()
			c.soliloquies()
			c.tables()
		}
		// Connected endpoints move bytes as the others do, so a few sizes will do for them.
		if hello.Has(worker.FeatureRDM) {
			c.sizes = c.few()
		}
	}
	return c.interleaved()
}

// ladder returns message lengths on both sides of each protocol switch that the
// worker declares, and of those that providers commonly have.
func ladder(hello worker.Hello) []int {
	sizes := []int{0, 1, 60, 8 << 10, 16<<10 + 1, 64<<10 + 1, 256<<10 + 1, 1 << 20}
	for _, edge := range append([]int{hello.InjectSize, 4096}, hello.Sizes...) {
		sizes = append(sizes, edge, edge+1)
	}
	sizes = slices.DeleteFunc(sizes, func(n int) bool { return n > maxLen || hello.MaxLen > 0 && n > hello.MaxLen })
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

type catalogue struct {
	hello  worker.Hello
	strict bool
	limits worker.Limits
	// sizes is the ladder. No queue of a provider is expected to hold a huge message.
	sizes, huge []int

	families  []string
	scenarios map[string][]Scenario
}

func (c *catalogue) longest(n int) int {
	if c.hello.MaxLen > 0 {
		return min(n, c.hello.MaxLen)
	}
	return n
}

// few returns a length that is sent eagerly, and one that is not.
func (c *catalogue) few() []int { return []int{c.longest(8), c.longest(256<<10 + 1)} }

func (c *catalogue) connected() bool { return c.limits.Config().Type == ofi.Connected }

func (c *catalogue) add(family, variant string, steps ...Step) {
	c.addWith(c.limits, family, variant, steps...)
}

func (c *catalogue) addWith(limits worker.Limits, family, variant string, steps ...Step) {
	c.addScript(family, variant, script(limits, steps...))
}

func (c *catalogue) addScript(family, variant string, s Scenario) {
	s = s.taggedFor(c.hello)
	s.Name = fmt.Sprintf("%s/%v-%s", family, s.Endpoints[0].Config().Type, variant)
	// Lengths coincide when the worker's limit cuts them.
	repeated := slices.ContainsFunc(c.scenarios[family], func(other Scenario) bool { return other.Name == s.Name })
	if repeated || !s.runsOn(c.hello) || s.connected() && len(s.Endpoints) > 2 {
		return
	}
	if c.scenarios == nil {
		c.scenarios = map[string][]Scenario{}
	}
	if c.scenarios[family] == nil {
		c.families = append(c.families, family)
	}
	s.Seed = uint64(len(c.scenarios[family]))
	c.scenarios[family] = append(c.scenarios[family], s)
}

// addBothOrders adds the scenario with its receives posted before the messages are sent, and after they have come.
func (c *catalogue) addBothOrders(family, variant string, receives, sends []Step, then ...Step) {
	c.add(family, variant+"-expected", slices.Concat(receives, sends, then)...)
	c.add(family, variant+"-unexpected", slices.Concat(sends, []Step{pollAll()}, receives, then)...)
}

func (c *catalogue) interleaved() (all []Scenario) {
	for turn, more := 0, true; more; turn++ {
		more = false
		for _, family := range c.families {
			if turn < len(c.scenarios[family]) {
				all, more = append(all, c.scenarios[family][turn]), true
			}
		}
	}
	return all
}

func steps(list ...Step) []Step { return list }

func bytesLabel(n int) string { return fmt.Sprintf("%dB", n) }

var allLevels = []ofi.Level{
	ofi.LevelInject, ofi.LevelTransmit, ofi.LevelDelivery, ofi.LevelMatch, ofi.LevelPersistent, ofi.LevelCommit,
}
