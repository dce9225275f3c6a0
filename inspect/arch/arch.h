/* All that the host knows of one architecture. To add one, describe it in arch/NAME/ and list it in
 * arch/registry.c. What only one kernel knows of it goes in os/KERNEL/arch/. */
#ifndef KTI_ARCH_H
#define KTI_ARCH_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

#define KTI_MAX_REGS 40
#define KTI_FAR_LINK 32 /* our number for a link register whose number in DWARF is too high */

/* Registers are numbered as in DWARF, and those that DWARF lacks follow. libkt does the same. */
struct kti_regs {
	uint64_t known; /* a bit for each */
	uint64_t value[KTI_MAX_REGS];
};

/* A CPU that stacks an exception's frame itself, and gives the handler a return address that stands
 * for it. Its code keeps no frame chain, so libkt saves the top of each stack. */
#define KTI_STACKED_SIZE 32 /* of the part of a frame that has the general registers */

enum kti_return {
	KTI_RETURN_TO_CALLER,
	KTI_RETURN_BY_STACK,
	KTI_RETURN_BY_SECOND_STACK,
	KTI_RETURN_OUT_OF_SIGHT, /* to a stack that this kernel cannot read */
	KTI_RETURN_NOWHERE,
};

struct kti_stacking {
	unsigned second_sp; /* the register that threads use while handlers have another */
	enum kti_return (*kind_of_return)(uint64_t address);
	/* Turn a handler's registers, as they are on its return, into the interrupted ones. */
	void (*unstack)(uint64_t returns_to, uint64_t address, struct kti_cursor frame,
			struct kti_regs *regs);
};

/* An architecture that is known only by name, from logs, has nothing after the first group. */
struct kti_arch {
	const char *name;
	const char *aliases[3]; /* other systems' names for it */
	size_t word_size;
	bool big_endian;
	uint16_t elf_machine;
	uint32_t mach_cpu_type;    /* Apple's number for it, or 0 */
	uint64_t symbol_mode_bits; /* in a function symbol's value, but not in its address */
	const char *bfd_name;      /* as objdump's -m takes it */
	const char *bfd_options;   /* as its -M does, or NULL */
	size_t code_alignment;

	/* If architectures share an ELF machine: whether an image with this section is of this one.
	 */
	const char *attributes_section;
	bool (*fits_attributes)(struct kti_cursor section);

	const char *const *reg_names;
	unsigned reg_count;
	unsigned pc, sp, fp;
	unsigned link; /* where a call leaves its return address; 0 if that is on the stack */
	uint64_t callee_saved;
	bool has_stack_arguments; /* its ABI passes none in registers */
	unsigned cfa_above_sp;    /* how far DWARF's frame address is above the caller's sp */
	unsigned half_bit; /* of an address: set in the upper half, even under a tag or signature */

	/* A frame record is the caller's frame pointer and then the return address. */
	int frame_record;           /* its offset from the frame pointer */
	bool record_ends_frame;     /* the caller's sp is just above the record */
	bool has_short_leaf_record; /* a leaf may save only the frame pointer, in the second slot */

	const struct kti_stacking *stacking; /* may be NULL */
	bool runs_from_flash, has_data_in_code;

	/* The register in each word of NT_PRSTATUS's register set, or -1. */
	const int8_t *prstatus_regs;
	size_t prstatus_reg_count, prstatus_size;
	/* Whether these registers, from a dump in the other byte order, are still of this
	 * architecture. May be NULL. */
	bool (*claims_swapped)(const struct kti_regs *regs);

	const struct kt_remote_machine *gdb; /* see gdb.h */
	const struct kti_isa *isa;           /* see code.h */
	/* Apply a relocation of a debug section to `room` bytes at `place`. `value` is the symbol's
	 * plus the addend. False if the type is unknown or does not fit. May be NULL. */
	bool (*relocate)(uint32_t type, uint64_t value, uint8_t *place, size_t room);
};

/* ---- Look-ups. Each yields NULL for an unknown architecture, and may yield one that is known only
 * by name. */

const struct kti_arch *kti_arch_of_elf(unsigned machine, size_t word_size, bool big_endian);
/* Another that has the same ELF machine. */
const struct kti_arch *kti_arch_sibling(const struct kti_arch *arch);
const struct kti_arch *kti_arch_of_mach(uint64_t cpu_type);
/* By the name or alias, in either case, that is the first word of the text. */
const struct kti_arch *kti_arch_named(const char *text);
/* The same for the first such word that follows a `separator`. */
const struct kti_arch *kti_arch_named_after(char separator, const char *text);
/* By the size of an NT_PRSTATUS note. */
const struct kti_arch *kti_arch_of_prstatus(size_t size, bool big_endian);
/* By the <architecture> in gdb's target description. */
const struct kti_arch *kti_arch_described(const char *description);
const struct kti_arch *kti_arch_of_host(void);

/* Fail unless `arch`, which may be NULL, is described in full. The message begins with the format,
 * which says what the input is, and lists the architectures that are. */
KTI_CHECKED struct kti_error *kti_arch_require(const struct kti_arch *arch, const char *format, ...)
	KTI_PRINTF(2, 3);

/* kti_arch_of_elf, and then kti_arch_require. `noun` is what the input is, such as "core". */
KTI_CHECKED struct kti_error *kti_arch_for_elf(const char *noun, unsigned machine, size_t word_size,
					       bool big_endian, const struct kti_arch **arch);

/* Whether an address is in the half where Linux keeps the kernel. */
static inline bool kti_is_upper_half(const struct kti_arch *arch, uint64_t address)
{
	return address >> arch->half_bit & 1;
}

/* ---- Registers */

static inline bool kti_regs_has(const struct kti_regs *regs, uint64_t reg)
{
	return reg < KTI_MAX_REGS && regs->known >> reg & 1;
}

static inline void kti_regs_set(struct kti_regs *regs, unsigned reg, uint64_t value)
{
	regs->known |= (uint64_t)1 << reg;
	regs->value[reg] = value;
}

/* Decode the payload of an NT_PRSTATUS note. False if it is too short. */
bool kti_regs_from_prstatus(const struct kti_arch *arch, struct kti_cursor note,
			    struct kti_regs *regs);
struct kti_cursor kti_regs_to_prstatus(const struct kti_arch *arch, const struct kti_regs *regs,
				       uint64_t tid, struct kti_arena *arena);

/* For `relocate`: store the low `size` bytes of a value. False if `size` is 0 or over `room`. */
bool kti_store_relocated(const struct kti_arch *arch, uint64_t value, size_t size, uint8_t *place,
			 size_t room);

#endif
