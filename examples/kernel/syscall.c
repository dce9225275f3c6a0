#include "syscall.h"

#include <kt/log.h>

#include "memory.h"
#include "thread.h"

static long sys_log(uintptr_t text, size_t len)
{
	if (len > KT_LOG_LINE_MAX || memory_accessible(text, len, PAGE_USER) < len)
		return -1;
	kt_log(KT_LOG_INFO, "%s: %.*s", thread_self()->name, (int)len, (const char *)text);
	return 0;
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
	default:
		return -1;
	}
}
