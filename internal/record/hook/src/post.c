/* What is done before and after every post. */
#include <errno.h>
#include <stdlib.h>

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

static bool is_peek(const struct post *post)
{
	return post->key.side == SIDE_RECV && post->record->flags & FI_PEEK;
}

/* The flags in effect, in which FI_COMPLETION says whether success gives an entry. */
static uint64_t effective_flags(const struct post_args *args, uint64_t op_flags, struct binding binding)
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
	return mix(mix(mix(mix(mix(0, r->addr), r->tag), r->ignore), r->flags), r->len);
}

/* Another thread may read the entry before the post returns, so this comes first. */
static void await_entry(struct post *post, const struct post_args *args, size_t len, bool readable, bool device)
{
	uint64_t flags = post->record->flags;
	struct pending *p = malloc(sizeof *p + args->count * sizeof *p->iov);

	if (!p) {
		log_stop(ENOMEM);
		return;
	}
	p->key = post->key;
	p->id = post->record->id;
	p->flags = flags;
	p->len = len;
	p->endpoint = post->call.head->object;
	p->held = post->held;
	if (p->held)
		p->peek = *post->record;
	p->multi = post->key.side == SIDE_RECV && flags & FI_MULTI_RECV && !is_peek(post);
	p->readable = readable && !(flags & (post->key.side == SIDE_SEND ? FI_INJECT : FI_PEEK | FI_DISCARD));
	p->device = device;
	p->digest = post->record->digest;
	p->touched = false;
	p->count = args->count;
	for (size_t i = 0; i < args->count; i++)
		p->iov[i] = args->iov[i];
	lock();
	pending_add(p);
	unlock();
	post->awaited = true;
}

struct object *post_begin(struct post *post, struct fid_ep *ep, const struct post_args *args)
{
	struct object *endpoint = object_of(&ep->fid);
	const struct log_open *attr = &endpoint->open;
	struct call *call = &post->call;
	enum side side = side_of(args->function);
	struct binding binding;
	struct log_post *r;
	bool readable, device;
	size_t len = 0;

	if (!call_enter(call, endpoint, args->function))
		return endpoint;
	binding = side == SIDE_RECV ? endpoint->rx : endpoint->tx;
	readable = side != SIDE_OTHER && !(attr->mode & FI_MSG_PREFIX && attr->prefix_size);
	device = attr->caps & FI_HMEM;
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
	if (side == SIDE_SEND && readable && len <= attr->max_msg_size)
		r->digest = digest(call, device ? COPIED : PROBED, args->iov, len);
	readable &= side == SIDE_RECV || r->digest.state == DIGEST_TAKEN;
	if (device && r->digest.state == DIGEST_UNMAPPED)
		r->digest.state = DIGEST_ABSENT;

	post->key = (struct post_key){.context = r->context, .queue = binding.queue, .side = side};
	post->awaited = false;
	post->held = is_peek(post) && binding.queue && !poll_is_new(call, poll_key(r));
	call->head->record.kind = REC_POST;
	take_stack(call);
	call_start(call);
	if (r->flags & FI_COMPLETION)
		await_entry(post, args, len, readable, device);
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

ssize_t post_end(struct post *post, ssize_t result)
{
	struct call *call = &post->call;
	bool refused = result == -FI_EAGAIN || result == -FI_ENOMSG;
	enum progress progress = MOVE;
	bool logged = true;

	if (!call->thread)
		return result;
	call_returned(call, result);
	if (refused || (result >= 0 && is_peek(post))) {
		progress = POLL;
		count_poll(call);
		STORE(call->log->header.last_attempt, call->head->end);
		logged = is_peek(post) ? !post->held : poll_is_new(call, poll_key(post->record));
	}
	if (post->awaited && (result < 0 || post->held) && settle(post, result))
		logged = true;
	if (logged)
		call_log(call, progress, REC_POST, post->record, sizeof *post->record, NULL, 0);
	call_leave(call);
	return result;
}
