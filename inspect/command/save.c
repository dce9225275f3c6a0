#include "inspect/source/save.h"
#include "inspect/command/output.h"

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_core *core = call->target->own_core;
	struct kti_output output;
	const char *path;

	KTI_TRY(kti_take_output(call, &path));
	KTI_TRY(kti_take_end(call));
	if (!path)
		return kti_error(KTI_EUSAGE, "save needs -o FILE");
	if (!core)
		return kti_error(KTI_ENOTFOUND, "this target holds no core of libkt's");
	if (core->truncation)
		kti_report_damage(call->report, kti_error(KTI_ETRUNCATED, "%s", core->truncation));
	KTI_TRY(kti_output_open(call, path, false, &output));
	return kti_output_finish(call, &output, kti_core_save(core, &call->arena, output.file),
				 "byte");
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_show_output(screen, row);
}

const struct kti_command kti_save_command = {
	.name = "save",
	.usage = "-o FILE",
	.summary = "save a core of libkt's as a plain ELF core, for gdb",
	.details =
		"The target may be a compressed core, a disk, or a console log with a core in it.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
