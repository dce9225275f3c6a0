/* What x86-64 and i386 share. */
#ifndef KTI_X86_H
#define KTI_X86_H

#include "inspect/arch/code.h"
#include "inspect/arch/gdb.h"

#define KTI_X86_CALL 0xe8

/* For struct kti_isa. */
size_t kti_x86_direct_call(struct kti_cursor code, uint64_t *distance);
size_t kti_x86_indirect_call(struct kti_cursor code);
bool kti_x86_only_passes_on(struct kti_cursor code);
bool kti_x86_only_returns(struct kti_cursor code);
void kti_x86_read_accesses(const struct kti_arch *arch, const char *text,
			   struct kti_accesses *accesses);

/* The text of an instruction from its mnemonic on. */
const char *kti_x86_skip_prefixes(const char *text);

/* The registers that follow ss, and their names. No dump has them, but gdb rejects a description
 * that lacks any. */
/* clang-format off */
#define KTI_X86_GDB_REST \
	KTI_GDB_ABSENT, KTI_GDB_ABSENT, KTI_GDB_ABSENT, KTI_GDB_ABSENT, \
	{ .count = 8, .size = 10, .type = KT_REMOTE_I387_EXT }, \
	KTI_GDB_ABSENT, KTI_GDB_ABSENT, KTI_GDB_ABSENT, KTI_GDB_ABSENT, \
	KTI_GDB_ABSENT, KTI_GDB_ABSENT, KTI_GDB_ABSENT, KTI_GDB_ABSENT
#define KTI_X86_GDB_REST_NAMES \
	"ds\0es\0fs\0gs\0st\0fctrl\0fstat\0ftag\0fiseg\0fioff\0foseg\0fooff\0fop"
/* clang-format on */

#endif
