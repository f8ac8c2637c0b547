/* A faulty program: each rank waits for its neighbour's message before it sends its own. */
#include "example.h"

int main(void)
{
	int in;

	start(MPI_THREAD_SINGLE);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Recv(&in, 1, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Send(&rank, 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD);
	return finish();
}
