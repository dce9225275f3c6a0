#include "inspect/os/linux/sched/user_memory.h"

#include <string.h>

#include "inspect/os/linux/mm/vma.h"
#include "inspect/os/linux/sched/file_pages.h"
#include "inspect/os/linux/sched/rss.h"

/* execve takes at most 6 MiB of arguments and environment. */
#define MAX_STRINGS_SIZE ((uint64_t)8 << 20)

/* The mapping that holds an address. Its own address is 0 if there is none. */
static struct kti_object mapping_at(struct kti_query *q, struct kti_linux_space *self,
				    uint64_t address)
{
	size_t damage = q->damage;

	if (kti_span_has(self->vma_span, address))
		return self->vma;
	KTI_FOR(q, vma, kti_linux_vmas(q, self->task)) {
		uint64_t start = kti_read(q, vma, "vm_start"), end = kti_read(q, vma, "vm_end");

		if (!q->error && address >= start && address < end) {
			self->vma_span = (struct kti_span){ start, end - start };
			return self->vma = vma;
		}
	}
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "the process's mappings are damaged");
	return (struct kti_object){ 0 };
}

/* Where the page tables lead to no page. */
struct hole {
	struct kti_object vma;
	uint64_t entry; /* not 0 if the kernel has noted there where the page went */
};

static struct hole hole_at(struct kti_query *q, struct kti_linux_space *self, uint64_t address)
{
	struct kti_page_walk walk;

	kti_error_free(kti_paging_walk(&self->space.paging, address, &walk));
	return (struct hole){ mapping_at(q, self, address),
			      walk.level_count ? walk.levels[walk.level_count - 1].entry &
							 ~self->space.paging.mmu.empty_bits
					       : 0 };
}

static const char *explain(struct kti_query *q, const struct kti_linux_space *self,
			   struct hole hole)
{
	if (!hole.vma.address)
		return "is not mapped";
	if (hole.entry)
		return kti_linux_rss(q, self->task).swap
			       ? "is swapped out (unless its page was being migrated)"
			       : "is not present: its page is being migrated, or is poisoned or a guard";
	return kti_read(q, hole.vma, "vm_file")
		       ? "is not present: the process has not touched that page of its file, or has lost it to reclaim"
		       : "is not present: the process has not touched that page, or has given it back";
}

static const char *why_no_page(struct kti_query *q, struct kti_user_space *space, uint64_t address)
{
	struct kti_linux_space *self = KTI_CONTAINER(space, struct kti_linux_space, space);

	return explain(q, self, hole_at(q, self, kti_paging_untag(&space->paging, address)));
}

/* Read what a fault would have found in the page cache. */
static bool read_cached(struct kti_query *q, struct kti_object vma, uint64_t address, void *buffer,
			size_t *len)
{
	uint64_t page_size = kti_linux_of(q->program)->page_size;
	struct kti_object file = kti_follow(q, vma, "vm_file");
	uint64_t offset =
		kti_read(q, vma, "vm_pgoff") * page_size + address - kti_read(q, vma, "vm_start");

	*len = KTI_MIN(*len, page_size - offset % page_size);
	return file.address && kti_linux_read_cached(q, file, offset, buffer, *len);
}

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_linux_space *self = KTI_CONTAINER(memory, struct kti_linux_space, space.memory);
	struct kti_memory *paged = &self->space.paging.memory;
	struct kti_error *err = paged->read_some(paged, address, buffer, len);

	if (!kti_error_is(err, KTI_EUNMAPPED))
		return err;
	kti_error_free(err);

	struct kti_arena arena = { 0 };
	struct kti_query q = { .program = self->task.program, .arena = &arena };
	uint64_t untagged = kti_paging_untag(&self->space.paging, address);
	struct hole hole = hole_at(&q, self, untagged);

	if (!hole.vma.address || hole.entry || !read_cached(&q, hole.vma, untagged, buffer, len))
		kti_raise(&q, hole.vma.address ? KTI_EABSENT : KTI_EUNMAPPED,
			  "address 0x%" PRIx64 " %s", address, explain(&q, self, hole));
	kti_arena_free(&arena);
	return kti_take_error(&q);
}

void kti_linux_open_space(struct kti_query *q, struct kti_object task,
			  struct kti_linux_space *space)
{
	const struct kti_linux *kernel = kti_linux_of(q->program);
	struct kti_object user = kti_linux_mm_user(q, task);

	if (!user.address)
		kti_raise(q, KTI_ENOTFOUND, "it is a kernel thread, or its process has ended");
	else if (!kernel->paging.physical)
		kti_raise(q, KTI_EABSENT, "this target has no physical memory");

	uint64_t table = kti_read(q, user, "mm.pgd");

	space->task = user;
	space->space.why_no_page = why_no_page;
	space->vma_span.size = 0;
	space->space.memory = (struct kti_memory){ .read_some = read_some };
	if (!q->error)
		kti_check(q, kti_paging_init_user(&space->space.paging, &kernel->paging, table));
	space->space.paging.mmu.reveal = kernel->arch->reveal_entry;
}

/* ---- Arguments and environment */

static struct kti_cursor read_user(struct kti_query *q, struct kti_object task, uint64_t start,
				   uint64_t end)
{
	struct kti_linux_space space;

	if (end - start > MAX_STRINGS_SIZE)
		kti_raise(q, KTI_ECORRUPT, "the bounds of the process's strings are corrupt");
	/* This saves unpacking each process's page tables. */
	if (kti_linux_of(q->program)->core->lacks_user_pages)
		kti_raise(q, KTI_EABSENT, "user pages were excluded from the dump");
	kti_linux_open_space(q, task, &space);
	return kti_read_from(
		q, kti_object_in(kti_object_at(q->program, &kti_void, start), &space.space.memory),
		q->error ? 0 : end - start);
}

static kti_strings split(struct kti_query *q, struct kti_cursor bytes)
{
	kti_strings strings = { 0 };

	for (size_t at = 0; !q->error && at < bytes.left; at += strlen(*KTI_LAST(&strings)) + 1)
		*KTI_PUSH(q->arena, &strings) =
			kti_arena_text(q->arena, (const char *)bytes.at + at, bytes.left - at);
	return strings;
}

/* execve sets env_end last. */
static bool has_strings(struct kti_query *q, struct kti_object mm)
{
	return mm.address && kti_read(q, mm, "env_end");
}

kti_strings kti_linux_arguments(struct kti_query *q, struct kti_object task)
{
	struct kti_object mm = kti_linux_process_mm(q, task);

	if (!has_strings(q, mm))
		return (kti_strings){ 0 };

	uint64_t start = kti_read(q, mm, "arg_start"), end = kti_read(q, mm, "arg_end");
	struct kti_cursor bytes = read_user(q, task, start, end);

	if (q->error || !bytes.left || !bytes.at[bytes.left - 1])
		return split(q, bytes);

	/* setproctitle has overwritten the last NUL, and its title may run on into the environment.
	 */
	if (kti_read(q, mm, "env_start") == end)
		end = KTI_MAX(end, kti_read(q, mm, "env_end"));
	end = KTI_MIN(end, start + kti_linux_of(q->program)->page_size);

	kti_strings title = split(q, read_user(q, task, start, end));

	title.count = KTI_MIN(title.count, 1);
	return title;
}

kti_strings kti_linux_environment(struct kti_query *q, struct kti_object task)
{
	struct kti_object mm = kti_linux_process_mm(q, task);

	if (!has_strings(q, mm))
		return (kti_strings){ 0 };
	return split(q,
		     read_user(q, task, kti_read(q, mm, "env_start"), kti_read(q, mm, "env_end")));
}
