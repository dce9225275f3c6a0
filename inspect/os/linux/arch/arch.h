/* What only Linux knows of an architecture. To add one, write NAME.c and list it in registry.c. */
#ifndef KTI_LINUX_ARCH_H
#define KTI_LINUX_ARCH_H

#include "inspect/debug/object/object.h"
#include "inspect/debug/unwind/unwind.h"
#include "inspect/os/linux/arch/irqs.h"
#include "inspect/os/linux/arch/references.h"

struct kti_core;
struct kti_linux;
struct kti_note;
struct kti_system;

/* What a thread saved when it last entered the kernel. */
struct kti_linux_user_state {
	struct kti_regs regs;
	int64_t call; /* the system call's number; negative if it is in none */
	uint64_t arguments[6];
	bool is_compat;         /* the call is of a 32-bit ABI */
	const char *call_table; /* the symbol of that ABI's handlers, or NULL */
};

/* One of /proc/meminfo's counts of the direct map's pages. */
struct kti_linux_direct_size {
	const char *name;
	unsigned index, page_bits; /* the index is into direct_pages_count */
};

struct kti_linux_arch {
	const struct kti_arch *arch;

	/* The physical address at which the running kernel says that its VMCOREINFO note is, or 0.
	 * NULL where it has no place to say so. */
	uint64_t (*info_address)(const struct kti_core *core);
	/* Set up the kernel's `paging` from VMCOREINFO. */
	struct kti_error *(*map_memory)(struct kti_linux *kernel);
	/* The address at which the direct map has physical address 0. */
	uint64_t (*direct_map)(struct kti_query *q);
	/* Up to one with no name. May be NULL, and may yield NULL. */
	const struct kti_linux_direct_size *(*direct_sizes)(struct kti_query *q);
	/* Whether a dumped CPU's own page tables agree with the kernel's on an address. NULL where
	 * dumps lack the CPUs' tables. */
	bool (*is_in_cpu_tables)(const struct kti_linux *kernel, uint64_t address);
	/* As kti_mmu's `reveal`, for user pages that PROT_NONE or NUMA balancing has hidden. */
	uint64_t (*reveal_entry)(uint64_t entry);
	unsigned cache_line; /* SMP_CACHE_BYTES, if that is not 64 */
	bool has_wide_kaslr; /* two boots with a KASLR slide never share their addresses */

	/* A CPU's NT_PRSTATUS in a dump, or NULL. With no hook, notes are in the CPUs' order. */
	const struct kti_note *(*cpu_note)(struct kti_program *program, unsigned cpu);
	/* Amend the registers of a CPU that a hypervisor may have stopped outside the kernel's
	 * address space. May be NULL. */
	void (*settle_cpu_regs)(struct kti_program *program, struct kti_regs *regs);
	/* The registers with which a task that is off the CPUs will resume. */
	struct kti_error *(*switched_regs)(struct kti_object task, struct kti_regs *regs);
	/* `stack_end` is just above the task's kernel stack. */
	void (*user_state)(struct kti_query *q, struct kti_object task, uint64_t stack_end,
			   struct kti_linux_user_state *state);
	bool (*is_user_mode)(const struct kti_regs *regs);
	/* Whether a status register has bits that no CPU sets. */
	bool (*is_impossible)(const struct kti_regs *regs);
	/* The code that saves and restores a trap's registers. NULL if that is .entry.text. */
	struct kti_span (*entry_code)(struct kti_program *program);
	/* Step by the kernel's own means, or leave the step undecided for the generic ones. */
	struct kti_error *(*unwind)(struct kti_unwinder *unwinder);
	/* Whether the generic unwinder may follow frame pointers. NULL if it never may. */
	bool (*keeps_frame_pointers)(struct kti_program *program);

	/* The vm_area_struct that /proc/PID/maps adds to those of an mm, and its name. Its address
	 * is 0 if that mm has none. NULL if none ever has. */
	struct kti_object (*gate_area)(struct kti_query *q, struct kti_object mm);
	const char *gate_name;

	/* Append its own lines of /proc/interrupts. May be NULL. */
	void (*irq_lines)(struct kti_query *q, kti_linux_irq_lines *lines);
	unsigned first_device_irq; /* those lines include the descriptors below this one */
	/* Set the CPU's model, and the hypervisor where the kernel knows better. May be NULL. */
	void (*describe_cpu)(struct kti_query *q, struct kti_system *system);

	/* The members of a structure that `unwind` needs, for a kernel with no types; or NULL. Each
	 * is a word, NAME[WORDS] or NAME:BITS, which are negative if it is signed. May be NULL. */
	const char *(*bare_layout)(struct kti_program *program, const char *tag);
	/* As kti_linux_aarch64_references. If NULL, code does not lead to any variable. */
	bool (*references)(struct kti_cursor code, uint64_t start, struct kti_arena *arena,
			   kti_linux_references *found);

	/* ftrace's clock of this architecture, if it has one: the function, and tracefs's name. */
	const char *trace_clock_function, *trace_clock_name;
};

/* NULL if we do not read Linux on that architecture. */
const struct kti_linux_arch *kti_linux_arch_of(const struct kti_arch *arch);

/* Set the `arch`, `page_size` and `paging` of a kernel that has its `core` and `info`. */
KTI_CHECKED struct kti_error *kti_linux_map_memory(struct kti_linux *kernel);

#endif
