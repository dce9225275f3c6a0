/* A text in which no adapter found a panic. */
#include <string.h>

#include "inspect/kernel/adapter.h"

/* "No panic" would be a wrong answer for a text that has one in a form we cannot read. */
static const char *const signs_of_a_panic[] = {
	"Kernel panic",
	"Oops",
	"BUG: ",
	"kernel BUG at",
	"general protection fault",
	"Unable to handle kernel",
	"panic: ",
	"panic(cpu",
	"Fatal trap",
	"panicString",
	"PanicString",
	"panicked: ",
	"@KT1:",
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

static struct kti_error *check_for_signs(struct kti_cursor text)
{
	for (size_t i = 0; i < KTI_COUNT(signs_of_a_panic); i++) {
		const uint8_t *found = find(text, signs_of_a_panic[i]);
		size_t line = 1;

		if (!found)
			continue;
		for (const uint8_t *at = text.at; at < found; at++)
			line += *at == '\n';
		return kti_error(KTI_EFAILED,
				 "line %zu has \"%s\", but the text holds no sound line of a libkt "
				 "panic record, and this version reads no other kind of panic log",
				 line, signs_of_a_panic[i]);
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
	KTI_TRY(check_for_signs(input->file.bytes));
	*target = kti_adapter_new(input, sizeof(**target), &ops, &program_ops);
	(*target)->format = "text";
	return NULL;
}
