#include "inspect/format/elfcore/elfcore.h"

#include <elf.h>
#include <kt/abi/core.h>
#include <string.h>

struct reader {
	struct kti_core *core;
	struct kti_arena *arena;
	const struct kti_pieces *stream;
	uint64_t size;
	unsigned machine;
	bool big_endian;
	size_t word;
	uint64_t needed; /* the size that the headers imply */
};

struct table {
	uint64_t offset, entry_size, count;
};

static struct kti_cursor slice(const struct reader *reader, uint64_t offset, uint64_t len)
{
	struct kti_cursor bytes = kti_pieces_bytes(
		reader->stream, offset, KTI_MIN(len, reader->size - KTI_MIN(offset, reader->size)),
		reader->arena);

	bytes.big_endian = reader->big_endian;
	return bytes;
}

static void need(struct reader *reader, uint64_t offset, uint64_t size)
{
	if (size)
		reader->needed =
			KTI_MAX(reader->needed, offset + KTI_MIN(size, UINT64_MAX - offset));
}

/* libkt writes to a disk, which has no end of file, and says how far it got. */
static void heed_progress(struct reader *reader, struct kti_note note)
{
	if (note.type != KT_NOTE_PROGRESS || strcmp(note.owner, KT_NOTE_OWNER) != 0)
		return;
	note.payload.big_endian = false;

	uint64_t written = kti_take(&note.payload, 8);

	if (!note.payload.bad)
		reader->size = KTI_MIN(reader->size, written);
}

/* A flattened dump has a range in many pieces, and each becomes a segment. */
static void add_memory(struct reader *reader, struct kti_segment rest, uint64_t physical,
		       uint64_t offset)
{
	struct kti_core *core = reader->core;

	rest.stored = KTI_MIN(rest.stored, rest.size);
	core->is_filtered |= rest.stored < rest.size;
	while (rest.size) {
		struct kti_segment part = rest;

		part.bytes = kti_pieces_run(
			reader->stream, offset,
			KTI_MIN(rest.stored, reader->size - KTI_MIN(offset, reader->size)));
		if (part.bytes.left) {
			part.size = part.stored = part.bytes.left;
			*KTI_PUSH(reader->arena, &core->ranges) =
				(struct kti_span){ physical, part.size };
		} else if (kti_pieces_gap(reader->stream, offset) < rest.stored &&
			   offset < reader->size) {
			part.size = part.stored = kti_pieces_gap(reader->stream, offset);
		}
		kti_segments_add(&core->by_virtual, reader->arena, part);
		part.start = physical;
		kti_segments_add(&core->by_physical, reader->arena, part);
		rest.start += part.size;
		rest.size -= part.size;
		rest.stored -= part.stored;
		physical += part.size;
		offset += part.size;
	}
}

static void add_notes(struct reader *reader, struct kti_cursor bytes)
{
	for (struct kti_note note; kti_take_note(&bytes, &note);) {
		*KTI_PUSH(reader->arena, &reader->core->notes) = note;
		heed_progress(reader, note);
	}
}

/* libkt's record follows the header, so it can survive the loss of the segment table. */
static void add_first_notes(struct reader *reader, uint64_t table_at)
{
	size_t start = reader->word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	struct kti_cursor bytes = slice(reader, start, table_at - start), scout = bytes;
	struct kti_note note;

	if (kti_take_note(&scout, &note) && note.type == KT_NOTE_PROGRESS)
		add_notes(reader, bytes);
}

static void add_omitted(struct reader *reader, uint64_t address, uint64_t size, unsigned why)
{
	kti_segments_add(&reader->core->by_virtual, reader->arena,
			 (struct kti_segment){
				 address, size, why == KT_OMITTED_LOST ? size : 0, { 0 }, 0, why });
	if (why == KT_OMITTED_LOST)
		reader->core->truncation =
			"truncated: it was saved from a dump that had lost some memory";
}

static void add_segment(struct reader *reader, struct kti_cursor entry)
{
	size_t word = reader->word;
	uint64_t type = kti_take(&entry, 4), flags = kti_take(&entry, word == 8 ? 4 : 0);
	uint64_t offset = kti_take(&entry, word), address = kti_take(&entry, word);
	uint64_t physical = kti_take(&entry, word), stored = kti_take(&entry, word);
	uint64_t size = kti_take(&entry, word);

	flags = word == 8 ? flags : kti_take(&entry, 4);
	if (!entry.bad && type == KT_PT_OMITTED && (flags & ~0xffU) == KT_PF_OMITTED)
		add_omitted(reader, address, size, (uint8_t)flags);
	if (entry.bad || (type != PT_NOTE && type != PT_LOAD))
		return;
	/* QEMU gives memory that it did not dump an offset of -1. */
	if (offset == UINT64_MAX)
		stored = 0;
	need(reader, offset, stored);
	if (type == PT_LOAD)
		add_memory(reader, (struct kti_segment){ address, size, stored, { 0 }, 0, 0 },
			   physical, offset);
	else
		add_notes(reader, slice(reader, offset, stored));
}

static struct kti_error *read_header(struct reader *reader, struct table *segments)
{
	struct kti_cursor header = slice(reader, 0, sizeof(Elf64_Ehdr)),
			  ident = kti_take_bytes(&header, EI_NIDENT);
	size_t word = reader->word = !ident.bad && ident.at[EI_CLASS] == ELFCLASS32 ? 4 : 8;

	reader->big_endian = header.big_endian = !ident.bad && ident.at[EI_DATA] == ELFDATA2MSB;

	uint64_t type = kti_take(&header, 2);

	reader->machine = (unsigned)kti_take(&header, 2);
	kti_take_bytes(&header, 4 + word); /* version, entry */
	segments->offset = kti_take(&header, word);

	uint64_t sections = kti_take(&header, word);

	kti_take_bytes(&header, 6); /* flags, and a header size that QEMU gets wrong */
	segments->entry_size = kti_take(&header, 2);
	segments->count = kti_take(&header, 2);
	if (header.bad)
		return kti_error(KTI_ETRUNCATED,
				 "truncated: the file is cut short inside its ELF header");
	if (type != ET_CORE)
		return kti_error(KTI_EFAILED, "this is a program or a kernel image, not a core; "
					      "name the core or the log as well");
	if (segments->entry_size < (word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
		return kti_error(KTI_ECORRUPT, "the ELF header is corrupt");
	if (segments->count == PN_XNUM) {
		uint64_t at =
			word == 8 ? offsetof(Elf64_Shdr, sh_info) : offsetof(Elf32_Shdr, sh_info);
		struct kti_cursor count = slice(reader, sections + at, 4);

		need(reader, sections + at, 4);
		segments->count = kti_take(&count, 4);
	}
	return NULL;
}

static struct kti_error *open_core(struct kti_core *core, struct kti_arena *arena,
				   const struct kti_pieces *stream, size_t count)
{
	struct reader reader = {
		.core = core, .arena = arena, .stream = stream, .size = stream->size
	};
	struct table table = { 0 };

	(void)count;
	*core = (struct kti_core){
		.format = stream->is_flattened    ? "flattened ELF core"
			  : stream->is_compressed ? "compressed ELF core"
						  : "ELF core",
		.physical = &core->by_physical.memory,
		.by_virtual = { .noun = "address",
				.hole_code = KTI_EUNMAPPED,
				.hole_text = "is not mapped, or not in the core" },
		.by_physical = { .noun = "physical address",
				 .hole_code = KTI_EABSENT,
				 .hole_text = "is not in the dump" },
	};
	KTI_TRY(read_header(&reader, &table));
	need(&reader, table.offset, table.count * table.entry_size);
	for (uint64_t i = 0; i < table.count; i++) {
		struct kti_cursor entry =
			slice(&reader, table.offset + i * table.entry_size, table.entry_size);

		if (entry.left < table.entry_size) {
			core->by_virtual.hole_code = core->by_physical.hole_code = KTI_ETRUNCATED;
			core->by_virtual.hole_text = core->by_physical.hole_text =
				"cannot be found, because the dump's table of memory was cut off";
			if (!i)
				add_first_notes(&reader, table.offset);
			break;
		}
		add_segment(&reader, entry);
	}
	kti_segments_finish(&core->by_virtual);
	kti_segments_finish(&core->by_physical);
	if (reader.needed > reader.size)
		core->truncation = kti_arena_format(arena,
						    "truncated: the dump is cut short at %" PRIu64
						    " of %" PRIu64 " bytes",
						    reader.size, reader.needed);
	else if (stream->lost_bytes)
		core->truncation = kti_arena_format(
			arena, "damaged: %" PRIu64 " of the dump's %" PRIu64 " bytes are lost",
			stream->lost_bytes, reader.size);
	core->arch = kti_core_claimed_by(
		core, kti_arch_of_elf(reader.machine, reader.word, !reader.big_endian));
	return core->arch ? NULL
			  : kti_arch_for_elf("core", reader.machine, reader.word, reader.big_endian,
					     &core->arch);
}

static bool recognises(struct kti_cursor head)
{
	return head.left && !memcmp(head.at, ELFMAG, KTI_MIN(SELFMAG, head.left));
}

const struct kti_container kti_elfcore = { .recognises = recognises, .open = open_core };
