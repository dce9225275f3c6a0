/* Dumps to a virtio disk, but not over someone's data. */
#include <kt/abi/core.h>

#include "stub/drivers/virtio.h"

/* Many formats leave their first blocks empty: btrfs starts at 64 KiB, and UFS2 as late as 256. */
#define BLANK_SIZE (1 << 20)
/* After the ELF header, whose size depends on its class, and the note's two sizes. */
#define FIRST_NOTE_TYPE_AT(file) (((const uint8_t *)(file))[4] == 1 ? 60 : 72)

#define STARTS_WITH(bytes, text) (!__builtin_memcmp(bytes, text, sizeof(text) - 1))

static bool is_ours(const uint32_t *start)
{
	return STARTS_WITH(start, KT_DUMP_DISK_MARK) || STARTS_WITH(start, KT_FRAME_MAGIC) ||
	       (STARTS_WITH(start, "\177ELF") &&
		start[FIRST_NOTE_TYPE_AT(start) / 4] == KT_NOTE_PROGRESS);
}

static int check_contents(struct kt_virtio_disk *disk)
{
	const uint32_t *words = kt_virtio_scratch(disk);

	for (uint64_t at = 0, len; at < BLANK_SIZE && at < disk->capacity; at += len) {
		len = disk->capacity - at;
		len = len < KT_VIRTIO_SCRATCH_SIZE ? len : KT_VIRTIO_SCRATCH_SIZE;
		if (kt_virtio_transfer(disk, false, at, words, len))
			return KT_EIO;
		if (!at && is_ours(words))
			return 0;
		for (size_t i = 0; i < len / sizeof(*words); i++)
			if (words[i])
				return KT_EPERM;
	}
	return 0;
}

int kt_virtio_write(struct kt_virtio_disk *disk, uint64_t offset, const void *data, size_t len)
{
	if (disk->has_failed)
		return KT_EIO;
	if (!disk->is_usable) {
		int error = kt_virtio_start(disk);

		if (!error && !disk->may_overwrite)
			error = check_contents(disk);
		if (error)
			return error;
		/* After the self-test's empty write, another driver may yet use the disk. */
		disk->is_usable = len > 0;
	}
	if (offset > disk->capacity || len > disk->capacity - offset)
		return KT_EFULL;
	return kt_virtio_transfer(disk, true, offset, data, len);
}
