/* Which pages of a ring hold events, and in what order. A reader owns one page, which is outside
 * the ring. The rest run from the head page, which a mark in the link to it singles out, to the one
 * on which the last event was committed. */
#include "inspect/base/map.h"
#include "inspect/model/target.h"
#include "inspect/os/linux/ftrace/ring.h"
#include "inspect/os/linux/lib/local.h"

#define MARKS ((uint64_t)3)
#define COUNT_BITS 0xfffff /* The rest count nested writers. */
#define MAX_PAGES (1 << 24)

struct walk {
	struct kti_query *q;
	struct kti_ftrace_ring *ring;
	uint64_t link_at; /* the offset of `list` in a struct buffer_page */
	struct kti_map seen;
	KTI_VECTOR(struct kti_ftrace_page) newest_first;
};

static struct kti_ftrace_page describe(struct kti_query *q, struct kti_object page)
{
	return (struct kti_ftrace_page){ .address = kti_read(q, page, "page"),
					 .entries = kti_read(q, page, KTI_LINUX_LOCAL("entries")) &
						    COUNT_BITS };
}

/* Step to a neighbour that links back. Returns whether the link between them has the mark. */
static bool step(struct walk *walk, struct kti_object *page, bool forward)
{
	uint64_t from = page->address,
		 out = kti_read(walk->q, *page, forward ? "list.next" : "list.prev");

	page->address = (out & ~MARKS) - walk->link_at;

	uint64_t back = kti_read(walk->q, *page, forward ? "list.prev" : "list.next");

	if ((back & ~MARKS) - walk->link_at != from)
		kti_raise(walk->q, KTI_ECORRUPT, "a link of the page at 0x%" PRIx64 " is corrupt",
			  from);
	return (forward ? out : back) & MARKS;
}

static bool is_new(struct walk *walk, struct kti_object page)
{
	return walk->seen.count < MAX_PAGES && kti_map_add(&walk->seen, NULL, page.address, walk);
}

static void walk_back(struct walk *walk, struct kti_object page)
{
	struct kti_query *q = walk->q;

	do {
		struct kti_ftrace_page found = describe(q, page);

		if (!q->error && !is_new(walk, page))
			kti_raise(q, KTI_ECORRUPT, "none is marked as the oldest");
		if (!q->error)
			*KTI_PUSH(q->arena, &walk->newest_first) = found;
	} while (!step(walk, &page, false) && !q->error);
}

/* When the way back is broken, save the oldest pages by going on round the ring. */
static void walk_on(struct walk *walk, struct kti_object page)
{
	struct kti_query *q = walk->q;
	struct kti_error *broken = kti_take_error(q);

	for (bool past_mark = false;;) {
		past_mark |= step(walk, &page, true);

		struct kti_ftrace_page found = describe(q, page);

		if (q->error || !is_new(walk, page))
			break;
		if (past_mark)
			*KTI_PUSH(q->arena, &walk->ring->pages) = found;
	}
	kti_worked(q);
	kti_check(q, broken);
}

static struct kti_error *list_ring(struct kti_ftrace_ring *ring, struct kti_object last)
{
	struct kti_query q = kti_query_of(ring->program, ring->arena);
	struct walk walk = { &q, ring,
			     .link_at = kti_member(&q, last, "list").address - last.address };

	walk_back(&walk, last);
	if (q.error)
		walk_on(&walk, last);
	if (q.error && walk.newest_first.count)
		KTI_LAST(&walk.newest_first)->lost_before = KTI_UNKNOWN;
	while (walk.newest_first.count)
		*KTI_PUSH(ring->arena, &ring->pages) =
			walk.newest_first.items[--walk.newest_first.count];
	kti_map_free(&walk.seen);
	return kti_error_wrap(q.error, "its list of pages");
}

static int64_t count_of(uint64_t counter)
{
	return counter > INT64_MAX ? KTI_UNKNOWN : (int64_t)counter;
}

void kti_ftrace_ring_open(struct kti_query *q, struct kti_ftrace_ring *ring, struct kti_object cpu)
{
	struct kti_object reader = kti_follow(q, cpu, "reader_page"),
			  last = kti_follow(q, cpu, "commit_page");
	uint64_t overwritten =
		kti_read(q, cpu, KTI_LINUX_LOCAL("overrun")) - kti_read(q, cpu, "last_overrun");
	struct kti_object data = kti_struct_at(q, "buffer_data_page", 0);

	ring->time_at = kti_member(q, data, "time_stamp").address;
	ring->commit_at = kti_member(q, data, "commit").address;
	ring->data_at = kti_member(q, data, "data").address;
	ring->is_committing = kti_read(q, cpu, KTI_LINUX_LOCAL("committing"));
	ring->dropped = count_of(kti_read(q, cpu, KTI_LINUX_LOCAL("dropped_events")) +
				 kti_read(q, cpu, KTI_LINUX_LOCAL("commit_overrun")));
	if (q->error)
		return;

	struct kti_ftrace_page held = describe(q, reader);

	held.consumed = kti_read(q, reader, "read");
	held.lost_before = count_of(kti_read(q, cpu, "lost_events"));
	if (!q->error)
		*KTI_PUSH(ring->arena, &ring->pages) = held;

	size_t head = ring->pages.count;

	if (last.address != reader.address)
		kti_check(q, list_ring(ring, last));
	if (head < ring->pages.count && !ring->pages.items[head].lost_before)
		ring->pages.items[head].lost_before = count_of(overwritten);
}
