#include "inspect/command/live/serve/names.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WIDEST_GAP (1 << 20)              /* between two symbols of one section */
#define MOST_SECTIONS (SHN_LORESERVE - 2) /* leaving room for the two tables */

/* The string table begins with the names of the sections. */
static const char section_names[] = "\0.text\0.data\0.symtab\0.strtab";
enum {
	TEXT_NAME = 1,
	DATA_NAME = 7,
	SYMTAB_NAME = 13,
	STRTAB_NAME = 21
};

struct entry {
	uint64_t address;
	const struct kti_symbol *symbol;
	size_t section;
};

struct names {
	struct kti_arena *arena;
	KTI_VECTOR(struct entry) entries;
	size_t text_size;
};

static void collect(struct kti_module *module, const struct kti_symbol *symbol, void *arg)
{
	struct names *names = arg;

	if (kti_has_plain_image(module) || symbol->kind == KTI_SYMBOL_ABSOLUTE ||
	    kti_span_has(module->percpu, symbol->address))
		return;
	*KTI_PUSH(names->arena, &names->entries) = (struct entry){ symbol->address, symbol, 0 };
	names->text_size += strlen(kti_symbol_linkage_name(symbol)) + 1;
}

/* NULL on failure. */
static Elf_Scn *add_section(Elf *elf, GElf_Shdr header)
{
	Elf_Scn *section = elf_newscn(elf);

	return section && gelf_update_shdr(section, &header) ? section : NULL;
}

static Elf_Data *add_data(Elf_Scn *section, Elf_Type type, void *bytes, size_t size)
{
	Elf_Data *data = section ? elf_newdata(section) : NULL;

	if (data)
		*data = (Elf_Data){ .d_buf = bytes,
				    .d_type = type,
				    .d_version = EV_CURRENT,
				    .d_size = size,
				    .d_align = 1 };
	return data;
}

/* gdb tells functions from variables by their sections, and names no address outside one. So each
 * run of code or of data gets a section, which has no contents. */
static bool add_runs(Elf *elf, struct names *names)
{
	struct entry *first = names->entries.items, *end = first + names->entries.count;

	for (size_t index = 1; first < end && index < MOST_SECTIONS; index++) {
		bool is_code = first->symbol->is_code;
		struct entry *next = first;
		uint64_t reach = first->address;

		for (; next < end && next->symbol->is_code == is_code &&
		       (next->address <= reach || next->address - reach <= WIDEST_GAP);
		     next++) {
			next->section = index;
			reach = KTI_MAX(reach, next->address + KTI_MAX(next->symbol->size, 1));
		}
		reach = next < end ? KTI_MIN(reach, next->address) : reach;
		if (!add_data(add_section(
				      elf,
				      (GElf_Shdr){ .sh_name = is_code ? TEXT_NAME : DATA_NAME,
						   .sh_type = SHT_NOBITS,
						   .sh_flags = SHF_ALLOC | (is_code ? SHF_EXECINSTR
										    : SHF_WRITE),
						   .sh_addr = first->address }),
			      ELF_T_BYTE, NULL, reach - first->address))
			return false;
		first = next;
	}
	return true;
}

/* Returns the string table's index, or 0 on failure. */
static size_t add_tables(Elf *elf, const struct names *names)
{
	size_t size = gelf_fsize(elf, ELF_T_SYM, names->entries.count + 1, EV_CURRENT);
	char *text = kti_arena_alloc(names->arena, names->text_size, 1);
	char *at = mempcpy(text, section_names, sizeof(section_names));
	Elf_Scn *strings =
		add_section(elf, (GElf_Shdr){ .sh_name = STRTAB_NAME, .sh_type = SHT_STRTAB });

	if (!add_data(strings, ELF_T_BYTE, text, names->text_size))
		return 0;

	GElf_Shdr header = { .sh_name = SYMTAB_NAME,
			     .sh_type = SHT_SYMTAB,
			     .sh_link = (GElf_Word)elf_ndxscn(strings),
			     .sh_info = 1 };
	Elf_Data *table = add_data(add_section(elf, header), ELF_T_SYM,
				   kti_arena_alloc(names->arena, size, 1), size);
	int index = 0;

	KTI_EACH(entry, &names->entries) {
		const struct kti_symbol *symbol = entry->symbol;
		GElf_Sym out = { .st_name = (GElf_Word)(at - text),
				 .st_info = GELF_ST_INFO(STB_GLOBAL,
							 symbol->is_code ? STT_FUNC : STT_OBJECT),
				 .st_shndx = (GElf_Section)entry->section,
				 .st_value = symbol->address,
				 .st_size = symbol->size };

		at = stpcpy(at, kti_symbol_linkage_name(symbol)) + 1;
		if (!gelf_update_sym(table, ++index, &out))
			return 0;
	}
	return elf_ndxscn(strings);
}

static bool fill(Elf *elf, const struct kti_arch *arch, struct names *names)
{
	GElf_Ehdr header;

	if (!gelf_newehdr(elf, arch->word_size == sizeof(Elf64_Addr) ? ELFCLASS64 : ELFCLASS32) ||
	    !gelf_getehdr(elf, &header) || !add_runs(elf, names))
		return false;
	header.e_ident[EI_DATA] = arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	header.e_type = ET_EXEC;
	header.e_machine = arch->elf_machine;
	header.e_version = EV_CURRENT;
	header.e_shstrndx = (GElf_Half)add_tables(elf, names);
	return header.e_shstrndx && gelf_update_ehdr(elf, &header) &&
	       elf_update(elf, ELF_C_WRITE) >= 0;
}

struct kti_error *kti_write_names(struct kti_program *program, const char *path,
				  struct kti_arena *arena)
{
	struct names names = { .arena = arena, .text_size = sizeof(section_names) };

	kti_report_damage(program->report, kti_program_each_symbol(program, collect, &names));
	if (!names.entries.count)
		return kti_error(KTI_ENOTFOUND, "there are no symbols to write");
	KTI_SORT(&names.entries, kti_compare_keys);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return kti_error(KTI_EFAILED, "cannot make %s: %s", path, strerror(errno));
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
	struct kti_error *err =
		elf && fill(elf, program->arch, &names)
			? NULL
			: kti_error(KTI_EFAILED, "cannot write %s: %s", path, elf_errmsg(-1));

	elf_end(elf);
	close(fd);
	return err;
}
