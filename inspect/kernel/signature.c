/* Rule 1 is "1:KIND:FUNCTION|FUNCTION|FUNCTION". docs/commands.md states it. */
#include <ctype.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/target.h"

#define MAX_FUNCTIONS 3

/* These run in every crash, whatever the bug. */
static const char *const machinery[] = {
	"kt_panic",  "kt_panic_with", "kt_vpanic",      "panic",    "vpanic",
	"nmi_panic", "dump_stack",    "dump_stack_lvl", "oops_end", "die",
};

static bool is_machinery(const char *function, size_t len)
{
	for (size_t i = 0; i < KTI_COUNT(machinery); i++)
		if (strlen(machinery[i]) == len && !strncmp(function, machinery[i], len))
			return true;
	return false;
}

static bool is_number(const char *word, size_t len)
{
	return isdigit((unsigned char)*word) ||
	       (len >= 8 && strspn(word, "0123456789abcdef") >= len);
}

/* The message's first line, with each number as N, and no source position. */
static const char *kind_of(const char *message, struct kti_arena *arena)
{
	char *kind = kti_arena_text(arena, message, strcspn(message, "\n")), *out = kind;

	if (kti_after(kind, "kernel BUG at "))
		return "kernel BUG";
	for (const char *word = kind; *word;) {
		size_t len = 0;

		while (kti_is_name_char(word[len]))
			len++;
		if (len && is_number(word, len))
			*out++ = 'N';
		else
			out = (char *)memmove(out, word, KTI_MAX(len, 1)) + KTI_MAX(len, 1);
		word += KTI_MAX(len, 1);
	}
	*out = '\0';
	return kind;
}

const char *kti_panic_signature(const struct kti_panic *panic, struct kti_arena *arena)
{
	const char *functions = NULL;
	size_t count = 0;

	KTI_EACH(frame, &panic->stack.frames) {
		/* Compilers add .cold, .isra.0 and the like. */
		size_t len = frame->function ? strcspn(frame->function, ".") : 0;

		if (!len || frame->inlined || count == MAX_FUNCTIONS ||
		    (!count && is_machinery(frame->function, len)))
			continue;
		functions = kti_arena_format(arena, "%s%s%.*s", count ? functions : "",
					     count ? "|" : "", (int)len, frame->function);
		count++;
	}
	if (!functions || !panic->message)
		return NULL;
	return kti_arena_format(arena, "1:%s:%s", kind_of(panic->message, arena), functions);
}
