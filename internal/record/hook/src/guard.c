/*
 * The hook touches two kinds of memory that may fault. A store to its log does
 * if the file was truncated, or its file system finds no room for the page. A
 * load from a buffer does if the program has unmapped it, or a device holds it.
 * The guard catches these, and gives every other SIGBUS and SIGSEGV to the
 * action that the program chose.
 *
 * A program may set an action at any time, and keep ours to call or restore
 * later. So each of its actions gets a handler of its own, which stands for it.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "hook.h"

enum {
	HANDLERS = 8,
	LEAST_PAGE = 4096,
	KERNEL_PROBES = 16, /* so many after each renewal go through the kernel, which needs no handler */
};

/* The actions that the program has had for one signal. */
static struct actions {
	struct sigaction list[HANDLERS];
	size_t count;
} bus_actions, segv_actions;

static struct guarded {
	uintptr_t start, size;
	void (*rescue)(void);
} guarded[MAPPINGS];

static struct actions *actions_of(int number)
{
	return number == SIGBUS ? &bus_actions : &segv_actions;
}

/* The kernel reads a signal mask before it looks at what to do with it, and few calls are as quick. */
static bool probe_by_kernel(uintptr_t address)
{
	enum { NO_OPERATION = -1 };
	int error = errno;
	bool readable = syscall(SYS_rt_sigprocmask, NO_OPERATION, address & ~(uintptr_t)7, NULL, _NSIG / 8) != 0 && errno == EINVAL;

	errno = error;
	return readable;
}

#ifdef __x86_64__
/* A load that faults is made to go on at probe_failed. A longjmp would lose the program's floating-point modes. */
__attribute__((visibility("hidden"))) bool probe_by_load(uintptr_t address), probe_failed(void);
__asm__(".pushsection .text\n"
	".globl probe_by_load, probe_failed\n"
	".hidden probe_by_load, probe_failed\n"
	"probe_by_load: movzbl (%rdi), %eax; movl $1, %eax; ret\n"
	"probe_failed: xorl %eax, %eax; ret\n"
	".popsection");

static bool fail_probe(ucontext_t *context)
{
	greg_t *next = &context->uc_mcontext.gregs[REG_RIP];

	if (*next != (greg_t)probe_by_load)
		return false;
	*next = (greg_t)probe_failed;
	return true;
}
#else
#define probe_by_load probe_by_kernel
#define fail_probe(context) false
#endif

bool is_readable(struct guard *guard, const void *memory, size_t size)
{
	for (uintptr_t at = (uintptr_t)memory; at - (uintptr_t)memory < size; at = (at | (LEAST_PAGE - 1)) + 1) {
		bool by_load = guard->catches_segv && ++guard->probes > KERNEL_PROBES;

		if (!(by_load ? probe_by_load(at) : probe_by_kernel(at)))
			return false;
	}
	return true;
}

void guard_range(enum mapping which, const void *memory, size_t size, void (*on_fault)(void))
{
	guarded[which] = (struct guarded){(uintptr_t)memory, size, on_fault};
}

static bool is_function(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void handle(int number, const struct sigaction *action, siginfo_t *info, void *context)
{
	/* A program that got this handler from signal() calls it with one argument. */
	bool described = probe_by_kernel((uintptr_t)info) && probe_by_kernel((uintptr_t)context) && info->si_signo == number;
	bool sent = described && (info->si_code <= 0 || (number == SIGBUS && info->si_code == BUS_MCEERR_AO));

	if (described && !sent && fail_probe(context))
		return;
	for (size_t i = 0; described && !sent && number == SIGBUS && i < MAPPINGS; i++) {
		if ((uintptr_t)info->si_addr - guarded[i].start < guarded[i].size) {
			guarded[i].rescue();
			return;
		}
	}
	if (sent && action->sa_handler == SIG_IGN)
		return;
	/* The kernel has already applied the action's mask and stack, which our handler shares. */
	if (!is_function(action) || action->sa_flags & SA_RESETHAND)
		(void)signal(number, SIG_DFL);
	if (!is_function(action)) {
		/* It comes again, with the same sender or address, once the handler has returned. */
		if (!described || syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0)
			(void)raise(number);
	} else if (action->sa_flags & SA_SIGINFO) {
		action->sa_sigaction(number, info, context);
	} else {
		action->sa_handler(number);
	}
}

#define HANDLER(n)                                                           \
	static void handler##n(int number, siginfo_t *info, void *context)   \
	{                                                                    \
		handle(number, &actions_of(number)->list[n], info, context); \
	}
HANDLER(0) HANDLER(1) HANDLER(2) HANDLER(3) HANDLER(4) HANDLER(5) HANDLER(6) HANDLER(7)

static void (*const handlers[HANDLERS])(int, siginfo_t *, void *) = {
	handler0, handler1, handler2, handler3, handler4, handler5, handler6, handler7};

static bool same_action(const struct sigaction *a, const struct sigaction *b)
{
	if (a->sa_handler != b->sa_handler || a->sa_flags != b->sa_flags)
		return false;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&a->sa_mask, number) != sigismember(&b->sa_mask, number))
			return false;
	return true;
}

/* Returns the index of the handler that the action has, or that stands for it, or HANDLERS if none is left. */
static size_t handler_for(struct actions *known, const struct sigaction *action)
{
	for (size_t i = 0; i < known->count; i++)
		if (action->sa_sigaction == handlers[i] || same_action(action, &known->list[i]))
			return i;
	if (known->count == HANDLERS)
		return HANDLERS;
	known->list[known->count] = *action;
	return known->count++;
}

static bool install(int number)
{
	struct sigaction current, ours, replaced;

	for (sigaction(number, NULL, &current);; current = replaced) {
		size_t i = handler_for(actions_of(number), &current);

		if (i == HANDLERS)
			return false;
		if (current.sa_sigaction == handlers[i] && current.sa_flags & SA_SIGINFO)
			return true;
		ours = actions_of(number)->list[i];
		ours.sa_flags = (int)(ours.sa_flags & ~SA_RESETHAND) | SA_SIGINFO | (is_function(&ours) ? 0 : SA_RESTART);
		ours.sa_sigaction = handlers[i];
		sigaction(number, &ours, &replaced);
		if (same_action(&replaced, &current))
			return true;
		/* Another thread has just set an action, which must win. */
		sigaction(number, &replaced, NULL);
	}
}

static sigset_t mask_sigbus(int how)
{
	sigset_t bus, before;

	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(how, &bus, &before);
	return before;
}

bool guard_renew(struct guard *guard)
{
	sigset_t blocked;

	*guard = (struct guard){0};
	if (!install(SIGBUS))
		return false;
	blocked = mask_sigbus(SIG_UNBLOCK);
	guard->unblocked = sigismember(&blocked, SIGBUS);
	guard->catches_segv = !sigismember(&blocked, SIGSEGV) && install(SIGSEGV);
	return true;
}

void guard_leave(const struct guard *guard)
{
	if (guard->unblocked)
		mask_sigbus(SIG_BLOCK);
}
