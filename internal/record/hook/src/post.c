/* What is done before and after every post. */
#include <stdlib.h>
#include <string.h>

#include "hook.h"

static uint64_t posts;

static enum side side_of(enum function function)
{
	if (function <= FN_TINJECTDATA)
		return SIDE_SEND;
	return function <= FN_TRECVMSG ? SIDE_RECV : SIDE_OTHER;
}

static bool is_peek(const struct post *post)
{
	return post->key.side == SIDE_RECV && post->record.flags & FI_PEEK;
}

/* The flags in effect, in which FI_COMPLETION says whether success gives an entry. */
static uint64_t effective_flags(const struct post_args *args, uint64_t op_flags, struct binding binding)
{
	uint64_t flags = args->flags;

	if (args->from == INJECT_FLAGS)
		return flags | FI_INJECT;
	if (args->from == ENDPOINT_FLAGS)
		flags |= op_flags;
	if (!binding.queue)
		return flags & ~FI_COMPLETION;
	return !binding.selective || flags & FI_PEEK ? flags | FI_COMPLETION : flags;
}

static uint64_t poll_key(const struct log_post *r)
{
	return mix(mix(mix(mix(mix(0, r->addr), r->tag), r->ignore), r->flags), r->len);
}

/* Another thread may read the entry before the post returns, so this comes first. */
static void await_entry(struct post *post, const struct post_args *args, bool readable, bool device)
{
	uint64_t flags = post->record.flags;
	bool tagged = args->function == FN_TRECV || args->function == FN_TRECVV;
	struct pending *p = allocate(sizeof *p + args->count * sizeof *p->iov);

	if (!p)
		return;
	p->key = post->key;
	p->record = post->record;
	p->held = post->held;
	/* In op_flags, FI_MULTI_RECV is meant for untagged receives. */
	p->multi = post->key.side == SIDE_RECV && flags & FI_MULTI_RECV && !tagged && !is_peek(post);
	p->readable = readable && !(flags & (post->key.side == SIDE_SEND ? FI_INJECT : FI_PEEK | FI_DISCARD));
	p->device = device;
	p->count = args->count;
	if (args->count)
		memcpy(p->iov, args->iov, args->count * sizeof *p->iov);
	lock();
	pending_add(p);
	unlock();
	post->awaited = true;
}

struct object *post_begin(struct post *post, struct fid_ep *ep, const struct post_args *args)
{
	struct object *endpoint = object_of(&ep->fid);
	const struct log_open *attr = &endpoint->open;
	struct log_post *r = &post->record;
	struct call *call = &post->call;
	enum side side = side_of(args->function);
	struct binding binding;
	bool readable, device;

	if (!call_enter(call, endpoint, args->function))
		return endpoint;
	binding = side == SIDE_RECV ? endpoint->rx : endpoint->tx;
	readable = side != SIDE_OTHER && !(attr->mode & FI_MSG_PREFIX && attr->prefix_size);
	device = attr->caps & FI_HMEM;
	*r = (struct log_post){
		.id = __atomic_add_fetch(&posts, 1, __ATOMIC_RELAXED),
		.context = (uintptr_t)args->context,
		.flags = effective_flags(args, side == SIDE_RECV ? attr->rx_flags : attr->tx_flags, binding),
		.addr = args->addr,
		.tag = args->tag,
		.ignore = args->ignore,
	};
	if (r->flags & FI_REMOTE_CQ_DATA)
		r->data = args->data;
	if (args->count)
		r->buffer = (uintptr_t)args->iov[0].iov_base;
	for (size_t i = 0; i < args->count; i++)
		r->len += args->iov[i].iov_len;
	/* A provider may refuse a length that is too long without reading the buffer. */
	if (side == SIDE_SEND && readable && r->len <= attr->max_msg_size)
		r->digest = digest(call->log->header.payloads, device ? CHECKED : DIRECT, args->iov, 0, r->len);
	readable &= side == SIDE_RECV || r->digest.state == DIGEST_TAKEN;
	if (r->digest.state == DIGEST_UNMAPPED)
		r->digest.state = DIGEST_ABSENT;

	post->key = (struct post_key){.context = r->context, .queue = binding.queue, .side = side};
	post->awaited = false;
	post->held = is_peek(post) && binding.queue && !poll_is_new(call, poll_key(r));
	call->head.record.kind = REC_POST;
	take_stack(call);
	call->thread->slot->post = *r;
	call_start(call);
	r->call = call->head;
	if (r->flags & FI_COMPLETION)
		await_entry(post, args, readable, device);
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
	} else if (p && p->record.id == post->record.id) {
		p->record.call = post->call.head;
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
		logged = is_peek(post) ? !post->held : poll_is_new(call, poll_key(&post->record));
	}
	if (post->awaited && (result < 0 || post->held) && settle(post, result))
		logged = true;
	if (logged)
		call_log(call, progress, REC_POST, &post->record, sizeof post->record, NULL, 0);
	call_leave(call);
	return result;
}
