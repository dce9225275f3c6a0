/* Loaded modules and their symbols, from the kernel's own tables. */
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

static void add_symbol(struct kti_module *module, struct kti_object raw, uint64_t names,
		       struct kti_error **err)
{
	struct kti_arena *arena = &raw.program->arena;
	uint64_t info = kti_read(raw, "st_info", err);
	struct kti_symbol symbol = {
		.address = kti_read(raw, "st_value", err),
		.size = kti_read(raw, "st_size", err),
		.name = kti_read_string(raw.program, names + kti_read(raw, "st_name", err),
					MAX_SYMBOL_NAME, arena, err),
		.kind = ELF64_ST_TYPE(info) == STT_FUNC     ? KTI_SYMBOL_FUNCTION
			: ELF64_ST_TYPE(info) == STT_OBJECT ? KTI_SYMBOL_OBJECT
							    : KTI_SYMBOL_LABEL,
		.is_code = ELF64_ST_TYPE(info) == STT_FUNC,
		.is_global = ELF64_ST_BIND(info) != STB_LOCAL,
	};

	symbol.link_address = symbol.address; /* Its DWARF is relocated. */
	if (kti_is_symbol_name(symbol.name) && kti_read(raw, "st_shndx", err) != SHN_UNDEF &&
	    ELF64_ST_TYPE(info) <= STT_FUNC)
		*KTI_PUSH(arena, &module->symtab.symbols) = symbol;
}

struct kti_error *kti_linux_load_symbols(struct kti_program *program, struct kti_module *module)
{
	struct kti_error *err = NULL;
	struct kti_object loaded = kti_struct_at(program, "module", module->address, &err);

	if (!kti_has(loaded, "kallsyms"))
		return err;

	struct kti_object tables = kti_follow(loaded, "kallsyms", &err),
			  symbols = kti_member(tables, "symtab", &err);
	uint64_t count = kti_read(tables, "num_symtab", &err),
		 names = kti_read(tables, "strtab", &err);

	if (count > MAX_SYMBOLS)
		return kti_error(KTI_ECORRUPT, "it claims %" PRIu64 " of them", count);
	for (uint64_t i = 0; i < count && !err; i++)
		add_symbol(module, kti_element(symbols, i, &err), names, &err);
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
