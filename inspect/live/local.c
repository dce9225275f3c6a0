#include "inspect/live/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <kt/abi/anchor.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "inspect/base/text.h"

/* /proc/PID/mem and the module's device are both files whose offsets are addresses. */
struct local {
	struct kti_live live;
	struct kti_memory memory;
	struct kti_arena arena;
	const char *folder, *path;
	int fd;
};

struct kti_cursor kti_local_bytes(const char *path, struct kti_arena *arena)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t *bytes = NULL;
	size_t len = 0;

	for (ssize_t got = 1; fd >= 0 && got > 0; len += (size_t)KTI_MAX(got, 0)) {
		bytes = kti_realloc(bytes, 2 * len + 1024);
		got = read(fd, bytes + len, len + 1024);
	}
	if (fd >= 0)
		close(fd);

	uint8_t *copy = kti_arena_alloc(arena, len + 1, 1);

	if (len)
		memcpy(copy, bytes, len);
	free(bytes);
	return (struct kti_cursor){ .at = copy, .left = len };
}

char *kti_local_text(struct kti_arena *arena, const char *path_format, ...)
{
	va_list args;

	va_start(args, path_format);

	char *path = kti_vformat(path_format, args),
	     *text = (char *)kti_local_bytes(path, arena).at;

	va_end(args);
	free(path);
	return text;
}

int64_t kti_local_now_ns(void)
{
	struct kti_arena arena = { 0 };
	uint64_t offset = kt_monotonic_offset(kti_local_text(&arena, "/proc/self/timens_offsets"));
	struct timespec now;

	kti_arena_free(&arena);
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - offset);
}

const char *kti_local_folder(const struct kti_live *live)
{
	return ((const struct local *)live)->folder;
}

/* The file belongs to one address space, so it is empty after an exit or an exec, and never shows
 * another process that has the same pid. */
static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct local *local = KTI_CONTAINER(memory, struct local, memory);
	uint64_t offset = local->live.pid ? address : address & ~KT_DEVICE_TOP_BIT;
	ssize_t got = offset > INT64_MAX ? -1 : pread(local->fd, buffer, *len, (off_t)offset);

	if (!got && local->live.pid) {
		local->live.has_ended = true;
		return kti_error(KTI_EABSENT, "the process has ended, or runs another program");
	}
	if (got <= 0)
		return kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not %s", address,
				 local->live.pid ? "mapped" : "in the tracer's memory");
	*len = (size_t)got;
	return NULL;
}

struct kti_error *kti_local_write(struct kti_live *live, uint64_t address, const void *bytes,
				  size_t len)
{
	struct local *local = (struct local *)live;
	int fd = open(local->path, O_WRONLY | O_CLOEXEC);
	struct kti_error *err = NULL;

	/* If the read-only file still works after the writable one was opened, the pid was not
	 * reused. */
	if (fd >= 0 && live->pid)
		err = kti_memory_read(&local->memory, address, &(char){ 0 }, 1, NULL);
	if (!err && (fd < 0 || pwrite(fd, bytes, len, (off_t)address) != (ssize_t)len))
		err = kti_error(KTI_EFAILED, "cannot write to %s: %s", local->path,
				strerror(errno));
	if (fd >= 0)
		close(fd);
	return err;
}

static struct kti_error *look(struct kti_live *live, struct kti_arena *arena, struct kti_core *core)
{
	(void)arena;
	*core = (struct kti_core){ .arch = kti_arch_of_host(),
				   .format = live->pid ? "running process" : "running module",
				   .virtual = &((struct local *)live)->memory,
				   .live = live };
	return core->arch ? NULL : kti_error(KTI_EFAILED, "libkt has no port to this machine");
}

struct kti_error *kti_local_call(struct kti_live *live, const char *service, const void *args,
				 size_t len, struct kti_arena *arena, struct kti_cursor *answer)
{
	(void)live, (void)args, (void)len, (void)arena, (void)answer;
	return kti_error(KTI_ENOTFOUND, "only a kernel's stub has the service %s", service);
}

struct kti_error *kti_local_wait(struct kti_live *live, int ms)
{
	(void)live;
	poll(NULL, 0, ms);
	return kti_check_interrupt();
}

struct kti_error *kti_local_release(struct kti_live *live)
{
	live->changes++;
	return NULL;
}

static void close_local(struct kti_live *live)
{
	struct local *local = (struct local *)live;

	if (local->fd >= 0)
		close(local->fd);
	kti_arena_free(&local->arena);
	free(local);
}

static const struct kti_live_ops ops = { .look = look,
					 .call = kti_local_call,
					 .wait = kti_local_wait,
					 .release = kti_local_release,
					 .close = close_local };

bool kti_is_local(const char *name)
{
	return kti_after(name, "pid:") || !strcmp(name, KT_DEVICE);
}

/* Find a thread that has not exited, since the leader may have, and then has no memory. */
static void find_thread(struct local *local)
{
	const char *tasks = kti_arena_format(&local->arena, "%s/task", local->folder);
	DIR *folder = opendir(tasks);

	for (const struct dirent *entry;
	     folder && !*kti_local_text(&local->arena, "%s/maps", local->folder) &&
	     (entry = readdir(folder));)
		if (*entry->d_name != '.')
			local->folder =
				kti_arena_format(&local->arena, "%s/%s", tasks, entry->d_name);
	if (folder)
		closedir(folder);
}

static struct kti_error *open_process(struct local *local, const char *number)
{
	if (!*number || number[strspn(number, "0123456789")])
		return kti_error(KTI_EUSAGE, "a process is named by its number, as in pid:1234");

	const char *group = strstr(
		kti_local_text(&local->arena, "/proc/%lld/status", strtoll(number, NULL, 10)),
		"\nTgid:");

	if (!group || (local->live.pid = strtoll(group + strlen("\nTgid:"), NULL, 10)) <= 0)
		return kti_error(KTI_EFAILED, "there is no such process");
	local->folder = kti_arena_format(&local->arena, "/proc/%" PRId64, local->live.pid);
	find_thread(local);
	local->path = kti_arena_format(&local->arena, "%s/mem", local->folder);
	if ((local->fd = open(local->path, O_RDONLY | O_CLOEXEC)) < 0 &&
	    (errno == EACCES || errno == EPERM))
		return kti_error(
			KTI_EFAILED,
			"%s; reading a process takes the right to debug it, which root has and kernel.yama.ptrace_scope can deny its owner",
			strerror(errno));
	return local->fd >= 0 && *kti_local_text(&local->arena, "%s/maps", local->folder)
		       ? NULL
		       : kti_error(KTI_EFAILED, "it has ended, or is a kernel thread");
}

static struct kti_error *open_device(struct local *local)
{
	local->path = KT_DEVICE;
	if ((local->fd = open(local->path, O_RDONLY | O_CLOEXEC)) >= 0)
		return NULL;
	return kti_error(
		KTI_EFAILED, "%s; %s", strerror(errno),
		errno == EACCES || errno == EPERM
			? "only root may read it, and nobody while the kernel is locked down"
			: "is the module kt loaded?");
}

struct kti_error *kti_local_open(const char *name, struct kti_live **live)
{
	struct local *local = kti_alloc(1, sizeof(*local));
	const char *number = kti_after(name, "pid:");

	*local = (struct local){ .live = { .ops = &ops, .is_local = true },
				 .memory = { .read_some = read_some, .is_changing = true },
				 .fd = -1 };

	struct kti_error *err = number ? open_process(local, number) : open_device(local);

	if (err)
		close_local(&local->live);
	*live = err ? NULL : &local->live;
	return err;
}
