/* Cancel receives: first with no message on its way, then in a race with one. */
#include "example.h"

static int cancel(MPI_Request *request)
{
	MPI_Status status;
	int canceled;

	MPI_Cancel(request);
	MPI_Wait(request, &status);
	MPI_Test_cancelled(&status, &canceled);
	return canceled;
}

int main(void)
{
	MPI_Request receive, send;
	int in;

	start(MPI_THREAD_SINGLE);
	MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &receive);
	require(cancel(&receive), "the cancel to succeed");

	for (int round = 0; round < 20; round++) {
		MPI_Isend(&round, 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &send);
		MPI_Irecv(&in, 1, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, &receive);
		if (round % 2)
			MPI_Barrier(MPI_COMM_WORLD);
		if (cancel(&receive))
			MPI_Recv(&in, 1, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		require(in == round, "each message exactly once");
	}
	return finish();
}
