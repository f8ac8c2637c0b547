/* Domains, and the objects that are opened from them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/fi_eq.h>

#include "hook.h"

/*
 * tcp tells its kinds of domain apart by the address of their table, so that
 * must stay. There the wrappers are written into the table itself, and are then
 * also called for domains that were never wrapped.
 */
static struct patch {
	struct patch *next;
	const struct fi_ops_domain *table;
	union {
		struct fi_ops_domain ops;
		uintptr_t words[TABLE_WORDS];
	} real;
} *patches;

static const struct patch *patch_of(const struct fi_ops_domain *table)
{
	const struct patch *patch = patches;

	while (patch && patch->table != table)
		patch = patch->next;
	return patch;
}

static const struct fi_ops_domain *functions_of(const struct fid_domain *domain, const struct object *o)
{
	const struct patch *patch;

	lock();
	patch = patch_of(domain->ops);
	unlock();
	return patch ? &patch->real.ops : REAL(o, domain);
}

/* Begins a call, and returns the provider's own functions. */
static const struct fi_ops_domain *begin(struct call *call, struct fid_domain *domain, enum function function)
{
	struct object *o = object_find(&domain->fid);
	const struct fi_ops_domain *functions = functions_of(domain, o);

	call_begin(call, o, function);
	return functions;
}

static void take_promises(struct object *object, const struct fi_info *info)
{
	enum { ORDER_STRICT = 0x1ff }; /* FI_ORDER_STRICT, which later headers warn of */
	struct promises *p = &object->promises;

	p->entries_in_order = (info->tx_attr && info->tx_attr->comp_order & ORDER_STRICT ? FI_TRANSMIT : 0) |
			      (info->rx_attr && info->rx_attr->comp_order & ORDER_STRICT ? FI_RECV : 0);
	if (object->fid->fclass != FI_CLASS_DOMAIN || !info->domain_attr)
		return;
	p->domain = id_of(object);
	p->thread_safe = info->domain_attr->threading == FI_THREAD_SAFE;
	p->auto_progress = info->domain_attr->data_progress != FI_PROGRESS_MANUAL;
}

void take_info(struct object *object, const struct fi_info *info)
{
	struct log_open *open = &object->open;

	if (!info)
		return;
	take_promises(object, info);
	open->caps = info->caps;
	open->mode = info->mode;
	open->request = (uintptr_t)info->handle;
	if (info->addr_format)
		open->addr_format = info->addr_format;
	open->tx_order = open->rx_order = 0;
	take_tx_attr(open, info->tx_attr);
	take_rx_attr(open, info->rx_attr);
	if (info->ep_attr) {
		open->type = info->ep_attr->type;
		open->max_msg_size = info->ep_attr->max_msg_size;
		open->prefix_size = info->ep_attr->msg_prefix_size;
		open->max_raw = info->ep_attr->max_order_raw_size;
		open->max_war = info->ep_attr->max_order_war_size;
		open->max_waw = info->ep_attr->max_order_waw_size;
	}
	if (info->domain_attr) {
		open->cq_data_size = info->domain_attr->cq_data_size;
		open->resource_mgmt = info->domain_attr->resource_mgmt;
		open->mr_mode = (unsigned)info->domain_attr->mr_mode;
	}
}

static int end_endpoint(struct call *call, const struct fi_info *info, struct fid_ep **ep, int result)
{
	struct object *child = call->thread && result == 0 ? object_new(call->object, &(*ep)->fid, wrap_endpoint) : NULL;

	if (child)
		take_info(child, info);
	return object_end(call, child, result);
}

static int domain_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
	struct call call;

	return end_endpoint(&call, info, ep, begin(&call, domain, FN_ENDPOINT)->endpoint(domain, info, ep, context));
}

static int domain_endpoint2(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, uint64_t flags, void *context)
{
	struct call call;

	return end_endpoint(&call, info, ep, begin(&call, domain, FN_ENDPOINT)->endpoint2(domain, info, ep, flags, context));
}

static int domain_scalable_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
	struct call call;

	return end_endpoint(&call, info, ep, begin(&call, domain, FN_SCALABLE_EP)->scalable_ep(domain, info, ep, context));
}

static int domain_stx_ctx(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **stx, void *context)
{
	struct call call;
	int result = begin(&call, domain, FN_STX_CONTEXT)->stx_ctx(domain, attr, stx, context);
	struct object *child = call.thread && result == 0 ? object_new(call.object, &(*stx)->fid, NULL) : NULL;

	if (child)
		take_tx_attr(&child->open, attr);
	return object_end(&call, child, result);
}

static int domain_srx_ctx(struct fid_domain *domain, struct fi_rx_attr *attr, struct fid_ep **ep, void *context)
{
	struct call call;
	int result = begin(&call, domain, FN_SRX_CONTEXT)->srx_ctx(domain, attr, ep, context);
	struct object *child = call.thread && result == 0 ? object_new(call.object, &(*ep)->fid, wrap_endpoint) : NULL;

	if (child) {
		child->rx.queue = ANY_QUEUE;
		take_rx_attr(&child->open, attr);
	}
	return object_end(&call, child, result);
}

static int domain_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
	struct call call;
	int result = begin(&call, domain, FN_CQ_OPEN)->cq_open(domain, attr, cq, context);
	struct object *child = call.thread && result == 0 ? object_new(call.object, &(*cq)->fid, wrap_cq) : NULL;

	/* A provider that chooses a format writes it back, unless it is the least. */
	if (child)
		child->open.type = attr && attr->format ? attr->format : FI_CQ_FORMAT_CONTEXT;
	return object_end(&call, child, result);
}

static int domain_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av, void *context)
{
	struct call call;
	int result = begin(&call, domain, FN_AV_OPEN)->av_open(domain, attr, av, context);
	struct object *child = call.thread && result == 0 ? object_new(call.object, &(*av)->fid, wrap_av) : NULL;

	if (child) {
		child->open.type = attr ? attr->type : FI_AV_UNSPEC;
		child->open.rx_ctx_bits = attr ? (uint32_t)attr->rx_ctx_bits : 0;
	}
	return object_end(&call, child, result);
}

static int domain_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **cntr, void *context)
{
	struct call call;
	int result = begin(&call, domain, FN_CNTR_OPEN)->cntr_open(domain, attr, cntr, context);
	struct object *child = call.thread && result == 0 ? object_new(call.object, &(*cntr)->fid, wrap_counter) : NULL;

	if (child)
		child->open.type = attr ? attr->events : FI_CNTR_EVENTS_COMP;
	return object_end(&call, child, result);
}

static int domain_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **set)
{
	const struct object *o = object_find(&domain->fid);

	layer->waits_unseen(o);
	return functions_of(domain, o)->poll_open(domain, attr, set);
}

/* The kernel fails where a store would fault. */
static bool is_writable(void *table)
{
	struct iovec size_field = {table, sizeof(size_t)};

	return process_vm_writev(getpid(), &size_field, 1, &size_field, 1, 0) > 0;
}

/* Returns whether the table has the wrappers. Other threads may be using it. */
static bool patch_table(struct fi_ops_domain *table, const struct fi_ops_domain *wrappers)
{
	uintptr_t wrapped[TABLE_WORDS] = {0};
	struct patch *patch = NULL;
	bool patched;

	lock();
	if (!patch_of(table) && is_writable(table))
		patch = calloc(1, sizeof *patch);
	if (patch) {
		overlay_table(patch->real.words, table, &(struct fi_ops_domain){0}, sizeof *table);
		overlay_table(wrapped, table, wrappers, sizeof *wrappers);
		patch->table = table;
		patch->next = patches;
		patches = patch;
		for (size_t i = 0; i < TABLE_WORDS; i++)
			if (wrapped[i] != patch->real.words[i])
				STORE(((uintptr_t *)table)[i], wrapped[i]);
	}
	patched = patch_of(table) != NULL;
	unlock();
	return patched;
}

void wrap_domain(struct object *object)
{
	const struct fi_ops_domain ops = {
		.av_open = domain_av_open, .cq_open = domain_cq_open, .endpoint = domain_endpoint,
		.endpoint2 = domain_endpoint2, .scalable_ep = domain_scalable_ep, .cntr_open = domain_cntr_open,
		.stx_ctx = domain_stx_ctx, .srx_ctx = domain_srx_ctx, .poll_open = layer ? domain_poll_open : NULL};
	struct fid_domain *domain = (struct fid_domain *)object->fid;

	if (strcmp(object->provider, "tcp") != 0 || !patch_table(domain->ops, &ops))
		SWAP(object, domain, domain->ops, ops);
	wrap_registration(object);
}
