/* The protocol server over a made-up target. tests/system talks to it with real gdb. */
#include "tests/unit/test.h"
#include "tests/unit/toy.h"

static const char *feed(const char *bytes)
{
	return toy_feed(bytes, strlen(bytes));
}

static unsigned sum(const char *text, size_t len)
{
	unsigned total = 0;

	while (len--)
		total += (uint8_t)*text++;
	return total % 256;
}

static char body[1024];
static size_t body_len;

/* Returns the reply's body with its runs expanded, or NULL if the request was only acknowledged. */
static const char *ask(const char *request)
{
	char packet[1024];

	snprintf(packet, sizeof(packet), "$%s#%02x", request, sum(request, strlen(request)));
	if (!strcmp(feed(packet), "+"))
		return NULL;
	assert_memory_equal(toy.sent, "+$", 2);
	assert_int_equal(strtoul(toy.sent + toy.sent_len - 2, NULL, 16),
			 sum(toy.sent + 2, toy.sent_len - 5));

	size_t len = 0;

	for (const char *at = toy.sent + 2; at < toy.sent + toy.sent_len - 3; at++) {
		assert_true(*at != '$' && *at != '#' &&
			    (*at != '*' || (at[1] >= ' ' && !strchr("$#+-", at[1]))));
		for (int repeats = *at == '*' ? *++at - 29 : -1; repeats;
		     repeats = repeats < 0 ? 0 : repeats - 1, len++)
			body[len] = *(repeats < 0 ? at : &body[len - 1]);
	}
	body[body_len = len] = '\0';
	return body;
}

TEST(noise_is_skipped_and_a_corrupt_packet_is_asked_for_again)
{
	toy_start();
	assert_string_equal(feed("junk+\r\n$half a packet$qC#b4"), "+$QC7#cb");
	assert_string_equal(feed("$qC#b5"), "-");
	assert_string_equal(feed("$qC#zz"), "-");
	assert_string_equal(feed("-"), "$QC7#cb");
}

TEST(an_unknown_request_gets_the_empty_reply)
{
	toy_start();
	assert_string_equal(ask("vMustReplyEmpty"), "");
	assert_string_equal(ask("qCRCs"), "");
	assert_string_equal(ask("Z2,1000,4"), "");
	assert_string_equal(ask(""), "");
}

TEST(a_request_too_long_for_the_buffer_is_refused_and_not_half_done)
{
	char request[600] = "M1000,100:";

	toy_start();
	memset(request + strlen(request), '5', 512);
	assert_string_equal(ask(request), "E01");
	assert_int_equal(toy.memory[0], 0);
}

TEST(every_byte_value_survives_a_write_and_a_read)
{
	char request[32], hex[8];

	toy_start();
	for (unsigned value = 0; value < 256; value++) {
		snprintf(hex, sizeof(hex), "%02x", value);
		snprintf(request, sizeof(request), "M%x,1:%s", TOY_MEMORY_AT + value, hex);
		assert_string_equal(ask(request), "OK");
		assert_int_equal(toy.memory[value], value);
		snprintf(request, sizeof(request), "m%x,1", TOY_MEMORY_AT + value);
		assert_string_equal(ask(request), hex);
	}
}

TEST(a_bad_range_gives_an_error_or_a_short_read)
{
	toy_start();
	assert_string_equal(ask("m0,4"), "E01");
	assert_string_equal(ask("mfffffffffffffffe,8"), "E01");
	assert_string_equal(ask("m10fe,8"), "0000");
	assert_int_equal(strlen(ask("m1000,ffffffffffffffff")), TOY_PACKET_SIZE - 2);
	assert_string_equal(ask("m10000000000001000,1"), "E01");
	assert_string_equal(ask("Mffffffffffffffff,2:0000"), "E01");
	assert_string_equal(ask("M1000,2:11zz"), "E01");
	assert_string_equal(ask("M1000,2:11"), "E01");
	assert_string_equal(ask("m1000,1"), "00");
}

TEST(an_unknown_register_is_not_shown_as_a_number)
{
	toy_start();
	assert_string_equal(ask("P0=01020304"), "OK");
	assert_string_equal(ask("g"), "01020304xxxx");
	assert_string_equal(ask("p1"), "xxxx");
	assert_string_equal(ask("P1=0000"), "E01");
	assert_string_equal(ask("p2"), "E01");
	assert_string_equal(ask("G0a0b0c0d0000"), "OK");
	assert_string_equal(ask("G0e0e0e0e"), "E01");
	assert_string_equal(ask("p0"), "0a0b0c0d");
}

TEST(resuming_passes_each_action_on_in_order)
{
	static const char *const cases[][2] = {
		{ "vCont;s:5;c", "s5 c-1 " },
		{ "vCont;C0b:a", "c10 " },
		{ "vCont;S05", "s7 " },
		{ "vCont;r10,20:5;c:6", "r5 c6 " },
		{ "c", "c-1 " },
		{ "s", "s7 " },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		toy_start();
		assert_null(ask(cases[i][0]));
		assert_int_equal(toy.outcome, KT_REMOTE_RESUME);
		assert_string_equal(toy.plan, cases[i][1]);
	}
	assert_string_equal(ask("vCont;t"), "E01");
	assert_string_equal(ask("vCont"), "E01");
	assert_string_equal(ask("c1234"), "E01");
}

TEST(a_stop_is_reported_only_to_a_client_that_waits)
{
	const struct kt_remote_stop stop = { 9, KT_REMOTE_SIGTRAP, "swbreak", 0 };

	toy_start();
	assert_int_equal(toy.sent_len, 0);
	assert_false(kt_remote_feed(&toy.server, KT_PACKET_INTERRUPT));
	ask("qSupported:multiprocess+;swbreak+");
	assert_null(ask("c"));
	feed("$noise");
	assert_true(kt_remote_feed(&toy.server, KT_PACKET_INTERRUPT));
	kt_remote_stopped(&toy.server, &stop);
	assert_contains(toy.sent, "$T05thread:9;swbreak:;#");

	assert_string_equal(ask("c"), "T02thread:9;");

	/* That client dies while the target runs, and the next must not get its answer. */
	assert_null(ask("c"));
	assert_contains(ask("qSupported"), "PacketSize=100;");
	assert_int_equal(toy.resets, 2);
	feed("");
	kt_remote_stopped(&toy.server, &stop);
	assert_int_equal(toy.sent_len, 0);
	assert_string_equal(ask("?"), "T05thread:9;swbreak:;");
}

TEST(a_ctrl_c_that_crosses_a_stop_reply_ends_the_next_resume)
{
	toy_start();
	assert_null(ask("c"));
	kt_remote_stopped(&toy.server,
			  &(struct kt_remote_stop){ 9, KT_REMOTE_SIGTRAP, "swbreak", 0 });
	feed("\003");
	assert_string_equal(ask("vCont;s:9"), "T02thread:9;");
	assert_null(ask("vCont;c"));

	/* This one was heard, but a breakpoint on another CPU stopped the world first. */
	feed("\003");
	kt_remote_stopped(&toy.server,
			  &(struct kt_remote_stop){ 8, KT_REMOTE_SIGTRAP, "swbreak", 0 });
	assert_string_equal(ask("vCont;c"), "T02thread:8;");
}

TEST(a_long_list_of_threads_arrives_whole_in_either_form)
{
	static char xml[16384];
	size_t len = 0, count = 0;
	char request[64];

	toy_start();
	for (const char *reply = ask("qfThreadInfo"); *reply == 'm'; reply = ask("qsThreadInfo"))
		for (char *at = (char *)reply; *at;)
			assert_int_equal(strtoul(at + 1, &at, 16), ++count);
	assert_int_equal(count, TOY_THREADS);

	for (const char *reply = "m"; *reply == 'm';) {
		snprintf(request, sizeof(request), "qXfer:threads:read::%zx,1000", len);
		reply = ask(request);
		for (const char *at = reply + 1; *at; at++)
			xml[len++] = *at;
	}
	assert_contains(xml,
			"<thread id='64' name='&lt;a&amp;b&gt;?\?\?'>asleep</thread></threads>");
}

TEST(every_run_of_every_byte_survives_a_binary_read)
{
	char request[32];

	toy_start();
	for (unsigned value = 0; value < 256; value++) {
		for (unsigned run = 1; run < TOY_PACKET_SIZE / 2; run++) {
			size_t count = 0;

			memset(toy.memory, (int)value, run);
			snprintf(request, sizeof(request), "x%x,%x", TOY_MEMORY_AT, run);
			ask(request);
			for (const char *at = body + 1; at < body + body_len; at++, count++)
				assert_int_equal((uint8_t)(*at == '}' ? *++at ^ 0x20 : *at), value);
			assert_int_equal(count, run);
		}
	}
}

TEST(a_search_finds_a_pattern_at_any_place_and_the_checksum_is_gdbs)
{
	char right[32];

	for (unsigned at = 0; at + 3 <= sizeof(toy.memory); at++) {
		toy_start();
		memcpy(toy.memory + at, (char[]){ 'a', '#', 'c' }, 3);
		snprintf(right, sizeof(right), "1,%x", TOY_MEMORY_AT + at);
		assert_string_equal(ask("qSearch:memory:1000;100;a}\003c"), right);
		assert_string_equal(ask("qSearch:memory:1000;100;abc"), "0");
	}
	assert_string_equal(ask("X1000,9:123456789"), "OK");
	assert_string_equal(ask("qCRC:1000,9"), "C376e6e7"); /* the check value of CRC-32/MPEG-2 */
}

TEST(a_noisy_line_keeps_acknowledgements_and_carries_no_nul)
{
	toy_start();
	assert_contains(ask("qSupported"), ";QStartNoAckMode+;binary-upload+");
	kt_remote_expect_noise(&toy.server);
	assert_string_equal(strstr(ask("qSupported"), ";qXfer:threads"), ";qXfer:threads:read+");
	assert_string_equal(ask("QStartNoAckMode"), "");
	assert_string_equal(ask("x1000,2"), "b} } ");
	assert_string_equal(ask("qSearch:memory:1000;100;a"), "");
}

TEST(a_garbled_reply_comes_again_at_its_shortest_and_later_ones_are_short)
{
	toy_start();
	assert_string_equal(ask("g"), "00000000xxxx");
	assert_string_equal(feed("-"), "$0*\"00#dc");
	assert_string_equal(ask("g"), "00000000");
	assert_int_equal(strlen(ask("m1000,100")), 128);
	assert_string_equal(feed("-"), "$00#60");
	assert_int_equal(*ask("qXfer:features:read:target.xml:80,100"), 'l');
	assert_memory_equal(feed("-"), "$m", 2);
	toy.memory[0] = '#';
	ask("x1000,8");
	assert_string_equal(feed("-"), "$b}\003#e2");
	ask("qSupported");
	assert_string_equal(ask("g"), "00000000xxxx");
}

TEST(acknowledgements_come_back_for_a_new_client)
{
	static const char *const openings[] = { "+$qC#b4", "$m10+$qC#b4" };

	for (size_t i = 0; i < KTI_COUNT(openings); i++) {
		toy_start();
		assert_string_equal(ask("QStartNoAckMode"), "OK");
		assert_string_equal(feed("+$qC#b4"), "$QC7#cb");
		assert_string_equal(feed(openings[i]), "+$QC7#cb");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_is_skipped_and_a_corrupt_packet_is_asked_for_again),
		cmocka_unit_test(an_unknown_request_gets_the_empty_reply),
		cmocka_unit_test(a_request_too_long_for_the_buffer_is_refused_and_not_half_done),
		cmocka_unit_test(every_byte_value_survives_a_write_and_a_read),
		cmocka_unit_test(a_bad_range_gives_an_error_or_a_short_read),
		cmocka_unit_test(an_unknown_register_is_not_shown_as_a_number),
		cmocka_unit_test(resuming_passes_each_action_on_in_order),
		cmocka_unit_test(a_stop_is_reported_only_to_a_client_that_waits),
		cmocka_unit_test(a_ctrl_c_that_crosses_a_stop_reply_ends_the_next_resume),
		cmocka_unit_test(a_long_list_of_threads_arrives_whole_in_either_form),
		cmocka_unit_test(every_run_of_every_byte_survives_a_binary_read),
		cmocka_unit_test(a_search_finds_a_pattern_at_any_place_and_the_checksum_is_gdbs),
		cmocka_unit_test(a_noisy_line_keeps_acknowledgements_and_carries_no_nul),
		cmocka_unit_test(
			a_garbled_reply_comes_again_at_its_shortest_and_later_ones_are_short),
		cmocka_unit_test(acknowledgements_come_back_for_a_new_client),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
