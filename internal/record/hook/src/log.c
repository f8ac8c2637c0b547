/*
 * The log file. Only its front is mapped, and that is written in full before
 * it is used. It grows by pwrite, so a full disk is an error and not a SIGBUS,
 * and the program's memory does not grow with it.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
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
static char path[PATH_MAX];
static int fd = -1;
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

/* The program must not see our errno, nor have a thread cancelled while it holds our lock. */
struct shield {
	int error, cancel;
};

static struct shield raise_shield(void)
{
	struct shield shield = {.error = errno};

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel);
	return shield;
}

static void lower_shield(struct shield shield)
{
	pthread_setcancelstate(shield.cancel, NULL);
	errno = shield.error;
}

void log_stop(int error)
{
	struct shield shield;

	if (state == STOPPED)
		return;
	shield = raise_shield();
	STORE(state, STOPPED);
	if (file) {
		file->header.failure = error;
		STORE(file->header.stopped, now());
	}
	dprintf(STDERR_FILENO, "ofispec: the recording of process %d has stopped, and the program goes on: %s: %s\n",
		getpid(), path, strerror(error));
	lower_shield(shield);
}

void out_of_memory(void)
{
	lock();
	log_stop(ENOMEM);
	unlock();
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		out_of_memory();
	return memory;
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

/* Returns an errno, or 0. A file that could not be filled stays, as a sign that a process is missing. */
static int create(const char *dir)
{
	static const char extension[] = ".ofilog";
	static uint8_t zeros[sizeof(struct log_file)];
	struct log_header header = {0};
	struct log_file *mapped;
	int error;

	describe_process(&header);
	if (snprintf(path, sizeof path, "%s/%.*s-%u-XXXXXX%s", dir, (int)strcspn(header.host, "./"), header.host,
		     header.pid, extension) >= (int)sizeof path)
		return ENAMETOOLONG;
	fd = mkostemps(path, sizeof extension - 1, O_CLOEXEC);
	if (fd < 0 || fstat(fd, &identity) != 0)
		return errno;
	/* The kernel drops the lock when the process ends, which is how a watcher knows. */
	fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK});
	error = write_at(zeros, sizeof zeros, 0);
	if (error)
		return error;
	mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapped == MAP_FAILED)
		return errno;
	memset(&last, 0, sizeof last);
	mapped->header = header;
	STORE(mapped->header.magic, LOG_MAGIC);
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
		if (state == NOT_BEGUN)
			begin();
		unlock();
	}
	return LOAD(state) == RECORDING ? file : NULL;
}

/* Writes out the stream up to a place. */
static bool flush(uint64_t at)
{
	struct shield shield = raise_shield();
	int error = write_at(file->buffer, at - file->header.flushed, sizeof *file + file->header.flushed);

	if (error)
		log_stop(error);
	else
		STORE(file->header.flushed, at);
	lower_shield(shield);
	return !error;
}

enum { MAX_PACKED = 2 + LOG_WORDS / 8 + LOG_WORDS * 10 };

/* Makes room for MAX_PACKED bytes at a place in the stream. Returns where they go, or NULL. */
static inline uint8_t *room_at(uint64_t at)
{
	if (at - file->header.flushed > LOG_BUFFER - MAX_PACKED && !flush(at))
		return NULL;
	return file->buffer + (at - file->header.flushed);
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

	if (state != RECORDING)
		return;
	at = file->header.committed;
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
	STORE(file->header.committed, at);
}

/* The child begins a log of its own if it ever calls libfabric. It was forked with the lock held. */
void log_after_fork(void)
{
	if (fd_is_ours())
		close(fd);
	fd = -1;
	file = NULL;
	state = NOT_BEGUN;
	unlock();
}

__attribute__((destructor)) static void note_exit(void)
{
	struct log_file *log = LOAD(file);

	if (log && log->header.pid == (uint32_t)getpid())
		STORE(log->header.exited, now());
}
