package conform

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func TestReceiveThatHasEndedTruncatesNothing(t *testing.T) {
	recv := history.Call{Op: history.Recv, Endpoint: "B", Context: 1, Len: 1}
	read := history.Call{Op: history.Read, Endpoint: "B", Entries: []history.Entry{{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: 1}}}}
	long := history.Call{Op: history.Send, Endpoint: "A", Peer: "B", Len: 8}
	require.True(t, mayTruncate([]history.Call{recv, long, read}))
	require.False(t, mayTruncate([]history.Call{recv, read, long}))
}
