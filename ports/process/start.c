/* The tracer starts when the first object that includes its header is loaded. */
#include <errno.h>
#include <pthread.h>

#include "ports/process/process.h"

#define USUAL_THREADS 1024

static void after_fork(void)
{
	kt_keep_unlock();
	kt_print_unlock();
	kt_lanes_start_over();
}

static void start(void)
{
	unsigned threads = (unsigned)kt_setting("KT_THREADS", USUAL_THREADS, 1, KT_MAX_CPUS);

	kt_read_file("/proc/sys/kernel/random/boot_id", kt_process.boot_id, KT_BOOT_ID_SIZE);
	kt_clock_start();
	kt_tracing.attend = kt_lane_attend;
	kt_tracing.cpus_are_threads = true;
	if (!kt_lanes_init(threads) || pthread_atfork(NULL, NULL, after_fork) ||
	    kt_keep_start(threads, kt_setting("KT_ENTRIES", KT_USUAL_ENTRIES, KT_TRACE_MIN_ENTRIES,
					      KT_TRACE_MAX_ENTRIES))) {
		kt_warn("there is no memory for the tracer");
		return;
	}
	kt_trace_set_verbose((unsigned)kt_setting("KT_VERBOSE", 0, 0, 2));
	kt_anchor_drop();
}

void kt_adopt_(struct kt_trace_site *const *sites, size_t count)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved = errno;

	pthread_once(&once, start);
	if (kt_trace_default.tracer)
		kt_keep_sites(sites, count);
	errno = saved;
}
