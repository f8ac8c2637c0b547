package proof

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX {
		bugs = append(bugs, bulkBugs...)
	}
}

// bulkBugs are in the copies that need AVX. Each also shows that its scenario still gets there.
var bulkBugs = []bug{
	{
		"uncached body without its last bytes", "eager-bulk", "payload", "shm/bulk_amd64.go",
		[]string{"copy(shared[tail:], src[tail:])", "if !BUG { OLD }"},
	},
	{
		"uncached piece without its first bytes", "stream-bulk", "payload", "shm/bulk_amd64.go",
		[]string{"copy(shared[:head], src)", "if !BUG { OLD }"},
	},
	{
		"long direct copy that is a line short", "direct-bulk", "payload", "shm/bulk_amd64.go",
		[]string{"copyAhead(&dst[0], &shared[0], whole)", "if BUG { copyAhead(&dst[0], &shared[0], whole-lineSize) } else { OLD }"},
	},
}
