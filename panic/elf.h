/* As much of ELF as a core needs, in the class of this CPU's pointers; a kernel has no <elf.h>. */
#ifndef KT_PANIC_ELF_H
#define KT_PANIC_ELF_H

#include "stub/arch/arch.h"

enum {
	KT_ELFCLASS = sizeof(uintptr_t) / 4,
	KT_ELFDATA = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 2 : 1,
	KT_ELFOSABI_LINUX = 3, /* lldb opens no core without it */
	KT_ET_CORE = 4,
	KT_PT_LOAD = 1,
	KT_PT_NOTE = 4,
	KT_PF_RWX = 7,
	KT_PN_XNUM = 0xffff, /* the real count of segments is in section 0 */
	KT_NT_PRSTATUS = 1,
	KT_NT_AUXV = 6,
	KT_NT_ARM_PAC_MASK = 0x406,
	KT_AT_HWCAP = 16,
	KT_HWCAP_PACA = 1 << 30,
	KT_LINUX_SIGABRT = 6,
	KT_LINUX_SIGSEGV = 11,
};

struct kt_elf_header {
	uint8_t ident[16];
	uint16_t type, machine;
	uint32_t version;
	uintptr_t entry, segments_at, sections_at;
	uint32_t flags;
	uint16_t header_size, segment_size, segments, section_size, sections, names_section;
};

struct kt_elf_segment {
#if __SIZEOF_POINTER__ == 8
	uint32_t type, flags;
	uint64_t offset, address, physical, file_size, memory_size, align;
#else
	uint32_t type, offset, address, physical, file_size, memory_size, flags, align;
#endif
};

struct kt_elf_section {
	uint32_t name, type;
	uintptr_t flags, address, offset, size;
	uint32_t link, info;
	uintptr_t align, entry_size;
};

struct kt_elf_note {
	uint32_t owner_size, size, type;
};

/* Linux's layout, which is the one that gdb and lldb know. */
struct kt_elf_prstatus {
	uint32_t signal_info[3];
	uint16_t signal, padding;
	uintptr_t signal_sets[2];
	uint32_t tid, other_ids[3];
	uintptr_t times[8];
	uintptr_t regs[KT_ARCH_CORE_REGS];
	uintptr_t has_fp_regs;
};

#endif
