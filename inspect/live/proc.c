#include "inspect/live/proc.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/live/local.h"

#define STAT_FIELDS_BEFORE_CPU 36 /* from the state on */

/* The name is in brackets, and may hold any. */
static void add_task(int64_t pid, int64_t tid, struct kti_arena *arena, kti_tasks *tasks)
{
	const char *stat =
		kti_local_text(arena, "/proc/%" PRId64 "/task/%" PRId64 "/stat", pid, tid);
	const char *name = strchr(stat, '('), *end = strrchr(stat, ')'), *cpu;

	if (!name || end < name || !end[1])
		return;
	cpu = end + 1;
	for (int i = 0; cpu && i < STAT_FIELDS_BEFORE_CPU; i++)
		cpu = strchr(cpu + 1, ' ');
	*KTI_PUSH(arena, tasks) = (struct kti_task){
		.tid = tid,
		.pid = pid,
		.name = kti_arena_text(arena, name + 1, (size_t)(end - name - 1)),
		.state = kti_arena_text(arena, end + 2, 1),
		.cpu = cpu ? (int)strtol(cpu, NULL, 10) : -1,
	};
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void kti_list_tasks(int64_t pid, struct kti_arena *arena, kti_tasks *tasks)
{
	DIR *folder =
		opendir(pid ? kti_arena_format(arena, "/proc/%" PRId64 "/task", pid) : "/proc");

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		int64_t id = strtoll(entry->d_name, NULL, 10);

		if (id > 0 && pid)
			add_task(pid, id, arena, tasks);
		else if (id > 0)
			kti_list_tasks(id, arena, tasks);
	}
	if (folder)
		closedir(folder);
}

/* A line is "START-END MODE OFFSET DEVICE INODE PATH". */
static void add_mapping(char *line, struct kti_arena *arena, struct kti_process *process)
{
	struct kti_mapping mapping = { .span.start = strtoull(line, &line, 16) };

	if (*line != '-')
		return;
	mapping.span.size = strtoull(line + 1, &line, 16) - mapping.span.start;
	line += strspn(line, " ");
	mapping.offset = strtoull(line + strcspn(line, " "), &line, 16);
	if ((mapping.path = strchr(line, '/')))
		*KTI_PUSH(arena, &process->mappings) = mapping;
}

/* After its first thread has ended, only the others' folders say anything. */
void kti_process_from_proc(const struct kti_live *live, struct kti_arena *arena,
			   struct kti_process *process)
{
	const char *folder = kti_local_folder(live);
	char *maps = kti_local_text(arena, "%s/maps", folder);

	*process = (struct kti_process){ .pid = live->pid };
	process->root = kti_arena_format(arena, "%s/root", folder);
	kti_list_tasks(live->pid, arena, &process->tasks);
	process->name = process->tasks.count ? process->tasks.items->name : NULL;
	kti_process_read_auxv(kti_local_bytes(kti_arena_format(arena, "%s/auxv", folder), arena),
			      process);
	for (char *line; (line = strsep(&maps, "\n"));)
		add_mapping(line, arena, process);
}

bool kti_core_is_of_process(const struct kti_core *core)
{
	return core->live ? core->live->pid > 0 : kti_core_has_process_notes(core);
}
