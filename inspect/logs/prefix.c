#include "inspect/logs/prefix.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/text.h"

#define NS_PER_SECOND 1000000000
#define MAX_SECONDS 4000000000U
#define MAX_PREFIX 200
#define MAX_PREFIXES 32
#define LIKE_LEN 10
#define MAX_MONTH 12
#define SECONDS_PER_DAY 86400

static void add_writer(struct kti_text_line *line, const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		line->writer = line->writer * 131 + (uint8_t)text[i];
}

/* Linux's "[ 12.345678]", or NetBSD's with another digit. */
static const char *take_uptime(const char *text, struct kti_text_line *line)
{
	struct kti_match match;

	if (!kti_match(text, "[ %d.%d]", &match) || match.number[0] > MAX_SECONDS)
		return NULL;

	size_t digits = (size_t)(match.rest - strchr(text, '.')) - 2;

	if (digits != 6 && digits != 7)
		return NULL;
	line->time_ns = (int64_t)(match.number[0] * NS_PER_SECOND +
				  match.number[1] * (digits == 6 ? 1000 : 100));
	line->is_kernels = true;
	return match.rest;
}

static const char *take_caller(const char *text, struct kti_text_line *line)
{
	struct kti_match match;

	if (!kti_match_any(text, (const char *[]){ "[ T%d]", "[ C%d]", NULL }, &match))
		return NULL;
	add_writer(line, text, (size_t)(match.rest - text));
	return match.rest;
}

/* "LEVEL,SEQUENCE,MICROSECONDS,FLAGS;", of /dev/kmsg and netconsole. */
static const char *take_kmsg(const char *text, struct kti_text_line *line)
{
	struct kti_match match, caller;

	if (!kti_match(text, "%d,%d,%d,%s;", &match) || match.number[2] > INT64_MAX / 1000)
		return NULL;
	if (kti_match(match.word->at, "%s,caller=%n", &caller) && caller.rest < match.rest)
		add_writer(line, caller.word[1].at, caller.word[1].len);
	line->time_ns = (int64_t)match.number[2] * 1000;
	line->is_doubtful = match.number[0] > 7;
	line->is_kernels = !line->is_doubtful;
	return match.rest;
}

static unsigned seconds_of(const uint64_t hours_minutes_seconds[3])
{
	return (unsigned)(hours_minutes_seconds[0] * 3600 + hours_minutes_seconds[1] * 60 +
			  hours_minutes_seconds[2]);
}

/* Read the date that lies between `text` and a time of day. Only whether two lines are moments or
 * days apart matters, so every month has 31 days and the year is left out. */
static void take_date(const char *text, const char *time, struct kti_text_line *line)
{
	static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
	uint64_t month = 0, day = 0;
	struct kti_match match;

	if (!kti_match(time, "%d:%d:%d", &match))
		return;

	unsigned clock = seconds_of(match.number);

	for (const char *at = text; at < time; at++) {
		if (isdigit((unsigned char)*at) && kti_match(at, "%d", &match)) {
			month = day ? day : month;
			day = match.number[0] % 32;
			at = match.rest - 1;
		} else if (isupper((unsigned char)*at) && time - at > 3) {
			const char *name = memmem(months, strlen(months), at, 3);

			month = name ? (uint64_t)(name - months) / 3 + 1 : month;
		}
	}
	line->date = day ? (int64_t)((month * 31 + day) * SECONDS_PER_DAY + clock) : 0;
}

static const char *take_clock(const char *text, struct kti_text_line *line)
{
	static const char *const clocks[] = {
		"%d-%d-%dT%d:%d:%d", "%d-%d-%d %d:%d:%d", "%d-%d %d:%d:%d", "%d:%d:%d", NULL,
	};
	struct kti_match match;
	/* The month may be in any language, as in "janv." or "12月". */
	size_t len = strcspn(text, " :");
	bool has_month = len >= 3 && len <= MAX_MONTH && text[len] == ' ' &&
			 (len == 3 || text[len - 1] == '.' || kti_printable_len(text, len) < len) &&
			 kti_match(text + len, " %d %d:%d:%d", &match);

	if (!has_month && !kti_match_any(text, clocks, &match))
		return NULL;

	const char *hours = strchr(text, ':');

	while (hours > text && isdigit((unsigned char)hours[-1]))
		hours--;
	if (kti_match(hours, "%d:%d:%d", &match))
		line->clock = seconds_of(match.number);
	take_date(text, hours, line);
	text = match.rest + strspn(match.rest, "0123456789.,:+-Z");
	return *text == ' ' || !*text ? text : NULL;
}

/* NetBSD and OpenBSD begin this line of their own as syslog would. */
static bool is_bsd_trap(const char *text)
{
	struct kti_match match;

	return kti_match(text, "kernel: %s trap, code=", &match) &&
	       !memchr(match.word->at, ':', match.word->len);
}

/* What syslog and the journal put after the time: "HOST kernel: ", or a process's name and pid. */
static const char *take_tag(const char *text, struct kti_text_line *line)
{
	static const char *const kernels[] = { "kernel:", "kernel[0]:", "/bsd:", "/netbsd:", NULL };
	const char *host = kti_skip_spaces(text), *tag = host;
	struct kti_match match;

	/* BusyBox has a facility as well as a host, and Android numbers and a level. */
	for (int words = 0; words < 4 && *tag && !is_bsd_trap(tag); words++) {
		size_t len = strcspn(tag, " ");

		if (kti_word_in((struct kti_word){ tag, len }, kernels)) {
			if (words == 1)
				add_writer(line, host, (size_t)(tag - host));
			if (words == 1 ||
			    (words == 2 && strstr(host, " kern.") == strchr(host, ' ')))
				line->host = (struct kti_word){ host, strcspn(host, " ") };
			line->is_kernels = true;
			return tag + len;
		}
		if (words == 1 && kti_match(tag, "%s[%d]:", &match) && match.rest == tag + len) {
			line->is_doubtful = true;
			return match.rest;
		}
		if (tag[len - 1] == ':')
			break;
		tag = kti_skip_spaces(tag + len);
	}
	return NULL;
}

/* A date or a time in brackets, as from dmesg -T or a terminal's log. */
static const char *take_bracketed_time(const char *text, struct kti_text_line *line)
{
	const char *end = *text == '[' ? strchr(text, ']') : NULL;
	struct kti_match match;

	if (!end || end - text > MAX_PREFIX)
		return NULL;
	if (kti_match_any(text, (const char *[]){ "[ %d.%d", "[ +%d.%d]", "[< %d.%d>]", NULL },
			  &match))
		return end + 1;

	const char *hours = kti_match_within(text, ":%d", &match);

	if (!hours || hours >= end || !isdigit((unsigned char)hours[-1]))
		return NULL;
	while (isdigit((unsigned char)hours[-1]))
		hours--;
	take_date(text, hours, line);
	return end + 1;
}

static const char *take_one(const char *text, struct kti_text_line *line)
{
	static const char *const marks[] = { "<%d>", ">", "kern :%n :", "kernel:[", NULL };
	struct kti_match match;
	const char *rest;

	if (*text == '[')
		return (rest = take_uptime(text, line)) || (rest = take_caller(text, line))
			       ? rest
			       : take_bracketed_time(text, line);
	if (kti_match_any(text, marks, &match))
		return match.rest - (match.rest[-1] == '[');
	if ((rest = take_kmsg(text, line)))
		return rest;
	if ((rest = take_clock(text, line))) {
		line->has_clock = true;
		return (text = take_tag(rest, line)) ? text : rest;
	}
	return is_bsd_trap(text) ? NULL : kti_after(text, "kernel: ");
}

/* Whatever comes before the kernel's own time stamp is a prefix. */
static const char *find_uptime(const char *text, struct kti_text_line *line)
{
	for (const char *at = text; (at = strchr(at, '[')); at++)
		if (take_uptime(at, line))
			return at;
	return NULL;
}

struct kti_word kti_prefix_strip(const char *text, struct kti_text_line *line)
{
	struct kti_word unknown = { text, 0 };
	const char *rest = text;

	line->time_ns = KTI_UNKNOWN;
	for (int count = 0; rest && count < MAX_PREFIXES; count++) {
		text = rest + (*rest == ' ' && rest > text);
		rest = take_one(kti_skip_spaces(text), line);
		/* journalctl can show the kernel's time stamp in place of its own. */
		if (!rest && line->time_ns >= 0 && strstr(text, " kernel: "))
			rest = take_tag(text, line);
		if (!rest && line->time_ns < 0 && (rest = find_uptime(text, line)))
			unknown = (struct kti_word){ text, (size_t)(rest - text) };
	}
	line->is_doubtful &= !line->is_kernels;
	line->text = line->tagged = text;
	return unknown;
}

/* Whether two lines begin alike, but for their numbers. */
static bool begin_alike(const char *a, const char *b)
{
	for (size_t i = 0; i < LIKE_LEN; i++)
		if (!a[i] || (a[i] != b[i] &&
			      !(isdigit((unsigned char)a[i]) && isdigit((unsigned char)b[i]))))
			return false;
	return true;
}

bool kti_prefix_is_stamp(const char *text, const char *last)
{
	struct kti_text_line line = { 0 };
	struct kti_match match;

	if (last && begin_alike(text, last))
		return true;
	/* A time stamp within a line of another shape means that the rest of a wrapped line has run
	 * into the next line. */
	if (kti_prefix_strip(text, &line).len)
		return !last;
	/* A date or a time alone may be the rest of a release. */
	return line.text != text && (line.is_kernels || line.is_doubtful ||
				     (!isalnum((unsigned char)*text) && *line.text) ||
				     (!last && !kti_match(text, "%d:%d:%d", &match)));
}

const char *kti_prefix_next_line(const char *text)
{
	struct kti_text_line line;
	const char *bracket = strchr(text, '[');
	const char *first = bracket && strchr(bracket + 1, '[') ? find_uptime(text, &line) : NULL;
	const char *rest = first ? take_uptime(first, &line) : NULL;

	for (const char *next; rest && (next = find_uptime(rest, &line));
	     rest = take_uptime(next, &line))
		if (next > kti_skip_spaces(rest) &&
		    !kti_after(next - strlen("kernel: "), "kernel: "))
			return next;
	return NULL;
}

void kti_prefix_learn(struct kti_prefix *prefix, const char *text, size_t len)
{
	while (len && text[len - 1] == ' ')
		len--;
	*(char *)mempcpy(prefix->example, text, len < sizeof(prefix->example) ? len : 0) = '\0';
}

static size_t word_len(const char *text, bool *has_digit)
{
	size_t len = 0;

	for (*has_digit = false; kti_is_name_char(text[len]); len++)
		*has_digit |= isdigit((unsigned char)text[len]) != 0;
	return len;
}

/* Numbers may differ, as may padding and whatever is in brackets. */
const char *kti_prefix_skip(const struct kti_prefix *prefix, const char *text)
{
	const char *at = text;

	if (!*prefix->example)
		return text;
	for (const char *like = prefix->example; *(like = kti_skip_spaces(like));) {
		bool is_number, is_number_too;

		/* The example may end in a tag of its own line, such as "rcu:". */
		if (like > prefix->example && like[-1] == ' ' && !strchr(like, ' ') &&
		    like[strlen(like) - 1] == ':')
			text = at + (*at == ' ');

		size_t len = word_len(like, &is_number);
		size_t other_len = word_len(at = kti_skip_spaces(at), &is_number_too);

		if (*like == '[' && *at == '[' && at[1] != '<' && strchr(like, ']') &&
		    strchr(at, ']')) {
			len = strcspn(like, "]") + 1;
			other_len = strcspn(at, "]") + 1;
		} else if (!is_number || !is_number_too) {
			len = KTI_MAX(len, 1);
			if (KTI_MAX(other_len, 1) != len || strncmp(like, at, len) != 0)
				return text;
			other_len = len;
		}
		like += len;
		at += other_len;
	}
	return at + (*at == ' ');
}
