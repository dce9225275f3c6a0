/* A kernel's trace: streams of events, one for each CPU of each instance of its tracer. */
#ifndef KTI_TRACE_H
#define KTI_TRACE_H

#include <kt/abi/trace.h>

#include "inspect/debug/unwind/unwind.h"
#include "inspect/model/stops.h"
#include "inspect/model/wall.h"

enum kti_event_kind {
	KTI_EVENT_POINT,
	KTI_EVENT_BEGIN,
	KTI_EVENT_END,
	KTI_EVENT_SWITCH,
	KTI_EVENT_SAMPLE,
	KTI_EVENT_CHANGE, /* in what is recorded, so that a begin or an end may be missing */
	KTI_EVENT_LOST,   /* a gap, which has only a time, a CPU or perhaps a thread, and `lost` */
};

/* The part of an event that is cheap to read. A negative number is not known. */
struct kti_event {
	enum kti_event_kind kind;
	int64_t time_ns;
	int64_t tid, pid;
	const char *name;     /* lasts as long as the trace */
	const char *interval; /* what a begin and its end have in common, if not their name */
	bool is_outermost; /* a begin which shows that its thread's open intervals have all ended */
	const char *process; /* the process's name, or NULL */
	int64_t debugid;
	int64_t lost;
	struct kti_stream *stream;
	const void *own; /* for the adapter, until the stream's next event */
};

static inline bool kti_event_breaks_pairs(const struct kti_event *event)
{
	return event->kind == KTI_EVENT_LOST || event->kind == KTI_EVENT_CHANGE;
}

static inline const char *kti_interval_of(const struct kti_event *event)
{
	return event->interval ? event->interval : event->name;
}

struct kti_argument {
	const char *name; /* NULL if only the argument's position is known */
	enum {
		KTI_ARG_UNSIGNED,
		KTI_ARG_SIGNED,
		KTI_ARG_ADDRESS,
		KTI_ARG_TEXT
	} type;
	uint64_t number;
	const char *text;
};

/* The rest of an event. Whatever it lacks is zero. */
struct kti_details {
	const char *text; /* NULL if the record cannot be decoded */
	/* The text is the kernel's own: it names the event, and may have several lines. */
	bool text_is_whole;
	const char *reason; /* why the text is only the raw fields, or NULL */
	KTI_VECTOR(struct kti_argument) args;
	bool has_named_args;
	bool is_error;
	const char *file;
	unsigned line;
	uint64_t caller;
	const char *thread_name;

	struct kti_switch {
		int64_t tid, pid;
		const char *name;
		bool is_idle;
		unsigned left_state; /* enum kt_thread_state, of the thread that leaves the CPU */
	} next;

	/* What only ftrace has. */
	struct kti_cursor record;
	const char *context; /* the letters for interrupts and preemption */
	struct kti_linux_switch {
		const char *left_name;
		uint64_t left_state;
		int64_t left_priority, next_priority;
	} * linux_switch;

	/* A sample's stack: the kernel's frames, and then user mode's. */
	struct kti_stack stack;
	size_t kernel_frames;
	bool stack_is_cut;
};

struct kti_stream_ops {
	/* Go back to an event that has been yielded. The oldest has the number 0. */
	void (*seek)(struct kti_stream *stream, uint64_t number);
	/* Yield the next event, whose time is no earlier than the last one's. False at the end.
	 * What cannot be read goes to the program's report. */
	bool (*next)(struct kti_stream *stream, struct kti_event *event);
	void (*describe)(const struct kti_event *event, struct kti_arena *arena,
			 struct kti_details *details);
	/* May be NULL. Otherwise `describe` gives only what a line of text needs, and this the
	 * rest.
	 */
	void (*elaborate)(const struct kti_event *event, struct kti_arena *arena,
			  struct kti_details *details);
};

/* What the `time_ns` of a stream's events really is. */
enum kti_time_scale {
	KTI_NS_SINCE_BOOT,
	KTI_NS_SINCE_OTHER,
	KTI_TICKS,
};

/* An adapter's own structure begins with this. */
struct kti_stream {
	const struct kti_stream_ops *ops;
	const char *instance;
	int cpu;           /* negative for the ring of a process's thread */
	const char *clock; /* the clock's name, if the kernel has several */
	enum kti_time_scale scale;
	size_t page_size;     /* of ftrace's ring; 0 for other kernels */
	bool big_endian;      /* of ftrace's records */
	int64_t filled_at_ns; /* when it stopped taking events for lack of room, or negative */
	bool is_damaged;      /* the stream may lack events at any time */
	const struct kti_stops *stops;     /* on its own clock, unshifted; may be NULL */
	const struct kti_wall_clock *wall; /* likewise, where the trace has no boot_wall_ns */

	/* Set by whoever merges the stream. The shift is added to the time of each event. */
	const struct kti_origin *origin;
	int64_t shift_ns;
};

/* For how long a debugger kept the event's kernel stopped, between that time and the event. */
static inline uint64_t kti_stopped_since(int64_t time_ns, const struct kti_event *event)
{
	const struct kti_stream *stream = event->stream;

	return kti_stopped_between(stream->stops, time_ns - stream->shift_ns,
				   event->time_ns - stream->shift_ns);
}

/* Whether there may have been stops since that time which the kernel has forgotten. */
static inline bool kti_stops_are_forgotten(const struct kti_stream *stream, int64_t time_ns)
{
	return stream->stops && time_ns - stream->shift_ns < stream->stops->known_from_ns;
}

struct kti_instance {
	const char *name;
	const char *status; /* for people: who owns it, and what it leaves out; may be NULL */
	const char *tracer; /* ftrace's; may be NULL */
	const char *damage; /* which part cannot be read, or NULL */
	KTI_VECTOR(struct kti_stream *) streams;
};

/* How ftrace frames its records. A kind below these is a length, in words of 4 bytes. */
enum {
	KTI_FTRACE_PADDING = 29,
	KTI_FTRACE_TIME_EXTEND = 30,
	KTI_FTRACE_KIND_BITS = 5,
	KTI_FTRACE_KIND_MASK = (1 << KTI_FTRACE_KIND_BITS) - 1,
	KTI_FTRACE_DELTA_BITS = 27,
	KTI_FTRACE_DELTA_MASK = (1 << KTI_FTRACE_DELTA_BITS) - 1,
	KTI_FTRACE_LEAST_RECORD = 8,
};

/* A record's first word is two bit-fields: the kind, and the time since the record before. */
static inline unsigned kti_ftrace_kind_shift(bool big_endian)
{
	return kti_bit_field_shift(4, 0, KTI_FTRACE_KIND_BITS, big_endian);
}

static inline unsigned kti_ftrace_delta_shift(bool big_endian)
{
	return kti_bit_field_shift(4, KTI_FTRACE_KIND_BITS, KTI_FTRACE_DELTA_BITS, big_endian);
}

/* The files of ftrace that explain its records. */
struct kti_tracefs {
	KTI_VECTOR(struct kti_format_file {
		const char *system;
		const char *text;
	})
	formats;
	const char *kallsyms, *printk_formats;
};

/* Linux makes up its boot id when that is first read, as libkt in a process always does. */
#define KTI_UNREAD_BOOT_ID "unread"

struct kti_trace {
	KTI_VECTOR(struct kti_instance) instances; /* the default one first */
	int64_t boot_wall_ns;                      /* the time of boot since 1970, or negative */
	bool has_processes;                        /* its events name their processes */
	bool shares_gaps;                          /* a gap on one CPU is a gap on all */

	/* For merging the trace with others. Each may be NULL. */
	const char *origin, *boot_id;
	const char *process; /* of all its events */
	bool knows_local_lead;
	int64_t local_lead_ns; /* of ftrace's clock "local" over CLOCK_MONOTONIC */

	/* Set beforehand, for a trace that spreads strings and samples over several events. */
	bool wants_strings, wants_samples;
	bool has_no_samples;
	/* If not 0, the next read_more may give a gap for all but so many of a stream's events. */
	uint64_t enough;
	/* If not 0, read_more leaves later events for its next call, unless that would lose them.
	 */
	int64_t until_ns;

	/* These may be NULL. The files cover the events that have been described so far. */
	void (*list_files)(const struct kti_trace *trace, struct kti_arena *arena,
			   struct kti_tracefs *files);
	void (*close)(struct kti_trace *trace);
	/* The streams of a running kernel start empty. This replaces the events of some of them by
	 * those that have come since, and leaves the others unusable. */
	struct kti_error *(*read_more)(struct kti_trace *trace, struct kti_stream **streams,
				       size_t count);
	void *own;
};

#endif
