/* Each frame begins with the address of its caller's, so stacks need no tables. An interrupt's
 * frame has a marker and a struct pt_regs. Only an interrupted function may have no frame yet. */
#include <stdlib.h>

#include "inspect/arch/ppc64le/ppc64le.h"
#include "inspect/base/match.h"
#include "inspect/debug/unwind/cfi.h"
#include "inspect/model/system.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/unwind/unwind.h"

#define WORD 8
#define GENERAL_REGS 32
#define FIRST_ARGUMENT 3
#define LONGEST_FUNCTION 65536
#define STUB_SIZE 28
#define MAX_VMEMMAP_BLOCKS (1 << 20)

#define MSR_RESERVED 0x0ffffff800000000
#define MSR_TRANSLATES_CODE 0x20

#define TRAP_FLAGS 0xf
#define TRAP_SC 0xc00
#define TRAP_SCV 0x3000

#define MARKER 0x53474552             /* "REGS" */
#define OLD_MARKER 0x7265677368657265 /* "regshere" */
#define MARKER_BELOW_REGS 16
/* From the start of a frame to its struct pt_regs: ELFv2's offset, and before it ELFv1's. */
#define REGS_AT 48
#define OLD_REGS_AT 112

#define LINEAR_MAP 0xc000000000000000
#define REGION_BITS 0xf000000000000000
#define PTE_VALID ((uint64_t)1 << 63)
#define PTE_BEING_CHANGED 0x6000000000000000 /* _PAGE_PTE and _PAGE_INVALID */

/* ---- Memory */

static uint64_t end_of_memory(const struct kti_core *core)
{
	uint64_t end = 0;

	KTI_EACH(range, &core->ranges)
		end = KTI_MAX(end, range->start + range->size);
	/* These also have what was filtered out or cut off. */
	KTI_EACH(segment, &core->by_physical.list)
		end = KTI_MAX(end, segment->start + segment->size);
	return end;
}

static uint64_t read_member(struct kti_query *q, uint64_t address, const char *member, size_t size)
{
	return kti_read_at(q, address + kti_vmcoreinfo_layout(q, "OFFSET", member), size);
}

/* The array of struct page is in blocks, which a list describes. */
static void add_vmemmap(struct kti_query *q, struct kti_paging *paging)
{
	uint64_t kind = kti_read_at(q, kti_vmcoreinfo_symbol(q, "mmu_vmemmap_psize"), 4);
	uint64_t shift =
		read_member(q,
			    kti_vmcoreinfo_symbol(q, "mmu_psize_defs") +
				    kind * kti_vmcoreinfo_layout(q, "SIZE", "mmu_psize_def"),
			    "mmu_psize_def.shift", 4);
	uint64_t block = kti_read_at(q, kti_vmcoreinfo_symbol(q, "vmemmap_list"), WORD);
	kti_fixed_maps windows = { 0 };

	*KTI_PUSH(q->arena, &windows) = *paging->windows.items;
	for (uint64_t mark = 0; block && block != mark && windows.count < MAX_VMEMMAP_BLOCKS;) {
		struct kti_fixed_map window = {
			read_member(q, block, "vmemmap_backing.virt_addr", WORD),
			(uint64_t)1 << shift % 64,
			read_member(q, block, "vmemmap_backing.phys", WORD)
		};

		if (q->error)
			break;
		if (!(windows.count & (windows.count - 1)))
			mark = block;
		*KTI_PUSH(q->arena, &windows) = window;
		block = read_member(q, block, "vmemmap_backing.list", WORD);
	}
	KTI_SORT(&windows, kti_compare_keys);
	paging->windows = windows;
}

/* The linear map and the vmemmap are only in the hash table, which is the hypervisor's. */
static void map_for_hash(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_query q = kti_query_of(program, &program->arena);
	struct kti_paging *paging = &kernel->paging;
	uint64_t vmalloc;

	*KTI_PUSH(q.arena, &paging->windows) =
		(struct kti_fixed_map){ LINEAR_MAP, end_of_memory(kernel->core), 0 };
	/* Before 5.2 vmalloc had a region of its own. */
	if (kti_vmcoreinfo_number(kernel->info, "NUMBER(VMALLOC_START)", 0, &vmalloc))
		paging->mmu.base = vmalloc & REGION_BITS;
	add_vmemmap(&q, paging);
	/* Without the vmemmap, only what needs a struct page fails. */
	kti_error_free(q.error);
}

static struct kti_error *map_memory(struct kti_linux *kernel)
{
	struct kti_query q = kti_query_of(&kernel->target.program, NULL);
	uint64_t root = kti_vmcoreinfo_symbol(&q, "swapper_pg_dir") - LINEAR_MAP, is_radix = 0;
	unsigned page_bits = (unsigned)__builtin_ctzll(kernel->page_size);

	if (page_bits != 12 && page_bits != 16)
		kti_raise(&q, KTI_ECORRUPT, "VMCOREINFO's PAGESIZE is corrupt");
	KTI_TRY(q.error);
	/* Older kernels do not say. Only a radix tree has an entry for the linear map. */
	if (!kti_vmcoreinfo_number(kernel->info, "NUMBER(RADIX_MMU)", 10, &is_radix))
		KTI_TRY(kti_error_wrap(
			kti_memory_read(kernel->core->physical, root, &is_radix, WORD, NULL),
			"the kernel's top page table"));
	kti_paging_init(&kernel->paging, kernel->core->physical, root,
			kti_ppc64le_mmu(page_bits, is_radix));
	if (!is_radix)
		map_for_hash(kernel);
	return NULL;
}

static uint64_t direct_map(struct kti_query *q)
{
	(void)q;
	return LINEAR_MAP;
}

/* Only radix counts them, and it needs no windows. */
static const struct kti_linux_direct_size *direct_sizes(struct kti_query *q)
{
	static const struct kti_linux_direct_size sizes[] = {
		{ "DirectMap4k", 0, 12 },
		{ "DirectMap64k", 2, 16 },
		{ "DirectMap2M", 7, 21 },
		{ "DirectMap1G", 13, 30 },
		{ 0 },
	};

	return kti_linux_of(q->program)->paging.windows.count ? NULL : sizes;
}

static uint64_t reveal_entry(uint64_t entry)
{
	return (entry & PTE_BEING_CHANGED) == PTE_BEING_CHANGED ? entry | PTE_VALID : entry;
}

/* ---- Registers */

static bool is_user_mode(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PPC_MSR) && regs->value[KTI_PPC_MSR] & KTI_MSR_USER;
}

static bool is_impossible(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PPC_MSR) && regs->value[KTI_PPC_MSR] & MSR_RESERVED;
}

/* In real mode, as at an interrupt's vector, the pc may be a physical address. */
static void settle_cpu_regs(struct kti_program *program, struct kti_regs *regs)
{
	uint64_t pc = regs->value[KTI_PPC_PC] | LINEAR_MAP, msr = regs->value[KTI_PPC_MSR];

	if (!(msr & (MSR_TRANSLATES_CODE | KTI_MSR_USER)) && msr & KTI_MSR_64_BIT &&
	    kti_code_place(program, pc).symbol)
		regs->value[KTI_PPC_PC] = pc;
}

static void read_general(struct kti_query *q, struct kti_object frame, unsigned first,
			 struct kti_regs *regs)
{
	struct kti_object saved = kti_member(q, frame, "gpr");

	for (unsigned i = first; i < GENERAL_REGS; i++)
		kti_regs_set(regs, i, kti_read(q, kti_element(q, saved, i), ""));
}

static struct kti_regs trap_regs(struct kti_query *q, struct kti_object frame)
{
	static const char *const members[] = { "link", "nip", "msr", "ctr", "xer", "ccr" };
	struct kti_regs regs = { 0 };

	read_general(q, frame, 0, &regs);
	for (unsigned i = 0; i < KTI_COUNT(members); i++)
		kti_regs_set(&regs, KTI_PPC_LR + i, kti_read(q, frame, members[i]));
	return regs;
}

/* The frame of _switch ends with a struct pt_regs. Where that is at ELFv1's offset, a task that has
 * never run may have no link to the next frame. */
static struct kti_error *switched_regs(struct kti_object task, struct kti_regs *regs)
{
	struct kti_query q = kti_query_of(task.program, NULL);
	uint64_t sp = kti_read(&q, task, "thread.ksp");
	struct kti_object frame = kti_struct_at(&q, "pt_regs", sp + REGS_AT);

	if (kti_read_at(&q, sp, WORD) != frame.address + kti_sizeof(&q, frame))
		frame.address = sp + OLD_REGS_AT;
	*regs = (struct kti_regs){ 0 };
	read_general(&q, frame, KTI_PPC_R14, regs);
	kti_regs_set(regs, KTI_PPC_SP, frame.address + kti_sizeof(&q, frame));
	kti_regs_set(regs, KTI_PPC_PC, kti_read(&q, frame, "nip"));
	return kti_take_error(&q);
}

static void user_state(struct kti_query *q, struct kti_object task, uint64_t stack_end,
		       struct kti_linux_user_state *state)
{
	struct kti_object frame = kti_struct_at(q, "pt_regs", 0);
	const uint64_t *value = state->regs.value;

	(void)task;
	frame.address = stack_end - kti_sizeof(q, frame);
	state->regs = trap_regs(q, frame);

	uint64_t trap = kti_read(q, frame, "trap") & ~(uint64_t)TRAP_FLAGS;

	state->call = trap == TRAP_SC || trap == TRAP_SCV ? (int32_t)value[0] : KTI_UNKNOWN;
	state->is_compat = !(value[KTI_PPC_MSR] & KTI_MSR_64_BIT);
	state->call_table = state->is_compat ? "compat_sys_call_table" : "sys_call_table";
	for (size_t i = 0; i < KTI_COUNT(state->arguments); i++)
		state->arguments[i] =
			i ? value[FIRST_ARGUMENT + i] : kti_read(q, frame, "orig_gpr3");
}

/* ---- Unwinding */

/* Before interrupts returned through restartable code, all of it ended with the vectors' handlers.
 */
static struct kti_span entry_code(struct kti_program *program)
{
	struct kti_span span = kti_linux_span(program, "_stext", "__end_soft_masked");

	return span.size ? span : kti_linux_span(program, "_stext", "__end_interrupts");
}

/* The struct pt_regs of the frame at `sp`, or 0 if that is not an interrupt's. A marker can outlive
 * its frame, so the saved r1 must also be the `caller` that the frame is linked to. */
static uint64_t find_trap_frame(struct kti_program *program, uint64_t sp, uint64_t caller)
{
	static const unsigned offsets[] = { REGS_AT, OLD_REGS_AT };

	for (size_t i = 0; i < KTI_COUNT(offsets); i++) {
		struct kti_query q = kti_query_of(program, NULL);
		uint64_t at = sp + offsets[i],
			 marker = kti_read_at(&q, at - MARKER_BELOW_REGS, WORD);
		bool is_found =
			(marker == MARKER || marker == OLD_MARKER) &&
			kti_read_at(&q, at + (uint64_t)KTI_PPC_SP * WORD, WORD) == caller &&
			caller - sp >= offsets[i] + kti_sizeof(&q, kti_struct_at(&q, "pt_regs", 0));

		if (kti_worked(&q) && is_found)
			return at;
	}
	return 0;
}

static void step_to(struct kti_unwinder *unwinder, uint64_t pc, uint64_t sp)
{
	unwinder->regs = (struct kti_regs){ 0 };
	kti_regs_set(&unwinder->regs, KTI_PPC_PC, pc);
	kti_regs_set(&unwinder->regs, KTI_PPC_SP, sp);
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
}

static struct kti_error *follow_chain(struct kti_unwinder *unwinder)
{
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	uint64_t sp = unwinder->regs.value[KTI_PPC_SP], caller = kti_read_at(&q, sp, WORD);
	uint64_t frame = find_trap_frame(q.program, sp, caller);

	if (frame) {
		struct kti_regs regs = trap_regs(&q, kti_struct_at(&q, "pt_regs", frame));

		KTI_TRY(kti_take_error(&q));
		unwinder->regs = regs;
		unwinder->is_exact = true;
		unwinder->step = is_user_mode(&regs) ? KTI_STEP_TO_USER : KTI_STEP_TO_CALLER;
		return NULL;
	}

	uint64_t pc = caller ? kti_read_at(&q, caller + KTI_PPC_LINK_SLOT, WORD) : 0;

	KTI_TRY(kti_take_error(&q));
	step_to(unwinder, pc, caller);
	return NULL;
}

static bool read_frame_state(const struct kti_unwinder *unwinder, const struct kti_symbol *function,
			     struct kti_ppc_frame *frame)
{
	struct kti_program *program = unwinder->program;
	size_t size = KTI_MIN(function->size ? function->size : LONGEST_FUNCTION, LONGEST_FUNCTION);
	uint8_t *bytes = kti_alloc(size, 1);
	struct kti_cursor code = { .at = bytes };

	kti_error_free(
		kti_memory_read(program->memory, function->address, bytes, size, &code.left));
	/* kallsyms has no sizes, and a tail call must not lead the search into other functions. */
	for (size_t step = LONGEST_FUNCTION, inside = 0; step; step /= 2) {
		if (kti_code_place(program, function->address + inside + step).symbol == function)
			inside += step;
		else
			code.left = KTI_MIN(code.left, inside + step);
	}

	bool is_known = kti_ppc64le_frame_at(
		code, unwinder->regs.value[KTI_PPC_PC] - function->address, frame);

	free(bytes);
	return is_known;
}

static struct kti_error *leave_interrupted(struct kti_unwinder *unwinder,
					   const struct kti_symbol *function)
{
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	uint64_t sp = unwinder->regs.value[KTI_PPC_SP], link = unwinder->regs.value[KTI_PPC_LR];
	struct kti_ppc_frame frame;

	if (!read_frame_state(unwinder, function, &frame)) {
		KTI_TRY(kti_cfi_step(unwinder));
		if (unwinder->step)
			return NULL;
		unwinder->doubt = kti_interrupted_doubt;
		return follow_chain(unwinder);
	}
	if (frame.is_made)
		sp = kti_read_at(&q, sp, WORD);
	/* Code may restore lr early and then call again, which leaves lr pointing into it. */
	if (frame.saved_link ||
	    (frame.is_made && kti_code_place(q.program, link - 1).symbol == function))
		link = kti_read_at(&q, sp + KTI_PPC_LINK_SLOT, WORD);
	KTI_TRY(kti_take_error(&q));
	step_to(unwinder, link, sp);
	return NULL;
}

/* A module's stub has no symbol and makes no frame. The call before lr proves that this is one. */
static void leave_stub(struct kti_unwinder *unwinder)
{
	const uint64_t *value = unwinder->regs.value;
	uint64_t stub;

	if (kti_follows_call(unwinder->program, value[KTI_PPC_LR], &stub) && stub &&
	    value[KTI_PPC_PC] - stub < STUB_SIZE)
		step_to(unwinder, value[KTI_PPC_LR], value[KTI_PPC_SP]);
}

/* r1 is still that of the interrupted code. */
static struct kti_error *leave_vector(struct kti_unwinder *unwinder)
{
	if (!kti_is_upper_half(&kti_arch_ppc64le, unwinder->regs.value[KTI_PPC_SP])) {
		unwinder->step = KTI_STEP_TO_USER;
		return NULL;
	}
	unwinder->doubt = KTI_LINUX_VECTOR_DOUBT;
	return follow_chain(unwinder);
}

static struct kti_error *unwind(struct kti_unwinder *unwinder)
{
	static const char *const first[] = { "start_kernel_thread",
					     "ret_from_kernel_*",
					     "ret_from_fork*",
					     "start_here_common",
					     "start_secondary_prolog",
					     "start_secondary_resume",
					     NULL };
	struct kti_program *program = unwinder->program;
	uint64_t address = kti_unwinder_address(unwinder);
	const struct kti_symbol *function = kti_code_place(program, address).symbol;

	if (function && kti_name_in(function->name, first)) {
		unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	}
	/* RTAS is entered with a frame, which it leaves alone. A panic ends there. */
	if (kti_ppc64le_is_in_firmware(&unwinder->regs))
		return follow_chain(unwinder);
	if (!unwinder->is_exact)
		return function ? follow_chain(unwinder) : NULL;
	if (function &&
	    kti_name_in(function->name, (const char *[]){ "exc_virt_*", "exc_real_*", NULL }))
		return leave_vector(unwinder);
	if (kti_span_has(kti_linux_unwinding(program)->entry_code, address))
		return kti_error(KTI_ENOTFOUND, "it was entering or leaving an exception");
	if (function)
		return leave_interrupted(unwinder, function);
	leave_stub(unwinder);
	return NULL;
}

/* ---- The machine */

static void irq_lines(struct kti_query *q, kti_linux_irq_lines *lines)
{
	static const struct {
		const char *name, *counter, *text;
	} known[] = {
		{ "LOC", "timer_irqs_event", "Local timer interrupts for timer event device" },
		{ "BCT", "broadcast_irqs_event",
		  "Broadcast timer interrupts for timer event device" },
		{ "LOC", "timer_irqs_others", "Local timer interrupts for others" },
		{ "SPU", "spurious_irqs", "Spurious interrupts" },
		{ "PMI", "pmu_irqs", "Performance monitoring interrupts" },
		{ "MCE", "mce_exceptions", "Machine check exceptions" },
		{ "NMI", "sreset_irqs", "System Reset interrupts" },
		{ "WDG", "soft_nmi_irqs", "Watchdog soft-NMI interrupts" },
		{ "DBL", "doorbell_irqs", "Doorbell interrupts" },
	};
	struct kti_object stat = kti_global(q, "irq_stat", "irq_cpustat_t");

	for (size_t i = 0; i < KTI_COUNT(known) && !q->error; i++)
		if (kti_has(stat, known[i].counter))
			*KTI_PUSH(q->arena, lines) =
				(struct kti_linux_irq_line){ known[i].name, known[i].text,
							     kti_member(q, stat, known[i].counter),
							     .is_per_cpu = true };
}

static void describe_cpu(struct kti_query *q, struct kti_system *system)
{
	const char *model =
		kti_read_text(q, kti_global(q, "cur_cpu_spec", "struct cpu_spec *"), "cpu_name");

	if (kti_survive(q, "the kind of CPU"))
		system->cpu_model = model;
}

const struct kti_linux_arch kti_linux_ppc64le = {
	.arch = &kti_arch_ppc64le,
	.map_memory = map_memory,
	.direct_map = direct_map,
	.direct_sizes = direct_sizes,
	.reveal_entry = reveal_entry,
	.cache_line = 128,
	.settle_cpu_regs = settle_cpu_regs,
	.switched_regs = switched_regs,
	.user_state = user_state,
	.is_user_mode = is_user_mode,
	.is_impossible = is_impossible,
	.entry_code = entry_code,
	.unwind = unwind,
	.irq_lines = irq_lines,
	.describe_cpu = describe_cpu,
};
