/* A process's RSS counts the pages that it shares with its parent or its children. Those are found
 * in the page tables: a fork write-protects them, and they have the same PFN in both. To keep that
 * cheap, only processes that have such a relative are looked at, and only their private mappings.
 */
#include "inspect/os/linux/mm/anonymous.h"

#include "inspect/os/linux/mm/page.h"
#include "inspect/os/linux/mm/vma.h"
#include "inspect/os/linux/sched/rss.h"
#include "inspect/os/linux/sched/tasks.h"

#define FRAMES_IN_A_GROUP 512
#define ENTRIES_AT_ONCE 512

enum frame {
	UNSEEN,
	SEEN_ONCE,
	ANONYMOUS,
	NOT_ANONYMOUS
};

struct survey {
	struct kti_arena arena;
	struct kti_map groups; /* arrays of enum frame, a byte each */
	struct kti_paging paging;
	uint64_t steps_left; /* for this process, so that tables with a cycle end the walk */
	uint64_t repeated;   /* bytes of this process that have been counted already */
};

static uint8_t *frame_of(struct survey *survey, uint64_t pfn)
{
	uint8_t *group = kti_map_get(&survey->groups, NULL, pfn / FRAMES_IN_A_GROUP);

	if (!group) {
		group = kti_arena_alloc(&survey->arena, FRAMES_IN_A_GROUP, 1);
		kti_map_add(&survey->groups, NULL, pfn / FRAMES_IN_A_GROUP, group);
	}
	return &group[pfn % FRAMES_IN_A_GROUP];
}

/* A private mapping also has the zero page, and pages of its file. */
static void see_page(struct kti_query *q, struct survey *survey, uint64_t physical)
{
	unsigned page_bits = survey->paging.mmu.page_bits;
	uint8_t *frame = frame_of(survey, physical >> page_bits);

	if (*frame == SEEN_ONCE) {
		struct kti_object page = kti_linux_page(q, physical);
		bool is_anonymous =
			page.address && kti_linux_is_anonymous(q, kti_linux_head_page(q, page));

		if (!q->error)
			*frame = is_anonymous ? ANONYMOUS : NOT_ANONYMOUS;
	}
	if (*frame == ANONYMOUS)
		survey->repeated += (uint64_t)1 << page_bits;
	if (*frame == UNSEEN)
		*frame = SEEN_ONCE;
}

/* `at` is the physical address of the first of `count` entries of a lowest table. */
static void see_entries(struct kti_query *q, struct survey *survey, uint64_t at, size_t count)
{
	const struct kti_mmu *mmu = &survey->paging.mmu;
	uint8_t bytes[ENTRIES_AT_ONCE * sizeof(uint64_t)];

	kti_check(q, kti_memory_read(survey->paging.physical, at, bytes, count * mmu->entry_size,
				     NULL));
	for (size_t i = 0; i < count && !q->error; i++) {
		uint64_t raw =
			kti_decode(bytes + i * mmu->entry_size, mmu->entry_size, mmu->big_endian);
		struct kti_page_entry entry = mmu->decode(mmu, raw, mmu->page_bits);

		if (entry.is_present && !entry.writable)
			see_page(q, survey, entry.address);
	}
}

/* Look at the next entries from an address on, and return how many bytes they span. */
static uint64_t step(struct kti_query *q, struct survey *survey, uint64_t address, uint64_t most)
{
	const struct kti_mmu *mmu = &survey->paging.mmu;
	uint64_t page = (uint64_t)1 << mmu->page_bits;
	struct kti_page_walk walk;
	struct kti_error *err = kti_paging_walk(&survey->paging, address, &walk);
	bool is_mapped = !err, is_lowest = walk.level_count == mmu->level_count;
	uint64_t whole = is_lowest ? KTI_MIN((uint64_t)1 << mmu->shifts[1], ENTRIES_AT_ONCE * page)
				   : walk.size;
	uint64_t size = KTI_MIN(whole - address % whole, most);

	if (kti_error_is(err, KTI_EUNMAPPED))
		kti_error_free(err);
	else if (!kti_check(q, err))
		return size;
	if (is_lowest)
		see_entries(q, survey, walk.levels[walk.level_count - 1].address, size / page);
	else if (is_mapped && !walk.writable && walk.level_count + 1 == mmu->level_count)
		for (uint64_t done = 0; done < size; done += page)
			see_page(q, survey, walk.physical + done);
	return size;
}

static uint64_t repeated_in(struct kti_query *q, struct survey *survey,
			    const struct kti_linux_share *share)
{
	const struct kti_linux *kernel = kti_linux_of(q->program);
	const struct kti_symbol *hugetlb = kti_program_symbol(q->program, "hugetlb_vm_ops");
	uint64_t tables = kti_read(q, share->mm, "pgtables_bytes.counter") + kernel->page_size;
	uint64_t last_end = 0;

	if (!kernel->paging.physical)
		kti_raise(q, KTI_ENOTFOUND,
			  "its page tables cannot be read without physical memory");
	else
		kti_check(q, kti_paging_init_user(&survey->paging, &kernel->paging,
						  kti_read(q, share->mm, "pgd")));
	survey->repeated = 0;
	survey->steps_left = tables / q->program->arch->word_size;
	KTI_FOR(q, vma, kti_linux_vmas(q, share->task)) {
		if (!kti_read(q, vma, "anon_vma") ||
		    (hugetlb && kti_read(q, vma, "vm_ops") == hugetlb->address))
			continue;

		uint64_t at = kti_read(q, vma, "vm_start"), end = kti_read(q, vma, "vm_end");

		if (at < last_end || end > kti_read(q, share->mm, "task_size"))
			kti_raise(q, KTI_ECORRUPT, "its bounds are corrupt");
		else
			last_end = end;
		for (survey->steps_left++; at < end && kti_check(q, kti_check_interrupt());
		     survey->steps_left--) {
			if (!survey->steps_left) {
				kti_raise(q, KTI_ECORRUPT, "its page tables are corrupt");
				break;
			}
			at += step(q, survey, at, end - at);
		}
	}
	return survey->repeated;
}

void kti_linux_anonymous_shares(struct kti_query *q, kti_linux_shares *shares)
{
	/* A fork keeps the address of the stack, and an exec chooses a new one. */
	struct kti_map mms = { 0 }, stacks = { 0 }, shared_stacks = { 0 };
	struct survey survey = { 0 };

	KTI_FOR(q, task, kti_linux_processes(q)) {
		struct kti_object mm = kti_linux_process_mm(q, task);

		if (!mm.address || !kti_map_add(&mms, NULL, mm.address, shares))
			continue;

		uint64_t stack = kti_read(q, mm, "start_stack"),
			 bytes = kti_linux_rss(q, task).anon;

		if (q->error)
			continue;
		if (!kti_map_add(&stacks, NULL, stack, shares))
			kti_map_add(&shared_stacks, NULL, stack, shares);
		*KTI_PUSH(q->arena, shares) = (struct kti_linux_share){ task, mm, bytes };
	}
	KTI_EACH(share, shares) {
		if (!kti_map_get(&shared_stacks, NULL, kti_read(q, share->mm, "start_stack")))
			continue;

		size_t damage = q->damage;
		uint64_t repeated = repeated_in(q, &survey, share);

		kti_survive(q, "the shared pages of the task at 0x%" PRIx64, share->task.address);
		share->bytes -= q->damage > damage ? share->bytes : KTI_MIN(repeated, share->bytes);
	}
	kti_map_free(&mms);
	kti_map_free(&stacks);
	kti_map_free(&shared_stacks);
	kti_map_free(&survey.groups);
	kti_arena_free(&survey.arena);
}
