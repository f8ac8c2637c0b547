// What cgo cannot do for itself: build the structures that hold pointers to one
// another on the C stack, and reach members of unions and macros.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// The oldest interface that is tested. Later libraries keep it.
#define SHIM_API FI_VERSION(1, 17)

struct shim_post {
	void *buf;
	size_t len;
	fi_addr_t peer;
	void *context;
	uint64_t tag, ignore, flags;
	int tagged;
};

static inline ssize_t shim_send(struct fid_ep *ep, struct shim_post p)
{
	struct iovec iov = {p.buf, p.len};
	void *desc = NULL;
	struct fi_msg plain = {&iov, &desc, 1, p.peer, p.context, 0};
	struct fi_msg_tagged tagged = {&iov, &desc, 1, p.peer, p.tag, 0, p.context, 0};

	return p.tagged ? fi_tsendmsg(ep, &tagged, p.flags) : fi_sendmsg(ep, &plain, p.flags);
}

static inline ssize_t shim_inject(struct fid_ep *ep, struct shim_post p)
{
	return p.tagged ? fi_tinject(ep, p.buf, p.len, p.peer, p.tag) : fi_inject(ep, p.buf, p.len, p.peer);
}

static inline ssize_t shim_recv(struct fid_ep *ep, struct shim_post p)
{
	struct iovec iov = {p.buf, p.len};
	void *desc = NULL;
	struct fi_msg plain = {&iov, &desc, 1, p.peer, p.context, 0};
	struct fi_msg_tagged tagged = {&iov, &desc, 1, p.peer, p.tag, p.ignore, p.context, 0};

	return p.tagged ? fi_trecvmsg(ep, &tagged, p.flags) : fi_recvmsg(ep, &plain, p.flags);
}

// A completion of either sort. Its pointers are numbers here, since Go must not
// hold as a pointer whatever a faulty provider left in them.
struct shim_entry {
	uintptr_t context, buf;
	uint64_t flags, tag;
	size_t len, olen;
	fi_addr_t source;
	int err, failed;
};

// shim_read reads up to count completions, or else one error. It waits if block is set.
static inline ssize_t shim_read(struct fid_cq *cq, struct shim_entry *out, size_t count, bool block)
{
	struct fi_cq_tagged_entry good[count];
	fi_addr_t source[count];
	struct fi_cq_err_entry bad = {0};
	ssize_t n;

	memset(good, 0, sizeof good);
	for (size_t i = 0; i < count; i++)
		source[i] = FI_ADDR_NOTAVAIL;
	n = block ? fi_cq_sreadfrom(cq, good, count, source, NULL, -1) : fi_cq_readfrom(cq, good, count, source);
	for (ssize_t i = 0; i < n; i++)
		out[i] = (struct shim_entry){(uintptr_t)good[i].op_context, (uintptr_t)good[i].buf,
			good[i].flags, good[i].tag, good[i].len, 0, source[i], 0, 0};
	if (n != -FI_EAVAIL)
		return n;

	// An error's src_addr came with 1.20, and providers leave junk in it.
	n = fi_cq_readerr(cq, &bad, 0);
	out[0] = (struct shim_entry){(uintptr_t)bad.op_context, (uintptr_t)bad.buf,
		bad.flags, bad.tag, bad.len, bad.olen, FI_ADDR_NOTAVAIL, bad.err, 1};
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
