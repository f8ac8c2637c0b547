/* Counters. A read or a wait is a poll, unless it tells something new. */
#include <rdma/fi_eq.h>

#include "hook.h"

/* To show what a job that hangs was still being told, a poll is logged again whenever the wait has doubled. */
static bool is_due(const struct call *call, uint64_t logged)
{
	enum { LEAST_WAIT = 100 * 1000 * 1000 };
	uint64_t last_move = LOAD(call->log->header.last_move);

	return call->head->start > MAX(logged, last_move) + MAX(MAX(logged, last_move) - last_move, LEAST_WAIT);
}

static void end_reading(struct call *call, uint64_t value, int result)
{
	struct log_value record = {.value = value};
	struct reading *last;
	bool moved;

	if (!call->thread)
		return;
	last = &call->object->readings[call->head->record.function - FN_CNTR_READ];
	moved = result == 0 && __atomic_exchange_n(&last->value, value, __ATOMIC_RELAXED) != value;
	if (moved || poll_is_new(call, mix(value, (uint64_t)result)) || is_due(call, LOAD(last->logged))) {
		call_returned(call, result);
		STORE(last->logged, call->head->end);
		if (moved)
			take_stack(call);
		call_log(call, moved ? MOVE : POLL, REC_COUNT, &record, sizeof record, NULL, 0);
	}
	if (moved) {
		look_after_signal(call);
		call_leave(call);
	} else {
		count_poll(call);
		call_leave_poll(call);
	}
}

static uint64_t cntr_read(struct fid_cntr *cntr)
{
	struct object *o = object_of(&cntr->fid);
	struct call call;
	uint64_t value;

	call_begin_poll(&call, o, FN_CNTR_READ);
	value = REAL(o, cntr)->read(cntr);
	end_reading(&call, value, 0);
	return value;
}

static uint64_t cntr_readerr(struct fid_cntr *cntr)
{
	struct object *o = object_of(&cntr->fid);
	struct call call;
	uint64_t value;

	call_begin_poll(&call, o, FN_CNTR_READERR);
	value = REAL(o, cntr)->readerr(cntr);
	end_reading(&call, value, 0);
	return value;
}

static int cntr_wait(struct fid_cntr *cntr, uint64_t threshold, int timeout)
{
	struct object *o = object_of(&cntr->fid);
	struct call call;
	int result;

	call_begin_poll(&call, o, FN_CNTR_WAIT);
	result = REAL(o, cntr)->wait(cntr, threshold, timeout);
	end_reading(&call, threshold, result);
	return result;
}

static int change(struct fid_cntr *cntr, uint64_t value, enum function function, int (*real)(struct fid_cntr *, uint64_t))
{
	struct call call;
	int result;

	call_begin(&call, object_of(&cntr->fid), function);
	result = real(cntr, value);
	call_end_value(&call, REC_COUNT, value, 0, result);
	return result;
}

static int cntr_add(struct fid_cntr *cntr, uint64_t value)
{
	return change(cntr, value, FN_CNTR_ADD, REAL(object_of(&cntr->fid), cntr)->add);
}

static int cntr_adderr(struct fid_cntr *cntr, uint64_t value)
{
	return change(cntr, value, FN_CNTR_ADDERR, REAL(object_of(&cntr->fid), cntr)->adderr);
}

static int cntr_set(struct fid_cntr *cntr, uint64_t value)
{
	return change(cntr, value, FN_CNTR_SET, REAL(object_of(&cntr->fid), cntr)->set);
}

static int cntr_seterr(struct fid_cntr *cntr, uint64_t value)
{
	return change(cntr, value, FN_CNTR_SETERR, REAL(object_of(&cntr->fid), cntr)->seterr);
}

void wrap_counter(struct object *object)
{
	static const struct fi_ops_cntr ops = {
		.read = cntr_read, .readerr = cntr_readerr, .wait = cntr_wait,
		.add = cntr_add, .adderr = cntr_adderr, .set = cntr_set, .seterr = cntr_seterr};

	SWAP(object, cntr, ((struct fid_cntr *)object->fid)->ops, ops);
}
