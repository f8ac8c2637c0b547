// Package host is all that the transport asks of the kernel: names, memory,
// wake-ups and news of death. None of it is on the path of a message between two
// endpoints that are polling. Tests may put a simulated Host in its place.
package host

import (
	"context"
	"errors"
	"time"

	"github.com/ofispec/ofispec/impl/internal/shm"
)

// ID names one endpoint for good, where its name may pass to a successor.
type ID uint64

// IDBits is how many bits an [ID] may use.
const IDBits = 56

// ErrAbsent says that no live endpoint has a name.
var ErrAbsent = errors.New("no live endpoint has that name")

// ErrNameInUse says that a live endpoint has a name.
var ErrNameInUse = errors.New("a live endpoint has that name")

// Host is a space of endpoint names.
type Host interface {
	// Claim takes a name, from a dead owner if need be, and shows the card under it.
	Claim(name string, id ID, card []byte) (Home, error)
	// Stores calls visit with each store that gone endpoints of this name left.
	Stores(name string, visit func(file []byte) error) error
	// Discard deletes those stores.
	Discard(name string) error
}

// Home is what the kernel holds for one live endpoint. Except for Sleep, its
// methods and those of what it returns are called one at a time.
type Home interface {
	// Knock returns a word that peers change after ringing the bell. It is only a
	// hint, which lets a polling endpoint do without system calls.
	Knock() []byte
	// Watch has alert called, from another goroutine, whenever there are notices.
	// After each alert it waits for a call of Notices.
	Watch(alert func())
	// Notices appends what has happened since the last call. It does not block.
	Notices(to []Notice) []Notice
	// Sleep blocks until wake delivers or ctx ends, and no longer than limit if that is positive.
	Sleep(ctx context.Context, wake <-chan struct{}, limit time.Duration)
	// Pause waits a little for a peer that is using this endpoint's memory, and longer in each round.
	Pause(round int)
	// Vouch returns a value to store in a word of shared memory, whose low 30 bits the
	// kernel then clears if the process dies before stop is called.
	Vouch(word *shm.Word) (value uint64, stop func())

	// Dial finds the live endpoint with a name, or gives [ErrAbsent].
	Dial(name string) (Remote, error)
	// TakeLinks maps the links that peers have offered since the last call.
	TakeLinks() ([]Offer, error)
	// Share creates a buffer that peers can map by its number.
	Share(number uint64, size int) (Shared, error)
	// Keep creates a store, which no one sees without its preamble. No buffer may have the same number.
	Keep(number uint64, preamble []byte, size int) (Store, error)

	// Close gives up the name. Peers hear of it as of a death. The function that
	// it returns waits for the last alert, so call that with no lock held.
	Close() (wait func())
}

// Remote is a handle on another endpoint.
type Remote interface {
	// Card returns what the endpoint passed to Claim.
	Card() []byte
	// Knock returns the endpoint's knock word.
	Knock() []byte
	// Watch asks for a [Died] notice with this ID.
	Watch(id ID) error
	// Alive asks the kernel whether the endpoint is still there.
	Alive() bool
	// Ring sends it a notice from this endpoint. It neither blocks nor fails.
	Ring(kind NoticeKind)
	// NewLink creates the memory of a link, with none of it reserved.
	NewLink(size int) (Link, error)
	// MapShared maps one of the endpoint's shared buffers or stores. Only one that is lent can be writable.
	MapShared(number uint64, writable bool) (Mapping, error)
	Close()
}

// Mapping is mapped memory. Touching it faults if someone has shrunk its file.
type Mapping interface {
	Bytes() []byte
	Unmap()
}

// Link is the sender's hold on a link's memory.
type Link interface {
	Mapping
	// Reserve backs a span with memory, so that a full file system shows here and not as a fault.
	Reserve(span shm.Span) error
	// Offer hands the link to its receiver, or gives [ErrAbsent].
	Offer() error
}

// Offer is a link as its receiver first sees it.
type Offer struct {
	From ID
	Name string
	// Memory is nil if Err says why the link could not be mapped.
	Memory Mapping
	Err    error
}

// Shared is memory that the application holds and peers can map. It outlasts its Home.
type Shared interface {
	Bytes() []byte
	// Free unmaps the buffer and deletes its file.
	Free()
	// Lend lets peers map it for writing.
	Lend() error
	// Withdraw takes whole pages away from them for good. They keep their addresses and their
	// bytes, and lose no write that this process makes meanwhile. Peers and the file keep the old pages.
	Withdraw(pages shm.Span) error
}

// Store is a buffer that outlasts its process too.
type Store interface {
	Shared
	// MapJournal extends the file to cover a span, and maps that in place of the last one.
	MapJournal(span shm.Span) ([]byte, error)
	// Abandon lets others recover and discard the store.
	Abandon()
}

// Notice is one piece of news for an endpoint.
type Notice struct {
	Kind NoticeKind
	From ID
}

// NoticeKind says what a notice tells.
type NoticeKind uint8

// The kinds of notice. Peers send the first three.
const (
	Wrote    NoticeKind = iota // look at this peer's links
	Offered                    // there are links to take
	Refused                    // this peer will not use its links with you
	Died                       // this peer has died or closed
	Overflow                   // notices from peers may have been lost
)
