package history_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// millionLines writes a timed history in which every message is sent, received and read at both ends.
func millionLines(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "million.jsonl")
	f, err := os.Create(path)
	require.NoError(b, err)
	defer f.Close()
	out := bufio.NewWriter(f)
	_, _ = out.WriteString(file(openA+`,'start':0,'end':1`, openB+`,'start':0,'end':1`))
	for m := 1; m <= 250_000; m++ {
		for i, call := range []string{
			`"op":"recv","ep":"B","ctx":%[1]d,"len":64`,
			`"op":"send","ep":"A","to":"B","ctx":%[1]d,"len":64,"msg":%[1]d,"level":"delivery"`,
			`"op":"read","ep":"B","entries":[{"kind":"recv","ctx":%[1]d,"len":64,"src":"A","msg":%[1]d}]`,
			`"op":"read","ep":"A","entries":[{"kind":"send","ctx":%[1]d}]`,
		} {
			start := int64(1e12) + int64(400*m+100*i)
			fmt.Fprintf(out, "{"+call+`,"start":%[2]d,"end":%[3]d,"thread":"t%[4]d"}`+"\n", m, start, start+150, i)
		}
	}
	require.NoError(b, out.Flush())
	return path
}

func BenchmarkMillionLines(b *testing.B) {
	path := millionLines(b)
	run := func(name string, read func(*os.File) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f, err := os.Open(path)
				require.NoError(b, err)
				require.NoError(b, read(f))
				f.Close()
			}
		})
	}
	run("Parse", func(f *os.File) error {
		_, _, err := history.Parse(f)
		return err
	})
	// The peer does less: it keeps nothing and validates nothing.
	run("encoding-json", func(f *os.File) (err error) {
		for lines := bufio.NewScanner(f); err == nil && lines.Scan(); {
			var line struct {
				Op, Ep, To, Level, Thread string
				Ctx, Len, Msg, Start, End int64
				Entries                   []struct {
					Kind, Src     string
					Ctx, Len, Msg int64
				}
			}
			err = json.Unmarshal(lines.Bytes(), &line)
		}
		return err
	})
}

// BenchmarkOneContext posts and cancels receives that all share a context. Its time for each should not grow with their number.
func BenchmarkOneContext(b *testing.B) {
	provider, err := impl.New(impl.Options{})
	if err != nil {
		b.Skip(err)
	}
	for _, depth := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			for b.Loop() {
				recorder, err := history.NewRecorder(provider, b.TempDir())
				require.NoError(b, err)
				ep, err := recorder.Open("one-context", ofi.Config{RxSize: depth})
				require.NoError(b, err)
				for range depth {
					require.NoError(b, ep.Recv(make([]byte, 8), ofi.Recv{Context: 1}))
				}
				for range depth {
					require.NoError(b, ep.Cancel(1))
					n, err := ep.Poll(make([]ofi.Entry, 1))
					require.NoError(b, err)
					require.Equal(b, 1, n)
				}
				require.NoError(b, recorder.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*depth), "ns/post")
		})
	}
}
