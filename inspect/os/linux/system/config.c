/* The configuration that CONFIG_IKCONFIG builds into the kernel, or into the module `configs`. */
#include <fnmatch.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/io/stream.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/linux.h"

#define MAX_SIZE (4 << 20) /* a distribution's has some 300 KiB, and packs to a quarter */
#define MARK "IKCFG_ST"
#define PREFIX "CONFIG_"
#define NOT_SET " is not set"

static const struct kti_symbol *find(struct kti_query *q, const char *name)
{
	struct kti_place place = { 0 };

	return kti_succeeded(kti_program_find(q->program, name, &place)) ? place.symbol : NULL;
}

/* Newer kernels have a symbol at each end. Older ones have an array, which starts with a mark. */
static struct kti_cursor read_packed(struct kti_query *q)
{
	const struct kti_symbol *start = find(q, "kernel_config_data");
	const struct kti_symbol *end = find(q, "kernel_config_data_end");
	const char *release = kti_target_of(q)->release;

	if (!start) {
		/* The list of modules may be what is missing. */
		if (kti_check(q, kti_program_need_types(q->program)))
			kti_check(q, kti_program_list_modules(q->program));
		kti_raise(
			q, KTI_ENOTFOUND,
			"the dump has no configuration: the kernel was built without CONFIG_IKCONFIG%s, "
			"or its module `configs` was not loaded. Try /boot/config-%s",
			q->program->no_variable_reason ? " or CONFIG_KALLSYMS_ALL" : "",
			release ? release : "RELEASE");
		return (struct kti_cursor){ 0 };
	}

	uint64_t size = end ? end->address - start->address : start->size;

	if (size > MAX_SIZE)
		kti_raise(q, KTI_ECORRUPT, "the size of the configuration is corrupt");

	struct kti_cursor packed = kti_read_bytes(q, start->address, size);

	if (packed.left >= strlen(MARK) && !memcmp(packed.at, MARK, strlen(MARK)))
		kti_take_bytes(&packed, strlen(MARK));
	return packed;
}

static bool is_wanted(const char *name, const char *pattern)
{
	if (!pattern)
		return true;
	if (!strpbrk(pattern, "*?["))
		return strcasestr(name, pattern);
	return !fnmatch(pattern, name, FNM_CASEFOLD) ||
	       !fnmatch(pattern, name + strlen(PREFIX), FNM_CASEFOLD);
}

/* A line is "CONFIG_X=VALUE", "# CONFIG_X is not set", or of no interest. */
static void put_line(struct kti_rows *out, const char *line)
{
	const char *start = kti_after(line, "# ") ? line + 2 : line;
	size_t len = strcspn(start, "= ");
	const char *name = kti_arena_text(&out->arena, start, len);
	bool is_set = start == line && start[len] == '=';

	if (!kti_after(name, PREFIX) || (!is_set && strcmp(start + len, NOT_SET) != 0) ||
	    !is_wanted(name, out->argument))
		return;
	KTI_CELL(out, "name", name);
	KTI_CELL(out, "value", is_set ? start + len + 1 : "n");
	kti_end_row(out);
}

static void list_options(struct kti_query *q, struct kti_rows *out)
{
	struct kti_cursor packed = read_packed(q), text = { 0 };

	/* Only gzip's checksum, at the end, shows that any of the text is right. */
	if (q->error || !kti_check(q, kti_unpack(&packed, MAX_SIZE, q->arena, &text))) {
		if (packed.at)
			kti_explain(q, "the configuration");
		return;
	}

	char *rest = kti_arena_text(q->arena, (const char *)text.at, text.left);

	while (rest && !q->error)
		put_line(out, strsep(&rest, "\n"));
}

static const struct kti_view config = {
	.name = "config",
	.group = KTI_GROUP_SYSTEM,
	.summary = "the kernel's configuration, if that was built in",
	.details = "PATTERN is a part of a name, or a whole one with * and ?, in either case.\n",
	.argument = KTI_WORD_ARGUMENT,
	.usage = "[PATTERN]",
	.columns = KTI_COLUMNS(
		{ "name", KTI_AS_TEXT },
		{ "value", KTI_AS_TEXT, .help = "as in .config, or n if it is not set" }),
	.if_empty = "no option matches",
	.rows = list_options,
};

const struct kti_subject kti_linux_config_subject = { .views = KTI_VIEWS(&config) };
