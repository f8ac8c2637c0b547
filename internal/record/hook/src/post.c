/* What is done before and after every post. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "hook.h"

/* Threads take ids in blocks, to spare most posts an atomic instruction. */
static uint64_t next_id(struct thread *thread)
{
	enum { BLOCK = 1024 };
	static uint64_t taken;

	if (thread->last_post % BLOCK == 0)
		thread->last_post = __atomic_fetch_add(&taken, BLOCK, __ATOMIC_RELAXED);
	return ++thread->last_post;
}

static enum side side_of(enum function function)
{
	if (function <= FN_TINJECTDATA)
		return SIDE_SEND;
	return function <= FN_TRECVMSG ? SIDE_RECV : SIDE_OTHER;
}

static bool has_source(enum function f)
{
	return f <= FN_TINJECTDATA || (f >= FN_WRITE && f <= FN_INJECT_ATOMIC);
}

static bool is_peek(const struct post *post)
{
	return post->key.side == SIDE_RECV && post->record->flags & FI_PEEK;
}

uint64_t effective_flags(const struct post_args *args, uint64_t op_flags, struct binding binding)
{
	uint64_t flags = args->flags;

	if (args->from == INJECT_FLAGS)
		return flags | FI_INJECT;
	if (args->from == ENDPOINT_FLAGS)
		flags |= op_flags;
	/* In op_flags, FI_MULTI_RECV is meant for untagged receives. */
	if (args->function == FN_TRECV || args->function == FN_TRECVV)
		flags &= ~FI_MULTI_RECV;
	if (!binding.queue)
		return flags & ~FI_COMPLETION;
	return !binding.selective || flags & FI_PEEK ? flags | FI_COMPLETION : flags;
}

static uint64_t poll_key(const struct log_post *r)
{
	uint64_t key = mix(mix(mix(mix(mix(0, r->addr), r->tag), r->ignore), r->flags), r->len);

	/* A put that is refused may still leave its bytes. */
	return r->call.record.function >= FN_WRITE ? mix(key, r->digest.hash) : key;
}

/* Another thread may read the entry before the post returns, so this comes first. */
static void await_entry(struct post *post, const struct post_args *args, const struct log_range *ranges, size_t range_count)
{
	uint64_t flags = post->record->flags;
	struct pending *p = malloc(sizeof *p + args->count * sizeof *p->iov + range_count * sizeof *ranges);

	if (!p) {
		log_stop(ENOMEM);
		return;
	}
	p->key = post->key;
	p->id = post->record->id;
	p->flags = flags;
	p->len = post->record->len;
	p->endpoint = post->call.head->object;
	p->held = post->held;
	if (p->held)
		p->peek = *post->record;
	p->multi = post->key.side == SIDE_RECV && flags & FI_MULTI_RECV && !is_peek(post);
	p->source = post->source;
	p->readable = post->readable && !(flags & (post->source ? FI_INJECT : FI_PEEK | FI_DISCARD));
	p->device = post->device;
	p->digest = post->record->digest;
	p->touched = false;
	p->count = args->count;
	for (size_t i = 0; i < args->count; i++)
		p->iov[i] = args->iov[i];
	p->range_count = range_count;
	if (range_count)
		memcpy(p->iov + p->count, ranges, range_count * sizeof *ranges);
	lock();
	pending_add(p);
	unlock();
	post->awaited = true;
}

/* A provider that needs no descriptors never reads them, so a program may pass any pointer. */
static uint64_t descriptor(const struct call *call, const struct post_args *args)
{
	void *desc = args->desc;

	if (args->count != 1 || (!desc && !args->descs) || !any_region_is_open())
		return 0;
	if (args->descs && is_readable(&call->thread->guard, (const void *)args->descs, sizeof desc))
		memcpy((void *)&desc, (const void *)args->descs, sizeof desc);
	return (uintptr_t)desc;
}

struct object *post_describe(struct post *post, struct fid_ep *ep, const struct post_args *args)
{
	struct object *endpoint = object_of(&ep->fid);
	const struct log_open *attr = &endpoint->open;
	struct call *call = &post->call;
	enum side side = side_of(args->function);
	struct binding binding;
	struct log_post *r;
	size_t len = 0;

	if (!call_enter(call, endpoint, args->function))
		return endpoint;
	binding = side == SIDE_RECV ? endpoint->rx : endpoint->tx;
	post->source = has_source(args->function);
	post->readable = args->function < FN_BARRIER && !(attr->mode & FI_MSG_PREFIX && attr->prefix_size);
	post->device = attr->caps & FI_HMEM;
	post->desc = descriptor(call, args);
	r = post->record = &call->thread->slot->post;
	r->id = next_id(call->thread);
	r->context = (uintptr_t)args->context;
	r->flags = effective_flags(args, side == SIDE_RECV ? attr->rx_flags : attr->tx_flags, binding);
	r->addr = args->addr;
	r->tag = args->tag;
	r->ignore = args->ignore;
	r->data = r->flags & FI_REMOTE_CQ_DATA ? args->data : 0;
	r->buffer = args->count ? (uintptr_t)args->iov[0].iov_base : 0;
	r->digest = (struct log_digest){0};
	for (size_t i = 0; i < args->count; i++)
		len += args->iov[i].iov_len;
	r->len = len;
	/* A provider may refuse a length that is too long without reading the buffer. */
	if (post->source && post->readable && len <= attr->max_msg_size)
		r->digest = digest(call, post->device ? COPIED : PROBED, args->iov, len);
	post->readable &= !post->source || r->digest.state == DIGEST_TAKEN;
	if (post->device && r->digest.state == DIGEST_UNMAPPED)
		r->digest.state = DIGEST_ABSENT;

	post->key = (struct post_key){.context = r->context, .queue = binding.queue, .side = side};
	post->awaited = false;
	post->held = is_peek(post) && binding.queue && !poll_is_new(call, poll_key(r));
	return endpoint;
}

void post_start(struct post *post, const struct post_args *args, const struct log_range *ranges, size_t range_count)
{
	post->call.head->record.kind = REC_POST;
	take_stack(&post->call);
	call_start(&post->call);
	if (post->record->flags & FI_COMPLETION)
		await_entry(post, args, ranges, range_count);
}

struct object *post_begin(struct post *post, struct fid_ep *ep, const struct post_args *args)
{
	struct object *endpoint = post_describe(post, ep, args);

	if (post->call.thread)
		post_start(post, args, NULL, 0);
	return endpoint;
}

/* Brings the pending post up to date. Returns whether a held peek has to be logged after all. */
static bool settle(const struct post *post, ssize_t result)
{
	struct pending *p;
	bool unheld = false;

	lock();
	p = pending_find(post->key);
	if (p && result < 0) {
		if (pending_remove(p))
			free(p);
	} else if (p && p->id == post->record->id) {
		p->peek.call = *post->call.head;
	} else if (p) {
		unheld = p->ambiguous;
	}
	unlock();
	return unheld;
}

bool post_returned(struct post *post, ssize_t result, enum progress *progress)
{
	struct call *call = &post->call;
	bool refused = result == -FI_EAGAIN || result == -FI_ENOMSG;
	bool logged = true;

	*progress = MOVE;
	call_returned(call, result);
	if (refused || (result >= 0 && is_peek(post))) {
		*progress = POLL;
		count_poll(call);
		STORE(call->log->header.last_attempt, call->head->end);
		logged = is_peek(post) ? !post->held : poll_is_new(call, poll_key(post->record));
	}
	if (post->awaited && (result < 0 || post->held) && settle(post, result))
		logged = true;
	return logged;
}

ssize_t post_end(struct post *post, ssize_t result)
{
	struct call *call = &post->call;
	enum progress progress;

	if (!call->thread)
		return result;
	if (post_returned(post, result, &progress))
		call_log(call, progress, REC_POST, post->record, sizeof *post->record,
			 &post->desc, post->desc ? sizeof post->desc : 0);
	call_leave(call);
	return result;
}
