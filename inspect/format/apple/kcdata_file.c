#include "inspect/format/apple/kcdata_file.h"

#include <string.h>

#include "inspect/format/apple/kdebug.h"
#include "inspect/io/stream.h"

#define LABELLED_U64 3
#define LABEL_SIZE 32
#define ZLIB 1
#define MAX_BUFFERS 4096
#define HEADER KT_KCDATA_HEADER_SIZE

static uint32_t first_type(struct kti_cursor bytes)
{
	return (uint32_t)kti_take(&bytes, 4);
}

bool kti_kcdata_begins(struct kti_cursor bytes)
{
	uint32_t type = (uint32_t)kti_take(&bytes, 4);

	/* Two of the numbers read as four letters, and the size of 0 tells them from a text. */
	return !kti_take(&bytes, 4) && !kti_take_bytes(&bytes, 8).bad &&
	       (type == KT_KCDATA_STACKSHOT || type == KT_KCDATA_DELTA ||
		type == KT_KCDATA_CORPSE || type == KTI_KCDATA_REASON ||
		type == KTI_KCDATA_BACKTRACE || type == KTI_KCDATA_SELF_TESTS ||
		type == KTI_KCDATA_COMPRESSED);
}

static bool find_beginning(struct kti_cursor *bytes)
{
	bytes->big_endian = false;
	if (first_type(*bytes) == KTI_KDEBUG_STACKSHOT)
		kti_take_bytes(bytes, KTI_KDEBUG_CHUNK_HEADER_SIZE);
	bytes->big_endian = !kti_kcdata_begins(*bytes);
	return kti_kcdata_begins(*bytes);
}

bool kti_kcdata_is_file(struct kti_cursor bytes)
{
	return find_beginning(&bytes);
}

static struct kti_cursor take_plain(struct kti_cursor *file)
{
	struct kti_cursor buffer = *file;

	for (struct kti_kcdata_item item; kti_kcdata_take(file, &item);)
		continue;
	buffer.left -= file->left;
	return buffer;
}

/* The stream may stop short of its last item's padding. */
static size_t missing_padding(struct kti_cursor items)
{
	size_t size = items.left;

	for (struct kti_kcdata_item item; items.left && kti_kcdata_take(&items, &item);)
		continue;
	return items.bad ? -size % HEADER : 0;
}

/* The stream has no begin or end item. It is given no end unless it is whole. */
static struct kti_cursor enclose(struct kti_cursor begin, struct kti_cursor items, bool is_whole,
				 struct kti_arena *arena)
{
	size_t size = HEADER + items.left + (is_whole ? missing_padding(items) : 0);
	uint8_t *bytes = kti_arena_alloc(arena, size + HEADER, 1);

	memcpy(bytes, begin.at, HEADER);
	memcpy(bytes + HEADER, items.at, items.left);
	for (size_t i = 0; i < 4; i++)
		bytes[size + (begin.big_endian ? 3 - i : i)] = (uint8_t)(KT_KCDATA_END >> 8 * i);
	return take_plain(&(struct kti_cursor){ bytes, size + (is_whole ? HEADER : 0),
						begin.big_endian, false });
}

static struct kti_error *take_compressed(struct kti_cursor *file, size_t *room,
					 struct kti_arena *arena, kti_kcdata_buffers *buffers)
{
	uint64_t method = 0, size = 0;
	struct kti_kcdata_item item;
	struct kti_cursor items;

	kti_kcdata_take(file, &item);
	while (first_type(*file) == LABELLED_U64 && kti_kcdata_take(file, &item)) {
		struct kti_cursor label = kti_take_bytes(&item.payload, LABEL_SIZE);
		const char *name = kti_take_string(&label);

		if (!strcmp(name, "kcd_c_type"))
			method = kti_take(&item.payload, 8);
		if (!strcmp(name, "kcd_c_totalin"))
			size = kti_take(&item.payload, 8);
	}
	if (!kti_kcdata_begins(*file))
		return kti_error(KTI_ECORRUPT,
				 "the header of the compressed kcdata is cut short or corrupt");
	if (method != ZLIB)
		return kti_error(KTI_EFAILED,
				 "the kcdata is compressed by method %" PRIu64
				 ", and only zlib is known",
				 method);

	struct kti_cursor begin = kti_take_bytes(file, HEADER);
	struct kti_error *err = kti_unpack(file, *room, arena, &items);

	if (!err && items.left != size)
		err = kti_error(KTI_ECORRUPT,
				"the kcdata unpacks to %zu bytes, and its header says %" PRIu64,
				items.left, size);
	*room -= items.left;
	*KTI_PUSH(arena, buffers) = enclose(begin, items, !err, arena);
	if (first_type(*file) == KT_KCDATA_END)
		kti_take_bytes(file, HEADER);
	return err;
}

/* A buffer is often saved with the unused rest of its memory. An exit reason begins with a zero. */
static void skip_zeros(struct kti_cursor *file)
{
	size_t zeros = 0;

	while (zeros < file->left && !file->at[zeros])
		zeros++;
	kti_take_bytes(file, zeros - (zeros && kti_kcdata_begins(kti_cursor_slice(*file, zeros - 1,
										  HEADER))));
}

struct kti_error *kti_kcdata_split(struct kti_cursor file, struct kti_arena *arena,
				   kti_kcdata_buffers *buffers)
{
	size_t room = KTI_KCDATA_MAX_SIZE;

	if (!kti_kcdata_is_file(file))
		return kti_error(KTI_EFAILED, "this is not kcdata");
	while (find_beginning(&file)) {
		if (buffers->count == MAX_BUFFERS)
			return kti_error(KTI_ETRUNCATED, "only the first %d buffers are read",
					 MAX_BUFFERS);
		if (first_type(file) == KTI_KCDATA_COMPRESSED)
			KTI_TRY(take_compressed(&file, &room, arena, buffers));
		else
			*KTI_PUSH(arena, buffers) = take_plain(&file);
		skip_zeros(&file);
	}
	return NULL;
}
