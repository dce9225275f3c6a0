/* Shared by the files of the x86-64 board, which is QEMU's `pc`. */
#ifndef X86_H
#define X86_H

#define KERNEL_BASE 0xffffffff80000000 /* where physical address 0 is mapped; also in board.ld */
#define RAM_SIZE 0x2000000
#define TRAMPOLINE 0x8000 /* where the other CPUs start, in real mode */

#define KERNEL_CODE 0x08
#define KERNEL_DATA 0x10
#define USER_CODE 0x1b
#define USER_DATA 0x23
#define FIRST_TSS 0x30

#define VECTOR_DEBUG 1
#define VECTOR_NMI 2
#define VECTOR_BREAKPOINT 3
#define VECTOR_DOUBLE_FAULT 8
#define VECTOR_PAGE_FAULT 14
#define VECTOR_TIMER 32
#define VECTOR_SYSCALL 33
#define VECTOR_SPURIOUS 47
#define VECTOR_WAKE 48 /* The APIC ranks vectors by sixteens, so this one outranks the timer's. */
#define VECTORS 49
#define APIC_END_OF_INTERRUPT 0xfffffffffee000b0
#define VECTOR_STUB_SIZE 16

#ifndef __ASSEMBLER__

#include "board.h"

/* The last 2 MiB pages of the address space map the devices at the same low 32 bits. */
#define DEVICES_START 0xfec00000
#define DEVICE(physical) ((volatile uint32_t *)(0xffffffff00000000 | (physical)))

/* As entry.S pushes them. */
struct trap_frame {
	uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax;
	uint64_t vector, error;
	uint64_t rip, cs, rflags, rsp, ss;
};

void x86_main(uint32_t start_info);
void x86_trap(struct trap_frame *frame);
void x86_switch(uintptr_t *save_sp, uintptr_t sp, struct thread **current, struct thread *next);
void x86_await_wake(void);
void x86_timer_init(void);
void x86_end_of_interrupt(void);
void x86_clock_init(void);
void x86_serial_init(void);
void x86_disk_init(void);

static inline uint64_t physical(const volatile void *address)
{
	return (uintptr_t)address - KERNEL_BASE;
}

/* clang-format off */
#define PORT_ACCESSORS(suffix, type) \
	static inline type in##suffix(uint16_t port) \
	{ \
		type value; \
		__asm__ volatile("in %1, %0" : "=a"(value) : "Nd"(port) : "memory"); \
		return value; \
	} \
	static inline void out##suffix(uint16_t port, type value) \
	{ \
		__asm__ volatile("out %0, %1" : : "a"(value), "Nd"(port) : "memory"); \
	}

PORT_ACCESSORS(8, uint8_t)
PORT_ACCESSORS(16, uint16_t)
PORT_ACCESSORS(32, uint32_t)
/* clang-format on */

#endif
#endif
