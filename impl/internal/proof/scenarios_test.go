package proof

import (
	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/ofi"
)

var (
	cancels       = (*process).cancel
	closes        = (*process).close
	commits       = (*process).commit
	awaitsEntries = (*process).awaitEntries
)

var scenarios = inBothModes(everyScenario, "wake-twice", "laps", "connect", "count-wakes")

var everyScenario = []*scenario{
	{
		name: "attach", txSize: 1,
		a:     sends(inline, ofi.LevelDelivery),
		b:     receives(8),
		shows: []string{"A send entry ok", "A send entry peer_gone", "A send peer_gone", "B recv entry ok"},
	},
	{
		name: "attach-and-close", txSize: 1,
		a:     then(posts(quiet(inline), ofi.LevelInject), closes),
		b:     then(offersRoom, polls(1), closes),
		shows: []string{"A close ok", "A send peer_gone", "B recv entry ok"},
	},
	{
		name: "wake", txSize: 1, setUp: linked, spins: 1,
		a:     sends(inline, ofi.LevelDelivery),
		b:     receives(8),
		shows: []string{"A send entry ok", "A send entry peer_gone", "B read timeout"},
	},
	{
		name: "wake-twice", txSize: 2, setUp: linked,
		a:     then(posts(inline, ofi.LevelInject), posts(inline, ofi.LevelInject)),
		b:     receives(8, 8),
		shows: []string{"B recv entry ok", "A events error"},
	},
	{
		name: "laps", txSize: 2, setUp: linked, alerts: 1,
		a:     times(5, posts(quiet(inline), ofi.LevelTransmit)),
		b:     times(2, then(offersRoom, offersRoom, polls(1))),
		shows: []string{"A send again", "B recv entry ok", "A events error"},
	},
	{
		name: "trail", txSize: 4, setUp: linked,
		tune:       func(t *engine.Tuning) { t.Streak, t.Lead, t.Stride = 1, 2, 1 },
		a:          times(3, posts(quiet(inline), ofi.LevelInject)),
		b:          then(offersRoom, polls(1), offersRoom, offersRoom, polls(1)),
		afterwards: func(_, b *process) { pollIfAlive(b, b, b); hasNoPostLeft(b) },
		shows:      []string{"B recv entry ok", "A events error"},
	},
	{
		// From the usual start, A's first question would leave its link at 0, and so not count as one.
		name: "answer", txSize: 2, setUp: linkedBothWays,
		tune:  func(t *engine.Tuning) { t.InlineMax, t.Start = taggedWords.size, t.Start-1 },
		a:     times(2, then(expects(taggedWords), posts(quiet(taggedWords), ofi.LevelInject), polls(2))),
		b:     times(2, posts(quiet(taggedWords), ofi.LevelInject)),
		shows: []string{"A recv entry ok"},
	},
	{
		name: "short-then-general", txSize: 2, setUp: linked,
		a:     then(posts(quiet(inline), ofi.LevelInject), posts(inline, ofi.LevelCommit)),
		b:     then(offersRoom, offersRoom, polls(1), commits),
		shows: []string{"A send entry ok", "B commit ok"},
	},
	{
		name: "short-no-room", txSize: 2, setUp: linked, eagerArea: true,
		a:     then(posts(quiet(inline), ofi.LevelInject), posts(quiet(longBody), ofi.LevelInject)),
		b:     then(func(p *process) { p.recv(0) }, polls(1), expects(shortBody), polls(1)),
		shows: []string{"B recv entry truncated"},
	},
	{
		name: "short-other-tag", txSize: 2, setUp: linked, eagerArea: true,
		a:     then(posts(quiet(inline), ofi.LevelInject), posts(quiet(taggedWords), ofi.LevelInject)),
		b:     then(expects(taggedWords), polls(1), offersRoom, polls(1)),
		shows: []string{"B recv entry ok"},
	},
	{
		name: "eager-reuse", txSize: 1, setUp: linked, eagerArea: true,
		a:     times(3, posts(quiet(longBody), ofi.LevelInject)),
		b:     times(3, then(offersRoom, polls(1))),
		shows: []string{"A send again", "B recv entry ok"},
	},
	{
		// A link's second long write is the one that is sure to pass the cache by. Later ones go by the clock, but take the same step.
		name: "eager-bulk", txSize: 1, setUp: linkedAndPassed(overAPage),
		tune:  func(t *engine.Tuning) { t.CellSize = 128 },
		a:     then(posts(overAPage, ofi.LevelTransmit), polls(1), posts(overAPage, ofi.LevelTransmit)),
		b:     then(expects(overAPage), polls(1)),
		shows: []string{"B recv entry ok"},
	},
	{
		name: "credit-wait", txSize: 1, setUp: linked, eagerArea: true,
		a:     sendsAsCreditsAllow(longBody, inline),
		b:     then(receives(8), offersRoom),
		shows: []string{"A wait ok", "A events error", "B recv entry ok"},
	},
	{
		name: "stream", txSize: 1, setUp: linked,
		a:     then(posts(longBody, ofi.LevelTransmit), polls(3)),
		b:     then(offersRoom, polls(3)),
		shows: []string{"B recv entry ok", "B recv entry peer_gone", "A send entry peer_gone"},
	},
	{
		name: "stream-reuse", txSize: 2, setUp: linked, victims: []string{"", "A"},
		a:     then(posts(shortBody, ofi.LevelInject), polls(1), posts(threeBytes, ofi.LevelInject), polls(1)),
		b:     then(offersRoom, offersRoom, polls(2)),
		shows: []string{"B recv entry ok", "B recv entry peer_gone"},
	},
	{
		name: "stream-canceled", txSize: 2, setUp: linked, victims: []string{"", "A"},
		a:     then(posts(shortBody, ofi.LevelInject), cancels, posts(threeBytes, ofi.LevelInject), polls(1)),
		b:     then(polls(1), offersRoom, polls(1)),
		shows: []string{"A send entry canceled", "B recv entry ok"},
	},
	{
		name: "stream-truncated", txSize: 2, setUp: linked, victims: []string{""},
		a:     then(times(2, posts(longBody, ofi.LevelMatch)), polls(1)),
		b:     then(func(p *process) { p.recv(2) }, offersRoom, polls(2)),
		shows: []string{"B recv entry truncated", "B recv entry ok"},
	},
	{
		name: "stream-budget", txSize: 1, setUp: linked,
		tune:  func(t *engine.Tuning) { t.ChunkSize, t.CopyBudget = 1, 1 },
		a:     then(posts(shortBody, ofi.LevelTransmit), polls(1)),
		b:     then(offersRoom, polls(2)),
		shows: []string{"B recv entry ok", "B recv entry peer_gone"},
	},
	{
		// Its first pieces are longer than ChunkSize.
		name: "stream-long-pieces", txSize: 1, setUp: linked, victims: []string{"", "A"},
		tune: func(t *engine.Tuning) { t.StreamSize, t.ChunkSize = 4, 1 },
		a:    then(posts(manyChunks, ofi.LevelTransmit), polls(1)),
		b:    then(expects(manyChunks), polls(1)),
		afterwards: func(a, b *process) {
			for range manyChunks.size {
				pollIfAlive(a, b)
			}
		},
		shows: []string{"B recv entry ok", "B recv entry peer_gone"},
	},
	{
		name: "stream-bulk", txSize: 1, setUp: linkedAndPassed(overAPage),
		tune:  func(t *engine.Tuning) { t.StreamSize, t.ChunkSize = 16<<10, 8<<10 },
		a:     then(posts(overAPage, ofi.LevelTransmit), polls(1)),
		b:     then(expects(overAPage), polls(2)),
		shows: []string{"B recv entry ok", "B recv entry peer_gone"},
	},
	{
		name: "truncate", txSize: 1, setUp: linked, eagerArea: true,
		a:     sends(longBody, ofi.LevelMatch),
		b:     receives(4),
		shows: []string{"B recv entry truncated", "A send entry truncated"},
	},
	{
		name: "direct", txSize: 1, setUp: linked,
		a:     sends(direct, ofi.LevelInject),
		b:     receives(8),
		shows: []string{"B recv entry ok", "A send entry ok"},
	},
	{
		name: "direct-abandoned", txSize: 1, setUp: linked,
		a:     then(posts(direct, ofi.LevelInject), losesPatience, closes),
		b:     then(offersRoom, polls(1)),
		shows: []string{"A close timeout", "A close ok", "B recv entry ok", "B recv entry peer_gone"},
	},
	{
		name: "direct-budget", txSize: 1, setUp: linked,
		tune:  func(t *engine.Tuning) { t.CopyBudget = 4 },
		a:     then(posts(direct, ofi.LevelInject), losesPatience, closes),
		b:     then(offersRoom, polls(2)),
		shows: []string{"A close ok", "B recv entry ok", "B recv entry peer_gone"},
	},
	{
		name: "direct-bulk", txSize: 1, setUp: linked,
		a:     then(posts(longDirect, ofi.LevelInject), losesPatience, closes),
		b:     then(expects(longDirect), polls(1)),
		shows: []string{"A close ok", "B recv entry ok", "B recv entry peer_gone"},
	},
	{
		name: "persistent", txSize: 1, setUp: linked, eagerArea: true,
		a:     sends(longBody, ofi.LevelPersistent),
		b:     keeps,
		shows: []string{"A send entry ok", "B recover some"},
	},
	{
		name: "persistent-repost", txSize: 2, setUp: linked,
		a: then(times(2, posts(inline, ofi.LevelPersistent)), polls(1)),
		b: func(p *process) {
			if b := p.recv(8, ofi.PersistentMemory); p.poll() > 0 {
				p.repost(b)
				p.poll()
			}
		},
		shows: []string{"A send entry ok", "B recover some"},
	},
	{
		name: "commit", txSize: 1, setUp: linked,
		a:     sends(inline, ofi.LevelCommit),
		b:     then(keeps, commits),
		shows: []string{"B commit ok", "A send entry ok", "A send entry peer_gone"},
	},
	{
		name: "cancel", txSize: 1, setUp: linked, alerts: 1,
		a:     then(posts(inline, ofi.LevelDelivery), cancels, polls(1), posts(inline, ofi.LevelDelivery)),
		b:     then(polls(2), offersRoom, polls(1)),
		shows: []string{"A send entry canceled", "A send entry ok"},
	},
	{
		name: "cancel-wakes", txSize: 1, starves: true,
		setUp: func(a, b *process) { linked(a, b); a.send(inline, ofi.LevelDelivery); b.poll() },
		a:     then(cancels, awaitsEntries, hasNoPostLeft),
		b:     (*process).awaitEntry,
		shows: []string{"A send entry canceled", "A send entry peer_gone"},
	},
	{
		// The log holds one cancel.
		name: "cancel-overrun", txSize: 2, setUp: linked,
		a:          times(2, then(posts(inline, ofi.LevelDelivery), cancels)),
		b:          polls(2),
		afterwards: func(a, b *process) { pollIfAlive(b, a); hasNoPostLeft(a) },
		shows:      []string{"A send entry canceled"},
	},
	{
		name: "cancel-too-late", txSize: 1, setUp: linked,
		a:     then(posts(inline, ofi.LevelDelivery), cancels, polls(1), posts(inline, ofi.LevelDelivery)),
		b:     then(offersRoom, polls(2)),
		shows: []string{"A send entry ok"},
	},
	{
		name: "cancel-receive", txSize: 1, setUp: linked,
		a:     then(posts(shortBody, ofi.LevelTransmit), polls(1)),
		b:     then(offersRoom, polls(1), cancels, polls(1)),
		shows: []string{"B recv entry canceled", "B recv entry ok"},
	},
	{
		name: "close-waits", txSize: 1, setUp: linked, starves: true,
		a:     then(posts(quiet(shortBody), ofi.LevelInject), closes),
		b:     then(offersRoom, polls(2)),
		shows: []string{"A close ok", "A close timeout", "B recv entry ok"},
	},
	{
		name: "try-close", txSize: 1, setUp: linked,
		a:     then(posts(shortBody, ofi.LevelInject), (*process).tryClose),
		b:     then(offersRoom, polls(2)),
		shows: []string{"A close ok", "A close again"},
	},
	{
		name: "receiver-closes", txSize: 2, setUp: linked,
		a:     then(posts(inline, ofi.LevelInject), sends(inline, ofi.LevelDelivery)),
		b:     then(offersRoom, polls(1), closes),
		shows: []string{"A send peer_gone", "A send entry peer_gone", "A events error"},
	},
	{
		name: "both-attach", txSize: 1,
		a:     then(offersRoom, posts(inline, ofi.LevelDelivery), polls(1)),
		b:     then(offersRoom, posts(inline, ofi.LevelDelivery), polls(1)),
		shows: []string{"A recv entry ok", "B recv entry ok"},
	},
	{
		name: "both-close", txSize: 1, setUp: linkedBothWays,
		a:     then(posts(shortBody, ofi.LevelInject), closes),
		b:     then(posts(shortBody, ofi.LevelInject), closes),
		shows: []string{"A close ok", "B close ok"},
	},
	{
		name: "connect", typ: ofi.Connected, txSize: 1,
		a:     connects(posts(inline, ofi.LevelInject)),
		b:     accepts(offersRoom),
		shows: []string{"B connect ok", "B recv entry ok", "A events shutdown", "B events shutdown"},
	},
	{
		name: "connect-gives-up", typ: ofi.Connected, txSize: 1, starves: true,
		a:     then(losesPatience, connects(posts(inline, ofi.LevelInject))),
		b:     accepts(offersRoom),
		shows: []string{"B connect ok", "B recv entry ok"},
	},
	{
		name: "finish", typ: ofi.Connected, txSize: 1, setUp: connected,
		a:     then(posts(inline, ofi.LevelInject), (*process).finish),
		b:     then(offersRoom, (*process).awaitEvent),
		shows: []string{"B events end", "B events shutdown"},
	},
	{
		name: "shutdown", typ: ofi.Connected, txSize: 1, setUp: connected,
		a:     then(posts(inline, ofi.LevelDelivery), (*process).shutdown, polls(1)),
		b:     receives(8),
		shows: []string{"A shutdown pending_sends", "A shutdown ok", "B events shutdown", "B recv entry peer_gone"},
	},
	{
		name: "successor", txSize: 2, setUp: linked, alerts: 1, nameOfC: "B", victims: []string{"B", "BC"},
		a:     then(posts(inline, ofi.LevelPersistent), posts(inline, ofi.LevelInject)),
		b:     func(p *process) { p.recv(8, ofi.PersistentMemory); p.poll() },
		c:     succeeds,
		shows: []string{"B recover some", "C recv entry ok", "C crash ok"},
	},

	{
		name: "put", oneSided: true, txSize: 1, setUp: lending(lends(2, true)),
		a:     then(puts(0, withNotice), polls(1)),
		b:     then((*process).awaitEntry, looks),
		shows: []string{"B notice entry ok", "A put entry ok", "A put entry peer_gone"},
	},
	{
		name: "first-put", oneSided: true, txSize: 1, setUp: func(_, b *process) { lends(1, true)(b) },
		a:     puts(0, delivered),
		b:     then(deregisters(0), looks),
		shows: []string{"A put entry ok", "A put entry denied", "A put entry peer_gone"},
	},
	{
		name: "first-put-at-close", oneSided: true, txSize: 1, setUp: func(a, b *process) { linked(a, b); lends(1, true)(b) },
		a:     puts(0, delivered),
		b:     then(closes, looks),
		shows: []string{"A put entry ok", "A put entry peer_gone"},
	},
	{
		name: "last-gate", oneSided: true, txSize: 1, setUp: func(_, b *process) { linkedToAll(b); lends(1, true)(b) }, victims: []string{"", "A"},
		tune:  func(t *engine.Tuning) { t.Gates = 1 },
		a:     changes(0, ofi.FetchSum, 1),
		b:     then(deregisters(0), looks),
		c:     changes(0, ofi.FetchSum, 2),
		shows: []string{"A atomic entry ok", "C atomic entry ok", "A atomic entry denied", "C atomic entry denied"},
	},
	{
		name: "notices-fill-the-link", oneSided: true, txSize: 1, setUp: lending(lends(1, true)), alerts: 1,
		a:     times(2, then(puts(0, withNotice), polls(1))),
		b:     polls(1),
		shows: []string{"A put entry ok", "A put entry peer_gone", "B notice entry ok"},
	},
	{
		name: "deregister", oneSided: true, txSize: 2, setUp: lending(lends(2, true)),
		a:     then(puts(0, delivered), gets),
		b:     then(deregisters(0), looks),
		shows: []string{"A put entry ok", "A put entry denied", "A get entry ok", "A get entry denied"},
	},
	{
		name: "target-closes", oneSided: true, txSize: 1, setUp: lending(lends(1, true)),
		a:     puts(0, delivered),
		b:     then(closes, looks),
		shows: []string{"A put entry ok", "A put entry peer_gone", "A put peer_gone"},
	},
	{
		name: "slot-reuse", oneSided: true, txSize: 1, setUp: lending(lendsCounted), victims: []string{"", "A"},
		a:     puts(0, quietly),
		b:     then(deregisters(0), lendsCounted),
		shows: []string{"A events error", "B count ok"},
	},
	{
		name: "counted-notice", oneSided: true, counters: []ofi.CountKind{ofi.CountRemoteWrite}, txSize: 1, setUp: lending(lendsCounted), victims: []string{"", "A"},
		a:     puts(0, withNotice),
		b:     then(deregisters(0), lendsCounted, polls(1), counts(ofi.CountRemoteWrite)),
		shows: []string{"B notice entry ok", "A put entry denied"},
	},
	{
		name: "shared-page", oneSided: true, txSize: 1, setUp: lending(lendsNeighbours), victims: []string{"", "A", "C"},
		a:     puts(1, delivered),
		b:     then(deregisters(1), looksAt(1)),
		c:     changes(0, ofi.FetchSum, 1),
		shows: []string{"A put entry denied", "C atomic entry ok", "B deregister again"},
	},
	{
		name: "persistent-region", oneSided: true, txSize: 2, setUp: func(a, b *process) { lending(func(*process) { keepsTwo(a, b) })(a, b) },
		a:     then(posts(inline, ofi.LevelPersistent), puts(0, delivered), polls(1)),
		b:     then(deregisters(0), reusesTheRegion, polls(1)),
		shows: []string{"A put entry ok", "A put entry denied", "A send entry ok", "B recover some"},
	},
	{
		name: "count-wakes", oneSided: true, counters: []ofi.CountKind{ofi.CountWrite, ofi.CountRemoteWrite}, txSize: 1, setUp: lending(lends(1, true)),
		a:     then(puts(0, quietly), counts(ofi.CountWrite)),
		b:     then(awaitsCount(ofi.CountRemoteWrite, 1), looks),
		shows: []string{"B count_wait ok", "B count_wait timeout"},
	},
	{
		name: "counted-get", oneSided: true, counters: []ofi.CountKind{ofi.CountRemoteRead}, txSize: 1, setUp: lending(lends(1, true)),
		a:     gets,
		b:     awaitsCount(ofi.CountRemoteRead, 2),
		shows: []string{"B count_wait ok", "B count_wait timeout"},
	},
	{
		name: "atomics", oneSided: true, txSize: 1, setUp: lending(lendsBothWays), victims: []string{"", "A"},
		a:     changes(0, ofi.CompareSwap, 5),
		b:     polls(1),
		c:     changes(2, ofi.FetchSum, 1),
		shows: []string{"A atomic entry ok", "C atomic entry ok"},
	},
	{
		name: "relayed-get", oneSided: true, counters: []ofi.CountKind{ofi.CountRemoteRead}, txSize: 1, setUp: lending(lends(1, false)),
		a:     then(gets, awaitsEntries),
		b:     awaitsCount(ofi.CountRemoteRead, 2),
		shows: []string{"A get entry ok", "A get entry peer_gone", "B count_wait ok"},
	},
	{
		name: "send-after-put", oneSided: true, txSize: 3, setUp: lending(lends(2, false)),
		a:     then(puts(0, quietly), posts(quiet(inline), ofi.LevelInject)),
		b:     then(offersRoom, polls(1), looks),
		shows: []string{"B recv entry ok", "A events error"},
	},
	{
		name: "put-between-sends", oneSided: true, txSize: 3, setUp: lending(lends(1, false)),
		a:     then(posts(quiet(inline), ofi.LevelInject), puts(0, quietly), posts(quiet(inline), ofi.LevelInject)),
		b:     then(offersRoom, offersRoom, polls(1), looks),
		shows: []string{"B recv entry ok"},
	},
	{
		name: "direct-after-relayed", oneSided: true, txSize: 2, setUp: lending(lendsBothWays),
		a:     then(puts(2, withNotice), puts(0, ofi.Put{Data: ofi.Some[uint64](8)}), polls(1)),
		b:     then(polls(1), deregisters(2)),
		shows: []string{"B notice entry ok", "A put entry ok", "A put entry denied"},
	},
	{
		name: "straight-after-relayed", oneSided: true, txSize: 2, setUp: lending(lendsBothWays), victims: []string{"", "B"},
		a:     then(puts(2, delivered), gets, polls(1)),
		b:     polls(1),
		shows: []string{"A put entry ok", "A get entry ok"},
	},
	{
		name: "cancel-held", oneSided: true, txSize: 2, setUp: lending(lendsBothWays),
		a:     then(puts(2, delivered), puts(0, delivered), cancels, polls(1)),
		b:     then(polls(1), looks),
		shows: []string{"A put entry ok", "A put entry canceled"},
	},
	{
		// A finds B dead when it tries to map B's buffer, in the same poll that would start the second put.
		name: "held-put-at-death", oneSided: true, txSize: 2, victims: []string{"B"},
		setUp: func(a, b *process) { lending(lendsBothWays)(a, b); linked(b, a) },
		a:     then(offersRoom, puts(2, delivered), puts(0, delivered), polls(1)),
		b:     then(posts(direct, ofi.LevelInject), polls(1)),
		shows: []string{"A put entry ok", "A put entry peer_gone", "A recv entry peer_gone"},
	},
	{
		name: "fence", oneSided: true, txSize: 2, setUp: lending(lends(1, true)), victims: []string{"", "A"},
		a:          then(posts(shortBody, ofi.LevelInject), puts(0, fenced), polls(2)),
		b:          polls(2),
		afterwards: hasTheMessageIfThePutLanded,
		shows:      []string{"A put entry ok", "B recv entry ok"},
	},
	{
		name: "transfer-shutdown", oneSided: true, typ: ofi.Connected, txSize: 1, setUp: lending(lends(1, false)),
		a:     then(puts(0, withNotice), (*process).shutdown, polls(1)),
		b:     polls(1),
		shows: []string{"A shutdown pending_sends", "A shutdown ok", "A put entry canceled", "B notice entry ok"},
	},
	{
		name: "target-shuts-down", oneSided: true, counters: []ofi.CountKind{ofi.CountRemoteWrite}, typ: ofi.Connected, txSize: 1, setUp: lending(lends(1, true)), victims: []string{""},
		a:          puts(0, withNotice),
		b:          (*process).shutdown,
		afterwards: owesANotice,
		shows:      []string{"A put entry ok", "A put peer_gone", "B notice entry ok"},
	},

	{
		name: "wake-with-alerts", deep: true, txSize: 1, setUp: linked, alerts: 2,
		a:     sends(inline, ofi.LevelDelivery),
		b:     receives(8),
		shows: []string{"A send entry ok", "A send entry peer_gone"},
	},
	{
		name: "one-slot", deep: true, txSize: 1, setUp: linked, eagerArea: true,
		a:     sendsAsCreditsAllow(longBody, longBody),
		b:     receives(8, 8),
		shows: []string{"A wait ok", "A events error", "B recv entry ok"},
	},
	{
		name: "stream-asleep", deep: true, txSize: 1, setUp: linked,
		a:     sends(shortBody, ofi.LevelTransmit),
		b:     receives(8),
		shows: []string{"B recv entry ok", "B recv entry peer_gone", "A send entry peer_gone"},
	},
	{
		name: "close-drains", deep: true, txSize: 1, setUp: linked,
		a:     then(posts(quiet(shortBody), ofi.LevelInject), closes),
		b:     receives(8),
		shows: []string{"A close ok", "B recv entry ok"},
	},
	{
		name: "two-senders", deep: true, txSize: 1, setUp: linked, victims: []string{"", "A", "B", "C"},
		a:     posts(inline, ofi.LevelDelivery),
		b:     then(offersRoom, receives(8)),
		c:     posts(inline, ofi.LevelDelivery),
		shows: []string{"A send entry ok", "C send entry ok"},
	},
}
