#include "stub/base/clock.h"
#include "stub/base/atomic.h"
#include "stub/base/layout.h"

struct kt_clock kt_clock;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_clock),
	KT_LAYOUT_MEMBER(kt_clock, boot_wall_ns, "unsigned"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_clock, rows);

int kt_clock_set(uint64_t wall_ns)
{
	uint64_t now = kt_port_time_ns();

	if (now == KT_NO_TIME)
		return KT_ENODEV;
	KT_STORE64(kt_clock.boot_wall_ns, wall_ns > now ? wall_ns - now : 0);
	kt_layouts_publish(&layouts);
	return 0;
}
