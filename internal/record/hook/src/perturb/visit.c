/* The lock, what every call does on its way in, and calls that block. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "perturb.h"

/* A thread. */
struct visitor {
	bool visiting;
	bool counted; /* among the callers */
	struct shield shield;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t visitor_key;
static size_t callers, sleepers;
static bool stopped;
static uint64_t signals;

/* Whatever a child holds back is its own. */
static void after_fork_in_child(void)
{
	pthread_mutex_init(&mutex, NULL);
	callers = sleepers = 0;
	backlog_after_fork();
}

__attribute__((constructor)) static void watch_threads_and_forks(void)
{
	pthread_key_create(&visitor_key, free);
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

static struct visitor *self(void)
{
	return pthread_getspecific(visitor_key);
}

static void acquire(void)
{
	self()->shield = raise_shield();
	pthread_mutex_lock(&mutex);
}

static void release(void)
{
	pthread_mutex_unlock(&mutex);
	lower_shield(self()->shield);
}

bool enter(void)
{
	if (!self())
		pthread_setspecific(visitor_key, allocate(sizeof(struct visitor)));
	if (!self() || self()->visiting)
		return false;
	self()->visiting = true;
	acquire();
	return true;
}

void leave(void)
{
	release();
	self()->visiting = false;
}

bool visit(const struct object *object)
{
	if (!enter())
		return false;
	count_visit();
	backlog_pump(object, !may_hold());
	return true;
}

void call_begins(enum function function)
{
	/* A provider's own thread changes counters this way, and may hold a lock that a visit needs. */
	if (function >= FN_CNTR_ADD || !enter())
		return;
	self()->counted = true;
	__atomic_add_fetch(&callers, 1, __ATOMIC_RELAXED);
	leave();
}

void call_ends(void)
{
	if (!self() || !self()->counted)
		return;
	self()->counted = false;
	__atomic_sub_fetch(&callers, 1, __ATOMIC_RELEASE);
}

bool is_alone(void)
{
	return LOAD(callers) == self()->counted;
}

void pause_visit(void)
{
	pthread_mutex_unlock(&mutex);
	usleep(200);
	pthread_mutex_lock(&mutex);
}

bool may_hold(void)
{
	return !stopped && !sleepers;
}

void stop_holding(void)
{
	stopped = true;
}

void note_signal(void)
{
	__atomic_add_fetch(&signals, 1, __ATOMIC_RELEASE);
}

struct nap nap_begin(const struct object *object, int timeout)
{
	struct nap nap = {.object = object, .timeout = timeout, .signals = LOAD(signals), .visiting = visit(object)};

	nap.deadline = timeout < 0 ? UINT64_MAX : now() + (uint64_t)timeout * MILLISECOND;
	if (nap.visiting)
		sleepers++;
	return nap;
}

int nap_timeout(struct nap *nap)
{
	if (!nap->visiting)
		return nap->timeout;
	nap->brief = backlog_pump(nap->object, true);
	if (nap->brief)
		return 0;
	release();
	return nap->timeout;
}

bool nap_again(struct nap *nap, bool timed_out)
{
	uint64_t time;

	if (nap->visiting && !nap->brief)
		acquire();
	if (!nap->brief || !timed_out)
		return false;
	pause_visit();
	time = now();
	if (time >= nap->deadline || LOAD(signals) != nap->signals)
		return false;
	if (nap->timeout > 0)
		nap->timeout = (int)((nap->deadline - time) / MILLISECOND) + 1;
	return true;
}

void nap_end(const struct nap *nap)
{
	if (!nap->visiting)
		return;
	sleepers--;
	leave();
}
