#include "panic/pages.h"

#include <kt/abi/core.h>

#include "panic/stack.h"
#include "stub/base/layout.h"

#define MAX_STACKS 256
#define MAX_FRAMES 4096
#define LARGEST_FRAME 65536
#define ABOVE_SP 8192 /* for a kernel with no frame pointers */
#define ABOVE_FP 1024 /* for the rest of a frame, and a trap's registers */
#define THREAD_SIZE 1024

/* Memory is walked once for each. */
enum rank {
	STACKS,
	ESSENTIALS,
	THE_REST,
	OMITTED,
	RANKS,
};

/* In pages, sorted and apart. */
static struct span {
	uint64_t first, last;
} stacks[MAX_STACKS + 1];
static size_t stack_count;

static void join(size_t index)
{
	if (stacks[index].last < stacks[index + 1].last)
		stacks[index].last = stacks[index + 1].last;
	__builtin_memmove(&stacks[index + 1], &stacks[index + 2],
			  (--stack_count - index - 1) * sizeof(*stacks));
}

static size_t count_up_to(uint64_t page)
{
	size_t low = 0;

	for (size_t high = stack_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (stacks[middle].first <= page)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* If there are too many, the two that are closest become one. */
static void add(uint64_t start, uint64_t size)
{
	struct span span = { start / KT_PAGE_SIZE,
			     start / KT_PAGE_SIZE +
				     (start % KT_PAGE_SIZE + size - 1) / KT_PAGE_SIZE };
	size_t at = count_up_to(span.first), closest = 0;

	__builtin_memmove(&stacks[at + 1], &stacks[at], (stack_count++ - at) * sizeof(*stacks));
	stacks[at] = span;
	for (size_t i = 0; i + 1 < stack_count; i++) {
		while (i + 1 < stack_count && stacks[i + 1].first <= stacks[i].last + 1)
			join(i);
		if (i + 1 < stack_count && stacks[i + 1].first - stacks[i].last <
						   stacks[closest + 1].first - stacks[closest].last)
			closest = i;
	}
	if (stack_count > MAX_STACKS)
		join(closest);
}

/* A user chooses its sp and fp, so they lead only to pages that it may read itself. */
static void add_part(const struct kt_stack *stack, uintptr_t start, uintptr_t size)
{
	uint8_t byte;

	if (!stack->is_user)
		add(start, size);
	for (uintptr_t done = 0; stack->is_user && done < size;
	     done += KT_PAGE_SIZE - (start + done) % KT_PAGE_SIZE)
		if (kt_stack_read(stack, &byte, start + done, 1))
			add(start + done, 1);
}

static void add_stack(const struct kt_stack *stack)
{
	uintptr_t pc = stack->pc, fp = stack->fp, low = stack->sp, high = low + ABOVE_SP;

	for (size_t depth = 0; fp && depth < MAX_FRAMES; depth++) {
		if (stack->user_pc && fp == stack->user_fp)
			break;
		/* A trap may have changed stacks. */
		if (fp - low >= high - low + LARGEST_FRAME) {
			add_part(stack, low, high - low);
			low = high = fp - ABOVE_FP;
		}
		high = high > fp + ABOVE_FP ? high : fp + ABOVE_FP;
		if (!kt_stack_step(stack, &pc, &fp))
			break;
	}
	add_part(stack, low, high - low);
	if (KT_ARCH_SAVES_STACKS && stack->second_sp)
		add_part(stack, stack->second_sp, ABOVE_SP);
}

static void add_thread(void *arg)
{
	const struct kt_thread_walk *walk = arg;
	struct kt_stack kernel = kt_kernel_stack(walk), user;

	add(walk->handle, THREAD_SIZE);
	add_stack(&kernel);
	kt_stacks_of(walk->handle, &walk->thread.regs, walk->thread.known_regs, &kernel, &user);
	if (user.exists)
		add_stack(&user);
}

void kt_find_stacks(void)
{
	stack_count = 0;
	for (struct kt_thread_walk walk = { 0 }; kt_threads_next(&walk);)
		kt_stop_try(add_thread, &walk);
}

static enum rank rank_of(uint64_t address, bool is_minimal, unsigned *omission)
{
	enum kt_page_kind kind = kt_port_page_kind(address);
	size_t count = count_up_to(address / KT_PAGE_SIZE);

	*omission = kind == KT_PAGE_FREE     ? KT_OMITTED_FREE
		    : kind == KT_PAGE_SECRET ? KT_OMITTED_SECRET
					     : 0;
	if (*omission)
		return OMITTED;
	if (count && address / KT_PAGE_SIZE <= stacks[count - 1].last)
		return STACKS;
	if (kind == KT_PAGE_ESSENTIAL ||
	    kt_buffer_overlaps(address, KT_PAGE_SIZE - address % KT_PAGE_SIZE))
		return ESSENTIALS;
	*omission = is_minimal ? KT_OMITTED_MINIMAL : 0;
	return is_minimal ? OMITTED : THE_REST;
}

/* False after the last rank's last. */
static bool next_region(struct kt_run *run)
{
	for (; run->rank < RANKS; run->rank++, run->regions_done = 0) {
		run->rest = (struct kt_region){ 0 };
		if (run->regions_done < KT_MAX_REGIONS &&
		    kt_port_dump_region(run->regions_done++, &run->rest))
			return true;
	}
	run->rest.size = 0;
	return false;
}

bool kt_run_next(struct kt_run *run)
{
	for (run->size = 0;;) {
		struct kt_region *rest = &run->rest;
		uint64_t step = KT_PAGE_SIZE - rest->address % KT_PAGE_SIZE;
		unsigned omission = 0;
		uint8_t byte;
		bool belongs =
			rest->size &&
			rank_of(rest->address, run->is_minimal, &omission) == run->rank &&
			(omission == KT_OMITTED_SECRET || kt_port_read(&byte, rest->address, 1));

		if (run->size && (!belongs || omission != run->omission)) {
			run->hash = (run->hash * 31 + run->address) * 31 + run->size;
			return true;
		}
		if (!rest->size) {
			if (!next_region(run))
				return false;
			continue;
		}
		step = step < rest->size ? step : rest->size;
		if (belongs) {
			run->address = rest->address - run->size;
			run->size += step;
			run->omission = omission;
		}
		rest->address += step;
		rest->size -= step;
	}
}
