/* Four threads of each rank exchange messages at once, each under a tag of its own. */
#include <pthread.h>

#include "example.h"

static void *exchange(void *arg)
{
	int tag = *(int *)arg;

	for (int round = 0; round < 20; round++) {
		int count = round % 4 ? 4 : 20000, *out = ramp(count, round), *in = ramp(count, -1);

		MPI_Sendrecv(out, count, MPI_INT, next_rank(), tag, in, count, MPI_INT, previous_rank(), tag,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		require_ramp(in, count, round);
		free(out);
		free(in);
	}
	return NULL;
}

int main(void)
{
	int tags[] = {0, 1, 2, 3};
	pthread_t threads[COUNT(tags)];

	start(MPI_THREAD_MULTIPLE);
	for (int i = 0; i < COUNT(tags); i++)
		require(pthread_create(&threads[i], NULL, exchange, &tags[i]) == 0, "a thread");
	for (int i = 0; i < COUNT(tags); i++)
		pthread_join(threads[i], NULL);
	return finish();
}
