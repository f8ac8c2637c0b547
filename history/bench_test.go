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
