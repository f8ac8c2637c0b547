/*
 * A provider of one-sided transfers with one seeded fault, and a correct program on top: standin FAULT HOOK.
 * It carries out each transfer inside its call. Its registration cache gives one fid for equal ranges.
 */
#include <dlfcn.h>
#include <glob.h>
#include <sys/mman.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/providers/fi_prov.h>

#include "rig.h"

static const char *fault;

static int has(const char *name)
{
	return strcmp(fault, name) == 0;
}

static struct region {
	struct fid_mr mr;
	char *bytes;
	size_t len;
	int users;
} regions[4];

static struct queue {
	struct fid_cq cq;
	struct fi_cq_err_entry entries[8];
	size_t read, written;
} queues[4];

static struct fid_ep endpoints[2];
static uint64_t counted;

/* A write that waits for the next call to transmit. */
static struct {
	char *to, bytes[8192];
	size_t len;
} late;

static void catch_up(void)
{
	if (late.len)
		memcpy(late.to, late.bytes, late.len);
	late.len = 0;
}

static char *locate(uint64_t addr, size_t len, uint64_t key)
{
	struct region *r = &regions[has("any_key") ? 0 : key % 4];

	return r->users && addr + len <= r->len ? r->bytes + addr : NULL;
}

static void push(struct queue *q, struct fi_cq_err_entry entry)
{
	q->entries[q->written++ % 8] = entry;
}

/* Only the first endpoint transmits, and only to the second. */
static ssize_t complete(void *context, uint64_t flags, const char *at)
{
	push(&queues[0], (struct fi_cq_err_entry){.op_context = context, .flags = flags, .err = at ? 0 : FI_EACCES});
	if (at && flags & FI_WRITE)
		counted += has("counts_twice") ? 2 : 1;
	return 0;
}

static ssize_t put(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	const char *from = msg->msg_iov->iov_base;
	char *to = NULL;

	(void)ep;
	if (has("refuses"))
		return -FI_EAGAIN;
	catch_up();
	for (const struct fi_rma_iov *part = msg->rma_iov; part < msg->rma_iov + msg->rma_iov_count; from += part++->len) {
		to = locate(part->addr, part->len, part->key);
		if (to && has(flags & FI_REMOTE_CQ_DATA ? "early_notice" : "early_success")) {
			late.to = to;
			memcpy(late.bytes, from, late.len = part->len);
		} else if (to) {
			memcpy(to, from, part->len);
		}
	}
	if (to && has("spills"))
		to[4096] = 1;
	if (flags & FI_REMOTE_CQ_DATA)
		push(&queues[3], (struct fi_cq_err_entry){
			.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, .len = msg->msg_iov->iov_len, .data = msg->data + has("wrong_data")});
	if (has("ends_twice"))
		push(&queues[0], (struct fi_cq_err_entry){.op_context = msg->context, .flags = FI_RMA | FI_WRITE});
	return complete(msg->context, FI_RMA | FI_WRITE, to);
}

static ssize_t get(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	const char *from = locate(addr, len, key);

	(void)ep, (void)desc, (void)peer;
	catch_up();
	if (from)
		memcpy(buf, from, len);
	/* Between the samples, where only the hash can tell. */
	if (from && has("garbles_get"))
		((char *)buf)[100]++;
	return complete(context, FI_RMA | FI_READ, from);
}

static ssize_t fetch_sum(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result, void *result_desc,
			 fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	uint64_t *word = (void *)locate(addr, sizeof *word, key);

	(void)ep, (void)count, (void)desc, (void)result_desc, (void)peer, (void)type, (void)op;
	*(uint64_t *)result = *word;
	*word += *(const uint64_t *)buf * (has("adds_twice") ? 2 : 1);
	return complete(context, FI_ATOMIC | FI_READ, (char *)word);
}

static ssize_t read_queue(struct fid_cq *cq, void *buf, size_t count)
{
	struct queue *q = (struct queue *)cq;

	if (!count || q->read == q->written)
		return -FI_EAGAIN;
	if (q->entries[q->read % 8].err)
		return -FI_EAVAIL;
	memcpy(buf, &q->entries[q->read++ % 8], sizeof(struct fi_cq_tagged_entry));
	return 1;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct queue *q = (struct queue *)cq;

	(void)flags;
	*entry = q->entries[q->read++ % 8];
	return 1;
}

static uint64_t read_counter(struct fid_cntr *counter)
{
	(void)counter;
	return counted;
}

static int add_to_counter(struct fid_cntr *counter, uint64_t value)
{
	(void)counter;
	counted += value;
	return 0;
}

static int close_any(struct fid *fid)
{
	if (fid->fclass == FI_CLASS_MR)
		((struct region *)fid)->users--;
	return 0;
}

static int bind_any(struct fid *fid, struct fid *other, uint64_t flags)
{
	(void)fid, (void)other, (void)flags;
	return 0;
}

static int control_any(struct fid *fid, int command, void *arg)
{
	(void)fid, (void)command, (void)arg;
	return 0;
}

static struct fi_ops fid_ops = {.size = sizeof fid_ops, .close = close_any, .bind = bind_any, .control = control_any};

#define FID(class) {.fclass = (class), .ops = &fid_ops}

static int reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
	       struct fid_mr **mr, void *context)
{
	struct region *r = regions;

	(void)fid, (void)access, (void)offset, (void)key, (void)flags, (void)context;
	while (r->users && r->bytes != buf)
		r++;
	if (!r->users++)
		*r = (struct region){{FID(FI_CLASS_MR), r, (uint64_t)(r - regions)}, (char *)buf, len, 1};
	*mr = &r->mr;
	return 0;
}

static int get_name(fid_t fid, void *address, size_t *size)
{
	*size = (size_t)snprintf(address, *size, "fake://%d", (int)((struct fid_ep *)fid - endpoints)) + 1;
	return 0;
}

static int insert_name(struct fid_av *av, const void *address, size_t count, fi_addr_t *index, uint64_t flags, void *context)
{
	static fi_addr_t next;

	(void)av, (void)address, (void)flags, (void)context;
	*index = next++;
	return (int)count;
}

static int open_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out, void *context)
{
	static struct fi_ops_cm cm = {.size = sizeof cm, .getname = get_name};
	static struct fi_ops_rma rma = {.size = sizeof rma, .writemsg = put, .read = get};
	static struct fi_ops_atomic atomic = {.size = sizeof atomic, .readwrite = fetch_sum};
	static size_t opened;

	(void)domain, (void)info, (void)context;
	*out = &endpoints[opened++];
	**out = (struct fid_ep){.fid = FID(FI_CLASS_EP), .cm = &cm, .rma = &rma, .atomic = &atomic};
	return 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out, void *context)
{
	static struct fi_ops_cq ops = {.size = sizeof ops, .read = read_queue, .readerr = read_error};
	static size_t opened;

	(void)domain, (void)attr, (void)context;
	*out = &queues[opened++].cq;
	**out = (struct fid_cq){FID(FI_CLASS_CQ), &ops};
	return 0;
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out, void *context)
{
	static struct fi_ops_av ops = {.size = sizeof ops, .insert = insert_name};
	static struct fid_av av = {FID(FI_CLASS_AV), &ops};

	(void)domain, (void)attr, (void)context;
	*out = &av;
	return 0;
}

static int open_counter(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **out, void *context)
{
	static struct fi_ops_cntr ops = {.size = sizeof ops, .read = read_counter, .add = add_to_counter};
	static struct fid_cntr counter = {FID(FI_CLASS_CNTR), &ops};

	(void)domain, (void)attr, (void)context;
	*out = &counter;
	return 0;
}

static int open_dom(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out, void *context)
{
	static struct fi_ops_domain ops = {
		.size = sizeof ops, .endpoint = open_ep, .cq_open = open_cq, .av_open = open_av, .cntr_open = open_counter};
	static struct fi_ops_mr mr = {.size = sizeof mr, .reg = reg};
	static struct fid_domain domain = {FID(FI_CLASS_DOMAIN), &ops, &mr};

	(void)fabric, (void)info, (void)context;
	*out = &domain;
	return 0;
}

/* The program. */

enum { SIZE = 16384, LENGTH = 2000, WORD = 12000, REMOTE = FI_REMOTE_READ | FI_REMOTE_WRITE };

static struct fid_mr *lend(struct rig *r, void *bytes, size_t len, uint64_t access)
{
	struct fid_mr *mr;

	MUST(fi_mr_reg(r->domain, bytes, len, access, 0, 0, 0, &mr, NULL));
	return mr;
}

/* The provider reads no descriptors, so the pointer to them may be anything. */
static void post_put(struct rig *r, char *bytes, struct fi_rma_iov *parts, size_t count, uint64_t flags)
{
	struct fi_msg_rma msg = {&(struct iovec){bytes, LENGTH}, CONTEXT(8), 1, r->b.addr, parts, count, CONTEXT(1), 77};

	fill(bytes, LENGTH, parts->addr);
	MUST(fi_writemsg(r->a.ep, &msg, flags));
}

static void transfer(struct rig *r, struct fid_cntr *counter)
{
	static _Alignas(8) char exposed[SIZE], out[LENGTH], in[LENGTH];
	struct fid_mr *mr = lend(r, exposed, SIZE, REMOTE), *own = lend(r, in, LENGTH, FI_READ);
	uint64_t key = fi_mr_key(mr), five = 5, old;

	post_put(r, out, &(struct fi_rma_iov){512, LENGTH, key}, 1, FI_DELIVERY_COMPLETE);
	if (has("program_writes"))
		out[0]++;
	next(r, r->a.tx);
	MUST(fi_read(r->a.ep, in, LENGTH, fi_mr_desc(own), r->b.addr, 512, key, CONTEXT(2)));
	if (has("program_closes"))
		MUST(fi_close(&own->fid));
	next(r, r->a.tx);

	post_put(r, out, (struct fi_rma_iov[]){{4096, 50, key}, {5120, LENGTH - 50, key}}, 2, FI_REMOTE_CQ_DATA);
	next(r, r->b.rx);
	next(r, r->a.tx);
	MUST(fi_cntr_add(counter, 10));
	fi_cntr_read(counter);

	MUST(fi_read(r->a.ep, in, 8, NULL, r->b.addr, 0, key + 2, CONTEXT(3)));
	next(r, r->a.tx);
	for (int i = 0; i < 3; i++) {
		MUST(fi_fetch_atomic(r->a.ep, &five, 1, NULL, &old, NULL, r->b.addr, WORD, key, FI_UINT64, FI_SUM, CONTEXT(4)));
		next(r, r->a.tx);
	}
	MUST(fi_close(&mr->fid));
}

/* What a program may do to its regions, and anyone to the file that tells where to look. */
static void endure(struct rig *r)
{
	static char out[LENGTH];
	char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), pattern[4096];
	struct fid_mr *first = lend(r, pages, SIZE, REMOTE), *again = lend(r, pages, SIZE, REMOTE), *all = lend(r, NULL, SIZE_MAX, REMOTE);
	glob_t ring;

	EXPECT(first, again);
	MUST(fi_close(&again->fid));
	post_put(r, out, &(struct fi_rma_iov){0, LENGTH, fi_mr_key(first)}, 1, 0);
	MUST(munmap(pages, SIZE));
	next(r, r->a.tx);

	(void)snprintf(pattern, sizeof pattern, "%s/*.ofiranges", getenv("OFISPEC_RECORD_DIR"));
	MUST(glob(pattern, 0, NULL, &ring));
	MUST(truncate(ring.gl_pathv[0], 0));
	globfree(&ring);
	post_put(r, out, &(struct fi_rma_iov){SIZE, LENGTH, fi_mr_key(first)}, 1, 0);
	EXPECT(next(r, r->a.tx).err, FI_EACCES);
	MUST(fi_close(&first->fid));
	MUST(fi_close(&all->fid));
	EXPECT(regions[0].users + regions[1].users, 0);
}

/* Puts that differ only in their bytes. */
static void insist(struct rig *r)
{
	for (int i = 0; i < 1000; i++) {
		char byte = (char)(i % 20);
		struct fi_msg_rma msg = {&(struct iovec){&byte, 1}, NULL, 1, r->b.addr, &(struct fi_rma_iov){0, 1, 0}, 1, NULL, 0};

		EXPECT(fi_writemsg(r->a.ep, &msg, 0), -FI_EAGAIN);
	}
}

int main(int argc, char **argv)
{
	static struct fi_ops_fabric ops = {.size = sizeof ops, .domain = open_dom};
	static struct fid_fabric own = {.fid = FID(FI_CLASS_FABRIC), .ops = &ops};
	struct fi_info info = {
		.addr_format = FI_ADDR_STR, .ep_attr = &(struct fi_ep_attr){.type = FI_EP_RDM, .max_msg_size = SIZE},
		.domain_attr = &(struct fi_domain_attr){.cq_data_size = 8}, .tx_attr = &(struct fi_tx_attr){.size = 8},
		.rx_attr = &(struct fi_rx_attr){.size = 8}};
	struct fi_provider *(*entry)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "fi_prov_ini");
	struct fid_cntr *counter;
	struct rig r = {0};

	fault = argv[1];
	provider = "standin";
	MUST(entry()->fabric(&(struct fi_fabric_attr){.fabric = &own}, &r.fabric,
			     &(struct fi_provider){.name = provider, .fi_version = FI_VERSION(2, 0)}));
	MUST(fi_domain(r.fabric, &info, &r.domain, NULL));
	MUST(fi_av_open(r.domain, &(struct fi_av_attr){0}, &r.av, NULL));
	MUST(fi_cntr_open(r.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	open_end(&r, &r.a, &info, &counter->fid, FI_WRITE);
	open_end(&r, &r.b, &info, NULL, 0);
	if (has("endure"))
		endure(&r);
	else if (has("refuses"))
		insist(&r);
	else
		transfer(&r, counter);
	close_end(&r.a);
	close_end(&r.b);
	return 0;
}
