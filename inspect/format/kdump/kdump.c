#include "inspect/format/kdump/kdump.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/format/kdump/bitmap.h"
#include "inspect/io/ahead.h"

/* The layout is that of a 64-bit machine, in its byte order. */
#define MAGIC "KDUMP   "
#define HEADER_SIZE 464
#define SUB_HEADER_SIZE 104
#define UTS_FIELD_SIZE 65
#define DESCRIPTOR_SIZE 24
#define MIN_BLOCK_SIZE 4096
#define MAX_BLOCK_SIZE 262144
#define INCOMPLETE 0x8
#define ANY_CODEC 0x27
#define SECTOR 512

#define SMALL_BITMAP ((uint64_t)1 << 20) /* bytes, which are always counted from the start */
#define FEW_PAGES 4096                   /* are more than a first answer reads */
#define CACHE_SIZE ((size_t)8 << 20)
#define CACHE_WAYS 4
#define MAX_NOTES_SIZE ((uint64_t)64 << 20)
#define EXCLUDES_USER_PAGES 8 /* in the dump level */

struct header {
	uint8_t bytes[HEADER_SIZE];
	char nodename[UTS_FIELD_SIZE + 1], machine[UTS_FIELD_SIZE + 1];
	uint64_t version, status, block_size, dump_level;
	uint64_t bitmaps, bitmap_size; /* the second follows the first, and descriptors follow it */
	uint64_t notes, notes_size;
	bool big_endian, is_split;
	uint64_t first_page, end_page; /* of this file */
	uint64_t pages;                /* of the machine */
};

struct part {
	uint64_t first_page;
	const struct kti_pieces *stream;
	struct header header;
	struct kti_bitmaps bitmaps;
	uint64_t data; /* of the page of zeros, which the others follow */
};

struct slot {
	uint64_t page; /* the PFN plus one */
	uint64_t used;
	uint8_t *bytes; /* NULL until it is first used */
};

struct kdump {
	struct kti_memory memory;
	KTI_VECTOR(struct part) parts;
	uint64_t block_size, pages;
	uint8_t *packed; /* for a page that a flattened dump has in two pieces, and a sector each
			    side */
	struct slot *cache;
	uint8_t *spare; /* for the slots that have no bytes yet */
	size_t sets;
	uint64_t clock, loads;
	struct kti_ahead *ahead; /* NULL until a page is expected */
};

struct descriptor {
	uint64_t offset, size, flags;
};

static const uint8_t zeros[SECTOR];
static const uint8_t codec_flags[] = {
	[KTI_ZLIB] = 0x1, [KTI_LZO] = 0x2, [KTI_SNAPPY] = 0x4, [KTI_ZSTD] = 0x20
};

static struct kti_error *cut_in_header(void)
{
	return kti_error(KTI_ETRUNCATED,
			 "truncated: the kdump-compressed dump is cut short inside its header");
}

static struct kti_error *read_sub_header(const struct kti_pieces *stream, struct header *header)
{
	uint8_t bytes[SUB_HEADER_SIZE];
	struct kti_cursor sub = { .at = bytes,
				  .left = kti_pieces_copy(stream, header->block_size, bytes,
							  sizeof(bytes)),
				  .big_endian = header->big_endian };

	kti_take(&sub, 8); /* phys_base, which QEMU gets wrong */
	header->dump_level = kti_take(&sub, 4);
	header->is_split = kti_take(&sub, 4);
	header->first_page = kti_take(&sub, 8);
	header->end_page = kti_take(&sub, 8);
	kti_take_bytes(&sub, 16); /* VMCOREINFO, which is among the notes too */
	header->notes = kti_take(&sub, 8);
	header->notes_size = kti_take(&sub, 8);
	if (header->version >= 6) {
		kti_take_bytes(&sub, 16); /* what was erased */
		header->first_page = kti_take(&sub, 8);
		header->end_page = kti_take(&sub, 8);
		header->pages = kti_take(&sub, 8);
	}
	header->pages = KTI_MIN(header->pages, 8 * header->bitmap_size);
	header->first_page = header->is_split ? KTI_MIN(header->first_page, header->pages) : 0;
	header->end_page =
		header->is_split ? KTI_MIN(header->end_page, header->pages) : header->pages;
	return sub.bad ? cut_in_header() : NULL;
}

static struct kti_error *read_header(const struct kti_pieces *stream, struct header *header)
{
	*header = (struct header){ 0 };

	struct kti_cursor rest = { .at = header->bytes,
				   .left = kti_pieces_copy(stream, 0, header->bytes, HEADER_SIZE) };

	if (rest.left < HEADER_SIZE)
		return cut_in_header();
	kti_take_bytes(&rest, strlen(MAGIC));
	/* The version is a small number, so its first byte tells the byte order. */
	header->big_endian = rest.big_endian = !*rest.at;
	header->version = kti_take(&rest, 4);
	kti_take_bytes(&rest, UTS_FIELD_SIZE); /* the system's name */
	memcpy(header->nodename, kti_take_bytes(&rest, UTS_FIELD_SIZE).at, UTS_FIELD_SIZE);
	kti_take_bytes(&rest, (uint64_t)2 * UTS_FIELD_SIZE); /* its release and version */
	memcpy(header->machine, kti_take_bytes(&rest, UTS_FIELD_SIZE).at, UTS_FIELD_SIZE);
	kti_take_bytes(&rest, UTS_FIELD_SIZE + 6 + 16); /* the domain, padding and the time */
	header->status = kti_take(&rest, 4);
	header->block_size = kti_take(&rest, 4);
	header->bitmaps = (1 + kti_take(&rest, 4)) * header->block_size;
	header->bitmap_size = kti_take(&rest, 4) * header->block_size / 2;
	header->pages = kti_take(&rest, 4);
	if (header->version < 4 || header->version > UINT8_MAX ||
	    header->block_size < MIN_BLOCK_SIZE || header->block_size > MAX_BLOCK_SIZE ||
	    header->block_size & (header->block_size - 1))
		return kti_error(
			KTI_ECORRUPT,
			"the header of the kdump-compressed dump is corrupt, or is not that "
			"of a 64-bit machine");
	return read_sub_header(stream, header);
}

static uint64_t descriptors_of(const struct part *part)
{
	return part->header.bitmaps + 2 * part->header.bitmap_size;
}

/* A descriptor that was never written is missing, or is zeros. */
static bool read_descriptor(const struct part *part, uint64_t index, struct descriptor *descriptor)
{
	uint8_t bytes[DESCRIPTOR_SIZE];
	struct kti_cursor raw = { .at = bytes,
				  .left = kti_pieces_copy(part->stream,
							  descriptors_of(part) +
								  index * DESCRIPTOR_SIZE,
							  bytes, sizeof(bytes)),
				  .big_endian = part->header.big_endian };

	descriptor->offset = kti_take(&raw, 8);
	descriptor->size = kti_take(&raw, 4);
	descriptor->flags = kti_take(&raw, 4);
	return !raw.bad && descriptor->offset;
}

static struct kti_error *lacks(enum kti_code code, uint64_t address, const char *why)
{
	return kti_error(code, "physical address 0x%" PRIx64 " %s", address, why);
}

static struct kti_error *cut_off(uint64_t address)
{
	return lacks(KTI_ETRUNCATED, address, "is in the part of the dump that was cut off");
}

static struct kti_error *find_page(struct kdump *dump, uint64_t address, struct part **part,
				   struct descriptor *descriptor)
{
	uint64_t page = address / dump->block_size;
	size_t count = KTI_COUNT_UP_TO(&dump->parts, page);
	uint64_t rank;

	if (page >= dump->pages)
		return lacks(KTI_EABSENT, address, "is not in the dump");
	if (!count || page >= dump->parts.items[count - 1].header.end_page)
		return lacks(KTI_ETRUNCATED, address,
			     "is in a file of the split dump that is not at hand");
	*part = &dump->parts.items[count - 1];

	struct kti_bitmaps *bitmaps = &(*part)->bitmaps;

	if (kti_bitmaps_kept(bitmaps, page)) {
		if (!kti_bitmaps_rank(bitmaps, page, &rank))
			return kti_error(KTI_EINTERRUPTED, "interrupted");
		return read_descriptor(*part, rank, descriptor) ? NULL : cut_off(address);
	}
	/* QEMU leaves the end of its bitmaps unwritten. */
	if (page >= bitmaps->end_page && (*part)->stream->size < descriptors_of(*part))
		return cut_off(address);
	return lacks(KTI_EABSENT, address,
		     kti_bitmaps_had(bitmaps, page) ? "was excluded from the dump"
						    : "is not in the dump");
}

static uint64_t end_of_hole(struct kti_memory *memory, uint64_t address, uint64_t last)
{
	struct kdump *dump = KTI_CONTAINER(memory, struct kdump, memory);
	uint64_t page = address / dump->block_size, end = last / dump->block_size + 1;
	size_t count = KTI_COUNT_UP_TO(&dump->parts, page);
	const struct part *part = count ? &dump->parts.items[count - 1] : NULL;

	if (page >= dump->pages)
		return last;
	end = KTI_MIN(end, count < dump->parts.count ? dump->parts.items[count].first_page
						     : dump->pages);
	if (part && page < part->header.end_page)
		end = kti_bitmaps_skip(&part->bitmaps, page, end);
	return KTI_MAX(end, page + 1) * dump->block_size - 1;
}

/* A page with a sector's worth of zeros would have been compressed, so such a run is where the file
 * lost its data. Pages of nothing but zeros share the first, which is exempt. */
static bool is_wiped(struct kdump *dump, const struct part *part, const struct descriptor *where)
{
	if (!(part->header.status & ANY_CODEC) || where->offset <= part->data)
		return false;

	uint64_t before = where->offset < part->data + dump->block_size + SECTOR ? 0 : SECTOR - 1;
	size_t len = kti_pieces_copy(part->stream, where->offset - before, dump->packed,
				     before + KTI_MIN(where->size, dump->block_size) + SECTOR - 1);

	return memmem(dump->packed, len, zeros, SECTOR);
}

/* A page as it is stored. The bytes last until the next call. */
static struct kti_error *find_packed(struct kdump *dump, uint64_t address, uint64_t *flags,
				     struct kti_cursor *packed)
{
	struct descriptor where = { 0 };
	struct part *part = dump->parts.items;

	KTI_TRY(find_page(dump, address, &part, &where));
	if (where.size > dump->block_size)
		return lacks(KTI_ECORRUPT, address, "has a corrupt descriptor in the dump");
	/* zlib has a checksum. */
	if (where.flags != codec_flags[KTI_ZLIB] && is_wiped(dump, part, &where))
		return lacks(KTI_ECORRUPT, address,
			     "is where the dump is damaged, and has only zeros");
	*flags = where.flags;
	*packed = kti_pieces_run(part->stream, where.offset, where.size);
	if (packed->left < where.size)
		*packed = (struct kti_cursor){ .at = dump->packed,
					       .left = kti_pieces_copy(part->stream, where.offset,
								       dump->packed, where.size) };
	return packed->left < where.size ? cut_off(address) : NULL;
}

/* A first answer takes a few pages from all over the file, and a longer job most of them. */
static void count_load(struct kdump *dump)
{
	if (++dump->loads != FEW_PAGES)
		return;
	KTI_EACH(part, &dump->parts)
		kti_pieces_read_around(part->stream, part->bitmaps.reads_around = true);
}

static struct kti_error *load_page(struct kdump *dump, uint64_t address, uint8_t *out)
{
	struct kti_cursor packed = { 0 };
	uint64_t flags = 0;

	count_load(dump);
	if (kti_ahead_take(dump->ahead, address / dump->block_size, out))
		return NULL;
	KTI_TRY(find_packed(dump, address, &flags, &packed));
	if (!flags && packed.left == dump->block_size) {
		memcpy(out, packed.at, packed.left);
		return NULL;
	}
	for (size_t codec = 0; codec < KTI_COUNT(codec_flags); codec++)
		if (flags == codec_flags[codec] &&
		    kti_decompress(codec, packed, out, dump->block_size))
			return NULL;
	return lacks(KTI_ECORRUPT, address, "is in a page of the dump that does not decompress");
}

/* The slot that has the page, or else the one to replace. */
static struct slot *slot_for(const struct kdump *dump, uint64_t page)
{
	struct slot *set = dump->cache + page % dump->sets * CACHE_WAYS, *slot = set;

	for (size_t way = 1; way < CACHE_WAYS && slot->page != page + 1; way++)
		if (set[way].page == page + 1 || set[way].used < slot->used)
			slot = &set[way];
	return slot;
}

static void expect_page(struct kdump *dump, uint64_t page)
{
	struct kti_cursor packed = { 0 };
	uint64_t flags = 0;

	if (slot_for(dump, page)->page == page + 1 ||
	    !kti_succeeded(find_packed(dump, page * dump->block_size, &flags, &packed)))
		return;
	if (!dump->ahead)
		dump->ahead = kti_ahead_open(dump->block_size);
	for (size_t codec = 0; codec < KTI_COUNT(codec_flags); codec++)
		if (flags == codec_flags[codec])
			kti_ahead_offer(dump->ahead, page, codec, packed);
}

static void expect(struct kti_memory *memory, struct kti_span span)
{
	struct kdump *dump = KTI_CONTAINER(memory, struct kdump, memory);
	uint64_t offset = span.start % dump->block_size;

	for (uint64_t i = 0; i * dump->block_size < offset + span.size; i++)
		expect_page(dump, span.start / dump->block_size + i);
}

static void close_dump(struct kti_memory *memory)
{
	struct kdump *dump = KTI_CONTAINER(memory, struct kdump, memory);

	kti_ahead_close(dump->ahead);
	dump->ahead = NULL;
}

static struct kti_error *read_page(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kdump *dump = KTI_CONTAINER(memory, struct kdump, memory);
	uint64_t page = address / dump->block_size, offset = address % dump->block_size;
	struct slot *slot = slot_for(dump, page);

	if (slot->page != page + 1) {
		slot->page = 0;
		if (!slot->bytes)
			slot->bytes = (dump->spare += dump->block_size) - dump->block_size;
		KTI_TRY(load_page(dump, address, slot->bytes));
		slot->page = page + 1;
	}
	slot->used = ++dump->clock;
	*len = KTI_MIN(*len, dump->block_size - offset);
	memcpy(buffer, slot->bytes + offset, *len);
	return NULL;
}

/* The shared page of zeros comes just before the first page that has data. In a split dump it need
 * not directly follow the descriptors. */
static uint64_t find_zero_page(const struct part *part)
{
	struct descriptor first;
	uint8_t bytes[SECTOR];

	if (!read_descriptor(part, 0, &first))
		return descriptors_of(part);
	if (!first.flags && kti_pieces_copy(part->stream, first.offset, bytes, SECTOR) == SECTOR &&
	    !memcmp(bytes, zeros, SECTOR))
		return first.offset;
	return first.offset - KTI_MIN(first.offset, part->header.block_size);
}

/* Pages are written in order, except that all pages of zeros share the first. */
static bool find_last(const struct part *part, uint64_t count, struct descriptor *last)
{
	*last = (struct descriptor){ .offset = part->data };
	while (count && last->offset == part->data)
		if (!read_descriptor(part, --count, last))
			return false;
	return last->offset + last->size <= part->stream->size;
}

/* The descriptors end where the pages start, which tells how many pages were kept without reading
 * the bitmap. That is trusted only if the last of those pages ends the file. */
static void infer_total(struct part *part)
{
	uint64_t size = part->data - descriptors_of(part), total = size / DESCRIPTOR_SIZE;
	struct descriptor last;

	if (part->header.bitmap_size > SMALL_BITMAP && !part->header.is_split &&
	    !(part->header.status & INCOMPLETE) && part->data > descriptors_of(part) &&
	    size % DESCRIPTOR_SIZE == 0 && find_last(part, total, &last) &&
	    last.offset + last.size == part->stream->size)
		kti_bitmaps_set_total(&part->bitmaps, total);
}

static bool ends_in_zeros(struct kdump *dump, const struct part *part, struct descriptor last)
{
	uint64_t end = last.offset + last.size;

	/* The last page can be smaller than a sector, and padding can follow it. */
	return end > part->data + dump->block_size + (uint64_t)2 * SECTOR &&
	       is_wiped(dump, part, &(struct descriptor){ .offset = end - SECTOR, .size = 1 });
}

static void add_part(struct kdump *dump, struct kti_arena *arena, const struct kti_pieces *stream,
		     const struct header *header)
{
	struct part part = {
		.first_page = header->first_page,
		.stream = stream,
		.header = *header,
	};

	if (header->is_split && header->end_page <= header->first_page)
		return;
	kti_pieces_read_around(stream, false);
	kti_bitmaps_open(&part.bitmaps, arena, stream, header->bitmaps, header->bitmap_size,
			 header->first_page, header->end_page);
	part.data = find_zero_page(&part);
	infer_total(&part);
	*KTI_PUSH(arena, &dump->parts) = part;
}

static const char *find_damage(struct kdump *dump, struct kti_arena *arena)
{
	struct descriptor last;
	uint64_t covered = 0, total;

	KTI_EACH(part, &dump->parts) {
		if (part->header.status & INCOMPLETE)
			return "truncated: the dump is cut short; makedumpfile marked it as incomplete";
		if (part->stream->is_cut)
			return "truncated: the flattened dump is cut short";
		if (!kti_bitmaps_rank(&part->bitmaps, part->header.end_page, &total))
			return NULL;
		if (!find_last(part, total, &last))
			return kti_arena_format(
				arena, "truncated: the dump is cut short at %" PRIu64 " bytes",
				part->stream->size);
		if (ends_in_zeros(dump, part, last))
			return "damaged: the end of the dump is zeros, as if it never reached the disk";
		if (part->first_page <= covered)
			covered = KTI_MAX(covered, part->header.end_page);
	}
	if (covered == dump->pages)
		return NULL;
	return kti_arena_format(arena,
				"truncated: the dump was split, and the file with physical address "
				"0x%" PRIx64
				" is not at hand; name it too, or put it beside this one",
				covered * dump->block_size);
}

/* QEMU leaves some machines unnamed, but the size of a CPU's registers gives them away. */
static struct kti_error *find_arch(struct kti_core *core, const struct header *header)
{
	const struct kti_note *note = kti_core_note(core, "CORE", NT_PRSTATUS, NULL);
	bool is_named = *header->machine && strcmp(header->machine, "Unknown") != 0;
	size_t size = note ? note->payload.left : 0;

	core->arch = is_named ? kti_arch_named(header->machine)
			      : kti_arch_of_prstatus(size, header->big_endian);
	if (!core->arch || core->arch->big_endian != header->big_endian)
		core->arch =
			kti_core_claimed_by(core, kti_arch_of_prstatus(size, !header->big_endian));
	if (!core->arch && !is_named && core->truncation)
		return kti_error(KTI_ETRUNCATED, "%s", core->truncation);
	return kti_arch_require(core->arch, "the dump is of %smachine \"%s\"",
				header->big_endian ? "big-endian " : "", header->machine);
}

static void make_cache(struct kdump *dump, struct kti_arena *arena)
{
	size_t slots = KTI_MAX(CACHE_SIZE / dump->block_size, 128);

	dump->cache = kti_arena_alloc(arena, slots, sizeof(struct slot));
	dump->sets = slots / CACHE_WAYS;
	dump->packed = kti_arena_alloc(arena, 2, dump->block_size);
	dump->spare = kti_arena_alloc(arena, slots, dump->block_size);
}

/* The files of one dump have the same header, with its time and host, but for their status. */
static bool are_parts(const struct kti_pieces *one, const struct kti_pieces *other)
{
	const size_t status_at = 424;
	struct header ours, theirs;

	return kti_succeeded(read_header(one, &ours)) && ours.is_split &&
	       kti_succeeded(read_header(other, &theirs)) && theirs.is_split &&
	       !memcmp(ours.bytes, theirs.bytes, status_at) &&
	       ours.block_size == theirs.block_size && ours.pages == theirs.pages &&
	       ours.dump_level == theirs.dump_level;
}

static struct kti_error *open_dump(struct kti_core *core, struct kti_arena *arena,
				   const struct kti_pieces *streams, size_t count)
{
	struct kdump *dump = KTI_NEW(arena, struct kdump);
	const struct kti_pieces *stream = streams;
	struct header header, other;

	KTI_TRY(read_header(stream, &header));
	*dump = (struct kdump){ .memory = { read_page, .expect = expect, .close = close_dump,
					    .end_of_hole = end_of_hole },
				.block_size = header.block_size,
				.pages = header.pages };
	add_part(dump, arena, stream, &header);
	for (size_t i = 1; i < count; i++)
		if (kti_succeeded(read_header(&streams[i], &other)))
			add_part(dump, arena, &streams[i], &other);
	KTI_SORT(&dump->parts, kti_compare_keys);
	make_cache(dump, arena);
	*core = (struct kti_core){
		.format = header.is_split        ? "split kdump"
			  : stream->is_flattened ? "flattened kdump"
						 : "kdump",
		.hostname =
			*header.nodename ? kti_arena_format(arena, "%s", header.nodename) : NULL,
		.physical = &dump->memory,
		.truncation = find_damage(dump, arena),
		.is_filtered = header.dump_level > 1,
		.lacks_user_pages = header.dump_level & EXCLUDES_USER_PAGES,
	};
	KTI_TRY(kti_check_interrupt());
	KTI_EACH(part, &dump->parts)
		*KTI_PUSH(arena, &core->ranges) = (struct kti_span){
			part->first_page * dump->block_size,
			(KTI_MAX(part->bitmaps.end_page, part->first_page) - part->first_page) *
				dump->block_size
		};

	struct kti_cursor notes = kti_pieces_bytes(
		stream, header.notes, KTI_MIN(header.notes_size, MAX_NOTES_SIZE), arena);

	notes.big_endian = header.big_endian;
	for (struct kti_note note; kti_take_note(&notes, &note);)
		*KTI_PUSH(arena, &core->notes) = note;
	return find_arch(core, &header);
}

static bool recognises(struct kti_cursor head)
{
	return head.left >= strlen(MAGIC) && !memcmp(head.at, MAGIC, strlen(MAGIC));
}

const struct kti_container kti_kdump = { recognises, open_dump, are_parts };
