/* The beginning and end of every call, and the state of the thread that makes it. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook.h"

/* In a library that was loaded late, this is faster than __thread. */
static pthread_key_t self_key;

static void end_thread(void *arg)
{
	struct thread *thread = arg;
	bool has_slot = thread->id && log_get();

	lock();
	if (has_slot && log_guard(&thread->guard)) {
		STORE(thread->slot->post.call.start, 0);
		thread->slot->taken = false;
		guard_leave(&thread->guard);
	}
	unlock();
	free(thread->stacks);
	free(thread->scratch);
	free(thread);
}

__attribute__((constructor)) static void watch_threads(void)
{
	pthread_key_create(&self_key, end_thread);
}

static void take_slot(struct thread *thread, struct log_file *log)
{
	size_t i = 0;

	thread->id = (uint32_t)syscall(SYS_gettid);
	lock();
	while (i < LOG_SLOTS && log->slots[i].taken)
		i++;
	thread->slot = i < LOG_SLOTS ? &log->slots[i] : &thread->spare_slot;
	thread->slot->taken = true;
	unlock();
}

/* What the thread knew was about its parent's log. */
void thread_after_fork(void)
{
	struct thread *self = pthread_getspecific(self_key);

	if (!self)
		return;
	free(self->stacks);
	self->stacks = NULL;
	self->id = 0;
	self->tick = 0;
	self->slot = &self->spare_slot;
	self->poll_count = 0;
}

/* The program may have changed its signals. To look takes system calls, which is too much for every call. */
static bool renew_guard(struct thread *thread)
{
	uint64_t tick = recently();
	bool guarded;

	if (tick == thread->tick && !thread->guard.unblocked)
		return true;
	thread->tick = tick;
	lock();
	guarded = log_guard(&thread->guard);
	unlock();
	return guarded;
}

bool inside_call(void)
{
	const struct thread *self = pthread_getspecific(self_key);

	return self && self->inside;
}

void unrecorded(void (*run)(void))
{
	struct thread *self = pthread_getspecific(self_key), stand_in = {.inside = true};

	pthread_setspecific(self_key, &stand_in);
	run();
	pthread_setspecific(self_key, self);
}

bool call_enter(struct call *call, struct object *object, enum function function)
{
	struct thread *thread = pthread_getspecific(self_key);

	call->thread = NULL;
	if (!object || (thread && thread->inside))
		return false;
	call->log = log_get();
	if (!call->log)
		return false;
	if (!thread) {
		thread = allocate(sizeof *thread);
		if (!thread)
			return false;
		pthread_setspecific(self_key, thread);
	}
	if (!renew_guard(thread))
		return false;
	if (!thread->id)
		take_slot(thread, call->log);
	if (layer)
		layer->call_begins(function);
	thread->inside = true;
	call->thread = thread;
	call->object = object;
	call->head = &thread->slot->post.call;
	*call->head = (struct log_call){
		.record = {.kind = REC_CALL, .function = function}, .object = id_of(object), .thread = thread->id};
	return true;
}

void call_start(struct call *call)
{
	STORE(call->head->start, now());
}

void call_begin(struct call *call, struct object *object, enum function function)
{
	if (!call_enter(call, object, function))
		return;
	take_stack(call);
	call_start(call);
}

/* A start may be early. This one is cheap, and still follows all that the process is known to have done. */
void call_begin_poll(struct call *call, struct object *object, enum function function)
{
	uint64_t last_move;

	if (!call_enter(call, object, function))
		return;
	last_move = LOAD(call->log->header.last_move);
	STORE(call->head->start, MAX(call->thread->tick, MAX(last_move, call->thread->last_end) + 1));
}

void call_returned(struct call *call, ssize_t result)
{
	call->head->end = call->thread->last_end = now();
	call->head->result = (int32_t)result;
}

void call_log(struct call *call, enum progress progress, enum record_kind kind, void *record, size_t size,
	      const void *tail, size_t tail_size)
{
	struct log_call *head = record;

	if (head != call->head)
		*head = *call->head;
	head->record.kind = kind;
	lock();
	log_append(&head->record, size, tail, tail_size);
	if (progress == MOVE) {
		STORE(call->log->header.moves, call->log->header.moves + 1);
		STORE(call->log->header.last_move, MAX(head->end, call->log->header.last_move));
	}
	unlock();
}

struct call call_aside(const struct call *call, struct log_call *head, const struct object *object, enum function function)
{
	struct call aside = *call;

	*head = *call->head;
	head->record.function = function;
	head->object = id_of(object);
	head->result = 0;
	aside.head = head;
	return aside;
}

void call_leave(struct call *call)
{
	STORE(call->head->start, 0);
	call->thread->inside = false;
	if (layer)
		layer->call_ends();
	guard_leave(&call->thread->guard);
}

int call_end(struct call *call, int result)
{
	if (!call->thread)
		return result;
	call_returned(call, result);
	call_log(call, MOVE, REC_CALL, call->head, sizeof *call->head, NULL, 0);
	call_leave(call);
	return result;
}

void call_end_value(struct call *call, enum record_kind kind, uint64_t value, uint64_t flags, ssize_t result)
{
	struct log_value record = {.value = value, .flags = flags};

	if (!call->thread)
		return;
	call_returned(call, result);
	call_log(call, MOVE, kind, &record, sizeof record, NULL, 0);
	call_leave(call);
}

void count_poll(const struct call *call)
{
	struct log_slot *slot = call->thread->slot;

	STORE(slot->polls, slot->polls + 1);
	STORE(slot->last_poll, call->head->start);
}

bool poll_is_new(const struct call *call, uint64_t key)
{
	struct thread *thread = call->thread;
	uint64_t moves = LOAD(call->log->header.moves);

	if (thread->moves != moves) {
		thread->moves = moves;
		thread->poll_count = 0;
	}
	key = mix(key, (uint64_t)call->head->object << 16 | call->head->record.function);
	for (size_t i = 0; i < thread->poll_count; i++)
		if (thread->polls[i] == key)
			return false;
	if (thread->poll_count == POLLS_LOGGED)
		return false;
	thread->polls[thread->poll_count++] = key;
	return true;
}

void call_end_poll(struct call *call, enum record_kind kind, ssize_t result)
{
	count_poll(call);
	/* -FI_EAVAIL only says that the next read will tell. */
	if (result != -FI_EAVAIL && poll_is_new(call, mix(0, (uint64_t)result))) {
		call_returned(call, result);
		call_log(call, POLL, kind, call->head, sizeof *call->head, NULL, 0);
	}
	call_leave_poll(call);
}

void call_leave_poll(struct call *call)
{
	uint64_t start = call->head->start;

	if (start >= call->thread->next_review) {
		/* The time that this takes is not the provider's. */
		STORE(call->head->start, 0);
		review(call, start);
	}
	call_leave(call);
}

void *scratch(struct thread *thread, size_t size)
{
	if (size > thread->scratch_size) {
		free(thread->scratch);
		thread->scratch = allocate(2 * size);
		thread->scratch_size = thread->scratch ? 2 * size : 0;
	}
	return thread->scratch;
}
