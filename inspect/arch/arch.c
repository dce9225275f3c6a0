#include "inspect/arch/arch.h"

/* Signal numbers, two signal sets, four ids and four times come before the registers. */
#define PRSTATUS_ID_AT(word) (16 + 2 * (word))
#define PRSTATUS_REGS_AT(word) (PRSTATUS_ID_AT(word) + 16 + 8 * (word))

bool kti_regs_from_prstatus(const struct kti_arch *arch, struct kti_cursor note,
			    struct kti_regs *regs)
{
	struct kti_regs found = { 0 };

	kti_take_bytes(&note, PRSTATUS_REGS_AT(arch->word_size));
	for (size_t i = 0; i < arch->prstatus_reg_count; i++) {
		uint64_t value = kti_take(&note, arch->word_size);

		if (arch->prstatus_regs[i] >= 0)
			kti_regs_set(&found, (unsigned)arch->prstatus_regs[i], value);
	}
	if (!note.bad)
		*regs = found;
	return !note.bad;
}

struct kti_cursor kti_regs_to_prstatus(const struct kti_arch *arch, const struct kti_regs *regs,
				       uint64_t tid, struct kti_arena *arena)
{
	uint8_t *bytes = kti_arena_alloc(arena, arch->prstatus_size, 1);
	size_t word = arch->word_size;

	kti_encode(bytes + PRSTATUS_ID_AT(word), tid, 4, arch->big_endian);
	for (size_t i = 0; i < arch->prstatus_reg_count; i++)
		if (kti_regs_has(regs, (uint64_t)arch->prstatus_regs[i]))
			kti_encode(bytes + PRSTATUS_REGS_AT(word) + i * word,
				   regs->value[arch->prstatus_regs[i]], word, arch->big_endian);
	return (struct kti_cursor){ bytes, arch->prstatus_size, arch->big_endian, false };
}

bool kti_store_relocated(const struct kti_arch *arch, uint64_t value, size_t size, uint8_t *place,
			 size_t room)
{
	return size && size <= room && kti_encode(place, value, size, arch->big_endian);
}
