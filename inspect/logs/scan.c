#include "inspect/logs/scan.h"

#include <kt/abi/armour.h>
#include <kt/abi/core.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/io/lines.h"
#include "inspect/logs/dialects/linux/oops.h"
#include "inspect/logs/order.h"
#include "inspect/logs/prefix.h"
#include "inspect/logs/window.h"

#define FILTER_BITS 14
#define MAX_SIGNS 512
#define MAX_ARMOUR ((size_t)16 << 20)
#define MAX_CORE_ARMOUR ((size_t)256 << 20) /* six hours of a serial line */
#define WRAPPED_LINES 4                     /* into which a line of armour may have been broken */
#define LEAST_ESCAPED_LINES 3
#define MAX_REPEATED 256
#define MAX_HOST 256

/* A dialect that claims a line hides it from later dialects, so the most specific come first. */
static const struct kti_log_dialect *const dialects[] = {
	&kti_xen_dialect,           &kti_illumos_dialect, &kti_zephyr_dialect, &kti_esp_dialect,
	&kti_savecore_dialect,      &kti_linux_dialect,   &kti_bsd_dialect,    &kti_apple_dialect,
	&kti_apple_failure_dialect, &kti_kt_dialect,      &kti_unread_dialect,
};

enum {
	DIALECTS = KTI_COUNT(dialects)
};

#define ARMOUR (3U << DIALECTS)
#define HINTS (1U << (DIALECTS - 1)) /* the last dialect's signs are everyday words */
#define RECORD (1U << DIALECTS)
#define CORE (2U << DIALECTS)

struct sign {
	const char *text;
	size_t len;
	unsigned owner; /* a bit for its dialect */
	uint16_t next;  /* with the same hash; signs are numbered from 1 */
};

struct scanner {
	struct kti_scan *scan;
	void *states[DIALECTS];
	unsigned open;                  /* a bit for each dialect that is amid a report */
	struct kti_prefix outer, inner; /* before and after where the kernel's time stamp goes */
	uint64_t writer;
	size_t places, number, armour_to_come;
	unsigned want_line_before, before_sign; /* bits for dialects */
	const struct kti_raw_line *line;        /* the line being offered */
	char host[MAX_HOST];                    /* from the journal's fields for that line */
	bool is_doubtful;                       /* the journal says that a process wrote it */
	struct kti_window *window;
	struct kti_order order;
	bool is_kept; /* the line is kept for a backward pass */
	bool has_core;
	struct kti_reading reading;

	/* A sign is a string that may mark a report. Most lines have none, which a hash of each
	 * three bytes shows quickly. */
	uint16_t filter[1 << FILTER_BITS];
	struct sign signs[MAX_SIGNS];
	uint16_t sign_count;

	char last[MAX_REPEATED];
	bool last_was_headline, is_doubled;
};

static size_t hash(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;
	uint32_t four = (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 |
			(uint32_t)bytes[3] << 24;

	return four * (0x9e3779U << 8) >> (32 - FILTER_BITS);
}

static void add_sign(struct scanner *scanner, const char *text, unsigned owner)
{
	uint16_t *first = &scanner->filter[hash(text)];

	scanner->signs[++scanner->sign_count] = (struct sign){ text, strlen(text), owner, *first };
	*first = scanner->sign_count;
}

static unsigned find_signs(const struct scanner *scanner, const char *text, size_t len)
{
	unsigned owners = 0;

	for (const char *end = text + len; text < end; text++)
		for (uint16_t i = scanner->filter[hash(text)]; i; i = scanner->signs[i].next)
			if (scanner->signs[i].len <= (size_t)(end - text) &&
			    !memcmp(text, scanner->signs[i].text, scanner->signs[i].len))
				owners |= scanner->signs[i].owner;
	return owners;
}

/* Two consoles in one capture give every line twice. Recursion repeats frames too, so only a
 * doubled headline turns the filter on. */
static bool is_echo(struct scanner *scanner, const char *text)
{
	bool is_same = !strncmp(text, scanner->last, MAX_REPEATED - 1);

	if (scanner->last_was_headline)
		scanner->is_doubled = is_same;
	scanner->last_was_headline = false;
	is_same &= scanner->is_doubled;
	*(char *)mempcpy(scanner->last, text, is_same ? 0 : strnlen(text, MAX_REPEATED - 1)) = '\0';
	return is_same;
}

/* Loggers store a carriage return as one of these escapes. */
static char *drop_shown_return(char *text)
{
	static const char *const forms[] = { "^M", "#015", "\\r" };
	size_t len = strlen(text);

	for (size_t i = 0; i < KTI_COUNT(forms); i++)
		if (len >= strlen(forms[i]) && !strcmp(text + len - strlen(forms[i]), forms[i]))
			text[len - strlen(forms[i])] = '\0';
	return text;
}

/* Give a line to the dialects that want it. A line of the file may hold several, and `is_last`
 * marks the last of them. */
static void offer(struct scanner *scanner, char *text, unsigned signs, bool is_last)
{
	struct kti_text_line line = { .number = scanner->number,
				      .line_in_file = scanner->line->number,
				      .is_unended = is_last && scanner->line->is_unended,
				      .may_be_wrapped = scanner->line->may_be_wrapped,
				      .host = { scanner->host, strlen(scanner->host) },
				      .is_doubtful = scanner->is_doubtful };
	unsigned wanted = signs | scanner->open | scanner->before_sign;

	if (!(wanted || scanner->is_kept) || is_echo(scanner, text))
		return;

	struct kti_word outer = kti_prefix_strip(kti_tidy_line(drop_shown_return(text)), &line);
	const char *whole =
		line.time_ns < 0 ? kti_prefix_skip(&scanner->outer, line.text) : line.text;

	/* The lines of a record after its first may have no prefix. */
	if (whole == text)
		line.writer = scanner->writer;
	scanner->writer = line.writer;
	line.text = kti_prefix_skip(&scanner->inner, whole);
	kti_order_weigh(&scanner->order, &line);
	for (size_t i = 0;
	     i < DIALECTS && *line.text && scanner->scan->book.claimed_line != line.number; i++) {
		if (!(wanted >> i & 1))
			continue;
		line.has_sign = signs >> i & 1;

		const char *start =
			dialects[i]->take(scanner->states[i], &line, &scanner->scan->book);

		if (start) {
			if (line.time_ns >= 0)
				kti_prefix_learn(&scanner->outer, outer.at, outer.len);
			kti_prefix_learn(&scanner->inner, whole, (size_t)(start - whole));
			scanner->last_was_headline = true;
		}
		scanner->open &= ~(1U << i);
		scanner->open |= (unsigned)dialects[i]->is_open(scanner->states[i]) << i;
	}
}

/* Decode a JSON string in place, as far as a newline or its closing quote. Returns what follows, or
 * NULL. A library would refuse a report that is cut short or quoted. */
static char *unescape_line(char *text, bool *is_closed)
{
	char *out = text;

	for (; *text && *text != '"' && (*text != '\\' || text[1] != 'n'); text++) {
		char digits[5] = "";
		struct kti_match match;

		if (*text != '\\' || !text[1]) {
			*out++ = *text;
		} else if (*++text == 'u' &&
			   kti_match(strncat(digits, text + 1, 4), "%x%$", &match)) {
			text += strlen(digits);
			*out++ = (char)(match.number[0] < ' ' || match.number[0] == 0xa0 ? ' '
					: match.number[0] < 0x7f ? match.number[0]
								 : '?');
		} else {
			*out++ = (char)(strchr("btfr", *text) ? ' ' : *text);
		}
	}
	*is_closed = *text == '"';
	text = *text ? text + 2 - *is_closed : NULL;
	*out = '\0';
	return text;
}

static bool has_escaped_lines(const char *text)
{
	for (int i = 0; i < LEAST_ESCAPED_LINES; i++, text += 2)
		if (!(text = strstr(text, "\\n")))
			return false;
	return true;
}

/* Apple's reports and some loggers hold a text in a string of JSON. */
static void offer_json(struct scanner *scanner, char *text)
{
	/* Which lines come before a sign is not known until they have been decoded. */
	scanner->before_sign = scanner->want_line_before;
	for (bool is_closed; text;) {
		char *line = text;

		text = unescape_line(line, &is_closed);
		offer(scanner, line, find_signs(scanner, line, strlen(line)) & ~ARMOUR, !text);
		scanner->number++;
	}
}

/* A mailer or a web page may have run lines together. */
static void offer_run(struct scanner *scanner, char *text, unsigned signs, bool is_last)
{
	for (const char *next; (next = kti_prefix_next_line(text)); scanner->number++) {
		char *end = text + (next - text);

		*end = '\0';
		offer(scanner, text, signs, false);
		*(text = end) = '[';
	}
	offer(scanner, text, signs, is_last);
}

/* dmesg shows the newlines within one record as escapes. */
static void offer_record(struct scanner *scanner, char *text, unsigned signs)
{
	for (char *end; (end = strstr(text, "\\x0a")); text = end + 4) {
		*end = '\0';
		offer_run(scanner, text, signs, false);
		scanner->number++;
	}
	offer_run(scanner, text, signs, true);
}

/* The text of a line that journalctl, Docker, LAVA or the like has wrapped in JSON, or NULL. */
static char *wrapped_message(char *text, bool *is_closed)
{
	static const char *const keys[] = { "\"MESSAGE\" : \"", "\"message\" : \"", "\"msg\" : \"",
					    "\"log\" : \"", "\"line\" : \"" };
	struct kti_match match;

	if (*text != '{' && !kti_after(text, "- {"))
		return NULL;
	for (size_t i = 0; i < KTI_COUNT(keys); i++) {
		if (kti_match_within(text, keys[i], &match)) {
			text += match.rest - text;
			unescape_line(text, is_closed);
			return text;
		}
	}
	return NULL;
}

/* Who wrote a line of `journalctl -o json`. The host is copied, as decoding overwrites the line. */
static void take_journal_fields(struct scanner *scanner, const char *text)
{
	struct kti_match match;

	*scanner->host = '\0';
	scanner->is_doubtful = *text == '{' &&
			       kti_match_within(text, "\"_TRANSPORT\" : \"%n\"", &match) &&
			       !kti_word_is(*match.word, "kernel");
	if (*text == '{' && kti_match_within(text, "\"_HOSTNAME\" : \"%s\"", &match))
		strncat(scanner->host, match.word->at, KTI_MIN(match.word->len, MAX_HOST - 1));
}

static void keep_armour(struct kti_scan *scan, const char *text, size_t len, size_t most)
{
	for (size_t i = 0; i <= len && scan->armour.count < most; i++)
		*KTI_PUSH(scan->book.arena, &scan->armour) = i < len ? (uint8_t)text[i] : '\n';
}

/* Offer a line of the file, once wrapping has been undone. */
static void offer_line(struct scanner *scanner, struct kti_raw_line *line, unsigned next_signs)
{
	unsigned signs = line->signs | line->hints;
	char *text = line->text, *message;
	bool is_closed;

	scanner->line = line;
	scanner->number++;
	scanner->before_sign = next_signs & scanner->want_line_before;
	if (!(signs | scanner->open | scanner->before_sign) && !scanner->is_kept)
		return;
	take_journal_fields(scanner, text);
	if (has_escaped_lines(text) || strstr(text, "anicString\""))
		offer_json(scanner, text);
	else if ((message = wrapped_message(text, &is_closed)))
		offer(scanner, message, signs & ~ARMOUR, !is_closed);
	else
		offer_record(scanner, text, signs & ~ARMOUR);
	if (signs & ARMOUR)
		scanner->scan->last_armour_line = scanner->number;
}

static void take_mended(struct kti_raw_line *line, unsigned next_signs, bool is_near, void *arg)
{
	struct scanner *scanner = arg;

	scanner->is_kept = is_near && kti_order_keep(&scanner->order, line);
	offer_line(scanner, line, next_signs);
}

static unsigned find_sure_signs(const char *text, size_t len, void *arg)
{
	return find_signs(arg, text, len) & ~HINTS;
}

static bool take_line(char *text, size_t len, size_t number, void *arg)
{
	struct scanner *scanner = arg;

	if (!(len = kti_plain_text(text, len)))
		return true;

	unsigned signs = find_signs(scanner, text, len);

	scanner->has_core |= signs & CORE;
	if (signs & ARMOUR)
		scanner->armour_to_come = WRAPPED_LINES;
	if (scanner->armour_to_come) {
		scanner->armour_to_come--;
		keep_armour(scanner->scan, text, len,
			    scanner->has_core ? MAX_CORE_ARMOUR : MAX_ARMOUR);
	}
	kti_window_add(scanner->window,
		       &(struct kti_raw_line){ text, len, number, ++scanner->places, signs & ~HINTS,
					       signs & HINTS,
					       .is_unended = scanner->reading.is_unended });
	return true;
}

static void begin_dialects(struct scanner *scanner)
{
	for (size_t i = 0; i < DIALECTS; i++)
		scanner->states[i] = kti_alloc(1, dialects[i]->size);
}

static void end_dialects(struct scanner *scanner)
{
	/* End them in reverse: savecore's dialect merges reports that the BSD dialect must first
	 * close. */
	for (size_t i = DIALECTS; i--;) {
		dialects[i]->end(scanner->states[i], &scanner->scan->book);
		free(scanner->states[i]);
	}
}

/* Forget what was found, and read the lines near signs from the last to the first. */
static void read_backwards(struct scanner *scanner)
{
	struct kti_order order = scanner->order;
	struct kti_logbook *book = &scanner->scan->book;

	*book = (struct kti_logbook){ .arena = book->arena };
	scanner->open = 0;
	scanner->last_was_headline = false;
	*scanner->last = '\0';
	scanner->outer = scanner->inner = (struct kti_prefix){ 0 };
	kti_order_reverse(&order);
	begin_dialects(scanner);
	KTI_EACH(line, &order.kept) {
		if (line > order.kept.items && line->place > line[-1].place)
			scanner->number += line->place - line[-1].place - 1;
		offer_line(scanner, line, line < KTI_LAST(&order.kept) ? line[1].signs : 0);
	}
	end_dialects(scanner);
}

/* Returns a message if the log could not be put in order, or else NULL. */
static const char *put_in_order(struct scanner *scanner)
{
	const struct kti_order *order = &scanner->order;
	bool is_mixed = kti_order_is_mixed(order), is_reversed = kti_order_is_reversed(order);

	if (is_reversed)
		read_backwards(scanner);
	if (is_mixed)
		return "some of the log is in reverse order, as from `journalctl -r`, and some is not";
	return is_reversed && order->is_full
		       ? "the log is in reverse order, and too long to turn round whole; use `tac`"
		       : NULL;
}

struct kti_error *kti_scan(const struct kti_file *file, struct kti_scan *scan)
{
	static const struct kti_window_ops window_ops = { find_sure_signs, take_mended };
	struct scanner *scanner = kti_alloc(1, sizeof(*scanner));

	scanner->scan = scan;
	scanner->window = kti_window_new(&window_ops, scanner);
	add_sign(scanner, KT_ARMOUR_MARK, RECORD);
	add_sign(scanner, KT_CORE_MARK, CORE);
	for (size_t i = 0; i < DIALECTS; i++) {
		scanner->want_line_before |= (unsigned)dialects[i]->wants_line_before << i;
		for (const char *const *sign = dialects[i]->signs; *sign; sign++)
			add_sign(scanner, *sign, 1U << i);
	}
	begin_dialects(scanner);

	struct kti_error *err = kti_read_lines(file, take_line, scanner, &scanner->reading);

	scan->is_text = scanner->reading.is_text;
	kti_window_close(scanner->window);
	end_dialects(scanner);

	const char *disorder = put_in_order(scanner);

	kti_arena_free(&scanner->order.arena);
	free(scanner);
	return err || !disorder ? err : kti_error(KTI_ETRUNCATED, "%s", disorder);
}
