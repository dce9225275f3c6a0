/* What a crash in the lab reaches only by chance, or never. */
#include <endian.h>

#include "inspect/arch/ppc64le/ppc64le.h"
#include "inspect/memory/paging.h"
#include "tests/unit/test.h"

TEST(a_functions_frame_is_known_at_each_instruction_that_its_branches_reach)
{
	static const struct {
		uint32_t word;
		bool is_made, saved_link;
	} function[] = {
		{ 0x2c230000, false, false }, /* cmpdi r3,0 */
		{ 0x41820030, false, false }, /* beq to the twui */
		{ 0x7c0802a6, false, false }, /* mflr r0 */
		{ 0xf821ffd1, false, false }, /* stdu r1,-48(r1) */
		{ 0xf8010040, true, false },  /* std r0,64(r1) */
		{ 0x48000fed, true, true },   /* bl */
		{ 0x7c210b78, true, true },   /* mr r1,r1 */
		{ 0x40820014, true, true },   /* bne to the second bl */
		{ 0x38210030, true, true },   /* addi r1,r1,48 */
		{ 0xe8010010, false, true },  /* ld r0,16(r1) */
		{ 0x7c0803a6, false, true },  /* mtlr r0 */
		{ 0x4e800020, false, false }, /* blr */
		{ 0x48001fd1, true, true },   /* bl, which does not return */
		{ 0x0fe00000, false, false }, /* twui r0,0 */
		{ 0x4e800420, false, false }, /* bctr */
		{ 0x60000000, false, false }, /* nop, which only a table leads to */
	};
	uint8_t bytes[4 * KTI_COUNT(function)];
	struct kti_cursor code = { .at = bytes, .left = sizeof(bytes) };
	struct kti_ppc_frame frame;

	for (size_t i = 0; i < KTI_COUNT(function); i++)
		kti_encode(bytes + 4 * i, function[i].word, 4, false);
	for (size_t i = 0; i + 1 < KTI_COUNT(function); i++) {
		assert_true(kti_ppc64le_frame_at(code, 4 * i, &frame));
		assert_int_equal(frame.is_made, function[i].is_made);
		assert_int_equal(frame.saved_link, function[i].saved_link);
	}
	assert_false(kti_ppc64le_frame_at(code, sizeof(bytes) - 4, &frame));
}

TEST(memory_operands_give_their_addresses)
{
	static const struct {
		const char *text;
		uint64_t address; /* 0 if there is none */
		bool writes;
	} cases[] = {
		{ "lwzu r9,4(r3)", 0x304, false },     { "std r31,-8(r4)", 0x3f8, true },
		{ "ldx r3,0,r4", 0x400, false },       { "stdcx. r5,r3,r4", 0x700, true },
		{ "lwarx r5,0,r4,1", 0x400, false },   { "dcbz 0,r3", 0x300, true },
		{ "ld r9,16(0)", 16, false },          { "lwsync", 0, false },
		{ "pld r9,16(0),1 # 0x10", 0, false }, { "li r3,0", 0, false },
	};
	struct kti_regs regs = { 0 };

	for (unsigned reg = 0; reg < 5; reg++)
		kti_regs_set(&regs, reg, reg ? reg << 8 : 0x5000);
	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		struct kti_accesses found = kti_read_accesses(&kti_arch_ppc64le, cases[i].text);
		uint64_t address = 0;

		if (found.count && kti_access_address(found.items, &regs, &address))
			assert_int_equal(found.items->writes, cases[i].writes);
		assert_int_equal(address, cases[i].address);
	}
}

TEST(tables_are_walked_for_each_mmu_and_size_of_page)
{
	static const struct {
		bool is_radix;
		unsigned shifts[4];
	} forms[] = {
		{ true, { 39, 30, 21, 12 } },
		{ true, { 39, 30, 21, 16 } },
		{ false, { 37, 28, 21, 12 } },
		{ false, { 44, 34, 24, 16 } },
	};
	static uint64_t ram[5][8192];
	struct kti_segments physical = { .noun = "physical address", .hole_text = "is absent" };
	struct kti_arena arena = { 0 };

	kti_segments_add(&physical, &arena,
			 (struct kti_segment){ .size = sizeof(ram),
					       .stored = sizeof(ram),
					       .bytes = { (uint8_t *)ram, sizeof(ram) } });
	kti_segments_finish(&physical);
	for (size_t i = 0; i < KTI_COUNT(forms); i++) {
		uint64_t address = 0xc000000000000000;
		struct kti_page_walk walk;
		struct kti_paging paging;

		for (size_t level = 0; level < 4; level++) {
			uint64_t flags = level == 3          ? 0xc00000000000018e
					 : forms[i].is_radix ? 0x8000000000000009
							     : 0x8000000000000000;

			address |= (uint64_t)1 << forms[i].shifts[level];
			ram[level][1] = htobe64((level + 1) * sizeof(*ram) | flags);
		}
		kti_paging_init(&paging, &physical.memory, 0,
				kti_ppc64le_mmu(forms[i].shifts[3], forms[i].is_radix));
		assert_ok(kti_paging_walk(&paging, address + 16, &walk));
		assert_int_equal(walk.physical, 4 * sizeof(*ram) + 16);
		assert_true(walk.writable && !walk.executable && !walk.user);
		assert_fails(kti_paging_walk(&paging, address - 8, &walk), KTI_EUNMAPPED, "mapped");

		*KTI_PUSH(&arena, &paging.windows) =
			(struct kti_fixed_map){ address - 64, 60, 0x1000 };
		assert_ok(kti_paging_walk(&paging, address - 8, &walk));
		assert_int_equal(walk.physical, 0x1038);
		assert_fails(kti_paging_walk(&paging, address - 4, &walk), KTI_EUNMAPPED, "mapped");
	}
	kti_arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_functions_frame_is_known_at_each_instruction_that_its_branches_reach),
		cmocka_unit_test(memory_operands_give_their_addresses),
		cmocka_unit_test(tables_are_walked_for_each_mmu_and_size_of_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
