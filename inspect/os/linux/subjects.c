/* The registry of Linux's subjects. */
#include "inspect/os/linux/subjects.h"

/* X(NAME) stands for kti_linux_NAME_subject. `walk`, `whatis` and `summary` keep this order. */
/* clang-format off */
#define SUBJECTS(X) \
	X(panic) \
	X(vitals) \
	X(machine) \
	X(wall) \
	X(config) \
	X(hints) \
	X(waits) \
	X(tasks) \
	X(userland) \
	X(account) \
	X(files) \
	X(path) \
	X(open_files) \
	X(file_locks) \
	X(vma) \
	X(maps) \
	X(runqueues) \
	X(runnable) \
	X(workqueues) \
	X(timers) \
	X(irqs) \
	X(modules) \
	X(mounts) \
	X(mountinfo) \
	X(net_devices) \
	X(interfaces) \
	X(sockets) \
	X(disks) \
	X(requests) \
	X(page) \
	X(meminfo) \
	X(owners) \
	X(zones) \
	X(slab) \
	X(slab_object) \
	X(poison) \
	X(slabinfo) \
	X(objects) \
	X(vmalloc) \
	X(layout) \
	X(cgroups) \
	X(cgroup_usage) \
	X(bpf) \
	X(sysctl) \
	X(ftrace) \
	X(libkt_module) \
	/* end */
/* clang-format on */

#define DECLARE(name) extern const struct kti_subject kti_linux_##name##_subject;
#define LIST(name) &kti_linux_##name##_subject,

SUBJECTS(DECLARE)

const struct kti_subject *const kti_linux_subjects[] = { SUBJECTS(LIST) NULL };
