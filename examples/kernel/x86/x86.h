/* Shared by the files of the x86-64 and i386 boards, which are QEMU's `pc`. */
#ifndef X86_H
#define X86_H

#include "mode.h"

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
#define VECTOR_STUB_SIZE 16

#define APIC_TASK_PRIORITY (DEVICE_BASE + 0xfee00080)
#define APIC_END_OF_INTERRUPT (DEVICE_BASE + 0xfee000b0)

#ifndef __ASSEMBLER__

/* The end of the address space maps the devices at the same low 32 bits. */
#define DEVICES_START 0xfec00000
#define DEVICE(physical) ((volatile uint32_t *)(DEVICE_BASE | (physical)))

struct __attribute__((packed)) table_pointer {
	uint16_t limit;
	const void *base;
};

/* A CPU's task state segments have the two selectors from this one. */
#define TSS_SELECTOR(cpu) ((uint16_t)(FIRST_TSS + 16 * (cpu)))

extern uint64_t x86_gdt[];
extern const char x86_vectors[], x86_thread_entry[];

/* The descriptor of a task state segment, and the gate of a vector. In long mode each goes on with
 * the high half of its address. */
uint64_t x86_tss_descriptor(const void *tss, size_t size);
uint64_t x86_gate(size_t vector);

/* Each mode's tables.c has these. */
void x86_load_idt(bool is_first_cpu);
void x86_set_tss(unsigned cpu, uintptr_t fault_stack_top);
void x86_set_kernel_stack(uintptr_t top);

void x86_main(uint32_t start_info);
void x86_trap(struct trap_frame *frame);
void x86_switch(uintptr_t *save_sp, uintptr_t sp, struct thread **current, struct thread *next);
void x86_await_wake(void);
void x86_timer_init(void);
void x86_end_of_interrupt(void);
void x86_clock_init(void);
void x86_serial_init(void);
void x86_disk_init(void);

static inline uintptr_t physical(const volatile void *address)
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
