/*
 * The log of one process, as it is stored. ../log.go and ../decode.go read it.
 *
 * The file begins with a struct log_file, which the process keeps mapped, so
 * that a kill loses nothing. Records form one stream of bytes. The first
 * `flushed` of them follow the struct in the file, and the rest, up to
 * `committed`, are still in its buffer.
 *
 * Numbers are little-endian, and no struct has padding. Times are nanoseconds
 * of CLOCK_MONOTONIC. Flags, error codes and enums are libfabric's own.
 *
 * A record is a struct and a tail. Calls repeat themselves, so in the stream a
 * struct is packed, as the changes to its 64-bit words since the last one with
 * the same function, or since zeros:
 *
 *   a byte     the function
 *   a byte     the number of words
 *   bytes      a bit for each word, lowest first, set if it has changed
 *   varints    the signed difference of each such word, as Go's encoding/binary has it
 *
 * The tail follows as it is, except that each log_entry is packed against the
 * one before it, without the first two bytes. Any change to all this needs a
 * new LOG_VERSION, except a new kind of record or a use for an unused word.
 *
 * Version 1 lacks the last four words of log_open, and the kinds from REC_TRANSFER on.
 */
#ifndef OFISPEC_FORMAT_H
#define OFISPEC_FORMAT_H

#include <stdint.h>

#define LOG_EXTENSION ".ofilog"
#define LOG_CUT ".cut" /* comes before that if the recording stopped, and its header could not be told */
#define RANGES_EXTENSION ".ofiranges" /* of the file that look.c keeps for each host while the job runs */
#define LOG_MAGIC 0x0a676f6c2d69666fULL /* "ofi-log\n" */

enum { LOG_VERSION = 2, LOG_SLOTS = 256, LOG_BUFFER = 64 * 1024, LOG_WORDS = 32 /* in a struct, at most */ };

/* The calls that are logged. Their numbers are stored, so only append. */
enum function {
	FN_NONE,
	/* Posts of messages */
	FN_SEND, FN_SENDV, FN_SENDMSG, FN_SENDDATA, FN_INJECT, FN_INJECTDATA,
	FN_TSEND, FN_TSENDV, FN_TSENDMSG, FN_TSENDDATA, FN_TINJECT, FN_TINJECTDATA,
	FN_RECV, FN_RECVV, FN_RECVMSG, FN_TRECV, FN_TRECVV, FN_TRECVMSG,
	/* Other posts */
	FN_READ, FN_READV, FN_READMSG, FN_WRITE, FN_WRITEV, FN_WRITEMSG,
	FN_WRITEDATA, FN_INJECT_WRITE, FN_INJECT_WRITEDATA,
	FN_ATOMIC, FN_ATOMICV, FN_ATOMICMSG, FN_INJECT_ATOMIC,
	FN_FETCH_ATOMIC, FN_FETCH_ATOMICV, FN_FETCH_ATOMICMSG,
	FN_COMPARE_ATOMIC, FN_COMPARE_ATOMICV, FN_COMPARE_ATOMICMSG,
	FN_BARRIER, FN_BARRIER2, FN_BROADCAST, FN_ALLTOALL, FN_ALLREDUCE, FN_ALLGATHER,
	FN_REDUCE_SCATTER, FN_REDUCE, FN_SCATTER, FN_GATHER,
	/* Polls */
	FN_CQ_READ, FN_CQ_READFROM, FN_CQ_READERR, FN_CQ_SREAD, FN_CQ_SREADFROM,
	FN_EQ_READ, FN_EQ_READERR, FN_EQ_SREAD, FN_CNTR_READ, FN_CNTR_READERR, FN_CNTR_WAIT,
	/* Opens */
	FN_FABRIC, FN_DOMAIN, FN_ENDPOINT, FN_SCALABLE_EP, FN_PASSIVE_EP,
	FN_TX_CONTEXT, FN_RX_CONTEXT, FN_STX_CONTEXT, FN_SRX_CONTEXT, FN_EP_ALIAS,
	FN_CQ_OPEN, FN_EQ_OPEN, FN_AV_OPEN, FN_CNTR_OPEN,
	/* The rest */
	FN_CLOSE, FN_BIND, FN_ENABLE, FN_CONTROL, FN_SETOPT, FN_GETOPT, FN_CANCEL,
	FN_GETNAME, FN_GETPEER, FN_LISTEN, FN_CONNECT, FN_ACCEPT, FN_REJECT, FN_SHUTDOWN,
	FN_AV_INSERT, FN_AV_INSERTSVC, FN_AV_INSERTSYM, FN_AV_REMOVE,
	FN_JOIN, FN_MR_REG, FN_MR_REGV, FN_MR_REGATTR, FN_QUEUE_WORK,
	FN_CNTR_ADD, FN_CNTR_ADDERR, FN_CNTR_SET, FN_CNTR_SETERR,
	FUNCTIONS
};

/* Each kind of record, with its struct and the tail that follows it. */
enum record_kind {
	REC_CALL = 1, /* log_call */
	REC_OPEN,     /* log_open, the provider's name */
	REC_BIND,     /* log_value: the object that was bound, and the flags */
	REC_OPTION,   /* log_value: FI_OPT_MIN_MULTI_RECV */
	REC_CANCEL,   /* log_value: the context */
	REC_ADDRESS,  /* log_value: the fi_addr_t if there is one, and the flags; the address */
	REC_POST,     /* log_post; the descriptor of its buffer, if it has one */
	REC_READ,     /* log_call, log_entry for each entry */
	REC_EVENT,    /* log_event */
	REC_MODULE,   /* log_module, its path */
	REC_STACK,    /* log_stack, uint64_t for each return address, innermost first */
	REC_TOUCH,    /* log_value: the id of a pending send whose source has changed. It is of no function. */
	REC_TRANSFER, /* log_transfer, log_range for each range, the samples of a put */
	REC_FETCHED,  /* log_value: the id of a post whose entry is about to be logged; the samples of its result */
	REC_REGION,   /* log_region, its samples */
	REC_LOOK,     /* log_look, its samples. It is of no function. */
	REC_COUNT,    /* log_value: what was read, waited for, added or set */
};

struct log_record {
	uint32_t size; /* of the whole struct and the tail, unpacked */
	uint16_t kind;
	uint16_t function;
};

/* A call is appended when it has returned. Until then it is in its thread's slot. */
struct log_call {
	struct log_record record;
	uint32_t object; /* numbered from 1 in each process */
	uint32_t thread;
	uint32_t stack; /* 0 if it was not taken */
	int32_t result;
	uint64_t start, end;
};

struct log_value {
	struct log_call call;
	uint64_t value, flags;
};

/* call.object is the parent. Attributes that the new object does not have are its parent's. */
struct log_open {
	struct log_call call;
	uint32_t object;
	uint32_t index; /* of a context in its scalable endpoint */
	uint32_t type;  /* fi_ep_type, fi_cq_format, fi_av_type or fi_cntr_events */
	uint32_t addr_format;
	uint32_t provider_version, fabric_version;
	uint32_t rx_ctx_bits, resource_mgmt;
	uint64_t caps, mode;
	uint64_t tx_flags, rx_flags, tx_order, rx_order, tx_size, rx_size;
	uint64_t inject_size, max_msg_size, prefix_size, cq_data_size;
	uint64_t request; /* the log_event.request that an endpoint answers */
	uint64_t max_raw, max_war, max_waw, mr_mode;
};

enum payloads { PAYLOADS_SAMPLED, PAYLOADS_NONE, PAYLOADS_WHOLE };

enum digest_state { DIGEST_ABSENT, DIGEST_TAKEN, DIGEST_UNMAPPED };

struct log_digest {
	uint64_t hash;
	uint8_t head[7]; /* the first bytes, then zeros */
	uint8_t state;
};

struct log_post {
	struct log_call call;
	uint64_t id; /* from 1, with gaps */
	uint64_t context, flags, addr, tag, ignore, data, len;
	uint64_t buffer; /* the address of its first iovec */
	struct log_digest digest;
};

/* A range of a peer's memory. */
struct log_range {
	uint64_t addr, len, key;
};

/*
 * An RMA or atomic post. Its len is that of all ranges, and its tag and ignore are the first one's key and address.
 * The buffer of a fetching atomic is its result.
 */
struct log_transfer {
	struct log_post post;
	uint64_t desc;
	uint32_t ranges;       /* 0 if they are too many, or do not add up to the buffer */
	uint8_t op, datatype;  /* of an atomic */
	uint16_t has_operands; /* it acts on one word, and these were read: */
	uint64_t operand, compare;
};

/* A sample is this word, and then its bytes. Offsets rise, and count from the start of the buffer. */
#define LOG_SAMPLE(offset, size) ((uint64_t)(offset) << 8 | (size))

/* call.object is the domain. Regions are numbered with the objects, and are bound and closed as those are. */
struct log_region {
	struct log_call call;
	uint32_t object;
	uint32_t plain; /* it is one run of addresses, that its key alone opens from now on */
	uint64_t start, len, access;
	uint64_t base; /* the address that a peer gives for its first byte */
	uint64_t key, desc;
	struct log_digest digest; /* just before the call */
};

/* call.object is the region. */
struct log_look {
	struct log_call call;
	uint64_t addr, len;
	struct log_digest digest;
};

struct log_entry {
	uint64_t post; /* 0 if no post, or more than one, can be meant */
	uint64_t context, flags, len, data, tag, source, overflow;
	uint64_t offset; /* in a multi-receive buffer, or all ones */
	int32_t error, provider_error;
	struct log_digest digest;
};

struct log_event {
	struct log_call call;
	uint32_t event, subject;
	int32_t error, provider_error;
	uint64_t request;
};

struct log_module {
	struct log_record record;
	uint64_t bias, start, end;
	uint64_t file_size, file_time; /* to tell whether it was rebuilt since; in seconds */
};

struct log_stack {
	struct log_record record;
	uint64_t id;
};

/* What a thread is doing now. It is inside a call while post.call.start is not 0. */
struct log_slot {
	struct log_post post; /* only post.call, unless its kind is REC_POST */
	uint64_t polls;       /* calls that found nothing or were refused */
	uint64_t last_poll;   /* when the latest of them began */
	uint64_t taken;       /* whether a thread has the slot */
	uint64_t unused[5];
};

struct log_header {
	uint64_t magic;
	uint32_t version, payloads;
	uint32_t pid, parent;
	int32_t rank;    /* or -1 */
	int32_t failure; /* the errno that stopped the recording */
	uint64_t started, stopped, exited;
	uint64_t flushed, committed;
	uint64_t moves;     /* calls that were not polls */
	uint64_t freedoms;  /* a bit for each enum freedom that perturb/ has taken */
	uint64_t last_move; /* when the latest of the moves ended */
	int32_t ranks;      /* in the job, or 0 */
	uint32_t endpoints; /* that are open */
	uint64_t last_attempt; /* when a post was last refused, or a peek made */
	uint64_t listening;    /* when the latest review was, if only multi-receives were pending; else 0 */
	uint64_t no_stores;    /* the user vouches that the program does not write its regions */
	char host[128], command[128], clock[128]; /* each ends with a 0 */
};

struct log_file {
	struct log_header header;
	struct log_slot slots[LOG_SLOTS];
	uint8_t buffer[LOG_BUFFER];
};

_Static_assert(sizeof(struct log_header) == 512, "the header is stored");
_Static_assert(sizeof(struct log_slot) == 192, "slots are stored, and fill whole cache lines");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ofispec records only on little-endian machines");

#endif
