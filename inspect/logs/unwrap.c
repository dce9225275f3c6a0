/* A wrapped line shows in two ways: its next word would not have fitted in the width that the lines
 * around it keep to, and its rest lacks the time stamp or tag that they have. Where lines have no
 * stamps, their words must tell. */
#include "inspect/logs/unwrap.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/prefix.h"
#include "inspect/logs/seam.h"

#define LINES_AFTER_SIGN 40
#define ROOM_TO_END 32 /* spare lines, to finish a stretch's last wrapped line */
#define USUAL_LEAST_WIDTH 56
#define USUAL_MOST_WIDTH 100
#define MOST_WIDTH 250
#define TERMINAL_WIDTH 80
#define SOFT_BREAK_COLUMN 76
#define LEAST_TERMINAL_WIDTH 70
#define PREFIX_LEN 7
#define SLACK 3          /* some formatters even out their lines */
#define RECORD_INDENT 12 /* dmesg and journalctl indent a record's later lines past the stamp */
#define MOST_PIECES 6    /* of one wrapped line, unless it is a list */
#define LEAST_PROSE_WORDS 2
#define MOST_RAGGED 24 /* columns by which a wrapped line may fall short */
#define ENOUGH 3       /* breaks at one width that prove a wrap */

/* The wrap width of a stretch's lines. Those with and without time stamps are measured apart. */
struct margin {
	size_t width;
	unsigned breaks, misfits; /* lines that fit a wrap at that width, and that do not */
	unsigned at_edge;         /* breaks at the very width */
	unsigned within_words;    /* those at the edge that seem to split a word */
	bool is_wrapped;
	bool splits_words; /* as a terminal does */
};

struct stretch {
	struct kti_raw_line *lines;
	size_t count;
	bool is_stamped[KTI_MAX_STRETCH];
	struct margin stamped, bare;
};

static size_t quote_len(const char *text)
{
	size_t len = strspn(text, "> ");

	while (len && text[len - 1] == ' ')
		len--;
	return len + (len && text[len] == ' ');
}

static const char *content(const char *text)
{
	return text + strspn(text, "> \t");
}

static size_t indent(const char *text)
{
	return (size_t)(content(text) - text) - quote_len(text);
}

/* Whether two lines share a prefix of unknown shape, or JSON's first key. Lines of addresses begin
 * alike too, but only an echo begins identically. */
static bool have_same_prefix(const char *a, const char *b)
{
	return !strncmp(content(a), content(b), PREFIX_LEN) &&
	       (strspn(content(b), "0123456789abcdefx") < PREFIX_LEN || !strcmp(a, b));
}

/* Whether the line has a follower that could be its rest. */
static bool has_follower(const struct stretch *stretch, size_t i)
{
	const struct kti_raw_line *line = &stretch->lines[i];

	return i + 1 < stretch->count && !stretch->is_stamped[i + 1] && line->len <= MOST_WIDTH &&
	       line[1].number - line->number <= 1 && *content(line[1].text) &&
	       !have_same_prefix(line->text, line[1].text);
}

static size_t len_with_next_word(size_t len, const struct kti_raw_line *next)
{
	return len + 1 + strcspn(content(next->text), " ");
}

static bool overflows(size_t len, const struct kti_raw_line *next, const struct margin *margin)
{
	return len_with_next_word(len, next) + SLACK > margin->width;
}

static bool has_stamp_soon(const struct stretch *stretch, size_t i)
{
	for (size_t next = i + 1; next < stretch->count && next <= i + MOST_PIECES; next++)
		if (stretch->is_stamped[next])
			return true;
	return false;
}

static enum kti_seam seam(const struct kti_raw_line *line, const struct kti_raw_line *next)
{
	char *end = line->text + line->len;

	while (end > line->text && end[-1] == ' ')
		end--;

	char saved = *end;

	*end = '\0';

	enum kti_seam found = kti_seam_between(line->text, content(next->text));

	*end = saved;
	return found;
}

static void find_stamps(struct stretch *stretch)
{
	const char *last = NULL;

	for (size_t i = 0; i < stretch->count; i++) {
		const struct kti_raw_line *line = &stretch->lines[i];
		const char *text = content(line->text);

		stretch->is_stamped[i] = kti_prefix_is_stamp(text, last);
		last = stretch->is_stamped[i] ? text : last;

		struct margin *margin = stretch->is_stamped[i] ? &stretch->stamped : &stretch->bare;

		/* A mailer leaves a long word whole. */
		if (line->len > margin->width && (stretch->is_stamped[i] || strchr(text, ' ')))
			margin->width = line->len;
	}
}

static bool splits_word(const struct kti_raw_line *line, const struct margin *margin)
{
	const char *rest = line[1].text + quote_len(line[1].text);

	return line->len == margin->width &&
	       (*rest == ' ' ||
		(seam(line, line + 1) == KTI_SEAM_UNKNOWN && !strchr("#([", *rest)));
}

static size_t widest_gap(const char *text)
{
	size_t widest = 0;

	for (size_t len; (text = strchr(text, ' ')); text += len) {
		len = strspn(text, " ");
		widest = KTI_MAX(widest, len);
	}
	return widest;
}

/* A mailer drops the blanks at which it breaks, and a table's row has many. */
static bool may_have_lost_padding(const struct kti_raw_line *line, const struct margin *margin)
{
	size_t gap = KTI_MAX(widest_gap(line->text), widest_gap(content(line[1].text)));

	return overflows(line->len + gap, line + 1, margin);
}

static void survey_stamped(struct stretch *stretch, size_t i)
{
	const struct kti_raw_line *line = &stretch->lines[i];
	struct margin *margin = &stretch->stamped;

	if (line->len < margin->width && indent(line[1].text) >= RECORD_INDENT)
		return;
	if (overflows(line->len, line + 1, margin)) {
		margin->breaks++;
		margin->at_edge += line->len + 1 >= margin->width;
		margin->within_words += splits_word(line, margin);
	} else if (!may_have_lost_padding(line, margin)) {
		margin->misfits += has_stamp_soon(stretch, i) &&
				   seam(line, line + 1) != KTI_SEAM_BROKEN &&
				   isalnum((unsigned char)*content(line[1].text));
	}
}

/* Nearly all that a kernel prints after a headline has a capital or a colon. */
static bool seems_rest(const struct kti_raw_line *line, const struct margin *margin)
{
	const char *rest = content(line[1].text);

	return line->signs && 2 * line->len > margin->width && margin->width >= USUAL_LEAST_WIDTH &&
	       margin->width <= TERMINAL_WIDTH && islower((unsigned char)*rest) &&
	       !strchr(rest, ':') && !strchr(".!", line->text[line->len - 1]);
}

static void survey_bare(struct stretch *stretch, size_t i)
{
	const struct kti_raw_line *line = &stretch->lines[i];
	struct margin *margin = &stretch->bare;

	/* Prose is wrapped, whether the log beside it is or not. */
	if (!overflows(line->len, line + 1, margin) ||
	    !(line->signs || kti_seam_between("", content(line->text)) >= KTI_SEAM_LABEL))
		return;

	enum kti_seam found = seam(line, line + 1);

	margin->at_edge += line->len == margin->width && found <= KTI_SEAM_BROKEN;
	margin->within_words += splits_word(line, margin);
	margin->breaks +=
		found == KTI_SEAM_BROKEN || (found == KTI_SEAM_UNKNOWN && seems_rest(line, margin));
	margin->misfits += found == KTI_SEAM_BROKEN && line->len + 1 < margin->width;
}

/* Someone may have joined a few lines by hand. If many have a rest, those show the width. */
static void narrow(struct stretch *stretch)
{
	size_t width = 0, count = 0;

	for (size_t i = 0; i < stretch->count; i++) {
		if (stretch->is_stamped[i] && has_follower(stretch, i) &&
		    has_stamp_soon(stretch, i)) {
			width = KTI_MAX(width, stretch->lines[i].len);
			count++;
		}
	}
	if (count >= ENOUGH && width >= USUAL_LEAST_WIDTH &&
	    width + MOST_RAGGED < stretch->stamped.width)
		stretch->stamped.width = width;
}

static void survey(struct stretch *stretch)
{
	struct margin *stamped = &stretch->stamped, *bare = &stretch->bare;

	find_stamps(stretch);
	narrow(stretch);
	for (size_t i = 0; i < stretch->count; i++)
		if (has_follower(stretch, i))
			(stretch->is_stamped[i] ? survey_stamped : survey_bare)(stretch, i);
	stamped->is_wrapped = stamped->breaks > stamped->misfits &&
			      (stamped->breaks >= ENOUGH || (stamped->width >= USUAL_LEAST_WIDTH &&
							     stamped->width <= USUAL_MOST_WIDTH));
	stamped->splits_words = stamped->is_wrapped && 4 * stamped->at_edge > 3 * stamped->breaks &&
				(stamped->width == TERMINAL_WIDTH ||
				 (stamped->within_words &&
				  (stamped->breaks > 1 || stamped->width > TERMINAL_WIDTH)));
	bare->is_wrapped = bare->breaks;
	bare->splits_words =
		bare->at_edge > 4 * bare->misfits &&
		(bare->width == TERMINAL_WIDTH ||
		 (bare->width >= LEAST_TERMINAL_WIDTH && bare->at_edge > 1 && bare->within_words));
}

/* Whether the text begins with a capital and has several words in lower case. */
static bool is_prose(const char *text)
{
	size_t words = 0;

	for (const char *at = text; (at = strchr(at, ' ')); at++)
		words += islower((unsigned char)at[1]) != 0;
	return isupper((unsigned char)*text) && words >= LEAST_PROSE_WORDS;
}

/* Whether the line that began at `first` goes on after `last`, its latest piece. */
static bool goes_on(struct stretch *stretch, size_t first, size_t last, size_t last_len)
{
	struct kti_raw_line *line = &stretch->lines[first], *next = &stretch->lines[last + 1];
	bool is_stamped = stretch->is_stamped[first];
	const struct margin *margin = is_stamped ? &stretch->stamped : &stretch->bare;
	bool is_full = overflows(last_len, next, margin);

	if (!is_full &&
	    (len_with_next_word(last_len, next) < USUAL_LEAST_WIDTH || last_len > USUAL_MOST_WIDTH))
		return false;

	enum kti_seam found = seam(line, next);

	if (margin->splits_words && last_len == margin->width)
		return is_stamped || found != KTI_SEAM_NEW;
	if (!is_stamped && indent(next->text) > indent(line->text))
		return false;
	if (found == KTI_SEAM_BROKEN)
		return true;
	/* A mailer drops the blanks at which it breaks, so a line may seem to have had room. */
	if (!margin->is_wrapped || !(is_full || (is_stamped && has_stamp_soon(stretch, last))))
		return false;
	/* Prose may follow the last line of a paste. */
	if (is_stamped)
		return indent(next->text) < RECORD_INDENT &&
		       (has_stamp_soon(stretch, last)
				? !kti_after(content(next->text), "..")
				: found != KTI_SEAM_NEW && !is_prose(content(next->text)));
	if (found == KTI_SEAM_NEW)
		return false;
	if (found == KTI_SEAM_UNKNOWN && line->text[line->len - 1] != ':' &&
	    !isupper((unsigned char)*content(next->text)) && *content(next->text) != '*')
		return true;
	line->may_be_wrapped = true;
	return false;
}

/* Drop the "=" of a quoted-printable soft break, in a paste that has lost its MIME headers. */
static bool take_soft_break(struct kti_raw_line *line, size_t last_len)
{
	size_t len = line->len;

	while (len && line->text[len - 1] == ' ')
		len--;
	if (last_len - (line->len - len) - quote_len(line->text) != SOFT_BREAK_COLUMN || len < 2 ||
	    line->text[len - 1] != '=' || line->text[len - 2] == '=')
		return false;
	line->len = len - 1;
	return true;
}

static void join(struct kti_raw_line *line, struct kti_raw_line *next, bool is_within_word)
{
	const char *rest = next->text;

	if (is_within_word) {
		rest += strncmp(rest, line->text, quote_len(line->text)) ? 0
									 : quote_len(line->text);
	} else {
		const char *end = line->text + line->len;

		rest = content(rest);
		/* Some mailers also break after a hyphen. */
		if (end[-1] != ' ' &&
		    !(line->len > 1 && end[-1] == '-' && kti_is_name_char(end[-2])))
			line->text[line->len++] = ' ';
	}

	size_t len = strlen(rest);

	memmove(line->text + line->len, rest, len + 1);
	line->len += len;
	line->is_unended = next->is_unended;
	line->is_joined = true;
	line->hints |= next->hints;
	next->len = 0;
}

/* How many lines the stretch has. A stamped log has no blank lines, so one ends it. */
static size_t measure(const struct kti_raw_line *lines, size_t count)
{
	size_t end = 1;

	for (size_t quiet = 0; end < count && quiet < LINES_AFTER_SIGN; end++) {
		if (lines[end].number - lines[end - 1].number > 1 &&
		    (kti_prefix_is_stamp(content(lines[end].text), NULL) ||
		     quote_len(lines[end].text) != quote_len(lines[end - 1].text)))
			break;
		quiet = lines[end].signs ? 0 : quiet + 1;
	}
	return end;
}

size_t kti_unwrap(struct kti_raw_line *lines, size_t count)
{
	struct stretch stretch = { .lines = lines,
				   .count = measure(lines, KTI_MIN(count, KTI_MAX_STRETCH)) };
	size_t end = stretch.count - (stretch.count == KTI_MAX_STRETCH ? ROOM_TO_END : 0), i = 0;

	survey(&stretch);
	for (; i < end; i++) {
		size_t first = i, len = lines[i].len;
		const struct margin *margin =
			stretch.is_stamped[i] ? &stretch.stamped : &stretch.bare;

		for (; has_follower(&stretch, i); i++) {
			bool is_soft = take_soft_break(&lines[first], len);
			bool is_within_word =
				is_soft || (margin->splits_words && len == margin->width);

			if (!is_soft && !goes_on(&stretch, first, i, len))
				break;
			len = lines[i + 1].len;
			join(&lines[first], &lines[i + 1], is_within_word);
		}
	}
	return i;
}
