#ifndef KT_STUB_CLOCK_H
#define KT_STUB_CLOCK_H

#include <kt/clock.h>

#define KT_NS_PER_SECOND 1000000000

struct kt_clock {
	_Alignas(8) uint64_t boot_wall_ns; /* 0 until it is set */
};

extern struct kt_clock kt_clock;

/* If set, the debugger calls this just as it does kt_port_resumed. */
extern void (*kt_forgive_stop)(uint64_t ns);

#endif
