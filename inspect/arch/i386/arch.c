#include <elf.h>

#include "inspect/arch/registry.h"
#include "inspect/arch/x86/x86.h"

#define ENDBR32 0xfb1e0ff3

/* clang-format off */
enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP, EFLAGS, CS, SS };
/* clang-format on */

static const char *const reg_names[] = {
	"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip", "eflags", "cs", "ss",
};

static const int8_t prstatus_regs[] = {
	EBX, ECX, EDX, ESI, EDI, EBP, EAX, -1, -1, -1, -1, -1, EIP, CS, EFLAGS, ESP, SS,
};

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_ONE(4, FEATURE, EAX),
	KTI_GDB_ONE(4, INT, ECX),
	KTI_GDB_ONE(4, INT, EDX),
	KTI_GDB_ONE(4, INT, EBX),
	KTI_GDB_ONE(4, DATA_PTR, ESP),
	KTI_GDB_ONE(4, DATA_PTR, EBP),
	KTI_GDB_ONE(4, INT, ESI),
	KTI_GDB_ONE(4, INT, EDI),
	KTI_GDB_ONE(4, CODE_PTR, EIP),
	KTI_GDB_ONE(4, INT, EFLAGS),
	KTI_GDB_ONE(4, INT, CS),
	KTI_GDB_ONE(4, INT, SS),
	KTI_X86_GDB_REST,
};

static const struct kt_remote_machine gdb = {
	"i386\0i386.core\0"
	"eax\0ecx\0edx\0ebx\0esp\0ebp\0esi\0edi\0eip\0eflags\0cs\0ss\0" KTI_X86_GDB_REST_NAMES,
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

/* mov %esp, %ebp */
static bool sets_frame_pointer(struct kti_cursor code)
{
	return kti_take(&code, 2) == 0xe589;
}

static size_t landing_pad(struct kti_cursor code)
{
	return kti_take(&code, 4) == ENDBR32 ? 4 : 0;
}

static void read_accesses(const char *text, struct kti_accesses *accesses)
{
	kti_x86_read_accesses(&kti_arch_i386, text, accesses);
}

static const struct kti_isa isa = {
	.direct_call = kti_x86_direct_call,
	.indirect_call = kti_x86_indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = kti_x86_only_passes_on,
	.landing_pad = landing_pad,
	.only_returns = kti_x86_only_returns,
	.read_accesses = read_accesses,
};

const struct kti_arch kti_arch_i386 = {
	.name = "i386",
	.aliases = { "x86_32", "x86_32p" },
	.word_size = 4,
	.elf_machine = EM_386,
	.mach_cpu_type = 7,
	.bfd_name = "i386",
	.code_alignment = 1,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = EIP,
	.sp = ESP,
	.fp = EBP,
	.callee_saved = 1 << EBX | 1 << EBP | 1 << ESI | 1 << EDI,
	.has_stack_arguments = true,
	.half_bit = 31,
	.record_ends_frame = true,
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 144,
	.gdb = &gdb,
	.isa = &isa,
};
