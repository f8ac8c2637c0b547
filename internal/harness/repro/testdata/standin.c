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

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

enum { OPEN, SEND, RECV, READ, EVENT, CANCEL, TX_LEFT, RX_LEFT, SHUTDOWN, CLOSE };
enum { MULTI = 1, PEEK = 2, INJECT = 4, QUIET = 8, TAGGED = 16, BLOCK = 32, CONNECTED = 64 };

struct request {
	uint64_t op, pid, flags, level, len, peer, tag, ignore, tx_size, rx_size;
	const void *buf, *context;
};

struct reply {
	int64_t result, kind, release, tagged, err, len, olen, tag, src;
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
			 (flags & FI_INJECT ? INJECT : 0) | (flags & FI_COMPLETION ? 0 : QUIET);
	request.buf = iov->iov_base;
	request.len = iov->iov_len;
	return ask(of(ep), request).result;
}

static ssize_t send_msg(struct fid_ep *ep, const struct fi_msg *m, uint64_t flags)
{
	return post(ep, (struct request){.op = SEND, .peer = m->addr, .context = m->context}, m->msg_iov, flags);
}

static ssize_t recv_msg(struct fid_ep *ep, const struct fi_msg *m, uint64_t flags)
{
	return post(ep, (struct request){.op = RECV, .peer = m->addr, .context = m->context}, m->msg_iov, flags);
}

static ssize_t tagged(struct fid_ep *ep, uint64_t op, const struct fi_msg_tagged *m, uint64_t flags)
{
	struct request r = {.op = op, .flags = TAGGED, .peer = m->addr, .tag = m->tag, .ignore = m->ignore, .context = m->context};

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

static _Thread_local struct fi_cq_err_entry failed;

static ssize_t read_one(struct fid_cq *cq, void *out, fi_addr_t *src, uint64_t flags)
{
	const uint64_t kinds[] = {FI_SEND, FI_RECV, 0};
	struct reply r = ask(of(cq), (struct request){.op = READ, .flags = flags});

	if (r.result <= 0)
		return r.result;
	failed = (struct fi_cq_err_entry){
		.op_context = r.context, .len = r.len, .buf = r.buf, .tag = r.tag, .olen = r.olen, .err = (int)r.err,
		.flags = kinds[r.kind] | (r.release ? FI_MULTI_RECV : 0) | (r.tagged ? FI_TAGGED : 0),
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
static int on_close(struct fid *fid) { return fid == &of(fid)->ep.fid ? call(fid, CLOSE) : 0; }
static int on_bind(struct fid *fid, struct fid *other, uint64_t flags) { return 0; }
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
	};
	*domain = &of(f)->domain;
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops common = {.size = sizeof common, .close = on_close, .bind = on_bind, .control = on_control};
	static struct fi_ops_fabric fabric_ops = {.domain = open_domain, .passive_ep = open_pep, .eq_open = open_eq};
	static struct fi_ops_domain domain_ops = {.av_open = open_av, .cq_open = open_cq, .endpoint = open_ep};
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
		.fabric = {.fid = fid, .ops = &fabric_ops}, .domain = {.fid = fid, .ops = &domain_ops}, .cq = {.fid = fid, .ops = &cq_ops},
		.av = {.fid = fid, .ops = &av_ops}, .eq = {.fid = fid, .ops = &eq_ops}, .pep = {.fid = fid, .cm = &cm_ops},
		.ep = {.fid = fid, .ops = &ep_ops, .cm = &cm_ops, .msg = &msg_ops, .tagged = &tagged_ops}, .lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*fabric = &a->fabric;
	return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **info)
{
	*info = (struct fi_info *)hints;
	(*info)->mode = 0;
	(*info)->tx_attr->inject_size = 64;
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
