/* Addresses as users type them, and as ktinspect and kernels print them. */
#ifndef KTI_COMMAND_ADDRESS_H
#define KTI_COMMAND_ADDRESS_H

#include "inspect/lang/expr.h"

/* The text is SYMBOL[+OFFSET[/SIZE]] [[MODULE]] as in a backtrace, where OFFSET is in bytes, or
 * else an expression as for kti_expr_address. Hex copied from a log needs no 0x at its start. */
KTI_CHECKED struct kti_error *kti_parse_address(struct kti_expr *expr, const char *text,
						uint64_t *address);

/* As in "name+0x10", or NULL if no symbol covers the address. */
const char *kti_symbol_at(struct kti_program *program, uint64_t address, struct kti_arena *arena);

#endif
