/* A core that is made a byte at a time, with no table and no buffer of its own. It is always in
 * frames, which are not compressed, so no block is written twice. Memory is in the regions' order.
 */
#include "panic/small_core.h"

#include <kt/abi/core.h>

#include "panic/config.h"
#include "panic/console.h"
#include "panic/elf.h"
#include "panic/index.h"
#include "stub/base/frames.h"
#include "stub/base/layout.h"
#include "stub/stop/threads.h"

#pragma weak kt_buffer_overlaps /* which is linked if any facility has a buffer */

#define NOTE_SIZE(owner_size, size) (sizeof(struct kt_elf_note) + (owner_size) + (size))
#define ABOVE_SP 2048
#define THREAD_SIZE 256

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "frames are stored as they lie in memory");

struct core {
	uint8_t *unit; /* a block for the device, or `line` */
	size_t waiting, stored;
	int error;
	uint32_t crc; /* of the open frame */
	size_t len;   /* of the file so far */
	size_t threads, runs, memory_at;
	const struct kt_record *record;
	bool after_trap;
	uint8_t line[KT_ARMOUR_RAW_SIZE];
};

/* ---- Frames */

static void send(struct core *core, const void *bytes, size_t len)
{
	const bool is_console = core->unit == core->line;

	core->crc = kt_checksum(core->crc, bytes, len);
	for (const uint8_t *byte = bytes; len--;) {
		/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): words as bytes */
		core->unit[core->waiting++] = *byte++;
		if (core->waiting < (is_console ? KT_ARMOUR_RAW_SIZE : KT_DUMP_BLOCK))
			continue;
		if (is_console)
			kt_console_base64(KT_CORE_MARK, core->unit);
		else if (!core->error)
			core->error = kt_port_dump_write(core->stored, core->unit, KT_DUMP_BLOCK);
		core->stored += core->error ? 0 : core->waiting;
		core->waiting = 0;
	}
}

static void open_frame(struct core *core, uint32_t size_and_kind)
{
	uint32_t header[] = { 0, core->record->crc, (uint32_t)(core->len / KT_FRAME_BLOCK),
			      size_and_kind };

	__builtin_memcpy(header, KT_FRAME_MAGIC, 4);
	core->crc = 0;
	send(core, header, sizeof(header));
}

static void close_frame(struct core *core)
{
	send(core, &(uint32_t){ core->crc }, 4);
}

static void put(void *sink, const void *bytes, size_t len)
{
	struct core *core = sink;

	for (const uint8_t *byte = bytes; len--; byte++) {
		if (core->len % KT_FRAME_BLOCK == 0)
			open_frame(core, KT_FRAME_BLOCK << 16 | KT_FRAME_PLAIN);
		send(core, byte, 1);
		if (++core->len % KT_FRAME_BLOCK == 0)
			close_frame(core);
	}
}

/* ---- Which memory */

static bool touches(uintptr_t page, uintptr_t start, size_t size)
{
	return start + size - 1 - page < KT_PAGE_SIZE + size - 1;
}

static bool is_of_a_thread(uintptr_t page)
{
	for (struct kt_thread_walk walk = { 0 }; kt_threads_next(&walk);) {
		struct kt_regs *regs = &walk.thread.regs;

		if (touches(page, walk.handle, THREAD_SIZE) ||
		    touches(page, *kt_reg(regs, KT_ARCH_SP), ABOVE_SP) ||
		    touches(page, kt_arch_second_stack(regs, walk.thread.known_regs), ABOVE_SP))
			return true;
	}
	return false;
}

/* A segment's flags for that page, or 0 if it cannot be read. */
static uint32_t flags_of(uintptr_t address)
{
	enum kt_page_kind kind = kt_port_page_kind(address);
	uintptr_t page = address - address % KT_PAGE_SIZE;
	uint8_t byte;

	if (kind == KT_PAGE_SECRET)
		return KT_PF_OMITTED | KT_OMITTED_SECRET;
	if (!kt_port_read(&byte, address, 1))
		return 0;
	if (kind == KT_PAGE_FREE)
		return KT_PF_OMITTED | KT_OMITTED_FREE;
	if (!(kt_settings.config.dump_flags & KT_DUMP_MINIMAL) || kind == KT_PAGE_ESSENTIAL ||
	    (kt_buffer_overlaps && kt_buffer_overlaps(page, KT_PAGE_SIZE)) || is_of_a_thread(page))
		return KT_PF_RWX;
	return KT_PF_OMITTED | KT_OMITTED_MINIMAL;
}

enum pass {
	COUNT,
	DESCRIBE,
	COPY,
};

static void put_segment(struct core *core, uint32_t type, uint32_t flags, uintptr_t address,
			size_t size)
{
	struct kt_elf_segment segment = {
		.type = type,
		.flags = flags,
		.offset = core->memory_at,
		.address = address,
		.file_size = type == KT_PT_OMITTED ? 0 : size,
		.memory_size = size,
		.align = type == KT_PT_NOTE ? 4 : 1,
	};

	core->memory_at += segment.file_size;
	put(core, &segment, sizeof(segment));
}

static void put_run(struct core *core, enum pass pass, uint32_t flags, uintptr_t address,
		    size_t size)
{
	core->runs++;
	if (pass == DESCRIBE)
		put_segment(core, flags == KT_PF_RWX ? KT_PT_LOAD : KT_PT_OMITTED, flags, address,
			    size);
	for (size_t len; pass == COPY && flags == KT_PF_RWX && size && !core->error;
	     address += len, size -= len) {
		uint8_t bytes[32];

		if (!(len = kt_port_read(bytes, address,
					 size < sizeof(bytes) ? size : sizeof(bytes))))
			core->error = KT_EIO;
		put(core, bytes, len);
	}
}

static void walk_memory(struct core *core, enum pass pass)
{
	struct kt_region region;

	for (unsigned index = 0; index < KT_MAX_REGIONS && kt_port_dump_region(index, &region);
	     index++) {
		uintptr_t address = (uintptr_t)region.address;

		for (size_t rest = (size_t)region.size, size; rest; address += size, rest -= size) {
			uint32_t flags = flags_of(address);

			for (size = KT_PAGE_SIZE - address % KT_PAGE_SIZE;
			     size < rest && flags_of(address + size) == flags;)
				size += KT_PAGE_SIZE;
			size = size < rest ? size : rest;
			if (flags)
				put_run(core, pass, flags, address, size);
		}
	}
}

/* ---- The file: header, progress note, record, segment table, other notes, memory */

static void begin_note(struct core *core, uint32_t type, size_t size)
{
	const bool is_ours = type != KT_NT_PRSTATUS;

	put(core,
	    &(struct kt_elf_note){ is_ours ? sizeof(KT_NOTE_OWNER) : sizeof("CORE"), (uint32_t)size,
				   type },
	    sizeof(struct kt_elf_note));
	put(core, is_ours ? KT_NOTE_OWNER "\0" : "CORE\0\0\0", is_ours ? 4 : 8);
}

/* Only the thread that crashed, which is the first, has a note even if its pc is unknown. */
static void walk_threads(struct core *core, enum pass pass)
{
	core->threads = 0;
	for (struct kt_thread_walk walk = { 0 }; kt_threads_next(&walk);) {
		struct kt_elf_prstatus status = { .tid = walk.thread.tid };

		if (!core->threads)
			status.signal = core->after_trap ? KT_LINUX_SIGSEGV : KT_LINUX_SIGABRT;
		else if (!(walk.thread.known_regs >> KT_ARCH_PC & 1))
			continue;
		core->threads++;
		if (pass == COUNT)
			continue;
		kt_arch_core_regs(&walk.thread.regs, status.regs);
		begin_note(core, KT_NT_PRSTATUS, sizeof(status));
		put(core, &status, sizeof(status));
	}
}

static void write_file(void *arg)
{
	struct core *core = arg;
	const size_t index_len = kt_index_write(NULL, NULL, SIZE_MAX);
	const size_t first_notes = NOTE_SIZE(4, 8) + NOTE_SIZE(4, core->record->len);

	walk_threads(core, COUNT);
	walk_memory(core, COUNT);

	const size_t segments = 2 + core->runs;
	struct kt_elf_header header = {
		.ident = { 0x7f, 'E', 'L', 'F', KT_ELFCLASS, KT_ELFDATA, 1, KT_ELFOSABI_LINUX },
		.type = KT_ET_CORE,
		.machine = KT_ARCH_ELF_MACHINE,
		.version = 1,
		.segments_at = sizeof(header) + first_notes,
		.header_size = sizeof(header),
		.segment_size = sizeof(struct kt_elf_segment),
		.segments = (uint16_t)segments,
	};

	if (segments >= KT_PN_XNUM)
		core->error = KT_EFULL;
	put(core, &header, sizeof(header));
	begin_note(core, KT_NOTE_PROGRESS, 8);
	put(core, &(uint64_t){ UINT64_MAX }, 8);
	begin_note(core, KT_NOTE_PANIC, core->record->len);
	put(core, core->record->bytes, core->record->len);

	core->memory_at = sizeof(header);
	put_segment(core, KT_PT_NOTE, 0, 0, first_notes);
	core->memory_at += segments * sizeof(struct kt_elf_segment);
	put_segment(core, KT_PT_NOTE, 0, 0,
		    NOTE_SIZE(4, index_len) +
			    core->threads * NOTE_SIZE(8, sizeof(struct kt_elf_prstatus)));
	walk_memory(core, DESCRIBE);

	begin_note(core, KT_NOTE_INDEX, index_len);
	kt_index_write(put, core, index_len);
	walk_threads(core, COPY);
	walk_memory(core, COPY);

	while (core->len % KT_FRAME_BLOCK)
		put(core, "", 1);
	open_frame(core, KT_FRAME_END);
	close_frame(core);
	while (core->waiting)
		send(core, "", 1);
	if (core->unit != core->line)
		kt_port_dump_end(!core->error);
}

/* With no block, to the console. Returns whether the core is whole, or has filled the device. */
static bool write_to(uint8_t *block, const struct kt_record *record, bool after_trap)
{
	struct core core = { .unit = block ? block : core.line,
			     .record = record,
			     .after_trap = after_trap };

	kt_console_print("Writing the core\n");
	if (!kt_stop_try(write_file, &core))
		core.error = KT_EIO;
	kt_console_print("Core %s: %zu bytes\n", core.error ? "cut short" : "written", core.stored);
	return !core.error || core.error == KT_EFULL;
}

void kt_small_core_dump(const struct kt_record *record, bool after_trap)
{
	const struct kt_panic_config *config = &kt_settings.config;

	if (!(config->dump_buffer && write_to(config->dump_buffer, record, after_trap)) &&
	    config->dump_flags & KT_DUMP_TO_CONSOLE)
		write_to(NULL, record, after_trap);
}
