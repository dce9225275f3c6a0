/* The files of a process's objects: for symbols, for unwinding, and for the code and constants that
 * a core leaves out. */
#include <string.h>

#include "inspect/live/local.h"
#include "inspect/os/process/process.h"

#define PAGE_MASK 4095
#define MAX_VDSO_SIZE (1 << 20)

static const char *name_of(const struct kti_loaded *object)
{
	const char *slash = object->path ? strrchr(object->path, '/') : NULL;

	return slash ? slash + 1 : object->path ? object->path : "linux-vdso.so.1";
}

static void copy_vdso(struct kti_user *user, struct kti_loaded *object)
{
	/* The vDSO's section headers follow its segments, in the same mapping. */
	size_t size = KTI_MIN(2 * object->span.size + PAGE_MASK, MAX_VDSO_SIZE), len = 0;
	uint8_t *bytes = kti_arena_alloc(&user->target.program.arena, size, 1);

	kti_error_free(kti_memory_read(user->held, object->span.start, bytes, size, &len));
	kti_error_free(kti_image_copy(name_of(object), bytes, len, &object->debug));
}

/* The user's paths may be for other objects, or for another target. */
static struct kti_error *search(struct kti_user *user, struct kti_loaded *object, const char *path)
{
	struct kti_report *report = user->target.program.report;
	struct kti_wanted_image wanted = kti_adapter_wanted(
		&user->target, (struct kti_wanted_image){ .recorded_path = path });
	struct kti_search_options named = user->images;
	struct kti_error *err = NULL;

	wanted.build_id = object->build_id;
	wanted.release = NULL;
	named.force &= object == user->program;
	if (named.path_count && !(err = kti_search_image(&named, &wanted, report, &object->debug)))
		return NULL;
	if (err && object == user->program)
		kti_report_note(report,
				"nothing given with -k is the program, which has build id %s",
				object->build_id);
	kti_error_free(err);
	if (kti_succeeded(kti_search_image(&(struct kti_search_options){ 0 }, &wanted, report,
					   &object->debug)))
		return NULL;
	return kti_error(KTI_ENOTFOUND,
			 "%s is gone or has changed; give the file with build id %s with -k",
			 object->path, object->build_id);
}

/* With no build id, only the recorded path or the user can say which file it was. That file's own
 * id then leads to its other half. */
static struct kti_error *trust(struct kti_user *user, struct kti_loaded *object,
			       const char *recorded)
{
	const char *named = object == user->program ? kti_user_named_program(user) : NULL;
	const char *path = named ? named : recorded;

	KTI_TRY(kti_error_wrap(kti_image_open(path, &object->debug), "%s", path));
	kti_report_note(
		user->target.program.report,
		"%s cannot be checked, for lack of a build id; if it has changed, names, lines and values are wrong",
		path);
	if (object->debug->build_id) {
		object->build_id = kti_arena_format(&user->target.program.arena, "%s",
						    object->debug->build_id);
		kti_image_close(object->debug);
		object->debug = NULL;
		return search(user, object, recorded);
	}
	if (!kti_image_has_code(object->debug))
		kti_error_free(kti_image_open(recorded, &object->debug->stripped));
	return NULL;
}

/* A running program can be read even after it was rebuilt or removed. */
static const char *path_of(struct kti_user *user, const struct kti_loaded *object)
{
	struct kti_arena *arena = &user->target.program.arena;

	if (user->target.live && object == user->program && object->path &&
	    strstr(object->path, " (deleted)"))
		return kti_arena_format(arena, "%s/exe", kti_local_folder(user->target.live));
	return kti_arena_format(arena, "%s%s", user->process.root,
				object->path ? object->path : "");
}

static void seek(struct kti_user *user, struct kti_loaded *object)
{
	struct kti_arena *arena = &user->target.program.arena;

	if (object->was_sought)
		return;
	object->was_sought = true;

	const char *path = path_of(user, object);
	struct kti_error *err = NULL;

	if (!object->path)
		copy_vdso(user, object);
	else if (user->images.disabled)
		err = kti_error(KTI_ENOTFOUND, "--no-debuginfo rules out %s", object->path);
	else
		err = (object->build_id ? search : trust)(user, object, path);
	object->why_missing = err ? kti_error_to_text(arena, err) : "it cannot be read";
	if (!object->debug)
		return;
	object->bias = object->span.start - (kti_image_start(object->debug) & ~(uint64_t)PAGE_MASK);
	if (kti_image_has_code(object->debug))
		object->file = object->debug;
}

struct kti_error *kti_user_read(struct kti_memory *memory, uint64_t address, void *buffer,
				size_t *len)
{
	struct kti_user *user = KTI_CONTAINER(memory, struct kti_user, memory);
	struct kti_error *err = user->held->read_some(user->held, address, buffer, len);
	struct kti_loaded *object =
		err && !user->target.live ? kti_user_object_at(user, address) : NULL;

	if (!object || kti_span_has(object->data, address))
		return err;
	seek(user, object);

	struct kti_cursor bytes =
		object->file ? kti_image_constants_at(object->file, address - object->bias)
			     : (struct kti_cursor){ 0 };

	if (!bytes.left && err->code == KTI_ETRUNCATED)
		return err;
	kti_error_free(err);
	if (!bytes.left)
		return kti_error(KTI_EABSENT, "address 0x%" PRIx64 " is not in the core%s%s",
				 address, object->file ? "" : ", and ",
				 object->file ? "" : object->why_missing);
	*len = KTI_MIN(*len, bytes.left);
	memcpy(buffer, bytes.at, *len);
	return NULL;
}

/* Give a module its image and its symbols, with C++ names demangled. */
static void furnish(struct kti_program *program, struct kti_module *module,
		    struct kti_loaded *object)
{
	module->image = object->debug;
	module->bias = object->bias;
	object->debug = NULL;
	KTI_EACH(symbol, &module->symtab.symbols) {
		const char *version = strchr(symbol->name, '@');

		if (version && !symbol->is_demangled)
			symbol->name = kti_arena_text(&program->arena, symbol->name,
						      (size_t)(version - symbol->name));
	}
}

static void load(struct kti_program *program)
{
	struct kti_user *user = kti_user_of(program);
	struct kti_loaded *object = user->program;

	/* Shared objects may have types and variables even if the program has no DWARF. */
	kti_program_use_types(program, &program->kernel);
	if (object)
		seek(user, object);
	if (!object || !object->debug) {
		program->no_dwarf_reason =
			object ? object->why_missing
			       : "the core does not say which file the program is; give it with -k";
		return;
	}
	kti_program_use_image(program, object->debug, object->bias);
	furnish(program, &program->kernel, object);
	kti_symtab_index(&program->kernel.symtab, &program->arena);
}

static struct kti_error *list_modules(struct kti_program *program)
{
	struct kti_user *user = kti_user_of(program);

	KTI_EACH(object, &user->objects) {
		if (object == user->program)
			continue;

		struct kti_module *module = KTI_PUSH(&program->arena, &program->modules);

		module->name = name_of(object);
		*KTI_PUSH(&program->arena, &module->spans) = object->span;
	}
	return NULL;
}

/* An object whose file is missing has no symbols, which is no damage to the core. */
static struct kti_error *load_symbols(struct kti_program *program, struct kti_module *module)
{
	struct kti_user *user = kti_user_of(program);
	struct kti_loaded *object = kti_user_object_at(user, module->spans.items->start);

	if (!object)
		return NULL;
	seek(user, object);
	if (!object->debug) {
		kti_report_note(program->report, "%s has no names: %s", module->name,
				object->why_missing);
		return NULL;
	}
	kti_image_symbols(object->debug, object->bias, &program->arena, &module->symtab);
	furnish(program, module, object);
	return NULL;
}

static struct kti_image *find_image(struct kti_program *program, struct kti_module *module)
{
	(void)program;
	return module->image;
}

static void close_files(struct kti_program *program)
{
	KTI_EACH(object, &kti_user_of(program)->objects)
		kti_image_close(object->debug);
}

const struct kti_program_ops kti_user_program_ops = {
	.load = load,
	.close = close_files,
	.list_modules = list_modules,
	.load_symbols = load_symbols,
	.find_image = find_image,
};
