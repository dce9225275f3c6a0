#include "inspect/format/process/process.h"

#include <elf.h>
#include <string.h>

/* The layout of the notes of a 64-bit process, the only kind that we read. */
#define WORD sizeof(uint64_t)
#define STATUS_SIGNAL_AT 12
#define STATUS_TID_AT 32
#define INFO_PID_AT 24
#define INFO_NAME_AT 40
#define INFO_NAME_SIZE 16
#define INFO_COMMAND_SIZE 80
#define SIGNAL_CODE_AT 8
#define SIGNAL_CAUSE_AT 16

bool kti_core_has_process_notes(const struct kti_core *core)
{
	return kti_core_note(core, "CORE", NT_AUXV, NULL) ||
	       kti_core_note(core, "CORE", NT_SIGINFO, NULL) ||
	       kti_core_note(core, "CORE", NT_FILE, NULL);
}

void kti_process_read_auxv(struct kti_cursor pairs, struct kti_process *process)
{
	while (pairs.left >= 2 * WORD) {
		uint64_t key = kti_take(&pairs, WORD), value = kti_take(&pairs, WORD);

		if (key == AT_PHDR)
			process->headers = value;
		else if (key == AT_SYSINFO_EHDR)
			process->vdso = value;
		else if (key == AT_EXECFN)
			process->path_at = value;
	}
}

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
	uint64_t count = kti_take(&note, WORD), page_size = kti_take(&note, WORD);
	struct kti_cursor table = kti_take_bytes(&note, 3 * WORD * KTI_MIN(count, note.left));

	for (uint64_t i = 0; i < count && !note.bad; i++) {
		struct kti_mapping mapping = { .span.start = kti_take(&table, WORD) };

		mapping.span.size = kti_take(&table, WORD) - mapping.span.start;
		mapping.offset = kti_take(&table, WORD) * page_size;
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

struct kti_error *kti_process_from_core(const struct kti_core *core, struct kti_arena *arena,
					struct kti_process *process)
{
	struct kti_cursor info = payload(core, NT_PRPSINFO), signal = payload(core, NT_SIGINFO);

	*process = (struct kti_process){ .root = "" };
	if (core->arch->word_size != WORD)
		return kti_error(KTI_EFAILED,
				 "this version reads the cores of 64-bit processes only");
	process->pid = info.left >= INFO_NAME_AT ? (int64_t)number_at(info, INFO_PID_AT, 4) : -1;
	process->name = text_at(info, INFO_NAME_AT, INFO_NAME_SIZE, arena);
	process->command = text_at(info, INFO_NAME_AT + INFO_NAME_SIZE, INFO_COMMAND_SIZE, arena);
	process->signal = (unsigned)number_at(payload(core, NT_PRSTATUS), STATUS_SIGNAL_AT, 2);
	process->has_cause =
		signal.left >= SIGNAL_CAUSE_AT + WORD && number_at(signal, 0, 4) == process->signal;
	process->code = (int32_t)number_at(signal, SIGNAL_CODE_AT, 4);
	process->cause = number_at(signal, SIGNAL_CAUSE_AT, WORD);
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(core, "CORE", NT_PRSTATUS, note));) {
		struct kti_task task = { .tid = (int64_t)number_at(note->payload, STATUS_TID_AT, 4),
					 .pid = process->pid,
					 .cpu = -1 };

		if (kti_regs_from_prstatus(core->arch, note->payload, &task.regs))
			*KTI_PUSH(arena, &process->tasks) = task;
	}
	kti_process_read_auxv(payload(core, NT_AUXV), process);
	/* QEMU writes no such list, and Linux leaves out a very long one. */
	if (!kti_core_note(core, "CORE", NT_FILE, NULL) && !core->truncation)
		return NULL;
	return read_files(payload(core, NT_FILE), arena, process);
}
