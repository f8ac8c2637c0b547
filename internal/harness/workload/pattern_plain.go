package workload

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// posted has all receives posted before any send.
func posted(s *script, n int) {
	s.open(history.Strict, n, "A", "B")
	s.inBulk(transfers(n), recv, send, sent, received)
}

// unexpected has all messages wait for a late receiver.
func unexpected(s *script, n int) {
	s.open(history.Libfabric, n, "A", "B")
	all := transfers(n)
	s.inTurn(all, send, sent)
	s.inTurn(all, recv, received)
}

// cancelAll cancels equal receives. It has no messages, so its ids are the contexts.
func cancelAll(s *script, n int) {
	s.open(history.Strict, n, "A", "B")
	all := transfers(n)
	if s.NoIDs {
		dropContexts(all)
	}
	s.inBulk(all, recv, cancel, canceled)
}

func dropContexts(all []transfer) {
	for i := range all {
		all[i].sendContext, all[i].recvContext = 0, 0
	}
}

// threads has n calls overlap at all times, in about 50,000 calls whatever n is.
func threads(s *script, n int) {
	s.open(history.Strict, max(n, 64), "A", "B")
	for group := range slices.Chunk(transfers(max(12_800/n, 1)*n), n) {
		s.atOnce(group, send, recv, sent, received)
	}
}

// ring has four ranks pass rounds of 16 equal messages to their neighbours, and reuse their contexts, as MPI does.
func ring(s *script, rounds int) {
	ranks := numbered(4)
	s.open(history.Libfabric, 64, ranks...)
	var last history.MsgID
	for range rounds {
		var waves [][]transfer
		for _, t := range transfers(16) {
			var wave []transfer
			for i, rank := range ranks {
				last++
				t.from, t.to, t.msg, t.tag = rank, ranks[(i+1)%len(ranks)], last, ofi.Some[uint64](5)
				wave = append(wave, t)
			}
			waves = append(waves, wave)
		}
		for _, stages := range [][]stage{{recv}, {send}, {sent, received}} {
			for _, wave := range waves {
				s.atOnce(wave, stages...)
			}
		}
	}
}

func numbered(n int) []ofi.Addr {
	names := make([]ofi.Addr, n)
	for i := range names {
		names[i] = ofi.Addr(fmt.Sprint("r", i))
	}
	return names
}

// delivery has the send entries prove every match before a receive entry says which it was.
func delivery(s *script, n int) {
	s.open(history.Strict, n, "A", "B")
	s.inBulk(deliveries(n), recv, send, sent, received)
}

// deliveryUnexpected has the sends succeed with no receive posted, as libfabric's reading of the level allows.
func deliveryUnexpected(s *script, n int) {
	s.open(history.Libfabric, n, "A", "B")
	s.inBulk(deliveries(n), send, sent, recv, received)
}

func deliveries(n int) []transfer {
	all := transfers(n)
	for i := range all {
		all[i].level = ofi.LevelDelivery
	}
	return all
}

// wildcards has two senders race for receives that take either, and reads the outcome from the far end.
func wildcards(s *script, n int) {
	s.open(history.Libfabric, n, "A", "B", "C")
	all := transfers(n)
	for i := 1; i < n; i += 2 {
		all[i].from = "C"
	}
	s.inBulk(all, recv, send)
	s.inBulk(reversed(all), received, sent)
}

// endpoints spreads 200,000 calls over n endpoints, each of which sends to any other.
func endpoints(s *script, n int) {
	names := numbered(n)
	s.open(history.Strict, 64, names...)
	all := transfers(max(200_000-n, n) / 4)
	for i := range all {
		all[i].from, all[i].to = names[i%n], names[(i+1+s.rand.IntN(n-1))%n]
	}
	for group := range slices.Chunk(all, 4) {
		s.atOnce(group, recv, send, sent, received)
	}
}
