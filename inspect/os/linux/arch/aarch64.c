/* arm64 Linux always keeps frame pointers: x29 points to a record of the caller's x29 and the
 * return address. An exception's entry code makes such a record within its struct pt_regs. */
#include <string.h>

#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/unwind/unwind.h"

#define WORD 8
#define MODE_BITS 0xf /* 0 at EL0 */
#define MODE_32_BIT 0x10
#define PSTATE_BITS 48 /* the rest is reserved, and 0 */
#define SAVED_REGS 31
#define COMPAT_SP 13
#define VECTOR_SIZE 0x80
#define VECTORS_SIZE 0x800
#define USER_VECTORS 0x400 /* the offset of those for exceptions from EL0 */
#define PTE_VALID 0x1
#define PTE_OF_USER 0x0020000000000800 /* nG and PXN */

/* Before 5.4, a kernel with 64 KiB pages could give its processes 52 bits and itself 48. Its own
 * top table then has 1,024 entries too, of which it uses the last 64. VMCOREINFO does not say so.
 */
static void try_wide_root(struct kti_paging *paging, uint64_t address)
{
	struct kti_paging wide;

	kti_paging_init(&wide, paging->physical, paging->root, kti_aarch64_mmu(16, 52));
	if (!kti_paging_shows_root(paging, address) && kti_paging_shows_root(&wide, address))
		kti_paging_init(paging, paging->physical, paging->root, wide.mmu);
}

static struct kti_error *map_memory(struct kti_linux *kernel)
{
	struct kti_query q = kti_query_of(&kernel->target.program, NULL);
	uint64_t root = kti_vmcoreinfo_symbol(&q, "swapper_pg_dir") -
			kti_vmcoreinfo_layout(&q, "NUMBER", "kimage_voffset");
	uint64_t bits = kti_vmcoreinfo_layout(&q, "NUMBER", "VA_BITS"), unused = 0, mask;
	unsigned page_bits = (unsigned)__builtin_ctzll(kernel->page_size);

	/* The CPU may have fewer bits than the kernel was built for. With 64 KiB pages, the top
	 * table is laid out for all of them even so. */
	if (page_bits != 16 &&
	    kti_vmcoreinfo_number(kernel->info, "NUMBER(TCR_EL1_T1SZ)", 0, &unused) && unused)
		bits = 64 - unused;
	if (bits < 36 || bits > 52 || (page_bits != 12 && page_bits != 14 && page_bits != 16))
		kti_fail(&q.error,
			 kti_error(KTI_ECORRUPT, "VMCOREINFO's VA_BITS or PAGESIZE is corrupt"));
	KTI_TRY(q.error);
	kti_paging_init(&kernel->paging, kernel->core->physical, root,
			kti_aarch64_mmu(page_bits, (unsigned)bits));
	if (page_bits == 16 && bits == 48)
		try_wide_root(&kernel->paging, kti_vmcoreinfo_symbol(&q, "swapper_pg_dir"));
	/* A signed return address has its signature in the bits that are otherwise all ones. */
	kernel->target.program.code_bits = UINT64_MAX << bits;
	if (kti_vmcoreinfo_number(kernel->info, "NUMBER(KERNELPACMASK)", 0, &mask))
		kernel->target.program.code_bits = mask;
	return NULL;
}

/* The direct map has one half of the kernel's addresses and the image is in the other: the lower
 * until 5.4, and then the upper. From then until 5.10, a kernel for 52 bits on a CPU with 48 did
 * not allow for that in PHYS_OFFSET. */
static uint64_t direct_map(struct kti_query *q)
{
	const struct kti_paging *paging = &kti_linux_of(q->program)->paging;
	uint64_t bits = kti_vmcoreinfo_layout(q, "NUMBER", "VA_BITS"),
		 offset = kti_vmcoreinfo_layout(q, "NUMBER", "PHYS_OFFSET");

	if (!(kti_vmcoreinfo_symbol(q, "_stext") >> (bits - 1) % 64 & 1))
		bits--;
	else if (bits == 52 && paging->mmu.page_bits == 16 &&
		 kti_paging_shows_root(paging, (UINT64_MAX << 48) - offset + paging->root))
		bits = 48;
	return (UINT64_MAX << bits % 64) - offset;
}

static struct kti_error *switched_regs(struct kti_object task, struct kti_regs *regs)
{
	static const char *const members[] = { "x19", "x20", "x21", "x22", "x23", "x24",
					       "x25", "x26", "x27", "x28", "fp" };
	struct kti_query q = kti_query_of(task.program, NULL);
	struct kti_object context = kti_member(&q, task, "thread.cpu_context");

	*regs = (struct kti_regs){ 0 };
	for (unsigned i = 0; i < KTI_COUNT(members); i++)
		kti_regs_set(regs, KTI_X19 + i, kti_read(&q, context, members[i]));
	kti_regs_set(regs, KTI_ARM64_SP, kti_read(&q, context, "sp"));
	kti_regs_set(regs, KTI_ARM64_PC, kti_read(&q, context, "pc") | task.program->code_bits);
	return kti_take_error(&q);
}

static bool is_user_mode(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PSTATE) &&
	       (!(regs->value[KTI_PSTATE] & MODE_BITS) || regs->value[KTI_PSTATE] & MODE_32_BIT);
}

static bool is_impossible(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PSTATE) && regs->value[KTI_PSTATE] >> PSTATE_BITS;
}

/* The bit that marks a hidden page has moved. But every user page has these two, and no form of
 * swap entry has both. */
static uint64_t reveal_entry(uint64_t entry)
{
	return (entry & PTE_OF_USER) == PTE_OF_USER ? entry | PTE_VALID : entry;
}

static struct kti_regs trap_regs(struct kti_query *q, struct kti_object frame)
{
	struct kti_regs regs = { 0 };
	struct kti_object saved = kti_member(q, frame, "regs");

	for (unsigned i = 0; i < SAVED_REGS; i++)
		kti_regs_set(&regs, i, kti_read(q, kti_element(q, saved, i), ""));
	kti_regs_set(&regs, KTI_ARM64_SP, kti_read(q, frame, "sp"));
	kti_regs_set(&regs, KTI_ARM64_PC, kti_read(q, frame, "pc"));
	kti_regs_set(&regs, KTI_PSTATE, kti_read(q, frame, "pstate"));
	return regs;
}

static void user_state(struct kti_query *q, struct kti_object task, uint64_t stack_end,
		       struct kti_linux_user_state *state)
{
	struct kti_object frame = kti_struct_at(q, "pt_regs", 0);

	(void)task;
	frame.address = stack_end - kti_sizeof(q, frame);
	state->regs = trap_regs(q, frame);
	state->call = (int32_t)kti_read(q, frame, "syscallno");
	state->is_compat = state->regs.value[KTI_PSTATE] & MODE_32_BIT;
	state->call_table = state->is_compat ? "compat_sys_call_table" : "sys_call_table";
	if (state->is_compat)
		state->regs.value[KTI_ARM64_SP] = state->regs.value[COMPAT_SP];
	for (size_t i = 0; i < KTI_COUNT(state->arguments); i++)
		state->arguments[i] = i ? state->regs.value[i] : kti_read(q, frame, "orig_x0");
}

/* The registers of the struct pt_regs in which this frame record would lie. */
static struct kti_regs regs_around(struct kti_query *q, uint64_t record)
{
	struct kti_object frame = kti_struct_at(q, "pt_regs", 0);

	frame.address = record - kti_member(q, frame, "stackframe").address;
	return trap_regs(q, frame);
}

/* An exception's record is either empty or a copy of the interrupted x29 and pc. A kernel thread's
 * first frame has an empty one too, with no pc beside it. */
static void cross_exception(struct kti_query *q, struct kti_unwinder *unwinder, uint64_t fp,
			    uint64_t pc)
{
	struct kti_regs regs = regs_around(q, unwinder->regs.value[KTI_X29]);
	bool is_empty = !fp && !pc;

	if (q->error ||
	    (!is_empty && (fp != regs.value[KTI_X29] || pc != regs.value[KTI_ARM64_PC])))
		return;
	if (is_user_mode(&regs) && !regs.value[KTI_ARM64_PC])
		kti_linux_end_at_zeros(unwinder);
	else
		unwinder->step = is_user_mode(&regs) ? KTI_STEP_TO_USER : KTI_STEP_TO_CALLER;
	unwinder->regs = regs;
	unwinder->is_exact = true;
}

/* Until a function has made its record, and again once it has dropped it, its caller is only in
 * x30. After any call of its own, x30 points into the function itself. */
static bool is_frameless(struct kti_unwinder *unwinder, uint64_t recorded)
{
	struct kti_program *program = unwinder->program;
	uint64_t link = unwinder->regs.value[KTI_X30] | program->code_bits;

	if (!unwinder->is_exact || !kti_regs_has(&unwinder->regs, KTI_X30))
		return false;
	if (kti_linux_is_hooked(unwinder, link, recorded))
		return true;

	const struct kti_symbol *there = kti_code_place(program, link - 1).symbol;

	return link != recorded && there &&
	       there != kti_code_place(program, unwinder->regs.value[KTI_ARM64_PC]).symbol &&
	       kti_follows_call(program, link, &(uint64_t){ 0 });
}

static struct kti_error *follow_record(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	struct kti_regs *regs = &unwinder->regs;
	struct kti_query q = kti_query_of(program, NULL);
	uint64_t record = regs->value[KTI_X29];
	uint64_t fp = record ? kti_read_at(&q, record, WORD) : 0,
		 pc = record ? kti_read_at(&q, record + WORD, WORD) : 0;
	bool in_entry = kti_span_has(kti_linux_unwinding(program)->entry_code,
				     kti_unwinder_address(unwinder));

	if (in_entry && unwinder->is_exact)
		kti_raise(&q, KTI_ENOTFOUND, "it was entering or leaving an exception");
	if (in_entry && record)
		cross_exception(&q, unwinder, fp, pc);
	if (q.error || unwinder->step)
		return kti_take_error(&q);
	if (is_frameless(unwinder, pc | program->code_bits)) {
		fp = record;
		pc = regs->value[KTI_X30];
	}
	if (!pc) {
		kti_linux_end_at_zeros(unwinder);
		return NULL;
	}
	*regs = (struct kti_regs){ 0 };
	kti_regs_set(regs, KTI_X29, fp);
	kti_regs_set(regs, KTI_ARM64_PC, pc | program->code_bits);
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
	return NULL;
}

/* With KPTI, user mode enters through a copy of the vectors that has no symbol. */
static bool is_at_entry_trampoline(const struct kti_unwinder *unwinder)
{
	const uint64_t *value = unwinder->regs.value;
	uint64_t pc = value[KTI_ARM64_PC];

	return unwinder->is_exact && !(pc % VECTOR_SIZE) && pc % VECTORS_SIZE >= USER_VECTORS &&
	       kti_is_upper_half(unwinder->program->arch, pc) &&
	       !kti_is_upper_half(unwinder->program->arch, value[KTI_X29]) &&
	       !kti_code_place(unwinder->program, pc).symbol;
}

/* At a vector, x29 is still that of the interrupted code. */
static struct kti_error *unwind(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	const struct kti_symbol *vectors =
		unwinder->is_exact ? kti_program_symbol(program, "vectors") : NULL;
	uint64_t offset =
		vectors ? unwinder->regs.value[KTI_ARM64_PC] - vectors->address : VECTORS_SIZE;

	if (offset < USER_VECTORS) {
		unwinder->doubt = KTI_LINUX_VECTOR_DOUBT;
		unwinder->is_exact = false;
		unwinder->regs.value[KTI_ARM64_PC] = 0; /* not known, but not in entry code */
	} else if (offset < VECTORS_SIZE || is_at_entry_trampoline(unwinder)) {
		unwinder->step = KTI_STEP_TO_USER;
		return NULL;
	}
	return follow_record(unwinder);
}

/* A wrong offset for the frame record does no harm: it is used only where it repeats x29 and pc. */
static const char *bare_layout(struct kti_program *program, const char *tag)
{
	(void)program;
	return strcmp(tag, "pt_regs") ? NULL : "regs[31] sp pc pstate others[4] stackframe[2]";
}

const struct kti_linux_arch kti_linux_aarch64 = {
	.arch = &kti_arch_aarch64,
	.map_memory = map_memory,
	.direct_map = direct_map,
	.has_wide_kaslr = true,
	.switched_regs = switched_regs,
	.reveal_entry = reveal_entry,
	.user_state = user_state,
	.is_user_mode = is_user_mode,
	.is_impossible = is_impossible,
	.unwind = unwind,
	.bare_layout = bare_layout,
	.references = kti_linux_aarch64_references,
	.irq_lines = kti_linux_aarch64_irq_lines,
};
