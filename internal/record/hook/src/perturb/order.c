/* Which transfers may pass each other. */
#include "perturb.h"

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

bool same_path(struct place a, struct place b)
{
	return a.endpoint == b.endpoint && (a.peer == b.peer || a.endpoint->open.type == FI_EP_MSG);
}

bool must_follow(struct place later, struct place earlier)
{
	const struct object *endpoint = later.endpoint;

	if (endpoint == earlier.endpoint && endpoint->promises.entries_in_order & FI_TRANSMIT)
		return true;
	if (!same_path(later, earlier))
		return false;
	return later.fenced || earlier.fenced || endpoint->open.tx_order & order_bits(later.kind, earlier.kind) ||
	       (earlier.kind == KIND_SEND && !allowed(REORDER));
}
