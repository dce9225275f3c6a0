/* The letters that say in what state a CPU wrote a record. */
#include "inspect/os/linux/ftrace/ftrace.h"

/* Each column is chosen by three flags, of which the first is the lowest bit of an index. */
static const struct {
	const char *flags[3];
	char letters[9];
} columns[] = {
	{ { "IRQS_OFF", "BH_OFF", "IRQS_NOSUPPORT" }, ".dbDXdbD" },
	{ { "NEED_RESCHED", "PREEMPT_RESCHED", "NEED_RESCHED_LAZY" }, ".npNlbLB" },
	{ { "HARDIRQ", "SOFTIRQ", "NMI" }, ".hsHzZzZ" },
};

/* A kernel may lack any of the flags, but not all of a column's. */
static void learn_column(struct kti_ftrace *ftrace, size_t column)
{
	uint64_t masks[3], any = 0;

	for (size_t i = 0; i < KTI_COUNT(masks); i++) {
		struct kti_query q = kti_query_of(ftrace->program, ftrace->arena);

		any |= masks[i] = kti_constant(
			&q, kti_arena_format(q.arena, "TRACE_FLAG_%s", columns[column].flags[i]));
		kti_error_free(q.error);
	}
	for (size_t flags = 0; flags < KTI_COUNT(ftrace->context_letters); flags++) {
		size_t index = 0;

		for (size_t i = 0; i < KTI_COUNT(masks); i++)
			index |= (size_t)((flags & masks[i]) != 0) << i;
		ftrace->context_letters[flags][column] =
			*(any ? &columns[column].letters[index] : "?");
	}
}

const char *kti_ftrace_context(struct kti_ftrace *ftrace, struct kti_cursor record,
			       struct kti_arena *arena)
{
	static const char depths[] = ".123456789abcdef";
	uint8_t count = record.at[ftrace->header.preempt_count];
	char *text = kti_arena_alloc(arena, KTI_COUNT(columns) + 3, 1);

	for (size_t column = 0; column < KTI_COUNT(columns); column++) {
		if (!ftrace->context_letters[0][column])
			learn_column(ftrace, column);
		text[column] = ftrace->context_letters[record.at[ftrace->header.flags]][column];
	}
	text[KTI_COUNT(columns)] = depths[count % 16];
	text[KTI_COUNT(columns) + 1] = depths[count / 16];
	return text;
}
