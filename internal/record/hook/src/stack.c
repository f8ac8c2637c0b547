/*
 * The stack of a call. Unwinding takes microseconds, so each thread remembers
 * where on its stack the return addresses of a chain of calls lay. If the same
 * addresses lie in the same places, it is the same chain, and a few loads tell.
 */
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unwind.h>

#include "hook.h"

enum {
	DEPTH = 32,
	SETS = 32,
	WAYS = 16,
	FREE_UNWINDS = 1024,    /* so many come at no price */
	MOVES_PER_UNWIND = 256, /* and then one is earned by so many calls */
};

struct chain {
	uintptr_t base; /* the frame of take_stack */
	uint32_t id, depth;
	uint32_t places[DEPTH]; /* in words from the base */
	uint64_t addresses[DEPTH];
};

struct stack_cache {
	uint64_t unwinds;
	struct set {
		uint8_t order[WAYS]; /* the most recently used first */
		uint8_t used;
	} sets[SETS];
	struct chain chains[SETS][WAYS];
};

static pthread_mutex_t unwinding = PTHREAD_MUTEX_INITIALIZER; /* is taken before the log's lock */
static uint32_t stacks;
static unsigned long long modules_logged; /* the loader's count of loads, when they were last logged */

void lock_stacks(void)
{
	pthread_mutex_lock(&unwinding);
}

void unlock_stacks(void)
{
	pthread_mutex_unlock(&unwinding);
}

void stack_after_fork(void)
{
	modules_logged = 0;
	unlock_stacks();
}

static int log_module(struct dl_phdr_info *info, size_t size, void *loads)
{
	struct log_module module = {.record.kind = REC_MODULE, .bias = info->dlpi_addr, .start = UINT64_MAX};
	char path[PATH_MAX];
	struct stat st;

	(void)size;
	*(unsigned long long *)loads = info->dlpi_adds;
	if (info->dlpi_adds == modules_logged)
		return 1;
	if (!realpath(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", path) || stat(path, &st) != 0)
		return 0;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD) {
			module.start = MIN(module.start, module.bias + segment->p_vaddr);
			module.end = module.bias + segment->p_vaddr + segment->p_memsz;
		}
	}
	module.file_size = (uint64_t)st.st_size;
	module.file_time = (uint64_t)st.st_mtime;
	lock();
	log_append(&module.record, sizeof module, path, strlen(path));
	unlock();
	return 0;
}

/* The words of the stack are read as they are, whoever's they are. */
#define READS_THE_STACK __attribute__((no_sanitize("address", "thread")))

struct walk {
	struct chain *chain;
	const uintptr_t *base;
	uint32_t floor; /* the frame below ended here */
};

/* The unwinder gives a return address and the top of the frame that saved it. It is the topmost copy there. */
READS_THE_STACK static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *arg)
{
	struct walk *walk = arg;
	struct chain *chain = walk->chain;
	int signalled = 0;
	uintptr_t address = _Unwind_GetIPInfo(context, &signalled), top = _Unwind_GetCFA(context);
	uintptr_t place = (top - chain->base) / sizeof(uintptr_t);

	if (top <= chain->base && !chain->depth)
		return _URC_NO_REASON;
	/* Above a signal, the frames may be on another stack. */
	if (!address || signalled || top <= chain->base || place > UINT32_MAX)
		return _URC_END_OF_STACK;
	while (place > walk->floor && walk->base[place - 1] != address)
		place--;
	if (place <= walk->floor)
		return _URC_END_OF_STACK;
	walk->floor = (uint32_t)place;
	chain->places[chain->depth] = (uint32_t)place - 1;
	chain->addresses[chain->depth++] = address;
	return chain->depth < DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void unwind(struct chain *chain, const uintptr_t *base)
{
	struct log_stack record = {.record.kind = REC_STACK};
	unsigned long long loads = 0;
	int error = errno;

	chain->base = (uintptr_t)base;
	chain->depth = 0;
	lock_stacks();
	_Unwind_Backtrace(visit, &(struct walk){.chain = chain, .base = base});
	dl_iterate_phdr(log_module, &loads);
	modules_logged = loads;
	unlock_stacks();
	lock();
	record.id = chain->id = ++stacks;
	log_append(&record.record, sizeof record, chain->addresses, chain->depth * sizeof *chain->addresses);
	unlock();
	errno = error;
}

/* Each address that matches shows that the next frame exists, so nothing is read beyond the stack. */
READS_THE_STACK static bool matches(const struct chain *chain, const uintptr_t *base)
{
	if (chain->base != (uintptr_t)base)
		return false;
	for (size_t i = 0; i < chain->depth; i++)
		if (base[chain->places[i]] != chain->addresses[i])
			return false;
	return true;
}

__attribute__((noinline)) void take_stack(struct call *call)
{
	const uintptr_t *base = __builtin_frame_address(0);
	size_t index = mix(0, (uintptr_t)base) % SETS, rank = 0;
	struct stack_cache *cache = call->thread->stacks;
	struct chain *chains;
	struct set *set;
	uint8_t way;

	if (!cache)
		cache = call->thread->stacks = allocate(sizeof *cache);
	if (!cache)
		return;
	set = &cache->sets[index];
	chains = cache->chains[index];
	while (rank < set->used && !matches(&chains[set->order[rank]], base))
		rank++;
	if (rank == set->used) {
		if (cache->unwinds >= FREE_UNWINDS + LOAD(call->log->header.moves) / MOVES_PER_UNWIND)
			return;
		cache->unwinds++;
		if (set->used < WAYS)
			set->order[rank] = set->used++;
		else
			rank--;
		unwind(&chains[set->order[rank]], base);
	}
	way = set->order[rank];
	for (; rank > 0; rank--)
		set->order[rank] = set->order[rank - 1];
	set->order[0] = way;
	call->head->stack = chains[way].id;
}
