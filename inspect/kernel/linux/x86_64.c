#include "inspect/base/text.h"
#include "inspect/debug/cfi.h"
#include "inspect/kernel/linux/unwind.h"

/* Where the kernel's image is mapped, whatever KASLR does within that. */
#define KERNEL_MAP 0xffffffff80000000
#define FLAG_BITS 22      /* the rest of rflags is reserved, and 0 */
#define TRACER_CALL_END 9 /* in a function: after endbr64, and the call of __fentry__ */

struct saved_reg {
	const char *member;
	enum kti_x86_reg reg;
};

/* A context switch keeps the first six, and a trap pushes the last five. */
static const struct saved_reg saved_regs[] = {
	{ "r15", KTI_R15 }, { "r14", KTI_R14 },      { "r13", KTI_R13 }, { "r12", KTI_R12 },
	{ "bp", KTI_RBP },  { "bx", KTI_RBX },       { "r11", KTI_R11 }, { "r10", KTI_R10 },
	{ "r9", KTI_R9 },   { "r8", KTI_R8 },        { "ax", KTI_RAX },  { "cx", KTI_RCX },
	{ "dx", KTI_RDX },  { "si", KTI_RSI },       { "di", KTI_RDI },  { "ip", KTI_RIP },
	{ "cs", KTI_CS },   { "flags", KTI_RFLAGS }, { "sp", KTI_RSP },  { "ss", KTI_SS },
};

#define SWITCHED_REGS 6
#define IRET_REGS 5

static struct kti_error *map_memory(struct kti_linux *kernel)
{
	struct kti_error *err = NULL;
	uint64_t root = kti_vmcoreinfo_symbol(kernel->info, "init_top_pgt", &err) - KERNEL_MAP +
			kti_vmcoreinfo_layout(kernel->info, "NUMBER", "phys_base", &err);
	uint64_t five_levels = 0, encryption_bit = 0;

	kti_vmcoreinfo_number(kernel->info, "NUMBER(pgtable_l5_enabled)", 10, &five_levels);
	kti_vmcoreinfo_number(kernel->info, "NUMBER(sme_mask)", 10, &encryption_bit);
	kti_x86_paging_init(&kernel->paging, kernel->core->physical, root, five_levels ? 5 : 4,
			    encryption_bit);
	return kti_error_wrap(err, "memory cannot be found");
}

static void read_regs(struct kti_object frame, const struct saved_reg *saved, size_t count,
		      struct kti_regs *regs, struct kti_error **err)
{
	for (; count--; saved++)
		kti_regs_set(regs, saved->reg, kti_read(frame, saved->member, err));
}

static struct kti_error *switched_regs(struct kti_object task, struct kti_regs *regs)
{
	struct kti_error *err = NULL;
	struct kti_object frame = kti_struct_at(task.program, "inactive_task_frame",
						kti_read(task, "thread.sp", &err), &err);

	*regs = (struct kti_regs){ 0 };
	read_regs(frame, saved_regs, SWITCHED_REGS, regs, &err);
	kti_regs_set(regs, KTI_RIP, kti_read(frame, "ret_addr", &err));
	kti_regs_set(regs, KTI_RSP, frame.address + kti_sizeof(frame, &err));
	return err;
}

struct kti_error *kti_linux_trap_regs(struct kti_program *program, uint64_t address, bool only_iret,
				      struct kti_regs *regs)
{
	struct kti_error *err = NULL;
	struct kti_object frame = kti_struct_at(program, "pt_regs", address, &err);
	size_t skip = only_iret ? KTI_COUNT(saved_regs) - IRET_REGS : 0;

	if (only_iret)
		frame.address -= kti_member(frame, "ip", &err).address - address;
	read_regs(frame, saved_regs + skip, KTI_COUNT(saved_regs) - skip, regs, &err);
	return err;
}

static bool is_user_mode(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_CS) && regs->value[KTI_CS] & 3;
}

void kti_linux_x86_step(struct kti_unwinder *unwinder, const struct kti_regs *caller, bool is_exact)
{
	/* A kernel thread's first frame has an empty struct pt_regs. */
	if (kti_regs_has(caller, KTI_CS) && !caller->value[KTI_CS])
		kti_linux_end_at_zeros(unwinder);
	else
		unwinder->step = is_user_mode(caller) ? KTI_STEP_TO_USER : KTI_STEP_TO_CALLER;
	unwinder->regs = *caller;
	unwinder->is_exact = is_exact;
}

static bool is_impossible(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_RFLAGS) && regs->value[KTI_RFLAGS] >> FLAG_BITS;
}

/* Step to the struct pt_regs there, if that is what it looks like. */
static bool step_to_trap(struct kti_unwinder *unwinder, uint64_t address)
{
	struct kti_regs regs = { 0 };

	if (!kti_succeeded(kti_linux_trap_regs(unwinder->program, address, false, &regs)) ||
	    !(uint16_t)regs.value[KTI_CS] || regs.value[KTI_CS] % 4 % 3 ||
	    !regs.value[KTI_RFLAGS] || is_impossible(&regs))
		return false;
	kti_linux_x86_step(unwinder, &regs, true);
	return true;
}

/* Entry code marks a trap by pointing rbp at its registers, plus one. It leaves no mark for a
 * system call, but calls C with them on top of the stack, and so does a new task's first function.
 */
static struct kti_error *step_from_entry(struct kti_unwinder *unwinder, bool is_first)
{
	uint64_t fp = unwinder->regs.value[KTI_RBP];

	if (fp & 1 && step_to_trap(unwinder, fp - 1))
		return NULL;
	if (unwinder->is_exact && !is_first)
		return kti_error(KTI_ENOTFOUND, "it was entering or leaving an exception");
	if (!is_first && fp && kti_owns_record(unwinder, 0))
		return kti_step_by_record(unwinder);
	if (!step_to_trap(unwinder, unwinder->regs.value[KTI_RSP]))
		kti_linux_end_at_zeros(unwinder);
	return NULL;
}

/* A hooked return address on top of the stack proves that the function has no frame record now. */
static void step_from_hooked(struct kti_unwinder *unwinder)
{
	struct kti_unwinder caller = *unwinder;
	uint64_t *sp = &caller.regs.value[KTI_RSP], *pc = &caller.regs.value[KTI_RIP];

	if (!kti_succeeded(kti_program_read_number(caller.program, *sp, 8, pc)))
		return;
	*sp += 8;
	caller.regs.known &= 1 << KTI_RIP | 1 << KTI_RSP | 1 << KTI_RBP;
	if (kti_linux_is_hooked(&caller, *pc, 0))
		kti_linux_x86_step(unwinder, &caller.regs, false);
}

/* A BPF trampoline is called before the traced function has made its record. */
static void step_from_traced(struct kti_unwinder *unwinder)
{
	struct kti_unwinder caller = *unwinder;

	caller.is_exact = true;
	if (kti_step_from_frameless(&caller, 0))
		*unwinder = caller;
}

/* objtool has checked that a function makes its record before any call but the tracer's. Those that
 * were interrupted are left to the generic ways. */
static struct kti_error *unwind_frame_pointers(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	const uint64_t *value = unwinder->regs.value;
	uint64_t address = kti_unwinder_address(unwinder);
	const struct kti_symbol *function = kti_code_place(program, address).symbol;
	bool is_first = function && kti_after(function->name, "ret_from_fork");
	bool is_traced = function && value[KTI_RIP] - function->address <= TRACER_CALL_END;
	bool in_entry = kti_span_has(kti_linux_unwinding(program)->entry_code, address);

	if (!kti_regs_has(&unwinder->regs, KTI_RBP))
		return NULL;
	if (unwinder->is_exact && !in_entry && !is_first) {
		step_from_hooked(unwinder);
		return NULL;
	}
	/* ftrace makes a record for the traced function, of which DWARF knows nothing. */
	if (is_traced && value[KTI_RBP] == value[KTI_RSP])
		return kti_step_by_record(unwinder);
	KTI_TRY(kti_cfi_step(unwinder));
	if (unwinder->step)
		return NULL;
	/* Newer kernels' ret_from_fork is in C, and is called by ret_from_fork_asm. */
	if (in_entry || value[KTI_RBP] & 1 || (is_first && !kti_owns_record(unwinder, 0)))
		return step_from_entry(unwinder, is_first);
	if (is_traced)
		step_from_traced(unwinder);
	if (!value[KTI_RBP] && kti_owns_record(unwinder, 0))
		kti_linux_end_at_zeros(unwinder);
	return unwinder->step ? NULL : kti_step_by_record(unwinder);
}

static struct kti_error *unwind(struct kti_unwinder *unwinder)
{
	if (kti_linux_unwinding(unwinder->program)->orc_entries)
		return kti_linux_unwind_orc(unwinder);
	return unwinder->program->has_frame_pointers ? unwind_frame_pointers(unwinder) : NULL;
}

const struct kti_linux_arch kti_linux_x86_64 = { map_memory, switched_regs, is_user_mode,
						 is_impossible, unwind };
