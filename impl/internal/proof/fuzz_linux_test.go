package proof

import (
	"encoding/binary"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl/internal/interleave"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// damage is one change to a link between A and B, or to B's table. It comes just before
// some shared access, so it can fall between a check and a use.
type damage struct {
	Access uint16
	File   uint8 // A's link, B's link or B's table
	Kind   damageKind
	Place  uint8 // which word, or how many pages are left
	Value  uint64
}

type damageKind uint8

const (
	overwrite damageKind = iota
	flip
	shrink
	damageKinds
)

// livePlaces returns the offsets of the words that anyone reads: the preamble, each
// control word, and the start of every area.
func livePlaces(g shm.Geometry) (places []int) {
	const controlStride, requestedAt, ringsAt = 128, 136, 1024
	for _, span := range []shm.Span{
		{Len: 56}, {Offset: requestedAt, Len: 8}, {Offset: ringsAt, Len: g.Rings().Len - ringsAt}, {Offset: g.Eager().Offset, Len: 16}, g.Relay(),
	} {
		for at := span.Offset; at < span.End(); at += 8 {
			places = append(places, at)
		}
	}
	for at := controlStride; at < ringsAt; at += controlStride {
		places = append(places, at)
	}
	return places
}

// realFile raises a real SIGBUS if it is touched after it has shrunk.
type realFile struct {
	fd     int
	mem    []byte
	places []int
}

const tableFile = 2

// rig holds what is kept from one input to the next.
type rig struct {
	files  [tableFile + 1]realFile
	memory arena
}

func newRig(t testing.TB) *rig {
	k, tuning := &rig{}, new(scenario).tuning()
	ofLink := livePlaces(shm.Geometry{TxSize: fuzzTxSize, EagerSize: 64, StreamSize: 4})
	var ofTable []int
	for at := 0; at < shm.TableSize(tuning.Gates, tuning.Slots); at += 8 {
		ofTable = append(ofTable, at)
	}
	for i := range k.files {
		fd, err := unix.MemfdCreate("link", unix.MFD_CLOEXEC)
		require.NoError(t, err)
		mem, err := unix.Mmap(fd, 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		require.NoError(t, err)
		k.files[i] = realFile{fd, mem, [...][]int{ofLink, ofLink, ofTable}[i]}
		t.Cleanup(func() {
			require.NoError(t, unix.Munmap(mem))
			require.NoError(t, unix.Close(fd))
		})
	}
	return k
}

const (
	fuzzTxSize  = 4
	maxAccesses = 20_000
)

// traffic uses every kind of message, ack and request between A and B, and never blocks.
func traffic(a, b *process) {
	exchange := func(turns int) {
		for range turns {
			b.poll()
			a.poll()
		}
	}
	a.send(inline, ofi.LevelTransmit)
	b.recv(8)
	exchange(1)
	a.send(inline, ofi.LevelInject)
	b.recv(8)
	exchange(1)
	a.send(longBody, ofi.LevelCommit)
	a.send(direct, ofi.LevelDelivery)
	a.send(message{size: 70}, ofi.LevelMatch) // too long to be eager
	b.send(longBody, ofi.LevelDelivery)
	b.cancel()
	b.recv(8, ofi.PersistentMemory)
	b.recv(4)
	b.recv(9)
	exchange(5)
	b.commit()
	b.send(inline, ofi.LevelPersistent)
	a.recv(8)
	a.credits()
	exchange(2)
	lends(2, false)(b)
	a.send(message{size: 65}, ofi.LevelInject) // for the fence to take in
	then(puts(0, ofi.Put{Fence: true, Data: ofi.Some[uint64](1)}), gets, changes(0, ofi.CompareSwap, 1))(a)
	exchange(24)
}

// transfers uses every kind of request, a notice, and each step in the life of a slot, and never blocks.
func transfers(a, b *process) {
	exchange := times(5, func(*process) {
		b.poll()
		a.poll()
	})
	then(lendsCounted, lends(3, false))(b)
	a.send(message{size: 65}, ofi.LevelInject) // for the fence to take in
	then(puts(0, fenced), puts(1, withNotice), changes(1, ofi.FetchSum, 1), times(5, exchange))(a)
	b.recv(65)
	then(exchange, puts(0, withNotice), gets, changes(0, ofi.CompareSwap, 1), getsFrom(1), exchange)(a)
	then(deregisters(0), lendsCounted, deregisters(1))(b)
	then(puts(2, withNotice), puts(0, delivered), puts(1, delivered), changes(2, ofi.Sum, 1), exchange)(a)
}

// run damages the files while A and B talk. It returns the world, and how many shared accesses there were.
func (k *rig) run(t testing.TB, talk func(a, b *process), connection bool, damages []damage) (*world, int) {
	sc := &scenario{oneSided: true, txSize: fuzzTxSize, eagerArea: true, starves: true, c: func(*process) {}}
	if connection {
		sc.typ = ofi.Connected
	}
	w := newWorld(sc, new(interleave.Search), &k.memory)
	defer func() { shm.Hook = nil }()
	a, b, c := w.processes[0], w.processes[1], w.processes[2]

	var sizes [len(k.files)]int
	w.remap = func(s *segment) {
		i, wanted := s.owner.index, s.kind == linkSegment && s.owner != c
		if s.kind == tableSegment {
			i, wanted = tableFile, true
		}
		if wanted && sizes[i] == 0 {
			sizes[i], s.mem, s.mayFault = len(s.mem), k.files[i].mem[:len(s.mem):len(s.mem)], true
			require.NoError(t, unix.Ftruncate(k.files[i].fd, 0))
			require.NoError(t, unix.Ftruncate(k.files[i].fd, int64(sizes[i])))
		}
	}
	accesses := 0
	shm.Hook = func(op shm.Op, at unsafe.Pointer, size int) {
		if accesses++; accesses > maxAccesses {
			t.Fatal("an endpoint spins")
		}
		w.access(op, at, size)
		for _, d := range damages {
			if i := int(d.File) % len(sizes); int(d.Access) == accesses {
				sizes[i] = k.files[i].inflict(t, d, sizes[i])
			}
		}
	}

	// Only C can fill this receive, whatever the link from A comes to say.
	bystander := b.newPost(longBody.size)
	if connection {
		connected(a, b)
	} else {
		require.NoError(t, b.endpoint.Recv(bystander.buf, ofi.Recv{Context: bystander.context, Filter: ofi.Filter{From: c.name}}))
	}
	talk(a, b)
	if !connection {
		require.True(t, c.send(longBody, ofi.LevelDelivery))
		then(polls(2), (*process).credits)(b)
		c.poll()
		require.True(t, had(b, func(e history.Entry) bool { return e.Source == c.name && e.Err == ofi.OK && e.Msg != 0 }), "a bystander's message")
		require.True(t, had(c, func(e history.Entry) bool { return e.Err == ofi.OK }), "a bystander's send")
	} else {
		a.finish()
		b.pollEvents()
	}
	for _, p := range w.processes {
		then(losesPatience, closes)(p)
		requireSoundEntries(t, p)
	}
	require.Nil(t, w.failure)
	return w, accesses
}

// inflict returns the file's new size.
func (file realFile) inflict(t testing.TB, d damage, size int) int {
	at := file.places[int(d.Place)%len(file.places)]
	switch kind := d.Kind % damageKinds; {
	case kind == shrink && size > 0:
		left := min(size, int(d.Place%3)*unix.Getpagesize())
		require.NoError(t, unix.Ftruncate(file.fd, int64(left)))
		return max(left, 1) // zero would mean that there is no link yet
	case at+8 > size:
	case kind == flip:
		file.mem[at+int(d.Value/8%8)] ^= 1 << (d.Value % 8)
	default:
		binary.LittleEndian.PutUint64(file.mem[at:], d.Value)
	}
	return size
}

// requireSoundEntries checks what must hold even if the bytes that arrived are wrong.
func requireSoundEntries(t testing.TB, p *process) {
	ended := map[ofi.Context]bool{}
	for _, call := range p.calls {
		for _, e := range call.Entries {
			if e.Kind == ofi.EntryNotice {
				continue
			}
			if b := p.posts[e.Context-1]; ended[e.Context] || b.kind != e.Kind || e.Len > len(b.buf) {
				t.Fatalf("%s read the impossible entry %+v", p.label, e)
			}
			ended[e.Context] = true
		}
	}
	if slices.ContainsFunc(p.posts, (*post).strayed) || p.strayed() {
		t.Fatalf("%s wrote outside a buffer, or after handing it back", p.label)
	}
}

func FuzzSegment(f *testing.F)   { fuzz(f, traffic) }
func FuzzTransfers(f *testing.F) { fuzz(f, transfers) }

func fuzz(f *testing.F, talk func(a, b *process)) {
	const seeds = 24
	k := newRig(f)
	_, accesses := k.run(f, talk, false, nil)
	for i := range seeds {
		seed, err := binary.Append(nil, binary.LittleEndian, damage{uint16(accesses * i / seeds), uint8(i / 3), damageKind(i), uint8(3 * i), 1 << (5 * i % 64)})
		require.NoError(f, err)
		f.Add(i%4 == 0, seed)
	}
	f.Fuzz(func(t *testing.T, connection bool, data []byte) {
		damages := make([]damage, min(8, len(data)/binary.Size(damage{})))
		_, err := binary.Decode(data, binary.LittleEndian, damages)
		require.NoError(t, err)
		for i := range damages {
			damages[i].Access %= uint16(accesses + 1) // so that a random moment comes
		}
		k.run(t, talk, connection, damages)
	})
}

func failed(e history.Entry) bool { return e.Err == ofi.ErrIO || e.Err == ofi.ErrPeerGone }

func TestALinkMayShrinkAtAnyAccess(t *testing.T) {
	k := newRig(t)
	for _, connection := range []bool{false, true} {
		w, accesses := k.run(t, traffic, connection, nil)
		for _, p := range w.processes {
			require.False(t, had(p, failed), "with no damage")
		}
		noticed := 0
		for access := 1; access <= accesses; access++ {
			for i := range uint8(2 * 3) {
				w, _ := k.run(t, traffic, connection, []damage{{Access: uint16(access), File: i % 2, Kind: shrink, Place: i / 2}})
				if had(w.processes[0], failed) || had(w.processes[1], failed) {
					noticed++
				}
			}
		}
		t.Logf("%d accesses; %d runs had an error entry", accesses, noticed)
		require.Positive(t, noticed)
	}
}

func TestATableMayShrinkAtAnyAccess(t *testing.T) {
	k := newRig(t)
	w, accesses := k.run(t, transfers, false, nil)
	a := w.processes[0]
	require.False(t, had(a, failed), "with no damage")
	for _, b := range a.posts {
		require.True(t, had(a, func(e history.Entry) bool { return e.Context == b.context }), "post %d has an entry", b.context)
	}
	noticed := 0
	for access := 1; access <= accesses; access++ {
		w, _ := k.run(t, transfers, false, []damage{{Access: uint16(access), File: tableFile, Kind: shrink}})
		if had(w.processes[0], failed) {
			noticed++
		}
	}
	t.Logf("%d accesses; %d runs had an error entry", accesses, noticed)
	require.Positive(t, noticed)
}
