/* Symbols and types, from the kernel's image or else from the dump. They are loaded when first
 * wanted, since the log needs neither. */
#include <elf.h>
#include <string.h>

#include "inspect/logs/dialects/linux/oops.h"
#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/variables.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/cpus.h"

#define MAX_NOTES_SIZE 4096

uint64_t kti_linux_slide(struct kti_linux *kernel, struct kti_image *image)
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
	struct kti_query q = kti_query_of(&kernel->target.program, &image->arena);
	struct kti_span place = image->build_id_notes;
	struct kti_cursor notes = kti_read_bytes(&q, place.start + kti_linux_slide(kernel, image),
						 KTI_MIN(place.size, MAX_NOTES_SIZE));
	const char *id = kti_build_id_in(notes, &image->arena);
	bool is_blank = true;

	for (size_t i = 0; i < notes.left; i++)
		is_blank &= !notes.at[i];
	return !kti_succeeded(q.error) || is_blank ? NULL : id ? id : "";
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
					   .has_user_code = true,
					   .package = kti_linux_package(kernel) },
		&kernel->named_image);
}

static void use_image(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;

	if (!kernel->named_image && !program->no_dwarf_reason)
		kti_report_damage(program->report, kti_linux_find_image(kernel));
	program->kernel.bias = kti_linux_slide(kernel, kernel->named_image);
	if (kernel->named_image)
		kti_program_use_image(program, kernel->named_image, program->kernel.bias);
	kernel->named_image = NULL;
}

const struct kti_symtab *kti_linux_symbols(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	if (!program->kernel.symtab.symbols.count && !kernel->no_symbols)
		kernel->no_symbols = kti_linux_read_kallsyms(program, &program->kernel.symtab);
	return &program->kernel.symtab;
}

static struct kti_error *read_own_tables(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;
	bool has_images_names = program->kernel.image && program->kernel.symtab.symbols.count;
	const struct kti_symtab *symtab = kti_linux_symbols(program);

	if (!symtab->symbols.count)
		return kti_error_copy(kernel->no_symbols);
	program->has_own_names = !has_images_names;
	kti_linux_seek_variables(kernel);
	return kti_linux_read_btf(program);
}

static void count_cpus(struct kti_linux *kernel)
{
	struct kti_target *target = &kernel->target;
	struct kti_query q = kti_query_of(&target->program, &target->program.arena);
	kti_cpus cpus = { 0 };

	kti_linux_cpus(&q, &cpus);
	if (kti_succeeded(q.error)) {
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
	const char *reason = err->message;

	if (err->code == KTI_ENOTFOUND) {
		program->no_types =
			kti_error(KTI_ENOTFOUND, "this needs the kernel's vmlinux, because %s: %s",
				  reason, program->no_dwarf_reason);
		return;
	}
	program->no_dwarf_reason =
		kti_arena_format(&program->arena, "the dump is %s, and has lost %s",
				 kernel->core->truncation ? "cut short" : "damaged", reason);
	program->no_types = kti_error(KTI_ECORRUPT, "%s", program->no_dwarf_reason);
}

static void load_build(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	use_image(kernel);

	struct kti_error *err = read_own_tables(kernel);

	/* Only a dump that lacks its own symbols or types needs the image for every command. */
	if (err && program->download_id) {
		kti_program_need_dwarf(program);
		if (program->kernel.dwarf)
			kti_error_free(kti_linux_read_btf(program));
	}
	if (err && !program->types) {
		explain_no_types(kernel, err);
		kti_linux_use_bare_types(kernel);
	}
	kti_error_free(err);
	program->kernel.percpu = kti_linux_span(program, "__per_cpu_start", "__per_cpu_end");
}

void kti_linux_load(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	/* A live kernel's build is there already if an earlier stop loaded it. */
	if (program->types)
		kti_linux_seek_variables(kernel);
	else
		load_build(program);
	program->has_frame_pointers =
		kernel->arch->keeps_frame_pointers && kernel->arch->keeps_frame_pointers(program);
	count_cpus(kernel);
}
