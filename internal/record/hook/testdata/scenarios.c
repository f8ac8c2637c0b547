/* Programs for the hook to record: scenarios PROVIDER NAME [NUMBER]. Each checks that its calls had their effect. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "rig.h"

#define NAMED __attribute__((noinline))

static long number;

static ssize_t send_by(int way, struct rig *r, char *out, size_t len)
{
	struct iovec iov[] = {{out, 3}, {out + 3, len - 3}};
	struct fi_msg msg = {.msg_iov = iov, .iov_count = 2, .addr = r->b.addr, .context = CONTEXT(1), .data = 77};
	struct fi_msg_tagged tagged = {
		.msg_iov = iov, .iov_count = 2, .addr = r->b.addr, .tag = 5, .context = CONTEXT(1), .data = 77};
	struct fid_ep *ep = r->a.ep;
	fi_addr_t to = r->b.addr;

	switch (way) {
	case 0: return fi_send(ep, out, len, NULL, to, CONTEXT(1));
	case 1: return fi_sendv(ep, iov, NULL, 2, to, CONTEXT(1));
	case 2: return fi_sendmsg(ep, &msg, FI_REMOTE_CQ_DATA | FI_DELIVERY_COMPLETE);
	case 3: return fi_senddata(ep, out, len, NULL, 77, to, CONTEXT(1));
	case 4: return fi_inject(ep, out, len, to);
	case 5: return fi_injectdata(ep, out, len, 77, to);
	case 6: return fi_tsend(ep, out, len, NULL, to, 5, CONTEXT(1));
	case 7: return fi_tsendv(ep, iov, NULL, 2, to, 5, CONTEXT(1));
	case 8: return fi_tsendmsg(ep, &tagged, FI_REMOTE_CQ_DATA | FI_DELIVERY_COMPLETE);
	case 9: return fi_tsenddata(ep, out, len, NULL, 77, to, 5, CONTEXT(1));
	case 10: return fi_tinject(ep, out, len, to, 5);
	default: return fi_tinjectdata(ep, out, len, 77, to, 5);
	}
}

static ssize_t receive_by(int way, struct rig *r, char *in, size_t len)
{
	struct iovec iov[] = {{in, 9}, {in + 9, 2}, {in + 11, len - 11}};
	struct fi_msg msg = {.msg_iov = iov, .iov_count = 3, .addr = FI_ADDR_UNSPEC, .context = CONTEXT(2)};
	struct fi_msg_tagged tagged = {
		.msg_iov = iov, .iov_count = 3, .addr = FI_ADDR_UNSPEC, .tag = 4, .ignore = 3, .context = CONTEXT(2)};
	struct fid_ep *ep = r->b.ep;

	switch (way) {
	case 0: return fi_recv(ep, in, len, NULL, FI_ADDR_UNSPEC, CONTEXT(2));
	case 1: return fi_recvv(ep, iov, NULL, 3, FI_ADDR_UNSPEC, CONTEXT(2));
	case 2: return fi_recvmsg(ep, &msg, 0);
	case 3: return fi_trecv(ep, in, len, NULL, FI_ADDR_UNSPEC, 4, 3, CONTEXT(2));
	case 4: return fi_trecvv(ep, iov, NULL, 3, FI_ADDR_UNSPEC, 4, 3, CONTEXT(2));
	default: return fi_trecvmsg(ep, &tagged, 0);
	}
}

/* Every function that sends or receives, on queues of the format NUMBER. */
static void messages(void)
{
	struct rig r = {.format = (enum fi_cq_format)number};
	char out[40], in[64];

	open_rig(&r);
	for (int way = 0; way < 12; way++) {
		fill(out, sizeof out, (size_t)way);
		POST(&r, receive_by(way / 6 * 3 + way % 3, &r, in, sizeof in));
		POST(&r, send_by(way, &r, out, sizeof out));
		EXPECT(next(&r, r.b.rx).op_context, 2);
		if (way % 6 < 4)
			EXPECT(next(&r, r.a.tx).op_context, 1);
		MUST(memcmp(in, out, sizeof out));
	}
	/* sockets 2.6 refuses this. */
	if (strcmp(provider, "sockets") != 0)
		MUST(fi_av_remove(r.av, &r.b.addr, 1, 0));
	close_rig(&r);
}

/* Five messages of NUMBER bytes. Before its entry is read, each source but the first is changed somewhere, or unmapped. */
static void sources(void)
{
	size_t len = (size_t)number, places[] = {0, 0, len - 1, len / 2 - len / 256};
	static char in[2 << 20];
	struct rig r = {0};

	open_rig(&r);
	for (size_t i = 0; i < 5; i++) {
		char *out = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		fill(out, len, i);
		POST(&r, receive_by(4, &r, in, len));
		POST(&r, send_by(7, &r, out, len));
		EXPECT(next(&r, r.b.rx).len, len);
		if (i == 4)
			MUST(mprotect(out, len, PROT_NONE));
		else if (i)
			out[places[i]] ^= 1;
		MUST(next(&r, r.a.tx).err);
		MUST(munmap(out, len));
	}
	close_rig(&r);
}

static ssize_t peek(struct rig *r, uint64_t tag, uint64_t flags, struct iovec *iov)
{
	static struct fi_context2 context;
	struct fi_msg_tagged msg = {.msg_iov = iov, .iov_count = iov != NULL, .addr = FI_ADDR_UNSPEC, .tag = tag, .context = &context};

	POST(r, fi_trecvmsg(r->b.ep, &msg, flags));
	return next(r, r->b.rx).err;
}

/* A cancel, a claim after many peeks in vain, and a truncation, which may cost the connection. */
static void errors(void)
{
	struct rig r = {0};
	char out[40], in[40];

	open_rig(&r);
	fill(out, sizeof out, 1);
	POST(&r, fi_trecv(r.b.ep, in, 16, NULL, FI_ADDR_UNSPEC, 2, 0, CONTEXT(4)));
	MUST(fi_cancel(&r.b.ep->fid, CONTEXT(4)));
	EXPECT(next(&r, r.b.rx).err, FI_ECANCELED);

	POST(&r, fi_tinject(r.a.ep, out, sizeof out, r.b.addr, 3));
	for (uint64_t tag = 100; tag < 200; tag++)
		EXPECT(peek(&r, tag, FI_PEEK, NULL), FI_ENOMSG);
	while (peek(&r, 3, FI_PEEK | FI_CLAIM, NULL))
		progress(&r);
	MUST(peek(&r, 3, FI_CLAIM, &(struct iovec){in, sizeof in}));
	MUST(memcmp(in, out, sizeof out));

	POST(&r, fi_trecv(r.b.ep, in, 16, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(3)));
	POST(&r, fi_tinject(r.a.ep, out, sizeof out, r.b.addr, 1));
	EXPECT(next(&r, r.b.rx).err, FI_ETRUNC);
	close_rig(&r);
}

/* Three messages fill a multi-receive buffer. */
static void slices(void)
{
	struct rig r = {.min_multi_recv = 20};
	char out[40], in[130];
	struct fi_msg msg = {.msg_iov = &(struct iovec){in, sizeof in}, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = CONTEXT(2)};

	open_rig(&r);
	POST(&r, fi_recvmsg(r.b.ep, &msg, FI_MULTI_RECV));
	for (size_t i = 0; i < 3; i++) {
		fill(out, sizeof out, i);
		POST(&r, fi_inject(r.a.ep, out, sizeof out, r.b.addr));
		EXPECT(next(&r, r.b.rx).len, sizeof out);
	}
	close_rig(&r);
}

/* Under selective completion and with NULL contexts: two receives at once, and then one alone. */
static void contexts(void)
{
	struct rig r = {.bind_flags = FI_SELECTIVE_COMPLETION};
	char out[] = "the message", in[2][16];
	struct fi_msg msg = {.msg_iov = &(struct iovec){out, sizeof out}, .iov_count = 1};

	open_rig(&r);
	msg.addr = r.b.addr;
	for (int i = 0; i < 2; i++)
		POST(&r, fi_recv(r.b.ep, in[i], sizeof in[i], NULL, FI_ADDR_UNSPEC, NULL));
	for (int i = 0; i < 2; i++) {
		POST(&r, fi_sendmsg(r.a.ep, &msg, 0));
		MUST(next(&r, r.b.rx).op_context);
	}
	POST(&r, fi_recv(r.b.ep, in[0], sizeof in[0], NULL, FI_ADDR_UNSPEC, NULL));
	POST(&r, fi_sendmsg(r.a.ep, &msg, FI_COMPLETION));
	MUST(next(&r, r.b.rx).op_context);
	MUST(next(&r, r.a.tx).op_context);
	close_rig(&r);
}

enum { BURST = 700 };

/* Many receives wait at once, and their entries are read in batches, with sources. */
static void burst(void)
{
	static struct fi_cq_tagged_entry entries[BURST];
	static fi_addr_t sources[BURST];
	static uint64_t in[BURST];
	struct rig r = {.caps = FI_TAGGED | FI_SOURCE};

	open_rig(&r);
	for (uint64_t i = 0; i < BURST; i++)
		POST(&r, fi_trecv(r.b.ep, &in[i], sizeof *in, NULL, FI_ADDR_UNSPEC, i, 0, &in[i]));
	for (uint64_t i = 0; i < BURST; i++)
		POST(&r, fi_tinject(r.a.ep, &i, sizeof i, r.b.addr, i));
	while (!*(volatile uint64_t *)&in[BURST - 1])
		progress(&r);
	for (ssize_t done = 0; done < BURST; progress(&r)) {
		ssize_t n = fi_cq_readfrom(r.b.rx, entries, BURST, sources);

		done += n > 0 ? n : 0;
	}
	close_rig(&r);
}

/* The entry is read after its endpoint was closed, and its buffer given back. */
static void late(void)
{
	char *in = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct fi_cq_tagged_entry entry;
	struct rig r = {0};

	open_rig(&r);
	POST(&r, fi_recv(r.b.ep, in, 8, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
	POST(&r, fi_inject(r.a.ep, "hello", 6, r.b.addr));
	while (!*(volatile char *)in)
		progress(&r);
	MUST(fi_close(&r.b.ep->fid));
	MUST(mprotect(in, 8, PROT_NONE));
	EXPECT(fi_cq_read(r.b.rx, &entry, 1), 1);
	_exit(0);
}

/* NUMBER rounds of every kind of poll. */
static void idle(void)
{
	struct fi_cq_tagged_entry entry;
	struct fid_cntr *counter;
	struct fid_eq *eq;
	struct rig r = {0};
	uint32_t event;

	open_rig(&r);
	MUST(fi_cntr_open(r.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	MUST(fi_eq_open(r.fabric, &(struct fi_eq_attr){0}, &eq, NULL));
	for (long i = 0; i < number; i++) {
		EXPECT(fi_cq_read(r.a.tx, &entry, 1), -FI_EAGAIN);
		EXPECT(fi_eq_read(eq, &event, &entry, sizeof entry, 0), -FI_EAGAIN);
		MUST(fi_cntr_read(counter));
		EXPECT(peek(&r, (uint64_t)i, FI_PEEK, NULL), FI_ENOMSG);
	}
	MUST(fi_close(&eq->fid));
	MUST(fi_close(&counter->fid));
	close_rig(&r);
}

/* Long enough for two reviews. */
static void poll_in_vain(struct fid_cq *cq)
{
	struct fi_cq_tagged_entry entry;

	for (int i = 0; i < 60; i++) {
		EXPECT(fi_cq_read(cq, &entry, 1), -FI_EAGAIN);
		usleep(10000);
	}
}

/* Three sends whose entries are never read. The second source is written, and the third made unreadable. */
static void freed(void)
{
	static char in[1000];
	struct rig r = {0};

	open_rig(&r);
	for (size_t i = 0; i < 3; i++) {
		char *out = mmap(NULL, sizeof in, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		POST(&r, fi_trecv(r.b.ep, in, sizeof in, NULL, FI_ADDR_UNSPEC, 0, 0, CONTEXT(1)));
		POST(&r, fi_tsend(r.a.ep, out, sizeof in, NULL, r.b.addr, 0, out));
		EXPECT(next(&r, r.b.rx).len, sizeof in);
		if (i == 1)
			out[0] = 1;
		if (i == 2)
			MUST(mprotect(out, sizeof in, PROT_NONE));
	}
	poll_in_vain(r.b.rx);
	close_rig(&r);
}

/* Polls with a multi-receive posted. NUMBER 1 adds a receive, and 2 a peek. */
static void listens(void)
{
	static char in[1 << 17];
	struct iovec iov = {in, sizeof in};
	struct rig r = {0};

	open_rig(&r);
	POST(&r, fi_recvmsg(r.b.ep, &(struct fi_msg){.msg_iov = &iov, .iov_count = 1, .addr = FI_ADDR_UNSPEC}, FI_MULTI_RECV));
	if (number == 1)
		POST(&r, fi_trecv(r.b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 0, CONTEXT(1)));
	if (number == 2)
		EXPECT(peek(&r, 0, FI_PEEK, NULL), FI_ENOMSG);
	poll_in_vain(r.b.rx);
	_exit(0); /* a close would be a move */
}

static struct fi_info *await_event(struct fid_eq *eq, uint32_t want)
{
	struct fi_eq_cm_entry entry;
	uint32_t event;

	EXPECT(fi_eq_sread(eq, &event, &entry, sizeof entry, -1, 0), sizeof entry);
	EXPECT(event, want);
	return entry.info;
}

static void connected(void)
{
	struct rig r = {.type = FI_EP_MSG, .caps = FI_MSG};
	struct fi_info *request;
	struct fid_pep *listener;
	struct fid_eq *eq;
	char name[64], in[8];
	size_t size = sizeof name;

	open_domain(&r);
	MUST(fi_eq_open(r.fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &eq, NULL));
	MUST(fi_passive_ep(r.fabric, r.info, &listener, NULL));
	MUST(fi_pep_bind(listener, &eq->fid, 0));
	MUST(fi_listen(listener));
	MUST(fi_getname(&listener->fid, name, &size));
	open_end(&r, &r.a, r.info, &eq->fid, 0);
	MUST(fi_connect(r.a.ep, name, NULL, 0));
	request = await_event(eq, FI_CONNREQ);
	open_end(&r, &r.b, request, &eq->fid, 0);
	MUST(fi_accept(r.b.ep, NULL, 0));
	await_event(eq, FI_CONNECTED);
	await_event(eq, FI_CONNECTED);
	POST(&r, fi_recv(r.b.ep, in, sizeof in, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
	POST(&r, fi_inject(r.a.ep, "hello", 6, FI_ADDR_UNSPEC));
	EXPECT(next(&r, r.b.rx).len, 6);
	MUST(fi_shutdown(r.a.ep, 0));
	fi_freeinfo(request);
	close_end(&r.a);
	close_end(&r.b);
	MUST(fi_close(&listener->fid));
	MUST(fi_close(&eq->fid));
	close_domain(&r);
}

/* A scalable endpoint sends to its own second receive context. */
static void scalable(void)
{
	struct rig r = {.caps = FI_TAGGED | FI_NAMED_RX_CTX, .rx_ctx_bits = 2};
	struct end whole, unused;

	open_domain(&r);
	r.info->ep_attr->tx_ctx_cnt = 1;
	r.info->ep_attr->rx_ctx_cnt = 2;
	MUST(fi_scalable_ep(r.domain, r.info, &whole.ep, NULL));
	MUST(fi_scalable_ep_bind(whole.ep, &r.av->fid, 0));
	MUST(fi_tx_context(whole.ep, 0, NULL, &r.a.ep, NULL));
	MUST(fi_rx_context(whole.ep, 0, NULL, &unused.ep, NULL));
	MUST(fi_rx_context(whole.ep, 1, NULL, &r.b.ep, NULL));
	open_queues(&r, &r.a);
	open_queues(&r, &r.b);
	MUST(fi_ep_bind(r.a.ep, &r.a.tx->fid, FI_TRANSMIT));
	MUST(fi_ep_bind(unused.ep, &r.b.rx->fid, FI_RECV));
	MUST(fi_ep_bind(r.b.ep, &r.b.rx->fid, FI_RECV));
	MUST(fi_enable(r.a.ep));
	MUST(fi_enable(unused.ep));
	MUST(fi_enable(r.b.ep));
	MUST(fi_enable(whole.ep));
	insert(&r, &whole);
	r.b.addr = fi_rx_addr(whole.addr, 1, r.rx_ctx_bits);
	exchange(&r, 1);
	_exit(0);
}

/* The receive is posted to a shared context, and the send to an alias. */
static void shared(void)
{
	struct rig r = {0};
	struct fid_ep *srx, *alias;

	open_domain(&r);
	open_end(&r, &r.a, r.info, NULL, 0);
	r.info->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	MUST(fi_srx_context(r.domain, r.info->rx_attr, &srx, NULL));
	open_end(&r, &r.b, r.info, &srx->fid, 0);
	MUST(fi_ep_alias(r.a.ep, &alias, FI_TRANSMIT | FI_DELIVERY_COMPLETE));
	r.a.ep = alias;
	r.b.ep = srx;
	exchange(&r, 1);
	MUST(fi_close(&alias->fid));
	_exit(0);
}

/* Every RMA and atomic function, each of which must move or change the right word. */
static void onesided(void)
{
	struct rig r = {.caps = FI_RMA | FI_ATOMIC | FI_MSG};
	uint64_t target[2] = {0}, value, old, compare, key = 9, at = sizeof *target;
	struct iovec iov = {&value, sizeof value};
	struct fi_ioc ioc = {&value, 1}, olds = {&old, 1}, compares = {&compare, 1};
	struct fi_msg_rma rma = {&iov, NULL, 1, 0, &(struct fi_rma_iov){at, sizeof value, key}, 1, CONTEXT(1), 0};
	struct fi_msg_atomic sum = {&ioc, NULL, 1, 0, &(struct fi_rma_ioc){at, 1, key}, 1, FI_UINT64, FI_SUM, CONTEXT(1), 0}, swap;
	struct fid_cntr *counter;
	struct fid_mr *region;
	uint64_t done = 0;

	open_domain(&r);
	MUST(fi_cntr_open(r.domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &counter, NULL));
	open_end(&r, &r.a, r.info, &counter->fid, FI_READ | FI_WRITE);
	open_end(&r, &r.b, r.info, NULL, 0);
	MUST(fi_mr_reg(r.domain, target, sizeof target, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0, &region, NULL));
	rma.addr = sum.addr = r.b.addr;
	swap = sum;
	swap.op = FI_CSWAP;

#define DO(operand, call, word, want)                     \
	do {                                              \
		value = (operand);                        \
		compare = target[1];                      \
		POST(&r, call);                           \
		MUST(fi_cntr_wait(counter, ++done, -1));  \
		while (*(volatile uint64_t *)&(word) != (want)) \
			progress(&r);                     \
	} while (0)
#define THERE r.b.addr, at, key
	DO(1, fi_write(r.a.ep, &value, 8, NULL, THERE, CONTEXT(1)), target[1], 1);
	DO(0, fi_read(r.a.ep, &value, 8, NULL, THERE, CONTEXT(1)), value, 1);
	DO(2, fi_writev(r.a.ep, &iov, NULL, 1, THERE, CONTEXT(1)), target[1], 2);
	DO(0, fi_readv(r.a.ep, &iov, NULL, 1, THERE, CONTEXT(1)), value, 2);
	DO(3, fi_writemsg(r.a.ep, &rma, 0), target[1], 3);
	DO(0, fi_readmsg(r.a.ep, &rma, 0), value, 3);
	DO(4, fi_writedata(r.a.ep, &value, 8, NULL, 77, THERE, CONTEXT(1)), target[1], 4);
	DO(5, fi_inject_write(r.a.ep, &value, 8, THERE), target[1], 5);
	DO(6, fi_inject_writedata(r.a.ep, &value, 8, 77, THERE), target[1], 6);
	DO(1, fi_atomic(r.a.ep, &value, 1, NULL, THERE, FI_UINT64, FI_SUM, CONTEXT(1)), target[1], 7);
	DO(1, fi_atomicv(r.a.ep, &ioc, NULL, 1, THERE, FI_UINT64, FI_SUM, CONTEXT(1)), target[1], 8);
	DO(1, fi_atomicmsg(r.a.ep, &sum, 0), target[1], 9);
	DO(1, fi_inject_atomic(r.a.ep, &value, 1, THERE, FI_UINT64, FI_SUM), target[1], 10);
	DO(1, fi_fetch_atomic(r.a.ep, &value, 1, NULL, &old, NULL, THERE, FI_UINT64, FI_SUM, CONTEXT(1)), old, 10);
	DO(1, fi_fetch_atomicv(r.a.ep, &ioc, NULL, 1, &olds, NULL, 1, THERE, FI_UINT64, FI_SUM, CONTEXT(1)), old, 11);
	DO(1, fi_fetch_atomicmsg(r.a.ep, &sum, &olds, NULL, 1, 0), old, 12);
	DO(20, fi_compare_atomic(r.a.ep, &value, 1, NULL, &compare, NULL, &old, NULL, THERE, FI_UINT64, FI_CSWAP, CONTEXT(1)), old, 13);
	DO(21, fi_compare_atomicv(r.a.ep, &ioc, NULL, 1, &compares, NULL, 1, &olds, NULL, 1, THERE, FI_UINT64, FI_CSWAP, CONTEXT(1)), old, 20);
	DO(22, fi_compare_atomicmsg(r.a.ep, &swap, &compares, NULL, 1, &olds, NULL, 1, 0), old, 21);
	EXPECT(next(&r, r.a.tx).op_context, 1);
	EXPECT(next(&r, r.b.rx).data, 77);
	_exit(0);
}

/* Each transfer has a context and a buffer of its own, and its entry is read at once, so all that it moves can be judged. */
static void regions(void)
{
	enum { SIZE = 1 << 18 };
	static const size_t lengths[] = {2, 8, 64, 65, 3000, 200000};
	static _Alignas(8) char exposed[SIZE], out[SIZE], in[SIZE];
	struct rig r = {.caps = FI_RMA | FI_ATOMIC, .mr_mode = FI_MR_VIRT_ADDR | FI_MR_PROV_KEY | FI_MR_ALLOCATED};
	uint64_t base, key, one = 1, two = 2, old;
	struct fid_cntr *counter;
	struct fid_mr *region;

	open_domain(&r);
	MUST(fi_cntr_open(r.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	open_end(&r, &r.a, r.info, &counter->fid, FI_WRITE);
	open_end(&r, &r.b, r.info, NULL, 0);
	MUST(fi_mr_reg(r.domain, exposed, SIZE, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 9, 0, &region, NULL));
	base = r.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)exposed : 0;
	key = fi_mr_key(region);
	for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
		size_t len = lengths[i], half = len / 2;
		struct iovec pieces[] = {{out, len / 3}, {out + len / 3, len - len / 3}};
		struct fi_rma_iov parts[] = {{base + 40, half, key}, {base + 48 + half, len - half, key}};
		struct fi_msg_rma put = {pieces, NULL, 2, r.b.addr, parts, 2, CONTEXT(1), 0};

		fill(out, len, i);
		POST(&r, fi_writemsg(r.a.ep, &put, FI_DELIVERY_COMPLETE));
		MUST(next(&r, r.a.tx).err);
		POST(&r, fi_writedata(r.a.ep, out, half, NULL, i, r.b.addr, base + 50, key, CONTEXT(1)));
		MUST(next(&r, r.a.tx).err);
		EXPECT(next(&r, r.b.rx).data, i);
		POST(&r, fi_read(r.a.ep, in, len, NULL, r.b.addr, base + 44, key, CONTEXT(2)));
		MUST(next(&r, r.a.tx).err);
	}
	POST(&r, fi_fetch_atomic(r.a.ep, &one, 1, NULL, &old, NULL, r.b.addr, base, key, FI_UINT64, FI_SUM, CONTEXT(3)));
	MUST(next(&r, r.a.tx).err);
	POST(&r, fi_compare_atomic(r.a.ep, &two, 1, NULL, &one, NULL, &old, NULL, r.b.addr, base, key, FI_UINT64, FI_CSWAP, CONTEXT(3)));
	MUST(next(&r, r.a.tx).err);
	POST(&r, fi_fetch_atomic(r.a.ep, NULL, 1, NULL, &old, NULL, r.b.addr, base, key, FI_UINT64, FI_ATOMIC_READ, CONTEXT(3)));
	MUST(next(&r, r.a.tx).err);
	EXPECT(old, 2);
	fi_cntr_read(counter);
	MUST(fi_cntr_set(counter, 0));
	fi_cntr_readerr(counter);
	MUST(fi_close(&region->fid));
	close_end(&r.a);
	MUST(fi_close(&counter->fid));
	close_end(&r.b);
	close_domain(&r);
}

struct lender {
	pthread_t thread;
	struct rig *rig;
	uint64_t key;
	char exposed[10][100], out[10][100];
};

/* Each opens, writes and closes regions of its own, while the others' entries make the hook look at them. */
static void *lend(void *arg)
{
	struct lender *l = arg;
	struct rig *r = l->rig;

	for (size_t i = 0; i < 10; i++) {
		struct fi_msg_rma put = {
			&(struct iovec){l->out[i], 100}, NULL, 1, r->b.addr, &(struct fi_rma_iov){0, 100, l->key}, 1, &(int){0}, 0};
		struct fi_cq_tagged_entry entry;
		struct fid_mr *region;

		fill(l->out[i], 100, l->key + i);
		MUST(fi_mr_reg(r->domain, l->exposed[i], 100, FI_REMOTE_WRITE, 0, l->key, 0, &region, NULL));
		POST(r, fi_writemsg(r->a.ep, &put, FI_DELIVERY_COMPLETE));
		while (!__atomic_load_n((int *)put.context, __ATOMIC_ACQUIRE)) {
			if (fi_cq_read(r->a.tx, &entry, 1) == 1)
				__atomic_store_n((int *)entry.op_context, 1, __ATOMIC_RELEASE);
			progress(r);
		}
		MUST(fi_close(&region->fid));
	}
	return NULL;
}

static void lenders(void)
{
	static struct lender all[4];
	struct rig r = {.caps = FI_RMA};

	open_rig(&r);
	for (size_t i = 0; i < 4; i++) {
		all[i].rig = &r;
		all[i].key = i + 1;
		MUST(pthread_create(&all[i].thread, NULL, lend, &all[i]));
	}
	for (size_t i = 0; i < 4; i++)
		MUST(pthread_join(all[i].thread, NULL));
	close_rig(&r);
}

static void bad_key(void)
{
	static char secret[16] = "not for peers", in[16];
	struct rig r = {.caps = FI_RMA, .mr_mode = FI_MR_VIRT_ADDR};
	struct fid_mr *region;

	open_rig(&r);
	MUST(fi_mr_reg(r.domain, secret, sizeof secret, FI_REMOTE_READ, 0, 9, 0, &region, NULL));
	POST(&r, fi_read(r.a.ep, in, sizeof in, NULL, r.b.addr, r.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)secret : 0,
			 fi_mr_key(region) + 1, CONTEXT(1)));
	next(&r, r.a.tx);
	MUST(fi_close(&region->fid));
	close_rig(&r);
}

enum { ROUNDS = 100 };

struct worker {
	pthread_t thread;
	struct rig *rig;
	pthread_barrier_t *barrier;
	uint64_t id;
	char out[ROUNDS][24], in[ROUNDS][24];
};

/* Each posts its own messages, and reads whichever entries come. */
static void *work(void *arg)
{
	struct worker *w = arg;
	struct rig *r = w->rig;

	for (size_t i = 0; i < ROUNDS; i++) {
		uint64_t tag = w->id * ROUNDS + i;

		(void)snprintf(w->out[i], sizeof w->out[i], "%d", (int)tag);
		POST(r, fi_trecv(r->b.ep, w->in[i], sizeof w->in[i], NULL, FI_ADDR_UNSPEC, tag, 0, w->in[i]));
		POST(r, fi_tsend(r->a.ep, w->out[i], sizeof w->out[i], NULL, r->b.addr, tag, w->out[i]));
		MUST(next(r, r->b.rx).err);
		MUST(next(r, r->a.tx).err);
	}
	return NULL;
}

/* All are alive at once. */
static void *poll_once(void *arg)
{
	struct worker *w = arg;
	struct fi_cq_tagged_entry entry;

	EXPECT(fi_cq_read(w->rig->a.tx, &entry, 1), -FI_EAGAIN);
	pthread_barrier_wait(w->barrier);
	return NULL;
}

static void run_threads(void *(*body)(void *))
{
	struct worker *workers = calloc((size_t)number, sizeof *workers);
	pthread_barrier_t barrier;
	struct rig r = {0};

	open_rig(&r);
	exchange(&r, UINT32_MAX);
	MUST(pthread_barrier_init(&barrier, NULL, (unsigned)number));
	for (long i = 0; i < number; i++) {
		workers[i] = (struct worker){.rig = &r, .barrier = &barrier, .id = (uint64_t)i};
		MUST(pthread_create(&workers[i].thread, NULL, body, &workers[i]));
	}
	for (long i = 0; i < number; i++)
		MUST(pthread_join(workers[i].thread, NULL));
	close_rig(&r);
	free(workers);
}

static void threads(void)
{
	run_threads(work);
}

static void crowd(void)
{
	run_threads(poll_once);
}

static void wait_for(pid_t child)
{
	int status;

	EXPECT(waitpid(child, &status, 0), child);
	MUST(status);
}

/* One child leaves libfabric alone, and one opens its own endpoints. Then the parent is killed. */
static void forks(void)
{
	struct rig r = {0}, own = {0};
	pid_t child;

	open_rig(&r);
	exchange(&r, 1);
	child = fork();
	if (child == 0)
		exit(0);
	wait_for(child);
	child = fork();
	if (child == 0) {
		open_rig(&own);
		exchange(&own, 2);
		close_rig(&own);
		exit(0);
	}
	wait_for(child);
	exchange(&r, 3);
	(void)raise(SIGKILL);
}

/* NUMBER messages. Then it reads a line, polls until there is another, and blocks for good. */
static void phases(void)
{
	struct rig r = {.wait = FI_WAIT_UNSPEC};
	struct fi_cq_tagged_entry entry;
	char line;

	open_rig(&r);
	for (long i = 0; i < number; i++)
		exchange(&r, (uint64_t)i);
	EXPECT(write(STDOUT_FILENO, "\n", 1), 1);
	EXPECT(read(STDIN_FILENO, &line, 1), 1);
	MUST(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK));
	while (read(STDIN_FILENO, &line, 1) != 1)
		EXPECT(fi_cq_read(r.b.rx, &entry, 1), -FI_EAGAIN);
	for (;;)
		fi_cq_sread(r.b.rx, &entry, 1, NULL, -1);
}

/* Enough messages to fill the log's buffer several times, with files limited to NUMBER bytes unless that is 0. */
static void many(void)
{
	struct rig r = {0};

	if (number)
		MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)number, (rlim_t)number}));
	open_rig(&r);
	for (uint64_t i = 0; i < 4000; i++)
		exchange(&r, i);
	close_rig(&r);
}

/* The program takes the log's descriptor for a file of its own, which must stay empty. */
static void stolen(void)
{
	FILE *own = tmpfile();
	struct rig r = {0};
	struct stat st;

	open_rig(&r);
	EXPECT(dup2(fileno(own), log_descriptor()) > 0, 1);
	for (uint64_t i = 0; i < 4000; i++)
		exchange(&r, i);
	MUST(fstat(fileno(own), &st));
	MUST(st.st_size);
	close_rig(&r);
}

/* tcp 2.x knows a domain with this threading by the address of its table. */
static void per_completion(void)
{
	struct rig r = {.threading = FI_THREAD_COMPLETION};

	open_rig(&r);
	exchange(&r, 1);
	close_rig(&r);
}

/* As if MPI were linked statically. Both callers reach it with the same stack pointer. */
NAMED int MPI_Send(struct rig *r, uint64_t tag);
NAMED int MPI_Send(struct rig *r, uint64_t tag)
{
	exchange(r, tag);
	return 0;
}

static volatile int sink;

NAMED static void solve(struct rig *r)
{
	sink = MPI_Send(r, 1) + 1;
}

NAMED static void report(struct rig *r)
{
	sink = MPI_Send(r, 2) + 2;
}

static void callers(void)
{
	struct rig r = {0};

	open_rig(&r);
	for (int i = 0; i < 50; i++) {
		solve(&r);
		report(&r);
	}
	close_rig(&r);
}

/* Every kind of record, for the stored sample. */
static void sample(void)
{
	provider = "tcp";
	connected();
	provider = "sockets";
	errors();
	slices();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(messages), SCENARIO(sources), SCENARIO(errors), SCENARIO(slices), SCENARIO(contexts),
		SCENARIO(idle), SCENARIO(connected), SCENARIO(scalable), SCENARIO(shared), SCENARIO(onesided),
		SCENARIO(threads), SCENARIO(crowd), SCENARIO(forks), SCENARIO(phases), SCENARIO(many),
		SCENARIO(stolen), SCENARIO(per_completion), SCENARIO(callers), SCENARIO(sample),
		SCENARIO(burst), SCENARIO(late), SCENARIO(freed), SCENARIO(listens), SCENARIO(regions),
		SCENARIO(bad_key), SCENARIO(lenders), {0},
	};

	if (argc < 3)
		return 2;
	provider = argv[1];
	number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	return run_scenario(scenarios, argv[2]);
}
