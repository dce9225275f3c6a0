#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/values.h"
#include "inspect/command/data/address.h"
#include "inspect/command/data/space.h"
#include "inspect/model/explorer.h"

#define DEFAULT_LENGTH 128
#define BYTES_IN_A_LINE 16

static struct kti_error *emit(struct kti_call *call, uint64_t address, const uint8_t *bytes,
			      size_t len, bool as_word)
{
	struct kti_program *program = &call->target->program;
	struct kti_arena arena = { 0 };
	struct kti_value *row = kti_row(&arena);
	char text[BYTES_IN_A_LINE + 1] = { 0 };

	for (size_t i = 0; i < len; i++)
		text[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
	kti_put(row, "address", KTI_ADDRESS, address);
	kti_put_text(row, "bytes", kti_arena_hex(&arena, bytes, len));
	kti_put_text(row, "text", text);
	if (as_word) {
		uint64_t word = kti_decode(bytes, len, program->arch->big_endian);

		kti_put(row, "word", KTI_ADDRESS, word);
		kti_put_text(row, "symbol", kti_symbol_at(program, word, &arena));
		kti_put_identity(row, "points_to", call->target, word);
	}

	struct kti_error *err = kti_emit(call, row);

	kti_arena_free(&arena);
	return err;
}

/* The last word is the length if it is a number, and the word before it ends an operand. */
static uint64_t take_length(struct kti_call *call)
{
	const char *before = call->word_count > 1 ? call->words[call->word_count - 2] : "";
	const char *last = *before ? before + strlen(before) - 1 : "+";
	uint64_t length;

	if ((!kti_is_name_char(*last) && !strchr(")]", *last)) ||
	    !kti_parse_number(call->words[call->word_count - 1], &length))
		return DEFAULT_LENGTH;
	call->word_count--;
	return length;
}

static struct kti_error *run(struct kti_call *call)
{
	bool words = kti_option_given(&call->args, "words");
	const char *text = "";
	struct kti_expr expr;
	uint64_t address;

	KTI_TRY(kti_take_thread_expr(call, &expr));

	struct kti_memory *memory = expr.memory ? expr.memory : expr.program->memory;

	if (kti_option_given(&call->args, "physical")) {
		if (!kti_paging_of(call->target))
			return kti_error(KTI_EFAILED, "this target has no physical addresses");
		memory = kti_paging_of(call->target)->physical;
	}

	uint64_t length = take_length(call);
	size_t step = words ? expr.program->arch->word_size : BYTES_IN_A_LINE;

	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_parse_address(&expr, text, &address));
	if (length && length - 1 > UINT64_MAX - address)
		length = 0 - address;
	for (uint64_t done = 0; done < length; done += step) {
		uint8_t bytes[BYTES_IN_A_LINE];
		size_t got;
		struct kti_error *err =
			kti_memory_read(memory, address + done, bytes,
					words ? step : KTI_MIN(step, length - done), &got);

		if (got)
			kti_fail(&err, emit(call, address + done, bytes, got, words && !err));
		KTI_TRY(err);
	}
	return NULL;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const char *hex = kti_get_text(row, "bytes", "");

	(void)is_first;
	kti_print(screen, KTI_FAINT, "%016" PRIx64 ":", kti_get(row, "address")->number);
	if (kti_get(row, "word")->kind) {
		kti_print(screen, KTI_PLAIN, " %0*" PRIx64, (int)strlen(hex),
			  kti_get(row, "word")->number);
		if (kti_get(row, "symbol")->text)
			kti_print(screen, KTI_NAME, " %s", kti_get(row, "symbol")->text);
		else if (kti_get(row, "points_to")->kind)
			kti_print(screen, KTI_NAME, " %s",
				  kti_get_text(kti_get(row, "points_to"), "text", ""));
	} else {
		for (; *hex; hex += 2)
			kti_print(screen, KTI_PLAIN, " %.2s", hex);
		kti_tab(screen, 19 + 3 * BYTES_IN_A_LINE);
		kti_print(screen, KTI_PLAIN, "%s", kti_get_text(row, "text", ""));
	}
	kti_newline(screen);
}

const struct kti_command kti_memory_command = {
	.name = "memory",
	.alias = "x",
	.usage = "ADDRESS [LENGTH]",
	.summary = "raw memory",
	.details =
		"ADDRESS is a number, a symbol or an expression. LENGTH is in bytes, by default 128.\n",
	.group = KTI_GROUP_DATA,
	.options = KTI_OPTIONS(
		{ "words", KTI_FLAG, .help = "a word on each line, with what it points to" },
		{ "physical", KTI_FLAG, .help = "ADDRESS is a physical one" }, KTI_CPU_OPTION,
		KTI_THREAD_OPTION),
	.columns = KTI_COLUMNS({ "address", KTI_AS_ADDRESS }, { "bytes", KTI_AS_TEXT },
			       { "text", KTI_AS_TEXT }, { "word", KTI_AS_ADDRESS },
			       { "symbol", KTI_AS_TEXT },
			       { "points_to", KTI_AS_RECORD, .fields = kti_identity_columns }),
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.check = kti_check_memory,
	.run = run,
	.show = show,
};
