/* s0 points just above a record of the caller's s0 and the return address. An exception's entry
 * code makes no record: it calls its handler with a struct pt_regs at the stack pointer. */
#include <elf.h>
#include <string.h>

#include "inspect/arch/riscv/riscv.h"
#include "inspect/base/match.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/unwind/unwind.h"

#define PAGE_SIZE 4096
#define STACK_ALIGNMENT 16
#define SAVED_REGS 12
#define PROLOGUE_SIZE 64
#define MAX_IPIS 32
#define FIRMWARE_ROOM ((uint64_t)2 << 20)

#define STATUS_KERNEL 0x100 /* SPP */
#define STATUS_RESERVED 0x15
#define STATUS_XLEN_SHIFT 32 /* UXL, which is 1 for 32 bits */
#define CAUSE_SYSTEM_CALL 8

#define PTE_VALID 0x1
#define PTE_HIDDEN 0x20 /* _PAGE_PROT_NONE, where a valid entry has its global bit */
#define PTE_READ 0x2

static struct kti_error *map_memory(struct kti_linux *kernel)
{
	struct kti_query q = kti_query_of(&kernel->target.program, NULL);
	uint64_t root = kti_vmcoreinfo_symbol(&q, "swapper_pg_dir") -
			kti_vmcoreinfo_layout(&q, "NUMBER", "va_kernel_pa_offset");
	uint64_t bits = kti_vmcoreinfo_layout(&q, "NUMBER", "VA_BITS");

	if ((bits != 39 && bits != 48 && bits != 57) || kernel->page_size != PAGE_SIZE)
		kti_raise(&q, KTI_ECORRUPT, "VMCOREINFO's VA_BITS or PAGESIZE is corrupt");
	KTI_TRY(q.error);
	kti_paging_init(&kernel->paging, kernel->core->physical, root,
			kti_riscv64_mmu((unsigned)bits));
	return NULL;
}

static uint64_t direct_map(struct kti_query *q)
{
	return kti_vmcoreinfo_layout(q, "NUMBER", "PAGE_OFFSET") -
	       kti_vmcoreinfo_layout(q, "NUMBER", "phys_ram_base");
}

/* A hidden huge page has no permissions, and needs one so as not to pass for a table. */
static uint64_t reveal_entry(uint64_t entry)
{
	return (entry & (PTE_HIDDEN | PTE_VALID)) == PTE_HIDDEN ? entry | PTE_VALID | PTE_READ
								: entry;
}

/* ---- Registers */

static uint64_t hart_of(struct kti_query *q, unsigned cpu)
{
	return kti_read(
		q, kti_element(q, kti_global(q, "__cpuid_to_hartid_map", "unsigned long []"), cpu),
		"");
}

/* QEMU's notes are in the order of the harts, and whichever wins the race to boot becomes CPU 0.
 * kdump's are in the kernel's order, and only it adds the time of the crash to VMCOREINFO. */
static const struct kti_note *cpu_note(struct kti_program *program, unsigned cpu)
{
	const struct kti_linux *kernel = kti_linux_of(program);
	bool is_kdumps = kti_vmcoreinfo_number(kernel->info, "CRASHTIME", 10, &(uint64_t){ 0 });
	const struct kti_note *wanted = NULL;
	struct kti_arena arena = { 0 };
	struct kti_query q = kti_query_of(program, &arena);
	size_t index = 0, count = 0;
	kti_cpus cpus = { 0 };

	kti_linux_cpus(&q, &cpus);
	KTI_EACH(other, &cpus)
		index += is_kdumps ? *other < cpu : hart_of(&q, *other) < hart_of(&q, cpu);
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(kernel->core, "CORE", NT_PRSTATUS, note));)
		if (count++ == index)
			wanted = note;
	kti_arena_free(&arena);
	return kti_succeeded(q.error) && count == cpus.count ? wanted : NULL;
}

/* The firmware lies in RAM below the kernel, and runs untranslated. */
static bool is_in_firmware(struct kti_program *program, const struct kti_regs *regs)
{
	struct kti_query q = kti_query_of(program, NULL);
	const uint64_t *value = regs->value;
	uint64_t first = kti_vmcoreinfo_layout(&q, "NUMBER", "phys_ram_base");
	uint64_t end = kti_vmcoreinfo_symbol(&q, "_stext") -
		       kti_vmcoreinfo_layout(&q, "NUMBER", "va_kernel_pa_offset");
	struct kti_span below = { first, KTI_MIN(end - first, FIRMWARE_ROOM) };

	return kti_worked(&q) && first && kti_span_has(below, value[KTI_RISCV_PC]);
}

/* NT_PRSTATUS lacks sstatus. After a call through a null pointer, only sp is the kernel's. */
static bool is_user_mode(const struct kti_regs *regs)
{
	if (kti_regs_has(regs, KTI_SSTATUS))
		return !(regs->value[KTI_SSTATUS] & STATUS_KERNEL);
	return kti_regs_has(regs, KTI_RISCV_TP) &&
	       !kti_is_upper_half(&kti_arch_riscv64,
				  regs->value[KTI_RISCV_PC] | regs->value[KTI_RISCV_SP]);
}

/* Keep only the pc of a CPU that is in the firmware, so that it does not pass for user mode. */
static void settle_cpu_regs(struct kti_program *program, struct kti_regs *regs)
{
	if (is_in_firmware(program, regs))
		regs->known = (uint64_t)1 << KTI_RISCV_PC;
}

static bool is_impossible(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_SSTATUS) && regs->value[KTI_SSTATUS] & STATUS_RESERVED;
}

static struct kti_error *switched_regs(struct kti_object task, struct kti_regs *regs)
{
	struct kti_query q = kti_query_of(task.program, NULL);
	struct kti_object saved = kti_member(&q, task, "thread.s");

	*regs = (struct kti_regs){ 0 };
	for (unsigned i = 0; i < SAVED_REGS; i++)
		kti_regs_set(regs, i < 2 ? KTI_RISCV_S0 + i : KTI_RISCV_S2 + i - 2,
			     kti_read(&q, kti_element(&q, saved, i), ""));
	kti_regs_set(regs, KTI_RISCV_SP, kti_read(&q, task, "thread.sp"));
	kti_regs_set(regs, KTI_RISCV_PC, kti_read(&q, task, "thread.ra"));
	return kti_take_error(&q);
}

static struct kti_regs trap_regs(struct kti_query *q, struct kti_object frame)
{
	struct kti_regs regs = { 0 };

	for (unsigned i = KTI_RISCV_RA; i < KTI_RISCV_PC; i++)
		kti_regs_set(&regs, i, kti_read(q, frame, kti_arch_riscv64.reg_names[i]));
	kti_regs_set(&regs, KTI_RISCV_PC, kti_read(q, frame, "epc"));
	kti_regs_set(&regs, KTI_SSTATUS, kti_read(q, frame, "status"));
	return regs;
}

static void user_state(struct kti_query *q, struct kti_object task, uint64_t stack_end,
		       struct kti_linux_user_state *state)
{
	struct kti_object frame = kti_struct_at(q, "pt_regs", 0);
	const uint64_t *value = state->regs.value;

	(void)task;
	frame.address = (stack_end - kti_sizeof(q, frame)) & -(uint64_t)STACK_ALIGNMENT;
	state->regs = trap_regs(q, frame);
	state->call = kti_read(q, frame, "cause") == CAUSE_SYSTEM_CALL
			      ? (int32_t)value[KTI_RISCV_A7]
			      : KTI_UNKNOWN;
	state->is_compat = (value[KTI_SSTATUS] >> STATUS_XLEN_SHIFT & 3) == 1;
	state->call_table = state->is_compat ? "compat_sys_call_table" : "sys_call_table";
	for (size_t i = 0; i < KTI_COUNT(state->arguments); i++)
		state->arguments[i] = i ? value[KTI_RISCV_A0 + i] : kti_read(q, frame, "orig_a0");
}

/* ---- Unwinding */

static struct kti_span entry_code(struct kti_program *program)
{
	struct kti_span span =
		kti_linux_span(program, "handle_exception", "ret_from_exception_end");

	return span.size ? span : kti_linux_span(program, "handle_exception", "ret_from_fork");
}

static bool keeps_frame_pointers(struct kti_program *program)
{
	const struct kti_symbol *function = kti_program_symbol(program, "schedule");
	struct kti_arena arena = { 0 };
	struct kti_query q = kti_query_of(program, &arena);
	bool keeps = function &&
		     kti_sets_frame_pointer(program->arch,
					    kti_read_bytes(&q, function->address, PROLOGUE_SIZE));

	kti_error_free(q.error);
	kti_arena_free(&arena);
	return keeps;
}

/* `base` is the register that points to the struct pt_regs. A kernel thread's is empty. */
static struct kti_error *cross_exception(struct kti_unwinder *unwinder, unsigned base)
{
	struct kti_query q = kti_query_of(unwinder->program, NULL);

	if (!kti_regs_has(&unwinder->regs, base))
		kti_raise(&q, KTI_ENOTFOUND, "it was entering or leaving an exception");

	struct kti_regs regs =
		trap_regs(&q, kti_struct_at(&q, "pt_regs", unwinder->regs.value[base]));

	KTI_TRY(kti_take_error(&q));
	if (regs.value[KTI_RISCV_PC] || regs.value[KTI_RISCV_SP])
		unwinder->step = is_user_mode(&regs) ? KTI_STEP_TO_USER : KTI_STEP_TO_CALLER;
	else
		unwinder->step = regs.value[KTI_SSTATUS] ? KTI_STEP_OUTERMOST : KTI_STEP_TO_ZERO;
	unwinder->regs = regs;
	unwinder->is_exact = true;
	return NULL;
}

/* sp and s0 are still those of the interrupted code. */
static struct kti_error *leave_vector(struct kti_unwinder *unwinder)
{
	if (!kti_is_upper_half(&kti_arch_riscv64, unwinder->regs.value[KTI_RISCV_SP])) {
		unwinder->step = KTI_STEP_TO_USER;
		return NULL;
	}
	unwinder->doubt = KTI_LINUX_VECTOR_DOUBT;
	return unwinder->program->has_frame_pointers
		       ? kti_step_by_record(unwinder)
		       : kti_error(KTI_ENOTFOUND, "it was entering an exception");
}

static struct kti_error *unwind(struct kti_unwinder *unwinder)
{
	/* Assembly jumps to the last two, and leaves nothing of use in ra. */
	static const char *const first[] = {
		"ret_from_fork", "ret_from_fork_*_asm", "ret_from_kernel_thread",
		"start_kernel",  "smp_callin",          NULL
	};
	struct kti_program *program = unwinder->program;
	uint64_t address = kti_unwinder_address(unwinder);
	const struct kti_symbol *function = kti_code_place(program, address).symbol;

	if (!kti_regs_has(&unwinder->regs, KTI_RISCV_S0) && unwinder->is_exact)
		return kti_error(KTI_ENOTFOUND, "the CPU was in the firmware");
	if (unwinder->is_exact && address == kti_linux_unwinding(program)->entry_code.start)
		return leave_vector(unwinder);
	if (kti_span_has(kti_linux_unwinding(program)->entry_code, address))
		return unwinder->is_exact
			       ? kti_error(KTI_ENOTFOUND, "it was entering or leaving an exception")
			       : cross_exception(unwinder, KTI_RISCV_SP);
	if (function && kti_name_in(function->name, first)) {
		unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	}
	/* DWARF, where there is any, knows an interrupted function best. */
	if (unwinder->is_exact || !program->has_frame_pointers || !function)
		return NULL;
	/* Entry code jumps to this one, on the overflow stack. */
	if (!strcmp(function->name, "handle_bad_stack"))
		return cross_exception(unwinder, KTI_RISCV_S0);

	const char *doubt = unwinder->doubt;

	KTI_TRY(kti_step_by_frame_pointer(unwinder));
	/* Code that ran at boot has been freed, so no call can be seen there. */
	if (kti_span_has(kti_linux_unwinding(program)->init_text,
			 unwinder->regs.value[KTI_RISCV_PC]))
		unwinder->doubt = doubt;
	return NULL;
}

/* ---- Interrupts */

static void irq_lines(struct kti_query *q, kti_linux_irq_lines *lines)
{
	struct kti_object names = kti_global(q, "ipi_names", "char *[]");
	uint64_t count = kti_read(q, kti_global(q, "nr_ipi", "int"), "");

	KTI_FOR(q, desc,
		kti_elements(q, kti_global(q, "ipi_desc", "struct irq_desc *[]"),
			     KTI_MIN(count, MAX_IPIS))) {
		struct kti_linux_irq_line line = {
			kti_arena_format(q->arena, "IPI%" PRIu64, KTI_KEY(desc)),
			kti_read_text(q, kti_element(q, names, KTI_KEY(desc)), ""), .counter = desc
		};

		if (!q->error)
			*KTI_PUSH(q->arena, lines) = line;
	}
}

const struct kti_linux_arch kti_linux_riscv64 = {
	.arch = &kti_arch_riscv64,
	.map_memory = map_memory,
	.direct_map = direct_map,
	.reveal_entry = reveal_entry,
	.cpu_note = cpu_note,
	.settle_cpu_regs = settle_cpu_regs,
	.switched_regs = switched_regs,
	.user_state = user_state,
	.is_user_mode = is_user_mode,
	.is_impossible = is_impossible,
	.entry_code = entry_code,
	.unwind = unwind,
	.keeps_frame_pointers = keeps_frame_pointers,
	.irq_lines = irq_lines,
};
