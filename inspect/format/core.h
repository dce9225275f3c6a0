/* A machine's memory and state, from a dump in any container or from a live link. State is kept as
 * ELF notes, which a source that has none makes up, as with kti_prstatus_note. */
#ifndef KTI_CORE_H
#define KTI_CORE_H

#include "inspect/arch/arch.h"
#include "inspect/io/pieces.h"
#include "inspect/memory/memory.h"

struct kti_note {
	const char *owner;
	uint32_t type;
	struct kti_cursor payload; /* short if the dump is cut inside it */
};

struct kti_core {
	const struct kti_arch *arch;
	KTI_VECTOR(struct kti_note) notes;
	const char *format;   /* for people */
	const char *hostname; /* from the dump's header, or NULL */
	struct kti_memory *physical;
	struct kti_memory *virtual; /* these two are NULL unless the machine is running */
	struct kti_live *live;
	KTI_VECTOR(struct kti_span) ranges;          /* all physical memory is in these */
	struct kti_segments by_virtual, by_physical; /* of an ELF core */
	bool is_filtered;                            /* pages were left out on purpose */
	bool lacks_user_pages;                       /* all of those were */
	const char *truncation; /* says how the file is cut short; NULL if it is whole */
};

#define KTI_CONTAINER_HEAD_SIZE 16

/* A file format for dumps. To add one, write a file that defines this, and list it in dump.c. */
struct kti_container {
	/* `head` is the stream's first KTI_CONTAINER_HEAD_SIZE bytes, or fewer if it is cut short.
	 */
	bool (*recognises)(struct kti_cursor head);
	/* There are several streams only for a split dump. They must outlive the core, which must
	 * not move. */
	struct kti_error *(*open)(struct kti_core *core, struct kti_arena *arena,
				  const struct kti_pieces *streams, size_t count);
	/* Whether both streams, which may be one, are files of the same split dump. May be NULL. */
	bool (*are_parts)(const struct kti_pieces *one, const struct kti_pieces *other);
};

/* The note after `previous`, or the first, with this owner and type. NULL if there is none. */
const struct kti_note *kti_core_note(const struct kti_core *core, const char *owner, uint32_t type,
				     const struct kti_note *previous);

/* `twin`, if the CPUs' notes show that a dump in the other byte order is of it. Otherwise NULL. */
const struct kti_arch *kti_core_claimed_by(const struct kti_core *core,
					   const struct kti_arch *twin);

/* Take one note from a run of them. False at their end. */
bool kti_take_note(struct kti_cursor *notes, struct kti_note *note);

/* An NT_PRSTATUS note, in which registers that are not known are 0. */
struct kti_note kti_prstatus_note(const struct kti_arch *arch, const struct kti_regs *regs,
				  uint64_t tid, struct kti_arena *arena);

/* The build id among a run of notes, in hex, or NULL. */
const char *kti_build_id_in(struct kti_cursor notes, struct kti_arena *arena);

#endif
