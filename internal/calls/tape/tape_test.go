package tape

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/internal/harness/workload"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tiny makes a short file behave as a huge one: it has many chunks, nearly all on disk.
func tiny(blockBytes int) Option {
	return func(o *codec.Options) { o.BlockBytes, o.SpillAfter = blockBytes, 100 }
}

func fixture(t testing.TB) string {
	text, err := os.ReadFile("../../../history/testdata/v1.jsonl")
	require.NoError(t, err)
	return string(text)
}

func written(t testing.TB, h *history.History) *bytes.Buffer {
	var file bytes.Buffer
	require.NoError(t, history.Write(&file, h))
	return &file
}

func traffic(calls, endpoints int) *history.History {
	return workload.Concurrent(workload.Shape{Calls: calls, Threads: max(8, endpoints), Endpoints: endpoints, Backlog: 64})
}

func collect(t testing.TB, tape *Tape) (all []calls.Action) {
	for batch, err := range tape.Actions() {
		assert.NoError(t, err)
		assert.Zero(t, batch[0].Part)
		all = append(all, batch...)
	}
	return all
}

// naive is what Actions promises, for a history that has lines.
func naive(h *history.History, names *calls.Names) (all []calls.Action) {
	named := map[history.MsgID]bool{}
	for _, c := range h.Calls {
		for _, msg := range c.Recovered {
			named[msg] = true
		}
		if c.Op == history.Commit && c.Msg != 0 {
			named[c.Msg] = true
		}
	}
	for i, c := range h.Calls {
		if !h.Timed {
			c.Start, c.End = int64(2*i), int64(2*i)
		}
		if all = Split(all, &c, names); c.Op == history.Send && !named[c.Msg] {
			all[len(all)-1].Flags |= calls.Forgettable
		}
	}
	slices.SortStableFunc(all, func(a, b calls.Action) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

func requireTapeOf(t *testing.T, h *history.History, tape *Tape) {
	require.Equal(t, len(h.Calls), tape.Calls())
	require.Equal(t, h.Profile, tape.Profile())
	require.Equal(t, slices.ContainsFunc(h.Calls, func(c history.Call) bool { return c.Op == history.Idle }), tape.HasIdle())
	want, got := naive(h, tape.Names().Clone()), collect(t, tape)
	require.Equal(t, len(want), len(got))
	require.Equal(t, len(want), tape.Len())
	for i := range want {
		require.Equal(t, want[i], got[i])
	}
	first, last := h.Calls[0], h.Calls[len(h.Calls)-1]
	quoted, err := tape.Lines([]int{last.Line, -1, first.Line})
	require.NoError(t, err)
	require.Equal(t, slices.CompactFunc([]history.Call{first, last}, func(a, b history.Call) bool { return a.Line == b.Line }), quoted)
}

func TestAnyOrderOfLines(t *testing.T) {
	for name, arrange := range map[string]func(h *history.History){
		"as recorded": func(*history.History) {},
		"by endpoint": func(h *history.History) {
			slices.SortStableFunc(h.Calls, func(a, b history.Call) int { return cmp.Compare(a.Endpoint, b.Endpoint) })
		},
		"shuffled, with ties": func(h *history.History) {
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(h.Calls), func(i, j int) { h.Calls[i], h.Calls[j] = h.Calls[j], h.Calls[i] })
			for i := range h.Calls {
				h.Calls[i].Start /= 1000
			}
		},
		"untimed": func(h *history.History) {
			h.Timed = false
			for i := range h.Calls {
				h.Calls[i].Start, h.Calls[i].End = 0, 0
			}
		},
		"a record longer than a cursor's buffer": func(h *history.History) { h.Calls[5000].Note = strings.Repeat("x", 50_000) },
	} {
		t.Run(name, func(t *testing.T) {
			h := traffic(10_000, 6)
			arrange(h)
			for i := range h.Calls {
				h.Calls[i].Line = 0
			}
			view, err := Of(h)
			require.NoError(t, err)
			parsed, _, err := history.Parse(written(t, h))
			require.NoError(t, err)
			requireTapeOf(t, parsed, view)

			read, _, err := Read(written(t, h), tiny(60_000))
			require.NoError(t, err)
			defer read.Close()
			requireTapeOf(t, parsed, read)

			var readers sync.WaitGroup
			for _, tape := range []*Tape{view, view, read, read} {
				readers.Go(func() {
					for range tape.Actions() {
						break
					}
					collect(t, tape)
				})
			}
			readers.Wait()
		})
	}
}

// FuzzRead holds a file that is read in many blocks to the same file read in one.
func FuzzRead(f *testing.F) {
	clean := fixture(f)
	for _, text := range []string{
		clean, clean + clean, clean[:len(clean)-9] + "\x00\x00", clean + `{"op":"fly"}`, clean + "{\ufffd",
		"[" + strings.ReplaceAll(clean, "\n", ",") + "]",
		strings.ReplaceAll(clean, "\n", "\r\n\ufeff"),
		strings.ReplaceAll(clean, "}\n", "} // {\n"),
		strings.ReplaceAll(clean, "{", "\n{"),
		strings.ReplaceAll(clean, `"len"`, `"x":`+"\n"+`{"op":"idle","start":1,"end":1},"len"`),
		strings.Replace(clean, "\n", "", 9),
		strings.ReplaceAll(clean, `"to":"B"`, `"to":"b"`),
	} {
		for _, size := range []uint8{0, 6, 100, 255} {
			f.Add(text, size)
		}
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		h, wantWarnings, wantErr := history.Parse(strings.NewReader(text))
		tape, warnings, err := Read(strings.NewReader(text), tiny(1+int(size)))
		if refusal, ok := errors.AsType[*history.Error](wantErr); ok {
			got, ok := errors.AsType[*history.Error](err)
			require.True(t, ok, "want %v, got %v", wantErr, err)
			// A message quotes no more of a line than its block held.
			cause := func(e *history.Error) string { return strings.SplitN(e.Cause, ` at "`, 2)[0] }
			require.Equal(t, []any{refusal.Line, refusal.Call, cause(refusal)}, []any{got.Line, got.Call, cause(got)})
		} else if wantErr != nil {
			return // broken gzip data, which may come after a refusal
		} else {
			require.NoError(t, err)
			defer tape.Close()
			requireTapeOf(t, h, tape)
			whole, err := tape.History()
			require.NoError(t, err)
			require.Equal(t, h, whole)
			part, err := tape.Excerpt([]int{h.Calls[len(h.Calls)/2].Line}, 1, func() bool { return false })
			require.NoError(t, err)
			require.NoError(t, part.Validate())
		}
		require.Equal(t, wantWarnings, warnings)
	})
}

func TestRepeatedMsgFarApart(t *testing.T) {
	h := traffic(5000, 4)
	first := slices.IndexFunc(h.Calls, func(c history.Call) bool { return c.Op == history.Send })
	h.Calls = append(h.Calls, h.Calls[first])
	_, _, err := Read(written(t, h), tiny(10_000))
	assert.EqualError(t, err, fmt.Sprintf("line %d: msg %d was already sent, on line %d", len(h.Calls)+1, h.Calls[first].Msg, first+2))
}

func TestStopAtAnyPoint(t *testing.T) {
	enough := errors.New("enough")
	for allowed := 0; ; allowed++ {
		asked := 0
		tape, _, err := Read(strings.NewReader(fixture(t)), tiny(200), StopWhen(func() error {
			if asked++; asked > allowed {
				return enough
			}
			return nil
		}))
		if asked <= allowed {
			require.NoError(t, err)
			require.Greater(t, asked, len(fixture(t))/200)
			collect(t, tape)
			require.NoError(t, tape.Close())
			return
		}
		require.ErrorIs(t, err, enough)
	}
}

func TestNoPlaceForATemporaryFile(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	tape, _, err := Read(strings.NewReader(fixture(t)), tiny(200))
	require.NoError(t, err)
	assert.NotEmpty(t, collect(t, tape))
}

func TestALostFileIsAnError(t *testing.T) {
	tape, _, err := Read(written(t, traffic(10_000, 4)), tiny(60_000))
	require.NoError(t, err)
	require.NoError(t, tape.Close())
	for _, err = range tape.Actions() { //nolint:revive // only the last matters
	}
	assert.ErrorIs(t, err, os.ErrClosed)
}

func BenchmarkMillion(b *testing.B) {
	file := written(b, traffic(1_000_000, 4)).Bytes()
	b.Run("Read", func(b *testing.B) {
		for b.Loop() {
			tape, _, err := Read(bytes.NewReader(file))
			require.NoError(b, err)
			tape.Close()
		}
	})
	b.Run("Actions", func(b *testing.B) {
		tape, _, err := Read(bytes.NewReader(file))
		require.NoError(b, err)
		defer tape.Close()
		for b.Loop() {
			for _, err := range tape.Actions() {
				require.NoError(b, err)
			}
		}
	})
}

func BenchmarkHundred(b *testing.B) {
	h := traffic(100, 2)
	for b.Loop() {
		tape, _ := Of(h)
		for range tape.Actions() { //nolint:revive // the loop is what is measured
		}
	}
}
