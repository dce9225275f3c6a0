/* The reports that kernels print, as the parsers of each kernel's text find them. */
#ifndef KTI_LOGBOOK_H
#define KTI_LOGBOOK_H

#include "inspect/base/match.h"
#include "inspect/kernel/target.h"

/* A line less the prefixes that are known. It has no tabs, and no spaces at its end. */
struct kti_text_line {
	const char *text;
	size_t number;        /* counts only lines that are not empty */
	size_t line_in_file;  /* for people */
	const char *tagged;   /* the text with any prefix that is of no known kind */
	struct kti_word host; /* that syslog or the journal names, if its length is not 0 */
	int64_t time_ns;
	unsigned clock;   /* the time of day that a prefix gives, in seconds, or 0 */
	int64_t date;     /* its date too, as seconds from an unknown day, or 0 */
	uint64_t writer;  /* differs between CPUs, tasks or hosts, where prefixes tell them apart */
	bool has_clock;   /* a prefix has a time without brackets, as syslog's does */
	bool is_kernels;  /* a prefix says that a kernel wrote it */
	bool is_doubtful; /* or that a process did */
	bool has_sign;    /* it has one of the signs of the dialect that is given it */
	bool is_unended;  /* the text stops in it, so its last word may be a piece of one */
	bool may_be_wrapped; /* the lines near it are, and it may go on in the next */
};

/* What a report lacks if the text stops in it: surely, perhaps, or in the middle of a line. */
extern const char kti_trace_is_cut[], kti_trace_may_be_cut[], kti_line_may_be_cut[];
/* Or if the next boot begins in it. */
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
	const char *kernel, *release, *build_id, *arch, *taint, *hostname;
	int64_t pid;
	uint64_t load_offset;
	bool has_load_offset;
	bool has_call_addresses; /* a frame's pc is that of its call, and no return address */
	KTI_VECTOR(struct kti_logged_module) modules;
	bool lists_modules;    /* if only to say that there are none */
	bool may_lack_modules; /* the text stops in their list */
	const char *damage;    /* a constant, which says what it lacks */
	size_t line, last_line, boot;
	int64_t last_ns;   /* the time of its last line */
	int64_t date;      /* of its first line, as that has it */
	bool is_kdumps;    /* it is from the kernel that boots to save a dump */
	bool has_end;      /* the kernel has printed the line that closes it */
	size_t cause_line; /* of the report that led to it, or 0 */
};

/* A line that tells of a crash which no dialect reads. There is none if the text is empty. */
struct kti_unread {
	char text[160];
	size_t line;
	const char *system; /* that alone prints such a line, or NULL */
};

struct kti_logbook {
	struct kti_arena *arena;
	KTI_VECTOR(struct kti_logged) reports;
	size_t boot;
	size_t size, dropped; /* so that memory is bounded, reports past a size are only counted */
	size_t claimed_line; /* a dialect sets this to a line's number to keep it from later ones */
	struct kti_unread unread;
};

/* How one kernel prints. `state` starts as `size` zeros. */
struct kti_dialect {
	size_t size;
	/* Unless a report is open, only lines that have one of these are worth a look. */
	const char *const *signs;
	bool wants_line_before; /* each line with a sign, too */
	/* Returns where a report's first line begins, if this is one. */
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

/* A report that knows only where it begins, and its message, which may be NULL. */
struct kti_logged kti_logged_new(const struct kti_logbook *book, const struct kti_text_line *line,
				 const char *message, struct kti_arena *arena);
void kti_logged_add_frame(struct kti_logged *report, struct kti_frame frame,
			  struct kti_arena *arena);
/* Take " FILE:LINE [inline]", which tools add to frames. */
void kti_logged_position(struct kti_frame *frame, const char *text, struct kti_arena *arena);
/* The first value of each counts. */
void kti_logged_set_register(struct kti_logged *report, struct kti_word name, uint64_t value,
			     struct kti_arena *arena);
/* Take a line of "NAME: VALUE NAME: VALUE", and return whether it is one. */
bool kti_logged_registers(struct kti_logged *report, const char *text, struct kti_arena *arena);
/* NULL if there are too many. */
struct kti_logged_module *kti_logged_add_module(struct kti_logged *report, struct kti_word name,
						struct kti_arena *arena);
/* Why its stack is empty or in doubt, or NULL. */
const char *kti_logged_note(const struct kti_logged *report);
/* A number that a report gives for a CPU. */
int kti_logged_cpu(uint64_t number);

/* Keep a copy, in the order of the text. */
void kti_logbook_add(struct kti_logbook *book, const struct kti_logged *report);

/* The report as a panic, which is to follow those of the reports before it. */
struct kti_panic kti_logbook_panic(const struct kti_logbook *book, size_t index);

/* Give the first frame the registers that the log names, if we know the architecture's. */
void kti_place_registers(const struct kti_arch *arch, struct kti_panic *panic,
			 struct kti_arena *arena);

#endif
