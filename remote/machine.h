/* A machine's registers, as a client is told of them. */
#ifndef KT_REMOTE_MACHINE_H
#define KT_REMOTE_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

#define KT_REMOTE_MAX_REG_SIZE 16

enum kt_remote_reg_type {
	KT_REMOTE_INT,
	KT_REMOTE_CODE_PTR,
	KT_REMOTE_DATA_PTR,
	KT_REMOTE_I387_EXT,
	KT_REMOTE_UINT128,
	KT_REMOTE_IEEE_DOUBLE,
	KT_REMOTE_FEATURE = 0x80, /* added in the first row of each feature */
};

enum kt_remote_bank {
	KT_REMOTE_ABSENT,
	KT_REMOTE_GENERAL,
	KT_REMOTE_FLOAT,
	KT_REMOTE_SIGNATURE_MASK, /* a constant: the bits that a signature takes in an address */
};

/* A row is one register or, with a count, a run of them whose names end in numbers. The protocol
 * numbers registers in the order of the rows. */
struct kt_remote_reg {
	uint8_t first, count;
	uint8_t size; /* in bytes */
	uint8_t type; /* enum kt_remote_reg_type */

	/* Where the target keeps the register's low `kept` bytes. In a run each takes a word, or
	 * if it is larger a multiple of 8 bytes. */
	uint8_t bank, kept;
	uint16_t offset;
};

struct kt_remote_machine {
	/* Each ends in NUL: the architecture as gdb names it; then for each row its name, after
	 * that of the feature if it begins one. */
	const char *names;
	const struct kt_remote_reg *rows;
	unsigned row_count;
};

/* False if there is no register of that number. */
bool kt_remote_find_reg(const struct kt_remote_machine *machine, uint64_t number,
			struct kt_remote_reg *reg);

#endif
