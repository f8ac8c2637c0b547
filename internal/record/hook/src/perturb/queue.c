/* Entries that the provider has given, and that the program has not seen. Errors stay with the provider, behind them all. */
#include <stdlib.h>
#include <string.h>

#include "perturb.h"

enum { CAPACITY = 64 };

struct entry {
	TAILQ_ENTRY(entry) link;
	struct fi_cq_tagged_entry fields; /* every other format is a prefix of this */
	fi_addr_t source;
	int error; /* of a transfer from the backlog that the provider would not take */
	struct due due;
};

/* The arguments of a read. */
struct request {
	struct object *queue;
	char *buf;
	size_t count;
	fi_addr_t *sources;
	bool from; /* a provider's read may call its own readfrom, with no sources */
};

static void append(struct object *queue, struct entry entry)
{
	struct entry *copy = allocate(sizeof *copy);

	if (!copy)
		return;
	*copy = entry;
	TAILQ_INSERT_TAIL(&queue->perturbed->entries, copy, link);
	queue->perturbed->entry_count++;
}

static void forget(struct object *queue, struct entry *e)
{
	TAILQ_REMOVE(&queue->perturbed->entries, e, link);
	queue->perturbed->entry_count--;
	free(e);
}

void queue_add(struct object *queue, struct fi_cq_tagged_entry fields, int error)
{
	append(queue, (struct entry){.fields = fields, .source = FI_ADDR_NOTAVAIL, .error = error});
}

bool queue_has_room(const struct object *queue)
{
	return queue->perturbed->entry_count < CAPACITY;
}

void queue_discard(struct object *queue)
{
	for (struct entry *e = TAILQ_FIRST(&queue->perturbed->entries), *next; e; e = next) {
		next = TAILQ_NEXT(e, link);
		forget(queue, e);
	}
}

/* Takes entries from the provider: more than were asked for, if there is a use for them. Returns its result. */
static ssize_t gather(const struct request *r)
{
	const struct fi_ops_cq *provider = PROVIDER(r->queue, cq);
	const struct perturbed *state = r->queue->perturbed;
	struct fid_cq *cq = (struct fid_cq *)r->queue->fid;
	size_t size = entry_size(r->queue->open.type);
	size_t wanted = may_hold() && (allowed(REORDER) || allowed(SHORT_READ)) ? CAPACITY : MIN(r->count, CAPACITY);
	bool with_sources = r->sources || state->has_sources;
	struct fi_cq_tagged_entry buf[CAPACITY];
	fi_addr_t sources[CAPACITY];
	ssize_t result;

	if (wanted <= state->entry_count)
		return -FI_EAGAIN;
	wanted -= state->entry_count;
	for (size_t i = 0; with_sources && i < wanted; i++)
		sources[i] = FI_ADDR_NOTAVAIL;
	result = with_sources ? provider->readfrom(cq, buf, wanted, sources) : provider->read(cq, buf, wanted);
	for (ssize_t i = 0; i < result; i++) {
		struct entry e = {.source = with_sources ? sources[i] : FI_ADDR_NOTAVAIL};

		memcpy(&e.fields, (const char *)buf + (size_t)i * size, size);
		if (may_hold() && tempted(REORDER)) {
			e.due = draw_delay(REORDER);
			took(REORDER);
		}
		append(r->queue, e);
	}
	return result;
}

static uint64_t directions(const struct entry *e)
{
	if (!e->fields.flags)
		return FI_TRANSMIT | FI_RECV;
	return e->fields.flags & (FI_RECV | FI_MULTI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE) ? FI_RECV : FI_TRANSMIT;
}

/* The entries of one context keep their order, so a multi-receive buffer's release is its last. */
static bool is_blocked(const struct perturbed *state, const struct entry *e)
{
	for (const struct entry *before = TAILQ_FIRST(&state->entries); before != e; before = TAILQ_NEXT(before, link))
		if (before->fields.op_context == e->fields.op_context || state->in_order & directions(before) & directions(e))
			return true;
	return false;
}

/* Gives the program those that are due, or with `hurry` any. Returns 0 if there is none. */
static ssize_t hand_over(const struct request *r, bool hurry)
{
	struct perturbed *state = r->queue->perturbed;
	size_t size = entry_size(r->queue->open.type), room = MIN(r->count, state->entry_count), n = 0;
	size_t most = !hurry && room && tempted(SHORT_READ) ? draw(SHORT_READ, room) : room;

	for (struct entry *e = TAILQ_FIRST(&state->entries), *next; e && n < room; e = next) {
		next = TAILQ_NEXT(e, link);
		if (!hurry && (!is_due(e->due) || is_blocked(state, e)))
			continue;
		if (e->error)
			return n ? (ssize_t)n : -FI_EAVAIL;
		if (n == most) {
			took(SHORT_READ);
			break;
		}
		memcpy(r->buf + n * size, &e->fields, size);
		if (r->sources)
			r->sources[n] = e->source;
		n++;
		forget(r->queue, e);
	}
	return (ssize_t)n;
}

static ssize_t read_provider(const struct request *r)
{
	const struct fi_ops_cq *provider = PROVIDER(r->queue, cq);
	struct fid_cq *cq = (struct fid_cq *)r->queue->fid;

	return r->from ? provider->readfrom(cq, r->buf, r->count, r->sources) : provider->read(cq, r->buf, r->count);
}

static ssize_t read_queue(const struct request *r)
{
	ssize_t result, given;
	bool failed;

	if (!visit(r->queue))
		return read_provider(r);
	result = r->count ? gather(r) : read_provider(r);
	failed = result < 0 && result != -FI_EAGAIN;
	given = hand_over(r, failed || !may_hold());
	leave();
	if (given)
		return given;
	return result > 0 ? -FI_EAGAIN : result;
}

static ssize_t await_queue(const struct request *r, const void *cond, int timeout)
{
	const struct fi_ops_cq *provider = PROVIDER(r->queue, cq);
	struct fid_cq *cq = (struct fid_cq *)r->queue->fid;
	struct nap nap = nap_begin(r->queue, timeout);
	ssize_t result;

	do {
		if (nap.visiting)
			backlog_pump(r->queue, true); /* which may add an error */
		result = nap.visiting ? hand_over(r, true) : 0;
		if (result)
			break;
		timeout = nap_timeout(&nap);
		result = r->from ? provider->sreadfrom(cq, r->buf, r->count, r->sources, cond, timeout) :
				   provider->sread(cq, r->buf, r->count, cond, timeout);
	} while (nap_again(&nap, result == -FI_EAGAIN || result == -FI_ETIMEDOUT));
	nap_end(&nap);
	return result;
}

static ssize_t cq_read(struct fid_cq *cq, void *buf, size_t count)
{
	return read_queue(&(struct request){object_of(&cq->fid), buf, count, NULL, false});
}

static ssize_t cq_readfrom(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *sources)
{
	return read_queue(&(struct request){object_of(&cq->fid), buf, count, sources, true});
}

static ssize_t cq_sread(struct fid_cq *cq, void *buf, size_t count, const void *cond, int timeout)
{
	return await_queue(&(struct request){object_of(&cq->fid), buf, count, NULL, false}, cond, timeout);
}

static ssize_t cq_sreadfrom(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *sources, const void *cond, int timeout)
{
	return await_queue(&(struct request){object_of(&cq->fid), buf, count, sources, true}, cond, timeout);
}

static bool take_own_error(struct object *queue, struct fi_cq_err_entry *out)
{
	struct entry *e = TAILQ_FIRST(&queue->perturbed->entries);

	while (e && !e->error)
		e = TAILQ_NEXT(e, link);
	if (!e)
		return false;
	/* The struct has grown over the releases, so only its first fields are sure to be there. */
	memset(out, 0, offsetof(struct fi_cq_err_entry, err_data));
	memcpy(out, &e->fields, sizeof e->fields);
	out->err = e->error;
	out->err_data_size = 0;
	forget(queue, e);
	return true;
}

static ssize_t cq_readerr(struct fid_cq *cq, struct fi_cq_err_entry *out, uint64_t flags)
{
	struct object *queue = object_of(&cq->fid);
	ssize_t result;

	if (!enter())
		return PROVIDER(queue, cq)->readerr(cq, out, flags);
	result = take_own_error(queue, out) ? 1 : PROVIDER(queue, cq)->readerr(cq, out, flags);
	leave();
	return result;
}

static int cq_signal(struct fid_cq *cq)
{
	note_signal();
	return PROVIDER(object_of(&cq->fid), cq)->signal(cq);
}

const struct fi_ops_cq perturbed_cq = {
	.read = cq_read, .readfrom = cq_readfrom, .readerr = cq_readerr, .sread = cq_sread, .sreadfrom = cq_sreadfrom,
	.signal = cq_signal};
