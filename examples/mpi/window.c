/* A put and a get, each between two fences. */
#include "example.h"

enum { LENGTH = 2000 };

int main(void)
{
	int *out, *exposed;
	MPI_Win window;

	start(MPI_THREAD_SINGLE);
	out = ramp(LENGTH, rank);
	exposed = ramp(LENGTH, -1);
	MPI_Win_create(exposed, LENGTH * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);

	MPI_Win_fence(0, window);
	MPI_Put(out, LENGTH, MPI_INT, next_rank(), 0, LENGTH, MPI_INT, window);
	MPI_Win_fence(0, window);
	require_ramp(exposed, LENGTH, previous_rank());

	MPI_Get(out, LENGTH, MPI_INT, rank, 0, LENGTH, MPI_INT, window);
	MPI_Win_fence(0, window);
	require_ramp(out, LENGTH, previous_rank());

	MPI_Win_free(&window);
	free(out);
	free(exposed);
	return finish();
}
