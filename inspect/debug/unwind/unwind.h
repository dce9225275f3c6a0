/* Backtraces: by the kernel's own tables, then DWARF's, then frame pointers if it keeps them. */
#ifndef KTI_UNWIND_H
#define KTI_UNWIND_H

#include "inspect/debug/object/program.h"

struct kti_activation;

struct kti_frame {
	uint64_t pc;
	bool has_pc;          /* a frame from a log may have only a name */
	const char *function; /* each string may be NULL */
	uint64_t offset;      /* of the pc from the symbol, if has_offset */
	bool has_offset;
	uint64_t function_size; /* if a log gives it */
	const char *module;
	const char *file;
	unsigned line;
	bool inlined;
	bool interrupted;            /* the frames before it handle a trap that was taken here */
	const struct kti_regs *regs; /* for the innermost frame and an interrupted one, if known */
	struct kti_activation *activation; /* NULL unless it was found by unwinding */
	unsigned depth;                    /* how many inlined calls lead from its function to it */
};

struct kti_stack {
	KTI_VECTOR(struct kti_frame) frames; /* innermost first */
	/* Why the stack is empty, stops early or may lack a frame. NULL if it is whole. */
	const char *note;
	bool from_user;  /* the stack ends where user mode entered the kernel */
	bool overflowed; /* the innermost frames are on an overflow stack */
	size_t own_from; /* the frames before this one only stopped the CPU for the dump */
	/* If the note says only that frames may be missing: none is after this one. Otherwise 0. */
	size_t sure_from;
};

/* The note of a stack that ends with KTI_STEP_TO_ZERO. */
extern const char kti_zero_return_note[];
/* That of one which nothing but the image could unwind. */
extern const char kti_no_image_note[];

/* One step, from a frame's registers to its caller's. */
struct kti_unwinder {
	struct kti_program *program;
	struct kti_regs regs;
	bool is_exact; /* the pc is where it was stopped, not a return address */
	enum {
		KTI_STEP_UNDECIDED,
		KTI_STEP_TO_CALLER, /* `regs` and `is_exact` are the caller's now */
		KTI_STEP_OUTERMOST,
		KTI_STEP_TO_ZERO, /* only a return address of 0 says that it is the outermost */
		KTI_STEP_TO_USER,
	} step;
	const char *doubt; /* why this step may have passed over a frame, or NULL */

	/* For the adapter's `recover`: its structure for the thread, or 0, and how many of the
	 * return addresses that each kind of tracer saved have been used. */
	uint64_t task;
	size_t recovered[2];
};

/* A call in progress, which the frames that were inlined into it share. */
struct kti_activation {
	struct kti_unwinder state;
	struct kti_activation *callee; /* which may have saved more of its registers */
	struct kti_activation *caller; /* NULL for the outermost */
	bool is_recovered;             /* DWARF has added to its registers all that it can */
	struct kti_regs *proved;       /* those, with what its callees' code proves; or NULL */
};

/* The address to look a frame up by. A call can be a function's last instruction. */
static inline uint64_t kti_unwinder_address(const struct kti_unwinder *unwinder)
{
	return unwinder->regs.value[unwinder->program->arch->pc] - !unwinder->is_exact;
}

/* As kti_program_place, for code only, and with what the kernel generated, which has no module. */
struct kti_place kti_code_place(struct kti_program *program, uint64_t address);

/* Where unwinding fails, the stack keeps its frames, and `note` says why. That is also an error,
 * unless the code just has no unwind information. */
KTI_CHECKED struct kti_error *kti_unwind(struct kti_program *program, const struct kti_regs *regs,
					 bool is_exact, struct kti_arena *arena,
					 struct kti_stack *stack);

/* As kti_unwind, for a thread whose return addresses a tracer may have replaced. */
KTI_CHECKED struct kti_error *kti_unwind_task(struct kti_program *program, uint64_t task,
					      const struct kti_regs *regs, bool is_exact,
					      struct kti_arena *arena, struct kti_stack *stack);

/* Only the first few return addresses of a sleeping thread, at less cost. */
KTI_CHECKED struct kti_error *kti_unwind_pcs(struct kti_program *program, uint64_t task,
					     const struct kti_regs *regs, uint64_t *pcs,
					     size_t most, size_t *count);

/* From the pc and return addresses that a walk of frame pointers found. Such a walk misses the
 * caller of a function that has not set up its frame; this restores it from the top of the stack,
 * if the program's memory has that. */
void kti_unwind_listed(struct kti_program *program, const struct kti_regs *regs, bool is_exact,
		       const uint64_t *pcs, size_t count, struct kti_arena *arena,
		       struct kti_stack *stack);

/* Append the frames for one pc: those inlined there, then the function's own. */
void kti_stack_add(struct kti_program *program, uint64_t pc, bool is_exact, struct kti_arena *arena,
		   struct kti_stack *stack);

/* The stack from frame `first` outwards. */
struct kti_stack kti_stack_from(struct kti_stack stack, size_t first);

#endif
