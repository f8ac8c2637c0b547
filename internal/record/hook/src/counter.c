/* Counters. A read is a poll, unless the count has changed. */
#include <rdma/fi_eq.h>

#include "hook.h"

static uint64_t end_count(struct call *call, size_t which, uint64_t count)
{
	if (!call->thread)
		return count;
	if (__atomic_exchange_n(&call->object->counts[which], count, __ATOMIC_RELAXED) == count)
		call_end_poll(call, REC_CALL, 0);
	else
		call_end(call, 0);
	return count;
}

static uint64_t cntr_read(struct fid_cntr *cntr)
{
	struct object *o = object_of(&cntr->fid);
	struct call call;

	call_begin_poll(&call, o, FN_CNTR_READ);
	return end_count(&call, 0, REAL(o, cntr)->read(cntr));
}

static uint64_t cntr_readerr(struct fid_cntr *cntr)
{
	struct object *o = object_of(&cntr->fid);
	struct call call;

	call_begin_poll(&call, o, FN_CNTR_READERR);
	return end_count(&call, 1, REAL(o, cntr)->readerr(cntr));
}

static int cntr_wait(struct fid_cntr *cntr, uint64_t threshold, int timeout)
{
	struct object *o = object_of(&cntr->fid);
	struct call call;
	int result;

	call_begin_poll(&call, o, FN_CNTR_WAIT);
	result = REAL(o, cntr)->wait(cntr, threshold, timeout);
	if (result == 0)
		end_count(&call, 2, threshold);
	else if (call.thread)
		call_end_poll(&call, REC_CALL, result);
	return result;
}

void wrap_counter(struct object *object)
{
	static const struct fi_ops_cntr ops = {.read = cntr_read, .readerr = cntr_readerr, .wait = cntr_wait};

	SWAP(object, cntr, ((struct fid_cntr *)object->fid)->ops, ops);
}
