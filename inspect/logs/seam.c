#include "inspect/logs/seam.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define LEAST_VALUE_DIGITS 8
#define LEAST_LABELLED_LEN 40 /* a shorter line that ends in a colon is a heading */

/* clang-format off */
static const char *const beginnings[] = {
	/* What people put where they leave lines out, and rules */
	"..", "[..", "(..", "[snip", "(snip", "[cut", "<", "--", "==", "```",
	/* Linux */
	"Call ", "Kernel ", "Modules ", "Hardware ", "Oops", "Internal ", "Unable ", "Process ", "PGD ",
	"Mem abort", "Read of", "Write of", "Showing ", "Stack", "Backtrace", "Code:", "RIP", "EIP", "IP:", "CPU:", "CPU ",
	"PC is", "LR is", "NIP", "BUG", "WARNING", "INFO", "PANIC", "#PF", "kernel BUG", "pgd = ",
	"invalid opcode", "general protection", "\"echo 0", "task:", "in_atomic", "caller is", "? ",
	/* The BSDs, Apple and libkt */
	"panic:", "panic(", "panic ", "panic[", "panic+", "cpuid", "time = ", "Fatal ", "fault ", "Uptime", "KDB", "Stopped", "Begin ", "End ",
	"Debugger ", "Panicked ", "@KT",
	NULL,
};

static const char *const linking_words[] = {
	"at", "in", "on", "of", "to", "for", "from", "than", "is", "Not", "not", "handle", "address",
	"?", "-", "+", ":", "=", "==", "Comm:", "comm:", "Tainted:", "Kdump:", "RIP:", "CPU:", "PID:", "address:",
	"syncing:", "*,", "*;",
	NULL,
};
/* clang-format on */

static struct kti_word last_word(const char *text)
{
	const char *space = strrchr(text, ' '), *word = space ? space + 1 : text;

	return (struct kti_word){ word, strlen(word) };
}

static bool begins_with_symbol(const char *text)
{
	struct kti_match match;

	if (isdigit((unsigned char)*text))
		return kti_match(text, "0x%x : 0x", &match);
	return kti_match_any(text, (const char *[]){ "%n+0x", "%n()", "%n(%x,", "%n(%x)", NULL },
			     &match);
}

static bool begins_with_value(const char *text)
{
	return strspn(text + (kti_after(text, "0x") ? 2 : 0), HEX_DIGITS) >= LEAST_VALUE_DIGITS;
}

static bool begins_with_label(const char *text)
{
	static const char *const within_lines[] = { "Comm", "Tainted", "Kdump", "PID", NULL };
	struct kti_match match;

	return kti_match_any(text, (const char *[]){ "%n :", "%n %n:", "%n = ", NULL }, &match) &&
	       !isdigit((unsigned char)*text) && !kti_word_in(match.word[0], within_lines);
}

static bool ends_too_soon(const char *first, const char *second)
{
	static const char *const endings[] = { "(unreliable)", "(P)",  "(T)",     "(K)", "+ 0x",
					       "at ",          "for ", "from [<", NULL };
	struct kti_word last = last_word(first);
	struct kti_match match;

	if (kti_word_in(last, linking_words) || kti_match(second, "[#%d]", &match) ||
	    kti_match(second, "%x [#%d]", &match) || kti_starts_with_any(second, endings))
		return true;
	if (kti_word_in(last, (const char *[]){ "*:", NULL }) && !strstr(last.at, "race:") &&
	    !strpbrk(second, " :(+") && strlen(first) > LEAST_LABELLED_LEN)
		return true;
	/* A date, or a row of registers. */
	if (kti_match(last.at, "%d:%d:%d%$", &match))
		return true;
	if (begins_with_value(last.at) && begins_with_value(second) &&
	    !second[strspn(second, HEX_DIGITS " ")])
		return true;
	if (kti_word_in(last, (const char *[]){ "*:", "*/frame", NULL }) &&
	    begins_with_value(second))
		return !strstr(second, " : 0x") && !begins_with_symbol(second);
	/* A symbol's module, or a symbol after its address or its source position. */
	if (strstr(last.at, "+0x"))
		return kti_match(second, "[%n]", &match)
			       ? !begins_with_value(second + 1)
			       : kti_match(second, "[%n %n]", &match) &&
					 match.word[1].len > LEAST_VALUE_DIGITS;
	return (begins_with_symbol(second + (*second == '(')) && !strstr(first, "+0x") &&
		(kti_word_in(last, (const char *[]){ "*]", NULL }) || *second == '(' ||
		 strstr(first, "WARNING: ")));
}

/* Whether the first line lacks its usual ending, or is a list that the second continues. */
static bool goes_on(const char *first, const char *second)
{
	if (strstr(first, "omm: "))
		return !strstr(first, " #");
	if (strstr(first, "Modules linked in:"))
		return !strstr(first, "]");
	return strstr(first, "Code: ") && strspn(second, HEX_DIGITS " <>()") == strlen(second);
}

enum kti_seam kti_seam_between(const char *first, const char *second)
{
	if (kti_starts_with_any(second, beginnings))
		return KTI_SEAM_NEW;
	if (ends_too_soon(first, second))
		return KTI_SEAM_BROKEN;
	if (begins_with_symbol(second) || kti_after(second, "[<") ||
	    (*second == '#' && strstr(second, " at ")))
		return strstr(first, "0x") ? KTI_SEAM_NEW : KTI_SEAM_LABEL;
	if (begins_with_label(second))
		return KTI_SEAM_LABEL;
	return goes_on(first, second) ? KTI_SEAM_BROKEN : KTI_SEAM_UNKNOWN;
}
