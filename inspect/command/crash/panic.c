#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/finding.h"
#include "inspect/command/crash/locals.h"
#include "inspect/command/crash/values.h"

#define INDENT 7
#define BYTES_IN_A_LINE 16
#define REGISTERS_IN_A_LINE 3

static struct kti_error *run(struct kti_call *call)
{
	bool with_locals = kti_option_given(&call->args, "locals");
	kti_panics panics = { 0 };

	struct kti_error *err =
		KTI_ASK(call->target, &call->arena, call->target->ops->panics, &panics);

	const struct kti_panic *cause = kti_panic_cause(&panics);
	/* A core's list begins with its cause, and a text's keeps the order of the text. */
	size_t first = call->target->core && cause && panics.items->was_survived
			       ? (size_t)(cause - panics.items)
			       : 0;

	for (size_t i = 0; i < panics.count && !kti_interrupted; i++) {
		struct kti_panic *panic = &panics.items[(first + i) % panics.count];
		struct kti_value *row = kti_row(&call->arena);

		if (panic->was_survived && KTI_OFFER(call->target, resolve_frames))
			kti_fail(&err, KTI_ASK(call->target, &call->arena,
					       KTI_OFFER(call->target, resolve_frames), panic));

		const struct kti_instruction *instruction =
			kti_faulting_instruction(&call->target->program, panic, &call->arena);

		kti_put_panic(row, call->target, panic, instruction);
		/* Memory has changed since a report that the kernel survived. */
		if (kti_option_given(&call->args, "full") && call->target->core &&
		    !panic->was_survived && !panic->from_earlier_boot) {
			kti_put_register_identities(row, call->target);
			kti_put_words(row, call->target, &panic->stack);
		}
		if (with_locals)
			kti_put_locals(call, row, &panic->stack);
		kti_fail(&err, kti_emit(call, row));
	}
	if (panics.count)
		kti_note_missing_image(call);
	if (!cause && !err && call->target->is_snapshot)
		kti_report_note(call->report, "a %s records no panic", call->target->format);
	else if (!cause && !err)
		kti_report_note(call->report, call->target->kernel
						      ? "no panic: this kernel had not crashed"
						      : "no panic was found in this text");
	return err;
}

static void show_data(struct kti_screen *screen, const struct kti_value *data)
{
	const char *hex = kti_get_text(data, "bytes", "");

	kti_print(screen, KTI_HEADING, "  %s:", kti_get_text(data, "name", ""));
	if (kti_get(data, "text")->text)
		kti_print(screen, KTI_PLAIN, " \"%s\"", kti_get(data, "text")->text);
	if (kti_get(data, "faulted")->number)
		kti_print(screen, KTI_ALARM, " (its hook faulted)");
	if (kti_get(data, "cut")->number)
		kti_print(screen, KTI_FAINT, " (cut short)");
	/* A small number can pass for text, so the bytes of anything that short are shown too. */
	for (size_t i = 0; hex[2 * i] && (!kti_get(data, "text")->text ||
					  strlen(kti_get(data, "text")->text) <= 8);
	     i++) {
		if (i % BYTES_IN_A_LINE == 0) {
			kti_newline(screen);
			kti_print(screen, KTI_FAINT, "    %04zx", i);
		}
		kti_print(screen, KTI_PLAIN, " %.2s", hex + 2 * i);
	}
	kti_newline(screen);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	size_t shown = 0;

	if (!is_first)
		kti_newline(screen);
	kti_print(screen, KTI_HEADING, "%s:", kti_title_of(row));

	size_t indent = KTI_MAX(INDENT, screen->column + 1);

	kti_show_cause(screen, row, indent);
	kti_show_faulting_instruction(screen, row, indent);
	kti_show_stack(screen, row);
	kti_show_finding(screen, row);
	for (const struct kti_value *reg = kti_get(row, "registers")->first; reg; reg = reg->next) {
		if (!reg->kind)
			continue;
		kti_print(screen, KTI_FAINT, "%8s", reg->key);
		kti_print(screen, KTI_PLAIN, " %016" PRIx64, reg->number);
		if (++shown % REGISTERS_IN_A_LINE == 0)
			kti_newline(screen);
	}
	if (screen->column)
		kti_newline(screen);
	kti_show_register_identities(screen, row);
	for (const struct kti_value *data = kti_get(row, "data")->first; data; data = data->next)
		show_data(screen, data);
}

const struct kti_command kti_panic_command = {
	.name = "panic",
	.summary = "each panic, oops or warning, and which of them is the cause",
	.details =
		"Shows the message, the thread, the backtrace from the fault on, the registers,\n"
		"and any data that the kernel attached.\n"
		"A sanitizer's report adds who allocated and freed the object, and the shadow.\n",
	.group = KTI_GROUP_CRASH,
	.options = KTI_OPTIONS(
		{ "full", KTI_FLAG,
		  .help = "add what each register and each word of a frame points to" },
		{ "locals", KTI_FLAG,
		  .help = "add each frame's arguments and local variables, where they are known" }),
	.columns = KTI_COLUMNS(KTI_PANIC_COLUMNS,
			       { "points_to", KTI_AS_RECORD, .help = "by register" }),
	.needs = KTI_NEEDS_TARGET,
	.run = run,
	.show = show,
};
