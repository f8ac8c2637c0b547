/*
 * pingpong SIZE TRIPS prints how many nanoseconds a message takes one way: the median over batches of TRIPS round trips.
 * A batch must be long enough to hold whatever happens only now and then, such as the hook's writes.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 21 };

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

int main(int argc, char **argv)
{
	double times[BATCHES];
	int rank, size, trips;
	char *buffer;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	size = (int)strtol(argv[1], NULL, 10);
	trips = (int)strtol(argv[2], NULL, 10);
	buffer = malloc((size_t)size);
	if (!buffer)
		return 1;
	memset(buffer, 1, (size_t)size);
	for (int batch = 0; batch < BATCHES; batch++) {
		double start = MPI_Wtime();

		for (int i = 0; i < trips; i++) {
			if (rank == 0)
				MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
			MPI_Recv(buffer, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
			if (rank == 1)
				MPI_Send(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
		}
		times[batch] = (MPI_Wtime() - start) / trips / 2 * 1e9;
	}
	qsort(times, BATCHES, sizeof *times, compare);
	if (rank == 0)
		printf("%.1f\n", times[BATCHES / 2]);
	free(buffer);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
