/* The reports that kernels print, as the parsers of each kernel's text find them. */
#ifndef KTI_LOGBOOK_H
#define KTI_LOGBOOK_H

#include "inspect/base/match.h"
#include "inspect/model/target.h"

/* A line without its known prefixes. It has no tabs, and no spaces at its end. */
struct kti_text_line {
	const char *text;
	size_t number;        /* counts only lines that are not empty */
	size_t line_in_file;  /* for messages */
	const char *tagged;   /* the text, with any prefix of unknown kind */
	struct kti_word host; /* from syslog or the journal; empty if not known */
	int64_t time_ns;
	unsigned clock;   /* the time of day that a prefix gives, in seconds, or 0 */
	int64_t date;     /* a prefix's date, in seconds from an unknown day, or 0 */
	uint64_t writer;  /* differs between CPUs, tasks or hosts, where prefixes tell them apart */
	bool has_clock;   /* a prefix has a time without brackets, as syslog's does */
	bool is_kernels;  /* a prefix says that a kernel wrote it */
	bool is_doubtful; /* a prefix says that a process wrote it */
	bool has_sign;    /* it has a sign of the dialect that is taking it */
	bool is_unended;  /* the file ends in it, so its last word may be cut */
	bool may_be_wrapped; /* nearby lines are wrapped, so this may be too */
};

/* Damage for a report that the file ends in: its trace is cut, may be cut, or stops within a
 * line. */
extern const char kti_trace_is_cut[], kti_trace_may_be_cut[], kti_line_may_be_cut[];
/* Damage for a report that the next boot begins in. */
extern const char kti_cut_by_reset[];
/* The note of a stack that has only what the kernel marked as unreliable. */
extern const char kti_frames_are_guesses[];

struct kti_logged_module {
	const char *name, *taint;
	struct kti_span span;
};

/* Each string may be NULL. The stack is as it was printed, and the cause is from `own_from` on. */
struct kti_logged {
	struct kti_panic panic;
	const char *kernel, *release, *build_id, *taint, *hostname;
	const char *hardware; /* what follows Linux's "Hardware name: " */
	const struct kti_arch *arch;
	int64_t pid;
	uint64_t load_offset;
	bool has_load_offset;
	bool has_call_addresses; /* a frame's pc is its call, not a return address */
	KTI_VECTOR(struct kti_logged_module) modules;
	bool lists_modules;    /* even if the list is empty */
	bool may_lack_modules; /* the file ends within the list */
	const char *damage;    /* a constant that says what the report lacks */
	size_t line, last_line, boot;
	int64_t last_ns;   /* the time of its last line */
	int64_t date;      /* of its first line */
	bool is_kdumps;    /* it is from the kdump capture kernel */
	bool has_end;      /* the kernel has printed the line that closes it */
	size_t cause_line; /* of the report that led to it, or 0 */
};

/* A line that tells of a crash which no dialect reads. An empty text means that there is none. */
struct kti_unread {
	char text[160];
	size_t line;
	const char *system; /* the only system that prints such a line, or NULL */
};

struct kti_logbook {
	struct kti_arena *arena;
	KTI_VECTOR(struct kti_logged) reports;
	size_t boot;
	size_t size, dropped; /* reports past a total size are only counted */
	size_t claimed_line;  /* a dialect sets this to hide a line from later dialects */
	struct kti_unread unread;
};

/* The parser of one kernel's reports. `state` starts as `size` zero bytes. */
struct kti_log_dialect {
	size_t size;
	/* Strings that may mark a report. With no report open, the dialect gets only lines that
	 * have one. */
	const char *const *signs;
	bool wants_line_before; /* it also gets the line before each sign */
	/* If the line begins a report, returns where in it the report's own text starts. Otherwise
	 * NULL. */
	const char *(*take)(void *state, const struct kti_text_line *line,
			    struct kti_logbook *book);
	bool (*is_open)(const void *state);
	/* Close what is open, and free what the state holds. */
	void (*end)(void *state, struct kti_logbook *book);
};

/* Undo what mailers and word processors do to ASCII: no-break spaces, in UTF-8 or Latin-1, dashes,
 * curly quotes and characters with no width. Returns the new length. */
size_t kti_plain_text(char *text, size_t len);

/* Make tabs into spaces, and drop those at the end. Returns the text. */
char *kti_tidy_line(char *text);

/* A copy of an unended line, less the word that may be cut. */
const char *kti_without_last_word(const char *text, struct kti_arena *arena);

/* A new report that has only its position and its message, which may be NULL. */
struct kti_logged kti_logged_new(const struct kti_logbook *book, const struct kti_text_line *line,
				 const char *message, struct kti_arena *arena);
void kti_logged_add_frame(struct kti_logged *report, struct kti_frame frame,
			  struct kti_arena *arena);
/* Take " FILE:LINE [inline]", which tools add to frames. */
void kti_logged_position(struct kti_frame *frame, const char *text, struct kti_arena *arena);
/* Record a register, unless the report already has a value for it. */
void kti_logged_set_register(struct kti_logged *report, struct kti_word name, uint64_t value,
			     struct kti_arena *arena);
/* Take a line of "NAME: VALUE NAME: VALUE", and return whether it is one. */
bool kti_logged_registers(struct kti_logged *report, const char *text, struct kti_arena *arena);
/* NULL if there are too many. */
struct kti_logged_module *kti_logged_add_module(struct kti_logged *report, struct kti_word name,
						struct kti_arena *arena);
/* Why its stack is empty or in doubt, or NULL. */
const char *kti_logged_note(const struct kti_logged *report);
/* A CPU number from a report, as an int. */
int kti_logged_cpu(uint64_t number);

/* Add a copy of the report, keeping the book in the order of the text. */
void kti_logbook_add(struct kti_logbook *book, const struct kti_logged *report);

/* Convert a report to a panic. Its `follows` assumes a list of all the book's reports, in order. */
struct kti_panic kti_logbook_panic(const struct kti_logbook *book, size_t index);

/* Give the first frame the registers that the log names, if we know the architecture's. */
void kti_place_registers(const struct kti_arch *arch, struct kti_panic *panic,
			 struct kti_arena *arena);

#endif
