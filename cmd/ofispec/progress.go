package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// progressBar draws one line of a terminal, over and over. Work that is soon done draws nothing.
type progressBar struct {
	out io.Writer

	mu       sync.Mutex
	nextDraw time.Time
	// width is that of the text on the screen.
	width int
}

func newProgressBar(out io.Writer) *progressBar {
	return &progressBar{out: out, nextDraw: time.Now().Add(500 * time.Millisecond)}
}

// phase starts a bar. Any goroutine may call show, with a total of 0 if it
// knows none. After erase, show does nothing.
func (b *progressBar) phase(name string, format func(int64) string) (show func(done, total int64), erase func()) {
	over := false
	show = func(done, total int64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		now := time.Now()
		if over || now.Before(b.nextDraw) {
			return
		}
		b.nextDraw = now.Add(100 * time.Millisecond)
		if total <= 0 {
			b.draw(name + " " + format(done))
			return
		}
		const cells = 20
		filled := strings.Repeat("=", int(cells*min(done, total)/total))
		b.draw(fmt.Sprintf("%-8s [%-*s] %s of %s", name, cells, filled, format(done), format(total)))
	}
	return show, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if over = true; b.width > 0 {
			b.draw("")
		}
	}
}

// draw covers the old text with spaces, which needs no escape codes.
func (b *progressBar) draw(text string) {
	fmt.Fprintf(b.out, "\r%-*s\r", b.width, text)
	b.width = len(text)
}

func humanBytes(n int64) string { return humanize.IBytes(uint64(n)) }
