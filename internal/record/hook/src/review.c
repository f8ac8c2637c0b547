/*
 * A look at the pending posts of a process that has long polled in vain. A send
 * whose source was freed may never give the entry at which that would be seen.
 */
#include "hook.h"

/* In nanoseconds; well under the shortest --hang-after. */
enum { PATIENCE = 200 * 1000 * 1000 };

struct tally {
	const struct call *call;
	bool multi, other;
};

static void log_touch(struct thread *thread, const struct pending *p)
{
	struct log_value record = {
		.call = {.record.kind = REC_TOUCH, .object = p->endpoint, .thread = thread->id}, .value = p->id};

	record.call.start = record.call.end = thread->last_end = now();
	log_append(&record.call.record, sizeof record, NULL, 0);
}

/* The lock keeps other threads from handing the entry, and so the buffer, to the program meanwhile. */
static void review_post(struct pending *p, void *arg)
{
	struct tally *tally = arg;
	struct log_digest again;

	if (is_closed(p->endpoint))
		return;
	tally->multi |= p->multi;
	tally->other |= !p->multi;
	if (!p->source || !p->readable || p->ambiguous || p->touched)
		return;
	again = digest(tally->call, COPIED, p->iov, p->len);
	p->touched = again.state == DIGEST_UNMAPPED || (again.state == DIGEST_TAKEN && again.hash != p->digest.hash);
	if (p->touched)
		log_touch(tally->call->thread, p);
}

void review(const struct call *call, uint64_t start)
{
	struct thread *thread = call->thread;
	struct tally tally = {.call = call};
	uint64_t began;

	thread->next_review = LOAD(call->log->header.last_move) + PATIENCE;
	if (start < thread->next_review)
		return;
	began = now();
	lock();
	pending_each(review_post, &tally);
	STORE(call->log->header.listening, tally.multi && !tally.other ? began : 0);
	unlock();
	/* However much is pending, reviews take about a tenth of the wait at most. */
	thread->next_review = began + PATIENCE + 10 * (now() - began);
}
