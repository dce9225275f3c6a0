/* The adapter for kernels that use libkt: their cores, and their console logs. */
#ifndef KTI_KT_H
#define KTI_KT_H

#include "inspect/base/map.h"
#include "inspect/debug/object/object.h"
#include "inspect/format/kt/record.h"
#include "inspect/model/listed.h"
#include "inspect/model/subject.h"
#include "inspect/os/adapter.h"
#include "inspect/os/kt/ring.h"

struct kti_kt_record {
	struct kti_record record;
	const char *damage; /* NULL if it is whole */
};

struct kti_kt {
	struct kti_target target;
	/* A console log has a record for each boot that crashed. */
	KTI_VECTOR(struct kti_kt_record) panics;
	const struct kti_kt_record *last_panic;
	const char *other_panic;    /* why the log may have a panic with no record */
	struct kti_kt_record index; /* empty for a console log */
	struct kti_memory
		with_flash;         /* `memory`, and the image's constants where that has nothing */
	struct kti_segments memory; /* empty for a console log */
	bool is_core;
	struct kti_target *host; /* the process or the Linux whose tracer this is, or NULL */
	struct kti_type_source layouts;
	KTI_VECTOR(struct kti_type *) layout_types;
	struct kti_ring_mark log_mark;
};

static inline struct kti_kt *kti_kt_of(const struct kti_query *q)
{
	return KTI_CONTAINER(q->program, struct kti_kt, target.program);
}

static inline int kti_kt_cpu(uint32_t cpu)
{
	return cpu > INT32_MAX ? KTI_UNKNOWN : (int)cpu;
}

static inline int64_t kti_kt_time(uint64_t time_ns)
{
	return time_ns > INT64_MAX ? KTI_UNKNOWN : (int64_t)time_ns;
}

/* KTI_ECORRUPT with the record's damage, or NULL. */
static inline struct kti_error *kti_kt_damage(const struct kti_kt_record *record)
{
	return record->damage ? kti_error(KTI_ECORRUPT, "%s", record->damage) : NULL;
}

/* layouts.c */

/* Read the index's table of layouts. With no DWARF it becomes the program's types. */
void kti_kt_use_layouts(struct kti_kt *kt);
/* Get the root variable of one of libkt's facilities. False, with no error, if the kernel does not
 * use the facility. The table comes before DWARF, since libkt may have been built without -g. */
bool kti_kt_facility(struct kti_query *q, const char *name, struct kti_object *variable);
/* The same, but a target that cannot tell is taken to lack the facility. */
bool kti_kt_has(struct kti_query *q, const char *name, struct kti_object *variable);
/* One of libkt's structures, by the table or else by DWARF. */
struct kti_object kti_kt_object_at(struct kti_query *q, const char *tag, uint64_t address);
/* Follow a link of a list or a tree. The address is 0 at the end, and after an error. One `seen`
 * serves a whole tree of lists, and a node that is reached twice is an error. */
struct kti_object kti_kt_next(struct kti_query *q, struct kti_object object, const char *link,
			      struct kti_map *seen);

/* Each is in the file of that name. */
extern const struct kti_subject kti_kt_account, kti_kt_coverage, kti_kt_dates, kti_kt_explorer,
	kti_kt_shots, kti_kt_sysctl, kti_kt_trace;

/* dates.c */

/* The time of boot in nanoseconds since 1970, or KTI_UNKNOWN. It leaves no error. */
int64_t kti_kt_boot_wall_ns(struct kti_query *q);

/* log.c */
void kti_kt_log(struct kti_query *q, kti_lines *lines);
struct kti_error *kti_kt_more_log(struct kti_target *target, struct kti_arena *arena,
				  kti_lines *lines);

/* live.c */
extern const struct kti_control kti_kt_control;
/* Have the running kernel call a sysctl's handler. */
KTI_CHECKED struct kti_error *kti_kt_ask_sysctl(struct kti_target *target, const char *name,
						struct kti_arena *arena, const char **value);

/* threads.c */
void kti_kt_threads(struct kti_query *q, kti_threads *threads);
void kti_kt_running(struct kti_query *q, kti_threads *threads);
void kti_kt_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack);
/* The stack of a thread of any boot's record. */
KTI_CHECKED struct kti_error *kti_kt_stack_of(struct kti_kt *kt, const struct kti_kt_record *panic,
					      const struct kti_record_thread *thread,
					      struct kti_arena *arena, struct kti_stack *stack);

/* panics.c */
void kti_kt_panics(struct kti_query *q, kti_panics *panics);
void kti_kt_crashed_cpu(struct kti_query *q, int *cpu);

/* flash.c: once the architecture is known. */
void kti_kt_add_flash(struct kti_kt *kt);

#endif
