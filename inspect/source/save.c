#include "inspect/source/save.h"

#include <elf.h>
#include <kt/abi/core.h>
#include <string.h>

#define ROUND_UP(value) (((value) + 3) & ~(uint64_t)3)

struct entry {
	uint32_t type, flags;
	uint64_t address, size;
};

typedef KTI_VECTOR(struct entry) entries;

static void put(FILE *file, uint64_t number, size_t size)
{
	for (; size--; number >>= 8)
		fputc_unlocked((uint8_t)number, file);
}

static void put_padded(FILE *file, const void *bytes, size_t len)
{
	if (len)
		fwrite_unlocked(bytes, 1, len, file);
	put(file, 0, ROUND_UP(len) - len);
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
		add(&table, arena, (struct entry){ KT_PT_OMITTED, KT_OMITTED_LOST, 0, UINT64_MAX });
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

static void put_header(FILE *file, const struct kti_core *core, uint64_t section_at,
		       size_t segments)
{
	bool many = segments >= PN_XNUM;

	fwrite((char[EI_NIDENT]){ ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
				  ELFOSABI_LINUX },
	       1, EI_NIDENT, file);
	put(file, ET_CORE, 2);
	put(file, core->arch->elf_machine, 2);
	put(file, EV_CURRENT, 4);
	put(file, 0, 8);
	put(file, section_at + sizeof(Elf64_Shdr), 8);
	put(file, many ? section_at : 0, 8);
	put(file, 0, 4);
	put(file, sizeof(Elf64_Ehdr), 2);
	put(file, sizeof(Elf64_Phdr), 2);
	put(file, many ? PN_XNUM : segments, 2);
	put(file, many ? sizeof(Elf64_Shdr) : 0, 2);
	put(file, many, 4); /* one section, and none of names */
}

static void put_entry(FILE *file, struct entry entry, uint64_t offset)
{
	put(file, entry.type, 4);
	put(file, entry.flags | (entry.type == KT_PT_OMITTED ? KT_PF_OMITTED : 0), 4);
	put(file, offset, 8);
	put(file, entry.address, 8);
	put(file, 0, 8);
	put(file, entry.type == KT_PT_OMITTED ? 0 : entry.size, 8);
	put(file, entry.type == PT_NOTE ? 0 : entry.size, 8);
	put(file, entry.type == PT_NOTE ? 4 : 1, 8);
}

static void put_note(FILE *file, const struct kti_note *note)
{
	put(file, strlen(note->owner) + 1, 4);
	put(file, note->payload.left, 4);
	put(file, note->type, 4);
	put_padded(file, note->owner, strlen(note->owner) + 1);
	/* A file has an end, and needs no count of what was written. */
	for (size_t i = 0; note->type == KT_NOTE_PROGRESS && i < ROUND_UP(note->payload.left); i++)
		put(file, UINT8_MAX, 1);
	if (note->type != KT_NOTE_PROGRESS)
		put_padded(file, note->payload.at, note->payload.left);
}

uint64_t kti_core_save(const struct kti_core *core, struct kti_arena *arena, FILE *file)
{
	entries table = list_memory(core, arena);
	uint64_t notes_size = 0;

	KTI_EACH(note, &core->notes)
		notes_size += 12 + ROUND_UP(strlen(note->owner) + 1) + ROUND_UP(note->payload.left);

	uint64_t section_at = sizeof(Elf64_Ehdr) + notes_size + notes_size % 8;
	uint64_t offset = section_at + sizeof(Elf64_Shdr) + (1 + table.count) * sizeof(Elf64_Phdr);

	put_header(file, core, section_at, 1 + table.count);
	KTI_EACH(note, &core->notes)
		put_note(file, note);
	put(file, 0, notes_size % 8 + offsetof(Elf64_Shdr, sh_size));
	put(file, 1, 12);
	put(file, 1 + table.count, sizeof(Elf64_Shdr) - offsetof(Elf64_Shdr, sh_info));
	put_entry(file, (struct entry){ PT_NOTE, 0, 0, notes_size }, sizeof(Elf64_Ehdr));
	KTI_EACH(entry, &table) {
		put_entry(file, *entry, offset);
		offset += entry->type == PT_LOAD ? entry->size : 0;
	}
	KTI_EACH(segment, &core->by_virtual.list)
		if (segment->bytes.left)
			fwrite_unlocked(segment->bytes.at, 1, segment->bytes.left, file);
	return offset;
}
