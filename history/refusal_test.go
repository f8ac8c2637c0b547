package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// file makes a history of lines in which single quotes stand for double ones, and the braces are left out.
func file(lines ...string) string {
	return strings.ReplaceAll("{"+strings.Join(lines, "}\n{")+"}\n", "'", `"`)
}

const (
	openA, openB = `'op':'open','ep':'A'`, `'op':'open','ep':'B'`
	openC, openD = `'op':'open','ep':'C','type':'msg'`, `'op':'open','ep':'D','type':'msg'`
	connectCD    = `'op':'connect','ep':'C','to':'D'`
	sendAB       = `'op':'send','ep':'A','to':'B','len':1,'msg':1`
	crashA       = `'op':'crash','ep':'A'`
)

func TestRefusals(t *testing.T) {
	var crowd []string
	for i := range 1<<16 + 1 {
		crowd = append(crowd, fmt.Sprintf(`'op':'open','ep':%d`, i))
	}
	for want, text := range map[string]string{
		`line 1: the file is empty`:                                     "",
		`line 1: the file is empty: it holds no calls`:                  file(`'ofispec':1`),
		`line 1: the file is in format version 3`:                       file(`'ofispec':3`, openA),
		`line 1: unknown profile "strikt"; did you mean "strict"?`:      file(`'ofispec':1,'profile':'strikt'`),
		`line 2: this header names the profile libfabric`:               file(`'profile':'strict'`, `'profile':'libfabric'`),
		`line 1: bad JSON: expected an object at "op,ep"`:               "op,ep\nopen,A\n",
		`line 1: bad JSON: expected ',' or '}' at "{\"op\":\"idle\"}"`:  `{"op":"idle"` + "\n" + file(`'op':'idle'`),
		`line 1: bad JSON: expected a closing quote before the end`:     `{"op":"id` + "\n" + file(`'op':'idle'`),
		`line 1: bad JSON: "idle" is not a number`:                      file(`'op':idle`),
		`line 1: the object has no "op"`:                                file(`'ep':'A'`),
		`line 1: unknown op "sned"; did you mean "send"?`:               file(`'op':'sned'`),
		`line 1: unknown op "\x1b]0;x\a"; use one of open, connect`:     file(`'op':'\u001b]0;x\u0007'`),
		`line 1: "ep" is given twice`:                                   file(openA + `,'EP':'B'`),
		`line 1: "ep" must be a single value`:                           file(`'op':'open','ep':['A']`),
		`line 1: open has no "ep"`:                                      file(`'op':'open'`),
		`line 1: len "-1" is negative`:                                  file(`'len':-1`),
		`line 1: len "1.5" is not a whole number`:                       file(`'len':1.5`),
		`line 1: len "1,024" is not a number`:                           file(`'len':'1,024'`),
		`line 1: len 1099511627777 is above the limit`:                  file(`'len':1099511627777`),
		`line 1: ctx "18446744073709551616" does not fit in 64 bits`:    file(`'ctx':18446744073709551616`),
		`line 1: ctx "1.8446e19" may have been rounded`:                 file(`'ctx':1.8446e19`),
		`line 1: an entry has no "kind"`:                                file(`'entries':[{}]`),
		`line 1: "entries" must be a list`:                              file(`'entries':{'kind':'send'}`),
		`line 2: this read has an answer, so its result must be ok`:     file(openA, `'op':'read','ep':'A','result':'timeout','entries':[{'kind':'send'}]`),
		`line 2: peek has no "found"`:                                   file(openA, `'op':'peek','ep':'A'`),
		`line 2: commit has no "msg"`:                                   file(openA, `'op':'commit','ep':'A'`),
		`line 1: idle is an observation`:                                file(`'op':'idle','result':'again'`),
		`line 2: this call has no times and line 1 has them`:            file(openA+`,'start':0,'end':1`, openB),
		`line 2: this call has times and line 1 has none`:               file(openA, openB+`,'start':0,'end':1`),
		`line 1: this call has a "start" and no "end"`:                  file(openA + `,'start':0`),
		`line 1: this call has an "end" and no "start"`:                 file(openA + `,'end':0`),
		`line 1: a call whose result is unknown never returned`:         file(openA + `,'result':'unknown','start':0,'end':1`),
		`line 1: end 1 is before start 2`:                               file(openA + `,'start':2,'end':1`),
		`line 2: endpoint "B" is never opened`:                          file(openA, sendAB),
		`line 2: endpoint "A" is never opened`:                          file(openA+`,'result':'unsupported'`, crashA),
		`line 2: endpoint "Z" is never opened`:                          file(openA, `'op':'read','ep':'A','entries':[{'kind':'recv','src':'Z'}]`),
		`line 3: endpoint "ab" is never opened`:                         file(`'op':'open','ep':'Ab'`, `'op':'open','ep':'aB'`, `'op':'read','ep':'ab'`),
		`line 2: endpoint "A" was already opened, on line 1`:            file(openA, openA),
		`line 2: this send begins before "A" is opened, on line 3`:      file(openB, sendAB, openA),
		`line 4: this send begins after "A" crashed, on line 3`:         file(openA, openB, crashA, sendAB),
		`line 1: this read begins after "A" crashed, on line 3`:         file(`'op':'read','ep':'A','start':6,'end':7`, openA+`,'start':0,'end':1`, crashA+`,'start':2,'end':5`),
		`line 2: endpoint "A" is recovered before it has crashed`:       file(openA, `'op':'recover','ep':'A'`, crashA),
		`line 4: msg 1 was already sent, on line 3`:                     file(openA, openB, sendAB, sendAB),
		`line 2: send has no "to"`:                                      file(openA, `'op':'send','ep':'A','len':1`),
		`line 3: endpoint "C" is of type msg, and sends with no`:        file(openC, openD, `'op':'send','ep':'C','len':1`, connectCD),
		`line 5: endpoint "C" sends to "A", but is connected to "D"`:    file(openA, openC, openD, connectCD, `'op':'send','ep':'C','to':'A','len':1`),
		`line 3: endpoint "A" is of type rdm, and sends to "C"`:         file(openA, openC, `'op':'send','ep':'A','to':'C','len':1`),
		`line 4: endpoint "C" was already connected, on line 3`:         file(openC, openD, connectCD, connectCD),
		`line 3: endpoint "A" cannot connect`:                           file(openA, openC, `'op':'connect','ep':'C','to':'A'`),
		`line 2: this connect is over before "D" is opened`:             file(openC, connectCD, openD),
		`line 2: endpoint "C" connects to itself`:                       file(openC, `'op':'connect','ep':'C','to':'C'`),
		`line 65537: the history opens more than the limit of 65536`:    file(crowd...),
		`line 1: values are nested more than 32 deep`:                   `{"x":` + strings.Repeat("[", 1000),
		`line 2: the line or object is longer than the limit`:           file(openA, `'note':'`+strings.Repeat("x", 4<<20)+`'`),
		`the gzip data expands beyond 64 MiB and 100 times its size`:    strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 80),
		`line 1: the name "` + strings.Repeat("n", 60) + `"... is long`: file(`'op':'open','ep':'` + strings.Repeat("n", 257) + `'`),
	} {
		t.Run(want, func(t *testing.T) {
			h, _, err := history.Parse(strings.NewReader(text))
			assert.Nil(t, h)
			var refusal *history.Error
			require.ErrorAs(t, err, &refusal)
			assert.True(t, strings.HasPrefix(err.Error(), want), err.Error())
		})
	}
}

func TestOddButValid(t *testing.T) {
	for name, text := range map[string]string{
		"a retry keeps its msg":      file(openA, openB, sendAB+`,'result':'again'`, sendAB),
		"recover and a second crash": file(openA, crashA, `'op':'recover','ep':'A'`, crashA),
		"recover after close":        file(openA, `'op':'close','ep':'A','result':'timeout'`, `'op':'recover','ep':'A'`),
		"a call overlaps the crash":  file(openA+`,'start':0,'end':1`, crashA+`,'start':2,'end':5`, `'op':'read','ep':'A','start':5,'end':7`),
		"concatenated files":         file(`'ofispec':1,'profile':'strict'`, openA, `'ofispec':1,'profile':'strict'`, openB),
		"a second try at opening":    file(openA+`,'result':'again'`, openA),
	} {
		t.Run(name, func(t *testing.T) { parseCleanly(t, text) })
	}
}

func TestValidateInMemory(t *testing.T) {
	entry := func(e ofi.Entry) history.Call {
		return history.Call{Op: history.Read, Entries: []history.Entry{{Entry: e}}}
	}
	for want, c := range map[string]history.Call{
		"unknown op":                  {Op: 99},
		"unknown level":               {Op: history.Send, Level: 9},
		"unknown type":                {Op: history.Open, Config: &ofi.Config{Type: 9}},
		"unknown event kind":          {Op: history.Events, Events: []ofi.Event{{Kind: 9}}},
		"unknown entry kind":          entry(ofi.Entry{Kind: 9}),
		"again is not the err":        entry(ofi.Entry{Err: ofi.ErrAgain}),
		"off -1 is not between":       entry(ofi.Entry{Offset: ofi.Some(-1)}),
		"len -1 is not between":       {Op: history.Recv, Len: -1},
		"rx_size -1 is not between":   {Op: history.Open, Config: &ofi.Config{RxSize: -1}},
		"truncated is not the result": {Op: history.Recv, Result: ofi.ErrTruncated},
		"a call that never returned":  {Op: history.Recv, Result: ofi.ErrAgain, Unreturned: true},
		"times must lie between":      {Op: history.Recv, Start: -1},
		"idle belongs to no endpoint": {Op: history.Idle},
		`"msgs" holds 0`:              {Op: history.Recover, Recovered: []history.MsgID{0}},
	} {
		c.Endpoint = "A"
		h := history.History{Timed: true, Calls: []history.Call{{Op: history.Open, Endpoint: "A"}, c}}
		assert.ErrorContains(t, h.Validate(), "call 2: "+want)
	}
	assert.ErrorContains(t, (&history.History{Profile: "lax"}).Validate(), `unknown profile "lax"`)
}
