package hook

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readAll(b []byte) (*Log, []Record, error) {
	l, err := NewLog("whole"+Extension, bytes.NewReader(b))
	if err != nil {
		return nil, nil, err
	}
	var records []Record
	for r, err := range l.Records() {
		if err != nil {
			return l, records, err
		}
		records = append(records, r)
	}
	return l, records, nil
}

// Where the header has its version and its counts of bytes.
const versionAt, flushedAt, committedAt = 8, 56, 64

// fixture is a log of version 1, which every later release must read. It is of the scenario "sample" in testdata/scenarios.c.
func fixture(t testing.TB) []byte { return stored(t, "v1") }

func stored(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".ofilog.gz")
	require.NoError(t, err)
	defer file.Close()
	z, err := gzip.NewReader(file)
	require.NoError(t, err)
	b, err := io.ReadAll(z)
	require.NoError(t, err)
	return b
}

// stream returns the packed records of a log that has flushed none.
func stream(log []byte) []byte {
	return log[bufferAt:][:binary.LittleEndian.Uint64(log[committedAt:])]
}

// withStream returns a log of these packed records, of which the first `flushed` bytes have left the buffer.
func withStream(log, records []byte, flushed int) []byte {
	b := slices.Concat(log[:streamAt], records[:flushed])
	copy(b[bufferAt:streamAt], records[flushed:])
	binary.LittleEndian.PutUint64(b[flushedAt:], uint64(flushed))
	binary.LittleEndian.PutUint64(b[committedAt:], uint64(len(records)))
	return b
}

func TestVersion1(t *testing.T) { requireRecords(t, "v1") }

// That of version 2 is of testdata/standin.c, with no fault.
func TestVersion2(t *testing.T) { requireRecords(t, "v2") }

func requireRecords(t *testing.T, name string) {
	t.Helper()
	l, records, err := readAll(stored(t, name))
	require.NoError(t, err)
	var got strings.Builder
	fmt.Fprintf(&got, "%+v\n", l.Process)
	for _, r := range records {
		var frames []Frame
		if c := r.Base(); c.Stack != nil {
			frames, c.Stack = c.Stack.Frames, nil
		}
		if p, ok := r.(*Post); ok && p.Transfer != nil {
			fmt.Fprintf(&got, "%v of ", *p.Transfer)
			p.Transfer = nil
		}
		fmt.Fprintf(&got, "%T %v", r, r)
		if len(frames) > 2 {
			fmt.Fprintf(&got, " %v+%#x", *frames[2].Module, frames[2].PC)
		}
		got.WriteString("\n")
	}
	want, err := os.ReadFile("testdata/" + name + ".txt")
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r", ""), got.String())
}

func TestAFlushMayFallAnywhere(t *testing.T) {
	log := fixture(t)
	_, want, err := readAll(log)
	require.NoError(t, err)
	for flushed := 1; flushed <= len(stream(log)); flushed += 97 {
		_, got, err := readAll(withStream(log, stream(log), flushed))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}

	// It was killed in a record that it had partly flushed.
	b := withStream(log, append(slices.Clone(stream(log)), 1, 2, 3), len(stream(log))+3)
	binary.LittleEndian.PutUint64(b[committedAt:], uint64(len(stream(log))))
	_, got, err := readAll(b)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestANameCanSayThatALogStopped(t *testing.T) {
	l, err := NewLog("any"+cutExtension, bytes.NewReader(fixture(t)))
	require.NoError(t, err)
	assert.Greater(t, l.Stopped, l.Started)
	assert.Equal(t, syscall.ENOSPC, l.Failure)
}

func TestBadLogs(t *testing.T) {
	log := fixture(t)
	records := stream(log)
	patched := func(at int, b byte) []byte { return slices.Concat(log[:at], []byte{b}, log[at+1:]) }
	for message, b := range map[string][]byte{
		"never begun":                          nil,
		"the disk may have been full":          make([]byte, 8192),
		"not a log":                            []byte(`{"op":"open","ep":"A"}`),
		"of version 3, and this ofispec":       patched(versionAt, 3),
		"cut short in its header":              log[:1000],
		"header is damaged":                    patched(committedAt+4, 1),
		"the log is cut short":                 withStream(log, records, 500)[:streamAt+499],
		"unexpected EOF":                       withStream(log, records[:len(records)-1], 0),
		"record 1: a record has 200 words":     withStream(log, []byte{0, 200}, 0),
		"record 1: a record has the size 0":    withStream(log, []byte{0, 1, 0}, 0),
		"record 1: a record is of the unknown": withStream(log, []byte{0, 1, 1, 16}, 0),
	} {
		_, _, err := readAll(b)
		assert.ErrorContains(t, err, message)
	}
}

func TestFunctionsAreThoseOfTheHeader(t *testing.T) {
	header, err := source.ReadFile("src/format.h")
	require.NoError(t, err)
	names := regexp.MustCompile(`\bFN_(\w+),`).FindAllSubmatch(header, -1)
	require.Len(t, names, len(functionNames))
	for i, name := range names[1:] {
		want := strings.Replace("fi_"+strings.ToLower(string(name[1])), "fi_bind", "fi_ep_bind", 1)
		assert.Equal(t, want, Function(i+1).String())
	}
}

func FuzzLog(f *testing.F) {
	log := fixture(f)
	for _, seed := range [][]byte{log, stored(f, "v2")} {
		f.Add(seed[:headerSize+slotSize], stream(seed))
	}
	f.Fuzz(func(t *testing.T, front, records []byte) {
		b := withStream(log, records, len(records))
		copy(b[:flushedAt], front)
		if len(front) > headerSize {
			copy(b[headerSize:bufferAt], front[headerSize:])
		}
		_, calls, _ := readAll(b)
		assert.LessOrEqual(t, len(calls), len(records)+256)
	})
}
