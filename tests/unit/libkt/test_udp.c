/* libkt's UDP and ktinspect's depot, over a wire that loses, repeats and delays frames. Time is
 * virtual. */
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/live/depot.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"
#include "tests/unit/wire.h"

#define BLOCK ((size_t)KT_DUMP_BLOCK)
#define MILLISECOND 1000000ULL
#define CLIENT 40000

static uint64_t now_ns;
static struct wire_frame last;
static unsigned frames;

static char folder[] = "/tmp/kt-udp-XXXXXX";
static struct kti_depot depot;
static struct kti_arrival ended;
static unsigned endings, bad_percent, frames_until_silence, seed;
static uint8_t core[40 * BLOCK];

static uint64_t clock_ns(void)
{
	return now_ns += MILLISECOND / 10;
}

static void keep(const struct wire_frame *frame)
{
	last = *frame;
	frames++;
}

static bool by_chance(void)
{
	return (unsigned)rand_r(&seed) % 100 < bad_percent;
}

static void host_takes(const struct wire_frame *frame)
{
	uint8_t answer[KT_PIECE_HEADER_SIZE];
	struct wire_frame reply = wire_arp(2);

	if (frame->bytes[13] != 6) {
		if (!kti_depot_take(&depot, "kernel",
				    (struct kti_cursor){ .at = frame->bytes + WIRE_HEADERS,
							 .left = frame->len - WIRE_HEADERS },
				    (int64_t)(now_ns / MILLISECOND), answer))
			return;
		reply = wire_datagram(KT_UDP_DUMP_PORT, KT_UDP_DUMP_PORT, answer, sizeof(answer));
	}
	if (!by_chance())
		wire_deliver(&reply);
}

/* Copies of old frames turn up much later. */
static void to_host(const struct wire_frame *frame)
{
	static struct wire_frame late[16];
	struct wire_frame *slot = &late[(unsigned)rand_r(&seed) % KTI_COUNT(late)];

	if (!frames++)
		memset(late, 0, sizeof(late));
	if (frames > frames_until_silence)
		return;
	if (!by_chance())
		host_takes(frame);
	if (slot->len && by_chance())
		host_takes(slot);
	*slot = *frame;
}

static void on_end(void *arg, const struct kti_arrival *arrival)
{
	(void)arg;
	ended = *arrival;
	endings++;
}

static int remove_file(const char *path, const struct stat *file, int kind)
{
	(void)file;
	return kind == FTW_F ? unlink(path) : 0;
}

static void start(void (*on_frame)(const struct wire_frame *))
{
	kti_depot_close(&depot);
	ftw(folder, remove_file, 1);
	depot = (struct kti_depot){ depot.folder, UINT64_MAX, 100, .on_end = on_end };
	machine = (struct machine){ .clock = clock_ns };
	wire_start(on_frame);
	frames = endings = bad_percent = 0;
	frames_until_silence = UINT32_MAX;
	for (size_t i = 0; i < sizeof(core); i++)
		core[i] = (uint8_t)rand_r(&seed);
}

/* As the core's writer does: block 0 changes after each write. */
static int dump(void)
{
	int error = 0;

	for (size_t at = 0; at < sizeof(core) && !error; at += 10 * BLOCK) {
		error = kt_udp_dump_write(&wire_udp, at, core + at, 10 * BLOCK);
		core[80]++;
		kt_udp_dump_write(&wire_udp, 0, core, BLOCK);
	}
	kt_udp_dump_end(&wire_udp, !error);
	return error;
}

static size_t read_core(const char *name, uint8_t *bytes)
{
	int fd = openat(depot.folder, name, O_RDONLY);
	ssize_t len = read(fd, bytes, sizeof(core) + 1);

	assert_true(len >= 0);
	close(fd);
	return (size_t)len;
}

/* ---- Cores */

TEST(a_core_arrives_whole_though_frames_are_lost_repeated_and_late)
{
	static uint8_t got[sizeof(core) + 1];

	for (unsigned i = 0; i < 30; i++) {
		start(to_host);
		bad_percent = i % 3 * 10;
		assert_int_equal(dump(), 0);
		assert_int_equal(endings, 1);
		assert_null(ended.problem);
		assert_int_equal(read_core("core-1.vmcore", got), sizeof(core));
		assert_int_equal(memcmp(got, core, sizeof(core)), 0);
		if (!bad_percent) /* ARP, the pieces, and the end */
			assert_int_equal(frames, 1 + 44 * BLOCK / KT_PIECE_SIZE + 1);
	}
}

TEST(a_silent_host_is_waited_for_once)
{
	for (unsigned answered = 0; answered <= 100; answered += 100) {
		uint64_t began = now_ns;

		start(to_host);
		frames_until_silence = answered;
		assert_int_equal(dump(), answered ? KT_EIO : KT_ENODEV);
		assert_in_range((now_ns - began) / MILLISECOND, 20000, 21000);
		kti_depot_expire(&depot, (int64_t)(now_ns / MILLISECOND) + 60000);
		assert_int_equal(endings, !!answered);
	}
	assert_contains(ended.problem, "silent");
	frames_until_silence = UINT32_MAX;
	assert_int_equal(dump(), 0);
	assert_string_equal(ended.name, "core-2.vmcore");
}

TEST(the_limits_count_what_is_there_already)
{
	start(to_host);
	depot.max_bytes = sizeof(core) + 15 * BLOCK;
	assert_int_equal(dump(), 0);
	assert_int_equal(dump(), KT_EFULL);
	assert_int_equal(ended.size, 15 * BLOCK);
	assert_contains(ended.problem, "limit");
	assert_int_equal(dump(), KT_EFULL);
	assert_string_equal(ended.name, "");

	depot.max_bytes = UINT64_MAX;
	depot.max_cores = 2;
	assert_int_equal(dump(), KT_EFULL);
	assert_int_equal(unlinkat(depot.folder, "core-1.vmcore", 0), 0);
	assert_int_equal(dump(), 0);
	assert_string_equal(ended.name, "core-3.vmcore");
}

TEST(a_host_that_has_restarted_says_so_at_once)
{
	start(to_host);
	assert_int_equal(kt_udp_dump_write(&wire_udp, 0, core, BLOCK), 0);
	start(to_host);
	wire_udp.dump_round = 1;

	uint64_t began = now_ns;

	assert_int_equal(kt_udp_dump_write(&wire_udp, BLOCK, core, BLOCK), KT_EIO);
	assert_in_range(now_ns - began, 0, 100 * MILLISECOND);
}

TEST(the_self_tests_empty_write_finds_the_host_and_stores_nothing)
{
	start(to_host);
	assert_int_equal(kt_udp_dump_write(&wire_udp, 1ULL << 61, core, 0), KT_EFULL);
	assert_int_equal(faccessat(depot.folder, "core-1.vmcore", F_OK, 0), -1);
	frames_until_silence = 0;
	assert_int_equal(kt_udp_dump_write(&wire_udp, 1ULL << 61, core, 0), KT_ENODEV);
}

/* ---- Who is answered */

static const char *heard(struct kt_transport *line, struct wire_frame frame)
{
	static char text[KT_UDP_PAYLOAD_MAX + 1];

	wire_deliver(&frame);
	text[line->read(line, text, sizeof(text) - 1)] = '\0';
	return text;
}

static void say(struct kt_transport *line, const char *text)
{
	line->write(line, text, strlen(text));
	line->flush(line);
}

TEST(it_is_off_until_it_is_started_with_one_host)
{
	static const uint8_t nobody[][4] = { { 0 }, { 255, 255, 255, 255 }, { 224, 0, 0, 1 } };

	start(keep);
	assert_null(kt_udp_line(&wire_udp, 0));
	for (size_t i = 0; i < KTI_COUNT(nobody); i++) {
		memcpy(wire_udp.host, nobody[i], 4);
		assert_int_equal(kt_udp_start(&wire_udp), KT_EINVAL);
		assert_null(kt_udp_line(&wire_udp, WIRE_PORT));
		assert_int_equal(dump(), KT_ENODEV);
	}
	assert_int_equal(frames, 0);
}

TEST(a_frame_that_is_not_wholly_the_hosts_and_ours_gets_no_answer)
{
	/* The Ethernet and IP addresses, the type, the version, fragments, the protocol, the port.
	 */
	static const uint8_t in_datagram[] = { 0,  5,  6,  13, 14, 16, 20, 21,
					       23, 26, 29, 30, 33, 37, 38 };
	static const uint8_t in_arp[] = { 0, 15, 17, 18, 19, 22, 28, 31, 38, 41 };

	start(keep);

	struct kt_transport *line = kt_udp_line(&wire_udp, WIRE_PORT);
	const struct wire_frame good = wire_datagram(CLIENT, WIRE_PORT, "hello", 5);

	for (size_t i = 0; i < sizeof(in_datagram); i++) {
		struct wire_frame frame = good;

		frame.bytes[in_datagram[i]] ^= in_datagram[i] == 6 ? 1 : 0x20;
		wire_seal(&frame);
		assert_string_equal(heard(line, frame), "");
	}
	for (size_t i = 0; i < sizeof(in_arp); i++) {
		struct wire_frame frame = wire_arp(1);

		frame.bytes[in_arp[i]] ^= 1;
		heard(line, frame);
	}
	for (struct wire_frame cut = good; cut.len--;)
		assert_string_equal(heard(line, cut), "");
	for (size_t sum_at = 24; sum_at <= 40; sum_at += 16) {
		struct wire_frame frame = good;

		frame.bytes[sum_at] ^= 1;
		assert_string_equal(heard(line, frame), "");
	}
	say(line, "nobody has called");
	assert_int_equal(frames, 0);

	heard(line, wire_arp(1));
	assert_int_equal(frames, 1);
	assert_string_equal(heard(line, good), "hello");
}

TEST(a_host_on_another_network_is_reached_through_the_gateway)
{
	start(keep);
	memcpy(wire_udp.gateway, wire_udp.host, 4);
	wire_udp.host[0] = 198;
	wire_udp.dump_patience_s = 1;
	kt_udp_dump_write(&wire_udp, 0, core, BLOCK);
	assert_memory_equal(last.bytes + 38, wire_udp.gateway, 4);
	kt_udp_dump_end(&wire_udp, false);

	struct wire_frame reply = wire_arp(2);

	wire_deliver(&reply);
	kt_udp_dump_write(&wire_udp, 0, core, BLOCK);
	assert_memory_equal(last.bytes, reply.bytes + 6, 6);
	assert_memory_equal(last.bytes + 30, wire_udp.host, 4);
}

/* ---- The debugger's line */

static struct wire_frame segment(uint32_t session, uint32_t offset, uint32_t taken,
				 const char *text)
{
	uint8_t bytes[64];

	kt_stream_segment(
		&(struct kt_stream){ .session = session, .offset = offset, .taken = taken }, bytes);
	snprintf((char *)bytes + KT_SEGMENT_HEADER_SIZE, 32, "%s", text);
	return wire_datagram(CLIENT, WIRE_PORT, bytes, KT_SEGMENT_HEADER_SIZE + strlen(text));
}

static void assert_sent(size_t header_size, const char *text)
{
	assert_int_equal(last.len, WIRE_HEADERS + header_size + strlen(text));
	assert_memory_equal(last.bytes + WIRE_HEADERS + header_size, text, strlen(text));
}

TEST(a_session_gets_each_byte_once_and_loses_the_line_to_a_new_client)
{
	start(keep);

	struct kt_transport *line = kt_udp_line(&wire_udp, WIRE_PORT);

	assert_string_equal(heard(line, segment(7, 0, 0, "one")), "one");
	say(line, "reply");
	frames = 0;
	assert_string_equal(heard(line, segment(7, 0, 0, "one")), "");
	assert_int_equal(frames, 1);
	assert_sent(KT_SEGMENT_HEADER_SIZE, "reply");
	assert_string_equal(heard(line, segment(7, 4, 2, "early")), "");
	assert_sent(KT_SEGMENT_HEADER_SIZE, "ply");
	assert_string_equal(heard(line, segment(7, 0, 5, "onetwo")), "two");

	assert_string_equal(heard(line, wire_datagram(CLIENT + 1, WIRE_PORT, "gdb", 3)), "gdb");
	assert_string_equal(heard(line, segment(7, 6, 5, "three")), "");
	say(line, "bare");
	assert_sent(0, "bare");
	assert_int_equal(kt_load_be(last.bytes + 36, 2), CLIENT + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_core_arrives_whole_though_frames_are_lost_repeated_and_late),
		cmocka_unit_test(a_silent_host_is_waited_for_once),
		cmocka_unit_test(the_limits_count_what_is_there_already),
		cmocka_unit_test(a_host_that_has_restarted_says_so_at_once),
		cmocka_unit_test(the_self_tests_empty_write_finds_the_host_and_stores_nothing),
		cmocka_unit_test(it_is_off_until_it_is_started_with_one_host),
		cmocka_unit_test(a_frame_that_is_not_wholly_the_hosts_and_ours_gets_no_answer),
		cmocka_unit_test(a_host_on_another_network_is_reached_through_the_gateway),
		cmocka_unit_test(a_session_gets_each_byte_once_and_loses_the_line_to_a_new_client),
	};

	if (!mkdtemp(folder))
		return 1;
	depot.folder = open(folder, O_RDONLY | O_DIRECTORY);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	ftw(folder, remove_file, 1);
	return rmdir(folder) || failures;
}
