/* What the BSDs say of the CPU, the thread and the registers. */
#include <string.h>

#include "inspect/logs/arch/marks.h"
#include "inspect/logs/dialects/bsd/bsd.h"

static void set_register(struct kti_bsd_parser *parser, const char *name, uint64_t value)
{
	kti_logged_set_register(&parser->report, (struct kti_word){ name, strlen(name) }, value,
				&parser->arena);
}

static void set_fault(struct kti_bsd_parser *parser, uint64_t pc)
{
	if (parser->fault.has_pc)
		return;
	parser->fault.pc = pc;
	parser->fault.has_pc = parser->fault.interrupted = true;
	set_register(parser, pc > UINT32_MAX ? "rip" : "eip", pc);
}

static bool take_registers(struct kti_bsd_parser *parser, const char *text)
{
	bool is_wide = parser->fault.pc > UINT32_MAX;
	struct kti_match match;

	kti_mark_arch(&parser->report.arch, kti_bsd_marks, text);
	if (kti_match(text, "instruction pointer = %x:%x", &match)) {
		set_fault(parser, match.number[1]);
	} else if (kti_match(text, "fault virtual address = %x", &match)) {
		set_register(parser, "cr2", match.number[0]);
	} else if (kti_match(text, "stack pointer = %x:%x", &match)) {
		is_wide = match.number[1] > UINT32_MAX;
		set_register(parser, is_wide ? "rsp" : "esp", match.number[1]);
	} else if (kti_match(text, "frame pointer = %x:%x", &match)) {
		set_register(parser, is_wide || match.number[1] > UINT32_MAX ? "rbp" : "ebp",
			     match.number[1]);
	} else if (kti_match(text, "trap type %d code %x rip %x cs %x rflags %x", &match)) {
		set_fault(parser, match.number[2]);
		set_register(parser, "rflags", match.number[4]);
		if (kti_match_within(text, "rsp %x", &match))
			set_register(parser, "rsp", match.number[0]);
	} else {
		return !parser->report.panic.stack.frames.count &&
		       kti_logged_registers(&parser->report, text, &parser->arena);
	}
	return true;
}

static void set_thread(struct kti_bsd_parser *parser, uint64_t pid, int64_t tid,
		       struct kti_word name)
{
	struct kti_logged *report = &parser->report;

	if (report->pid >= 0 && (uint64_t)report->pid != pid)
		return;
	report->pid = (int64_t)pid;
	if (report->panic.tid < 0)
		report->panic.tid = tid;
	if (!report->panic.name && name.len)
		report->panic.name = kti_word_copy(&parser->arena, name);
}

bool kti_bsd_take_fact(struct kti_bsd_parser *parser, const char *text)
{
	struct kti_panic *panic = &parser->report.panic;
	struct kti_match match = { 0 };

	if (parser->is_unended && !kti_name_in(text, (const char *[]){ "*]", "*)", NULL }))
		return false;
	if (kti_match(text, "cpuid = %d", &match) ||
	    kti_match(text, "cpu%d: Begin traceback", &match)) {
		panic->cpu = panic->cpu < 0 ? kti_logged_cpu(match.number[0]) : panic->cpu;
	} else if (kti_match(text, "current process = %d (%s", &match) && match.word->len) {
		match.word->len -= match.word->at[match.word->len - 1] == ')';
		set_thread(parser, match.number[0], KTI_UNKNOWN, match.word[0]);
	} else if (kti_match(text, "[ thread pid %d tid %d ]", &match)) {
		set_thread(parser, match.number[0], (int64_t)match.number[1],
			   (struct kti_word){ 0 });
	} else if (kti_match(text, "curlwp %x pid %d.%d", &match)) {
		set_thread(parser, match.number[1], (int64_t)match.number[2],
			   (struct kti_word){ 0 });
	} else if (kti_match(text, "* %d %d %d %x %x %d%s %s", &match) && !panic->name &&
		   !panic->stack.frames.count) {
		set_thread(parser, match.number[1], (int64_t)match.number[0], match.word[1]);
		panic->cpu = kti_logged_cpu(match.number[5]);
	} else if (kti_match_within(text, "Stopped in pid %d.%d (%s) at ", &match) ||
		   kti_match(text, "Stopped at ", &match)) {
		if (strstr(text, " in pid "))
			set_thread(parser, match.number[0], (int64_t)match.number[1],
				   match.word[0]);
		if (parser->is_trap && !parser->has_panicked && !parser->fault.function)
			parser->fault.interrupted =
				kti_bsd_take_place(parser, match.rest, &parser->fault);
	} else {
		return parser->is_trap && take_registers(parser, text);
	}
	return true;
}
