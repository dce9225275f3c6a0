#include "inspect/model/identity.h"

#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/model/explorer.h"

#define MAX_FRAME_SIZE (1 << 16)
#define LEAST_POINTER \
	4096 /* a smaller value is taken for a number, even if there is memory at it */
#define MAX_VARIABLE_SIZE (1 << 25) /* a wider gap lies between two parts of the image */

static const struct kti_symbol *unsized_before(const struct kti_symtab *symtab, uint64_t address)
{
	const struct kti_symbol *best = NULL;
	uint64_t next = UINT64_MAX;

	KTI_EACH(symbol, &symtab->symbols) {
		if (symbol->address > address)
			next = KTI_MIN(next, symbol->address);
		else if (!best || symbol->address > best->address)
			best = symbol;
	}
	return best && best->kind == KTI_SYMBOL_OBJECT && !best->size &&
			       next - best->address < MAX_VARIABLE_SIZE
		       ? best
		       : NULL;
}

/* kallsyms has no sizes, so the symbol before an address holds it only if its type says so. If
 * there is no type it is returned with a size of 0, as a mere landmark. */
static struct kti_symbol symbol_near(struct kti_query *q, struct kti_module *module,
				     uint64_t address)
{
	const struct kti_symbol *symbol = kti_symtab_at(&module->symtab, &module->arena, address);

	if (!symbol)
		symbol = unsized_before(&module->symtab, address);
	if (!symbol)
		return (struct kti_symbol){ 0 };

	struct kti_symbol sized = *symbol;

	if (sized.size || sized.is_code)
		return sized;

	struct kti_object object = kti_object_of_symbol(q, (struct kti_place){ module, symbol, 0 });

	sized.size = object.type == &kti_void ? 0 : kti_sizeof(q, object);
	kti_worked(q);
	return sized.size && address - sized.address >= sized.size ? (struct kti_symbol){ 0 }
								   : sized;
}

static bool holds(struct kti_symbol symbol, uint64_t address)
{
	return symbol.name && (symbol.size || symbol.is_code || symbol.address == address);
}

static void find_symbol(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	struct kti_program *program = q->program;
	struct kti_place place;

	if (kti_is_freed(kti_target_of(q), address)) {
		kti_add_fact(q, facts, "freed", NULL, (struct kti_span){ 0 },
			     "a part of the kernel's image that was freed after boot");
		return;
	}
	if (!kti_check(q, kti_program_place(program, address, &place)))
		return;

	struct kti_symbol symbol =
		symbol_near(q, place.module ? place.module : &program->kernel, address);
	struct kti_span extent = { symbol.address, symbol.size };

	/* Per-CPU symbols are not where their variables are. */
	if (kti_span_has(program->kernel.percpu, symbol.address) && !place.module)
		return;
	if (holds(symbol, address))
		kti_add_fact(q, facts, "symbol", symbol.name, extent, "%s", symbol.name);
	else if (symbol.name)
		kti_add_fact(q, facts, "after", symbol.name, extent, "%s, whose size is not known",
			     symbol.name);
	if (place.module && place.module->name)
		KTI_EACH(span, &place.module->spans)
			if (kti_span_has(*span, address))
				kti_add_fact(q, facts, "module", place.module->name, *span, "%s",
					     place.module->name);
}

/* Look in one CPU's copy of a module's per-CPU variables, which lies `shift` from their symbols. */
static void find_copy(struct kti_query *q, struct kti_module *module, unsigned cpu, uint64_t shift,
		      uint64_t address, kti_facts *facts)
{
	if (!kti_span_has(module->percpu, address - shift))
		return;
	if (module->name &&
	    module->spans.count) /* Placing an address loads the module's symbols. */
		kti_check(q, kti_program_place(q->program, module->spans.items->start,
					       &(struct kti_place){ 0 }));
	if (!kti_survive(q, "the per-CPU variables"))
		return;

	struct kti_symbol symbol = symbol_near(q, module, address - shift);

	if (!holds(symbol, address - shift))
		symbol = (struct kti_symbol){ .address = module->percpu.start,
					      .size = module->percpu.size };
	kti_add_fact(q, facts, "percpu", symbol.name,
		     (struct kti_span){ symbol.address + shift, symbol.size },
		     "CPU %u's copy of %s", cpu,
		     symbol.name ? symbol.name : "the per-CPU variables");
}

static void find_percpu(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	struct kti_program *program = q->program;
	kti_cpus cpus = { 0 };

	KTI_OFFER(kti_target_of(q), explorer)->cpus(q, &cpus);
	kti_report_damage(q->report, kti_take_error(q));
	kti_report_damage(q->report, kti_program_list_modules(program));
	KTI_EACH(cpu, &cpus) {
		uint64_t shift = kti_per_cpu(q, kti_object_at(program, &kti_void, 0), *cpu).address;

		if (!kti_survive(q, "the per-CPU variables"))
			continue;
		find_copy(q, &program->kernel, *cpu, shift, address, facts);
		KTI_EACH(module, &program->modules)
			find_copy(q, module, *cpu, shift, address, facts);
	}
}

/* Every address gets this fact, so there is always an answer. */
static void find_memory(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	struct kti_paging *paging = kti_paging_of(kti_target_of(q));
	struct kti_error *err = kti_memory_read(q->program->memory, address, &(char){ 0 }, 1, NULL);
	const char *kind = !err ? "memory" : err->code == KTI_EUNMAPPED ? "unmapped" : "absent";
	const char *text = "it can be read";
	struct kti_page_walk walk;

	if (kti_error_is(err, KTI_EINTERRUPTED)) {
		kti_check(q, err);
		return;
	}
	if (paging && !kti_paging_is_kernels(paging, address) && kti_error_is(err, KTI_EUNMAPPED))
		err = kti_error_wrap(err,
				     "in the kernel's page tables, which have no process's memory");
	if (err)
		text = kti_error_to_text(q->arena, err);
	else if (paging && kti_succeeded(kti_paging_walk(paging, address, &walk)))
		text = kti_arena_format(q->arena, "at physical address 0x%" PRIx64, walk.physical);
	kti_add_fact(q, facts, kind, NULL, (struct kti_span){ 0 }, "%s", text);
}

static uint64_t untag(struct kti_target *target, uint64_t pointer)
{
	const struct kti_explorer *explorer = KTI_OFFER(target, explorer);

	return explorer && explorer->untag ? explorer->untag(target, pointer) : pointer;
}

static uint64_t as_translated(struct kti_target *target, uint64_t value)
{
	return kti_paging_of(target) ? kti_paging_untag(kti_paging_of(target), value) : value;
}

static void ask_subjects(struct kti_query *q, uint64_t pointer, uint64_t address, kti_facts *facts)
{
	if (KTI_OFFER(kti_target_of(q), explorer))
		find_percpu(q, address, facts);
	KTI_EACH_SUBJECT(subject, kti_target_of(q), whatis) {
		(*subject)->whatis(q, pointer, facts);
		kti_report_damage(q->report, kti_take_error(q));
	}
}

uint64_t kti_find_facts(struct kti_query *q, uint64_t pointer, kti_facts *facts)
{
	pointer = as_translated(kti_target_of(q), pointer);

	uint64_t address = untag(kti_target_of(q), pointer);

	find_symbol(q, address, facts);
	kti_report_damage(q->report, kti_take_error(q));
	ask_subjects(q, pointer, address, facts);
	find_memory(q, address, facts);
	return address;
}

const char *kti_state_name(enum kti_object_state state)
{
	return state == KTI_OBJECT_FREE        ? "free"
	       : state == KTI_OBJECT_ALLOCATED ? "allocated"
					       : NULL;
}

static const struct kti_fact *fact_of_kind(const kti_facts *facts, const char *kind)
{
	KTI_EACH(fact, facts)
		if (!strcmp(fact->kind, kind))
			return fact;
	return NULL;
}

static const struct kti_fact *most_telling(const kti_facts *facts)
{
	static const char *const kinds[] = { "symbol", "percpu",  "thread", "stack", "stale",
					     "freed",  "redzone", "live",   "slab",  "poison",
					     "after",  "module",  "vmalloc" };
	const struct kti_fact *fact = NULL;

	for (size_t i = 0; i < KTI_COUNT(kinds) && !fact; i++)
		fact = fact_of_kind(facts, kinds[i]);
	return fact;
}

static const char *describe(const struct kti_identity *identity, const struct kti_fact *module,
			    struct kti_arena *arena)
{
	const struct kti_fact *fact = &identity->fact;
	const char *offset =
		!identity->offset
			? ""
			: kti_arena_format(arena, "%c0x%" PRIx64, identity->offset < 0 ? '-' : '+',
					   identity->offset < 0 ? 0 - (uint64_t)identity->offset
								: (uint64_t)identity->offset);

	if (!strcmp(fact->kind, "symbol") || !strcmp(fact->kind, "after"))
		return kti_arena_format(
			arena, "%s%s%s%s", strcmp(fact->kind, "after") ? "" : "in or after ",
			kti_demangle(fact->name, arena), offset,
			module ? kti_arena_format(arena, " [%s]", module->name) : "");
	return kti_arena_format(arena, "%s%s%s%s",
				!strcmp(fact->kind, "module") ? "the module " : "", fact->text,
				*offset ? " " : "", offset);
}

struct kti_identity kti_identify(struct kti_target *target, uint64_t value, struct kti_arena *arena)
{
	struct kti_report unheard = { 0 };
	struct kti_query q = { .program = &target->program, .arena = arena, .report = &unheard };
	struct kti_identity identity = { 0 };
	kti_facts facts = { 0 };

	if (value < LEAST_POINTER || !target->program.memory)
		return identity;

	uint64_t pointer = as_translated(target, value), address = untag(target, pointer);

	find_symbol(&q, address, &facts);
	kti_worked(&q);
	if (!fact_of_kind(&facts, "symbol"))
		ask_subjects(&q, pointer, address, &facts);

	/* A saved return address may be signed. */
	uint64_t code = kti_strip_signature(q.program, value);

	if (!most_telling(&facts) && code != value && kti_code_place(q.program, code).symbol)
		find_symbol(&q, address = code, &facts);

	const struct kti_fact *fact = most_telling(&facts);

	/* Without types little has a name, and that is no damage. */
	kti_error_free(kti_end_asking(&q, q.program->types ? q.program->report : NULL));

	if (!fact)
		return identity;
	identity.fact = *fact;
	identity.offset = fact->span.start ? (int64_t)(address - fact->span.start) : 0;
	identity.text = describe(&identity, fact_of_kind(&facts, "module"), arena);
	return identity;
}

/* Where frame pointers do not give the stack pointer, the frame's record stands for it. */
static uint64_t bottom_of(const struct kti_arch *arch, const struct kti_activation *activation)
{
	const struct kti_regs *regs = &activation->state.regs;
	unsigned reg = kti_regs_has(regs, arch->sp) ? arch->sp : arch->fp;

	return kti_regs_has(regs, reg) ? regs->value[reg] : 0;
}

/* A caller that is far away, or beyond a guard page, has another stack. */
struct kti_cursor kti_frame_bytes(struct kti_program *program, const struct kti_frame *frame,
				  struct kti_arena *arena, uint64_t *start)
{
	if (frame->inlined || !frame->activation || !frame->activation->caller)
		return (struct kti_cursor){ 0 };
	*start = bottom_of(program->arch, frame->activation);

	uint64_t size = bottom_of(program->arch, frame->activation->caller) - *start;
	struct kti_query q = kti_query_of(program, arena);
	struct kti_cursor bytes =
		kti_read_bytes(&q, *start, *start && size <= MAX_FRAME_SIZE ? size : 0);

	return kti_worked(&q) ? bytes : (struct kti_cursor){ 0 };
}
