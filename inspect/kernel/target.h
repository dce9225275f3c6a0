/* A target: one kernel, whatever it is and however it was saved. Each kernel's adapter yields
 * the same records, so that every command is written once. */
#ifndef KTI_TARGET_H
#define KTI_TARGET_H

#include "inspect/debug/search.h"
#include "inspect/debug/unwind.h"
#include "inspect/kernel/usage.h"
#include "inspect/source/dump.h"
#include "inspect/source/live/live.h"
#include "inspect/source/timebase.h"

/* In these records a negative number, or a NULL string, is not known. */
#define KTI_UNKNOWN (-1)

struct kti_thread {
	const char *id; /* unique in the target */
	int64_t tid, pid;
	const char *name;
	const char *state;
	int cpu; /* that it is on, or last ran on */
	bool on_cpu;
	bool is_offline;    /* it is the idle thread of a CPU that was offline */
	uint64_t address;   /* of the kernel's structure for it, or 0 */
	uint64_t waits_for; /* the object on which it is blocked, or 0 */
	uint64_t owner;     /* the tid that holds that, or 0 */
	const void *own;    /* for the adapter */

	const char *task; /* its process's name, where that is not its own */
	/* What more is known of a wait. A number that is 0 is not known. */
	struct {
		const char *kind, *label;
		const char *function; /* the first on its stack that is not the wait's own */
		uint64_t owner_pid;
		uint64_t last_tid, last_pid; /* at the end of the chain of waits */
	} wait;
};

struct kti_line {
	int64_t time_ns;
	unsigned level; /* as in syslog */
	const char *text;
	int cpu;
	bool after_gap; /* lines were lost just before it */
	bool from_user; /* a process wrote it */
	uint64_t lost;  /* how many lines the gap had, or 0 if that is not known */
	const char *subsystem;
};

/* Bytes that the kernel attached to a panic. */
struct kti_attachment {
	const char *name;
	struct kti_cursor bytes;
	bool is_cut;
	bool faulted; /* the kernel faulted while making it */
};

/* The gravest first. */
enum kti_panic_kind {
	KTI_PANIC,
	KTI_OOPS,
	KTI_SANITIZER, /* a kernel runs on after these */
	KTI_BUG,
	KTI_STALL,
	KTI_WARNING,
	KTI_UNKNOWN_KIND, /* its beginning is lost */
};

struct kti_register {
	const char *name;
	uint64_t value;
};

struct kti_finding; /* in finding.h */

struct kti_panic {
	const char *message;
	int64_t time_ns;
	int cpu;
	int64_t tid;
	const char *name;
	const char *thread; /* its id, if it is still in the target */
	struct kti_stack stack;
	KTI_VECTOR(struct kti_attachment) attachments;
	bool from_earlier_boot; /* a console log can hold several */
	bool was_survived;      /* the kernel ran on, so it is not the cause */
	enum kti_panic_kind kind;
	size_t follows; /* how far before it in its list is the report that led to it, or 0 */
	KTI_VECTOR(struct kti_register) registers; /* as a log names them */
	const struct kti_finding *finding; /* NULL unless it is from one of libkt's sanitizers */
};

static inline bool kti_panic_is_fatal(const struct kti_panic *panic)
{
	return panic->kind <= KTI_OOPS;
}

struct kti_sysctl {
	const char *name;
	const char *number; /* as in "1.4" */
	const char *value;  /* as the kernel would print it */
	const char *reason; /* why there is no value */
	const char *description;
	bool writable;
	bool is_root_only; /* no other user may read it */
	const char *handler;
	const char *initial; /* the value in the kernel's image, if it was asked for and is there */
};

struct kti_sysctl_view {
	const struct kti_thread *thread; /* whose namespaces to use; NULL for the first ones */
	bool wants_initial;
};

/* Something that points at the cause. */
struct kti_hint {
	const char *kind;
	const char *text; /* of the last or the worst, if there are `count` of them */
	int64_t time_ns;
	size_t count;
};

struct kti_vitals {
	int64_t uptime_ns;
	int64_t load[3]; /* in hundredths */
	const char *taint;
	int64_t memory_total, memory_free;
	KTI_VECTOR(struct kti_hint) hints;
};

typedef KTI_VECTOR(struct kti_sysctl) kti_sysctls;
typedef KTI_VECTOR(struct kti_thread) kti_threads;
typedef KTI_VECTOR(struct kti_line) kti_lines;
typedef KTI_VECTOR(struct kti_panic) kti_panics;

struct kti_target;
struct kti_collectors; /* in collector.h */
struct kti_control;    /* in live.h */
struct kti_explorer;   /* in explorer.h */
struct kti_trace;      /* in trace.h */
struct kti_shots;      /* in shots.h */

typedef struct kti_error *kti_trace_fn(struct kti_target *target, struct kti_arena *arena,
				       struct kti_trace *trace);

/* Each appends all that it can find, and fails if that is not everything. A target whose `kernel`
 * is NULL has only `panics` and `crashed_cpu`. */
struct kti_target_ops {
	/* In the order in which they happened. */
	struct kti_error *(*panics)(struct kti_target *target, struct kti_arena *arena,
				    kti_panics *panics);
	/* NULL if the target is of a kind that has none. */
	struct kti_error *(*log)(struct kti_target *target, struct kti_arena *arena,
				 kti_lines *lines);
	struct kti_error *(*threads)(struct kti_target *target, struct kti_arena *arena,
				     kti_threads *threads);
	/* The thread on each CPU, in order. This works even if the list of threads is corrupt. */
	struct kti_error *(*running)(struct kti_target *target, struct kti_arena *arena,
				     kti_threads *threads);
	/* A thread that has no stack to show is no failure: the stack's note says why. */
	struct kti_error *(*stack)(struct kti_target *target, const struct kti_thread *thread,
				   struct kti_arena *arena, struct kti_stack *stack);
	/* Set *cpu to the one that brought the kernel down, or to KTI_UNKNOWN if none did. */
	struct kti_error *(*crashed_cpu)(struct kti_target *target, int *cpu);

	/* These may be NULL. */
	/* Give a survived report's frames their addresses and lines, which `panics` leaves out. */
	void (*resolve_frames)(struct kti_target *target, struct kti_panic *panic,
			       struct kti_arena *arena);
	struct kti_error *(*sysctls)(struct kti_target *target, struct kti_arena *arena,
				     kti_sysctls *sysctls);
	/* For a kernel that has namespaces, in place of the above. */
	struct kti_error *(*view_sysctls)(struct kti_target *target,
					  const struct kti_sysctl_view *view,
					  struct kti_arena *arena, kti_sysctls *sysctls);
	/* Set each thread's `waits_for` and `owner`, if that takes more work than listing them. */
	struct kti_error *(*find_waits)(struct kti_target *target, kti_threads *threads);
	/* Fill in what is known, given the target's threads and log. */
	struct kti_error *(*vitals)(struct kti_target *target, const kti_threads *threads,
				    const kti_lines *lines, struct kti_arena *arena,
				    struct kti_vitals *vitals);
	struct kti_error *(*usage)(struct kti_target *target, enum kti_account_by by,
				   struct kti_arena *arena, kti_usages *usages);
	kti_trace_fn *trace;
	kti_trace_fn *second_trace; /* it adds no instance if the target has no second tracer */
	struct kti_error *(*stackshot)(struct kti_target *target, struct kti_arena *arena,
				       struct kti_shots *shots);
	struct kti_error *(*corpses)(struct kti_target *target, struct kti_arena *arena,
				     struct kti_shots *shots);
	/* Read the collector of that name, or with NULL the widest. None is chosen if none fits. */
	struct kti_error *(*coverage)(struct kti_target *target, const char *name,
				      struct kti_arena *arena, struct kti_collectors *collectors);
	const struct kti_explorer *explorer;
};

struct kti_open_options {
	struct kti_search_options images;
	struct kti_report *report; /* must outlive the target */
	const char *const *parts;  /* of a split dump, if the user named them */
	size_t part_count;
	const struct kti_file *file; /* if the path is open already; it is taken over */
	struct kti_link *link;       /* the same, for a remote target */
	int link_timeout_ms;         /* 0 for the usual */

	/* For XNU's formats. Each may be zero. */
	const char *baseline, *codes;
	struct kti_timebase timebase;
};

/* An adapter's own structure begins with this, and comes from kti_alloc. */
struct kti_target {
	const struct kti_target_ops *ops;
	struct kti_program program;
	struct kti_file file;
	kti_files parts;  /* the other files of a split dump */
	kti_paths inputs; /* other files that were named or read with it */

	const char *kernel; /* such as "kt" or "linux"; NULL for a text with no panic in it */
	const struct kti_core *own_core; /* if it is one of libkt's */
	const char *format;              /* of the file, for people */
	const char *release;
	const char *build_id;
	const char *hostname; /* of the machine that ran it, or NULL */
	int cpus;
	bool has_all_threads;   /* a console log has only those that were on a CPU */
	bool has_waits;         /* its threads say what they wait for */
	const char *damage;     /* what is wrong with the file as a whole, or NULL */
	const char *why_absent; /* as in a report */
	bool is_snapshot;       /* it would not say if the kernel had crashed */

	const struct kti_core *core; /* NULL unless it is a core or a running kernel */
	struct kti_note found_note;  /* one that the core should have had, if it has an owner */
	uint64_t anchor; /* of libkt's tracer in a process or in Linux, once that is found */

	/* Only for a running kernel. */
	struct kti_live *live;
	const struct kti_control *control; /* NULL if it can only be read */
	const char *name;
	struct kti_open_options options;
	uint64_t changes_seen;
};

/* In the error for a text that has only signs of a crash. " of " follows if its system is known. */
#define KTI_UNREAD_CRASH "tells of a crash"

/* Tell the file's kind from its content, and find its kernel image. Errors name the path.
 * "remote:ADDRESS" is a running kernel, which is left stopped; the path and what the options point
 * to must then outlive the target. So must they for "pid:PID" and /dev/kt, which are not stopped.
 */
KTI_CHECKED struct kti_error *kti_target_open(const char *path,
					      const struct kti_open_options *options,
					      struct kti_target **target);
/* Note a file that no output may replace. `target` may be NULL. */
void kti_target_add_input(struct kti_target *target, const char *path);
/* Whether the path leads to the target, to an image that it has loaded, or to such a file. */
bool kti_target_reads(const struct kti_target *target, const char *path);

void kti_target_close(struct kti_target *target);

/* These three do nothing unless the kernel is running. If it may have changed since it was opened,
 * stop it and replace *target. */
KTI_CHECKED struct kti_error *kti_target_refresh(struct kti_target **target);
/* Holds nest, and the kernel runs on when the last ends. That fails if the link broke meanwhile. */
void kti_target_hold(struct kti_target *target);
KTI_CHECKED struct kti_error *kti_target_release(struct kti_target *target);

/* The one that the target is about: what began the last crash, or else the gravest that is not
 * known to have been survived. May be NULL. */
const struct kti_panic *kti_panic_cause(const kti_panics *panics);

/* A name for the bug that stays the same across boots and builds. NULL if the message is lost, or
 * the frames have no names. The panic must be in its list. */
const char *kti_panic_signature(const struct kti_panic *panic, struct kti_arena *arena);

#endif
