#include "tests/members/search.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_TURNS 32
#define MAX_LEADS 65536
#define STARTS_OF_A_QUESTION 4
#define TRIES_OF_A_LEAD 4
#define TRIES_OF_A_COMPARISON 2
#define NUMBERS_AFTER_PROGRESS 300
#define CODE_SIZE (1 << 22)
#define MAX_HEAP (256 << 20)
#define LIMIT_US 50000

/* How to come to a point of a pass again. */
struct lead {
	long question;
	size_t position; /* the count of numbers before that point */
	size_t turn_count;
	/* From its position on, numbers come from another seed. */
	struct turn {
		size_t position;
		uint64_t seed;
		bool has_first;
		uint64_t first;
	} turns[MAX_TURNS];
};

static struct {
	size_t pass, lead_count;
	struct lead leads[MAX_LEADS];
	/* By the address of a comparison. */
	struct comparison {
		uint8_t outcomes, tries;
	} comparisons[CODE_SIZE];
} * shared;

/* The present pass. */
static struct lead path;
static size_t position, next_turn, end, comparisons_of_number;
static uint64_t state, number;
static unsigned zeros_in_16, oddities_in_16;
static bool has_progress;

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return memory;
}

unsigned below(size_t limit)
{
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (unsigned)((state >> 33) % limit);
}

static void seed(uint64_t value)
{
	state = value * 0x9e3779b97f4a7c15u;
	zeros_in_16 = 1u << below(4);
	oddities_in_16 = 1u << below(4);
}

/* Mostly 1 or 2, so that loops are short and values agree. */
static uint64_t random_number(void)
{
	if (below(16) < zeros_in_16)
		return 0;
	if (below(16) >= oddities_in_16)
		return 1 + below(2);
	if (below(2))
		return below(16);
	return below(2) ? (uint64_t)1 << below(32) | below(4) : -(uint64_t)(1 + below(2));
}

/* Keep the path up to the latest number. With `first`, that takes the number's place. */
static void add_lead(const uint64_t *first)
{
	if (shared->lead_count == MAX_LEADS || next_turn + 2 > MAX_TURNS)
		return;

	struct lead *lead = &shared->leads[shared->lead_count++];

	*lead = path;
	lead->position = position;
	lead->turn_count = next_turn;
	if (first)
		lead->turns[lead->turn_count++] =
			(struct turn){ position - 1, state, true, *first };
}

uint64_t next_number(void)
{
	const struct turn *turn = NULL;

	while (next_turn < path.turn_count && path.turns[next_turn].position <= position)
		turn = &path.turns[next_turn++];
	if (turn)
		seed(turn->seed);
	position++;
	comparisons_of_number = 0;
	/* Zeros end most loops, so that a subject can go on to what it does with its findings. */
	number = position > end ? 0 : random_number();
	return number = turn && turn->has_first ? turn->first : number;
}

void mark_progress(void)
{
	/* One lead serves a run of new things. */
	if (has_progress && position < shared->leads[shared->lead_count - 1].position + 4)
		return;
	add_lead(NULL);
	has_progress = true;
}

bool is_pass_over(void)
{
	return position > end + NUMBERS_AFTER_PROGRESS;
}

static void compare(uint64_t a, uint64_t b, uint64_t mask, const void *code)
{
	if (!end)
		return;

	struct comparison *seen =
		&shared->comparisons[((uintptr_t)code - (uintptr_t)search) % CODE_SIZE];
	uint8_t outcome = a == b ? 1 : 2;

	if (!(seen->outcomes & outcome) && seen->outcomes)
		mark_progress();
	seen->outcomes |= outcome;
	if (comparisons_of_number++ < 4 && position && !(seen->outcomes & 1) &&
	    seen->tries < TRIES_OF_A_COMPARISON && (a == (number & mask) || b == (number & mask))) {
		seen->tries++;
		add_lead(a == (number & mask) ? &b : &a);
	}
}

#define TRACE(name, type)                                                          \
	void trace_##name(type a, type b) __asm__("__sanitizer_cov_trace_" #name); \
	void trace_##name(type a, type b)                                          \
	{                                                                          \
		compare(a, b, (type)-1, __builtin_return_address(0));              \
	}

TRACE(cmp1, uint8_t)
TRACE(cmp2, uint16_t)
TRACE(cmp4, uint32_t)
TRACE(cmp8, uint64_t)
TRACE(const_cmp1, uint8_t)
TRACE(const_cmp2, uint16_t)
TRACE(const_cmp4, uint32_t)
TRACE(const_cmp8, uint64_t)

/* The compiler calls these too. */
void ignore_floats(void) __asm__("__sanitizer_cov_trace_cmpd");
void ignore_switches(void) __asm__("__sanitizer_cov_trace_switch");

void ignore_floats(void)
{
}

void ignore_switches(void)
{
}

static void run_pass(void (*pass)(long question))
{
	size_t back = shared->pass % 2 ? shared->pass % TRIES_OF_A_LEAD / 2 : 0;

	path = shared->leads[shared->pass / TRIES_OF_A_LEAD];
	if (path.turn_count && path.position <= path.turns[path.turn_count - 1].position + back)
		back = 0;
	path.turns[path.turn_count++] =
		(struct turn){ .position = path.position - (path.position >= back ? back : 0),
			       .seed = shared->pass };
	position = next_turn = 0;
	end = path.position + NUMBERS_AFTER_PROGRESS;
	has_progress = false;
	next_number();
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = LIMIT_US }, NULL);
	pass(path.question);
}

static bool has_leads(void)
{
	return shared->pass < shared->lead_count * TRIES_OF_A_LEAD;
}

void search(void (*pass)(long question), long questions)
{
	shared = shared_memory(sizeof(*shared));
	for (long i = 0; i < questions * STARTS_OF_A_QUESTION; i++)
		shared->leads[shared->lead_count++].question = i % questions;
	for (; has_leads(); shared->pass++) {
		pid_t child = fork();

		if (child < 0)
			err(EXIT_FAILURE, "fork");
		if (child) {
			waitpid(child, NULL, 0);
			continue;
		}
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_HEAP, MAX_HEAP });
		for (; has_leads(); shared->pass++)
			run_pass(pass);
		_exit(EXIT_SUCCESS);
	}
}
