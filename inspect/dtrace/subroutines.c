/* D's functions that have a value. */
#include <string.h>

#include "inspect/dtrace/compiler.h"

#define INT 4

/* NOLINTBEGIN(misc-no-recursion): kti_d_expression bounds the nesting */

static void finish_length(struct kti_compiler *c)
{
	kti_d_push(c, KT_BLOB_MAX);
	kti_d_op(c, KT_OP_AND, -1);
}

static void finish_copyin(struct kti_compiler *c)
{
	kti_d_call(c, KT_CALL_ADDRESS, 0, 1, true);
}

/* The stack has a string and the part to find in it. An index of -1 leaves nothing. */
static void finish_strstr(struct kti_compiler *c)
{
	kti_d_op_with(c, KT_OP_PICK, 1, 1, 1);
	kti_d_op(c, KT_OP_SWAP, 0);
	kti_d_call(c, KT_CALL_FIND, 0, 2, true);
	kti_d_op_with(c, KT_OP_ZERO_EXTEND, 0, 31, 1);
	kti_d_push(c, KT_BLOB_MAX);
	kti_d_call(c, KT_CALL_SUBSTRING, 0, 3, true);
}

/* In `takes`, s is a string and n a number. N is a number that may be left out, and is then
 * the largest that is allowed. */
static const struct subroutine {
	const char *name, *takes;
	uint8_t gives;
	enum kt_probe_call call; /* 0 for none */
	unsigned operand;
	void (*finish)(struct kti_compiler *c);
} subroutines[] = {
	{ "copyinstr", "nN", KT_VALUE_STRING, KT_CALL_STRING, 1, NULL },
	{ "copyin", "nn", KT_VALUE_POINTER, KT_CALL_BYTES, 1, finish_copyin },
	{ "strlen", "s", 8 | KT_VALUE_UNSIGNED, 0, 0, finish_length },
	{ "strjoin", "ss", KT_VALUE_STRING, KT_CALL_JOIN, 0, NULL },
	{ "substr", "snN", KT_VALUE_STRING, KT_CALL_SUBSTRING, 0, NULL },
	{ "strstr", "ss", KT_VALUE_STRING, 0, 0, finish_strstr },
	{ "index", "ss", INT, KT_CALL_FIND, 0, NULL },
	{ "rindex", "ss", INT, KT_CALL_FIND, 1, NULL },
	{ "speculation", "", INT, KT_CALL_SPECULATION, 0, NULL },
	{ "stack", "N", KT_VALUE_STACK, KT_CALL_STACK, 0, NULL },
	{ "ustack", "N", KT_VALUE_USER_STACK, KT_CALL_STACK, 1, NULL },
	{ "func", "n", KT_VALUE_SYMBOL, 0, 0, NULL },
	{ "sym", "n", KT_VALUE_SYMBOL, 0, 0, NULL },
	{ "mod", "n", KT_VALUE_MODULE, 0, 0, NULL },
	{ "ufunc", "n", KT_VALUE_SYMBOL, 0, 0, NULL },
	{ "usym", "n", KT_VALUE_SYMBOL, 0, 0, NULL },
	{ "uaddr", "n", KT_VALUE_PLACE, 0, 0, NULL },
};

bool kti_d_has_arguments(struct kti_compiler *c, const struct kti_syntax *call, size_t least,
			 size_t most)
{
	if (call->list.count < least)
		kti_d_fail(c, call->at, "%s needs %s%zu argument%s", call->text,
			   least < most ? "at least " : "", least, least == 1 ? "" : "s");
	else if (call->list.count > most)
		kti_d_fail(c, call->list.items[most]->at, "%s has too many arguments", call->text);
	return !kti_d_failed(c);
}

static void push_arguments(struct kti_compiler *c, const struct subroutine *subroutine,
			   const struct kti_syntax *call)
{
	const char *kinds = subroutine->takes;

	if (!kti_d_has_arguments(c, call, strcspn(kinds, "N"), strlen(kinds)))
		return;
	for (size_t i = 0; kinds[i]; i++) {
		if (i == call->list.count)
			kti_d_push(c, subroutine->call != KT_CALL_STACK ? INT32_MAX
				      : subroutine->operand             ? c->user_frames
									: c->stack_frames);
		else if (kinds[i] == 's')
			kti_d_string(c, kti_d_expression(c, call->list.items[i]), false);
		else
			kti_d_scalar(c, kti_d_expression(c, call->list.items[i]));
	}
}

struct kti_operand kti_d_subroutine(struct kti_compiler *c, const struct kti_syntax *call)
{
	const char *name = call->text, *at = call->at;
	const struct subroutine *found = subroutines;

	while (found < subroutines + KTI_COUNT(subroutines) && strcmp(found->name, name) != 0)
		found++;
	if (found == subroutines + KTI_COUNT(subroutines)) {
		kti_d_fail(c, at, "%s is no function that this version of D allows here", name);
		return kti_d_value(kti_d_integer(c, INT, true), at);
	}
	push_arguments(c, found, call);
	if (found->call)
		kti_d_call(c, found->call, found->operand, strlen(found->takes), true);
	if (found->finish)
		found->finish(c);
	if (found->call == KT_CALL_SPECULATION)
		c->script->header.speculations = c->speculations;
	return kti_d_value(
		found->gives > KT_VALUE_POINTER ? kti_d_type(found->gives)
		: found->gives == KT_VALUE_POINTER
			? kti_type_pointer(c->q.arena, &kti_void, c->q.program->arch->word_size)
			: kti_d_integer(c, found->gives % KT_VALUE_UNSIGNED, found->gives == INT),
		at);
}

/* NOLINTEND(misc-no-recursion) */
