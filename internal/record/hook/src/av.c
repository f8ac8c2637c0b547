/* Addresses, and the vectors that hold them. */
#include <netinet/in.h>
#include <string.h>

#include "hook.h"

static size_t name_size; /* of the latest endpoint's name; all that a provider gives in binary are alike */

void note_name_size(size_t size)
{
	STORE(name_size, size);
}

size_t address_size(uint32_t format, const void *address)
{
	sa_family_t family;

	switch (format) {
	case FI_ADDR_STR:
		return strlen(address) + 1;
	case FI_SOCKADDR:
	case FI_SOCKADDR_IN:
	case FI_SOCKADDR_IN6:
		memcpy(&family, address, sizeof family);
		if (family == AF_INET || family == AF_INET6)
			return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
		break;
	default:
		break;
	}
	return LOAD(name_size);
}

void log_address(struct call *call, fi_addr_t index, uint64_t flags, const void *address, size_t size)
{
	struct log_value record = {.value = index, .flags = flags};

	/* A program may ask for a name again and again, and be none the further. */
	call_log(call, call->head->record.function == FN_GETNAME ? POLL : MOVE, REC_ADDRESS, &record, sizeof record, address, size);
}

/* Logs an address that only the provider can spell. */
static void log_lookup(struct call *call, fi_addr_t index, uint64_t flags)
{
	char address[MAX_ADDRESS];
	size_t size = sizeof address;

	if (index == FI_ADDR_NOTAVAIL ||
	    REAL(call->object, av)->lookup((struct fid_av *)call->object->fid, index, address, &size) != 0 || size > sizeof address)
		size = 0;
	log_address(call, index, flags, address, size);
}

/* The manual has strings passed as an array of pointers, and shm takes them end to end. Text is never a valid pointer. */
static bool holds_pointers(struct guard *guard, const void *addresses)
{
	const char *first;

	if (!is_readable(guard, addresses, sizeof first))
		return false;
	memcpy(&first, addresses, sizeof first);
	return is_readable(guard, first, 1);
}

/* `addresses` is NULL if they were given by name. */
static int end_insert(struct call *call, const void *addresses, size_t count, const fi_addr_t *indexes, uint64_t flags,
		      int result)
{
	const char *next = addresses;
	uint32_t format;
	bool pointers;

	if (!call->thread || result <= 0)
		return call_end(call, result);
	call_returned(call, result);
	format = call->object->open.addr_format;
	pointers = addresses && format == FI_ADDR_STR && holds_pointers(&call->thread->guard, addresses);
	for (size_t i = 0; i < count; i++) {
		const char *address = pointers ? ((const char *const *)addresses)[i] : next;
		size_t size = address ? address_size(format, address) : 0;
		fi_addr_t index = indexes ? indexes[i] : FI_ADDR_NOTAVAIL;

		if (size)
			next += size;
		if (indexes ? index == FI_ADDR_NOTAVAIL : i >= (size_t)result)
			continue;
		if (size)
			log_address(call, index, flags, address, size);
		else
			log_lookup(call, index, flags);
	}
	call_leave(call);
	return result;
}

static int av_insert(struct fid_av *av, const void *addresses, size_t count, fi_addr_t *indexes, uint64_t flags, void *context)
{
	struct object *o = object_of(&av->fid);
	struct call call;

	call_begin(&call, o, FN_AV_INSERT);
	return end_insert(&call, addresses, count, indexes, flags,
			  REAL(o, av)->insert(av, addresses, count, indexes, flags, context));
}

static int av_insertsvc(struct fid_av *av, const char *node, const char *service, fi_addr_t *index, uint64_t flags,
			void *context)
{
	struct object *o = object_of(&av->fid);
	struct call call;

	call_begin(&call, o, FN_AV_INSERTSVC);
	return end_insert(&call, NULL, 1, index, flags, REAL(o, av)->insertsvc(av, node, service, index, flags, context));
}

static int av_insertsym(struct fid_av *av, const char *node, size_t nodes, const char *service, size_t services,
			fi_addr_t *indexes, uint64_t flags, void *context)
{
	struct object *o = object_of(&av->fid);
	struct call call;

	call_begin(&call, o, FN_AV_INSERTSYM);
	return end_insert(&call, NULL, nodes * services, indexes, flags,
			  REAL(o, av)->insertsym(av, node, nodes, service, services, indexes, flags, context));
}

static int av_remove(struct fid_av *av, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct object *o = object_of(&av->fid);
	struct call call;
	int result;

	call_begin(&call, o, FN_AV_REMOVE);
	result = REAL(o, av)->remove(av, indexes, count, flags);
	if (!call.thread || result < 0)
		return call_end(&call, result);
	call_returned(&call, result);
	for (size_t i = 0; i < count; i++)
		log_address(&call, indexes[i], flags, NULL, 0);
	call_leave(&call);
	return result;
}

void wrap_av(struct object *object)
{
	static const struct fi_ops_av ops = {
		.insert = av_insert, .insertsvc = av_insertsvc, .insertsym = av_insertsym, .remove = av_remove};

	SWAP(object, av, ((struct fid_av *)object->fid)->ops, ops);
}
