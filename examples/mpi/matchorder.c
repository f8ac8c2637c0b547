/*
 * A correct program that shows a bug in libfabric 2.6's shm and rxm providers.
 * Three receives fit each of three messages, so they must be filled in order.
 */
#include "example.h"

int main(void)
{
	static const int sources[] = {MPI_ANY_SOURCE, 1, 1};
	MPI_Request receives[COUNT(sources)];
	MPI_Status statuses[COUNT(sources)];
	int got[COUNT(sources)];

	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		for (int i = 0; i < COUNT(sources); i++)
			MPI_Irecv(&got[i], 1, MPI_INT, sources[i], 0, MPI_COMM_WORLD, &receives[i]);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1)
		for (int number = 1; number <= COUNT(sources); number++)
			MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	if (rank == 0) {
		MPI_Waitall(COUNT(sources), receives, statuses);
		printf("received %d, %d, %d\n", got[0], got[1], got[2]);
	}
	return finish();
}
