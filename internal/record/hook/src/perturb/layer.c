/* The way in, and the calls that neither post nor read a queue. Most of them only make way for the provider's. */
#include <stdlib.h>

#include "perturb.h"

/* Returns a call's result, once the visit is over. */
static ssize_t after(bool visiting, ssize_t result)
{
	if (visiting)
		leave();
	return result;
}

/* Before a call that the backlog must not be overtaken by. */
static void drain(const struct object *object, bool for_good)
{
	if (!enter())
		return;
	if (for_good)
		stop_holding();
	backlog_drain(object);
	leave();
}

/* A wait object cannot show what we hold. Providers use them too, inside our calls and on objects of their own. */
static void waits_unseen(const struct object *object)
{
	if (object && !inside_call())
		drain(object, true);
}

static int fid_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct object *o = object_of(fid), *queue = object_find(other);
	int result = PROVIDER(o, fid)->bind(fid, other, flags);

	if (result != 0 || !queue || other->fclass != FI_CLASS_CQ || !queue->perturbed || !enter())
		return result;
	if (flags & FI_TRANSMIT)
		o->perturbed->tx_queue = queue;
	queue->perturbed->in_order |= o->promises.entries_in_order & flags;
	queue->perturbed->has_sources |= (o->open.caps & FI_SOURCE) != 0;
	leave();
	return result;
}

static int fid_control(struct fid *fid, int command, void *arg)
{
	struct object *o = object_of(fid);

	if (command == FI_GETWAIT)
		waits_unseen(o);
	/* An alias or queued work would overtake what we hold, and new flags would change it. */
	if (command == FI_ALIAS || command == FI_QUEUE_WORK || command == FI_SETOPSFLAG)
		drain(o, command != FI_SETOPSFLAG);
	return PROVIDER(o, fid)->control(fid, command, arg);
}

static int fabric_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **set)
{
	struct object *o = object_of(&fabric->fid);

	waits_unseen(o);
	return PROVIDER(o, fabric)->wait_open(fabric, attr, set);
}

/* A transfer in the backlog is past cancelling. */
static ssize_t ep_cancel(fid_t fid, void *context)
{
	struct object *o = object_of(fid);
	bool visiting = visit(o);

	return after(visiting, PROVIDER(o, ep)->cancel(fid, context));
}

/* The answer is a promise, which the provider can give only if it has seen every post. */
static ssize_t size_left(struct fid_ep *ep, ssize_t (*ask)(struct fid_ep *))
{
	struct object *o = object_of(&ep->fid);
	bool visiting = visit(o);

	o->perturbed->promised_credits = true;
	return after(visiting, visiting && backlog_pump(o, true) ? 0 : ask(ep));
}

static ssize_t ep_tx_size_left(struct fid_ep *ep)
{
	return size_left(ep, PROVIDER(object_of(&ep->fid), ep)->tx_size_left);
}

static ssize_t ep_rx_size_left(struct fid_ep *ep)
{
	return size_left(ep, PROVIDER(object_of(&ep->fid), ep)->rx_size_left);
}

/* The entries of what a shutdown cancels must be there when it returns. */
static int cm_shutdown(struct fid_ep *ep, uint64_t flags)
{
	struct object *o = object_of(&ep->fid);

	drain(o, true);
	return PROVIDER(o, cm)->shutdown(ep, flags);
}

/* Collectives do not come through the layer. */
static int cm_join(struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **mc, void *context)
{
	struct object *o = object_of(&ep->fid);

	drain(o, true);
	return PROVIDER(o, cm)->join(ep, address, flags, mc, context);
}

static int av_remove(struct fid_av *av, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct object *o = object_of(&av->fid);

	drain(o, false);
	return PROVIDER(o, av)->remove(av, indexes, count, flags);
}

static uint64_t count(struct fid_cntr *cntr, uint64_t (*read)(struct fid_cntr *))
{
	bool visiting = visit(object_of(&cntr->fid));

	return (uint64_t)after(visiting, (ssize_t)read(cntr));
}

static uint64_t cntr_read(struct fid_cntr *cntr)
{
	return count(cntr, PROVIDER(object_of(&cntr->fid), cntr)->read);
}

static uint64_t cntr_readerr(struct fid_cntr *cntr)
{
	return count(cntr, PROVIDER(object_of(&cntr->fid), cntr)->readerr);
}

static int cntr_wait(struct fid_cntr *cntr, uint64_t threshold, int timeout)
{
	struct object *o = object_of(&cntr->fid);
	struct nap nap = nap_begin(o, timeout);
	int result;

	do
		result = PROVIDER(o, cntr)->wait(cntr, threshold, nap_timeout(&nap));
	while (nap_again(&nap, result == -FI_ETIMEDOUT));
	nap_end(&nap);
	return result;
}

static ssize_t eq_read(struct fid_eq *eq, uint32_t *event, void *buf, size_t len, uint64_t flags)
{
	struct object *o = object_of(&eq->fid);
	bool visiting = visit(o);

	return after(visiting, PROVIDER(o, eq)->read(eq, event, buf, len, flags));
}

static ssize_t eq_sread(struct fid_eq *eq, uint32_t *event, void *buf, size_t len, int timeout, uint64_t flags)
{
	struct object *o = object_of(&eq->fid);
	struct nap nap = nap_begin(o, timeout);
	ssize_t result;

	do
		result = PROVIDER(o, eq)->sread(eq, event, buf, len, nap_timeout(&nap), flags);
	while (nap_again(&nap, result == -FI_EAGAIN || result == -FI_ETIMEDOUT));
	nap_end(&nap);
	return result;
}

struct functions {
	const void *table;
	size_t size;
};

#define FUNCTIONS_IN(ops) ((struct functions){&(ops), sizeof(ops)})

static struct functions functions_for(size_t class, enum table_index index)
{
	static const struct fi_ops fid = {.bind = fid_bind, .control = fid_control};
	static const struct fi_ops_fabric fabric = {.wait_open = fabric_wait_open};
	static const struct fi_ops_av av = {.remove = av_remove};
	static const struct fi_ops_cntr cntr = {.read = cntr_read, .readerr = cntr_readerr, .wait = cntr_wait};
	static const struct fi_ops_eq eq = {.read = eq_read, .sread = eq_sread};
	static const struct fi_ops_ep ep = {.cancel = ep_cancel, .tx_size_left = ep_tx_size_left, .rx_size_left = ep_rx_size_left};
	static const struct fi_ops_cm cm = {.shutdown = cm_shutdown, .join = cm_join};
	const struct functions none = {0}, of_endpoint[TABLES] = {
		[TABLE_ep] = FUNCTIONS_IN(ep), [TABLE_cm] = FUNCTIONS_IN(cm), [TABLE_msg] = FUNCTIONS_IN(perturbed_msg),
		[TABLE_tagged] = FUNCTIONS_IN(perturbed_tagged), [TABLE_rma] = FUNCTIONS_IN(perturbed_rma),
		[TABLE_atomic] = FUNCTIONS_IN(perturbed_atomic)};

	if (index == TABLE_fid)
		return FUNCTIONS_IN(fid);
	switch (class) {
	case FI_CLASS_FABRIC:
		return FUNCTIONS_IN(fabric);
	case FI_CLASS_AV:
		return FUNCTIONS_IN(av);
	case FI_CLASS_CQ:
		return FUNCTIONS_IN(perturbed_cq);
	case FI_CLASS_CNTR:
		return FUNCTIONS_IN(cntr);
	case FI_CLASS_EQ:
		return FUNCTIONS_IN(eq);
	case FI_CLASS_EP:
	case FI_CLASS_TX_CTX:
	case FI_CLASS_RX_CTX:
	case FI_CLASS_SRX_CTX:
		return of_endpoint[index];
	default:
		return none;
	}
}

static bool interpose(struct object *object, enum table_index index)
{
	struct functions ours = functions_for(object->fid->fclass, index);
	struct table *table = &object->tables[index];

	if (!object->perturbed) {
		object->perturbed = allocate(sizeof *object->perturbed);
		if (!object->perturbed)
			return false;
		TAILQ_INIT(&object->perturbed->entries);
	}
	if (ours.table)
		overlay_table(table->beneath, table->own, ours.table, ours.size);
	return ours.table;
}

static void closing(struct object *object)
{
	if (!object->perturbed || !enter())
		return;
	backlog_close(object);
	leave();
}

static void closed(struct object *object)
{
	if (object->perturbed)
		queue_discard(object);
	free(object->perturbed);
}

__attribute__((constructor)) static void install(void)
{
	static const struct layer perturbing = {
		.interpose = interpose, .call_begins = call_begins, .call_ends = call_ends, .closing = closing,
		.closed = closed, .waits_unseen = waits_unseen};

	if (read_habits())
		layer = &perturbing;
}
