/* Everything is written once and in order, and counts only when a commit follows it. Erasing starts
 * with the journal, so no commit of an older core outlives the first write of a new one. */
#include <kt/abi/flash.h>
#include <kt/flash.h>
#include <kt/port.h>

#define SPARE_SLOTS 3 /* the header, and two commits that add no block */

static uint32_t slot_size(const struct kt_flash *flash)
{
	return flash->write_size < KT_FLASH_HEADER_SIZE ? KT_FLASH_HEADER_SIZE : flash->write_size;
}

static uint32_t journal_size(const struct kt_flash *flash)
{
	return (flash->size / KT_DUMP_BLOCK + SPARE_SLOTS) * slot_size(flash);
}

static bool is_power_of_two(uint32_t number)
{
	return number && !(number & (number - 1));
}

static bool is_sound(const struct kt_flash *flash)
{
	return flash->erase && flash->program && flash->read &&
	       is_power_of_two(flash->write_size) && flash->write_size <= KT_FLASH_WRITE_MAX &&
	       is_power_of_two(flash->erase_size) && flash->erase_size >= flash->write_size &&
	       !(flash->size & (flash->erase_size - 1)) && journal_size(flash) <= flash->size;
}

static void store_number(uint8_t *at, uint32_t number)
{
	for (int i = 0; i < 4; i++)
		at[i] = (uint8_t)(number >> 8 * i);
}

static bool erase_up_to(struct kt_flash *flash, uint32_t end)
{
	for (; flash->erased < end; flash->erased += flash->erase_size)
		if (flash->erase(flash, flash->erased))
			return false;
	return true;
}

/* A last unit is padded with zeros. Some parts are slow to switch between writing and reading, so
 * the check comes afterwards. */
static bool put(struct kt_flash *flash, uint32_t offset, const uint8_t *bytes, uint32_t len)
{
	_Alignas(8) uint8_t unit[KT_FLASH_WRITE_MAX];

	if (!erase_up_to(flash, offset + len))
		return false;
	for (uint32_t done = 0; done < len; done += flash->write_size) {
		for (uint32_t i = 0; i < flash->write_size; i++)
			unit[i] = done + i < len ? bytes[done + i] : 0;
		if (flash->program(flash, offset + done, unit))
			return false;
	}
	for (uint32_t done = 0, part; done < len; done += part) {
		part = len - done < sizeof(unit) ? len - done : sizeof(unit);
		if (flash->read(flash, offset + done, unit, part) ||
		    __builtin_memcmp(unit, bytes + done, part) != 0)
			return false;
	}
	return true;
}

/* No reader goes past a slot that has failed. */
static bool put_slot(struct kt_flash *flash, const uint8_t *bytes, uint32_t len)
{
	bool has_worked =
		flash->next_slot < flash->start && put(flash, flash->next_slot, bytes, len);

	flash->next_slot = has_worked ? flash->next_slot + slot_size(flash) : flash->start;
	return has_worked;
}

static bool begin(struct kt_flash *flash)
{
	uint8_t header[KT_FLASH_HEADER_SIZE] = KT_FLASH_MAGIC;

	flash->start = journal_size(flash);
	flash->erased = flash->stored = flash->crc = flash->found = 0;
	store_number(header + 8, slot_size(flash));
	store_number(header + 12, flash->start);
	flash->next_slot = erase_up_to(flash, flash->start) ? 0 : flash->start;
	return put_slot(flash, header, sizeof(header));
}

static int commit(struct kt_flash *flash, uint32_t trusted)
{
	uint8_t entry[KT_FLASH_COMMIT_SIZE];

	store_number(entry, flash->stored);
	store_number(entry + 4, trusted);
	store_number(entry + 8, kt_crc32(flash->crc, entry, 8));
	return trusted <= flash->stored && put_slot(flash, entry, sizeof(entry)) ? 0 : KT_EIO;
}

/* A plain core is committed when its writer rewrites the count in block 0, which is 0 the first
 * time. A compressed one has no count, and is committed after each write. */
int kt_flash_write(struct kt_flash *flash, uint64_t offset, const void *data, size_t len)
{
	const uint8_t *bytes = data;

	if (!is_sound(flash))
		return KT_ENODEV;

	uint32_t room = flash->size - journal_size(flash);

	if (offset > room || len > room - offset)
		return KT_EFULL;
	if (!len)
		return 0;
	if (!offset) {
		uint32_t count_at = kt_flash_count_at(bytes);

		if (count_at && kt_flash_number(bytes + count_at))
			return commit(flash, kt_flash_number(bytes + count_at));
		if (flash->keeps_first && kt_flash_find(flash))
			return KT_EPERM;
		flash->is_plain = count_at;
		flash->has_failed = !begin(flash);
	}
	/* After a failure nobody knows which units may still be programmed. */
	flash->has_failed = flash->has_failed || offset != flash->stored ||
			    !put(flash, flash->start + flash->stored, bytes, (uint32_t)len);
	if (flash->has_failed)
		return KT_EIO;
	flash->stored += (uint32_t)len;
	flash->crc = kt_crc32(flash->crc, bytes, len);
	return flash->is_plain ? 0 : commit(flash, flash->stored);
}

/* ---- The next boot */

static bool read_region(void *region, uint32_t offset, void *bytes, size_t len)
{
	struct kt_flash *flash = region;

	return !flash->read(flash, offset, bytes, len);
}

size_t kt_flash_find(struct kt_flash *flash)
{
	flash->found =
		is_sound(flash) ? kt_flash_scan(read_region, flash, flash->size, &flash->start) : 0;
	return flash->found;
}

int kt_flash_fetch(struct kt_flash *flash, size_t offset, void *buffer, size_t len)
{
	uint8_t head[5], count[4];

	if (!flash->found || offset > flash->found || len > flash->found - offset)
		return KT_ERANGE;
	if (flash->read(flash, flash->start, head, sizeof(head)) ||
	    flash->read(flash, flash->start + (uint32_t)offset, buffer, len))
		return KT_EIO;
	store_number(count, flash->found);
	for (size_t i = 0, at = kt_flash_count_at(head); at && i < sizeof(count); i++)
		if (at + i - offset < len)
			((uint8_t *)buffer)[at + i - offset] = count[i];
	return 0;
}

int kt_flash_clear(struct kt_flash *flash)
{
	flash->found = 0;
	return is_sound(flash) && !flash->erase(flash, 0) ? 0 : KT_EIO;
}
