#include "inspect/command/pipeline/stages.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/lang/lexer.h"
#include "inspect/model/options.h"

#define SPACES " \t\r\n"
#define DEFAULT_HEAD 10

size_t kti_stage_len(const char *text)
{
	const char *at = text;

	for (int depth = 0; *at && (*at != '|' || at[1] == '|' || depth > 0);) {
		depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
		at = *at == '"' || *at == '\'' ? kti_past_literal(at)
					       : at + 1 + (*at == '|' && at[1] == '|');
	}
	return (size_t)(at - text);
}

static struct kti_stage split_stage(const char *text, const char *end, struct kti_arena *arena)
{
	const char *name = text + strspn(text, SPACES);

	for (text = name; kti_is_name_char(*text);)
		text++;

	struct kti_stage stage = { .name = kti_arena_text(arena, name, (size_t)(text - name)) };

	text += strspn(text, SPACES);
	while (end > text && strchr(SPACES, end[-1]))
		end--;
	stage.text = kti_arena_text(arena, text, (size_t)(end - text));
	return stage;
}

kti_stages kti_split_stages(const char *text, struct kti_arena *arena)
{
	kti_stages stages = { 0 };

	do {
		const char *start = text;

		text += kti_stage_len(text);
		*KTI_PUSH(arena, &stages) = split_stage(start, text, arena);
	} while (*text++);
	return stages;
}

const char *kti_take_word(const char **text, struct kti_arena *arena)
{
	const char *word = kti_arena_text(arena, *text, strcspn(*text, SPACES ","));

	*text += strlen(word);
	*text += strspn(*text, SPACES ",");
	return word;
}

struct kti_error *kti_parse_head(const char *text, uint64_t *count)
{
	*count = DEFAULT_HEAD;
	/* The forms of the shell's head work too: -5 and -n 5. */
	return !*text || kti_parse_number(text + (*text == '-' ? strspn(text, "-n ") : 0), count)
		       ? NULL
		       : kti_error(KTI_EUSAGE, "head takes a number");
}

int kti_take_direction(const char **text)
{
	const char *rest = kti_after(*text, "-r ");

	*text = rest ? rest : *text;
	return rest ? -1 : 1;
}

struct kti_error *kti_no_such_stage(const struct kti_stage *stage)
{
	return kti_error(
		KTI_EUSAGE,
		"there is no stage \"%s\"; a shell command follows !, and C's | needs parentheses here",
		*stage->name ? stage->name : stage->text);
}
