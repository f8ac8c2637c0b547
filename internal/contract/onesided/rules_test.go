package onesided_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ofispec/ofispec/internal/contract"
)

// The lines of a story. A transfers to B, whose region m has the key 7 and starts with 16 zeros.

func line(op, ep string, fields ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append([]string{fmt.Sprintf(`"op":%q,"ep":%q`, op, ep)}, fields...), ","))
}

func open(fields ...string) string {
	return line("open", "A", fields...) + "\n" + line("open", "B", fields...)
}

func region(name string, key int, fields ...string) string {
	return line("register", "B", append(fields, fmt.Sprintf(`"mr":%q,"key":%d,"len":16`, name, key))...)
}

func transfer(op string, context int, fields ...string) string {
	return line(op, "A", append(fields, fmt.Sprintf(`"to":"B","ctx":%d`, context))...)
}

func content(addr int, hex string) string {
	return fmt.Sprintf(`"addr":%d,"len":%d,"bytes":%q`, addr, len(hex)/2, hex)
}

func put(context, addr int, hex string, fields ...string) string {
	return transfer("put", context, append(fields, `"key":7`, content(addr, hex))...)
}

func get(context, addr, length int) string {
	return transfer("get", context, fmt.Sprintf(`"key":7,"addr":%d,"len":%d`, addr, length))
}

func atomic(context int, fn string, operand uint64, fields ...string) string {
	return transfer("atomic", context, append(fields, fmt.Sprintf(`"key":7,"addr":0,"fn":%q,"operand":%d`, fn, operand))...)
}

func entry(ep, kind string, context int, fields ...string) string {
	return line("read", ep, fmt.Sprintf(`"entries":[{%s}]`, strings.Join(append(fields, fmt.Sprintf(`"kind":%q,"ctx":%d`, kind, context)), ",")))
}

func done(kind string, context int, fields ...string) string {
	return entry("A", kind, context, fields...)
}
func got(context int, hex string) string { return done("get", context, fmt.Sprintf(`"bytes":%q`, hex)) }
func fetched(context int, old uint64) string {
	return done("atomic", context, fmt.Sprintf(`"old":%d`, old))
}
func look(addr int, hex string) string { return line("look", "B", `"mr":"m"`, content(addr, hex)) }
func store(hex string) string          { return line("store", "B", `"mr":"m"`, content(0, hex)) }

func count(ep, name string, value, errors int) string {
	return line("count", ep, fmt.Sprintf(`"counter":%q,"value":%d,"errors":%d`, name, value, errors))
}

func wait(threshold int, result string) string {
	return line("count_wait", "A", fmt.Sprintf(`"counter":"w","value":%d,"result":%q`, threshold, result))
}

func order(bit string, limit any) string {
	return fmt.Sprintf(`"tx_order":["sas",%q],"rx_order":["sas",%[1]q],"max_raw":%#[2]v,"max_war":%#[2]v,"max_waw":%#[2]v`, bit, limit)
}

const (
	zeros, readWrite           = `"bytes":"00"`, `"access":["remote_read","remote_write"]`
	delivery, transmit, fence  = `"level":"delivery"`, `"level":"transmit"`, `"fence":true`
	quiet, data, again, denied = `"quiet":true,"inject":true`, `"data":5`, `"result":"again"`, `"err":"denied"`
	counters                   = `"counters":{"write":"w","send":"s","recv":"r","remote_write":"rw"}`
	idle, deregister           = `{"op":"idle"}`, `{"op":"deregister","ep":"B","mr":"m"}`
	ones, lowHalf, wordOfTwo   = "1111111111111111", "1111111100000000", "0200000000000000"
)

var (
	m        = region("m", 7, readWrite, zeros)
	plain    = open() + "\n" + m
	counted  = open(counters) + "\n" + m
	addTwo   = line("count_add", "A", `"counter":"w","value":2`)
	notice   = entry("B", "notice", 0, data, `"len":1,"src":"A"`)
	recv     = line("recv", "B", `"ctx":9,"len":1`)
	send     = transfer("send", 2, `"len":1`)
	received = entry("B", "recv", 9, `"len":1,"src":"A"`)
)

// legal stands for no rule.
const legal = contract.Rule(255)

// story is some lines, and the rule that the last one breaks in each profile. All before it are legal in both.
type story struct {
	name              string
	libfabric, strict contract.Rule
	lines             []string
}

func lines(all ...string) []string { return all }

const wrongBytes = contract.RemoteBytes

var stories = []story{
	{"two open regions share a key", contract.RegionKey, contract.RegionKey, lines(plain, region("n", 7, readWrite))},
	{"a closed key is given out again", legal, legal, lines(plain, deregister, region("n", 7, readWrite))},
	{"a put with a bad key writes", wrongBytes, wrongBytes, lines(plain, transfer("put", 1, `"key":8`, content(0, "aa")), look(0, "aa"))},
	{"a put writes to a read-only region", wrongBytes, wrongBytes, lines(open(), region("m", 7, `"access":["remote_read"]`, zeros), put(1, 0, "aa"), look(0, "aa"))},
	{"a put posted after deregister writes", wrongBytes, wrongBytes, lines(plain, deregister, put(1, 0, "aa"), look(0, "aa"))},
	{"it does so under a cache", legal, wrongBytes, lines(open(`"mr_cache":true`), m, deregister, put(1, 0, "aa"), look(0, "aa"))},
	{"a put lands after deregister", legal, wrongBytes, lines(plain, put(1, 0, "aa"), deregister, look(0, "00"), look(0, "aa"))},
	{"deregister cuts a put short", legal, legal, lines(plain, put(1, 0, "aaaa", delivery), deregister, done("put", 1, denied), look(0, "aa00"))},
	{"an overrun writes inside", legal, wrongBytes, lines(plain, put(1, 15, "aaaa"), look(15, "aa"))},
	{"an overrun writes outside", wrongBytes, wrongBytes, lines(plain, look(16, "00"), put(1, 15, "aaaa"), look(16, "aa"))},
	{"a denied put writes once its region opens", wrongBytes, wrongBytes, lines(open(), put(1, 0, "aa", delivery), done("put", 1, denied), m, look(0, "aa"))},
	{"a get reads a write-only region", legal, contract.AccessError, lines(open(), region("m", 7, `"access":["remote_write"]`, zeros), get(1, 0, 1), got(1, "00"))},

	{"transmit shows no byte", legal, legal, lines(plain, put(1, 0, "aa", transmit), done("put", 1), look(0, "00"))},
	{"delivery shows no byte", wrongBytes, wrongBytes, lines(plain, put(1, 0, "aa", delivery), done("put", 1), look(0, "00"))},
	{"a notice shows no byte", wrongBytes, wrongBytes, lines(plain, put(1, 0, "aa", data), notice, look(0, "00"))},
	{"idle shows no byte", wrongBytes, wrongBytes, lines(plain, put(1, 0, "aa", quiet), idle, look(0, "00"))},
	{"nor does one after a close", legal, wrongBytes, lines(plain, put(1, 0, "aa"), line("close", "A"), idle, look(0, "00"))},
	{"the last byte comes first", legal, legal, lines(plain, put(1, 0, "aabb"), look(0, "00bb"))},
	{"a word is torn", legal, wrongBytes, lines(plain, put(1, 0, ones), look(0, lowHalf))},
	{"a byte is written twice", legal, wrongBytes, lines(plain, put(1, 0, "aa"), look(0, "aa"), store("bb"), look(0, "aa"))},
	{"a refused put writes", legal, wrongBytes, lines(open(`"tx_size":1`), m, send, put(1, 0, "aa", again), look(0, "aa"))},
	{"an unknown byte changes by itself", wrongBytes, wrongBytes, lines(open(), region("m", 7, readWrite), look(0, "aa"), look(0, "bb"))},
	{"an unwatched byte does", legal, legal, lines(open(), region("m", 7, readWrite, zeros, `"unwatched":true`), look(0, "bb"))},
	{"a byte under a receive does", legal, legal, lines(plain, line("recv", "B", `"ctx":9,"len":1,"local_mr":"m","local_at":0`), look(0, "aa"), look(0, "bb"))},
	{"a byte beside it does", wrongBytes, wrongBytes, lines(plain, line("recv", "B", `"ctx":9,"len":1,"local_mr":"m","local_at":0`), look(1, "aa"))},
	{"a get brings what nobody wrote", wrongBytes, wrongBytes, lines(plain, get(1, 0, 2), got(1, "00aa"))},
	{"a get mixes old and new", legal, legal, lines(plain, get(1, 0, 2), store("aaaa"), got(1, "aa00"))},
	{"regions that overlap differ", wrongBytes, wrongBytes, lines(open(), region("m", 7, readWrite, zeros, `"at":100`), region("n", 8, readWrite, `"at":104,"base":64`),
		transfer("put", 1, `"key":8`, content(64, "aa"), delivery), done("put", 1), look(4, "aa"), look(3, "0000"))},
	{"a second part is left out", wrongBytes, wrongBytes, lines(plain, transfer("put", 1, `"len":2,"bytes":"aabb","parts":[{"key":7,"addr":4,"len":1},{"key":7,"addr":0,"len":1}]`, delivery),
		done("put", 1), look(4, "aa"), look(0, "00"))},

	{"two fetches see one value", contract.Atomicity, contract.Atomicity, lines(plain, atomic(1, "fetch_sum", 1), atomic(2, "fetch_sum", 1), fetched(1, 0), fetched(2, 0))},
	{"atomics act out of order", legal, contract.Atomicity, lines(plain, atomic(1, "fetch_sum", 1), atomic(2, "fetch_sum", 1), fetched(1, 1))},
	{"a sum wraps", legal, legal, lines(plain, atomic(1, "sum", 1<<64-1, quiet), atomic(2, "sum", 3, quiet), idle, look(0, wordOfTwo))},
	{"a sum acts twice", wrongBytes, wrongBytes, lines(plain, atomic(1, "sum", 1, quiet), idle, look(0, wordOfTwo))},
	{"a swap hits", legal, legal, lines(plain, atomic(1, "cswap", 2, `"compare":0`), fetched(1, 0), look(0, wordOfTwo))},
	{"a swap that misses stores", wrongBytes, wrongBytes, lines(plain, atomic(1, "cswap", 2, `"compare":1`), fetched(1, 0), look(0, wordOfTwo))},
	{"a look sees anything under an atomic", legal, wrongBytes, lines(plain, atomic(1, "sum", 1), look(0, "ff"))},
	{"a race with a put leaves anything", legal, wrongBytes, lines(plain, put(1, 0, "aa", quiet), atomic(2, "sum", 1, quiet), idle, look(0, ones))},
	{"so does one with a store", legal, wrongBytes, lines(plain, atomic(2, "sum", 1, quiet), store("aa"), idle, look(0, ones))},

	{"puts swap with no bit", legal, wrongBytes, lines(plain, put(1, 0, "aa", quiet), put(2, 0, "bb", quiet), idle, look(0, "aa"))},
	{"puts swap under waw", wrongBytes, wrongBytes, lines(open(order("waw", 2)), m, put(1, 0, "aa", quiet), put(2, 0, "bb", quiet), idle, look(0, "aa"))},
	{"puts swap at the limit", legal, wrongBytes, lines(open(order("waw", 1)), m, put(1, 0, "aa", quiet), put(2, 0, "bb", quiet), idle, look(0, "aa"))},
	{"puts swap with the bit on one side", legal, wrongBytes, lines(line("open", "A", order("waw", 2)), line("open", "B", order("raw", 2)), m,
		put(1, 0, "aa", quiet), put(2, 0, "bb", quiet), idle, look(0, "aa"))},
	{"puts swap under atomic_waw", legal, wrongBytes, lines(open(order("atomic_waw", 2)), m, put(1, 0, "aa", quiet), put(2, 0, "bb", quiet), idle, look(0, "aa"))},
	{"a flag overtakes the data under waw", legal, legal, lines(open(order("waw", "any")), m, put(1, 0, "aa"), put(2, 1, "bb"), look(0, "00bb"))},
	{"a get overtakes a put under rma_raw", wrongBytes, wrongBytes, lines(open(order("rma_raw", 2)), m, put(1, 0, "aa"), get(2, 0, 1), got(2, "00"))},
	{"a get of another address flushes nothing", legal, legal, lines(open(order("raw", 2)), m, put(1, 0, "aa"), get(2, 1, 1), got(2, "00"), look(0, "00"))},
	{"a put overtakes a get under war", wrongBytes, wrongBytes, lines(open(order("war", 2)), m, get(1, 0, 1), put(2, 0, "aa"), got(1, "aa"))},
	{"two gets swap", legal, wrongBytes, lines(open(order("rar", 2)), m, get(1, 0, 1), get(2, 0, 1), store("aa"), got(1, "aa"), got(2, "00"))},
	{"a send overtakes a put", legal, wrongBytes, lines(plain, recv, put(1, 0, "aa"), send, received, look(0, "00"))},
	{"it does so under saw", wrongBytes, wrongBytes, lines(open(order("saw", 0)), m, recv, put(1, 0, "aa"), send, received, look(0, "00"))},
	{"a notice overtakes a put under waw", wrongBytes, wrongBytes, lines(open(order("waw", 2)), m, put(1, 0, "aa"), put(2, 1, "bb", data), notice, look(0, "00"))},
	{"a put swaps with one behind a fence", wrongBytes, wrongBytes, lines(plain, put(1, 0, "aa", quiet), put(2, 1, "cc", quiet, fence), put(3, 0, "bb", quiet), idle, look(0, "aa"))},
	{"a fence below delivery shows no byte", legal, wrongBytes, lines(plain, put(1, 0, "aa"), put(2, 1, "bb", fence), done("put", 2), look(0, "00"))},
	{"one at delivery shows none", wrongBytes, wrongBytes, lines(plain, put(1, 0, "aa"), put(2, 1, "bb", fence, delivery), done("put", 2), look(0, "00"))},
	{"nor does a signal behind it", wrongBytes, wrongBytes, lines(plain, recv, put(1, 0, "aa"), put(3, 1, "bb", fence, delivery), send, received, look(0, "00"))},
	{"a send before it is lost", contract.Completes, contract.Completes, lines(plain, send, put(1, 0, "aa", fence, delivery), done("put", 1), line("crash", "A"), recv, idle)},

	{"a count leads the entry", legal, legal, lines(counted, put(1, 0, "aa"), count("A", "w", 1, 0), done("put", 1))},
	{"a count lags", legal, contract.Count, lines(counted, put(1, 0, "aa"), done("put", 1), count("A", "w", 0, 0))},
	{"a quiet put is never counted", contract.Count, contract.Count, lines(counted, put(1, 0, "aa", quiet), idle, count("A", "w", 0, 0))},
	{"a put counts twice", contract.Count, contract.Count, lines(counted, put(1, 0, "aa"), count("A", "w", 2, 0))},
	{"a put counts before its level", wrongBytes, wrongBytes, lines(counted, put(1, 0, "aa", delivery), count("A", "w", 1, 0), look(0, "00"))},
	{"a remote count comes before the bytes", wrongBytes, wrongBytes, lines(counted, put(1, 0, "aa"), count("B", "rw", 1, 0), look(0, "00"))},
	{"a region does not count", contract.Count, contract.Count, lines(open(), region("m", 7, readWrite, `"counter":"c"`), put(1, 0, "aa", quiet), idle, count("B", "c", 0, 0))},
	{"a region counts a fetch", legal, contract.Count, lines(open(), region("m", 7, readWrite, `"counter":"c"`), atomic(1, "fetch_sum", 1), count("B", "c", 1, 0))},
	{"a count names no transfer", legal, legal, lines(counted, put(1, 0, "aa", delivery), put(2, 1, "bb", delivery), count("A", "w", 1, 0), look(0, "00"))},
	{"an error counts as a success", contract.Count, contract.Count, lines(counted, put(1, 16, "aa"), count("A", "w", 1, 0), done("put", 1, denied))},
	{"a target counts a denial", legal, contract.Count, lines(counted, put(1, 16, "aa"), count("B", "rw", 0, 1))},
	{
		"a target counts a denial after idle", contract.Count, contract.Count,
		lines(counted, put(1, 16, "aa", quiet), line("events", "A", `"events":[{"kind":"error","peer":"B"}]`), idle, count("B", "rw", 0, 0), count("B", "rw", 0, 1)),
	},
	{"a message is not counted", contract.Count, contract.Count, lines(counted, recv, send, received, done("send", 2), idle, count("A", "s", 1, 0), count("B", "r", 0, 0))},
	{"a canceled receive is not counted", contract.Count, contract.Count, lines(counted, recv, line("cancel", "B", `"ctx":9`), entry("B", "recv", 9, `"err":"canceled"`), idle, count("B", "r", 0, 0))},
	{"a peek counts", legal, contract.Count, lines(counted, line("peek", "B", again), count("B", "r", 1, 0))},
	{"an add lags", legal, contract.Count, lines(counted, addTwo, count("A", "w", 0, 0))},
	{"an add shows in part", contract.Count, contract.Count, lines(counted, addTwo, count("A", "w", 1, 0))},
	{"an add is lost", contract.Count, contract.Count, lines(counted, addTwo, idle, count("A", "w", 0, 0))},
	{"a set races with an add", legal, contract.Count, lines(counted, addTwo, line("count_set", "A", `"counter":"w","value":0`), count("A", "w", 2, 0))},
	{"a set is lost", contract.Count, contract.Count, lines(counted, line("count_set", "A", `"counter":"w","value":2`), count("A", "w", 0, 0))},
	{"a set races with a count", legal, legal, lines(counted, put(1, 0, "aa"), line("count_set", "A", `"counter":"w","value":2`), count("A", "w", 9, 0))},
	{"a wait ends early", contract.CountWait, contract.CountWait, lines(counted, put(1, 0, "aa"), wait(1, "ok"), wait(2, "ok"))},
	{"a wait fails with no error", contract.CountWait, contract.CountWait, lines(counted, put(1, 0, "aa"), wait(1, "io"))},
	{"a wait times out after idle", contract.CountWait, contract.CountWait, lines(counted, put(1, 0, "aa", quiet), wait(1, "timeout"), idle, wait(1, "timeout"))},
	{"a wait for 0 times out after idle", contract.CountWait, contract.CountWait, lines(counted, wait(0, "timeout"), idle, wait(0, "timeout"))},
	{"a wait sleeps through an old error", legal, contract.CountWait, lines(counted, put(1, 16, "aa", delivery), count("A", "w", 0, 1), wait(1, "io"), wait(1, "timeout"))},

	{"a region closes under a receive", contract.RegionInUse, contract.RegionInUse, lines(plain, line("recv", "B", `"ctx":9,"len":1,"local_mr":"m"`), deregister)},
	{"it closes after the entry", legal, legal, lines(plain, line("recv", "B", `"ctx":9,"len":1,"local_mr":"m"`), send, received, deregister)},
}

func (s story) check(t *testing.T, p contract.Profile, want contract.Rule) {
	left, broken := refusal(t, p, s.lines...)
	if want == legal {
		assert.Zero(t, left, "it breaks %v", slices.Collect(broken.All()))
	} else if assert.Equal(t, 1, left, "the last line alone must be refused") {
		assert.Contains(t, slices.Collect(broken.All()), want)
	}
}

func TestStories(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name+"/libfabric", func(t *testing.T) { s.check(t, libfabric, s.libfabric) })
		t.Run(s.name+"/strict", func(t *testing.T) { s.check(t, strict, s.strict) })
	}
}

func TestARefusedPutStops(t *testing.T) {
	refused := put(1, 0, "aa", again)
	for name, end := range map[string][]string{
		"at idle":                       {idle},
		"when its retry lands":          {put(1, 0, "aa", delivery), done("put", 1)},
		"behind a later put, under waw": {put(1, 0, "cc", delivery), done("put", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			start := plain
			if strings.Contains(name, "waw") {
				start = open(order("waw", 2)) + "\n" + m
			}
			overwritten := lines(store("bb"), look(0, "aa"))
			story{lines: slices.Concat(lines(start, refused), overwritten)}.check(t, libfabric, legal)
			story{lines: slices.Concat(lines(start, refused), end, overwritten)}.check(t, libfabric, wrongBytes)
		})
	}
}
