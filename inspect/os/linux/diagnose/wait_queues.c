/* Sleeps on completions and wait queues. An entry's wake function tells what it waits for. */
#include <string.h>

#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/lib/callback.h"

#define MAPPING_FLAGS 3 /* in a page's mapping, if that is no file's */

void kti_linux_explain_completion(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	static const struct kti_waiter_kind simple = { "swait_queue", "task", "task_list" };
	bool is_simple = kti_has(kti_struct_at(q, "completion", 0), "wait.task_list");

	sleeper->thread->waits_for =
		kti_linux_awaited(q, sleeper, is_simple ? &simple : &kti_linux_queue_entry,
				  "completion", "wait.task_list|wait.head")
			.address;
}

static struct kti_object container(struct kti_query *q, uint64_t address, const char *tag,
				   const char *member)
{
	return kti_struct_at(q, tag,
			     address - kti_member(q, kti_struct_at(q, tag, 0), member).address);
}

static const char *file_of(struct kti_query *q, struct kti_wait_search *search, uint64_t page)
{
	struct kti_object mapping = kti_follow(q, kti_struct_at(q, "page", page), "mapping");

	if (!mapping.address || mapping.address & MAPPING_FLAGS)
		return NULL;
	if (!kti_recall(search, "path", mapping.address)) {
		const char *path = kti_linux_path_of(q, kti_follow(q, mapping, "host"));

		kti_remember(search, "path", mapping.address, q->error ? 0 : (uintptr_t)path);
	}
	return kti_map_get(&search->indexes, "path", mapping.address);
}

static void explain_page(struct kti_query *q, const struct kti_sleeper *sleeper,
			 struct kti_object entry)
{
	struct kti_object waiter = container(q, entry.address, "wait_page_queue", "wait");
	struct kti_thread *thread = sleeper->thread;
	uint64_t bit = kti_read(q, waiter, "bit_nr");
	bool is_written = bit == kti_constant(q, "PG_writeback");

	thread->wait.kind = "page";
	thread->waits_for = kti_read(q, waiter, "folio|page");
	if (is_written || bit == kti_constant(q, "PG_locked")) {
		thread->wait.detail = is_written ? "it is being written back" : "it is locked";
		kti_linux_explain_page_io(q, sleeper, is_written);
		kti_worked(q);
	}
	if (!strcmp(thread->wait.kind, "page"))
		thread->wait.label = file_of(q, sleeper->search, thread->waits_for);
}

/* The queues for bits and variables are shared, so the object is the one that the entry names. */
static void explain_bit(struct kti_query *q, struct kti_thread *thread, struct kti_object entry)
{
	struct kti_object waiter = container(q, entry.address, "wait_bit_queue_entry", "wq_entry");
	int64_t bit = (int64_t)kti_read(q, waiter, "key.bit_nr");

	thread->waits_for = kti_read(q, waiter, "key.flags");
	if (bit >= 0 && !q->error)
		thread->wait.detail = kti_arena_format(q->arena, "bit %" PRId64, bit);
}

/* The semaphore names its writer only while that waits for the readers to leave. */
static void explain_percpu_rwsem(struct kti_query *q, const struct kti_sleeper *sleeper,
				 uint64_t head)
{
	struct kti_object rwsem = container(q, head, "percpu_rw_semaphore", "waiters.head");

	sleeper->thread->waits_for = rwsem.address;
	sleeper->thread->owner = kti_tid_at(sleeper->search, kti_read(q, rwsem, "writer.task"));
}

static void explain_entry(struct kti_query *q, const struct kti_sleeper *sleeper,
			  struct kti_object entry, struct kti_linux_callback wake)
{
	struct kti_thread *thread = sleeper->thread;

	if (!strcmp(thread->wait.kind, "unknown"))
		thread->wait.kind = "waitqueue";
	if (kti_linux_calls(wake, "wake_page_function")) {
		explain_page(q, sleeper, entry);
	} else if (kti_linux_calls(wake, "wake_bit_function") ||
		   kti_linux_calls(wake, "var_wake_function")) {
		explain_bit(q, thread, entry);
	} else {
		uint64_t head =
			kti_linux_list_head(q, sleeper->search, &kti_linux_queue_entry, entry);

		if (head && kti_linux_calls(wake, "percpu_rwsem_wake_function"))
			explain_percpu_rwsem(q, sleeper, head);
		else if (head && strcmp(thread->wait.kind, "rwsem") != 0)
			thread->waits_for = container(q, head, "wait_queue_head", "head").address;
	}
}

void kti_linux_explain_queue(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_object entry = { .address = sleeper->sp };

	while ((entry = kti_linux_next_waiter(q, sleeper, &kti_linux_queue_entry, entry.address))
		       .address) {
		struct kti_linux_callback wake = kti_linux_callback(q, entry, "func");

		if (!q->error && strstr(wake.function, "wake")) {
			explain_entry(q, sleeper, entry, wake);
			return;
		}
	}
}
