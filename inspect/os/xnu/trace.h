/* A kdebug trace, after one pass in the file's order has joined what is spread over its records. */
#ifndef KTI_XNU_TRACE_H
#define KTI_XNU_TRACE_H

#include "inspect/model/trace.h"
#include "inspect/os/xnu/xnu.h"

#define KTI_XNU_LOST 0x07020008
#define KTI_XNU_STRING_KINDS 6
#define KTI_XNU_TIMER "sample.timer"

/* A thread's ids and names during one stretch of the trace. Each change makes a new structure. */
struct kti_xnu_who {
	int64_t tid, pid;
	const char *process, *name;
	const struct kti_xnu_space *space;
};

/* The text that a record is a piece of, and the strings that its arguments stand for. */
struct kti_xnu_strings {
	const char
		*text; /* "" until the last piece; NULL if it is no piece, or its start is lost */
	const char *args[KTI_KDEBUG_ARGS];
};

struct kti_xnu_sample {
	const char *name;
	const struct kti_xnu_who *who;
	kti_xnu_pcs kernel, user;
	bool is_cut;
	bool has_stack, is_whole; /* one was begun; and every one that was begun was finished */
};

/* A thread that emits records: its identity, and the strings and samples that it has begun. */
struct kti_xnu_speaker {
	const struct kti_xnu_who *who;
	uint64_t losses; /* the trace's count of losses at its last record */

	struct kti_xnu_pieces {
		bool is_open;
		uint64_t id;
		KTI_VECTOR(char) text;
	} pieces[KTI_XNU_STRING_KINDS];
	uint64_t child, exec_pid; /* the thread or process that its next name is for */

	struct kti_xnu_sampling {
		struct kti_xnu_sample *sample;
		bool has_begin, wants_user, defers_user;
		kti_xnu_pcs *filling;
		uint64_t frames_left;
	} sampling;
	KTI_VECTOR(struct kti_xnu_sample *) awaiting; /* samples of it that lack a user stack */
};

struct kti_xnu_reader {
	struct kti_xnu *xnu;
	struct kti_arena *arena;
	struct kti_map speakers, strings, actions;
	uint64_t losses;
};

/* thread_map.c */
void kti_xnu_reader_start(struct kti_xnu_reader *reader);
void kti_xnu_reader_finish(struct kti_xnu_reader *reader);
/* The state of that thread. What it began before the trace's last loss of events is dropped. */
struct kti_xnu_speaker *kti_xnu_speaker(struct kti_xnu_reader *reader, uint64_t tid);
/* Follow new threads, execs and names. `text` is the string that the record ends, or NULL. */
void kti_xnu_follow_threads(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
			    const struct kti_kdebug_record *record, const char *text);
void kti_xnu_set_process(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
			 int64_t pid, const char *process);

/* strings.c: returns whether the record has any. */
bool kti_xnu_join_strings(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
			  const struct kti_kdebug_record *record, struct kti_xnu_strings *strings);

/* samples.c: returns the sample that the record begins, which later ones fill in, or NULL. */
struct kti_xnu_sample *kti_xnu_join_samples(struct kti_xnu_reader *reader,
					    struct kti_xnu_speaker *speaker,
					    const struct kti_kdebug_record *record,
					    const struct kti_xnu_strings *strings);

#endif
