package impl_test

import (
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// BenchmarkOneMessage is the work for an 8 B message, both sides together, with no cache line to cross.
func BenchmarkOneMessage(b *testing.B) {
	sender, receiver := newWorld(b, impl.Options{}).pair(ofi.Config{})
	out, in, entries := make([]byte, 8), make([]byte, 8), make([]ofi.Entry, 1)
	b.ReportAllocs()
	for b.Loop() {
		_ = receiver.Recv(in, ofi.Recv{})
		_ = sender.Send(out, quiet)
		if n, err := receiver.Poll(entries); n != 1 {
			b.Fatal(n, err)
		}
	}
}
