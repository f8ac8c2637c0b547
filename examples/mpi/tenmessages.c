/*
 * A correct program that hangs under MPICH once its provider drops at close. MPICH injects
 * the ten messages, and MPI_Finalize closes the endpoint without asking whether they have left.
 */
#include "example.h"

enum { MESSAGES = 10 };

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int i = 0; i < MESSAGES; i++) {
		int value = i;

		if (rank == 1)
			MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
		else if (rank == 0)
			MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		require(value == i, "the messages in order");
	}
	return MPI_Finalize();
}
