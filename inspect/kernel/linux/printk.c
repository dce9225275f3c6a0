/* The log, from the ring of descriptors that printk has used since 5.10. */
#include <string.h>

#include "inspect/kernel/linux/linux.h"

#define MAX_RING_BITS 31

/* The top two bits of a descriptor's state_var. The rest is its id. */
enum {
	STATE_COMMITTED = 1,
	STATE_FINALIZED = 2,
};

struct ring {
	struct kti_program *program;
	struct kti_object descriptors, infos;
	uint64_t count;
	uint64_t data, data_size;
	unsigned id_bits;
	bool gap;
};

/* A block starts with its descriptor's id. One that would run off the end starts again at 0. */
static const char *read_text(const struct ring *ring, struct kti_object descriptor, uint64_t id,
			     uint64_t len, struct kti_arena *arena, struct kti_error **err)
{
	uint64_t begin = kti_read(descriptor, "text_blk_lpos.begin", err),
		 next = kti_read(descriptor, "text_blk_lpos.next", err);
	uint64_t word = ring->program->arch->word_size, owner = 0;

	/* An odd position stands for no block: 3 for an empty line, and 1 for a lost one. */
	if (begin & 1)
		return begin == 3 ? "" : NULL;
	if (begin / ring->data_size != (next - 1) / ring->data_size)
		begin = next - next % ring->data_size;

	uint64_t block = ring->data + begin % ring->data_size;

	if (!*err)
		*err = kti_program_read_number(ring->program, block, word, &owner);
	if (owner != id || next - begin > ring->data_size || next - begin < word + len)
		kti_fail(err, kti_error(KTI_ECORRUPT, "its text is corrupt"));
	return kti_read_string(ring->program, block + word, len, arena, err);
}

static struct kti_error *add_record(struct ring *ring, uint64_t id, struct kti_arena *arena,
				    kti_lines *lines)
{
	struct kti_error *err = NULL;
	struct kti_object descriptor = kti_element(ring->descriptors, id % ring->count, &err);
	struct kti_object info = kti_element(ring->infos, id % ring->count, &err);
	uint64_t word = kti_read(descriptor, "state_var.counter", &err),
		 state = word >> ring->id_bits & 3;

	if ((word & (((uint64_t)1 << ring->id_bits) - 1)) != id ||
	    (state != STATE_COMMITTED && state != STATE_FINALIZED))
		return err;

	const char *text =
		read_text(ring, descriptor, id, kti_read(info, "text_len", &err), arena, &err);
	struct kti_line line = {
		.time_ns = (int64_t)kti_read(info, "ts_nsec", &err),
		.level = (unsigned)kti_read(info, "level", &err),
		.cpu = KTI_UNKNOWN,
		.from_user = kti_read(info, "facility", &err),
		.after_gap = ring->gap || (!lines->count && kti_read(info, "seq", &err)),
	};

	ring->gap = err || !text;
	for (const char *rest = ring->gap ? NULL : text; rest; line.after_gap = false) {
		size_t len = strcspn(rest, "\n");

		line.text = kti_arena_text(arena, rest, len);
		*KTI_PUSH(arena, lines) = line;
		rest = rest[len] ? rest + len + 1 : NULL;
	}
	return err;
}

struct kti_error *kti_linux_log(struct kti_target *target, struct kti_arena *arena,
				kti_lines *lines)
{
	struct kti_program *program = &target->program;

	KTI_TRY(kti_linux_prepare(program, "vprintk_emit"));
	if (!kti_program_symbol(program, "prb"))
		return kti_error(KTI_ENOTFOUND,
				 "this version cannot read the log of a kernel from before 5.10");

	struct kti_error *err = NULL;
	struct kti_object buffer = kti_follow(kti_variable(program, "prb", &err), "", &err);
	uint64_t count_bits = kti_read(buffer, "desc_ring.count_bits", &err);
	uint64_t size_bits = kti_read(buffer, "text_data_ring.size_bits", &err);

	if (count_bits > MAX_RING_BITS || size_bits > MAX_RING_BITS)
		return kti_error(KTI_ECORRUPT, "the log's header is corrupt");

	struct ring ring = {
		.program = program,
		.descriptors = kti_member(buffer, "desc_ring.descs", &err),
		.infos = kti_member(buffer, "desc_ring.infos", &err),
		.count = (uint64_t)1 << count_bits,
		.data = kti_read(buffer, "text_data_ring.data", &err),
		.data_size = (uint64_t)1 << size_bits,
		.id_bits = 8 * (unsigned)program->arch->word_size - 2,
	};
	uint64_t mask = ((uint64_t)1 << ring.id_bits) - 1,
		 tail = kti_read(buffer, "desc_ring.tail_id.counter", &err);
	uint64_t span = (kti_read(buffer, "desc_ring.head_id.counter", &err) - tail) & mask;

	if (!err && span > ring.count)
		err = kti_error(KTI_ECORRUPT, "its header is corrupt");
	if (err)
		return kti_error_wrap(err, "the log");
	/* A page that is missing costs only the lines on it. */
	for (uint64_t i = 0; i <= span && !kti_interrupted; i++)
		kti_fail(&err, kti_error_wrap(add_record(&ring, (tail + i) & mask, arena, lines),
					      "a line of the log"));
	return err ? err : kti_check_interrupt();
}
