/* The log ring. Writers never wait, the oldest lines give way, and a reader sees whole lines. */
#ifndef KT_LOG_H
#define KT_LOG_H

#include <kt/args.h>

KT_BEGIN_DECLS

#define KT_LOG_LINE_MAX 256 /* bytes; a longer line is cut, and ends in "..." */
#define KT_LOG_MIN_SIZE 1024

/* The numbers are syslog's. */
enum kt_log_level {
	KT_LOG_EMERG,
	KT_LOG_ALERT,
	KT_LOG_CRIT,
	KT_LOG_ERROR,
	KT_LOG_WARNING,
	KT_LOG_NOTICE,
	KT_LOG_INFO,
	KT_LOG_DEBUG,
};

/* Give the ring its memory, for good. A power of two is used in full, and a line takes 64 bytes
 * for its first 32 of text or arguments, and 64 for every 56 more. Until this call lines are
 * discarded. Context: before any other CPU logs. Returns 0, or KT_EINVAL if the buffer is not
 * 8-byte aligned or is under KT_LOG_MIN_SIZE. */
int kt_log_init(void *buffer, size_t size);

/* Add one line, formatted at once. A final newline is dropped.
 * Context: any, including NMI and panic. Never waits, locks or allocates. If the ring has come
 * full circle to a writer that is still at work, the line is lost, and readers see the gap. */
void kt_log(enum kt_log_level level, const char *format, ...) KT_PRINTF(2, 3);
void kt_vlog(enum kt_log_level level, const char *format, va_list args) KT_PRINTF(2, 0);
void kt_log_write(enum kt_log_level level, const char *text, size_t len);

/* Define a subsystem at file scope, or declare one that another file defines. */
#define KT_LOG_SUBSYSTEM(name) struct kt_log_subsystem kt_subsystem_##name = { #name, KT_LOG_DEBUG }
#define KT_LOG_SUBSYSTEM_EXTERN(name) extern struct kt_log_subsystem kt_subsystem_##name

/* The least severe level that a subsystem logs: an int that may be set at any time. */
#define KT_LOG_LEVEL(name) (kt_subsystem_##name.level)

/* Like kt_log, but store the arguments as KT_TRACE does, and put formatting off until the line is
 * read. The format is a literal, and must stay in memory as long as the line is in the ring. */
#define KT_LOG(name, severity, ...)                                                        \
	do {                                                                               \
		static const struct kt_log_site kt_site_ = { &kt_subsystem_##name,         \
							     KT_FORMAT_(__VA_ARGS__),      \
							     KT_ARG_COUNT_(__VA_ARGS__) }; \
		const enum kt_log_level kt_level_ = (severity);                            \
		KT_CHECK_FORMAT_(__VA_ARGS__);                                             \
		if ((int)kt_level_ <=                                                      \
		    __atomic_load_n(&kt_subsystem_##name.level, __ATOMIC_RELAXED)) {       \
			const uint64_t kt_args_[] = { KT_WORDS_(__VA_ARGS__) };            \
			kt_log_emit_(kt_level_, &kt_site_, kt_args_);                      \
		}                                                                          \
	} while (0)

struct kt_log_line {
	uint64_t time_ns;
	enum kt_log_level level;
	unsigned cpu;
	bool after_gap;        /* lines were lost between the one read before and this one */
	uint32_t lost;         /* how many */
	const char *subsystem; /* NULL unless it is from KT_LOG */
	size_t len;
	char text[KT_LOG_LINE_MAX + 2]; /* ends in NUL */
};

/* Zero it to start at the oldest line. Readers are independent, and consume nothing. */
struct kt_log_reader {
	uint32_t position, number;
};

/* Fetch the next line. False if there is none, or it is still being written: try again later.
 * Context: any. */
bool kt_log_read(struct kt_log_reader *reader, struct kt_log_line *line);

/* ---- The rest is libkt's own. */

struct kt_log_subsystem {
	const char *name;
	int level;
};

struct kt_log_site {
	const struct kt_log_subsystem *subsystem;
	const char *format;
	unsigned arg_count;
};

void kt_log_emit_(enum kt_log_level level, const struct kt_log_site *site, const uint64_t *args);

KT_END_DECLS

#endif
