#include "inspect/command/data/object.h"
#include "inspect/command/data/space.h"

static struct kti_error *run(struct kti_call *call)
{
	struct kti_query *q = &call->query;
	struct kti_value *row = kti_row(q->arena);
	struct kti_expr expr;
	const char *text = "";

	KTI_TRY(kti_take_thread_expr(call, &expr));
	KTI_TRY(kti_take_rest(call, &text));

	struct kti_object object = kti_expr_run_typed(q, &expr, kti_expr_parse(q, &expr, text));

	if (kti_type_strip(object.type)->kind == KTI_VOID && !object.text)
		kti_raise(q, KTI_EFAILED,
			  "what is at 0x%" PRIx64
			  " has no type; give it one, as in *(long *)0x%" PRIx64,
			  object.address, object.address);
	kti_put_text(row, "type",
		     object.text ? "string" : kti_type_declare(q->arena, object.type, ""));
	if (!kti_put_object(q, row, "value", object))
		return kti_take_error(q);
	kti_put(row, "address", object.is_value ? KTI_NULL : KTI_ADDRESS, object.address);
	kti_put_known(row, "cpu", expr.used_cpu ? (int64_t)expr.cpu : KTI_UNKNOWN);
	kti_put_text(row, "string", kti_pointed_text(object, q->arena));
	/* --hex changes only the text, so it is no field. */
	row->number = kti_option_given(&call->args, "hex");
	kti_check(q, kti_emit(call, row));
	return kti_take_error(q);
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
	.usage = "EXPRESSION",
	.summary = "the value of a C expression",
	.details =
		"It may use variables, enumerators, members, indexing, casts, * & sizeof typeof, C's\n"
		"integer operators, offsetof and container_of. It sees $thread, and the current frame's\n"
		"registers and locals (see `frame`). $NAME = EXPRESSION keeps a result.\n"
		"A per-CPU variable is that of the current thread's CPU, unless --cpu or\n"
		"per_cpu(VARIABLE, N) says otherwise; for a per-CPU pointer use per_cpu_ptr(POINTER, N).\n"
		"To see an array: print *(long (*)[4])ADDRESS\n",
	.group = KTI_GROUP_DATA,
	.options = KTI_OPTIONS({ "hex", KTI_FLAG, .help = "show each integer's bits" },
			       KTI_CPU_OPTION, KTI_THREAD_OPTION),
	.columns = KTI_COLUMNS({ "type", KTI_AS_TEXT }, { "value", KTI_AS_ANY },
			       { "address", KTI_AS_ADDRESS }, { "cpu", KTI_AS_NUMBER },
			       { "string", KTI_AS_TEXT }),
	.needs = KTI_NEEDS_PROGRAM,
	.bars = KTI_BARS_ARE_C,
	.takes_expression = true,
	.run = run,
	.show = show,
};
