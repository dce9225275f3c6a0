#include <kt/sanitize.h>

#include "stub/sanitize/coverage.h"
#include "stub/sanitize/globals.h"
#include "stub/sanitize/operand.h"
#include "stub/sanitize/shadow.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define BLOCK 1024UL
#define BLOCKS 8

/* All that the port can read. */
static struct {
	_Alignas(BLOCK) char blocks[BLOCKS][BLOCK], uncovered[BLOCK];
	char name[64];
	struct kt_global globals[2];
} world = { .name = "pool" };

static uint8_t shadow[BLOCKS * BLOCK / 8];
static struct kt_heap heap;
static char message[256];
static void *released[BLOCKS];
static size_t release_count;

static void remember(const struct kt_report *report)
{
	snprintf(message, sizeof(message), "%s", report->message);
}

static void release(struct kt_heap *from, void *block, size_t size)
{
	assert_ptr_equal(from, &heap);
	assert_int_equal(kt_shadow_allows((uintptr_t)block, size), size);
	released[release_count++] = block;
}

static void start(enum kt_shadow_mode mode, size_t quarantine_size)
{
	uintptr_t first = (uintptr_t)world.blocks;

	machine = (struct machine){ .stack = &world, .stack_size = sizeof(world) };
	heap = (struct kt_heap){ .name = world.name,
				 .quarantine_size = quarantine_size,
				 .release = release };
	release_count = 0;
	*message = '\0';
	assert_int_equal(kt_report_init(&(struct kt_report_config){ .action = remember }), 0);
	assert_int_equal(kt_shadow_init(&(struct kt_shadow_config){
				 .mode = mode, .offset = (uintptr_t)shadow - (first >> mode) }),
			 0);
	assert_int_equal(kt_shadow_cover(first, sizeof(world.blocks)), 0);
}

static void expect(const char *words)
{
	assert_contains(message, words);
	*message = '\0';
}

static void check_every_access(size_t size, size_t align)
{
	char *block = world.blocks[1] + KT_SHADOW_ALIGN;
	uintptr_t object = (uintptr_t)kt_heap_alloc(&heap, block, size, align);

	assert_int_equal(object % (align ? align : KT_SHADOW_ALIGN), 0);
	assert_true(kt_untag(object) + size + 32 <=
		    (uintptr_t)block + kt_heap_block_size(size, align));
	assert_int_equal(kt_heap_object_size(&heap, (void *)object), size);
	for (size_t at = (size_t)-20; at != size + 20; at++)
		for (size_t len = 1; len < 40; len++)
			assert_int_equal(kt_shadow_allows(object + at, len),
					 at < size ? KTI_MIN(len, size - at) : 0);
	kt_heap_free(&heap, (void *)object);
	assert_int_equal(kt_shadow_allows(object, 1), 0);
	assert_int_equal(kt_heap_drain(&heap), kt_heap_block_size(size, align));
	assert_ptr_equal(released[--release_count], block);
}

TEST(exactly_an_objects_bytes_are_allowed_in_either_mode)
{
	for (enum kt_shadow_mode mode = KT_SHADOW_ZONES; mode <= KT_SHADOW_TAGS; mode++) {
		start(mode, BLOCK);
		for (size_t size = 0; size < 50; size++)
			check_every_access(size, size % 3 ? (size_t)1 << size % 9 : 0);
		assert_string_equal(message, "");
	}
}

TEST(the_quarantine_gives_up_its_oldest_first)
{
	size_t each = kt_heap_block_size(100, 0);

	start(KT_SHADOW_ZONES, 3 * each);
	for (size_t i = 0; i < 5; i++) {
		kt_heap_free(&heap, kt_heap_alloc(&heap, world.blocks[i], 100, 0));
		assert_int_equal(release_count, i < 3 ? 0 : i - 2);
	}
	assert_int_equal(kt_heap_drain(&heap), 3 * each);
	for (size_t i = 0; i < 5; i++)
		assert_ptr_equal(released[i], world.blocks[i]);
}

static void hear(const char *text, size_t len)
{
	strncat(message, text, KTI_MIN(len, sizeof(message) - 1 - strlen(message)));
}

TEST(a_report_that_nothing_is_set_up_to_hear_goes_to_the_console)
{
	start(KT_SHADOW_ZONES, 0);
	kt_report_init(&(struct kt_report_config){ 0 });
	machine.on_console = hear;
	kt_heap_free(&heap, world.blocks[1] + 64);
	expect("sanitizer: invalid-free");
}

TEST(a_bad_free_is_reported_and_releases_nothing)
{
	start(KT_SHADOW_ZONES, 0);

	struct kt_heap other = heap;
	char *object = kt_heap_alloc(&heap, world.blocks[0], 8, 0);

	kt_heap_free(&other, object);
	expect("invalid-free");
	kt_heap_free(&heap, (void *)4096);
	expect("invalid-free: free of 0x1000");
	assert_int_equal(release_count, 0);
	kt_heap_free(&heap, object);
	kt_heap_free(&heap, object);
	expect("invalid-free");
	assert_int_equal(release_count, 1);
}

TEST(a_header_that_is_overwritten_in_quarantine_is_not_followed)
{
	start(KT_SHADOW_ZONES, BLOCK);
	kt_heap_free(&heap, kt_heap_alloc(&heap, world.blocks[0], 8, 0));
	memset(world.blocks[0], 0x41, KT_CHUNK_SIZE);
	assert_int_equal(kt_heap_drain(&heap), 0);
	kt_heap_free(&heap, kt_heap_alloc(&heap, world.blocks[1], 8, 0));
	assert_int_equal(kt_heap_drain(&heap), kt_heap_block_size(8, 0));
}

TEST(a_stale_tag_is_not_blamed_on_the_object_that_is_there_now)
{
	start(KT_SHADOW_TAGS, 0);

	char *old = kt_heap_alloc(&heap, world.blocks[0], 32, 0);

	kt_heap_free(&heap, old);

	char *new = kt_heap_alloc(&heap, world.blocks[0], 32, 0);

	kt_shadow_check(new, 32, true);
	assert_string_equal(message, "");
	kt_shadow_check(old, 4, true);
	assert_null(strstr(message, "object"));
	expect("tag-mismatch: write of 4 bytes");
	kt_heap_free(&heap, old);
	expect("invalid-free");
	kt_shadow_check(new, 33, false);
	expect("offset 0 in the 32-byte object of pool");
}

TEST(a_report_names_the_nearest_global_unless_a_heap_lies_in_it)
{
	char *second = world.blocks[1];

	start(KT_SHADOW_ZONES, BLOCK);
	world.globals[0] =
		(struct kt_global){ (uintptr_t)world.blocks, 960, BLOCK, world.name, { 0 } };
	world.globals[1] = (struct kt_global){ (uintptr_t)second, 12, 64, world.name, { 0 } };
	kt_globals_add(world.globals, 2);
	kt_shadow_check(second - 4, 4, true);
	expect("offset -4 in the 12-byte global");
	kt_shadow_check(second - 64, 4, true);
	expect("offset 960 in the 960-byte global");

	char *object = kt_heap_alloc(&heap, world.blocks[0], 8, 0);

	kt_heap_free(&heap, object);
	kt_shadow_check(object, 4, true);
	expect("offset 0 in the 8-byte freed object");
	kt_globals_remove(world.globals, 2);
}

TEST(memory_with_no_shadow_is_allocated_but_never_checked)
{
	start(KT_SHADOW_TAGS, BLOCK);

	char *object = kt_heap_alloc(&heap, world.uncovered, 8, 0);

	assert_ptr_equal(object, world.uncovered + KT_CHUNK_SIZE);
	kt_heap_free(&heap, object);
	kt_shadow_check(object, SIZE_MAX, false);
	assert_string_equal(message, "");
	kt_heap_free(&heap, object);
	expect("double-free");
}

TEST(bad_ranges_and_sizes_are_refused)
{
	start(KT_SHADOW_ZONES, 0);
	assert_int_equal(kt_shadow_cover((uintptr_t)world.blocks[2], BLOCK), KT_EEXIST);
	assert_int_equal(kt_shadow_cover(8, BLOCK), KT_EINVAL);
	assert_int_equal(kt_shadow_cover(-BLOCK, 2 * BLOCK), KT_EINVAL);
	assert_int_equal(kt_heap_block_size(SIZE_MAX - 8, 0), 0);
	assert_int_equal(kt_heap_block_size(8, 24), 0);
}

static void expect_operand(uint16_t kind, uint16_t info, uintptr_t handle, const char *text)
{
	struct kt_type *type = memcpy(world.uncovered, (uint16_t[]){ kind, info }, 4);

	memcpy(type->name, "'T'\0\x25\0\0", 8); /* 37 bits, if it is a signed _BitInt */
	assert_string_equal(kt_operand_of(type, handle).text, text);
}

TEST(operands_of_every_width_are_shown_exactly)
{
	static const uint64_t least[] = { 0, 1ULL << 63 }, minus_five[] = { -5ULL, -1ULL };

	start(KT_SHADOW_ZONES, 0);
	expect_operand(0, 3 << 1 | 1, 0x80, "-128");
	expect_operand(0, 5 << 1, -1UL, "4294967295");
	expect_operand(0, 6 << 1 | 1, 1UL << 63, "-9223372036854775808");
	expect_operand(0, 7 << 1 | 1, (uintptr_t)minus_five, "-5");
	expect_operand(0, 7 << 1 | 1, (uintptr_t)least, "-0x80000000000000000000000000000000");
	expect_operand(2, 6 << 1 | 1, 1UL << 36, "-68719476736");
	expect_operand(1, 32, 0xc0400000, "-0x1.8p+1");
	expect_operand(1, 64, 0x7ff8000000000000, "nan");
	expect_operand(1, 64, 1, "0x0.0000000000001p-1022");
	expect_operand(0xffff, 0, 1, "?");
}

TEST(a_trace_has_only_its_own_thread_and_counts_what_does_not_fit)
{
	static uintptr_t mine[3], theirs[3];
	struct kt_coverage_config config = {
		"mine", KT_COVERAGE_TRACE, mine, 3, (char *)__builtin_frame_address(0) - 65536,
		65536
	};
	int own = kt_coverage_start(&config);
	int other = kt_coverage_start(&(struct kt_coverage_config){
		"theirs", KT_COVERAGE_TRACE, theirs, 3, &world, sizeof(world) });
	size_t lost;

	kt_coverage_hit(1);
	kt_coverage_pause();
	kt_coverage_hit(2);
	kt_coverage_resume();
	for (uintptr_t pc = 3; pc < 7; pc++)
		kt_coverage_hit(pc);
	assert_int_equal(kt_coverage_stop(own, &lost), 3);
	assert_memory_equal(mine, ((uintptr_t[]){ 1, 3, 4 }), sizeof(mine));
	assert_int_equal(lost, 2);
	assert_int_equal(kt_coverage_stop(other, NULL), 0);
	kt_coverage_release(own);
	kt_coverage_release(other);
}

TEST(counters_fill_every_slot_before_they_lose_a_block)
{
	static uintptr_t pairs[7][2];
	int collector =
		kt_coverage_start(&(struct kt_coverage_config){ .name = "all",
								.mode = KT_COVERAGE_COUNTERS,
								.buffer = (uintptr_t *)pairs,
								.words = 14 });
	size_t lost;

	for (uintptr_t pc = 1; pc <= 8; pc++)
		for (uintptr_t i = 0; i < pc; i++)
			kt_coverage_hit(pc);
	kt_coverage_stop(collector, &lost);
	kt_coverage_hit(1);
	assert_int_equal(lost, 8);
	for (size_t i = 0; i < 7; i++)
		assert_true(pairs[i][0] && pairs[i][0] == pairs[i][1]);
	kt_coverage_release(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exactly_an_objects_bytes_are_allowed_in_either_mode),
		cmocka_unit_test(the_quarantine_gives_up_its_oldest_first),
		cmocka_unit_test(a_report_that_nothing_is_set_up_to_hear_goes_to_the_console),
		cmocka_unit_test(a_bad_free_is_reported_and_releases_nothing),
		cmocka_unit_test(a_header_that_is_overwritten_in_quarantine_is_not_followed),
		cmocka_unit_test(a_stale_tag_is_not_blamed_on_the_object_that_is_there_now),
		cmocka_unit_test(a_report_names_the_nearest_global_unless_a_heap_lies_in_it),
		cmocka_unit_test(memory_with_no_shadow_is_allocated_but_never_checked),
		cmocka_unit_test(bad_ranges_and_sizes_are_refused),
		cmocka_unit_test(operands_of_every_width_are_shown_exactly),
		cmocka_unit_test(a_trace_has_only_its_own_thread_and_counts_what_does_not_fit),
		cmocka_unit_test(counters_fill_every_slot_before_they_lose_a_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
