#include "inspect/command/object.h"

static struct kti_error *untyped(struct kti_object object)
{
	if (object.program->no_dwarf_reason)
		return kti_error(KTI_ENOTFOUND, "that has no type: %s",
				 object.program->no_dwarf_reason);
	return kti_error(KTI_EFAILED,
			 "what is at 0x%" PRIx64
			 " has no type; give it one, as in *(long *)0x%" PRIx64,
			 object.address, object.address);
}

static struct kti_error *run(struct kti_call *call)
{
	bool hex = kti_take_flag(call, "--hex");
	struct kti_value *row = kti_row(&call->arena);
	bool is_shown;
	struct kti_object object;
	struct kti_expr expr;
	const char *text = "";

	KTI_TRY(kti_take_expr(call, &expr));
	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_expr_evaluate(&expr, text, &object));
	if (kti_type_strip(object.type)->kind == KTI_VOID)
		return untyped(object);
	kti_put_text(row, "type", kti_type_declare(&call->arena, object.type, ""));

	struct kti_error *err = kti_put_object(row, "value", object, &is_shown);

	if (!is_shown)
		return err;

	const struct kti_value *value = kti_get(row, "value");
	bool is_pointer = kti_type_strip(object.type)->kind == KTI_POINTER;

	kti_put(row, "address", object.is_value ? KTI_NULL : KTI_ADDRESS, object.address);
	kti_put_known(row, "cpu", expr.used_cpu ? (int64_t)expr.cpu : KTI_UNKNOWN);
	kti_put_text(row, "string",
		     is_pointer ? kti_pointed_text(object, value->number, &call->arena) : NULL);
	row->number = hex; /* It changes only the text, so it is no field. */
	kti_fail(&err, kti_emit(call, row));
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_FAINT, "(%s) ", kti_get_text(row, "type", ""));
	kti_show_object(screen, kti_get(row, "value"), 0, row->number);
	if (kti_get(row, "cpu")->kind)
		kti_print(screen, KTI_FAINT, "  (CPU %" PRIu64 "'s copy)",
			  kti_get(row, "cpu")->number);
	kti_newline(screen);
}

const struct kti_command kti_print_command = {
	.name = "print",
	.alias = "p",
	.usage = "[--hex] [--cpu N] EXPRESSION",
	.summary = "the value of a C expression",
	.details =
		"It may use variables, enumerators, members, indexing, casts, * & sizeof, C's integer\n"
		"operators, offsetof and container_of. A per-CPU variable is that of the CPU that\n"
		"crashed, unless --cpu or per_cpu(VARIABLE, N) says otherwise; for a per-CPU pointer\n"
		"use per_cpu_ptr(POINTER, N). To see an array: print *(long (*)[4])ADDRESS\n",
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
