#include <elf.h>

#include "inspect/arch/gdb.h"
#include "inspect/arch/x86_64/x86_64.h"

static const char *const reg_names[] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",    "r8", "r9",
	"r10", "r11", "r12", "r13", "r14", "r15", "rip", "rflags", "cs", "ss",
};

static const int8_t prstatus_regs[] = {
	KTI_R15, KTI_R14, KTI_R13, KTI_R12, KTI_RBP,    KTI_RBX, KTI_R11,
	KTI_R10, KTI_R9,  KTI_R8,  KTI_RAX, KTI_RCX,    KTI_RDX, KTI_RSI,
	KTI_RDI, -1,      KTI_RIP, KTI_CS,  KTI_RFLAGS, KTI_RSP, KTI_SS,
};

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_ONE(8, FEATURE, KTI_RAX),  KTI_GDB_ONE(8, INT, KTI_RBX),
	KTI_GDB_ONE(8, INT, KTI_RCX),      KTI_GDB_ONE(8, INT, KTI_RDX),
	KTI_GDB_ONE(8, INT, KTI_RSI),      KTI_GDB_ONE(8, INT, KTI_RDI),
	KTI_GDB_ONE(8, DATA_PTR, KTI_RBP), KTI_GDB_ONE(8, DATA_PTR, KTI_RSP),
	KTI_GDB_RUN(8, 8, 8, INT, KTI_R8), KTI_GDB_ONE(8, CODE_PTR, KTI_RIP),
	KTI_GDB_ONE(4, INT, KTI_RFLAGS),   KTI_GDB_ONE(4, INT, KTI_CS),
	KTI_GDB_ONE(4, INT, KTI_SS),       KTI_X86_GDB_REST,
};

static const struct kt_remote_machine gdb = {
	"i386:x86-64\0i386.core\0"
	"rax\0rbx\0rcx\0rdx\0rsi\0rdi\0rbp\0rsp\0r\0rip\0eflags\0cs\0ss\0" KTI_X86_GDB_REST_NAMES,
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

static bool relocate(uint32_t type, uint64_t value, uint8_t *place, size_t room)
{
	size_t size = type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;

	return kti_store_relocated(&kti_arch_x86_64, value, size, place, room);
}

const struct kti_arch kti_arch_x86_64 = {
	.name = "x86_64",
	.aliases = { "amd64", "x86_64h" },
	.word_size = 8,
	.elf_machine = EM_X86_64,
	.mach_cpu_type = 0x1000007,
	.bfd_name = "i386:x86-64",
	.code_alignment = 1,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = KTI_RIP,
	.sp = KTI_RSP,
	.fp = KTI_RBP,
	.callee_saved = 1 << KTI_RBX | 1 << KTI_RBP | 0xf << KTI_R12,
	.half_bit = 63,
	.record_ends_frame = true,
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 336,
	.gdb = &gdb,
	.isa = &kti_x86_64_isa,
	.relocate = relocate,
};
