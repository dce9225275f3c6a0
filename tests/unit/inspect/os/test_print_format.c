/* ftrace's print formats. Where C and the kernel agree, each is printed twice: by the compiler and
 * the C library, and by us from its text. */
#include "inspect/os/linux/ftrace/format.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wsign-compare"

typedef unsigned short port_t;

enum mode {
	MODE_OFF = -1,
	MODE_FAST = 6
};

struct pair {
	port_t low, high;
};

static const char constant[] = "constant";

static struct record {
	int negative;
	unsigned count;
	long wide;
	unsigned long bits;
	signed char tiny;
	char name[8];
	unsigned char bytes[28];
	port_t ports[2];
	struct pair pair;
	struct pair *pointer;
	const char *string;
	enum mode mode;
	uint32_t path, near, absent;
	char tail[12];
} record = { -7,
	     4000000000,
	     -5000000000,
	     0x1305,
	     -3,
	     "name",
	     { 0x20, 0x01, 0x0d, 0xb8, [13] = 0xa, [15] = 1 },
	     { 80, 0x1234 },
	     { 1, 2 },
	     (struct pair *)0x1000,
	     constant,
	     MODE_FAST,
	     5 << 16 | offsetof(struct record, tail),
	     4 << 16 | 9,
	     0,
	     "/tmp\0abc" };

#define REC (&record)
#define FIELD(member, c_type, kind, has_sign)                                                     \
	{                                                                                         \
		.name = #member, .type = (c_type), .offset = offsetof(struct record, member),     \
		.size = sizeof(record.member), .shape = KTI_FIELD_##kind, .is_signed = (has_sign) \
	}

static struct kti_ftrace_field fields[] = {
	FIELD(negative, "int", NUMBER, true),
	FIELD(count, "unsigned int", NUMBER, false),
	FIELD(wide, "long", NUMBER, true),
	FIELD(bits, "unsigned long", NUMBER, false),
	FIELD(tiny, "s8", NUMBER, true),
	FIELD(name, "char[8]", BYTES, true),
	FIELD(bytes, "unsigned char[28]", BYTES, false),
	FIELD(ports, "port_t[2]", BYTES, false),
	FIELD(pair, "struct pair", NUMBER, false),
	FIELD(pointer, "struct pair *", POINTER, false), /* NOLINT(bugprone-sizeof-expression) */
	FIELD(string, "const char *", POINTER, false),
	FIELD(mode, "enum mode", NUMBER, true),
	FIELD(path, "__data_loc char[]", LOCATED, false),
	FIELD(near, "__rel_loc char[]", RELATIVE, false),
	FIELD(absent, "__data_loc char[]", LOCATED, false),
};

static struct kti_arena arena;
static struct kti_ksyms symbols;
static struct kti_printer printer;
static char text[1024], spare[1024];
static bool is_big_endian;

static void start(void)
{
	symbols = (struct kti_ksyms){ .program = self_program(), .arena = &arena };
	kti_map_free(&printer.strings);
	printer = (struct kti_printer){ .symbols = &symbols,
					.record = { .at = (const uint8_t *)&record,
						    .left = sizeof(record),
						    .big_endian = is_big_endian },
					.out = KTI_BUFFER(text),
					.spare = KTI_BUFFER(spare) };
}

static const char *outcome(void)
{
	return printer.failure ? kti_arena_format(&arena, "failed: %s", printer.failure)
			       : kti_buffer_string(&printer.out);
}

static const char *print(const char *format)
{
	kti_ftrace_fields all = { fields, KTI_COUNT(fields), 0 };
	struct kti_ftrace_field pid = { "common_pid", "int", .size = 4, .is_signed = true };
	kti_ftrace_fields common = { &pid, 1, 0 };
	struct kti_constants constants = { .program = self_program(), .arena = &arena };
	kti_print_format pieces = { 0 };
	struct kti_error *err = kti_format_compile(
		format, (struct kti_format_scope){ &all, &common, &constants, NULL }, &pieces);

	start();
	if (err)
		printer.failure = kti_error_to_text(&arena, err);
	else
		kti_format_print(&printer, &pieces, 0);
	kti_map_free(&constants.known);
	return outcome();
}

#define AS_IN_C(...)                                             \
	do {                                                     \
		char right[256];                                 \
		snprintf(right, sizeof(right), __VA_ARGS__);     \
		assert_string_equal(print(#__VA_ARGS__), right); \
	} while (0)
#define PRINTS(right, ...) assert_string_equal(print(#__VA_ARGS__), right)
#define FAILS(why, ...) assert_contains(strstr(print(#__VA_ARGS__), "failed: "), why)

TEST(conversions_are_those_of_c)
{
	AS_IN_C("%d %u %x %X %o|%i", REC->negative, REC->negative, REC->count, REC->count, 8, 0);
	AS_IN_C("%ld %lu %llx %zu", REC->wide, REC->wide, (long long)REC->wide, REC->bits);
	AS_IN_C("%hhd %hhu %hd %hx", REC->tiny, REC->tiny, (short)REC->count, (short)REC->negative);
	AS_IN_C("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%6.3d]", -7, -7, -7, 7, 7, -7, 7);
	AS_IN_C("%#x %#010x %#o %#X 100%%", 255, 255, 8, 255);
	AS_IN_C("[%8s] [%-8s] [%.2s] [%3c]", REC->name, REC->name, REC->name, REC->name[1]);
	AS_IN_C("[%*d] [%*d] [%.*s] [%*.*s]", 4, 1, REC->negative, 1, 3, "abcd", 4, 1, "xy");
	AS_IN_C("%llu %lld", 18446744073709551615ULL, -9223372036854775807LL - 1);
}

TEST(but_not_all)
{
	PRINTS("0x0 0 00012", "%#x %.0d %05.3d", 0, 0, 12);
	PRINTS("(null) 0000000000001000", "%s %p", (char *)0, REC->pointer);
}

TEST(integers_follow_the_rules_of_c)
{
	AS_IN_C("%d %d", REC->negative < REC->count, REC->wide < REC->count);
	AS_IN_C("%d %d %u", REC->negative / 2, REC->negative % 4, REC->count * 2 + REC->tiny);
	AS_IN_C("%d %u %ld", REC->negative >> 1, REC->count >> 31, REC->wide >> 33);
	AS_IN_C("%lx %lx", (long)~REC->count, (long)-REC->count);
	AS_IN_C("%lu", REC->bits & 0xf0 | REC->bits >> 8 ^ 1 << 2 + 1);
	AS_IN_C("%d %d %d", !REC->count, REC->count && !REC->tiny || REC->wide, (_Bool)REC->bits);
	AS_IN_C("%d %d %d", REC->tiny <= -3, REC->tiny >= -2, REC->tiny != -3 == 0);
	AS_IN_C("%ld %d", (long)(REC->tiny ? REC->negative : REC->count), REC->negative ?: 1);
	AS_IN_C("%d %d %zu", (port_t)REC->negative, REC->mode == MODE_FAST, sizeof(REC->ports));
	AS_IN_C("%x %d %d", __builtin_bswap16(REC->ports[1]), __builtin_clz(REC->ports[0]),
		__builtin_clzll(REC->bits) - 64);
}

TEST(pointers_members_and_blocks)
{
	AS_IN_C("%d %d %d", REC->ports[1], *(REC->ports + 1), REC->pair.high);
	AS_IN_C("%d %d", ((struct pair *)REC->ports)->high, *(unsigned char *)&(REC)->count);
	AS_IN_C("%lx %s %s", (long)(REC->pointer + 3), &REC->name[2], REC->string);
	AS_IN_C("%s%s",
		REC->count ? "a\t"
			     "\"b\""
			   : "",
		REC->count > 1 ? REC->name : "none");
	AS_IN_C("%ld", ({
			typeof(REC->wide) a = REC->negative;
			__auto_type b = 3;
			a < b ? a : b;
		}));
}

TEST(the_format_may_have_bare_quotes)
{
	assert_string_equal(print("\"say \"%s\", \"%d\"\", REC->name, 1"), "say \"name\", \"1\"");
	assert_string_equal(print("\"nothing\", "), "nothing");
}

TEST(the_kernels_helpers)
{
	PRINTS("/tmp 5 abc", "%s %d %s", __get_str(path), __get_dynamic_array_len(path),
	       __get_rel_str(near));
	PRINTS("\"/tmp\" (fault)", "%s %s", __get_quoted(path), __get_quoted(absent));
	PRINTS("AC|X|0x1000", "%s",
	       __print_flags(REC->bits, "|", { 5, "AC" }, { 1, "A" }, { 2, "B" }, { 3 << 8, "X" }));
	PRINTS("-7 -7", "%d %d", REC->common_pid, REC->ent.pid);
	PRINTS("[]", "[%s]", __print_flags(0, "|", { 0, "NONE" }));
	PRINTS("fast 0xfffffffffffffff9", "%s %s",
	       __print_symbolic(REC->mode, { MODE_OFF, "off" }, { MODE_FAST, "fast" }),
	       __print_symbolic(REC->negative, { 1, "one" }, { 0, ((void *)0) }, { -7, "beyond" }));
	PRINTS("20 01 0d 2001 {0x50,0x1234}", "%s %s %s", __print_hex(REC->bytes, 3),
	       __print_hex_str(REC->bytes, 2), __print_array(REC->ports, 2, sizeof(port_t)));
	PRINTS("00,706d742f", "%s", __get_bitmask(path));
}

TEST(a_big_endian_record_has_its_own_numbers_bitmaps_and_host_order)
{
	is_big_endian = true;
	PRINTS("20481 {0x5000,0x3412}", "%u %s", REC->ports[0] + 1,
	       __print_array(REC->ports, 2, 2));
	PRINTS("20010db8,00000000 35-37,39-40,42-43,48,61 32.1.13.184", "%64pb %64pbl %pI4h",
	       REC->bytes, REC->bytes, REC->bytes);
	is_big_endian = false;
}

TEST(the_kinds_of_pointer)
{
	PRINTS("32.1.13.184 184.013.001.032", "%pI4 %pi4l", REC->bytes, REC->bytes);
	PRINTS("2001:db8::a:1 2001:0db8:0000:0000:0000:0000:000a:0001", "%pI6c %pI6", REC->bytes,
	       REC->bytes);
	PRINTS("20:01:0d:b8:00:00 0000b80d0120", "%pM %pmR", REC->bytes, REC->bytes);
	PRINTS("20010db8-0000-0000-0000-0000000a0001 B80D0120-0000-0000-0000-0000000A0001",
	       "%pU %pUL", REC->bytes, REC->bytes);
	PRINTS("20:01:0d 1305 0,2,8-9,12", "%*phC %16pb %*pbl", 3, REC->bytes, &REC->bits, 64,
	       &REC->bits);
	PRINTS("-ENOENT 0x0000000000001305", "%pe %pa", (void *)-2L, &REC->bits);

	struct record before = record;

	memcpy(record.bytes, (uint8_t[28]){ 2, 0, 0, 80, 192, 0, 2, 1 }, 28);
	PRINTS("192.0.2.1:80", "%pISpc", REC->bytes);
	memcpy(record.bytes, (uint8_t[28]){ 10, 0, 1, 0, [18] = 0xff, 0xff, 192, 0, 2, 1 }, 28);
	PRINTS("[::ffff:192.0.2.1]:256", "%pISpc", REC->bytes);
	record = before;
}

TEST(what_we_cannot_know_gives_no_text)
{
	FAILS("calls decode", "%s", decode(REC->count, 1));
	FAILS("value of ELSEWHERE", "%s",
	      __print_symbolic(REC->mode, { ELSEWHERE, "a" }, { 6, "b" }));
	FAILS("only the kernel", "%pd", REC->pointer);
	FAILS("may have changed", "%s", REC->pointer);
	FAILS("outside the record", "%d", REC->pointer->low);
	FAILS("outside the record", "%d", REC->bytes[REC->count]);
	FAILS("outside the record", "%s", __print_hex(REC->bytes, 4000));
	FAILS("where the record was", "%lx", (long)REC->name);
	FAILS("by zero", "%d", 1 / (REC->tiny + 3));
	FAILS("expected a field", "%d", REC->nothing);
	FAILS("expected ,", "%d %d", 1);
	FAILS("expected the end", "%d", 1, 2);
	PRINTS("unless it matters", "%s", REC->count ? "unless it matters" : decode(REC->count));
}

TEST(a_format_cannot_take_for_ever)
{
	const char *doubling = "\"%d\", ({ int a = REC->count;";
	char deep[4096] = "\"%d\", ";

	for (int i = 0; i < 64; i++)
		doubling = kti_arena_format(&arena, "%s int a = a + a;", doubling);
	assert_contains(print(kti_arena_format(&arena, "%s a; })", doubling)), "too long");
	memset(deep + strlen(deep), '(', 4000);
	assert_contains(print(deep), "it nests over 200 levels");
}

TEST(a_format_cut_anywhere_fails)
{
	const char *whole =
		"\"%s\", (({ int a = sizeof(long); a; }) ? __print_flags(REC->ports[0], \"|\", { 16, \"a\" }) : __get_str(path))";

	assert_string_equal(print(whole), "a|0x40");
	for (size_t len = 0; len < strlen(whole); len++)
		assert_contains(print(kti_arena_text(&arena, whole, len)), "failed: ");
}

TEST(trace_printk_aligns_each_argument_to_at_most_four_bytes)
{
	static const uint8_t packed[] = { 'k', 0,   0xfe, 0xff, 1, 0, 0, 0, 1, 0, 0, 0, 'a', 0,
					  '1', '.', '2',  0,    0, 0, 3, 0, 0, 0, 9, 0, 0,   0 };

	for (size_t len = 0; len <= sizeof(packed); len++) {
		start();
		kti_printer_unpack(&printer, "%c %hd %lx %2s %pI4 %*d%%",
				   (struct kti_cursor){ .at = packed, .left = len });
		assert_contains(outcome(), len == sizeof(packed) ? "k -2 100000001  a 1.2   9%"
								 : "fewer arguments");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(conversions_are_those_of_c),
		cmocka_unit_test(but_not_all),
		cmocka_unit_test(integers_follow_the_rules_of_c),
		cmocka_unit_test(pointers_members_and_blocks),
		cmocka_unit_test(the_format_may_have_bare_quotes),
		cmocka_unit_test(the_kernels_helpers),
		cmocka_unit_test(a_big_endian_record_has_its_own_numbers_bitmaps_and_host_order),
		cmocka_unit_test(the_kinds_of_pointer),
		cmocka_unit_test(what_we_cannot_know_gives_no_text),
		cmocka_unit_test(a_format_cannot_take_for_ever),
		cmocka_unit_test(a_format_cut_anywhere_fails),
		cmocka_unit_test(trace_printk_aligns_each_argument_to_at_most_four_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
