/* s390x Linux always keeps a back chain: each frame points to its caller's, where its own return
 * address is saved. A frame of entry code ends the chain, and a struct pt_regs lies just above it.
 *
 * Each CPU has a lowcore, which its prefix register swaps with the first 8 KiB of memory. A dump
 * has absolute addresses, so it has each lowcore where lowcore_ptr says. */
#include <elf.h>
#include <string.h>

#include "inspect/arch/s390x/s390x.h"
#include "inspect/base/match.h"
#include "inspect/debug/object/iterator.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/irq/irqs.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/unwind/unwind.h"

#define WORD 8
#define GPRS 16
#define PSW_PROBLEM_STATE 0x0001000000000000
#define PSW_64_BIT 0x0000000100000000
#define PSW_RESERVED 0xb808007e7fffffff
#define PIF_SYSCALL 0x1
#define LENGTH_BITS 0x6 /* of the instruction, in the upper half of an interrupt's code */
#define PAGE_PRESENT 0x1
#define MAX_FUNCTION_SIZE (1 << 20)
#define CODE_AHEAD 16384 /* of the pc, in a function whose size is not known */
#define BASE_IRQS 3
#define MAX_IRQ_CLASSES 256
/* In the lowcore at absolute address 0. Dump tools rely on it, so it never moves. */
#define INFO_POINTER_AT 0xe0c

/* ---- Memory */

static uint64_t read_absolute(struct kti_memory *physical, uint64_t address, struct kti_error **err)
{
	uint8_t bytes[WORD] = { 0 };

	kti_fail(err, kti_memory_read(physical, address, bytes, WORD, NULL));
	return kti_decode(bytes, WORD, true);
}

static uint64_t info_address(const struct kti_core *core)
{
	struct kti_error *err = NULL;
	uint64_t address = read_absolute(core->physical, INFO_POINTER_AT, &err);

	return kti_succeeded(err) ? address : 0;
}

/* Linux tracks the use of a user page by marking it as invalid. */
static struct kti_page_entry decode_user(const struct kti_mmu *mmu, uint64_t raw, unsigned shift)
{
	struct kti_page_entry entry = kti_s390x_mmu(0).decode(mmu, raw, shift);

	entry.is_present |= shift == mmu->page_bits ? raw & PAGE_PRESENT : entry.is_page;
	entry.user = true;
	return entry;
}

static struct kti_mmu user_mmu(uint64_t top_entry)
{
	struct kti_mmu mmu = kti_s390x_mmu(top_entry);

	mmu.decode = decode_user;
	return mmu;
}

/* The image lay at its physical address until VMCOREINFO came to give that. */
static struct kti_error *map_memory(struct kti_linux *kernel)
{
	struct kti_query q = kti_query_of(&kernel->target.program, NULL);
	uint64_t root = kti_vmcoreinfo_symbol(&q, "swapper_pg_dir"), slide = 0, physical_slide;

	kti_vmcoreinfo_number(kernel->info, "KERNELOFFSET", 16, &slide);
	if (kti_vmcoreinfo_number(kernel->info, "KERNELOFFPHYS", 16, &physical_slide))
		root += physical_slide - slide;

	struct kti_mmu mmu = kti_s390x_mmu(read_absolute(kernel->core->physical, root, &q.error));

	mmu.user_form = user_mmu;
	kti_paging_init(&kernel->paging, kernel->core->physical, root, mmu);
	return kti_error_wrap(q.error, "the kernel's top page table");
}

static uint64_t direct_map(struct kti_query *q)
{
	uint64_t base = 0;

	kti_vmcoreinfo_number(kti_linux_of(q->program)->info, "IDENTITYBASE", 16, &base);
	return base;
}

/* ---- Registers */

/* Notes come in the hardware's order of CPUs, and each CPU's include its prefix register. */
static const struct kti_note *cpu_note(struct kti_program *program, unsigned cpu)
{
	struct kti_query q = kti_query_of(program, NULL);
	uint64_t lowcores = kti_vmcoreinfo_symbol(&q, "lowcore_ptr");
	uint64_t prefix = kti_read_at(&q, lowcores + (uint64_t)WORD * cpu, WORD) - direct_map(&q);
	const struct kti_note *status = NULL;

	if (!kti_succeeded(q.error) || !prefix)
		return NULL;
	KTI_EACH(note, &kti_linux_of(program)->core->notes) {
		struct kti_cursor payload = note->payload;

		if (note->type == NT_PRSTATUS && !strcmp(note->owner, "CORE"))
			status = note;
		else if (note->type == NT_S390_PREFIX && kti_take(&payload, 4) == prefix)
			return status;
	}
	return NULL;
}

static void read_gprs(struct kti_query *q, struct kti_object frame, unsigned first,
		      struct kti_regs *regs)
{
	struct kti_cursor saved =
		kti_read_from(q, kti_member(q, frame, "gprs"), (size_t)WORD * (GPRS - first));

	for (unsigned i = first; i < GPRS; i++)
		kti_regs_set(regs, i, kti_take(&saved, WORD));
}

static struct kti_error *switched_regs(struct kti_object task, struct kti_regs *regs)
{
	struct kti_arena arena = { 0 };
	struct kti_query q = kti_query_of(task.program, &arena);

	*regs = (struct kti_regs){ 0 };
	read_gprs(&q, kti_struct_at(&q, "stack_frame", kti_read(&q, task, "thread.ksp")),
		  KTI_S390X_R6, regs);
	kti_regs_set(regs, KTI_PSW_ADDRESS, regs->value[KTI_S390X_LINK]);
	kti_arena_free(&arena);
	return kti_take_error(&q);
}

static bool is_user_mode(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PSW_MASK) && regs->value[KTI_PSW_MASK] & PSW_PROBLEM_STATE;
}

static bool is_impossible(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PSW_MASK) && regs->value[KTI_PSW_MASK] & PSW_RESERVED;
}

static struct kti_regs trap_regs(struct kti_query *q, struct kti_object frame)
{
	struct kti_regs regs = { 0 };

	read_gprs(q, frame, 0, &regs);
	kti_regs_set(&regs, KTI_PSW_MASK, kti_read(q, frame, "psw.mask"));
	kti_regs_set(&regs, KTI_PSW_ADDRESS, kti_read(q, frame, "psw.addr"));
	return regs;
}

static void user_state(struct kti_query *q, struct kti_object task, uint64_t stack_end,
		       struct kti_linux_user_state *state)
{
	struct kti_object frame = kti_struct_at(q, "pt_regs", 0);

	(void)task;
	frame.address = stack_end - kti_sizeof(q, frame);
	state->regs = trap_regs(q, frame);
	if (kti_read(q, frame, "flags") & PIF_SYSCALL)
		state->call = (uint16_t)kti_read(q, frame, "int_code");
	state->is_compat = !(state->regs.value[KTI_PSW_MASK] & PSW_64_BIT);
	state->call_table = state->is_compat ? "sys_call_table_emu" : "sys_call_table";
	for (size_t i = 0; i < KTI_COUNT(state->arguments); i++)
		state->arguments[i] =
			(i ? state->regs.value[2 + i] : kti_read(q, frame, "orig_gpr2")) &
			kti_low_bits(state->is_compat ? 32 : 64);
}

/* ---- Stacks */

static bool is_entry_code(const struct kti_symbol *function)
{
	static const char *const names[] = { "system_call",      "pgm_check_handler",
					     "*_int_handler",    "ret_from_fork",
					     "stack_overflow",   "stack_invalid",
					     "startup_continue", NULL };

	return function && kti_name_in(function->name, names);
}

/* A task's stack has registers at its top even if nothing was interrupted there. */
static bool tops_task_stack(struct kti_query *q, uint64_t task, struct kti_object frame)
{
	return task && frame.address + kti_sizeof(q, frame) ==
			       kti_read(q, kti_struct_at(q, "task_struct", task), "stack") +
				       kti_linux_stack_size(q);
}

/* How far a program check has left the PSW past the instruction that caused it. */
static uint64_t overshoot(struct kti_query *q, const struct kti_symbol *entry,
			  struct kti_object frame)
{
	uint64_t code =
		strcmp(entry->name, "pgm_check_handler") ? 0 : kti_read(q, frame, "int_code");

	return kti_s390x_traps_late((uint16_t)code) ? code >> 16 & LENGTH_BITS : 0;
}

static void cross_interrupt(struct kti_query *q, struct kti_unwinder *unwinder)
{
	struct kti_object frame = kti_struct_at(
		q, "pt_regs", unwinder->regs.value[KTI_S390X_SP] + KTI_S390X_SAVE_AREA);
	struct kti_regs regs = trap_regs(q, frame);
	bool is_top = tops_task_stack(q, unwinder->task, frame);
	const struct kti_symbol *entry =
		kti_code_place(q->program, kti_unwinder_address(unwinder)).symbol;

	if (q->error)
		return;
	if (!is_user_mode(&regs) && is_top) {
		unwinder->step = KTI_STEP_OUTERMOST;
	} else if (!regs.value[KTI_PSW_MASK] || !is_entry_code(entry)) {
		kti_linux_end_at_zeros(unwinder);
	} else {
		unwinder->step = is_user_mode(&regs) ? KTI_STEP_TO_USER : KTI_STEP_TO_CALLER;
		if (!is_user_mode(&regs))
			regs.value[KTI_PSW_ADDRESS] -= overshoot(q, entry, frame);
		unwinder->regs = regs;
		unwinder->is_exact = true;
	}
}

/* A function that has made a call has a frame. One that was interrupted may have any part of it. */
static struct kti_s390x_frame frame_of(struct kti_query *q, struct kti_unwinder *unwinder,
				       const struct kti_symbol *function)
{
	struct kti_s390x_frame frame = { .is_chained = true, .has_saved_link = true };

	if (!unwinder->is_exact)
		return frame;

	uint64_t offset = unwinder->regs.value[KTI_PSW_ADDRESS] - function->address;
	size_t size =
		KTI_MIN(function->size ? function->size : offset + CODE_AHEAD, MAX_FUNCTION_SIZE);
	uint8_t *bytes = kti_arena_alloc(q->arena, size, 1);
	struct kti_cursor code = { .at = bytes, .big_endian = true };

	kti_error_free(
		kti_memory_read(q->program->memory, function->address, bytes, size, &code.left));
	if (!kti_s390x_frame_at(code, offset, &frame))
		unwinder->doubt = kti_interrupted_doubt;
	if (frame.has_lost_sp && !frame.is_chained)
		kti_raise(q, KTI_ENOTFOUND, "it was switching stacks");
	return frame;
}

static void follow_chain(struct kti_query *q, struct kti_unwinder *unwinder,
			 struct kti_s390x_frame frame)
{
	struct kti_regs *regs = &unwinder->regs;
	uint64_t sp = regs->value[KTI_S390X_SP];

	sp = frame.is_chained ? kti_read_at(q, sp + KTI_S390X_BACK_CHAIN, WORD) : sp + frame.size;
	if (!sp) {
		cross_interrupt(q, unwinder);
		return;
	}
	if (sp % WORD)
		kti_raise(q, KTI_ECORRUPT,
			  "the stack was overwritten: 0x%" PRIx64 " is no back chain", sp);

	uint64_t pc = frame.has_saved_link ? kti_read_at(q, sp + KTI_S390X_SAVED_LINK, WORD)
					   : regs->value[KTI_S390X_LINK];

	if (q->error)
		return;
	*regs = (struct kti_regs){ 0 };
	kti_regs_set(regs, KTI_S390X_SP, sp);
	kti_regs_set(regs, KTI_PSW_ADDRESS, pc);
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
}

static struct kti_error *unwind(struct kti_unwinder *unwinder)
{
	const struct kti_symbol *function =
		kti_code_place(unwinder->program, kti_unwinder_address(unwinder)).symbol;
	struct kti_arena arena = { 0 };
	struct kti_query q = kti_query_of(unwinder->program, &arena);

	if (!function)
		return NULL;
	if (!unwinder->is_exact || !is_entry_code(function))
		follow_chain(&q, unwinder, frame_of(&q, unwinder, function));
	else if (!strcmp(function->name, "ret_from_fork"))
		cross_interrupt(&q, unwinder);
	else
		kti_raise(&q, KTI_ENOTFOUND, "it was entering or leaving an interrupt");
	kti_arena_free(&arena);
	return kti_take_error(&q);
}

/* ---- Interrupts */

/* The first three descriptors count whole classes, which a table then breaks down. */
static void irq_lines(struct kti_query *q, kti_linux_irq_lines *lines)
{
	static const char *const bases[BASE_IRQS][2] = { { "EXT", "External interrupts" },
							 { "I/O", "I/O interrupts" },
							 { "AIO", "Adapter interrupts" } };
	struct kti_object counters =
		kti_member(q, kti_global(q, "irq_stat", "struct irq_stat"), "irqs");
	uint64_t count = q->error ? 0 : kti_type_strip(counters.type)->length;

	KTI_FOR(q, desc, kti_linux_irqs(q))
		if (KTI_KEY(desc) < BASE_IRQS)
			*KTI_PUSH(q->arena, lines) = (struct kti_linux_irq_line){
				bases[KTI_KEY(desc)][0], bases[KTI_KEY(desc)][1], .counter = desc
			};
	KTI_FOR(q, class,
		kti_elements(q, kti_global(q, "irqclass_sub_desc", "struct irq_class []"),
			     KTI_MIN(count, MAX_IRQ_CLASSES))) {
		struct kti_linux_irq_line line = {
			kti_read_text(q, class, "name"), kti_read_text(q, class, "desc"),
			kti_element(q, counters, kti_read(q, class, "irq")), .is_per_cpu = true
		};

		if (!q->error)
			*KTI_PUSH(q->arena, lines) = line;
	}
}

const struct kti_linux_arch kti_linux_s390x = {
	.arch = &kti_arch_s390x,
	.info_address = info_address,
	.map_memory = map_memory,
	.direct_map = direct_map,
	.cache_line = 256,
	.cpu_note = cpu_note,
	.switched_regs = switched_regs,
	.user_state = user_state,
	.is_user_mode = is_user_mode,
	.is_impossible = is_impossible,
	.unwind = unwind,
	.irq_lines = irq_lines,
	.first_device_irq = BASE_IRQS,
};
