#define KT_TRACE_COMPILED(class_number, subclass) ((class_number) != 9)

#include <kt/abi/filter.h>
#include <kt/sysctl.h>
#include <pthread.h>

#include "stub/base/format.h"
#include "stub/trace/tracer.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define CPUS 3
#define ENTRIES 64
#define MAX_WORDS 256
#define EVENTS_EACH 100000
#define DEFAULT (&kt_trace_default)

static struct kt_trace other;

KT_TRACE_GROUP_EXTERN(net, 2, 1);
KT_TRACE_GROUP(net, 2, 1);
KT_TRACE_GROUP(tcp, 2, 1);
KT_TRACE_GROUP(disk, 4, 0x0c);
KT_TRACE_GROUP(absent, 9, 0);
KT_TRACE_GROUP_IN(&other, aside, 2, 2);
KT_TRACE_EVENT(net, rx, 5, 3);

static struct kt_ring_reader readers[CPUS];
static uint64_t words[MAX_WORDS];
static _Atomic uint64_t now;
static char console[1024];

static uint64_t read_clock(void)
{
	return now;
}

/* Each CPU's counter began at a different time. */
static int64_t drift;
static uint64_t read_ticks(void)
{
	return 3 * now + 1000000007ULL * kt_port_cpu() + (uint64_t)drift;
}

static void capture(const char *text, size_t len)
{
	strncat(console, text, len);
	KT_TRACE(disk, console, "");
}

static int restart(struct kt_trace_session session)
{
	int error = kt_trace_start(DEFAULT, KT_CALLER_KERNEL, &session, NULL);

	for (unsigned cpu = 0; cpu < CPUS && !error; cpu++) {
		uint64_t head = DEFAULT->tracer->cpus[cpu].ring.head;

		readers[cpu] =
			(struct kt_ring_reader){ KT_RING_POSITION(head), KT_RING_NUMBER(head) };
	}
	return error;
}

static void start(void)
{
	static _Alignas(64) char buffer[KT_TRACE_SIZE(CPUS, ENTRIES) + 100],
		more[KT_TRACE_SIZE(1, 32)];
	static uint64_t nodes[32 * KT_TRACE_SYSCTL_SIZE / 8];

	machine =
		(struct machine){ .clock = read_clock, .ticks = read_ticks, .on_console = capture };
	machine_become_cpu(0);
	*console = '\0';
	if (!DEFAULT->tracer) {
		assert_int_equal(kt_trace_register_static(), 0);
		assert_int_equal(kt_trace_init(&other, &(struct kt_trace_config){ "other", 1, more,
										  sizeof(more) }),
				 0);
		assert_int_equal(
			kt_trace_init(DEFAULT, &(struct kt_trace_config){ NULL, CPUS, buffer,
									  sizeof(buffer) }),
			0);
		assert_int_equal(kt_trace_add_sysctls(nodes, sizeof(nodes)), 0);
	}
	assert_int_equal(restart((struct kt_trace_session){ 0 }), 0);
}

static bool next(unsigned cpu)
{
	return kt_ring_read(&DEFAULT->tracer->cpus[cpu].ring, &readers[cpu], false, words,
			    MAX_WORDS, &(uint32_t){ 0 });
}

static const struct kt_trace_site *site(void)
{
	return (const void *)(words[KT_EVENT_WHAT] & ~(uint64_t)KT_WHAT_FLAGS);
}

/* What CPU 0 has recorded since this was last asked. */
static const char *recorded(void)
{
	static char names[512];

	for (*names = '\0'; next(0);)
		if ((words[KT_EVENT_WHAT] & KT_WHAT_KIND) != KT_WHAT_CHANGE)
			snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s ",
				 words[KT_EVENT_WHAT] & KT_WHAT_RAW      ? "raw"
				 : words[KT_EVENT_WHAT] & KT_WHAT_SAMPLE ? "sample"
									 : site()->name);
	return names;
}

static const char *one_of_each(void)
{
	KT_TRACE(net, rx, "%d", 1);
	KT_TRACE(net, tx, "%s", "text");
	KT_TRACE(disk, read, "");
	KT_TRACE_RAW(KT_DEBUGID(4, 0x0d, 1), 1, 2, 3, 4);
	return recorded();
}

static uint64_t sysctl(const char *name)
{
	struct kt_sysctl_value value;

	assert_int_equal(kt_sysctl_get(KT_CALLER_KERNEL, name, &value), 0);
	return value.number;
}

TEST(an_event_keeps_its_thread_its_arguments_and_its_place)
{
	start();
	machine.tid = 7;
	machine.pid = 9;
	KT_TRACE(net, rx, "%d %d %d %d %d %d %d %d %d %d %d %d", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
		 12);
	assert_true(next(0));
	assert_int_equal(site()->debugid, KT_DEBUGID(2, 1, 5));
	assert_int_equal(words[KT_EVENT_WHO], 9ULL << 32 | 7);
	for (size_t i = 0; i < 12; i++)
		assert_int_equal(words[KT_EVENT_HEADER_WORDS + i], i + 1);
	KT_TRACE(net, rx, "%d", __LINE__);
	assert_true(next(0));
	assert_int_equal(site()->line, words[KT_EVENT_HEADER_WORDS]);
	assert_int_equal(sysctl("debug.ktr.entries"), ENTRIES);
}

TEST(events_of_one_name_share_a_code_and_no_others_do)
{
	uint32_t ids[4];

	start();
	KT_TRACE_BEGIN(net, send, "");
	KT_TRACE_END(net, send, "");
	KT_TRACE(tcp, send, "");
	KT_TRACE(net, tx, "");
	for (size_t i = 0; i < 4; i++)
		ids[i] = next(0) ? site()->debugid : 0;
	assert_int_equal(ids[0] ^ ids[1], KT_DEBUGID_BEGIN | KT_DEBUGID_END);
	assert_true(ids[0] >> 2 != ids[2] >> 2 && ids[0] >> 2 != ids[3] >> 2 && ids[2] != ids[3]);

	struct kt_trace_site clash = {
		.flags = KT_SITE_FIXED, .debugid = 5, .group = &kt_group_tcp, .name = "x"
	};

	assert_int_equal(kt_trace_register((struct kt_trace_site *[]){ &clash }, 1), KT_EINVAL);
	assert_int_equal(kt_trace_register_static(), 0);
}

TEST(a_mask_picks_events_and_leaves_the_others_unevaluated)
{
	int evaluated = 0;

	start();
	assert_int_equal(sysctl("debug.ktr.net_rx_mask"), 1 << 3);
	assert_int_equal(kt_sysctl_set(KT_CALLER_KERNEL, "debug.ktr.net_enable", "8"), 0);
	KT_TRACE(net, tx, "%d", ++evaluated);
	assert_string_equal(one_of_each(), "rx read raw ");
	assert_int_equal(kt_sysctl_set(KT_CALLER_KERNEL, "debug.ktr.net_enable", "-1"), 0);
	assert_int_equal(sysctl("debug.ktr.net_enable"), UINT32_MAX);
	assert_string_equal(one_of_each(), "rx tx read raw ");
	assert_int_equal(evaluated, 0);
	assert_int_equal(kt_trace_enable("nonesuch", 0), KT_ENOENT);
}

TEST(a_class_can_be_compiled_out_and_an_instance_keeps_to_itself)
{
	start();
	KT_TRACE(absent, event, "");
	KT_TRACE_RAW(KT_DEBUGID(9, 0, 0), 0, 0, 0, 0);
	KT_TRACE(aside, event, "");
	assert_string_equal(recorded(), "");
	assert_int_equal(KT_RING_NUMBER(other.tracer->cpus->ring.head), 1);
	assert_int_equal(kt_trace_enable("absent", 0), KT_ENOENT);
}

TEST(a_filter_passes_the_union_of_its_terms)
{
	static const char *const cases[][2] = {
		{ "C2", "rx tx " },
		{ "S0x040C", "read " },
		{ "C4", "read raw " },
		{ "S1037,C0X2", "rx tx raw " },
		{ "C255,ALL", "rx tx read raw " },
		{ "S0,S65535,C010", "" },
	};

	start();
	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		assert_int_equal(restart((struct kt_trace_session){ .filter = cases[i][0] }), 0);
		assert_string_equal(one_of_each(), cases[i][1]);
	}
}

TEST(a_bad_filter_is_refused_whole_with_its_position)
{
	static const struct {
		const char *filter;
		size_t at;
	} cases[] = { { "", 0 },      { "C4,", 3 },    { "C4,C256", 4 },     { "C4,S0x10000", 4 },
		      { "C4 C2", 2 }, { "C4,X1", 3 },  { "C", 1 },           { "C0x", 1 },
		      { "ALLx", 3 },  { "C4,,C2", 3 }, { "C4294967300", 1 }, { "C1f", 2 } };

	start();
	assert_int_equal(restart((struct kt_trace_session){ .filter = "C2" }), 0);
	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		struct kt_trace_session session = { .filter = cases[i].filter };
		size_t at = SIZE_MAX;

		assert_int_equal(kt_trace_start(DEFAULT, KT_CALLER_KERNEL, &session, &at),
				 KT_EINVAL);
		assert_int_equal(at, cases[i].at);
		assert_string_equal(one_of_each(), "rx tx ");
	}
}

TEST(a_process_filter_keeps_its_events_and_the_switches_to_it)
{
	start();
	assert_int_equal(
		restart((struct kt_trace_session){ .pids = (uint32_t[]){ 4, 6 }, .pid_count = 2 }),
		0);
	machine.pid = 5;
	KT_TRACE_SWITCH(net, KT_THREAD_SLEEPING, 1, 7, "stranger", false);
	KT_TRACE_SWITCH(net, KT_THREAD_SLEEPING, 1, 6, "friend", false);
	assert_string_equal(one_of_each(), "switch ");
	machine.pid = 6;
	assert_string_equal(one_of_each(), "rx tx read raw ");
}

static void expect_owner(enum kt_trace_state state, uint64_t owner, const char *events)
{
	uint64_t found = 0;

	assert_int_equal(kt_trace_state(DEFAULT, &found), state);
	assert_int_equal(found, owner);
	assert_string_equal(one_of_each(), events);
}

TEST(the_foreground_takes_over_and_gives_back)
{
	start();
	assert_int_equal(restart((struct kt_trace_session){ .owner = 1 }), KT_EBUSY);
	assert_int_equal(kt_trace_release(DEFAULT, KT_CALLER_KERNEL, KT_OWNER_KERNEL), 0);
	expect_owner(KT_TRACE_OFF, 0, "");
	assert_int_equal(restart((struct kt_trace_session){ .owner = 1, .filter = "C2" }), 0);
	expect_owner(KT_TRACE_BACKGROUND, 1, "rx tx ");
	assert_int_equal(restart((struct kt_trace_session){
				 .owner = 2, .foreground = true, .filter = "C4" }),
			 0);
	assert_int_equal(restart((struct kt_trace_session){ .owner = 3, .foreground = true }),
			 KT_EBUSY);
	assert_int_equal(restart((struct kt_trace_session){ .owner = 1 }), KT_EBUSY);
	assert_int_equal(kt_trace_stop(DEFAULT, KT_CALLER_KERNEL, 1), KT_EBUSY);
	assert_int_equal(kt_trace_release(DEFAULT, KT_CALLER_KERNEL, 3), KT_ENOENT);
	expect_owner(KT_TRACE_FOREGROUND, 2, "read raw ");
	assert_int_equal(kt_trace_stop(DEFAULT, KT_CALLER_KERNEL, 2), 0);
	expect_owner(KT_TRACE_FOREGROUND, 2, "");
	assert_int_equal(kt_trace_release(DEFAULT, KT_CALLER_KERNEL, 2), 0);
	expect_owner(KT_TRACE_BACKGROUND, 1, "rx tx ");
	assert_int_equal(kt_trace_release(DEFAULT, KT_CALLER_KERNEL, 1), 0);
}

TEST(a_user_needs_the_kernels_leave)
{
	struct kt_trace_session session = { .owner = 5, .foreground = true };

	start();
	machine.permitted = "other";
	assert_int_equal(kt_trace_start(DEFAULT, KT_CALLER_USER, &session, NULL), KT_EPERM);
	assert_int_equal(kt_trace_stop(DEFAULT, KT_CALLER_USER, KT_OWNER_KERNEL), KT_EPERM);
	assert_int_equal(kt_trace_release(DEFAULT, KT_CALLER_USER, KT_OWNER_KERNEL), KT_EPERM);
	assert_int_equal(kt_sample_set(DEFAULT, KT_CALLER_USER, KT_OWNER_KERNEL, NULL, 0),
			 KT_EPERM);
	assert_int_equal(kt_trace_start(&other, KT_CALLER_USER, &session, NULL), 0);
	assert_int_equal(kt_trace_start(&(struct kt_trace){ 0 }, KT_CALLER_KERNEL, &session, NULL),
			 KT_ENODEV);
}

TEST(verbose_echoes_events_but_not_the_consoles_own)
{
	char right[200];

	start();
	assert_int_equal(kt_sysctl_set(KT_CALLER_KERNEL, "debug.ktr.verbose", "3"), KT_ERANGE);
	assert_int_equal(kt_sysctl_set(KT_CALLER_KERNEL, "debug.ktr.verbose", "1"), 0);
	KT_TRACE_BEGIN(net, send, "to %s", "peer");
	KT_TRACE_HEX(net, rx, "\x01\xab", 2);
	assert_string_equal(console, "cpu0 net.send begin: to peer\ncpu0 net.rx: 2 bytes: 01 ab\n");
	assert_int_equal(kt_sysctl_set(KT_CALLER_KERNEL, "debug.ktr.verbose", "2"), 0);
	*console = '\0';
	KT_TRACE(net, rx, "%d", 4);
	snprintf(right, sizeof(right), "cpu0 %s:%d net.rx: 4\n", __FILE__, __LINE__ - 1);
	assert_string_equal(console, right);
	*console = '\0';
	KT_TRACE(net, rx, "%500d", 4);
	assert_string_equal(console + strlen(console) - 4, "...\n");
	kt_trace_set_verbose(0);
}

static uint64_t time_of_an_event(unsigned cpu)
{
	machine_become_cpu(cpu);
	KT_TRACE(net, rx, "");
	assert_true(next(cpu));
	return words[KT_EVENT_TICKS] / 3;
}

TEST(each_cpus_clock_is_set_and_kept_right_unless_that_is_turned_off)
{
	start();
	now += 1000000000;
	for (unsigned cpu = 0; cpu < CPUS; cpu++)
		assert_int_equal(time_of_an_event(cpu), now);
	drift += 3000;
	assert_int_equal(time_of_an_event(1), now + 1000);
	now += 100000000;
	assert_int_equal(time_of_an_event(1), now);
	assert_int_equal(kt_sysctl_set(KT_CALLER_KERNEL, "debug.ktr.resynchronize", "0"), 0);
	drift -= 600;
	now += 1000000000;
	assert_int_equal(time_of_an_event(1), now - 200);
	kt_trace_set_resynchronize(true);
}

static int sample_on(struct kt_sample_trigger trigger)
{
	return kt_sample_set(DEFAULT, KT_CALLER_KERNEL, KT_OWNER_KERNEL, &trigger, 1);
}

TEST(a_timer_samples_at_its_period_and_only_its_process)
{
	struct kt_sample_action action = { .samplers = KT_SAMPLE_CYCLES,
					   .one_process = true,
					   .pid = 3 };
	unsigned samples = 0;

	start();
	assert_int_equal(
		sample_on((struct kt_sample_trigger){ .period_ns = 1000, .action = action }), 0);
	for (unsigned tick = 0; tick < 800; tick++, now += 250) {
		machine.pid = tick < 400 ? 4 : 3;
		kt_sample_timer(&(struct kt_regs){ 0 });
		if (next(0)) {
			assert_int_equal(words[KT_EVENT_HEADER_WORDS],
					 KT_SAMPLE_PART(KT_PART_COUNTER, KT_CYCLES, 1));
			assert_int_equal(words[KT_EVENT_HEADER_WORDS + 1], 2 * now);
			samples++;
		}
	}
	assert_int_equal(samples, 100);
}

TEST(a_sample_splits_the_stack_where_user_mode_entered_and_cuts_it_at_its_depth)
{
	static uintptr_t stack[10];
	struct kt_regs user = { .rip = 0x103, .rbp = (uintptr_t)&stack[6] };
	struct kt_sample_action action = { .samplers =
						   KT_SAMPLE_KERNEL_STACK | KT_SAMPLE_USER_STACK,
					   .user_depth = 2 };

	start();
	for (size_t frame = 0; frame < 5; frame++) {
		stack[2 * frame] = (uintptr_t)&stack[2 * frame + 2];
		stack[2 * frame + 1] = 0x101 + frame;
	}
	machine.stack = stack;
	machine.stack_size = sizeof(stack);
	machine.user_regs = &user;
	machine.threads = &(struct machine_thread){ .tid = 1 };
	now += 10000;
	assert_int_equal(sample_on((struct kt_sample_trigger){ .period_ns = 1, .action = action }),
			 0);
	kt_sample_timer(&(struct kt_regs){ .rip = 0x100, .rbp = (uintptr_t)stack });
	assert_true(next(0));

	const uint64_t *kernel = &words[KT_EVENT_HEADER_WORDS],
		       *then = kernel + 1 + KT_STACK_PCS + 3;

	assert_int_equal(*kernel, KT_SAMPLE_PART(KT_PART_KERNEL_STACK, KT_STACK_INTERRUPTED,
						 KT_STACK_PCS + 3));
	assert_memory_equal(kernel + 1 + KT_STACK_PCS, ((uint64_t[]){ 0x100, 0x101, 0x102 }), 24);
	assert_int_equal(*then,
			 KT_SAMPLE_PART(KT_PART_USER_STACK, KT_STACK_INTERRUPTED | KT_STACK_CUT,
					KT_STACK_PCS + 2));
	assert_memory_equal(then + 1 + KT_STACK_PCS, ((uint64_t[]){ 0x103, 0x104, 0 }), 24);
}

TEST(an_event_triggers_a_sample_until_its_session_ends)
{
	struct kt_sample_action action = { .samplers = KT_SAMPLE_THREAD };

	start();
	assert_int_equal(
		sample_on((struct kt_sample_trigger){ .event = "net.tx", .action = action }), 0);
	assert_int_equal(
		sample_on((struct kt_sample_trigger){ .event = "net.nonesuch", .action = action }),
		KT_ENOENT);
	assert_int_equal(
		sample_on((struct kt_sample_trigger){ .event = "aside.event", .action = action }),
		KT_ENOENT);
	assert_int_equal(sample_on((struct kt_sample_trigger){ .action = action }), KT_EINVAL);
	assert_string_equal(one_of_each(), "rx tx sample read raw ");
	assert_int_equal(sample_on((struct kt_sample_trigger){ .debugid = KT_DEBUGID(4, 0x0d, 1),
							       .action = action }),
			 0);
	assert_string_equal(one_of_each(), "rx tx read raw sample ");
	start();
	assert_string_equal(one_of_each(), "rx tx read raw ");
}

static atomic_uint writers_left;

static void *write_events(void *cpu)
{
	machine_become_cpu((unsigned)(uintptr_t)cpu);
	for (uint64_t i = 0; i < EVENTS_EACH; i++) {
		if (i % 5)
			KT_TRACE(net, rx, "%lu %lu %lu %lu", i, i, i, i);
		else
			KT_TRACE(net, rx, "%lu %lu %lu %lu %lu %lu", i, i, i, i, i, i);
	}
	writers_left--;
	return NULL;
}

TEST(a_reader_racing_the_writers_sees_whole_events_and_counts_the_rest)
{
	uint64_t seen[CPUS] = { 0 };
	pthread_t threads[CPUS];

	start();
	writers_left = CPUS;
	for (uintptr_t cpu = 0; cpu < CPUS; cpu++)
		pthread_create(&threads[cpu], NULL, write_events, (void *)cpu);
	for (bool is_last = false; !is_last;) {
		is_last = !writers_left;
		kt_trace_set_verbose(0); /* Control races with them too. */
		for (uint32_t cpu = 0, lost; cpu < CPUS; cpu++) {
			while (kt_ring_read(&DEFAULT->tracer->cpus[cpu].ring, &readers[cpu], false,
					    words, MAX_WORDS, &lost)) {
				seen[cpu] += lost;
				for (size_t i = 0; i < site()->arg_count; i++)
					assert_int_equal(words[KT_EVENT_HEADER_WORDS + i],
							 seen[cpu]);
				seen[cpu]++;
			}
		}
	}
	for (unsigned cpu = 0; cpu < CPUS; cpu++) {
		pthread_join(threads[cpu], NULL);
		assert_int_equal(seen[cpu], EVENTS_EACH);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_event_keeps_its_thread_its_arguments_and_its_place),
		cmocka_unit_test(events_of_one_name_share_a_code_and_no_others_do),
		cmocka_unit_test(a_mask_picks_events_and_leaves_the_others_unevaluated),
		cmocka_unit_test(a_class_can_be_compiled_out_and_an_instance_keeps_to_itself),
		cmocka_unit_test(a_filter_passes_the_union_of_its_terms),
		cmocka_unit_test(a_bad_filter_is_refused_whole_with_its_position),
		cmocka_unit_test(a_process_filter_keeps_its_events_and_the_switches_to_it),
		cmocka_unit_test(the_foreground_takes_over_and_gives_back),
		cmocka_unit_test(a_user_needs_the_kernels_leave),
		cmocka_unit_test(verbose_echoes_events_but_not_the_consoles_own),
		cmocka_unit_test(each_cpus_clock_is_set_and_kept_right_unless_that_is_turned_off),
		cmocka_unit_test(a_timer_samples_at_its_period_and_only_its_process),
		cmocka_unit_test(
			a_sample_splits_the_stack_where_user_mode_entered_and_cuts_it_at_its_depth),
		cmocka_unit_test(an_event_triggers_a_sample_until_its_session_ends),
		cmocka_unit_test(a_reader_racing_the_writers_sees_whole_events_and_counts_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
