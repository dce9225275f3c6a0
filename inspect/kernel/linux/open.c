#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/explorer.h"
#include "inspect/kernel/linux/guest.h"
#include "inspect/kernel/linux/oops.h"

#define BANNER "Linux version "
#define MAX_RELEASE 64

static void close_kernel(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	kti_image_close(kernel->named_image);
	kti_map_free(&kernel->symbol_types);
	kti_map_free(&kernel->vmalloc_pages);
	kti_linux_close_unwinding(kernel);
}

static const struct kti_program_ops program_ops = {
	.load = kti_linux_load,
	.close = close_kernel,
	.list_modules = kti_linux_list_modules,
	.load_symbols = kti_linux_load_symbols,
	.find_image = kti_linux_find_module,
	.percpu_offset = kti_linux_percpu_offset,
	.unwind = kti_linux_unwind,
	.recover = kti_linux_recover,
	.generated_code = kti_linux_generated_code,
};

static const struct kti_target_ops ops = {
	.panics = kti_linux_panics,
	.log = kti_linux_log,
	.threads = kti_linux_threads,
	.running = kti_linux_running,
	.stack = kti_linux_stack,
	.crashed_cpu = kti_linux_crashed_cpu,
	.resolve_frames = kti_linux_resolve_frames,
	.view_sysctls = kti_linux_sysctls,
	.find_waits = kti_linux_waits,
	.vitals = kti_linux_vitals,
	.usage = kti_linux_usage,
	.trace = kti_linux_trace,
	.second_trace = kti_linux_module_trace,
	.explorer = &kti_linux_explorer,
};

const char *kti_linux_release_of(struct kti_image *image)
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

struct kti_error *kti_linux_open(struct kti_input *input, struct kti_target **target)
{
	const struct kti_note *note =
		input->core ? kti_core_note(input->core, "VMCOREINFO", 0, NULL) : NULL;
	struct kti_cursor info = note ? note->payload : (struct kti_cursor){ 0 };

	/* QEMU copies the note only if it has a vmcoreinfo device. */
	if (!note && input->core && input->core->live)
		info = kti_vmcoreinfo_in_guest(input->core, &input->arena);
	else if (!note && input->core)
		KTI_TRY(kti_vmcoreinfo_in_dump(input->core, &input->arena, &info));
	if (!info.left)
		return NULL;

	struct kti_linux *kernel = kti_adapter_new(input, sizeof(*kernel), &ops, &program_ops);
	struct kti_arena *arena = &kernel->target.program.arena;

	*target = &kernel->target;
	kernel->core = input->core;
	kernel->info = info;
	if (!note)
		kernel->target.found_note = (struct kti_note){ "VMCOREINFO", 0, info };
	kernel->images = input->options->images;
	kernel->target.kernel = "linux";
	kernel->target.has_all_threads = kernel->target.has_waits = true;
	kernel->target.release = kti_vmcoreinfo_text(info, "OSRELEASE", arena);
	kernel->target.build_id = build_id_of(info, arena);
	if (input->core->is_filtered)
		kernel->target.why_absent =
			"the dump was filtered, and a makedumpfile that is older than the kernel can leave out pages that are in use";

	struct kti_error *err = kti_linux_map_memory(kernel);

	if (err)
		return input->core->truncation ? kti_error_wrap(err, "%s", input->core->truncation)
					       : err;
	kernel->target.hostname = kti_linux_hostname(kernel);
	/* The wrong image is refused at once, whatever the command. */
	return kernel->images.path_count ? kti_linux_find_image(kernel) : NULL;
}
