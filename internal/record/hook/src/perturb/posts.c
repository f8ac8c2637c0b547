/* Every function that posts, on its way to the gate, and each send and put on its way from there to the provider. */
#include "perturb.h"

/* These name the parameters of the function that uses them. */
#define TRANSMIT(...) gate_transmit(ep, (struct transmit){__VA_ARGS__})
#define SINGLE ONE_BUFFER(buf, len), .desc = desc, .addr = peer, .context = context
#define VECTOR .iov = iov, .count = count, .descs = desc, .addr = peer, .context = context
#define INJECTED .from = INJECT_FLAGS, ONE_BUFFER(buf, len), .addr = peer
#define MESSAGE                                                                                               \
	.from = OWN_FLAGS, .flags = flags, .iov = msg->msg_iov, .count = msg->iov_count, .descs = msg->desc, \
	.addr = msg->addr, .data = msg->data, .context = msg->context
#define DATA .flags = FI_REMOTE_CQ_DATA, .data = data
#define RANGE .ranges = &(struct fi_rma_iov){.addr = addr, .key = key}, .range_count = 1
#define ONE_IOV(buf, len) (&(struct iovec){buf, len})
#define RECEIVE(...) gate_receive(&gate, o, __VA_ARGS__)
#define FETCH(...) gate_fetch(&gate, o, __VA_ARGS__)
#define GATED(admit, table, function)                                                \
	({                                                                           \
		struct object *o = object_of(&ep->fid);                              \
		struct gate gate;                                                    \
		ssize_t refusal = (admit);                                           \
		gate_close(&gate, refusal ? refusal : PROVIDER(o, table)->function); \
	})

static ssize_t msg_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer, void *context)
{
	return GATED(RECEIVE(ONE_IOV(buf, len), 1, 0), msg, recv(ep, buf, len, desc, peer, context));
}

static ssize_t msg_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer, void *context)
{
	return GATED(RECEIVE(iov, count, 0), msg, recvv(ep, iov, desc, count, peer, context));
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return GATED(RECEIVE(msg->msg_iov, msg->iov_count, flags), msg, recvmsg(ep, msg, flags));
}

static ssize_t msg_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer, void *context)
{
	return TRANSMIT(.args = {.function = FN_SEND, SINGLE});
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer, void *context)
{
	return TRANSMIT(.args = {.function = FN_SENDV, VECTOR});
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return TRANSMIT(.args = {.function = FN_SENDMSG, MESSAGE});
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t peer,
			    void *context)
{
	return TRANSMIT(.args = {.function = FN_SENDDATA, SINGLE, DATA});
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer)
{
	return TRANSMIT(.args = {.function = FN_INJECT, INJECTED});
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t peer)
{
	return TRANSMIT(.args = {.function = FN_INJECTDATA, INJECTED, DATA});
}

static ssize_t tagged_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t tag, uint64_t ignore,
			   void *context)
{
	return GATED(RECEIVE(ONE_IOV(buf, len), 1, 0), tagged, recv(ep, buf, len, desc, peer, tag, ignore, context));
}

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
			    uint64_t tag, uint64_t ignore, void *context)
{
	return GATED(RECEIVE(iov, count, 0), tagged, recvv(ep, iov, desc, count, peer, tag, ignore, context));
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return GATED(RECEIVE(msg->msg_iov, msg->iov_count, flags), tagged, recvmsg(ep, msg, flags));
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t tag,
			   void *context)
{
	return TRANSMIT(.args = {.function = FN_TSEND, SINGLE, .tag = tag});
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
			    uint64_t tag, void *context)
{
	return TRANSMIT(.args = {.function = FN_TSENDV, VECTOR, .tag = tag});
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return TRANSMIT(.args = {.function = FN_TSENDMSG, MESSAGE, .tag = msg->tag});
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t peer,
			       uint64_t tag, void *context)
{
	return TRANSMIT(.args = {.function = FN_TSENDDATA, SINGLE, DATA, .tag = tag});
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer, uint64_t tag)
{
	return TRANSMIT(.args = {.function = FN_TINJECT, INJECTED, .tag = tag});
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t peer, uint64_t tag)
{
	return TRANSMIT(.args = {.function = FN_TINJECTDATA, INJECTED, DATA, .tag = tag});
}

static ssize_t rma_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr, uint64_t key,
			void *context)
{
	return GATED(FETCH(KIND_READ, peer, 0), rma, read(ep, buf, len, desc, peer, addr, key, context));
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	return GATED(FETCH(KIND_READ, peer, 0), rma, readv(ep, iov, desc, count, peer, addr, key, context));
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return GATED(FETCH(KIND_READ, msg->addr, flags), rma, readmsg(ep, msg, flags));
}

static ssize_t rma_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	return TRANSMIT(.args = {.function = FN_WRITE, SINGLE}, RANGE);
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer, uint64_t addr,
			  uint64_t key, void *context)
{
	return TRANSMIT(.args = {.function = FN_WRITEV, VECTOR}, RANGE);
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return TRANSMIT(.args = {.function = FN_WRITEMSG, MESSAGE}, .ranges = msg->rma_iov, .range_count = msg->rma_iov_count);
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	return TRANSMIT(.args = {.function = FN_WRITEDATA, SINGLE, DATA}, RANGE);
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer, uint64_t addr, uint64_t key)
{
	return TRANSMIT(.args = {.function = FN_INJECT_WRITE, INJECTED}, RANGE);
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t peer, uint64_t addr,
			      uint64_t key)
{
	return TRANSMIT(.args = {.function = FN_INJECT_WRITEDATA, INJECTED, DATA}, RANGE);
}

static ssize_t atomic_inject(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer, uint64_t addr, uint64_t key,
			     enum fi_datatype type, enum fi_op op)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic, inject(ep, buf, count, peer, addr, key, type, op));
}

static ssize_t atomic_write(struct fid_ep *ep, const void *buf, size_t count, void *desc, fi_addr_t peer, uint64_t addr,
			    uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic, write(ep, buf, count, desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count, fi_addr_t peer,
			     uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic, writev(ep, iov, desc, count, peer, addr, key, type, op, context));
}

static ssize_t atomic_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return GATED(FETCH(KIND_ATOMIC, msg->addr, flags), atomic, writemsg(ep, msg, flags));
}

static ssize_t atomic_readwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result, void *result_desc,
				fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op,
				void *context)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic,
		     readwrite(ep, buf, count, desc, result, result_desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_readwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
				 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic,
		     readwritev(ep, iov, desc, count, results, result_desc, result_count, peer, addr, key, type, op, context));
}

static ssize_t atomic_readwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *results,
				   void **result_desc, size_t result_count, uint64_t flags)
{
	return GATED(FETCH(KIND_ATOMIC, msg->addr, flags), atomic,
		     readwritemsg(ep, msg, results, result_desc, result_count, flags));
}

static ssize_t atomic_compwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc, const void *compare,
				void *compare_desc, void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
				uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic,
		     compwrite(ep, buf, count, desc, compare, compare_desc, result, result_desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_compwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
				 const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
				 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return GATED(FETCH(KIND_ATOMIC, peer, 0), atomic,
		     compwritev(ep, iov, desc, count, compares, compare_desc, compare_count, results, result_desc, result_count, peer, addr, key, type, op, context));
}

static ssize_t atomic_compwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, const struct fi_ioc *compares,
				   void **compare_desc, size_t compare_count, struct fi_ioc *results, void **result_desc,
				   size_t result_count, uint64_t flags)
{
	return GATED(FETCH(KIND_ATOMIC, msg->addr, flags), atomic,
		     compwritemsg(ep, msg, compares, compare_desc, compare_count, results, result_desc, result_count, flags));
}

const struct fi_ops_msg perturbed_msg = {
	.recv = msg_recv, .recvv = msg_recvv, .recvmsg = msg_recvmsg, .send = msg_send, .sendv = msg_sendv,
	.sendmsg = msg_sendmsg, .senddata = msg_senddata, .inject = msg_inject, .injectdata = msg_injectdata};

const struct fi_ops_tagged perturbed_tagged = {
	.recv = tagged_recv, .recvv = tagged_recvv, .recvmsg = tagged_recvmsg, .send = tagged_send, .sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg, .senddata = tagged_senddata, .inject = tagged_inject, .injectdata = tagged_injectdata};

const struct fi_ops_rma perturbed_rma = {
	.read = rma_read, .readv = rma_readv, .readmsg = rma_readmsg, .write = rma_write, .writev = rma_writev,
	.writemsg = rma_writemsg, .writedata = rma_writedata, .inject = rma_inject, .injectdata = rma_injectdata};

const struct fi_ops_atomic perturbed_atomic = {
	.inject = atomic_inject, .write = atomic_write, .writev = atomic_writev, .writemsg = atomic_writemsg,
	.readwrite = atomic_readwrite, .readwritev = atomic_readwritev, .readwritemsg = atomic_readwritemsg,
	.compwrite = atomic_compwrite, .compwritev = atomic_compwritev, .compwritemsg = atomic_compwritemsg};

ssize_t pass_on(const struct object *endpoint, const struct transmit *t)
{
	const struct fi_ops_msg *msg = PROVIDER(endpoint, msg);
	const struct fi_ops_tagged *tagged = PROVIDER(endpoint, tagged);
	const struct fi_ops_rma *rma = PROVIDER(endpoint, rma);
	struct fid_ep *ep = (struct fid_ep *)endpoint->fid;
	const struct post_args *a = &t->args;
	const void *buf = a->count ? a->iov->iov_base : NULL;
	size_t len = a->count ? a->iov->iov_len : 0;
	struct fi_rma_iov at = t->range_count ? *t->ranges : (struct fi_rma_iov){0};
	/* The post that was to follow may be refused or held back, and the provider would wait for it. */
	uint64_t flags = a->flags & ~FI_MORE;

	switch (a->function) {
	case FN_SEND:
		return msg->send(ep, buf, len, a->desc, a->addr, a->context);
	case FN_SENDV:
		return msg->sendv(ep, a->iov, a->descs, a->count, a->addr, a->context);
	case FN_SENDMSG:
		return msg->sendmsg(ep, &(struct fi_msg){a->iov, a->descs, a->count, a->addr, a->context, a->data}, flags);
	case FN_SENDDATA:
		return msg->senddata(ep, buf, len, a->desc, a->data, a->addr, a->context);
	case FN_INJECT:
		return msg->inject(ep, buf, len, a->addr);
	case FN_INJECTDATA:
		return msg->injectdata(ep, buf, len, a->data, a->addr);
	case FN_TSEND:
		return tagged->send(ep, buf, len, a->desc, a->addr, a->tag, a->context);
	case FN_TSENDV:
		return tagged->sendv(ep, a->iov, a->descs, a->count, a->addr, a->tag, a->context);
	case FN_TSENDMSG:
		return tagged->sendmsg(
			ep, &(struct fi_msg_tagged){a->iov, a->descs, a->count, a->addr, a->tag, 0, a->context, a->data}, flags);
	case FN_TSENDDATA:
		return tagged->senddata(ep, buf, len, a->desc, a->data, a->addr, a->tag, a->context);
	case FN_TINJECT:
		return tagged->inject(ep, buf, len, a->addr, a->tag);
	case FN_TINJECTDATA:
		return tagged->injectdata(ep, buf, len, a->data, a->addr, a->tag);
	case FN_WRITE:
		return rma->write(ep, buf, len, a->desc, a->addr, at.addr, at.key, a->context);
	case FN_WRITEV:
		return rma->writev(ep, a->iov, a->descs, a->count, a->addr, at.addr, at.key, a->context);
	case FN_WRITEMSG:
		return rma->writemsg(
			ep, &(struct fi_msg_rma){a->iov, a->descs, a->count, a->addr, t->ranges, t->range_count, a->context, a->data},
			flags);
	case FN_WRITEDATA:
		return rma->writedata(ep, buf, len, a->desc, a->data, a->addr, at.addr, at.key, a->context);
	case FN_INJECT_WRITE:
		return rma->inject(ep, buf, len, a->addr, at.addr, at.key);
	case FN_INJECT_WRITEDATA:
		return rma->injectdata(ep, buf, len, a->data, a->addr, at.addr, at.key);
	default:
		return -FI_ENOSYS;
	}
}
