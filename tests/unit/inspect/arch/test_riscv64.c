/* What a crash in the lab reaches only by chance, or never. */
#include <elf.h>

#include "inspect/arch/riscv/riscv.h"
#include "inspect/memory/paging.h"
#include "tests/unit/test.h"

#define ENTRY(physical, flags) ((uint64_t)(physical) >> 2 | (flags))

TEST(tables_are_walked_in_each_mode_to_pages_of_each_size)
{
	static uint64_t ram[5][512];
	struct kti_segments physical = { .noun = "physical address", .hole_text = "is absent" };
	struct kti_arena arena = { 0 };

	kti_segments_add(&physical, &arena,
			 (struct kti_segment){ .size = sizeof(ram),
					       .stored = sizeof(ram),
					       .bytes = { (uint8_t *)ram, sizeof(ram) } });
	kti_segments_finish(&physical);
	for (size_t level = 0; level < 4; level++)
		ram[level][level < 3 ? 511 : 0] = ENTRY((level + 1) * sizeof(*ram), 0x1);
	ram[3][1] = ENTRY(0x80200000, 0xeb);
	ram[4][0] = ENTRY(0x80001000, 0x20000000000000e7);  /* with a memory type of Svpbmt */
	ram[4][19] = ENTRY(0x80018000, 0x80000000000000d7); /* the fourth of a run of Svnapot */

	for (unsigned bits = 39; bits <= 57; bits += 9) {
		const uint64_t top = 0xffffffffc0000000;
		struct kti_page_walk walk;
		struct kti_paging paging;

		kti_paging_init(&paging, &physical.memory, (57 - bits) / 9 * sizeof(*ram),
				kti_riscv64_mmu(bits));
		assert_ok(kti_paging_walk(&paging, top + 8, &walk));
		assert_int_equal(walk.physical, 0x80001008);
		assert_true(walk.writable && !walk.executable && !walk.user);
		assert_ok(kti_paging_walk(&paging, top + 0x234567, &walk));
		assert_int_equal(walk.physical, 0x80234567);
		assert_true(!walk.writable && walk.executable && walk.size == 0x200000);
		assert_ok(kti_paging_walk(&paging, top + 0x13008, &walk));
		assert_int_equal(walk.physical, 0x80013008);
		assert_true(walk.user && walk.size == 0x10000);
		assert_fails(kti_paging_walk(&paging, top + 0x1000, &walk), KTI_EUNMAPPED,
			     "mapped");
		assert_fails(kti_paging_walk(&paging, top << 1 >> 1, &walk), KTI_EUNMAPPED,
			     "mapped");
	}
	kti_arena_free(&arena);
}

TEST(a_pair_of_relocations_leaves_a_distance_and_spares_the_bits_around_it)
{
	const uint64_t from = 0xffffffff01234ff0;
	uint8_t advance[] = { 0x40, 0xaa }, number[] = { 0x80, 0x80, 0x00, 0xaa };

	assert_true(kti_riscv64_relocate(R_RISCV_SET6, from + 0x22, advance, 2));
	assert_true(kti_riscv64_relocate(R_RISCV_SUB6, from, advance, 2));
	assert_memory_equal(advance, "\x62\xaa", 2);
	assert_true(kti_riscv64_relocate(60, from + 300, number, 4));
	assert_true(kti_riscv64_relocate(61, from, number, 4));
	assert_memory_equal(number, "\xac\x82\x00\xaa", 4);
	assert_false(kti_riscv64_relocate(60, from, number, 2));
	assert_false(kti_riscv64_relocate(R_RISCV_ADD32, from, advance, 2));
	assert_false(kti_riscv64_relocate(R_RISCV_CALL, from, number, 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_are_walked_in_each_mode_to_pages_of_each_size),
		cmocka_unit_test(
			a_pair_of_relocations_leaves_a_distance_and_spares_the_bits_around_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
