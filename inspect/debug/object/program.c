#include "inspect/debug/object/program.h"

#include <string.h>

#include "inspect/debug/image/debuginfod.h"

void kti_program_use_image(struct kti_program *program, struct kti_image *image, uint64_t bias)
{
	struct kti_module *kernel = &program->kernel;
	struct kti_error *err = NULL;

	kernel->image = image;
	program->has_own_names = false;
	kernel->bias = bias;
	kernel->cfi = NULL;
	program->no_dwarf_reason = NULL;
	kernel->symtab = (struct kti_symtab){ 0 };
	kti_image_symbols(image, bias, &kernel->arena, &kernel->symtab);
	kti_symtab_index(&kernel->symtab, &kernel->arena);
	if (image->has_dwarf)
		err = kti_dwarf_open(image, &kernel->dwarf);
	else
		err = kti_error(
			KTI_ENOTFOUND,
			"%s has no debug information; give an image built with -g, and not stripped",
			image->path);
	if (err)
		program->no_dwarf_reason = kti_error_to_text(&program->arena, err);
	else
		kti_program_use_types(program, kernel);
}

void kti_program_load(struct kti_program *program)
{
	if (program->is_loaded || !program->ops->load)
		return;
	program->is_loaded = true;
	program->ops->load(program);
}

void kti_program_need_dwarf(struct kti_program *program)
{
	kti_program_load(program);

	struct kti_image *image = program->kernel.image;

	if (!program->download_id || (image && image->has_dwarf))
		return;
	kti_debuginfod_fetch(program->download_id, program->report, &image);
	if (!kti_interrupted)
		program->download_id = NULL;
	if (image != program->kernel.image)
		kti_program_use_image(program, image, program->kernel.bias);
}

static const char *copy_text(struct kti_program *program, const char *text)
{
	return text ? kti_arena_text(&program->arena, text, strlen(text)) : NULL;
}

void kti_program_move_build(struct kti_program *to, struct kti_program *from)
{
	to->no_dwarf_reason = copy_text(to, from->no_dwarf_reason);
	to->download_id = copy_text(to, from->download_id);
	to->has_own_names = from->has_own_names;
	to->kernel = from->kernel;
	from->kernel = (struct kti_module){ 0 };
	from->types = from->quick_types = NULL;
	kti_program_use_types(to, &to->kernel);
}

static void close_module(struct kti_module *module)
{
	kti_btf_close(module->btf);
	kti_dwarf_close(module->dwarf);
	kti_image_close(module->image);
	kti_arena_free(&module->arena);
}

void kti_program_close(struct kti_program *program)
{
	if (program->ops->close)
		program->ops->close(program);
	KTI_EACH(module, &program->modules)
		close_module(module);
	close_module(&program->kernel);
	kti_map_free(&program->declared);
	kti_map_free(&program->usages);
	kti_error_free(program->modules_error);
	kti_error_free(program->no_types);
	kti_routes_free(&program->routes);
	kti_arena_free(&program->arena);
}

struct kti_error *kti_program_read_number(struct kti_program *program, uint64_t address,
					  size_t size, uint64_t *value)
{
	uint8_t bytes[8];

	if (size > sizeof(bytes))
		return kti_error(KTI_EFAILED, "a number of %zu bytes is too wide to compute with",
				 size);
	KTI_TRY(kti_memory_read(program->memory, address, bytes, size, NULL));
	*value = kti_decode(bytes, size, program->arch->big_endian);
	return NULL;
}

struct kti_error *kti_program_list_modules(struct kti_program *program)
{
	if (!program->modules_listed && !program->is_listing_modules &&
	    program->ops->list_modules) {
		KTI_EACH(module, &program->modules)
			close_module(module);
		program->modules.count = 0;
		program->is_listing_modules = true;

		struct kti_error *err = program->ops->list_modules(program);

		program->is_listing_modules = false;
		if (kti_error_is(err, KTI_EINTERRUPTED))
			return err;
		program->modules_error = err;
		program->modules_listed = true;
	}
	return kti_error_copy(program->modules_error);
}

static struct kti_error *load_symbols(struct kti_program *program, struct kti_module *module)
{
	if (module->symbols_loaded)
		return NULL;

	struct kti_error *err = program->ops->load_symbols(program, module);

	/* With some symbols missing, an address could take the name of the one before. */
	if (err)
		module->symtab = (struct kti_symtab){ 0 };
	module->symbols_loaded = !err;
	kti_symtab_index(&module->symtab, &program->arena);
	return kti_error_wrap(err, "the symbols of module %s", module->name);
}

void kti_program_seek_image(struct kti_program *program, struct kti_module *module)
{
	if (!module->name || module->image_sought || !program->ops->find_image ||
	    !kti_succeeded(load_symbols(program, module)))
		return;
	module->image_sought = true;
	if (!(module->image = program->ops->find_image(program, module)) ||
	    !module->image->has_dwarf)
		return;
	kti_report_damage(program->report, kti_dwarf_open(module->image, &module->dwarf));
	kti_program_use_types(program, module);
}

void kti_program_load_image(struct kti_program *program, struct kti_module *module)
{
	kti_program_seek_image(program, module);
	if (module->why_no_lines)
		kti_report_note(program->report, "module %s has no lines: %s", module->name,
				module->why_no_lines);
	module->why_no_lines = NULL;
}

void kti_program_load_btf(struct kti_program *program, struct kti_module *module)
{
	if (!module->name || module->btf_sought || !program->kernel.btf || !program->ops->load_btf)
		return;
	module->btf_sought = true;

	struct kti_error *err = program->ops->load_btf(program, module);

	module->btf_sought = !kti_error_is(err, KTI_EINTERRUPTED);
	module->btf_damage = err ? kti_error_to_text(&module->arena, err) : NULL;
	kti_program_use_types(program, module);
}

bool kti_program_has_names(const struct kti_program *program)
{
	return program->kernel.image || program->has_own_names;
}

static struct kti_error *load_all_symbols(struct kti_program *program)
{
	struct kti_error *err = kti_program_list_modules(program);

	KTI_EACH(module, &program->modules)
		kti_fail(&err, load_symbols(program, module));
	return err;
}

struct kti_error *kti_program_each_symbol(struct kti_program *program,
					  void (*visit)(struct kti_module *module,
							const struct kti_symbol *symbol, void *arg),
					  void *arg)
{
	kti_program_load(program);

	struct kti_error *err = load_all_symbols(program);

	KTI_EACH(symbol, &program->kernel.symtab.symbols)
		visit(&program->kernel, symbol, arg);
	KTI_EACH(module, &program->modules)
		KTI_EACH(symbol, &module->symtab.symbols)
			visit(module, symbol, arg);
	return err;
}

static struct kti_module *module_at(struct kti_program *program, uint64_t address)
{
	KTI_EACH(module, &program->modules)
		KTI_EACH(span, &module->spans)
			if (kti_span_has(*span, address))
				return module;
	return NULL;
}

struct kti_error *kti_program_place(struct kti_program *program, uint64_t address,
				    struct kti_place *place)
{
	struct kti_module *kernel = &program->kernel;

	kti_program_load(program);
	*place = (struct kti_place){ 0 };
	/* Per-CPU symbols may start at 0, and a null pointer is not one of them. */
	if (kti_span_has(kernel->percpu, address))
		return NULL;
	if ((place->symbol = kti_symtab_at(&kernel->symtab, &kernel->arena, address))) {
		place->module = kernel;
		return NULL;
	}

	struct kti_error *err = kti_program_list_modules(program);

	if (!(place->module = module_at(program, address)))
		return err;
	kti_error_free(err);
	KTI_TRY(load_symbols(program, place->module));
	place->symbol = kti_symtab_at(&place->module->symtab, &place->module->arena, address);
	return NULL;
}

struct kti_error *kti_program_find(struct kti_program *program, const char *name,
				   struct kti_place *place)
{
	struct kti_error *err = NULL;
	size_t count = 0;

	kti_program_load(program);
	*place = (struct kti_place){ &program->kernel,
				     kti_symtab_find(&program->kernel.symtab, name, &count), 0 };
	if (!place->symbol && (place->symbol = kti_program_symbol(program, name)))
		return place->symbol->address != KTI_NOWHERE
			       ? NULL
			       : kti_program_not_found(program, "symbol", name);
	if (!place->symbol && program->types) {
		err = load_all_symbols(program);
		KTI_EACH(module, &program->modules) {
			const struct kti_symbol *symbol =
				kti_symtab_find(&module->symtab, name, &count);

			if (symbol && !place->symbol)
				*place = (struct kti_place){ module, symbol, 0 };
		}
	}
	if (place->symbol) {
		place->namesakes = count - 1;
		kti_error_free(err);
		return NULL;
	}
	if (!err || err->code == KTI_EINTERRUPTED)
		return err ? err : kti_program_not_found(program, "symbol", name);
	err->code = KTI_ENOTFOUND;
	return kti_error_wrap(err, "no symbol %s in what could be read", name);
}

const struct kti_symbol *kti_program_symbol(struct kti_program *program, const char *name)
{
	kti_program_load(program);

	const struct kti_symbol *symbol =
		kti_symtab_find(&program->kernel.symtab, name, &(size_t){ 0 });

	return symbol || !program->ops->infer_symbol ? symbol
						     : program->ops->infer_symbol(program, name);
}

struct kti_error *kti_program_type(struct kti_program *program, enum kti_kind kind,
				   const char *name, struct kti_type **type)
{
	kti_program_load(program);
	*type = NULL;
	if (program->types)
		KTI_TRY(program->types->find(program->types, kind, name, type));
	return *type ? NULL
		     : kti_program_not_found(
			       program, kind == KTI_TYPEDEF ? "type" : kti_kind_name(kind), name);
}

struct kti_error *kti_program_need_types(struct kti_program *program)
{
	kti_program_load(program);
	return program->types ? NULL : kti_error_copy(program->no_types);
}

struct kti_error *kti_program_not_found(const struct kti_program *program, const char *what,
					const char *name)
{
	if (program->no_variable_reason && program->has_own_names &&
	    (!strcmp(what, "variable") || !strcmp(what, "symbol")))
		return kti_error(KTI_ENOTFOUND, "the dump does not lead to %s %s: %s", what, name,
				 program->no_variable_reason);
	if (program->no_dwarf_reason)
		return kti_error(KTI_ENOTFOUND, "%s %s needs debug information: %s", what, name,
				 program->no_dwarf_reason);
	return kti_error(KTI_ENOTFOUND, "there is no %s %s", what, name);
}
