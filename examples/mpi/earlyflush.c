/*
 * A correct program, whose flushes return too soon under MPICH. That injects a small put, and then waits for a counter
 * that it asked to count at delivery. tcp, rxm and shm count an injected write at once.
 */
#include "example.h"

enum { ROUNDS = 3000 };

int main(void)
{
	static int exposed;
	MPI_Win window;

	start(MPI_THREAD_SINGLE);
	MPI_Win_create(&exposed, sizeof exposed, sizeof exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_lock_all(0, window);
	for (int round = 1; round <= ROUNDS; round++) {
		MPI_Put(&round, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, window);
		MPI_Win_flush(next_rank(), window);
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	require(exposed == ROUNDS, "the last put");
	return finish();
}
