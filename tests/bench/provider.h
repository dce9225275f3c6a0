/* The peer's event. LTTng-UST includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/provider.h"

#if !defined(BENCH_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, event, /* NOLINT: the code is LTTng's own */
	LTTNG_UST_TP_ARGS(int, a, int, b, int, c, int, d),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, a, a) lttng_ust_field_integer(int, b, b)
			    lttng_ust_field_integer(int, c, c) lttng_ust_field_integer(int, d, d)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
