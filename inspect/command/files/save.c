#include "inspect/format/elfcore/save.h"
#include "inspect/command/live/live.h"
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

static struct kti_error *check(const struct kti_call *call)
{
	return call->target->own_core
		       ? NULL
		       : kti_error(KTI_ENOTFOUND, "this target holds no core of libkt's%s",
				   call->target->live
					   ? "; QEMU's own dump-guest-memory saves a guest"
					   : "");
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_core *core = call->target->own_core;
	bool is_minimal = kti_option_given(&call->args, "minimal");
	struct kti_output output;
	struct kti_core planned;
	const char *path = kti_output_path(call);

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

const struct kti_command kti_save_command = {
	.name = "save",
	.summary = "save a core of libkt's as a plain ELF core, for gdb",
	.details =
		"The target may be a compressed core, a disk, or a console log with a core in it.\n"
		"From a running kernel it pulls one.\n",
	.group = KTI_GROUP_TOOLS,
	.options = KTI_OPTIONS(
		{ "minimal", KTI_FLAG,
		  .help = "pull only the stacks, libkt's buffers and the essential pages" },
		{ "o", KTI_TAKES_TEXT("FILE"), .is_required = true, .help = "where to save it" }),
	.columns = KTI_COLUMNS({ "path", KTI_AS_TEXT }, { "count", KTI_AS_BYTES }),
	.check = check,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
};
