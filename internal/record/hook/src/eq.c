/* Event queues. */
#include <stdlib.h>

#include <rdma/fi_eq.h>

#include "hook.h"

/* Returns whether the read took an event. If not, the call is over. */
static bool took_event(struct call *call, uint64_t flags, ssize_t result)
{
	if (!call->thread)
		return false;
	if (result <= 0 || flags & FI_PEEK) {
		call_end_poll(call, REC_CALL, result > 0 ? -FI_EAVAIL : result);
		return false;
	}
	call_returned(call, result);
	take_stack(call);
	return true;
}

static ssize_t end_read(struct call *call, const uint32_t *event, const void *buf, uint64_t flags, ssize_t result)
{
	const struct fi_eq_cm_entry *entry = buf;
	struct log_event record = {0};
	struct object *subject = NULL;

	if (!took_event(call, flags, result))
		return result;
	record.event = *event;
	if ((size_t)result >= sizeof *entry) {
		subject = object_find(entry->fid);
		if (*event == FI_CONNREQ && entry->info)
			record.request = (uintptr_t)entry->info->handle;
	}
	record.subject = id_of(subject);
	if (subject && *event == FI_CONNECTED)
		log_connected(call, subject);
	call_log(call, MOVE, REC_EVENT, &record, sizeof record, NULL, 0);
	call_leave(call);
	return result;
}

static ssize_t eq_read(struct fid_eq *eq, uint32_t *event, void *buf, size_t len, uint64_t flags)
{
	struct object *o = object_of(&eq->fid);
	struct call call;

	call_begin_poll(&call, o, FN_EQ_READ);
	return end_read(&call, event, buf, flags, REAL(o, eq)->read(eq, event, buf, len, flags));
}

static ssize_t eq_sread(struct fid_eq *eq, uint32_t *event, void *buf, size_t len, int timeout, uint64_t flags)
{
	struct object *o = object_of(&eq->fid);
	struct call call;

	call_begin_poll(&call, o, FN_EQ_SREAD);
	return end_read(&call, event, buf, flags, REAL(o, eq)->sread(eq, event, buf, len, timeout, flags));
}

static ssize_t eq_readerr(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
	struct object *o = object_of(&eq->fid);
	struct call call;
	ssize_t result;

	call_begin_poll(&call, o, FN_EQ_READERR);
	result = REAL(o, eq)->readerr(eq, entry, flags);
	if (took_event(&call, flags, result)) {
		struct log_event record = {
			.subject = id_of(object_find(entry->fid)), .error = abs(entry->err), .provider_error = entry->prov_errno};

		call_log(&call, MOVE, REC_EVENT, &record, sizeof record, NULL, 0);
		call_leave(&call);
	}
	return result;
}

void wrap_eq(struct object *object)
{
	static const struct fi_ops_eq ops = {.read = eq_read, .readerr = eq_readerr, .sread = eq_sread};

	SWAP(object, eq, ((struct fid_eq *)object->fid)->ops, ops);
}
