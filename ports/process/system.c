/* What the port asks of the system. An event may come between a call and the test of its errno.
 * A thread must not be cancelled with a lock held, so what would be a cancellation point is a bare
 * system call. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "ports/process/process.h"

/* A thread of a higher priority that only yielded would never let the lock's holder run. */
#define NAP_NS 20000

void *kt_host_map(size_t size)
{
	int saved = errno;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	errno = saved;
	return memory == MAP_FAILED ? NULL : memory;
}

void kt_port_console_write(const char *text, size_t len)
{
	int saved = errno;

	while (len) {
		ssize_t done = syscall(SYS_write, STDERR_FILENO, text, len);

		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			break;
		text += done;
		len -= (size_t)done;
	}
	errno = saved;
}

void kt_port_yield(void)
{
	int saved = errno;

	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	errno = saved;
}

/* A process's tracer is its own. */
bool kt_port_permits(enum kt_action action, const char *name)
{
	(void)name;
	return action == KT_ACTION_TRACE;
}

void kt_read_file(const char *path, char *text, size_t size)
{
	int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : syscall(SYS_read, fd, text, size - 1);

	text[len < 0 ? 0 : len] = '\0';
	if (fd >= 0)
		syscall(SYS_close, fd);
}
