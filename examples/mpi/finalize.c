/*
 * A correct program that hangs on MPICH over tcp. MPICH injects small messages,
 * and MPI_Finalize closes the endpoint, which drops those that have not left.
 */
#include <unistd.h>

#include "example.h"

enum { MESSAGES = 60000, LENGTH = 16 };

int main(void)
{
	int values[LENGTH] = {0};

	start(MPI_THREAD_SINGLE);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		sleep(1); /* a slow receiver */
	for (int i = 0; i < MESSAGES; i++) {
		values[0] = i;
		if (rank == 1)
			MPI_Send(values, LENGTH, MPI_INT, 0, 0, MPI_COMM_WORLD);
		else if (rank == 0)
			MPI_Recv(values, LENGTH, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	return MPI_Finalize();
}
