/*
 * The digest of a message. It depends only on the length and the bytes, so that
 * a sender and a receiver agree whatever their iovecs. It is not cryptographic.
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
	LANES = 4,
	BLOCK = LANES * 8,
};

/* Bytes are gathered into a buffer, which is hashed whenever it is full. */
struct hasher {
	enum access access;
	enum digest_state state;
	uint64_t lanes[LANES];
	const struct iovec *iov; /* the one that is being read, */
	size_t iov_start;        /* which begins at this offset */
	struct iovec wanted[PIECES];
	size_t wanted_count, wanted_size; /* not yet copied, if access is CHECKED */
	size_t size;                      /* in the buffer, with those */
	bool begun;
	struct log_digest result;
	uint8_t buffer[4096];
};

bool copy_checked(void *to, const void *from, size_t size)
{
	int error = errno;
	ssize_t n = process_vm_readv(getpid(), &(struct iovec){to, size}, 1, &(struct iovec){(void *)from, size}, 1, 0);

	errno = error;
	return n == (ssize_t)size;
}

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

	if (h->wanted_count)
		fetch(h);
	if (h->state != DIGEST_TAKEN)
		return;
	memset(h->buffer + h->size, 0, padded - h->size);
	if (!h->begun && h->size)
		memcpy(h->result.head, h->buffer, sizeof h->result.head);
	for (size_t at = 0; at < padded; at += BLOCK) {
		uint64_t words[LANES];

		memcpy(words, h->buffer + at, BLOCK);
		h->lanes[0] = mix(h->lanes[0], words[0]);
		h->lanes[1] = mix(h->lanes[1], words[1]);
		h->lanes[2] = mix(h->lanes[2], words[2]);
		h->lanes[3] = mix(h->lanes[3], words[3]);
	}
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
		if (h->access == DIRECT) {
			memcpy(h->buffer + h->size, from, n);
		} else {
			h->wanted[h->wanted_count++] = (struct iovec){from, n};
			h->wanted_size += n;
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

struct log_digest digest(enum payloads payloads, enum access access, const struct iovec *iov, size_t offset, size_t len)
{
	struct hasher h;

	if (payloads == PAYLOADS_NONE)
		return (struct log_digest){.state = DIGEST_ABSENT};
	/* An initializer would also clear the two arrays, which takes longer than a small message does. */
	h.access = access;
	h.state = DIGEST_TAKEN;
	for (size_t i = 0; i < LANES; i++)
		h.lanes[i] = i + 1;
	h.iov = iov;
	h.iov_start = h.wanted_count = h.wanted_size = h.size = 0;
	h.begun = false;
	h.result = (struct log_digest){.hash = len, .state = DIGEST_TAKEN};

	if (len <= WHOLE || payloads == PAYLOADS_WHOLE) {
		take(&h, offset, len);
	} else {
		size_t stride = (len - EDGE - EDGE) / PIECES;

		take(&h, offset, EDGE);
		for (size_t i = 0; i < PIECES; i++)
			take(&h, offset + EDGE + i * stride, PIECE);
		take(&h, offset + len - EDGE, EDGE);
	}
	hash_buffer(&h);
	if (h.state != DIGEST_TAKEN)
		return (struct log_digest){.state = h.state};
	for (size_t i = 0; i < LANES; i++)
		h.result.hash = mix(mix(h.result.hash, 0), h.lanes[i]);
	return h.result;
}
