#include "inspect/os/linux/sched/user_stack.h"

#include <stdlib.h>

#include "inspect/debug/unwind/cfi.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/mm/vma.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/user_file.h"
#include "inspect/os/linux/sched/user_memory.h"
#include "inspect/os/linux/sched/user_regs.h"

#define VDSO "vm_mm.context.vdso|vm_mm.context.vdso_base"
#define VM_EXEC 0x4
#define MAX_FRAMES 10000

/* A mapping that may be executed. */
struct code {
	uint64_t start, end;
	struct kti_object vma;
	const char *name; /* NULL until a frame is in it; then the rest is set too */
	uint64_t offset;
	struct kti_linux_user_file *file; /* NULL for generated code */
};

struct walk {
	struct kti_query *q;
	struct kti_linux_viewer viewer;
	struct kti_map files; /* by struct address_space, or by the vDSO's description */
	KTI_VECTOR(struct kti_linux_user_file *) opened;

	/* The process of the last thread. */
	bool has_process;
	int64_t pid;
	struct kti_linux_space space;
	KTI_VECTOR(struct code) codes;
};

static void open_process(struct walk *walk, const struct kti_thread *thread)
{
	struct kti_query *q = walk->q;

	if (walk->has_process && walk->pid == thread->pid)
		return;
	walk->codes.count = 0;
	kti_linux_open_space(q, kti_linux_task_of(q, thread), &walk->space);
	KTI_FOR(q, vma, kti_linux_vmas(q, walk->space.task)) {
		struct code code = { .start = kti_read(q, vma, "vm_start"),
				     .end = kti_read(q, vma, "vm_end"),
				     .vma = vma };

		if (kti_read(q, vma, "vm_flags") & VM_EXEC)
			*KTI_PUSH(q->arena, &walk->codes) = code;
	}
	KTI_SORT(&walk->codes, kti_compare_keys);
	walk->has_process = !q->error;
	walk->pid = thread->pid;
}

static struct kti_linux_user_file *file_of(struct walk *walk, uint64_t key,
					   struct kti_linux_user_source source)
{
	struct kti_query *q = walk->q;
	struct kti_linux_user_file *file = kti_map_get(&walk->files, NULL, key);

	if (file || q->error)
		return file;
	file = *KTI_PUSH(q->arena, &walk->opened) = KTI_NEW(q->arena, struct kti_linux_user_file);
	kti_linux_open_user_file(q, source, file);
	/* Another process may have touched more of the vDSO's pages. */
	if (source.file.address || file->program.kernel.image)
		kti_map_add(&walk->files, NULL, key, file);
	return file;
}

static void identify(struct walk *walk, struct code *code)
{
	struct kti_query *q = walk->q;
	struct kti_linux_user_source source = { kti_follow(q, code->vma, "vm_file"),
						&walk->space.space.memory,
						{ code->start, code->end - code->start } };
	const char *name = "[anonymous]";

	if (source.file.address) {
		name = kti_linux_path(q, &walk->viewer, q->arena, source.file);
		code->offset =
			kti_read(q, code->vma, "vm_pgoff") * kti_linux_of(q->program)->page_size;
		code->file = file_of(walk, kti_read(q, source.file, "f_mapping"), source);
	} else if (kti_has(code->vma, VDSO) && kti_read(q, code->vma, VDSO) == code->start) {
		name = "[vdso]";
		code->file = file_of(walk, kti_read(q, code->vma, "vm_private_data"), source);
	}
	code->name = q->error ? NULL : name;
}

/* NULL if the address is not that of code. */
static const struct code *code_at(struct walk *walk, uint64_t address)
{
	size_t count = KTI_COUNT_UP_TO(&walk->codes, address);
	struct code *code = count ? &walk->codes.items[count - 1] : NULL;

	if (!code || address >= code->end)
		return NULL;
	if (!code->name)
		identify(walk, code);
	return code->name ? code : NULL;
}

static const char *keep(struct kti_query *q, const char *text)
{
	return text ? kti_arena_text(q->arena, text, SIZE_MAX) : NULL;
}

/* Add the frames at the unwinder's pc. If its file is known, make it the unwinder's program, and
 * the pc a link-time one. */
static void add_frames(struct kti_query *q, const struct code *code, struct kti_unwinder *unwinder,
		       struct kti_stack *stack)
{
	uint64_t *pc = &unwinder->regs.value[q->program->arch->pc], actual = *pc, linked;
	uint64_t offset = actual - code->start + code->offset;
	size_t first = stack->frames.count;
	struct kti_cfi_row row;

	unwinder->program = NULL;
	if (code->file &&
	    kti_linux_link_address(code->file, offset - !unwinder->is_exact, &linked)) {
		unwinder->program = &code->file->program;
		*pc = linked + !unwinder->is_exact;

		/* A handler returns to the very start of the signal's trampoline. */
		bool is_trampoline = kti_cfi_row(unwinder->program, linked, &row) && row.is_trap;

		kti_stack_add(unwinder->program, *pc, unwinder->is_exact || is_trampoline, q->arena,
			      stack);
	} else {
		KTI_PUSH(q->arena, &stack->frames)->has_pc = true;
	}
	for (size_t i = first; i < stack->frames.count; i++) {
		struct kti_frame *frame = &stack->frames.items[i];

		frame->pc = actual;
		frame->module = code->name;
		frame->function = keep(q, frame->function);
		frame->file = keep(q, frame->file);
		frame->offset = frame->has_offset ? frame->offset : offset;
		frame->has_offset = true;
		frame->interrupted = i == first && first && unwinder->is_exact;
	}
}

/* Go from a frame to its caller's. False at the outermost. */
static bool step(struct walk *walk, const struct code *code, struct kti_unwinder *unwinder)
{
	struct kti_query *q = walk->q;
	unsigned sp = q->program->arch->sp;
	uint64_t old_sp = unwinder->regs.value[sp];
	bool was_exact = unwinder->is_exact;

	unwinder->step = KTI_STEP_UNDECIDED;
	if (unwinder->program) {
		unwinder->program->memory = &walk->space.space.memory;
		kti_check(q, kti_cfi_step(unwinder));
	}
	if (!unwinder->step)
		kti_raise(q, KTI_ENOTFOUND, "%s: %s", code->name,
			  code->file ? code->file->why_no_tables : "it has no unwind tables");
	if (q->error || unwinder->step != KTI_STEP_TO_CALLER)
		return false;
	/* A signal's handler may be on another stack, and a leaf function may use none. */
	if (!unwinder->is_exact && unwinder->regs.value[sp] + was_exact <= old_sp)
		kti_raise(q, KTI_ENOTFOUND, "the next frame would not be above this one");
	return !q->error;
}

static void unwind(struct walk *walk, const struct kti_thread *thread, struct kti_stack *stack)
{
	struct kti_query *q = walk->q;
	struct kti_unwinder unwinder = { .regs = kti_linux_user_state(q, thread).regs,
					 .is_exact = true };

	open_process(walk, thread);
	while (kti_check(q, kti_check_interrupt())) {
		uint64_t pc = unwinder.regs.value[q->program->arch->pc];
		const struct code *code = code_at(walk, pc - !unwinder.is_exact);

		if (!pc && !unwinder.is_exact) {
			stack->note = kti_zero_return_note;
			return;
		}
		if (!code)
			kti_raise(q, KTI_ENOTFOUND, "0x%" PRIx64 " is in no mapping of code", pc);
		else if (stack->frames.count >= MAX_FRAMES)
			kti_raise(q, KTI_ENOTFOUND, "the stack has over %d frames", MAX_FRAMES);
		if (!code || q->error)
			return;
		add_frames(q, code, &unwinder, stack);
		if (kti_linux_of(q->program)->core->lacks_user_pages)
			kti_raise(q, KTI_EABSENT, "user pages were excluded from the dump");
		if (q->error || !step(walk, code, &unwinder))
			return;
	}
}

void kti_linux_user_stacks(struct kti_query *q, const kti_threads *threads,
			   struct kti_stack *stacks)
{
	struct walk walk = { .q = q, .viewer = kti_linux_init_viewer(q) };

	for (size_t i = 0; i < threads->count && !q->error; i++) {
		struct kti_stack *stack = &stacks[i];

		unwind(&walk, &threads->items[i], stack);
		if (!q->error)
			continue;
		stack->note = kti_arena_format(
			q->arena, "%s: %s", stack->frames.count ? "stops early" : "no user stack",
			q->error->message);
		/* A process may wreck its own stack, and a dump need not have it. */
		if (q->error->code == KTI_ECORRUPT || q->error->code == KTI_ETRUNCATED)
			kti_survive(q, "the user stack of thread %" PRId64, threads->items[i].tid);
		kti_worked(q);
	}
	KTI_EACH(file, &walk.opened)
		kti_program_close(&(*file)->program);
	kti_map_free(&walk.files);
	kti_linux_viewer_free(&walk.viewer);
}
