/* Unwinding by ORC, the tables that x86-64 Linux keeps in memory for itself and each module.
 * Unlike DWARF's, they cover the entry code, and so cross interrupts and exceptions. */
#include <string.h>

#include "inspect/debug/unwind/cfi.h"
#include "inspect/os/linux/arch/x86_64.h"

#define PAGE_BYTES 4096
#define WORD 8

enum base {
	BASE_UNDEFINED,
	BASE_CALLER_SP,
	BASE_AX,
	BASE_DX,
	BASE_DI,
	BASE_BP,
	BASE_SP,
	BASE_R10,
	BASE_R13,
	BASE_BP_INDIRECT,
	BASE_SP_INDIRECT,
};

/* The bases' numbers are macros, which no debug information has, and have been changed once. */
static const uint8_t numberings[][16] = {
	{ BASE_UNDEFINED, BASE_CALLER_SP, BASE_DX, BASE_DI, BASE_BP, BASE_SP, BASE_R10, BASE_R13,
	  BASE_BP_INDIRECT, BASE_SP_INDIRECT },
	{ BASE_UNDEFINED, BASE_AX, BASE_DX, BASE_SP, BASE_BP, BASE_DI, BASE_R10, BASE_R13,
	  BASE_CALLER_SP, BASE_SP_INDIRECT, BASE_BP_INDIRECT },
};

enum frame_type {
	TYPE_UNDEFINED,
	TYPE_OUTERMOST,
	TYPE_CALL,
	TYPE_REGS,
	TYPE_IRET_REGS,
};

struct table {
	uint64_t addresses; /* each is 32 bits, and relative to itself */
	uint64_t entries;
	uint64_t count;
	struct kti_span reach; /* where its code lies; empty if that is not known */
};

struct entry {
	uint64_t type, sp_base, sp_offset, bp_base, bp_offset;
	bool is_exact; /* the caller's pc is no return address */
};

static struct table table_of(struct kti_query *q, const struct kti_module *module)
{
	const struct kti_linux_unwinding *kernel = kti_linux_unwinding(q->program);

	if (!module->name)
		return (struct table){ kernel->orc_addresses.start, kernel->orc_entries,
				       kernel->orc_addresses.size / 4, kernel->image };

	struct kti_object loaded = kti_struct_at(q, "module", module->address);

	return (struct table){ kti_read(q, loaded, "arch.orc_unwind_ip"),
			       kti_read(q, loaded, "arch.orc_unwind"),
			       kti_read(q, loaded, "arch.num_orcs"),
			       { 0 } };
}

static void fail_as_damaged(struct kti_query *q, uint64_t address)
{
	kti_raise(q, KTI_ECORRUPT, "the ORC unwind tables are damaged at 0x%" PRIx64, address);
}

/* How many entries start at or before the address. Each start that is read has to lie between those
 * read before it, and outside the index itself, into which a page of zeros would point. */
static uint64_t search(struct kti_query *q, struct table table, uint64_t address)
{
	uint64_t low = 0, high = table.count, least = table.reach.start,
		 most = table.reach.start + table.reach.size - 1;

	while (low < high && !q->error) {
		uint64_t middle = low + (high - low) / 2, at = table.addresses + 4 * middle,
			 start = at + kti_sign_extend(kti_read_at(q, at, 4), 32);

		if (start < least || start > most || start - table.addresses < 4 * table.count)
			fail_as_damaged(q, at);
		if (start <= address) {
			low = middle + 1;
			least = start;
		} else {
			high = middle;
			most = start;
		}
	}
	return low;
}

/* An entry of zeros is a valid one, but no page of a table is one byte over and over. */
static void check_page(struct kti_query *q, uint64_t address)
{
	uint8_t page[PAGE_BYTES];
	uint64_t start = address - address % sizeof(page);

	if (!q->error &&
	    kti_check(q, kti_memory_read(q->program->memory, start, page, sizeof(page), NULL)) &&
	    !memcmp(page, page + 1, sizeof(page) - 1))
		fail_as_damaged(q, start);
}

/* The entry's address is 0 if the table has none for that code. */
static struct kti_object find_entry(struct kti_query *q, const struct kti_module *module,
				    uint64_t address)
{
	struct table table = table_of(q, module);
	uint64_t index = search(q, table, address);
	struct kti_object raw = kti_struct_at(q, "orc_entry", 0);
	uint64_t size = kti_sizeof(q, raw);

	if (index && !q->error) {
		raw.address = table.entries + (index - 1) * size;
		check_page(q, raw.address);
		check_page(q, raw.address + size - 1);
	}
	return raw;
}

/* At a function's first instruction the base is the stack pointer, which tells the numbering. */
static const uint8_t *find_numbering(struct kti_query *q)
{
	const struct kti_symbol *function = kti_program_symbol(q->program, "schedule");
	struct kti_object raw =
		find_entry(q, &q->program->kernel, function ? function->address : 0);
	uint64_t number = kti_read(q, raw, "sp_reg") % KTI_COUNT(*numberings);

	for (size_t i = 0; i < KTI_COUNT(numberings); i++)
		if (numberings[i][number] == BASE_SP)
			return numberings[i];
	kti_raise(q, KTI_ENOTFOUND, "the kernel's ORC tables are of an unknown form");
	return *numberings;
}

static struct entry read_entry(struct kti_query *q, struct kti_object raw)
{
	const uint8_t *bases = find_numbering(q);
	struct entry entry = {
		.type = kti_read(q, raw, "type"),
		.sp_base = bases[kti_read(q, raw, "sp_reg") % KTI_COUNT(*numberings)],
		.sp_offset = kti_read(q, raw, "sp_offset"),
		.bp_base = bases[kti_read(q, raw, "bp_reg") % KTI_COUNT(*numberings)],
		.bp_offset = kti_read(q, raw, "bp_offset"),
	};

	/* Until the `end` flag, which the first tables lack, became a type, types began at
	 * TYPE_CALL. */
	if (kti_has(raw, "end") || !kti_has(raw, "signal"))
		entry.type = entry.sp_base ? entry.type + TYPE_CALL
			     : kti_has(raw, "end") && kti_read(q, raw, "end") ? TYPE_OUTERMOST
									      : TYPE_UNDEFINED;
	entry.is_exact =
		kti_has(raw, "signal") ? kti_read(q, raw, "signal") : entry.type != TYPE_CALL;
	return entry;
}

static uint64_t caller_sp(struct kti_query *q, const struct kti_unwinder *unwinder,
			  const struct entry *entry)
{
	static const enum kti_x86_reg regs[] = {
		[BASE_AX] = KTI_RAX,  [BASE_DX] = KTI_RDX,          [BASE_DI] = KTI_RDI,
		[BASE_BP] = KTI_RBP,  [BASE_SP] = KTI_RSP,          [BASE_R10] = KTI_R10,
		[BASE_R13] = KTI_R13, [BASE_BP_INDIRECT] = KTI_RBP, [BASE_SP_INDIRECT] = KTI_RSP,
	};

	if (entry->sp_base < BASE_AX || !kti_regs_has(&unwinder->regs, regs[entry->sp_base])) {
		kti_raise(q, KTI_ENOTFOUND, "ORC needs a register that was not saved");
		return 0;
	}

	uint64_t base = unwinder->regs.value[regs[entry->sp_base]];

	if (entry->sp_base == BASE_BP_INDIRECT)
		return kti_read_at(q, base + entry->sp_offset, WORD);
	return (entry->sp_base == BASE_SP_INDIRECT ? kti_read_at(q, base, WORD) : base) +
	       entry->sp_offset;
}

static struct kti_error *apply(struct kti_unwinder *unwinder, const struct entry *entry)
{
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	struct kti_regs caller = unwinder->regs;
	uint64_t sp = caller_sp(&q, unwinder, entry), bp = caller.value[KTI_RBP];

	caller.known &= 1 << KTI_RBP;
	if (entry->type == TYPE_CALL) {
		kti_regs_set(&caller, KTI_RIP, kti_read_at(&q, sp - WORD, WORD));
		kti_regs_set(&caller, KTI_RSP, sp);
	} else {
		kti_linux_trap_regs(&q, sp, entry->type == TYPE_IRET_REGS, &caller);
	}
	if (entry->bp_base == BASE_CALLER_SP || entry->bp_base == BASE_BP) {
		uint64_t base = entry->bp_base == BASE_BP ? bp : sp;

		kti_regs_set(&caller, KTI_RBP, kti_read_at(&q, base + entry->bp_offset, WORD));
	}
	if (!q.error)
		kti_linux_x86_step(unwinder, &caller, entry->is_exact);
	return kti_take_error(&q);
}

/* The tables go by address alone, so they serve where symbols are missing. */
static const struct kti_module *owner_of(struct kti_program *program, uint64_t address)
{
	const struct kti_linux_unwinding *kernel = kti_linux_unwinding(program);

	if (kti_span_has(kernel->text, address) || kti_span_has(kernel->init_text, address))
		return &program->kernel;

	struct kti_place place = kti_code_place(program, address);

	return place.module && (place.module->name || place.symbol) ? place.module : NULL;
}

/* Leaves *found NULL if the tables do not cover the address. */
static struct kti_error *look_up(struct kti_program *program, uint64_t address,
				 struct entry **found)
{
	const struct kti_module *module = owner_of(program, address);
	uint64_t original = module ? address : kti_linux_original_code(program, address);
	struct kti_query q = kti_query_of(program, NULL);

	if (!original)
		return NULL;

	struct kti_object raw = find_entry(&q, module ? module : &program->kernel, original);

	if (!raw.address)
		return kti_take_error(&q);

	struct entry entry = read_entry(&q, raw);

	KTI_TRY(kti_take_error(&q));
	*found = KTI_NEW(&program->arena, struct entry);
	**found = entry;
	kti_map_add(&kti_linux_unwinding(program)->orc_cache, NULL, address, *found);
	return NULL;
}

/* A few functions are left out of ORC, among them the one in which kdump saves the crashed CPU's
 * registers. */
static struct kti_error *unwind_without_orc(struct kti_unwinder *unwinder)
{
	const struct kti_symbol *function =
		kti_code_place(unwinder->program, kti_unwinder_address(unwinder)).symbol;

	if (!function)
		return NULL;
	/* With a crash kernel loaded, __crash_kexec never returns. */
	KTI_TRY(kti_step_by_prologue(unwinder, function, !strcmp(function->name, "__crash_kexec")));
	if (!unwinder->step)
		KTI_TRY(kti_cfi_step(unwinder));
	return unwinder->step
		       ? NULL
		       : kti_error(KTI_ENOTFOUND,
				   "the kernel has no unwind information for this part of %s",
				   function->name);
}

struct kti_error *kti_linux_unwind_orc(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	uint64_t address = kti_unwinder_address(unwinder);
	struct entry *entry = kti_map_get(&kti_linux_unwinding(program)->orc_cache, NULL, address);

	if (!entry)
		KTI_TRY(look_up(program, address, &entry));
	/* BPF's compiler keeps frame pointers in any kernel. */
	if (!entry)
		return !owner_of(program, address) && kti_linux_generated_code(program, address)
			       ? kti_step_by_frame_pointer(unwinder)
			       : NULL;
	if (entry->type == TYPE_UNDEFINED || entry->type > TYPE_IRET_REGS)
		return unwind_without_orc(unwinder);
	if (entry->type != TYPE_OUTERMOST)
		return apply(unwinder, entry);
	unwinder->step = KTI_STEP_OUTERMOST;
	return NULL;
}
