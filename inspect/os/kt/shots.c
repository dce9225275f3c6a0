/* The stackshot of the panic, and the corpses. */
#include "inspect/model/shots.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/format/apple/kcdata.h"
#include "inspect/os/kt/kt.h"
#include "inspect/os/kt/ring.h"

static void read_stackshot(struct kti_query *q, struct kti_shots *shots)
{
	struct kti_object last;

	if (!kti_kt_facility(q, "kt_last_stackshot", &last)) {
		kti_raise(q, KTI_ENOTFOUND,
			  "this kernel takes no stackshot at a panic; see kt_stackshot_at_panic");
		return;
	}

	uint64_t buffer = kti_read(q, last, "shot.buffer");

	if (kti_read(q, last, "shot.len"))
		kti_check(q,
			  kti_kcdata_read(q->program->memory, buffer, q->program->arch->big_endian,
					  q->arena, &shots->stackshot));
	else
		kti_raise(q, KTI_ENOTFOUND, "the panic did not finish its stackshot");
}

/* Saved apart from its core, a corpse needs the item by which a stackshot names the kernel. */
static struct kti_cursor with_image(const struct kti_target *target, struct kti_cursor corpse,
				    struct kti_arena *arena)
{
	enum {
		ID_SIZE = 16,
		PADDING = 8,
		PAYLOAD = 8 + ID_SIZE + PADDING,
		ADDED = KT_KCDATA_HEADER_SIZE + PAYLOAD
	};
	size_t body = corpse.left - KT_KCDATA_HEADER_SIZE;
	const char *id = target->build_id;

	if (!id)
		return corpse;

	uint8_t *bytes = kti_arena_alloc(arena, corpse.left + ADDED, 1),
		*at = mempcpy(bytes, corpse.at, body);

	at = kti_encode(at, KT_KCDATA_ARRAY + PADDING, 4, corpse.big_endian);
	at = kti_encode(at, PAYLOAD, 4, corpse.big_endian);
	at = kti_encode(at, (uint64_t)KT_KCDATA_IMAGE << 32 | 1, 8, corpse.big_endian);
	at = kti_encode(at, target->program.kernel.bias, 8, corpse.big_endian);
	for (size_t i = 0; i < ID_SIZE && id[0] && id[1]; i++, id += 2)
		at[i] = (uint8_t)strtoul((char[]){ id[0], id[1], 0 }, NULL, 16);
	memcpy(bytes + body + ADDED, corpse.at + body, KT_KCDATA_HEADER_SIZE);
	return (struct kti_cursor){ bytes, corpse.left + ADDED, corpse.big_endian, false };
}

static void read_corpses(struct kti_query *q, struct kti_shots *shots)
{

	struct kti_ring ring = { 0 };
	struct kti_object all;

	if (!kti_kt_facility(q, "kt_corpses", &all)) {
		kti_raise(q, KTI_ENOTFOUND, "this kernel keeps no corpses");
		return;
	}
	kti_ring_read(q, kti_member(q, all, "ring"), &(struct kti_ring_mark){ 0 }, &ring);
	shots->corpses_lost = ring.lost_after;
	KTI_EACH(record, &ring.records) {
		struct kti_corpse corpse;

		shots->corpses_lost += record->lost_before;
		if (!kti_libkt_corpse(q->program, record->words, q->arena, &corpse)) {
			kti_raise(q, KTI_ECORRUPT, "one is corrupt");
			continue;
		}
		corpse.bytes = with_image(kti_target_of(q), corpse.bytes, q->arena);
		*KTI_PUSH(q->arena, &shots->corpses) = corpse;
	}
	kti_explain(q, "the corpses");
}

const struct kti_subject kti_kt_shots = { .stackshot = read_stackshot, .corpses = read_corpses };
