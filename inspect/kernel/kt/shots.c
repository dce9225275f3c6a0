/* The stackshot of the panic, and the corpses. */
#include "inspect/kernel/shots.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/kt/kt.h"
#include "inspect/kernel/kt/ring.h"
#include "inspect/source/kcdata.h"

struct kti_error *kti_kt_stackshot(struct kti_target *target, struct kti_arena *arena,
				   struct kti_shots *shots)
{
	struct kti_program *program = &target->program;
	struct kti_error *err = NULL;
	struct kti_object last;

	if (!kti_kt_facility(kti_kt_of(target), "kt_last_stackshot", &last, &err))
		return err ? err
			   : kti_error(
				     KTI_ENOTFOUND,
				     "this kernel takes no stackshot at a panic; see kt_stackshot_at_panic");

	uint64_t buffer = kti_read(last, "shot.buffer", &err);

	if (!kti_read(last, "shot.len", &err))
		return err ? err
			   : kti_error(KTI_ENOTFOUND, "the panic did not finish its stackshot");
	return kti_kcdata_read(program->memory, buffer, program->arch->big_endian, arena,
			       &shots->stackshot);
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

struct kti_error *kti_kt_corpses(struct kti_target *target, struct kti_arena *arena,
				 struct kti_shots *shots)
{
	struct kti_error *err = NULL;
	struct kti_ring ring = { 0 };
	struct kti_object all;

	if (!kti_kt_facility(kti_kt_of(target), "kt_corpses", &all, &err))
		return err ? err : kti_error(KTI_ENOTFOUND, "this kernel keeps no corpses");
	all = kti_member(all, "ring", &err);
	if (!err)
		err = kti_ring_read(all, &(struct kti_ring_mark){ 0 }, arena, &ring);
	shots->corpses_lost = ring.lost_after;
	KTI_EACH(record, &ring.records) {
		struct kti_corpse corpse;

		shots->corpses_lost += record->lost_before;
		if (!kti_libkt_corpse(&target->program, record->words, arena, &corpse)) {
			kti_fail(&err, kti_error(KTI_ECORRUPT, "one is corrupt"));
			continue;
		}
		corpse.bytes = with_image(target, corpse.bytes, arena);
		*KTI_PUSH(arena, &shots->corpses) = corpse;
	}
	return kti_error_wrap(err, "the corpses");
}
