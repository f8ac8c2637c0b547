/* Wrapping an object, and the calls that every object has: close, bind and control. */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "hook.h"

#define BIND_REG_MR (1ULL << 59) /* FI_REG_MR, which later headers warn of */

const struct layer *layer;

static void *objects; /* a tree of those that are open, by fid */
static uint32_t object_count;

static int compare_fids(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)*(struct fid *const *)a, y = (uintptr_t)*(struct fid *const *)b;

	return (x > y) - (x < y);
}

struct object *object_find(const struct fid *fid)
{
	struct object **node, *object;

	lock();
	node = tfind(&fid, &objects, compare_fids);
	object = node ? *node : NULL;
	unlock();
	return object;
}

uint32_t next_object_id(void)
{
	return __atomic_add_fetch(&object_count, 1, __ATOMIC_RELAXED);
}

static void set_open(struct object *object, bool open)
{
	lock();
	/* A provider can free an object by itself, and then give out the same address again. */
	tdelete(object, &objects, compare_fids);
	if (open && !tsearch(object, &objects, compare_fids))
		log_stop(ENOMEM);
	unlock();
}

/*
 * A table is its size, and then pointers to functions. The provider's may be
 * shorter or longer than our headers say, and may have holes.
 */
void overlay_table(uintptr_t copy[TABLE_WORDS], const void *real, const void *wrappers, size_t wrappers_size)
{
	size_t size;

	memcpy(&size, real, sizeof size);
	size = MIN(size > sizeof size ? size : wrappers_size, TABLE_WORDS * sizeof *copy);
	for (size_t i = 0; i < size / sizeof *copy; i++) {
		uintptr_t word, wrapper = 0;

		memcpy(&word, (const uintptr_t *)real + i, sizeof word);
		if (word && i < wrappers_size / sizeof wrapper)
			memcpy(&wrapper, (const uintptr_t *)wrappers + i, sizeof wrapper);
		copy[i] = wrapper ? wrapper : word;
	}
}

void swap_table(struct object *object, enum table_index index, void *field, const void *wrappers, size_t size)
{
	struct table *table = &object->tables[index];
	void *current, *copy = table->copy;

	memcpy(&current, field, sizeof current);
	if (!current || current == copy)
		return;
	table->field = field;
	table->own = current;
	table->real = layer && layer->interpose(object, index) ? table->beneath : current;
	overlay_table(table->copy, table->real, wrappers, size);
	memcpy(field, &copy, sizeof copy);
}

/* Gives `fid` the provider's tables back. It is the object's own, or a copy of that. */
static void unwrap(const struct object *object, struct fid *fid)
{
	for (const struct table *t = object->tables; t < object->tables + TABLES; t++) {
		char *field = t->field ? (char *)fid + ((char *)t->field - (char *)object->fid) : NULL;
		const void *copy = t->copy;

		if (field && memcmp(field, &copy, sizeof copy) == 0)
			memcpy(field, &t->own, sizeof t->own);
	}
}

/* One that a child inherited is in its parent's count. */
static void count_endpoint(const struct call *call, const struct object *object, int change)
{
	enum function opener = object->open.call.record.function;

	if (call->thread && object->log == call->log && (opener == FN_ENDPOINT || opener == FN_SCALABLE_EP))
		__atomic_add_fetch(&call->log->header.endpoints, change, __ATOMIC_RELAXED);
}

static int fid_close(struct fid *fid)
{
	struct object *o = object_of(fid);
	struct call call;
	int result;

	call_begin(&call, o->announced ? o : NULL, FN_CLOSE);
	if (layer)
		layer->closing(o);
	/* Providers free their tables here, or look at which they have. */
	unwrap(o, fid);
	set_open(o, false);
	result = fid->ops->close(fid);
	if (result != 0) {
		object_wrap(o);
		set_open(o, true);
		return call_end(&call, result);
	}
	lock();
	note_closed(id_of(o));
	unlock();
	count_endpoint(&call, o, -1);
	call_end(&call, result);
	if (layer)
		layer->closed(o);
	free(o);
	return result;
}

static void note_binding(struct object *o, const struct object *bound, uint64_t flags)
{
	struct binding binding = {.queue = id_of(bound), .selective = flags & FI_SELECTIVE_COMPLETION};

	if (bound->fid->fclass == FI_CLASS_SRX_CTX)
		o->shares_rx = true;
	if (o->fid->fclass == FI_CLASS_DOMAIN && flags & BIND_REG_MR)
		o->registers_later = true;
	if (bound->fid->fclass != FI_CLASS_CQ)
		return;
	if (o->rx.queue == ANY_QUEUE)
		o->rx.selective = binding.selective;
	else if (flags & FI_RECV)
		o->rx = binding;
	if (flags & FI_TRANSMIT)
		o->tx = binding;
}

static int fid_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct object *o = object_of(fid), *bound;
	struct call call;
	int result;

	call_begin(&call, o->announced ? o : NULL, FN_BIND);
	result = REAL(o, fid)->bind(fid, other, flags);
	if (!call.thread || result != 0)
		return call_end(&call, result);
	object_wrap(o);
	bound = object_find(other);
	if (bound)
		note_binding(o, bound, flags);
	call_end_value(&call, REC_BIND, id_of(bound), flags, result);
	return result;
}

static void set_op_flags(struct object *o, uint64_t flags)
{
	if (flags & FI_TRANSMIT)
		o->open.tx_flags = flags & ~FI_TRANSMIT;
	else if (flags & FI_RECV)
		o->open.rx_flags = flags & ~FI_RECV;
}

static int end_alias(struct call *call, struct object *o, const struct fi_alias *alias)
{
	/* A provider may copy the endpoint, with our tables. Those must go even if nothing is being recorded. */
	struct object *child = NULL;

	unwrap(o, *alias->fid);
	if (call->thread)
		child = object_new(o, *alias->fid, o->wrap);
	if (child)
		set_op_flags(child, alias->flags);
	return object_end(call, child, 0);
}

static enum function control_function(int command)
{
	switch (command) {
	case FI_ENABLE:
		return FN_ENABLE;
	case FI_ALIAS:
		return FN_EP_ALIAS;
	case FI_QUEUE_WORK:
		return FN_QUEUE_WORK;
	case FI_SETOPSFLAG:
		return FN_CONTROL;
	default:
		return FN_NONE;
	}
}

static int fid_control(struct fid *fid, int command, void *arg)
{
	struct object *o = object_of(fid);
	enum function function = control_function(command);
	struct call call;
	int result;

	call_begin(&call, o->announced && function ? o : NULL, function);
	result = REAL(o, fid)->control(fid, command, arg);
	if (result == 0 && command == FI_ALIAS)
		return end_alias(&call, o, arg);
	if (!call.thread || result != 0)
		return call_end(&call, result);
	object_wrap(o);
	if (command == FI_SETOPSFLAG)
		set_op_flags(o, *(const uint64_t *)arg);
	if (command == FI_ENABLE && o->enabled) {
		call_returned(&call, result);
		o->enabled(&call);
	}
	return call_end(&call, result);
}

/* Providers change an object's tables as it is set up, so this is done again after each such call. */
void object_wrap(struct object *object)
{
	static const struct fi_ops ops = {.close = fid_close, .bind = fid_bind, .control = fid_control};

	SWAP(object, fid, object->fid->ops, ops);
	if (object->wrap)
		object->wrap(object);
}

struct object *object_new(const struct object *parent, struct fid *fid, void (*wrap)(struct object *))
{
	struct object *object = allocate(sizeof *object);

	if (!object)
		return NULL;
	if (parent) {
		object->open = parent->open;
		object->tx = parent->tx;
		object->rx = parent->rx;
		object->promises = parent->promises;
		memcpy(object->provider, parent->provider, sizeof object->provider);
	}
	object->fid = fid;
	object->wrap = wrap;
	object->open.object = next_object_id();
	object_wrap(object);
	set_open(object, true);
	return object;
}

void log_open(struct call *call, const struct object *object)
{
	struct log_open record = object->open;

	call_log(call, MOVE, REC_OPEN, &record, sizeof record, object->provider, strlen(object->provider));
}

int object_end(struct call *call, struct object *object, int result)
{
	if (!object)
		return call_end(call, result);
	call_returned(call, result);
	object->announced = true;
	object->open.call = *call->head;
	object->log = call->log;
	count_endpoint(call, object, 1);
	log_open(call, object);
	/* shm sets handlers of its own as it opens an endpoint. */
	call->thread->tick = 0;
	call_leave(call);
	return result;
}
