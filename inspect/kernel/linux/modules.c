/* Loaded modules and their symbols, from the kernel's own tables. */
#include <ctype.h>
#include <elf.h>
#include <string.h>

#include "inspect/kernel/linux/linux.h"

#define MAX_SYMBOLS (1 << 22)
#define MAX_SYMBOL_NAME 512
#define MAX_AREAS 16
#define MAX_FILES 65536
#define MAX_NOTE_SIZE 4096

/* The first span is the module's code. */
static void add_span(struct kti_module *module, struct kti_object area, struct kti_error **err)
{
	struct kti_span span = { kti_read(area, "base", err), kti_read(area, "size", err) };

	if (span.start && span.size)
		*KTI_PUSH(&area.program->arena, &module->spans) = span;
}

static struct kti_error *add_module(struct kti_object loaded)
{
	struct kti_program *program = loaded.program;
	struct kti_error *err = NULL;
	struct kti_module module = { .name = kti_read_text(loaded, "name", &program->arena, &err),
				     .address = loaded.address };

	if (kti_has(loaded, "mem")) {
		struct kti_object areas = kti_member(loaded, "mem", &err);

		for (uint64_t i = 0; i < kti_type_strip(areas.type)->length && i < MAX_AREAS; i++)
			add_span(&module, kti_element(areas, i, &err), &err);
	} else {
		add_span(&module, kti_member(loaded, "core_layout", &err), &err);
		add_span(&module, kti_member(loaded, "init_layout", &err), &err);
	}
	if (kti_has(loaded, "percpu"))
		module.percpu = (struct kti_span){ kti_read(loaded, "percpu", &err),
						   kti_read(loaded, "percpu_size", &err) };
	module.taint =
		kti_linux_taint(program, kti_read(loaded, "taints", &err), &program->arena, &err);
	module.is_out_of_tree = module.taint && strchr(module.taint, 'O');
	if (!err)
		*KTI_PUSH(&program->arena, &program->modules) = module;
	return kti_error_wrap(err, "the module at 0x%" PRIx64, loaded.address);
}

struct kti_error *kti_linux_list_modules(struct kti_program *program)
{
	KTI_TRY(kti_linux_prepare(program, "find_module"));
	kti_program_prefer(program, "panic");
	if (!kti_program_symbol(program, "modules"))
		return NULL;

	struct kti_error *err = NULL;
	struct kti_object head = kti_variable(program, "modules", &err);
	kti_objects found = { 0 };

	if (!err)
		err = kti_list_collect(head, "module", "list", &program->arena, &found);
	KTI_EACH(loaded, &found)
		kti_fail(&err, add_module(*loaded));
	return err;
}

struct symbol_table {
	struct kti_object symbols;
	uint64_t names;
	uint64_t letters; /* nm's for each symbol, or 0 */
	bool are_sizes_letters;
};

/* Before 5.0 nm's letter replaced st_info, where it is a binding that ELF lacks. Until 5.2 it
 * replaced st_size, and since then it has had a table of its own. */
static bool describe_symbol(const struct symbol_table *table, uint64_t index, struct kti_object raw,
			    struct kti_symbol *symbol, struct kti_error **err)
{
	uint64_t info = kti_read(raw, "st_info", err), size = kti_read(raw, "st_size", err);
	bool is_letter = info >= '?' && info <= 'z';
	uint64_t letter = is_letter                  ? info
			  : table->are_sizes_letters ? size
			  : table->letters
				  ? kti_read_at(raw.program, table->letters + index, 1, err)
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

static void add_symbol(struct kti_module *module, const struct symbol_table *table, uint64_t index,
		       struct kti_error **err)
{
	struct kti_object raw = kti_element(table->symbols, index, err);
	struct kti_arena *arena = &raw.program->arena;
	bool is_defined = kti_read(raw, "st_shndx", err) != SHN_UNDEF;
	struct kti_symbol symbol = {
		.address = kti_read(raw, "st_value", err),
		.name = kti_read_string(raw.program, table->names + kti_read(raw, "st_name", err),
					MAX_SYMBOL_NAME, arena, err),
	};
	bool is_wanted = describe_symbol(table, index, raw, &symbol, err) && is_defined;

	/* Only a section's symbol has no name, and it has no size. */
	if (index && !*symbol.name && (!is_defined || symbol.size))
		kti_fail(err, kti_error(KTI_ECORRUPT, "the one at 0x%" PRIx64 " is damaged",
					raw.address));
	symbol.link_address = symbol.address; /* Its DWARF is relocated. */
	KTI_EACH(span, &module->spans)
		if (kti_span_has(*span, symbol.address))
			symbol.limit = span->start + span->size;
	if (is_wanted && kti_is_symbol_name(symbol.name))
		*KTI_PUSH(arena, &module->symtab.symbols) = symbol;
}

struct kti_error *kti_linux_load_symbols(struct kti_program *program, struct kti_module *module)
{
	struct kti_error *err = NULL;
	struct kti_object loaded = kti_struct_at(program, "module", module->address, &err);

	if (!kti_has(loaded, "kallsyms"))
		return err;

	struct kti_object tables = kti_follow(loaded, "kallsyms", &err);
	struct symbol_table table = {
		.symbols = kti_member(tables, "symtab", &err),
		.names = kti_read(tables, "strtab", &err),
		.letters = kti_has(tables, "typetab") ? kti_read(tables, "typetab", &err) : 0,
	};
	uint64_t count = kti_read(tables, "num_symtab", &err);

	if (count > MAX_SYMBOLS)
		return kti_error(KTI_ECORRUPT, "it claims %" PRIu64 " of them", count);
	/* The first symbol is ELF's empty one. */
	table.are_sizes_letters = count && kti_read(table.symbols, "st_size", &err) == 'U';
	for (uint64_t i = 0; i < count && !err; i++)
		add_symbol(module, &table, i, &err);
	return err;
}

/* sysfs has a file for each of a module's notes, and one for each section. They are in an array of
 * `count`, or lately in a group. The address is 0 after the last. */
static struct kti_object sysfs_file(struct kti_object files, const char *count, uint64_t index,
				    struct kti_error **err)
{
	if (!files.address || index == MAX_FILES ||
	    (kti_has(files, count) && index >= kti_read(files, count, err)))
		return kti_object_at(files.program, &kti_void, 0);
	if (kti_has(files, count))
		return kti_element(kti_member(files, "attrs", err), index, err);
	return kti_follow(kti_element(kti_member(files, "grp.bin_attrs", err), index, err), "",
			  err);
}

static const char *build_id_of(struct kti_program *program, const struct kti_module *module,
			       struct kti_error **err)
{
	struct kti_object notes = kti_follow(kti_struct_at(program, "module", module->address, err),
					     "notes_attrs", err);
	struct kti_object file;

	for (uint64_t i = 0; (file = sysfs_file(notes, "notes", i, err)).address; i++) {
		uint64_t size = kti_read(file, "size", err);
		struct kti_cursor bytes =
			kti_read_bytes(program, kti_read(file, "private", err),
				       KTI_MIN(size, MAX_NOTE_SIZE), &program->arena, err);
		const char *id = kti_build_id_in(bytes, &program->arena);

		if (id)
			return id;
	}
	return NULL;
}

static struct kti_error *place_sections(struct kti_program *program,
					const struct kti_module *module, struct kti_image *image)
{
	struct kti_error *err = NULL;
	struct kti_object sections = kti_follow(
		kti_struct_at(program, "module", module->address, &err), "sect_attrs", &err);
	struct kti_object file;

	for (uint64_t i = 0; (file = sysfs_file(sections, "nsections", i, &err)).address; i++) {
		const char *path = kti_has(file, "battr")   ? "battr.attr.name"
				   : kti_has(file, "mattr") ? "mattr.attr.name"
							    : "attr.name";
		const char *name = kti_read_string(program, kti_read(file, path, &err),
						   MAX_SYMBOL_NAME, &image->arena, &err);

		kti_image_place(
			image, name,
			kti_read(file, kti_has(file, "address") ? "address" : "private", &err));
	}
	kti_image_place(image, ".data..percpu", module->percpu.start);
	return kti_error_wrap(err, "where its sections are");
}

struct kti_image *kti_linux_find_module(struct kti_program *program, struct kti_module *module)
{
	struct kti_linux *kernel = kti_linux_of(program);
	struct kti_error *err = NULL;
	struct kti_image *image = NULL;

	if (kernel->images.disabled)
		return NULL;

	struct kti_wanted_image wanted = kti_adapter_wanted(
		&kernel->target,
		(struct kti_wanted_image){
			.module = module->name,
			.build_id = build_id_of(program, module, &err),
			.kernel_path = program->kernel.image ? program->kernel.image->path : NULL,
		});

	kti_fail(&err, kti_search_module(&kernel->images, &wanted, program->report, &image));
	if (!err && (err = place_sections(program, module, image))) {
		kti_image_close(image);
		image = NULL;
	}
	/* With no lines for the kernel either, the user has heard enough. */
	if (err && (program->kernel.dwarf || err->code != KTI_ENOTFOUND))
		kti_report_note(program->report, "module %s has no lines: %s", module->name,
				err->message);
	kti_error_free(err);
	return image;
}
