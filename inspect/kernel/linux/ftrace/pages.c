/* Which pages of a ring hold events, and in what order. A reader owns one page, which is outside
 * the ring. The rest run from the head page, which a mark in the link to it singles out, to the one
 * on which the last event was committed. */
#include "inspect/base/map.h"
#include "inspect/kernel/linux/ftrace/ring.h"
#include "inspect/kernel/target.h"

#define MARKS ((uint64_t)3)
#define COUNT_BITS 0xfffff /* The rest count nested writers. */
#define MAX_PAGES (1 << 24)

struct walk {
	struct kti_ftrace_ring *ring;
	struct kti_object page; /* any struct buffer_page, for its type */
	uint64_t link_at;
	struct kti_map seen;
	KTI_VECTOR(struct kti_ftrace_page) newest_first;
};

static struct kti_object page_at(const struct walk *walk, uint64_t link)
{
	return kti_object_at(walk->page.program, walk->page.type, (link & ~MARKS) - walk->link_at);
}

static struct kti_ftrace_page describe(struct kti_object page, struct kti_error **err)
{
	return (struct kti_ftrace_page){ .address = kti_read(page, "page", err),
					 .entries = kti_read(page, "entries.a.counter", err) &
						    COUNT_BITS };
}

/* Step to a neighbour that links back. Returns whether the link between them has the mark. */
static bool step(struct walk *walk, struct kti_object *page, bool forward, struct kti_error **err)
{
	uint64_t out = kti_read(*page, forward ? "list.next" : "list.prev", err);
	struct kti_object other = page_at(walk, out);
	uint64_t back = kti_read(other, forward ? "list.prev" : "list.next", err);

	if (!*err && page_at(walk, back).address != page->address)
		*err = kti_error(KTI_ECORRUPT, "a link of the page at 0x%" PRIx64 " is corrupt",
				 page->address);
	*page = other;
	return (forward ? out : back) & MARKS;
}

static bool is_new(struct walk *walk, struct kti_object page)
{
	return walk->seen.count < MAX_PAGES && kti_map_add(&walk->seen, NULL, page.address, walk);
}

static struct kti_error *walk_back(struct walk *walk, struct kti_object page)
{
	struct kti_error *err = NULL;

	do {
		struct kti_ftrace_page found = describe(page, &err);

		KTI_TRY(err);
		if (!is_new(walk, page))
			return kti_error(KTI_ECORRUPT, "none is marked as the oldest");
		*KTI_PUSH(walk->ring->arena, &walk->newest_first) = found;
	} while (!step(walk, &page, false, &err) && !err);
	return err;
}

/* The way back was broken, so save the oldest pages by going on round the ring. */
static void walk_on(struct walk *walk, struct kti_object page)
{
	struct kti_error *err = NULL;

	for (bool past_mark = false;;) {
		past_mark |= step(walk, &page, true, &err);

		struct kti_ftrace_page found = describe(page, &err);

		if (err || !is_new(walk, page))
			break;
		if (past_mark)
			*KTI_PUSH(walk->ring->arena, &walk->ring->pages) = found;
	}
	kti_error_free(err);
}

static struct kti_error *list_ring(struct kti_ftrace_ring *ring, struct kti_object last)
{
	struct kti_error *err = NULL;
	struct walk walk = { .ring = ring, .page = last };

	walk.link_at = kti_member(last, "list", &err).address - last.address;
	if (!err && (err = walk_back(&walk, last)))
		walk_on(&walk, last);
	if (err && walk.newest_first.count)
		KTI_LAST(&walk.newest_first)->lost_before = KTI_UNKNOWN;
	while (walk.newest_first.count)
		*KTI_PUSH(ring->arena, &ring->pages) =
			walk.newest_first.items[--walk.newest_first.count];
	kti_map_free(&walk.seen);
	return kti_error_wrap(err, "its list of pages");
}

static int64_t count_of(uint64_t counter)
{
	return counter > INT64_MAX ? KTI_UNKNOWN : (int64_t)counter;
}

struct kti_error *kti_ftrace_ring_open(struct kti_ftrace_ring *ring, struct kti_object cpu)
{
	struct kti_error *err = NULL, *damage = NULL;
	struct kti_object reader = kti_follow(cpu, "reader_page", &err),
			  last = kti_follow(cpu, "commit_page", &err);
	uint64_t overwritten =
		kti_read(cpu, "overrun.a.counter", &err) - kti_read(cpu, "last_overrun", &err);
	struct kti_object data = kti_struct_at(cpu.program, "buffer_data_page", 0, &err);

	ring->time_at = kti_member(data, "time_stamp", &err).address;
	ring->commit_at = kti_member(data, "commit", &err).address;
	ring->data_at = kti_member(data, "data", &err).address;
	ring->is_committing = kti_read(cpu, "committing.a.counter", &err);
	ring->dropped = count_of(kti_read(cpu, "dropped_events.a.counter", &err) +
				 kti_read(cpu, "commit_overrun.a.counter", &err));
	KTI_TRY(err);

	struct kti_ftrace_page held = describe(reader, &damage);

	held.consumed = kti_read(reader, "read", &damage);
	held.lost_before = count_of(kti_read(cpu, "lost_events", &damage));
	if (!damage)
		*KTI_PUSH(ring->arena, &ring->pages) = held;

	size_t head = ring->pages.count;

	if (last.address != reader.address)
		kti_fail(&damage, list_ring(ring, last));
	if (head < ring->pages.count && !ring->pages.items[head].lost_before)
		ring->pages.items[head].lost_before = count_of(overwritten);
	return damage;
}
