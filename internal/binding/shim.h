// What cgo cannot do for itself: build the structures that hold pointers to one
// another on the C stack, and reach members of unions and macros.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// The oldest interface that is tested. Later libraries keep it.
#define SHIM_API FI_VERSION(1, 17)

// What a provider may use for as long as a post lasts: the context as scratch
// space under FI_CONTEXT2, and the arrays under FI_ASYNC_IOV.
struct shim_slot {
	struct fi_context2 context;
	struct iovec iov;
	void *desc;
	struct fi_rma_iov range;
	struct fi_rma_ioc word;
	struct fi_ioc operand, compare, old;
};

// The buffer is pinned, and a number here so that cgo does not search the object around it.
struct shim_post {
	uintptr_t buf;
	size_t len;
	struct fid_mr *mr;
	struct shim_slot *slot;
	fi_addr_t peer;
	uint64_t tag, ignore, flags, data, key, addr;
	bool tagged, no_context, fetch, compare;
};

// shim_fill describes the buffer in the slot, and returns the operation context.
static inline void *shim_fill(struct shim_post p)
{
	p.slot->iov = (struct iovec){(void *)p.buf, p.len};
	p.slot->desc = p.mr ? fi_mr_desc(p.mr) : NULL;
	return p.no_context ? NULL : &p.slot->context;
}

static inline ssize_t shim_send(struct fid_ep *ep, struct shim_post p)
{
	void *context = shim_fill(p);
	struct fi_msg plain = {&p.slot->iov, &p.slot->desc, 1, p.peer, context, p.data};
	struct fi_msg_tagged tagged = {&p.slot->iov, &p.slot->desc, 1, p.peer, p.tag, 0, context, p.data};

	return p.tagged ? fi_tsendmsg(ep, &tagged, p.flags) : fi_sendmsg(ep, &plain, p.flags);
}

static inline ssize_t shim_inject(struct fid_ep *ep, struct shim_post p)
{
	void *buf = (void *)p.buf;

	if (p.flags & FI_REMOTE_CQ_DATA)
		return p.tagged ? fi_tinjectdata(ep, buf, p.len, p.data, p.peer, p.tag) : fi_injectdata(ep, buf, p.len, p.data, p.peer);
	return p.tagged ? fi_tinject(ep, buf, p.len, p.peer, p.tag) : fi_inject(ep, buf, p.len, p.peer);
}

static inline ssize_t shim_recv(struct fid_ep *ep, struct shim_post p)
{
	void *context = shim_fill(p);
	struct fi_msg plain = {&p.slot->iov, &p.slot->desc, 1, p.peer, context, 0};
	struct fi_msg_tagged tagged = {&p.slot->iov, &p.slot->desc, 1, p.peer, p.tag, p.ignore, context, 0};

	return p.tagged ? fi_trecvmsg(ep, &tagged, p.flags) : fi_recvmsg(ep, &plain, p.flags);
}

static inline ssize_t shim_rma(struct fid_ep *ep, struct shim_post p, bool write)
{
	struct fi_msg_rma msg = {&p.slot->iov, &p.slot->desc, 1, p.peer, &p.slot->range, 1, shim_fill(p), p.data};

	p.slot->range = (struct fi_rma_iov){p.addr, p.len, p.key};
	return write ? fi_writemsg(ep, &msg, p.flags) : fi_readmsg(ep, &msg, p.flags);
}

static inline ssize_t shim_inject_write(struct fid_ep *ep, struct shim_post p)
{
	void *buf = (void *)p.buf;

	if (p.flags & FI_REMOTE_CQ_DATA)
		return fi_inject_writedata(ep, buf, p.len, p.data, p.peer, p.addr, p.key);
	return fi_inject_write(ep, buf, p.len, p.peer, p.addr, p.key);
}

// The buffer holds three words: the operand, the value to compare with, and room for the old value.
static inline ssize_t shim_atomic(struct fid_ep *ep, struct shim_post p)
{
	struct shim_slot *s = p.slot;
	uint64_t *words = (uint64_t *)p.buf;
	struct fi_msg_atomic msg = {&s->operand, &s->desc, 1, p.peer, &s->word, 1, FI_UINT64, p.compare ? FI_CSWAP : FI_SUM, shim_fill(p), 0};

	s->word = (struct fi_rma_ioc){p.addr, 1, p.key};
	s->operand = (struct fi_ioc){&words[0], 1};
	s->compare = (struct fi_ioc){&words[1], 1};
	s->old = (struct fi_ioc){&words[2], 1};
	if (p.compare)
		return fi_compare_atomicmsg(ep, &msg, &s->compare, &s->desc, 1, &s->old, &s->desc, 1, p.flags);
	return p.fetch ? fi_fetch_atomicmsg(ep, &msg, &s->old, &s->desc, 1, p.flags) : fi_atomicmsg(ep, &msg, p.flags);
}

static inline int shim_register(struct fid_domain *domain, uintptr_t buf, size_t len, uint64_t access, uint64_t key,
				struct fid_mr **mr)
{
	return fi_mr_reg(domain, (void *)buf, len, access, 0, key, 0, mr, NULL);
}

// A completion of either sort. Its pointers are numbers here, since Go must not
// hold as a pointer whatever a faulty provider left in them.
struct shim_entry {
	uintptr_t context, buf;
	uint64_t flags, tag, data;
	size_t len, olen;
	fi_addr_t source;
	int err, failed;
};

// shim_read reads up to count completions, or else one error. It waits for timeout
// milliseconds, or for ever if that is negative.
static inline ssize_t shim_read(struct fid_cq *cq, struct shim_entry *out, size_t count, int timeout)
{
	struct fi_cq_tagged_entry good[count];
	fi_addr_t source[count];
	struct fi_cq_err_entry bad = {0};
	ssize_t n;

	memset(good, 0, sizeof good);
	for (size_t i = 0; i < count; i++)
		source[i] = FI_ADDR_NOTAVAIL;
	n = timeout ? fi_cq_sreadfrom(cq, good, count, source, NULL, timeout) : fi_cq_readfrom(cq, good, count, source);
	for (ssize_t i = 0; i < n; i++)
		out[i] = (struct shim_entry){(uintptr_t)good[i].op_context, (uintptr_t)good[i].buf,
			good[i].flags, good[i].tag, good[i].data, good[i].len, 0, source[i], 0, 0};
	if (n != -FI_EAVAIL)
		return n;

	// An error's src_addr came with 1.20, and providers leave junk in it.
	n = fi_cq_readerr(cq, &bad, 0);
	out[0] = (struct shim_entry){(uintptr_t)bad.op_context, (uintptr_t)bad.buf,
		bad.flags, bad.tag, bad.data, bad.len, bad.olen, FI_ADDR_NOTAVAIL, bad.err, 1};
	return n;
}

// shim_event reads one connection event. For an error event it gives -FI_EAVAIL and sets err.
static inline ssize_t shim_event(struct fid_eq *eq, uint32_t *event, struct fi_info **info, int *err)
{
	struct fi_eq_cm_entry entry = {0};
	struct fi_eq_err_entry bad = {0};
	ssize_t n = fi_eq_read(eq, event, &entry, sizeof entry, 0);

	if (n == -FI_EAVAIL) {
		n = fi_eq_readerr(eq, &bad, 0);
		*err = bad.err;
		return n < 0 ? n : -FI_EAVAIL;
	}
	if (n >= 0 && *event == FI_CONNREQ)
		*info = entry.info;
	return n;
}

static inline ssize_t shim_tx_left(struct fid_ep *ep)
{
	return ep->ops->tx_size_left ? fi_tx_size_left(ep) : -FI_ENOSYS;
}

static inline ssize_t shim_rx_left(struct fid_ep *ep)
{
	return ep->ops->rx_size_left ? fi_rx_size_left(ep) : -FI_ENOSYS;
}
