/* Blocks that a second thread unpacks. `make lint` runs this under ThreadSanitizer too. */
#include <sched.h>
#include <zlib.h>
#include <zstd.h>

#include "inspect/io/ahead.h"
#include "tests/unit/test.h"

#define SIZE 4096
#define KINDS 37
#define CUT 5 /* the kind of block whose end is missing */

static struct {
	uint8_t plain[SIZE], packed[SIZE];
	size_t len;
	enum kti_codec codec;
} blocks[KINDS];

static int make_blocks(void **state)
{
	(void)state;
	for (size_t kind = 0; kind < KINDS; kind++) {
		__typeof__(*blocks) *block = &blocks[kind];
		uLongf len = SIZE;

		for (size_t i = 0; i < SIZE; i++)
			block->plain[i] = (uint8_t)(kind + i * i % (kind + 3));
		block->codec = kind % 2 ? KTI_ZLIB : KTI_ZSTD;
		if (block->codec == KTI_ZLIB)
			assert_int_equal(compress(block->packed, &len, block->plain, SIZE), Z_OK);
		else
			len = ZSTD_compress(block->packed, SIZE, block->plain, SIZE, 1);
		block->len = len - (kind == CUT);
	}
	return 0;
}

static void offer(struct kti_ahead *ahead, uint64_t key)
{
	__typeof__(*blocks) *block = &blocks[key % KINDS];

	kti_ahead_offer(ahead, key, block->codec,
			(struct kti_cursor){ .at = block->packed, .left = block->len });
}

/* Each block is taken `lead` offers after its own, so the two threads meet in every state. */
static void a_block_is_right_or_is_not_given(void **state)
{
	static const uint64_t leads[] = { 8, 9, 30, 255 };
	struct kti_ahead *ahead = kti_ahead_open(SIZE);
	uint64_t key = 1000;
	uint8_t out[SIZE];

	(void)state;
	for (size_t i = 0; i < KTI_COUNT(leads); i++) {
		for (size_t taken = 0; taken < 100; key++) {
			uint64_t wanted = key - leads[i];

			offer(ahead, key);
			if (key % 64 == 0)
				sched_yield();
			if (!kti_ahead_take(ahead, wanted, out))
				continue;
			assert_int_not_equal(wanted % KINDS, CUT);
			assert_memory_equal(out, blocks[wanted % KINDS].plain, SIZE);
			taken++;
		}
	}
	assert_false(kti_ahead_take(ahead, key, out));
	kti_ahead_close(ahead);
}

/* A reader of a whole table catches up with the thread, and then they share the work. */
static void blocks_that_are_taken_in_a_run_are_right(void **state)
{
	struct kti_ahead *ahead = kti_ahead_open(SIZE);
	uint8_t out[SIZE];

	(void)state;
	for (uint64_t first = 1, taken = 0; taken < 2000; first += 64) {
		for (uint64_t key = first; key < first + 64; key++)
			offer(ahead, key);
		sched_yield();
		for (uint64_t key = first; key < first + 64; key++) {
			if (!kti_ahead_take(ahead, key, out))
				continue;
			assert_int_not_equal(key % KINDS, CUT);
			assert_memory_equal(out, blocks[key % KINDS].plain, SIZE);
			taken++;
		}
	}
	kti_ahead_close(ahead);
}

static void it_can_be_closed_while_at_work(void **state)
{
	uint8_t out[SIZE];

	(void)state;
	for (uint64_t count = 0; count < 600; count += 50) {
		struct kti_ahead *ahead = kti_ahead_open(SIZE);

		for (uint64_t key = 1; key <= count; key++)
			offer(ahead, key);
		assert_false(kti_ahead_take(ahead, 0, out));
		kti_ahead_close(ahead);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_is_right_or_is_not_given),
		cmocka_unit_test(blocks_that_are_taken_in_a_run_are_right),
		cmocka_unit_test(it_can_be_closed_while_at_work),
	};

	return cmocka_run_group_tests(tests, make_blocks, NULL);
}
