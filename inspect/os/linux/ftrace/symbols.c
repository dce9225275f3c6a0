#include "inspect/os/linux/ftrace/symbols.h"

#include <stdlib.h>

#include "inspect/os/linux/boot/boot.h"

/* How the kernel's build orders aliases, as far as an image's symbols can tell. */
static int compare(const void *left, const void *right)
{
	const struct kti_symbol *a = left, *b = right;
	int marks = (a->kind == KTI_SYMBOL_LABEL) - (b->kind == KTI_SYMBOL_LABEL);
	int underscores = KTI_COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));

	if (a->address != b->address)
		return KTI_COMPARE(a->address, b->address);
	return marks ? marks : underscores ? underscores : strcmp(a->name, b->name);
}

static void load(struct kti_ksyms *symbols)
{
	struct kti_program *program = symbols->program;
	struct kti_symtab *table = &symbols->table;

	symbols->is_loaded = true;
	symbols->named = kti_linux_span(program, "_stext", "_end");
	if (!program->kernel.image) {
		*table = program->kernel.symtab;
	} else if (!kti_succeeded(kti_linux_read_kallsyms(program, table))) {
		KTI_EACH(symbol, &program->kernel.symtab.symbols)
			if (symbol->kind != KTI_SYMBOL_ABSOLUTE)
				*KTI_PUSH(symbols->arena, &table->symbols) = *symbol;
		KTI_SORT(&table->symbols, compare);
	}
	symbols->names_data = kti_symtab_find(table, "init_task", &(size_t){ 0 });
}

/* A symbol reaches to the next one, whatever its own size. */
static bool find_in_kernel(struct kti_ksyms *symbols, struct kti_ksym *found)
{
	const struct kti_symbol *all = symbols->table.symbols.items;
	size_t next = KTI_COUNT_UP_TO(&symbols->table.symbols, found->asked), first = next - 1;

	if (!next || next == symbols->table.symbols.count ||
	    !(symbols->names_data ? kti_span_has(symbols->named, found->asked)
				  : all[first].is_code))
		return false;
	while (first && all[first - 1].address == all[first].address)
		first--;
	found->name = all[first].name;
	found->start = all[first].address;
	found->size = all[next].address - found->start;
	return true;
}

static uint64_t end_of_code(struct kti_program *program, const struct kti_module *module)
{
	struct kti_query q = kti_query_of(program, &program->arena);
	struct kti_object loaded = kti_struct_at(&q, "module", module->address);
	struct kti_span code = module->spans.items[0];

	if (kti_has(loaded, "core_layout"))
		code.size = kti_read(&q, loaded, "core_layout.text_size");
	kti_report_damage(program->report, q.error);
	return code.start + code.size;
}

static void find_in_module(struct kti_program *program, struct kti_ksym *found)
{
	struct kti_place place;

	kti_report_damage(program->report, kti_program_place(program, found->asked, &place));
	if (!place.module || !place.module->name)
		return;

	uint64_t end = end_of_code(program, place.module);

	KTI_EACH(symbol, &place.module->symtab.symbols) {
		if (symbol->address > found->asked) {
			end = KTI_MIN(end, symbol->address);
		} else if (symbol->address > found->start) {
			found->name = symbol->name;
			found->start = symbol->address;
		}
	}
	found->module = place.module->name;
	found->size = end - found->start;
}

const struct kti_ksym *kti_ksym_at(struct kti_ksyms *symbols, uint64_t address)
{
	struct kti_ksym *found =
		&symbols->cache[address * 0x9e3779b97f4a7c15 >> (64 - KTI_KSYM_CACHE_BITS)];

	if (found->asked == address)
		return found;
	if (!symbols->is_loaded)
		load(symbols);
	*found = (struct kti_ksym){ .asked = address };
	if (!find_in_kernel(symbols, found))
		find_in_module(symbols->program, found);
	return found;
}

void kti_ksym_put(struct kti_ksyms *symbols, struct kti_buffer *out, uint64_t address,
		  bool with_offset, unsigned ahead)
{
	const struct kti_ksym *symbol = kti_ksym_at(symbols, address - ahead);

	if (!symbol->name) {
		kti_buffer_text(out, "0x");
		kti_buffer_number(out, address, 16, 0, 0);
		return;
	}
	kti_buffer_text(out, symbol->name);
	if (with_offset) {
		kti_buffer_text(out, "+0x");
		kti_buffer_number(out, address - symbol->start, 16, 0, 0);
		kti_buffer_text(out, "/0x");
		kti_buffer_number(out, symbol->size, 16, 0, 0);
	}
	if (symbol->module) {
		kti_buffer_text(out, " [");
		kti_buffer_text(out, symbol->module);
		kti_buffer_char(out, ']');
	}
}

static void list_one(FILE *file, const struct kti_symbol *symbol, const char *module)
{
	fprintf(file, "%016" PRIx64 " %c %s", symbol->address,
		"dDtT"[2 * symbol->is_code + symbol->is_global], symbol -> name);
	if (module)
		fprintf(file, "\t[%s]", module);
	fputc('\n', file);
}

static void list_if_in_module(struct kti_module *module, const struct kti_symbol *symbol,
			      void *file)
{
	if (module->name)
		list_one(file, symbol, module->name);
}

/* Other aliases are left out, so that a reader must choose as the kernel does. */
void kti_ksyms_list(struct kti_ksyms *symbols, FILE *file)
{
	uint64_t last = 0;

	if (!symbols->is_loaded)
		load(symbols);
	KTI_EACH(symbol, &symbols->table.symbols) {
		if (symbol->address != last && symbol->address >= symbols->named.start)
			list_one(file, symbol, NULL);
		last = symbol->address;
	}
	kti_report_damage(symbols->program->report,
			  kti_program_each_symbol(symbols->program, list_if_in_module, file));
}
