#include "inspect/arch/s390x/s390x.h"
#include "inspect/memory/paging.h"
#include "tests/unit/test.h"

/* A function whose prologue comes after two ways out, and whose cold code follows a BUG. */
static const uint8_t function[] = {
	0xec, 0x28, 0x00, 0x1d, 0x00, 0x7c, /*  0: cgije %r2,0,58 */
	0xec, 0x38, 0x00, 0x1b, 0x00, 0x7c, /*  6: cgije %r3,0,60 */
	0xeb, 0xbf, 0xf0, 0x70, 0x00, 0x24, /* 12: stmg  %r11,%r15,112(%r15) */
	0xb9, 0x04, 0x00, 0xef,             /* 18: lgr   %r14,%r15 */
	0xe3, 0xf0, 0xff, 0xd0, 0xff, 0x71, /* 22: lay   %r15,-48(%r15) */
	0xe3, 0xe0, 0xf0, 0x98, 0x00, 0x24, /* 28: stg   %r14,152(%r15) */
	0xc0, 0xe5, 0x00, 0x00, 0x10, 0x00, /* 34: brasl %r14,elsewhere */
	0xec, 0x28, 0x00, 0x0c, 0x00, 0x7c, /* 40: cgije %r2,0,64 */
	0xeb, 0xbf, 0xf0, 0xa0, 0x00, 0x04, /* 46: lmg   %r11,%r15,160(%r15) */
	0x07, 0xfe,                         /* 52: br    %r14 */
	0xa7, 0x29, 0x00, 0x01,             /* 54: lghi  %r2,1, which nothing leads to */
	0x07, 0xfe,                         /* 58: br    %r14 */
	0xaf, 0x00, 0x00, 0x00,             /* 60: mc    0,0 */
	0xa7, 0xf4, 0xff, 0xf7,             /* 64: j     46 */
};

/* The frame's size, then "s" if the link is saved and "c" if the frame is chained. */
static const char *frame_at(uint64_t offset)
{
	static char text[32];
	struct kti_s390x_frame frame;

	if (!kti_s390x_frame_at((struct kti_cursor){ function, sizeof(function), true, false },
				offset, &frame))
		return "unknown";
	snprintf(text, sizeof(text), "%d%s%s", (int)frame.size, frame.has_saved_link ? "s" : "",
		 frame.is_chained ? "c" : "");
	return text;
}

static void a_frame_is_what_the_path_to_an_instruction_has_made_of_it(void **state)
{
	static const char *const expected[] = {
		[0] = "0",        [12] = "0",    [18] = "0s",   [22] = "0s",
		[28] = "48s",     [34] = "48sc", [46] = "48sc", [52] = "0",
		[54] = "unknown", [58] = "0",    [60] = "0",    [64] = "48sc",
	};

	(void)state;
	for (size_t i = 0; i < KTI_COUNT(expected); i++)
		if (expected[i])
			assert_string_equal(frame_at(i), expected[i]);
}

#define TABLE 0x4000
#define TOP 0x4000

static uint8_t ram[6 * TABLE];

static struct kti_error *read_ram(struct kti_memory *memory, uint64_t address, void *buffer,
				  size_t *len)
{
	(void)memory;
	assert_true(address + *len <= sizeof(ram));
	memcpy(buffer, ram + address, *len);
	return NULL;
}

/* Tables of 2 to 5 levels, which map the last page of their address space with `entry`. */
static struct kti_error *walk_last_page(uint64_t levels, uint64_t entry, struct kti_page_walk *walk)
{
	static struct kti_memory physical = { .read_some = read_ram };
	static struct kti_paging paging;
	uint64_t table = TOP;

	/* A page table is half a page, and this one is the second half. */
	for (uint64_t level = levels; level > 1; level--) {
		uint64_t next = table + TABLE + (level == 2 ? 2048 : 0);

		kti_encode(ram + table + TABLE - 8, next | 4 * (level - 2), 8, true);
		table = next;
	}
	kti_encode(ram + table + 2048 - 8, entry, 8, true);
	kti_paging_init(&paging, &physical, TOP, kti_s390x_mmu(0x20 | 4 * (levels - 2)));
	return kti_paging_walk(&paging, kti_low_bits(20 + 11 * ((unsigned)levels - 1)), walk);
}

static void tables_of_every_depth_are_walked(void **state)
{
	struct kti_page_walk walk;

	(void)state;
	for (uint64_t levels = 2; levels <= 5; levels++) {
		assert_ok(walk_last_page(levels, 0x123456200, &walk));
		assert_int_equal(walk.physical, 0x123456fff);
		assert_int_equal(walk.level_count, levels);
		assert_true(!walk.writable && walk.executable);
		assert_false(kti_succeeded(walk_last_page(levels, 0x123456400, &walk)));
	}
}

/* Otherwise a NULL pointer could be followed. */
static void the_lowcore_is_not_mapped(void **state)
{
	struct kti_page_walk walk;

	(void)state;
	assert_false(kti_succeeded(walk_last_page(3, 0x1000, &walk)));
	assert_ok(walk_last_page(3, 0x2000, &walk));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_is_what_the_path_to_an_instruction_has_made_of_it),
		cmocka_unit_test(tables_of_every_depth_are_walked),
		cmocka_unit_test(the_lowcore_is_not_mapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
