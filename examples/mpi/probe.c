/* Learn a message's size before receiving it: a probe is a peek, and a matched probe also claims. */
#include "example.h"

static void receive(int matched)
{
	MPI_Message message = MPI_MESSAGE_NULL;
	MPI_Status status;
	int count, *in;

	if (matched)
		MPI_Mprobe(previous_rank(), 0, MPI_COMM_WORLD, &message, &status);
	else
		MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
	MPI_Get_count(&status, MPI_INT, &count);

	in = ramp(count, -1);
	if (matched)
		MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
	else
		MPI_Recv(in, count, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	require_ramp(in, count, count);
	free(in);
}

int main(void)
{
	static const int counts[] = {1, 300, 50000};

	start(MPI_THREAD_SINGLE);
	for (int round = 0; round < 4 * COUNT(counts); round++) {
		int count = counts[round % COUNT(counts)], *out = ramp(count, count), found;
		MPI_Request send;

		MPI_Isend(out, count, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &send);
		MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
		require(!found, "no message with tag 1");
		receive(round % 2);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		free(out);
	}
	return finish();
}
