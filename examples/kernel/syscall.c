#include "syscall.h"

#include <kt/log.h>
#include <kt/sysctl.h>

#include "memory.h"
#include "thread.h"

_Atomic unsigned user_lines_logged;

static long sys_log(uintptr_t text, size_t len)
{
	if (len > KT_LOG_LINE_MAX || memory_accessible(text, len, PAGE_USER) < len)
		return -1;
	kt_log(KT_LOG_INFO, "%s: %.*s", thread_self()->name, (int)len, (const char *)text);
	user_lines_logged++;
	return 0;
}

static bool copy_string(char *to, size_t size, uintptr_t from)
{
	size_t len = memory_accessible(from, size, PAGE_USER);

	for (size_t i = 0; i < len; i++)
		if (!(to[i] = ((const char *)from)[i]))
			return true;
	return false;
}

static long sys_sysctl(uintptr_t user_name, uintptr_t user_text)
{
	char name[KT_SYSCTL_NAME_MAX + 1], text[KT_SYSCTL_TEXT_MAX + 1];

	if (!copy_string(name, sizeof(name), user_name) ||
	    !copy_string(text, sizeof(text), user_text))
		return -1;
	return kt_sysctl_set(KT_CALLER_USER, name, text);
}

long syscall_dispatch(uintptr_t number, uintptr_t first, uintptr_t second)
{
	switch (number) {
	case SYS_LOG:
		return sys_log(first, second);
	case SYS_SLEEP:
		thread_sleep((unsigned)first);
		return 0;
	case SYS_GETPID:
		return thread_self()->pid;
	case SYS_EXIT:
		thread_exit();
	case SYS_SYSCTL:
		return sys_sysctl(first, second);
	default:
		return -1;
	}
}
