#include "inspect/source/process.h"

#include <dirent.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/source/live/local.h"

/* Places in the notes of a 64-bit process. */
#define STATUS_SIGNAL_AT 12
#define STATUS_TID_AT 32
#define INFO_PID_AT 24
#define INFO_NAME_AT 40
#define INFO_NAME_SIZE 16
#define INFO_COMMAND_SIZE 80
#define SIGNAL_CODE_AT 8
#define SIGNAL_CAUSE_AT 16

#define STAT_FIELDS_BEFORE_CPU 36 /* from the state on */

bool kti_core_is_of_process(const struct kti_core *core)
{
	return core->live ? core->live->pid > 0
			  : kti_core_note(core, "CORE", NT_AUXV, NULL) ||
				    kti_core_note(core, "CORE", NT_SIGINFO, NULL) ||
				    kti_core_note(core, "CORE", NT_FILE, NULL);
}

static void read_auxv(struct kti_cursor pairs, struct kti_process *process)
{
	while (pairs.left >= 16) {
		uint64_t key = kti_take(&pairs, 8), value = kti_take(&pairs, 8);

		if (key == AT_PHDR)
			process->headers = value;
		else if (key == AT_SYSINFO_EHDR)
			process->vdso = value;
		else if (key == AT_EXECFN)
			process->path_at = value;
	}
}

/* ---- A core */

static uint64_t number_at(struct kti_cursor note, uint64_t offset, size_t size)
{
	struct kti_cursor field = kti_cursor_slice(note, offset, size);

	return kti_take(&field, size);
}

static const char *text_at(struct kti_cursor note, uint64_t offset, size_t size,
			   struct kti_arena *arena)
{
	struct kti_cursor field = kti_cursor_slice(note, offset, size);
	char *text = field.left ? kti_arena_text(arena, (const char *)field.at, field.left) : NULL;

	for (size_t len = text ? strlen(text) : 0; len && text[len - 1] == ' ';)
		text[--len] = '\0';
	return text;
}

static struct kti_error *read_files(struct kti_cursor note, struct kti_arena *arena,
				    struct kti_process *process)
{
	uint64_t count = kti_take(&note, 8), page_size = kti_take(&note, 8);
	struct kti_cursor table = kti_take_bytes(&note, 24 * KTI_MIN(count, note.left));

	for (uint64_t i = 0; i < count && !note.bad; i++) {
		struct kti_mapping mapping = { .span.start = kti_take(&table, 8) };

		mapping.span.size = kti_take(&table, 8) - mapping.span.start;
		mapping.offset = kti_take(&table, 8) * page_size;
		mapping.path = kti_take_string(&note);
		if (!note.bad)
			*KTI_PUSH(arena, &process->mappings) = mapping;
	}
	return note.bad ? kti_error(KTI_ECORRUPT, "the core's list of files is missing or damaged")
			: NULL;
}

static struct kti_cursor payload(const struct kti_core *core, uint32_t type)
{
	const struct kti_note *note = kti_core_note(core, "CORE", type, NULL);

	return note ? note->payload : (struct kti_cursor){ 0 };
}

static struct kti_error *read_notes(const struct kti_core *core, struct kti_arena *arena,
				    struct kti_process *process)
{
	struct kti_cursor info = payload(core, NT_PRPSINFO), signal = payload(core, NT_SIGINFO);

	process->pid = info.left >= INFO_NAME_AT ? (int64_t)number_at(info, INFO_PID_AT, 4) : -1;
	process->name = text_at(info, INFO_NAME_AT, INFO_NAME_SIZE, arena);
	process->command = text_at(info, INFO_NAME_AT + INFO_NAME_SIZE, INFO_COMMAND_SIZE, arena);
	process->signal = (unsigned)number_at(payload(core, NT_PRSTATUS), STATUS_SIGNAL_AT, 2);
	process->has_cause =
		signal.left >= SIGNAL_CAUSE_AT + 8 && number_at(signal, 0, 4) == process->signal;
	process->code = (int32_t)number_at(signal, SIGNAL_CODE_AT, 4);
	process->cause = number_at(signal, SIGNAL_CAUSE_AT, 8);
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(core, "CORE", NT_PRSTATUS, note));) {
		struct kti_task task = { .tid = (int64_t)number_at(note->payload, STATUS_TID_AT, 4),
					 .pid = process->pid,
					 .cpu = -1 };

		if (kti_regs_from_prstatus(core->arch, note->payload, &task.regs))
			*KTI_PUSH(arena, &process->tasks) = task;
	}
	read_auxv(payload(core, NT_AUXV), process);
	/* QEMU writes no such list, and Linux leaves out a very long one. */
	if (!kti_core_note(core, "CORE", NT_FILE, NULL) && !core->truncation)
		return NULL;
	return read_files(payload(core, NT_FILE), arena, process);
}

/* ---- A running process */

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
static void read_proc(const struct kti_live *live, struct kti_arena *arena,
		      struct kti_process *process)
{
	const char *folder = kti_local_folder(live);
	char *maps = kti_local_text(arena, "%s/maps", folder);

	process->pid = live->pid;
	process->root = kti_arena_format(arena, "%s/root", folder);
	kti_list_tasks(live->pid, arena, &process->tasks);
	process->name = process->tasks.count ? process->tasks.items->name : NULL;
	read_auxv(kti_local_bytes(kti_arena_format(arena, "%s/auxv", folder), arena), process);
	for (char *line; (line = strsep(&maps, "\n"));)
		add_mapping(line, arena, process);
}

struct kti_error *kti_process_read(const struct kti_core *core, struct kti_arena *arena,
				   struct kti_process *process)
{
	*process = (struct kti_process){ .root = "" };
	if (!core->live)
		return read_notes(core, arena, process);
	read_proc(core->live, arena, process);
	return NULL;
}
