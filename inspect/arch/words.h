/* Entries for other code's lists of what kernels print, where only one architecture prints them. */
#ifndef KTI_ARCH_WORDS_H
#define KTI_ARCH_WORDS_H

/* Prefixes of the wrappers of Linux's system calls. */
#define KTI_ARCH_SYSCALL_PREFIXES \
	"__x64_sys_", "__ia32_sys_", "__arm64_sys_", "__riscv_sys_", "__s390x_sys_"

/* Functions that only report a crash, and are never its cause. */
#define KTI_ARCH_PANIC_FUNCTIONS "arm64_serror_panic", "parisc_terminate"

/* Functions with which a whole trace of FreeBSD's ends. */
#define KTI_ARCH_BSD_OUTERMOST "amd64_syscall"

/* Names of pstore's records. */
#define KTI_ARCH_PSTORE_RECORDS "mce-*", "powerpc-*"

/* The headline of a Mac's machine check. */
#define KTI_ARCH_APPLE_MACHINE_CHECK "x86 CPU CATERR detected"

#endif
