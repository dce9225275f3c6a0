/* A stackshot's tasks and threads, with what a delta leaves out taken from its baseline. */
#ifndef KTI_XNU_SHOT_H
#define KTI_XNU_SHOT_H

#include "inspect/base/map.h"
#include "inspect/format/apple/timebase.h"
#include "inspect/model/target.h"
#include "inspect/os/xnu/images.h"

struct kti_xnu_thread {
	struct kti_thread shown;
	const struct kti_xnu_task *task;
	const struct kti_kcdata
		*details; /* its stacks and times; NULL if only a baseline has them */
};

struct kti_xnu_task {
	uint64_t id;
	int64_t pid;
	const char *name;
	struct kti_xnu_space space;
	const struct kti_kcdata *node;
	KTI_VECTOR(struct kti_xnu_thread *) threads;
	bool lacks_threads;
};

struct kti_xnu_shot {
	const struct kti_kcdata *root;
	struct kti_timebase timebase;
	const char *release;
	kti_xnu_images cache; /* the system's */
	KTI_VECTOR(struct kti_xnu_task *) tasks;
	const struct kti_xnu_task *kernel; /* may be NULL */
	bool is_libkt, has_waits;
	bool lacks_kexts;    /* it was taken without the kexts' images */
	bool needs_baseline; /* a delta that lacks some threads' stacks and times */
	bool lacks_tasks;    /* a delta that lacks whole tasks */
	size_t joined;       /* its threads, and those of each stackshot before it in the chain */
	const char *damage;  /* why it may lack threads, or NULL */
};

/* `before` is a delta's baseline, or NULL. Fails if it is the wrong one. */
KTI_CHECKED struct kti_error *kti_xnu_shot_read(const struct kti_kcdata *root,
						const struct kti_xnu_shot *before,
						struct kti_arena *arena, struct kti_xnu_shot *shot);

/* Whether libkt wrote the buffer, and not XNU. */
bool kti_xnu_is_libkts(const struct kti_kcdata *root);
/* One of libkt's own items, which is empty and bad if the node has none. */
struct kti_cursor kti_xnu_libkt_item(const struct kti_kcdata *node, enum kt_kcdata_type type);

/* Fill in what a task's threads wait for. `threads` is keyed by tid. Returns whether the task has
 * wait records. */
bool kti_xnu_read_waits(const struct kti_kcdata *task, const struct kti_map *threads,
			const struct kti_map *labels, struct kti_arena *arena);
/* Add the names of the ports that a node labels, by id. */
void kti_xnu_read_labels(const struct kti_kcdata *node, struct kti_arena *arena,
			 struct kti_map *labels);

#endif
