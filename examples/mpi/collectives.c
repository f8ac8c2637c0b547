/* Collectives, small and large, on the whole job and on its halves. */
#include "example.h"

static void exercise(MPI_Comm comm, int count)
{
	int me, size, *out, *in;

	MPI_Comm_rank(comm, &me);
	MPI_Comm_size(comm, &size);
	out = ramp(count * size, me);
	in = ramp(count * size, -1);

	MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, comm);
	for (int from = 0; from < size; from++)
		require_ramp(in + from * count, count, from + me * count);

	MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, comm);
	require_ramp(in, count, size - 1);

	MPI_Bcast(out, count, MPI_INT, 0, comm);
	require_ramp(out, count, 0);
	free(out);
	free(in);
}

int main(void)
{
	MPI_Comm half;

	start(MPI_THREAD_SINGLE);
	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	for (int count = 1; count <= 100000; count *= 300) {
		exercise(MPI_COMM_WORLD, count);
		exercise(half, count);
	}
	MPI_Comm_free(&half);
	return finish();
}
