/* A core's notes and memory, and the reader of ELF cores. We read the headers ourselves because
 * libelf gives up on a segment table that is cut short. */
#ifndef KTI_CORE_H
#define KTI_CORE_H

#include "inspect/base/arch.h"
#include "inspect/source/memory.h"
#include "inspect/source/pieces.h"

struct kti_note {
	const char *owner;
	uint32_t type;
	struct kti_cursor payload; /* as much of it as is there */
};

struct kti_core {
	const struct kti_arch *arch;
	KTI_VECTOR(struct kti_note) notes;
	const char *format;   /* for people */
	const char *hostname; /* if the dump's header has it, or NULL */
	struct kti_memory *physical;
	struct kti_memory *virtual; /* these two are NULL unless the machine is running */
	struct kti_live *live;
	KTI_VECTOR(struct kti_span) ranges;          /* outside which it has no physical memory */
	struct kti_segments by_virtual, by_physical; /* of an ELF core */
	bool is_filtered;                            /* pages were left out on purpose */
	const char *truncation; /* says how the file is cut short; NULL if it is whole */
};

/* The stream must outlive the core, which must not move. */
KTI_CHECKED struct kti_error *kti_core_open(struct kti_core *core, struct kti_arena *arena,
					    const struct kti_pieces *stream);

/* The note after `previous`, or the first, with this owner and type. NULL if there is none. */
const struct kti_note *kti_core_note(const struct kti_core *core, const char *owner, uint32_t type,
				     const struct kti_note *previous);

/* Take one note from a run of them. False at their end. */
bool kti_take_note(struct kti_cursor *notes, struct kti_note *note);

/* Registers that are not known become 0. */
struct kti_note kti_prstatus_note(const struct kti_arch *arch, const struct kti_regs *regs,
				  uint64_t tid, struct kti_arena *arena);

/* The build id among a run of notes, in hex, or NULL. */
const char *kti_build_id_in(struct kti_cursor notes, struct kti_arena *arena);

#endif
