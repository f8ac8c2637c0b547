/* Collectives. Enough is logged to count them, and to know their entries. */
#include <rdma/fi_collective.h>

#include "hook.h"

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

void wrap_collectives(struct object *endpoint)
{
	static const struct fi_ops_collective collective = {
		.barrier = collective_barrier, .barrier2 = collective_barrier2, .broadcast = collective_broadcast,
		.alltoall = collective_alltoall, .allreduce = collective_allreduce, .allgather = collective_allgather,
		.reduce_scatter = collective_reduce_scatter, .reduce = collective_reduce,
		.scatter = collective_scatter, .gather = collective_gather};

	SWAP(endpoint, collective, ((struct fid_ep *)endpoint->fid)->collective, collective);
}
