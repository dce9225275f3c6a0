#include "inspect/debug/image/headers.h"

#include <gelf.h>

kti_program_headers kti_read_program_headers(struct kti_cursor start, const struct kti_arch *arch,
					     struct kti_arena *arena)
{
	kti_program_headers headers = { 0 };
	GElf_Ehdr file;
	GElf_Phdr header;

	elf_version(EV_CURRENT);

	Elf *elf = elf_memory((char *)start.at, start.left);

	if (elf && gelf_getehdr(elf, &file) &&
	    kti_arch_of_elf(file.e_machine, file.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8,
			    file.e_ident[EI_DATA] == ELFDATA2MSB) == arch)
		for (int i = 0; gelf_getphdr(elf, i, &header); i++)
			*KTI_PUSH(arena, &headers) =
				(struct kti_program_header){ header.p_type, header.p_flags,
							     header.p_offset, header.p_filesz,
							     header.p_vaddr };
	elf_end(elf);
	return headers;
}

const struct kti_program_header *kti_segment_at(const kti_program_headers *headers,
						uint64_t address)
{
	KTI_EACH(header, headers)
		if (header->type == PT_LOAD && address - header->address < header->size)
			return header;
	return NULL;
}
