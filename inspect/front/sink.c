#include "inspect/front/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/base/text.h"

static struct kti_error *open_file(struct kti_open_sink *sink, const char *path, bool appends)
{
	struct kti_call *writer = &sink->writer;
	const char *home = getenv("HOME");
	struct stat old;

	if (home && kti_after(path, "~/"))
		path = kti_arena_format(&writer->arena, "%s%s", home, path + 1);

	bool exists = !stat(path, &old);

	/* A core can be read straight from a disk. */
	if (exists && S_ISBLK(old.st_mode))
		return kti_error(KTI_EFAILED, "%s is a disk, and is not overwritten", path);
	/* The kernel's image is known to be an input only once it has been found. */
	if (exists && S_ISREG(old.st_mode) && writer->target->program.arch)
		kti_program_load(&writer->target->program);
	KTI_TRY(appends ? kti_output_append(writer, path, &sink->output)
			: kti_output_open(writer, path, KTI_OUTPUT_TEXT, &sink->output));
	kti_terminal_open_file(&sink->terminal, sink->output.file);
	return NULL;
}

struct kti_error *kti_sink_open(struct kti_open_sink *sink, struct kti_target *target,
				const struct kti_statement *statement, bool may_page)
{
	static struct kti_screen standard;
	struct kti_error *err = NULL;

	standard.file = stdout;
	*sink = (struct kti_open_sink){ .writer = { .target = target, .screen = &standard } };
	if (statement->sink == KTI_TO_SCREEN)
		kti_terminal_open(&sink->terminal, may_page);
	else if (statement->sink != KTI_TO_SHELL)
		err = open_file(sink, statement->destination,
				statement->sink == KTI_TO_END_OF_FILE);
	else if (!kti_terminal_open_pipe(&sink->terminal, statement->destination))
		err = kti_error(KTI_EFAILED, "cannot start a shell: %s", strerror(errno));
	if (err)
		kti_arena_free(&sink->writer.arena);
	return err;
}

struct kti_error *kti_sink_close(struct kti_open_sink *sink, bool keep)
{
	struct kti_error *err = NULL;

	if (sink->output.file && keep)
		err = kti_output_close(&sink->writer, &sink->output, NULL);
	else if (sink->output.file)
		kti_error_free(kti_output_close(&sink->writer, &sink->output,
						kti_error(KTI_EFAILED, "there was no answer")));
	kti_arena_free(&sink->writer.arena);
	return err;
}
