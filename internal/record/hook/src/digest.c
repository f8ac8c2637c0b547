/*
 * The digest of a message. It depends only on the length and the bytes, so that
 * a sender and a receiver agree whatever their iovecs. It is not cryptographic.
 * Samples are some of the bytes themselves, chosen by their address at the target.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "hook.h"

enum {
	WHOLE = 16384, /* a longer message is sampled: */
	EDGE = 4096,   /* so much at each end, */
	PIECES = 64,   /* and so many pieces between, */
	PIECE = 128,   /* of this size */
	BLOCK = 32,
};

/* Four hashes, each of every fourth word, which the processor can work on side by side. */
struct lanes {
	uint64_t a, b, c, d;
};

static const struct lanes seed = {1, 2, 3, 4};

static inline uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
	return word;
}

static inline struct lanes absorb(struct lanes l, const uint8_t *block)
{
	return (struct lanes){mix(l.a, word_at(block)), mix(l.b, word_at(block + 8)), mix(l.c, word_at(block + 16)),
			      mix(l.d, word_at(block + 24))};
}

static inline struct log_digest finish(struct lanes l, size_t len, uint64_t first_word)
{
	struct log_digest result = {.hash = mix(mix(mix(l.a, len), l.b), mix(mix(l.c, 0), l.d))};
	uint64_t head_and_state = (first_word & UINT64_MAX >> 8) | (uint64_t)DIGEST_TAKEN << 56;

	memcpy((char *)&result + offsetof(struct log_digest, head), &head_and_state, sizeof head_and_state);
	return result;
}

/* Bytes are gathered into a buffer, which is hashed whenever it is full. */
struct hasher {
	enum access access;
	struct guard *guard;
	enum digest_state state;
	struct lanes lanes;
	const struct iovec *iov; /* the one that is being read, */
	size_t iov_start;        /* which begins at this offset */
	struct iovec wanted[PIECES];
	size_t wanted_count, wanted_size; /* not yet copied, if access is COPIED */
	size_t size;                      /* in the buffer, with those */
	bool begun;
	uint64_t first_word;
	uint8_t buffer[4096];
};

static void fetch(struct hasher *h)
{
	struct iovec to = {h->buffer + h->size - h->wanted_size, h->wanted_size};
	int error = errno;
	ssize_t n = process_vm_readv(getpid(), &to, 1, h->wanted, h->wanted_count, 0);

	/* A sandbox may forbid the call, which says nothing of the memory. */
	if (n != (ssize_t)h->wanted_size)
		h->state = n >= 0 || errno == EFAULT ? DIGEST_UNMAPPED : DIGEST_ABSENT;
	h->wanted_count = h->wanted_size = 0;
	errno = error;
}

static void hash_buffer(struct hasher *h)
{
	size_t padded = (h->size + BLOCK - 1) / BLOCK * BLOCK;
	struct lanes lanes = h->lanes;

	if (h->wanted_count)
		fetch(h);
	if (h->state != DIGEST_TAKEN)
		return;
	memset(h->buffer + h->size, 0, padded - h->size);
	if (!h->begun && h->size)
		h->first_word = word_at(h->buffer);
	for (size_t at = 0; at < padded; at += BLOCK)
		lanes = absorb(lanes, h->buffer + at);
	h->lanes = lanes;
	h->begun = true;
	h->size = 0;
}

/* Offsets must rise from one call to the next. */
static void take(struct hasher *h, size_t offset, size_t len)
{
	while (len && h->state == DIGEST_TAKEN) {
		char *from;
		size_t n;

		while (offset >= h->iov_start + h->iov->iov_len)
			h->iov_start += h->iov++->iov_len;
		from = (char *)h->iov->iov_base + (offset - h->iov_start);
		n = MIN(len, h->iov_start + h->iov->iov_len - offset);
		n = MIN(n, sizeof h->buffer - h->size);
		if (h->access == COPIED) {
			h->wanted[h->wanted_count++] = (struct iovec){from, n};
			h->wanted_size += n;
		} else if (is_readable(h->guard, from, n)) {
			memcpy(h->buffer + h->size, from, n);
		} else {
			h->state = DIGEST_UNMAPPED;
		}
		h->size += n;
		offset += n;
		len -= n;
		if (h->size == sizeof h->buffer)
			hash_buffer(h);
		else if (h->wanted_count == PIECES)
			fetch(h);
	}
}

/* An initializer would also clear the two arrays. */
static void prepare(struct hasher *h, const struct call *call, enum access access, const struct iovec *iov)
{
	h->access = access;
	h->guard = &call->thread->guard;
	h->state = DIGEST_TAKEN;
	h->lanes = seed;
	h->iov = iov;
	h->iov_start = h->wanted_count = h->wanted_size = h->size = 0;
	h->begun = false;
	h->first_word = 0;
}

static struct log_digest digest_any(const struct call *call, enum access access, const struct iovec *iov, size_t len)
{
	struct hasher h;

	prepare(&h, call, access, iov);
	if (len <= WHOLE || call->log->header.payloads == PAYLOADS_WHOLE) {
		take(&h, 0, len);
	} else {
		size_t stride = (len - EDGE - EDGE) / PIECES;

		take(&h, 0, EDGE);
		for (size_t i = 0; i < PIECES; i++)
			take(&h, EDGE + i * stride, PIECE);
		take(&h, len - EDGE, EDGE);
	}
	hash_buffer(&h);
	return h.state == DIGEST_TAKEN ? finish(h.lanes, len, h.first_word) : (struct log_digest){.state = h.state};
}

struct log_digest digest(const struct call *call, enum access access, const struct iovec *iov, size_t len)
{
	uint8_t block[BLOCK] = {0};

	if (call->log->header.payloads == PAYLOADS_NONE)
		return (struct log_digest){.state = DIGEST_ABSENT};
	if (access == COPIED || !len || len > BLOCK || len > iov->iov_len)
		return digest_any(call, access, iov, len);
	/* A short cut to the same result, for the messages whose latency shows. */
	if (!is_readable(&call->thread->guard, iov->iov_base, len))
		return (struct log_digest){.state = DIGEST_UNMAPPED};
	memcpy(block, iov->iov_base, len);
	return finish(absorb(seed, block), len, word_at(block));
}

/* Returns the end of the samples that it chose of a range, which lies at an offset in the buffer. */
static uint64_t *choose(uint64_t *out, struct log_range range, uint64_t offset, uint64_t stride)
{
	uint64_t last = range.len - SAMPLE_ENDS;

	if (range.len <= 2 * (uint64_t)SAMPLE_ENDS) {
		*out = LOG_SAMPLE(offset, range.len);
		return out + (range.len > 0);
	}
	*out++ = LOG_SAMPLE(offset, SAMPLE_ENDS);
	for (uint64_t at = SAMPLE_ENDS + (-(range.addr + SAMPLE_ENDS) & (stride - 1)); at + 8 <= last; at += stride)
		*out++ = LOG_SAMPLE(offset + at, 8);
	*out++ = LOG_SAMPLE(offset + last, SAMPLE_ENDS);
	return out;
}

size_t sample(const struct call *call, enum access access, const struct iovec *iov, const struct log_range *ranges,
	      size_t count, uint8_t out[SAMPLES_SIZE])
{
	uint64_t chosen[MAX_SAMPLES], *end = chosen, len = 0, stride = SAMPLE_STRIDE;
	size_t size = 0, taken = 0;
	struct hasher h;

	_Static_assert(SAMPLES_SIZE < sizeof h.buffer, "samples must not fill the buffer, which would be hashed");
	if (call->log->header.payloads == PAYLOADS_NONE)
		return 0;
	for (size_t i = 0; i < count; i++)
		len += ranges[i].len;
	while (len > stride * SAMPLE_WORDS)
		stride *= 2;
	for (size_t i = 0, offset = 0; i < count; offset += ranges[i++].len)
		end = choose(end, ranges[i], offset, stride);
	prepare(&h, call, access, iov);
	for (const uint64_t *s = chosen; s < end; s++)
		take(&h, *s >> 8, (uint8_t)*s);
	if (h.wanted_count && h.state == DIGEST_TAKEN)
		fetch(&h);
	for (const uint64_t *s = chosen; s < end && h.state == DIGEST_TAKEN; s++) {
		memcpy(out + size, s, sizeof *s);
		memcpy(out + size + sizeof *s, h.buffer + taken, (uint8_t)*s);
		size += sizeof *s + (uint8_t)*s;
		taken += (uint8_t)*s;
	}
	return size;
}
