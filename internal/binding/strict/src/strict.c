// A provider that stands in for hardware. It passes messages to the sockets
// provider, and aborts unless the application keeps the modes that it asked for:
//
//   FI_CONTEXT2     the context is the provider's to write until the completion
//   FI_ASYNC_IOV    so long must the iovec and descriptor arrays stay as they are
//   FI_MR_LOCAL     and so long must an open region, with the right access, cover the buffer
//   FI_MR_ENDPOINT  a region must be bound and enabled, and keeps its endpoint from closing
//   FI_MR_PROV_KEY  peers reach a region only by the key that it was given here
//
// It also wants FI_RX_CQ_DATA, takes no node, has no atomics, and has two domains. nic0 is plain.
// nic1 has only tagged messages and no wait object, and offers FI_MATCH_COMPLETE, which it does not keep.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_prov.h>

#define MODES (FI_CONTEXT2 | FI_ASYNC_IOV | FI_RX_CQ_DATA)
#define MR_MODES (FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_PROV_KEY)
#define OUTER(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

static void insist(bool kept, const char *demand)
{
	if (!kept) {
		(void)fprintf(stderr, "strict: %s\n", demand);
		abort();
	}
}

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	insist(memory != NULL, "out of memory");
	return memory;
}

static void rename_to(char **name, const char *text)
{
	free(*name);
	*name = text ? strdup(text) : NULL;
}

// Each object of sockets gets copies of its tables, with some calls replaced. None is freed, so that a late use shows.
struct fabric {
	struct fi_ops_fabric ops, *inner;
};

struct domain {
	struct fi_ops_domain ops, *inner;
	struct fi_ops_mr mr, *inner_mr;
	bool tagged_only;
};

struct endpoint {
	struct fi_ops ops, *inner;
	struct fi_ops_msg msg, *inner_msg;
	struct fi_ops_tagged tagged, *inner_tagged;
	struct fi_ops_rma rma, *inner_rma;
	bool tagged_only;
	atomic_int regions;
};

struct queue {
	struct fi_ops_cq ops, *inner;
};

struct region {
	struct fid_mr mr, *inner;
	struct fid_domain *domain;
	const void *memory;
	uintptr_t start, end;
	uint64_t access;
	struct endpoint *endpoint;
	bool enabled;
};

// What a post keeps in its context.
struct loan {
	const struct iovec *iov;
	void **desc;
	struct iovec buffer;
	struct region *region;
};

static struct endpoint *endpoint_of(struct fid *fid)
{
	return OUTER(fid->ops, struct endpoint, ops);
}

static int region_close(struct fid *fid)
{
	struct region *r = (struct region *)fid;

	r->enabled = false;
	if (r->endpoint)
		r->endpoint->regions--;
	r->endpoint = NULL;
	return r->inner ? fi_close(&r->inner->fid) : 0;
}

static int region_bind(struct fid *fid, struct fid *ep, uint64_t flags)
{
	struct region *r = (struct region *)fid;

	if (ep->fclass == FI_CLASS_CNTR)
		return -FI_ENOSYS;
	insist(ep->fclass == FI_CLASS_EP && !flags && !r->endpoint, "a region is bound once, to an endpoint");
	r->endpoint = endpoint_of(ep);
	r->endpoint->regions++;
	return 0;
}

static int region_control(struct fid *fid, int command, void *arg)
{
	struct region *r = (struct region *)fid;

	insist(command == FI_ENABLE && !arg && r->endpoint, "a region is enabled after it is bound");
	r->enabled = true;
	if (!(r->access & (FI_REMOTE_READ | FI_REMOTE_WRITE)))
		return 0;
	return OUTER(r->domain->ops, struct domain, ops)->inner_mr->reg(&r->domain->fid, r->memory, r->end - r->start, r->access, 0,
									 r->mr.key, 0, &r->inner, NULL);
}

static int region_open(struct fid *domain, const void *buf, size_t len, uint64_t access, uint64_t offset, uint64_t key,
		       uint64_t flags, struct fid_mr **mr, void *context)
{
	static struct fi_ops ops = {.size = sizeof ops, .close = region_close, .bind = region_bind, .control = region_control};
	struct region *r = allocate(sizeof *r);

	insist(domain && buf && len && !offset && !flags, "a region is some memory");
	*r = (struct region){{{FI_CLASS_MR, context, &ops}, r, key << 8}, NULL, (struct fid_domain *)domain,
		buf, (uintptr_t)buf, (uintptr_t)buf + len, access, NULL, false};
	*mr = &r->mr;
	return 0;
}

static void borrow(struct fid_ep *ep, const struct iovec *iov, void **desc, void *context, uint64_t access)
{
	struct region *r = desc ? *desc : NULL;
	uintptr_t start = (uintptr_t)iov->iov_base;

	insist(context != NULL, "FI_CONTEXT2: a post has a context");
	if (iov->iov_len) {
		insist(r && r->start <= start && start + iov->iov_len <= r->end && r->access & access, "FI_MR_LOCAL: a region covers the buffer");
		insist(r->enabled && r->endpoint == endpoint_of(&ep->fid), "FI_MR_ENDPOINT: the region is bound and enabled");
	}
	memset(context, 0xa5, sizeof(struct fi_context2));
	*(struct loan *)context = (struct loan){iov, desc, *iov, r};
}

static void give_back(const struct loan *loan)
{
	insist(loan->iov->iov_base == loan->buffer.iov_base && loan->iov->iov_len == loan->buffer.iov_len &&
		       (!loan->desc || *loan->desc == loan->region), "FI_ASYNC_IOV: the arrays last until the completion");
	insist(!loan->buffer.iov_len || loan->region->enabled, "FI_MR_LOCAL: the region lasts until the completion");
}

static ssize_t send_plain(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	insist(!endpoint_of(&ep->fid)->tagged_only, "no FI_MSG");
	borrow(ep, msg->msg_iov, msg->desc, msg->context, FI_SEND);
	return endpoint_of(&ep->fid)->inner_msg->sendmsg(ep, msg, flags);
}

static ssize_t recv_plain(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	insist(!endpoint_of(&ep->fid)->tagged_only, "no FI_MSG");
	borrow(ep, msg->msg_iov, msg->desc, msg->context, FI_RECV);
	return endpoint_of(&ep->fid)->inner_msg->recvmsg(ep, msg, flags);
}

static ssize_t send_tagged(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	borrow(ep, msg->msg_iov, msg->desc, msg->context, FI_SEND);
	return endpoint_of(&ep->fid)->inner_tagged->sendmsg(ep, msg, flags & ~FI_MATCH_COMPLETE);
}

static ssize_t recv_tagged(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	borrow(ep, msg->msg_iov, msg->desc, msg->context, FI_RECV);
	return endpoint_of(&ep->fid)->inner_tagged->recvmsg(ep, msg, flags);
}

static ssize_t write_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	borrow(ep, msg->msg_iov, msg->desc, msg->context, FI_WRITE);
	return endpoint_of(&ep->fid)->inner_rma->writemsg(ep, msg, flags);
}

static ssize_t read_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	borrow(ep, msg->msg_iov, msg->desc, msg->context, FI_READ);
	return endpoint_of(&ep->fid)->inner_rma->readmsg(ep, msg, flags);
}

static int endpoint_close(struct fid *fid)
{
	return endpoint_of(fid)->regions ? -FI_EBUSY : endpoint_of(fid)->inner->close(fid);
}

// A multi-receive buffer's entries may come after its release, so only the others are checked.
static ssize_t queue_read(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *source)
{
	ssize_t n = OUTER(cq->ops, struct queue, ops)->inner->readfrom(cq, buf, count, source);
	struct fi_cq_tagged_entry *entries = buf;

	for (ssize_t i = 0; i < n; i++)
		if (entries[i].op_context && entries[i].flags & (FI_SEND | FI_TAGGED | FI_WRITE | FI_READ))
			give_back(entries[i].op_context);
	return n;
}

static int queue_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
	struct domain *d = OUTER(domain->ops, struct domain, ops);
	int ret = d->tagged_only && attr->wait_obj != FI_WAIT_NONE ? -FI_ENOSYS : d->inner->cq_open(domain, attr, cq, context);

	if (!ret) {
		struct queue *q = allocate(sizeof *q);

		*q = (struct queue){*(*cq)->ops, (*cq)->ops};
		q->ops.readfrom = queue_read;
		(*cq)->ops = &q->ops;
	}
	return ret;
}

// for_sockets returns a copy of info without what this provider added.
static struct fi_info *for_sockets(const struct fi_info *info)
{
	struct fi_info *inner = info ? fi_dupinfo(info) : fi_allocinfo();

	rename_to(&inner->fabric_attr->prov_name, "sockets");
	rename_to(&inner->domain_attr->name, NULL);
	inner->addr_format = FI_SOCKADDR_IN;
	inner->ep_attr->type = FI_EP_RDM;
	inner->domain_attr->mr_mode = 0;
	inner->tx_attr->op_flags &= ~FI_MATCH_COMPLETE;
	return inner;
}

static int endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
	struct domain *d = OUTER(domain->ops, struct domain, ops);
	struct fi_info *inner = for_sockets(info);
	int ret = d->inner->endpoint(domain, inner, ep, context);

	fi_freeinfo(inner);
	if (!ret) {
		struct endpoint *e = allocate(sizeof *e);
		struct fid_ep *p = *ep;

		*e = (struct endpoint){*p->fid.ops, p->fid.ops, *p->msg, p->msg, *p->tagged, p->tagged, *p->rma, p->rma, d->tagged_only, 0};
		e->ops.close = endpoint_close;
		e->msg.sendmsg = send_plain;
		e->msg.recvmsg = recv_plain;
		e->tagged.sendmsg = send_tagged;
		e->tagged.recvmsg = recv_tagged;
		e->rma.writemsg = write_remote;
		e->rma.readmsg = read_remote;
		p->rma = &e->rma;
		p->fid.ops = &e->ops;
		p->msg = &e->msg;
		p->tagged = &e->tagged;
	}
	return ret;
}

static int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
	struct fi_info *inner = for_sockets(info);
	int ret = OUTER(fabric->ops, struct fabric, ops)->inner->domain(fabric, inner, domain, context);

	fi_freeinfo(inner);
	if (!ret) {
		struct domain *d = allocate(sizeof *d);

		*d = (struct domain){*(*domain)->ops, (*domain)->ops, *(*domain)->mr, (*domain)->mr, strcmp(info->domain_attr->name, "nic1") == 0};
		d->ops.endpoint = endpoint_open;
		d->ops.cq_open = queue_open;
		d->mr.reg = region_open;
		(*domain)->ops = &d->ops;
		(*domain)->mr = &d->mr;
	}
	return ret;
}

static int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	struct fi_fabric_attr inner = *attr;
	char name[] = "sockets";
	int ret;

	inner.prov_name = name;
	ret = fi_fabric(&inner, fabric, context);
	if (!ret) {
		struct fabric *f = allocate(sizeof *f);

		*f = (struct fabric){*(*fabric)->ops, (*fabric)->ops};
		f->ops.domain = domain_open;
		(*fabric)->ops = &f->ops;
	}
	return ret;
}

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
		    struct fi_info **info)
{
	const char *domain = hints && hints->domain_attr->name ? hints->domain_attr->name : "nic0";
	struct fi_info *inner;
	int ret;

	// Layered providers ask on behalf of others, and this one is for those who name it.
	if (!hints || !hints->fabric_attr->prov_name || strcmp(hints->fabric_attr->prov_name, "strict") != 0)
		return -FI_ENODATA;
	if (node || service || flags & FI_SOURCE || hints->ep_attr->type == FI_EP_MSG || (hints->mode & MODES) != MODES ||
	    (hints->domain_attr->mr_mode & MR_MODES) != MR_MODES)
		return -FI_ENODATA;
	if (hints->caps & FI_ATOMIC)
		return -FI_ENODATA;
	if (strcmp(domain, "nic1") == 0 ? hints->caps & FI_MSG : strcmp(domain, "nic0") != 0 || hints->tx_attr->op_flags & FI_MATCH_COMPLETE)
		return -FI_ENODATA;

	inner = for_sockets(hints);
	ret = fi_getinfo(version, "127.0.0.1", NULL, FI_SOURCE, inner, info);
	fi_freeinfo(inner);
	for (struct fi_info *i = ret ? NULL : *info; i; i = i->next) {
		rename_to(&i->fabric_attr->prov_name, NULL);
		rename_to(&i->domain_attr->name, domain);
		i->addr_format = FI_ADDR_EFA;
		i->mode = MODES;
		i->domain_attr->mr_mode = MR_MODES;
	}
	return ret;
}

FI_EXT_INI
{
	static struct fi_provider provider = {
		.version = FI_VERSION(1, 0),
		.fi_version = FI_VERSION(1, 17),
		.name = "strict",
		.getinfo = get_info,
		.fabric = fabric_open,
	};

	return &provider;
}
