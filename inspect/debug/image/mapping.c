/* Mapping symbols, by which an assembler marks the data that it puts among code. */
#include <gelf.h>
#include <stdlib.h>

#include "inspect/debug/image/image.h"

static int by_address(const void *left, const void *right)
{
	const struct kti_mapping_symbol *a = left, *b = right;

	return a->address != b->address ? KTI_COMPARE(a->address, b->address)
					: b->is_data - a->is_data;
}

static bool is_in_code(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr section;

	return gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
	       section.sh_flags & SHF_EXECINSTR;
}

static void read_mappings(struct kti_image *image)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *table = NULL; (table = elf_nextscn(image->elf, table));) {
		Elf_Data *data = gelf_getshdr(table, &header) && header.sh_type == SHT_SYMTAB
					 ? elf_getdata(table, NULL)
					 : NULL;

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);

			if (name && *name == '$' && is_in_code(image->elf, &symbol))
				*KTI_PUSH(&image->arena, &image->mappings) =
					(struct kti_mapping_symbol){ symbol.st_value,
								     name[1] == 'd' };
		}
	}
	KTI_SORT(&image->mappings, by_address);
	image->has_mappings = true;
}

uint64_t kti_image_data_in_code(struct kti_image *image, uint64_t address)
{
	size_t low = 0;

	if (image->is_relocatable)
		return 0;
	if (!image->has_mappings)
		read_mappings(image);
	for (size_t high = image->mappings.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (image->mappings.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !image->mappings.items[low - 1].is_data)
		return 0;

	uint64_t in_section = kti_image_bytes_at(image, address).left;

	return low < image->mappings.count
		       ? KTI_MIN(in_section, image->mappings.items[low].address - address)
		       : in_section;
}
