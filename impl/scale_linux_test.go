package impl_test

import (
	"strconv"
	"testing"
	"time"
)

// bySize times what prepare returns, at two sizes. The larger reports how many times as long it took.
func bySize(b *testing.B, small, large int, prepare func(b *testing.B, size int) (work func())) {
	var base time.Duration
	for _, size := range []int{small, large} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			work := prepare(b, size)
			work() // pools and indexes reach their sizes
			for b.Loop() {
				work()
			}
			if each := b.Elapsed() / time.Duration(b.N); size == small {
				base = each
			} else if base > 0 {
				b.ReportMetric(float64(each)/float64(base), "x-small")
			}
		})
	}
}
