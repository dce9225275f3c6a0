/* Paths, declared globals and address spaces, on this test's own memory and DWARF. */
#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/arch/x86_64/x86_64.h"
#include "inspect/debug/object/list.h"
#include "inspect/memory/paging.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

struct area {
	long base;
	unsigned flags : 3, more : 5;
};

struct holder {
	char name[8];
	const char *title;
	union {
		struct area areas[2][3];
		long raw;
	};
	struct area *pointer;
	struct holder *next;
};

struct holder holders[2] = {
	{ "first", "the first", .areas[1][2] = { 12, 5, 17 }, .pointer = holders[0].areas[1],
	  .next = &holders[1] },
	{ "second", .areas[0][0].base = 7 },
};
long counters[3] = { 1, 2, -3 };
short narrow = -2;

static struct kti_arena arena;
static struct kti_query query, *const q = &query;

static int start(void **state)
{
	(void)state;
	query = (struct kti_query){ .program = self_program(), .arena = &arena };
	return 0;
}

static struct kti_object holder(void)
{
	return kti_struct_at(q, "holder", (uintptr_t)holders);
}

/* The second round is answered from the cache. */
TEST(a_path_follows_pointers_and_indexes)
{
	for (int round = 0; round < 2; round++) {
		assert_int_equal(kti_read(q, holder(), "areas[1][2].base"), 12);
		assert_int_equal(kti_read(q, holder(), "pointer[2].more"), 17);
		assert_int_equal(kti_read(q, holder(), "next.raw"), 7);
		assert_string_equal(kti_read_text(q, holder(), "next.name"), "second");
		assert_string_equal(kti_read_text(q, holder(), "title"), "the first");
		assert_ok(q->error);
		kti_read(q, holder(), "next.next.raw");
		assert_fails(kti_take_error(q), KTI_EUNMAPPED, "not mapped");
	}
}

TEST(the_first_alternative_that_the_type_has_is_taken)
{
	for (int round = 0; round < 2; round++) {
		assert_int_equal(kti_read(q, holder(), "mem[0].base|next.raw|raw"), 7);
		assert_int_equal(kti_read(q, holder(), "areas[2][0].base|next.raw"), 7);
		assert_int_equal(kti_read(q, kti_variable(q, "narrow"), "counter|"), -2);
		assert_ok(q->error);
		assert_true(kti_has(holder(), "old|pointer.flags"));
		assert_false(kti_has(holder(), "old|pointer.older"));
		kti_read(q, holder(), "old|pointer.older");
		assert_fails(kti_take_error(q), KTI_ENOTFOUND, "struct holder has no member old");
	}
}

static const char *type_of_global(const char *name, const char *declaration)
{
	return kti_type_declare(&arena, kti_global(q, name, declaration).type, "");
}

TEST(a_global_has_its_declared_type_unless_dwarf_shows_that_wrong)
{
	assert_string_equal(type_of_global("counters", "unsigned long []"), "unsigned long[3]");
	assert_string_equal(type_of_global("counters", "int [2][3]"), "int[2][3]");
	assert_string_equal(type_of_global("counters", "struct area *[3]"), "struct area *[3]");
	assert_int_equal(kti_read(q, kti_global(q, "narrow", "long"), ""), -2);
	assert_string_equal(type_of_global("holders", "struct renamed [2]"), "struct holder[2]");
	assert_ok(q->error);
	kti_global(q, "absent", "int");
	assert_fails(kti_take_error(q), KTI_ENOTFOUND, "variable absent");
}

/* Pages 0 to 3 are the kernel's tables and 4 to 7 a process's, each mapping only its first page. */
static void read_a_process(struct kti_mmu mmu, uint64_t kernel_address, unsigned top_index)
{
	static uint64_t ram[9][512];
	struct kti_segments physical = { .noun = "physical address", .hole_text = "is absent" };
	struct holder *page = (struct holder *)ram[8];
	struct kti_paging kernel, user;
	size_t count = 0;

	memset(ram, 0, sizeof(ram));
	for (uint64_t i = 0; i < 8; i++)
		ram[i][i ? 0 : top_index] = (i + 1) * sizeof(*ram) | 3;
	page[1] = (struct holder){ "one", .next = (struct holder *)(2 * sizeof(*page)) };
	page[2] = (struct holder){ "two", (char *)sizeof(*page), .raw = 22 };
	kti_segments_add(&physical, &arena,
			 (struct kti_segment){ .size = sizeof(ram),
					       .stored = sizeof(ram),
					       .bytes = { (uint8_t *)ram, sizeof(ram) } });
	kti_segments_finish(&physical);
	kti_paging_init(&kernel, &physical.memory, 0, mmu);
	assert_fails(kti_paging_init_user(&user, &kernel, kernel_address + sizeof(*ram)),
		     KTI_EUNMAPPED, "the top page table");
	assert_ok(kti_paging_init_user(&user, &kernel, kernel_address));

	struct kti_object one =
		kti_object_in(kti_struct_at(q, "holder", sizeof(*page)), &user.memory);

	assert_int_equal(kti_read(q, one, "next.raw"), 22);
	assert_string_equal(kti_read_text(q, kti_follow(q, one, "next"), "title"), "one");
	assert_memory_equal(kti_read_from(q, one, 3).at, "one", 3);
	KTI_FOR(q, entry, kti_chain(q, kti_member(q, one, "next"), "holder", "next"))
		count += !strcmp(kti_read_text(q, entry, "name"), "two");
	assert_int_equal(count, 1);
	assert_ok(q->error);
	kti_read(q, kti_object_in(one, NULL), "raw");
	assert_fails(kti_take_error(q), KTI_EUNMAPPED, "not mapped");
}

TEST(an_object_and_all_it_leads_to_are_read_in_its_own_space)
{
	read_a_process(kti_x86_64_mmu(4, 0), 0xffff800000000000, 256);
	read_a_process(kti_aarch64_mmu(12, 48), 0xffff000000000000, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_path_follows_pointers_and_indexes, start),
		cmocka_unit_test_setup(the_first_alternative_that_the_type_has_is_taken, start),
		cmocka_unit_test_setup(a_global_has_its_declared_type_unless_dwarf_shows_that_wrong,
				       start),
		cmocka_unit_test_setup(an_object_and_all_it_leads_to_are_read_in_its_own_space,
				       start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
