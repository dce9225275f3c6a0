#include <kt/log.h>
#include <kt/sysctl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/unit/machine.h"
#include "tests/unit/test.h"

static int8_t tiny = -5;
static uint64_t wide;
static bool flag;
static int ttl = 64;
static char label[8] = "abc";
static const unsigned fixed = 9;

static int refuse_thirteen(struct kt_sysctl *node, const struct kt_sysctl_value *value)
{
	(void)node;
	return value->number == 13 ? KT_EBUSY : 0;
}

/* It would deadlock if it ran under the tree's lock. */
static int twice_ttl(struct kt_sysctl *node, struct kt_sysctl_value *value)
{
	int error = kt_sysctl_get(KT_CALLER_KERNEL, "net.ip.ttl", value);

	(void)node;
	value->number *= 2;
	return error;
}

/* Children come before their parents on purpose. */
extern struct kt_sysctl net, ip, misc;
KT_SYSCTL(ttl_node, .parent = &ip, .name = "ttl", .number = 4, KT_SYSCTL_VARIABLE(ttl),
	  .set = refuse_thirteen, .flags = KT_SYSCTL_WRITABLE | KT_SYSCTL_BOUNDED, .min = 1,
	  .max = 255);
KT_SYSCTL(ip, .parent = &net, .name = "ip", .number = 1);
KT_SYSCTL(flag_node, .parent = &kt_sysctl_debug, .name = "flag", KT_SYSCTL_VARIABLE(flag),
	  .flags = KT_SYSCTL_WRITABLE);
KT_SYSCTL(misc, .name = "misc");
KT_SYSCTL(net, .name = "net", .number = 1);
KT_SYSCTL(tiny_node, .parent = &misc, .name = "tiny", KT_SYSCTL_VARIABLE(tiny),
	  .flags = KT_SYSCTL_WRITABLE);
KT_SYSCTL(wide_node, .parent = &misc, .name = "wide", KT_SYSCTL_VARIABLE(wide),
	  .flags = KT_SYSCTL_WRITABLE);
KT_SYSCTL(label_node, .parent = &misc, .name = "label", KT_SYSCTL_STRING(label),
	  .flags = KT_SYSCTL_WRITABLE);
KT_SYSCTL(fixed_node, .parent = &misc, .name = "fixed", KT_SYSCTL_VARIABLE(fixed));
KT_SYSCTL(twice_node, .parent = &misc, .name = "twice", .type = KT_SYSCTL_SIGNED, .get = twice_ttl);

static struct kt_sysctl_value value;

static const char *get(const char *name)
{
	assert_int_equal(kt_sysctl_get(KT_CALLER_KERNEL, name, &value), 0);
	return value.text;
}

static int set(const char *name, const char *text)
{
	return kt_sysctl_set(KT_CALLER_KERNEL, name, text);
}

TEST(static_nodes_are_found_by_name_and_by_number)
{
	static const char *const absent[] = { "",   "net.",     ".net",          "net.ip.ttl.x",
					      "ne", "net.ip.5", "1.1.4294967300" };

	assert_int_equal(kt_sysctl_register_static(), 0);
	assert_string_equal(get("net.ip.ttl"), "64");
	assert_string_equal(get("1.ip.4"), "64");
	assert_string_equal(get("misc.twice"), "128");
	assert_string_equal(get("misc.tiny"), "-5");
	assert_int_equal(value.number, -5);
	assert_int_equal(kt_sysctl_get(KT_CALLER_KERNEL, "net.ip", &value), KT_EINVAL);
	for (size_t i = 0; i < KTI_COUNT(absent); i++)
		assert_int_equal(kt_sysctl_get(KT_CALLER_KERNEL, absent[i], &value), KT_ENOENT);
}

TEST(a_value_is_set_whole_or_left_alone)
{
	static const struct {
		const char *name, *text;
		int error;
		const char *after;
	} cases[] = {
		{ "misc.tiny", "127", 0, "127" },
		{ "misc.tiny", "-128", 0, "-128" },
		{ "misc.tiny", "128", KT_ERANGE, "-128" },
		{ "misc.tiny", "-129", KT_ERANGE, "-128" },
		{ "misc.wide", "0xFFFFffffFFFFffff", 0, "18446744073709551615" },
		{ "misc.wide", "010", 0, "10" },
		{ "misc.wide", "18446744073709551616", KT_ERANGE, "10" },
		{ "misc.wide", "-1", KT_ERANGE, "10" },
		{ "misc.wide", "", KT_EINVAL, "10" },
		{ "misc.wide", "0x", KT_EINVAL, "10" },
		{ "misc.wide", "12k", KT_EINVAL, "10" },
		{ "misc.wide", "1a", KT_EINVAL, "10" },
		{ "net.ip.ttl", "255", 0, "255" },
		{ "net.ip.ttl", "256", KT_ERANGE, "255" },
		{ "net.ip.ttl", "0", KT_ERANGE, "255" },
		{ "net.ip.ttl", "13", KT_EBUSY, "255" },
		{ "misc.label", "1234567", 0, "1234567" },
		{ "misc.label", "12345678", KT_ERANGE, "1234567" },
		{ "misc.label", "", 0, "" },
		{ "debug.flag", "1", 0, "1" },
		{ "debug.flag", "2", KT_ERANGE, "1" },
		{ "misc.fixed", "1", KT_EPERM, "9" },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		assert_int_equal(set(cases[i].name, cases[i].text), cases[i].error);
		assert_string_equal(get(cases[i].name), cases[i].after);
	}
	assert_int_equal(ttl, 255);
}

TEST(a_user_needs_permission_even_by_number)
{
	machine.permitted = "net.ip.ttl";
	assert_int_equal(kt_sysctl_set(KT_CALLER_USER, "1.1.4", "20"), 0);
	assert_int_equal(kt_sysctl_get(KT_CALLER_USER, "misc.wide", &value), KT_EPERM);
	machine.permitted = NULL;
	assert_int_equal(kt_sysctl_set(KT_CALLER_USER, "1.1.4", "21"), KT_EPERM);
	assert_int_equal(ttl, 20);
}

TEST(listing_yields_each_value_once)
{
	char name[KT_SYSCTL_NAME_MAX + 1] = "";
	size_t count = 0;

	for (; !kt_sysctl_next(name) && count < 100; count++)
		get(name);
	assert_int_equal(count, 7);
	assert_int_equal(kt_sysctl_next(name), KT_ENOENT);
	assert_int_equal(kt_sysctl_next((char[KT_SYSCTL_NAME_MAX + 1]){ "gone" }), KT_EINVAL);
}

TEST(a_bad_node_is_refused)
{
	static char long_name[KT_SYSCTL_NAME_MAX];
	struct kt_sysctl stranger = { .name = "stranger" };
	struct {
		struct kt_sysctl node;
		int error;
	} cases[] = {
		{ { .name = "net" }, KT_EEXIST },
		{ { .name = "other", .number = 1 }, KT_EEXIST },
		{ { .name = "a.b" }, KT_EINVAL },
		{ { .name = "high", .number = 256 }, KT_EINVAL },
		{ { .name = "empty",
		    KT_SYSCTL_VARIABLE(ttl),
		    .flags = KT_SYSCTL_BOUNDED,
		    .min = 1,
		    .max = UINT64_MAX },
		  KT_EINVAL },
		{ { .name = "9lives" }, KT_EINVAL },
		{ { .parent = &net, .name = memset(long_name, 'x', sizeof(long_name) - 1) },
		  KT_EINVAL },
		{ { .parent = &ttl_node, .name = "child" }, KT_EINVAL },
		{ { .parent = &stranger, .name = "child" }, KT_ENOENT },
		{ { .name = "nowhere", .type = KT_SYSCTL_SIGNED }, KT_EINVAL },
		{ { .name = "odd", .type = KT_SYSCTL_SIGNED, .data = &wide, .size = 3 },
		  KT_EINVAL },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++)
		assert_int_equal(kt_sysctl_register(&cases[i].node), cases[i].error);
	assert_int_equal(kt_sysctl_register_static(), KT_EEXIST);
	assert_int_equal(kt_sysctl_unregister(&net), KT_EBUSY);
	assert_int_equal(kt_sysctl_unregister(&stranger), KT_ENOENT);
}

TEST(a_node_can_come_and_go_and_come_again)
{
	struct kt_sysctl first = { .name = "first" }, second = { .name = "second" };

	assert_int_equal(kt_sysctl_register_all((struct kt_sysctl *[]){ &first, &first }, 2),
			 KT_EEXIST);
	assert_int_equal(kt_sysctl_unregister(&first), 0);
	assert_int_equal(kt_sysctl_register(&second), 0);
	assert_int_equal(kt_sysctl_register(&first), 0);
	assert_int_equal(kt_sysctl_unregister(&first) + kt_sysctl_unregister(&second), 0);
}

TEST(boot_arguments_set_what_they_can_and_log_the_rest)
{
	static uint64_t ring[256];
	struct kt_log_reader reader = { 0 };
	struct kt_log_line line;

	kt_log_init(ring, sizeof(ring));
	assert_int_equal(
		kt_sysctl_apply(
			"  root=/dev/a.b quiet net.ip.ttl=999\tmisc.label=\"a b=c\" misc.wide=7"),
		KT_ERANGE);
	assert_string_equal(label, "a b=c");
	assert_int_equal(wide, 7);
	assert_true(kt_log_read(&reader, &line));
	assert_string_equal(line.text, "sysctl: net.ip.ttl=999: that is out of its range");
	assert_false(kt_log_read(&reader, &line));
}

static atomic_uint handlers_running, calls;
static atomic_bool done;

static int slow_get(struct kt_sysctl *node, struct kt_sysctl_value *result)
{
	handlers_running++;
	calls++;
	sched_yield();
	result->number = node->number;
	handlers_running--;
	return 0;
}

static void *use_the_tree(void *arg)
{
	struct kt_sysctl_value result;

	while (!done) {
		kt_sysctl_get(KT_CALLER_KERNEL, "misc.passing", &result);
		kt_sysctl_set(KT_CALLER_KERNEL, "misc.label", arg);
		kt_sysctl_get(KT_CALLER_KERNEL, "misc.label", &result);
		if (strcmp(result.text, "aaaaaaa") != 0 && strcmp(result.text, "bb") != 0)
			abort();
		sched_yield();
	}
	return NULL;
}

TEST(unregistering_waits_for_the_calls_in_flight)
{
	pthread_t threads[2];

	pthread_create(&threads[0], NULL, use_the_tree, "aaaaaaa");
	pthread_create(&threads[1], NULL, use_the_tree, "bb");
	for (int round = 0; round < 300; round++) {
		struct kt_sysctl *node = kti_alloc(1, sizeof(*node));
		unsigned before = calls;

		*node = (struct kt_sysctl){ .parent = &misc,
					    .name = "passing",
					    .type = KT_SYSCTL_UNSIGNED,
					    .get = slow_get };
		assert_int_equal(kt_sysctl_register(node), 0);
		while (calls == before)
			sched_yield();
		assert_int_equal(kt_sysctl_unregister(node), 0);
		assert_int_equal(handlers_running, 0);
		free(node);
	}
	done = true;
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(static_nodes_are_found_by_name_and_by_number),
		cmocka_unit_test(a_value_is_set_whole_or_left_alone),
		cmocka_unit_test(a_user_needs_permission_even_by_number),
		cmocka_unit_test(listing_yields_each_value_once),
		cmocka_unit_test(a_bad_node_is_refused),
		cmocka_unit_test(a_node_can_come_and_go_and_come_again),
		cmocka_unit_test(boot_arguments_set_what_they_can_and_log_the_rest),
		cmocka_unit_test(unregistering_waits_for_the_calls_in_flight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
