package record

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/ofi"
)

// A journal is one Recorder's share of a recording, in two files. Every write
// goes straight to the kernel, which keeps it when the process is killed.
//
// The log has a line for each call that returned. The slots hold the calls in
// flight, one to a page, and are reused, so that a spinning poll fills no disk.
type journal struct {
	log, slots *os.File

	mu        sync.Mutex
	lastID    uint64
	slotCount int64
	freeSlots []int64
	closed    bool
	err       error
}

const (
	logSuffix   = ".journal"
	slotsSuffix = ".slots"
	slotBytes   = 4096
)

// record is a call with the evidence that merging needs, or a remark, or part of the header.
type record struct {
	ID   uint64      `json:"id,omitzero"`
	Call *calls.Call `json:"-"`
	// Sum is the checksum of a send's bytes.
	Sum uint32 `json:"sum,omitzero"`
	// Sightings has one element for each entry of a read, or each recovered message.
	Sightings []sighting  `json:"saw,omitzero"`
	Receipt   ofi.Receipt `json:"receipt,omitzero"`
	// Accepted marks a connect as seen from the listening side.
	Accepted bool    `json:"accepted,omitzero"`
	Remark   *remark `json:"remark,omitzero"`
	Profile  string  `json:"profile,omitzero"`
	Provider string  `json:"provider,omitzero"`
	Version  string  `json:"version,omitzero"`

	slot int64
	// refusable marks a call that may be refused for a reason that the format has no words for. It is then left out.
	refusable bool
}

// savedRecord is a record with its call spelled as a line of a history.
type savedRecord struct {
	record
	Line json.RawMessage `json:"call,omitzero"`
}

func parseRecord(text []byte) (*record, error) {
	var saved savedRecord
	if err := json.Unmarshal(text, &saved); err != nil || saved.Line == nil {
		return &saved.record, err
	}
	saved.Call = new(calls.Call)
	return &saved.record, codec.Unmarshal(saved.Line, saved.Call)
}

// sighting is what the recorder found in a receive buffer.
type sighting struct {
	// Looked is false if it could not tell which bytes were the message.
	Looked  bool        `json:"looked,omitzero"`
	Len     int         `json:"len,omitzero"`
	Sum     uint32      `json:"sum,omitzero"`
	Receipt ofi.Receipt `json:"receipt,omitzero"`

	content *calls.Content // of a get
}

// remark is something learned of a buffer, apart from any call.
type remark struct {
	Kind remarkKind `json:"kind"`
	At   int64      `json:"at"`
	// Subject is the ID of the send, put or register concerned. Journals that are already written fix its key.
	Subject  uint64   `json:"send,omitzero"`
	Endpoint ofi.Addr `json:"ep,omitzero"`
}

type remarkKind string

const (
	sendIntact  remarkKind = "intact"  // its buffer came back as it was posted
	sendChanged remarkKind = "changed" // its buffer was written or freed while posted
	// regionShared says that a region may be written by more than its own transfers and stores.
	regionShared remarkKind = "shared"
	// storeGivenUp says that the endpoint's persistent buffers were touched in
	// a way that a touch line cannot express.
	storeGivenUp remarkKind = "given-up"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum may be short: a collision only leaves a message unnamed.
func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func createJournal(dir string) (*journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The slots come first, so that a reader never finds a log without them.
	slots, err := os.CreateTemp(dir, clockName+"-*"+slotsSuffix)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(strings.TrimSuffix(slots.Name(), slotsSuffix)+logSuffix, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = hold(log)
	}
	if err != nil {
		slots.Close()
		log.Close()
		return nil, err
	}
	return &journal{log: log, slots: slots}, nil
}

// begin stamps r, and saves it as a call that has not returned.
func (j *journal) begin(r *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lastID++
	r.ID, r.Call.Start, r.Call.Unreturned = j.lastID, now(), true
	if last := len(j.freeSlots) - 1; last >= 0 {
		r.slot, j.freeSlots = j.freeSlots[last], j.freeSlots[:last]
	} else {
		r.slot = j.slotCount
		j.slotCount++
	}
	text := j.marshal(r)
	j.fillSlot(r, fmt.Appendf(nil, "%08x%s\n", checksum(text), text))
}

// end logs a call that has returned. Its slot may stay as it is, since the log overrides it.
func (j *journal) end(r *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.append(r)
	j.freeSlots = append(j.freeSlots, r.slot)
}

// omit leaves no trace of a call that has returned.
func (j *journal) omit(r *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fillSlot(r, []byte("\n"))
	j.freeSlots = append(j.freeSlots, r.slot)
}

// observe logs something that takes no time.
func (j *journal) observe(c calls.Call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	c.Start = now()
	c.End = c.Start
	j.append(&record{Call: &c})
}

func (j *journal) remark(r remark) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r.At = now()
	j.append(&record{Remark: &r})
}

func (j *journal) describe(header *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.append(header)
}

func (j *journal) marshal(r *record) []byte {
	saved := savedRecord{record: *r}
	if r.Call != nil {
		saved.Line = codec.Marshal(r.Call)
	}
	text, err := json.Marshal(saved)
	j.check(err)
	return text
}

func (j *journal) append(r *record) {
	if !j.closed && j.err == nil {
		_, err := j.log.Write(append(j.marshal(r), '\n'))
		j.check(err)
	}
}

func (j *journal) fillSlot(r *record, text []byte) {
	if !j.closed && j.err == nil {
		_, err := j.slots.WriteAt(text, r.slot*slotBytes)
		j.check(err)
	}
}

// check deletes the slots on a failure, which works on a full disk too. That
// tells the other processes that lines are missing.
func (j *journal) check(err error) {
	if err != nil && j.err == nil {
		j.err = errors.Join(err, os.Remove(j.slots.Name()))
	}
}

func (j *journal) failure() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

func (j *journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return j.err
	}
	j.closed = true
	return cmp.Or(j.err, errors.Join(j.slots.Close(), j.log.Close()))
}

// readJournal returns all that the journal at path holds, and whether its writer is still there.
func readJournal(path string) (records []*record, live bool, err error) {
	log, err := os.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer log.Close()
	if live, err = isHeld(log); err != nil {
		return nil, false, err
	}
	// In this order, a call that returns meanwhile is found twice rather than not at all.
	slots, err := os.ReadFile(strings.TrimSuffix(path, logSuffix) + slotsSuffix)
	if err != nil {
		return nil, false, fmt.Errorf("a recorder failed to write its journal: %w", err)
	}
	if records, err = readLog(log); err != nil {
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	inFlight := readSlots(slots)
	for _, r := range records {
		delete(inFlight, r.ID)
	}
	for _, r := range inFlight {
		records = append(records, r)
	}
	return records, live, nil
}

func readLog(log io.Reader) (records []*record, err error) {
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return records, nil // a call whose line was cut short is still in its slot
		} else if err != nil {
			return nil, err
		}
		r, err := parseRecord(line)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
}

// readSlots skips a torn slot: its call has not begun, or is over.
func readSlots(slots []byte) map[uint64]*record {
	const sumDigits = 8
	inFlight := map[uint64]*record{}
	for start := 0; start < len(slots); start += slotBytes {
		line, _, _ := bytes.Cut(slots[start:], []byte("\n"))
		if len(line) < sumDigits || string(line[:sumDigits]) != fmt.Sprintf("%08x", checksum(line[sumDigits:])) {
			continue
		}
		if r, err := parseRecord(line[sumDigits:]); err == nil {
			inFlight[r.ID] = r
		}
	}
	return inFlight
}
