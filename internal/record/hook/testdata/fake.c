/*
 * A provider that does what real ones will not do on demand: fake HOOK.
 * Its tables are read-only, it refuses, it has collectives, it sends from a device's memory, and at last it dies inside a send.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include <rdma/fi_collective.h>
#include <rdma/providers/fi_prov.h>

#include "rig.h"

static char words[3];

#define BUF (&words[0])
#define RESULT (&words[1])
#define TOKEN (&words[2])

static ssize_t barrier(struct fid_ep *ep, fi_addr_t group, void *context)
{
	return ep && group == 3 && context == TOKEN ? 0 : -FI_EINVAL;
}

static ssize_t reduce(struct fid_ep *ep, const void *buf, size_t count, void *desc, void *result, void *result_desc,
		      fi_addr_t group, fi_addr_t root, enum fi_datatype type, enum fi_op op, uint64_t flags, void *context)
{
	int same = buf == BUF && count == 2 && !desc && result == RESULT && !result_desc && root == 4 && type == FI_INT32 &&
		   op == FI_MAX && flags == FI_FENCE;

	return same ? barrier(ep, group, context) : -FI_EINVAL;
}

/* The address says what to do. */
enum { REFUSE, FAIL, DIE, ACCEPT };

static ssize_t inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to)
{
	(void)ep, (void)buf, (void)len;
	if (to == DIE)
		(void)raise(SIGKILL);
	if (to == ACCEPT)
		return 0;
	errno = EDOM;
	return to == REFUSE ? -FI_EAGAIN : -FI_EMSGSIZE;
}

static int busy(struct fid *fid)
{
	(void)fid;
	return -FI_EBUSY;
}

static int insert_all(struct fid_av *av, const void *addresses, size_t count, fi_addr_t *indexes, uint64_t flags, void *context)
{
	(void)av, (void)addresses, (void)indexes, (void)flags, (void)context;
	return (int)count;
}

static const struct fi_ops fid_ops = {.size = sizeof fid_ops, .close = busy};
static const struct fi_ops_av av_ops = {.size = sizeof av_ops, .insert = insert_all};
static const struct fi_ops_msg msg_ops = {.size = sizeof msg_ops, .inject = inject};
/* As if it had been built before barrier2 was added. */
static const struct fi_ops_collective collective_ops = {
	.size = offsetof(struct fi_ops_collective, barrier2), .barrier = barrier, .reduce = reduce};

#define FID(class) {.fclass = (class), .ops = (struct fi_ops *)&fid_ops}

static int open_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out, void *context)
{
	static struct fid_ep ep = {
		.fid = FID(FI_CLASS_EP), .msg = (struct fi_ops_msg *)&msg_ops,
		.collective = (struct fi_ops_collective *)&collective_ops};

	(void)domain, (void)info, (void)context;
	*out = &ep;
	return 0;
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out, void *context)
{
	static struct fid_av av = {.fid = FID(FI_CLASS_AV), .ops = (struct fi_ops_av *)&av_ops};

	(void)domain, (void)attr, (void)context;
	*out = &av;
	return 0;
}

static int open_dom(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out, void *context)
{
	static const struct fi_ops_domain ops = {.size = sizeof ops, .endpoint = open_ep, .av_open = open_av};
	static struct fid_domain domain = {.fid = FID(FI_CLASS_DOMAIN), .ops = (struct fi_ops_domain *)&ops};

	(void)fabric, (void)info, (void)context;
	*out = &domain;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct fi_ops_fabric ops = {.size = sizeof ops, .domain = open_dom};
	struct fid_fabric own = {.fid = FID(FI_CLASS_FABRIC), .ops = (struct fi_ops_fabric *)&ops}, *fabric;
	struct fi_info info = {.addr_format = FI_ADDR_STR, .ep_attr = &(struct fi_ep_attr){.max_msg_size = 100}};
	struct fi_provider *(*entry)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "fi_prov_ini");
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_ep *ep;
	void *device = mmap(NULL, 100, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	provider = "tcp"; /* whose domain's table the hook tries to write */
	MUST(entry()->fabric(&(struct fi_fabric_attr){.fabric = &own}, &fabric, &(struct fi_provider){.name = provider}));
	MUST(fi_domain(fabric, &info, &domain, NULL));
	MUST(fi_endpoint(domain, &info, &ep, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL));
	EXPECT(fi_av_insert(av, "fake://a\0fake://b", 2, NULL, 0, NULL), 2);
	EXPECT(fi_av_insert(av, ((const char *[]){"fake://c", "fake://d"}), 2, NULL, 0, NULL), 2);
	EXPECT(fi_close(&ep->fid), -FI_EBUSY);
	MUST(fi_barrier(ep, 3, TOKEN));
	EXPECT(fi_barrier2(ep, 3, FI_FENCE, TOKEN), -FI_ENOSYS);
	MUST(fi_reduce(ep, BUF, 2, NULL, RESULT, NULL, 3, 4, FI_INT32, FI_MAX, FI_FENCE, TOKEN));
	for (int i = 0; i < 10000; i++) {
		errno = 0;
		EXPECT(fi_inject(ep, "again", 5, REFUSE), -FI_EAGAIN);
		EXPECT(errno, EDOM);
	}
	EXPECT(fi_inject(ep, BUF, 1 << 30, FAIL), -FI_EMSGSIZE);
	for (size_t len = 1; len <= 100; len++)
		MUST(fi_inject(ep, device, len, ACCEPT));
	fi_inject(ep, "last words", 10, DIE);
	return 1;
}
