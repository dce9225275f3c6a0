#include "stub/base/lock.h"
#include "stub/monitor/monitor.h"
#include "stub/sysctl/tree.h"

static bool show(const char *name)
{
	struct kt_sysctl_value value;
	int error = kt_sysctl_get_stopped(name, &value);

	return error ? kt_monitor_print("%s: %s\n", name, kt_sysctl_explain(error))
		     : kt_monitor_print("%s = %s\n", name, value.text);
}

static void list(const char *prefix, size_t len)
{
	char name[KT_SYSCTL_NAME_MAX + 1] = "";
	bool found = false;

	for (bool more = true; more && !kt_sysctl_next(name);) {
		if (__builtin_memcmp(name, prefix, len) == 0 && kt_text_len(name, len) == len) {
			found = true;
			more = show(name);
		}
	}
	if (!found)
		show(prefix);
}

static void run(const char *args)
{
	char name[KT_SYSCTL_NAME_MAX + 1];
	size_t len = 0;

	if (kt_locks_wanted) {
		kt_monitor_print(
			"busy: a stopped thread may hold the lock. Let the kernel run, and try again\n");
		return;
	}
	for (; args[len] && args[len] != '=' && len < KT_SYSCTL_NAME_MAX; len++)
		name[len] = args[len];
	name[len] = '\0';
	if (args[len] != '=') {
		list(name, len);
		return;
	}

	int error = kt_sysctl_set_stopped(name, args + len + 1);

	if (error)
		kt_monitor_print("%s: %s\n", name, kt_sysctl_explain(error));
	else
		show(name);
}

struct kt_command kt_command_sysctl = { .name = "sysctl",
					.usage = "[NAME[=VALUE]]",
					.summary = "show sysctls by prefix, or set one",
					.run = run };
