/* The file is written front to back, so its parts are measured first:
 * header, progress note, [section 0], segment table, notes, memory. */
#include "panic/core.h"

#include <kt/abi/core.h>

#include "panic/config.h"
#include "panic/disk.h"
#include "panic/elf.h"
#include "panic/index.h"
#include "stub/stop/threads.h"

#define PAGE_SIZE 4096 /* the smallest that any machine maps */
#define MAX_REGIONS (1 << 24)
#define NOTE_SEGMENTS 2
#define ROUND_UP(value, unit) (((uint64_t)(value) + (unit)-1) / (unit) * (unit))
#define NOTE_SIZE(owner, size) \
	(sizeof(struct kt_elf_note) + ROUND_UP(sizeof(owner), 4) + ROUND_UP(size, 4))

#define PROGRESS_AT sizeof(struct kt_elf_header)
#define SECTION_AT (PROGRESS_AT + NOTE_SIZE(KT_NOTE_OWNER, 8))
#define SEGMENTS_AT (SECTION_AT + sizeof(struct kt_elf_section))

enum {
	LINUX_SIGABRT = 6,
	LINUX_SIGSEGV = 11,
};

struct core {
	struct kt_disk disk;
	const struct kt_record *record;
	uint16_t signal;
	size_t index_len;
	size_t threads;
	size_t runs;
	uint64_t runs_hash;
};

/* A walk over runs of readable memory. A guard page must be absent from a core, not zeros. */
struct run {
	uint64_t address, size;
	uint64_t hash; /* of the runs so far, to notice if two walks disagree */
	struct kt_region rest;
	unsigned regions_done;
};

static bool next_run(struct run *run)
{
	for (run->size = 0;;) {
		struct kt_region *rest = &run->rest;
		uint64_t step = PAGE_SIZE - rest->address % PAGE_SIZE;
		uint8_t byte;
		bool readable = rest->size && kt_port_read(&byte, rest->address, 1);

		if (!readable && run->size) {
			run->hash = (run->hash * 31 + run->address) * 31 + run->size;
			return true;
		}
		if (!rest->size) {
			*rest = (struct kt_region){ 0 };
			if (run->regions_done == MAX_REGIONS ||
			    !kt_port_dump_region(run->regions_done++, rest))
				return false;
			continue;
		}
		step = step < rest->size ? step : rest->size;
		if (readable) {
			run->address = rest->address - run->size;
			run->size += step;
		}
		rest->address += step;
		rest->size -= step;
	}
}

/* A debugger cannot be told that a register is unknown, but it can do without the thread. */
static bool next_thread_with_regs(struct kt_thread_walk *walk)
{
	while (kt_threads_next(walk))
		if (walk->thread.known_regs >> KT_ARCH_PC & 1)
			return true;
	return false;
}

static void measure(struct core *core)
{
	struct run run = { 0 };

	core->index_len = kt_index_write(NULL, NULL, SIZE_MAX);
	for (struct kt_thread_walk walk = { 0 }; next_thread_with_regs(&walk);)
		core->threads++;
	while (next_run(&run))
		core->runs++;
	core->runs_hash = run.hash;
}

static uint64_t notes_at(const struct core *core)
{
	return SEGMENTS_AT + (NOTE_SEGMENTS + core->runs) * sizeof(struct kt_elf_segment);
}

static uint64_t notes_size(const struct core *core)
{
	return NOTE_SIZE(KT_NOTE_OWNER, core->record->len) +
	       NOTE_SIZE(KT_NOTE_OWNER, core->index_len) +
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
		.ident = { 0x7f, 'E', 'L', 'F', KT_ELFCLASS64, KT_ELFDATA, 1, KT_ELFOSABI_LINUX },
		.type = KT_ET_CORE,
		.machine = KT_ARCH_ELF_MACHINE,
		.version = 1,
		.segments_at = SEGMENTS_AT,
		.sections_at = many ? SECTION_AT : 0,
		.header_size = sizeof(header),
		.segment_size = sizeof(struct kt_elf_segment),
		.segments = many ? KT_PN_XNUM : (uint16_t)segments,
		.section_size = many ? sizeof(section) : 0,
		.sections = many,
	};

	kt_disk_write(&core->disk, &header, sizeof(header));
	kt_disk_pad_to(&core->disk, begin_note(&core->disk, KT_NOTE_OWNER, KT_NOTE_PROGRESS, 8));
	if (many)
		kt_disk_write(&core->disk, &section, sizeof(section));
	kt_disk_pad_to(&core->disk, SEGMENTS_AT);
}

static void write_note_segment(struct core *core, uint64_t offset, uint64_t size)
{
	struct kt_elf_segment segment = {
		.type = KT_PT_NOTE, .offset = offset, .file_size = size, .align = 4
	};

	kt_disk_write(&core->disk, &segment, sizeof(segment));
}

/* A silent CPU can change the mappings between walks. Better no memory than the wrong memory. */
static void check_walk(struct core *core, const struct run *run)
{
	if (run->hash != core->runs_hash && !core->disk.error) {
		core->disk.error = KT_EIO;
		if (core->disk.stored > memory_at(core))
			core->disk.stored = memory_at(core);
	}
}

static void write_segments(struct core *core)
{
	uint64_t offset = memory_at(core);
	struct run run = { 0 };

	write_note_segment(core, PROGRESS_AT, SECTION_AT - PROGRESS_AT);
	write_note_segment(core, notes_at(core), notes_size(core));
	for (; next_run(&run); offset += run.size) {
		struct kt_elf_segment segment = {
			.type = KT_PT_LOAD,
			.flags = KT_PF_RWX,
			.offset = offset,
			.address = run.address,
			.file_size = run.size,
			.memory_size = run.size,
			.align = 1,
		};

		kt_disk_write(&core->disk, &segment, sizeof(segment));
	}
	check_walk(core, &run);
}

static void write_notes(struct core *core)
{
	struct kt_disk *disk = &core->disk;
	struct kt_thread_walk walk = { 0 };
	uint64_t end = begin_note(disk, KT_NOTE_OWNER, KT_NOTE_PANIC, core->record->len);

	kt_disk_write(disk, core->record->bytes, core->record->len);
	kt_disk_pad_to(disk, end);

	end = begin_note(disk, KT_NOTE_OWNER, KT_NOTE_INDEX, core->index_len);
	kt_index_write(kt_disk_write, disk, core->index_len);
	kt_disk_pad_to(disk, end);

	/* Debuggers take the first thread for the one that crashed, and the walk starts with it. */
	for (size_t i = 0; i < core->threads && next_thread_with_regs(&walk); i++) {
		struct kt_elf_prstatus status = { .signal = i ? 0 : core->signal,
						  .tid = walk.thread.tid };

		status.signal_info[0] = status.signal;
		kt_arch_core_regs(&walk.thread.regs, status.regs);
		begin_note(disk, "CORE", KT_NT_PRSTATUS, sizeof(status));
		kt_disk_write(disk, &status, sizeof(status));
	}
	kt_disk_pad_to(disk, memory_at(core));
}

static void write_file(void *arg)
{
	struct core *core = arg;
	struct run run = { 0 };

	measure(core);
	write_header(core);
	write_segments(core);
	write_notes(core);
	while (!core->disk.error && next_run(&run))
		kt_disk_copy(&core->disk, run.address, run.size);
	check_walk(core, &run);
}

int kt_core_write(const struct kt_record *record, bool after_trap, uint64_t *stored)
{
	const struct kt_panic_config *config = &kt_settings.config;
	struct core core = { .record = record,
			     .signal = after_trap ? LINUX_SIGSEGV : LINUX_SIGABRT };

	*stored = 0;
	if (!config->dump_buffer)
		return KT_ENODEV;
	kt_disk_open(&core.disk, config->dump_buffer, config->dump_size, SECTION_AT - 8);
	if (!kt_stop_try(write_file, &core))
		core.disk.error = KT_EIO;

	int error = kt_disk_close(&core.disk);

	*stored = core.disk.stored;
	return error;
}
