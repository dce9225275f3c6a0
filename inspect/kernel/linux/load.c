/* Symbols and types, from the kernel's image or else from the dump. They are loaded when first
 * wanted, since the log needs neither. */
#include <elf.h>
#include <string.h>

#include "inspect/kernel/linux/linux.h"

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
static uint64_t load_offset(struct kti_linux *kernel)
{
	struct kti_section code;
	uint64_t offset = 0;

	if (!kti_vmcoreinfo_number(kernel->info, "KERNELOFFSET", 16, &offset) &&
	    kti_vmcoreinfo_number(kernel->info, "SYMBOL(_stext)", 16, &offset) &&
	    kti_succeeded(kti_image_section(kernel->named_image, ".text", &code)))
		offset -= code.address;
	return offset;
}

static void use_image(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;

	if (!kernel->named_image && !program->no_dwarf_reason)
		kti_report_damage(program->report, kti_linux_find_image(kernel));
	if (kernel->named_image)
		kti_program_use_image(program, kernel->named_image, load_offset(kernel));
	kernel->named_image = NULL;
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

void kti_linux_load(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	use_image(kernel);

	struct kti_symtab *symtab = &program->kernel.symtab;
	struct kti_error *err =
		symtab->symbols.count ? NULL : kti_linux_read_kallsyms(program, symtab);

	if (!err)
		err = kti_linux_read_btf(program);
	if (err && !program->types)
		explain_no_types(kernel, err);
	else
		kti_error_free(err);
	program->kernel.percpu = kti_linux_span(program, "__per_cpu_start", "__per_cpu_end");
	kernel->entry_code = kti_linux_span(program, "__entry_text_start", "__entry_text_end");
	kernel->orc_addresses =
		kti_linux_span(program, "__start_orc_unwind_ip", "__stop_orc_unwind_ip");
	kernel->orc_entries =
		kti_linux_span(program, "__start_orc_unwind", "__stop_orc_unwind").start;
	/* Only x86's frame pointer unwinder has this. */
	program->has_frame_pointers =
		!kernel->orc_entries && kti_program_symbol(program, "update_stack_state");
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
