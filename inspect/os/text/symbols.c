#include "inspect/os/text/symbols.h"

#include <string.h>

#include "inspect/logs/arch/marks.h"
#include "inspect/os/adapter.h"

#define MODULE_BASE 0x10000000

struct namer {
	struct kti_target *target;
	const struct kti_search_options *options;
	struct kti_arena *arena;
	uint64_t bias;
	bool has_bias, has_call_addresses;
	struct kti_stack out;
};

/* Linux prints the distance to the next symbol, which tells namesakes and other builds apart. */
static bool has_size(struct kti_program *program, const struct kti_symbol *symbol, uint64_t size)
{
	struct kti_symtab *symtab = &program->kernel.symtab;
	uint64_t end = symbol->address + size;
	const struct kti_symbol *next = kti_symtab_at(symtab, &program->arena, end);

	return size == symbol->size || (size > symbol->size && next && next->address == end);
}

static bool fits(struct kti_program *program, const struct kti_symbol *symbol,
		 const struct kti_frame *frame)
{
	return symbol->is_code && kti_symbol_is_called(symbol, frame->function) &&
	       (frame->function_size ? has_size(program, symbol, frame->function_size)
				     : !symbol->size || frame->offset <= symbol->size);
}

/* The symbol that a frame names. NULL unless exactly one fits. */
static const struct kti_symbol *find_symbol(struct kti_program *program,
					    const struct kti_frame *frame)
{
	size_t count = 0;
	const struct kti_symbol *found =
		frame->function && frame->has_offset && !frame->module && !frame->file
			? kti_symtab_find(&program->kernel.symtab, frame->function, &count)
			: NULL;

	if (count == 1 && !fits(program, found, frame))
		kti_report_note(
			program->report,
			"%s is of another build: some of its functions differ in size, and those have no lines",
			program->kernel.image->path);
	if (count <= 1)
		return found && fits(program, found, frame) ? found : NULL;
	count = 0;
	KTI_EACH(symbol, &program->kernel.symtab.symbols)
		if (fits(program, symbol, frame))
			found = symbol, count++;
	return count == 1 ? found : NULL;
}

static void find_bias(struct namer *namer, const struct kti_stack *stack)
{
	KTI_EACH(frame, &stack->frames) {
		const struct kti_symbol *symbol =
			frame->has_pc && !namer->has_bias
				? find_symbol(&namer->target->program, frame)
				: NULL;

		if (symbol) {
			namer->bias = frame->pc - frame->offset - symbol->address;
			namer->has_bias = true;
		}
	}
}

/* The new frames keep what the log said, and gain an address only if that is known. */
static void add(struct namer *namer, struct kti_program *program, uint64_t address,
		const struct kti_frame *logged)
{
	size_t first = namer->out.frames.count;
	bool has_bias = namer->has_bias && !logged->module;

	kti_stack_add(program, address, logged->interrupted || namer->has_call_addresses,
		      namer->arena, &namer->out);
	for (size_t i = first; i < namer->out.frames.count; i++) {
		struct kti_frame *frame = &namer->out.frames.items[i];

		frame->pc = logged->has_pc ? logged->pc : address + namer->bias;
		frame->has_pc = logged->has_pc || has_bias;
		frame->module = logged->module;
		frame->interrupted = logged->interrupted && i == first;
		/* A module's strings go when its file is closed. */
		frame->file =
			frame->file ? kti_arena_text(namer->arena, frame->file, SIZE_MAX) : NULL;
		if (frame->function)
			frame->function = kti_arena_text(namer->arena, frame->function, SIZE_MAX);
		/* Some kernels name a call that ends a function after the function that follows. */
		if (logged->function &&
		    (logged->offset || logged->interrupted || !frame->function)) {
			frame->function = frame->inlined ? frame->function : logged->function;
			frame->offset = logged->offset;
			frame->has_offset = true;
		}
	}
}

static const char *release_of_module(struct kti_image *image)
{
	static const char key[] = "vermagic=";
	struct kti_section info;

	if (!kti_succeeded(kti_image_section(image, ".modinfo", &info)))
		return NULL;
	while (info.bytes.left && !info.bytes.bad) {
		const char *text = kti_take_string(&info.bytes);

		if (!strncmp(text, key, strlen(key)))
			return kti_arena_text(&image->arena, text + strlen(key),
					      strcspn(text + strlen(key), " "));
	}
	return NULL;
}

/* A log does not say where a module's sections were, so only that of this function is placed. */
static bool add_from_image(struct namer *namer, struct kti_image *image,
			   const struct kti_frame *frame)
{
	static const struct kti_program_ops no_ops;
	struct kti_program module = { .ops = &no_ops, .report = namer->target->program.report };
	struct kti_symtab all = { 0 }, *own = &module.kernel.symtab;
	size_t count = 0;

	kti_image_symbols(image, MODULE_BASE, &module.arena, &all);

	const struct kti_symbol *symbol = kti_symtab_find(&all, frame->function, &count);
	bool is_found =
		count == 1 && symbol->size <= frame->function_size && frame->offset <= symbol->size;

	module.kernel.image = image;
	if (is_found) {
		*KTI_PUSH(&module.arena, &own->symbols) = *symbol;
		kti_image_place_around(image, symbol);
		is_found = kti_succeeded(kti_dwarf_open(image, &module.kernel.dwarf));
	}
	if (is_found)
		add(namer, &module, symbol->address + frame->offset, frame);
	kti_program_close(&module);
	return is_found;
}

static bool add_from_module(struct namer *namer, const struct kti_frame *frame)
{
	struct kti_program *program = &namer->target->program;
	struct kti_wanted_image wanted = kti_adapter_wanted(
		namer->target, (struct kti_wanted_image){ .module = frame->module,
							  .release_of = release_of_module });
	struct kti_image *image;

	if (!frame->module || !frame->function_size || frame->file || !namer->options->path_count)
		return false;
	wanted.target_path = NULL;
	wanted.kernel_path = program->kernel.image ? program->kernel.image->path : NULL;
	if (kti_succeeded(kti_search_module(namer->options, &wanted, program->report, &image)))
		return add_from_image(namer, image, frame);
	kti_image_close(image);
	kti_report_note(
		program->report,
		"module %s has no lines: no file of it with DWARF was found for this release",
		frame->module);
	return false;
}

void kti_add_symbols(struct kti_target *target, const struct kti_search_options *options,
		     const struct kti_logged *report, struct kti_stack *stack,
		     struct kti_arena *arena)
{
	struct kti_program *program = &target->program;
	struct namer namer = { target,
			       options,
			       arena,
			       report->load_offset,
			       report->has_load_offset,
			       report->has_call_addresses,
			       *stack };

	memset(&namer.out.frames, 0, sizeof(namer.out.frames));
	if (!program->names_suffice)
		kti_program_need_dwarf(program);
	if (program->kernel.image)
		find_bias(&namer, stack);
	KTI_EACH(frame, &stack->frames) {
		const struct kti_symbol *symbol =
			program->kernel.image ? find_symbol(program, frame) : NULL;

		if (symbol) {
			add(&namer, program, symbol->address + frame->offset, frame);
		} else if (program->kernel.image && frame->has_pc && !frame->function) {
			add(&namer, program, frame->pc - namer.bias, frame);
			if (!namer.has_bias && KTI_LAST(&namer.out.frames)->function)
				namer.out.note =
					"the log does not say where the kernel was loaded, so names assume that it was not moved";
		} else if (!add_from_module(&namer, frame)) {
			*KTI_PUSH(arena, &namer.out.frames) = *frame;
		}
	}
	*stack = namer.out;
}

/* Only one of SysRq's handlers calls panic. */
static bool is_sysrqs_crash(const struct kti_stack *stack, const struct kti_frame *frame)
{
	return frame + 1 < stack->frames.items + stack->frames.count && frame[-1].function &&
	       frame[1].function && !strcmp(frame[-1].function, "panic") &&
	       !strcmp(frame[1].function, "__handle_sysrq");
}

void kti_drop_misnamed(const struct kti_logged *report, struct kti_stack *stack,
		       struct kti_arena *arena)
{
	/* Code does return to the very start of these. */
	static const char *const trampolines[] = { "ret_*",    "return_to_handler", "*_trampoline",
						   "ftrace_*", "dump_backtrace",    NULL };
	struct kti_stack named = *stack;

	if (!kti_oops_style_of(report->arch)->misnames_last_call)
		return;
	memset(&named.frames, 0, sizeof(named.frames));
	KTI_EACH(frame, &stack->frames) {
		struct kti_frame *copy = KTI_PUSH(arena, &named.frames);

		*copy = *frame;
		if (!frame->has_offset || frame->offset || frame->interrupted || frame->file ||
		    frame == stack->frames.items || kti_name_in(frame->function, trampolines))
			continue;
		*copy = (struct kti_frame){ .pc = frame->pc, .has_pc = frame->has_pc };
		if (is_sysrqs_crash(stack, frame))
			copy->function = "sysrq_handle_crash";
		else if (!named.note)
			named.note =
				"the log lacks the name of a function that ends in a call; -k gives it";
	}
	*stack = named;
}
