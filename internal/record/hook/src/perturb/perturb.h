/*
 * A layer that makes a provider as bad as the contract allows.
 *
 * It lies between the recorder and the provider, so the log holds what the
 * program saw, and the checker judges the layer and the provider as one.
 *
 *   habit     which chances are taken, and for how long
 *   visit     the lock, and what every call does on its way in
 *   layer     the calls that neither post nor read
 *   posts     the wrappers that post; gate.c decides what becomes of each
 *   hold      which sends and puts are held back, and what is kept of them
 *   backlog   those, until the provider has them; order.c says which may pass which
 *   queue     entries that the provider gave, and that the program has not seen
 *
 * One lock guards all of it. It is held while the provider runs, unless that
 * sleeps: a call may pass on another thread's posts, and the two must not meet.
 */
#ifndef OFISPEC_PERTURB_H
#define OFISPEC_PERTURB_H

#include <sys/queue.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "../hook.h"

#define PROVIDER(object, name) ((const struct fi_ops_##name *)(object)->tables[TABLE_##name].own)
#define MILLISECOND 1000000ULL

/* What the layer knows of an object. It is zero at first. */
struct perturbed {
	/* Of an endpoint */
	struct object *tx_queue;
	uint32_t refusals[2];  /* one more than are still to come, for transmits and for receives */
	bool promised_credits; /* the program has asked how many posts it may make */
	/* Of a queue */
	TAILQ_HEAD(, entry) entries;
	size_t entry_count;
	uint64_t in_order; /* FI_TRANSMIT and FI_RECV, if an endpoint has promised that of those entries */
	bool has_sources;
};

/* habit.c */

/* As in ../../perturbation.go. */
enum freedom { REFUSE, REORDER, SHORT_READ, DEFER, DROP_AT_CLOSE, LATE_PUT, SCRIBBLE, NO_PROGRESS, FREEDOMS };

/* Something is due after so many visits, or at that time, whichever is first. Zero is due at once. */
struct due {
	uint64_t visit, time;
};

/* Returns whether there is any freedom to take. */
bool read_habits(void);
/* How long a close waits for the provider to take the backlog. */
uint64_t patience(void);
bool allowed(enum freedom freedom);
/* Whether to take a chance. */
bool tempted(enum freedom freedom);
/* Returns a number below the bound. Each freedom has its own series, so that leaving one out disturbs the others less. */
uint64_t draw(enum freedom freedom, uint64_t bound);
/* Returns a length from 1 to the habit's span. */
uint32_t draw_span(enum freedom freedom);
struct due draw_delay(enum freedom freedom);
bool is_due(struct due due);
void count_visit(void);
/* Notes in the log that a freedom has made a difference. */
void took(enum freedom freedom);

/* visit.c */

/* Takes the lock. Returns false, and does nothing, for a call that the provider makes to itself. */
bool enter(void);
void leave(void);
/* Like enter, and passes on what is due of the posts that a call to this object may touch. */
bool visit(const struct object *object);
/* Count the program's calls of every kind. None begins while another thread has the lock. */
void call_begins(enum function function);
void call_ends(void);
/* Whether no other thread is inside one, so that even a domain that is not thread safe may be used. It needs the lock. */
bool is_alone(void);
/* Lets other threads in for a moment. */
void pause_visit(void);
/* Whether a post or an entry may be held back. It may not while a thread could sleep through it. */
bool may_hold(void);
/* Holds nothing back from now on, for a program that does what the layer cannot follow. */
void stop_holding(void);

/* A blocking call is a series of naps: the provider is asked to block only once nothing is held back. */
struct nap {
	const struct object *object;
	bool visiting; /* false for the provider's own call */
	bool brief;    /* this nap must not block */
	int timeout;   /* for this nap */
	uint64_t deadline, signals;
};

struct nap nap_begin(const struct object *object, int timeout);
/* Returns the timeout for the provider's call, which must come next, and be followed by nap_again. */
int nap_timeout(struct nap *nap);
bool nap_again(struct nap *nap, bool timed_out);
void nap_end(const struct nap *nap);
void note_signal(void);

/* gate.c */

/* A send or a put. */
struct transmit {
	struct post_args args;
	const struct fi_rma_iov *ranges;
	size_t range_count;
};

/* The kinds of transfer, between which an endpoint promises order. */
enum kind { KIND_SEND, KIND_WRITE, KIND_READ, KIND_ATOMIC };

/* What decides whether a transfer may pass another. */
struct place {
	struct object *endpoint;
	fi_addr_t peer;
	enum kind kind;
	bool fenced;
};

/* A post that is never held back: either it is refused, or the caller gives it to the provider. */
struct gate {
	bool visiting;
	struct iovec scribbled;
};

/* These return 0 if the post is to go to the provider. gate_close must follow in any case. */
ssize_t gate_receive(struct gate *gate, struct object *endpoint, const struct iovec *iov, size_t count, uint64_t flags);
ssize_t gate_fetch(struct gate *gate, struct object *endpoint, enum kind kind, fi_addr_t peer, uint64_t flags);
ssize_t gate_close(const struct gate *gate, ssize_t result);
ssize_t gate_transmit(struct fid_ep *ep, struct transmit t);

/* posts.c */

/* Gives a transfer to the provider, by the function that the program called. */
ssize_t pass_on(const struct object *endpoint, const struct transmit *t);

extern const struct fi_ops_msg perturbed_msg;
extern const struct fi_ops_tagged perturbed_tagged;
extern const struct fi_ops_rma perturbed_rma;
extern const struct fi_ops_atomic perturbed_atomic;

/* order.c */

bool same_path(struct place a, struct place b);
bool must_follow(struct place later, struct place earlier);

/* hold.c */

enum { MAX_PARTS = 8 };

/* What the program has been told of a transfer. */
enum told { TOLD_NOTHING, TOLD_COPIED, TOLD_ARRIVED };

struct held {
	TAILQ_ENTRY(held) link;
	struct place place;
	struct transmit transmit; /* it points to the arrays below */
	struct due due;
	enum told told;
	bool copied;       /* its bytes follow, and the program may have reused its own */
	bool needs_a_call; /* only a call of the program's makes it go on */
	struct iovec iov[MAX_PARTS];
	void *descs[MAX_PARTS];
	struct fi_rma_iov ranges[MAX_PARTS];
	char bytes[];
};

static inline bool is_tagged(enum function function)
{
	return function >= FN_TSEND && function <= FN_TINJECTDATA;
}

/* Puts a transfer in the backlog, if the habits and the endpoint's promises allow. It needs the lock. */
bool hold_back(struct place place, const struct transmit *t, uint64_t flags);

/* backlog.c. All of these need the lock. */

bool backlog_has_room(void);
/* Whether all of it could still be passed on at an exit. */
bool backlog_is_copied(void);
/* Takes over h, which came from malloc. */
void backlog_add(struct held *h);
/* Whether a transfer must wait for one of those before `end`, which is NULL for all. */
bool backlog_blocks(struct place place, const struct held *end);
/* Passes on whatever a new transfer must follow. Returns false if the provider refuses some of that. */
bool backlog_make_way(struct place place);
/* Passes on what is due, or with `hurry` all, of what a call to the object may touch. Returns whether any of that is left. */
bool backlog_pump(const struct object *caller, bool hurry);
/* Hurries until nothing is left, or patience runs out. */
void backlog_drain(const struct object *caller);
/* Leaves nothing of an endpoint that is about to close. */
void backlog_close(const struct object *endpoint);
void backlog_after_fork(void);

/* queue.c */

extern const struct fi_ops_cq perturbed_cq;

/* These need the lock. */
void queue_add(struct object *queue, struct fi_cq_tagged_entry fields, int error);
bool queue_has_room(const struct object *queue);
/* For a queue that has closed, which nobody else can reach. */
void queue_discard(struct object *queue);

#endif
