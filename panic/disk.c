#include "panic/disk.h"
#include "panic/console.h"
#include "panic/frame.h"

void kt_disk_open(struct kt_disk *disk, void *buffer, size_t size, size_t count_at,
		  enum kt_disk_form form, uint32_t id)
{
	*disk = (struct kt_disk){
		.form = form,
		.id = id,
		.count_at = count_at,
		.spare_block = buffer,
		.buffer = (uint8_t *)buffer + KT_DUMP_BLOCK,
		.size = (size / KT_DUMP_BLOCK - 1) * KT_DUMP_BLOCK,
	};
}

static int write(struct kt_disk *disk, uint64_t offset, const void *data, size_t len)
{
	bool had_failed = disk->error && disk->device_failed;

	disk->device_failed = true; /* It stays so if the port faults. */

	int error = kt_port_dump_write(offset, data, len);

	disk->device_failed = had_failed || (error && error != KT_EFULL);
	return error;
}

/* ---- Plain */

static int store_count(struct kt_disk *disk)
{
	if (disk->stored == disk->counted)
		return 0;
	kt_store_le(disk->spare_block + disk->count_at, disk->stored, 8);

	int error = write(disk, 0, disk->spare_block, KT_DUMP_BLOCK);

	if (!error)
		disk->counted = disk->stored;
	return error;
}

static void flush_plain(struct kt_disk *disk, size_t len)
{
	if (!disk->stored)
		__builtin_memcpy(disk->spare_block, disk->buffer, KT_DUMP_BLOCK);
	for (size_t done = 0, step = len; done < len && !disk->error;) {
		int error = write(disk, disk->stored, disk->buffer + done, step);

		if (!error) {
			done += step;
			disk->stored += step;
		} else if (step > KT_DUMP_BLOCK) {
			step = KT_DUMP_BLOCK; /* Some of it may still fit. */
		} else {
			disk->error = error;
		}
	}
	store_count(disk); /* If this one fails, a later one makes up for it. */
}

/* ---- Framed */

/* Pass on the bytes, or with NULL zeros up to the end of a block or line. */
static void send(struct kt_disk *disk, const uint8_t *bytes, size_t len)
{
	size_t unit = disk->form == KT_DISK_CONSOLE ? KT_ARMOUR_RAW_SIZE : KT_DUMP_BLOCK;

	while ((bytes ? len-- : disk->waiting) && !disk->error) {
		disk->spare_block[disk->waiting++] = bytes ? *bytes++ : 0;
		if (disk->waiting < unit)
			continue;
		disk->waiting = 0;
		if (disk->form == KT_DISK_CONSOLE)
			kt_console_base64(KT_CORE_MARK, disk->spare_block);
		else
			disk->error = write(disk, disk->stored, disk->spare_block, unit);
		disk->stored += disk->error ? 0 : unit;
	}
}

static void send_frame(struct kt_disk *disk, uint64_t offset, const uint8_t *block)
{
	size_t len;
	const uint8_t *frame = kt_frame(disk->id, (uint32_t)(offset / KT_FRAME_BLOCK), block, &len);

	send(disk, frame, len);
}

static void flush(struct kt_disk *disk)
{
	size_t len = (size_t)(disk->len - disk->flushed);

	if (disk->form == KT_DISK_PLAIN) {
		flush_plain(disk, len);
	} else {
		if (!disk->flushed)
			kt_store_le(disk->buffer + disk->count_at, UINT64_MAX, 8);
		for (size_t done = 0; done < len && !disk->error; done += KT_FRAME_BLOCK)
			send_frame(disk, disk->flushed + done, disk->buffer + done);
	}
	disk->flushed = disk->len;
}

static void end_frames(struct kt_disk *disk, uint64_t len)
{
	send_frame(disk, len, NULL);
	send(disk, NULL, 0);
}

/* ---- The stream */

/* Append bytes from `data`, or else from kernel memory at *address, or else zeros. */
static void append(struct kt_disk *disk, const uint8_t *data, const uint64_t *address, uint64_t len)
{
	uint64_t done = 0;

	while (done < len && !disk->error) {
		size_t used = (size_t)(disk->len - disk->flushed), room = disk->size - used;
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

void kt_disk_distrust(struct kt_disk *disk, uint64_t len)
{
	if (disk->error)
		return;
	if (disk->form != KT_DISK_PLAIN)
		end_frames(disk, len);
	else if (disk->stored > len)
		disk->stored = len;
	disk->error = KT_EIO;
}

void kt_disk_close(struct kt_disk *disk)
{
	kt_disk_pad_to(disk, disk->len + (0 - disk->len) % KT_DUMP_BLOCK);
	if (!disk->error)
		flush(disk);
	if (disk->form != KT_DISK_PLAIN) {
		end_frames(disk, disk->len);
	} else {
		int error = store_count(disk);

		disk->error = disk->error ? disk->error : error;
	}
	if (disk->form != KT_DISK_CONSOLE)
		kt_port_dump_end(!disk->error);
}
