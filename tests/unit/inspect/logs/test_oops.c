#include "inspect/logs/dialects/linux/oops.h"
#include "tests/unit/test.h"

static struct kti_arena arena;

/* A line that starts with '@' was written by a process. */
static kti_panics parse(const char *log)
{
	char *rest = kti_arena_format(&arena, "%s", log);
	kti_lines lines = { 0 };
	kti_panics found = { 0 };

	for (char *text; (text = strsep(&rest, "\n"));)
		*KTI_PUSH(&arena, &lines) = (struct kti_line){ .text = text + (*text == '@'),
							       .from_user = *text == '@' };
	kti_oops_parse(&lines, &arena, &found);
	return found;
}

static const char *oops(const char *header, const char *where)
{
	return kti_arena_format(
		&arena,
		"%s\n"
		"CPU: 3 UID: 0 PID: 77 Comm: two words Kdump: loaded Tainted: G    O 6.1.0 #1\n"
		"RIP: 0010:%s\n"
		"RSP: 0018:ffffc90000013e00 EFLAGS: 00010246\n"
		"Call Trace:\n"
		" <IRQ>\n"
		" ? stale+0x10/0x20\n"
		" caller+0x1c/0x90\n"
		" </IRQ>\n"
		" <TASK>\n"
		" outer+0x2/0x10\n"
		"RIP: 0033:0x7f0011223344\n"
		" </TASK>\n"
		" bystander+0x1/0x2\n"
		"Kernel panic - not syncing: Fatal exception",
		header, where);
}

TEST(an_oops_has_its_cause_thread_and_reliable_frames)
{
	kti_panics found =
		parse(oops("BUG: unable to handle page fault for address: ffff888000001000\n"
			   "#PF: supervisor read access in kernel mode\nOops: 0000 [#1] SMP",
			   "poll.isra.0+0x13/0x40 [driver]"));
	const struct kti_panic *first = found.items;

	assert_int_equal(found.count, 2);
	assert_string_equal(first->message,
			    "BUG: unable to handle page fault for address: ffff888000001000");
	assert_int_equal(first->cpu, 3);
	assert_int_equal(first->tid, 77);
	assert_string_equal(first->name, "two words");
	assert_int_equal(first->stack.frames.count, 3);
	assert_string_equal(first->stack.frames.items->module, "driver");
	assert_int_equal(first->stack.frames.items->offset, 0x13);
	assert_true(first->stack.from_user);
	assert_string_equal(kti_panic_signature(first, &arena), "1:page fault:poll|caller|outer");
	assert_false(kti_oops_is_panic(first));
	assert_true(kti_oops_is_panic(first + 1));
	assert_string_equal(kti_panic_signature(first + 1, &arena),
			    kti_panic_signature(first, &arena));
}

TEST(a_header_is_its_own_cause_if_no_line_explains_it)
{
	kti_panics found = parse(oops(
		"general protection fault, probably for non-canonical address 0xdead000000000100: 0000 [#12] SMP",
		"0x0"));

	assert_string_equal(
		found.items->message,
		"general protection fault, probably for non-canonical address 0xdead000000000100");
	assert_true(found.items->stack.frames.items->has_pc);
	assert_null(found.items->stack.frames.items->function);
}

TEST(what_is_no_crash_is_not_taken_for_one)
{
	kti_panics found = parse("@Kernel panic - not syncing: said by a process\n"
				 "WARNING: CPU: 0 PID: 1 at lib/x.c:1 f+0x1/0x2\n"
				 "BUG: sleeping function called from invalid context\n"
				 "device [#1] is ready\n"
				 "queue: 0004 [#one]");

	assert_int_equal(found.count, 2);
	assert_int_equal(found.items[0].kind, KTI_WARNING);
	assert_int_equal(found.items[1].kind, KTI_BUG);
}

TEST(a_warning_is_the_cause_only_if_it_was_made_a_panic)
{
	kti_panics found = parse("WARNING: CPU: 0 PID: 1 at lib/x.c:1 harmless+0x1/0x2\n"
				 "---[ end trace 0000000000000000 ]---\n"
				 "WARNING: CPU: 1 PID: 2 at lib/x.c:9 fatal+0x1/0x2\n"
				 "Kernel panic - not syncing: kernel: panic_on_warn set ...\n");

	assert_int_equal(found.count, 3);
	assert_ptr_equal(kti_panic_cause(&found), found.items + 1);
	assert_string_equal(kti_panic_signature(found.items + 2, &arena), "1:WARNING:fatal");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_oops_has_its_cause_thread_and_reliable_frames),
		cmocka_unit_test(a_header_is_its_own_cause_if_no_line_explains_it),
		cmocka_unit_test(a_warning_is_the_cause_only_if_it_was_made_a_panic),
		cmocka_unit_test(what_is_no_crash_is_not_taken_for_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
