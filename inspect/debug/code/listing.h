/* A program's code as instructions, with symbols for what they refer to. */
#ifndef KTI_LISTING_H
#define KTI_LISTING_H

#include "inspect/arch/access.h"
#include "inspect/debug/unwind/unwind.h"

#define KTI_LONGEST_FUNCTION (1 << 20)

enum kti_code_origin {
	KTI_CODE_IN_MEMORY,
	KTI_CODE_IN_LOG,
	KTI_CODE_IN_IMAGE, /* so it lacks whatever the kernel has patched */
};

struct kti_instruction {
	struct kti_frame place; /* its pc, function and source line, as far as they are known */
	struct kti_cursor bytes;
	const char *text;
	struct kti_accesses accesses;
	enum kti_code_origin origin;
};

typedef KTI_VECTOR(struct kti_instruction) kti_instructions;

/* Bytes of code, and a place in them at which an instruction is known to begin. */
struct kti_code_window {
	struct kti_cursor bytes;
	size_t mark;            /* that place's offset in the bytes */
	struct kti_frame place; /* and what is known of it */
	enum kti_code_origin origin;
};

/* As kti_code_place, but a list of modules that cannot be read is no damage: a log may have none.
 */
struct kti_place kti_known_code(struct kti_program *program, uint64_t address);

/* How an instruction's text names an address, as in "<jiffies+0x8>". */
const char *kti_code_label(struct kti_arena *arena, const char *name, uint64_t offset);

/* The frame at `index`, or the one into which that was inlined. NULL if there is none. */
const struct kti_frame *kti_outer_frame(const struct kti_stack *stack, size_t index);

/* Whether the program has the frame's function at the frame's pc. A log's kernel may have been
 * loaded elsewhere than its image says, and the image's symbols would then mislead. */
bool kti_is_placed(struct kti_program *program, const struct kti_frame *frame);

/* Read up to `before` bytes below an address, though none from before its function, and up to
 * `after` from it on. They come from memory or, if the dump left that out, from the kernel's
 * image. Fails if there are none at the address. */
KTI_CHECKED struct kti_error *kti_read_code(struct kti_program *program, uint64_t address,
					    size_t before, size_t after, struct kti_arena *arena,
					    struct kti_code_window *window);

/* Append up to `before` instructions that precede the mark, and up to `after` from it on. Where
 * lengths vary, this leaves out those before the mark whose boundaries cannot be proved. */
KTI_CHECKED struct kti_error *kti_list_code(struct kti_program *program,
					    const struct kti_code_window *window, size_t before,
					    size_t after, struct kti_arena *arena,
					    kti_instructions *instructions);

#endif
