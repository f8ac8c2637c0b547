/* As libfabric starts, its verbs provider reads all of the kernel's symbols. That costs more than most scenarios, and none uses verbs. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

__attribute__((visibility("default"))) FILE *fopen(const char *restrict path, const char *restrict mode)
{
	typeof(fopen) *next = (typeof(fopen) *)dlsym(RTLD_NEXT, "fopen");

	if (strcmp(path, "/proc/kallsyms") != 0)
		return next(path, mode);
	errno = ENOENT;
	return NULL;
}
