#include "stub/sanitize/history.h"

#include "stub/base/atomic.h"
#include "stub/base/layout.h"

#define MAX_FRAMES 14
#define MAX_PROBES 32

struct kt_past_stack {
	_Alignas(8) uint64_t hash;
	atomic_uint count; /* 0 until the rest is written */
	uint32_t is_cut;
	uint64_t pcs[MAX_FRAMES];
};

static struct kt_history {
	struct kt_past_stack *stacks;
	uint32_t count;
} kt_history;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_deed),
	KT_LAYOUT_MEMBER(kt_deed, tid, "unsigned"),
	KT_LAYOUT_MEMBER(kt_deed, stack, "unsigned"),
	KT_LAYOUT_STRUCTURE(kt_past_stack),
	KT_LAYOUT_MEMBER(kt_past_stack, count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_past_stack, is_cut, "unsigned"),
	KT_LAYOUT_ARRAY(kt_past_stack, pcs, "unsigned"),
	KT_LAYOUT_STRUCTURE(kt_history),
	KT_LAYOUT_MEMBER(kt_history, stacks, "*kt_past_stack"),
	KT_LAYOUT_MEMBER(kt_history, count, "unsigned"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_history, rows);

void kt_history_init(void *buffer, size_t size)
{
	kt_history =
		(struct kt_history){ buffer,
				     buffer ? (uint32_t)(size / sizeof(struct kt_past_stack)) : 0 };
	kt_layouts_publish(&layouts);
}

static uint32_t store(uintptr_t pc)
{
	uint64_t pcs[MAX_FRAMES];
	bool cut;
	size_t count = kt_caller_stack(pc, pcs, MAX_FRAMES, &cut);
	uint64_t hash = kt_hash_words(pcs, count);

	for (uint32_t i = 0; i < MAX_PROBES; i++) {
		uint32_t index = ((uint32_t)hash + i) % kt_history.count;
		struct kt_past_stack *stack = &kt_history.stacks[index];
		bool is_new = kt_swap64(&stack->hash, 0, hash);

		if (is_new) {
			__builtin_memcpy(stack->pcs, pcs, count * sizeof(*pcs));
			stack->is_cut = cut;
			stack->count = (unsigned)count;
		}
		if (KT_ACQUIRE64(stack->hash) == hash)
			return index + 1;
	}
	return 0;
}

struct kt_deed kt_history_note(uintptr_t pc)
{
	return (struct kt_deed){ kt_caller_thread(NULL), kt_history.count ? store(pc) : 0 };
}

void kt_history_tell(struct kt_draft *draft, enum kt_stack_role role, struct kt_deed deed)
{
	const struct kt_past_stack *stack =
		deed.stack - 1 < kt_history.count ? &kt_history.stacks[deed.stack - 1] : NULL;
	size_t count = stack ? stack->count : 0;

	if (count && count <= MAX_FRAMES)
		kt_draft_stack(draft, role, deed.tid, stack->pcs, count, stack->is_cut);
	else
		kt_draft_stack(draft, role, deed.tid, NULL, 0, false);
}
