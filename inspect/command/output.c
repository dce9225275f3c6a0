#include "inspect/command/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/base/match.h"
#include "inspect/base/progress.h"
#include "inspect/model/inputs.h"

#define PRIVATE (S_IRUSR | S_IWUSR)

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
	for (size_t i = 0; i < KTI_COUNT(drafts); i++) {
		if (drafts[i])
			unlink(drafts[i]);
		drafts[i] = NULL;
	}
}

const char *kti_output_path(const struct kti_call *call)
{
	static const char *const own[] = { "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", NULL };
	const char *path = kti_option_text(&call->args, "o");

	return path && kti_name_in(path, own) ? "-" : path;
}

static struct kti_error *spare_inputs(const struct kti_call *call, const char *path)
{
	return kti_target_reads(call->target, path)
		       ? kti_error(KTI_EFAILED, "%s is an input, and is not overwritten", path)
		       : NULL;
}

static struct kti_error *failure(const struct kti_output *output)
{
	return kti_error(KTI_EFAILED, "cannot write %s: %s", output->path, strerror(errno));
}

static const char *real_path(struct kti_call *call, const char *path)
{
	char *real = realpath(path, NULL);
	const char *copy = kti_arena_text(&call->arena, real ? real : path, SIZE_MAX);

	free(real);
	return copy;
}

static mode_t usual_mode(const struct stat *old)
{
	mode_t mask = umask(S_IRWXG | S_IRWXO);

	umask(mask);
	return old ? old->st_mode & ACCESSPERMS : DEFFILEMODE & ~mask;
}

static FILE *stream_of(int fd, const char *mode)
{
	FILE *file = fd < 0 ? NULL : fdopen(fd, mode);

	if (fd >= 0 && !file)
		kti_out_of_memory();
	return file;
}

/* Create the temporary file that is renamed over the output at the end. A symbolic link is
 * followed, so that its target is replaced. The draft is private, since the command may yet find an
 * input that is. */
static FILE *open_draft(struct kti_call *call, struct kti_output *output)
{
	output->final = real_path(call, output->path);
	output->draft =
		kti_arena_format(&call->arena, "%s.%ld.part", output->final, (long)getpid());
	/* Record the draft before creating it, so that a signal in between cannot leave it behind.
	 */
	swap_draft(NULL, output->draft);

	int fd = open(output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE);

	if (fd < 0)
		swap_draft(output->draft, NULL);
	return stream_of(fd, "w");
}

static mode_t allowed_mode(struct kti_call *call, const struct kti_output *output)
{
	const char *path = real_path(call, output->draft ? output->draft : output->path);
	struct stat file;

	return fstat(fileno(output->file), &file)
		       ? PRIVATE
		       : kti_target_permissions(call->target, path, file.st_gid);
}

/* Open a file for appending. Our own file is private while it is written, as a draft is. Another
 * user's file is refused unless everyone can read the inputs. */
static struct kti_error *open_end(struct kti_call *call, struct kti_output *output,
				  const struct stat *old)
{
	int fd = open(output->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, PRIVATE);

	if (!(output->file = stream_of(fd, "a")))
		return failure(output);
	if (!old || (old->st_uid == geteuid() && !fchmod(fd, old->st_mode & S_IRWXU)))
		return NULL;
	output->mode = 0;
	if (allowed_mode(call, output) & S_IROTH)
		return NULL;
	fclose(output->file);
	return kti_error(KTI_EFAILED, "%s is more open than an input, and cannot be made private",
			 output->path);
}

static struct kti_error *not_for_a_terminal(void)
{
	return kti_error(KTI_EUSAGE, "that is not for a terminal; name a file with -o");
}

static struct kti_error *open_output(struct kti_call *call, const char *path,
				     enum kti_contents contents, bool appends,
				     struct kti_output *output)
{
	static const char *const inherited[] = { "/dev/stdout", "/dev/stderr", "/dev/fd/*",
						 "/proc/self/fd/*", NULL };
	struct stat old;
	bool exists = !stat(path, &old);

	*output = (struct kti_output){ .file = call->screen->file, .path = path };
	if (!call->is_nested && (!strcmp(path, "-") || kti_name_in(path, inherited) ||
				 (exists && !S_ISREG(old.st_mode))))
		kti_progress_make_way(true);
	if (!strcmp(path, "-") && call->json)
		return kti_error(KTI_EUSAGE, "that is not JSON; name a file with -o");
	if (!strcmp(path, "-") && kti_rows_are_data(call))
		return kti_error(KTI_EUSAGE,
				 "a file has no rows for a stage; send it on with `! COMMAND`");
	if (!strcmp(path, "-"))
		return contents != KTI_OUTPUT_TEXT && isatty(STDOUT_FILENO) ? not_for_a_terminal()
									    : NULL;
	KTI_TRY(spare_inputs(call, path));
	if (kti_name_in(path, inherited) || (exists && !S_ISREG(old.st_mode))) {
		output->file = fopen(path, appends || kti_name_in(path, inherited) ? "ae" : "we");
	} else {
		output->mode = contents == KTI_OUTPUT_MEMORY ? 0 : usual_mode(exists ? &old : NULL);
		if (appends)
			return open_end(call, output, exists ? &old : NULL);
		output->file = open_draft(call, output);
	}
	if (!output->file)
		return failure(output);
	if (contents == KTI_OUTPUT_TEXT || !isatty(fileno(output->file)))
		return NULL;
	fclose(output->file);
	return not_for_a_terminal();
}

struct kti_error *kti_output_open(struct kti_call *call, const char *path,
				  enum kti_contents contents, struct kti_output *output)
{
	return open_output(call, path, contents, false, output);
}

struct kti_error *kti_output_append(struct kti_call *call, const char *path,
				    struct kti_output *output)
{
	return open_output(call, path, KTI_OUTPUT_TEXT, true, output);
}

struct kti_error *kti_output_close(struct kti_call *call, struct kti_output *output,
				   struct kti_error *err)
{
	kti_target_touch_ends(call->target);
	kti_fail(&err, kti_check_interrupt());
	if (output->file == call->screen->file)
		return err;

	bool failed = ferror(output->file);

	/* The command may have found more inputs since it began. */
	if (output->draft)
		kti_fail(&err, spare_inputs(call, output->path));
	/* If fchmod fails, the file stays private. */
	if (output->mode)
		fchmod(fileno(output->file), output->mode & allowed_mode(call, output));
	if (fclose(output->file) || failed ||
	    (!err && output->draft && rename(output->draft, output->final)))
		kti_fail(&err, failure(output));
	if (err && output->draft)
		unlink(output->draft);
	swap_draft(output->draft, NULL);
	return err;
}

static void show_written(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *count = kti_get(row, "count");

	(void)is_first;
	kti_print(screen, KTI_PLAIN, "Wrote %" PRIu64 " %s%s to ", count->number, count->remark,
		  count->number == 1 ? "" : "s");
	kti_print_scalar(screen, KTI_PATH, kti_get(row, "path"));
	kti_newline(screen);
}

struct kti_error *kti_output_finish(struct kti_call *call, struct kti_output *output, size_t count,
				    const char *things)
{
	struct kti_value *row = kti_row(&call->arena);

	KTI_TRY(kti_output_close(call, output, NULL));
	kti_put_text(row, "path", output->path);
	kti_put(row, "count", KTI_UNSIGNED, count)->remark = things;
	call->show = show_written;
	return strcmp(output->path, "-") ? kti_emit(call, row) : NULL;
}

struct kti_error *kti_output_bytes(struct kti_call *call, const char *path, struct kti_cursor bytes)
{
	struct kti_output output;

	KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_BYTES, &output));
	fwrite(bytes.at, 1, bytes.left, output.file);
	return kti_output_close(call, &output, NULL);
}
