#include "inspect/command/command.h"
#include "inspect/kernel/explorer.h"

#define TEXT_COLUMN 10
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
static struct kti_symbol symbol_near(struct kti_program *program, struct kti_module *module,
				     uint64_t address)
{
	const struct kti_symbol *symbol = kti_symtab_at(&module->symtab, &program->arena, address);

	if (!symbol)
		symbol = unsized_before(&module->symtab, address);
	if (!symbol)
		return (struct kti_symbol){ 0 };

	struct kti_symbol sized = *symbol;
	struct kti_error *err = NULL;

	if (sized.size || sized.is_code)
		return sized;

	struct kti_object object =
		kti_object_of_symbol(program, (struct kti_place){ module, symbol, 0 }, &err);

	sized.size = object.type == &kti_void ? 0 : kti_sizeof(object, &err);
	kti_error_free(err);
	return sized.size && address - sized.address >= sized.size ? (struct kti_symbol){ 0 }
								   : sized;
}

static bool holds(struct kti_symbol symbol, uint64_t address)
{
	return symbol.name && (symbol.size || symbol.is_code || symbol.address == address);
}

static struct kti_error *find_symbol(struct kti_call *call, uint64_t address, kti_facts *facts)
{
	struct kti_arena *arena = &call->arena;
	struct kti_program *program = &call->target->program;
	struct kti_place place;

	if (kti_is_freed(call->target, address)) {
		kti_add_fact(arena, facts, "freed", NULL, (struct kti_span){ 0 },
			     "a part of the kernel's image that was freed after boot");
		return NULL;
	}
	KTI_TRY(kti_program_place(program, address, &place));

	struct kti_symbol symbol =
		symbol_near(program, place.module ? place.module : &program->kernel, address);
	struct kti_span extent = { symbol.address, symbol.size };

	/* Per-CPU symbols are not where their variables are. */
	if (kti_span_has(program->kernel.percpu, symbol.address) && !place.module)
		return NULL;
	if (holds(symbol, address))
		kti_add_fact(arena, facts, "symbol", symbol.name, extent, symbol.name);
	else if (symbol.name)
		kti_add_fact(arena, facts, "after", symbol.name, extent,
			     kti_arena_format(arena, "%s, whose size is not known", symbol.name));
	if (place.module && place.module->name)
		KTI_EACH(span, &place.module->spans)
			if (kti_span_has(*span, address))
				kti_add_fact(arena, facts, "module", place.module->name, *span,
					     place.module->name);
	return NULL;
}

static struct kti_error *find_copy(struct kti_call *call, struct kti_module *module, unsigned cpu,
				   uint64_t shift, uint64_t address, kti_facts *facts)
{
	struct kti_program *program = &call->target->program;
	struct kti_place place;

	if (!kti_span_has(module->percpu, address - shift))
		return NULL;
	if (module->name && module->spans.count) /* This loads its symbols. */
		KTI_TRY(kti_program_place(program, module->spans.items->start, &place));

	struct kti_symbol symbol = symbol_near(program, module, address - shift);

	if (!holds(symbol, address - shift))
		symbol = (struct kti_symbol){ .address = module->percpu.start,
					      .size = module->percpu.size };
	kti_add_fact(&call->arena, facts, "percpu", symbol.name,
		     (struct kti_span){ symbol.address + shift, symbol.size },
		     kti_arena_format(&call->arena, "CPU %u's copy of %s", cpu,
				      symbol.name ? symbol.name : "the per-CPU variables"));
	return NULL;
}

static struct kti_error *find_percpu(struct kti_call *call, uint64_t address, kti_facts *facts)
{
	struct kti_program *program = &call->target->program;
	kti_cpus cpus = { 0 };
	struct kti_error *err = call->target->ops->explorer->cpus(program, &call->arena, &cpus);

	kti_fail(&err, kti_program_list_modules(program));
	KTI_EACH(cpu, &cpus) {
		uint64_t shift = 0;
		struct kti_error *unknown = program->ops->percpu_offset(program, *cpu, &shift);

		kti_fail(&err, unknown);
		if (unknown)
			continue;
		kti_fail(&err, find_copy(call, &program->kernel, *cpu, shift, address, facts));
		KTI_EACH(module, &program->modules)
			kti_fail(&err, find_copy(call, module, *cpu, shift, address, facts));
	}
	return err;
}

/* Every address gets this fact, so there is always an answer. */
static struct kti_error *find_memory(struct kti_call *call, uint64_t address, kti_facts *facts)
{
	struct kti_paging *paging = kti_paging_of(call->target);
	struct kti_error *err =
		kti_memory_read(call->target->program.memory, address, &(char){ 0 }, 1, NULL);
	const char *kind = !err ? "memory" : err->code == KTI_EUNMAPPED ? "unmapped" : "absent";
	const char *text = "it can be read";
	struct kti_page_walk walk;

	if (kti_error_is(err, KTI_EINTERRUPTED))
		return err;
	if (paging && !kti_paging_is_kernels(paging, address) && kti_error_is(err, KTI_EUNMAPPED))
		err = kti_error_wrap(err,
				     "in the kernel's page tables, which have no process's memory");
	if (err)
		text = kti_error_to_text(&call->arena, err);
	else if (paging && kti_succeeded(kti_paging_walk(paging, address, &walk)))
		text = kti_arena_format(&call->arena, "at physical address 0x%" PRIx64,
					walk.physical);
	kti_add_fact(&call->arena, facts, kind, NULL, (struct kti_span){ 0 }, text);
	return NULL;
}

static struct kti_error *emit(struct kti_call *call, uint64_t address, const struct kti_fact *fact)
{
	struct kti_value *row = kti_row(&call->arena);
	bool has_start = fact->span.start || fact->span.size;

	kti_put(row, "address", KTI_ADDRESS, address);
	kti_put_text(row, "kind", fact->kind);
	kti_put_text(row, "name", fact->name);
	kti_put(row, "start", has_start ? KTI_ADDRESS : KTI_NULL, fact->span.start);
	kti_put(row, "offset", has_start ? KTI_UNSIGNED : KTI_NULL, address - fact->span.start);
	kti_put(row, "size", fact->span.size ? KTI_UNSIGNED : KTI_NULL, fact->span.size);
	kti_put_text(row, "text", fact->text);
	return kti_emit(call, row);
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_explorer *explorer = call->target->ops->explorer;
	kti_facts facts = { 0 };
	const char *text = "";
	struct kti_expr expr;
	uint64_t address;

	KTI_TRY(kti_take_expr(call, &expr));
	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_expr_address(&expr, text, &address));
	if (kti_paging_of(call->target))
		address = kti_paging_untag(kti_paging_of(call->target), address);

	uint64_t pointer = address;

	if (explorer && explorer->untag)
		address = explorer->untag(call->target, pointer);
	kti_report_damage(call->report, find_symbol(call, address, &facts));
	if (explorer) {
		kti_report_damage(call->report, find_percpu(call, address, &facts));
		kti_report_damage(call->report,
				  explorer->whatis(call->target, pointer, &call->arena, &facts));
	}
	KTI_TRY(find_memory(call, address, &facts));
	KTI_EACH(fact, &facts)
		KTI_TRY(emit(call, address, fact));
	return NULL;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (is_first) {
		kti_print_scalar(screen, KTI_HEADING, kti_get(row, "address"));
		kti_newline(screen);
	}
	kti_print(screen, KTI_NAME, "  %s", kti_get_text(row, "kind", ""));
	kti_tab(screen, 2 + TEXT_COLUMN);
	kti_print(screen, KTI_PLAIN, "%s", kti_get_text(row, "text", ""));
	if (kti_get(row, "start")->kind)
		kti_print(screen, KTI_FAINT, ": 0x%" PRIx64 "+0x%" PRIx64,
			  kti_get(row, "start")->number, kti_get(row, "offset")->number);
	if (kti_get(row, "size")->kind)
		kti_print(screen, KTI_FAINT, ", of %" PRIu64 " bytes",
			  kti_get(row, "size")->number);
	kti_newline(screen);
}

const struct kti_command kti_whatis_command = {
	.name = "whatis",
	.usage = "[--cpu N] ADDRESS",
	.summary = "what is at an address",
	.details =
		"It names each thing that holds the address: a symbol, a module, a CPU's variables, a\n"
		"thread's structure or stack, and on Linux a slab's object or an area of vmalloc's.\n"
		"With libkt's address sanitizer it tells whether that is live, freed or a red zone.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
