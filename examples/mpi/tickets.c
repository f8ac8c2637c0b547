/* All ranks race on the words of rank 0: they add to one, and draw tickets from another. */
#include <stdint.h>

#include "example.h"

enum { TOTAL, TICKET, WORDS };
enum { ROUNDS = 20 };

/* Without these promises, MPICH makes its atomics of messages. */
static MPI_Info promises(void)
{
	MPI_Info info;

	MPI_Info_create(&info);
	MPI_Info_set(info, "accumulate_ordering", "none");
	MPI_Info_set(info, "which_accumulate_ops", "sum");
	MPI_Info_set(info, "disable_shm_accumulate", "true");
	return info;
}

int main(void)
{
	static int64_t words[WORDS];
	const int64_t one = 1, zero = 0;
	int64_t first, second, last = -1, me, total;
	MPI_Request request;
	MPI_Info info;
	MPI_Win window;

	start(MPI_THREAD_SINGLE);
	info = promises();
	me = rank + 1;
	MPI_Win_create(words, sizeof words, sizeof *words, info, MPI_COMM_WORLD, &window);
	MPI_Info_free(&info);

	MPI_Win_lock_all(0, window);
	for (int round = 0; round < ROUNDS; round++) {
		MPI_Accumulate(&me, 1, MPI_INT64_T, 0, TOTAL, 1, MPI_INT64_T, MPI_SUM, window);
		MPI_Fetch_and_op(&one, &first, MPI_INT64_T, 0, TICKET, MPI_SUM, window);
		MPI_Win_flush(0, window);
		MPI_Rget_accumulate(&one, 1, MPI_INT64_T, &second, 1, MPI_INT64_T, 0, TICKET, 1, MPI_INT64_T, MPI_SUM, window, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		MPI_Win_flush(0, window);
		require(last < first && first < second, "later tickets");
		last = second;
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Rget_accumulate(&zero, 1, MPI_INT64_T, &total, 1, MPI_INT64_T, 0, TOTAL, 1, MPI_INT64_T, MPI_SUM, window, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Win_unlock_all(window);
	require(total == (int64_t)ROUNDS * ranks * (ranks + 1) / 2, "every rank's sums");

	MPI_Win_free(&window);
	require(rank != 0 || words[TICKET] == (int64_t)2 * ROUNDS * ranks, "every ticket to be drawn once");
	return finish();
}
