/* Threads' names, which a core does not hold. Asking the kernel takes a prctl, which kills a thread
 * in most sandboxes. So these stand in for the C library's two ways to name a thread, and make only
 * the calls that it would. */
#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ports/process/process.h"

int prctl(int option, ...);

/* An initial-exec variable lies at one distance from every thread's pthread_t. */
static void remember(pthread_t thread, const char *name)
{
	struct kt_self *self = (struct kt_self *)((uintptr_t)&kt_self + (uintptr_t)thread -
						  (uintptr_t)pthread_self());

	strncpy(self->name, name, sizeof(self->name) - 1);
}

void kt_name_copy(char name[KT_LANE_NAME_SIZE])
{
	memcpy(name, kt_self.name, KT_LANE_NAME_SIZE);
}

KT_WEAK int prctl(int option, ...)
{
	unsigned long args[4];
	va_list list;

	va_start(list, option);
	for (size_t i = 0; i < KT_COUNT(args); i++)
		args[i] = va_arg(list, unsigned long);
	va_end(list);

	int result = (int)syscall(SYS_prctl, option, args[0], args[1], args[2], args[3]);

	if (option == PR_SET_NAME && !result)
		remember(pthread_self(), (const char *)args[0]);
	return result;
}

static int name_another(pthread_t thread, const char *name)
{
	char path[48];
	clockid_t clock;
	int error = pthread_getcpuclockid(thread, &clock);

	if (error)
		return error;
	/* Linux makes a thread's clock from the complement of its tid. */
	snprintf(path, sizeof(path), "/proc/self/task/%u/comm", ~(unsigned)clock >> 3);

	int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);

	if (fd < 0 || syscall(SYS_write, fd, name, strlen(name)) < 0)
		error = errno;
	else
		remember(thread, name);
	if (fd >= 0)
		syscall(SYS_close, fd);
	return error;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
KT_WEAK int pthread_setname_np(pthread_t thread, const char *name)
{
	if (strlen(name) >= KT_LANE_NAME_SIZE)
		return ERANGE;
	if (!pthread_equal(thread, pthread_self()))
		return name_another(thread, name);
	return prctl(PR_SET_NAME, name, 0UL, 0UL, 0UL) ? errno : 0;
}
