/* Sends and puts that the program has posted, and that the provider has not seen. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "perturb.h"

enum { CAPACITY = 64 };

/* How long a close drives the provider after the last transfer, which the program would have done by now. */
#define LINGER (20 * MILLISECOND)

static TAILQ_HEAD(, held) backlog = TAILQ_HEAD_INITIALIZER(backlog);
static size_t held_count;
static bool has_carrier;

bool backlog_blocks(struct place place, const struct held *end)
{
	for (const struct held *h = TAILQ_FIRST(&backlog); h != end; h = TAILQ_NEXT(h, link))
		if (must_follow(place, h->place))
			return true;
	return false;
}

/* Notes that a transfer passes those before `end`. */
static void overtake(struct place place, const struct held *end)
{
	for (const struct held *h = TAILQ_FIRST(&backlog); h != end; h = TAILQ_NEXT(h, link))
		if (h->place.kind == KIND_SEND && same_path(place, h->place))
			took(REORDER);
}

static void forget(struct held *h)
{
	TAILQ_REMOVE(&backlog, h, link);
	held_count--;
	free(h);
}

static void report(const struct held *h, int error)
{
	const struct post_args *args = &h->transmit.args;
	uint64_t flags = h->place.kind == KIND_WRITE ? FI_RMA | FI_WRITE : FI_SEND | (is_tagged(args->function) ? FI_TAGGED : FI_MSG);

	queue_add(h->place.endpoint->perturbed->tx_queue, (struct fi_cq_tagged_entry){.op_context = args->context, .flags = flags}, error);
}

static void drive(const struct object *endpoint)
{
	const struct object *queue = endpoint->perturbed->tx_queue;

	PROVIDER(queue, cq)->read((struct fid_cq *)queue->fid, NULL, 0);
}

/* The program keeps its own calls to one domain apart, if the provider needs that. An event queue is of no domain. */
static bool may_touch(const struct object *caller, const struct held *h)
{
	const struct promises *promises = &h->place.endpoint->promises;

	return promises->thread_safe || (caller && caller->promises.domain == promises->domain) || is_alone();
}

/* Returns whether the transfer has left the backlog. */
static bool offer(struct held *h)
{
	ssize_t result;

	if (backlog_blocks(h->place, h))
		return false;
	result = pass_on(h->place.endpoint, &h->transmit);
	if (result == -FI_EAGAIN) {
		drive(h->place.endpoint);
		return false;
	}
	if (result != 0 && h->told == TOLD_NOTHING)
		report(h, (int)-result);
	overtake(h->place, h);
	forget(h);
	return true;
}

bool backlog_pump(const struct object *caller, bool hurry)
{
	bool left = false;

	for (struct held *h = TAILQ_FIRST(&backlog), *next; h; h = next) {
		next = TAILQ_NEXT(h, link);
		if (may_touch(caller, h) && !((hurry || is_due(h->due)) && offer(h)))
			left = true;
	}
	return left;
}

bool backlog_make_way(struct place place)
{
	if (backlog_blocks(place, NULL)) {
		backlog_pump(place.endpoint, true);
		if (backlog_blocks(place, NULL))
			return false;
	}
	overtake(place, NULL);
	return true;
}

void backlog_drain(const struct object *caller)
{
	for (uint64_t deadline = now() + patience(); backlog_pump(caller, true) && now() < deadline;)
		pause_visit();
}

static struct held *first_of(const struct object *endpoint)
{
	struct held *h = TAILQ_FIRST(&backlog);

	while (h && h->place.endpoint != endpoint)
		h = TAILQ_NEXT(h, link);
	return h;
}

/* What has arrived no longer needs its sender, and so neither does anything that it may have to follow. */
static bool may_drop(const struct object *endpoint)
{
	for (const struct held *h = TAILQ_FIRST(&backlog); h; h = TAILQ_NEXT(h, link))
		if (h->place.endpoint == endpoint && h->told == TOLD_ARRIVED)
			return false;
	return true;
}

void backlog_close(const struct object *endpoint)
{
	if (!first_of(endpoint))
		return;
	if (may_drop(endpoint) && tempted(DROP_AT_CLOSE)) {
		took(DROP_AT_CLOSE);
	} else {
		backlog_drain(endpoint);
		for (uint64_t end = now() + LINGER; now() < end; pause_visit())
			drive(endpoint);
	}
	for (struct held *h = TAILQ_FIRST(&backlog), *next; h; h = next) {
		next = TAILQ_NEXT(h, link);
		if (h->place.endpoint == endpoint)
			forget(h);
	}
}

/* An exit closes every endpoint. The program's own buffers may be gone by now, so the backlog ends before the first of them. */
static void close_all(void)
{
	bool cut = false;

	if (!enter())
		return;
	stop_holding();
	for (struct held *h = TAILQ_FIRST(&backlog), *next; h; h = next) {
		next = TAILQ_NEXT(h, link);
		cut |= !h->copied;
		if (cut)
			forget(h);
	}
	while (!TAILQ_EMPTY(&backlog))
		backlog_close(TAILQ_FIRST(&backlog)->place.endpoint); /* NOLINT(clang-analyzer-unix.Malloc): it loses track of the list */
	leave();
}

static void at_exit(void)
{
	unrecorded(close_all);
}

static bool is_work_for_carrier(void)
{
	for (const struct held *h = TAILQ_FIRST(&backlog); h; h = TAILQ_NEXT(h, link)) {
		if (!h->needs_a_call)
			return true;
		if (is_due(h->due))
			took(NO_PROGRESS);
	}
	return false;
}

/* Stands in for a provider's own progress, or its kernel's, while the program makes no call. */
static void carry(void)
{
	for (;; usleep(5000)) {
		enter();
		if (is_work_for_carrier())
			backlog_pump(NULL, false);
		leave();
	}
}

static void *run_carrier(void *unused)
{
	unrecorded(carry);
	return unused;
}

static bool start_carrier(void)
{
	sigset_t all, before;
	pthread_t thread;

	if (has_carrier)
		return true;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	has_carrier = pthread_create(&thread, NULL, run_carrier, NULL) == 0 && pthread_detach(thread) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return has_carrier;
}

void backlog_after_fork(void)
{
	TAILQ_INIT(&backlog);
	held_count = 0;
	has_carrier = false;
}

bool backlog_has_room(void)
{
	return held_count < CAPACITY && start_carrier();
}

bool backlog_is_copied(void)
{
	for (const struct held *h = TAILQ_FIRST(&backlog); h; h = TAILQ_NEXT(h, link))
		if (!h->copied)
			return false;
	return true;
}

void backlog_add(struct held *h)
{
	static bool watches_exit;

	TAILQ_INSERT_TAIL(&backlog, h, link);
	held_count++;
	if (h->told != TOLD_NOTHING)
		report(h, 0);
	/* This late, so that it runs before libfabric's own. */
	watches_exit = watches_exit || atexit(at_exit) == 0;
}
