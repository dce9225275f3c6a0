/* The ring, as libkt and as ktinspect read it. A writer is interrupted at each of its instructions
 * in turn. The trap flag lists them once, and a breakpoint gets back to each: to step there every
 * time would take a minute under ASan. */
#include <kt/trace.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "inspect/os/kt/ring.h"
#include "stub/trace/tracer.h"
#include "tests/unit/machine.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#define SLOTS KT_TRACE_MIN_ENTRIES
#define TRAP_FLAG 0x100
#define BREAKPOINT 0xcc
#define MAX_STEPS 20000
#define LONG_WORDS 17
#define EVENT_ARGS 4

KT_TRACE_GROUP(test, 1, 1);

static struct kt_ring *ring;
static volatile uint64_t written; /* Each record repeats its own value, so a mix of two shows. */
static volatile unsigned problems;

static void write_event(uint64_t value)
{
	KT_TRACE(test, event, "%lu %lu %lu %lu", value, value, value, value);
}

static void write_long(enum kt_sharing sharing, uint64_t value)
{
	uint64_t words[LONG_WORDS] = { 0 };

	for (size_t i = KT_EVENT_HEADER_WORDS; i < LONG_WORDS; i++)
		words[i] = value;
	kt_ring_write(ring, sharing, words, LONG_WORDS);
}

static void write_long_local(uint64_t value)
{
	write_long(KT_LOCAL, value);
}

static void write_long_shared(uint64_t value)
{
	write_long(KT_SHARED, value);
}

static uint64_t value_of(const uint64_t *words)
{
	size_t end = words[KT_EVENT_WHAT] ? KT_EVENT_HEADER_WORDS + EVENT_ARGS : LONG_WORDS;

	for (size_t i = KT_EVENT_HEADER_WORDS; i < end; i++)
		problems += words[i] != words[KT_EVENT_HEADER_WORDS];
	return words[KT_EVENT_HEADER_WORDS];
}

static struct kti_ring read_on_host(struct kti_arena *arena)
{
	struct kti_query q = kti_query_of(self_program(), arena);
	struct kti_object object = kti_struct_at(&q, "kt_ring", (uintptr_t)ring);
	struct kti_ring found = { 0 };
	struct kti_ring_mark mark = { 0 };

	kti_ring_read(&q, object, &mark, &found);
	problems += !kti_succeeded(q.error);
	return found;
}

/* Read it as after a crash. Returns how many records are there or counted as lost. */
static uint64_t check(void)
{
	struct kti_arena arena = { 0 };
	struct kti_ring found = read_on_host(&arena);
	struct kt_ring_reader reader = { 0 };
	uint64_t words[LONG_WORDS], copy[LONG_WORDS], total = found.lost_after;
	uint32_t lost;

	KTI_EACH(record, &found.records) {
		memcpy(copy, record->words.at, KTI_MIN(record->words.left, sizeof(copy)));
		problems += !kt_ring_read(ring, &reader, true, words, LONG_WORDS, &lost) ||
			    value_of(words) != value_of(copy) || lost != record->lost_before;
		total += record->lost_before + 1;
	}
	problems += kt_ring_read(ring, &reader, true, words, LONG_WORDS, &lost);
	kti_arena_free(&arena);
	return total;
}

static uint64_t still_clock(void)
{
	return 1;
}

static void start(void)
{
	static _Alignas(64) char buffer[KT_TRACE_SIZE(1, SLOTS)];

	machine = (struct machine){ .clock = still_clock };
	if (!ring) {
		assert_int_equal(
			kt_trace_init(&kt_trace_default,
				      &(struct kt_trace_config){ NULL, 1, buffer, sizeof(buffer) }),
			0);
		assert_int_equal(kt_trace_register_static(), 0);
		ring = &kt_trace_default.tracer->cpus->ring;
	}
	kt_ring_init(ring, ring->slots, SLOTS * sizeof(struct kt_slot));
	written = problems = 0;
}

/* The instructions of one write, in the order that they run. */
static volatile struct {
	uint8_t *pcs[MAX_STEPS];
	unsigned steps;
	bool armed;
} path;

static volatile struct {
	uint8_t *pc, original;
	unsigned passes_left, records;
	void (*write)(uint64_t value);
	bool happened;
} interrupt;

static void on_step(int signal_number, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)signal_number;
	(void)info;
	regs[REG_EFL] &= ~TRAP_FLAG;
	if (path.armed && path.steps < MAX_STEPS) {
		path.pcs[path.steps++] = (uint8_t *)regs[REG_RIP];
		regs[REG_EFL] |= TRAP_FLAG;
	}
}

static void on_breakpoint(int signal_number, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)info;
	if (signal_number == SIGUSR1 || regs[REG_EFL] & TRAP_FLAG) {
		regs[REG_EFL] &= ~TRAP_FLAG;
		*interrupt.pc = BREAKPOINT;
		return;
	}
	regs[REG_RIP]--;
	*interrupt.pc = interrupt.original;
	if (interrupt.passes_left--) {
		regs[REG_EFL] |= TRAP_FLAG;
		return;
	}
	interrupt.happened = true;
	/* The interrupted record may have its number by now, or not. */
	problems += written - check() > 1;
	for (unsigned i = 0; i < interrupt.records; i++)
		interrupt.write(++written);
	problems += written - check() > 1;
}

/* Not inlined, so that each run takes the same path. */
static __attribute__((noinline)) void write_under(void (*handler)(int, siginfo_t *, void *),
						  void (*outer)(uint64_t))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO };

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	start();
	while (written < SLOTS + 5)
		outer(++written);

	uint64_t value = ++written;

	path.armed = true;
	raise(SIGUSR1);
	outer(value);
	path.armed = false;
}

/* Returns how many instructions the write has. */
static unsigned sweep(void (*outer)(uint64_t), void (*inner)(uint64_t), unsigned records)
{
	path.steps = 0;
	write_under(on_step, outer);
	assert_in_range(path.steps, 1, MAX_STEPS - 1);
	for (unsigned step = 0; step < path.steps; step++) {
		uint8_t *pc = path.pcs[step];

		assert_int_equal(mprotect(pc - (uintptr_t)pc % MACHINE_PAGE, MACHINE_PAGE,
					  PROT_READ | PROT_WRITE | PROT_EXEC),
				 0);
		interrupt = (__typeof__(interrupt)){ pc, *pc, 0, records, inner, false };
		for (unsigned earlier = 0; earlier < step; earlier++)
			interrupt.passes_left += path.pcs[earlier] == pc;
		write_under(on_breakpoint, outer);
		assert_true(interrupt.happened);
		assert_int_equal(check(), written);
		/* Every slot is fit for use again, and a live reader is held up by none. */
		for (unsigned i = 0; i < SLOTS; i++)
			write_event(++written);

		struct kt_ring_reader reader = { 0 };
		uint64_t words[LONG_WORDS];

		for (uint64_t i = written - SLOTS + 1; i <= written; i++) {
			assert_true(kt_ring_read(ring, &reader, false, words, LONG_WORDS,
						 &(uint32_t){ 0 }));
			assert_int_equal(value_of(words), i);
		}
		assert_int_equal(problems, 0);
	}
	return path.steps;
}

TEST(an_event_interrupted_at_any_instruction_is_whole_or_counted_as_lost)
{
	static const unsigned records[] = { 1, SLOTS - 1, SLOTS, 2 * SLOTS + 1 };

	for (size_t i = 0; i < KTI_COUNT(records); i++) {
		assert_true(sweep(write_event, write_event, records[i]) > 50);
		assert_true(sweep(write_event, write_long_local, records[i] / 3 + 1) > 50);
	}
}

TEST(so_is_a_record_of_several_slots)
{
	assert_true(sweep(write_long_local, write_event, SLOTS - 1) > 100);
	assert_true(sweep(write_long_shared, write_long_shared, 1) > 100);
	assert_true(sweep(write_long_shared, write_long_shared, SLOTS / 3 + 1) > 100);
}

TEST(a_live_reader_waits_for_a_record_that_is_being_written)
{
	struct kt_ring_reader reader = { 0 }, after_crash = { 0 };
	uint64_t head, words[LONG_WORDS];
	uint32_t lost;

	start();
	assert_true(kt_ring_reserve_one(ring, KT_SHARED, &head));
	write_event(7);
	assert_false(kt_ring_read(ring, &reader, false, words, LONG_WORDS, &lost));
	assert_true(kt_ring_read(ring, &after_crash, true, words, LONG_WORDS, &lost));
	assert_int_equal(lost, 1);
	kt_ring_publish(kt_ring_claim(ring, KT_SHARED, 0, KT_STAMP_FIRST), KT_STAMP_FIRST);
	assert_true(kt_ring_read(ring, &reader, false, words, 1, &lost));
	assert_true(kt_ring_read(ring, &reader, false, words, LONG_WORDS, &lost));
	assert_int_equal(value_of(words), 7);
}

TEST(a_full_ring_lets_no_smaller_record_slip_in)
{
	struct kti_arena arena = { 0 };

	start();
	kt_ring_stop_when_full(ring, true);
	for (int i = 0; i < 20; i++)
		write_long_local(++written);
	write_event(++written);

	struct kti_ring found = read_on_host(&arena);

	assert_int_equal(found.records.count, SLOTS / 3);
	assert_int_equal(found.lost_after, written - SLOTS / 3);
	assert_true(found.is_full);
	kti_arena_free(&arena);
}

TEST(loss_is_counted_exactly_after_the_heads_counts_have_wrapped)
{
	struct kti_arena arena = { 0 };

	start();
	ring->head = (uint64_t)(UINT32_MAX - 9) << 32 | (UINT32_MAX - 20);
	for (int i = 0; i < 50; i++)
		write_event(++written);

	struct kti_ring found = read_on_host(&arena);

	assert_int_equal(found.records.count, SLOTS);
	assert_int_equal(found.records.items->lost_before, (uint64_t)UINT32_MAX - 9 + 50 - SLOTS);
	kt_ring_restart(ring);
	write_event(++written);
	found = read_on_host(&arena);
	assert_int_equal(found.records.count, 1);
	assert_int_equal(found.records.items->lost_before + found.lost_after + problems, 0);
	kti_arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			an_event_interrupted_at_any_instruction_is_whole_or_counted_as_lost),
		cmocka_unit_test(so_is_a_record_of_several_slots),
		cmocka_unit_test(a_live_reader_waits_for_a_record_that_is_being_written),
		cmocka_unit_test(a_full_ring_lets_no_smaller_record_slip_in),
		cmocka_unit_test(loss_is_counted_exactly_after_the_heads_counts_have_wrapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
