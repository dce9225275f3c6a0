/* Opens a Linux core. The program's symbols and types are loaded later, when first wanted. */
#include <string.h>

#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/guest.h"
#include "inspect/os/linux/boot/variables.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/diagnose/panic.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/log/printk.h"
#include "inspect/os/linux/sched/threads.h"
#include "inspect/os/linux/subjects.h"
#include "inspect/os/linux/unwind/unwind.h"

#define MAX_BANNER 512

static void close_kernel(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	kti_image_close(kernel->named_image);
	kti_error_free(kernel->no_symbols);
	kti_map_free(&kernel->vmalloc_pages);
	kti_linux_close_unwinding(kernel);
	kti_linux_close_variables(kernel);
	if (kernel->paging.physical && kernel->paging.physical->close)
		kernel->paging.physical->close(kernel->paging.physical);
}

/* clang drops a static function's unused parameters, and does not rename it as gcc does. */
static bool keeps_prototype(struct kti_program *program, const struct kti_symbol *function)
{
	if (function->is_global)
		return true;

	const struct kti_symbol *banner = kti_program_symbol(program, "linux_banner");
	struct kti_arena arena = { 0 };
	struct kti_query q = kti_query_of(program, &arena);
	bool is_gccs = banner && strstr(kti_read_string(&q, banner->address, MAX_BANNER), "gcc");

	kti_error_free(q.error);
	kti_arena_free(&arena);
	return is_gccs;
}

static const struct kti_program_ops program_ops = {
	.load = kti_linux_load,
	.close = close_kernel,
	.list_modules = kti_linux_list_modules,
	.load_symbols = kti_linux_load_symbols,
	.find_image = kti_linux_find_module,
	.load_btf = kti_linux_load_btf,
	.declaration_of = kti_linux_declaration_of,
	.infer_symbol = kti_linux_infer_symbol,
	.percpu_offset = kti_linux_percpu_offset,
	.unwind = kti_linux_unwind,
	.recover = kti_linux_recover,
	.generated_code = kti_linux_generated_code,
	.keeps_prototype = keeps_prototype,
};

static const struct kti_target_ops ops = {
	.panics = kti_linux_panics,
	.log = kti_linux_log,
	.threads = kti_linux_threads,
	.count_threads = kti_linux_count_threads,
	.running = kti_linux_running,
	.stack = kti_linux_stack,
	.expect_stacks = kti_linux_expect_stacks,
	.crashed_cpu = kti_linux_crashed_cpu,
	.subjects = kti_linux_subjects,
};

/* A kernel that was linked without a build id reports zeros. */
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
	kti_adapter_inherit(*target, input, kti_linux_slide(kernel, NULL));
	return kti_linux_use_given(kernel);
}
