/* The log. VMCOREINFO describes it in full, so it needs neither symbols nor types. Since 5.10 it is
 * a ring of descriptors beside a ring of text, and before that it was one ring of records. */
#include "inspect/os/linux/log/printk.h"

#include <string.h>

#include "inspect/os/linux/boot/vmcoreinfo.h"

#define MAX_RING_BITS 31
#define FLAG_BITS 5
#define LEVEL_BITS 3
#define WORD_SIZE ((uint64_t)q->program->arch->word_size)
#define ID_BITS                                                                          \
	(8 * WORD_SIZE - 2) /* of a descriptor's state_var. The other two are its state. \
			     */
#define ID_MASK (((uint64_t)1 << ID_BITS) - 1)

enum {
	STATE_COMMITTED = 1,
	STATE_FINALIZED = 2,
};

struct reader {
	kti_lines *lines;
	bool gap; /* lines have been lost since the last one was added */
};

/* Where the ring of descriptors is, and the sizes and offsets of its structures. */
struct ring {
	uint64_t descriptors, infos, count;
	uint64_t data, data_size;
	uint64_t descriptor_size, state, begin, next;
	uint64_t info_size, seq, time, text_len;
};

static uint64_t offset_of(struct kti_query *q, const char *member)
{
	return kti_vmcoreinfo_layout(q, "OFFSET", member);
}

static uint64_t read_member(struct kti_query *q, uint64_t address, const char *member, size_t size)
{
	return kti_read_at(q, address + offset_of(q, member), size);
}

static uint64_t read_variable(struct kti_query *q, const char *name, size_t size)
{
	return kti_read_at(q, kti_vmcoreinfo_symbol(q, name), size);
}

/* In both forms, the last length is followed by a byte for the facility and then one with five
 * flags and the level. VMCOREINFO has no way to describe bit-fields. */
static struct kti_line read_heading(struct kti_query *q, uint64_t time, uint64_t last_len)
{
	unsigned shift =
		kti_bit_field_shift(1, FLAG_BITS, LEVEL_BITS, q->program->arch->big_endian);

	return (struct kti_line){
		.time_ns = (int64_t)kti_read_at(q, time, 8),
		.from_user = kti_read_at(q, last_len + 2, 1),
		.level = kti_read_at(q, last_len + 3, 1) >> shift & kti_low_bits(LEVEL_BITS),
		.cpu = KTI_UNKNOWN,
	};
}

/* Add each line of a record's text. A NULL text is one that was lost. */
static void add_lines(struct kti_query *q, struct reader *reader, struct kti_line line,
		      const char *text)
{
	line.after_gap |= reader->gap;
	reader->gap = !text;
	for (; text; line.after_gap = false) {
		size_t len = strcspn(text, "\n");

		line.text = text[len] ? kti_arena_text(q->arena, text, len) : text;
		*KTI_PUSH(q->arena, reader->lines) = line;
		text = text[len] ? text + len + 1 : NULL;
	}
}

/* A block starts with its descriptor's id. A block that would run off the end starts again at 0. */
static const char *read_text(struct kti_query *q, const struct ring *ring, uint64_t descriptor,
			     uint64_t id, uint64_t len)
{
	uint64_t begin = kti_read_at(q, descriptor + ring->begin, WORD_SIZE),
		 next = kti_read_at(q, descriptor + ring->next, WORD_SIZE);

	/* An odd position stands for no block: 3 for an empty line, and 1 for a lost one. */
	if (begin & 1)
		return begin == 3 ? "" : NULL;
	if (begin / ring->data_size != (next - 1) / ring->data_size)
		begin = next - next % ring->data_size;

	uint64_t block = ring->data + begin % ring->data_size;

	if (kti_read_at(q, block, WORD_SIZE) != id || next - begin > ring->data_size ||
	    next - begin < WORD_SIZE + len)
		kti_raise(q, KTI_ECORRUPT, "its text is corrupt");
	return kti_read_string(q, block + WORD_SIZE, len);
}

static void add_described(struct kti_query *q, struct reader *reader, const struct ring *ring,
			  uint64_t id, bool is_head)
{
	uint64_t descriptor = ring->descriptors + id % ring->count * ring->descriptor_size,
		 info = ring->infos + id % ring->count * ring->info_size;
	uint64_t word = kti_read_at(q, descriptor + ring->state, WORD_SIZE),
		 state = word >> ID_BITS;

	/* A writer takes an id before it marks the descriptor, which until then has that of the lap
	 * before. */
	if ((word & ID_MASK) != id && (word & ID_MASK) != ((id - ring->count) & ID_MASK) &&
	    !is_head)
		kti_raise(q, KTI_ECORRUPT, "its descriptor is corrupt");
	reader->gap |= q->error != NULL;
	if ((word & ID_MASK) != id || (state != STATE_COMMITTED && state != STATE_FINALIZED))
		return;

	const char *text =
		read_text(q, ring, descriptor, id, kti_read_at(q, info + ring->text_len, 2));
	struct kti_line line = read_heading(q, info + ring->time, info + ring->text_len);
	uint64_t seq = kti_read_at(q, info + ring->seq, 8);

	if (seq % ring->count != id % ring->count)
		kti_raise(q, KTI_ECORRUPT, "its heading is corrupt");
	line.after_gap = !reader->lines->count && seq;
	add_lines(q, reader, line, q->error ? NULL : text);
}

static uint64_t read_ring_size(struct kti_query *q, uint64_t ring, const char *member)
{
	uint64_t bits = read_member(q, ring, member, 4);

	if (bits > MAX_RING_BITS)
		kti_raise(q, KTI_ECORRUPT, "its header is corrupt");
	return (uint64_t)1 << KTI_MIN(bits, MAX_RING_BITS);
}

static void read_descriptors(struct kti_query *q, struct reader *reader)
{
	uint64_t buffer = read_variable(q, "prb", WORD_SIZE);
	uint64_t descs = buffer + offset_of(q, "printk_ringbuffer.desc_ring"),
		 text = buffer + offset_of(q, "printk_ringbuffer.text_data_ring"),
		 block = offset_of(q, "prb_desc.text_blk_lpos");
	struct ring ring = {
		.descriptors = read_member(q, descs, "prb_desc_ring.descs", WORD_SIZE),
		.infos = read_member(q, descs, "prb_desc_ring.infos", WORD_SIZE),
		.count = read_ring_size(q, descs, "prb_desc_ring.count_bits"),
		.data = read_member(q, text, "prb_data_ring.data", WORD_SIZE),
		.data_size = read_ring_size(q, text, "prb_data_ring.size_bits"),
		.descriptor_size = kti_vmcoreinfo_layout(q, "SIZE", "prb_desc"),
		.state = offset_of(q, "prb_desc.state_var"),
		.begin = block + offset_of(q, "prb_data_blk_lpos.begin"),
		.next = block + offset_of(q, "prb_data_blk_lpos.next"),
		.info_size = kti_vmcoreinfo_layout(q, "SIZE", "printk_info"),
		.seq = offset_of(q, "printk_info.seq"),
		.time = offset_of(q, "printk_info.ts_nsec"),
		.text_len = offset_of(q, "printk_info.text_len"),
	};
	uint64_t tail = read_member(q, descs, "prb_desc_ring.tail_id", WORD_SIZE);
	uint64_t span =
		(read_member(q, descs, "prb_desc_ring.head_id", WORD_SIZE) - tail) & ID_MASK;

	if (offset_of(q, "printk_info.caller_id") != ring.text_len + 4)
		kti_raise(q, KTI_EFAILED, "its levels are not where they used to be");
	if (span > ring.count)
		kti_raise(q, KTI_ECORRUPT, "its header is corrupt");
	/* A page that is missing costs only the lines on it, and is told of once. */
	for (uint64_t i = 0, reported = q->damage; i <= span && kti_check(q, kti_check_interrupt());
	     i++) {
		add_described(q, reader, &ring, (tail + i) & ID_MASK, i == span);
		if (q->damage > reported)
			kti_worked(q);
		kti_survive(q, "the log: one of its lines");
	}
}

/* A record was a struct log until 3.11, as it is in RHEL 7. */
static uint64_t record_layout(struct kti_query *q, const char *kind, const char *member)
{
	bool is_oldest = kti_vmcoreinfo_text(kti_linux_of(q->program)->info, "SIZE(log)", q->arena);

	return kti_vmcoreinfo_layout(
		q, kind,
		kti_arena_format(q->arena, "%s%s", is_oldest ? "log" : "printk_log", member));
}

/* The older log. Each record has its length, and a length of 0 says that the next is at the start.
 */
static void read_records(struct kti_query *q, struct reader *reader)
{
	uint64_t buffer = read_variable(q, "log_buf", WORD_SIZE),
		 size = read_variable(q, "log_buf_len", 4),
		 at = read_variable(q, "log_first_idx", 4),
		 end = read_variable(q, "log_next_idx", 4);
	uint64_t heading = record_layout(q, "SIZE", ""),
		 time = record_layout(q, "OFFSET", ".ts_nsec"),
		 len_at = record_layout(q, "OFFSET", ".len"),
		 text_len = record_layout(q, "OFFSET", ".text_len"),
		 dict_len = record_layout(q, "OFFSET", ".dict_len");

	reader->gap = at || end < at;
	for (bool may_wrap = end < at; at != end && !q->error;) {
		uint64_t record = buffer + at, len = kti_read_at(q, record + len_at, 2),
			 used = kti_read_at(q, record + text_len, 2);

		if (!len && may_wrap) {
			at = 0;
			may_wrap = false;
			continue;
		}
		if (!len || len < heading + used || at + len > (may_wrap ? size : end))
			kti_raise(q, KTI_ECORRUPT, "the record at 0x%" PRIx64 " is corrupt",
				  record);

		struct kti_line line = read_heading(q, record + time, record + dict_len);
		const char *text = kti_read_string(q, record + heading, used);

		add_lines(q, reader, line, q->error ? NULL : text);
		at += len;
	}
}

void kti_linux_log(struct kti_query *q, kti_lines *lines)
{
	struct reader reader = { .lines = lines };

	if (kti_vmcoreinfo_number(kti_linux_of(q->program)->info, "SYMBOL(log_first_idx)", 16,
				  &(uint64_t){ 0 }))
		read_records(q, &reader);
	else
		read_descriptors(q, &reader);
	kti_explain(q, "the log");
	kti_linux_pending_lines(q, lines);
}

bool kti_linux_has_logged(const kti_lines *lines, const char *text)
{
	KTI_EACH(line, lines)
		if (!line->from_user && strstr(line->text, text))
			return true;
	return false;
}
