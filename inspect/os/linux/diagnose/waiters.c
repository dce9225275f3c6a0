/* The records by which sleeping tasks are on the lists of locks, completions and wait queues. */
#include "inspect/os/linux/diagnose/sleeper.h"

#define MAX_STACK_SIZE 65536
#define NO_HEAD 1 /* in an index: the list has no head that can be told */

const struct kti_waiter_kind kti_linux_queue_entry = { "wait_queue_entry", "private", "entry" };

/* A real waiter is on its task's stack. The list's head is not, since it is in the object. */
static bool is_waiter(struct kti_query *q, const struct kti_wait_search *search,
		      const struct kti_waiter_kind *kind, struct kti_object waiter)
{
	uint64_t task = kti_read(q, waiter, kind->task);
	bool is_so = kti_map_get(&search->threads, NULL, task) &&
		     waiter.address - kti_read(q, kti_struct_at(q, "task_struct", task), "stack") <
			     MAX_STACK_SIZE;

	return kti_worked(q) && is_so;
}

static bool is_linked(struct kti_query *q, struct kti_object link)
{
	bool is_so = kti_read(q, link, "next") != link.address &&
		     kti_read(q, link, "next.prev") == link.address &&
		     kti_read(q, link, "prev.next") == link.address;

	return kti_worked(q) && is_so;
}

struct kti_object kti_linux_next_waiter(struct kti_query *q, const struct kti_sleeper *sleeper,
					const struct kti_waiter_kind *kind, uint64_t after)
{
	size_t word = q->program->arch->word_size;
	struct kti_object waiter = kti_struct_at(q, kind->tag, 0);
	uint64_t task_at = kti_member(q, waiter, kind->task).address;

	if (q->error)
		return waiter;
	for (waiter.address = after + word;
	     waiter.address - sleeper->sp < KTI_SLEEPER_BYTES && !q->error; waiter.address += word)
		if (kti_read_at(q, waiter.address + task_at, word) == sleeper->thread->address &&
		    is_linked(q, kti_member(q, waiter, kind->link)))
			return waiter;
	/* The stack may end first. */
	kti_worked(q);
	waiter.address = 0;
	return waiter;
}

/* A word on a stack may only look like a waiter, so a bad list is no damage. */
uint64_t kti_linux_list_head(struct kti_query *outer, struct kti_wait_search *search,
			     const struct kti_waiter_kind *kind, struct kti_object waiter)
{
	uint64_t head = kti_recall(search, kind->tag, waiter.address);

	if (head)
		return head == NO_HEAD ? 0 : head;

	struct kti_arena arena = { 0 };
	struct kti_query trial = { .program = outer->program, .arena = &arena }, *q = &trial;
	struct kti_object link = kti_member(q, waiter, kind->link);
	KTI_VECTOR(uint64_t) others = { 0 };
	size_t heads = 0;

	KTI_FOR(q, other, kti_list(q, link, kind->tag, kind->link)) {
		if (is_waiter(q, search, kind, other)) {
			*KTI_PUSH(&arena, &others) = other.address;
		} else {
			head = other.address + (link.address - waiter.address);
			heads++;
		}
	}
	if (!kti_succeeded(q->error) || q->damage || heads != 1)
		head = 0;
	KTI_EACH(other, &others)
		kti_remember(search, kind->tag, *other, head ? head : NO_HEAD);
	kti_arena_free(&arena);
	return head;
}

struct kti_object kti_linux_awaited(struct kti_query *q, const struct kti_sleeper *sleeper,
				    const struct kti_waiter_kind *kind, const char *tag,
				    const char *head)
{
	struct kti_object object = kti_struct_at(q, tag, 0), waiter = { .address = sleeper->sp };
	uint64_t head_at = kti_member(q, object, head).address;

	while ((waiter = kti_linux_next_waiter(q, sleeper, kind, waiter.address)).address) {
		uint64_t found = kti_linux_list_head(q, sleeper->search, kind, waiter);

		if (found) {
			object.address = found - head_at;
			return object;
		}
	}
	kti_raise(q, KTI_ECORRUPT, "it is on the list of no %s", tag);
	return object;
}
