/* Walks that an untrusted dump steers: lists, page tables and stacks. */
#include <execinfo.h>
#include <ucontext.h>

#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/arch/x86_64/x86_64.h"
#include "inspect/debug/object/list.h"
#include "inspect/debug/unwind/unwind.h"
#include "inspect/memory/paging.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#define ITEMS 5

struct link {
	struct link *next, *prev;
};

struct item {
	long id;
	struct link link;
};

struct link list;
struct item items[ITEMS];

static struct kti_arena arena;

static void make_list(void)
{
	list.next = list.prev = &list;
	for (long i = 0; i < ITEMS; i++) {
		items[i] = (struct item){ i, { &list, list.prev } };
		list.prev = list.prev->next = &items[i].link;
	}
}

/* Check that the list yields those entries. Returns the first damage, if there is any. */
static const char *walk(const char *ids)
{
	static struct kti_report report;
	struct kti_query q = { self_program(), &arena, .report = &report };

	kti_report_clear(&report);
	KTI_FOR(&q, item, kti_list(&q, kti_variable(&q, "list"), "item", "link"))
		assert_int_equal('0' + kti_read(&q, item, "id"), *ids++);
	assert_ok(q.error);
	assert_string_equal(ids, "");
	assert_int_equal(q.damage, report.messages.count);
	return q.damage ? report.messages.items[0] : NULL;
}

static void assert_damage(const char *message, const char *part)
{
	if (!message || !strstr(message, part))
		fail_msg("\"%s\" is not in \"%s\"", part, message ? message : "");
}

TEST(a_list_is_walked_in_order)
{
	make_list();
	assert_null(walk("01234"));
	items[3].link.prev = &items[1].link; /* caught half way through list_del */
	assert_null(walk("01234"));
}

TEST(a_loop_that_ends_early_reads_no_further)
{
	struct kti_query q = { .program = self_program(), .arena = &arena };

	make_list();
	items[3].link.next = NULL;
	KTI_FOR(&q, item, kti_list(&q, kti_variable(&q, "list"), "item", "link"))
		if (KTI_KEY(item) == 1 && item.address == (uintptr_t)&items[1])
			break;
	assert_ok(q.error);
	assert_int_equal(q.damage, 0);
}

TEST(a_bad_read_costs_only_its_item_and_a_missing_member_ends_the_loop)
{
	struct kti_query q = { .program = self_program(), .arena = &arena };
	size_t count = 0;

	make_list();
	KTI_FOR(&q, item, kti_list(&q, kti_variable(&q, "list"), "item", "link")) {
		if (kti_read(&q, item, "id") % 2)
			kti_read_at(&q, 0, 1);
		count += !q.error;
	}
	assert_ok(q.error);
	assert_int_equal(count, 3);
	assert_int_equal(q.damage, 2);
	KTI_FOR(&q, item, kti_list(&q, kti_variable(&q, "list"), "item", "link"))
		count += !kti_read(&q, item, "nothing");
	assert_int_equal(count, 4);
	assert_fails(q.error, KTI_ENOTFOUND, "nothing");
}

static struct link *link_at(int index)
{
	return index < 0 || index == ITEMS ? &list : &items[index].link;
}

TEST(a_link_that_skips_ahead_hides_nothing_and_is_reported)
{
	for (int from = -1; from < ITEMS; from++) {
		for (int to = from + 2; to <= ITEMS; to++) {
			make_list();
			link_at(from)->next = link_at(to);
			assert_damage(walk("01234"),
				      kti_arena_format(&arena, "%p skips %d", (void *)link_at(from),
						       to - from - 1));
			make_list();
			link_at(to)->prev = link_at(from);
			assert_int_equal(!walk("01234"), to == from + 2);
		}
	}
}

TEST(a_link_into_another_list_adds_none_of_its_entries)
{
	static struct link others[2] = { { &others[1], &others[1] }, { &others[0], &others[0] } };

	make_list();
	items[1].link.next = others;
	assert_damage(walk("01234"), "is not on the list");
}

TEST(a_broken_list_names_the_link_and_is_rescued_from_its_other_end)
{
	static struct link junk = { &list, NULL };
	void *const bad_links[] = { NULL, &items[0].link, &items[2].link, &junk };

	for (size_t i = 0; i < KTI_COUNT(bad_links); i++) {
		make_list();
		items[2].link.next = bad_links[i];
		assert_damage(walk("01234"), kti_arena_format(&arena, "after the link at %p",
							      (void *)&items[2].link));
	}
	items[4].link.prev = NULL;
	assert_non_null(walk("0124"));
}

TEST(page_tables_tell_unmapped_excluded_and_truncated_apart)
{
	static uint64_t ram[8][512];
	const uint64_t high = 0xffff800000000000, encrypted = (uint64_t)1 << 47;
	struct kti_segments physical = { .noun = "physical address",
					 .hole_code = KTI_EABSENT,
					 .hole_text = "is not in the dump" };
	struct kti_paging paging;
	uint64_t value = 0;
	size_t done;

	ram[0][511] = 0x1001; /* The fifth level, over the other four. */
	ram[1][256] = 0x2001 | encrypted;
	ram[2][0] = 0x3001;
	ram[3][0] = 0x4001;
	ram[3][1] = 0x1081; /* A huge page at 0; bit 12 is a flag there. */
	ram[4][0] = 0x8000000000005001;
	ram[4][2] = 0x6001;
	ram[4][3] = 0x7001;
	ram[4][4] = 0x9001;
	ram[5][1] = 42;
	kti_segments_add(
		&physical, &arena,
		(struct kti_segment){
			0, 0x8000, 0x7000, { .at = (uint8_t *)ram, .left = 0x6000 }, 0, 0 });
	kti_segments_finish(&physical);

	for (unsigned levels = 4; levels <= 5; levels++) {
		kti_paging_init(&paging, &physical.memory, levels == 4 ? 0x1000 : 0,
				kti_x86_64_mmu(levels, encrypted));
		assert_ok(kti_memory_read(&paging.memory, high + 8, &value, 8, NULL));
		assert_int_equal(value, 42);
		assert_ok(kti_memory_read(&paging.memory, high + 0x204000, &value, 8, NULL));
		assert_int_equal(value, ram[4][0]);
		assert_fails(kti_memory_read(&paging.memory, high + 0xffd, &value, 8, &done),
			     KTI_EUNMAPPED, "0xffff800000001000 is not mapped");
		assert_int_equal(done, 3);
		assert_fails(kti_memory_read(&paging.memory, high + 0x2000, &value, 8, NULL),
			     KTI_ETRUNCATED, "cut off");
		assert_fails(kti_memory_read(&paging.memory, high + 0x3000, &value, 8, NULL),
			     KTI_EABSENT, "excluded");
		assert_fails(kti_memory_read(&paging.memory, high + 0x4000, &value, 8, NULL),
			     KTI_EABSENT, "not in the dump");
		assert_fails(kti_memory_read(&paging.memory, high << 1 >> 1, &value, 8, NULL),
			     KTI_EUNMAPPED, "not mapped");
	}
}

/* The over-aligned local and the alloca make the compiler describe this frame by expressions. */
static __attribute__((noinline)) void compare_with_libgcc(size_t size)
{
	_Alignas(128) volatile char aligned[128] = { 0 };
	volatile char *dynamic = __builtin_alloca(size);
	const struct kti_arch *arch = self_program()->arch;
	struct kti_regs regs = { 0 };
	struct kti_stack stack;
	ucontext_t context;
	void *theirs[16];
	int count = backtrace(theirs, 16), agreed = 0;

	*dynamic = *aligned;
	getcontext(&context);
	kti_regs_set(&regs, arch->pc, (uint64_t)context.uc_mcontext.gregs[REG_RIP]);
	kti_regs_set(&regs, arch->sp, (uint64_t)context.uc_mcontext.gregs[REG_RSP]);
	kti_regs_set(&regs, arch->fp, (uint64_t)context.uc_mcontext.gregs[REG_RBP]);
	assert_ok(kti_unwind(self_program(), &regs, false, &arena, &stack));
	KTI_EACH(frame, &stack.frames)
		for (int i = 0; i < count; i++)
			agreed += !frame->inlined && frame->pc == (uintptr_t)theirs[i];
	/* The test's own frame and cmocka's, where our tables end. */
	assert_int_equal(agreed, 2);
	assert_int_equal(stack.frames.count, 4);
	assert_true(stack.frames.items[1].inlined);
	assert_string_equal(stack.frames.items[1].function, "inlined_caller");
	assert_contains(stack.frames.items[1].file, "test_walk.c");
	assert_contains(stack.note, "no unwind information");
}

static inline __attribute__((always_inline)) void inlined_caller(void)
{
	static volatile size_t size = 100;

	compare_with_libgcc(size);
	size++;
}

TEST(our_own_stack_unwinds_as_libgcc_unwinds_it)
{
	inlined_caller();
}

/* Debian's kernels have only the first of these. */
TEST(arm64_tables_are_walked_for_each_size_of_page)
{
	static const struct {
		unsigned page_bits, address_bits, shifts[5];
	} forms[] = {
		{ 12, 48, { 39, 30, 21, 12 } }, { 12, 39, { 30, 21, 12 } },
		{ 14, 47, { 36, 25, 14 } },     { 14, 48, { 47, 36, 25, 14 } },
		{ 16, 42, { 29, 16 } },         { 16, 48, { 42, 29, 16 } },
	};
	static uint64_t ram[5][8192];
	struct kti_segments physical = { .noun = "physical address", .hole_text = "is absent" };

	kti_segments_add(&physical, &arena,
			 (struct kti_segment){ 0,
					       sizeof(ram),
					       sizeof(ram),
					       { .at = (uint8_t *)ram, .left = sizeof(ram) },
					       0,
					       0 });
	kti_segments_finish(&physical);
	for (size_t i = 0; i < KTI_COUNT(forms); i++) {
		uint64_t address = UINT64_MAX << forms[i].address_bits, value = 0;
		struct kti_paging paging;
		size_t level = 0;

		memset(ram, 0, sizeof(ram));
		for (; forms[i].shifts[level]; level++) {
			address |= (uint64_t)1 << forms[i].shifts[level];
			ram[level][1] = (level + 1) * sizeof(*ram) | 0x0060000000000703;
		}
		ram[level][2] = 42;
		kti_paging_init(&paging, &physical.memory, 0,
				kti_aarch64_mmu(forms[i].page_bits, forms[i].address_bits));
		assert_ok(kti_memory_read(&paging.memory, address + 16, &value, 8, NULL));
		assert_int_equal(value, 42);
		assert_fails(kti_memory_read(&paging.memory, address - 8, &value, 8, NULL),
			     KTI_EUNMAPPED, "is not mapped");
		assert_fails(kti_memory_read(&paging.memory, address << 16 >> 16, &value, 8, NULL),
			     KTI_EUNMAPPED, "is not mapped");
	}
}

TEST(a_cycle_of_frame_pointers_ends)
{
	static uintptr_t frames[2][2] = { { (uintptr_t)frames[1], 0x5000 },
					  { (uintptr_t)frames[0], 0x6000 } };
	struct kti_regs regs = { 0 };
	struct kti_stack stack;

	self_program()->has_frame_pointers = true;
	kti_regs_set(&regs, KTI_RIP, 0x7000);
	kti_regs_set(&regs, KTI_RBP, (uintptr_t)frames);
	assert_fails(kti_unwind(self_program(), &regs, false, &arena, &stack), KTI_ECORRUPT,
		     "loops");
	assert_contains(stack.note, "stops early");
	assert_int_equal(stack.frames.items[2].pc, 0x6000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_is_walked_in_order),
		cmocka_unit_test(a_loop_that_ends_early_reads_no_further),
		cmocka_unit_test(a_bad_read_costs_only_its_item_and_a_missing_member_ends_the_loop),
		cmocka_unit_test(a_link_that_skips_ahead_hides_nothing_and_is_reported),
		cmocka_unit_test(a_link_into_another_list_adds_none_of_its_entries),
		cmocka_unit_test(a_broken_list_names_the_link_and_is_rescued_from_its_other_end),
		cmocka_unit_test(page_tables_tell_unmapped_excluded_and_truncated_apart),
		cmocka_unit_test(arm64_tables_are_walked_for_each_size_of_page),
		cmocka_unit_test(our_own_stack_unwinds_as_libgcc_unwinds_it),
		cmocka_unit_test(a_cycle_of_frame_pointers_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
