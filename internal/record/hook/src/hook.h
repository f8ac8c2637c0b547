/*
 * A libfabric hook provider that logs a program's calls.
 *
 * The program keeps the provider's own objects. The hook points their tables of
 * functions at copies that hold its wrappers, and each wrapper has one shape:
 * begin a call, call the provider with the same arguments, end the call.
 *
 *   fabric, domain, endpoint,
 *   av, cq, eq, counter, region    the wrappers of each class of object
 *   message, onesided, collective  the wrappers that post; post.c is behind them all
 *   transfer, look                 what a one-sided post names, and what its target then holds
 *   object                         wrapping, and what every object can do
 *   call                           threads, and which calls are worth logging
 *   pending, digest, stack         which post an entry ends, its bytes, its caller
 *   review                         what is pending in a process that polls in vain
 *   log, process                   the file, and who wrote it
 *   guard                          memory that may fault
 *   perturb/                       a layer beneath the wrappers, in the library of `ofispec perturb` alone
 *
 * The recorder holds no lock while the provider runs.
 */
#ifndef OFISPEC_HOOK_H
#define OFISPEC_HOOK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "format.h"

/* For words that another thread or process reads without a lock. */
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Folds a word into a hash. For a given hash, no two words give the same result. */
static inline uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* process.c */

uint64_t now(void);
/* A time that has passed, by at most a tick of the kernel. It costs a fifth as much. */
uint64_t recently(void);
void describe_process(struct log_header *header);

/* guard.c */

/* What a thread knows of its signals. */
struct guard {
	bool unblocked; /* SIGBUS was, against the program's wish */
	bool catches_segv;
	uint64_t probes;
};

enum mapping { MAPPED_LOG, MAPPED_RANGES, MAPPINGS };

/* On a SIGBUS in the range, `on_fault` must make it writable. It runs in the thread that faulted. */
void guard_range(enum mapping which, const void *memory, size_t size, void (*on_fault)(void));
/*
 * Puts our handlers before the program's actions, by system calls, in one thread at a time.
 * It fails if SIGBUS has had too many. The program must not get control before guard_leave.
 */
bool guard_renew(struct guard *guard);
void guard_leave(const struct guard *guard);
bool is_readable(struct guard *guard, const void *memory, size_t size);

/* log.c. One lock guards the log, and all else that threads share. */

void lock(void);
void unlock(void);
/* Returns the log, which it begins if need be, or NULL if nothing is being recorded. */
struct log_file *log_get(void);
/* Renews the guard, without which a thread must not touch the log, or else stops the recording. It needs the lock. */
bool log_guard(struct guard *guard);
/* Adds a record of `size` bytes and its tail. It needs the lock. */
void log_append(struct log_record *record, size_t size, const void *tail, size_t tail_size);
void log_stop(int error);
/* Like calloc, but stops the recording if it fails. */
void *allocate(size_t size);
void log_after_fork(void);

/* The program must not see our errno, nor have a thread cancelled while it holds our lock. */
struct shield {
	int error, cancel;
};

struct shield raise_shield(void);
void lower_shield(struct shield shield);

/* object.c */

/* The tables that an object may have, in the order in which they follow its fid. */
enum table_index {
	TABLE_fid,
	TABLE_fabric, TABLE_av = TABLE_fabric, TABLE_cq = TABLE_av, TABLE_eq = TABLE_av,
	TABLE_cntr = TABLE_av, TABLE_domain = TABLE_av, TABLE_ep = TABLE_av,
	TABLE_cm, TABLE_mr = TABLE_cm,
	TABLE_msg, TABLE_rma, TABLE_tagged, TABLE_atomic, TABLE_collective,
	TABLES
};

enum { TABLE_WORDS = 32 };

struct table {
	void *field; /* the pointer in the provider's object */
	void *own;   /* what the provider had put there */
	void *real;  /* what the wrappers call: the same, or `beneath` */
	uintptr_t copy[TABLE_WORDS], beneath[TABLE_WORDS];
};

/* One direction of an endpoint. */
struct binding {
	uint32_t queue; /* 0 if it has none */
	bool selective;
};

/* The entries of a shared receive context go to the queues of its endpoints. */
#define ANY_QUEUE UINT32_MAX

/* What a provider has promised, beyond what is logged. */
struct promises {
	uint32_t domain;
	bool thread_safe, auto_progress;
	uint64_t entries_in_order; /* FI_TRANSMIT, FI_RECV, or both */
};

struct call;

struct object {
	struct fid *fid;
	struct table tables[TABLES];
	void (*wrap)(struct object *); /* swaps the tables of its class */
	void (*enabled)(const struct call *); /* is called inside a fi_enable that succeeded; or NULL */
	struct log_open open;          /* its id and attributes; children begin with a copy */
	char provider[64];
	const struct log_file *log; /* that has its open */
	bool announced; /* its open was logged */
	struct binding tx, rx;
	struct promises promises;
	struct perturbed *perturbed; /* the layer's own, if there is one */
	bool shares_rx;
	bool registers_later; /* a domain that gives its regions by event */
	struct reading {
		uint64_t value, logged;
	} readings[3]; /* what a counter last read, read as errors, and waited for, and when that was logged */
};

#define fi_ops_fid fi_ops
#define REAL(object, name) ((const struct fi_ops_##name *)(object)->tables[TABLE_##name].real)
#define SWAP(object, name, field, wrappers) \
	swap_table(object, TABLE_##name, &(field), &(wrappers), sizeof(wrappers))

static inline uint32_t id_of(const struct object *object)
{
	return object ? object->open.object : 0;
}

/* For a wrapper, which is only ever called with a fid that was wrapped. */
static inline struct object *object_of(const struct fid *fid)
{
	return (struct object *)((char *)fid->ops - offsetof(struct object, tables[TABLE_fid].copy));
}

/* For any pointer at all. Returns NULL unless it is a wrapped fid that is still open. */
struct object *object_find(const struct fid *fid);
uint32_t next_object_id(void);
void overlay_table(uintptr_t copy[TABLE_WORDS], const void *real, const void *wrappers, size_t wrappers_size);
void swap_table(struct object *object, enum table_index index, void *field, const void *wrappers, size_t size);
/* Makes an object for the fid that a call has opened. The caller completes it, and passes it to object_end. */
struct object *object_new(const struct object *parent, struct fid *fid, void (*wrap)(struct object *));
void object_wrap(struct object *object);
void log_open(struct call *call, const struct object *object);
/* Ends a call that opens. The object is NULL if the call failed or is not recorded. */
int object_end(struct call *call, struct object *object, int result);

/* Each class's own part of wrapping. */
void wrap_av(struct object *object);
void wrap_cq(struct object *object);
void wrap_eq(struct object *object);
void wrap_counter(struct object *object);
void wrap_domain(struct object *object);
void wrap_endpoint(struct object *object);
void wrap_passive_endpoint(struct object *object);
void wrap_messages(struct object *endpoint);
void wrap_onesided(struct object *endpoint);
void wrap_collectives(struct object *endpoint);
void wrap_registration(struct object *domain);

/* A layer between the wrappers and the provider, so that what it does is recorded as the provider's. */
struct layer {
	/* Lays its functions over the provider's, in a table's `beneath`. Returns whether it has any for that table. */
	bool (*interpose)(struct object *object, enum table_index index);
	void (*call_begins)(enum function function);
	void (*call_ends)(void);
	/* Before a close, which the provider may refuse, and after one that it did not. */
	void (*closing)(struct object *object);
	void (*closed)(struct object *object);
	/* Somebody is about to wait for an object's entries in a way that no wrapper sees. It may be NULL. */
	void (*waits_unseen)(const struct object *object);
};

extern const struct layer *layer; /* or NULL */

/* call.c */

enum { POLLS_LOGGED = 8 };

struct thread {
	uint32_t id;
	bool inside; /* so that the calls which a provider makes to itself are let through */
	struct guard guard;
	struct log_slot *slot, spare_slot;
	uint64_t tick;                /* in which its latest call began; the guard is renewed in each */
	uint64_t last_post;           /* the id of its latest */
	uint64_t last_end;            /* of the latest call that it timed */
	uint64_t next_review;         /* none is due before this time */
	uint64_t moves;               /* the log's count when `polls` was last emptied */
	uint64_t polls[POLLS_LOGGED]; /* the keys of those that it has logged since */
	size_t poll_count;
	uint64_t lost_refusal; /* what `moves` was when a refused put last found no room there */
	struct stack_cache *stacks;
	void *scratch;
	size_t scratch_size;
};

struct call {
	struct thread *thread; /* NULL if the call is not recorded; all below is then unset */
	struct log_file *log;
	struct object *object;
	struct log_call *head; /* in the thread's slot */
};

/* Whether a call made progress, as a watcher of the log sees it. */
enum progress { POLL, MOVE };

/* call_begin is call_enter, take_stack and call_start. A poll takes no stack unless it finds something. */
bool call_enter(struct call *call, struct object *object, enum function function);
void call_start(struct call *call);
void call_begin(struct call *call, struct object *object, enum function function);
void call_begin_poll(struct call *call, struct object *object, enum function function);
void call_returned(struct call *call, ssize_t result);
/* Logs a record that begins with a log_call. It fills that in, unless it is the call's own. */
void call_log(struct call *call, enum progress progress, enum record_kind kind, void *record, size_t size,
	      const void *tail, size_t tail_size);
/* Returns a call under which to log something else with the same times, such as a question of the hook's own. */
struct call call_aside(const struct call *call, struct log_call *head, const struct object *object, enum function function);
void call_leave(struct call *call);
/* Ends a call whose function and result are all that is logged. */
int call_end(struct call *call, int result);
void call_end_value(struct call *call, enum record_kind kind, uint64_t value, uint64_t flags, ssize_t result);
/* Ends a call that reads, and found nothing. */
void call_end_poll(struct call *call, enum record_kind kind, ssize_t result);
/* Leaves a poll that has been counted, and logged if need be. */
void call_leave_poll(struct call *call);
void count_poll(const struct call *call);
/* Whether this is the thread's first poll with the key since the process last moved. */
bool poll_is_new(const struct call *call, uint64_t key);
/* Memory that is the thread's until it next asks, or NULL. */
void *scratch(struct thread *thread, size_t size);
/* Whether the thread is inside a recorded call. */
bool inside_call(void);
/* Runs a function whose calls are not the program's. */
void unrecorded(void (*run)(void));
void thread_after_fork(void);

/* domain.c, endpoint.c, cq.c and av.c */

enum { MAX_ADDRESS = 512 };

size_t entry_size(enum fi_cq_format format);
void take_info(struct object *object, const struct fi_info *info);
void take_tx_attr(struct log_open *open, const struct fi_tx_attr *attr);
void take_rx_attr(struct log_open *open, const struct fi_rx_attr *attr);
/* Asks the provider what the program may never ask, inside the call that made it known. */
void log_connected(const struct call *call, struct object *endpoint);
void log_address(struct call *call, fi_addr_t index, uint64_t flags, const void *address, size_t size);
/* The size of an address, or 0 if neither its format nor any name has told. */
size_t address_size(uint32_t format, const void *address);
void note_name_size(size_t size);

/* post.c */

/* Where a function takes its flags from. */
enum flags_from {
	ENDPOINT_FLAGS, /* op_flags, and those that the function implies */
	OWN_FLAGS,
	INJECT_FLAGS, /* only those that it implies; it never gives an entry */
};

struct post_args {
	enum function function;
	enum flags_from from;
	uint64_t flags;
	const struct iovec *iov;
	size_t count;
	void *desc, **descs; /* whichever the function has */
	fi_addr_t addr;
	uint64_t tag, ignore, data;
	void *context;
};

#define ONE_BUFFER(buf, len) .iov = &(struct iovec){(void *)(buf), len}, .count = 1

enum side { SIDE_SEND, SIDE_RECV, SIDE_OTHER, SIDES };

/* All that an entry tells of its post. */
struct post_key {
	uint64_t context;
	uint32_t queue;
	enum side side;
};

struct post {
	struct call call;
	struct log_post *record; /* in the thread's slot */
	struct post_key key;
	uint64_t desc;
	bool source;   /* the provider is to read its buffer, and not to fill it */
	bool readable; /* that buffer is worth a digest at the entry */
	bool device;   /* it may not be the host's memory */
	bool awaited; /* it is among the pending */
	bool held;    /* a peek that is logged only if it finds something */
};

/* The flags in effect, in which FI_COMPLETION says whether success gives an entry. */
uint64_t effective_flags(const struct post_args *args, uint64_t op_flags, struct binding binding);
/* Returns the endpoint's object. */
struct object *post_begin(struct post *post, struct fid_ep *ep, const struct post_args *args);
ssize_t post_end(struct post *post, ssize_t result);
/* post_begin is post_describe and, if the call is recorded, post_start. The ranges are those that a post fetches. */
struct object *post_describe(struct post *post, struct fid_ep *ep, const struct post_args *args);
void post_start(struct post *post, const struct post_args *args, const struct log_range *ranges, size_t range_count);
/* The first half of post_end. Returns whether the post is to be logged. */
bool post_returned(struct post *post, ssize_t result, enum progress *progress);

/* pending.c. All of these need the lock. */

/* The posts with one key that await an entry. The details are those of the first. */
struct pending {
	struct pending *next;
	struct post_key key;
	size_t posts;
	bool ambiguous; /* there has been more than one, so an entry could be of any */
	bool multi, held;
	bool source, readable, device; /* as in struct post */
	uint64_t id, flags, len;
	uint32_t endpoint;
	struct log_digest digest; /* of a source, at its post */
	bool touched;             /* a review has logged that it changed */
	struct log_post peek;     /* if it is held */
	size_t count, range_count;
	struct iovec iov[]; /* and then the ranges that it fetches */
};

/* Takes over p, which came from malloc. */
void pending_add(struct pending *p);
struct pending *pending_find(struct post_key key);
/* Takes one post away. If that was the last, returns true, and p is the caller's to free. */
bool pending_remove(struct pending *p);
void pending_each(void (*visit)(struct pending *, void *), void *arg);
void note_closed(uint32_t object);
bool is_closed(uint32_t object);
void pending_after_fork(void);

/* review.c */

/* Called after a poll that began at `start` and found nothing, once next_review has come. */
void review(const struct call *call, uint64_t start);

/* digest.c */

enum access {
	PROBED, /* in place, once each page has proved readable */
	COPIED, /* by the kernel, which costs a microsecond: for what a device may hold, or another thread unmap */
};

/* Digests the first `len` bytes of the iovecs. They must hold that many. */
struct log_digest digest(const struct call *call, enum access access, const struct iovec *iov, size_t len);

enum {
	MAX_RANGES = 16,
	SAMPLE_ENDS = 32,    /* so many bytes at each end of a range are sampled, */
	SAMPLE_STRIDE = 512, /* and a word at each address that is a multiple of this, */
	SAMPLE_WORDS = 128,  /* or of the power of two that leaves about so many */
	MAX_SAMPLES = SAMPLE_WORDS + 3 * MAX_RANGES,
	SAMPLES_SIZE = MAX_SAMPLES * 8 + (SAMPLE_WORDS + MAX_RANGES) * 8 + MAX_RANGES * 2 * SAMPLE_ENDS,
};

/* Samples the iovecs, which hold the ranges end to end. Returns the size of what it wrote, which is 0 if they cannot be read. */
size_t sample(const struct call *call, enum access access, const struct iovec *iov, const struct log_range *ranges,
	      size_t count, uint8_t out[SAMPLES_SIZE]);

/* transfer.c */

/* What an RMA or atomic post has beside its post_args, in which an atomic has no buffer. */
struct remote_args {
	const void *ranges; /* fi_rma_iov, or for an atomic fi_rma_ioc */
	size_t range_count;
	enum fi_datatype datatype;
	enum fi_op op;
	struct elements {
		const struct fi_ioc *list;
		size_t count;
	} operands, compares, results;
};

struct transfer {
	struct post post;
	struct log_transfer record;
	size_t tail_size;
	struct log_range tail[MAX_RANGES + SAMPLES_SIZE / sizeof(struct log_range) + 1]; /* the samples follow the last range */
};

/* Returns the endpoint's object. */
struct object *transfer_begin(struct transfer *t, struct fid_ep *ep, struct post_args args, struct remote_args remote);
ssize_t transfer_end(struct transfer *t, ssize_t result);

/* region.c and look.c */

struct region {
	const struct fid *fid;
	struct region *twin;            /* an earlier one for which a cache gave the same fid */
	struct region *next, *previous; /* among the watched */
	bool watched;
	const struct log_file *log; /* that has its record */
	struct log_region record;
};

bool any_region_is_open(void);
/* Tells the processes of this host that a range is about to be written, with bytes of this hash if that is known. */
void announce_write(const struct call *call, struct log_range range, uint64_t hash);
/* Looks at the ranges that have been announced, once a queue or a counter has told something. */
void look_after_signal(const struct call *call);
/* These need the lock. A region is looked at for the last time as it ceases to be watched, unless the call is not recorded. */
void watch_region(const struct call *call, struct region *region);
void unwatch_region(const struct call *call, struct region *region);
/* Reads a part of a region, which need not be mapped. Returns the size of the samples. */
size_t read_region(const struct call *call, const struct log_region *region, struct log_range part, struct log_digest *hash,
		   uint8_t samples[SAMPLES_SIZE]);
void look_after_fork(void);

/* stack.c */

/* Gives a call the id of the current stack, which it logs if it is new. */
void take_stack(struct call *call);
/* A child that is forked while a stack is being taken would find the loader's lock held for good. */
void lock_stacks(void);
void unlock_stacks(void);
void stack_after_fork(void);

#endif
