/* A request is allocated with a tag: its scheduler's if the queue has one, or else the driver's.
 * So the bitmaps of tags lead to every request, and no scheduler's own lists need be known. The
 * exception is a hardware queue's flush request, which borrows the tag of one that waits for it. */
#include "inspect/os/linux/block/tags.h"

#include "inspect/os/linux/block/devices.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_HARDWARE_QUEUES 65536
#define MAX_TAGS 65536

struct kti_iterator *kti_linux_hardware_queues(struct kti_query *q, struct kti_object queue)
{
	uint64_t count =
		kti_linux_read_intact(q, queue, "mq_ops") ? kti_read(q, queue, "nr_hw_queues") : 0;

	if (count > MAX_HARDWARE_QUEUES)
		kti_raise(q, KTI_ECORRUPT, "it claims %" PRIu64 " hardware queues", count);
	if (!count)
		return NULL;
	return kti_named(
		kti_has(queue, "hctx_table")
			? kti_radix(q, kti_member(q, queue, "hctx_table"),
				    kti_struct_at(q, "blk_mq_hw_ctx", 0).type)
			: kti_targets(q,
				      kti_elements(q, kti_member(q, queue, "queue_hw_ctx"), count)),
		"the hardware queues");
}

/* The source yields hardware queues, and `batch` has the requests of the latest. */
struct requests {
	struct kti_iterator iterator;
	kti_objects batch;
	size_t next;
};

static bool is_new(struct kti_iterator *iterator, struct kti_object object)
{
	return object.address && kti_map_add(&iterator->seen, NULL, object.address, iterator);
}

/* A driver's tag that a scheduler's request took leaves the driver's request of that tag unused. A
 * request that a plug keeps in reserve has a reference, but neither data nor a callback. */
static bool is_submitted(struct kti_query *q, struct kti_object request)
{
	return kti_read(q, request, "ref.counter|ref.refs.counter") &&
	       (kti_read(q, request, "state") || kti_read(q, request, "bio") ||
		kti_read(q, request, "end_io"));
}

/* `rqs` does not lead the walk: it keeps pointing to requests that have ended, even to freed ones.
 */
static void add_tagged(struct kti_query *q, struct requests *self, struct kti_object tags,
		       const char *bitmap_path, uint64_t first_tag)
{
	struct kti_object bitmap = kti_member(q, tags, bitmap_path);
	uint64_t count = kti_linux_read_intact(q, tags, "nr_tags"),
		 depth = kti_linux_read_intact(q, bitmap, "depth");
	uint64_t shift = kti_read(q, bitmap, "shift");

	if (!depth)
		return;
	if (count > MAX_TAGS || depth > MAX_TAGS || shift >= 64 ||
	    (uint64_t)1 << shift > 8 * q->program->arch->word_size)
		kti_raise(q, KTI_ECORRUPT, "the tags at 0x%" PRIx64 " are corrupt", tags.address);
	for (uint64_t bit = 0; bit < depth && !q->error; bit += (uint64_t)1 << shift) {
		struct kti_object word = kti_element(q, kti_member(q, bitmap, "map"), bit >> shift);
		uint64_t taken = kti_read(q, word, "word");

		/* A tag that is freed is at first only marked in a second word. */
		if (taken && kti_has(word, "cleared"))
			taken &= ~kti_read(q, word, "cleared");
		for (; taken && !q->error; taken &= taken - 1) {
			uint64_t tag = first_tag + bit + (unsigned)__builtin_ctzll(taken);

			if (tag >= count) {
				kti_raise(q, KTI_ECORRUPT,
					  "tag %" PRIu64 " of %" PRIu64 " is taken", tag, count);
				return;
			}

			struct kti_object request = kti_follow(
				q, kti_element(q, kti_member(q, tags, "static_rqs"), tag), "");

			/* A request that was never used can be in a page of zeros. */
			if (kti_read(q, kti_element(q, kti_member(q, tags, "rqs"), tag), "") ==
			    request.address)
				kti_linux_read_intact(q, request, "q");
			if (is_submitted(q, request) && is_new(&self->iterator, request))
				*KTI_PUSH(&self->iterator.arena, &self->batch) = request;
			kti_survive(q, "the request of tag %" PRIu64, tag);
		}
	}
}

static void add_requests(struct kti_query *q, struct requests *self, struct kti_object hardware)
{
	static const char *const members[] = { "tags", "sched_tags" };

	for (size_t i = 0; i < KTI_COUNT(members); i++) {
		struct kti_object tags = kti_follow(q, hardware, members[i]);

		if (!is_new(&self->iterator, tags))
			continue;
		add_tagged(q, self, tags, "breserved_tags.sb", 0);
		add_tagged(q, self, tags, "bitmap_tags.sb", kti_read(q, tags, "nr_reserved_tags"));
		kti_iterator_survive(q, &self->iterator);
	}
	if (kti_read(q, hardware, "fq.flush_pending_idx") !=
		    kti_read(q, hardware, "fq.flush_running_idx") &&
	    !q->error)
		*KTI_PUSH(&self->iterator.arena, &self->batch) =
			kti_follow(q, hardware, "fq.flush_rq");
}

static bool next_request(struct kti_query *q, struct kti_iterator *iterator)
{
	struct requests *self = (struct requests *)iterator;

	for (struct kti_object hardware; self->next == self->batch.count;) {
		if (!kti_next(q, iterator->source, &hardware))
			return false;
		self->next = self->batch.count = 0;
		add_requests(q, self, hardware);
		kti_iterator_survive(q, iterator);
	}
	iterator->object = self->batch.items[self->next++];
	return !q->error;
}

struct kti_iterator *kti_linux_requests_of(struct kti_query *q, struct kti_object tag_set)
{
	struct kti_iterator *queues =
		kti_list(q, kti_member(q, tag_set, "tag_list"), "request_queue", "tag_set_list");
	struct requests *self =
		kti_iterator_new(q, sizeof(*self), next_request,
				 kti_nested(q, kti_named(queues, "the queues of a tag set"),
					    kti_linux_hardware_queues));

	if (!self)
		return NULL;
	return kti_named(&self->iterator, "the requests of a hardware queue");
}

/* Each request holds a reference to its queue. Once the last is gone, a removed disk's tag set may
 * have been freed. */
static bool may_have_requests(struct kti_query *q, struct kti_object disk)
{
	return kti_linux_read_intact(q, disk, "queue") &&
	       kti_linux_read_intact(q, disk, "queue.mq_ops") &&
	       kti_linux_read_intact(q, disk,
				     "queue.q_usage_counter.data.count.counter|"
				     "queue.q_usage_counter.count.counter");
}

/* `source` yields the registered disks, and then `inner` the held ones. */
static bool next_tag_set(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object disk;
	     kti_next(q, self->source, &disk) || kti_next(q, self->inner, &disk);) {
		if (!may_have_requests(q, disk))
			continue;
		self->object = kti_follow(q, disk, "queue.tag_set");
		if (is_new(self, self->object))
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_requests(struct kti_query *q)
{
	struct kti_iterator *sets =
		kti_iterator_new(q, sizeof(*sets), next_tag_set, kti_linux_disks(q));

	if (!sets)
		return NULL;
	sets->inner = kti_linux_held_disks(q);
	kti_survive(q, "the disks that are being removed");
	return kti_nested(q, sets, kti_linux_requests_of);
}
