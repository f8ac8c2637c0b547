/* Sends and receives, tagged and not. */
#include <rdma/fi_tagged.h>

#include "hook.h"

static ssize_t msg_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t addr, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_RECV, ONE_BUFFER(buf, len), .desc = desc, .addr = addr, .context = context});

	return post_end(&post, REAL(o, msg)->recv(ep, buf, len, desc, addr, context));
}

static ssize_t msg_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t addr,
			 void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_RECVV, .iov = iov, .count = count, .descs = desc, .addr = addr, .context = context});

	return post_end(&post, REAL(o, msg)->recvv(ep, iov, desc, count, addr, context));
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_RECVMSG, .from = OWN_FLAGS, .flags = flags, .iov = msg->msg_iov,
		.count = msg->iov_count, .descs = msg->desc, .addr = msg->addr, .context = msg->context});

	return post_end(&post, REAL(o, msg)->recvmsg(ep, msg, flags));
}

static ssize_t msg_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t addr, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_SEND, ONE_BUFFER(buf, len), .desc = desc, .addr = addr, .context = context});

	return post_end(&post, REAL(o, msg)->send(ep, buf, len, desc, addr, context));
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t addr,
			 void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_SENDV, .iov = iov, .count = count, .descs = desc, .addr = addr, .context = context});

	return post_end(&post, REAL(o, msg)->sendv(ep, iov, desc, count, addr, context));
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_SENDMSG, .from = OWN_FLAGS, .flags = flags, .iov = msg->msg_iov,
		.count = msg->iov_count, .descs = msg->desc, .addr = msg->addr, .data = msg->data, .context = msg->context});

	return post_end(&post, REAL(o, msg)->sendmsg(ep, msg, flags));
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t addr,
			    void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_SENDDATA, .flags = FI_REMOTE_CQ_DATA, ONE_BUFFER(buf, len), .desc = desc, .addr = addr, .data = data,
		.context = context});

	return post_end(&post, REAL(o, msg)->senddata(ep, buf, len, desc, data, addr, context));
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t addr)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_INJECT, .from = INJECT_FLAGS, ONE_BUFFER(buf, len), .addr = addr});

	return post_end(&post, REAL(o, msg)->inject(ep, buf, len, addr));
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t addr)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_INJECTDATA, .from = INJECT_FLAGS, .flags = FI_REMOTE_CQ_DATA, ONE_BUFFER(buf, len),
		.addr = addr, .data = data});

	return post_end(&post, REAL(o, msg)->injectdata(ep, buf, len, data, addr));
}

static ssize_t tagged_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t addr, uint64_t tag,
			   uint64_t ignore, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TRECV, ONE_BUFFER(buf, len), .desc = desc, .addr = addr, .tag = tag, .ignore = ignore,
		.context = context});

	return post_end(&post, REAL(o, tagged)->recv(ep, buf, len, desc, addr, tag, ignore, context));
}

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t addr,
			    uint64_t tag, uint64_t ignore, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TRECVV, .iov = iov, .count = count, .descs = desc, .addr = addr, .tag = tag, .ignore = ignore,
		.context = context});

	return post_end(&post, REAL(o, tagged)->recvv(ep, iov, desc, count, addr, tag, ignore, context));
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TRECVMSG, .from = OWN_FLAGS, .flags = flags, .iov = msg->msg_iov,
		.count = msg->iov_count, .descs = msg->desc, .addr = msg->addr, .tag = msg->tag, .ignore = msg->ignore,
		.context = msg->context});

	return post_end(&post, REAL(o, tagged)->recvmsg(ep, msg, flags));
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t addr, uint64_t tag,
			   void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TSEND, ONE_BUFFER(buf, len), .desc = desc, .addr = addr, .tag = tag, .context = context});

	return post_end(&post, REAL(o, tagged)->send(ep, buf, len, desc, addr, tag, context));
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count, fi_addr_t addr,
			    uint64_t tag, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TSENDV, .iov = iov, .count = count, .descs = desc, .addr = addr, .tag = tag, .context = context});

	return post_end(&post, REAL(o, tagged)->sendv(ep, iov, desc, count, addr, tag, context));
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TSENDMSG, .from = OWN_FLAGS, .flags = flags, .iov = msg->msg_iov,
		.count = msg->iov_count, .descs = msg->desc, .addr = msg->addr, .tag = msg->tag, .data = msg->data,
		.context = msg->context});

	return post_end(&post, REAL(o, tagged)->sendmsg(ep, msg, flags));
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data,
			       fi_addr_t addr, uint64_t tag, void *context)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TSENDDATA, .flags = FI_REMOTE_CQ_DATA, ONE_BUFFER(buf, len), .desc = desc, .addr = addr, .tag = tag,
		.data = data, .context = context});

	return post_end(&post, REAL(o, tagged)->senddata(ep, buf, len, desc, data, addr, tag, context));
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t addr, uint64_t tag)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TINJECT, .from = INJECT_FLAGS, ONE_BUFFER(buf, len), .addr = addr, .tag = tag});

	return post_end(&post, REAL(o, tagged)->inject(ep, buf, len, addr, tag));
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t addr,
				 uint64_t tag)
{
	struct post post;
	struct object *o = post_begin(&post, ep, &(struct post_args){
		.function = FN_TINJECTDATA, .from = INJECT_FLAGS, .flags = FI_REMOTE_CQ_DATA, ONE_BUFFER(buf, len),
		.addr = addr, .tag = tag, .data = data});

	return post_end(&post, REAL(o, tagged)->injectdata(ep, buf, len, data, addr, tag));
}

void wrap_messages(struct object *endpoint)
{
	static const struct fi_ops_msg msg = {
		.recv = msg_recv, .recvv = msg_recvv, .recvmsg = msg_recvmsg, .send = msg_send, .sendv = msg_sendv,
		.sendmsg = msg_sendmsg, .senddata = msg_senddata, .inject = msg_inject, .injectdata = msg_injectdata};
	static const struct fi_ops_tagged tagged = {
		.recv = tagged_recv, .recvv = tagged_recvv, .recvmsg = tagged_recvmsg, .send = tagged_send,
		.sendv = tagged_sendv, .sendmsg = tagged_sendmsg, .senddata = tagged_senddata,
		.inject = tagged_inject, .injectdata = tagged_injectdata};
	struct fid_ep *ep = (struct fid_ep *)endpoint->fid;

	SWAP(endpoint, msg, ep->msg, msg);
	SWAP(endpoint, tagged, ep->tagged, tagged);
}
