/* Completion queues: each entry is paired with its post, and the post's buffer is digested. */
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_eq.h>

#include "hook.h"

/* Up to this size, a copy by the kernel would double the latency of a receive. */
enum { SMALL_RECEIVE = 4096 };

size_t entry_size(enum fi_cq_format format)
{
	switch (format) {
	case FI_CQ_FORMAT_MSG:
		return sizeof(struct fi_cq_msg_entry);
	case FI_CQ_FORMAT_DATA:
		return sizeof(struct fi_cq_data_entry);
	case FI_CQ_FORMAT_TAGGED:
		return sizeof(struct fi_cq_tagged_entry);
	default:
		return sizeof(struct fi_cq_entry);
	}
}

static bool may_be(enum side side, uint64_t flags)
{
	if (flags & (FI_REMOTE_READ | FI_REMOTE_WRITE))
		return false;
	if (flags & (FI_RMA | FI_ATOMIC | FI_COLLECTIVE))
		return side == SIDE_OTHER;
	if (flags & FI_RECV)
		return side == SIDE_RECV;
	if (flags & FI_SEND)
		return side == SIDE_SEND;
	return side == SIDE_RECV || !(flags & FI_MULTI_RECV);
}

/* Returns the posts of which an entry must be. If those of several keys could be meant, none can be trusted again. */
static struct pending *posts_of(uint32_t queue, const struct log_entry *entry)
{
	static const struct {
		enum side side;
		bool shared;
	} kinds[] = {{SIDE_SEND, false}, {SIDE_RECV, false}, {SIDE_RECV, true}, {SIDE_OTHER, false}};
	struct pending *first = NULL;
	bool several = false;

	for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
		struct post_key key = {entry->context, kinds[i].shared ? ANY_QUEUE : queue, kinds[i].side};
		struct pending *p = may_be(key.side, entry->flags) ? pending_find(key) : NULL;

		if (p && first)
			several = first->ambiguous = p->ambiguous = true;
		else if (p)
			first = p;
	}
	return several ? NULL : first;
}

/* A buffer that is to be digested once the lock is released. */
struct source {
	struct pending *ended; /* to be freed */
	struct iovec slice;    /* a multi-receive stays pending, where another thread may free it */
	const struct iovec *iov;
	size_t len;
	enum access access;
};

static void find_source(struct source *s, const struct pending *p, struct log_entry *entry, void *buf, bool has_len)
{
	uint64_t room = p->len;

	s->iov = p->iov;
	if (p->multi) {
		uint64_t offset = p->count == 1 ? (uintptr_t)buf - (uintptr_t)p->iov[0].iov_base : UINT64_MAX;

		s->iov = NULL;
		if (!buf || offset > room)
			return;
		entry->offset = offset;
		room -= offset;
		s->slice = (struct iovec){buf, room};
		s->iov = &s->slice;
	}
	s->len = p->key.side == SIDE_RECV && has_len ? MIN(entry->len, room) : room;
	s->access = !p->source && !p->device && s->len <= SMALL_RECEIVE ? PROBED : COPIED;
	/* A close gave the buffer back, and a receive or a get that failed wrote nothing. */
	if (!p->readable || is_closed(p->endpoint) || (!p->source && entry->error && entry->error != FI_ETRUNC))
		s->iov = NULL;
}

/* What an entry is to the log. */
enum news { OLD_MISS, NEW_MISS, NEWS };

/* Logs the peek that was held back, now that it has found something. */
static void release_peek(const struct call *call, struct pending *p)
{
	/* Its own thread has not come back from the provider yet. */
	if (!p->peek.call.end)
		p->peek.call.end = call->head->end;
	log_append(&p->peek.call.record, sizeof p->peek, NULL, 0);
	p->held = false;
}

static void log_fetched(const struct call *call, const struct pending *p, enum access access)
{
	struct log_value record = {.call = *call->head, .value = p->id};
	uint8_t samples[SAMPLES_SIZE];
	size_t size = sample(call, access, p->iov, (const void *)(p->iov + p->count), p->range_count, samples);

	record.call.record = (struct log_record){.kind = REC_FETCHED};
	lock();
	log_append(&record.call.record, sizeof record, samples, size);
	unlock();
}

static enum news pair(const struct call *call, struct log_entry *entry, void *buf, bool has_len)
{
	struct source source = {0};
	enum news news = NEWS;
	struct pending *p;

	lock();
	p = posts_of(id_of(call->object), entry);
	if (p) {
		if (!p->ambiguous && p->flags & FI_PEEK && entry->error == FI_ENOMSG)
			news = p->held ? OLD_MISS : NEW_MISS;
		else if (p->held)
			release_peek(call, p);
		if (!p->ambiguous) {
			entry->post = p->id;
			find_source(&source, p, entry, buf, has_len);
		}
		if ((!p->multi || entry->flags & FI_MULTI_RECV || entry->error == FI_ECANCELED) && pending_remove(p))
			source.ended = p;
	}
	unlock();
	if (source.iov)
		entry->digest = digest(call, source.access, source.iov, source.len);
	if (entry->digest.state == DIGEST_TAKEN && source.ended && source.ended->range_count)
		log_fetched(call, source.ended, source.access);
	/* Only a source is known to have been readable before. A device may hold any other buffer. */
	if (entry->digest.state == DIGEST_UNMAPPED && !(source.ended && source.ended->source))
		entry->digest.state = DIGEST_ABSENT;
	free(source.ended);
	return news;
}

static void log_entries(struct call *call, enum progress progress, const struct log_entry *entries, size_t count)
{
	take_stack(call);
	call_log(call, progress, REC_READ, call->head, sizeof *call->head, entries, count * sizeof *entries);
}

static ssize_t end_read(struct call *call, const void *buf, size_t room, const fi_addr_t *sources, ssize_t result)
{
	static const struct log_entry blank = {.source = FI_ADDR_NOTAVAIL, .offset = UINT64_MAX};
	struct log_entry *entries;
	size_t size;

	if (!call->thread)
		return result;
	if (result <= 0) {
		/* A read with no room only drives progress, and does not show that the queue is empty. */
		call_end_poll(call, REC_READ, room ? result : -FI_EAVAIL);
		return result;
	}
	call_returned(call, result);
	size = entry_size(call->object->open.type);
	entries = scratch(call->thread, (size_t)result * sizeof *entries);
	for (size_t i = 0; entries && i < (size_t)result; i++) {
		struct fi_cq_tagged_entry e = {0};

		memcpy(&e, (const char *)buf + i * size, size);
		entries[i] = blank;
		entries[i].context = (uintptr_t)e.op_context;
		entries[i].flags = e.flags;
		entries[i].len = e.len;
		entries[i].data = e.data;
		entries[i].tag = e.tag;
		if (sources)
			entries[i].source = sources[i];
		pair(call, &entries[i], e.buf, size > sizeof(struct fi_cq_entry));
	}
	if (entries)
		log_entries(call, MOVE, entries, (size_t)result);
	look_after_signal(call);
	call_leave(call);
	return result;
}

static ssize_t cq_readerr(struct fid_cq *cq, struct fi_cq_err_entry *e, uint64_t flags)
{
	struct object *o = object_of(&cq->fid);
	struct log_entry entry;
	struct call call;
	enum news news;
	ssize_t result;

	call_begin_poll(&call, o, FN_CQ_READERR);
	result = REAL(o, cq)->readerr(cq, e, flags);
	if (!call.thread)
		return result;
	if (result <= 0) {
		/* That there is no error does not show that the queue is empty. */
		call_end_poll(&call, REC_READ, -FI_EAVAIL);
		return result;
	}
	call_returned(&call, result);
	entry = (struct log_entry){
		.context = (uintptr_t)e->op_context, .flags = e->flags, .len = e->len, .data = e->data, .tag = e->tag,
		.source = FI_ADDR_NOTAVAIL, .overflow = e->olen, .offset = UINT64_MAX,
		.error = abs(e->err), .provider_error = e->prov_errno};
	news = pair(&call, &entry, e->buf, true);
	if (news != OLD_MISS)
		log_entries(&call, news == NEWS ? MOVE : POLL, &entry, 1);
	call_leave(&call);
	return result;
}

static ssize_t cq_read(struct fid_cq *cq, void *buf, size_t count)
{
	struct object *o = object_of(&cq->fid);
	struct call call;

	call_begin_poll(&call, o, FN_CQ_READ);
	return end_read(&call, buf, count, NULL, REAL(o, cq)->read(cq, buf, count));
}

static ssize_t cq_readfrom(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *sources)
{
	struct object *o = object_of(&cq->fid);
	struct call call;

	call_begin_poll(&call, o, FN_CQ_READFROM);
	return end_read(&call, buf, count, sources, REAL(o, cq)->readfrom(cq, buf, count, sources));
}

static ssize_t cq_sread(struct fid_cq *cq, void *buf, size_t count, const void *cond, int timeout)
{
	struct object *o = object_of(&cq->fid);
	struct call call;

	call_begin_poll(&call, o, FN_CQ_SREAD);
	return end_read(&call, buf, count, NULL, REAL(o, cq)->sread(cq, buf, count, cond, timeout));
}

static ssize_t cq_sreadfrom(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *sources, const void *cond, int timeout)
{
	struct object *o = object_of(&cq->fid);
	struct call call;

	call_begin_poll(&call, o, FN_CQ_SREADFROM);
	return end_read(&call, buf, count, sources, REAL(o, cq)->sreadfrom(cq, buf, count, sources, cond, timeout));
}

void wrap_cq(struct object *object)
{
	static const struct fi_ops_cq ops = {
		.read = cq_read, .readfrom = cq_readfrom, .readerr = cq_readerr, .sread = cq_sread, .sreadfrom = cq_sreadfrom};

	SWAP(object, cq, ((struct fid_cq *)object->fid)->ops, ops);
}
