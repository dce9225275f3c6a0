/* A region of NOR or on-chip flash as the dump device. Wherever power is cut, the region then holds
 * no core, or a true beginning of the old or the new one. See docs/transports.md. */
#ifndef KT_FLASH_H
#define KT_FLASH_H

#include <kt/base.h>

KT_BEGIN_DECLS

#define KT_FLASH_WRITE_MAX 256

/* Name the members that you set. All of the region is libkt's, whatever it holds. */
struct kt_flash {
	uint32_t size;       /* a multiple of erase_size */
	uint32_t erase_size; /* a power of two, and no less than write_size */
	uint32_t write_size; /* a power of two, up to KT_FLASH_WRITE_MAX */
	bool keeps_first; /* Refuse a core while one is there, so a boot loop wears nothing out. */

	/* These poll, as a port's functions do, and return 0 or KT_EIO. Offsets are in the region.
	 * `erase` gets the start of a block. `program` gets one aligned unit of write_size bytes,
	 * from an address that is a multiple of 8, and gets each at most once between erases.
	 * `read` must not fault on a unit that was cut off half way. */
	int (*erase)(struct kt_flash *self, uint32_t offset);
	int (*program)(struct kt_flash *self, uint32_t offset, const void *unit);
	int (*read)(struct kt_flash *self, uint32_t offset, void *bytes, size_t len);

	/* libkt's own. */
	uint32_t start, erased, next_slot, stored, crc, found;
	bool is_plain, has_failed;
};

/* As kt_port_dump_write. It erases blocks as it comes to them, and reads back what it writes. Sizes
 * that break the rules above give KT_ENODEV. */
int kt_flash_write(struct kt_flash *flash, uint64_t offset, const void *data, size_t len);

/* For the next boot. Context: any in which the three functions may be called.
 *
 * Check the core that the region holds, and return its length, or 0 if there is none. */
size_t kt_flash_find(struct kt_flash *flash);
/* Copy part of the core that was found. All of it is a file that ktinspect opens.
 * Returns 0, KT_ERANGE or KT_EIO. */
int kt_flash_fetch(struct kt_flash *flash, size_t offset, void *buffer, size_t len);
/* Forget it, by erasing the first block. Returns 0 or KT_EIO. */
int kt_flash_clear(struct kt_flash *flash);

KT_END_DECLS

#endif
