/* The instructions of libkt's stack machine. All but the last two are gdb's agent expressions, with
 * its numbers. An operand follows its opcode, most significant byte first. */
#ifndef KT_ABI_VM_H
#define KT_ABI_VM_H

#define KT_VM_MAX_DEPTH 24

/* clang-format off */
enum kt_op {
	KT_OP_ADD = 0x02, KT_OP_SUBTRACT, KT_OP_MULTIPLY, KT_OP_DIVIDE_SIGNED, KT_OP_DIVIDE,
	KT_OP_REMAINDER_SIGNED, KT_OP_REMAINDER,
	KT_OP_SHIFT_LEFT, KT_OP_SHIFT_RIGHT_SIGNED, KT_OP_SHIFT_RIGHT,
	KT_OP_NOT = 0x0e, KT_OP_AND, KT_OP_OR, KT_OP_XOR, KT_OP_INVERT,
	KT_OP_EQUAL, KT_OP_LESS_SIGNED, KT_OP_LESS, KT_OP_SIGN_EXTEND,
	KT_OP_LOAD_8, KT_OP_LOAD_16, KT_OP_LOAD_32, KT_OP_LOAD_64,
	KT_OP_JUMP_IF = 0x20, KT_OP_JUMP,
	KT_OP_CONSTANT_8, KT_OP_CONSTANT_16, KT_OP_CONSTANT_32, KT_OP_CONSTANT_64,
	KT_OP_REGISTER, KT_OP_END, KT_OP_DUPLICATE, KT_OP_DROP, KT_OP_ZERO_EXTEND, KT_OP_SWAP,
	KT_OP_PICK = 0x32, KT_OP_ROTATE,

	/* A probe's clause has these two in place of REGISTER and END. A call's operands are a byte
	 * of KT_CALL_SHAPE, one that names a function of libkt's, and two for that function. */
	KT_OP_CALL = 0x38, KT_OP_LEAVE,
	KT_OPS
};
/* clang-format on */

#define KT_CALL_SHAPE(pops, pushes) ((pops) << 1 | (pushes))
#define KT_CALL_SIZE 5

/* Why a program ended early. The numbers are DTrace's. */
enum kt_fault {
	KT_FAULT_NONE,
	KT_FAULT_ADDRESS,
	KT_FAULT_ILLEGAL = 3,
	KT_FAULT_DIVISION,
	KT_FAULT_SCRATCH,
};

#endif
