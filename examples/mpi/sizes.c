/* Messages from empty to 4 MiB go round a ring: injected, eager and by rendezvous. */
#include "example.h"

int main(void)
{
	static const int counts[] = {0, 1, 16, 1000, 5000, 70000, 1 << 20};

	start(MPI_THREAD_SINGLE);
	for (int i = 0; i < COUNT(counts); i++) {
		int count = counts[i], *out = ramp(count, rank), *in = ramp(count, -1);

		MPI_Sendrecv(out, count, MPI_INT, next_rank(), i, in, count, MPI_INT, previous_rank(), i,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		require_ramp(in, count, previous_rank());

		MPI_Sendrecv(out, count, MPI_INT, rank, i, in, count, MPI_INT, rank, i, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
		require_ramp(in, count, rank);
		free(out);
		free(in);
	}
	return finish();
}
