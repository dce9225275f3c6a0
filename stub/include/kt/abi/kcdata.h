/* The part of XNU's kcdata that stackshots and corpses use. See docs/formats.md. */
#ifndef KT_ABI_KCDATA_H
#define KT_ABI_KCDATA_H

/* An item is a u32 type, a u32 size, u64 flags, and then that many bytes. */
#define KT_KCDATA_HEADER_SIZE 16
#define KT_KCDATA_HAS_PADDING 0x80 /* a flag: the low four bits count the padding */

#define KT_KCDATA_STACKSHOT 0x59a25807U
#define KT_KCDATA_DELTA 0xde17a59aU
#define KT_KCDATA_CORPSE 0xdeadf157U
#define KT_KCDATA_END 0xf19158edU

enum kt_kcdata_type {
	KT_KCDATA_DEFINITION = 0x12,
	KT_KCDATA_OPEN = 0x13,
	KT_KCDATA_CLOSE = 0x14,
	KT_KCDATA_ARRAY =
		0x20, /* plus its padding; its flags are the elements' type << 32 | count */
	KT_KCDATA_IMAGE = 0x31,
	KT_KCDATA_TIMEBASE = 0x32,
	KT_KCDATA_TIME = 0x33,
	KT_KCDATA_WALL_US = 0x35,

	KT_KCDATA_PID = 0x805,
	KT_KCDATA_TASK_NAME = 0x809,
	KT_KCDATA_CRASHED_TID = 0x81a,

	KT_KCDATA_TASK_CONTAINER = 0x903,
	KT_KCDATA_THREAD_CONTAINER = 0x904,
	KT_KCDATA_TASK = 0x905,
	KT_KCDATA_THREAD = 0x906,
	KT_KCDATA_THREAD_NAME = 0x909,
	KT_KCDATA_OS_VERSION = 0x90f,
	KT_KCDATA_BASELINE = 0x912,
	KT_KCDATA_KERNEL_STACK = 0x914,
	KT_KCDATA_USER_STACK = 0x916,
	KT_KCDATA_CPU_TIMES = 0x919,
	KT_KCDATA_WAIT = 0x91d,
	KT_KCDATA_COUNTERS = 0x923,
	KT_KCDATA_DELTA_TASK = 0x940,
	KT_KCDATA_DELTA_THREAD = 0x941,

	/* Ours, which each buffer defines before it uses them. */
	KT_KCDATA_OUTCOME = 0x4b540101, /* u32 KT_OUTCOME_* flags, u32 threads left out */
	KT_KCDATA_PLACE = 0x4b540102,   /* u32 CPU or KT_NO_CPU, u32 KT_PLACE_* flags */
	KT_KCDATA_FAULT = 0x4b540103,   /* u8 top of the stack[16], char reason[128] */
	KT_KCDATA_REGS = 0x4b540104,    /* a u64 for each register, in the order of a record's */
	KT_KCDATA_SAVED_KERNEL_STACK = 0x4b540105, /* as in kt/abi/stack.h */
	KT_KCDATA_SAVED_USER_STACK = 0x4b540106,
};

#define KT_OUTCOME_CUT 1             /* the buffer was full */
#define KT_OUTCOME_THREADS_MISSING 2 /* the kernel's thread list is corrupt */

#define KT_PLACE_SILENT 1 /* its CPU never answered */
#define KT_PLACE_USER_STACK_CUT 2
#define KT_PLACE_HAS_TOP 4 /* a fault's top of the stack could be read */

#define KT_FAULT_TOP_SIZE 16
#define KT_FAULT_REASON_SIZE 128

#endif
