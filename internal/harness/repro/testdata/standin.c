// A library to link in place of libfabric, which hands each call to the test over
// a socket. standin_test.go has the other end, and makes the calls on a Go provider.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

enum { OPEN, SEND, RECV, READ, EVENT, CANCEL, TX_LEFT, RX_LEFT, SHUTDOWN, CLOSE, PUT, GET, ATOMIC, REGISTER, DEREGISTER, COUNTER };
enum { MULTI = 1, PEEK = 2, INJECT = 4, QUIET = 8, TAGGED = 16, BLOCK = 32, CONNECTED = 64, DATA = 128, FENCE = 256 };
enum { READ_VALUE, READ_ERRORS, ADD, ADD_ERRORS, SET, SET_ERRORS, WAIT };
enum { OF_REGION = 6 }; // follows the kinds of counter

struct request {
	uint64_t op, pid, flags, level, len, peer, tag, ignore, tx_size, rx_size;
	uint64_t caps, counters, order, data, key, addr, fn, operand, compare;
	const void *buf, *context;
};

struct reply {
	int64_t result, kind, release, tagged, err, len, olen, tag, src, has_data, data;
	void *buf, *context;
};

// Each endpoint has a fabric to itself, so one structure holds all its objects.
struct all {
	struct fid_fabric fabric;
	struct fid_domain domain;
	struct fid_cq cq;
	struct fid_av av;
	struct fid_eq eq;
	struct fid_pep pep;
	struct fid_ep ep;
	struct request open;
	pthread_mutex_t lock;
	int link;
	uint32_t event;
	atomic_bool signaled;
};

struct counter {
	struct fid_cntr cntr;
	uint64_t kind, key;
};

// pack turns flags into a set in which bit i stands for flag i of the list.
#define PACK(flags, ...) pack(flags, (uint64_t[]){__VA_ARGS__, 0})

static uint64_t pack(uint64_t flags, const uint64_t *list)
{
	uint64_t set = 0;

	for (int i = 0; list[i]; i++)
		set |= flags & list[i] ? 1U << i : 0;
	return set;
}

static struct all *of(const void *object) { return ((const struct fid *)object)->context; }

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

static struct reply ask(struct all *a, struct request request)
{
	struct reply reply;

	request.pid = getpid();
	pthread_mutex_lock(&a->lock);
	if (write(a->link, &request, sizeof request) < 0 || recv(a->link, &reply, sizeof reply, MSG_WAITALL) <= 0)
		abort();
	pthread_mutex_unlock(&a->lock);
	return reply;
}

static int call(const void *object, uint64_t op) { return (int)ask(of(object), (struct request){.op = op}).result; }

static int open_once(struct all *a)
{
	struct sockaddr_un to = {.sun_family = AF_UNIX};

	if (a->link)
		return 0;
	strncpy(to.sun_path, setting("STANDIN_SOCKET"), sizeof to.sun_path - 1);
	a->link = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(a->link, (struct sockaddr *)&to, sizeof to))
		abort();
	return (int)ask(a, a->open).result;
}

static ssize_t post(struct fid_ep *ep, struct request request, const struct iovec *iov, uint64_t flags)
{
	const uint64_t levels[] = {FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE};

	for (int i = 0; i < 3; i++)
		if (flags & levels[i])
			request.level = i + 1;
	request.flags |= (flags & FI_MULTI_RECV ? MULTI : 0) | (flags & FI_PEEK ? PEEK : 0) |
			 (flags & FI_INJECT ? INJECT : 0) | (flags & FI_COMPLETION ? 0 : QUIET) |
			 (flags & FI_REMOTE_CQ_DATA ? DATA : 0) | (flags & FI_FENCE ? FENCE : 0);
	request.buf = iov->iov_base;
	request.len = iov->iov_len;
	return ask(of(ep), request).result;
}

static ssize_t send_msg(struct fid_ep *ep, const struct fi_msg *m, uint64_t flags)
{
	return post(ep, (struct request){.op = SEND, .peer = m->addr, .data = m->data, .context = m->context}, m->msg_iov, flags);
}

static ssize_t recv_msg(struct fid_ep *ep, const struct fi_msg *m, uint64_t flags)
{
	return post(ep, (struct request){.op = RECV, .peer = m->addr, .context = m->context}, m->msg_iov, flags);
}

static ssize_t tagged(struct fid_ep *ep, uint64_t op, const struct fi_msg_tagged *m, uint64_t flags)
{
	struct request r = {.op = op, .flags = TAGGED, .peer = m->addr, .tag = m->tag, .ignore = m->ignore, .data = m->data, .context = m->context};

	return post(ep, r, m->msg_iov, flags);
}

static ssize_t send_tagged(struct fid_ep *ep, const struct fi_msg_tagged *m, uint64_t flags) { return tagged(ep, SEND, m, flags); }
static ssize_t recv_tagged(struct fid_ep *ep, const struct fi_msg_tagged *m, uint64_t flags) { return tagged(ep, RECV, m, flags); }

static ssize_t plain(struct fid_ep *ep, struct request request, const void *buf, size_t len)
{
	return post(ep, request, &(struct iovec){(void *)buf, len}, FI_COMPLETION);
}

static ssize_t send_plain(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to, void *context)
{
	return plain(ep, (struct request){.op = SEND, .peer = to, .context = context}, buf, len);
}

static ssize_t recv_plain(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from, void *context)
{
	return plain(ep, (struct request){.op = RECV, .peer = from, .context = context}, buf, len);
}

static ssize_t tsend_plain(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to, uint64_t tag, void *context)
{
	return plain(ep, (struct request){.op = SEND, .flags = TAGGED, .peer = to, .tag = tag, .context = context}, buf, len);
}

static ssize_t trecv_plain(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return plain(ep, (struct request){.op = RECV, .flags = TAGGED, .peer = from, .tag = tag, .ignore = ignore, .context = context}, buf, len);
}

static ssize_t inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to)
{
	return post(ep, (struct request){.op = SEND, .peer = to}, &(struct iovec){(void *)buf, len}, FI_INJECT);
}

static ssize_t inject_tagged(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to, uint64_t tag)
{
	return post(ep, (struct request){.op = SEND, .flags = TAGGED, .peer = to, .tag = tag}, &(struct iovec){(void *)buf, len}, FI_INJECT);
}

static ssize_t rma(struct fid_ep *ep, uint64_t op, const struct fi_msg_rma *m, uint64_t flags)
{
	struct request r = {.op = op, .peer = m->addr, .key = m->rma_iov->key, .addr = m->rma_iov->addr, .data = m->data, .context = m->context};

	return post(ep, r, m->msg_iov, flags);
}

static ssize_t write_msg(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t flags) { return rma(ep, PUT, m, flags); }
static ssize_t read_msg(struct fid_ep *ep, const struct fi_msg_rma *m, uint64_t flags) { return rma(ep, GET, m, flags); }

static ssize_t write_plain(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to, uint64_t addr, uint64_t key, void *context)
{
	return plain(ep, (struct request){.op = PUT, .peer = to, .key = key, .addr = addr, .context = context}, buf, len);
}

static ssize_t get_plain(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t to, uint64_t addr, uint64_t key, void *context)
{
	return plain(ep, (struct request){.op = GET, .peer = to, .key = key, .addr = addr, .context = context}, buf, len);
}

static ssize_t inject_write(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to, uint64_t addr, uint64_t key)
{
	return post(ep, (struct request){.op = PUT, .peer = to, .key = key, .addr = addr}, &(struct iovec){(void *)buf, len}, FI_INJECT);
}

// The buffer of an atomic is the word for what it fetches.
static ssize_t swap(struct fid_ep *ep, const struct fi_msg_atomic *m, const struct fi_ioc *compare, void **desc, size_t count,
		    struct fi_ioc *old, void **old_desc, size_t old_count, uint64_t flags)
{
	struct request r = {
		.op = ATOMIC, .peer = m->addr, .key = m->rma_iov->key, .addr = m->rma_iov->addr, .context = m->context,
		.fn = count + old_count, .operand = *(uint64_t *)m->msg_iov->addr, .compare = compare ? *(uint64_t *)compare->addr : 0,
	};

	return post(ep, r, &(struct iovec){old ? old->addr : m->msg_iov->addr, 8}, flags);
}

static ssize_t fetch(struct fid_ep *ep, const struct fi_msg_atomic *m, struct fi_ioc *old, void **desc, size_t count, uint64_t flags)
{
	return swap(ep, m, NULL, NULL, 0, old, desc, count, flags);
}

static ssize_t sum(struct fid_ep *ep, const struct fi_msg_atomic *m, uint64_t flags) { return fetch(ep, m, NULL, NULL, 0, flags); }

static int64_t on_counter(struct fid_cntr *cntr, uint64_t fn, uint64_t operand)
{
	struct counter *c = (struct counter *)cntr;

	return ask(of(cntr), (struct request){.op = COUNTER, .counters = c->kind, .key = c->key, .fn = fn, .operand = operand}).result;
}

static uint64_t count_read(struct fid_cntr *c) { return on_counter(c, READ_VALUE, 0); }
static uint64_t count_errors(struct fid_cntr *c) { return on_counter(c, READ_ERRORS, 0); }
static int count_add(struct fid_cntr *c, uint64_t n) { return (int)on_counter(c, ADD, n); }
static int count_add_errors(struct fid_cntr *c, uint64_t n) { return (int)on_counter(c, ADD_ERRORS, n); }
static int count_set(struct fid_cntr *c, uint64_t n) { return (int)on_counter(c, SET, n); }
static int count_set_errors(struct fid_cntr *c, uint64_t n) { return (int)on_counter(c, SET_ERRORS, n); }
static int count_wait(struct fid_cntr *c, uint64_t n, int timeout) { return (int)on_counter(c, WAIT, n); }

static int open_counter(struct fid_domain *d, struct fi_cntr_attr *attr, struct fid_cntr **cntr, void *context)
{
	static struct fi_ops_cntr ops = {
		.read = count_read, .readerr = count_errors, .add = count_add, .adderr = count_add_errors,
		.set = count_set, .seterr = count_set_errors, .wait = count_wait,
	};
	struct counter *c = malloc(sizeof *c);

	*c = (struct counter){.cntr = {.fid = {FI_CLASS_CNTR, of(d), d->fid.ops}, .ops = &ops}};
	*cntr = &c->cntr;
	return 0;
}

static int open_region(struct fid *d, const void *buf, size_t len, uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
		       struct fid_mr **mr, void *context)
{
	struct reply r = ask(of(d), (struct request){.op = REGISTER, .buf = buf, .len = len, .fn = PACK(access, FI_REMOTE_READ, FI_REMOTE_WRITE)});

	*mr = malloc(sizeof **mr);
	**mr = (struct fid_mr){.fid = {FI_CLASS_MR, of(d), d->ops}, .key = r.data};
	return (int)r.result;
}

static int on_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct counter *c = (struct counter *)other;
	uint64_t kind = PACK(flags, FI_SEND, FI_RECV, FI_WRITE, FI_READ, FI_REMOTE_WRITE, FI_REMOTE_READ);

	if (other->fclass == FI_CLASS_CNTR && fid->fclass == FI_CLASS_MR) {
		c->kind = OF_REGION;
		c->key = ((struct fid_mr *)fid)->key;
	} else if (other->fclass == FI_CLASS_CNTR) {
		c->kind = __builtin_ctzll(kind);
		of(fid)->open.counters |= kind;
	}
	return 0;
}

static int on_close(struct fid *fid)
{
	if (fid->fclass == FI_CLASS_MR)
		return (int)ask(of(fid), (struct request){.op = DEREGISTER, .key = ((struct fid_mr *)fid)->key}).result;
	return fid == &of(fid)->ep.fid ? call(fid, CLOSE) : 0;
}

static _Thread_local struct fi_cq_err_entry failed;

static ssize_t read_one(struct fid_cq *cq, void *out, fi_addr_t *src, uint64_t flags)
{
	const uint64_t kinds[] = {FI_SEND, FI_RECV, 0, FI_WRITE, FI_READ, FI_ATOMIC, FI_REMOTE_WRITE};
	struct reply r = ask(of(cq), (struct request){.op = READ, .flags = flags});

	if (r.result <= 0)
		return r.result;
	failed = (struct fi_cq_err_entry){
		.op_context = r.context, .len = r.len, .buf = r.buf, .tag = r.tag, .olen = r.olen, .err = (int)r.err, .data = r.data,
		.flags = kinds[r.kind] | (r.release ? FI_MULTI_RECV : 0) | (r.tagged ? FI_TAGGED : 0) | (r.has_data ? FI_REMOTE_CQ_DATA : 0),
	};
	if (r.err)
		return -FI_EAVAIL;
	memcpy(out, &failed, sizeof(struct fi_cq_tagged_entry));
	*src = r.src;
	return 1;
}

static ssize_t read_plain(struct fid_cq *cq, void *out, size_t count) { return read_one(cq, out, &(fi_addr_t){0}, 0); }
static ssize_t read_from(struct fid_cq *cq, void *out, size_t count, fi_addr_t *src) { return read_one(cq, out, src, 0); }

static ssize_t sleep_from(struct fid_cq *cq, void *out, size_t count, fi_addr_t *src, const void *condition, int timeout)
{
	ssize_t n;

	while ((n = read_one(cq, out, src, BLOCK)) == -FI_EAGAIN && !atomic_exchange(&of(cq)->signaled, false))
		usleep(500);
	return n;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *out, uint64_t flags)
{
	*out = failed;
	return 1;
}

static ssize_t read_event(struct fid_eq *eq, uint32_t *event, void *out, size_t len, uint64_t flags)
{
	struct all *a = of(eq);

	*event = a->event ? a->event : FI_SHUTDOWN;
	a->event = 0;
	((struct fi_eq_cm_entry *)out)->info = NULL;
	return *event == FI_SHUTDOWN ? call(eq, EVENT) : 1;
}

static int connected(struct fid_ep *ep)
{
	of(ep)->event = FI_CONNECTED;
	return open_once(of(ep));
}

// STANDIN_BREAK has this call raise that signal in place of returning, or hang if it is 0.
static ssize_t cancel(struct fid *fid, void *context)
{
	while (getenv("STANDIN_BREAK") && !raise((int)strtol(setting("STANDIN_BREAK"), NULL, 10)))
		pause();
	return ask(of(fid), (struct request){.op = CANCEL, .context = context}).result;
}

static int get_name(struct fid *fid, void *address, size_t *len) { return snprintf(address, *len, "%s", setting("STANDIN_ADDRESS")) < 0; }
static int on_signal(struct fid_cq *cq) { return of(cq)->signaled = true, 0; }
static int on_listen(struct fid_pep *pep) { return of(pep)->event = FI_CONNREQ, 0; }
static int on_connect(struct fid_ep *ep, const void *to, const void *data, size_t len) { return connected(ep); }
static int on_accept(struct fid_ep *ep, const void *data, size_t len) { return connected(ep); }
static int on_shutdown(struct fid_ep *ep, uint64_t flags) { return call(ep, SHUTDOWN); }
static int on_control(struct fid *fid, int command, void *argument) { return 0; }
static ssize_t tx_left(struct fid_ep *ep) { return call(ep, TX_LEFT); }
static ssize_t rx_left(struct fid_ep *ep) { return call(ep, RX_LEFT); }
static int set_option(struct fid *fid, int level, int name, const void *value, size_t len) { return of(fid)->open.len = *(const size_t *)value, 0; }
static int insert(struct fid_av *av, const void *address, size_t count, fi_addr_t *out, uint64_t flags, void *context) { return open_once(of(av)) + 1; }

static int open_av(struct fid_domain *d, struct fi_av_attr *attr, struct fid_av **av, void *context) { return *av = &of(d)->av, 0; }
static int open_cq(struct fid_domain *d, struct fi_cq_attr *attr, struct fid_cq **cq, void *context) { return *cq = &of(d)->cq, 0; }
static int open_ep(struct fid_domain *d, struct fi_info *info, struct fid_ep **ep, void *context) { return *ep = &of(d)->ep, 0; }
static int open_eq(struct fid_fabric *f, struct fi_eq_attr *attr, struct fid_eq **eq, void *context) { return *eq = &of(f)->eq, 0; }
static int open_pep(struct fid_fabric *f, struct fi_info *info, struct fid_pep **pep, void *context) { return *pep = &of(f)->pep, 0; }

static int open_domain(struct fid_fabric *f, struct fi_info *info, struct fid_domain **domain, void *context)
{
	of(f)->open = (struct request){
		.op = OPEN, .flags = info->ep_attr->type == FI_EP_MSG ? CONNECTED : 0, .tx_size = info->tx_attr->size, .rx_size = info->rx_attr->size,
		.caps = PACK(info->caps | (info->domain_attr->cq_data_size ? FI_REMOTE_CQ_DATA : 0), FI_RMA, FI_ATOMIC, FI_REMOTE_CQ_DATA, FI_FENCE, FI_RMA_EVENT),
		.order = PACK(info->tx_attr->msg_order, FI_ORDER_SAS, FI_ORDER_SAW, FI_ORDER_SAR, FI_ORDER_WAS, FI_ORDER_RAS, FI_ORDER_RAR,
			      FI_ORDER_RAW, FI_ORDER_WAR, FI_ORDER_WAW, FI_ORDER_RMA_RAR, FI_ORDER_RMA_RAW, FI_ORDER_RMA_WAR, FI_ORDER_RMA_WAW),
	};
	*domain = &of(f)->domain;
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops common = {.size = sizeof common, .close = on_close, .bind = on_bind, .control = on_control};
	static struct fi_ops_fabric fabric_ops = {.domain = open_domain, .passive_ep = open_pep, .eq_open = open_eq};
	static struct fi_ops_domain domain_ops = {.av_open = open_av, .cq_open = open_cq, .endpoint = open_ep, .cntr_open = open_counter};
	static struct fi_ops_mr mr_ops = {.reg = open_region};
	static struct fi_ops_rma rma_ops = {.read = get_plain, .write = write_plain, .readmsg = read_msg, .writemsg = write_msg, .inject = inject_write};
	static struct fi_ops_atomic atomic_ops = {.writemsg = sum, .readwritemsg = fetch, .compwritemsg = swap};
	static struct fi_ops_cq cq_ops = {.read = read_plain, .readfrom = read_from, .sreadfrom = sleep_from, .readerr = read_error, .signal = on_signal};
	static struct fi_ops_av av_ops = {.insert = insert};
	static struct fi_ops_eq eq_ops = {.read = read_event};
	static struct fi_ops_ep ep_ops = {.cancel = cancel, .setopt = set_option, .tx_size_left = tx_left, .rx_size_left = rx_left};
	static struct fi_ops_cm cm_ops = {.getname = get_name, .listen = on_listen, .connect = on_connect, .accept = on_accept, .shutdown = on_shutdown};
	static struct fi_ops_msg msg_ops = {.send = send_plain, .recv = recv_plain, .sendmsg = send_msg, .recvmsg = recv_msg, .inject = inject};
	static struct fi_ops_tagged tagged_ops = {.send = tsend_plain, .recv = trecv_plain, .sendmsg = send_tagged, .recvmsg = recv_tagged, .inject = inject_tagged};
	struct all *a = malloc(sizeof *a);
	struct fid fid = {.context = a, .ops = &common};

	*a = (struct all){
		.fabric = {.fid = fid, .ops = &fabric_ops}, .domain = {.fid = fid, .ops = &domain_ops, .mr = &mr_ops}, .cq = {.fid = fid, .ops = &cq_ops},
		.av = {.fid = fid, .ops = &av_ops}, .eq = {.fid = fid, .ops = &eq_ops}, .pep = {.fid = fid, .cm = &cm_ops},
		.ep = {.fid = fid, .ops = &ep_ops, .cm = &cm_ops, .msg = &msg_ops, .tagged = &tagged_ops, .rma = &rma_ops, .atomic = &atomic_ops},
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*fabric = &a->fabric;
	return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **info)
{
	*info = (struct fi_info *)hints;
	(*info)->mode = 0;
	(*info)->domain_attr->mr_mode = 0;
	(*info)->tx_attr->inject_size = 64;
	(*info)->ep_attr->max_order_raw_size = (*info)->ep_attr->max_order_war_size = (*info)->ep_attr->max_order_waw_size = SIZE_MAX;
	return 0;
}

struct fi_info *fi_dupinfo(const struct fi_info *none)
{
	struct fi_info *info = calloc(1, sizeof *info);

	info->tx_attr = calloc(1, sizeof *info->tx_attr);
	info->rx_attr = calloc(1, sizeof *info->rx_attr);
	info->ep_attr = calloc(1, sizeof *info->ep_attr);
	info->domain_attr = calloc(1, sizeof *info->domain_attr);
	info->fabric_attr = calloc(1, sizeof *info->fabric_attr);
	return info;
}

const char *fi_strerror(int errnum) { return errnum == FI_ETRUNC ? "Truncation error" : strerror(errnum); }
uint32_t fi_version(void) { return getenv("STANDIN_OLD") ? FI_VERSION(1, 17) : FI_VERSION(2, 6); }

// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
