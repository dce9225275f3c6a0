/* A saved stack, which stands for a list of return addresses where code keeps no frame chain. The
 * host unwinds it with the kernel's image. See docs/formats.md. */
#ifndef KT_ABI_STACK_H
#define KT_ABI_STACK_H

/* It is these u32, in the kernel's byte order, and then the bytes of each stack. A register that
 * is not known is 0. */
enum kt_saved_word {
	KT_SAVED_FLAGS,
	KT_SAVED_PC,
	KT_SAVED_SP,
	KT_SAVED_FP,
	KT_SAVED_LINK,
	KT_SAVED_USER_PC,   /* where a kernel stack ends, if its thread came from user mode */
	KT_SAVED_SECOND_SP, /* of the stack that a handler interrupted, if that is another */
	KT_SAVED_SIZES,     /* the bytes from the second sp << 16, and those from the first */
	KT_SAVED_WORDS,
};

#define KT_SAVED_USER 1U
#define KT_SAVED_INTERRUPTED 2U /* the pc is no return address */

#endif
