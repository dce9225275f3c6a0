#include "inspect/debug/image/image.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/code.h"
#include "inspect/format/core.h"
#include "inspect/io/archive.h"
#include "inspect/io/codec.h"
#include "inspect/io/foreign.h"
#include "inspect/io/stream.h"

#define COMPRESSED_WITH_ZSTD 2
#define SLED_BEFORE_ENTRY 8 /* bytes of nops before a function that can be probed */
#define MAX_SECTION_SIZE ((uint64_t)8 << 30)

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
	const char *id = NULL;

	for (Elf_Scn *section = NULL; !id && next_section(image, &section, &header);)
		if (header.sh_type == SHT_NOTE &&
		    (id = kti_build_id_in(contents(image, elf_rawdata(section, NULL)),
					  &image->arena)))
			image->build_id_notes = (struct kti_span){ header.sh_addr, header.sh_size };
	return id;
}

bool kti_is_build_id(const char *text)
{
	return text && strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

bool kti_image_has_code(const struct kti_image *image)
{
	GElf_Shdr header;

	image = image->stripped ? image->stripped : image;
	for (Elf_Scn *section = NULL; next_section(image, &section, &header);)
		if (header.sh_flags & SHF_EXECINSTR && header.sh_size &&
		    header.sh_type != SHT_NOBITS)
			return true;
	return false;
}

static struct kti_error *describe(struct kti_image *image, size_t size)
{
	GElf_Ehdr header;
	GElf_Shdr unused;

	if (!image->elf || !gelf_getehdr(image->elf, &header)) {
		KTI_TRY(kti_refuse_foreign(image->file.bytes, NULL));
		return kti_error(KTI_EFAILED, "not an ELF file, as a vmlinux or a module is");
	}
	if (header.e_type == ET_CORE)
		return kti_error(KTI_EFAILED, "this is a core, not a kernel image");
	if (header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize > size)
		return kti_error(KTI_ETRUNCATED, "truncated: the kernel image is cut short");
	image->machine = header.e_machine;
	image->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	image->word_size = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	image->arch = kti_arch_of_elf(image->machine, image->word_size, image->big_endian);
	if (image->arch && image->arch->fits_attributes) {
		struct kti_section attributes = { 0 };

		kti_error_free(
			kti_image_section(image, image->arch->attributes_section, &attributes));
		if (!image->arch->fits_attributes(attributes.bytes))
			image->arch = kti_arch_sibling(image->arch);
	}
	image->is_relocatable = header.e_type == ET_REL;
	image->has_dwarf = find_section(image, ".debug_info", &unused);
	image->build_id = find_build_id(image);
	return NULL;
}

static struct kti_error *load(struct kti_image *image)
{
	struct kti_file *file = &image->file;
	struct kti_error *err = kti_file_open_stored(file, image->path);

	if (!err && kti_is_packed(file->bytes))
		err = kti_file_unpack(file);
	if (err) {
		/* To those who search, KTI_ENOTFOUND is no failure. */
		err->code = err->code == KTI_ENOTFOUND ? KTI_EFAILED : err->code;
		return err;
	}
	if (file->damage)
		return kti_error(KTI_ECORRUPT, "%s", file->damage);
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)file->bytes.at, file->bytes.left);
	return describe(image, file->bytes.left);
}

static struct kti_image *new_image(const char *path)
{
	struct kti_image *image = kti_alloc(1, sizeof(*image));

	image->path = kti_arena_text(&image->arena, path, strlen(path));
	return image;
}

static struct kti_error *keep_if_sound(struct kti_image **image, struct kti_error *err)
{
	if (err) {
		kti_image_close(*image);
		*image = NULL;
	}
	return err;
}

struct kti_error *kti_image_open(const char *path, struct kti_image **image)
{
	*image = new_image(path);
	return keep_if_sound(image, load(*image));
}

struct kti_error *kti_image_copy(const char *name, const void *bytes, size_t len,
				 struct kti_image **image)
{
	*image = new_image(name);
	elf_version(EV_CURRENT);
	(*image)->elf =
		elf_memory(memcpy(kti_arena_alloc(&(*image)->arena, len + 1, 1), bytes, len), len);
	return keep_if_sound(image, describe(*image, len));
}

void kti_image_close(struct kti_image *image)
{
	for (struct kti_image *next; image; image = next) {
		next = image->stripped;
		elf_end(image->elf);
		kti_file_close(&image->file);
		kti_arena_free(&image->arena);
		free(image);
	}
}

void kti_image_place(struct kti_image *image, const char *name, uint64_t address)
{
	GElf_Shdr header;

	if (!image->placed.items && !elf_getshdrnum(image->elf, &image->placed.count))
		image->placed.items =
			kti_arena_alloc(&image->arena, image->placed.count, sizeof(uint64_t));
	for (Elf_Scn *section = NULL;
	     image->placed.items && next_section(image, &section, &header);) {
		uint64_t *place = &image->placed.items[elf_ndxscn(section)];

		if (!*place && header.sh_size && !strcmp(name_of(image, &header), name)) {
			*place = address;
			return;
		}
	}
}

void kti_image_place_around(struct kti_image *image, const struct kti_symbol *symbol)
{
	GElf_Shdr header, holder;
	GElf_Sym raw;
	Elf_Scn *table = find_section(image, ".symtab", &header);
	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;

	for (int i = 0; data && gelf_getsym(data, i, &raw); i++) {
		const char *name = elf_strptr(image->elf, header.sh_link, raw.st_name);

		if (name && kti_symbol_is_called(symbol, name) &&
		    gelf_getshdr(elf_getscn(image->elf, raw.st_shndx), &holder))
			kti_image_place(image, name_of(image, &holder),
					symbol->address - raw.st_value);
	}
}

const char *kti_image_section_name(struct kti_image *image, size_t index)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(image->elf, index), &header) && header.sh_flags & SHF_ALLOC
		       ? name_of(image, &header)
		       : NULL;
}

uint64_t kti_image_start(struct kti_image *image)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			return header.p_vaddr;
	return 0;
}

uint64_t kti_image_section_address(struct kti_image *image, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; next_section(image, &section, &header);)
		if (!strcmp(name_of(image, &header), name))
			return header.sh_addr;
	return 0;
}

static bool apply_relocations(struct kti_image *image, Elf_Scn *table, const GElf_Shdr *header,
			      uint8_t *bytes, size_t len)
{
	Elf_Data *entries = elf_getdata(table, NULL),
		 *symbols = elf_getdata(elf_getscn(image->elf, header->sh_link), NULL);
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
		uint32_t type = (uint32_t)GELF_R_TYPE(entry.r_info);

		if (!type)
			continue;
		if (!image->arch || !image->arch->relocate || entry.r_offset > len ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
			return false;

		uint64_t value = symbol.st_value + (uint64_t)entry.r_addend +
				 (symbol.st_shndx < image->placed.count
					  ? image->placed.items[symbol.st_shndx]
					  : 0);

		if (!image->arch->relocate(type, value, bytes + entry.r_offset,
					   len - entry.r_offset))
			return false;
	}
	return entries;
}

static bool relocate(struct kti_image *image, Elf_Scn *target, struct kti_cursor *bytes)
{
	uint8_t *copy =
		memcpy(kti_arena_alloc(&image->arena, bytes->left, 1), bytes->at, bytes->left);
	GElf_Shdr header;

	bytes->at = copy;
	for (Elf_Scn *section = NULL; next_section(image, &section, &header);)
		if (header.sh_type == SHT_RELA && header.sh_info == elf_ndxscn(target) &&
		    !apply_relocations(image, section, &header, copy, bytes->left))
			return false;
	return true;
}

/* libelf before 0.189 lacks zstd, and its zlib is the slower. */
static bool decompress(struct kti_image *image, Elf_Scn *section, struct kti_cursor *bytes)
{
	GElf_Chdr header;

	if (!gelf_getchdr(section, &header) || header.ch_size > MAX_SECTION_SIZE)
		return false;

	struct kti_cursor packed = kti_cursor_slice(
		*bytes, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT), UINT64_MAX);
	uint8_t *out = kti_arena_alloc(&image->arena, header.ch_size, 1);

	bytes->at = out;
	bytes->left = header.ch_size;
	return kti_decompress(header.ch_type == COMPRESSED_WITH_ZSTD ? KTI_ZSTD : KTI_ZLIB, packed,
			      out, header.ch_size);
}

struct kti_error *kti_image_section(struct kti_image *image, const char *name,
				    struct kti_section *section)
{
	GElf_Shdr header;
	Elf_Scn *found = find_section(image, name, &header);

	if (!found && image->stripped)
		found = find_section(image = image->stripped, name, &header);
	if (!found)
		return kti_error(KTI_ENOTFOUND, "%s has no section %s", image->path, name);

	Elf_Data *data = elf_rawdata(found, NULL);
	struct kti_cursor bytes = contents(image, data);
	const char *failure = !data ? elf_errmsg(-1) : NULL;

	if (!failure && header.sh_flags & SHF_COMPRESSED && !decompress(image, found, &bytes))
		failure = "it does not decompress";
	if (!failure && image->is_relocatable && bytes.left && !relocate(image, found, &bytes))
		failure = "its relocations are corrupt, or of an unknown kind";
	if (failure)
		return kti_error(KTI_ECORRUPT, "%s: section %s: %s", image->path, name, failure);
	*section = (struct kti_section){ header.sh_addr, bytes };
	return NULL;
}

static struct kti_cursor bytes_at(struct kti_image *image, uint64_t address, uint64_t unwanted)
{
	GElf_Shdr header;

	image = image->stripped ? image->stripped : image;
	for (Elf_Scn *section = NULL; next_section(image, &section, &header);)
		if ((header.sh_flags & (SHF_ALLOC | unwanted)) == SHF_ALLOC &&
		    address - header.sh_addr < header.sh_size)
			return kti_cursor_slice(contents(image, elf_rawdata(section, NULL)),
						address - header.sh_addr, UINT64_MAX);
	return (struct kti_cursor){ 0 };
}

struct kti_cursor kti_image_bytes_at(struct kti_image *image, uint64_t address)
{
	return bytes_at(image, address, 0);
}

uint64_t kti_image_past_sled(struct kti_image *image, uint64_t address)
{
	const struct kti_isa *isa = image->arch ? image->arch->isa : NULL;
	size_t size = 0;

	if (!isa || !isa->sled_nop)
		return address;

	struct kti_cursor code = kti_image_bytes_at(image, address - SLED_BEFORE_ENTRY);

	for (size_t at = 0; at <= SLED_BEFORE_ENTRY; at += size, kti_take_bytes(&code, size))
		if (!(size = isa->sled_nop(code)))
			return address;
	return address + size;
}

struct kti_cursor kti_image_constants_at(struct kti_image *image, uint64_t address)
{
	return bytes_at(image, address, SHF_WRITE);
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

typedef KTI_VECTOR(GElf_Shdr) section_headers;

static bool convert(const struct kti_image *image, const section_headers *sections,
		    const GElf_Sym *raw, uint64_t bias, struct kti_symbol *symbol)
{
	static const GElf_Shdr none;
	unsigned type = GELF_ST_TYPE(raw->st_info);

	if (type > STT_FUNC || raw->st_shndx == SHN_UNDEF ||
	    (raw->st_shndx != SHN_ABS && raw->st_shndx >= sections->count))
		return false;

	const GElf_Shdr *section =
		raw->st_shndx == SHN_ABS ? &none : &sections->items[raw->st_shndx];

	/* Some kernels mark .data as executable. */
	symbol->is_code = section->sh_flags & SHF_EXECINSTR && type != STT_OBJECT;
	symbol->is_global = GELF_ST_BIND(raw->st_info) != STB_LOCAL;
	symbol->kind = !(section->sh_flags & SHF_ALLOC) ? KTI_SYMBOL_ABSOLUTE
		       : type == STT_FUNC               ? KTI_SYMBOL_FUNCTION
		       : type == STT_OBJECT             ? KTI_SYMBOL_OBJECT
							: KTI_SYMBOL_LABEL;
	/* Data linked at 0 is per-CPU, and its addresses are offsets that do not move. */
	if (symbol->kind == KTI_SYMBOL_ABSOLUTE || (!section->sh_addr && !symbol->is_code))
		bias = 0;
	symbol->link_address = raw->st_value;
	if (image->arch && type == STT_FUNC)
		symbol->link_address &= ~image->arch->symbol_mode_bits;
	symbol->address = symbol->link_address + bias;
	symbol->size = raw->st_size;
	symbol->limit = section->sh_addr + section->sh_size + bias;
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

/* A table of strings in which every offset is safe to use. Empty if libelf has to check each. */
static struct kti_cursor plain_strings(struct kti_image *image, size_t index)
{
	Elf_Scn *section = elf_getscn(image->elf, index);
	GElf_Shdr header;
	bool is_plain = gelf_getshdr(section, &header) && header.sh_type == SHT_STRTAB &&
			!(header.sh_flags & SHF_COMPRESSED);
	struct kti_cursor bytes = contents(image, is_plain ? elf_rawdata(section, NULL) : NULL);

	return bytes.left && !bytes.at[bytes.left - 1] ? bytes : (struct kti_cursor){ 0 };
}

void kti_image_symbols(struct kti_image *image, uint64_t bias, struct kti_arena *arena,
		       struct kti_symtab *symtab)
{
	GElf_Shdr header;
	GElf_Sym raw;
	Elf_Scn *table = find_section(image, ".symtab", &header);

	/* A stripped shared object still has what it exports. */
	if (!table)
		table = find_section(image, ".dynsym", &header);

	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
	size_t file_start = 0;

	if (!data)
		return;

	struct kti_cursor names = plain_strings(image, header.sh_link);
	section_headers sections = { 0 };

	for (GElf_Shdr each; gelf_getshdr(elf_getscn(image->elf, sections.count), &each);)
		*KTI_PUSH(arena, &sections) = each;
	symtab->symbols.room = data->d_size / gelf_fsize(image->elf, ELF_T_SYM, 1, EV_CURRENT);
	symtab->symbols.items =
		kti_arena_alloc(arena, symtab->symbols.room, sizeof(struct kti_symbol));
	for (int i = 0; (size_t)i < symtab->symbols.room && gelf_getsym(data, i, &raw); i++) {
		struct kti_symbol *symbol = &symtab->symbols.items[symtab->symbols.count];

		symbol->name = raw.st_name < names.left
				       ? (const char *)names.at + raw.st_name
				       : elf_strptr(image->elf, header.sh_link, raw.st_name);
		if (GELF_ST_TYPE(raw.st_info) == STT_FILE) {
			mark_neighbours(symtab, file_start);
			file_start = symtab->symbols.count;
		} else if (symbol->name && kti_is_symbol_name(symbol->name) &&
			   convert(image, &sections, &raw, bias, symbol)) {
			symtab->symbols.count++;
		}
	}
	mark_neighbours(symtab, file_start);
}
