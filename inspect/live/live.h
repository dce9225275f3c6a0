/* A target that is running. It is read as a core is, while it is stopped. */
#ifndef KTI_LIVE_H
#define KTI_LIVE_H

#include "inspect/format/core.h"
#include "inspect/live/link.h"

struct kti_live;

struct kti_live_ops {
	/* Stop the target, and describe its present state as a core. */
	struct kti_error *(*look)(struct kti_live *live, struct kti_arena *arena,
				  struct kti_core *core);
	/* Call one of libkt's services. Fails with KTI_ENOTFOUND if it has none of that name, and
	 * with the kernel's own words if it refuses. `answer` may be NULL. */
	struct kti_error *(*call)(struct kti_live *live, const char *service, const void *args,
				  size_t len, struct kti_arena *arena, struct kti_cursor *answer);
	/* Let the target run for a while. */
	struct kti_error *(*wait)(struct kti_live *live, int ms);
	/* Let the target run on. Fails if the link broke since the last release. */
	struct kti_error *(*release)(struct kti_live *live);
	void (*close)(struct kti_live *live);
};

struct kti_live {
	const struct kti_live_ops *ops;
	uint64_t changes; /* incremented whenever cached state may be stale */
	unsigned holds;   /* the target is released when this falls to 0 */
	bool is_held_by_user;
	bool is_dump;                   /* the server is `ktinspect serve`, which has no services */
	bool has_died;                  /* the kernel panicked while it last ran */
	bool has_failed;                /* the link failed; no reads until the next release */
	struct kti_memory *uncached;    /* physical, for a few bytes of many pages; may be NULL */
	bool is_local;                  /* it is never stopped: see local.h */
	bool is_kcore;                  /* it is this machine's kernel: see kcore.h */
	bool has_ended;                 /* it was a process, and is gone */
	int64_t pid;                    /* if it is a process */
	struct kti_chore while_running; /* run during each `wait` */
	uint64_t hint;                  /* for its adapter, from one stop to the next */
};

/* Whether reading the target keeps a kernel from running. `live` may be NULL. */
static inline bool kti_live_stops(const struct kti_live *live)
{
	return live && !live->is_local && !live->is_dump;
}

/* A gdb server: libkt's stub, QEMU's, or that of `ktinspect serve`. It takes over the link. */
struct kti_live *kti_remote_new(struct kti_link *link);

#endif
