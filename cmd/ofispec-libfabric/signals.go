//go:build libfabric

package main

/*
#include <signal.h>

// Libraries that libfabric links (PSM's) catch fatal signals as they load, and
// then write a backtrace file into the working directory and exit with status 1.
// This runs after them and before the Go runtime, so that a crash is seen as one.
__attribute__((constructor)) static void restore_fatal_signals(void)
{
	int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};

	for (unsigned i = 0; i < sizeof fatal / sizeof *fatal; i++)
		signal(fatal[i], SIG_DFL);
}
*/
import "C"
