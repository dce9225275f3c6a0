/* The file is written front to back, so its parts are measured first:
 * header, progress note, record, [section 0], segment table, other notes, memory. */
#include "panic/core.h"

#include <kt/abi/core.h>

#include "panic/config.h"
#include "panic/console.h"
#include "panic/disk.h"
#include "panic/elf.h"
#include "panic/index.h"
#include "panic/pages.h"
#include "stub/base/format.h"
#include "stub/stop/threads.h"

#define NOTE_SEGMENTS 2
#define ROUND_UP(value, unit) (((uint64_t)(value) + (unit)-1) / (unit) * (unit))
#define NOTE_SIZE(owner, size) \
	(sizeof(struct kt_elf_note) + ROUND_UP(sizeof(owner), 4) + ROUND_UP(size, 4))

#define PROGRESS_AT sizeof(struct kt_elf_header)
#define RECORD_AT (PROGRESS_AT + NOTE_SIZE(KT_NOTE_OWNER, 8))

struct core {
	struct kt_disk disk;
	const struct kt_record *record;
	uint16_t signal;
	bool is_minimal;
	size_t index_len;
	size_t threads;
	size_t runs;
	uint64_t runs_hash;
};

/* A debugger cannot be told that a register is unknown, but it can do without the thread. Only
 * the one that crashed has to stay, or the next would be blamed. */
static bool next_thread_with_regs(struct kt_thread_walk *walk)
{
	while (kt_threads_next(walk))
		if (walk->thread.known_regs >> KT_ARCH_PC & 1 || walk->cpu == kt_port_cpu())
			return true;
	return false;
}

static void measure(struct core *core)
{
	struct kt_run run = { .is_minimal = core->is_minimal };

	kt_find_stacks();
	core->index_len = kt_index_write(NULL, NULL, SIZE_MAX);
	for (struct kt_thread_walk walk = { 0 }; next_thread_with_regs(&walk);)
		core->threads++;
	while (kt_run_next(&run))
		core->runs++;
	core->runs_hash = run.hash;
}

static uint64_t record_end(const struct core *core)
{
	return RECORD_AT + NOTE_SIZE(KT_NOTE_OWNER, core->record->len);
}

static uint64_t section_at(const struct core *core)
{
	return ROUND_UP(record_end(core), 8);
}

static uint64_t segments_at(const struct core *core)
{
	return section_at(core) + sizeof(struct kt_elf_section);
}

static uint64_t notes_at(const struct core *core)
{
	return segments_at(core) + (NOTE_SEGMENTS + core->runs) * sizeof(struct kt_elf_segment);
}

/* gdb looks for each thread's signature mask only if the auxiliary vector says that it is there. */
static const uint64_t can_sign[] = { KT_AT_HWCAP, KT_HWCAP_PACA, 0, 0 };

static uint64_t signature_notes_size(const struct core *core)
{
	return !kt_kernel_signature_mask() ? 0
					   : NOTE_SIZE("CORE", sizeof(can_sign)) +
						     core->threads * NOTE_SIZE("LINUX", 16);
}

static uint64_t notes_size(const struct core *core)
{
	return NOTE_SIZE(KT_NOTE_OWNER, core->index_len) + signature_notes_size(core) +
	       core->threads * NOTE_SIZE("CORE", sizeof(struct kt_elf_prstatus));
}

static uint64_t memory_at(const struct core *core)
{
	return ROUND_UP(notes_at(core) + notes_size(core), KT_DUMP_BLOCK);
}

/* Write a note's header, and return where the note will end. */
static uint64_t begin_note(struct kt_disk *disk, const char *owner, uint32_t type, size_t size)
{
	struct kt_elf_note note = { (uint32_t)kt_text_len(owner, 8) + 1, (uint32_t)size, type };

	kt_disk_write(disk, &note, sizeof(note));
	kt_disk_write(disk, owner, note.owner_size);
	kt_disk_pad_to(disk, ROUND_UP(disk->len, 4));
	return disk->len + ROUND_UP(size, 4);
}

static void write_header(struct core *core)
{
	size_t segments = NOTE_SEGMENTS + core->runs;
	bool many = segments >= KT_PN_XNUM;
	struct kt_elf_section section = { .size = 1, .info = (uint32_t)segments };
	struct kt_elf_header header = {
		.ident = { 0x7f, 'E', 'L', 'F', KT_ELFCLASS, KT_ELFDATA, 1, KT_ELFOSABI_LINUX },
		.type = KT_ET_CORE,
		.machine = KT_ARCH_ELF_MACHINE,
		.version = 1,
		.segments_at = segments_at(core),
		.sections_at = many ? section_at(core) : 0,
		.header_size = sizeof(header),
		.segment_size = sizeof(struct kt_elf_segment),
		.segments = many ? KT_PN_XNUM : (uint16_t)segments,
		.section_size = many ? sizeof(section) : 0,
		.sections = many,
	};

	kt_disk_write(&core->disk, &header, sizeof(header));
	kt_disk_pad_to(&core->disk, begin_note(&core->disk, KT_NOTE_OWNER, KT_NOTE_PROGRESS, 8));
	begin_note(&core->disk, KT_NOTE_OWNER, KT_NOTE_PANIC, core->record->len);
	kt_disk_write(&core->disk, core->record->bytes, core->record->len);
	kt_disk_pad_to(&core->disk, section_at(core));
	if (many)
		kt_disk_write(&core->disk, &section, sizeof(section));
	kt_disk_pad_to(&core->disk, segments_at(core));
}

static void write_note_segment(struct core *core, uint64_t offset, uint64_t size)
{
	struct kt_elf_segment segment = {
		.type = KT_PT_NOTE, .offset = offset, .file_size = size, .align = 4
	};

	kt_disk_write(&core->disk, &segment, sizeof(segment));
}

/* A silent CPU can change the mappings between walks. Better no memory than the wrong memory. */
static void check_walk(struct core *core, const struct kt_run *run)
{
	if (run->hash != core->runs_hash)
		kt_disk_distrust(&core->disk, memory_at(core));
}

static void write_segments(struct core *core)
{
	uint64_t offset = memory_at(core);
	struct kt_run run = { .is_minimal = core->is_minimal };

	write_note_segment(core, PROGRESS_AT, record_end(core) - PROGRESS_AT);
	write_note_segment(core, notes_at(core), notes_size(core));
	for (; kt_run_next(&run); offset += run.omission ? 0 : run.size) {
		struct kt_elf_segment segment = {
			.type = run.omission ? KT_PT_OMITTED : KT_PT_LOAD,
			.flags = run.omission ? KT_PF_OMITTED | run.omission : KT_PF_RWX,
			.offset = offset,
			.address = run.address,
			.file_size = run.omission ? 0 : run.size,
			.memory_size = run.size,
			.align = 1,
		};

		kt_disk_write(&core->disk, &segment, sizeof(segment));
	}
	check_walk(core, &run);
}

static void write_note(struct kt_disk *disk, const char *owner, uint32_t type, const void *payload,
		       size_t size)
{
	begin_note(disk, owner, type, size);
	kt_disk_write(disk, payload, size);
}

static void write_notes(struct core *core)
{
	struct kt_disk *disk = &core->disk;
	struct kt_thread_walk walk = { 0 };
	const uint64_t masks[] = { kt_kernel_signature_mask(), kt_kernel_signature_mask() };
	uint64_t end = begin_note(disk, KT_NOTE_OWNER, KT_NOTE_INDEX, core->index_len);

	kt_index_write(kt_disk_write, disk, core->index_len);
	kt_disk_pad_to(disk, end);
	if (*masks)
		write_note(disk, "CORE", KT_NT_AUXV, can_sign, sizeof(can_sign));

	/* Debuggers take the first thread for the one that crashed, and the walk starts with it. */
	for (size_t i = 0; i < core->threads && next_thread_with_regs(&walk); i++) {
		struct kt_elf_prstatus status = { .signal = i ? 0 : core->signal,
						  .tid = walk.thread.tid };

		status.signal_info[0] = status.signal;
		kt_arch_core_regs(&walk.thread.regs, status.regs);
		write_note(disk, "CORE", KT_NT_PRSTATUS, &status, sizeof(status));
		if (*masks)
			write_note(disk, "LINUX", KT_NT_ARM_PAC_MASK, masks, sizeof(masks));
	}
	kt_disk_pad_to(disk, memory_at(core));
}

static void write_file(void *arg)
{
	struct core *core = arg;
	struct kt_run run = { .is_minimal = core->is_minimal };

	measure(core);
	write_header(core);
	write_segments(core);
	write_notes(core);
	while (!core->disk.error && kt_run_next(&run))
		kt_disk_copy(&core->disk, run.address, run.omission ? 0 : run.size);
	check_walk(core, &run);
}

static void close_file(void *core)
{
	kt_disk_close(&((struct core *)core)->disk);
}

static const char *outcome_of(const struct kt_disk *disk)
{
	static char outcome[80];

	if (disk->error == KT_ENODEV && !disk->stored)
		return "No core: there is no dump device";
	if (disk->error == KT_EPERM && !disk->stored)
		return "No core: the dump device is read-only, or holds other data";
	kt_format(outcome, sizeof(outcome), "Core %s: %llu bytes%s",
		  !disk->error              ? "written"
		  : disk->error == KT_EFULL ? "cut short by a full device"
					    : "cut short by an error",
		  (unsigned long long)disk->stored,
		  disk->form == KT_DISK_CONSOLE ? ", in the lines above" : "");
	return outcome;
}

static void write_to(struct core *core, enum kt_disk_form form)
{
	const struct kt_panic_config *config = &kt_settings.config;

	core->threads = core->runs = 0;
	kt_disk_open(&core->disk, config->dump_buffer, config->dump_size, RECORD_AT - 8, form,
		     core->record->crc);
	if (!kt_stop_try(write_file, core))
		core->disk.error = KT_EIO;
	if (!kt_stop_try(close_file, core))
		core->disk.error = KT_EIO;
}

const char *kt_core_dump(const struct kt_record *record, bool after_trap, unsigned flags)
{
	struct core core = { .disk.error = KT_ENODEV,
			     .record = record,
			     .signal = after_trap ? KT_LINUX_SIGSEGV : KT_LINUX_SIGABRT,
			     .is_minimal = flags & KT_DUMP_MINIMAL };

	if (kt_settings.config.dump_buffer)
		write_to(&core, flags & KT_DUMP_COMPRESSED ? KT_DISK_FRAMED : KT_DISK_PLAIN);
	if (core.disk.device_failed && flags & KT_DUMP_TO_CONSOLE) {
		if (core.disk.error != KT_ENODEV)
			kt_console_print("%s\n", outcome_of(&core.disk));
		write_to(&core, KT_DISK_CONSOLE);
	}
	return outcome_of(&core.disk);
}
