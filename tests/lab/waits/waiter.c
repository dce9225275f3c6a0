/* Processes that wait for disks, futexes and file locks, for make-linux-core --waits. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

struct contest {
	const char *waiter;
	int protocol, robustness;
	pthread_mutex_t mutex;
};

static void *contend(void *argument)
{
	struct contest *contest = argument;

	prctl(PR_SET_NAME, contest->waiter);
	pthread_mutex_lock(&contest->mutex);
	return NULL;
}

static void hold_futexes(void)
{
	static struct contest contests[] = {
		{ .waiter = "pi-waiter", .protocol = PTHREAD_PRIO_INHERIT },
		{ .waiter = "robust-waiter", .robustness = PTHREAD_MUTEX_ROBUST },
		{ .waiter = "plain-waiter" },
	};

	prctl(PR_SET_NAME, "futex-holder");
	for (size_t i = 0; i < sizeof(contests) / sizeof(*contests); i++) {
		pthread_mutexattr_t attributes;
		pthread_t thread;

		pthread_mutexattr_init(&attributes);
		pthread_mutexattr_setprotocol(&attributes, contests[i].protocol);
		pthread_mutexattr_setrobust(&attributes, contests[i].robustness);
		pthread_mutex_init(&contests[i].mutex, &attributes);
		pthread_mutex_lock(&contests[i].mutex);
		pthread_create(&thread, NULL, contend, &contests[i]);
	}
	close(creat("/ready/waiter", 0600));
	pause();
}

/* The child reads or writes one block, and then syncs it. */
static void transfer(const char *name, const char *path, int flags, off_t block)
{
	static _Alignas(4096) char bytes[4096];

	if (fork()) {
		usleep(200000);
		return;
	}
	prctl(PR_SET_NAME, name);

	int fd = open(path, flags, 0600);
	off_t at = block * (off_t)sizeof(bytes);

	if ((flags & O_WRONLY ? pwrite(fd, bytes, sizeof(bytes), at)
			      : pread(fd, bytes, sizeof(bytes), at)) < 0 ||
	    fsync(fd))
		perror(path);
	_exit(0);
}

static void take(const char *path, int is_posix)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	if (is_posix ? lockf(fd, F_LOCK, 0) : flock(fd, LOCK_EX))
		perror(path);
}

/* The child takes one lock, and a little later any second one. */
static void lock_files(const char *name, int is_posix, const char *first, const char *second)
{
	if (fork()) {
		usleep(200000);
		return;
	}
	prctl(PR_SET_NAME, name);
	take(first, is_posix);
	sleep(1);
	if (second)
		take(second, is_posix);
	pause();
}

int main(void)
{
	lock_files("flock-left", 0, "/scratch/left", "/scratch/right");
	lock_files("flock-right", 0, "/scratch/right", "/scratch/left");
	lock_files("posix-holder", 1, "/scratch/posix", NULL);
	lock_files("posix-waiter", 1, "/scratch/posix", NULL);
	transfer("direct-writer", "/above/table", O_WRONLY | O_DIRECT, 0);
	transfer("frozen-writer", "/frozen/file", O_WRONLY | O_CREAT, 0);
	transfer("page-reader", "/dev/ktfaulty0", O_RDONLY, 1000);
	transfer("page-writer", "/dev/ktfaulty1", O_WRONLY, 2000);
	hold_futexes();
}
