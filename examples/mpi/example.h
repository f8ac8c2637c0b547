/* What the examples share: starting, and checking what arrived. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static int rank, ranks;

static inline void require(int holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d expected %s\n", rank, what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static inline void start(int thread_level)
{
	int provided;

	MPI_Init_thread(NULL, NULL, thread_level, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	require(provided >= thread_level, "an MPI that supports threads");
	require(ranks >= 2, "two ranks or more");
}

/* The barrier keeps a rank from closing on messages in flight: see finalize.c. */
static inline int finish(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}

static inline int next_rank(void) { return (rank + 1) % ranks; }

static inline int previous_rank(void) { return (rank + ranks - 1) % ranks; }

/* Returns count integers that rise from first. The caller frees them. */
static inline int *ramp(int count, int first)
{
	int *values = calloc((size_t)count + 1, sizeof(int));

	require(values != NULL, "more memory");
	for (int i = 0; i < count; i++)
		values[i] = first + i;
	return values;
}

static inline void require_ramp(const int *values, int count, int first)
{
	for (int i = 0; i < count; i++)
		require(values[i] == first + i, "the values that were sent");
}

#endif
