/* What the real panic path writes, played to a strict model of flash whose power is cut, or which
 * fails, at each of its operations in turn. */
#include <kt/abi/flash.h>
#include <kt/flash.h>
#include <sys/mman.h>

#include "inspect/format/elfcore/elfcore.h"
#include "inspect/format/kt/flash.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define BLOCK ((size_t)KT_DUMP_BLOCK)
#define SIZE (16 * BLOCK)
#define COUNT_AT 80

/* ---- A panic's writes */

struct script {
	size_t count, used, len;
	struct {
		size_t offset, at, len;
	} writes[32];
	uint8_t bytes[2 * SIZE];
	uint8_t core[SIZE]; /* as a disk would hold it */
};

static struct script *recording;

static int record(uint64_t offset, const void *data, size_t len)
{
	recording->writes[recording->count].offset = offset;
	recording->writes[recording->count].at = recording->used;
	recording->writes[recording->count++].len = len;
	memcpy(recording->bytes + recording->used, data, len);
	memcpy(recording->core + offset, data, len);
	recording->used += len;
	recording->len = KTI_MAX(recording->len, offset + len);
	return 0;
}

static void crash(void)
{
	kt_panic("with %zu pages", machine.pages);
}

static const struct script *script_of(size_t pages, unsigned flags)
{
	recording = mmap(NULL, sizeof(*recording), PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	machine = (struct machine){
		.cpus = 1, .pages = pages, .disk_size = 1, .dump_flags = flags, .dump_write = record
	};
	machine_crash(0, crash);
	return recording;
}

/* ---- The model */

enum mishap {
	CUT_BEFORE,     /* the operation has changed nothing, but has spoiled its cells */
	CUT_IN_FRONT,   /* its first half is done */
	CUT_BEHIND,     /* its second half is */
	CUT_ALL_OVER,   /* some bits of each byte are */
	CUT_UNREADABLE, /* reading it gives an error, as with ECC */
	FAILS,          /* it says so, and the power stays on */
	FAILS_QUIETLY,  /* a program does nothing */
	MISHAPS,
};

static struct model {
	uint8_t cells[SIZE];
	bool is_erased[SIZE], is_unreadable[SIZE];
} model;

static struct kt_flash flash;
static uint8_t erased_byte;
static unsigned operations, fatal_operation, seed, erasures[SIZE / 256];
static enum mishap mishap;
static jmp_buf power_cut;

static int operate(uint32_t offset, const uint8_t *bytes, uint32_t len)
{
	bool is_fatal = ++operations == fatal_operation;

	assert_true(offset % len == 0 && offset + len <= flash.size);
	for (uint32_t i = 0; i < len; i++) {
		uint8_t wanted = bytes ? bytes[i] : erased_byte, *cell = &model.cells[offset + i];
		int done = !is_fatal                                   ? 0xff
			   : mishap == CUT_IN_FRONT                    ? -(i < len / 2)
			   : mishap == CUT_BEHIND                      ? -(i >= len / 2)
			   : mishap == CUT_ALL_OVER || mishap == FAILS ? rand_r(&seed)
								       : 0;

		if (bytes && !model.is_erased[offset + i])
			fail_msg("byte %u is programmed without a whole erase", offset + i);
		*cell = (uint8_t)((wanted & done) | (*cell & ~done));
		model.is_erased[offset + i] = !bytes && !is_fatal;
		model.is_unreadable[offset + i] = is_fatal && mishap == CUT_UNREADABLE;
	}
	if (is_fatal && mishap < FAILS)
		longjmp(power_cut, 1);
	return is_fatal && (mishap == FAILS || !bytes) ? KT_EIO : 0;
}

static int erase(struct kt_flash *self, uint32_t offset)
{
	erasures[offset / self->erase_size]++;
	return operate(offset, NULL, self->erase_size);
}

static int program(struct kt_flash *self, uint32_t offset, const void *unit)
{
	assert_int_equal((uintptr_t)unit % 8, 0);
	return operate(offset, unit, self->write_size);
}

static int read_cells(struct kt_flash *self, uint32_t offset, void *bytes, size_t len)
{
	assert_true(offset + len <= self->size);
	memcpy(bytes, model.cells + offset, len);
	return memchr(model.is_unreadable + offset, true, len) ? KT_EIO : 0;
}

static void reboot(void)
{
	flash = (struct kt_flash){ flash.size,     flash.erase_size,   flash.write_size,
				   .erase = erase, .program = program, .read = read_cells };
	operations = fatal_operation = 0;
	memset(erasures, 0, sizeof(erasures));
}

static void start(uint32_t size, uint32_t erase_size, uint32_t write_size, uint8_t erased)
{
	flash = (struct kt_flash){ .size = size,
				   .erase_size = erase_size,
				   .write_size = write_size };
	memset(&model, 0, sizeof(model));
	memset(model.cells, 0x5a, SIZE);
	erased_byte = erased;
	reboot();
}

/* ---- Playing and checking */

static size_t promised; /* by the writes that have returned */

/* After a failure the writer tries the same place again, and then stores its count. */
static int play(const struct script *script)
{
	promised = 0;
	for (size_t i = 0; i < script->count; i++) {
		size_t offset = script->writes[i].offset, len = script->writes[i].len;
		const uint8_t *bytes = script->bytes + script->writes[i].at;
		int error = kt_flash_write(&flash, offset, bytes, len);

		if (error && offset)
			assert_int_not_equal(kt_flash_write(&flash, offset, bytes, len), 0);
		if (error)
			return error;
		if (*script->core != 0x7f)
			promised = offset + len;
		else if (!offset)
			promised = kt_flash_number(bytes + COUNT_AT);
	}
	return 0;
}

static bool begins(const struct script *script, const uint8_t *bytes, size_t len)
{
	size_t after = *script->core == 0x7f ? COUNT_AT + 4 : COUNT_AT;

	return len <= script->len && !memcmp(bytes, script->core, COUNT_AT) &&
	       (after == COUNT_AT || kt_flash_number(bytes + COUNT_AT) == len) &&
	       !memcmp(bytes + after, script->core + after, len - after);
}

/* Returns how much of the new core the next boot finds. */
static size_t check(const struct script *old, const struct script *new)
{
	static uint8_t fetched[SIZE];

	reboot();

	size_t len = kt_flash_find(&flash);

	if (!len)
		return 0;
	assert_int_equal(kt_flash_fetch(&flash, 0, fetched, COUNT_AT + 1), 0);
	assert_int_equal(
		kt_flash_fetch(&flash, COUNT_AT + 1, fetched + COUNT_AT + 1, len - COUNT_AT - 1),
		0);
	assert_int_equal(kt_flash_fetch(&flash, 1, fetched, len), KT_ERANGE);
	if (begins(new, fetched, len))
		return len;
	assert_true(begins(old, fetched, len));
	return 0;
}

static void play_until_cut(const struct script *script)
{
	if (!setjmp(power_cut))
		play(script);
}

static void sweep(const struct script *old, const struct script *new, enum mishap kind)
{
	static struct model before;

	assert_int_equal(play(old), 0);
	before = model;
	reboot();
	assert_int_equal(play(new), 0);
	for (size_t i = 0; i < KTI_COUNT(erasures); i++)
		assert_int_equal(erasures[i], i * flash.erase_size < flash.start + new->len);

	unsigned total = operations;

	assert_int_equal(check(old, new), new->len);
	for (unsigned fatal = 1; fatal <= total; fatal++) {
		model = before;
		fatal_operation = fatal;
		mishap = kind;
		play_until_cut(new);
		assert_true(operations >= fatal);
		assert_true(check(old, new) >= promised);
		/* Whatever it left, the next panic is stored. */
		if (fatal < 8 || fatal % 16 == 0) {
			assert_int_equal(play(old), 0);
			assert_int_equal(check(new, old), old->len);
		}
	}
}

TEST(a_cut_or_a_failure_anywhere_leaves_no_core_or_a_true_beginning_of_one)
{
	const struct script *old = script_of(10, 0), *new = script_of(7, 0);
	const struct script *packed = script_of(6, KT_DUMP_COMPRESSED);

	assert_true(new->count >= 6 && old->len > new->len);
	for (enum mishap kind = 0; kind < MISHAPS; kind++) {
		start(SIZE, 1024, 256, 0xff); /* The journal takes several blocks. */
		sweep(old, new, kind);
		start(SIZE, 16384, 128, 0); /* It shares one with the core. */
		sweep(old, new, kind);
		start(SIZE, 2048, 32, 0xff);
		sweep(new, packed, kind);
	}
}

TEST(ktinspect_opens_an_image_of_the_flash_for_each_size_of_a_write)
{
	for (unsigned flags = 0; flags <= KT_DUMP_COMPRESSED; flags += KT_DUMP_COMPRESSED) {
		const struct script *script = script_of(8, flags);

		for (uint32_t unit = 1; unit <= KT_FLASH_WRITE_MAX; unit *= 2) {
			struct kti_arena arena = { 0 };
			struct kti_pieces stream;
			struct kti_core core;
			uint8_t byte = 0;

			start(SIZE, BLOCK, unit, 0xff);
			assert_int_equal(play(script), 0);
			kti_flash_unpack(&stream, &arena,
					 (struct kti_cursor){ .at = model.cells, .left = SIZE });
			assert_ok(kti_elfcore.open(&core, &arena, &stream, 1));
			assert_null(core.truncation);
			assert_ok(kti_memory_read(&core.by_virtual.memory,
						  MACHINE_RAM_AT + 6 * MACHINE_PAGE, &byte, 1,
						  NULL));
			assert_int_equal(byte, 6);
			kti_arena_free(&arena);
		}
	}
}

TEST(a_region_that_is_too_small_keeps_the_beginning)
{
	const struct script *script = script_of(8, 0);

	start(5 * BLOCK, BLOCK, 8, 0xff);
	assert_int_equal(play(script), KT_EFULL);
	assert_int_equal(check(script, script), 4 * BLOCK);
	assert_int_equal(kt_flash_write(&flash, 1ULL << 61, script->core, 0), KT_EFULL);
	assert_int_equal(operations, 0);
}

TEST(the_first_core_can_be_kept_until_it_is_cleared)
{
	const struct script *first = script_of(4, 0), *second = script_of(6, 0);

	start(SIZE, BLOCK, 8, 0xff);
	flash.keeps_first = true;
	assert_int_equal(play(first), 0);
	assert_int_equal(play(second), KT_EPERM);
	assert_int_equal(check(second, first), first->len);
	flash.keeps_first = true;
	assert_int_equal(kt_flash_clear(&flash), 0);
	assert_int_equal(kt_flash_find(&flash), 0);
	assert_int_equal(play(second), 0);
	assert_int_equal(check(first, second), second->len);
}

TEST(sizes_that_break_the_rules_touch_nothing)
{
	static const uint32_t sizes[][3] = { { SIZE, 3072, 8 },   { SIZE, 4096, 12 },
					     { SIZE, 4096, 512 }, { SIZE - 8, 4096, 8 },
					     { 0, 4096, 8 },      { SIZE, 0, 0 } };
	static const uint8_t block[BLOCK];

	for (size_t i = 0; i < KTI_COUNT(sizes); i++) {
		start(sizes[i][0], sizes[i][1], sizes[i][2], 0xff);
		assert_int_equal(kt_flash_write(&flash, 0, block, BLOCK), KT_ENODEV);
		assert_int_equal(kt_flash_clear(&flash), KT_EIO);
		assert_int_equal(operations, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_cut_or_a_failure_anywhere_leaves_no_core_or_a_true_beginning_of_one),
		cmocka_unit_test(ktinspect_opens_an_image_of_the_flash_for_each_size_of_a_write),
		cmocka_unit_test(a_region_that_is_too_small_keeps_the_beginning),
		cmocka_unit_test(the_first_core_can_be_kept_until_it_is_cleared),
		cmocka_unit_test(sizes_that_break_the_rules_touch_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
