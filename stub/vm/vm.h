/* A small stack machine for gdb's agent expressions.
 *
 * Why it is safe: a verified program jumps only forward, and only to the start of an instruction,
 * so it ends within its length. The stack's depth at each instruction is the same on every path,
 * and within bounds. It reads memory only through kt_port_read, and stores nothing. */
#ifndef KT_STUB_VM_H
#define KT_STUB_VM_H

#include <kt/base.h>

#define KT_VM_MAX_CODE 512
#define KT_VM_MAX_DEPTH 24

bool kt_vm_verify(const uint8_t *code, size_t len);

struct kt_vm_world {
	/* False if there is no such register. */
	bool (*read_reg)(const void *context, unsigned number, uint64_t *value);
	const void *context;
};

/* Run verified code. False after a bad read or a division by zero. Context: any. */
bool kt_vm_run(const uint8_t *code, const struct kt_vm_world *world, uint64_t *result);

#endif
