/* The kernel's own sysctls. Any of them can be set on the command line: kern.hostname=NAME. */
#include "settings.h"

#include <kt/sysctl.h>

#include "cpu.h"
#include "divide.h"

bool reboot_on_panic;
static char hostname[32] = "example";

static int get_uptime(struct kt_sysctl *node, struct kt_sysctl_value *value)
{
	(void)node;
	value->number = divide(board_time_ns(), 1000000);
	return 0;
}

KT_SYSCTL(sysctl_kern, .name = "kern", .number = 1);
KT_SYSCTL(sysctl_hostname, .parent = &sysctl_kern, .name = "hostname", KT_SYSCTL_STRING(hostname),
	  .flags = KT_SYSCTL_WRITABLE, .description = "the machine's name");
KT_SYSCTL(sysctl_reboot, .parent = &sysctl_kern, .name = "reboot_on_panic",
	  KT_SYSCTL_VARIABLE(reboot_on_panic), .flags = KT_SYSCTL_WRITABLE,
	  .description = "reset the machine after a panic, in place of powering off");
KT_SYSCTL(sysctl_cpus, .parent = &sysctl_kern, .name = "cpus", .type = KT_SYSCTL_UNSIGNED,
	  .data = (void *)&cpus_online, .size = sizeof(cpus_online), .description = "CPUs online");
KT_SYSCTL(sysctl_uptime, .parent = &sysctl_kern, .name = "uptime_ms", .type = KT_SYSCTL_UNSIGNED,
	  .get = get_uptime, .description = "milliseconds since boot");
