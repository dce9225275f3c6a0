#include "inspect/debug/image.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/source/core.h"

/* Step through the sections, starting from NULL. */
static bool next_section(const struct kti_image *image, Elf_Scn **section, GElf_Shdr *header)
{
	while ((*section = elf_nextscn(image->elf, *section)))
		if (gelf_getshdr(*section, header))
			return true;
	return false;
}

static struct kti_cursor contents(const struct kti_image *image, Elf_Data *data)
{
	return (struct kti_cursor){ .at = data ? data->d_buf : NULL,
				    .left = data && data->d_buf ? data->d_size : 0,
				    .big_endian = image->big_endian };
}

static const char *name_of(const struct kti_image *image, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(image->elf, &names)
				   ? NULL
				   : elf_strptr(image->elf, names, header->sh_name);

	return name ? name : "";
}

static Elf_Scn *find_section(const struct kti_image *image, const char *wanted, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; next_section(image, &section, header);)
		if (!strcmp(name_of(image, header), wanted) && header->sh_type != SHT_NOBITS)
			return section;
	return NULL;
}

static const char *find_build_id(struct kti_image *image)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; next_section(image, &section, &header);) {
		if (header.sh_type != SHT_NOTE)
			continue;

		struct kti_cursor notes = contents(image, elf_rawdata(section, NULL));

		for (struct kti_note note; kti_take_note(&notes, &note);)
			if (note.type == NT_GNU_BUILD_ID && !strcmp(note.owner, ELF_NOTE_GNU))
				return kti_arena_hex(&image->arena, note.payload.at,
						     note.payload.left);
	}
	return NULL;
}

static struct kti_error *load(struct kti_image *image)
{
	struct stat status;
	GElf_Ehdr header;
	GElf_Shdr unused;

	if (stat(image->path, &status) ||
	    (S_ISREG(status.st_mode) && (image->fd = open(image->path, O_RDONLY | O_CLOEXEC)) < 0))
		return kti_error(KTI_EFAILED, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return kti_error(KTI_EFAILED, "not a regular file");
	if (!status.st_size)
		return kti_error(KTI_EFAILED, "the file is empty");
	elf_version(EV_CURRENT);
	image->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
	if (!image->elf || !gelf_getehdr(image->elf, &header))
		return kti_error(KTI_EFAILED,
				 "not an ELF file; a compressed vmlinuz or bzImage has "
				 "no symbols, so use the vmlinux");
	if (header.e_type == ET_CORE)
		return kti_error(KTI_EFAILED, "this is a core, not a kernel image");
	if (header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize >
	    (uint64_t)status.st_size)
		return kti_error(KTI_ETRUNCATED, "truncated: the kernel image is cut short");
	image->machine = header.e_machine;
	image->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	image->word_size = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	image->is_relocatable = header.e_type == ET_REL;
	image->has_dwarf = find_section(image, ".debug_info", &unused);
	image->build_id = find_build_id(image);
	return NULL;
}

struct kti_error *kti_image_open(const char *path, struct kti_image **image)
{
	*image = kti_alloc(1, sizeof(**image));
	(*image)->fd = -1;
	(*image)->path = kti_arena_text(&(*image)->arena, path, strlen(path));

	struct kti_error *err = load(*image);

	if (err) {
		kti_image_close(*image);
		*image = NULL;
	}
	return err;
}

void kti_image_close(struct kti_image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	if (image->fd >= 0)
		close(image->fd);
	kti_arena_free(&image->arena);
	free(image);
}

struct kti_error *kti_image_section(struct kti_image *image, const char *name,
				    struct kti_section *section)
{
	GElf_Shdr header;
	Elf_Scn *found = find_section(image, name, &header);

	if (!found)
		return kti_error(KTI_ENOTFOUND, "%s has no section %s", image->path, name);

	Elf_Data *data = header.sh_flags & SHF_COMPRESSED && elf_compress(found, 0, 0) < 0
				 ? NULL
				 : elf_getdata(found, NULL);

	if (!data)
		return kti_error(KTI_ECORRUPT, "%s: section %s: %s", image->path, name,
				 elf_errmsg(-1));
	*section = (struct kti_section){ header.sh_addr, contents(image, data) };
	return NULL;
}

struct kti_cursor kti_image_bytes_at(struct kti_image *image, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; next_section(image, &section, &header);)
		if (header.sh_flags & SHF_ALLOC && address - header.sh_addr < header.sh_size)
			return kti_cursor_slice(contents(image, elf_rawdata(section, NULL)),
						address - header.sh_addr, UINT64_MAX);
	return (struct kti_cursor){ 0 };
}

/* In a file of only debug information, sections other than .bss have no contents either. */
struct kti_cursor kti_image_data(struct kti_image *image, uint64_t address, size_t size,
				 struct kti_arena *arena)
{
	struct kti_cursor bytes = kti_image_bytes_at(image, address);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !bytes.left && next_section(image, &section, &header);)
		if (address - header.sh_addr < header.sh_size &&
		    !strcmp(name_of(image, &header), ".bss"))
			bytes = (struct kti_cursor){ .at = kti_arena_alloc(arena, size, 1),
						     .left = size };
	return kti_take_bytes(&bytes, size);
}

static bool convert(const struct kti_image *image, const GElf_Sym *raw, uint64_t bias,
		    struct kti_symbol *symbol)
{
	unsigned type = GELF_ST_TYPE(raw->st_info);
	GElf_Shdr section = { 0 };

	if (type > STT_FUNC || raw->st_shndx == SHN_UNDEF ||
	    (raw->st_shndx != SHN_ABS &&
	     !gelf_getshdr(elf_getscn(image->elf, raw->st_shndx), &section)))
		return false;
	symbol->is_code = section.sh_flags & SHF_EXECINSTR;
	symbol->is_global = GELF_ST_BIND(raw->st_info) != STB_LOCAL;
	symbol->kind = !(section.sh_flags & SHF_ALLOC) ? KTI_SYMBOL_ABSOLUTE
		       : type == STT_FUNC              ? KTI_SYMBOL_FUNCTION
		       : type == STT_OBJECT            ? KTI_SYMBOL_OBJECT
						       : KTI_SYMBOL_LABEL;
	/* Data linked at 0 is per-CPU, and its addresses are offsets that do not move. */
	if (symbol->kind == KTI_SYMBOL_ABSOLUTE || (!section.sh_addr && !symbol->is_code))
		bias = 0;
	symbol->link_address = raw->st_value;
	symbol->address = raw->st_value + bias;
	symbol->size = raw->st_size;
	symbol->limit = section.sh_addr + section.sh_size + bias;
	return true;
}

/* A source file's local symbols lie together in the table, from `first` to the end so far. */
static void mark_neighbours(struct kti_symtab *symtab, size_t first)
{
	uint64_t function = 0;

	for (size_t i = first; i < symtab->symbols.count && !function; i++)
		if (symtab->symbols.items[i].kind == KTI_SYMBOL_FUNCTION)
			function = symtab->symbols.items[i].link_address;
	for (size_t i = first; i < symtab->symbols.count; i++)
		if (!symtab->symbols.items[i].is_global)
			symtab->symbols.items[i].neighbour = function;
}

void kti_image_symbols(struct kti_image *image, uint64_t bias, struct kti_arena *arena,
		       struct kti_symtab *symtab)
{
	GElf_Shdr header;
	GElf_Sym raw;
	Elf_Scn *table = find_section(image, ".symtab", &header);
	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
	size_t file_start = 0;

	if (!data)
		return;
	symtab->symbols.room = data->d_size / gelf_fsize(image->elf, ELF_T_SYM, 1, EV_CURRENT);
	symtab->symbols.items =
		kti_arena_alloc(arena, symtab->symbols.room, sizeof(struct kti_symbol));
	for (int i = 0; gelf_getsym(data, i, &raw); i++) {
		struct kti_symbol symbol = { .name = elf_strptr(image->elf, header.sh_link,
								raw.st_name) };

		if (GELF_ST_TYPE(raw.st_info) == STT_FILE) {
			mark_neighbours(symtab, file_start);
			file_start = symtab->symbols.count;
		} else if (symbol.name && kti_is_symbol_name(symbol.name) &&
			   convert(image, &raw, bias, &symbol)) {
			*KTI_PUSH(arena, &symtab->symbols) = symbol;
		}
	}
	mark_neighbours(symtab, file_start);
}
