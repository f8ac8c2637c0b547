//go:build libfabric

package main

/*
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>

// Libraries that libfabric links (PSM's) catch fatal signals as they load, and
// then write a backtrace file into the working directory and exit with status 1.
// This runs after them and before the Go runtime, so that a crash is seen as one.
__attribute__((constructor)) static void restore_fatal_signals(void)
{
	int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};

	for (unsigned i = 0; i < sizeof fatal / sizeof *fatal; i++)
		signal(fatal[i], SIG_DFL);
}

// Each scenario opens a new endpoint. To fault its pages in afresh would be most of a run's cost.
__attribute__((constructor)) static void spare_page_faults(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}
*/
import "C"

import (
	"os"
	"strings"
)

// shrinkBuffers spares ofi_rxm the 64 MiB that it fills for each endpoint. It must come before the first fi_getinfo.
func shrinkBuffers(provider string) {
	const size = "FI_OFI_RXM_MSG_RX_SIZE"
	if _, set := os.LookupEnv(size); !set && strings.Contains(provider, "rxm") {
		_ = os.Setenv(size, "128") // it fails only on a malformed name
	}
}
