#include <stdlib.h>
#include <string.h>

#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/base/text.h"

#define NOP 0xd503201f

static size_t direct_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t word = kti_take(&code, 4);

	*distance = kti_sign_extend((word & 0x3ffffff) << 2, 28);
	return word >> 26 == 0x25 ? 4 : 0; /* bl */
}

/* blr, with or without a signature */
static size_t indirect_call(struct kti_cursor code)
{
	return (kti_take(&code, 4) & 0xfefff000) == 0xd63f0000 ? 4 : 0;
}

/* add x29, sp, #N, of which mov is a case */
static bool sets_frame_pointer(struct kti_cursor code)
{
	return (kti_take(&code, 4) & 0xffc003ff) == 0x910003fd;
}

/* nop or b */
static bool only_passes_on(struct kti_cursor code)
{
	uint64_t word = kti_take(&code, 4);

	return word == NOP || word >> 26 == 0x05;
}

/* bti */
static size_t landing_pad(struct kti_cursor code)
{
	return (kti_take(&code, 4) & ~0xc0U) == 0xd503241f ? 4 : 0;
}

static size_t sled_nop(struct kti_cursor code)
{
	return kti_take(&code, 4) == NOP ? 4 : 0;
}

static bool names_page(const char *text)
{
	return kti_after(text, "adrp ");
}

static bool adds_to_page(const char *page, const char *next, uint64_t *offset)
{
	const char *name = page + strlen("adrp "), *source = strchr(next, ',');
	int reg = kti_take_register(&kti_arch_aarch64, &name);
	struct kti_accesses accesses = kti_read_accesses(&kti_arch_aarch64, next);
	const struct kti_access *access = accesses.items;

	if (accesses.count) {
		*offset = (uint64_t)access->displacement;
		return !access->is_partial && access->base == reg && access->index == KTI_NO_REG;
	}
	if (!kti_after(next, "add x") || !source || strstr(next, "lsl"))
		return false;
	source += strspn(source, ", ");
	if (kti_take_register(&kti_arch_aarch64, &source) != reg || !kti_after(source, ", #"))
		return false;
	*offset = strtoull(kti_after(source, ", #"), NULL, 0);
	return true;
}

const struct kti_isa kti_aarch64_isa = {
	.direct_call = direct_call,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.landing_pad = landing_pad,
	.sled_nop = sled_nop,
	.read_accesses = kti_aarch64_read_accesses,
	.names_page = names_page,
	.adds_to_page = adds_to_page,
	.read_effect = kti_aarch64_read_effect,
	.argument_regs = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.argument_count = 8,
};
