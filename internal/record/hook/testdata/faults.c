/* Programs in which memory faults, the hook's or their own: faults NAME HABIT [DETAIL]. */
#include <fcntl.h>
#include <fenv.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "rig.h"

enum { PAGE = 4096, LONGER_THAN_A_TICK = 25000 /* microseconds */ };

static struct rig rig;
static const char *habit, *detail;

static int is(const char *word, const char *other)
{
	return strcmp(word, other) == 0;
}

static void set_both(struct sigaction action)
{
	MUST(sigaction(SIGSEGV, &action, NULL));
	MUST(sigaction(SIGBUS, &action, NULL));
}

static void must_not_run(int number)
{
	_exit(100 + number);
}

/* Lets the hook see what has been done to the signals. */
static void settle(void)
{
	usleep(LONGER_THAN_A_TICK);
	exchange(&rig, 0);
}

/* Handlers get a stack of the traditional SIGSTKSZ, with a guard page below it. */
static void use_small_stack(void)
{
	size_t size = 2 * PAGE;
	char *guard = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(mprotect(guard, PAGE, PROT_NONE));
	MUST(sigaltstack(&(stack_t){.ss_sp = guard + PAGE, .ss_size = size}, NULL));
	set_both((struct sigaction){.sa_handler = must_not_run, .sa_flags = SA_ONSTACK});
}

/* Opens the rig, in a program that has the habit. */
static void begin(void)
{
	sigset_t all;

	sigfillset(&all);
	if (is(habit, "early-handler"))
		set_both((struct sigaction){.sa_handler = must_not_run});
	open_rig(&rig);
	exchange(&rig, 0);
	if (is(habit, "late-handler"))
		set_both((struct sigaction){.sa_handler = must_not_run});
	if (is(habit, "small-stack"))
		use_small_stack();
	if (is(habit, "blocks"))
		MUST(pthread_sigmask(SIG_BLOCK, &all, NULL));
	for (int i = 0; is(habit, "fickle") && i < 10; i++) {
		struct sigaction action = {.sa_handler = must_not_run};

		sigaddset(&action.sa_mask, SIGRTMIN + i);
		set_both(action);
		settle();
	}
	settle();
}

static void finish(void)
{
	sigset_t blocked;

	close_rig(&rig);
	MUST(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
	EXPECT(sigismember(&blocked, SIGBUS), is(habit, "blocks"));
}

/* The log is cut to DETAIL bytes. */
static void truncates(void)
{
	begin();
	MUST(ftruncate(log_descriptor(), strtol(detail, NULL, 10)));
	for (uint64_t i = 0; i < 100; i++)
		exchange(&rig, i);
	finish();
}

/* As on a copy-on-write disk that is full, the log's pages from DETAIL on need blocks that are not to be had. */
static void overcommits(void)
{
	static const char block[PAGE];
	char path[PAGE];
	int filler;

	begin();
	for (uint64_t i = 0; i < 200; i++)
		exchange(&rig, i);
	(void)snprintf(path, sizeof path, "%s/filler", getenv("OFISPEC_RECORD_DIR"));
	filler = open(path, O_WRONLY | O_CREAT, 0600);
	MUST(fallocate(log_descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, strtol(detail, NULL, 10), 1 << 20));
	while (write(filler, block, sizeof block) > 0)
		;
	for (uint64_t i = 0; i < 2000; i++)
		exchange(&rig, i);
	finish();
	MUST(unlink(path));
}

/* Each receive buffer is taken away between the arrival of its message and the read of its entry. */
static void unmaps(void)
{
	char *in = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), out[100];

	begin();
	memset(out, 1, sizeof out);
	MUST(fesetround(FE_UPWARD));
	for (int i = 0; i < 400; i++) {
		size_t len = i % 2 ? 8 : sizeof out;
		char *buffer = in + PAGE - 4; /* only its second page goes */

		*buffer = 0;
		POST(&rig, fi_recv(rig.b.ep, buffer, len, NULL, FI_ADDR_UNSPEC, NULL));
		POST(&rig, fi_inject(rig.a.ep, out, len, rig.b.addr));
		while (!*(volatile char *)buffer)
			fi_cq_read(rig.b.rx, NULL, 0);
		MUST(mprotect(in + PAGE, PAGE, PROT_NONE));
		EXPECT(next(&rig, rig.b.rx).len, len);
		MUST(mprotect(in + PAGE, PAGE, PROT_READ | PROT_WRITE));
	}
	EXPECT(fegetround(), FE_UPWARD);
	finish();
}

static int own_signal;
static volatile char *bad;
static sigjmp_buf escape;
static struct sigaction previous;

static void tell(int number, siginfo_t *info, void *context)
{
	sigset_t blocked;
	stack_t stack;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	sigaltstack(NULL, &stack);
	dprintf(STDOUT_FILENO, "signal %d, code %d, there %d, context %d, blocked %d %d, own stack %d\n", number, info->si_code,
		info->si_addr == bad, context != NULL, sigismember(&blocked, number), sigismember(&blocked, SIGUSR1),
		stack.ss_flags & SS_ONSTACK);
}

static void recover(int number, siginfo_t *info, void *context)
{
	tell(number, info, context);
	siglongjmp(escape, 1);
}

static void chain(int number, siginfo_t *info, void *context)
{
	tell(number, info, context);
	previous.sa_sigaction(number, info, context);
}

static void restore(int number)
{
	dprintf(STDOUT_FILENO, "restoring\n");
	(void)signal(number, previous.sa_handler); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void set_own(struct sigaction action)
{
	sigaddset(&action.sa_mask, SIGUSR1);
	MUST(sigaction(own_signal, &action, &previous));
	settle();
}

/* The program faults twice by the signal DETAIL, and prints all that it can see of that. */
static void own(void)
{
	static char stack[1 << 16];

	own_signal = is(detail, "bus") ? SIGBUS : SIGSEGV;
	bad = mmap(NULL, PAGE, own_signal == SIGBUS ? PROT_READ : PROT_NONE, MAP_SHARED, memfd_create("empty", 0), 0);
	MUST(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
	begin();
	if (strstr(habit, "ignores"))
		set_own((struct sigaction){.sa_handler = SIG_IGN});
	if (strstr(habit, "recovers"))
		set_own((struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER});
	if (strstr(habit, "once"))
		set_own((struct sigaction){.sa_sigaction = tell, .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)});
	if (strstr(habit, "chains"))
		set_own((struct sigaction){.sa_sigaction = chain, .sa_flags = SA_SIGINFO});
	if (strstr(habit, "restores"))
		set_own((struct sigaction){.sa_handler = restore});
	for (volatile int i = 0; i < 2; i++) {
		if (!sigsetjmp(escape, 1))
			(void)(strstr(habit, "raises") ? raise(own_signal) : *bad);
		dprintf(STDOUT_FILENO, "alive\n");
	}
	finish();
}

static void *post_once(void *arg)
{
	exchange(&rig, 0);
	return arg;
}

/* The first calls of each thread have their stacks unwound. */
static void *start_threads(void *done)
{
	pthread_t thread;

	while (!__atomic_load_n((int *)done, __ATOMIC_RELAXED)) {
		MUST(pthread_create(&thread, NULL, post_once, NULL));
		MUST(pthread_join(thread, NULL));
	}
	return NULL;
}

static int first_module(struct dl_phdr_info *info, size_t size, void *arg)
{
	(void)info, (void)size, (void)arg;
	return 1;
}

/* Children that are forked while other threads are in the hook can still use the loader. */
static void forks(void)
{
	pthread_t thread;
	int done = 0, status;

	begin();
	MUST(pthread_create(&thread, NULL, start_threads, &done));
	for (int i = 0; i < 200; i++) {
		pid_t child = fork();

		if (child == 0) {
			alarm(20);
			_exit(dl_iterate_phdr(first_module, NULL) != 1);
		}
		EXPECT(waitpid(child, &status, 0), child);
		MUST(status);
	}
	__atomic_store_n(&done, 1, __ATOMIC_RELAXED);
	MUST(pthread_join(thread, NULL));
	finish();
}

/* What a program prints after it has closed its output must not land in the log. */
static void mute(void)
{
	MUST(close(STDOUT_FILENO));
	begin();
	EXPECT(log_descriptor() > STDERR_FILENO, 1);
	finish();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(truncates), SCENARIO(overcommits), SCENARIO(unmaps), SCENARIO(own), SCENARIO(forks), SCENARIO(mute), {0}};

	if (argc < 3)
		return 2;
	/* shm has handlers of its own. */
	provider = "tcp;ofi_rxm";
	habit = argv[2];
	detail = argv[argc - 1];
	return run_scenario(scenarios, argv[1]);
}
