/* A target: one kernel, whatever it is and however it was saved. Each kernel's adapter yields
 * the same records, so that every command is written once. */
#ifndef KTI_TARGET_H
#define KTI_TARGET_H

#include <assert.h>

#include "inspect/debug/image/search.h"
#include "inspect/debug/object/query.h"
#include "inspect/debug/unwind/unwind.h"
#include "inspect/format/apple/timebase.h"
#include "inspect/format/dump.h"
#include "inspect/live/live.h"
#include "inspect/model/usage.h"

/* In these records a negative number, or a NULL string, is not known. */
#define KTI_UNKNOWN (-1)

/* A thread that probably holds a lock. */
struct kti_suspect {
	const struct kti_thread *thread; /* in the same list as the lock's waiters */
	const char *clue;                /* why, for people */
};

typedef KTI_VECTOR(struct kti_suspect) kti_suspects;

struct kti_thread {
	const char *id; /* unique in the target */
	int64_t tid, pid;
	const char *name;
	const char *state;
	int cpu; /* the CPU that it is on, or last ran on */
	bool on_cpu;
	bool is_offline;    /* it is the idle thread of a CPU that was offline */
	uint64_t address;   /* of the kernel's structure for it, or 0 */
	uint64_t waits_for; /* the object on which it is blocked, or 0 */
	uint64_t owner;     /* the tid of that object's holder, or 0 */
	const void *own;    /* for the adapter */

	const struct kti_stack *stack; /* if finding the thread took its stack; otherwise NULL */
	const char *task;              /* its process's name, where that is not its own */
	/* What more is known of a wait. A number that is 0 is not known. */
	struct {
		const char *kind;
		const char *label;  /* the object's name: of a port, a disk, a file, a workqueue */
		const char *detail; /* a phrase for people, as in "a read at sector 8" */
		uint64_t ns;        /* at least how long it has lasted; at most, for a spin */
		const char *function; /* the first on its stack that is not the wait's own */
		uint64_t owner_pid;
		uint64_t last_tid, last_pid; /* at the end of the chain of waits */
		kti_suspects suspects;       /* if `owner` is not known */
		bool is_owner_doubtful;      /* the lock may name a dead thread at its address */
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
	KTI_SANITIZER, /* a kernel runs on after this kind and those below */
	KTI_BUG,
	KTI_STALL,
	KTI_WARNING,
	KTI_UNKNOWN_KIND, /* the report's beginning is lost */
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
	const char *thread; /* that thread's id, if the target still has the thread */
	struct kti_stack stack;
	KTI_VECTOR(struct kti_attachment) attachments;
	bool from_earlier_boot; /* a console log can hold several */
	bool was_survived;      /* the kernel ran on, so it is not the cause */
	enum kti_panic_kind kind;
	size_t follows; /* the distance back in the list to the report that led here, or 0 */
	KTI_VECTOR(struct kti_register) registers; /* as a log names them */
	/* The code that a log quotes, and the offset in it of the first frame's instruction. */
	struct {
		struct kti_cursor bytes;
		size_t mark;
	} code;
	/* The lowest addresses of the task's stack and the IRQ stack, if a report gives them. */
	uint64_t stack_bases[2];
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

/* Which values of the sysctls to read. */
struct kti_sysctl_scope {
	const struct kti_thread *thread; /* whose namespaces to use; NULL for the first ones */
	bool wants_initial;
};

/* A sign of trouble that may point at the cause. */
struct kti_hint {
	const char *kind;
	const char *text; /* of the last or the worst, if there are `count` of them */
	int64_t time_ns;
	size_t count;

	/* For the finding that `why` makes of it. Each may be NULL. */
	const char *detail; /* a line of evidence */
	const char *next;   /* a command that shows more */
	const char *thread; /* the id of the thread that it is about */
};

typedef KTI_VECTOR(struct kti_hint) kti_hints;

struct kti_vitals {
	int64_t uptime_ns;
	int64_t load[3]; /* in hundredths */
	const char *taint;
	int64_t memory_total, memory_free;
	kti_hints hints;
};

typedef KTI_VECTOR(struct kti_sysctl) kti_sysctls;
typedef KTI_VECTOR(struct kti_thread) kti_threads;
typedef KTI_VECTOR(struct kti_line) kti_lines;
typedef KTI_VECTOR(struct kti_panic) kti_panics;

struct kti_target;
struct kti_control; /* in live.h */
struct kti_subject; /* in subject.h */

/* What every kernel's adapter gives. Each function appends all that it can find, in the query's
 * arena. If that is not everything, the query has an error or damage. A target whose `kernel` is
 * NULL has only `panics` and `crashed_cpu`. */
struct kti_target_ops {
	/* In the order in which they happened. */
	void (*panics)(struct kti_query *q, kti_panics *panics);
	/* NULL if the target is of a kind that has no log. */
	void (*log)(struct kti_query *q, kti_lines *lines);
	void (*threads)(struct kti_query *q, kti_threads *threads);
	/* How many of those there are, by the kernel's own count. It may be NULL. */
	void (*count_threads)(struct kti_query *q, uint64_t *count);
	/* The thread on each CPU, in order. This works even if the list of threads is corrupt. */
	void (*running)(struct kti_query *q, kti_threads *threads);
	/* A thread that has no stack to show is no failure: the stack's note says why. */
	void (*stack)(struct kti_query *q, const struct kti_thread *thread,
		      struct kti_stack *stack);
	/* A hint that the stacks of these threads come next, in order. It may be NULL, and is given
	 * again before each. */
	void (*expect_stacks)(struct kti_program *program, const struct kti_thread *threads,
			      size_t count);
	/* Set *cpu to the CPU that brought the kernel down, or to KTI_UNKNOWN if none did. */
	void (*crashed_cpu)(struct kti_query *q, int *cpu);
	/* All else that is known of the kernel. The list ends with NULL, and may be NULL. */
	const struct kti_subject *const *subjects;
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
	const struct kti_core *own_core; /* if the target is a core of libkt's */
	const char *format;              /* of the file, for people */
	const char *release;
	const char *build_id;
	const char *hostname; /* of the machine that ran it, or NULL */
	int cpus;
	bool has_all_threads;   /* a console log has only those that were on a CPU */
	bool has_waits;         /* its threads say what they wait for */
	const char *damage;     /* what is wrong with the file as a whole, or NULL */
	const char *why_absent; /* for kti_report's member of that name */
	bool is_snapshot;       /* its format does not record a crash */

	const struct kti_core *core; /* NULL unless it is a core or a running kernel */
	struct kti_note found_note;  /* a note that the core lacked, if `owner` is set */
	uint64_t anchor; /* of libkt's tracer in a process or in Linux, once that is found */

	/* Only for a running kernel. */
	struct kti_live *live;
	const struct kti_control *control; /* NULL if the kernel can only be read */
	const char *name;
	struct kti_open_options options;
	uint64_t changes_seen;
};

static inline struct kti_target *kti_target_of(const struct kti_query *q)
{
	return KTI_CONTAINER(q->program, struct kti_target, program);
}

/* For a caller that returns errors: call `function` with a new query and the other arguments. This
 * yields the query's error, or else its first damage, so NULL means that the answer is whole.
 * KTI_ASK also reports all the damage to the user. */
#define KTI_ASK(target, ...) KTI_ASK_TELLING((target)->program.report, target, __VA_ARGS__)
#define KTI_ASK_QUIETLY(...) KTI_ASK_TELLING(NULL, __VA_ARGS__)
#define KTI_ASK_TELLING(listener, target, results, function, ...)                    \
	({                                                                           \
		__auto_type function_ = (function);                                  \
		struct kti_report heard_ = { .why_absent = (target)->why_absent };   \
		struct kti_query asked_ = kti_query_of(&(target)->program, results); \
                                                                                     \
		asked_.report = &heard_;                                             \
		assert(function_);                                                   \
		function_(&asked_, __VA_ARGS__);                                     \
		kti_end_asking(&asked_, listener);                                   \
	})
KTI_CHECKED struct kti_error *kti_end_asking(struct kti_query *q, struct kti_report *report);

/* In the error for a text that has only signs of a crash. " of " follows if its system is known. */
#define KTI_UNREAD_CRASH "tells of a crash"

/* Tell the file's kind from its content, and find its kernel image. Errors name the path.
 * "remote:ADDRESS" is a running kernel, which is left stopped; the path and what the options point
 * to must then outlive the target. So must they for "pid:PID", /dev/kt and /proc/kcore, which are
 * not stopped.
 */
KTI_CHECKED struct kti_error *kti_target_open(const char *path,
					      const struct kti_open_options *options,
					      struct kti_target **target);
/* Note a file that no output may replace. `target` may be NULL. */
void kti_target_add_input(struct kti_target *target, const char *path);
/* Whether the path leads to the target, to an image that it has loaded, or to such a file. */
bool kti_target_reads(const struct kti_target *target, const char *path);

void kti_target_close(struct kti_target *target);

/* The next three do nothing unless the kernel is running. */

/* If the kernel may have changed since it was opened, stop it and replace *target. */
KTI_CHECKED struct kti_error *kti_target_refresh(struct kti_target **target);
/* Holds nest, and the kernel runs on when the last ends. That fails if the link broke meanwhile. */
void kti_target_hold(struct kti_target *target);
KTI_CHECKED struct kti_error *kti_target_release(struct kti_target *target);

/* The report that the target is about: the one that began the last crash, or else the gravest that
 * is not known to have been survived. May be NULL. */
const struct kti_panic *kti_panic_cause(const kti_panics *panics);

/* A name for the bug that stays the same across boots and builds. NULL if the message is lost, or
 * the frames have no names. The panic must still be in its kti_panics. */
const char *kti_panic_signature(const struct kti_panic *panic, struct kti_arena *arena);

#endif
