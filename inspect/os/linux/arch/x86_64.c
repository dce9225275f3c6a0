#include "inspect/os/linux/arch/x86_64.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/unwind/cfi.h"
#include "inspect/model/system.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/lib/wiped.h"

/* Where the kernel's image is mapped, whatever KASLR does within that. */
#define KERNEL_MAP 0xffffffff80000000
#define FIXED_DIRECT_MAP 0xffff888000000000 /* without KASLR of memory */
#define OLD_DIRECT_MAP 0xffff880000000000
#define CR3_USER_TABLE 0x1000 /* with page table isolation */
#define WORD 8
#define FLAG_BITS 22      /* the rest of rflags is reserved, and 0 */
#define TRACER_CALL_END 9 /* in a function: after endbr64, and the call of __fentry__ */
#define TS_COMPAT 0x2     /* in thread_info.status, during a call of i386's */
#define X32_CALL 0x40000000
#define PTE_PRESENT 0x1
#define PTE_PROTNONE 0x100
#define PTE_ADDRESS 0x000ffffffffff000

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
	struct kti_query q = kti_query_of(&kernel->target.program, NULL);
	bool is_old = kti_vmcoreinfo_number(kernel->info, "SYMBOL(init_level4_pgt)", 16,
					    &(uint64_t){ 0 });
	uint64_t root = kti_vmcoreinfo_symbol(&q, is_old ? "init_level4_pgt" : "init_top_pgt") -
			KERNEL_MAP + kti_vmcoreinfo_layout(&q, "NUMBER", "phys_base");
	uint64_t five_levels = 0, encryption_bit = 0;

	kti_vmcoreinfo_number(kernel->info, "NUMBER(pgtable_l5_enabled)", 10, &five_levels);
	kti_vmcoreinfo_number(kernel->info, "NUMBER(sme_mask)", 10, &encryption_bit);
	kti_paging_init(&kernel->paging, kernel->core->physical, root,
			kti_x86_64_mmu(five_levels ? 5 : 4, encryption_bit));
	return kti_error_wrap(q.error, "memory cannot be found");
}

/* The fixed address moved up in 4.20, and in older stable kernels, to make room for the LDT. */
static uint64_t direct_map(struct kti_query *q)
{
	const struct kti_symbol *base = kti_program_symbol(q->program, "page_offset_base");
	const struct kti_paging *paging = &kti_linux_of(q->program)->paging;

	if (base)
		return kti_read_at(q, base->address, WORD);
	return kti_paging_shows_root(paging, OLD_DIRECT_MAP + paging->root) ? OLD_DIRECT_MAP
									    : FIXED_DIRECT_MAP;
}

static bool is_in_cpu_tables(const struct kti_linux *kernel, uint64_t address)
{
	struct kti_paging tables = kernel->paging;
	struct kti_page_walk ours, theirs;
	uint64_t cr3;

	if (!kti_succeeded(kti_paging_walk(&tables, address, &ours)))
		return false;
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(kernel->core, "QEMU", 0, note));) {
		if (!kti_x86_64_qemu_cr3(note->payload, &cr3))
			continue;

		const uint64_t roots[] = { cr3, cr3 & ~(uint64_t)CR3_USER_TABLE };

		for (size_t i = 0; i < KTI_COUNT(roots); i++) {
			tables.root = roots[i] & tables.mmu.address_mask;
			if (kti_succeeded(kti_paging_walk(&tables, address, &theirs)) &&
			    theirs.physical == ours.physical)
				return true;
		}
	}
	return false;
}

static void read_regs(struct kti_query *q, struct kti_object frame, const struct saved_reg *saved,
		      size_t count, struct kti_regs *regs)
{
	for (; count--; saved++)
		kti_regs_set(regs, saved->reg, kti_read(q, frame, saved->member));
}

static struct kti_error *switched_regs(struct kti_object task, struct kti_regs *regs)
{
	struct kti_query q = kti_query_of(task.program, NULL);
	struct kti_object frame =
		kti_struct_at(&q, "inactive_task_frame", kti_read(&q, task, "thread.sp"));

	*regs = (struct kti_regs){ 0 };
	read_regs(&q, frame, saved_regs, SWITCHED_REGS, regs);
	kti_regs_set(regs, KTI_RIP, kti_read(&q, frame, "ret_addr"));
	kti_regs_set(regs, KTI_RSP, frame.address + kti_sizeof(&q, frame));
	return kti_take_error(&q);
}

void kti_linux_trap_regs(struct kti_query *q, uint64_t address, bool only_iret,
			 struct kti_regs *regs)
{
	struct kti_object frame = kti_struct_at(q, "pt_regs", address);
	size_t skip = only_iret ? KTI_COUNT(saved_regs) - IRET_REGS : 0;

	if (only_iret)
		frame.address -= kti_member(q, frame, "ip").address - address;
	read_regs(q, frame, saved_regs + skip, KTI_COUNT(saved_regs) - skip, regs);
}

/* Against L1TF, such an entry has its address inverted. */
static uint64_t reveal_entry(uint64_t entry)
{
	return (entry & (PTE_PRESENT | PTE_PROTNONE)) == PTE_PROTNONE
		       ? entry ^ (PTE_ADDRESS | PTE_PRESENT)
		       : entry;
}

static void user_state(struct kti_query *q, struct kti_object task, uint64_t stack_end,
		       struct kti_linux_user_state *state)
{
	static const uint8_t places[][6] = {
		{ KTI_RDI, KTI_RSI, KTI_RDX, KTI_R10, KTI_R8, KTI_R9 },
		{ KTI_RBX, KTI_RCX, KTI_RDX, KTI_RSI, KTI_RDI, KTI_RBP },
	};
	struct kti_object frame = kti_struct_at(q, "pt_regs", 0);
	bool is_i386 = kti_read(q, task, "thread_info.status") & TS_COMPAT;

	/* A kernel that can use FRED leaves room for its two further words. */
	frame.address = stack_end - kti_sizeof(q, frame) -
			(kti_program_symbol(q->program, "asm_fred_entrypoint_user") ? 2 * WORD : 0);
	kti_linux_trap_regs(q, frame.address, false, &state->regs);
	state->call = (int32_t)kti_read(q, frame, "orig_ax");
	state->is_compat = is_i386 || (state->call >= 0 && state->call & X32_CALL);
	state->call_table = is_i386            ? "ia32_sys_call_table"
			    : state->is_compat ? NULL
					       : "sys_call_table";
	for (size_t i = 0; i < KTI_COUNT(state->arguments); i++) {
		uint64_t value = state->regs.value[places[is_i386][i]];

		state->arguments[i] = is_i386 ? (uint32_t)value : value;
	}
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

/* Step to the registers at an address, if they look like a struct pt_regs. */
static bool step_to_trap(struct kti_unwinder *unwinder, uint64_t address)
{
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	struct kti_regs regs = { 0 };

	kti_linux_trap_regs(&q, address, false, &regs);
	/* The low bits of cs are the privilege level, which is 0 or 3. */
	if (!kti_succeeded(kti_take_error(&q)) || !(uint16_t)regs.value[KTI_CS] ||
	    regs.value[KTI_CS] % 4 % 3 || !regs.value[KTI_RFLAGS] || is_impossible(&regs))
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

	if (!kti_succeeded(kti_program_read_number(caller.program, *sp, WORD, pc)))
		return;
	*sp += WORD;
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

/* objtool has checked that a function makes its record before any call but the tracer's. Functions
 * that were interrupted are left to the generic ways. */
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

/* Only the kernel's frame pointer unwinder has update_stack_state, which a compiler may inline, or
 * the member got_irq. */
static bool keeps_frame_pointers(struct kti_program *program)
{
	struct kti_query q = kti_query_of(program, NULL);

	if (kti_program_symbol(program, "__start_orc_unwind"))
		return false;
	if (kti_program_symbol(program, "update_stack_state"))
		return true;

	bool has_member = kti_has(kti_struct_at(&q, "unwind_state", 0), "got_irq");

	return kti_worked(&q) && has_member;
}

/* vsyscall_mode is 0 for "emulate". Then comes "xonly", which makes the area unreadable, or in a
 * kernel that lacks that mode "none". A 32-bit process has no such area. */
static struct kti_object gate_area(struct kti_query *q, struct kti_object mm)
{
	enum {
		VM_READ = 0x1,
		MM_CONTEXT_HAS_VSYSCALL = 0x2
	};
	struct kti_object none = { 0 };

	if (!kti_program_symbol(q->program, "vsyscall_mode") ||
	    (kti_has(mm, "context.ia32_compat") && kti_read(q, mm, "context.ia32_compat")) ||
	    (kti_has(mm, "context.flags") &&
	     !(kti_read(q, mm, "context.flags") & MM_CONTEXT_HAS_VSYSCALL)))
		return none;

	uint64_t mode = kti_read(q, kti_global(q, "vsyscall_mode", "int"), "");
	struct kti_object area = kti_global(q, "gate_vma", "struct vm_area_struct");

	return !mode || (mode == 1 && !(kti_read(q, area, "vm_flags") & VM_READ)) ? area : none;
}

/* The kernel notes only a hypervisor that it has code for, but each sets the top bit of CPUID's
 * ECX. */
static const struct kti_linux_direct_size *direct_sizes(struct kti_query *q)
{
	static const struct kti_linux_direct_size sizes[2][4] = {
		{ { "DirectMap4k", 1, 12 }, { "DirectMap2M", 2, 21 } },
		{ { "DirectMap4k", 1, 12 }, { "DirectMap2M", 2, 21 }, { "DirectMap1G", 3, 30 } },
	};

	return sizes[kti_read(q, kti_global(q, "direct_gbpages", "int"), "") != 0];
}

static void describe_cpu(struct kti_query *q, struct kti_system *system)
{
	struct kti_object cpu = kti_global(q, "boot_cpu_data", "struct cpuinfo_x86");
	const char *model = kti_read_text(q, cpu, "x86_model_id"), *name = "none";
	bool is_guest = kti_linux_read_intact(q, cpu, "x86_capability[4]") >> 31;

	if (kti_program_symbol(q->program, "x86_hyper_type")) {
		struct kti_object type =
			kti_global(q, "x86_hyper_type", "enum x86_hypervisor_type");
		uint64_t value = kti_read(q, type, "");

		if (value)
			name = kti_linux_enum_word(q, q->arena, type.type, value, "X86_HYPER_");
	}
	if (!kti_survive(q, "the kind of CPU"))
		return;
	system->cpu_model = *model ? model : NULL;
	if (strcmp(name, "none") != 0 || (!is_guest && !system->hypervisor))
		system->hypervisor = name;
}

/* ORC's entries got their present form together with a header. */
static const char *bare_layout(struct kti_program *program, const char *tag)
{
	if (!strcmp(tag, "pt_regs"))
		return "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig_ax ip cs flags sp ss";
	if (strcmp(tag, "orc_entry") != 0)
		return NULL;
	return kti_program_symbol(program, "__start_orc_header")
		       ? "sp_offset:-16 bp_offset:-16 sp_reg:4 bp_reg:4 type:3 signal:1"
		       : "sp_offset:-16 bp_offset:-16 sp_reg:4 bp_reg:4 type:2 end:1";
}

const struct kti_linux_arch kti_linux_x86_64 = {
	.arch = &kti_arch_x86_64,
	.map_memory = map_memory,
	.direct_map = direct_map,
	.direct_sizes = direct_sizes,
	.is_in_cpu_tables = is_in_cpu_tables,
	.switched_regs = switched_regs,
	.reveal_entry = reveal_entry,
	.user_state = user_state,
	.is_user_mode = is_user_mode,
	.is_impossible = is_impossible,
	.unwind = unwind,
	.irq_lines = kti_linux_x86_irq_lines,
	.keeps_frame_pointers = keeps_frame_pointers,
	.bare_layout = bare_layout,
	.gate_area = gate_area,
	.gate_name = "[vsyscall]",
	.describe_cpu = describe_cpu,
	.trace_clock_function = "trace_clock_x86_tsc",
	.trace_clock_name = "x86-tsc",
};
