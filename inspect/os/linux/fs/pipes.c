#include "inspect/os/linux/fs/pipes.h"

#include <sys/stat.h>

#include "inspect/os/linux/fs/files.h"
#include "inspect/os/linux/sched/tasks.h"

#define MAX_BUFFERS (1 << 19) /* a pipe holds at most 2 GiB */

struct survey {
	struct kti_linux_piped sum;
	uint64_t own_ops;    /* of a buffer whose page the pipe allocated */
	struct kti_map seen; /* files, pipes, and pages, which tee() can share */
};

static bool is_new(struct survey *survey, uint64_t address)
{
	return address && kti_map_add(&survey->seen, NULL, address, survey);
}

/* A buffer that has been read has no `ops`, so the ring's ends need not be known. */
static void add_file(struct kti_query *q, struct survey *survey, struct kti_object file)
{
	if (!is_new(survey, file.address) || !S_ISFIFO(kti_read(q, file, "f_inode.i_mode")))
		return;

	struct kti_object pipe = kti_follow(q, file, "f_inode.i_pipe");

	if (!is_new(survey, pipe.address))
		return;

	uint64_t count = kti_read(q, pipe, "ring_size|buffers"), before = survey->sum.pages;

	if (count > MAX_BUFFERS)
		kti_raise(q, KTI_ECORRUPT, "its pipe claims %" PRIu64 " buffers", count);
	for (uint64_t i = 0; i < count && !q->error; i++) {
		struct kti_object buffer = kti_element(q, kti_member(q, pipe, "bufs"), i);

		if (kti_read(q, buffer, "ops") == survey->own_ops)
			survey->sum.pages += is_new(survey, kti_read(q, buffer, "page"));
	}
	survey->sum.pipes += survey->sum.pages > before;
}

struct kti_linux_piped kti_linux_piped(struct kti_query *q)
{
	const struct kti_symbol *ops = kti_program_symbol(q->program, "anon_pipe_buf_ops");
	struct survey survey = { .sum.pid = KTI_UNKNOWN, .own_ops = ops ? ops->address : 0 };
	uint64_t most = 0;

	KTI_FOR(q, process, ops ? kti_linux_processes(q) : NULL) {
		uint64_t before = survey.sum.pages;

		KTI_FOR(q, task, kti_linux_file_holders(q, process))
			KTI_FOR(q, file, kti_linux_files(q, task))
				add_file(q, &survey, file);
		if (survey.sum.pages - before > most) {
			most = survey.sum.pages - before;
			survey.sum.pid = (int64_t)kti_read(q, process, "tgid");
		}
	}
	kti_map_free(&survey.seen);
	return survey.sum;
}
