/* A stackshot's records of what threads wait for. */
#include "inspect/os/xnu/shot.h"

#define LEAST_MARKER (UINT64_MAX - 7) /* an owner from here up is a state, and no id */

enum turnstile_flags {
	ENDS_AT_THREAD = 8,
	ENDS_AT_TASK = 0x10,
};

/* What the record's `owner` is. For some ports it is a name or an address, which would pass for a
 * tid. */
enum owner {
	NO_OWNER,
	THREAD,
	PROCESS,
};

static const struct {
	const char *name;
	enum owner owner;
} kinds[] = {
	{ "object", NO_OWNER },
	{ "kernel mutex", THREAD },
	{ "message on port", NO_OWNER },
	{ "message on port set", NO_OWNER },
	{ "room in port", PROCESS },
	{ "room in port in transit", NO_OWNER },
	{ "semaphore", PROCESS },
	{ "kernel read lock", THREAD },
	{ "kernel write lock", THREAD },
	{ "kernel lock upgrade", THREAD },
	{ "user lock", THREAD },
	{ "pthread mutex", THREAD },
	{ "pthread read lock", NO_OWNER },
	{ "pthread write lock", NO_OWNER },
	{ "pthread condition", NO_OWNER },
	{ "work queue", NO_OWNER },
	{ "workloop", THREAD },
	{ "child process", PROCESS },
	{ "event with inheritor", THREAD },
	{ "eventlink", THREAD },
	{ "compressor segment", THREAD },
	{ "bound work queue", NO_OWNER },
	{ "busy page", NO_OWNER },
	{ "pager's creation", NO_OWNER },
	{ "pager's readiness", NO_OWNER },
	{ "paging activity", NO_OWNER },
	{ "mapping in progress", NO_OWNER },
	{ "blocked memory object", NO_OWNER },
	{ "paging in progress", NO_OWNER },
	{ "page-in throttle", NO_OWNER },
	{ "exclave core", THREAD },
	{ "exclave kit", THREAD },
};

void kti_xnu_read_labels(const struct kti_kcdata *node, struct kti_arena *arena,
			 struct kti_map *labels)
{
	KTI_KCDATA_EACH(label, node, "portlabels") {
		const char *name =
			kti_kcdata_text(kti_kcdata_get(label, "portlabel_name"), "value", arena);
		uint64_t id = kti_kcdata_number(kti_kcdata_get(label, "portlabel_info"),
						"portlabel_id", 0);

		if (name && id)
			kti_map_add(labels, NULL, id, (void *)name);
	}
}

static struct kti_thread *waiter_of(struct kti_kcdata_value record, const struct kti_map *threads)
{
	struct kti_xnu_thread *thread =
		kti_map_get(threads, NULL, kti_kcdata_number(record, "waiter", UINT64_MAX));

	return thread ? &thread->shown : NULL;
}

static void read_wait(struct kti_thread *thread, struct kti_kcdata_value record,
		      const struct kti_map *labels, struct kti_arena *arena)
{
	uint64_t kind = kti_kcdata_number(record, "wait_type", 0),
		 owner = kti_kcdata_number(record, "owner", 0);
	enum owner is = kind < KTI_COUNT(kinds) ? kinds[kind].owner : NO_OWNER;

	thread->waits_for = kti_kcdata_number(record, "context", 0);
	thread->wait.kind = kind < KTI_COUNT(kinds)
				    ? kinds[kind].name
				    : kti_arena_format(arena, "object of kind %" PRIu64, kind);
	thread->owner = is == THREAD && owner < LEAST_MARKER ? owner : 0;
	thread->wait.owner_pid = is == PROCESS && owner <= INT32_MAX ? owner : 0;
	thread->wait.label =
		kti_map_get(labels, NULL, kti_kcdata_number(record, "portlabel_id", 0));
}

/* A turnstile names the end of a chain of waits, which need not be the object's owner. */
static void read_turnstile(struct kti_thread *thread, struct kti_kcdata_value record,
			   const struct kti_map *labels)
{
	uint64_t flags = kti_kcdata_number(record, "turnstile_flags", 0);

	/* Kernels have left this record uninitialised. */
	if (flags > UINT8_MAX)
		return;
	if (!thread->wait.label)
		thread->wait.label =
			kti_map_get(labels, NULL, kti_kcdata_number(record, "portlabel_id", 0));
	if (flags & ENDS_AT_TASK)
		thread->wait.last_pid = kti_kcdata_number(record, "turnstile_context", 0);
	else if (flags & ENDS_AT_THREAD)
		thread->wait.last_tid = kti_kcdata_number(record, "turnstile_context", 0);
}

bool kti_xnu_read_waits(const struct kti_kcdata *task, const struct kti_map *threads,
			const struct kti_map *labels, struct kti_arena *arena)
{
	struct kti_thread *thread;

	KTI_KCDATA_EACH(list, task, "thread_waitinfo")
		for (size_t i = 0; i < list->count; i++)
			if ((thread = waiter_of(kti_kcdata_element(list, i), threads)))
				read_wait(thread, kti_kcdata_element(list, i), labels, arena);
	KTI_KCDATA_EACH(list, task, "thread_turnstileinfo")
		for (size_t i = 0; i < list->count; i++)
			if ((thread = waiter_of(kti_kcdata_element(list, i), threads)))
				read_turnstile(thread, kti_kcdata_element(list, i), labels);
	return kti_kcdata_find(task, "thread_waitinfo");
}
