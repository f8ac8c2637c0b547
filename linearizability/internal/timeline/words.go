package timeline

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/ofi"
)

// tone is how a phrase is coloured; its values are class names in page.css.
type tone string

const (
	plain tone = ""
	verb  tone = "verb"
	flag  tone = "flag"
	bad   tone = "bad"
	aside tone = "aside"
)

// phrase is a few words that stay on one line.
type phrase struct {
	Text string
	Tone tone
}

// clause describes a call, or one of its entries or events.
type clause struct {
	phrases []phrase
	// received is the message that an entry names.
	received history.MsgID
}

func (c *clause) add(when bool, t tone, format string, args ...any) {
	if when {
		c.phrases = append(c.phrases, phrase{fmt.Sprintf(format, args...), t})
	}
}

const maxAnswers = 8

// describe returns a clause for the call, and one for each answer after the first.
func describe(c *history.Call) []clause {
	head := arguments(c)
	head.add(c.Unreturned, bad, "never returned")
	head.add(c.Result != ofi.OK, bad, "⇒ %s", c.Result.String())
	var answers []clause
	for _, e := range c.Entries[:min(len(c.Entries), maxAnswers)] {
		answers = append(answers, entry(e))
	}
	for _, e := range c.Events[:min(len(c.Events), maxAnswers)] {
		var event clause
		event.add(true, flag, "%s", e.Kind)
		event.add(e.Peer != "", plain, "peer %s", clip(string(e.Peer)))
		answers = append(answers, event)
	}
	if more := len(c.Entries) + len(c.Events) - len(answers); more > 0 {
		answers = append(answers, clause{phrases: []phrase{{"and " + count(more) + " more", aside}}})
	}
	if len(answers) == 0 {
		head.add((c.Op == history.Read || c.Op == history.Events) && len(head.phrases) == 1, aside, "nothing")
		return []clause{head}
	}
	answers[0].phrases = append(head.phrases, answers[0].phrases...)
	return answers
}

func arguments(c *history.Call) (w clause) {
	op := calls.Op(c.Op)
	filters := op.Fields().Has(calls.FieldFrom)
	w.add(true, verb, "%s", c.Op)
	w.add(c.Try, flag, "try")
	if cfg := c.Config; cfg != nil {
		defaults := history.DefaultConfig()
		w.add(cfg.Type != defaults.Type, flag, "%s", cfg.Type)
		w.add(cfg.TxSize != defaults.TxSize, plain, "tx %d", cfg.TxSize)
		w.add(cfg.RxSize != defaults.RxSize, plain, "rx %d", cfg.RxSize)
		w.add(cfg.InjectSize != defaults.InjectSize, plain, "inject %d B", cfg.InjectSize)
		w.add(cfg.MinMultiRecv != 0, plain, "min multi %d B", cfg.MinMultiRecv)
		w.add(cfg.MaxLen != 0, plain, "max %s B", count(cfg.MaxLen))
		w.add(cfg.MaxPeers != 0, plain, "max peers %d", cfg.MaxPeers)
	}
	w.add(c.Context != 0, plain, "ctx %s", bits(uint64(c.Context)))
	if c.OneSided != nil {
		w.place(op, c.OneSided)
	}
	w.add(op.Fields().Has(calls.FieldLen), plain, "%s B", count(c.Len))
	if c.OneSided != nil {
		w.values(op, c.OneSided)
	}
	w.add(c.Peer != "" && c.AV != "", plain, "%s", clip(string(c.Peer)))
	w.add(c.Index.Present, plain, "at %d", c.Index.Value)
	w.add(c.Peer != "" && !filters && c.AV == "", plain, "to %s", clip(string(c.Peer)))
	w.add(c.Peer != "" && filters, plain, "from %s", clip(string(c.Peer)))
	w.add(c.Msg != 0, plain, "msg %d", c.Msg)
	w.add(c.Tag.Present, plain, "tag %s", bits(c.Tag.Value))
	w.add(c.Ignore != 0, plain, "ignore %#x", c.Ignore)
	w.add(c.Level != ofi.LevelInject, flag, "level %s", c.Level)
	w.add(c.Inject, flag, "inject")
	w.add(c.Quiet, flag, "quiet")
	w.add(c.Multi, flag, "multi")
	w.add(c.Fence, flag, "fence")
	w.add(c.More, flag, "more")
	w.add(c.Reserve, flag, "reserve")
	w.add(c.Reserved, flag, "reserved")
	w.add(c.Discard, flag, "discard")
	w.add(c.Persistent, flag, "persistent")
	w.add(c.Credits.Tx.Present, plain, "tx %d", c.Credits.Tx.Value)
	w.add(c.Credits.Rx.Present, plain, "rx %d", c.Credits.Rx.Value)
	if found := c.Found; found != nil {
		w.add(true, flag, "found %s B", count(found.Len))
		w.add(found.Source != "", plain, "from %s", clip(string(found.Source)))
		w.add(found.Tag.Present, plain, "tag %s", bits(found.Tag.Value))
		w.add(found.Data.Present, plain, "data %s", bits(found.Data.Value))
	}
	w.add(c.Data.Present, plain, "data %s", bits(c.Data.Value))
	for _, m := range c.Recovered[:min(len(c.Recovered), maxAnswers)] {
		w.add(true, plain, "msg %d", m)
	}
	w.add(len(c.Recovered) > maxAnswers, aside, "and %s more", count(len(c.Recovered)-maxAnswers))
	w.add(c.Op == history.Recover && len(c.Recovered) == 0, aside, "nothing")
	return w
}

func entry(e history.Entry) clause {
	w := clause{received: e.Msg}
	w.add(!e.NoKind, flag, "%s", e.Kind)
	w.add(e.NoKind, flag, "entry")
	w.add(e.Context != 0, plain, "ctx %s", bits(uint64(e.Context)))
	w.add(e.Err != ofi.OK, bad, "%s", e.Err.String())
	w.add(e.Len != 0 || e.Kind == ofi.EntryRecv, plain, "%s B", count(e.Len))
	w.add(e.Offset.Present, plain, "at %s", count(e.Offset.Value))
	w.add(e.Overflow != 0, plain, "%s B lost", count(e.Overflow))
	w.add(e.Source != "", plain, "from %s", clip(string(e.Source)))
	w.add(e.Msg != 0, plain, "msg %d", e.Msg)
	w.add(e.Tag.Present, plain, "tag %s", bits(e.Tag.Value))
	w.add(e.Data.Present, plain, "data %s", bits(e.Data.Value))
	w.add(e.Old.Present, plain, "old %s", bits(e.Old.Value))
	if e.Content != nil {
		w.content(e.Content)
	}
	w.add(e.Release, flag, "release")
	w.add(e.Corrupt, bad, "corrupt")
	return w
}

// owner returns the name of what a call was made on.
func owner(c *history.Call) string { return cmp.Or(string(c.Endpoint), c.Queue, c.AV, c.Domain) }

// origin says where in a program a call was made, if that is known.
func origin(c *history.Call) string {
	if c.Caller == "" {
		return clip(c.Function)
	}
	return clip(cmp.Or(c.Function, "called")) + " in " + clip(c.Caller)
}

// summary describes a call on one line.
func summary(c *history.Call) string {
	var clauses []string
	for _, clause := range describe(c) {
		var words []string
		for _, p := range clause.phrases {
			words = append(words, p.Text)
		}
		clauses = append(clauses, strings.Join(words, "  "))
	}
	if text := origin(c); text != "" {
		clauses = append(clauses, text)
	}
	return strings.Join(clauses, ";  ")
}

// bits writes what looks like an address or a mask in hexadecimal.
func bits(n uint64) string {
	if n >= 1<<32 {
		return fmt.Sprintf("%#x", n)
	}
	return strconv.FormatUint(n, 10)
}

// count writes n with its thousands set apart.
func count[N int | int64](n N) string {
	if n < 1000 {
		return strconv.FormatInt(int64(n), 10)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func clip(name string) string { return clipTo(24, printable.Text(name)) }

func clipTo(longest int, text string) string {
	if utf8.RuneCountInString(text) <= longest {
		return text
	}
	return string([]rune(text)[:longest-1]) + "…"
}
