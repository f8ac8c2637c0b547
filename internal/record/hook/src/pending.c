/*
 * The posts that await an entry, so that their buffers can be found when it
 * comes. A close leaves them here, since entries that were already in a queue
 * must not be taken for those of later posts.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "hook.h"

static struct pending **buckets;
static size_t bucket_count, key_count;
static bool *closed; /* by the object's id */
static size_t closed_size;

/* The child's log does not have the parent's posts, so no entry may name one. */
void pending_after_fork(void)
{
	for (size_t i = 0; i < bucket_count; i++) {
		for (struct pending *p = buckets[i]; p; p = p->next) {
			p->ambiguous = true;
			p->held = false;
		}
	}
}

void note_closed(uint32_t object)
{
	if (object >= closed_size) {
		size_t size = 2 * (size_t)object + 1;
		bool *grown = realloc(closed, size * sizeof *closed);

		if (!grown) {
			log_stop(ENOMEM);
			return;
		}
		memset(grown + closed_size, 0, (size - closed_size) * sizeof *closed);
		closed = grown;
		closed_size = size;
	}
	closed[object] = true;
}

bool is_closed(uint32_t object)
{
	return object < closed_size && closed[object];
}

static bool same_key(struct post_key a, struct post_key b)
{
	return a.context == b.context && a.queue == b.queue && a.side == b.side;
}

/* Returns the pointer that leads to the key, or the NULL at the end of its bucket. */
static struct pending **link_to(struct post_key key)
{
	struct pending **link = &buckets[mix((uint64_t)key.queue * SIDES + key.side, key.context) & (bucket_count - 1)];

	while (*link && !same_key((*link)->key, key))
		link = &(*link)->next;
	return link;
}

/* Drops the posts whose queue is gone, and makes room for as many again as remain. */
static bool rebuild(void)
{
	struct pending *kept = NULL, *next;

	for (size_t i = 0; i < bucket_count; i++) {
		for (struct pending *p = buckets[i]; p; p = next) {
			next = p->next;
			if (is_closed(p->key.queue)) {
				key_count--;
				free(p);
			} else {
				p->next = kept;
				kept = p;
			}
		}
	}
	free(buckets);
	for (bucket_count = 256; bucket_count < 2 * key_count;)
		bucket_count *= 2;
	buckets = calloc(bucket_count, sizeof(struct pending *));
	if (!buckets)
		bucket_count = key_count = 0;
	for (struct pending *p = kept; p && buckets; p = next) {
		next = p->next;
		p->next = NULL;
		*link_to(p->key) = p;
	}
	return buckets != NULL;
}

void pending_add(struct pending *p)
{
	struct pending **link;

	if (key_count == bucket_count && !rebuild()) {
		log_stop(ENOMEM);
		free(p);
		return;
	}
	link = link_to(p->key);
	if (*link) {
		(*link)->posts++;
		(*link)->ambiguous = true;
		(*link)->multi |= p->multi;
		free(p);
		return;
	}
	p->next = NULL;
	p->posts = 1;
	p->ambiguous = false;
	*link = p;
	key_count++;
}

struct pending *pending_find(struct post_key key)
{
	return buckets ? *link_to(key) : NULL;
}

bool pending_remove(struct pending *p)
{
	if (--p->posts)
		return false;
	*link_to(p->key) = p->next;
	key_count--;
	return true;
}

void pending_each(void (*visit)(struct pending *, void *), void *arg)
{
	for (size_t i = 0; i < bucket_count; i++)
		for (struct pending *p = buckets[i]; p; p = p->next)
			visit(p, arg);
}
