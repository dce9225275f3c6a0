#include <stdlib.h>
#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/command/data/address.h"
#include "inspect/lang/lexer.h"
#include "inspect/memory/scan.h"
#include "inspect/model/explorer.h"

struct search {
	struct kti_memory_scan scan;
	struct kti_call *call;
	struct kti_expr expr;
	struct kti_paging *paging;
	bool is_physical, has_range;
	uint64_t first, last;
	uint64_t limit;
	uint64_t unread; /* bytes that the kernel had, and the target lacks */
	struct kti_error *why_unread, *err;
	bool has_holes;
};

static struct kti_error *parse_bytes(struct search *search, const char *text)
{
	uint8_t *bytes = kti_arena_alloc(search->expr.arena, strlen(text), 1);

	for (search->scan.pattern = bytes; *(text += strspn(text, " '\"")); text += 2) {
		if (strspn(text, "0123456789abcdefABCDEF") < 2)
			return kti_error(KTI_EUSAGE, "--bytes needs pairs of hex digits");
		bytes[search->scan.len++] =
			(uint8_t)strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	}
	return NULL;
}

/* The text may or may not have its quotes: ktinspect's shell keeps them, and the user's does not.
 */
static struct kti_error *parse_string(struct search *search, const char *text)
{
	struct kti_query q = kti_query_of(search->expr.program, search->expr.arena);
	struct kti_lexer lexer = { &q, .at = text };
	size_t len = strlen(text);

	if (*text == '"') {
		const char *literal = kti_lex_string(&lexer, &len);

		if (!kti_succeeded(q.error) || *kti_lex_next(&lexer))
			return kti_error(KTI_EUSAGE,
					 "%s is not one string, with no escapes but C's", text);
		text = literal;
	} else if (len > 1 && *text == '\'' && text[len - 1] == '\'') {
		text++;
		len -= 2;
	}
	search->scan.pattern = text;
	search->scan.len = len;
	return NULL;
}

static struct kti_error *parse_value(struct search *search, const char *text, uint64_t size)
{
	uint8_t *bytes = kti_arena_alloc(search->expr.arena, sizeof(uint64_t), 1);
	uint64_t value;

	if (size != 1 && size != 2 && size != 4 && size != 8)
		return kti_error(KTI_EUSAGE, "--size is 1, 2, 4 or 8");

	struct kti_error *err = kti_parse_address(&search->expr, text, &value);

	if (kti_error_is(err, KTI_ENOTFOUND))
		return kti_error_wrap(err, "a text needs --string; as a value");
	KTI_TRY(err);
	if (size < 8 && value >> 8 * size && kti_sign_extend(value, 8 * (unsigned)size) != value)
		return kti_error(KTI_EUSAGE, "0x%" PRIx64 " does not fit in %" PRIu64 " byte%s",
				 value, size, size == 1 ? "" : "s");
	for (size_t i = 0; i < size; i++)
		bytes[search->expr.program->arch->big_endian ? size - 1 - i : i] =
			(uint8_t)(value >> 8 * i);
	search->scan.pattern = bytes;
	search->scan.len = size;
	return NULL;
}

static struct kti_error *take_pattern(struct search *search)
{
	struct kti_call *call = search->call;
	bool is_string = kti_option_given(&call->args, "string"),
	     is_bytes = kti_option_given(&call->args, "bytes");
	bool is_aligned = !kti_option_given(&call->args, "unaligned");
	uint64_t size =
		kti_option_number(&call->args, "size", search->expr.program->arch->word_size);
	const char *text = "";

	KTI_TRY(kti_take_rest(call, &text));
	is_string |= *text == '"';
	KTI_TRY(is_bytes    ? parse_bytes(search, text)
		: is_string ? parse_string(search, text)
			    : parse_value(search, text, size));
	search->scan.alignment = is_aligned && !is_bytes && !is_string ? size : 1;
	return search->scan.len && search->scan.len <= KTI_MAX_PATTERN
		       ? NULL
		       : kti_error(KTI_EUSAGE, "a pattern has from 1 to %d bytes", KTI_MAX_PATTERN);
}

static struct kti_error *take_range(struct search *search)
{
	const char *from = kti_option_text(&search->call->args, "from"),
		   *to = kti_option_text(&search->call->args, "to");
	const char *length = kti_option_text(&search->call->args, "length");
	uint64_t end = 0; /* which stands for 2^64 */

	search->has_range = from || to || length;
	if (from)
		KTI_TRY(kti_parse_address(&search->expr, from, &search->first));
	if (to)
		KTI_TRY(kti_parse_address(&search->expr, to, &end));
	if (length && (to || !kti_parse_number(length, &end) || !end))
		return kti_error(KTI_EUSAGE,
				 "--length needs a number above 0, and takes the place of --to");
	search->last = (length ? search->first : 0) + end - 1;
	if (length && search->last < search->first)
		search->last = UINT64_MAX;
	return to && end <= search->first ? kti_error(KTI_EUSAGE, "the range is empty") : NULL;
}

static bool found(struct kti_memory_scan *scan, uint64_t address)
{
	struct search *search = KTI_CONTAINER(scan, struct search, scan);
	struct kti_target *target = search->call->target;
	const struct kti_explorer *explorer = KTI_OFFER(target, explorer);
	uint64_t aliases[KTI_MAX_ALIASES] = { address };
	struct kti_page_walk walk = { .physical = address };
	bool has_virtual =
		!search->is_physical || (explorer && explorer->aliases(target, address, aliases));
	bool has_physical =
		search->is_physical ||
		(search->paging && kti_succeeded(kti_paging_walk(search->paging, address, &walk)));
	struct kti_arena arena = { 0 };
	struct kti_value *row = kti_row(&arena);

	kti_put(row, "address", has_virtual ? KTI_ADDRESS : KTI_NULL, *aliases);
	kti_put(row, "physical", has_physical ? KTI_ADDRESS : KTI_NULL, walk.physical);
	kti_put_text(row, "symbol",
		     has_virtual && !kti_is_freed(target, *aliases)
			     ? kti_symbol_at(&target->program, *aliases, &arena)
			     : NULL);
	search->err = kti_emit(search->call, row);
	kti_arena_free(&arena);
	return !search->err && search->call->rows != search->limit;
}

static void missed(struct kti_memory_scan *scan, uint64_t size, struct kti_error *why)
{
	struct search *search = KTI_CONTAINER(scan, struct search, scan);

	/* A dump has one code both for pages that it left out and for addresses that are not RAM.
	 */
	if (why->code == KTI_EUNMAPPED || (search->is_physical && !search->has_range &&
					   strstr(why->message, "is not in the dump"))) {
		search->has_holes = true;
		kti_error_free(why);
	} else {
		search->unread += size;
		kti_fail(&search->why_unread, why);
	}
}

/* Spans that touch are scanned as one, so that a match can cross them and is found only once. */
static void scan_spans(struct search *search, kti_spans *spans)
{
	uint64_t next = search->first;

	KTI_SORT(spans, kti_compare_keys);
	for (size_t i = 0; i < spans->count;) {
		uint64_t first = spans->items[i].start, last = first;

		if (!spans->items[i].size) {
			i++;
			continue;
		}
		for (; i < spans->count &&
		       (spans->items[i].start <= last || spans->items[i].start == last + 1);
		     i++)
			last = KTI_MAX(last, spans->items[i].start + (spans->items[i].size - 1));
		first = KTI_MAX(first, search->first);
		last = KTI_MIN(last, search->last);
		if (first > last)
			continue;
		search->has_holes |= first != next;
		next = last + 1;
		if (!kti_memory_scan(&search->scan, first, last))
			return;
	}
	search->has_holes |= next != search->last + 1;
}

/* Strip pointer tags from the range, or the scan would cover all memory once for each tag. */
static void untag_range(struct search *search)
{
	uint64_t shift = kti_paging_untag(search->paging, search->first) - search->first;
	uint64_t lowest = search->paging->mmu.base;

	if (shift) {
		search->first += shift;
		search->last =
			search->last + shift < search->first ? UINT64_MAX : search->last + shift;
	} else if (search->first < lowest) {
		search->has_holes = true;
		search->first = KTI_MIN(lowest, search->last);
	}
}

static struct kti_error *scan_all(struct search *search)
{
	struct kti_target *target = search->call->target;
	const struct kti_explorer *explorer = KTI_OFFER(target, explorer);
	kti_spans spans = { 0 };

	if (search->is_physical && !search->paging)
		return kti_error(KTI_EFAILED, "this %s has no physical memory", target->format);
	search->is_physical |= search->paging && !search->has_range;
	search->scan.memory =
		search->is_physical ? search->paging->physical : target->program.memory;
	search->scan.paging = search->is_physical ? NULL : search->paging;
	if (search->scan.paging)
		untag_range(search);
	if (explorer && (search->is_physical || !explorer->paging))
		explorer->extent(target, &search->call->arena, &spans);
	if (spans.count)
		scan_spans(search, &spans);
	else if (search->scan.paging || search->last != UINT64_MAX)
		kti_memory_scan(&search->scan, search->first, search->last);
	else
		return kti_error(KTI_EFAILED,
				 "this %s does not say what memory it has; give --from and --to",
				 target->format);
	return search->err ? search->err : kti_check_interrupt();
}

static struct kti_error *run(struct kti_call *call)
{
	struct search search = {
		.scan = { .found = found, .missed = missed },
		.call = call,
		.limit = kti_option_number(&call->args, "n", UINT64_MAX),
		.paging = kti_paging_of(call->target),
		.is_physical = kti_option_given(&call->args, "physical"),
	};

	KTI_TRY(kti_take_expr(call, &search.expr));
	if (!search.limit)
		return kti_error(KTI_EUSAGE, "-n needs a number above 0");
	KTI_TRY(take_range(&search));
	KTI_TRY(take_pattern(&search));

	struct kti_error *err = scan_all(&search);

	if (search.has_range && search.has_holes)
		kti_report_note(call->report,
				"some or all of the range is not mapped, or is not in this %s",
				call->target->format);
	kti_report_damage(call->report,
			  kti_error_wrap(search.why_unread,
					 "%" PRIu64
					 " bytes could not be searched, and this is the first",
					 search.unread));
	if (!err && !call->rows)
		kti_report_note(call->report, "it was not found");
	return err;
}

const struct kti_command kti_search_command = {
	.name = "search",
	.usage = "VALUE | \"TEXT\"",
	.summary = "find a value, a pointer, a string or bytes in memory",
	.details =
		"VALUE is read as an address is, so `search init_task` finds the pointers to it. With no\n"
		"range it searches all that the target holds, which for Linux is physical memory.\n",
	.group = KTI_GROUP_DATA,
	.options = KTI_OPTIONS({ "string", KTI_FLAG, .help = "the argument is text" },
			       { "bytes", KTI_FLAG, .help = "the argument is pairs of hex digits" },
			       { "from", KTI_TAKES_TEXT("ADDRESS"),
				 .help = "the start of a range, which is virtual" },
			       { "to", KTI_TAKES_TEXT("ADDRESS"), .help = "its end" },
			       { "length", KTI_TAKES_TEXT("BYTES"), .help = "its length" },
			       { "physical", KTI_FLAG, .help = "the range is physical" },
			       { "size", KTI_TAKES_NUMBER("N"),
				 .help = "VALUE has 1, 2, 4 or 8 bytes, and not those of a word" },
			       { "unaligned", KTI_FLAG, .help = "VALUE may lie at any address" },
			       { "n", KTI_TAKES_NUMBER("COUNT"), .help = "stop after that many" },
			       KTI_CPU_OPTION),
	.columns =
		KTI_COLUMNS({ "address", KTI_AS_ADDRESS, .width = 20 },
			    { "physical", KTI_AS_ADDRESS, .width = 16 }, { "symbol", KTI_AS_TEXT }),
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.check = kti_check_memory,
	.run = run,
};
