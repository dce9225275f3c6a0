/* Waits for block I/O. A request's bios point to what their end will wake: a completion, a buffer
 * head, pages, or a direct I/O that names its task. */
#include "inspect/base/match.h"
#include "inspect/os/linux/block/requests.h"
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/lib/callback.h"

#define MAX_SEGMENTS 1024 /* of a bio, and of pages in a segment that are indexed */
#define WRITES 1          /* in the number of an operation that sends data */
#define TAG_QUEUES 8      /* SBQ_WAIT_QUEUES */

static const char *page_index(bool is_write)
{
	return is_write ? "pages written" : "pages read";
}

static void index_pages(struct kti_query *q, struct kti_wait_search *search, struct kti_object bio,
			uint64_t request)
{
	uint64_t page_size = kti_linux_of(q->program)->page_size;
	uint64_t step = kti_sizeof(q, kti_struct_at(q, "page", 0));
	uint64_t first = kti_read(q, bio, "bi_iter.bi_idx"),
		 left = kti_read(q, bio, "bi_iter.bi_size");
	const char *index = page_index(kti_read(q, bio, "bi_opf") & WRITES);
	struct kti_object segments = kti_member(q, bio, "bi_io_vec");

	/* A discard has a size, and no pages. */
	if (!kti_read(q, segments, ""))
		return;
	for (uint64_t i = 0; left && i < MAX_SEGMENTS && !q->error; i++) {
		struct kti_object segment = kti_element(q, segments, first + i);
		uint64_t page = kti_read(q, segment, "bv_page");
		uint64_t size = KTI_MIN(kti_read(q, segment, "bv_len"), left);
		uint64_t end = kti_read(q, segment, "bv_offset") + size;

		if (!size)
			break;
		for (uint64_t n = 0; n * page_size < end && n < MAX_SEGMENTS; n++)
			kti_remember(search, index, page + n * step, request);
		left -= size;
	}
}

/* The task that sleeps until a direct I/O ends, or 0. */
static uint64_t direct_waiter(struct kti_query *q, struct kti_object bio)
{
	struct kti_linux_callback end = kti_linux_callback(q, bio, "bi_end_io");
	uint64_t own = kti_read(q, bio, "bi_private");

	if (kti_linux_calls(end, "iomap_dio_bio_end_io")) {
		struct kti_object direct = kti_struct_at(q, "iomap_dio", own);

		return kti_read(q, direct, "wait_for_completion")
			       ? kti_read(q, direct, "submit.waiter")
			       : 0;
	}
	if (kti_linux_calls(end, "blkdev_bio_end_io"))
		return kti_read(q, kti_struct_at(q, "blkdev_dio", own), "waiter");
	if (kti_linux_calls(end, "dio_bio_end_io"))
		return kti_read(q, kti_struct_at(q, "dio", own), "waiter");
	return kti_linux_calls(end, "blkdev_bio_end_io_simple") ? own : 0;
}

/* Those who find no free tag sleep on the queues of the tags' bitmap. */
static void index_tags(struct kti_query *q, struct kti_wait_search *search,
		       struct kti_object request)
{
	struct kti_object tags = kti_follow(q, request, "mq_hctx.sched_tags");

	if (!tags.address)
		tags = kti_follow(q, request, "mq_hctx.tags");
	KTI_FOR(q, queue, kti_elements(q, kti_member(q, tags, "bitmap_tags.ws"), TAG_QUEUES))
		kti_remember(search, "tags", kti_member(q, queue, "wait").address, request.address);
}

static void index_requests(struct kti_query *q, struct kti_wait_search *search)
{
	if (!kti_must_index(search, "io"))
		return;
	KTI_FOR(q, request, kti_linux_requests(q)) {
		if (kti_read(q, request, "end_io"))
			kti_remember(search, "io", kti_read(q, request, "end_io_data"),
				     request.address);
		KTI_FOR(q, bio, kti_chain(q, kti_member(q, request, "bio"), "bio", "bi_next")) {
			kti_remember(search, "io", kti_read(q, bio, "bi_private"), request.address);
			index_pages(q, search, bio, request.address);
			kti_remember(search, "io", direct_waiter(q, bio), request.address);
		}
		index_tags(q, search, request);
	}
}

/* `sleeper` is a completion, or in older kernels a task. */
static bool wakes(struct kti_query *q, uint64_t address, uint64_t sleeper)
{
	static const char *const ends[] = { "submit_bio_wait_endio", "bio_wait_end_io",
					    "blkdev_bio_end_io_simple", NULL };
	struct kti_object bio = kti_struct_at(q, "bio", address);
	bool is_so = kti_read(q, bio, "bi_private") == sleeper &&
		     kti_name_in(kti_linux_callback(q, bio, "bi_end_io").function, ends);

	return kti_worked(q) && is_so;
}

/* A disk such as the device mapper's has no requests. The bio is on the stack, or a word there
 * points to it. */
static const char *disk_of_bio(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	size_t word = q->program->arch->word_size;
	uint64_t woken = sleeper->thread->waits_for ?: sleeper->thread->address;
	uint64_t private_at = kti_member(q, kti_struct_at(q, "bio", 0), "bi_private").address;

	for (uint64_t at = sleeper->sp; at - sleeper->sp < KTI_SLEEPER_BYTES; at += word) {
		uint64_t value = kti_read_at(q, at, word);
		uint64_t bio = value == woken ? at - private_at : value;

		if (q->error)
			break;
		if (bio && wakes(q, bio, woken)) {
			const char *disk =
				kti_read_text(q, kti_struct_at(q, "bio", bio),
					      "bi_bdev.bd_disk.disk_name|bi_disk.disk_name");

			return q->error ? NULL : disk;
		}
	}
	return NULL;
}

static void blame(struct kti_query *q, struct kti_thread *thread, uint64_t address)
{
	struct kti_object request = kti_struct_at(q, "request", address);
	const char *disk = kti_linux_request_disk(q, request);
	const char *detail = kti_linux_request_text(q, request);

	if (q->error)
		return;
	thread->waits_for = address;
	thread->wait.kind = "io";
	thread->wait.label = disk;
	thread->wait.detail = detail;
}

void kti_linux_explain_page_io(struct kti_query *q, const struct kti_sleeper *sleeper,
			       bool is_write)
{
	index_requests(q, sleeper->search);

	uint64_t request =
		kti_recall(sleeper->search, page_index(is_write), sleeper->thread->waits_for);

	if (request)
		blame(q, sleeper->thread, request);
}

void kti_linux_explain_io(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	static const char *const submitters[] = { "submit_bio_wait", "bio_await",
						  "__blkdev_direct_IO_simple", NULL };
	struct kti_thread *thread = sleeper->thread;

	index_requests(q, sleeper->search);

	uint64_t own = kti_recall(sleeper->search, "io", thread->waits_for ?: thread->address);
	uint64_t rival = kti_recall(sleeper->search, "tags", thread->waits_for);

	if (own) {
		blame(q, thread, own);
	} else if (rival) {
		const char *disk = kti_linux_request_disk(q, kti_struct_at(q, "request", rival));

		thread->wait.label = q->error ? NULL : disk;
		thread->wait.detail = "the queue has no room for another request";
	} else if (kti_name_in(thread->wait.function ?: "", submitters)) {
		thread->wait.kind = "io";
		thread->wait.label = disk_of_bio(q, sleeper);
	}
}
