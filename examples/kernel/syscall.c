#include "syscall.h"

#include <kt/log.h>
#include <kt/probe.h>
#include <kt/stackshot.h>
#include <kt/sysctl.h>
#include <kt/trace.h>

#include "memory.h"
#include "probes.h"
#include "thread.h"

KT_TRACE_GROUP(syscall, 4, 0x0c);

_Atomic unsigned user_lines_logged;

static long sys_log(uintptr_t text, size_t len)
{
	if (len > KT_LOG_LINE_MAX || memory_accessible(text, len, PAGE_USER) < len)
		return -1;
	kt_log(KT_LOG_INFO, "%s: %.*s", thread_self()->name, (int)len,
	       (const char *)memory_alias(text));
	user_lines_logged++;
	return 0;
}

static bool copy_string(char *to, size_t size, uintptr_t from)
{
	size_t len = memory_accessible(from, size, PAGE_USER);

	for (size_t i = 0; i < len; i++)
		if (!(to[i] = ((const char *)memory_alias(from))[i]))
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

static long sys_trace(uintptr_t user_filter)
{
	char filter[KT_TRACE_FILTER_MAX + 1];
	struct kt_trace_session session = { .owner = thread_self()->pid,
					    .foreground = true,
					    .filter = filter };

	if (!copy_string(filter, sizeof(filter), user_filter))
		return -1;
	return kt_trace_start(&kt_trace_default, KT_CALLER_USER, &session, NULL);
}

static long sys_stackshot(uintptr_t buffer, size_t size)
{
	struct kt_stackshot shot = { .buffer = memory_alias(buffer), .size = size };

	if (memory_accessible(buffer, size, PAGE_USER | PAGE_WRITE) < size)
		return -1;

	int error = kt_stackshot(KT_CALLER_USER, &shot);

	return error ? error : (long)shot.len;
}

static long call(uintptr_t number, uintptr_t first, uintptr_t second)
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
	case SYS_TRACE:
		return sys_trace(first);
	case SYS_STACKSHOT:
		return sys_stackshot(first, second);
	case SYS_READ:
		return sys_read(first, second);
	case SYS_WRITE:
		return sys_write(first, second);
	case SYS_AWAIT_ROUND:
		return sys_await_round();
	default:
		return -1;
	}
}

/* Raw events, since the code is the call's number. These give them names. */
KT_TRACE_EVENT(syscall, log, SYS_LOG, 0);
KT_TRACE_EVENT(syscall, sleep, SYS_SLEEP, 0);
KT_TRACE_EVENT(syscall, getpid, SYS_GETPID, 0);
KT_TRACE_EVENT(syscall, exit, SYS_EXIT, 0);
KT_TRACE_EVENT(syscall, sysctl, SYS_SYSCTL, 0);
KT_TRACE_EVENT(syscall, trace, SYS_TRACE, 0);
KT_TRACE_EVENT(syscall, stackshot, SYS_STACKSHOT, 0);

long syscall_dispatch(uintptr_t number, uintptr_t first, uintptr_t second)
{
	uint32_t debugid = KT_DEBUGID(4, 0x0c, number % 0x4000);

	KT_TRACE_RAW(debugid | KT_DEBUGID_BEGIN, first, second, 0, 0);
	KT_PROBE_SYSCALL_ENTRY(number, first, second);

	long result = call(number, first, second);

	KT_PROBE_SYSCALL_RETURN(number, result);
	KT_TRACE_RAW(debugid | KT_DEBUGID_END, result < 0 ? -result : 0, result, 0, 0);
	return result;
}
