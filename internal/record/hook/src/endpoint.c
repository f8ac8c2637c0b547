/* What endpoints do besides posting: contexts, options, cancels, names and connections. */
#include <rdma/fi_cm.h>

#include "hook.h"

/* A context may be opened with attributes in which 0 stands for those of its parent. */
static void take(uint64_t *field, uint64_t value)
{
	if (value)
		*field = value;
}

void take_tx_attr(struct log_open *open, const struct fi_tx_attr *attr)
{
	if (!attr)
		return;
	open->tx_flags = attr->op_flags;
	take(&open->tx_order, attr->msg_order);
	take(&open->tx_size, attr->size);
	take(&open->inject_size, attr->inject_size);
}

void take_rx_attr(struct log_open *open, const struct fi_rx_attr *attr)
{
	if (!attr)
		return;
	open->rx_flags = attr->op_flags;
	take(&open->rx_order, attr->msg_order);
	take(&open->rx_size, attr->size);
}

static void log_name(const struct call *call, struct object *endpoint)
{
	const struct fi_ops_cm *cm = REAL(endpoint, cm);
	struct call question = call_aside(call, &(struct log_call){0}, endpoint, FN_GETNAME);
	char address[MAX_ADDRESS] = {0};
	size_t size = sizeof address;

	if (!cm || !cm->getname || cm->getname(endpoint->fid, address, &size) != 0 || size > sizeof address)
		return;
	note_name_size(size);
	log_address(&question, FI_ADDR_NOTAVAIL, 0, address, size);
}

void log_connected(const struct call *call, struct object *endpoint)
{
	const struct fi_ops_cm *cm = REAL(endpoint, cm);
	struct call question = call_aside(call, &(struct log_call){0}, endpoint, FN_GETPEER);
	char address[MAX_ADDRESS] = {0};
	size_t size = sizeof address;

	if (endpoint->fid->fclass != FI_CLASS_EP)
		return;
	log_name(call, endpoint);
	if (cm && cm->getpeer && cm->getpeer((struct fid_ep *)endpoint->fid, address, &size) == 0 && size <= sizeof address)
		log_address(&question, FI_ADDR_NOTAVAIL, 0, address, size);
}

static void log_enabled(const struct call *call)
{
	struct object *endpoint = call->object;
	struct call question = call_aside(call, &(struct log_call){0}, endpoint, FN_GETOPT);
	size_t class = endpoint->fid->fclass, least = 0, size = sizeof least;

	if ((class == FI_CLASS_EP || class == FI_CLASS_SEP) && endpoint->open.type != FI_EP_MSG)
		log_name(call, endpoint);
	if ((class == FI_CLASS_EP || class == FI_CLASS_RX_CTX) && endpoint->open.caps & FI_MULTI_RECV && !endpoint->shares_rx &&
	    REAL(endpoint, ep)->getopt(endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, &size) == 0)
		call_log(&question, MOVE, REC_OPTION, &(struct log_value){.value = least}, sizeof(struct log_value), NULL, 0);
}

static ssize_t ep_cancel(fid_t fid, void *context)
{
	struct object *o = object_of(fid);
	struct call call;
	ssize_t result;

	call_begin(&call, o, FN_CANCEL);
	result = REAL(o, ep)->cancel(fid, context);
	call_end_value(&call, REC_CANCEL, (uintptr_t)context, 0, result);
	return result;
}

static int ep_setopt(fid_t fid, int level, int name, const void *value, size_t size)
{
	struct object *o = object_of(fid);
	struct call call;
	int result;

	call_begin(&call, o, FN_SETOPT);
	result = REAL(o, ep)->setopt(fid, level, name, value, size);
	if (call.thread)
		object_wrap(o);
	if (result != 0 || level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV || size != sizeof(size_t))
		return call_end(&call, result);
	call_end_value(&call, REC_OPTION, *(const size_t *)value, 0, result);
	return result;
}

static int end_context(struct call *call, int index, const struct fi_tx_attr *tx, const struct fi_rx_attr *rx,
		       struct fid_ep **ep, int result)
{
	struct object *child = call->thread && result == 0 ? object_new(call->object, &(*ep)->fid, wrap_endpoint) : NULL;

	if (child) {
		child->open.index = (uint32_t)index;
		take_tx_attr(&child->open, tx);
		take_rx_attr(&child->open, rx);
	}
	return object_end(call, child, result);
}

static int ep_tx_ctx(struct fid_ep *sep, int index, struct fi_tx_attr *attr, struct fid_ep **ep, void *context)
{
	struct object *o = object_of(&sep->fid);
	struct call call;

	call_begin(&call, o, FN_TX_CONTEXT);
	return end_context(&call, index, attr, NULL, ep, REAL(o, ep)->tx_ctx(sep, index, attr, ep, context));
}

static int ep_rx_ctx(struct fid_ep *sep, int index, struct fi_rx_attr *attr, struct fid_ep **ep, void *context)
{
	struct object *o = object_of(&sep->fid);
	struct call call;

	call_begin(&call, o, FN_RX_CONTEXT);
	return end_context(&call, index, NULL, attr, ep, REAL(o, ep)->rx_ctx(sep, index, attr, ep, context));
}

/* A call that only asks for the size, or fails, tells nothing. */
static int end_address(struct call *call, const void *address, const size_t *size, int result)
{
	if (!call->thread)
		return result;
	call_returned(call, result);
	if (result == 0 && address) {
		note_name_size(*size);
		log_address(call, FI_ADDR_NOTAVAIL, 0, address, *size);
	}
	call_leave(call);
	return result;
}

static int cm_getname(fid_t fid, void *address, size_t *size)
{
	struct object *o = object_of(fid);
	size_t room = size ? *size : 0;
	struct call call;
	int result;

	call_begin(&call, o, FN_GETNAME);
	result = REAL(o, cm)->getname(fid, address, size);
	return end_address(&call, size && *size <= room ? address : NULL, size, result);
}

static int cm_listen(struct fid_pep *pep)
{
	struct object *o = object_of(&pep->fid);
	struct call call;
	int result;

	call_begin(&call, o, FN_LISTEN);
	result = REAL(o, cm)->listen(pep);
	if (call.thread && result == 0) {
		call_returned(&call, result);
		log_name(&call, o);
	}
	return call_end(&call, result);
}

static int cm_connect(struct fid_ep *ep, const void *address, const void *param, size_t size)
{
	struct object *o = object_of(&ep->fid);
	struct call call;
	int result;

	call_begin(&call, o, FN_CONNECT);
	result = REAL(o, cm)->connect(ep, address, param, size);
	if (!call.thread || result != 0)
		return call_end(&call, result);
	call_returned(&call, result);
	object_wrap(o);
	log_address(&call, FI_ADDR_NOTAVAIL, 0, address, address ? address_size(o->open.addr_format, address) : 0);
	call_leave(&call);
	return result;
}

static int cm_accept(struct fid_ep *ep, const void *param, size_t size)
{
	struct object *o = object_of(&ep->fid);
	struct call call;
	int result;

	call_begin(&call, o, FN_ACCEPT);
	result = REAL(o, cm)->accept(ep, param, size);
	if (call.thread)
		object_wrap(o);
	return call_end(&call, result);
}

static int cm_reject(struct fid_pep *pep, fid_t handle, const void *param, size_t size)
{
	struct object *o = object_of(&pep->fid);
	struct call call;

	call_begin(&call, o, FN_REJECT);
	return call_end(&call, REAL(o, cm)->reject(pep, handle, param, size));
}

static int cm_shutdown(struct fid_ep *ep, uint64_t flags)
{
	struct object *o = object_of(&ep->fid);
	struct call call;

	call_begin(&call, o, FN_SHUTDOWN);
	return call_end(&call, REAL(o, cm)->shutdown(ep, flags));
}

static int cm_join(struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **mc, void *context)
{
	struct object *o = object_of(&ep->fid);
	struct call call;

	call_begin(&call, o, FN_JOIN);
	return call_end(&call, REAL(o, cm)->join(ep, address, flags, mc, context));
}

/* Every kind of endpoint begins like a passive one. */
void wrap_passive_endpoint(struct object *object)
{
	static const struct fi_ops_ep ops = {.cancel = ep_cancel, .setopt = ep_setopt, .tx_ctx = ep_tx_ctx, .rx_ctx = ep_rx_ctx};
	static const struct fi_ops_cm cm = {
		.getname = cm_getname, .connect = cm_connect, .listen = cm_listen, .accept = cm_accept,
		.reject = cm_reject, .shutdown = cm_shutdown, .join = cm_join};
	struct fid_pep *pep = (struct fid_pep *)object->fid;

	object->enabled = log_enabled;
	SWAP(object, ep, pep->ops, ops);
	SWAP(object, cm, pep->cm, cm);
}

void wrap_endpoint(struct object *object)
{
	wrap_passive_endpoint(object);
	wrap_messages(object);
	wrap_onesided(object);
	wrap_collectives(object);
}
