/* A kernel's trace: streams of events, one for each CPU of each instance of its tracer. */
#ifndef KTI_TRACE_H
#define KTI_TRACE_H

#include <kt/abi/trace.h>

#include "inspect/debug/unwind.h"

enum kti_event_kind {
	KTI_EVENT_POINT,
	KTI_EVENT_BEGIN,
	KTI_EVENT_END,
	KTI_EVENT_SWITCH,
	KTI_EVENT_SAMPLE,
	KTI_EVENT_CHANGE, /* in what is recorded, so that a begin or an end may be missing */
	KTI_EVENT_LOST,   /* a gap, which has only a time, a CPU and `lost` */
};

/* What is cheap to know. A negative number is not known. */
struct kti_event {
	enum kti_event_kind kind;
	int64_t time_ns;
	int64_t tid, pid;
	const char *name; /* lasts as long as the trace */
	int64_t debugid;
	int64_t lost;
	struct kti_stream *stream;
	const void *own; /* for the adapter, until the stream's next event */
};

static inline bool kti_event_breaks_pairs(const struct kti_event *event)
{
	return event->kind == KTI_EVENT_LOST || event->kind == KTI_EVENT_CHANGE;
}

struct kti_argument {
	const char *name; /* NULL if it is known only by its place */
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
	const char *text; /* NULL if it cannot be made out */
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

	/* A sample's stack: the kernel's frames, and then user mode's. */
	struct kti_stack stack;
	size_t kernel_frames;
	bool stack_is_cut;
};

struct kti_stream_ops {
	/* Go back to the oldest event. */
	void (*rewind)(struct kti_stream *stream);
	/* Yield the next event, whose time is no earlier than the last one's. False at the end.
	 * What cannot be read goes to the program's report. */
	bool (*next)(struct kti_stream *stream, struct kti_event *event);
	void (*describe)(const struct kti_event *event, struct kti_arena *arena,
			 struct kti_details *details);
};

/* An adapter's own structure begins with this. */
struct kti_stream {
	const struct kti_stream_ops *ops;
	const char *instance;
	int cpu;
	int64_t filled_at_ns; /* when it stopped taking events for lack of room, or negative */
	bool is_damaged;      /* so it may lack events at any time */
};

struct kti_instance {
	const char *name;
	const char *status; /* for people: who owns it, and what it leaves out; may be NULL */
	const char *damage; /* what of it cannot be read, or NULL */
	KTI_VECTOR(struct kti_stream *) streams;
};

struct kti_trace {
	KTI_VECTOR(struct kti_instance) instances; /* the default one first */
	int64_t boot_wall_ns;                      /* the time of boot since 1970, or negative */
};

#endif
