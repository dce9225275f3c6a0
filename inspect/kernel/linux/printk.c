/* The log. VMCOREINFO describes it in full, so it needs neither symbols nor types. Since 5.10 it is
 * a ring of descriptors beside a ring of text, and before that it was one ring of records. */
#include <string.h>

#include "inspect/kernel/linux/linux.h"

#define MAX_RING_BITS 31
#define WORD_SIZE 8
#define ID_BITS 62 /* of a descriptor's state_var. The other two are its state. */
#define ID_MASK (((uint64_t)1 << ID_BITS) - 1)

enum {
	STATE_COMMITTED = 1,
	STATE_FINALIZED = 2,
};

struct reader {
	struct kti_program *program;
	struct kti_cursor info;
	struct kti_arena *arena;
	kti_lines *lines;
	bool gap;
};

struct ring {
	uint64_t descriptors, infos, count;
	uint64_t data, data_size;
	uint64_t descriptor_size, state, begin, next;
	uint64_t info_size, seq, time, text_len;
};

static uint64_t offset_of(const struct reader *reader, const char *member, struct kti_error **err)
{
	return kti_vmcoreinfo_layout(reader->info, "OFFSET", member, err);
}

static uint64_t read_member(const struct reader *reader, uint64_t address, const char *member,
			    size_t size, struct kti_error **err)
{
	return kti_read_at(reader->program, address + offset_of(reader, member, err), size, err);
}

static uint64_t read_variable(const struct reader *reader, const char *name, size_t size,
			      struct kti_error **err)
{
	return kti_read_at(reader->program, kti_vmcoreinfo_symbol(reader->info, name, err), size,
			   err);
}

/* In both forms, the last length is followed by a byte for the facility and then one with five
 * flags and the level. VMCOREINFO has no way to describe bit-fields. */
static struct kti_line read_heading(const struct reader *reader, uint64_t time, uint64_t last_len,
				    struct kti_error **err)
{
	return (struct kti_line){
		.time_ns = (int64_t)kti_read_at(reader->program, time, 8, err),
		.from_user = kti_read_at(reader->program, last_len + 2, 1, err),
		.level = (unsigned)kti_read_at(reader->program, last_len + 3, 1, err) >> 5,
		.cpu = KTI_UNKNOWN,
	};
}

/* A NULL text is one that was lost. */
static void add_lines(struct reader *reader, struct kti_line line, const char *text)
{
	line.after_gap |= reader->gap;
	reader->gap = !text;
	for (; text; line.after_gap = false) {
		size_t len = strcspn(text, "\n");

		line.text = text[len] ? kti_arena_text(reader->arena, text, len) : text;
		*KTI_PUSH(reader->arena, reader->lines) = line;
		text = text[len] ? text + len + 1 : NULL;
	}
}

/* A block starts with its descriptor's id. One that would run off the end starts again at 0. */
static const char *read_text(const struct reader *reader, const struct ring *ring,
			     uint64_t descriptor, uint64_t id, uint64_t len, struct kti_error **err)
{
	struct kti_program *program = reader->program;
	uint64_t begin = kti_read_at(program, descriptor + ring->begin, WORD_SIZE, err),
		 next = kti_read_at(program, descriptor + ring->next, WORD_SIZE, err);

	/* An odd position stands for no block: 3 for an empty line, and 1 for a lost one. */
	if (begin & 1)
		return begin == 3 ? "" : NULL;
	if (begin / ring->data_size != (next - 1) / ring->data_size)
		begin = next - next % ring->data_size;

	uint64_t block = ring->data + begin % ring->data_size;

	if (kti_read_at(program, block, WORD_SIZE, err) != id || next - begin > ring->data_size ||
	    next - begin < WORD_SIZE + len)
		kti_fail(err, kti_error(KTI_ECORRUPT, "its text is corrupt"));
	return kti_read_string(program, block + WORD_SIZE, len, reader->arena, err);
}

static struct kti_error *add_described(struct reader *reader, const struct ring *ring, uint64_t id,
				       bool is_head)
{
	struct kti_program *program = reader->program;
	struct kti_error *err = NULL;
	uint64_t descriptor = ring->descriptors + id % ring->count * ring->descriptor_size,
		 info = ring->infos + id % ring->count * ring->info_size;
	uint64_t word = kti_read_at(program, descriptor + ring->state, WORD_SIZE, &err),
		 state = word >> ID_BITS;

	/* A writer takes an id before it marks the descriptor, which until then has that of the lap
	 * before. */
	if ((word & ID_MASK) != id && (word & ID_MASK) != ((id - ring->count) & ID_MASK) &&
	    !is_head)
		kti_fail(&err, kti_error(KTI_ECORRUPT, "its descriptor is corrupt"));
	reader->gap |= err != NULL;
	if ((word & ID_MASK) != id || (state != STATE_COMMITTED && state != STATE_FINALIZED))
		return err;

	const char *text = read_text(reader, ring, descriptor, id,
				     kti_read_at(program, info + ring->text_len, 2, &err), &err);
	struct kti_line line = read_heading(reader, info + ring->time, info + ring->text_len, &err);
	uint64_t seq = kti_read_at(program, info + ring->seq, 8, &err);

	if (seq % ring->count != id % ring->count)
		kti_fail(&err, kti_error(KTI_ECORRUPT, "its heading is corrupt"));
	line.after_gap = !reader->lines->count && seq;
	add_lines(reader, line, err ? NULL : text);
	return err;
}

static uint64_t read_ring_size(const struct reader *reader, uint64_t ring, const char *member,
			       struct kti_error **err)
{
	uint64_t bits = read_member(reader, ring, member, 4, err);

	if (bits > MAX_RING_BITS)
		kti_fail(err, kti_error(KTI_ECORRUPT, "its header is corrupt"));
	return (uint64_t)1 << KTI_MIN(bits, MAX_RING_BITS);
}

static struct kti_error *read_descriptors(struct reader *reader)
{
	struct kti_error *err = NULL;
	uint64_t buffer = read_variable(reader, "prb", WORD_SIZE, &err);
	uint64_t descs = buffer + offset_of(reader, "printk_ringbuffer.desc_ring", &err),
		 text = buffer + offset_of(reader, "printk_ringbuffer.text_data_ring", &err),
		 block = offset_of(reader, "prb_desc.text_blk_lpos", &err);
	struct ring ring = {
		.descriptors = read_member(reader, descs, "prb_desc_ring.descs", WORD_SIZE, &err),
		.infos = read_member(reader, descs, "prb_desc_ring.infos", WORD_SIZE, &err),
		.count = read_ring_size(reader, descs, "prb_desc_ring.count_bits", &err),
		.data = read_member(reader, text, "prb_data_ring.data", WORD_SIZE, &err),
		.data_size = read_ring_size(reader, text, "prb_data_ring.size_bits", &err),
		.descriptor_size = kti_vmcoreinfo_layout(reader->info, "SIZE", "prb_desc", &err),
		.state = offset_of(reader, "prb_desc.state_var", &err),
		.begin = block + offset_of(reader, "prb_data_blk_lpos.begin", &err),
		.next = block + offset_of(reader, "prb_data_blk_lpos.next", &err),
		.info_size = kti_vmcoreinfo_layout(reader->info, "SIZE", "printk_info", &err),
		.seq = offset_of(reader, "printk_info.seq", &err),
		.time = offset_of(reader, "printk_info.ts_nsec", &err),
		.text_len = offset_of(reader, "printk_info.text_len", &err),
	};
	uint64_t tail = read_member(reader, descs, "prb_desc_ring.tail_id", WORD_SIZE, &err);
	uint64_t span =
		(read_member(reader, descs, "prb_desc_ring.head_id", WORD_SIZE, &err) - tail) &
		ID_MASK;

	if (offset_of(reader, "printk_info.caller_id", &err) != ring.text_len + 4)
		kti_fail(&err, kti_error(KTI_EFAILED, "its levels are not where they used to be"));
	if (span > ring.count)
		kti_fail(&err, kti_error(KTI_ECORRUPT, "its header is corrupt"));
	KTI_TRY(err);
	/* A page that is missing costs only the lines on it. */
	for (uint64_t i = 0; i <= span && !kti_interrupted; i++)
		kti_fail(&err, kti_error_wrap(add_described(reader, &ring, (tail + i) & ID_MASK,
							    i == span),
					      "one of its lines"));
	return err ? err : kti_check_interrupt();
}

/* Each record has its length, and one of length 0 says that the next is at the start. */
static struct kti_error *read_records(struct reader *reader)
{
	struct kti_program *program = reader->program;
	struct kti_error *err = NULL;
	uint64_t buffer = read_variable(reader, "log_buf", WORD_SIZE, &err),
		 size = read_variable(reader, "log_buf_len", 4, &err),
		 at = read_variable(reader, "log_first_idx", 4, &err),
		 end = read_variable(reader, "log_next_idx", 4, &err);
	uint64_t heading = kti_vmcoreinfo_layout(reader->info, "SIZE", "printk_log", &err),
		 time = offset_of(reader, "printk_log.ts_nsec", &err),
		 len_at = offset_of(reader, "printk_log.len", &err),
		 text_len = offset_of(reader, "printk_log.text_len", &err),
		 dict_len = offset_of(reader, "printk_log.dict_len", &err);

	reader->gap = at || end < at;
	for (bool may_wrap = end < at; at != end && !err;) {
		uint64_t record = buffer + at, len = kti_read_at(program, record + len_at, 2, &err),
			 used = kti_read_at(program, record + text_len, 2, &err);

		if (!len && may_wrap) {
			at = 0;
			may_wrap = false;
			continue;
		}
		if (!len || len < heading + used || at + len > (may_wrap ? size : end))
			kti_fail(&err, kti_error(KTI_ECORRUPT,
						 "the record at 0x%" PRIx64 " is corrupt", record));

		struct kti_line line = read_heading(reader, record + time, record + dict_len, &err);
		const char *text =
			kti_read_string(program, record + heading, used, reader->arena, &err);

		add_lines(reader, line, err ? NULL : text);
		at += len;
	}
	return err;
}

struct kti_error *kti_linux_log(struct kti_target *target, struct kti_arena *arena,
				kti_lines *lines)
{
	struct reader reader = { &target->program, kti_linux_of(&target->program)->info, arena,
				 lines, false };
	bool is_old =
		kti_vmcoreinfo_number(reader.info, "SYMBOL(log_first_idx)", 16, &(uint64_t){ 0 });

	return kti_error_wrap(is_old ? read_records(&reader) : read_descriptors(&reader),
			      "the log");
}
