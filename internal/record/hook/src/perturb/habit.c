/* Which of its chances a process takes, and for how long. */
#include <stdlib.h>

#include "perturb.h"

static struct habit {
	uint64_t percent, span, draws;
} habits[FREEDOMS];

static uint64_t seed, longest_delay_ms, patience_ms, visits;

static uint64_t next_number(char **text)
{
	uint64_t number = strtoull(*text, text, 10);

	*text += **text == ',';
	return number;
}

bool read_habits(void)
{
	char *text = getenv("OFISPEC_PERTURB");
	struct log_header process = {0};
	bool any = false;

	if (!text)
		return false;
	describe_process(&process);
	seed = mix(mix(1, next_number(&text)), (uint64_t)process.rank);
	longest_delay_ms = next_number(&text);
	patience_ms = next_number(&text);
	for (struct habit *h = habits; h < habits + FREEDOMS; h++) {
		h->percent = next_number(&text);
		h->span = next_number(&text);
		any |= h->percent > 0;
	}
	return any;
}

uint64_t patience(void)
{
	return patience_ms * MILLISECOND;
}

bool allowed(enum freedom freedom)
{
	return habits[freedom].percent > 0;
}

uint64_t draw(enum freedom freedom, uint64_t bound)
{
	return mix(mix(mix(seed, freedom), habits[freedom].draws++), seed) % MAX(bound, 1);
}

bool tempted(enum freedom freedom)
{
	return allowed(freedom) && draw(freedom, 100) < habits[freedom].percent;
}

uint32_t draw_span(enum freedom freedom)
{
	return 1 + (uint32_t)draw(freedom, habits[freedom].span);
}

struct due draw_delay(enum freedom freedom)
{
	return (struct due){.visit = visits + draw_span(freedom), .time = recently() + longest_delay_ms * MILLISECOND};
}

bool is_due(struct due due)
{
	return visits >= due.visit || recently() >= due.time;
}

void count_visit(void)
{
	visits++;
}

void took(enum freedom freedom)
{
	struct log_file *log = log_get();

	if (log)
		STORE(log->header.freedoms, log->header.freedoms | 1ULL << freedom);
}
