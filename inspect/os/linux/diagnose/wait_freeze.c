/* A file system is frozen by taking the semaphores of its writers. */
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/fs/path.h"

struct freeze {
	uint64_t superblock;
	const char *path, *detail;
	uint64_t freezer; /* the task that is still waiting to take a semaphore, or 0 */
};

static void index_superblock(struct kti_query *q, struct kti_wait_search *search,
			     struct kti_object superblock)
{
	struct freeze *freeze = KTI_NEW(q->arena, struct freeze);
	struct kti_object levels = kti_member(q, superblock, "s_writers.rw_sem");
	uint64_t complete = kti_constant(q, "SB_FREEZE_COMPLETE");
	bool is_frozen = kti_read(q, superblock, "s_writers.frozen") == complete;

	freeze->superblock = superblock.address;
	freeze->detail = kti_arena_format(q->arena, "the %s file system of %s is %s",
					  kti_read_text(q, superblock, "s_type.name"),
					  kti_read_text(q, superblock, "s_id"),
					  is_frozen ? "frozen" : "being frozen");
	freeze->path = kti_linux_path_of(q, kti_follow(q, superblock, "s_root"));
	KTI_FOR(q, level, kti_elements(q, levels, complete - 1)) {
		uint64_t writer = kti_read(q, level, "writer.task");

		freeze->freezer = writer ? writer : freeze->freezer;
		kti_remember(search, "freeze", writer, (uintptr_t)freeze);
		kti_remember(search, "freeze", level.address, (uintptr_t)freeze);
		if (kti_has(level, "rw_sem"))
			kti_remember(search, "freeze", kti_member(q, level, "rw_sem").address,
				     (uintptr_t)freeze);
	}
}

void kti_linux_explain_freeze(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_wait_search *search = sleeper->search;
	struct kti_thread *thread = sleeper->thread;

	if (kti_must_index(search, "freeze"))
		KTI_FOR(q, superblock, kti_linux_superblocks(q))
			if (kti_read(q, superblock, "s_writers.frozen"))
				index_superblock(q, search, superblock);

	const struct freeze *freeze =
		kti_map_get(&search->indexes, "freeze",
			    thread->waits_for ? thread->waits_for : thread->address);

	if (!freeze)
		return;

	bool is_freezer = freeze->freezer == thread->address;

	thread->waits_for = freeze->superblock;
	thread->owner = is_freezer ? 0 : kti_tid_at(search, freeze->freezer);
	thread->wait.kind = "freeze";
	thread->wait.label = freeze->path;
	thread->wait.detail =
		is_freezer ? "it cannot freeze until a writer has finished" : freeze->detail;
}
