/* Rank 0 takes messages from any source, with any tag. Each sender's must come in order. Then comes a flood of equal ones. */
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

/* Nothing but their senders tells these messages apart. */
static void flood(void)
{
	int word = 7;

	MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0; rank != 0 && i < MESSAGES; i++)
		MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	for (int i = 0; rank == 0 && i < MESSAGES * (ranks - 1); i++) {
		word = 0;
		MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		require(word == 7, "the word that was sent");
	}
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		collect();
	else
		for (int number = 0; number < MESSAGES; number++)
			MPI_Send(&number, 1, MPI_INT, 0, number % 3, MPI_COMM_WORLD);
	flood();
	return finish();
}
