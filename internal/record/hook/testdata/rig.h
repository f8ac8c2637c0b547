/* What the scenarios share: a domain on loopback, and endpoints that can reach each other. */
#ifndef RIG_H
#define RIG_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#define EXPECT(value, want) expect((long)(value), (long)(want), #value, __LINE__)
#define MUST(call) EXPECT(call, 0)
#define CONTEXT(n) ((void *)(uintptr_t)(n)) /* NOLINT(performance-no-int-to-ptr) */

static inline void expect(long value, long want, const char *what, int line)
{
	if (value == want)
		return;
	(void)fprintf(stderr, "line %d: %s gave %ld, not %ld\n", line, what, value, want);
	_exit(1);
}

struct end {
	struct fid_ep *ep;
	struct fid_cq *tx, *rx;
	fi_addr_t addr;
};

struct rig {
	uint64_t caps, bind_flags;
	enum fi_ep_type type;
	enum fi_cq_format format;
	enum fi_threading threading;
	enum fi_wait_obj wait;
	enum fi_progress progress;
	int rx_ctx_bits, mr_mode;
	size_t min_multi_recv;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct end a, b;
};

static const char *provider;

static inline void open_domain(struct rig *r)
{
	struct fi_info *hints = fi_allocinfo();
	int local = strcmp(provider, "shm") == 0;

	hints->fabric_attr->prov_name = strdup(provider);
	hints->caps = r->caps ? r->caps : FI_MSG | FI_TAGGED | FI_MULTI_RECV;
	hints->ep_attr->type = r->type ? r->type : FI_EP_RDM;
	hints->addr_format = local ? FI_ADDR_STR : FI_SOCKADDR_IN;
	hints->domain_attr->data_progress = r->progress;
	hints->domain_attr->mr_mode = r->mr_mode;
	hints->domain_attr->threading = r->threading ? r->threading : FI_THREAD_SAFE;
	MUST(fi_getinfo(FI_VERSION(1, 17), local ? NULL : "127.0.0.1", NULL, local ? 0 : FI_SOURCE, hints, &r->info));
	fi_freeinfo(hints);
	MUST(fi_fabric(r->info->fabric_attr, &r->fabric, NULL));
	MUST(fi_domain(r->fabric, r->info, &r->domain, NULL));
	if (r->type != FI_EP_MSG)
		MUST(fi_av_open(r->domain, &(struct fi_av_attr){.type = FI_AV_TABLE, .rx_ctx_bits = r->rx_ctx_bits}, &r->av, NULL));
}

static inline void open_queues(struct rig *r, struct end *e)
{
	struct fi_cq_attr attr = {.format = r->format ? r->format : FI_CQ_FORMAT_TAGGED, .wait_obj = r->wait};

	MUST(fi_cq_open(r->domain, &attr, &e->tx, NULL));
	MUST(fi_cq_open(r->domain, &attr, &e->rx, NULL));
}

static inline void insert(struct rig *r, struct end *e)
{
	char name[256];
	size_t size = sizeof name;

	MUST(fi_getname(&e->ep->fid, name, &size));
	EXPECT(fi_av_insert(r->av, name, 1, &e->addr, 0, NULL), 1);
}

/* `other` is one more thing to bind, or NULL. */
static inline void open_end(struct rig *r, struct end *e, struct fi_info *info, struct fid *other, uint64_t flags)
{
	MUST(fi_endpoint(r->domain, info, &e->ep, NULL));
	open_queues(r, e);
	MUST(fi_ep_bind(e->ep, &e->tx->fid, FI_TRANSMIT | r->bind_flags));
	MUST(fi_ep_bind(e->ep, &e->rx->fid, FI_RECV));
	if (r->av)
		MUST(fi_ep_bind(e->ep, &r->av->fid, 0));
	if (other)
		MUST(fi_ep_bind(e->ep, other, flags));
	if (r->min_multi_recv)
		MUST(fi_setopt(&e->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &r->min_multi_recv, sizeof(size_t)));
	MUST(fi_enable(e->ep));
	if (r->av)
		insert(r, e);
}

static inline void open_rig(struct rig *r)
{
	open_domain(r);
	open_end(r, &r->a, r->info, NULL, 0);
	open_end(r, &r->b, r->info, NULL, 0);
}

static inline void close_end(struct end *e)
{
	MUST(fi_close(&e->ep->fid));
	MUST(fi_close(&e->tx->fid));
	MUST(fi_close(&e->rx->fid));
}

static inline void close_domain(struct rig *r)
{
	if (r->av)
		MUST(fi_close(&r->av->fid));
	MUST(fi_close(&r->domain->fid));
	MUST(fi_close(&r->fabric->fid));
	fi_freeinfo(r->info);
}

static inline void close_rig(struct rig *r)
{
	close_end(&r->a);
	close_end(&r->b);
	close_domain(r);
}

/* Drives both ends, and takes no entry. */
static inline void progress(struct rig *r)
{
	fi_cq_read(r->a.tx, NULL, 0);
	fi_cq_read(r->b.rx, NULL, 0);
	usleep(50);
}

#define POST(r, call)                                   \
	do {                                            \
		ssize_t result;                         \
		while ((result = (call)) == -FI_EAGAIN) \
			progress(r);                    \
		expect(result, 0, #call, __LINE__);     \
	} while (0)

/* Waits for one entry, which may be an error. */
static inline struct fi_cq_err_entry next(struct rig *r, struct fid_cq *cq)
{
	struct fi_cq_err_entry entry = {0};
	ssize_t n;

	while ((n = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
		progress(r);
	EXPECT(n == -FI_EAVAIL ? fi_cq_readerr(cq, &entry, 0) : n, 1);
	return entry;
}

static inline void fill(char *bytes, size_t size, size_t seed)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)(seed + i + i / 251);
}

/* One tagged message from a to b, with both entries read. */
static inline void exchange(struct rig *r, uint64_t tag)
{
	char out[32], in[32];

	fill(out, sizeof out, tag);
	POST(r, fi_trecv(r->b.ep, in, sizeof in, NULL, FI_ADDR_UNSPEC, tag, 0, CONTEXT(2)));
	POST(r, fi_tsend(r->a.ep, out, sizeof out, NULL, r->b.addr, tag, CONTEXT(1)));
	EXPECT(next(r, r->b.rx).op_context, 2);
	EXPECT(next(r, r->a.tx).op_context, 1);
	MUST(memcmp(in, out, sizeof out));
}

static inline int log_descriptor(void)
{
	for (int fd = 0; fd < 64; fd++) {
		char link[32], path[4096] = {0};

		(void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
		if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".ofilog"))
			return fd;
	}
	return -1;
}

struct scenario {
	const char *name; /* NULL ends a list */
	void (*run)(void);
};

#define SCENARIO(name) {#name, name}

/* Returns the exit status. */
static inline int run_scenario(const struct scenario *list, const char *name)
{
	while (list->name && strcmp(list->name, name) != 0)
		list++;
	if (!list->name)
		return 2;
	list->run();
	return 0;
}

#endif
