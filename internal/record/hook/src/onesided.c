/* RMA, atomics and collectives. Enough is logged to count them, and to know their entries. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>

#include "hook.h"

static ssize_t rma_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr,
			uint64_t key, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_READ, .addr = peer, .context = context});

	return post_end(&post, REAL(o, rma)->read(ep, buf, len, desc, peer, addr, key, context));
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_READV, .addr = peer, .context = context});

	return post_end(&post, REAL(o, rma)->readv(ep, iov, desc, count, peer, addr, key, context));
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_READMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context});

	return post_end(&post, REAL(o, rma)->readmsg(ep, msg, flags));
}

static ssize_t rma_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_WRITE, .addr = peer, .context = context});

	return post_end(&post, REAL(o, rma)->write(ep, buf, len, desc, peer, addr, key, context));
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
			  uint64_t addr, uint64_t key, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_WRITEV, .addr = peer, .context = context});

	return post_end(&post, REAL(o, rma)->writev(ep, iov, desc, count, peer, addr, key, context));
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_WRITEMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context});

	return post_end(&post, REAL(o, rma)->writemsg(ep, msg, flags));
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_WRITEDATA, .flags = FI_REMOTE_CQ_DATA, .data = data, .addr = peer, .context = context});

	return post_end(&post, REAL(o, rma)->writedata(ep, buf, len, desc, data, peer, addr, key, context));
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer, uint64_t addr, uint64_t key)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_INJECT_WRITE, .from = INJECT_FLAGS, .addr = peer});

	return post_end(&post, REAL(o, rma)->inject(ep, buf, len, peer, addr, key));
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t peer,
			      uint64_t addr, uint64_t key)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_INJECT_WRITEDATA, .from = INJECT_FLAGS, .addr = peer, .flags = FI_REMOTE_CQ_DATA,
		.data = data});

	return post_end(&post, REAL(o, rma)->injectdata(ep, buf, len, data, peer, addr, key));
}

static ssize_t atomic_write(struct fid_ep *ep, const void *buf, size_t count, void *desc, fi_addr_t peer, uint64_t addr,
			    uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_ATOMIC, .addr = peer, .context = context});

	return post_end(&post, REAL(o, atomic)->write(ep, buf, count, desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count, fi_addr_t peer,
			     uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_ATOMICV, .addr = peer, .context = context});

	return post_end(&post, REAL(o, atomic)->writev(ep, iov, desc, count, peer, addr, key, type, op, context));
}

static ssize_t atomic_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_ATOMICMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr, .data = msg->data,
		.context = msg->context});

	return post_end(&post, REAL(o, atomic)->writemsg(ep, msg, flags));
}

static ssize_t atomic_inject(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer, uint64_t addr,
			     uint64_t key, enum fi_datatype type, enum fi_op op)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_INJECT_ATOMIC, .from = INJECT_FLAGS, .addr = peer});

	return post_end(&post, REAL(o, atomic)->inject(ep, buf, count, peer, addr, key, type, op));
}

static ssize_t atomic_readwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type,
				enum fi_op op, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_FETCH_ATOMIC, .addr = peer, .context = context});

	return post_end(&post, REAL(o, atomic)->readwrite(ep, buf, count, desc, result, result_desc, peer, addr, key,
							  type, op, context));
}

static ssize_t atomic_readwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
				 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_FETCH_ATOMICV, .addr = peer, .context = context});

	return post_end(&post, REAL(o, atomic)->readwritev(ep, iov, desc, count, results, result_desc, result_count,
							   peer, addr, key, type, op, context));
}

static ssize_t atomic_readwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *results,
				   void **result_desc, size_t result_count, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_FETCH_ATOMICMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr,
		.data = msg->data, .context = msg->context});

	return post_end(&post, REAL(o, atomic)->readwritemsg(ep, msg, results, result_desc, result_count, flags));
}

static ssize_t atomic_compwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc, const void *compare,
				void *compare_desc, void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
				uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_COMPARE_ATOMIC, .addr = peer, .context = context});

	return post_end(&post, REAL(o, atomic)->compwrite(ep, buf, count, desc, compare, compare_desc, result,
							  result_desc, peer, addr, key, type, op, context));
}

static ssize_t atomic_compwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
				 const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
				 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_COMPARE_ATOMICV, .addr = peer, .context = context});

	return post_end(&post, REAL(o, atomic)->compwritev(ep, iov, desc, count, compares, compare_desc, compare_count,
							   results, result_desc, result_count, peer, addr, key, type,
							   op, context));
}

static ssize_t atomic_compwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, const struct fi_ioc *compares,
				   void **compare_desc, size_t compare_count, struct fi_ioc *results,
				   void **result_desc, size_t result_count, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_COMPARE_ATOMICMSG, .from = OWN_FLAGS, .flags = flags, .addr = msg->addr,
		.data = msg->data, .context = msg->context});

	return post_end(&post, REAL(o, atomic)->compwritemsg(ep, msg, compares, compare_desc, compare_count, results,
							     result_desc, result_count, flags));
}

static ssize_t collective_barrier(struct fid_ep *ep, fi_addr_t group, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_BARRIER, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->barrier(ep, group, context));
}

static ssize_t collective_barrier2(struct fid_ep *ep, fi_addr_t group, uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_BARRIER2, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->barrier2(ep, group, flags, context));
}

static ssize_t collective_broadcast(struct fid_ep *ep, void *buf, size_t count, void *desc, fi_addr_t group,
				    fi_addr_t root, enum fi_datatype type, uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_BROADCAST, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->broadcast(ep, buf, count, desc, group, root, type, flags, context));
}

static ssize_t collective_alltoall(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				   void *result_desc, fi_addr_t group, enum fi_datatype type, uint64_t flags,
				   void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_ALLTOALL, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->alltoall(ep, buf, count, desc, result, result_desc, group, type,
							     flags, context));
}

static ssize_t collective_allreduce(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				    void *result_desc, fi_addr_t group, enum fi_datatype type, enum fi_op op,
				    uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_ALLREDUCE, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->allreduce(ep, buf, count, desc, result, result_desc, group, type,
							      op, flags, context));
}

static ssize_t collective_allgather(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				    void *result_desc, fi_addr_t group, enum fi_datatype type, uint64_t flags,
				    void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_ALLGATHER, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->allgather(ep, buf, count, desc, result, result_desc, group, type,
							      flags, context));
}

static ssize_t collective_reduce_scatter(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
					 void *result_desc, fi_addr_t group, enum fi_datatype type, enum fi_op op,
					 uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_REDUCE_SCATTER, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->reduce_scatter(ep, buf, count, desc, result, result_desc, group,
								   type, op, flags, context));
}

static ssize_t collective_reduce(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				 void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype type,
				 enum fi_op op, uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_REDUCE, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->reduce(ep, buf, count, desc, result, result_desc, group, root, type,
							   op, flags, context));
}

static ssize_t collective_scatter(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				  void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype type,
				  uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_SCATTER, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->scatter(ep, buf, count, desc, result, result_desc, group, root,
							    type, flags, context));
}

static ssize_t collective_gather(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result,
				 void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype type,
				 uint64_t flags, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_GATHER, .flags = flags, .addr = group, .context = context});

	return post_end(&post, REAL(o, collective)->gather(ep, buf, count, desc, result, result_desc, group, root, type,
							   flags, context));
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
	static const struct fi_ops_collective collective = {
		.barrier = collective_barrier, .barrier2 = collective_barrier2, .broadcast = collective_broadcast,
		.alltoall = collective_alltoall, .allreduce = collective_allreduce, .allgather = collective_allgather,
		.reduce_scatter = collective_reduce_scatter, .reduce = collective_reduce,
		.scatter = collective_scatter, .gather = collective_gather};
	struct fid_ep *ep = (struct fid_ep *)endpoint->fid;

	SWAP(endpoint, rma, ep->rma, rma);
	SWAP(endpoint, atomic, ep->atomic, atomic);
	SWAP(endpoint, collective, ep->collective, collective);
}
