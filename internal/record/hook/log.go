package hook

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"syscall"
)

// Extension ends the name of every log.
const Extension = ".ofilog"

// RangesExtension ends the name of the file in which the processes of one host tell each other where to look. It is no part of the recording.
const RangesExtension = ".ofiranges"

// cutExtension ends that of one whose recording stopped with no room to say so in its header.
const cutExtension = ".cut" + Extension

// The layout of struct log_file in src/format.h.
const (
	magic      = "ofi-log\n"
	version    = 2
	headerSize = 512
	slotSize   = 192
	postSize   = 128
	bufferAt   = headerSize + 256*slotSize
	bufferSize = 64 << 10
	streamAt   = bufferAt + bufferSize
)

// ErrNotBegun is the error for a log with no header. Its process is just starting, or found no room and said so.
var ErrNotBegun = errors.New("the log was never begun, or was emptied; the disk may have been full")

// A Process is what a log says of its writer.
type Process struct {
	PID, Parent   int
	Rank          int // as the launcher's variables gave it, or -1
	Ranks         int // in the job, if they gave that too, or 0
	Host, Command string
	Clock         string // times of two processes can be compared only if this is equal
	Payloads      Payloads
	NoStores      bool          // see [Settings]
	Started       int64         // when the log was begun
	Exited        int64         // when it called exit or left main; 0 if it is alive, was killed, or called _exit or exec
	Stopped       int64         // when the recording failed, or 0. The log lacks calls that had not returned by then.
	Failure       syscall.Errno // why it failed
}

// A Log is the record of one process, as it stood when it was opened.
type Log struct {
	Process
	Taken   Freedoms // those that a perturbation used
	version uint32
	file    io.ReaderAt
	flushed int64
	tail    []byte // the records that were still in the buffer
	slots   []byte
}

type header struct {
	Process
	version            uint32
	flushed, committed int64
	moves              uint64
	taken              Freedoms
	lastMove           int64
	endpoints          int

	lastAttempt, listening int64
}

// readFront reads the first size bytes of a log, and decodes the header among them.
func readFront(name string, r io.ReaderAt, size int) (header, []byte, error) {
	b := make([]byte, size)
	n, err := r.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return header{}, nil, err
	}
	f := &fields{rest: b}
	m, v := f.bytes(len(magic)), f.u32()
	switch {
	case binary.LittleEndian.Uint64(m) == 0:
		return header{}, nil, ErrNotBegun
	case string(m) != magic || v == 0:
		return header{}, nil, errors.New("not a log of ofispec record")
	case v > version:
		return header{}, nil, fmt.Errorf("the log is of version %d, and this ofispec reads up to version %d: use a later one", v, version)
	case n < size:
		return header{}, nil, errors.New("the log is cut short in its header")
	}
	h := header{Process: Process{
		Payloads: Payloads(f.u32()), PID: f.i32(), Parent: f.i32(), Rank: f.i32(), Failure: syscall.Errno(f.u32()),
		Started: f.i64(), Stopped: f.i64(), Exited: f.i64(),
	}, version: v, flushed: f.i64(), committed: f.i64(), moves: f.u64()}
	h.taken = Freedoms(f.u64())
	h.lastMove, h.Ranks, h.endpoints = f.i64(), f.i32(), f.i32()
	h.lastAttempt, h.listening, h.NoStores = f.i64(), f.i64(), f.u64() != 0
	for _, text := range []*string{&h.Host, &h.Command, &h.Clock} {
		before, _, _ := bytes.Cut(f.bytes(128), []byte{0})
		*text = string(before)
	}
	if h.Stopped == 0 && strings.HasSuffix(name, cutExtension) {
		h.Stopped, h.Failure = max(h.Started, h.lastMove)+1, syscall.ENOSPC
	}
	return h, b, nil
}

// NewLog reads the header of the log that has this file name. The process may still be running.
func NewLog(name string, r io.ReaderAt) (*Log, error) {
	// A live process reuses its buffer after each flush, so a copy is good only if none came between two looks at the header.
	for range 1000 {
		h, _, err := readFront(name, r, headerSize)
		if err != nil {
			return nil, err
		}
		_, front, err := readFront(name, r, streamAt)
		if err != nil {
			return nil, err
		}
		after, _, err := readFront(name, r, headerSize)
		if err != nil {
			return nil, err
		}
		if after.flushed != h.flushed {
			continue
		}
		// A kill inside a long record leaves more flushed than committed.
		flushed := min(h.flushed, h.committed)
		if flushed < 0 || h.committed-flushed > bufferSize {
			return nil, errors.New("the log's header is damaged")
		}
		l := &Log{Process: h.Process, Taken: h.taken, version: h.version, file: r, flushed: flushed, tail: bytes.Clone(front[bufferAt:][:h.committed-flushed])}
		if h.Stopped == 0 && after.committed == h.committed {
			l.slots = busySlots(front)
		}
		return l, nil
	}
	return nil, errors.New("the log is growing too fast to be read")
}

// busySlots returns the records of the slots whose threads are inside a call.
func busySlots(front []byte) (records []byte) {
	const startAt = 24
	for at := headerSize; at < bufferAt; at += slotSize {
		if binary.LittleEndian.Uint64(front[at+startAt:]) != 0 {
			records = append(records, front[at:at+postSize]...)
		}
	}
	return records
}

// Records yields the calls in the order in which they were logged, and then those that had not returned. It stops after an error.
// It can be used again, and its memory does not grow with the number of calls.
//
// Calls are logged as they return, so those of one thread are in order, with one exception: a peek that would be
// left out if it failed is logged just before the read of its answer, and so not at all if that is never read.
func (l *Log) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		d := decoder{version: l.version}
		latest := map[int]int64{} // the start of each thread's last call
		in := &unpacker{in: bufio.NewReaderSize(io.MultiReader(io.NewSectionReader(l.file, streamAt, l.flushed), bytes.NewReader(l.tail)), 64<<10)}
		if l.flushed > 0 {
			if n, _ := l.file.ReadAt(make([]byte, 1), streamAt+l.flushed-1); n == 0 {
				yield(nil, errors.New("the log is cut short"))
				return
			}
		}
		for n := 1; in.more(); n++ {
			var r Record
			record, err := in.next()
			if err == nil {
				r, err = d.decode(record[4:])
			}
			if err != nil {
				yield(nil, fmt.Errorf("the log is damaged in record %d: %w", n, err))
				return
			}
			if r == nil {
				continue
			}
			latest[r.Base().Thread] = max(latest[r.Base().Thread], r.Base().Start)
			if !yield(r, nil) {
				return
			}
		}
		for slots := l.slots; len(slots) > 0; slots = slots[postSize:] {
			// The process may have been killed between logging a call and clearing its slot.
			r := d.slot(slots)
			if c := r.Base(); c.Start > latest[c.Thread] && !yield(r, nil) {
				return
			}
		}
	}
}

// Activity is what a process is doing now. Of threads beyond 256 at once, it has only the moves. Two looks at it, some time apart, tell these cases:
//
//   - Moves changed: it makes progress.
//   - Polls changed, or it is inside a call that [Function.Blocks]: it polls, and nothing has moved.
//   - It is inside another call, with the same Start: it is stuck in the provider.
//   - None of these: it computes, sleeps or waits for something else.
type Activity struct {
	Process
	Alive     bool   // it has not ended or called exec. Only Linux tells.
	Moves     uint64 // calls that were not polls
	LastMove  int64  // when the latest of them ended
	Endpoints int    // that are open, not counting contexts and passive ones
	Polls     uint64 // empty reads, refused posts, failed peeks, and reads of a counter that had not changed
	LastPoll  int64  // when the latest of them began
	Listening bool   // since its last move it has had only multi-receives pending, and has neither peeked nor been refused
	Inside    []Call // the calls that have not returned, without their stacks

	Taken Freedoms // those that a perturbation has used
}

// Watch takes a look at the process that writes a log. It reads 50 kB. Of a log that is not whole, it still tells Alive.
func Watch(path string) (Activity, error) {
	file, err := os.Open(path)
	if err != nil {
		return Activity{}, err
	}
	defer file.Close()
	alive := locked(file)
	h, front, err := readFront(path, file, bufferAt)
	if err != nil {
		return Activity{Alive: alive}, fmt.Errorf("%s: %w", path, err)
	}
	a := Activity{Process: h.Process, Alive: alive, Moves: h.moves, LastMove: h.lastMove, Endpoints: h.endpoints, Taken: h.taken}
	a.Listening = h.listening > h.lastMove && h.lastAttempt < h.lastMove
	for at := headerSize; at < bufferAt; at += slotSize {
		f := &fields{rest: front[at+postSize:]}
		a.Polls += f.u64()
		a.LastPoll = max(a.LastPoll, f.i64())
	}
	for slots := busySlots(front); len(slots) > 0; slots = slots[postSize:] {
		a.Inside = append(a.Inside, *new(decoder).slot(slots).Base())
	}
	return a, nil
}
