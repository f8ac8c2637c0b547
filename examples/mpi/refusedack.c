/*
 * A correct program that crashes Open MPI 4.1 once its provider refuses posts. Open MPI acknowledges a
 * synchronous send while it handles a batch of entries. If that is refused it reads more, over the batch.
 */
#include "example.h"

enum { ROUNDS = 10, MESSAGES = 50 };

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int round = 0; round < ROUNDS; round++) {
		int *out = ramp(MESSAGES, round), *in = ramp(MESSAGES, -1);
		MPI_Request requests[2 * MESSAGES];

		for (int i = 0; i < MESSAGES; i++)
			MPI_Irecv(&in[i], 1, MPI_INT, previous_rank(), i, MPI_COMM_WORLD, &requests[i]);
		for (int i = 0; i < MESSAGES; i++)
			MPI_Issend(&out[i], 1, MPI_INT, next_rank(), i, MPI_COMM_WORLD, &requests[MESSAGES + i]);
		MPI_Waitall(COUNT(requests), requests, MPI_STATUSES_IGNORE);
		require_ramp(in, MESSAGES, round);
		free(out);
		free(in);
	}
	return finish();
}
