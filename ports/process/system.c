/* What the port asks of the system. An event may come between a call and the test of its errno. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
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
		ssize_t done = write(STDERR_FILENO, text, len);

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
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = NAP_NS }, NULL);
}

/* A process's tracer is its own. */
bool kt_port_permits(enum kt_action action, const char *name)
{
	(void)name;
	return action == KT_ACTION_TRACE;
}

void kt_read_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, text, size - 1);

	text[len < 0 ? 0 : len] = '\0';
	if (fd >= 0)
		close(fd);
}
