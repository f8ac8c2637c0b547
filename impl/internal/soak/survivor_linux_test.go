package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// hangAfter is so long that only a hang explains it, however loaded the machine.
const hangAfter = time.Minute

// moment is when in its life a victim is killed.
type moment int

const (
	starting moment = iota // recovering, opening, allocating or attaching
	busy                   // with messages flowing both ways
	asleep                 // with both sides blocked
	closing
	moments
)

// The contexts of the survivor's posts: its receives, its sends, and one send that is never received.
const (
	firstRecv ofi.Context = 1 + iota*window
	firstSend
	sentinel
)

// survivor is one endpoint that outlives every victim.
type survivor struct {
	t        *testing.T
	dir      string
	provider *impl.Provider
	ep       ofi.Endpoint

	inbox, private, shared []byte
	// lastEcho holds the latest echo of each round. What arrived may be read after its round.
	lastEcho map[uint32]uint32
	// startUp is how long the latest victim took to say hello.
	startUp time.Duration
	tally
}

type tally struct {
	kills                                          uint32
	acknowledged, onlyRecovered, cutShort, unheard int
	// notices holds, for each moment, the times from a kill to the entry that told of it.
	notices [moments][]time.Duration
}

// round is the life of one victim.
type round struct {
	*survivor
	number uint32
	moment moment
	// armAfter is the echo that starts the countdown to the kill.
	armAfter uint32
	arm      func()

	sent         uint32
	outstanding  map[ofi.Context]uint32
	promised     []uint32
	echoed       map[uint32]bool
	began, heard time.Time
}

func (s *survivor) kill(number uint32, rng *rand.Rand) {
	t := s.t
	r := &round{
		survivor: s, number: number, moment: [...]moment{busy, starting, asleep, busy, closing}[number%5],
		armAfter: 1 + rng.Uint32N(12), outstanding: map[ofi.Context]uint32{}, echoed: map[uint32]bool{},
	}
	delay := time.Duration(rng.Int64N(int64(300 * time.Microsecond)))
	o := orders{Dir: s.dir, Round: number}
	switch r.moment {
	case starting:
		delay = time.Duration(rng.Int64N(1 + int64(s.startUp)*5/4))
	case asleep:
		delay += time.Millisecond // time enough to stop spinning
	case closing:
		o.CloseAfter = r.armAfter + 1
	}
	victim, complaint, _ := start(t, o)
	r.began = time.Now()

	patient, cancel := context.WithTimeout(t.Context(), hangAfter)
	alive, dead := context.WithCancel(patient)
	armed := make(chan struct{})
	r.arm = sync.OnceFunc(func() { close(armed) })
	var killer sync.WaitGroup
	defer func() {
		r.arm()
		killer.Wait()
		if cancel(); complaint.Len() > 0 {
			t.Fatalf("round %d: the victim says: %s", number, complaint)
		}
	}()
	var killed time.Time
	killer.Go(func() {
		defer dead()
		<-armed
		pause(delay)
		killed = time.Now()
		_ = victim.Process.Kill()
		_ = victim.Wait()
	})
	if r.moment == starting {
		r.arm()
	}

	// With a send outstanding, only the transport may end the wait.
	for alive.Err() == nil || len(r.outstanding) > 0 {
		ctx := alive
		if len(r.outstanding) > 0 {
			ctx = patient
		}
		r.take(func(entries []ofi.Entry) (int, error) { return s.ep.Read(ctx, entries) })
		require.NoError(t, patient.Err(), "round %d hangs with the sends %v", number, r.outstanding)
	}
	killer.Wait()
	require.Equal(t, syscall.SIGKILL, victim.ProcessState.Sys().(syscall.WaitStatus).Signal(), "round %d", number)
	for r.take(s.ep.Poll) > 0 || len(r.outstanding) > 0 {
		require.NoError(t, patient.Err(), "round %d hangs with the sends %v", number, r.outstanding)
	}
	switch {
	case r.heard.IsZero():
		s.unheard++
	case r.moment != closing:
		require.True(t, r.heard.After(killed), "round %d: a live peer was taken for dead", number)
		s.notices[r.moment] = append(s.notices[r.moment], r.heard.Sub(killed))
	}
	r.checkPersistence()
}

// pause sleeps in the kernel, since Go's timers are too coarse.
func pause(d time.Duration) { _ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) }

// start returns once the victim is about to use the transport.
func start(t *testing.T, o orders) (_ *exec.Cmd, stderr *bytes.Buffer, stdout io.Reader) {
	text, err := json.Marshal(o)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	var complaint bytes.Buffer
	victim := exec.CommandContext(t.Context(), self)
	victim.Env, victim.Stderr = []string{ordersVariable + "=" + string(text)}, &complaint
	out, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	_, err = out.Read(make([]byte, 1))
	require.NoError(t, err)
	return victim, &complaint, out
}

func (r *round) take(read func([]ofi.Entry) (int, error)) int {
	var entries [16]ofi.Entry
	n, err := read(entries[:])
	if !errors.Is(err, ofi.ErrTimeout) {
		require.NoError(r.t, err)
	}
	for _, e := range entries[:n] {
		require.Contains(r.t, []ofi.Errno{ofi.OK, ofi.ErrPeerGone}, e.Err, "round %d: %+v", r.number, e)
		if e.Kind == ofi.EntryRecv {
			r.received(e)
		} else {
			r.ended(e)
		}
	}
	return n
}

func (r *round) received(e ofi.Entry) {
	defer r.post(e.Context)
	if e.Err != ofi.OK {
		r.cutShort++
		return
	}
	m, err := identify(part(r.inbox, e.Context)[:e.Len])
	require.NoError(r.t, err, "round %d", r.number)
	last, heard := r.lastEcho[m.round]
	require.True(r.t, !heard && m.seq == 0 || heard && m.seq > last, "%+v is a duplicate, or out of order after %d", m, last)
	if r.lastEcho[m.round] = m.seq; m.round != r.number {
		return
	}
	if r.echoed[m.seq] = true; m.seq == 0 {
		r.startUp = time.Since(r.began)
		r.send(sentinel, nil, ofi.Some[uint64](1))
		for c := firstSend; c < sentinel; c++ {
			r.sendNext(c)
		}
	} else if m.seq == r.armAfter {
		r.arm()
	}
}

func (s *survivor) post(c ofi.Context) {
	require.NoError(s.t, s.ep.Recv(part(s.inbox, c), ofi.Recv{Context: c}))
}

func (r *round) ended(e ofi.Entry) {
	seq, outstanding := r.outstanding[e.Context]
	require.True(r.t, outstanding, "round %d: a second entry for a send: %+v", r.number, e)
	delete(r.outstanding, e.Context)
	if e.Context == sentinel {
		require.Equal(r.t, ofi.ErrPeerGone, e.Err)
		r.heard = time.Now()
		r.arm() // a victim that closes may never send the echo that was to do this
	} else if e.Err == ofi.OK {
		r.promised = append(r.promised, seq)
		r.sendNext(e.Context)
	}
}

func (r *round) sendNext(c ofi.Context) {
	if r.moment == asleep && r.sent == r.armAfter {
		return
	}
	r.sent++
	m, buf := id{r.number, r.sent}, r.private
	if m.shared() {
		buf = r.shared
	}
	r.send(c, m.write(part(buf, c)), ofi.Optional[uint64]{})
}

func (r *round) send(c ofi.Context, data []byte, tag ofi.Optional[uint64]) {
	err := r.ep.Send(data, ofi.Send{To: victimName, Context: c, Tag: tag, Level: ofi.LevelPersistent})
	if !errors.Is(err, ofi.ErrPeerGone) {
		require.NoError(r.t, err, "round %d", r.number)
		r.outstanding[c] = r.sent
	}
}

// checkPersistence requires each message whose send succeeded to have been echoed or to be recovered.
func (r *round) checkPersistence() {
	found, err := r.provider.Recover(victimName)
	require.NoError(r.t, err, "round %d", r.number)
	recovered := map[id]bool{}
	for _, message := range found {
		m, err := identify(message.Data)
		require.NoError(r.t, err, "round %d: in recovery", r.number)
		require.False(r.t, recovered[m], "%+v was recovered twice", m)
		recovered[m] = true
	}
	for _, seq := range r.promised {
		if r.acknowledged++; !r.echoed[seq] {
			require.True(r.t, recovered[id{r.number, seq}], "round %d: the persistent message %d was lost", r.number, seq)
			r.onlyRecovered++
		}
	}
}
