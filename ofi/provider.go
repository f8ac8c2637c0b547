package ofi

import "context"

// Addr is an endpoint's name. Where a peer is optional, "" means any or none.
type Addr string

// Provider opens endpoints that can reach each other by name.
type Provider interface {
	// Open creates an endpoint. Zero sizes in cfg ask for the provider's defaults.
	Open(name Addr, cfg Config) (Endpoint, error)
}

// Endpoint is a reliable message endpoint with one queue of entries and one of
// events. Any method may be called from any goroutine.
//
// A blocking method looks once even if ctx has already ended. When it gives up,
// its error matches both [ErrTimeout] and ctx.Err().
type Endpoint interface {
	// Config returns the settings in force, with defaults filled in.
	Config() Config

	// Listen lets one peer connect to this [Connected] endpoint.
	Listen() error
	// Accept waits for that peer and returns its name.
	Accept(ctx context.Context) (Addr, error)
	// Connect joins this endpoint to a listening one, and waits until it accepts.
	Connect(ctx context.Context, to Addr) error

	// Send posts buf as one message. It never blocks.
	Send(buf []byte, opts Send) error
	// Recv posts buf to take one message, or several with opts.Multi. It never blocks.
	Recv(buf []byte, opts Recv) error
	// Peek describes a waiting message without taking it, or gives [ErrAgain].
	Peek(filter Filter) (Envelope, error)
	// Cancel asks one outstanding post with this context to end early.
	// It succeeds whether or not there is one, but in the libfabric profile it may give [ErrAgain].
	Cancel(post Context) error
	// Commit reports that the application is done with a message that it has
	// read, which lets a send at [LevelCommit] succeed.
	Commit(message Receipt) error

	// Poll fills entries with those that are ready, perhaps none, and returns how many.
	Poll(entries []Entry) (int, error)
	// Read is Poll, but waits for at least one entry.
	Read(ctx context.Context, entries []Entry) (int, error)
	// PollEvents fills events with those that are ready, perhaps none, and returns how many.
	PollEvents(events []Event) (int, error)
	// ReadEvents is PollEvents, but waits for at least one event.
	ReadEvents(ctx context.Context, events []Event) (int, error)

	// Credits promises how many more posts will not be refused with [ErrAgain].
	// The transmit promise covers sends to the given peer, or to any for "".
	Credits(to Addr) (Credits, error)
	// Wait sleeps until it can promise the wanted credits.
	Wait(ctx context.Context, to Addr, want Credits) error

	// Finish puts an end-of-stream mark behind this side's messages.
	Finish() error
	// Shutdown breaks the connection and ends every outstanding post.
	Shutdown() error
	// Close frees the endpoint and hands back every buffer. A [Connectionless]
	// endpoint first finishes its sends, which may block until the send timeout.
	Close() error
	// TryClose is Close if that would not block. Otherwise it gives [ErrAgain]
	// and the endpoint stays open.
	TryClose() error
}

// EndpointType says whether an endpoint has many peers or one.
type EndpointType uint8

// The endpoint types.
const (
	Connectionless EndpointType = iota // "rdm": sends to any peer by name
	Connected                          // "msg": tied to one peer
)

// Config holds an endpoint's type and limits.
type Config struct {
	Type EndpointType
	// TxSize and RxSize are how many sends and receives may be unfinished.
	TxSize, RxSize int
	// InjectSize is the longest message that may be sent with [Send.Inject].
	InjectSize int
	// MinMultiRecv is the room below which a multi-receive buffer is released.
	MinMultiRecv int
	// MaxLen is the longest message, or 0 for no limit.
	MaxLen int
	// MaxPeers is how many peers the endpoint can serve, or 0 for no limit.
	MaxPeers int

	// Caps and Counters ask for optional features. Open gives [ErrUnsupported] if one
	// is lacking, as does the use of one that was not asked for.
	Caps     Caps
	Counters CountKinds
	// Order is the bits that are wanted. With [CapRMA], [Endpoint.Config] has those that were granted, and their Limits.
	Order  Order
	Limits OrderLimits
}

// Credits counts possible posts. A provider leaves out a count that it cannot give.
type Credits struct {
	Tx, Rx Optional[int]
}
