#include "inspect/logs/arch/marks.h"

#include <string.h>

#include "inspect/arch/registry.h"
#include "inspect/base/match.h"
#include "inspect/base/text.h"

#define NARROW_DIGITS 8

/* clang-format off */
const struct kti_arch_mark kti_bsd_marks[] = {
	{ "instruction pointer = %x:", &kti_arch_i386, &kti_arch_x86_64 },
	{ "stack pointer = %x:", &kti_arch_i386, &kti_arch_x86_64 },
	{ "trap type %d code %x rip", &kti_arch_x86_64, NULL },
	{ 0 },
};

const struct kti_arch_mark kti_esp_marks[] = {
	{ "MEPC", &kti_arch_riscv32, NULL },
	{ "PC", &kti_arch_xtensa, NULL },
	{ 0 },
};

const struct kti_arch_mark kti_illumos_marks[] = { { "rdi:", &kti_arch_x86_64, NULL }, { 0 } };

const struct kti_arch_mark kti_libkt_marks[] = {
	{ "rax %x", &kti_arch_x86_64, NULL },
	{ "eax %x", &kti_arch_i386, NULL },
	{ "ebx %x", &kti_arch_i386, NULL },
	{ 0 },
};

const struct kti_arch_mark kti_linux_marks[] = {
	{ "RIP", &kti_arch_x86_64, NULL },
	{ "<TASK>", &kti_arch_x86_64, NULL },
	{ "EIP", &kti_arch_i386, NULL },
	{ "Krnl PSW", &kti_arch_s390x, NULL },
	{ "ERA:", &kti_arch_loongarch64, NULL },
	{ "TPC:", &kti_arch_sparc64, NULL },
	{ "IAOQ[", &kti_arch_parisc, NULL },
	{ "GPR%d:", &kti_arch_ppc, &kti_arch_ppc64 },
	{ "$ %d :", &kti_arch_mips, &kti_arch_mips64 },
	{ "s11:", &kti_arch_riscv32, &kti_arch_riscv64 },
	{ 0 },
};

const struct kti_arch_mark kti_zephyr_marks[] = {
	{ "r0/a1:", &kti_arch_arm, NULL },
	{ "ELR_ELn:", &kti_arch_aarch64, NULL },
	{ "EAX:", &kti_arch_i386, NULL },
	{ "RAX:", &kti_arch_x86_64, NULL },
	{ "** PC ", &kti_arch_xtensa, NULL },
	{ "mepc:", &kti_arch_riscv32, &kti_arch_riscv64 },
	{ 0 },
};

const struct kti_oops_style kti_oops_styles[] = {
	{ &kti_arch_x86_64, "rax", { "entry_SYSCALL_64*", "__x64_sys_*" },
	  { "*.x86_64", "*-amd64" }, .hashed_addresses = true },
	{ &kti_arch_aarch64, "x29", { "el0t_*", "el1h_*", "el0_*", "el1_*", "__arm64_sys_*" },
	  { "*.aarch64", "*-arm64" },
	  .skips_frameless_caller = true, .hashed_addresses = true, .misnames_last_call = true },
	{ &kti_arch_arm, "psr", { "unwind_backtrace", "__irq_svc", "ret_fast_syscall" },
	  .releases = { "*.armv7hl", "*-armmp" } },
	{ &kti_arch_i386, "eax", { "entry_INT80_32", "entry_SYSENTER_32" },
	  .releases = { "*.i686", "*-686", "*-686-pae" } },
	{ &kti_arch_riscv64, "s11", { "__riscv_sys_*" }, { "*.riscv64", "*-riscv64" },
	  .ends_at_start_kernel = true },
	{ &kti_arch_riscv32, .ends_at_start_kernel = true },
	{ &kti_arch_ppc64, .skips_frameless_caller = true },
	{ &kti_arch_ppc64le, .releases = { "*.ppc64le", "*-powerpc64le", "*-powerpc64le-64k" },
	  .skips_frameless_caller = true },
	{ &kti_arch_ppc, .skips_frameless_caller = true },
	{ &kti_arch_s390x, NULL, { "__s390x_sys_*", "__do_syscall" }, { "*.s390x", "*-s390x" },
	  .skips_frameless_caller = true, .has_unlabelled_rows = true, .misnames_last_call = true },
	{ 0 },
};
/* clang-format on */

const struct kti_arch *const kti_oops_callee_arch = &kti_arch_arm;

static bool starts_with_wide_value(const char *text)
{
	text = kti_skip_spaces(text);
	text = kti_after(text, "0x") ? text + 2 : text;
	return strspn(text, "0123456789abcdefABCDEF") > NARROW_DIGITS;
}

void kti_mark_arch(const struct kti_arch **arch, const struct kti_arch_mark *marks,
		   const char *text)
{
	struct kti_match match;

	for (; marks->pattern; marks++)
		if (*text == *marks->pattern && kti_match(text, marks->pattern, &match))
			*arch = marks->wide && starts_with_wide_value(match.rest) ? marks->wide
										  : marks->arch;
}

bool kti_esp_lists_calls(const struct kti_arch *arch)
{
	return arch != &kti_arch_riscv32;
}

const struct kti_oops_style *kti_oops_style_of(const struct kti_arch *arch)
{
	const struct kti_oops_style *style = kti_oops_styles;

	while (style->arch && style->arch != arch)
		style++;
	return style;
}
