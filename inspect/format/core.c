#include "inspect/format/core.h"

#include <elf.h>
#include <string.h>

const struct kti_arch *kti_core_claimed_by(const struct kti_core *core, const struct kti_arch *twin)
{
	struct kti_regs regs;

	for (const struct kti_note *note = NULL;
	     twin && twin->claims_swapped &&
	     (note = kti_core_note(core, "CORE", NT_PRSTATUS, note));)
		if (kti_regs_from_prstatus(twin, note->payload, &regs) &&
		    twin->claims_swapped(&regs))
			return twin;
	return NULL;
}

bool kti_take_note(struct kti_cursor *notes, struct kti_note *note)
{
	uint64_t owner_size = kti_take(notes, 4), size = kti_take(notes, 4);

	note->type = (uint32_t)kti_take(notes, 4);

	struct kti_cursor owner = kti_take_bytes(notes, (owner_size + 3) & ~3ULL);

	if (notes->bad || !owner_size)
		return false;
	note->owner = kti_take_string(&owner);
	note->payload = kti_cursor_slice(*notes, 0, size);
	kti_take_bytes(notes, (size + 3) & ~3ULL);
	return true;
}

const struct kti_note *kti_core_note(const struct kti_core *core, const char *owner, uint32_t type,
				     const struct kti_note *previous)
{
	for (size_t i = previous ? (size_t)(previous - core->notes.items) + 1 : 0;
	     i < core->notes.count; i++)
		if (core->notes.items[i].type == type && !strcmp(core->notes.items[i].owner, owner))
			return &core->notes.items[i];
	return NULL;
}

struct kti_note kti_prstatus_note(const struct kti_arch *arch, const struct kti_regs *regs,
				  uint64_t tid, struct kti_arena *arena)
{
	return (struct kti_note){ "CORE", NT_PRSTATUS,
				  kti_regs_to_prstatus(arch, regs, tid, arena) };
}

const char *kti_build_id_in(struct kti_cursor notes, struct kti_arena *arena)
{
	for (struct kti_note note; kti_take_note(&notes, &note);)
		if (note.type == NT_GNU_BUILD_ID && !strcmp(note.owner, ELF_NOTE_GNU))
			return kti_arena_hex(arena, note.payload.at, note.payload.left);
	return NULL;
}
