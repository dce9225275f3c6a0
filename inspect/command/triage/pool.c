#include "inspect/command/triage/pool.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_SIZE 4096

struct job {
	pid_t child; /* 0 unless it is running */
	int status;
	char *output;
	size_t len, room;
};

struct run {
	const struct kti_pool *pool;
	struct job *jobs;
	struct pollfd *pipes; /* of the running jobs, */
	size_t *owners;       /* and which each is */
	size_t running, started, collected;
};

static struct kti_error *start(struct run *run)
{
	int ends[2];

	if (pipe(ends))
		return kti_error(KTI_EFAILED, "cannot make a pipe: %s", strerror(errno));

	pid_t child = fork();

	if (!child) {
		FILE *out = fdopen(ends[1], "w");

		close(ends[0]);
		signal(SIGINT, SIG_DFL);
		signal(SIGPIPE, SIG_DFL);
		if (out)
			run->pool->work(run->started, out, run->pool->arg);
		_exit(!out || fclose(out));
	}

	struct kti_error *err =
		child < 0 ? kti_error(KTI_EFAILED, "cannot start a process: %s", strerror(errno))
			  : NULL;

	close(ends[1]);
	if (err) {
		close(ends[0]);
		return err;
	}
	run->jobs[run->started].child = child;
	run->pipes[run->running] = (struct pollfd){ .fd = ends[0], .events = POLLIN };
	run->owners[run->running++] = run->started++;
	return NULL;
}

static void reap(struct run *run, size_t slot)
{
	struct job *job = &run->jobs[run->owners[slot]];

	close(run->pipes[slot].fd);
	while (waitpid(job->child, &job->status, 0) < 0 && errno == EINTR)
		;
	job->child = 0;
	run->pipes[slot] = run->pipes[--run->running];
	run->owners[slot] = run->owners[run->running];
}

static void receive(struct run *run, size_t slot)
{
	struct job *job = &run->jobs[run->owners[slot]];

	if (job->room - job->len <= READ_SIZE)
		job->output = kti_realloc(job->output, job->room = 2 * job->room + READ_SIZE + 1);

	ssize_t got = read(run->pipes[slot].fd, job->output + job->len, job->room - job->len - 1);

	job->len += (size_t)KTI_MAX(got, 0);
	job->output[job->len] = '\0';
	if (got > 0 || (got < 0 && errno == EINTR))
		return;
	/* Shrink the output to fit, since it may wait a long time behind a slower job. */
	job->output = kti_realloc(job->output, job->len + 1);
	reap(run, slot);
}

static struct kti_error *collect(struct run *run)
{
	struct job *job = &run->jobs[run->collected];
	char *failure = NULL;

	if (WIFSIGNALED(job->status) && WTERMSIG(job->status) == SIGALRM)
		failure = kti_format("it took too long; see --timeout");
	else if (WIFSIGNALED(job->status))
		failure = kti_format("the process that read it died: %s",
				     strsignal(WTERMSIG(job->status)));
	else if (job->status)
		failure = kti_format("the process that read it failed");

	struct kti_error *err =
		run->pool->collect(run->collected++, job->output, failure, run->pool->arg);

	free(failure);
	free(job->output);
	job->output = NULL;
	return err;
}

static struct kti_error *step(struct run *run)
{
	const struct kti_pool *pool = run->pool;
	struct kti_error *err = NULL;

	while (!err && run->running < pool->workers && run->started < pool->jobs)
		err = start(run);
	/* At a limit on processes or files, go on with fewer. */
	if (err && !run->running)
		return err;
	kti_error_free(err);
	if (pool->progress)
		pool->progress(run->started - run->running, pool->jobs);
	if (poll(run->pipes, run->running, -1) < 0 && errno != EINTR)
		return kti_error(KTI_EFAILED, "cannot wait for a process: %s", strerror(errno));
	KTI_TRY(kti_check_interrupt());
	for (size_t slot = run->running; slot--;)
		if (run->pipes[slot].revents)
			receive(run, slot);
	while (run->collected < run->started && !run->jobs[run->collected].child)
		KTI_TRY(collect(run));
	return NULL;
}

struct kti_error *kti_pool_run(const struct kti_pool *pool)
{
	struct run run = { .pool = pool,
			   .jobs = kti_alloc(pool->jobs, sizeof(*run.jobs)),
			   .pipes = kti_alloc(pool->workers, sizeof(*run.pipes)),
			   .owners = kti_alloc(pool->workers, sizeof(*run.owners)) };
	struct kti_error *err = NULL;

	while (!err && run.collected < pool->jobs)
		err = step(&run);
	while (run.running) {
		kill(run.jobs[*run.owners].child, SIGKILL);
		reap(&run, 0);
	}
	if (pool->progress)
		pool->progress(pool->jobs, pool->jobs);
	for (size_t i = run.collected; i < run.started; i++)
		free(run.jobs[i].output);
	free(run.jobs);
	free(run.pipes);
	free(run.owners);
	return err;
}
