/* What uname says of a kernel, and which of its distribution's packages has its debug information.
 */
#include <string.h>

#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"

#define UTS_FIELD_SIZE 65

enum uts_field {
	NODENAME = 1,
	VERSION = 3,
};

/* A field of uname, or "" if it cannot be read. Older kernels have a count of references before the
 * fields. */
static const char *uts_field(struct kti_linux *kernel, enum uts_field field,
			     struct kti_arena *arena)
{
	struct kti_query q = kti_query_of(&kernel->target.program, arena);
	uint64_t names = kti_vmcoreinfo_symbol(&q, "init_uts_ns"), offset = 4;

	kti_vmcoreinfo_number(kernel->info, "OFFSET(uts_namespace.name)", 10, &offset);

	const char *text = kti_read_string(&q, names + offset + (uint64_t)field * UTS_FIELD_SIZE,
					   UTS_FIELD_SIZE);

	kti_error_free(q.error);
	return text;
}

const char *kti_linux_hostname(struct kti_linux *kernel)
{
	const char *name = uts_field(kernel, NODENAME, &kernel->target.program.arena);

	return *name ? name : kernel->core->hostname;
}

static const char *package_of(const char *release, const char *version, struct kti_arena *arena)
{
	const char *last = strrchr(release, '-'), *flavour = strrchr(release, '+');

	if (strstr(version, "Debian"))
		return kti_arena_format(arena, "linux-image-%s-dbg", release);
	if (strstr(version, "Ubuntu"))
		return kti_arena_format(arena, "linux-image-%s-dbgsym", release);
	if (last && !strcmp(last, "-default"))
		return "kernel-default-debuginfo";
	if (!strstr(release, ".el") && !strstr(release, ".fc") && !strstr(release, ".amzn"))
		return NULL;
	/* As in 5.14.0-427.el9.x86_64+debug. */
	return kti_arena_format(
		arena, "kernel%s%s%s-debuginfo-%.*s", strstr(release, "uek") ? "-uek" : "",
		flavour ? "-" : "", flavour ? flavour + 1 : "",
		(int)(flavour ? (size_t)(flavour - release) : strlen(release)), release);
}

const char *kti_linux_package(struct kti_linux *kernel)
{
	struct kti_arena *arena = &kernel->target.program.arena;

	return kernel->target.release ? package_of(kernel->target.release,
						   uts_field(kernel, VERSION, arena), arena)
				      : NULL;
}
