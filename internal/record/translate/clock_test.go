package translate

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/record/hook"
)

var seeds = flag.Int("seeds", 300, "how many random jobs to translate")

// Rank 2 is slow by its own clock. Its message took the older receive, which alone lets rank 1's take the younger.
func TestAnEntryFollowsTheSendsThatTookOlderReceives(t *testing.T) {
	s := newScript(3, 0, hour, -hour)
	r, quick, slow := s.ranks[0], s.ranks[1], s.ranks[2]
	older, younger := r.recv(anyone, 0), r.recv(anyone, 0)
	slow.offset += 1e9
	large, small := slow.inject(0, 0, "large"), quick.inject(0, 0, "small")
	r.read(got(younger, small))
	r.read(got(older, large))
	s.expect(t)
}

func TestAnErrorFollowsTheCloseThatItShows(t *testing.T) {
	s, a, b := pair(hour)
	b.offset += 1e9
	b.bare(hook.FiClose, epObject)
	a.read(with(sent(a.send(1, 0, "x")), func(e *hook.Entry) { e.Err = 107 }))
	s.expect(t)

	s, a, b = pair(hour)
	a.read(with(sent(a.send(1, 0, "x")), func(e *hook.Entry) { e.Err = 107 }))
	b.read(got(b.recv(0, 1), a.inject(1, 1, "still alive")))
	b.inject(0, 0, "")
	assert.Contains(t, s.judge(t).rules, "error-cause")
}

func TestLevelsAreJudgedOnlyOnOneClock(t *testing.T) {
	script := func(offsets ...int64) *script {
		s, a, _ := pair(offsets...)
		send := a.send(1, 0, "x")
		send.Flags |= hook.FlagMatchComplete
		a.read(sent(send))
		return s
	}
	script().expect(t, "level")
	assert.Equal(t, []Omission{{"the level of a send", 1, otherClock}}, script(hour).expect(t).NotJudged)
}

func TestAShiftKeepsOverlaps(t *testing.T) {
	s, a, b := pair(hour)
	long := a.inject(1, 0, "long")
	b.offset += 1e9
	read := a.read(got(a.recv(1, 0), b.inject(0, 0, "x")))
	long.Thread, long.End = 2, read.End+5
	o := s.expect(t)
	for _, c := range o.of(history.Send) {
		if c.Endpoint == "rank 0" {
			assert.Equal(t, o.of(history.Read)[0].End+5, c.End)
			assert.Greater(t, c.End, int64(1e9))
		}
	}
}

// A fabric is a correct provider that delays messages and reorders entries, under ranks that post at random.
type fabric struct {
	*script
	*rand.Rand
	wires             map[[2]int][]message
	waiting           [][]message
	posted            [][]*hook.Post
	entries           [][]hook.Entry
	sendsRank, drifts bool
}

type message struct {
	*hook.Post
	from hook.Addr
}

func (m message) fits(recv *hook.Post) bool {
	return (recv.Addr == anyone || recv.Addr == m.from) && (m.Tag^recv.Tag)&^recv.Ignore == 0
}

func randomJob(seed uint64, steps int, offsets ...int64) *script {
	const ranks = 3
	f := &fabric{
		script: newScript(ranks, offsets...), Rand: rand.New(rand.NewPCG(seed, 0)), wires: map[[2]int][]message{},
		waiting: make([][]message, ranks), posted: make([][]*hook.Post, ranks), entries: make([][]hook.Entry, ranks),
		sendsRank: seed%2 == 0, drifts: len(offsets) > 0,
	}
	for range steps {
		i, peer := f.IntN(ranks), f.IntN(ranks)
		if f.drifts && f.IntN(8) == 0 {
			f.ranks[i].offset += f.Int64N(5000)
		}
		[]func(int, int){f.send, f.send, f.receive, f.receive, f.deliver, f.deliver, f.deliver, f.complete, f.complete, f.complete, f.peek}[f.IntN(11)](i, peer)
	}
	for i, r := range f.ranks {
		if r.read(f.entries[i]...); f.IntN(2) == 0 {
			r.bare(hook.FiClose, epObject)
		}
	}
	return f.script
}

func (f *fabric) send(i, to int) {
	text := fmt.Sprint(f.IntN(2))
	if !f.sendsRank {
		text += fmt.Sprint(i)
	}
	p := f.ranks[i].send(hook.Addr(to), f.Uint64N(2), text)
	if f.sendsRank {
		p.Flags, p.Data = p.Flags|hook.FlagRemoteCQData, uint64(i)
	}
	f.wires[[2]int{i, to}], f.entries[i] = append(f.wires[[2]int{i, to}], message{p, hook.Addr(i)}), append(f.entries[i], sent(p))
}

func (f *fabric) post(i, from int, flags hook.Flags) (p *hook.Post, found int) {
	p = f.ranks[i].recv([]hook.Addr{anyone, hook.Addr(from)}[f.IntN(2)], f.Uint64N(2))
	p.Flags, p.Ignore = p.Flags|flags, f.Uint64N(2)
	return p, slices.IndexFunc(f.waiting[i], func(m message) bool { return m.fits(p) })
}

func (f *fabric) receive(i, from int) {
	if p, found := f.post(i, from, 0); found < 0 {
		f.posted[i] = append(f.posted[i], p)
	} else {
		f.entries[i], f.waiting[i] = append(f.entries[i], got(p, f.waiting[i][found].Post)), slices.Delete(f.waiting[i], found, found+1)
	}
}

func (f *fabric) peek(i, from int) {
	if p, found := f.post(i, from, hook.FlagPeek); found < 0 {
		f.ranks[i].read(hook.Entry{Post: p.ID, Context: p.Context, Err: hook.ENoMsg})
	} else {
		f.ranks[i].read(got(p, f.waiting[i][found].Post))
	}
}

func (f *fabric) deliver(i, from int) {
	wire := f.wires[[2]int{from, i}]
	if len(wire) == 0 {
		return
	}
	f.wires[[2]int{from, i}] = wire[1:]
	if found := slices.IndexFunc(f.posted[i], wire[0].fits); found < 0 {
		f.waiting[i] = append(f.waiting[i], wire[0])
	} else {
		f.entries[i], f.posted[i] = append(f.entries[i], got(f.posted[i][found], wire[0].Post)), slices.Delete(f.posted[i], found, found+1)
	}
}

func (f *fabric) complete(i, _ int) {
	if len(f.entries[i]) > 0 {
		at := f.IntN(len(f.entries[i]))
		f.ranks[i].read(f.entries[i][at])
		f.entries[i] = slices.Delete(f.entries[i], at, at+1)
	}
}

func TestACorrectProviderRaisesNoAlarm(t *testing.T) {
	guessed, wrong := 0, 0
	for seed := range uint64(*seeds) {
		for _, offsets := range [][]int64{nil, {-hour, 1, hour}} {
			o := randomJob(seed, 120, offsets...).judge(t)
			require.Positive(t, o.Messages)
			if o.Guesses > 0 {
				guessed++
			}
			if o.Guesses > 0 && len(o.rules) > 0 {
				wrong++
				continue
			}
			require.Empty(t, o.result.Findings, "seed %d, clocks %v\n%s", seed, offsets, o.text)
		}
	}
	t.Logf("of %d jobs on three clocks, %d needed a guess, and in %d one was wrong", *seeds, guessed, wrong)
	assert.LessOrEqual(t, wrong, *seeds/1000)
}

func BenchmarkWrite(b *testing.B) {
	for name, offsets := range map[string][]int64{"one clock": nil, "two clocks": {hour}} {
		for _, rounds := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(name, "/", 3*rounds), func(b *testing.B) {
				s := newScript(2, offsets...)
				for i := range rounds {
					from, to := s.ranks[i%2], s.ranks[1-i%2]
					to.read(got(to.recv(anyone, 0), from.inject(hook.Addr(to.Rank), 0, fmt.Sprint(i))))
				}
				for b.Loop() {
					_, err := s.recording().Write(io.Discard, never)
					require.NoError(b, err)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(3*rounds*b.N), "ns/call")
			})
		}
	}
}
