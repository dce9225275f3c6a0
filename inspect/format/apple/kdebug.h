/* The files of XNU's kdebug trace: versions 1, 2 and 3. */
#ifndef KTI_KDEBUG_H
#define KTI_KDEBUG_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"
#include "inspect/format/apple/timebase.h"

#define KTI_KDEBUG_ARGS 4
#define KTI_KDEBUG_CHUNK_HEADER_SIZE 16
#define KTI_KDEBUG_STACKSHOT 0x8002 /* the tag of a chunk */

/* Version 2 has spare bytes. In a libkt kernel's trace that we exported they hold this text: its
 * load offset, and then its build id if it has one. */
#define KTI_KDEBUG_SPARE_SIZE 256
#define KTI_KDEBUG_LIBKT "libkt 0x"

struct kti_kdebug_record {
	uint64_t ticks, args[KTI_KDEBUG_ARGS], tid;
	uint32_t debugid, cpu;
	struct kti_cursor text; /* the arguments' bytes */
};

struct kti_kdebug_thread {
	uint64_t tid;
	int64_t pid;
	const char *process;
};

struct kti_kdebug {
	unsigned version;
	size_t word_size; /* a record is eight words */
	struct kti_timebase timebase;
	int64_t boot_wall_ns; /* negative if it is not known */
	int cpus;             /* not counting coprocessors; negative if it is not known */
	KTI_VECTOR(struct kti_kdebug_thread) threads;
	KTI_VECTOR(struct kti_cursor) runs;  /* of whole records */
	KTI_VECTOR(struct kti_cursor) codes; /* texts that name events */
	struct kti_cursor stackshot;

	bool is_libkt;
	uint64_t load_offset;
	const char *build_id;
};

bool kti_kdebug_is_file(struct kti_cursor bytes);

/* *file has what survives, also after a failure. */
KTI_CHECKED struct kti_error *kti_kdebug_parse(struct kti_cursor bytes, struct kti_arena *arena,
					       struct kti_kdebug *file);

/* Decode the record at `at`, which is in one of the runs. */
struct kti_kdebug_record kti_kdebug_record(const struct kti_kdebug *file, const uint8_t *at);

static inline bool kti_kdebug_is_filler(const struct kti_kdebug_record *record)
{
	const uint64_t *args = record->args;

	return !(record->ticks | record->debugid | record->tid | args[0] | args[1] | args[2] |
		 args[3]);
}

/* A record has no checksum, so this is all that shows damage. */
bool kti_kdebug_is_sound(const struct kti_kdebug_record *record);

#endif
