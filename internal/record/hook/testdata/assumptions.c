/* Programs for the hook to perturb: assumptions PROVIDER NAME. Some count on what nobody promised, and some on what the provider did. */
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <rdma/fi_rma.h>

#include "rig.h"

enum { ROUNDS = 30, PATIENT_POLLS = 2000 };

static char slots[ROUNDS][8];

/* The first message makes the connection. */
static void connect_rig(struct rig *r)
{
	open_rig(r);
	exchange(r, 0);
}

static void receive_all(struct rig *r)
{
	for (size_t i = 0; i < ROUNDS; i++)
		POST(r, fi_recv(r->b.ep, slots[i], sizeof slots[i], NULL, FI_ADDR_UNSPEC, slots[i]));
}

static void inject_all(struct rig *r)
{
	for (char i = 0; i < (char)ROUNDS; i++)
		POST(r, fi_inject(r->a.ep, &i, 1, r->b.addr));
}

/* Makes no call to a. */
static void expect_at_b(struct rig *r, size_t count)
{
	struct fi_cq_tagged_entry entry;

	for (int polls = 0; count && polls < PATIENT_POLLS; polls++)
		if (fi_cq_read(r->b.rx, &entry, 1) == 1)
			count--;
		else
			usleep(100);
	EXPECT(count, 0);
}

/* Careless programs */

static void never_retries(void)
{
	struct rig r = {0};

	connect_rig(&r);
	for (size_t i = 0; i < ROUNDS; i++)
		MUST(fi_recv(r.b.ep, slots[i], sizeof slots[i], NULL, FI_ADDR_UNSPEC, slots[i]));
	close_rig(&r);
}

/* It is right if the endpoint has FI_ORDER_STRICT. */
static void expects_order(void)
{
	struct rig r = {0};

	connect_rig(&r);
	receive_all(&r);
	inject_all(&r);
	for (size_t i = 0; i < ROUNDS; i++) {
		EXPECT(next(&r, r.b.rx).op_context, slots[i]);
		EXPECT(slots[i][0], i);
	}
	close_rig(&r);
}

static void reads_once(void)
{
	struct fi_cq_tagged_entry entries[ROUNDS];
	struct rig r = {0};

	connect_rig(&r);
	receive_all(&r);
	inject_all(&r);
	while (!__atomic_load_n(&slots[ROUNDS - 1][0], __ATOMIC_RELAXED))
		progress(&r);
	EXPECT(fi_cq_read(r.b.rx, entries, ROUNDS), ROUNDS);
	close_rig(&r);
}

static void reuses_at_once(void)
{
	struct rig r = {0};
	char out[8];

	connect_rig(&r);
	for (char i = 0; i < (char)ROUNDS; i++) {
		POST(&r, fi_recv(r.b.ep, slots[0], sizeof out, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
		memset(out, i, sizeof out);
		POST(&r, fi_send(r.a.ep, out, sizeof out, NULL, r.b.addr, CONTEXT(1)));
		memset(out, -1, sizeof out);
		next(&r, r.a.tx);
		next(&r, r.b.rx);
		EXPECT(slots[0][0], i);
	}
	close_rig(&r);
}

static void closes_after_entries(void)
{
	struct rig r = {0};

	connect_rig(&r);
	receive_all(&r);
	for (char i = 0; i < (char)ROUNDS; i++) {
		POST(&r, fi_sendmsg(r.a.ep, &(struct fi_msg){&(struct iovec){&i, 1}, NULL, 1, r.b.addr, CONTEXT(1), 0}, FI_INJECT_COMPLETE));
		MUST(next(&r, r.a.tx).err);
	}
	close_end(&r.a);
	expect_at_b(&r, ROUNDS);
	close_end(&r.b);
	close_domain(&r);
}

/* Puts a byte, reads its entry, and sends word of it. */
static void put_and_tell(uint64_t level, uint64_t order)
{
	struct rig r = {.caps = FI_MSG | FI_TAGGED | FI_RMA};
	static char exposed[ROUNDS];
	struct fid_mr *region;

	open_domain(&r);
	r.info->tx_attr->msg_order = r.info->rx_attr->msg_order = order;
	open_end(&r, &r.a, r.info, NULL, 0);
	open_end(&r, &r.b, r.info, NULL, 0);
	MUST(fi_mr_reg(r.domain, exposed, sizeof exposed, FI_REMOTE_WRITE, 0, 9, 0, &region, NULL));
	for (size_t i = 0; i < ROUNDS; i++) {
		struct fi_msg_rma put = {&(struct iovec){"x", 1}, NULL, 1, r.b.addr, &(struct fi_rma_iov){i, 1, 9}, 1, CONTEXT(3), 0};

		POST(&r, fi_writemsg(r.a.ep, &put, level));
		EXPECT(next(&r, r.a.tx).op_context, 3);
		exchange(&r, i);
		EXPECT(exposed[i], 'x');
	}
	MUST(fi_close(&region->fid));
	close_rig(&r);
}

static void tells_too_soon(void)
{
	put_and_tell(FI_TRANSMIT_COMPLETE, 0);
}

static void keeps_the_rest(void)
{
	struct rig r = {0};

	connect_rig(&r);
	receive_all(&r);
	inject_all(&r);
	for (size_t i = 0; i < ROUNDS; i++)
		EXPECT(((char *)next(&r, r.b.rx).op_context)[7], 0);
	close_rig(&r);
}

/* Asks the kernel, and so drives no progress. */
static bool a_socket_has_bytes(void)
{
	for (int fd = 3; fd < 256; fd++) {
		int domain = 0, bytes = 0;

		if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 && domain == AF_INET &&
		    ioctl(fd, FIONREAD, &bytes) == 0 && bytes > 0)
			return true;
	}
	return false;
}

static void waits_elsewhere(void)
{
	struct rig r = {.progress = FI_PROGRESS_MANUAL, .threading = FI_THREAD_DOMAIN};

	connect_rig(&r);
	POST(&r, fi_inject(r.a.ep, "x", 1, r.b.addr));
	for (int naps = 0; naps < 200 && !a_socket_has_bytes(); naps++)
		usleep(5000);
	EXPECT(a_socket_has_bytes(), 1);
	close_rig(&r);
}

/* Careful programs */

static void tells_after_delivery(void)
{
	put_and_tell(FI_DELIVERY_COMPLETE, 0);
}

static void tells_in_order(void)
{
	put_and_tell(FI_TRANSMIT_COMPLETE, FI_ORDER_SAW);
}

static void closes_after_transmit(void)
{
	struct rig r = {0};

	connect_rig(&r);
	receive_all(&r);
	for (char i = 0; i < (char)ROUNDS; i++) {
		POST(&r, fi_sendmsg(r.a.ep, &(struct fi_msg){&(struct iovec){&i, 1}, NULL, 1, r.b.addr, CONTEXT(1), 0}, FI_TRANSMIT_COMPLETE));
		MUST(next(&r, r.a.tx).err);
	}
	close_end(&r.a);
	for (size_t i = 0; i < ROUNDS; i++)
		while (fi_cq_read(r.b.rx, &(struct fi_cq_tagged_entry){0}, 1) != 1)
			usleep(50);
	close_end(&r.b);
	close_domain(&r);
}

static void *await_all(void *queue)
{
	struct fi_cq_tagged_entry entry;

	for (size_t i = 0; i < ROUNDS; i++)
		EXPECT(fi_cq_sread(queue, &entry, 1, NULL, 20000), 1);
	return NULL;
}

/* A thread sleeps on what another posts, and then on what it has posted itself. */
static void sleeps(void)
{
	struct rig r = {.wait = FI_WAIT_UNSPEC, .progress = FI_PROGRESS_MANUAL};
	pthread_t sleeper;

	connect_rig(&r);
	receive_all(&r);
	MUST(pthread_create(&sleeper, NULL, await_all, r.b.rx));
	inject_all(&r);
	MUST(pthread_join(sleeper, NULL));
	receive_all(&r);
	inject_all(&r);
	await_all(r.b.rx);
	close_rig(&r);
}

static void waits_on_a_descriptor(void)
{
	struct rig r = {.wait = FI_WAIT_FD, .progress = FI_PROGRESS_MANUAL};
	struct pollfd ready = {.events = POLLIN};
	struct fi_cq_tagged_entry entry;
	struct fid *queue;

	connect_rig(&r);
	queue = &r.b.rx->fid;
	receive_all(&r);
	inject_all(&r);
	MUST(fi_control(queue, FI_GETWAIT, &ready.fd));
	for (size_t i = 0; i < ROUNDS; i++)
		while (fi_cq_read(r.b.rx, &entry, 1) != 1)
			if (fi_trywait(r.fabric, &queue, 1) == 0)
				EXPECT(poll(&ready, 1, 20000), 1);
	close_rig(&r);
}

static void waits_on_a_counter(void)
{
	struct rig r = {.progress = FI_PROGRESS_MANUAL};
	struct fid_cntr *counter;

	open_domain(&r);
	MUST(fi_cntr_open(r.domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &counter, NULL));
	open_end(&r, &r.a, r.info, &counter->fid, FI_SEND);
	open_end(&r, &r.b, r.info, NULL, 0);
	exchange(&r, 0);
	receive_all(&r);
	inject_all(&r);
	MUST(fi_cntr_wait(counter, 1 + ROUNDS, 20000));
	for (size_t i = 0; i < ROUNDS; i++)
		MUST(next(&r, r.b.rx).err);
	close_end(&r.a);
	MUST(fi_close(&counter->fid));
	close_end(&r.b);
	close_domain(&r);
}

/* It makes no call while its messages are on their way. */
static void leaves_progress_to_the_provider(void)
{
	struct rig r = {.progress = FI_PROGRESS_AUTO};

	connect_rig(&r);
	receive_all(&r);
	inject_all(&r);
	for (int naps = 0; naps < 20000 && !__atomic_load_n(&slots[ROUNDS - 1][0], __ATOMIC_RELAXED); naps++)
		usleep(1000);
	EXPECT(slots[ROUNDS - 1][0], ROUNDS - 1);
	close_rig(&r);
}

static void counts_credits(void)
{
	struct rig r = {0};

	connect_rig(&r);
	EXPECT(r.b.ep->ops->rx_size_left(r.b.ep) >= ROUNDS, 1);
	for (size_t i = 0; i < ROUNDS; i++)
		MUST(fi_recv(r.b.ep, slots[i], sizeof slots[i], NULL, FI_ADDR_UNSPEC, slots[i]));
	close_rig(&r);
}

/* The provider refuses the close, and so the entries must stay. */
static void closes_a_bound_queue(void)
{
	struct rig r = {0};

	connect_rig(&r);
	receive_all(&r);
	inject_all(&r);
	while (!__atomic_load_n(&slots[ROUNDS - 1][0], __ATOMIC_RELAXED))
		progress(&r);
	next(&r, r.b.rx);
	EXPECT(fi_close(&r.b.rx->fid), -FI_EBUSY);
	expect_at_b(&r, ROUNDS - 1);
	close_rig(&r);
}

static struct rig exiting = {.caps = FI_MSG | FI_TAGGED | FI_RMA};

/* Stands in for a target that outlives the initiator. */
static void expect_the_put(void)
{
	for (int polls = 0; polls < PATIENT_POLLS && slots[0][0] != 'x'; polls++)
		progress(&exiting);
	EXPECT(slots[0][0], 'x');
}

/* An exit may drop the send, but not the put, whose entry has been read. */
static void exits_after_a_put(void)
{
	struct rig *r = &exiting;
	struct fid_mr *region;

	open_rig(r);
	MUST(atexit(expect_the_put)); /* before the hook's own, and so it runs later */
	exchange(r, 0);
	MUST(fi_mr_reg(r->domain, slots, sizeof slots, FI_REMOTE_WRITE, 0, 9, 0, &region, NULL));
	POST(r, fi_sendmsg(r->a.ep, &(struct fi_msg){&(struct iovec){"y", 1}, NULL, 1, r->b.addr, CONTEXT(1), 0}, FI_TRANSMIT_COMPLETE));
	POST(r, fi_write(r->a.ep, "x", 1, NULL, r->b.addr, 0, 9, CONTEXT(3)));
	while (next(r, r->a.tx).op_context != CONTEXT(3))
		;
}

/* The provider itself refuses this at once. */
static void sends_to_nobody(void)
{
	struct fi_cq_err_entry entry;
	struct rig r = {0};

	open_rig(&r);
	MUST(fi_send(r.a.ep, "x", 1, NULL, r.b.addr + 1, CONTEXT(7)));
	entry = next(&r, r.a.tx);
	EXPECT(entry.op_context, 7);
	EXPECT(entry.err > 0, 1);
	close_rig(&r);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(never_retries), SCENARIO(expects_order), SCENARIO(reads_once), SCENARIO(reuses_at_once),
		SCENARIO(closes_after_entries), SCENARIO(tells_too_soon), SCENARIO(keeps_the_rest), SCENARIO(waits_elsewhere),
		SCENARIO(tells_after_delivery), SCENARIO(tells_in_order), SCENARIO(closes_after_transmit), SCENARIO(sleeps),
		SCENARIO(waits_on_a_descriptor), SCENARIO(waits_on_a_counter), SCENARIO(leaves_progress_to_the_provider),
		SCENARIO(counts_credits), SCENARIO(closes_a_bound_queue), SCENARIO(exits_after_a_put), SCENARIO(sends_to_nobody), {0},
	};

	if (argc < 3)
		return 2;
	provider = argv[1];
	return run_scenario(scenarios, argv[2]);
}
