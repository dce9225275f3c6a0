#include "panic/disk.h"

#define COUNT_EVERY ((uint64_t)4 << 20)

void kt_disk_open(struct kt_disk *disk, void *buffer, size_t size, size_t count_at)
{
	*disk = (struct kt_disk){
		.count_at = count_at,
		.first_block = buffer,
		.buffer = (uint8_t *)buffer + KT_DUMP_BLOCK,
		.size = (size / KT_DUMP_BLOCK - 1) * KT_DUMP_BLOCK,
	};
}

static void store_count(struct kt_disk *disk)
{
	kt_store_le(disk->first_block + disk->count_at, disk->stored, 8);

	int error = kt_port_dump_write(0, disk->first_block, KT_DUMP_BLOCK);

	disk->counted = disk->stored;
	if (!disk->error)
		disk->error = error;
}

static void flush(struct kt_disk *disk)
{
	size_t len = (size_t)(disk->len - disk->stored), step = len;

	if (!disk->stored)
		__builtin_memcpy(disk->first_block, disk->buffer, KT_DUMP_BLOCK);
	for (size_t done = 0; done < len && !disk->error;) {
		int error = kt_port_dump_write(disk->stored, disk->buffer + done, step);

		if (!error) {
			done += step;
			disk->stored += step;
		} else if (step > KT_DUMP_BLOCK) {
			step = KT_DUMP_BLOCK; /* Some of it may still fit. */
		} else {
			disk->error = error;
		}
	}
	if (disk->stored && (!disk->counted || disk->stored - disk->counted >= COUNT_EVERY))
		store_count(disk);
}

/* Append bytes from `data`, or else from kernel memory at *address, or else zeros. */
static void append(struct kt_disk *disk, const uint8_t *data, const uint64_t *address, uint64_t len)
{
	uint64_t done = 0;

	while (done < len && !disk->error) {
		size_t used = (size_t)(disk->len - disk->stored), room = disk->size - used;
		size_t step = len - done < room ? (size_t)(len - done) : room;
		uint8_t *to = disk->buffer + used;

		if (data)
			__builtin_memcpy(to, data + done, step);
		else if (!address)
			__builtin_memset(to, 0, step);
		else if (kt_port_read(to, *address + done, step) != step)
			disk->error = KT_EIO;
		done += step;
		disk->len += step;
		if (step == room && !disk->error)
			flush(disk);
	}
	disk->len += len - done;
}

void kt_disk_write(void *sink, const void *bytes, size_t len)
{
	append(sink, bytes, NULL, len);
}

void kt_disk_pad_to(struct kt_disk *disk, uint64_t len)
{
	if (len > disk->len)
		append(disk, NULL, NULL, len - disk->len);
}

void kt_disk_copy(struct kt_disk *disk, uint64_t address, uint64_t len)
{
	append(disk, NULL, &address, len);
}

int kt_disk_close(struct kt_disk *disk)
{
	kt_disk_pad_to(disk, disk->len + (0 - disk->len) % KT_DUMP_BLOCK);
	if (!disk->error)
		flush(disk);
	if (disk->stored != disk->counted)
		store_count(disk);
	return disk->error;
}
