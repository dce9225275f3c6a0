/* The adapter for kernels that use libkt: their cores, and their console logs. */
#ifndef KTI_KT_H
#define KTI_KT_H

#include "inspect/base/map.h"
#include "inspect/debug/object.h"
#include "inspect/kernel/adapter.h"
#include "inspect/kernel/kt/ring.h"
#include "inspect/kernel/listed.h"
#include "inspect/source/record.h"

struct kti_kt_record {
	struct kti_record record;
	const char *damage; /* NULL if it is whole */
};

struct kti_kt {
	struct kti_target target;
	KTI_VECTOR(struct kti_kt_record)
	panics; /* a console log has one for each boot that crashed */
	const struct kti_kt_record *last_panic;
	const char *other_panic;    /* says why the log may have one that is not among them */
	struct kti_kt_record index; /* empty for a console log */
	struct kti_segments memory; /* empty for a console log */
	bool is_core;
	struct kti_target *host; /* the process or the Linux whose tracer this is, or NULL */
	struct kti_type_source layouts;
	KTI_VECTOR(struct kti_type *) layout_types;
	struct kti_ring_mark log_mark;
};

static inline struct kti_kt *kti_kt_of(struct kti_target *target)
{
	return KTI_CONTAINER(target, struct kti_kt, target);
}

static inline int64_t kti_kt_time(uint64_t time_ns)
{
	return time_ns > INT64_MAX ? KTI_UNKNOWN : (int64_t)time_ns;
}

/* KTI_ECORRUPT with the record's damage, or NULL. */
KTI_CHECKED struct kti_error *kti_kt_damage(const struct kti_kt_record *record);

/* layouts.c: read the index's table of layouts. With no DWARF it becomes the program's types. */
void kti_kt_use_layouts(struct kti_kt *kt);
/* The variable from which one of libkt's facilities hangs. False, with no error, if the kernel does
 * not use it. The table comes before DWARF, since libkt may have been built without -g. */
bool kti_kt_facility(struct kti_kt *kt, const char *name, struct kti_object *variable,
		     struct kti_error **err);

/* One of libkt's structures, by the table or else by DWARF. */
struct kti_object kti_kt_object_at(struct kti_kt *kt, const char *tag, uint64_t address,
				   struct kti_error **err);
/* Follow a link of a list or a tree. The address is 0 at the end, and after a failure; reaching
 * what is in `seen` is one. */
struct kti_object kti_kt_next(struct kti_object object, const char *link, struct kti_map *seen,
			      struct kti_error **err);

/* trace.c */
struct kti_error *kti_kt_trace(struct kti_target *target, struct kti_arena *arena,
			       struct kti_trace *trace);

/* shots.c */
struct kti_error *kti_kt_stackshot(struct kti_target *target, struct kti_arena *arena,
				   struct kti_shots *shots);
struct kti_error *kti_kt_corpses(struct kti_target *target, struct kti_arena *arena,
				 struct kti_shots *shots);

/* account.c */
struct kti_error *kti_kt_usage(struct kti_target *target, enum kti_account_by by,
			       struct kti_arena *arena, kti_usages *usages);

/* sysctl.c */
struct kti_error *kti_kt_sysctls(struct kti_target *target, struct kti_arena *arena,
				 kti_sysctls *sysctls);

/* log.c */
struct kti_error *kti_kt_log(struct kti_target *target, struct kti_arena *arena, kti_lines *lines);
struct kti_error *kti_kt_more_log(struct kti_target *target, struct kti_arena *arena,
				  kti_lines *lines);

/* live.c */
extern const struct kti_control kti_kt_control;
/* The value that a handler computes. */
KTI_CHECKED struct kti_error *kti_kt_ask_sysctl(struct kti_target *target, const char *name,
						struct kti_arena *arena, const char **value);

/* threads.c */
struct kti_error *kti_kt_panics(struct kti_target *target, struct kti_arena *arena,
				kti_panics *panics);
struct kti_error *kti_kt_threads(struct kti_target *target, struct kti_arena *arena,
				 kti_threads *threads);
struct kti_error *kti_kt_running(struct kti_target *target, struct kti_arena *arena,
				 kti_threads *threads);
struct kti_error *kti_kt_stack(struct kti_target *target, const struct kti_thread *thread,
			       struct kti_arena *arena, struct kti_stack *stack);
struct kti_error *kti_kt_crashed_cpu(struct kti_target *target, int *cpu);

#endif
