/* What becomes of a post: it is refused, held back, or given to the provider. */
#include "perturb.h"

/* So many bytes at the end of a receive buffer are scribbled on. */
enum { SCRIBBLED = 64 * 1024 };

/* Refusals come in runs, and the post after a run is let through, so that none is refused for ever. */
static bool refuses(const struct object *endpoint, bool receive)
{
	uint32_t *left = &endpoint->perturbed->refusals[receive];

	if (endpoint->perturbed->promised_credits)
		return false;
	if (*left)
		return --*left > 0;
	if (!tempted(REFUSE))
		return false;
	*left = draw_span(REFUSE);
	took(REFUSE);
	return true;
}

/* Doing it again undoes it. */
static void invert(struct iovec bytes)
{
	for (size_t i = 0; i < bytes.iov_len; i++)
		((uint8_t *)bytes.iov_base)[i] ^= 0xff;
}

ssize_t gate_receive(struct gate *gate, struct object *endpoint, const struct iovec *iov, size_t count, uint64_t flags)
{
	*gate = (struct gate){.visiting = visit(endpoint)};
	if (!gate->visiting)
		return 0;
	if (refuses(endpoint, true))
		return -FI_EAGAIN;
	if (count && !(flags & (FI_PEEK | FI_DISCARD)) && !(endpoint->open.caps & FI_HMEM) && tempted(SCRIBBLE)) {
		const struct iovec *last = &iov[count - 1];
		size_t len = MIN(last->iov_len, SCRIBBLED);

		/* The message then overwrites its own part. */
		if (len)
			gate->scribbled = (struct iovec){(char *)last->iov_base + last->iov_len - len, len};
		invert(gate->scribbled);
	}
	return 0;
}

ssize_t gate_fetch(struct gate *gate, struct object *endpoint, enum kind kind, fi_addr_t peer, uint64_t flags)
{
	struct place place = {endpoint, peer, kind, (flags | endpoint->open.tx_flags) & FI_FENCE};

	*gate = (struct gate){.visiting = visit(endpoint)};
	return gate->visiting && (refuses(endpoint, false) || !backlog_make_way(place)) ? -FI_EAGAIN : 0;
}

ssize_t gate_close(const struct gate *gate, ssize_t result)
{
	if (result != 0)
		invert(gate->scribbled); /* a post that is refused leaves no trace */
	else if (gate->scribbled.iov_len)
		took(SCRIBBLE);
	if (gate->visiting)
		leave();
	return result;
}

ssize_t gate_transmit(struct fid_ep *ep, struct transmit t)
{
	struct object *endpoint = object_of(&ep->fid);
	uint64_t flags = effective_flags(&t.args, endpoint->open.tx_flags, endpoint->tx);
	struct place place = {endpoint, t.args.addr, t.args.function < FN_READ ? KIND_SEND : KIND_WRITE, flags & FI_FENCE};
	ssize_t result;

	if (!visit(endpoint))
		return pass_on(endpoint, &t);
	if (refuses(endpoint, false))
		result = -FI_EAGAIN;
	else if (hold_back(place, &t, flags))
		result = 0;
	else
		result = backlog_make_way(place) ? pass_on(endpoint, &t) : -FI_EAGAIN;
	leave();
	return result;
}
