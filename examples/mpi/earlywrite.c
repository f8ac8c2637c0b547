/* A faulty program: it writes to a send's buffer before MPI_Wait. It often gets away with it. */
#include "example.h"

/* Too long to be injected, which would copy it at once. */
enum { LENGTH = 100000 };

int main(void)
{
	int *values;

	start(MPI_THREAD_SINGLE);
	values = ramp(LENGTH, 0);
	if (rank == 0) {
		MPI_Request send;

		MPI_Isend(values, LENGTH, MPI_INT, 1, 0, MPI_COMM_WORLD, &send);
		for (int i = 0; i < LENGTH; i++)
			values[i] = -1;
		MPI_Wait(&send, MPI_STATUS_IGNORE);
	} else if (rank == 1) {
		MPI_Recv(values, LENGTH, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	free(values);
	return finish();
}
