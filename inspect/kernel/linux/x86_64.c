#include "inspect/kernel/linux/linux.h"

/* Where the kernel's image is mapped, whatever KASLR does within that. */
#define KERNEL_MAP 0xffffffff80000000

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

/* A kernel with frame pointers marks a trap by pointing rbp at its registers, plus one. */
static struct kti_error *unwind(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	uint64_t fp = unwinder->regs.value[KTI_RBP];
	struct kti_regs caller = { 0 };

	if (kti_linux_of(program)->orc_entries)
		return kti_linux_unwind_orc(unwinder);
	if (!program->has_frame_pointers || !kti_regs_has(&unwinder->regs, KTI_RBP) || !(fp & 1))
		return NULL;
	KTI_TRY(kti_linux_trap_regs(program, fp - 1, false, &caller));
	kti_linux_x86_step(unwinder, &caller, true);
	return NULL;
}

const struct kti_linux_arch kti_linux_x86_64 = { map_memory, switched_regs, is_user_mode, unwind };
