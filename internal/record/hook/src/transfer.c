/* What an RMA or atomic post has beyond a send: its ranges, its bytes and its operands. */
#include <string.h>

#include <rdma/fi_rma.h>

#include "hook.h"

/* No history holds a longer one. */
#define MAX_TRANSFER (1ULL << 40)

_Static_assert(sizeof(struct log_range) == sizeof(struct fi_rma_iov) && sizeof(struct log_range) == sizeof(struct fi_rma_ioc),
	       "ranges are copied as they are");

/* Returns 0 for a type that is not known. */
static size_t element_size(enum fi_datatype type)
{
	static const uint8_t sizes[] = {
		[FI_INT8] = 1, [FI_UINT8] = 1, [FI_INT16] = 2, [FI_UINT16] = 2, [FI_INT32] = 4, [FI_UINT32] = 4,
		[FI_INT64] = 8, [FI_UINT64] = 8, [FI_INT128] = 16, [FI_UINT128] = 16,
		[FI_FLOAT] = sizeof(float), [FI_FLOAT_COMPLEX] = 2 * sizeof(float),
		[FI_DOUBLE] = sizeof(double), [FI_DOUBLE_COMPLEX] = 2 * sizeof(double),
		[FI_LONG_DOUBLE] = sizeof(long double), [FI_LONG_DOUBLE_COMPLEX] = 2 * sizeof(long double)};

	return (size_t)type < sizeof sizes ? sizes[type] : 0;
}

/* Returns how many ranges it copied, with their lengths in bytes: all or none. */
static uint32_t copy_ranges(struct log_range *ranges, const struct remote_args *remote, size_t unit, uint64_t *len)
{
	*len = 0;
	if (!unit || !remote->ranges || remote->range_count > MAX_RANGES)
		return 0;
	memcpy(ranges, remote->ranges, remote->range_count * sizeof *ranges);
	for (size_t i = 0; i < remote->range_count; i++) {
		if (ranges[i].len > (MAX_TRANSFER - *len) / unit)
			return 0;
		ranges[i].len *= unit;
		*len += ranges[i].len;
	}
	return (uint32_t)remote->range_count;
}

static bool read_word(const struct post *post, struct elements from, uint64_t *word)
{
	uint8_t samples[SAMPLES_SIZE];

	if (from.count != 1 || !from.list || from.list->count != 1 ||
	    !sample(&post->call, post->device ? COPIED : PROBED, &(struct iovec){from.list->addr, sizeof *word},
		    &(struct log_range){.len = sizeof *word}, 1, samples))
		return false;
	memcpy(word, samples + sizeof(uint64_t), sizeof *word);
	return true;
}

static void describe_atomic(struct transfer *t, const struct remote_args *remote)
{
	struct log_transfer *r = &t->record;

	r->op = (uint8_t)remote->op;
	r->datatype = (uint8_t)remote->datatype;
	r->has_operands = t->post.record->len == sizeof r->operand &&
			  (remote->op == FI_ATOMIC_READ || read_word(&t->post, remote->operands, &r->operand)) &&
			  (!remote->compares.count || read_word(&t->post, remote->compares, &r->compare));
}

struct object *transfer_begin(struct transfer *t, struct fid_ep *ep, struct post_args args, struct remote_args remote)
{
	const uint64_t levels = FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
	bool atomic = args.function >= FN_ATOMIC;
	size_t unit = atomic ? element_size(remote.datatype) : 1;
	struct elements own = args.function >= FN_FETCH_ATOMIC ? remote.results : remote.operands;
	struct post *post = &t->post;
	struct object *endpoint;
	struct iovec buffer;
	uint32_t ranges;
	uint64_t len;

	if (atomic && own.count == 1 && own.list) {
		buffer = (struct iovec){own.list->addr, own.list->count * unit};
		args.iov = &buffer;
		args.count = 1;
	}
	endpoint = post_describe(post, ep, &args);
	if (!post->call.thread)
		return endpoint;
	/* A counter tells when an inject has completed, at the endpoint's own level. */
	if (args.from == INJECT_FLAGS)
		post->record->flags |= endpoint->open.tx_flags & levels;
	ranges = copy_ranges(t->tail, &remote, unit, &len);
	if (!ranges || len != post->record->len) {
		post->readable = false;
		post->record->digest = (struct log_digest){0};
		ranges = atomic ? ranges : 0;
	}
	post->record->len = len;
	post->record->tag = ranges ? t->tail->key : 0;
	post->record->ignore = ranges ? t->tail->addr : 0;
	t->record = (struct log_transfer){.desc = post->desc, .ranges = ranges};
	t->tail_size = ranges * sizeof *t->tail;
	if (atomic)
		describe_atomic(t, &remote);
	else if (post->source && post->readable)
		t->tail_size += sample(&post->call, post->device ? COPIED : PROBED, args.iov, t->tail, ranges,
				       (uint8_t *)t->tail + t->tail_size);
	for (size_t i = 0; (atomic || post->source) && i < ranges; i++)
		announce_write(&post->call, t->tail[i], atomic ? 0 : post->record->digest.hash);
	post_start(post, &args, t->tail, post->source ? 0 : ranges);
	return endpoint;
}

/* A thread logs only so many refusals between two moves. Returns whether this put is the first that may have been one too many. */
static bool is_lost_refusal(const struct call *call)
{
	struct thread *thread = call->thread;
	enum function function = call->head->record.function;

	if (function < FN_WRITE || function >= FN_ATOMIC || thread->poll_count < POLLS_LOGGED || thread->lost_refusal == thread->moves)
		return false;
	thread->lost_refusal = thread->moves;
	return true;
}

ssize_t transfer_end(struct transfer *t, ssize_t result)
{
	struct call *call = &t->post.call;
	enum progress progress;

	if (!call->thread)
		return result;
	if (post_returned(&t->post, result, &progress)) {
		t->record.post = *t->post.record;
		call_log(call, progress, REC_TRANSFER, &t->record, sizeof t->record, t->tail, t->tail_size);
	} else if (is_lost_refusal(call)) {
		call_log(call, progress, REC_POST, t->post.record, sizeof *t->post.record, NULL, 0);
	}
	call_leave(call);
	return result;
}
