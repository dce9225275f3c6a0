#include <elf.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/linux/linux.h"

#define BANNER "Linux version "
#define MAX_RELEASE 64

static const struct kti_program_ops program_ops = {
	.list_modules = kti_linux_list_modules,
	.load_symbols = kti_linux_load_symbols,
	.percpu_offset = kti_linux_percpu_offset,
	.unwind = kti_linux_unwind,
};

static const struct kti_target_ops ops = {
	.panics = kti_linux_panics,
	.log = kti_linux_log,
	.threads = kti_linux_threads,
	.running = kti_linux_running,
	.stack = kti_linux_stack,
	.crashed_cpu = kti_linux_crashed_cpu,
};

struct kti_error *kti_linux_prepare(struct kti_program *program, const char *function)
{
	if (!program->types)
		return kti_error(KTI_ENOTFOUND, "reading a Linux core needs its vmlinux: %s",
				 program->no_dwarf_reason);
	kti_program_prefer(program, function);
	return NULL;
}

static const char *release_of(struct kti_image *image)
{
	struct kti_arena arena = { 0 };
	struct kti_symtab symtab = { 0 };
	const char *release = NULL;

	kti_image_symbols(image, 0, &arena, &symtab);

	const struct kti_symbol *banner = kti_symtab_find(&symtab, "linux_banner", &(size_t){ 0 });
	struct kti_cursor bytes =
		banner ? kti_image_bytes_at(image, banner->address) : (struct kti_cursor){ 0 };
	const char *rest = kti_after(kti_take_string(&bytes), BANNER);

	if (rest)
		release = kti_arena_text(&image->arena, rest,
					 KTI_MIN(strcspn(rest, " "), MAX_RELEASE));
	kti_arena_free(&arena);
	return release;
}

/* A kernel that was linked without one reports zeros. */
static const char *build_id_of(struct kti_cursor info, struct kti_arena *arena)
{
	const char *id = kti_vmcoreinfo_text(info, "BUILD-ID", arena);

	return id && id[strspn(id, "0")] ? id : NULL;
}

static struct kti_span span_between(struct kti_program *program, const char *first,
				    const char *last)
{
	const struct kti_symbol *start = kti_program_symbol(program, first),
				*end = kti_program_symbol(program, last);

	return start && end ? (struct kti_span){ start->address, end->address - start->address }
			    : (struct kti_span){ 0 };
}

static void describe_from_symbols(struct kti_target *target)
{
	struct kti_program *program = &target->program;
	struct kti_linux *kernel = kti_linux_of(program);
	kti_cpus cpus = { 0 };

	program->kernel.percpu = span_between(program, "__per_cpu_start", "__per_cpu_end");
	kernel->orc_addresses =
		span_between(program, "__start_orc_unwind_ip", "__stop_orc_unwind_ip");
	kernel->orc_entries =
		span_between(program, "__start_orc_unwind", "__stop_orc_unwind").start;
	/* Only the frame pointer unwinder has this. */
	program->has_frame_pointers =
		!kernel->orc_entries && kti_program_symbol(program, "update_stack_state");
	if (kti_succeeded(kti_linux_cpus(program, &program->arena, &cpus))) {
		target->cpus = (int)cpus.count;
		return;
	}
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(kernel->core, "CORE", NT_PRSTATUS, note));)
		target->cpus = KTI_MAX(target->cpus, 0) + 1;
}

struct kti_error *kti_linux_open(struct kti_input *input, struct kti_target **target)
{
	struct kti_cursor info =
		input->core ? kti_vmcoreinfo_find(input->core) : (struct kti_cursor){ 0 };
	uint64_t load_offset = 0;

	if (!info.left)
		return NULL;

	struct kti_linux *kernel = kti_adapter_new(input, sizeof(*kernel), &ops, &program_ops);
	struct kti_arena *arena = &kernel->target.program.arena;

	*target = &kernel->target;
	kernel->core = input->core;
	kernel->physical = input->core->by_physical;
	kernel->target.kernel = "linux";
	kernel->target.has_all_threads = true;
	kernel->target.release = kti_vmcoreinfo_text(info, "OSRELEASE", arena);
	kernel->target.build_id = build_id_of(info, arena);

	struct kti_error *err = kti_vmcoreinfo_number(info, "KERNELOFFSET", 16, &load_offset)
					? kti_linux_map_memory(kernel, info)
					: kti_error(KTI_ECORRUPT, "VMCOREINFO lacks KERNELOFFSET");

	if (err)
		return input->core->truncation ? kti_error_wrap(err, "%s", input->core->truncation)
					       : err;
	KTI_TRY(kti_adapter_find_image(*target, input,
				       (struct kti_wanted_image){ .release_of = release_of },
				       load_offset));
	describe_from_symbols(*target);
	return NULL;
}
