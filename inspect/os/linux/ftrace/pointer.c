/* The kinds of %p. A dump has real pointers, so none is hashed. */
#include <ctype.h>

#include "inspect/os/linux/ftrace/printf.h"

#define MAX_HEX_BYTES 64
#define MAX_ERRNO 4095
#define MAX_TEXT 1024
#define LONG_SIZE 8
#define FAMILY_IP4 2
#define FAMILY_IP6 10

void kti_put_hex(struct kti_buffer *out, const uint8_t *bytes, size_t len, char separator)
{
	for (size_t i = 0; i < len; i++) {
		if (i && separator)
			kti_buffer_char(out, separator);
		kti_buffer_number(out, bytes[i], 16, 2, '0');
	}
}

static void put_groups(struct kti_buffer *out, struct kti_cursor bitmap, size_t bits)
{
	for (size_t len; bits; bits -= len) {
		uint64_t group = 0;

		len = (bits - 1) % 32 + 1;
		for (size_t i = 1; i <= len; i++)
			group = group << 1 | kti_bitmap_has(bitmap, LONG_SIZE, bits - i);
		kti_buffer_number(out, group, 16, (int)(len + 3) / 4, '0');
		if (bits > len)
			kti_buffer_char(out, ',');
	}
}

static void put_ranges(struct kti_buffer *out, struct kti_cursor bitmap, size_t bits)
{
	const char *separator = "";

	for (size_t first = 0, end; first < bits; first = end + 1) {
		for (end = first; end < bits && kti_bitmap_has(bitmap, LONG_SIZE, end);)
			end++;
		if (end == first)
			continue;
		kti_buffer_text(out, separator);
		kti_buffer_number(out, first, 10, 0, 0);
		if (end - 1 > first) {
			kti_buffer_char(out, '-');
			kti_buffer_number(out, end - 1, 10, 0, 0);
		}
		separator = ",";
	}
}

void kti_put_bitmap(struct kti_printer *printer, struct kti_buffer *out,
		    struct kti_format_value pointer, size_t bits, bool as_list)
{
	struct kti_cursor bitmap = printer->record;

	/* The low bits of a big-endian word are at its end. */
	bitmap.left = kti_bitmap_size(bits, bitmap.big_endian ? LONG_SIZE : 1);
	if ((bitmap.at = kti_printer_bytes(printer, pointer, bitmap.left)))
		(as_list ? put_ranges : put_groups)(out, bitmap, bits);
}

static void put_ip4(struct kti_buffer *out, const uint8_t *bytes, const char *kind)
{
	bool is_reversed = strchr(kind, 'l');

	for (size_t i = 0; i < 4; i++) {
		kti_buffer_fill(out, '.', i > 0);
		kti_buffer_number(out, bytes[is_reversed ? 3 - i : i], 10, *kind == 'i' ? 3 : 0,
				  '0');
	}
}

/* The longest run of zeros becomes "::", and an IPv4 address within is shown as one. */
static void put_short_ip6(struct kti_buffer *out, const uint8_t *bytes)
{
	bool has_ip4 = !memcmp(bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) ||
		       (kti_decode(bytes + 8, 4, true) | 0x02000000) == 0x02005efe;
	size_t words = has_ip4 ? 6 : 8, gap = SIZE_MAX, gap_len = 1;
	bool needs_colon = false;

	for (size_t i = 0, run = 0; i < words; i++) {
		run = kti_decode(bytes + 2 * i, 2, true) ? 0 : run + 1;
		if (run > gap_len) {
			gap = i + 1 - run;
			gap_len = run;
		}
	}
	for (size_t i = 0; i < words; i += i == gap ? gap_len : 1) {
		kti_buffer_fill(out, ':', i == gap ? 2 : needs_colon);
		if ((needs_colon = i != gap))
			kti_buffer_number(out, kti_decode(bytes + 2 * i, 2, true), 16, 0, 0);
	}
	if (has_ip4) {
		kti_buffer_fill(out, ':', needs_colon);
		put_ip4(out, bytes + 12, "I4");
	}
}

static void put_ip6(struct kti_buffer *out, const uint8_t *bytes, const char *kind)
{
	if (*kind == 'I' && strchr(kind, 'c')) {
		put_short_ip6(out, bytes);
		return;
	}
	for (size_t i = 0; i < 16; i += 2) {
		kti_buffer_fill(out, ':', i && *kind == 'I');
		kti_put_hex(out, bytes + i, 2, '\0');
	}
}

static void put_part(struct kti_buffer *out, bool is_wanted, char mark, uint64_t number)
{
	if (is_wanted) {
		kti_buffer_char(out, mark);
		kti_buffer_number(out, number, 10, 0, 0);
	}
}

static void put_socket(struct kti_printer *printer, struct kti_buffer *out, const char *kind,
		       struct kti_format_value pointer)
{
	const uint8_t *bytes = kti_printer_bytes(printer, pointer, 2);
	uint64_t family = bytes ? kti_printer_number(printer, bytes, 2) : 0;
	bool is_ip6 = family == FAMILY_IP6, has_brackets = is_ip6 && strpbrk(kind, "pfs");

	if (family != FAMILY_IP4 && !is_ip6) {
		kti_buffer_text(out, "(einval)");
		return;
	}
	if (!kti_printer_bytes(printer, pointer, is_ip6 ? 28 : 8))
		return;
	kti_buffer_fill(out, '[', has_brackets);
	(is_ip6 ? put_ip6 : put_ip4)(out, bytes + (is_ip6 ? 8 : 4), kind);
	kti_buffer_fill(out, ']', has_brackets);
	put_part(out, strchr(kind, 'p'), ':', kti_decode(bytes + 2, 2, true));
	if (is_ip6) {
		put_part(out, strchr(kind, 'f'), '/', kti_decode(bytes + 4, 4, true) & 0xfffffff);
		put_part(out, strchr(kind, 's'), '%', kti_printer_number(printer, bytes + 24, 4));
	}
}

static void put_mac(struct kti_buffer *out, const uint8_t *bytes, const char *kind)
{
	for (size_t i = 0; i < 6; i++) {
		kti_buffer_fill(out, kind[1] == 'F' ? '-' : ':', i && *kind == 'M');
		kti_put_hex(out, &bytes[kind[1] == 'R' ? 5 - i : i], 1, '\0');
	}
}

static void put_uuid(struct kti_buffer *out, const uint8_t *bytes, const char *kind)
{
	static const uint8_t lengths[] = { 4, 2, 2, 2, 6 };
	char *first = out->at;

	for (size_t i = 0; i < KTI_COUNT(lengths); bytes += lengths[i++]) {
		kti_buffer_fill(out, '-', i > 0);
		kti_buffer_number(out,
				  kti_decode(bytes, lengths[i], i > 2 || tolower(kind[1]) != 'l'),
				  16, 2 * lengths[i], '0');
	}
	for (; (kind[1] == 'B' || kind[1] == 'L') && first < out->at; first++)
		*first = (char)toupper(*first);
}

static void put_physical(struct kti_printer *printer, struct kti_buffer *out,
			 struct kti_format_value pointer)
{
	const uint8_t *bytes = kti_printer_bytes(printer, pointer, LONG_SIZE);

	kti_buffer_text(out, "0x");
	kti_buffer_number(out, bytes ? kti_printer_number(printer, bytes, LONG_SIZE) : 0, 16, 16,
			  '0');
}

/* The kinds of %p that show a fixed number of bytes. False for any other. */
static bool put_fixed(struct kti_printer *printer, struct kti_buffer *out, const char *kind,
		      struct kti_format_value pointer)
{
	static const struct {
		const char *kind;
		size_t size;
		void (*put)(struct kti_buffer *out, const uint8_t *bytes, const char *kind);
	} kinds[] = {
		{ "I4", 4, put_ip4 },  { "i4", 4, put_ip4 }, { "I6", 16, put_ip6 },
		{ "i6", 16, put_ip6 }, { "M", 6, put_mac },  { "m", 6, put_mac },
		{ "U", 16, put_uuid },
	};

	for (size_t i = 0; i < KTI_COUNT(kinds); i++) {
		if (strncmp(kind, kinds[i].kind, strlen(kinds[i].kind)) != 0)
			continue;

		const uint8_t *bytes = kti_printer_bytes(printer, pointer, kinds[i].size);

		if (bytes)
			kinds[i].put(out, bytes, kind);
		return true;
	}
	return false;
}

/* %ph and %pb, whose width is a length. */
static void put_counted(struct kti_printer *printer, const struct kti_conversion *conversion,
			struct kti_format_value pointer)
{
	const char *kind = conversion->kind;
	size_t count = conversion->spec.width < 0 ? *kind == 'h' : (size_t)conversion->spec.width;

	if (*kind == 'b') {
		kti_put_bitmap(printer, &printer->out, pointer, count, kind[1] == 'l');
		return;
	}

	size_t len = KTI_MIN(count, MAX_HEX_BYTES);
	const uint8_t *bytes = kti_printer_bytes(printer, pointer, len);

	if (bytes)
		kti_put_hex(&printer->out, bytes, len,
			    *(kind[1] == 'C'   ? ":"
			      : kind[1] == 'D' ? "-"
			      : kind[1] == 'N' ? ""
					       : " "));
}

static void put_address(struct kti_buffer *out, struct kt_spec spec, uint64_t address)
{
	spec.conversion = 'x';
	if (spec.width < 0)
		kti_buffer_number(out, address, 16, 2 * (int)spec.size, '0');
	else
		kti_printf_integer(out, &spec, address, KTI_AS_LINUX);
}

/* The kernel's own errors have no names in the C library, and stay numbers. */
static void put_error(struct kti_buffer *out, uint64_t number)
{
	const char *name = strerrorname_np((int)number);

	kti_buffer_char(out, '-');
	if (name)
		kti_buffer_text(out, name);
	else
		kti_buffer_number(out, number, 10, 0, 0);
}

void kti_printer_pointer(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_format_value pointer)
{
	char text[MAX_TEXT], kind[sizeof(conversion->kind)];
	struct kti_buffer out = KTI_BUFFER(text);

	memcpy(kind, conversion->kind, sizeof(kind));
	/* An IP address in host order is in big-endian order or in little. */
	if (tolower(*kind) == 'i' && strchr(kind, 'h'))
		*strchr(kind, 'h') = printer->record.big_endian ? 'b' : 'l';
	if (*kind == 'e' && pointer.number >= (uint64_t)-MAX_ERRNO) {
		put_error(&out, -pointer.number);
	} else if (!pointer.start && (!*kind || strchr("xKe", *kind))) {
		put_address(&printer->out, conversion->spec, pointer.number);
		return;
	} else if (!pointer.start && strchr("SsFfB", *kind)) {
		kti_ksym_put(printer->symbols, &out, pointer.number, isupper(*kind), *kind == 'B');
	} else if (*kind == 'h' || *kind == 'b') {
		put_counted(printer, conversion, pointer);
		return;
	} else if (*kind == 'a') {
		put_physical(printer, &out, pointer);
	} else if (tolower(*kind) == 'i' && kind[1] == 'S') {
		put_socket(printer, &out, kind, pointer);
	} else if (!put_fixed(printer, &out, kind, pointer)) {
		kti_printer_fail(printer,
				 "its format has a kind of %p that only the kernel can show");
	}
	kti_printf_text(&printer->out, &conversion->spec, text, kti_buffer_len(&out));
}
