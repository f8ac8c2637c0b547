/*
 * Sends and puts that the program has posted, and that the provider has not seen.
 *
 * One that asks for little may also have its entry at once. It then goes to the
 * provider as an inject, which gives no second entry.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perturb.h"

enum { CAPACITY = 64, MAX_PARTS = 8 };

/* How long a close drives the provider after the last transfer, which the program would have done by now. */
#define LINGER (20 * MILLISECOND)

#define HIGHER_LEVELS (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE)
#define PLAIN_FLAGS (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_REMOTE_CQ_DATA | FI_MORE)

/* What the program has been told of a transfer. */
enum told { TOLD_NOTHING, TOLD_COPIED, TOLD_ARRIVED };

struct held {
	TAILQ_ENTRY(held) link;
	struct place place;
	struct transmit transmit; /* it points to the arrays below */
	struct due due;
	enum told told;
	bool copied;       /* its bytes follow, and the program may have reused its own */
	bool needs_a_call; /* only a call of the program's makes it go on */
	struct iovec iov[MAX_PARTS];
	void *descs[MAX_PARTS];
	struct fi_rma_iov ranges[MAX_PARTS];
	char bytes[];
};

static TAILQ_HEAD(, held) backlog = TAILQ_HEAD_INITIALIZER(backlog);
static size_t held_count;
static bool has_carrier;

static enum freedom freedom_for(enum kind kind)
{
	return kind == KIND_SEND ? DEFER : LATE_PUT;
}

/* The bits of msg_order, any of which keeps a later transfer behind an earlier one. */
static uint64_t order_bits(enum kind later, enum kind earlier)
{
	static const uint64_t after_send[] = {
		[KIND_SEND] = FI_ORDER_SAS, [KIND_WRITE] = FI_ORDER_WAS, [KIND_READ] = FI_ORDER_RAS,
		[KIND_ATOMIC] = FI_ORDER_WAS | FI_ORDER_RAS};
	static const uint64_t after_write[] = {
		[KIND_SEND] = FI_ORDER_SAW, [KIND_WRITE] = FI_ORDER_WAW | FI_ORDER_RMA_WAW, [KIND_READ] = FI_ORDER_RAW | FI_ORDER_RMA_RAW,
		[KIND_ATOMIC] = FI_ORDER_WAW | FI_ORDER_RAW};

	return earlier == KIND_SEND ? after_send[later] : after_write[later];
}

static bool same_path(struct place a, struct place b)
{
	return a.endpoint == b.endpoint && (a.peer == b.peer || a.endpoint->open.type == FI_EP_MSG);
}

static bool must_follow(struct place later, struct place earlier)
{
	const struct object *endpoint = later.endpoint;

	if (endpoint == earlier.endpoint && endpoint->promises.entries_in_order & FI_TRANSMIT)
		return true;
	if (!same_path(later, earlier))
		return false;
	return later.fenced || earlier.fenced || endpoint->open.tx_order & order_bits(later.kind, earlier.kind) ||
	       (earlier.kind == KIND_SEND && !allowed(REORDER));
}

/* Whether a transfer must wait for one of those before `end`, which is NULL for all. */
static bool is_blocked(struct place place, const struct held *end)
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

static bool is_tagged(enum function function)
{
	return function >= FN_TSEND && function <= FN_TINJECTDATA;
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

	if (is_blocked(h->place, h))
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
	if (is_blocked(place, NULL)) {
		backlog_pump(place.endpoint, true);
		if (is_blocked(place, NULL))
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

/* Whether the layer could give the provider this transfer later, with the same effect. */
static bool can_wait(const struct object *endpoint, const struct transmit *t, uint64_t flags, size_t len)
{
	const struct log_open *attr = &endpoint->open;
	bool needs_descriptor = attr->mr_mode & FI_MR_LOCAL && t->args.from != INJECT_FLAGS;

	if (!may_hold() || held_count == CAPACITY || endpoint->perturbed->promised_credits || !endpoint->perturbed->tx_queue)
		return false;
	if (t->args.count > MAX_PARTS || t->range_count > MAX_PARTS || len > attr->max_msg_size || attr->mode & FI_MSG_PREFIX)
		return false;
	if (flags & ~(PLAIN_FLAGS | HIGHER_LEVELS | FI_FENCE))
		return false;
	return !(flags & FI_INJECT) || (len <= attr->inject_size && !(attr->caps & FI_HMEM) && !needs_descriptor);
}

/* The most that the program may be told of a transfer that has not left. */
static enum told may_tell(struct place place, const struct transmit *t, uint64_t flags, size_t len)
{
	const struct object *endpoint = place.endpoint;

	if (!(flags & FI_COMPLETION) || flags & ~PLAIN_FLAGS || len > endpoint->open.inject_size || t->range_count > 1 ||
	    endpoint->open.caps & FI_HMEM || endpoint->promises.entries_in_order & FI_TRANSMIT ||
	    !queue_has_room(endpoint->perturbed->tx_queue))
		return TOLD_NOTHING;
	if (flags & FI_INJECT_COMPLETE && !(flags & FI_TRANSMIT_COMPLETE))
		return TOLD_COPIED;
	/* Nobody can tell a put that has arrived and not landed from one that is still here, as long as it does land. */
	return place.kind == KIND_WRITE ? TOLD_ARRIVED : TOLD_NOTHING;
}

static enum function inject_function(enum function function, bool has_data)
{
	if (function >= FN_WRITE)
		return has_data ? FN_INJECT_WRITEDATA : FN_INJECT_WRITE;
	if (is_tagged(function))
		return has_data ? FN_TINJECTDATA : FN_TINJECT;
	return has_data ? FN_INJECTDATA : FN_INJECT;
}

/* Copies all that the program may reuse once its call returns. */
static struct held *capture(const struct transmit *t, bool with_bytes, size_t len)
{
	struct held *h = calloc(1, sizeof *h + (with_bytes ? len : 0));
	struct post_args *args;

	if (!h)
		return NULL;
	h->copied = with_bytes || !len;
	h->transmit = (struct transmit){.args = t->args, .ranges = h->ranges, .range_count = t->range_count};
	args = &h->transmit.args;
	args->iov = h->iov;
	args->descs = t->args.descs ? h->descs : NULL;
	for (size_t i = 0; i < t->range_count; i++)
		h->ranges[i] = t->ranges[i];
	for (size_t i = 0, at = 0; i < args->count; at += t->args.iov[i++].iov_len) {
		h->iov[i] = t->args.iov[i];
		if (with_bytes && h->iov[i].iov_len)
			memcpy(h->bytes + at, h->iov[i].iov_base, h->iov[i].iov_len);
	}
	if (with_bytes) {
		h->iov[0] = (struct iovec){h->bytes, len};
		args->count = MIN(args->count, 1);
		args->desc = NULL;
	}
	return h;
}

bool backlog_hold(struct place place, const struct transmit *t, uint64_t flags)
{
	static bool watches_exit;
	const struct object *endpoint = place.endpoint;
	enum freedom freedom = freedom_for(place.kind);
	size_t len = 0;
	struct held *h;
	enum told told;
	bool delayed;

	for (size_t i = 0; i < t->args.count; i++)
		len += t->args.iov[i].iov_len;
	if (!allowed(freedom) || !can_wait(endpoint, t, flags, len))
		return false;
	delayed = tempted(freedom);
	if (!delayed && !is_blocked(place, NULL))
		return false;
	told = may_tell(place, t, flags, len);
	h = start_carrier() ? capture(t, flags & FI_INJECT || told != TOLD_NOTHING, len) : NULL;
	if (!h)
		return false;
	/* A provider that needs no descriptors never reads them, so a program may pass any pointer. */
	if (t->args.descs && !h->copied && (endpoint->open.mr_mode & FI_MR_LOCAL || endpoint->open.caps & FI_HMEM))
		memcpy((void *)h->descs, (const void *)t->args.descs, t->args.count * sizeof *h->descs);
	h->place = place;
	h->told = told;
	h->needs_a_call = allowed(NO_PROGRESS) && !endpoint->promises.auto_progress && told != TOLD_ARRIVED;
	h->due = delayed ? draw_delay(freedom) : (struct due){0};
	if (told != TOLD_NOTHING) {
		report(h, 0);
		h->transmit.args.function = inject_function(t->args.function, flags & FI_REMOTE_CQ_DATA);
	}
	TAILQ_INSERT_TAIL(&backlog, h, link);
	held_count++;
	took(freedom);
	/* This late, so that it runs before libfabric's own. */
	watches_exit = watches_exit || atexit(at_exit) == 0;
	return true;
}
