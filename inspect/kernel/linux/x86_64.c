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

struct kti_error *kti_linux_map_memory(struct kti_linux *kernel, struct kti_cursor info)
{
	uint64_t root, phys_base, five_levels = 0, encryption_bit = 0;

	if (!kti_vmcoreinfo_number(info, "SYMBOL(init_top_pgt)", 16, &root) ||
	    !kti_vmcoreinfo_number(info, "NUMBER(phys_base)", 10, &phys_base))
		return kti_error(
			KTI_ECORRUPT,
			"VMCOREINFO lacks init_top_pgt or phys_base, so memory cannot be found");
	kti_vmcoreinfo_number(info, "NUMBER(pgtable_l5_enabled)", 10, &five_levels);
	kti_vmcoreinfo_number(info, "NUMBER(sme_mask)", 10, &encryption_bit);
	kti_x86_paging_init(&kernel->paging, &kernel->physical.memory,
			    root - KERNEL_MAP + phys_base, five_levels ? 5 : 4, encryption_bit);
	kernel->target.program.memory = &kernel->paging.memory;
	return NULL;
}

static void read_regs(struct kti_object frame, const struct saved_reg *saved, size_t count,
		      struct kti_regs *regs, struct kti_error **err)
{
	for (; count--; saved++)
		kti_regs_set(regs, saved->reg, kti_read(frame, saved->member, err));
}

struct kti_error *kti_linux_switched_regs(struct kti_object task, struct kti_regs *regs)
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

bool kti_linux_is_user_mode(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_CS) && regs->value[KTI_CS] & 3;
}
