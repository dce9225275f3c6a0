/* Coverage, of code that is built with -fsanitize-coverage=trace-pc. It needs no port function.
 * Recording works in any context, and never waits. `ktinspect TARGET coverage` reads the result. */
#ifndef KT_COVERAGE_H
#define KT_COVERAGE_H

#include <kt/abi/sanitize.h>
#include <kt/base.h>

KT_BEGIN_DECLS

#define KT_MAX_COLLECTORS 16
#define KT_COLLECTOR_NAME_SIZE 32

/* Name the members that you set. */
struct kt_coverage_config {
	const char *name; /* it is copied */
	/* Counters take two words for each different block, and should have a quarter to spare. A
	 * trace takes a word each time, and stops when it is full. What does not fit is counted. */
	enum kt_coverage_mode mode;
	uintptr_t *buffer;
	size_t words;

	/* To attach it to one thread, that thread's kernel stack. With NULL it has every CPU. */
	const void *stack;
	size_t stack_size;
};

/* Empty the buffer, and start to record. Context: any.
 * Returns the collector's number, from 0; KT_EINVAL; or KT_EFULL if there are too many. */
int kt_coverage_start(const struct kt_coverage_config *config);

/* Stop, and leave what it has for ktinspect. Returns how many words of the buffer to read, and
 * counts what did not fit in *lost unless that is NULL. */
size_t kt_coverage_stop(int collector, size_t *lost);

/* Stop it and forget it. Its buffer is yours again once no CPU can be in the middle of recording
 * there: at once if it was attached to the calling thread, or to one that has exited. */
void kt_coverage_release(int collector);

/* Leave what happens between these out of the current thread's collectors, as for an interrupt that
 * borrows its stack. They nest, and do not affect the whole kernel's. Context: any. */
void kt_coverage_pause(void);
void kt_coverage_resume(void);

KT_END_DECLS

#endif
