/* When the debugger last kept the world stopped, so that a trace charges that time to no thread. */
#include "stub/base/layout.h"
#include "stub/gdb/gdb.h"

#ifndef KT_GDB_STOPS
#define KT_GDB_STOPS 256
#endif

/* ktinspect reads these members by name. Stop number N is in the slot N % KT_GDB_STOPS. */
struct kt_stops {
	uint64_t count;
	struct kt_stop_span {
		uint64_t began_ns, ended_ns;
	} spans[KT_GDB_STOPS];
};

static struct kt_stops kt_stops;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_stop_span),
	KT_LAYOUT_MEMBER(kt_stop_span, began_ns, "unsigned"),
	KT_LAYOUT_MEMBER(kt_stop_span, ended_ns, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_stops),
	KT_LAYOUT_MEMBER(kt_stops, count, "unsigned"),
	KT_LAYOUT_ARRAY(kt_stops, spans, "kt_stop_span"),
};

static void record(uint64_t began_ns, uint64_t ended_ns)
{
	kt_stops.spans[(size_t)kt_stops.count++ % KT_GDB_STOPS] =
		(struct kt_stop_span){ began_ns, ended_ns };
}

void kt_gdb_add_stops(void)
{
	static struct kt_layouts layouts = KT_LAYOUTS(kt_stops, rows);

	kt_buffer_publish(&kt_stops, sizeof(kt_stops));
	kt_layouts_publish(&layouts);
	kt_gdb.record_stop = record;
}
