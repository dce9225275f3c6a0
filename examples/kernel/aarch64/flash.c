/* The start of the board's second bank of flash: two 16-bit chips with Intel's commands. */
#include "transports.h"
#include "virt.h"

#define BANK 0x04000000
#define WORD(offset) DEVICE(uint32_t, BANK + (uintptr_t)(offset))
#define TO_BOTH(value) ((value)*0x10001U)
#define UNIT 256

/* clang-format off */
enum {
	ERASE = 0x20, CLEAR_STATUS = 0x50, LOCKING = 0x60, CONFIRM = 0xd0,
	WRITE_BUFFER = 0xe8, READ_ARRAY = 0xff,

	READY = 0x80, ERRORS = 0x3a,
};
/* clang-format on */

static int await(uint32_t offset)
{
	for (uint64_t start = board_time_ns(); board_time_ns() - start < 5000000000;)
		if ((WORD(offset) & TO_BOTH(READY)) == TO_BOTH(READY))
			return WORD(offset) & TO_BOTH(ERRORS) ? KT_EIO : 0;
	return KT_EIO;
}

static int erase(struct kt_flash *self, uint32_t offset)
{
	(void)self;
	WORD(offset) = TO_BOTH(CLEAR_STATUS);
	WORD(offset) = TO_BOTH(LOCKING);
	WORD(offset) = TO_BOTH(CONFIRM);
	WORD(offset) = TO_BOTH(ERASE);
	WORD(offset) = TO_BOTH(CONFIRM);
	return await(offset);
}

static int program(struct kt_flash *self, uint32_t offset, const void *unit)
{
	(void)self;
	WORD(offset) = TO_BOTH(WRITE_BUFFER);
	if (await(offset))
		return KT_EIO;
	WORD(offset) = TO_BOTH(UNIT / 4 - 1);
	for (uint32_t i = 0; i < UNIT / 4; i++)
		WORD(offset + 4 * i) = ((const uint32_t *)unit)[i];
	WORD(offset) = TO_BOTH(CONFIRM);
	return await(offset);
}

static int read(struct kt_flash *self, uint32_t offset, void *bytes, size_t len)
{
	(void)self;
	WORD(0) = TO_BOTH(READ_ARRAY);
	for (size_t i = 0; i < len; i++)
		((uint8_t *)bytes)[i] = DEVICE(uint8_t, BANK + offset + i);
	return 0;
}

struct kt_flash *board_flash(void)
{
	static struct kt_flash flash = { .size = 8 << 20,
					 .erase_size = 256 << 10,
					 .write_size = UNIT,
					 .erase = erase,
					 .program = program,
					 .read = read };

	return &flash;
}
