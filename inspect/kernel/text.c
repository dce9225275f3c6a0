/* A text in which no adapter found a panic. */
#include <string.h>

#include "inspect/kernel/adapter.h"

/* "No panic" would be a wrong answer for a text that has one in a form we cannot read. */
static const struct {
	const char *text;
	bool is_generic;
} signs[] = {
	{ "Kernel panic", false },
	{ "Oops", false },
	{ "BUG: ", false },
	{ "kernel BUG at", false },
	{ "general protection fault", false },
	{ "Unable to handle kernel", false },
	{ "panic(cpu", false },
	{ "Fatal trap", false },
	{ "panicString", false },
	{ "PanicString", false },
	{ "panic: ", true },
	{ "panicked: ", true },
	{ "@KT1:", true },
};

static const uint8_t *find(struct kti_cursor text, const char *sign)
{
	const uint8_t *found = NULL;
	size_t len = strlen(sign);
	char wide[64] = { 0 };

	for (size_t i = 0; i < len; i++)
		wide[2 * i] = sign[i];
	/* "DEBUG: " is no sign. */
	for (struct kti_cursor rest = text; (found = memmem(rest.at, rest.left, sign, len));
	     rest = kti_cursor_slice(text, (size_t)(found - text.at) + 1, UINT64_MAX))
		if (found == text.at || found[-1] < 'A' || found[-1] > 'Z')
			return found;
	return memmem(text.at, text.left, wide, 2 * len - 1); /* UTF-16 */
}

const char *kti_sign_of_panic(struct kti_cursor text, size_t from, const char *known,
			      struct kti_arena *arena)
{
	for (size_t i = 0; i < KTI_COUNT(signs); i++) {
		const uint8_t *found =
			find(kti_cursor_slice(text, signs[i].is_generic ? from : 0, UINT64_MAX),
			     signs[i].text);
		size_t line = 1;

		if (!found || strstr(known, signs[i].text))
			continue;
		for (const uint8_t *at = text.at; at < found; at++)
			line += *at == '\n';
		return kti_arena_format(arena, "line %zu has \"%s\"", line, signs[i].text);
	}
	return NULL;
}

static struct kti_error *no_panics(struct kti_target *target, struct kti_arena *arena,
				   kti_panics *panics)
{
	(void)target, (void)arena, (void)panics;
	return NULL;
}

static struct kti_error *no_crash(struct kti_target *target, int *cpu)
{
	(void)target;
	*cpu = KTI_UNKNOWN;
	return NULL;
}

struct kti_error *kti_text_open(struct kti_input *input, struct kti_target **target)
{
	static const struct kti_target_ops ops = { .panics = no_panics, .crashed_cpu = no_crash };
	static const struct kti_program_ops program_ops;

	if (input->core || !kti_file_is_text(&input->file))
		return NULL;
	const char *sign = kti_sign_of_panic(input->file.bytes, 0, "", &input->arena);

	if (sign)
		return kti_error(KTI_EFAILED,
				 "%s, but the text holds no sound line of a libkt panic record, "
				 "and this version reads no other kind of panic log",
				 sign);
	*target = kti_adapter_new(input, sizeof(**target), &ops, &program_ops);
	(*target)->format = "text";
	return NULL;
}
