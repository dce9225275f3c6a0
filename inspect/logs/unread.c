/* Signs of a crash in text that no dialect reads, which must not pass for an all-clear. */
#include <string.h>
#include <strings.h>

#include "inspect/base/text.h"
#include "inspect/logs/scan.h"

#define DUMP_LINES 4 /* the longest gap within a register dump */
#define LEAST_REGISTERS 6
#define ADDRESS_DIGITS 8
#define MAX_HEAD 128

/* clang-format off */

/* What these systems print only when they crash. */
#define WINDOWS "*** STOP: 0x", "Bugcheck Analysis", "BUGCHECK_CODE", "BugCheck ", "BugcheckCode", \
	"Bugcheck code", "Bug Check Code", "from a bugcheck", "bugcheck was", "*** Fatal System Error", \
	"Stop code: ", "Stop Code: ", "PC ran into a problem", "device ran into a problem", "Windows has been shut down", "BCCode:", \
	"IRQL_NOT_LESS", "FAULT_IN_NONPAGED"
#define ESXI "@BlueScreen", "Exception 14 in world", "Exception 13 in world", "PANIC bora", "VERIFY bora", "Backtrace for current CPU", \
	"Failed to ack TLB"
#define UBOOT "Abort\" handler", "Error\" handler", "Please RESET the board", "Resetting CPU ...", "reloc pc"
#define TFA "PANIC at PC", "PANIC in EL3", "Exception in EL3", "Unhandled Exception from", "BACKTRACE: START"
#define OPTEE "Core data-abort", "Core prefetch-abort", "Core undef-abort", "Panic at core/"
#define EDK2 " Exception Type - ", "Synchronous Exception at", "ASSERT_EFI_ERROR"
#define NUTTX "_assert: Assertion failed", "_hardfault: ", "dump_assert_info", "PANIC!!!", \
	"up_dump_register", "_registerdump: "
#define QNX "] S/C/F="
#define FUCHSIA "ZIRCON KERNEL PANIC", "ZIRCON KERNEL OOPS"
#define MBED "MbedOS Error Info", "MbedOS Fault Handler"
#define ESP8266 ">>>stack>>>", "Soft WDT reset", "epc1=0x"
#define OPENSBI "sbi_trap_error"
#define HAIKU "Kernel Debugging Land"
#define RTEMS "*** FATAL ***"
#define VXWORKS "Exception at interrupt level", "Exception current instruction"

/* These count only in a text that has no report. */
#define LESSER "Dump header from device", "Exception Type:  ", "\"exception\" : {", "shutdown cause: -", \
	"*** Panic Report", "G0WDT_SYS_R", "G1WDT_SYS_R", "KVM internal error", "panicked at ", \
	"KDB: stack backtrace", "Tracing command ", "Stopped at  ", "assertion failed at", "Crash[", \
	" in vpanic (", "unix:die+", "unix:trap+", "Kernel entry via", LINUX_AFTERMATH

/* What Linux prints after a report, or as a watchdog resets the machine. */
#define LINUX_AFTERMATH "Kernel Offset: ", "Fixing recursive fault", "] exited with irqs disabled", \
	"] exited with preempt_count", "SMP: stopping secondary CPUs", "Starting crashdump kernel", \
	"Watchdog bark!", "Causing a watchdog bite"

/* Parts of the words that the rules below look for. */
#define STEMS "anic", "ANIC", " fault", "Fault", "FAULT", "xception", "XCEPTION", " abort", " Abort", \
	"ABORT", "ssert", "ASSERT", "tack overflow", "tack Overflow", "ndefined instr", "acktrace", "ACKTRACE", " trace", " Trace", \
	" TRACE", "all stack", "all Stack", " r1", " R1", " x1", " X1", "r0 ", "R0 ", "rax", "RAX", \
	"eax", "EAX", "pc:", "PC:", "pc =", "PC =", "pc=", "PC=", "epc", "Rebooting in "

/* clang-format on */

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct parser {
	size_t last_register_line, registers;
	bool has_pc;
	bool awaits_frame;
	struct kti_unread suspect; /* the line that began the dump or the trace */
};

static bool has_any(const char *text, const char *const *signs)
{
	for (; *signs; signs++)
		if (strstr(text, *signs))
			return true;
	return false;
}

static const char *system_of(const char *text)
{
	const struct {
		const char *name, *const *signs;
	} systems[] = {
		{ "Windows", LIST(WINDOWS) },    { "ESXi", LIST(ESXI) },
		{ "U-Boot", LIST(UBOOT) },       { "Trusted Firmware-A", LIST(TFA) },
		{ "OP-TEE", LIST(OPTEE) },       { "EDK II", LIST(EDK2) },
		{ "NuttX", LIST(NUTTX) },        { "QNX", LIST(QNX) },
		{ "Fuchsia", LIST(FUCHSIA) },    { "Mbed OS", LIST(MBED) },
		{ "an ESP8266", LIST(ESP8266) }, { "OpenSBI", LIST(OPENSBI) },
		{ "Haiku", LIST(HAIKU) },        { "RTEMS", LIST(RTEMS) },
		{ "VxWorks", LIST(VXWORKS) },
	};

	for (size_t i = 0; i < KTI_COUNT(systems); i++)
		if (has_any(text, systems[i].signs))
			return systems[i].name;
	return NULL;
}

/* Skip leading stars and the like, and a time or a tag such as "[cpu0]", "<trap.c>" or "FATAL:". */
static const char *first_words(const char *text)
{
	for (struct kti_match match;; text = match.rest) {
		text += strspn(text, " *!#=->|~+");

		size_t capitals = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ 0123456789");

		if (kti_match_any(text, LIST("[%s]", "<%s>"), &match) &&
		    strncasecmp(text + 1, "panic", 5) != 0)
			continue;
		if (!kti_starts_with_any(text, LIST("ERROR", "FATAL", "CRIT", "EMERG", "CPU")) ||
		    text[capitals] != ':' || kti_after(text, "FATAL EXCEPTION") ||
		    kti_after(text, "CPU EXCEPTION"))
			return text + (*text == '[' || *text == '<');
		match.rest = text + capitals + 1;
	}
}

/* What follows the first of these phrases that begins the text, in any case, or NULL. */
static const char *after_phrase(const char *text, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (!strncasecmp(text, *phrases, strlen(*phrases)) &&
		    !kti_is_name_char(text[strlen(*phrases)]))
			return text + strlen(*phrases);
	return NULL;
}

/* The word "panic" alone proves nothing: it is also in options, in names, and in what drivers say
 * of their panic handlers. */
static bool tells_of_panic(const char *text)
{
	const char *first = first_words(text), *rest;
	struct kti_match match;

	for (const char *at = text; (at = strstr(at, "PANIC")); at++)
		if ((at == text || strchr(" *![<(:#", at[-1])) && strchr(" *!]>):", at[5]) &&
		    !kti_match_any(at, LIST("PANIC =", "PANIC enabled", "PANIC disabled"), &match))
			return true;
	if ((rest = strcasestr(text, "kernel panic")) && strchr(":!", rest[12]) && rest[12])
		return true;
	if (kti_match(first, "Rebooting in %d seconds..%$", &match))
		return true;
	/* The BSD dialect has already judged this form, and can tell it from a Go program's
	 * panic. */
	if (kti_after(kti_skip_spaces(text), "panic: "))
		return false;
	rest = after_phrase(first, LIST("kernel panic", "system panic", "panic"));
	return rest && (!*rest || strchr(":!([,]", *rest) ||
			kti_starts_with_any(rest, LIST(" at ", " on cpu", " on CPU", " in ", " - ",
						       " (", " *", " !", " ==")));
}

static bool tells_of_fault(const char *text)
{
	static const char *const faults[] = {
		"unhandled exception",
		"unhandled fault",
		"unhandled page fault",
		"unhandled kernel",
		"fatal exception",
		"kernel exception",
		"cpu exception",
		"unexpected exception",
		"kernel fault",
		"kernel page fault",
		"hard fault",
		"hardfault",
		"hardfault_handler",
		"bus fault",
		"busfault",
		"usage fault",
		"usagefault",
		"double fault",
		"triple fault",
		"general protection fault",
		"page fault at",
		"page fault in",
		"data abort",
		"prefetch abort",
		"kernel data abort",
		"undefined instruction",
		"kernel stack overflow",
		"stack overflow in",
		"stack overflow detected",
		"assertion failure",
		"assertion failed",
		"assert failed",
		"kernel assertion",
		NULL,
	};

	text = first_words(text);
	return after_phrase(text, faults) ||
	       kti_starts_with_any(text, LIST("ASSERT: ", "ASSERT [", "EXCEPTION: "));
}

static bool tells_of_crash(const char *text)
{
	return has_any(text, LIST(LESSER)) || tells_of_panic(text) || tells_of_fault(text);
}

static bool is_tag_with_pid(const char *text)
{
	struct kti_match match;

	return kti_match(text, "%s[%d]:", &match) && match.rest == text + strcspn(text, " ") &&
	       match.number[0] && !after_phrase(text, LIST("cpu", "core", "hart", "panic"));
}

/* "HOST TAG: ". After a terminal's time stamp, "Kernel panic: " has the same shape. */
static bool is_tag_without_pid(const char *text, const char *tag)
{
	size_t len = strcspn(tag, " ");
	char head[MAX_HEAD] = "";

	if (!len || tag[len - 1] != ':')
		return false;
	strncat(head, text, KTI_MIN((size_t)(tag - text) + len + 1, sizeof(head) - 1));
	return !kti_word_in((struct kti_word){ tag, len }, LIST("*kernel:", "*unix:")) &&
	       !system_of(head) && !tells_of_crash(head);
}

/* Whether a process logged the line. Other dialects read past such tags, since a console's logger
 * puts them before whole reports. */
static bool is_from_process(const struct kti_text_line *line)
{
	const char *text = kti_skip_spaces(line->tagged), *tag = text;
	struct kti_match match;

	if (line->is_doubtful || is_tag_with_pid(text))
		return true;
	while (kti_is_name_char(*tag) || *tag == '-' || *tag == '.')
		tag++;
	if (*tag++ != ' ')
		return false;
	/* BusyBox has a facility and a level after the host. */
	if (kti_match_any(tag, LIST("user.%n", "daemon.%n", "local%d.%n"), &match))
		tag = kti_skip_spaces(match.rest);
	return is_tag_with_pid(tag) ||
	       (line->has_clock && !line->is_kernels && is_tag_without_pid(text, tag));
}

static size_t hex_len(const char *text)
{
	return strspn(text + (kti_after(text, "0x") ? 2 : 0), "0123456789abcdefABCDEF");
}

/* Count each "NAME VALUE", "NAME: VALUE" and "NAME=VALUE" that is a CPU's register. */
static size_t count_registers(const char *text, bool *has_pc)
{
	static const char *const pcs[] = { "pc",   "rip",  "eip",     "elr", "epc",
					   "mepc", "sepc", "elr_el1", "r15", NULL };
	static const char *const others[] = { "lr",  "sp",  "ra",  "rax", "rbx", "rcx",
					      "rdx", "rsp", "rbp", "eax", "ebx", "ecx",
					      "edx", "esp", "ebp", NULL };
	size_t count = 0;

	for (size_t len; *text; text += KTI_MAX(len, 1)) {
		for (len = 0; kti_is_name_char(text[len]);)
			len++;

		bool is_pc = len && after_phrase(text, pcs);
		bool is_numbered = len >= 2 && len <= 3 && strchr("rRxXaA", *text) &&
				   strspn(text + 1, "0123456789") == len - 1;

		if ((is_pc || is_numbered || (len && after_phrase(text, others))) &&
		    hex_len(text + len + strspn(text + len, " :=[<")) >= ADDRESS_DIGITS) {
			*has_pc |= is_pc;
			count++;
		}
	}
	return count;
}

/* Linux's frames, which have a size, are for its own dialect to judge. */
static bool is_frame(const char *text)
{
	const char *at = strstr(text, "0x");

	return !strstr(text, "/0x") &&
	       (at ? hex_len(at) > 0 : hex_len(text + strspn(text, " [<")) >= ADDRESS_DIGITS);
}

static struct kti_unread sign_at(const struct kti_text_line *line, const char *system)
{
	struct kti_unread sign = { .line = line->line_in_file, .system = system };
	const char *text = kti_skip_spaces(line->text);

	memcpy(sign.text, text, strnlen(text, sizeof(sign.text) - 1));
	return sign;
}

static bool ends_dump_or_trace(struct parser *parser, const struct kti_text_line *line)
{
	const char *rest = after_phrase(first_words(line->text),
					LIST("backtrace", "call trace", "stack trace", "call stack",
					     "stack backtrace", "kernel backtrace"));
	bool was_awaited = parser->awaits_frame;

	if (line->number - parser->last_register_line > DUMP_LINES)
		parser->registers = parser->has_pc = false;
	parser->awaits_frame = rest;
	if (rest)
		parser->suspect = sign_at(line, NULL);
	if (rest || was_awaited)
		return is_frame(rest ? rest : line->text);

	size_t count = count_registers(line->text, &parser->has_pc);

	if (count && !parser->registers)
		parser->suspect = sign_at(line, NULL);
	parser->registers += count;
	parser->last_register_line = count ? line->number : parser->last_register_line;
	return parser->has_pc && parser->registers >= LEAST_REGISTERS;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;

	/* A process's own troubles are no crash of the machine. */
	if (is_from_process(line)) {
		*parser = (struct parser){ 0 };
		return NULL;
	}

	const char *system = line->has_sign && !book->unread.system ? system_of(line->text) : NULL;

	if (system)
		book->unread = sign_at(line, system);
	if (*book->unread.text) {
		*parser = (struct parser){ 0 };
		return NULL;
	}
	if (line->has_sign && tells_of_crash(line->text))
		book->unread = sign_at(line, NULL);
	else if (line->is_kernels) /* a driver prints its device's registers */
		*parser = (struct parser){ 0 };
	else if (ends_dump_or_trace(parser, line))
		book->unread = parser->suspect;
	return NULL;
}

static bool is_open(const void *state)
{
	const struct parser *parser = state;

	return parser->awaits_frame || parser->registers;
}

static void end(void *state, struct kti_logbook *book)
{
	(void)state, (void)book;
}

const struct kti_log_dialect kti_unread_dialect = {
	.size = sizeof(struct parser),
	.signs = LIST(WINDOWS, ESXI, UBOOT, TFA, OPTEE, EDK2, NUTTX, QNX, FUCHSIA, MBED, ESP8266,
		      OPENSBI, HAIKU, RTEMS, VXWORKS, LESSER, STEMS),
	.take = take,
	.is_open = is_open,
	.end = end,
};
