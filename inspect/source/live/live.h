/* A target that is running. It is read as a core is, while it is stopped. */
#ifndef KTI_LIVE_H
#define KTI_LIVE_H

#include "inspect/source/core.h"
#include "inspect/source/live/link.h"

struct kti_live;

struct kti_live_ops {
	/* Stop it, and describe it as it is now. */
	struct kti_error *(*look)(struct kti_live *live, struct kti_arena *arena,
				  struct kti_core *core);
	/* Call one of libkt's services. Fails with KTI_ENOTFOUND if it has none of that name, and
	 * with the kernel's own words if it refuses. `answer` may be NULL. */
	struct kti_error *(*call)(struct kti_live *live, const char *service, const void *args,
				  size_t len, struct kti_arena *arena, struct kti_cursor *answer);
	/* Let it run for a while. */
	struct kti_error *(*wait)(struct kti_live *live, int ms);
	/* Let it run on. Fails if the link broke since it was last released. */
	struct kti_error *(*release)(struct kti_live *live);
	void (*close)(struct kti_live *live);
};

struct kti_live {
	const struct kti_live_ops *ops;
	uint64_t changes; /* goes up whenever what was read of it may have become untrue */
	unsigned holds;   /* it is released when the last of them ends */
	bool is_held_by_user;
	bool is_dump;                   /* `ktinspect serve` is behind it, so it takes no orders */
	bool has_died;                  /* it panicked while it was last let run */
	bool has_failed;                /* so nothing can be read until it is released */
	struct kti_memory *uncached;    /* physical, for a few bytes of many pages; may be NULL */
	bool is_local;                  /* it is never stopped: see local.h */
	bool has_ended;                 /* it was a process, and is gone */
	int64_t pid;                    /* if it is a process */
	struct kti_chore while_running; /* done in each `wait` of a kernel that stops */
	uint64_t hint;                  /* for its adapter, from one stop to the next */
};

/* Whether reading it keeps a kernel from running. `live` may be NULL. */
static inline bool kti_live_stops(const struct kti_live *live)
{
	return live && !live->is_local && !live->is_dump;
}

/* A gdb server: libkt's stub, QEMU's, or that of `ktinspect serve`. It takes over the link. */
struct kti_live *kti_remote_new(struct kti_link *link);

#endif
