/* Each rank puts to the next in epochs of post, start, complete and wait: one block, and then the same in two. */
#include "example.h"

/* MPICH makes a message of a put whose blocks are shorter. */
enum { BLOCK = 8192, LENGTH = 2 * BLOCK, ROUNDS = 4 };

static MPI_Group group_of(int member)
{
	MPI_Group world, group;

	MPI_Comm_group(MPI_COMM_WORLD, &world);
	MPI_Group_incl(world, 1, &member, &group);
	MPI_Group_free(&world);
	return group;
}

int main(void)
{
	MPI_Group origin, target;
	MPI_Datatype two_blocks;
	int *exposed;
	MPI_Win window;

	start(MPI_THREAD_SINGLE);
	origin = group_of(previous_rank());
	target = group_of(next_rank());
	MPI_Type_vector(2, BLOCK, LENGTH, MPI_INT, &two_blocks);
	MPI_Type_commit(&two_blocks);
	exposed = ramp(3 * LENGTH, -1);
	MPI_Win_create(exposed, sizeof(int[3][LENGTH]), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	for (int round = 0; round < ROUNDS; round++) {
		int *out = ramp(LENGTH, 100 * round + rank);

		MPI_Win_post(origin, 0, window);
		MPI_Win_start(target, 0, window);
		MPI_Put(out, LENGTH, MPI_INT, next_rank(), 0, LENGTH, MPI_INT, window);
		MPI_Put(out, LENGTH, MPI_INT, next_rank(), LENGTH, 1, two_blocks, window);
		MPI_Win_complete(window);
		MPI_Win_wait(window);
		require_ramp(exposed, LENGTH, 100 * round + previous_rank());
		require_ramp(exposed + LENGTH, BLOCK, exposed[0]);
		require_ramp(exposed + LENGTH + LENGTH, BLOCK, exposed[BLOCK]);
		free(out);
	}
	MPI_Win_free(&window);
	MPI_Type_free(&two_blocks);
	MPI_Group_free(&origin);
	MPI_Group_free(&target);
	free(exposed);
	return finish();
}
