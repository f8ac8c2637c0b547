/* The way in: libfabric loads this library as a provider, and shows it each fabric that is opened. */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/providers/fi_prov.h>

#include "hook.h"

/*
 * A provider such as rxm opens a fabric of its own, before the hook has seen
 * the program's. So a fabric is logged only once the program opens something from it.
 */
static void begin(struct call *call, struct object *fabric, enum function function)
{
	struct log_call head;
	struct call opening;

	call_begin(call, fabric, function);
	if (!call->thread || __atomic_exchange_n(&fabric->announced, true, __ATOMIC_RELAXED))
		return;
	opening = call_aside(call, &head, NULL, FN_FABRIC);
	head.end = --head.start;
	log_open(&opening, fabric);
}

static int end(struct call *call, const struct fi_info *info, struct fid *fid, void (*wrap)(struct object *), int result)
{
	struct object *child = call->thread && fid ? object_new(call->object, fid, wrap) : NULL;

	if (child && info) {
		take_info(child, info);
		/* Only this name tells of the layers below. */
		if (info->fabric_attr && info->fabric_attr->prov_name)
			(void)snprintf(child->provider, sizeof child->provider, "%s", info->fabric_attr->prov_name);
	}
	return object_end(call, child, result);
}

static int fabric_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
	struct object *o = object_of(&fabric->fid);
	struct call call;
	int result;

	begin(&call, o, FN_DOMAIN);
	result = REAL(o, fabric)->domain(fabric, info, domain, context);
	return end(&call, info, result ? NULL : &(*domain)->fid, wrap_domain, result);
}

static int fabric_domain2(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, uint64_t flags,
			  void *context)
{
	struct object *o = object_of(&fabric->fid);
	struct call call;
	int result;

	begin(&call, o, FN_DOMAIN);
	result = REAL(o, fabric)->domain2(fabric, info, domain, flags, context);
	return end(&call, info, result ? NULL : &(*domain)->fid, wrap_domain, result);
}

static int fabric_passive_ep(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **pep, void *context)
{
	struct object *o = object_of(&fabric->fid);
	struct call call;
	int result;

	begin(&call, o, FN_PASSIVE_EP);
	result = REAL(o, fabric)->passive_ep(fabric, info, pep, context);
	return end(&call, info, result ? NULL : &(*pep)->fid, wrap_passive_endpoint, result);
}

static int fabric_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq, void *context)
{
	struct object *o = object_of(&fabric->fid);
	struct call call;
	int result;

	begin(&call, o, FN_EQ_OPEN);
	result = REAL(o, fabric)->eq_open(fabric, attr, eq, context);
	return end(&call, NULL, result ? NULL : &(*eq)->fid, wrap_eq, result);
}

static void wrap_fabric(struct object *object)
{
	static const struct fi_ops_fabric ops = {
		.domain = fabric_domain, .domain2 = fabric_domain2, .passive_ep = fabric_passive_ep, .eq_open = fabric_eq_open};

	SWAP(object, fabric, ((struct fid_fabric *)object->fid)->ops, ops);
}

/* A hook is given the fabric in the attributes, and its provider as the context. */
static int hook_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	const struct fi_provider *provider = context;
	struct object *object = log_get() ? object_new(NULL, &attr->fabric->fid, wrap_fabric) : NULL;

	if (object) {
		object->open.provider_version = provider->version;
		object->open.fabric_version = provider->fi_version;
		(void)snprintf(object->provider, sizeof object->provider, "%s", provider->name);
	}
	*fabric = attr->fabric;
	return 0;
}

static void before_fork(void)
{
	lock_stacks();
	lock();
}

static void after_fork_in_parent(void)
{
	unlock();
	unlock_stacks();
}

static void after_fork_in_child(void)
{
	log_after_fork();
	thread_after_fork();
	pending_after_fork();
	look_after_fork();
	stack_after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* FI_PROVIDER_PATH, by which the hook is found, takes the place of the directory where libfabric's own plugins are. */
static void warn_of_hidden_providers(const void *inside_libfabric)
{
	const char *path = getenv("FI_PROVIDER_PATH"), *slash;
	char pattern[PATH_MAX];
	Dl_info library;
	glob_t found;
	int length;

	if (!path || strchr(path, ':') || !dladdr(inside_libfabric, &library))
		return;
	slash = strrchr(library.dli_fname, '/');
	length = slash ? (int)(slash - library.dli_fname) : 0;
	(void)snprintf(pattern, sizeof pattern, "%.*s/libfabric/*-fi.so", length, library.dli_fname);
	if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
		dprintf(STDERR_FILENO, "ofispec: the providers in %.*s/libfabric are not loaded: to use them, set FI_PROVIDER_PATH to that directory\n",
			length, library.dli_fname);
	globfree(&found);
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	/* With no getinfo, libfabric takes it for a hook. */
	static struct fi_provider provider = {
		.version = FI_VERSION(LOG_VERSION, 0),
		.fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
		.name = "ofi_hook_ofispec",
		.fabric = hook_fabric,
	};

	warn_of_hidden_providers(__builtin_return_address(0));
	return &provider;
}
