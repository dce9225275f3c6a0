#include "inspect/command/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A command may write two files while its own output goes to a third. */
static const char *volatile drafts[4];

static void swap_draft(const char *old, const char *new)
{
	for (size_t i = 0; i < KTI_COUNT(drafts); i++) {
		if (drafts[i] == old) {
			drafts[i] = new;
			return;
		}
	}
}

void kti_output_abandon(void)
{
	for (size_t i = 0; i < KTI_COUNT(drafts); i++)
		if (drafts[i])
			unlink(drafts[i]);
}

struct kti_error *kti_take_output(struct kti_call *call, const char **path)
{
	*path = kti_take_text(call, "-o");
	return !*path || **path ? NULL : kti_error(KTI_EUSAGE, "-o needs a file");
}

static bool is_same_file(const struct stat *file, const char *path)
{
	struct stat other;

	return !(strcmp(path, "-") ? stat(path, &other) : fstat(STDIN_FILENO, &other)) &&
	       file->st_dev == other.st_dev && file->st_ino == other.st_ino;
}

static bool is_input(const struct kti_target *target, const struct stat *file)
{
	const struct kti_image *image = target->program.kernel.image;

	KTI_EACH(part, &target->parts)
		if (is_same_file(file, part->path))
			return true;
	return is_same_file(file, target->file.path) || (image && is_same_file(file, image->path));
}

static struct kti_error *failure(const struct kti_output *output)
{
	return kti_error(KTI_EFAILED, "cannot write %s: %s", output->path, strerror(errno));
}

/* A link to the file is followed, so that it is the file that is replaced. */
static FILE *open_draft(struct kti_call *call, struct kti_output *output)
{
	char *real = realpath(output->path, NULL);

	output->final = kti_arena_format(&call->arena, "%s", real ? real : output->path);
	output->draft =
		kti_arena_format(&call->arena, "%s.%ld.part", output->final, (long)getpid());
	free(real);

	FILE *file = fopen(output->draft, "wxe");

	swap_draft(NULL, file ? output->draft : NULL);
	return file;
}

static struct kti_error *open_output(struct kti_call *call, const char *path, bool is_text,
				     bool appends, struct kti_output *output)
{
	struct stat old;
	bool exists = !stat(path, &old);

	*output = (struct kti_output){ .file = call->screen->file, .path = path };
	if (!strcmp(path, "-"))
		return is_text || !isatty(STDOUT_FILENO)
			       ? NULL
			       : kti_error(KTI_EUSAGE,
					   "that is not for a terminal; name a file with -o");
	if (exists && (S_ISREG(old.st_mode) || S_ISBLK(old.st_mode)) &&
	    is_input(call->target, &old))
		return kti_error(KTI_EFAILED, "%s is an input, and is not overwritten", path);
	output->file = appends                           ? fopen(path, "ae")
		       : exists && !S_ISREG(old.st_mode) ? fopen(path, "we")
							 : open_draft(call, output);
	return output->file ? NULL : failure(output);
}

struct kti_error *kti_output_open(struct kti_call *call, const char *path, bool is_text,
				  struct kti_output *output)
{
	return open_output(call, path, is_text, false, output);
}

struct kti_error *kti_output_append(struct kti_call *call, const char *path,
				    struct kti_output *output)
{
	return open_output(call, path, true, true, output);
}

struct kti_error *kti_output_close(struct kti_call *call, struct kti_output *output,
				   struct kti_error *err)
{
	kti_fail(&err, kti_check_interrupt());
	if (output->file == call->screen->file)
		return err;

	bool failed = ferror(output->file);

	if (fclose(output->file) || failed ||
	    (!err && output->draft && rename(output->draft, output->final)))
		kti_fail(&err, failure(output));
	if (err && output->draft)
		unlink(output->draft);
	swap_draft(output->draft, NULL);
	return err;
}

struct kti_error *kti_output_finish(struct kti_call *call, struct kti_output *output, size_t count,
				    const char *things)
{
	struct kti_value *row = kti_row(&call->arena);

	KTI_TRY(kti_output_close(call, output, NULL));
	kti_put_text(row, "path", output->path);
	kti_put(row, "count", KTI_UNSIGNED, count)->remark = things;
	return strcmp(output->path, "-") ? kti_emit(call, row) : NULL;
}

bool kti_show_output(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *count = kti_get(row, "count");

	if (!kti_get(row, "path")->text)
		return false;
	kti_print(screen, KTI_PLAIN, "Wrote %" PRIu64 " %s%s to ", count->number, count->remark,
		  count->number == 1 ? "" : "s");
	kti_print_scalar(screen, KTI_PATH, kti_get(row, "path"));
	kti_newline(screen);
	return true;
}

struct kti_error *kti_output_bytes(struct kti_call *call, const char *path, struct kti_cursor bytes)
{
	struct kti_output output;

	KTI_TRY(kti_output_open(call, path, false, &output));
	fwrite(bytes.at, 1, bytes.left, output.file);
	return kti_output_close(call, &output, NULL);
}
