/* RMA and atomics. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "hook.h"

#define ONE_RANGE(addr, len, key) .ranges = &(struct fi_rma_iov){addr, len, key}, .range_count = 1
#define ONE_RUN(buf, count) {&(struct fi_ioc){(void *)(buf), count}, 1}
#define ONE_ATOMIC(addr, count, key, type, function) \
	.ranges = &(struct fi_rma_ioc){addr, count, key}, .range_count = 1, .datatype = (type), .op = (function)
#define MSG_ATOMIC(msg)                                                                                              \
	.ranges = (msg)->rma_iov, .range_count = (msg)->rma_iov_count, .datatype = (msg)->datatype, .op = (msg)->op, \
	.operands = {(msg)->msg_iov, (msg)->iov_count}

static size_t total_len(const struct iovec *iov, size_t count)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += iov[i].iov_len;
	return total;
}

static size_t total_count(const struct fi_ioc *runs, size_t count)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += runs[i].count;
	return total;
}

static ssize_t rma_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr,
			uint64_t key, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_READ, .addr = peer, .context = context, ONE_BUFFER(buf, len), .desc = desc
	}, (struct remote_args){ONE_RANGE(addr, len, key)});

	return transfer_end(&post, REAL(o, rma)->read(ep, buf, len, desc, peer, addr, key, context));
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_READV, .addr = peer, .context = context, .iov = iov, .count = count, .descs = desc
	}, (struct remote_args){ONE_RANGE(addr, total_len(iov, count), key)});

	return transfer_end(&post, REAL(o, rma)->readv(ep, iov, desc, count, peer, addr, key, context));
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_READMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context, .iov = msg->msg_iov, .count = msg->iov_count, .descs = msg->desc
	}, (struct remote_args){.ranges = msg->rma_iov, .range_count = msg->rma_iov_count});

	return transfer_end(&post, REAL(o, rma)->readmsg(ep, msg, flags));
}

static ssize_t rma_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_WRITE, .addr = peer, .context = context, ONE_BUFFER(buf, len), .desc = desc
	}, (struct remote_args){ONE_RANGE(addr, len, key)});

	return transfer_end(&post, REAL(o, rma)->write(ep, buf, len, desc, peer, addr, key, context));
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
			  uint64_t addr, uint64_t key, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_WRITEV, .addr = peer, .context = context, .iov = iov, .count = count, .descs = desc
	}, (struct remote_args){ONE_RANGE(addr, total_len(iov, count), key)});

	return transfer_end(&post, REAL(o, rma)->writev(ep, iov, desc, count, peer, addr, key, context));
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_WRITEMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context, .iov = msg->msg_iov, .count = msg->iov_count, .descs = msg->desc
	}, (struct remote_args){.ranges = msg->rma_iov, .range_count = msg->rma_iov_count});

	return transfer_end(&post, REAL(o, rma)->writemsg(ep, msg, flags));
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_WRITEDATA, .flags = FI_REMOTE_CQ_DATA, .data = data, .addr = peer, .context = context,
		ONE_BUFFER(buf, len), .desc = desc
	}, (struct remote_args){ONE_RANGE(addr, len, key)});

	return transfer_end(&post, REAL(o, rma)->writedata(ep, buf, len, desc, data, peer, addr, key, context));
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer, uint64_t addr, uint64_t key)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_INJECT_WRITE, .from = INJECT_FLAGS, .addr = peer, ONE_BUFFER(buf, len)
	}, (struct remote_args){ONE_RANGE(addr, len, key)});

	return transfer_end(&post, REAL(o, rma)->inject(ep, buf, len, peer, addr, key));
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t peer,
			      uint64_t addr, uint64_t key)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_INJECT_WRITEDATA, .from = INJECT_FLAGS, .addr = peer, .flags = FI_REMOTE_CQ_DATA,
		.data = data, ONE_BUFFER(buf, len)
	}, (struct remote_args){ONE_RANGE(addr, len, key)});

	return transfer_end(&post, REAL(o, rma)->injectdata(ep, buf, len, data, peer, addr, key));
}

static ssize_t atomic_write(struct fid_ep *ep, const void *buf, size_t count, void *desc, fi_addr_t peer, uint64_t addr,
			    uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_ATOMIC, .addr = peer, .context = context, .desc = desc
	}, (struct remote_args){
		ONE_ATOMIC(addr, count, key, type, op), .operands = ONE_RUN(buf, count)});

	return transfer_end(&post, REAL(o, atomic)->write(ep, buf, count, desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count, fi_addr_t peer,
			     uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_ATOMICV, .addr = peer, .context = context, .descs = desc
	}, (struct remote_args){
		ONE_ATOMIC(addr, total_count(iov, count), key, type, op), .operands = {iov, count}});

	return transfer_end(&post, REAL(o, atomic)->writev(ep, iov, desc, count, peer, addr, key, type, op, context));
}

static ssize_t atomic_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_ATOMICMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context, .descs = msg->desc
	}, (struct remote_args){MSG_ATOMIC(msg)});

	return transfer_end(&post, REAL(o, atomic)->writemsg(ep, msg, flags));
}

static ssize_t atomic_inject(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer, uint64_t addr,
			     uint64_t key, enum fi_datatype type, enum fi_op op)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_INJECT_ATOMIC, .from = INJECT_FLAGS, .addr = peer
	}, (struct remote_args){
		ONE_ATOMIC(addr, count, key, type, op), .operands = ONE_RUN(buf, count)});

	return transfer_end(&post, REAL(o, atomic)->inject(ep, buf, count, peer, addr, key, type, op));
}

static ssize_t atomic_readwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type,
				enum fi_op op, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_FETCH_ATOMIC, .addr = peer, .context = context, .desc = result_desc
	}, (struct remote_args){
		ONE_ATOMIC(addr, count, key, type, op), .operands = ONE_RUN(buf, count),
		.results = ONE_RUN(result, count)});

	return transfer_end(&post, REAL(o, atomic)->readwrite(ep, buf, count, desc, result, result_desc, peer, addr, key,
							      type, op, context));
}

static ssize_t atomic_readwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
				 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_FETCH_ATOMICV, .addr = peer, .context = context, .descs = result_desc
	}, (struct remote_args){
		ONE_ATOMIC(addr, total_count(results, result_count), key, type, op), .operands = {iov, count},
		.results = {results, result_count}});

	return transfer_end(&post, REAL(o, atomic)->readwritev(ep, iov, desc, count, results, result_desc, result_count,
							       peer, addr, key, type, op, context));
}

static ssize_t atomic_readwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *results,
				   void **result_desc, size_t result_count, uint64_t flags)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_FETCH_ATOMICMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context, .descs = result_desc
	}, (struct remote_args){MSG_ATOMIC(msg), .results = {results, result_count}});

	return transfer_end(&post, REAL(o, atomic)->readwritemsg(ep, msg, results, result_desc, result_count, flags));
}

static ssize_t atomic_compwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc, const void *compare,
				void *compare_desc, void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
				uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_COMPARE_ATOMIC, .addr = peer, .context = context, .desc = result_desc
	}, (struct remote_args){
		ONE_ATOMIC(addr, count, key, type, op), .operands = ONE_RUN(buf, count),
		.compares = ONE_RUN(compare, count), .results = ONE_RUN(result, count)});

	return transfer_end(&post, REAL(o, atomic)->compwrite(ep, buf, count, desc, compare, compare_desc, result,
							      result_desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_compwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
				 const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
				 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_COMPARE_ATOMICV, .addr = peer, .context = context, .descs = result_desc
	}, (struct remote_args){
		ONE_ATOMIC(addr, total_count(iov, count), key, type, op), .operands = {iov, count},
		.compares = {compares, compare_count}, .results = {results, result_count}});

	return transfer_end(&post, REAL(o, atomic)->compwritev(ep, iov, desc, count, compares, compare_desc, compare_count,
							       results, result_desc, result_count, peer, addr, key, type,
							   op, context));
}

static ssize_t atomic_compwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, const struct fi_ioc *compares,
				   void **compare_desc, size_t compare_count, struct fi_ioc *results,
				   void **result_desc, size_t result_count, uint64_t flags)
{
	struct transfer post;
	struct object *o = transfer_begin(&post, ep, (struct post_args){
		.function = FN_COMPARE_ATOMICMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr,
		.data = msg->data, .context = msg->context, .descs = result_desc
	}, (struct remote_args){
		MSG_ATOMIC(msg), .compares = {compares, compare_count}, .results = {results, result_count}});

	return transfer_end(&post, REAL(o, atomic)->compwritemsg(ep, msg, compares, compare_desc, compare_count, results,
							         result_desc, result_count, flags));
}

void wrap_onesided(struct object *endpoint)
{
	static const struct fi_ops_rma rma = {
		.read = rma_read, .readv = rma_readv, .readmsg = rma_readmsg, .write = rma_write,
		.writev = rma_writev, .writemsg = rma_writemsg, .writedata = rma_writedata, .inject = rma_inject,
		.injectdata = rma_injectdata};
	static const struct fi_ops_atomic atomic = {
		.write = atomic_write, .writev = atomic_writev, .writemsg = atomic_writemsg, .inject = atomic_inject,
		.readwrite = atomic_readwrite, .readwritev = atomic_readwritev, .readwritemsg = atomic_readwritemsg,
		.compwrite = atomic_compwrite, .compwritev = atomic_compwritev, .compwritemsg = atomic_compwritemsg};
	struct fid_ep *ep = (struct fid_ep *)endpoint->fid;

	SWAP(endpoint, rma, ep->rma, rma);
	SWAP(endpoint, atomic, ep->atomic, atomic);
}
