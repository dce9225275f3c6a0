/* What ktinspect asks of a running kernel beyond the gdb protocol. See docs/formats.md.
 *
 * The request is "qKt:NAME:OFFSET:ARGUMENTS", with the last two in hex. The reply is one of the
 * letters below and then the answer's bytes from OFFSET on, escaped as the protocol's binary data
 * is. An empty reply means that there is no service of that name. */
#ifndef KT_ABI_SERVICE_H
#define KT_ABI_SERVICE_H

#define KT_SERVICE_REQUEST "qKt:"
#define KT_SERVICE_MAX_ARGS 1024

enum kt_service_reply {
	KT_SERVICE_MORE = 'm', /* ask again for the rest */
	KT_SERVICE_LAST = 'l',
	KT_SERVICE_REFUSED = 'r', /* the answer says why, for people */
	KT_SERVICE_LOCKED = 'w',  /* a stopped thread may hold a lock: let it run, and ask again */
};

/* A client that opens with this greeting, and a number of milliseconds in hex, holds a lease if the
 * reply names the feature. A kernel that it has stopped runs on after that long a silence; any byte
 * renews the lease. Once it has run out, reads and services get the last reply until the next
 * greeting, so that no answer mixes two moments. */
#define KT_LEASE_GREETING "qSupported:kt-lease="
#define KT_LEASE_FEATURE "kt-lease+"
#define KT_LEASE_LAPSED "E.lease"

/* The first byte of the arguments of "trace". The instance's name, a NUL and the filter follow. */
enum kt_trace_order {
	KT_ORDER_START = 's',
	KT_ORDER_STOP = 'p',
	KT_ORDER_RELEASE = 'r',
};

/* The owner of what ktinspect starts. */
#define KT_OWNER_DEBUGGER UINT64_MAX

#endif
