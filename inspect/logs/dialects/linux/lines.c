#include "inspect/logs/dialects/linux/lines.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/arch/marks.h"

#define BUILD_ID_DIGITS 40
#define LEAST_ADDRESS_DIGITS 8
#define MAX_DECODED 2048
#define MAX_NAME 64
#define LEAST_CHOPPED_LEN 60
#define WIDE_DIGITS 16
#define HEX_DIGITS "0123456789abcdef"

static void take_release(const char *text, struct kti_logged *report, struct kti_arena *arena)
{
	const char *last = strrchr(text, ' ');
	struct kti_match match;

	if (kti_match(text, "%d.%d", &match) && last)
		report->release = kti_arena_text(arena, text, strcspn(text, " )"));
	if (last && strlen(++last) == BUILD_ID_DIGITS && !last[strspn(last, HEX_DIGITS)])
		report->build_id = kti_arena_text(arena, last, BUILD_ID_DIGITS);
}

bool kti_oops_kernel(const char *text, struct kti_logged *report, struct kti_arena *arena)
{
	struct kti_match match;

	/* A second line spells the taints out, as in "Tainted: [O]=OOT_MODULE". */
	if (!kti_match_any(text, (const char *[]){ "Tainted: ", "Not tainted", NULL }, &match) ||
	    *match.rest == '[')
		return false;

	char *taint = kti_arena_alloc(arena, 1, 32);

	text = match.rest;
	for (size_t len = 0; *text && (*text < '0' || *text > '9'); text++)
		if (*text >= 'A' && *text <= 'Z' && *text != 'G' && len < 31)
			taint[len++] = *text;
	report->taint = taint;
	take_release(text, report, arena);
	return true;
}

/* A task's name may have spaces. Vendors put fields of their own after it, such as "Kdump: loaded",
 * "FTT: 0 0" or "veid: 0", and Lustre puts the release there. */
static bool ends_name(const char *text)
{
	static const char *const fields[] = { " Not tainted", " Tainted:", " Kdump:", " %n: %d",
					      " %n: #%d",     " %d.%d.%d", NULL };
	struct kti_match match;

	return !*text || (*text == ' ' && kti_match_any(text, fields, &match));
}

bool kti_oops_thread(const char *text, struct kti_logged *report, struct kti_arena *arena)
{
	struct kti_panic *panic = &report->panic;
	struct kti_match match, cpu;
	size_t len = 0;

	if (kti_match(text, "CPU: %d", &cpu) && kti_match_within(text, "PID: %d Comm: ", &match))
		panic->cpu = kti_logged_cpu(cpu.number[0]);
	else if (!kti_match(text, "Pid: %d, comm: ", &match))
		return false;
	while (len < MAX_NAME && !ends_name(match.rest + len))
		len++;
	panic->tid = (int64_t)match.number[0];
	panic->name = kti_arena_text(arena, match.rest, len);
	text = kti_skip_spaces(match.rest + len);

	const char *tainted = strstr(text, "Tainted:"), *clean = strstr(text, "Not tainted");

	if (!(tainted || clean) || !kti_oops_kernel(clean ? clean : tainted, report, arena))
		take_release(text, report, arena);
	return true;
}

/* "NAME+0xOFFSET/0xSIZE [MODULE BUILD_ID]". Returns what follows, or NULL. */
static const char *take_symbol(const char *text, struct kti_frame *frame, struct kti_arena *arena)
{
	struct kti_match old, symbol, module;
	bool is_old = kti_match(text, ":%n:", &old);

	symbol.number[1] = 0;
	if (!kti_match_any(is_old ? old.rest : text,
			   (const char *[]){ "%n+%x/0x%x", "%n+0x%x", NULL }, &symbol) ||
	    *symbol.rest == '/')
		return NULL;
	/* Big-endian powerpc puts a dot before a function's code. */
	if (*symbol.word->at == '.' && symbol.word->len > 1)
		symbol.word->at++, symbol.word->len--;
	frame->function = kti_word_copy(arena, symbol.word[0]);
	frame->offset = symbol.number[0];
	frame->function_size = symbol.number[1];
	frame->has_offset = true;
	if (is_old)
		frame->module = kti_word_copy(arena, old.word[0]);
	kti_logged_position(frame, symbol.rest, arena);
	if (frame->file)
		return "";
	if (!kti_match_any(symbol.rest, (const char *[]){ " [%n]", " [%n %n]", NULL }, &module))
		return symbol.rest;
	frame->module = kti_word_copy(arena, module.word[0]);
	return module.rest;
}

void kti_oops_culprit(const char *message, struct kti_frame *frame, struct kti_arena *arena)
{
	const char *start = strstr(message, "+0x");

	while (start && start > message && start[-1] != ' ')
		start--;
	if (start && strstr(start, "/0x"))
		take_symbol(start + (*start == '{'), frame, arena);
}

/* syzbot's "NAME FILE:LINE [inline]", or decode_stacktrace.sh's "NAME (FILE:LINE ...) MODULE". */
static const char *take_decoded(const char *text, struct kti_frame *frame, struct kti_arena *arena)
{
	struct kti_match name, match;
	struct kti_frame found = *frame;

	if (!kti_match(text, "%n", &name) || *name.rest != ' ')
		return NULL;
	if (kti_match(name.rest, " (%s:%d", &match) && strchr(match.rest, ')')) {
		/* Of several positions, the function's own is the last. */
		for (const char *at = name.rest + 1; at && at - text < MAX_DECODED;
		     at = strchr(at + 1, ' '))
			kti_logged_position(&found, at + 1, arena);
		text = strrchr(text, ')');
		if (kti_match_any(text, (const char *[]){ ") %n%$", ") %n %n%$", NULL }, &match))
			found.module = kti_word_copy(arena, match.word[0]);
	} else if (kti_match(name.rest, " %s:%d [inline]%$", &match)) {
		kti_logged_position(&found, name.rest, arena);
	}
	if (!found.file)
		return NULL;
	found.function = kti_word_copy(arena, name.word[0]);
	*frame = found;
	return "";
}

/* Of several addresses the last is the pc. powerpc, for one, prints the stack pointer first. */
static const char *take_addresses(const char *text, struct kti_frame *frame)
{
	static const char *const forms[] = { "[<%x>]", "[%x]", NULL };
	struct kti_match match;

	while (kti_match_any(text, forms, &match) && match.rest - text > LEAST_ADDRESS_DIGITS &&
	       !(frame->has_pc && text[1] == '<' && frame->pc != match.number[0])) {
		frame->pc = match.number[0];
		frame->has_pc = true;
		text = kti_skip_spaces(match.rest);
	}
	/* A web page takes "<address>" for an HTML tag, and leaves only the square brackets. */
	return kti_match_any(text, (const char *[]){ "[<%s>] ", "[] ", NULL }, &match) &&
			       !frame->has_pc
		       ? match.rest
		       : text;
}

static const char *take_place(const char *text, struct kti_frame *frame, struct kti_arena *arena)
{
	const char *rest = take_symbol(text, frame, arena);
	struct kti_match match;

	if (rest || (rest = take_decoded(text, frame, arena)))
		return rest;
	if (!kti_match(text, "0x%x", &match))
		return NULL;
	frame->pc = match.number[0];
	frame->has_pc = true;
	return match.rest;
}

/* "[<START>] (CALLEE) from [<PC>] (SYMBOL)", and lately "CALLEE from SYMBOL". */
static bool take_arm_frame(const char *text, struct kti_traced *traced, struct kti_arena *arena)
{
	static const char *const forms[] = { "[<%x>] (%n%s) from ", "%n from ", "%n [%n] from ",
					     NULL };
	struct kti_match match;

	if (kti_match(text, "Function entered at [<%x>] from ", &match))
		return !*take_addresses(match.rest, &traced->frame) && traced->frame.has_pc;
	if (!kti_match_any(text, forms, &match))
		return false;
	text = take_addresses(match.rest, &traced->frame);
	if (!take_symbol(text + (*text == '('), &traced->frame, arena))
		return false;
	traced->callee = kti_word_copy(arena, match.word[0]);
	return true;
}

bool kti_oops_frame(const char *text, struct kti_traced *traced, struct kti_arena *arena)
{
	static const char *const stack_marks[] = { "<%n> ", "</%n> ", "<<%n>> ", "<#%n> ", NULL };
	static const char *const endings[] = { " %$", ")", " (%n)", "=20%$", "'%$", "\"%$", NULL };
	struct kti_frame *frame = &traced->frame;
	struct kti_match match;

	while (*text == '<' && kti_match_any(text, stack_marks, &match))
		text = match.rest;
	*traced = (struct kti_traced){ .rest = "" };
	if (strstr(text, " from ") && take_arm_frame(text, traced, arena))
		return true;
	/* s390 puts unreliable frames in parentheses. */
	*traced = (struct kti_traced){ .is_unreliable = kti_after(text, "([<"), .rest = "" };
	text = take_addresses(text + traced->is_unreliable, frame);
	if (*text == '?') {
		traced->is_unreliable = traced->is_guess = true;
		text = kti_skip_spaces(text + 1);
	}
	if (frame->has_pc && (!*text || kti_after(text, "[<"))) {
		traced->rest = text;
		return true;
	}
	const char *place = text;

	if (!(text = take_place(place, frame, arena))) {
		/* People cut a trace down to its names. */
		if (!kti_match_any(place, (const char *[]){ "%n%$", "%n()%$", "%n [%n]%$", NULL },
				   &match) ||
		    !(*place == '_' || islower((unsigned char)*place)) ||
		    strchr(place, '\0')[-1] == '.')
			return false;
		frame->function = kti_word_copy(arena, match.word[0]);
		frame->module = strchr(place, '[') ? kti_word_copy(arena, match.word[1]) : NULL;
		return traced->is_edited = true;
	}
	if (!kti_match_any(text, endings, &match) && (*text != ' ' || !frame->function))
		return false;
	traced->is_edited = !kti_match_any(text, endings, &match) ||
			    (frame->has_offset && !frame->function_size);
	/* Saved traces once ended in a word of all ones. */
	traced->is_unreliable |= strstr(text, "(unreliable)") ||
				 (!frame->function && (!frame->pc || frame->pc >= UINT64_MAX - 1));
	frame->interrupted = strstr(text, "(P)");
	return true;
}

static const struct {
	const char *label;
	enum kti_pointer pointer;
} pointers[] = {
	{ "RIP: 0033:", KTI_USER_PC },
	{ "RIP: 0023:", KTI_USER_PC },
	{ "RIP: %x:", KTI_KERNEL_PC },
	{ "RIP ", KTI_KERNEL_PC },
	{ "EIP: 0073:", KTI_USER_PC },
	{ "EIP: %x:", KTI_KERNEL_PC },
	{ "EIP: ", KTI_KERNEL_PC },
	{ "EIP is at ", KTI_KERNEL_PC },
	{ "IP: ", KTI_KERNEL_PC },
	{ "PC is at ", KTI_KERNEL_PC },
	{ "pc : ", KTI_KERNEL_PC },
	{ "epc : ", KTI_KERNEL_PC },
	{ "sepc: ", KTI_KERNEL_PC },
	{ "NIP: ", KTI_KERNEL_PC },
	{ "NIP ", KTI_KERNEL_PC },
	{ "--- interrupt: %x at 0x", KTI_USER_PC },
	{ "--- interrupt: %x at ", KTI_KERNEL_PC },
	{ "Krnl PSW : %x ", KTI_KERNEL_PC },
	{ "ERA: ", KTI_KERNEL_PC },
	{ "TPC: <", KTI_KERNEL_PC },
	{ "IAOQ[0]: ", KTI_KERNEL_PC },
	{ "LR is at ", KTI_LINK },
	{ "lr : ", KTI_LINK },
	{ "ra : ", KTI_LINK },
	{ "LR ", KTI_LINK },
};

enum kti_pointer kti_oops_pointer(const char *text, struct kti_frame *frame,
				  const struct kti_arch **arch, struct kti_arena *arena)
{
	const char *line = text;
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(pointers); i++) {
		if (*text != *pointers[i].label || !kti_match(text, pointers[i].label, &match))
			continue;
		*frame = (struct kti_frame){ .interrupted = pointers[i].pointer == KTI_KERNEL_PC };
		text = take_addresses(kti_skip_spaces(match.rest), frame);
		if (strspn(text, HEX_DIGITS) >= LEAST_ADDRESS_DIGITS &&
		    kti_match(text, "%x", &match) && (!*match.rest || *match.rest == ' ')) {
			frame->pc = match.number[0];
			frame->has_pc = true;
			text = kti_skip_spaces(match.rest);
		}
		/* A null pointer was once printed as a word. */
		if (!take_place(text + (*text == '('), frame, arena) && kti_after(text, "(null)"))
			frame->has_pc = true;
		if (!frame->function && !frame->has_pc && pointers[i].pointer != KTI_USER_PC)
			return KTI_NO_POINTER;
		kti_mark_arch(arch, kti_linux_marks, line);
		return pointers[i].pointer;
	}
	return KTI_NO_POINTER;
}

static bool has_register(const struct kti_logged *report, const char *name)
{
	KTI_EACH(reg, &report->panic.registers)
		if (!strcmp(reg->name, name))
			return true;
	return false;
}

/* s390's rows after the first have no label. */
static bool continues_row(const char *text, const struct kti_logged *report, uint64_t *number)
{
	const struct kti_panic *panic = &report->panic;
	struct kti_match match;

	if (!kti_oops_style_of(report->arch)->has_unlabelled_rows || !panic->registers.count ||
	    !kti_match(KTI_LAST(&panic->registers)->name, "r%d%$", &match) || match.number[0] >= 15)
		return false;
	*number = match.number[0] + 1;
	return kti_match(text, "%x %x %x %x%$", &match);
}

bool kti_oops_registers(const char *text, struct kti_logged *report, struct kti_arena *arena)
{
	static const char *const rows[] = { "GPR%d:", "$ %d :", "Krnl GPRS:", NULL };
	struct kti_match match = { 0 };
	uint64_t number;

	if (kti_match_any(text, rows, &match)) {
		number = match.number[0];
		kti_mark_arch(&report->arch, kti_linux_marks, text);
		text = match.rest;
	} else if (!continues_row(text, report, &number)) {
		if (kti_match(text, "s11: %x", &match))
			kti_mark_arch(&report->arch, kti_linux_marks, text);
		return kti_logged_registers(report, text, arena);
	}
	for (; number < 32 && kti_match(text, " %x", &match); text = match.rest, number++) {
		char name[8];
		int len = snprintf(name, sizeof(name), "r%u", (unsigned)number);

		if (match.rest - text > WIDE_DIGITS + 2 && number % 4)
			break;
		kti_logged_set_register(report, (struct kti_word){ name, (size_t)len },
					match.number[0], arena);
	}
	return true;
}

const char *kti_oops_sure_part(const char *text, struct kti_arena *arena)
{
	const char *space = strrchr(text, ' '), *last = space ? space + 1 : text;

	/* A task's name may have spaces, so only what follows shows where it ends. */
	if (strstr(text, "omm:") && !strstr(text, "ainted"))
		return "";
	/* powerpc's frames begin with a stack's address, and may end with "(unreliable)". */
	if (*text == '[' && (!strstr(text, "/0x") || kti_after(last, "(u")))
		return "";
	if (!*last || strchr(")]>:=", last[strlen(last) - 1]) || strstr(last, "/0x") ||
	    kti_after(text, "RIP: 0033:"))
		return text;
	return kti_without_last_word(text, arena);
}

bool kti_oops_is_chopped(const char *text, bool has_prefix)
{
	size_t len = strlen(text);
	int depth = 0;

	if (len < 2 || text[len - 1] != '>' || strchr("-=>", text[len - 2]) ||
	    (!has_prefix && len < LEAST_CHOPPED_LEN))
		return false;
	for (; *text; text++)
		depth += (*text == '<') - (*text == '>');
	return depth < 0;
}

/* "NAME" or "NAME(FLAGS)", where + and - say that it is coming or going. */
static const char *take_module(const char *text, struct kti_match *match)
{
	match->word[1] = (struct kti_word){ "", 0 };
	if (!kti_match(text, " %n", match) || memchr(match->word->at, '.', match->word->len) ||
	    (*match->rest == '(' && !kti_match(text, " %n(%s)", match)))
		return NULL;
	return !*match->rest || *match->rest == ' ' ? match->rest : NULL;
}

bool kti_oops_modules(const char *text, bool is_list, struct kti_logged *report,
		      struct kti_arena *arena)
{
	struct kti_match match;
	const char *end = text;

	for (const char *next; (next = take_module(end, &match));)
		end = next;
	if (*end && !kti_match(end, " [last", &match)) {
		if (!is_list)
			return false;
		report->may_lack_modules = true;
	}
	while (text < end && (text = take_module(text, &match))) {
		struct kti_logged_module *module =
			kti_logged_add_module(report, *match.word, arena);

		if (module)
			module->taint = kti_arena_text(arena, match.word[1].at,
						       strcspn(match.word[1].at, "+-)"));
	}
	return true;
}

const struct kti_arch *kti_oops_arch(const struct kti_logged *report)
{
	for (const struct kti_oops_style *style = kti_oops_styles; style->arch; style++) {
		bool fits = (style->reg && has_register(report, style->reg)) ||
			    kti_name_in(report->release, style->releases);

		KTI_EACH(frame, &report->panic.stack.frames)
			fits = fits || kti_name_in(frame->function, style->functions);
		if (fits)
			return style->arch;
	}
	return NULL;
}
