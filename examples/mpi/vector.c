/* Strided data. MPI packs it, or hands the provider an iovec for each block. */
#include "example.h"

static void exchange(int blocks, int length)
{
	int stride = 2 * length, *out = ramp(blocks * stride, 0), *in = ramp(blocks * stride, 1);
	MPI_Datatype vector;

	MPI_Type_vector(blocks, length, stride, MPI_INT, &vector);
	MPI_Type_commit(&vector);
	MPI_Sendrecv(out, 1, vector, next_rank(), 0, in, 1, vector, previous_rank(), 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	for (int at = 0; at < blocks * stride; at += stride) {
		require_ramp(in + at, length, at);
		require_ramp(in + at + length, length, at + length + 1); /* the gap is untouched */
	}
	MPI_Type_free(&vector);
	free(out);
	free(in);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	exchange(3, 2);
	exchange(3, 20000);
	exchange(500, 8);
	return finish();
}
