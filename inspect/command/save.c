#include "inspect/source/save.h"
#include "inspect/command/live.h"
#include "inspect/command/output.h"

#define PIECE 4096

static struct kti_error *pull(struct kti_call *call, const struct kti_core *core, FILE *file)
{
	uint64_t total = 0, done = 0;
	uint8_t bytes[PIECE];

	KTI_EACH(segment, &core->by_virtual.list)
		total += segment->stored;
	KTI_EACH(segment, &core->by_virtual.list) {
		for (uint64_t at = 0, len; at < segment->stored && !ferror(file); at += len) {
			len = KTI_MIN(segment->stored - at, sizeof(bytes));

			struct kti_error *err = kti_memory_read(core->virtual, segment->start + at,
								bytes, len, NULL);

			done = err ? total : done + len;
			if (call->progress)
				call->progress(done, total);
			KTI_TRY(err);
			fwrite(bytes, 1, len, file);
		}
	}
	return NULL;
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_core *core = call->target->own_core;
	bool is_minimal = kti_take_flag(call, "--minimal");
	struct kti_output output;
	struct kti_core planned;
	const char *path;

	KTI_TRY(kti_take_output(call, &path));
	KTI_TRY(kti_take_end(call));
	if (!path)
		return kti_error(KTI_EUSAGE, "save needs -o FILE");
	if (!core)
		return kti_error(KTI_ENOTFOUND, "this target holds no core of libkt's%s",
				 call->target->live ? "; QEMU's own dump-guest-memory saves a guest"
						    : "");
	if (is_minimal || core->live)
		KTI_TRY(kti_need_control(call, is_minimal ? "--minimal" : "pulling a core"));
	if (call->target->control) {
		KTI_TRY(call->target->control->plan_core(call->target, is_minimal, &call->arena,
							 &planned));
		core = &planned;
	}
	if (core->truncation)
		kti_report_damage(call->report, kti_error(KTI_ETRUNCATED, "%s", core->truncation));
	KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_MEMORY, &output));

	uint64_t size = kti_core_save(core, &call->arena, output.file);
	struct kti_error *err = core->virtual ? pull(call, core, output.file) : NULL;

	return err ? kti_output_close(call, &output, err)
		   : kti_output_finish(call, &output, size, "byte");
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_show_output(screen, row);
}

const struct kti_command kti_save_command = {
	.name = "save",
	.usage = "[--minimal] -o FILE",
	.summary = "save a core of libkt's as a plain ELF core, for gdb",
	.details =
		"The target may be a compressed core, a disk, or a console log with a core in it.\n"
		"From a running kernel it pulls one, which with --minimal has only the stacks,\n"
		"libkt's buffers and the essential pages.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
