/*
 * Whether a send or a put is held back, and what must be kept of it.
 *
 * One that asks for little may also have its entry at once. It then goes to the
 * provider as an inject, which gives no second entry.
 */
#include <stdlib.h>
#include <string.h>

#include "perturb.h"

#define HIGHER_LEVELS (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE)
#define PLAIN_FLAGS (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_REMOTE_CQ_DATA | FI_MORE)

/* Whether the layer could give the provider this transfer later, with the same effect. */
static bool can_wait(const struct object *endpoint, const struct transmit *t, uint64_t flags, size_t len)
{
	const struct log_open *attr = &endpoint->open;
	bool needs_descriptor = attr->mr_mode & FI_MR_LOCAL && t->args.from != INJECT_FLAGS;

	if (!may_hold() || endpoint->perturbed->promised_credits || !endpoint->perturbed->tx_queue)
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
	return place.kind == KIND_WRITE && backlog_is_copied() ? TOLD_ARRIVED : TOLD_NOTHING;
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

bool hold_back(struct place place, const struct transmit *t, uint64_t flags)
{
	const struct object *endpoint = place.endpoint;
	enum freedom freedom = place.kind == KIND_SEND ? DEFER : LATE_PUT;
	size_t len = 0;
	struct held *h;
	enum told told;
	bool delayed;

	for (size_t i = 0; i < t->args.count; i++)
		len += t->args.iov[i].iov_len;
	if (!allowed(freedom) || !can_wait(endpoint, t, flags, len))
		return false;
	delayed = tempted(freedom);
	if (!delayed && !backlog_blocks(place, NULL))
		return false;
	told = may_tell(place, t, flags, len);
	h = backlog_has_room() ? capture(t, flags & FI_INJECT || told != TOLD_NOTHING, len) : NULL;
	if (!h)
		return false;
	/* A provider that needs no descriptors never reads them, so a program may pass any pointer. */
	if (t->args.descs && !h->copied && (endpoint->open.mr_mode & FI_MR_LOCAL || endpoint->open.caps & FI_HMEM))
		memcpy((void *)h->descs, (const void *)t->args.descs, t->args.count * sizeof *h->descs);
	h->place = place;
	h->told = told;
	h->needs_a_call = allowed(NO_PROGRESS) && !endpoint->promises.auto_progress && told != TOLD_ARRIVED;
	h->due = delayed ? draw_delay(freedom) : (struct due){0};
	if (told != TOLD_NOTHING)
		h->transmit.args.function = inject_function(t->args.function, flags & FI_REMOTE_CQ_DATA);
	backlog_add(h);
	took(freedom);
	return true;
}
