#include "inspect/command/crash/locals.h"

#include "inspect/command/data/object.h"
#include "inspect/debug/code/arguments.h"

#define INDENT 28

const struct kti_column kti_local_columns[] = {
	{ "name", KTI_AS_TEXT },
	{ "type", KTI_AS_TEXT },
	{ "value", KTI_AS_ANY },
	{ "reason", KTI_AS_TEXT },
	{ "at_entry", KTI_AS_BOOLEAN, .help = "the value is what the caller passed" },
	{ 0 },
};

static void put_local(struct kti_value *list, const struct kti_local *local)
{
	struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);
	struct kti_query q = { .program = local->object.program, .arena = list->arena };

	kti_put_text(out, "name", local->name);
	kti_put_text(out, "type",
		     local->type_name ? local->type_name
				      : kti_type_declare(list->arena, local->object.type, ""));
	if (!local->reason)
		kti_put_object(&q, out, "value", local->object);
	if (out->count == 2)
		kti_put(out, "value", KTI_NULL, 0);
	kti_put_text(out, "reason",
		     q.error ? kti_error_to_text(list->arena, q.error) : local->reason);
	kti_put(out, "at_entry", KTI_TRUTH, local->is_at_entry);
}

void kti_put_locals(struct kti_call *call, struct kti_value *row, const struct kti_stack *stack)
{
	struct kti_value *out = kti_get(row, "frames")->first;

	KTI_EACH(frame, &stack->frames) {
		kti_locals locals = { 0 };
		struct kti_error *err =
			kti_frame_locals(&call->target->program, frame, row->arena, &locals);
		bool has_arguments = !err || (err->code == KTI_ENOTFOUND &&
					      kti_proved_arguments(frame, row->arena, &locals));
		struct kti_value *arguments =
			kti_put(out, "arguments", has_arguments ? KTI_LIST : KTI_NULL, 0);
		struct kti_value *others = kti_put(out, "locals", err ? KTI_NULL : KTI_LIST, 0);

		KTI_EACH(local, &locals)
			put_local(local->is_argument ? arguments : others, local);
		if (kti_error_is(err, KTI_ENOTFOUND))
			kti_error_free(err);
		else
			kti_report_damage(call->report, err);
		out = out->next;
	}
}

static void show_list(struct kti_screen *screen, const struct kti_value *list, enum kti_style style)
{
	for (const struct kti_value *local = list->first; local; local = local->next) {
		kti_tab(screen, INDENT);
		kti_print(screen, style, "%s", kti_get_text(local, "name", ""));
		kti_print(screen, KTI_PLAIN,
			  kti_get(local, "at_entry")->number ? "@entry = " : " = ");
		if (kti_get(local, "value")->kind)
			kti_show_object(screen, kti_get(local, "value"), INDENT, false);
		else
			kti_print(screen, KTI_FAINT, "(%s)",
				  kti_get_text(local, "reason", "not known"));
		kti_newline(screen);
	}
}

void kti_show_locals(struct kti_screen *screen, const struct kti_value *frame)
{
	show_list(screen, kti_get(frame, "arguments"), KTI_HEADING);
	show_list(screen, kti_get(frame, "locals"), KTI_PLAIN);
}
