/* Rank 0 takes messages from any source, with any tag. Each sender's must come in order. */
#include "example.h"

enum { MESSAGES = 200 };

static void collect(void)
{
	int *seen = calloc((size_t)ranks, sizeof(int));

	require(seen != NULL, "more memory");
	for (int i = 0; i < MESSAGES * (ranks - 1); i++) {
		MPI_Status status;
		int number;

		MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		require(number == seen[status.MPI_SOURCE]++, "a sender's messages in order");
	}
	free(seen);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		collect();
	else
		for (int number = 0; number < MESSAGES; number++)
			MPI_Send(&number, 1, MPI_INT, 0, number % 3, MPI_COMM_WORLD);
	return finish();
}
