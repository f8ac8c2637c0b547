/*
 * Memory regions. A registration cache may give the same fid again while it is
 * open, or after its close. So a region is no object with tables of its own:
 * all that have the same table share one copy, which is never taken back.
 */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "hook.h"

/* FI_MR_BASIC, which later headers warn of, and FI_MR_DMABUF, which earlier ones lack */
enum { MODE_BASIC = 1 };
#define FLAG_DMABUF (1ULL << 40)

static struct shared_table {
	struct shared_table *next;
	union {
		struct fi_ops ops;
		uintptr_t words[TABLE_WORDS];
	} real, copy;
} *tables;

static void *regions; /* a tree of those that are open, by fid */

bool any_region_is_open(void)
{
	return LOAD(regions) != NULL;
}

static int compare_regions(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)((const struct region *)a)->fid, y = (uintptr_t)((const struct region *)b)->fid;

	return (x > y) - (x < y);
}

/* These three need the lock. */
static struct region *find(const struct fid *fid)
{
	struct region **node = tfind(&(struct region){.fid = fid}, &regions, compare_regions);

	return node ? *node : NULL;
}

static void add(struct region *region)
{
	void *root = regions;
	struct region **node = tsearch(region, &root, compare_regions);

	STORE(regions, root);
	if (!node) {
		log_stop(ENOMEM);
	} else if (*node != region) {
		region->twin = *node;
		*node = region;
	}
}

static void take_out(struct region *region)
{
	void *root = regions;

	tdelete(region, &root, compare_regions);
	if (region->twin && !tsearch(region->twin, &root, compare_regions))
		log_stop(ENOMEM);
	STORE(regions, root);
	region->twin = NULL;
}

static const struct fi_ops *real_table(const struct fid *fid)
{
	return &((struct shared_table *)((char *)fid->ops - offsetof(struct shared_table, copy)))->real.ops;
}

static void start_on(struct call *call, const struct region *region)
{
	if (!call->thread)
		return;
	call->head->object = region && region->log == call->log ? region->record.object : 0;
	take_stack(call);
	call_start(call);
}

/* What a call on a region is entered with, since its domain may be gone. */
static struct object no_object;

static int mr_close(struct fid *fid)
{
	struct region *region;
	struct call call;
	int result;

	call_enter(&call, &no_object, FN_CLOSE);
	lock();
	region = find(fid);
	if (region) {
		take_out(region);
		unwatch_region(&call, region);
	}
	unlock();
	start_on(&call, region);
	result = real_table(fid)->close(fid);
	if (result != 0 && region) {
		lock();
		add(region);
		unlock();
	} else {
		free(region);
	}
	return call_end(&call, result);
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	const struct region *region;
	struct call call;
	int result;

	call_enter(&call, &no_object, FN_BIND);
	lock();
	region = find(fid);
	unlock();
	start_on(&call, region);
	result = real_table(fid)->bind(fid, other, flags);
	if (result != 0)
		return call_end(&call, result);
	call_end_value(&call, REC_BIND, id_of(object_find(other)), flags, result);
	return result;
}

/* It needs the lock. */
static void wrap_region(struct fid *fid)
{
	static const struct fi_ops ours = {.close = mr_close, .bind = mr_bind};
	struct shared_table wanted = {.next = tables}, *table = tables;

	overlay_table(wanted.real.words, fid->ops, &(struct fi_ops){0}, sizeof ours);
	for (; table; table = table->next) {
		if (fid->ops == &table->copy.ops)
			return;
		if (memcmp(table->real.words, wanted.real.words, sizeof wanted.real.words) == 0)
			break;
	}
	if (!table && (table = allocate(sizeof *table))) {
		overlay_table(wanted.copy.words, fid->ops, &ours, sizeof ours);
		*table = wanted;
		tables = table;
	}
	if (table)
		fid->ops = &table->copy.ops;
}

struct registration {
	struct call call;
	struct log_region record;
	bool readable;
	size_t size;
	uint8_t samples[SAMPLES_SIZE];
};

/* The bytes are read first: a peer that knows the key may write before the call returns. */
static struct object *begin(struct registration *r, struct fid *fid, enum function function,
			    const struct fi_mr_attr *attr, uint64_t flags)
{
	const uint64_t harmless = FI_RMA_EVENT | FI_RMA_PMEM | FI_HMEM_DEVICE_ONLY | FI_HMEM_HOST_ALLOC;
	struct object *domain = object_of(fid);
	uint64_t mode = domain->open.mr_mode;
	struct log_region *record = &r->record;

	if (!call_enter(&r->call, domain, function))
		return domain;
	*record = (struct log_region){.access = attr ? attr->access : 0};
	if (attr && attr->iov_count == 1 && attr->mr_iov && !(flags & FLAG_DMABUF)) {
		record->start = (uintptr_t)attr->mr_iov->iov_base;
		record->len = attr->mr_iov->iov_len;
		record->base = mode == MODE_BASIC || mode & FI_MR_VIRT_ADDR ? record->start : 0;
		record->plain = !attr->offset && !(flags & ~harmless) &&
				!(mode & (FI_MR_RAW | FI_MR_ENDPOINT)) && !domain->registers_later;
	}
	r->readable = record->plain && record->access & (FI_REMOTE_READ | FI_REMOTE_WRITE) &&
		      !(domain->open.caps & FI_HMEM && attr->iface);
	r->size = 0;
	if (r->readable)
		r->size = read_region(&r->call, record, (struct log_range){record->base, record->len, 0}, &record->digest, r->samples);
	take_stack(&r->call);
	call_start(&r->call);
	return domain;
}

static int end(struct registration *r, struct fid_mr **mr, int result)
{
	struct call *call = &r->call;
	struct region *region;

	if (!call->thread || result != 0)
		return call_end(call, result);
	call_returned(call, result);
	r->record.object = next_object_id();
	region = call->object->registers_later ? NULL : allocate(sizeof *region);
	if (region) {
		r->record.key = (*mr)->key;
		r->record.desc = (uintptr_t)(*mr)->mem_desc;
	}
	call_log(call, MOVE, REC_REGION, &r->record, sizeof r->record, r->samples, r->size);
	if (region) {
		*region = (struct region){.fid = &(*mr)->fid, .log = call->log, .record = r->record};
		lock();
		wrap_region(&(*mr)->fid);
		add(region);
		if (r->readable)
			watch_region(call, region);
		unlock();
	}
	call_leave(call);
	return result;
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset, uint64_t key,
		  uint64_t flags, struct fid_mr **mr, void *context)
{
	struct registration r;
	struct object *o = begin(&r, fid, FN_MR_REG, &(struct fi_mr_attr){
		.mr_iov = &(struct iovec){(void *)buf, len}, .iov_count = 1, .access = access, .offset = offset}, flags);

	return end(&r, mr, REAL(o, mr)->reg(fid, buf, len, access, offset, key, flags, mr, context));
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access, uint64_t offset, uint64_t key,
		   uint64_t flags, struct fid_mr **mr, void *context)
{
	struct registration r;
	struct object *o = begin(&r, fid, FN_MR_REGV, &(struct fi_mr_attr){
		.mr_iov = iov, .iov_count = count, .access = access, .offset = offset}, flags);

	return end(&r, mr, REAL(o, mr)->regv(fid, iov, count, access, offset, key, flags, mr, context));
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **mr)
{
	struct registration r;
	struct object *o = begin(&r, fid, FN_MR_REGATTR, attr, flags);

	return end(&r, mr, REAL(o, mr)->regattr(fid, attr, flags, mr));
}

void wrap_registration(struct object *domain)
{
	static const struct fi_ops_mr ops = {.reg = mr_reg, .regv = mr_regv, .regattr = mr_regattr};

	SWAP(domain, mr, ((struct fid_domain *)domain->fid)->mr, ops);
}
