#include "inspect/command/why/why.h"

#include <ctype.h>
#include <string.h>

#include "inspect/command/why/inquest.h"

#define INDENT 2

const struct kti_column kti_diagnosis_columns[] = {
	{ "kind", KTI_AS_TEXT },
	{ "title", KTI_AS_TEXT, .help = "the kind, for people" },
	{ "certainty", KTI_AS_TEXT, .help = "proved or likely" },
	{ "text", KTI_AS_TEXT },
	{ "evidence", KTI_AS_LIST },
	{ "next", KTI_AS_LIST, .help = "commands that show more" },
	{ 0 },
};

/* A kind that is not listed is its own title. */
static const char *title_of(const char *kind, struct kti_arena *arena)
{
	static const char *const titles[][2] = {
		{ "null_pointer", "NULL pointer" },    { "assertion", "Failed assertion" },
		{ "requested", "Stopped on request" }, { "blocked", "Hang" },
		{ "module", "Module to suspect" },     { "frozen", "Frozen file system" },
		{ "stuck_io", "Stuck I/O" },           { "sanitizer", "Sanitizer's report" },
	};
	char *title = kti_arena_text(arena, kind, SIZE_MAX);

	for (size_t i = 0; i < KTI_COUNT(titles); i++)
		if (!strcmp(kind, titles[i][0]))
			return titles[i][1];
	for (char *at = title; (at = strchr(at, '_'));)
		*at = ' ';
	*title = (char)toupper((unsigned char)*title);
	return title;
}

static void put_phrases(struct kti_value *row, const char *key, const kti_phrases *phrases)
{
	struct kti_value *list = kti_put(row, key, KTI_LIST, 0);

	KTI_EACH(phrase, phrases)
		kti_put_text(list, NULL, *phrase);
}

void kti_put_diagnosis(struct kti_value *row, const struct kti_diagnosis *diagnosis)
{
	kti_put_text(row, "kind", diagnosis->kind);
	kti_put_text(row, "title", title_of(diagnosis->kind, row->arena));
	kti_put_text(row, "certainty", diagnosis->certainty == KTI_PROVED ? "proved" : "likely");
	kti_put_text(row, "text", diagnosis->text);
	put_phrases(row, "evidence", &diagnosis->evidence);
	put_phrases(row, "next", &diagnosis->next);
}

void kti_show_diagnosis_title(struct kti_screen *screen, const struct kti_value *row)
{
	kti_print(screen, KTI_ALARM, "%s", kti_get_text(row, "title", ""));
	kti_print(screen, KTI_PLAIN, " (%s)", kti_get_text(row, "certainty", ""));
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_inquest inquest;

	kti_hold_inquest(call, UINT64_MAX, &inquest);
	KTI_EACH(finding, &inquest.findings) {
		struct kti_value *row = kti_row(&call->arena);

		kti_put_diagnosis(row, *finding);
		KTI_TRY(kti_emit(call, row));
	}
	if (!inquest.findings.count)
		kti_report_note(call->report, "nothing was found wrong in what could be read");
	return call->target->damage ? kti_error(KTI_ECORRUPT, "%s", call->target->damage) : NULL;
}

/* A kernel's message may have several lines. */
static void show_lines(struct kti_screen *screen, const char *text)
{
	for (size_t len; *text; text += len + !!text[len]) {
		len = strcspn(text, "\n");
		kti_tab(screen, INDENT);
		kti_write(screen, KTI_PLAIN, text, len);
		kti_newline(screen);
	}
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *commands = kti_get(row, "next");

	if (!is_first)
		kti_newline(screen);
	kti_show_diagnosis_title(screen, row);
	kti_newline(screen);
	show_lines(screen, kti_get_text(row, "text", ""));
	for (const struct kti_value *line = kti_get(row, "evidence")->first; line;
	     line = line->next)
		show_lines(screen, line->text);
	if (!commands->count)
		return;
	kti_tab(screen, INDENT);
	for (const struct kti_value *next = commands->first; next; next = next->next)
		kti_print(screen, KTI_FAINT, "%s%s", next == commands->first ? "see: " : "; ",
			  next->text);
	kti_newline(screen);
}

const struct kti_command kti_why_command = {
	.name = "why",
	.summary = "what went wrong, with the evidence: the cause first",
	.details =
		"A finding is proved if the dump allows no other reading, and otherwise likely.\n"
		"A healthy kernel has none but how it was stopped.\n",
	.group = KTI_GROUP_CRASH,
	.columns = kti_diagnosis_columns,
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
