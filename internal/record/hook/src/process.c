/* Who the process is, and what time it is there. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "hook.h"

static uint64_t read_clock(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

uint64_t now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t recently(void)
{
	return read_clock(CLOCK_MONOTONIC_COARSE);
}

static int32_t number_in(const char *variable, int32_t otherwise)
{
	const char *text = variable ? getenv(variable) : NULL;
	char *end;
	long n;

	if (!text)
		return otherwise;
	n = strtol(text, &end, 10);
	return end != text && !*end && n >= 0 && n <= INT32_MAX ? (int32_t)n : otherwise;
}

static void find_rank(struct log_header *header)
{
	/* Slurm's come last: under mpiexec in a batch job, they number the launcher's daemons. */
	static const struct {
		const char *rank, *ranks;
	} launchers[] = {
		{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
		{"PMI_RANK", "PMI_SIZE"},
		{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
		{"PMIX_RANK", NULL},
		{"PALS_RANKID", NULL},
		{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	};

	header->rank = -1;
	for (size_t i = 0; header->rank < 0 && i < sizeof launchers / sizeof *launchers; i++) {
		header->rank = number_in(launchers[i].rank, -1);
		header->ranks = header->rank < 0 ? 0 : number_in(launchers[i].ranks, 0);
	}
}

/* Reads a file's first line, with each run of blanks as one space. */
static bool read_line(const char *path, char *line, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t n = 0;
	int c;

	if (!file)
		return false;
	while (n + 1 < size && (c = getc(file)) != EOF && c != '\n')
		if (c != ' ' || (n && line[n - 1] != ' '))
			line[n++] = (char)c;
	line[n] = 0;
	(void)fclose(file);
	return n > 0;
}

/* /proc tells the offsets of a process's children, and nothing if it is that of other pids. */
static bool offsets_are_known(void)
{
	struct stat own, children;

	if (stat("/proc/self/ns/time", &own) != 0)
		return access("/proc/self/ns", F_OK) == 0; /* the kernel has no time namespaces */
	return stat("/proc/self/ns/time_for_children", &children) == 0 && own.st_ino == children.st_ino;
}

/*
 * A clock is a boot of a kernel, and the offset of a time namespace. The
 * offset tells more than the namespace's number, which is reused.
 */
static void name_clock(struct log_header *header)
{
	char boot[48], offset[64] = "monotonic 0 0";

	if (!offsets_are_known() || !read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot)) {
		/* A clock that is not known is shared with nobody. */
		(void)snprintf(header->clock, sizeof header->clock, "%.64s pid %u at %llu", header->host, header->pid,
			       (unsigned long long)header->started);
		return;
	}
	read_line("/proc/self/timens_offsets", offset, sizeof offset);
	(void)snprintf(header->clock, sizeof header->clock, "%s %s", boot, offset);
}

static enum payloads payloads(void)
{
	const char *text = getenv("OFISPEC_RECORD_PAYLOADS");

	if (!text || !strcmp(text, "sampled"))
		return PAYLOADS_SAMPLED;
	/* A misspelt wish for privacy must not expose data. */
	return strcmp(text, "whole") == 0 ? PAYLOADS_WHOLE : PAYLOADS_NONE;
}

void describe_process(struct log_header *header)
{
	header->version = LOG_VERSION;
	header->payloads = payloads();
	header->no_stores = number_in("OFISPEC_RECORD_NO_STORES", 0) == 1;
	header->pid = (uint32_t)getpid();
	header->parent = (uint32_t)getppid();
	find_rank(header);
	header->started = now();
	gethostname(header->host, sizeof header->host - 1);
	(void)snprintf(header->command, sizeof header->command, "%s", program_invocation_short_name);
	name_clock(header);
}
