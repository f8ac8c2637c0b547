/*
 * The log file. Only its front is mapped, and it grows by pwrite, so the
 * program's memory does not grow with it. The front can turn to zeros at any
 * moment, so nothing that is read from it may serve as a size or an address.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hook.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static enum { NOT_BEGUN, RECORDING, STOPPED } state;
static struct log_file *file;
static uint64_t flushed, committed; /* as in its header */
static int failure;
static char path[PATH_MAX], cut_path[PATH_MAX + sizeof LOG_CUT];
static int fd = -1;
static pid_t owner;
static struct stat identity;
static struct {
	uint64_t records[FUNCTIONS][LOG_WORDS], entry[LOG_WORDS];
} last; /* what the next are packed against */

void lock(void)
{
	pthread_mutex_lock(&mutex);
}

void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

struct shield raise_shield(void)
{
	struct shield shield = {.error = errno};

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel);
	return shield;
}

void lower_shield(struct shield shield)
{
	pthread_setcancelstate(shield.cancel, NULL);
	errno = shield.error;
}

/* A program may close descriptors that it did not open, and then get their numbers for files of its own. */
static bool fd_is_ours(void)
{
	struct stat st;

	return fstat(fd, &st) == 0 && st.st_dev == identity.st_dev && st.st_ino == identity.st_ino;
}

/* Returns an errno, or 0. */
static int write_at(const void *bytes, size_t size, uint64_t offset)
{
	struct rlimit limit;

	/* Going over the limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
		return EFBIG;
	if (!fd_is_ours())
		return EBADF;
	for (size_t done = 0; done < size;) {
		ssize_t n = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

		if (n > 0)
			done += (size_t)n;
		else if (n == 0 || errno != EINTR)
			return n ? errno : ENOSPC;
	}
	return 0;
}

/* Standard error may be a closed pipe, or a file at its limit. The signal for that is not the program's. */
static void announce_stop(const char *why)
{
	sigset_t raised, pending, before;

	sigemptyset(&raised);
	sigaddset(&raised, SIGPIPE);
	sigaddset(&raised, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &raised, &before);
	sigpending(&pending);
	if (dprintf(STDERR_FILENO, "ofispec: the recording of process %d has stopped, and the program goes on: %s: %s\n",
		    getpid(), path, why) < 0 &&
	    !sigismember(&pending, SIGPIPE) && !sigismember(&pending, SIGXFSZ))
		sigtimedwait(&raised, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Returns whether this call was the one that stopped the recording. */
static bool halt(int error, const char *why)
{
	if (__atomic_exchange_n(&state, STOPPED, __ATOMIC_ACQ_REL) == STOPPED)
		return false;
	STORE(failure, error);
	announce_stop(why);
	return true;
}

static bool write_field(size_t offset, const void *value, size_t size)
{
	return write_at(value, size, offsetof(struct log_file, header) + offset) == 0;
}

/* A log that does not say that it stopped would pass for that of a killed process. A new name needs no block. */
static void mark_stopped(void)
{
	int32_t error = LOAD(failure);
	uint64_t time = now();

	if (write_field(offsetof(struct log_header, failure), &error, sizeof error) &&
	    write_field(offsetof(struct log_header, stopped), &time, sizeof time))
		return;
	if (rename(path, cut_path) != 0 && errno != ENOENT && fd_is_ours())
		(void)!ftruncate(fd, 0);
}

/* Puts plain memory in the place of the front, for the calls that are still using it. */
static void detach(void)
{
	(void)mmap(file, sizeof *file, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void abandon(int error, const char *why)
{
	struct shield shield = raise_shield();

	detach();
	halt(error, why);
	mark_stopped();
	lower_shield(shield);
}

/*
 * Only the hook's own code touches the front, so this interrupts nothing of the C library's.
 * Our lock may be held, and the stack may be the program's small one for signals.
 */
static void lose_front(void)
{
	abandon(EIO, "The disk is full, or the file was truncated");
}

void log_stop(int error)
{
	struct shield shield = raise_shield();
	struct log_file *log = LOAD(file);

	if (halt(error, strerror(error)) && log) {
		log->header.failure = error;
		STORE(log->header.stopped, now());
	}
	lower_shield(shield);
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		log_stop(ENOMEM);
	return memory;
}

bool log_guard(struct guard *guard)
{
	if (guard_renew(guard))
		return true;
	if (LOAD(state) == RECORDING)
		abandon(EBUSY, "The program has set too many actions for SIGBUS");
	return false;
}

/* Returns an errno, or 0. A file that could not be filled stays, as a sign that a process is missing. */
static int create(const char *dir)
{
	static uint8_t zeros[sizeof(struct log_file)];
	struct log_header header = {.magic = LOG_MAGIC};
	struct log_file *mapped;
	int error;

	describe_process(&header);
	if (snprintf(path, sizeof path, "%s/%.*s-%u-XXXXXX" LOG_EXTENSION, dir, (int)strcspn(header.host, "./"), header.host,
		     header.pid) >= (int)sizeof path)
		return ENAMETOOLONG;
	fd = mkostemps(path, sizeof LOG_EXTENSION - 1, O_CLOEXEC);
	/* A program that has closed its standard output may still print. */
	if (fd >= 0 && fd <= STDERR_FILENO) {
		int low = fd;

		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(low);
	}
	if (fd < 0 || fstat(fd, &identity) != 0)
		return errno;
	(void)snprintf(cut_path, sizeof cut_path, "%.*s" LOG_CUT LOG_EXTENSION, (int)(strlen(path) - strlen(LOG_EXTENSION)), path);
	/* The kernel drops the lock when the process ends, which is how a watcher knows. */
	fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK});
	error = write_at(zeros, sizeof zeros, 0);
	if (error)
		return error;
	mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapped == MAP_FAILED)
		return errno;
	/* The magic goes last, for a watcher. */
	error = write_at((char *)&header + sizeof header.magic, sizeof header - sizeof header.magic, sizeof header.magic);
	if (!error)
		error = write_at(&header.magic, sizeof header.magic, 0);
	if (error) {
		munmap(mapped, sizeof *mapped);
		return error;
	}
	memset(&last, 0, sizeof last);
	flushed = committed = 0;
	owner = getpid();
	guard_range(MAPPED_LOG, mapped, sizeof *mapped, lose_front);
	STORE(file, mapped);
	return 0;
}

static void begin(void)
{
	struct shield shield = raise_shield();
	const char *dir = getenv("OFISPEC_RECORD_DIR");

	if (dir && *dir) {
		int error = create(dir);

		if (error)
			log_stop(error);
	}
	STORE(state, file ? RECORDING : STOPPED);
	lower_shield(shield);
}

struct log_file *log_get(void)
{
	if (LOAD(state) == NOT_BEGUN) {
		lock();
		if (LOAD(state) == NOT_BEGUN)
			begin();
		unlock();
	}
	return LOAD(state) == RECORDING ? file : NULL;
}

/* Writes out the stream up to a place. */
static bool flush(uint64_t at)
{
	struct shield shield = raise_shield();
	int error = write_at(file->buffer, at - flushed, sizeof *file + flushed);

	/* The kernel could not read the buffer. */
	if (error == EFAULT)
		lose_front();
	else if (error)
		log_stop(error);
	else
		STORE(file->header.flushed, flushed = at);
	lower_shield(shield);
	return !error;
}

enum { MAX_PACKED = 2 + LOG_WORDS / 8 + LOG_WORDS * 10 };

/* Makes room for MAX_PACKED bytes at a place in the stream. Returns where they go, or NULL. */
static inline uint8_t *room_at(uint64_t at)
{
	if (at - flushed > LOG_BUFFER - MAX_PACKED && !flush(at))
		return NULL;
	return file->buffer + (at - flushed);
}

/* Returns the end of what it wrote. */
static inline uint8_t *pack(uint8_t *out, const void *next, uint64_t *before, size_t words)
{
	uint8_t *bits = out, *at = out + (words + 7) / 8;
	uint32_t changed = 0;

	for (size_t i = 0; i < words; i++) {
		uint64_t word, change;

		memcpy(&word, (const uint64_t *)next + i, sizeof word);
		change = word - before[i];
		if (!change)
			continue;
		before[i] = word;
		changed |= 1U << i;
		for (change = change << 1 ^ -(change >> 63); change >= 0x80; change >>= 7)
			*at++ = (uint8_t)(change | 0x80);
		*at++ = (uint8_t)change;
	}
	for (size_t i = 0; i < words; i += 8)
		*bits++ = (uint8_t)(changed >> i);
	return at;
}

void log_append(struct log_record *record, size_t size, const void *tail, size_t tail_size)
{
	size_t step = record->kind == REC_READ ? sizeof(struct log_entry) : MAX_PACKED;
	uint64_t at;
	uint8_t *out;

	if (LOAD(state) != RECORDING)
		return;
	at = committed;
	out = room_at(at);
	if (!out)
		return;
	record->size = (uint32_t)(size + tail_size);
	out[0] = (uint8_t)record->function;
	out[1] = (uint8_t)(size / 8);
	at += (size_t)(pack(out + 2, record, last.records[record->function], size / 8) - out);
	for (size_t done = 0; done < tail_size; done += step) {
		const char *part = (const char *)tail + done;
		size_t n = MIN(step, tail_size - done);

		out = room_at(at);
		if (!out)
			return;
		if (record->kind == REC_READ)
			n = (size_t)(pack(out, part, last.entry, n / 8) - out);
		else
			memcpy(out, part, n);
		at += n;
	}
	STORE(file->header.committed, committed = at);
}

/* The child begins a log of its own if it ever calls libfabric. It was forked with the lock held. */
void log_after_fork(void)
{
	if (fd_is_ours())
		close(fd);
	if (file)
		detach();
	fd = -1;
	file = NULL;
	state = NOT_BEGUN;
	unlock();
}

__attribute__((destructor)) static void note_exit(void)
{
	uint64_t time = now();
	struct guard guard;

	/* A signal handler may have called exit with the lock held, so the mapping is the second choice. */
	if (!LOAD(file) || owner != getpid() || write_field(offsetof(struct log_header, exited), &time, sizeof time))
		return;
	if (pthread_mutex_trylock(&mutex) != 0)
		return;
	if (log_guard(&guard))
		STORE(file->header.exited, time);
	guard_leave(&guard);
	unlock();
}
