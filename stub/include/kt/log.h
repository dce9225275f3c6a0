/* The log ring. Writers never wait, the oldest lines give way, and a reader sees whole lines. */
#ifndef KT_LOG_H
#define KT_LOG_H

#include <kt/base.h>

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

/* Give the ring its memory, for good. A power of two is used in full, and a line takes 128 bytes
 * for about every 100 of text. Until this call lines are discarded.
 * Context: before any other CPU logs.
 * Returns 0, or KT_EINVAL if the buffer is not 8-byte aligned or is under KT_LOG_MIN_SIZE. */
int kt_log_init(void *buffer, size_t size);

/* Add one line. A final newline is dropped.
 * Context: any, including NMI and panic. Never waits, locks or allocates. If the ring has come
 * full circle to a writer that is still at work, the line is lost, and readers see the gap. */
void kt_log(enum kt_log_level level, const char *format, ...) KT_PRINTF(2, 3);
void kt_vlog(enum kt_log_level level, const char *format, va_list args) KT_PRINTF(2, 0);
void kt_log_write(enum kt_log_level level, const char *text, size_t len);

struct kt_log_line {
	uint64_t time_ns;
	enum kt_log_level level;
	unsigned cpu;
	bool after_gap; /* lines were lost between the one read before and this one */
	size_t len;
	char text[KT_LOG_LINE_MAX + 1]; /* ends in NUL */
};

/* Zero it to start at the oldest line. Readers are independent, and consume nothing. */
struct kt_log_reader {
	uintptr_t position;
	bool gap;
};

/* Fetch the next line. False if there is none, or it is still being written: try again later.
 * Context: any. */
bool kt_log_read(struct kt_log_reader *reader, struct kt_log_line *line);

KT_END_DECLS

#endif
