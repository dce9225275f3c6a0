#include "inspect/os/linux/mm/tracks.h"

#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/mm/poison.h"
#include "inspect/os/linux/time/moment.h"

#define OLD_STORE_USER 0x10000 /* SLAB_STORE_USER, before the flags' bits became an enum */
#define DEPOT_ALIGNMENT 16
#define MAX_FRAMES 64
#define MAX_CPUS 8192
#define MAX_PID (1 << 22)

static bool keeps_tracks(struct kti_query *q, struct kti_object cache)
{
	const struct kti_enumerator *bit =
		kti_linux_enumerator(kti_linux_enum(q, "_slab_flag_bits"), "_SLAB_STORE_USER");

	return kti_read(q, cache, "flags") &
	       (bit ? (uint64_t)1 << bit->value % 64 : OLD_STORE_USER);
}

/* The two tracks follow the object's red zone, and the link of the free list if that is outside. */
static struct kti_object find_track(struct kti_query *q, struct kti_object cache, uint64_t object,
				    bool of_free)
{
	uint64_t end = kti_read(q, cache, "inuse");

	if (kti_read(q, cache, "offset") >= end)
		end += q->program->arch->word_size;

	struct kti_object track = kti_struct_at(q, "track", object + end);

	track.address += of_free * kti_sizeof(q, track);
	return track;
}

/* The stack depot's pools were once called slabs, and their table was once an array. */
static uint64_t depot_pool(struct kti_query *q, struct kti_object parts)
{
	uint64_t index = kti_has(parts, "pool_index_plus_1")
				 ? kti_read(q, parts, "pool_index_plus_1") - 1
				 : kti_read(q, parts, "pool_index|slabindex");
	const struct kti_symbol *table = kti_program_symbol(
		q->program, kti_has(parts, "slabindex") ? "stack_slabs" : "stack_pools");
	size_t word = q->program->arch->word_size;

	if (!table) {
		kti_raise(q, KTI_ENOTFOUND, "the stack depot has no symbol");
		return 0;
	}

	bool is_array = !kti_program_symbol(q->program, "stack_max_pools");

	return kti_read_at(q,
			   (is_array ? table->address : kti_read_at(q, table->address, word)) +
				   index * word,
			   word);
}

/* A record repeats its own handle, which proves that it is the right one. */
static struct kti_iterator *depot_stack(struct kti_query *q, struct kti_object handle)
{
	struct kti_object any = kti_member(q, kti_struct_at(q, "stack_record", 0), "handle");
	struct kti_object parts = kti_object_beside(handle, any.type, handle.address);
	struct kti_object record = kti_struct_at(
		q, "stack_record",
		depot_pool(q, parts) + kti_read(q, parts, "offset") * DEPOT_ALIGNMENT);

	if (kti_read(q, record, "handle.handle") != kti_read(q, handle, "") ||
	    kti_read(q, record, "size") > MAX_FRAMES)
		kti_raise(q, KTI_ECORRUPT, "its record in the stack depot is corrupt");
	return kti_elements(q, kti_member(q, record, "entries"), kti_read(q, record, "size"));
}

static struct kti_iterator *return_addresses(struct kti_query *q, struct kti_object track)
{
	if (kti_has(track, "addrs")) {
		struct kti_object array = kti_member(q, track, "addrs");

		return kti_elements(q, array, kti_type_strip(array.type)->length);
	}
	return kti_has(track, "handle") && kti_read(q, track, "handle")
		       ? depot_stack(q, kti_member(q, track, "handle"))
		       : NULL;
}

/* The stack begins within the allocator. Those frames are left out, up to the track's caller. */
static struct kti_stack read_stack(struct kti_query *q, struct kti_object track)
{
	uint64_t caller = kti_strip_signature(q->program, kti_read(q, track, "addr"));
	struct kti_stack stack = { 0 };
	bool met_caller = false;

	/* The kernel skips a fixed number of frames, which may include the caller's. */
	kti_stack_add(q->program, caller, false, q->arena, &stack);
	KTI_FOR(q, entry, return_addresses(q, track)) {
		uint64_t pc = kti_read(q, entry, "");

		if (!pc)
			break;
		pc = kti_strip_signature(q->program, pc);
		if (pc == caller && !met_caller)
			stack.frames.count = 0;
		met_caller |= pc == caller;
		kti_stack_add(q->program, pc, false, q->arena, &stack);
	}
	kti_survive(q, "the stack in the track at 0x%" PRIx64, track.address);
	return stack;
}

static int64_t read_age(struct kti_query *q, struct kti_object track)
{
	struct kti_linux_moment now = kti_linux_moment(q);
	int64_t until = kti_linux_until_jiffy(q, &now, track, "when");

	return kti_survive(q, "the age of a track") && until <= 0 ? -until : KTI_UNKNOWN;
}

const struct kti_track *kti_linux_track(struct kti_query *q, struct kti_object cache,
					uint64_t object, bool of_free)
{
	if (!keeps_tracks(q, cache))
		return NULL;

	struct kti_object kept = find_track(q, cache, object, of_free);
	uint64_t tid = kti_read(q, kept, "pid"), cpu = kti_read(q, kept, "cpu");

	if (tid > MAX_PID || cpu >= MAX_CPUS)
		kti_raise(q, KTI_ECORRUPT, "the track at 0x%" PRIx64 " was overwritten",
			  kept.address);
	if (!kti_read(q, kept, "addr"))
		return NULL;

	struct kti_track *track = kti_arena_alloc(q->arena, 1, sizeof(*track));

	*track = (struct kti_track){ .tid = (int64_t)tid, .cpu = (int)cpu };
	track->stack = read_stack(q, kept);
	track->age_ns = read_age(q, kept);
	return track;
}

enum kti_object_state kti_linux_red_zone_state(struct kti_query *q, struct kti_object cache,
					       uint64_t object)
{
	size_t word = q->program->arch->word_size;
	uint64_t zone = kti_read(q, cache, "red_left_pad") >= word
				? kti_read_at(q, object - word, word)
				: 0;

	return zone == kti_linux_filled(q->program, KTI_LINUX_RED_INACTIVE) ? KTI_OBJECT_FREE
	       : zone == kti_linux_filled(q->program, KTI_LINUX_RED_ACTIVE) ? KTI_OBJECT_ALLOCATED
									    : KTI_OBJECT_UNKNOWN;
}
