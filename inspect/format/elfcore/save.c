#include "inspect/format/elfcore/save.h"

#include <elf.h>
#include <kt/abi/core.h>
#include <string.h>

#define ROUND_UP(value) (((value) + 3) & ~(uint64_t)3)

/* The size of a structure in the class of the writer's architecture. */
#define SIZE(out, type) ((out)->arch->word_size == 8 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

struct entry {
	uint32_t type, flags;
	uint64_t address, size;
};

typedef KTI_VECTOR(struct entry) entries;

struct writer {
	FILE *file;
	const struct kti_arch *arch;
};

static void put(const struct writer *out, uint64_t number, size_t size)
{
	uint8_t bytes[sizeof(number)];

	kti_encode(bytes, number, size, out->arch->big_endian);
	fwrite_unlocked(bytes, 1, size, out->file);
}

static void put_word(const struct writer *out, uint64_t number)
{
	put(out, number, out->arch->word_size);
}

static void put_zeros(const struct writer *out, size_t count)
{
	while (count--)
		fputc_unlocked(0, out->file);
}

static void put_padded(const struct writer *out, const void *bytes, size_t len)
{
	if (len)
		fwrite_unlocked(bytes, 1, len, out->file);
	put_zeros(out, ROUND_UP(len) - len);
}

/* A compressed core is read as a segment for each block, so neighbours are joined. */
static void add(entries *table, struct kti_arena *arena, struct entry entry)
{
	struct entry *last = table->count ? KTI_LAST(table) : NULL;

	if (last && last->type == entry.type && last->flags == entry.flags &&
	    last->address + last->size == entry.address)
		last->size += entry.size;
	else if (entry.size)
		*KTI_PUSH(arena, table) = entry;
}

static entries list_memory(const struct kti_core *core, struct kti_arena *arena)
{
	const struct kti_segments *memory = &core->by_virtual;
	entries table = { 0 };

	if (memory->hole_code == KTI_ETRUNCATED)
		add(&table, arena,
		    (struct entry){ KT_PT_OMITTED, KT_OMITTED_LOST, 0,
				    kti_fit(UINT64_MAX, core->arch->word_size, false) });
	KTI_EACH(segment, &memory->list) {
		uint64_t held = core->virtual ? segment->stored : segment->bytes.left;

		add(&table, arena,
		    (struct entry){ PT_LOAD, PF_R | PF_W | PF_X, segment->start, held });
		add(&table, arena,
		    (struct entry){ KT_PT_OMITTED, KT_OMITTED_LOST, segment->start + held,
				    segment->stored - held });
		add(&table, arena,
		    (struct entry){ KT_PT_OMITTED, segment->omission,
				    segment->start + segment->stored,
				    segment->size - segment->stored });
	}
	return table;
}

static void put_header(const struct writer *out, uint64_t section_at, size_t segments)
{
	bool many = segments >= PN_XNUM;

	fwrite((char[EI_NIDENT]){ ELFMAG0, 'E', 'L', 'F',
				  out->arch->word_size == 8 ? ELFCLASS64 : ELFCLASS32,
				  out->arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT,
				  ELFOSABI_LINUX },
	       1, EI_NIDENT, out->file);
	put(out, ET_CORE, 2);
	put(out, out->arch->elf_machine, 2);
	put(out, EV_CURRENT, 4);
	put_word(out, 0);
	put_word(out, section_at + SIZE(out, Shdr));
	put_word(out, many ? section_at : 0);
	put(out, 0, 4);
	put(out, SIZE(out, Ehdr), 2);
	put(out, SIZE(out, Phdr), 2);
	put(out, many ? PN_XNUM : segments, 2);
	put(out, many ? SIZE(out, Shdr) : 0, 2);
	put(out, many, 2); /* the count of sections */
	put(out, SHN_UNDEF, 2);
}

static void put_entry(const struct writer *out, struct entry entry, uint64_t offset)
{
	uint32_t flags = entry.flags | (entry.type == KT_PT_OMITTED ? KT_PF_OMITTED : 0);

	put(out, entry.type, 4);
	if (out->arch->word_size == 8)
		put(out, flags, 4);
	put_word(out, offset);
	put_word(out, entry.address);
	put_word(out, 0);
	put_word(out, entry.type == KT_PT_OMITTED ? 0 : entry.size);
	put_word(out, entry.type == PT_NOTE ? 0 : entry.size);
	if (out->arch->word_size == 4)
		put(out, flags, 4);
	put_word(out, entry.type == PT_NOTE ? 4 : 1);
}

static void put_note(const struct writer *out, const struct kti_note *note)
{
	put(out, strlen(note->owner) + 1, 4);
	put(out, note->payload.left, 4);
	put(out, note->type, 4);
	put_padded(out, note->owner, strlen(note->owner) + 1);
	/* A file has an end, and needs no count of what was written. */
	for (size_t i = 0; note->type == KT_NOTE_PROGRESS && i < ROUND_UP(note->payload.left); i++)
		put(out, UINT8_MAX, 1);
	if (note->type != KT_NOTE_PROGRESS)
		put_padded(out, note->payload.at, note->payload.left);
}

uint64_t kti_core_save(const struct kti_core *core, struct kti_arena *arena, FILE *file)
{
	const struct writer *out = &(struct writer){ file, core->arch };
	entries table = list_memory(core, arena);
	uint64_t notes_size = 0;

	KTI_EACH(note, &core->notes)
		notes_size += 12 + ROUND_UP(strlen(note->owner) + 1) + ROUND_UP(note->payload.left);

	uint64_t section_at = SIZE(out, Ehdr) + notes_size + notes_size % 8;
	uint64_t offset = section_at + SIZE(out, Shdr) + (1 + table.count) * SIZE(out, Phdr);

	put_header(out, section_at, 1 + table.count);
	KTI_EACH(note, &core->notes)
		put_note(out, note);
	/* Padding, and then the section header that has the count of segments. */
	put_zeros(out, notes_size % 8 + 8 + 3 * core->arch->word_size);
	put_word(out, 1);
	put(out, SHN_UNDEF, 4);
	put(out, 1 + table.count, 4);
	put_zeros(out, 2 * core->arch->word_size);
	put_entry(out, (struct entry){ PT_NOTE, 0, 0, notes_size }, SIZE(out, Ehdr));
	KTI_EACH(entry, &table) {
		put_entry(out, *entry, offset);
		offset += entry->type == PT_LOAD ? entry->size : 0;
	}
	KTI_EACH(segment, &core->by_virtual.list)
		if (segment->bytes.left)
			fwrite_unlocked(segment->bytes.at, 1, segment->bytes.left, file);
	return offset;
}
