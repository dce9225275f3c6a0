#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/fields.h"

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
	}

	struct kti_error *err = kti_emit(call, row);

	kti_arena_free(&arena);
	return err;
}

/* A last word is the length, unless the one before it wants an operand. */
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
	bool words = kti_take_flag(call, "--words");
	const char *text = "";
	struct kti_expr expr;
	uint64_t address;

	KTI_TRY(kti_take_expr(call, &expr));

	uint64_t length = take_length(call);
	size_t step = words ? expr.program->arch->word_size : BYTES_IN_A_LINE;

	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_expr_address(&expr, text, &address));
	if (length && length - 1 > UINT64_MAX - address)
		length = 0 - address;
	for (uint64_t done = 0; done < length; done += step) {
		uint8_t bytes[BYTES_IN_A_LINE];
		size_t got;
		struct kti_error *err =
			kti_memory_read(expr.program->memory, address + done, bytes,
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
	.usage = "[--words] [--cpu N] ADDRESS [LENGTH]",
	.summary = "raw memory",
	.details =
		"ADDRESS is a number, a symbol or an expression. LENGTH is in bytes, by default 128.\n"
		"--words shows a word on each line, with the symbol that it points into.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
