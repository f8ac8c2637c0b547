package bubble

import (
	"bytes"
	"cmp"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Goroutine is one as the runtime prints it.
type Goroutine struct {
	ID uint64
	// State is such as "runnable", "sync.Mutex.Lock" or "chan receive (durable)".
	State string
	stack string
}

func (g Goroutine) durable() bool { return strings.HasSuffix(g.State, "(durable)") }

func (g Goroutine) blocked() bool {
	return slices.ContainsFunc([]string{"sync.", "chan ", "select", "IO wait"}, func(s string) bool { return strings.HasPrefix(g.State, s) })
}

func (g Goroutine) yielding() bool { return strings.HasPrefix(g.stack, "runtime.Gosched(") }

// busy reports whether it is computing or writing, as the holder of a mutex would be.
func (g Goroutine) busy() bool {
	return g.State == "runnable" && !g.yielding() || strings.Contains(g.stack, "internal/poll.(*FD).Write(")
}

var frame = regexp.MustCompile(`(?m)^(?:created by (\S+).*|(\S+)\(.*\))\n\t(.*):(\d+)`)

// Frames returns its calls, innermost first, and then the one that started it.
func (g Goroutine) Frames() (frames []runtime.Frame) {
	for _, m := range frame.FindAllStringSubmatch(g.stack, -1) {
		line, _ := strconv.Atoi(m[4])
		frames = append(frames, runtime.Frame{Function: m[1] + m[2], File: m[3], Line: line})
	}
	return frames
}

// Inside reports whether the heading of a goroutine's stack puts it in a bubble.
func Inside(heading string) bool { return strings.Contains(heading, ", synctest bubble ") }

var crash = regexp.MustCompile(`(?s)^(.*?)\n+(goroutine \d[^\n]*\]:)\n(.*?)(?:\n\n|$)`)

// Culprit splits the trace of a crash into its message and the goroutine at fault, if that is in a bubble.
func Culprit(trace string) (message string, g Goroutine, ok bool) {
	m := crash.FindStringSubmatch(trace)
	if m == nil || !Inside(m[2]) {
		return "", Goroutine{}, false
	}
	return m[1], Goroutine{stack: m[3]}, true
}

// Self returns the ID of the calling goroutine. On one processor, younger goroutines have higher ones.
func Self() uint64 {
	var head [32]byte
	return idOf(head[:runtime.Stack(head[:], false)])
}

func idOf(header []byte) uint64 {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(header, []byte("goroutine ")), []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}

// goroutines returns those in the same bubble as member, oldest first, and reports whether any other is busy.
func goroutines(buf *[]byte, member uint64) (inside []Goroutine, busy bool) {
	n := runtime.Stack(*buf, true)
	for ; n == len(*buf); n = runtime.Stack(*buf, true) {
		*buf = make([]byte, max(2*len(*buf), 1<<16))
	}
	byBubble, wanted := map[string][]Goroutine{}, ""
	for text := range bytes.SplitSeq((*buf)[:n], []byte("\n\n")) {
		// Such as: goroutine 7 [chan receive (durable), 2 minutes, synctest bubble 3]:
		header, stack, _ := bytes.Cut(text, []byte("\n"))
		_, details, _ := strings.Cut(strings.TrimSuffix(string(header), "]:"), "[")
		_, bubble, _ := strings.Cut(details, ", synctest bubble ")
		bubble, _, _ = strings.Cut(bubble, " ")
		state, _, _ := strings.Cut(details, ",")
		g := Goroutine{ID: idOf(header), State: strings.Replace(state, " (scan)", "", 1), stack: string(stack)}
		if byBubble[bubble] = append(byBubble[bubble], g); g.ID == member {
			wanted = bubble
		}
	}
	for bubble, members := range byBubble {
		busy = busy || bubble != wanted && slices.ContainsFunc(members, Goroutine.busy)
	}
	return slices.SortedFunc(slices.Values(byBubble[wanted]), func(a, b Goroutine) int { return cmp.Compare(a.ID, b.ID) }), busy
}
