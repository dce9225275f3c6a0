/* The protocol server over a made-up target. tests/system talks to it with real gdb. */
#include "remote/server.h"
#include "tests/unit/test.h"

#define MEMORY_AT 0x1000
#define THREADS 100

static struct {
	struct kt_remote server;
	char buffer[512];
	char sent[1024];
	size_t sent_len;
	uint8_t memory[256], pc[4];
	unsigned listed, resets;
	char plan[64];
	enum kt_remote_outcome outcome;
} fake;

static void send(void *context, const char *bytes, size_t len)
{
	(void)context;
	memcpy(fake.sent + fake.sent_len, bytes, len);
	fake.sent[fake.sent_len += len] = '\0';
}

static void reset(void *context)
{
	(void)context;
	fake.resets++;
}

static bool list_thread(void *context, bool first, struct kt_remote_thread *thread)
{
	(void)context;
	fake.listed = first ? 1 : fake.listed + 1;
	*thread = (struct kt_remote_thread){ fake.listed, "<a&b>#\x01\xff", "asleep", -1 };
	return fake.listed <= THREADS;
}

static bool select_thread(void *context, uint64_t id)
{
	(void)context;
	return id && id <= THREADS;
}

static bool read_reg(void *context, const struct kt_remote_reg *reg, uint8_t *value)
{
	(void)context;
	return reg->slot >= 0 && memcpy(value, fake.pc, reg->size);
}

static bool write_reg(void *context, const struct kt_remote_reg *reg, const uint8_t *value)
{
	(void)context;
	return reg->slot >= 0 && memcpy(fake.pc, value, reg->size);
}

static size_t accessible(uint64_t address, size_t len)
{
	assert_true(!len || address + (len - 1) >= address);
	return address - MEMORY_AT < sizeof(fake.memory)
		       ? KTI_MIN(len, MEMORY_AT + sizeof(fake.memory) - address)
		       : 0;
}

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t len)
{
	(void)context;
	if ((len = accessible(address, len)))
		memcpy(bytes, fake.memory + (address - MEMORY_AT), len);
	return len;
}

static size_t write_memory(void *context, uint64_t address, const void *bytes, size_t len)
{
	(void)context;
	if ((len = accessible(address, len)))
		memcpy(fake.memory + (address - MEMORY_AT), bytes, len);
	return len;
}

static bool breakpoint(void *context, uint64_t address, unsigned kind, bool insert)
{
	(void)context, (void)insert;
	return accessible(address, kind);
}

static bool plan(void *context, bool first, uint64_t id, bool step)
{
	size_t len = first ? 0 : KTI_MIN(strlen(fake.plan), 32);

	(void)context;
	snprintf(fake.plan + len, sizeof(fake.plan) - len, "%c%d ", step ? 's' : 'c', (int)id);
	return true;
}

static bool resume(void *context)
{
	(void)context;
	return true;
}

static void start(void)
{
	static const struct kt_remote_reg regs[] = { { "pc", 4, KT_REMOTE_CODE_PTR, 0 },
						     { "fp", 2, KT_REMOTE_INT, -1 } };
	static const struct kt_remote_machine machine = { "toy", "org.toy", regs, 2 };
	static const struct kt_remote_ops ops = { send,       reset,     list_thread, select_thread,
						  read_reg,   write_reg, read_memory, write_memory,
						  breakpoint, plan,      resume };

	memset(&fake, 0, sizeof(fake));
	kt_remote_init(&fake.server, &ops, &machine, NULL, fake.buffer, sizeof(fake.buffer));
	kt_remote_stopped(&fake.server, (struct kt_remote_stop){ 7, KT_REMOTE_SIGTRAP, false });
}

/* Returns all that the server sent back. */
static const char *feed(const char *bytes)
{
	fake.sent[fake.sent_len = 0] = '\0';
	for (; *bytes; bytes++)
		if (kt_remote_feed(&fake.server, (uint8_t)*bytes) && fake.server.request_waits)
			fake.outcome = kt_remote_answer(&fake.server);
	return fake.sent;
}

static unsigned sum(const char *text, size_t len)
{
	unsigned total = 0;

	while (len--)
		total += (uint8_t)*text++;
	return total % 256;
}

/* Returns the reply's body, or NULL if the request was only acknowledged. */
static const char *ask(const char *request)
{
	char packet[1024];

	snprintf(packet, sizeof(packet), "$%s#%02x", request, sum(request, strlen(request)));
	if (!strcmp(feed(packet), "+"))
		return NULL;
	assert_memory_equal(fake.sent, "+$", 2);
	assert_int_equal(strtoul(fake.sent + fake.sent_len - 2, NULL, 16),
			 sum(fake.sent + 2, fake.sent_len - 5));
	fake.sent[fake.sent_len - 3] = '\0';
	return fake.sent + 2;
}

TEST(noise_is_skipped_and_a_corrupt_packet_is_asked_for_again)
{
	start();
	assert_string_equal(feed("junk+\r\n$half a packet$qC#b4"), "+$QC7#cb");
	assert_string_equal(feed("$qC#b5"), "-");
	assert_string_equal(feed("$qC#zz"), "-");
	assert_string_equal(feed("-"), "$QC7#cb");
}

TEST(an_unknown_request_gets_the_empty_reply)
{
	start();
	assert_string_equal(ask("vMustReplyEmpty"), "");
	assert_string_equal(ask("qCRC:1000,4"), "");
	assert_string_equal(ask("Z2,1000,4"), "");
	assert_string_equal(ask(""), "");
}

TEST(a_request_too_long_for_the_buffer_is_refused_and_not_half_done)
{
	char request[600] = "M1000,100:";

	start();
	memset(request + strlen(request), '5', 512);
	assert_string_equal(ask(request), "E01");
	assert_int_equal(fake.memory[0], 0);
}

TEST(every_byte_value_survives_a_write_and_a_read)
{
	char request[32], hex[8];

	start();
	for (unsigned value = 0; value < 256; value++) {
		snprintf(hex, sizeof(hex), "%02x", value);
		snprintf(request, sizeof(request), "M%x,1:%s", MEMORY_AT + value, hex);
		assert_string_equal(ask(request), "OK");
		assert_int_equal(fake.memory[value], value);
		snprintf(request, sizeof(request), "m%x,1", MEMORY_AT + value);
		assert_string_equal(ask(request), hex);
	}
}

TEST(a_bad_range_gives_an_error_or_a_short_read)
{
	start();
	assert_string_equal(ask("m0,4"), "E01");
	assert_string_equal(ask("mfffffffffffffffe,8"), "E01");
	assert_string_equal(ask("m10fe,8"), "0000");
	assert_int_equal(strlen(ask("m1000,ffffffffffffffff")), sizeof(fake.buffer) / 2);
	assert_string_equal(ask("m10000000000001000,1"), "E01");
	assert_string_equal(ask("Mffffffffffffffff,2:0000"), "E01");
	assert_string_equal(ask("M1000,2:11zz"), "E01");
	assert_string_equal(ask("M1000,2:11"), "E01");
	assert_string_equal(ask("m1000,1"), "00");
}

TEST(an_unknown_register_is_not_shown_as_a_number)
{
	start();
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
		{ "c", "c-1 " },
		{ "s", "s7 " },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		start();
		assert_null(ask(cases[i][0]));
		assert_int_equal(fake.outcome, KT_REMOTE_RESUME);
		assert_string_equal(fake.plan, cases[i][1]);
	}
	assert_string_equal(ask("vCont;t"), "E01");
	assert_string_equal(ask("vCont"), "E01");
	assert_string_equal(ask("c1234"), "E01");
}

TEST(a_stop_is_reported_only_to_a_client_that_waits)
{
	const struct kt_remote_stop stop = { 9, KT_REMOTE_SIGTRAP, true };

	start();
	assert_int_equal(fake.sent_len, 0);
	assert_false(kt_remote_feed(&fake.server, KT_PACKET_INTERRUPT));
	ask("qSupported:multiprocess+;swbreak+");
	assert_null(ask("c"));
	feed("$noise");
	assert_true(kt_remote_feed(&fake.server, KT_PACKET_INTERRUPT));
	kt_remote_stopped(&fake.server, stop);
	assert_contains(fake.sent, "$T05thread:9;swbreak:;#");

	assert_string_equal(ask("c"), "T02thread:9;");

	/* That client dies while the target runs, and the next must not get its answer. */
	assert_null(ask("c"));
	assert_contains(ask("qSupported"), "PacketSize=100;");
	assert_int_equal(fake.resets, 2);
	feed("");
	kt_remote_stopped(&fake.server, stop);
	assert_int_equal(fake.sent_len, 0);
	assert_string_equal(ask("?"), "T05thread:9;");
}

TEST(a_ctrl_c_that_crosses_a_stop_reply_ends_the_next_resume)
{
	start();
	assert_null(ask("c"));
	kt_remote_stopped(&fake.server, (struct kt_remote_stop){ 9, KT_REMOTE_SIGTRAP, true });
	feed("\003");
	assert_string_equal(ask("vCont;s:9"), "T02thread:9;");
	assert_null(ask("vCont;c"));

	/* This one was heard, but a breakpoint on another CPU stopped the world first. */
	feed("\003");
	kt_remote_stopped(&fake.server, (struct kt_remote_stop){ 8, KT_REMOTE_SIGTRAP, true });
	assert_string_equal(ask("vCont;c"), "T02thread:8;");
}

TEST(a_long_list_of_threads_arrives_whole_in_either_form)
{
	static char xml[16384];
	size_t len = 0, count = 0;
	char request[64];

	start();
	for (const char *reply = ask("qfThreadInfo"); *reply == 'm'; reply = ask("qsThreadInfo"))
		for (char *at = (char *)reply; *at;)
			assert_int_equal(strtoul(at + 1, &at, 16), ++count);
	assert_int_equal(count, THREADS);

	for (const char *reply = "m"; *reply == 'm';) {
		snprintf(request, sizeof(request), "qXfer:threads:read::%zx,1000", len);
		reply = ask(request);
		for (const char *at = reply + 1; *at; at++)
			xml[len++] = (char)(*at == '}' ? *++at ^ 0x20 : *at);
	}
	assert_contains(
		xml, "<thread id=\"64\" name=\"&#60;a&#38;b&#62;#?\?\">asleep</thread></threads>");
}

TEST(no_mangled_request_upsets_the_server)
{
	static const char *const requests[] = { "m1000,8",
						"M1000,2:aabb",
						"P0=01020304",
						"G010203040000",
						"Z0,1000,1",
						"Hg5",
						"vCont;s:5;C05:6;c",
						"qXfer:features:read:target.xml:0,40",
						"qSupported:swbreak+" };
	char mangled[64];

	start();
	for (size_t i = 0; i < KTI_COUNT(requests); i++) {
		for (size_t at = 0; requests[i][at]; at++) {
			for (int byte = 0; byte < 256; byte++) {
				if (byte == '$' || byte == '#' || byte == KT_PACKET_INTERRUPT)
					continue;
				snprintf(mangled, sizeof(mangled), "%s", requests[i]);
				mangled[at] = (char)byte;
				ask(mangled);
			}
		}
		assert_string_equal(ask("qC"), "QC7");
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
		cmocka_unit_test(no_mangled_request_upsets_the_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
