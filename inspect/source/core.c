#include "inspect/source/core.h"

#include <elf.h>
#include <kt/abi/core.h>
#include <string.h>

struct reader {
	struct kti_core *core;
	struct kti_arena *arena;
	struct kti_cursor file;
	size_t word;
	uint64_t needed; /* the size that the headers imply */
};

struct table {
	uint64_t offset, entry_size, count;
};

bool kti_take_note(struct kti_cursor *notes, struct kti_note *note)
{
	uint64_t owner_size = kti_take(notes, 4), size = kti_take(notes, 4);

	note->type = (uint32_t)kti_take(notes, 4);

	struct kti_cursor owner = kti_take_bytes(notes, (owner_size + 3) & ~3ULL);

	if (notes->bad || !owner_size)
		return false;
	note->owner = kti_take_string(&owner);
	note->payload = kti_cursor_slice(*notes, 0, size);
	kti_take_bytes(notes, (size + 3) & ~3ULL);
	return true;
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
		reader->file = kti_cursor_slice(reader->file, 0, written);
}

static void add_segment(struct reader *reader, struct kti_cursor entry)
{
	struct kti_core *core = reader->core;
	size_t word = reader->word;
	uint64_t type = kti_take(&entry, 4);

	kti_take(&entry, word == 8 ? 4 : 0); /* flags */

	uint64_t offset = kti_take(&entry, word), address = kti_take(&entry, word);
	uint64_t physical = kti_take(&entry, word), stored = kti_take(&entry, word);
	uint64_t size = kti_take(&entry, word);
	struct kti_cursor bytes = kti_cursor_slice(reader->file, offset, stored);

	if (entry.bad || (type != PT_NOTE && type != PT_LOAD))
		return;
	/* QEMU gives memory that it did not dump an offset of -1. */
	if (offset == UINT64_MAX)
		stored = 0;
	need(reader, offset, stored);
	if (type == PT_LOAD) {
		struct kti_segment segment = { address, size, stored, bytes, 0 };

		kti_segments_add(&core->by_virtual, reader->arena, segment);
		segment.start = physical;
		kti_segments_add(&core->by_physical, reader->arena, segment);
		return;
	}
	for (struct kti_note note; kti_take_note(&bytes, &note);) {
		*KTI_PUSH(reader->arena, &core->notes) = note;
		heed_progress(reader, note);
	}
}

static struct kti_error *read_header(struct reader *reader, struct table *segments)
{
	struct kti_cursor header = reader->file, ident = kti_take_bytes(&header, EI_NIDENT);
	size_t word = reader->word = !ident.bad && ident.at[EI_CLASS] == ELFCLASS32 ? 4 : 8;

	reader->file.big_endian = header.big_endian =
		!ident.bad && ident.at[EI_DATA] == ELFDATA2MSB;

	uint64_t type = kti_take(&header, 2), machine = kti_take(&header, 2);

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
	reader->core->arch = kti_arch_of_elf_machine((unsigned)machine);
	if (!reader->core->arch)
		return kti_error(KTI_EFAILED,
				 "the core is of ELF machine %" PRIu64
				 ", and this version reads only x86_64",
				 machine);
	if (segments->entry_size < (word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
		return kti_error(KTI_ECORRUPT, "the ELF header is corrupt");
	if (segments->count == PN_XNUM) {
		uint64_t at =
			word == 8 ? offsetof(Elf64_Shdr, sh_info) : offsetof(Elf32_Shdr, sh_info);
		struct kti_cursor count = kti_cursor_slice(reader->file, sections + at, 4);

		need(reader, sections + at, 4);
		segments->count = kti_take(&count, 4);
	}
	return NULL;
}

struct kti_error *kti_core_open(struct kti_core *core, struct kti_arena *arena,
				const struct kti_file *file)
{
	struct reader reader = { .core = core, .arena = arena, .file = file->bytes };
	struct table table = { 0 };

	*core = (struct kti_core){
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
		struct kti_cursor entry = kti_cursor_slice(
			reader.file, table.offset + i * table.entry_size, table.entry_size);

		if (entry.left < table.entry_size) {
			core->by_virtual.hole_code = core->by_physical.hole_code = KTI_ETRUNCATED;
			core->by_virtual.hole_text = core->by_physical.hole_text =
				"cannot be found, because the dump's table of memory was cut off";
			break;
		}
		add_segment(&reader, entry);
	}
	kti_segments_finish(&core->by_virtual);
	kti_segments_finish(&core->by_physical);
	if (reader.needed > reader.file.left)
		core->truncation = kti_arena_format(
			arena, "truncated: the dump is cut short at %zu of %" PRIu64 " bytes",
			reader.file.left, reader.needed);
	return NULL;
}

const struct kti_note *kti_core_note(const struct kti_core *core, const char *owner, uint32_t type,
				     const struct kti_note *previous)
{
	for (size_t i = previous ? (size_t)(previous - core->notes.items) + 1 : 0;
	     i < core->notes.count; i++)
		if (core->notes.items[i].type == type && !strcmp(core->notes.items[i].owner, owner))
			return &core->notes.items[i];
	return NULL;
}
