/* Symbols and types, from the kernel's image or else from the dump. They are loaded when first
 * wanted, since the log needs neither. */
#include <elf.h>
#include <string.h>

#include "inspect/kernel/linux/linux.h"
#include "inspect/kernel/linux/oops.h"

#define MAX_NOTES_SIZE 4096

struct kti_span kti_linux_span(struct kti_program *program, const char *first, const char *last)
{
	const struct kti_symbol *start = kti_program_symbol(program, first),
				*end = kti_program_symbol(program, last);

	return start && end ? (struct kti_span){ start->address, end->address - start->address }
			    : (struct kti_span){ 0 };
}

uint64_t kti_linux_address(struct kti_program *program, const char *name, struct kti_error **err)
{
	struct kti_place place = { 0 };

	if (*err || (*err = kti_program_find(program, name, &place)))
		return 0;
	if (place.namesakes && !place.symbol->is_global)
		*err = kti_error(KTI_ENOTFOUND, "several variables are called %s", name);
	return place.symbol->address;
}

uint64_t kti_linux_read(struct kti_program *program, const char *name, size_t size,
			struct kti_error **err)
{
	return kti_read_at(program, kti_linux_address(program, name, err), size, err);
}

/* Early arm64 kernels do not state KERNELOFFSET. Their code begins at _stext. */
static uint64_t load_offset(struct kti_linux *kernel, struct kti_image *image)
{
	uint64_t offset = 0;

	if (!kti_vmcoreinfo_number(kernel->info, "KERNELOFFSET", 16, &offset) && image &&
	    kti_vmcoreinfo_number(kernel->info, "SYMBOL(_stext)", 16, &offset))
		offset -= kti_image_section_address(image, ".text");
	return offset;
}

/* VMCOREINFO has had the build id only since 5.9, but the kernel's notes are in its memory. */
static const char *loaded_id(void *arg, struct kti_image *image)
{
	struct kti_linux *kernel = arg;
	struct kti_program *program = &kernel->target.program;
	struct kti_error *err = NULL;
	struct kti_span place = image->build_id_notes;
	struct kti_cursor notes =
		kti_read_bytes(program, place.start + load_offset(kernel, image),
			       KTI_MIN(place.size, MAX_NOTES_SIZE), &image->arena, &err);
	const char *id = kti_build_id_in(notes, &image->arena);
	bool is_blank = true;

	for (size_t i = 0; i < notes.left; i++)
		is_blank &= !notes.at[i];
	return !kti_succeeded(err) || is_blank ? NULL : id ? id : "";
}

struct kti_error *kti_linux_find_image(struct kti_linux *kernel)
{
	return kti_adapter_search(
		&kernel->target, &kernel->images,
		(struct kti_wanted_image){ .release_of = kti_linux_release_of,
					   .loaded_id = loaded_id,
					   .arg = kernel,
					   .put_off = &kernel->target.program.download_id,
					   .has_modules = true,
					   .package = kti_linux_package(kernel) },
		&kernel->named_image);
}

static void use_image(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;

	if (!kernel->named_image && !program->no_dwarf_reason)
		kti_report_damage(program->report, kti_linux_find_image(kernel));
	program->kernel.bias = load_offset(kernel, kernel->named_image);
	if (kernel->named_image)
		kti_program_use_image(program, kernel->named_image, program->kernel.bias);
	kernel->named_image = NULL;
}

static struct kti_error *read_own_tables(struct kti_program *program)
{
	struct kti_symtab *symtab = &program->kernel.symtab;

	if (!symtab->symbols.count) {
		KTI_TRY(kti_linux_read_kallsyms(program, symtab));
		program->has_own_names = true;
	}
	return kti_linux_read_btf(program);
}

static void count_cpus(struct kti_linux *kernel)
{
	struct kti_target *target = &kernel->target;
	kti_cpus cpus = { 0 };

	if (kti_succeeded(kti_linux_cpus(&target->program, &target->program.arena, &cpus))) {
		target->cpus = (int)cpus.count;
		return;
	}
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(kernel->core, "CORE", NT_PRSTATUS, note));)
		target->cpus = KTI_MAX(target->cpus, 0) + 1;
}

/* A whole dump would have needed no vmlinux, so the damage is the cause to name. */
static void explain_no_types(struct kti_linux *kernel, struct kti_error *err)
{
	struct kti_program *program = &kernel->target.program;

	kernel->has_lost_types = err->code != KTI_ENOTFOUND;
	kernel->no_types_reason = kti_error_to_text(&program->arena, err);
	if (kernel->has_lost_types)
		program->no_dwarf_reason =
			kti_arena_format(&program->arena, "the dump is %s, and has lost %s",
					 kernel->core->truncation ? "cut short" : "damaged",
					 kernel->no_types_reason);
}

/* Of x86's unwinders only that for frame pointers has the function, which a compiler may inline, or
 * the member. */
static bool keeps_frame_pointers(struct kti_program *program)
{
	struct kti_error *err = NULL;

	if (program->arch->elf_machine != EM_X86_64 ||
	    kti_program_symbol(program, "__start_orc_unwind"))
		return false;
	if (kti_program_symbol(program, "update_stack_state"))
		return true;
	kti_program_prefer(program, "unwind_next_frame");

	bool has_member = kti_has(kti_struct_at(program, "unwind_state", 0, &err), "got_irq");

	return kti_succeeded(err) && has_member;
}

void kti_linux_load(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	use_image(kernel);

	struct kti_error *err = read_own_tables(program);

	/* Only a dump that lacks its own symbols or types needs the image for every command. */
	if (err && program->download_id) {
		kti_program_need_dwarf(program);
		if (program->kernel.dwarf)
			kti_error_free(kti_linux_read_btf(program));
	}
	if (err && !program->types)
		explain_no_types(kernel, err);
	else
		kti_error_free(err);
	program->kernel.percpu = kti_linux_span(program, "__per_cpu_start", "__per_cpu_end");
	program->has_frame_pointers = keeps_frame_pointers(program);
	count_cpus(kernel);
}

struct kti_error *kti_linux_prepare(struct kti_program *program, const char *function)
{
	kti_program_load(program);
	if (!program->types && kti_linux_of(program)->has_lost_types)
		return kti_error(KTI_ECORRUPT, "%s", program->no_dwarf_reason);
	if (!program->types)
		return kti_error(KTI_ENOTFOUND, "this needs the kernel's vmlinux, because %s: %s",
				 kti_linux_of(program)->no_types_reason, program->no_dwarf_reason);
	kti_program_prefer(program, function);
	return NULL;
}
