/* Synchronous sends, which MPI answers with an acknowledgement of its own. */
#include "example.h"

int main(void)
{
	static const int counts[] = {0, 1, 1000, 100000};

	start(MPI_THREAD_SINGLE);
	for (int round = 0; round < 20; round++) {
		int count = counts[round % COUNT(counts)], *out = ramp(count, round), *in = ramp(count, -1);
		MPI_Request send;

		MPI_Issend(out, count, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &send);
		MPI_Recv(in, count, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		require_ramp(in, count, round);
		free(out);
		free(in);
	}
	return finish();
}
