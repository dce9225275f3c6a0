/* Loaded modules and their symbols, from the kernel's own tables. */
#include <ctype.h>
#include <elf.h>
#include <string.h>

#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/lib/taint.h"

#define MAX_SYMBOLS (1 << 22)
#define MAX_SYMBOL_NAME 512
#define MAX_AREAS 16
#define MAX_FILES 65536
#define MAX_NOTE_SIZE 4096
#define LIST "the list of modules"

static void add_span(struct kti_query *q, struct kti_module *module, struct kti_object area)
{
	struct kti_span span = { kti_read(q, area, "base"), kti_read(q, area, "size") };

	if (span.start && span.size)
		*KTI_PUSH(q->arena, &module->spans) = span;
}

/* The first span is the module's code. */
static void add_module(struct kti_query *q, struct kti_object loaded)
{
	struct kti_module module = { .name = kti_read_text(q, loaded, "name"),
				     .address = loaded.address };

	if (kti_has(loaded, "mem")) {
		struct kti_object areas = kti_member(q, loaded, "mem");

		for (uint64_t i = 0; i < kti_type_strip(areas.type)->length && i < MAX_AREAS; i++)
			add_span(q, &module, kti_element(q, areas, i));
	} else {
		add_span(q, &module, kti_member(q, loaded, "core_layout"));
		add_span(q, &module, kti_member(q, loaded, "init_layout"));
	}
	if (kti_has(loaded, "percpu"))
		module.percpu = (struct kti_span){ kti_read(q, loaded, "percpu"),
						   kti_read(q, loaded, "percpu_size") };
	module.taint = kti_linux_taint(q, kti_read(q, loaded, "taints"));
	module.is_out_of_tree = module.taint && strchr(module.taint, 'O');
	if (kti_survive(q, LIST ": the module at 0x%" PRIx64, loaded.address))
		*KTI_PUSH(q->arena, &q->program->modules) = module;
}

/* Damage is returned and not reported, since only some answers depend on the modules it hides. */
struct kti_error *kti_linux_list_modules(struct kti_program *program)
{
	struct kti_error *damage = NULL;
	struct kti_query q = { program, &program->arena, .first_damage = &damage };

	if (kti_check(&q, kti_program_need_types(program)) &&
	    kti_program_symbol(program, "modules")) {
		struct kti_object head = kti_global(&q, "modules", "struct list_head");

		KTI_FOR(&q, loaded, kti_named(kti_list(&q, head, "module", "list"), LIST))
			add_module(&q, loaded);
	}
	kti_explain(&q, LIST);
	kti_check(&q, damage);
	return q.error;
}

struct symbol_table {
	struct kti_object symbols;
	uint64_t names;
	uint64_t letters; /* nm's for each symbol, or 0 */
	bool are_sizes_letters;
};

/* Before 5.0 nm's letter replaced st_info, where it is a binding that ELF lacks. Until 5.2 it
 * replaced st_size, and since then it has had a table of its own. */
static bool describe_symbol(struct kti_query *q, const struct symbol_table *table, uint64_t index,
			    struct kti_object raw, struct kti_symbol *symbol)
{
	uint64_t info = kti_read(q, raw, "st_info"), size = kti_read(q, raw, "st_size");
	bool is_letter = info >= '?' && info <= 'z';
	uint64_t letter = is_letter                  ? info
			  : table->are_sizes_letters ? size
			  : table->letters           ? kti_read_at(q, table->letters + index, 1)
						     : 0;
	uint64_t type = !is_letter                                        ? ELF64_ST_TYPE(info)
			: !size                                           ? STT_NOTYPE
			: letter == 't' || letter == 'T' || letter == 'w' ? STT_FUNC
									  : STT_OBJECT;

	symbol->size = table->are_sizes_letters ? 0 : size;
	symbol->kind = type == STT_FUNC     ? KTI_SYMBOL_FUNCTION
		       : type == STT_OBJECT ? KTI_SYMBOL_OBJECT
					    : KTI_SYMBOL_LABEL;
	symbol->is_code =
		type == STT_FUNC || (type == STT_NOTYPE && (letter == 't' || letter == 'T'));
	symbol->is_global = is_letter ? isupper((int)letter) : ELF64_ST_BIND(info) != STB_LOCAL;
	return type <= STT_FUNC;
}

static void add_symbol(struct kti_query *q, struct kti_module *module,
		       const struct symbol_table *table, uint64_t index)
{
	struct kti_object raw = kti_element(q, table->symbols, index);
	bool is_defined = kti_read(q, raw, "st_shndx") != SHN_UNDEF;
	struct kti_symbol symbol = {
		.address = kti_read(q, raw, "st_value"),
		.name = kti_read_string(q, table->names + kti_read(q, raw, "st_name"),
					MAX_SYMBOL_NAME),
	};
	bool is_wanted = describe_symbol(q, table, index, raw, &symbol) && is_defined;

	/* Only a section's symbol has no name, and it has no size. */
	if (index && !*symbol.name && (!is_defined || symbol.size))
		kti_raise(q, KTI_ECORRUPT, "the one at 0x%" PRIx64 " is damaged", raw.address);
	symbol.link_address = symbol.address; /* A module's DWARF is relocated. */
	KTI_EACH(span, &module->spans)
		if (kti_span_has(*span, symbol.address))
			symbol.limit = span->start + span->size;
	if (is_wanted && kti_is_symbol_name(symbol.name))
		*KTI_PUSH(q->arena, &module->symtab.symbols) = symbol;
}

struct kti_error *kti_linux_load_symbols(struct kti_program *program, struct kti_module *module)
{
	struct kti_query query = kti_query_of(program, &module->arena), *q = &query;
	struct kti_object loaded = kti_struct_at(q, "module", module->address);

	if (!kti_has(loaded, "kallsyms"))
		return q->error;

	struct kti_object tables = kti_follow(q, loaded, "kallsyms");
	struct symbol_table table = {
		.symbols = kti_member(q, tables, "symtab"),
		.names = kti_read(q, tables, "strtab"),
		.letters = kti_has(tables, "typetab") ? kti_read(q, tables, "typetab") : 0,
	};
	uint64_t count = kti_read(q, tables, "num_symtab");

	if (count > MAX_SYMBOLS)
		kti_raise(q, KTI_ECORRUPT, "it claims %" PRIu64 " of them", count);
	/* The first symbol is ELF's empty one. */
	table.are_sizes_letters = count && kti_read(q, table.symbols, "st_size") == 'U';
	for (uint64_t i = 0; i < count && !q->error; i++)
		add_symbol(q, module, &table, i);
	return q->error;
}

/* sysfs has a file for each of a module's notes, and one for each section. They are in an array of
 * `count`, or lately in a group. The address is 0 after the last. */
static struct kti_object sysfs_file(struct kti_query *q, struct kti_object files, const char *count,
				    uint64_t index)
{
	if (!files.address || index == MAX_FILES ||
	    (kti_has(files, count) && index >= kti_read(q, files, count)))
		return kti_object_at(q->program, &kti_void, 0);
	if (kti_has(files, count))
		return kti_element(q, kti_member(q, files, "attrs"), index);
	return kti_follow(q, kti_element(q, kti_member(q, files, "grp.bin_attrs"), index), "");
}

static const char *build_id_of(struct kti_query *q, struct kti_object loaded)
{
	struct kti_object notes = kti_follow(q, loaded, "notes_attrs"), file;
	const char *id = NULL;

	for (uint64_t i = 0; !id && (file = sysfs_file(q, notes, "notes", i)).address; i++) {
		uint64_t size = kti_read(q, file, "size"), start = kti_read(q, file, "private");

		id = kti_build_id_in(kti_read_bytes(q, start, KTI_MIN(size, MAX_NOTE_SIZE)),
				     q->arena);
	}
	return id;
}

static void place_sections(struct kti_query *q, struct kti_object loaded, struct kti_image *image)
{
	struct kti_object sections = kti_follow(q, loaded, "sect_attrs"), file;

	for (uint64_t i = 0; (file = sysfs_file(q, sections, "nsections", i)).address; i++)
		kti_image_place(image,
				kti_read_text(q, file, "battr.attr.name|mattr.attr.name|attr.name"),
				kti_read(q, file, "address|private"));
	kti_explain(q, "where its sections are");
}

struct kti_image *kti_linux_find_module(struct kti_program *program, struct kti_module *module)
{
	struct kti_linux *kernel = kti_linux_of(program);
	struct kti_query q = kti_query_of(program, &module->arena);
	struct kti_image *image = NULL;

	if (kernel->images.disabled)
		return NULL;

	struct kti_object loaded = kti_struct_at(&q, "module", module->address);
	struct kti_wanted_image wanted = kti_adapter_wanted(
		&kernel->target,
		(struct kti_wanted_image){
			.module = module->name,
			.build_id = build_id_of(&q, loaded),
			.kernel_path = program->kernel.image ? program->kernel.image->path : NULL,
		});

	if (kti_check(&q, kti_search_module(&kernel->images, &wanted, program->report, &image))) {
		place_sections(&q, loaded, image);
		kti_image_place(image, ".data..percpu", module->percpu.start);
		if (q.error) {
			kti_image_close(image);
			image = NULL;
		}
	}
	/* If the kernel has no lines either, a note of that is enough. */
	if (q.error && (program->kernel.dwarf || q.error->code != KTI_ENOTFOUND))
		module->why_no_lines = kti_arena_format(q.arena, "%s", q.error->message);
	kti_error_free(q.error);
	return image;
}
