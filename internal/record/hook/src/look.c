/*
 * Looks at a process's own regions. A target is told of no write, so initiators
 * announce their ranges in a ring that the processes of a host share. That is
 * only a hint of where to look: a range that is lost, torn or meant for another
 * process costs one look more or less, and each look is true as it is logged.
 *
 * The kernel copies the bytes, so memory that is gone gives no look and no fault.
 * The lock keeps the region from being closed, and its memory reused, meanwhile.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "hook.h"

enum {
	RING = 255,
	FOLLOWED = 16,      /* ranges at once, which bounds what a signal costs */
	LOOKS = 8,          /* at one range, if its bytes can prove anything: other signals may come before the one that counts */
	MAX_LOOK = 1 << 30, /* reading more would map what the program may never touch */
};

struct announcement {
	struct log_range range;
	uint64_t hash;
};

static struct ring {
	uint64_t count;
	struct announcement slots[RING];
} *ring;

static bool ring_tried;
static uint64_t heard; /* the ring's count when it was last read */
static struct region *watched;

static struct followed {
	struct region *region;
	struct announcement write;
	unsigned looks_left;
} followed[FOLLOWED];
static size_t followed_count;

static void lose_ring(void)
{
	struct shield shield = raise_shield();

	(void)mmap(ring, sizeof *ring, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	lower_shield(shield);
}

static void *map_ring(const char *host)
{
	const char *dir = getenv("OFISPEC_RECORD_DIR");
	char path[PATH_MAX];
	struct rlimit limit;
	void *mapped;
	int fd;

	/* Going over the limit would raise SIGXFSZ. */
	if (!dir || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *ring ||
	    snprintf(path, sizeof path, "%s/%.64s" RANGES_EXTENSION, dir, host) >= (int)sizeof path)
		return MAP_FAILED;
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0)
		return MAP_FAILED;
	mapped = ftruncate(fd, sizeof *ring) ? MAP_FAILED : mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	return mapped;
}

/* It needs the lock. Without a ring, regions are looked at only as they open and close. */
static void open_ring(const struct call *call)
{
	struct shield shield;
	void *mapped;

	if (ring_tried)
		return;
	shield = raise_shield();
	mapped = call->log->header.payloads == PAYLOADS_NONE ? MAP_FAILED : map_ring(call->log->header.host);
	if (mapped != MAP_FAILED) {
		guard_range(MAPPED_RANGES, mapped, sizeof *ring, lose_ring);
		STORE(ring, mapped);
	}
	STORE(ring_tried, true);
	lower_shield(shield);
}

void announce_write(const struct call *call, struct log_range range, uint64_t hash)
{
	struct announcement *slot;

	if (!LOAD(ring_tried)) {
		lock();
		open_ring(call);
		unlock();
	}
	if (!ring || !range.len)
		return;
	slot = &ring->slots[__atomic_fetch_add(&ring->count, 1, __ATOMIC_RELAXED) % RING];
	STORE(slot->range.addr, range.addr);
	STORE(slot->range.len, range.len);
	STORE(slot->range.key, range.key);
	STORE(slot->hash, hash);
}

size_t read_region(const struct call *call, const struct log_region *region, struct log_range part, struct log_digest *hash,
		   uint8_t samples[SAMPLES_SIZE])
{
	struct iovec bytes = {(void *)(region->start + (part.addr - region->base)), part.len}; /* NOLINT(performance-no-int-to-ptr) */
	size_t size = part.len <= MAX_LOOK ? sample(call, COPIED, &bytes, &part, 1, samples) : 0;

	*hash = size ? digest(call, COPIED, &bytes, part.len) : (struct log_digest){0};
	return size;
}

/* Returns the hash of what it saw. */
static uint64_t look(const struct call *call, const struct region *region, struct log_range part)
{
	struct log_look record = {
		.call = {.record.kind = REC_LOOK, .object = region->record.object, .thread = call->thread->id, .start = now()},
		.addr = part.addr, .len = part.len};
	uint8_t samples[SAMPLES_SIZE];
	size_t size = read_region(call, &region->record, part, &record.digest, samples);

	record.call.end = call->thread->last_end = now();
	if (size)
		log_append(&record.call.record, sizeof record, samples, size);
	return record.digest.hash;
}

static void unfollow(size_t i)
{
	followed[i] = followed[followed_count - 1];
	STORE(followed_count, followed_count - 1);
}

/* Follows the part of a write that lies in a region with its key, in place of an older one if need be. */
static void follow(const struct call *call, struct announcement write, uint64_t number)
{
	struct region *region = watched;
	uint64_t offset;
	size_t i = 0;

	while (region && (region->record.key != write.range.key || write.range.addr - region->record.base >= region->record.len))
		region = region->next;
	if (!region)
		return;
	offset = write.range.addr - region->record.base;
	write.range.len = MIN(write.range.len, region->record.len - offset);
	while (i < followed_count && (followed[i].region != region || followed[i].write.range.addr != write.range.addr))
		i++;
	if (i == FOLLOWED)
		i = number % FOLLOWED;
	else if (i == followed_count)
		STORE(followed_count, i + 1);
	followed[i] = (struct followed){region, write, call->log->header.no_stores ? LOOKS : 1};
}

void look_after_signal(const struct call *call)
{
	uint64_t count;

	if (!LOAD(watched) || !LOAD(ring) || (LOAD(ring->count) == LOAD(heard) && !LOAD(followed_count)))
		return;
	/* The time that this takes is not the provider's. */
	STORE(call->head->start, 0);
	lock();
	count = LOAD(ring->count);
	for (uint64_t n = count - MIN(count - heard, RING); n != count; n++) {
		struct announcement *slot = &ring->slots[n % RING];
		struct log_range range = {LOAD(slot->range.addr), LOAD(slot->range.len), LOAD(slot->range.key)};

		follow(call, (struct announcement){range, LOAD(slot->hash)}, n);
	}
	STORE(heard, count);
	for (size_t i = followed_count; i-- > 0;) {
		struct followed *f = &followed[i];

		if (look(call, f->region, f->write.range) == f->write.hash || !--f->looks_left)
			unfollow(i);
	}
	unlock();
}

void watch_region(const struct call *call, struct region *region)
{
	open_ring(call);
	region->watched = true;
	region->next = watched;
	if (watched)
		watched->previous = region;
	else if (ring)
		STORE(heard, LOAD(ring->count));
	STORE(watched, region);
}

void unwatch_region(const struct call *call, struct region *region)
{
	if (!region->watched)
		return;
	region->watched = false;
	if (region->next)
		region->next->previous = region->previous;
	if (region->previous)
		region->previous->next = region->next;
	else
		STORE(watched, region->next);
	for (size_t i = followed_count; i-- > 0;)
		if (followed[i].region == region)
			unfollow(i);
	if (call->thread)
		look(call, region, (struct log_range){region->record.base, region->record.len, 0});
}

/* The child's log does not have the parent's regions, and its memory is a copy. */
void look_after_fork(void)
{
	for (struct region *region = watched; region; region = region->next)
		region->watched = false;
	watched = NULL;
	followed_count = 0;
}
