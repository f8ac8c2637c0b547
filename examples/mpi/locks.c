/* Puts and gets of several sizes under a lock, ended by a flush or by a request. */
#include "example.h"

enum { LONGEST = 100000 };

int main(void)
{
	/* All are too long to be injected: see earlyflush.c. */
	static const int lengths[] = {1100, 5000, LONGEST};
	int *exposed;
	MPI_Win window;

	start(MPI_THREAD_SINGLE);
	exposed = ramp(LONGEST, -1);
	MPI_Win_create(exposed, LONGEST * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	for (int i = 0; i < COUNT(lengths); i++) {
		int length = lengths[i], *out = ramp(length, 10 * i + rank), *back = ramp(length, 0), *again = ramp(length, 0);
		MPI_Request request;

		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, window);
		MPI_Put(out, length, MPI_INT, next_rank(), 0, length, MPI_INT, window);
		MPI_Win_flush(next_rank(), window);
		MPI_Rget(back, length, MPI_INT, next_rank(), 0, length, MPI_INT, window, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		MPI_Get(again, length, MPI_INT, next_rank(), 0, length, MPI_INT, window);
		MPI_Win_unlock(next_rank(), window);
		require_ramp(back, length, 10 * i + rank);
		require_ramp(again, length, 10 * i + rank);
		MPI_Barrier(MPI_COMM_WORLD);
		free(out);
		free(back);
		free(again);
	}
	MPI_Win_free(&window);
	free(exposed);
	return finish();
}
