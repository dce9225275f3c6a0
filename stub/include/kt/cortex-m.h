/* Cortex-M: the exception handler, and memory with no MMU. See docs/small-machines.md. */
#ifndef KT_CORTEX_M_H
#define KT_CORTEX_M_H

#include <kt/port.h>

KT_BEGIN_DECLS

/* ---- Exceptions */

/* This is no C function. Put it in the vectors of HardFault, MemManage, BusFault, UsageFault,
 * SecureFault and DebugMonitor, and for gdb in that of the line's interrupt.
 *
 * A fault within HardFault would lock the CPU up. So this returns from the exception at once, and
 * calls kt_port_exception at the level that was interrupted, privileged and with PRIMASK set. It
 * goes back by way of a HardFault, whose vector it must therefore always have.
 *
 * It needs 512 bytes of the main stack, besides the port's use. If that is the stack that was
 * interrupted, it moves to one of its own, except for SVCall, PendSV and SysTick. */
void kt_exception_entry(void);

struct kt_exception {
	struct kt_regs regs;
	/* KT_REGS_ALL, unless the CPU could not stack its frame. The code then cannot go on. */
	uint64_t known_regs;
	enum kt_trap trap; /* KT_TRAP_GDB_INPUT for anything but a fault or a debug event */
	uint32_t number;   /* as in IPSR */
	uint32_t cfsr, hfsr, mmfar, bfar; /* The CPU's own status has been cleared. */
};

/* Optional. When it returns, the interrupted code goes on from `regs`. The default is:
 *
 *	if (!kt_trap(exception->trap, &exception->regs) && exception->trap != KT_TRAP_GDB_INPUT)
 *		kt_panic_exception(exception); */
void kt_port_exception(struct kt_exception *exception);

/* Say in plain words what the status registers mean, in `size` bytes, at least 4. A longer text is
 * cut. */
#define KT_EXCEPTION_TEXT_SIZE 192
void kt_exception_describe(const struct kt_exception *exception, char *text, size_t size);

/* Panic with those words, and the registers that are known. */
KT_NORETURN void kt_panic_exception(const struct kt_exception *exception);

/* For kt_port_thread_describe, of a thread that an exception such as PendSV switched out. Fill in
 * its registers from the r4 to r11 that the kernel saved and the frame that the CPU stacked, and
 * return which they are. `exc_return` is the handler's lr, which tells the frame's size. */
uint64_t kt_exception_unstack(struct kt_regs *regs, const void *r4_to_r11, const void *frame,
			      uint32_t exc_return);

/* ---- Memory */

struct kt_memory {
	uintptr_t address;
	size_t size;
	bool is_flash; /* It is never written, and a core leaves it out. */
};

/* As kt_port_read and kt_port_write, within these ranges. They reach what the MPU forbids, and
 * survive a bus fault, provided that kt_exception_entry has the faults' vectors. */
size_t kt_memory_read(const struct kt_memory *ranges, size_t count, void *dst, uint64_t src,
		      size_t len);
size_t kt_memory_write(const struct kt_memory *ranges, size_t count, uint64_t dst, const void *src,
		       size_t len);
/* As kt_port_dump_region, for the ranges that are not flash. If the FPU is on, a last region and
 * kt_memory_read have its FPCCR and FPCAR too, without which gdb cannot unwind an exception. */
bool kt_memory_region(const struct kt_memory *ranges, size_t count, unsigned index,
		      struct kt_region *region);

/* Define kt_port_read, kt_port_write and kt_port_dump_region, in C. Each argument is a constant
 * struct kt_memory:
 *
 *	KT_PORT_FLAT_MEMORY({ 0x08000000, 512 << 10, .is_flash = true }, { 0x20000000, 128 << 10 });
 */
#define KT_PORT_FLAT_MEMORY(...)                                                             \
	static const struct kt_memory kt_ranges_[] = { __VA_ARGS__ };                        \
	enum {                                                                               \
		kt_range_count_ = sizeof(kt_ranges_) / sizeof(*kt_ranges_)                   \
	};                                                                                   \
	size_t kt_port_read(void *dst, uint64_t src, size_t len)                             \
	{                                                                                    \
		return kt_memory_read(kt_ranges_, kt_range_count_, dst, src, len);           \
	}                                                                                    \
	size_t kt_port_write(uint64_t dst, const void *src, size_t len)                      \
	{                                                                                    \
		return kt_memory_write(kt_ranges_, kt_range_count_, dst, src, len);          \
	}                                                                                    \
	bool kt_port_dump_region(unsigned kt_index_, struct kt_region *kt_region_)           \
	{                                                                                    \
		return kt_memory_region(kt_ranges_, kt_range_count_, kt_index_, kt_region_); \
	}                                                                                    \
	struct kt_regs

KT_END_DECLS

#endif
