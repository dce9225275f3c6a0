/* The patterns are macros, so no type has them. Each fact has the kernel's name for its pattern. */
#include "inspect/os/linux/mm/poison.h"

#define REACH 4096 /* how far from a poisoned pointer an access through it may be */
#define MEMBER_ALIGNMENT 4
#define POISON_FREE 0x6b
#define POISON_END 0xa5
#define STACK_END_MAGIC 0x57ac6e9d

struct pattern {
	uint64_t value;
	const char *name, *meaning;
};

static const struct pattern bytes[] = {
	{ POISON_FREE, "POISON_FREE", "read from a freed slab object" },
	{ 0x5a, "POISON_INUSE", "read from a slab's padding or uninitialised memory" },
	{ KTI_LINUX_RED_INACTIVE, "SLUB_RED_INACTIVE", "read from a free slab object's red zone" },
	{ KTI_LINUX_RED_ACTIVE, "SLUB_RED_ACTIVE",
	  "read from a red zone or from freed init memory" },
	{ 0xaa, "PAGE_POISON", "read from a freed page or an uninitialised variable" },
};

/* Each is added to CONFIG_ILLEGAL_POINTER_VALUE. Where that is 0, they pass for small numbers. */
static const uint64_t illegal_bases[] = { 0xdead000000000000, 0x5deadbeef0000000 };
static const struct pattern pointers[] = {
	{ 0x100, "LIST_POISON1", "the next of a deleted list entry" },
	{ 0x122, "LIST_POISON2", "the prev of a deleted list entry" },
	{ 0x200, "LIST_POISON2", "the prev of a deleted list entry in older kernels" },
	{ 0x300, "TIMER_ENTRY_STATIC", "the link of a static timer that was never added" },
	{ 0x400, "TAIL_MAPPING", "the mapping of a compound page's tail" },
};

uint64_t kti_linux_filled(const struct kti_program *program, uint8_t byte)
{
	return UINT64_MAX / UINT8_MAX * byte >> (64 - 8 * program->arch->word_size);
}

/* A fault's address has lost its tag bits, so those are taken from the pattern. */
static int64_t distance(struct kti_program *program, uint64_t value, uint64_t pattern)
{
	uint64_t tag_bits = kti_linux_of(program)->paging.mmu.tag_bits, tag = value & tag_bits;

	if (!tag || tag == tag_bits)
		value = (value & ~tag_bits) | (pattern & tag_bits);
	return (int64_t)(value - pattern);
}

/* Add a fact if the value is within `reach` of the pattern, at a multiple of `alignment`. */
static bool match(struct kti_query *q, uint64_t value, struct pattern pattern, int64_t reach,
		  int64_t alignment, kti_facts *facts)
{
	int64_t offset = distance(q->program, value, pattern.value);

	if (offset < -reach || offset > reach || offset % alignment)
		return false;
	kti_add_fact(q, facts, "poison", pattern.name,
		     (struct kti_span){ value - (uint64_t)offset, 0 }, "%s (%s)", pattern.name,
		     pattern.meaning);
	return true;
}

static bool match_pointers(struct kti_query *q, uint64_t value, size_t count, int64_t reach,
			   int64_t alignment, kti_facts *facts)
{
	for (size_t i = 0; i < count * KTI_COUNT(illegal_bases); i++) {
		struct pattern pattern = pointers[i % count];

		pattern.value += illegal_bases[i / count];
		if (match(q, value, pattern, reach, alignment, facts))
			return true;
	}
	return false;
}

/* The last byte of a freed object differs from the others. */
static uint64_t last_freed_word(const struct kti_program *program)
{
	size_t shift = program->arch->big_endian ? 0 : 8 * (program->arch->word_size - 1);

	return kti_linux_filled(program, POISON_FREE) ^ (uint64_t)(POISON_FREE ^ POISON_END)
								<< shift;
}

static void whatis(struct kti_query *q, uint64_t value, kti_facts *facts)
{
	struct pattern end = bytes[0],
		       magic = { STACK_END_MAGIC, "STACK_END_MAGIC", "the mark at a stack's end" };

	end.value = last_freed_word(q->program);
	/* Only the first two pointers are ever followed, and alignment tells one from the other. */
	if (match_pointers(q, value, KTI_COUNT(pointers), 0, 1, facts) ||
	    match_pointers(q, value, 2, REACH, MEMBER_ALIGNMENT, facts) ||
	    match(q, value, end, REACH, 1, facts) || match(q, value, magic, 0, 1, facts))
		return;
	for (size_t i = 0; i < KTI_COUNT(bytes); i++) {
		struct pattern pattern = bytes[i];

		pattern.value = kti_linux_filled(q->program, (uint8_t)pattern.value);
		match(q, value, pattern, REACH, 1, facts);
	}
}

const struct kti_subject kti_linux_poison_subject = { .whatis = whatis };
