#include "inspect/command/command.h"

static struct kti_error *run(struct kti_call *call)
{
	struct kti_program *program = &call->target->program;

	struct kti_error *err = kti_program_list_modules(program);

	KTI_EACH(module, &program->modules) {
		struct kti_value *row = kti_row(&call->arena);
		uint64_t size = 0;

		KTI_EACH(span, &module->spans)
			size += span->size;
		kti_put_text(row, "name", module->name);
		kti_put(row, "base", size ? KTI_ADDRESS : KTI_NULL,
			size ? module->spans.items->start : 0);
		kti_put(row, "size", size ? KTI_UNSIGNED : KTI_NULL, size);
		kti_put(row, "address", module->address ? KTI_ADDRESS : KTI_NULL, module->address);
		kti_put_text(row, "taint", module->taint);
		kti_fail(&err, kti_emit(call, row));
	}
	if (!err && !program->modules.count)
		kti_report_note(call->report, "this kernel has no modules");
	return err;
}

const struct kti_command kti_modules_command = {
	.name = "modules",
	.summary = "the loaded modules",
	.details =
		"BASE is where its code starts. ADDRESS is that of the kernel's structure for it.\n",
	.group = KTI_GROUP_SYSTEM,
	.columns = KTI_COLUMNS({ "base", KTI_AS_ADDRESS, .width = 20 },
			       { "size", KTI_AS_NUMBER, .width = 10 },
			       { "address", KTI_AS_ADDRESS, .width = 20 },
			       { "taint", KTI_AS_TEXT, .width = 7 }, { "name", KTI_AS_TEXT }),
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
};
