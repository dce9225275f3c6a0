/* A small stack machine for gdb's agent expressions and for probes' clauses.
 *
 * Why it is safe: a verified program jumps only forward, and only to the start of an instruction,
 * so it ends within its length. The stack's depth at each instruction is the same on every path,
 * and within bounds. It reads memory only through kt_port_read, and stores nothing. A clause can
 * also call the functions that libkt lists for it, with operands that were checked with the code.
 */
#ifndef KT_STUB_VM_H
#define KT_STUB_VM_H

#include <kt/abi/vm.h>
#include <kt/base.h>

struct kt_vm_place {
	const uint8_t *at; /* NULL after a fault */
	uint64_t *top;
};

/* ---- Conditions */

#define KT_VM_MAX_CODE 512

bool kt_vm_verify(const uint8_t *code, size_t len);

struct kt_vm_world {
	/* False if there is no such register. */
	bool (*read_reg)(const void *context, unsigned number, uint64_t *value);
	const void *context;
};

/* Run verified code. False after a bad read or a division by zero. Context: any. */
bool kt_vm_run(const uint8_t *code, const struct kt_vm_world *world, uint64_t *result);

/* ---- Clauses */

/* Whether that function exists, takes that operand, and has that KT_CALL_SHAPE. */
typedef bool kt_vm_allows(unsigned function, unsigned operand, unsigned shape);

/* `work` is `len` bytes. */
bool kt_vm_verify_clause(const uint8_t *code, size_t len, uint8_t *work, kt_vm_allows *allows);

struct kt_vm;

/* `words` starts at the first that it pops, and receives any that it pushes. False ends the clause.
 */
typedef bool kt_vm_function(struct kt_vm *vm, unsigned operand, uint64_t *words);

struct kt_vm_call {
	kt_vm_function *run;
	uint8_t pops, pushes, operands; /* for whoever supplies kt_vm_allows */
};

struct kt_vm {
	const struct kt_vm_call *calls;
	enum kt_fault fault;
	uint64_t address; /* of KT_FAULT_ADDRESS */
	uint64_t stack[KT_VM_MAX_DEPTH];
};

static inline unsigned kt_vm_call_operand(const uint8_t *call)
{
	return call[3] * 256U + call[4];
}

/* Run one instruction that is not a call. */
struct kt_vm_place kt_vm_step_clause(const uint8_t *code, const uint8_t *at, uint64_t *top,
				     struct kt_vm *vm);

/* Run verified code. Returns NULL, or the instruction that ended it early. Many clauses are one
 * call, which costs less than entering a function would. Context: any. */
static inline const uint8_t *kt_vm_run_clause(const uint8_t *code, struct kt_vm *vm)
{
	struct kt_vm_place now = { code, vm->stack };

	for (const uint8_t *at; *(at = now.at) != KT_OP_LEAVE;) {
		if (*at == KT_OP_CALL) {
			now.top -= at[1] >> 1;
			if (!vm->calls[at[2]].run(vm, kt_vm_call_operand(at), now.top))
				return at;
			now.top += at[1] & 1;
			now.at += KT_CALL_SIZE;
		} else if (!(now = kt_vm_step_clause(code, at, now.top, vm)).at) {
			return at;
		}
	}
	return NULL;
}

#endif
