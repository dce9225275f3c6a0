#include "inspect/command/report/source.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/base/map.h"
#include "inspect/base/text.h"
#include "inspect/model/waits.h"

#define LINES_AROUND 5
#define MAX_LINE 200
#define MAX_POSITIONS 200
#define MAX_FILE_SIZE (8 << 20)

struct quoter {
	struct kti_target *target;
	struct kti_value *list;
	const char *tree;
	struct kti_map seen;
	size_t not_found;
};

static bool has_position(const struct kti_stack *stack, const struct kti_frame *wanted)
{
	KTI_EACH(frame, &stack->frames)
		if (frame->file && frame->line == wanted->line &&
		    !strcmp(frame->file, wanted->file))
			return true;
	return false;
}

/* A log can name any file, so ask the debug information again what is at the frame's address. */
static bool is_from_debug_info(struct kti_program *program, const struct kti_frame *frame,
			       const struct kti_frame *end, struct kti_arena *arena)
{
	const struct kti_frame *outer = frame;
	struct kti_stack stack = { 0 };

	if (!program->arch)
		return false;
	while (outer->inlined && outer + 1 < end)
		outer++;

	const struct kti_symbol *symbol =
		outer->function ? kti_program_symbol(program, outer->function) : NULL;

	for (int is_exact = 0; is_exact < 2; is_exact++) {
		if (outer->has_pc)
			kti_stack_add(program, outer->pc, is_exact, arena, &stack);
		if (symbol)
			kti_stack_add(program, symbol->address + outer->offset, is_exact, arena,
				      &stack);
	}
	return has_position(&stack, frame);
}

/* Keep a path from the debug information within the tree. The path is resolved already, so no link
 * or ".." leads out. */
static bool is_source_in(const char *tree, const char *path)
{
	static const char *const endings[] = { ".c",   ".h",  ".S",   ".s",  ".asm", ".cc",
					       ".cpp", ".hh", ".hpp", ".rs", ".zig" };
	const char *rest = strcmp(tree, "/") ? kti_after(path, tree) : path;
	const char *ending = strrchr(path, '.');

	if (!rest || *rest != '/' || strstr(rest, "/.") || !ending)
		return false;
	for (size_t i = 0; i < KTI_COUNT(endings); i++)
		if (!strcmp(ending, endings[i]))
			return true;
	return false;
}

/* The text, to be freed, or NULL. Opening a device or a pipe could act on it, or wait. */
static char *read_regular(const char *path, struct stat *status)
{
	if (stat(path, status) || !S_ISREG(status->st_mode) || status->st_size > MAX_FILE_SIZE)
		return NULL;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0)
		return NULL;

	char *text = kti_alloc((size_t)status->st_size + 1, 1);
	bool is_whole = read(fd, text, (size_t)status->st_size) == status->st_size;

	close(fd);
	if (is_whole)
		return text;
	free(text);
	return NULL;
}

/* The kernel may have been built elsewhere, so an absolute path is tried without each of its
 * leading folders. It keeps the last, since many files share a name. */
static char *read_source(const struct quoter *quoter, const char *name, struct stat *status)
{
	const char *tree = quoter->tree;
	char *text = NULL;

	for (const char *tail = name; !text && tail;) {
		char *joined = kti_format("%s/%s", tree, tail), *path = realpath(joined, NULL);

		if (!path && tail == name && *name == '/')
			path = realpath(name, NULL);
		text = path && is_source_in(tree, path) ? read_regular(path, status) : NULL;
		kti_target_add_input(quoter->target, text ? path : NULL);
		free(joined);
		free(path);
		tail = *name == '/' ? strchr(tail + 1, '/') : NULL;
		tail = tail && strchr(tail + 1, '/') ? tail : NULL;
	}
	return text;
}

static const char *skip_lines(const char *text, unsigned count)
{
	for (; count && *text; count--) {
		text = strchrnul(text, '\n');
		text += *text == '\n';
	}
	return text;
}

static bool is_newer_than(const struct stat *file, const struct kti_image *image)
{
	struct stat built;

	return image && !stat(image->path, &built) && file->st_mtime > built.st_mtime;
}

static bool quote(struct quoter *quoter, const struct kti_frame *frame)
{
	struct stat status;
	char *text = read_source(quoter, frame->file, &status);
	unsigned first = frame->line - KTI_MIN(frame->line - 1, LINES_AROUND);
	bool has_line = text && *skip_lines(text, frame->line - 1);

	if (has_line) {
		struct kti_value *out = kti_put(quoter->list, NULL, KTI_RECORD, 0);
		struct kti_value *lines = kti_put(out, "lines", KTI_LIST, 0);

		for (const char *at = skip_lines(text, first - 1);
		     *at && first + lines->count <= frame->line + LINES_AROUND;
		     at = skip_lines(at, 1))
			kti_put_text(lines, NULL,
				     kti_arena_text(out->arena, at,
						    KTI_MIN(strcspn(at, "\r\n"), MAX_LINE)));
		kti_put_text(out, "file", frame->file);
		kti_put(out, "line", KTI_UNSIGNED, frame->line);
		kti_put(out, "first", KTI_UNSIGNED, first);
		kti_put(out, "newer", KTI_TRUTH,
			is_newer_than(&status, quoter->target->program.kernel.image));
	}
	free(text);
	return has_line;
}

static void quote_stack(struct quoter *quoter, const struct kti_stack *stack)
{
	KTI_EACH(frame, &stack->frames)
		if (frame->file && frame->line && quoter->seen.count < MAX_POSITIONS &&
		    kti_map_add(&quoter->seen, frame->file, frame->line, quoter) &&
		    is_from_debug_info(&quoter->target->program, frame,
				       KTI_LAST(&stack->frames) + 1, quoter->list->arena))
			quoter->not_found += !quote(quoter, frame);
}

static void quote_thread(struct quoter *quoter, const struct kti_thread *thread)
{
	struct kti_target *target = quoter->target;
	struct kti_stack stack = { 0 };

	if (!thread || quoter->seen.count >= MAX_POSITIONS || kti_interrupted)
		return;
	kti_error_free(
		KTI_ASK_QUIETLY(target, quoter->list->arena, target->ops->stack, thread, &stack));
	quote_stack(quoter, &stack);
}

/* The positions may run out, so a deadlock's come first. */
static void quote_waits(struct quoter *quoter)
{
	struct kti_target *target = quoter->target;
	struct kti_arena *arena = quoter->list->arena;
	void (*find_waits)(struct kti_query *, kti_threads *) = KTI_OFFER(target, find_waits);
	kti_threads threads = { 0 };
	kti_waits waits = { 0 };

	kti_error_free(KTI_ASK_QUIETLY(target, arena, target->ops->threads, &threads));
	if (find_waits)
		kti_error_free(KTI_ASK_QUIETLY(target, arena, find_waits, &threads));
	kti_waits_find(&threads, arena, &waits);
	KTI_EACH(wait, &waits)
		quote_thread(quoter, wait->is_deadlocked ? wait->thread : NULL);
	KTI_EACH(wait, &waits) {
		quote_thread(quoter, wait->next ? NULL : wait->owner);
		quote_thread(quoter, wait->is_deadlocked ? NULL : wait->thread);
	}
}

size_t kti_put_sources(struct kti_value *list, struct kti_target *target, const char *tree)
{
	struct quoter quoter = { .target = target, .list = list, .tree = tree };
	struct kti_report unheard = { 0 }, *report = target->program.report;
	kti_panics panics = { 0 };

	/* Damage to the panics and the threads is reported by the parts that show them. */
	target->program.report = &unheard;
	kti_error_free(KTI_ASK_QUIETLY(target, list->arena, target->ops->panics, &panics));
	if (kti_panic_cause(&panics))
		quote_stack(&quoter, &kti_panic_cause(&panics)->stack);
	KTI_EACH(panic, &panics)
		quote_stack(&quoter, &panic->stack);
	if (target->has_waits && target->has_all_threads)
		quote_waits(&quoter);
	target->program.report = report;
	kti_report_clear(&unheard);
	kti_map_free(&quoter.seen);
	return quoter.not_found;
}
