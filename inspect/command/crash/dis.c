#include <string.h>

#include "inspect/command/crash/instruction.h"
#include "inspect/command/data/address.h"
#include "inspect/command/focus.h"
#include "inspect/debug/code/opcodes.h"

#define BEFORE 10 /* instructions */
#define AFTER 6
#define MOST_INSTRUCTIONS 100000
#define ADDRESS_WIDTH 19
#define TEXT_COLUMN 31
#define SOURCE_COLUMN 66

/* What to list. */
struct range {
	struct kti_code_window window;
	size_t before, after;
	bool has_mark;
};

/* A return address can be just past the end of its function. */
static struct kti_error *read_around(struct kti_call *call, uint64_t address, bool is_return,
				     struct range *range)
{
	struct kti_program *program = &call->target->program;
	struct kti_code_window *window = &range->window;
	size_t reach = kti_known_code(program, address - is_return).symbol
			       ? KTI_LONGEST_FUNCTION
			       : (range->before + 1) * KTI_LONGEST_INSTRUCTION;

	KTI_TRY(kti_read_code(program, address - is_return, range->before ? reach : 0,
			      range->after * KTI_LONGEST_INSTRUCTION + is_return, &call->arena,
			      window));
	window->mark += is_return;
	window->place.pc += is_return;
	window->place.offset += is_return;
	return NULL;
}

/* What follows a function may be padding or data. */
static void stop_at_end(struct kti_code_window *window)
{
	const struct kti_frame *place = &window->place;

	if (place->function_size && place->offset <= place->function_size)
		window->bytes = kti_cursor_slice(
			window->bytes, 0, window->mark + place->function_size - place->offset);
}

/* A function's name stands for all of it, and an address for the instructions around it. */
static struct kti_error *find_named(struct kti_call *call, struct range *range)
{
	struct kti_program *program = &call->target->program;
	struct kti_expr expr = kti_call_expr(call);
	const char *text;
	uint64_t address;

	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_parse_address(&expr, text, &address));

	const struct kti_symbol *symbol = kti_known_code(program, address).symbol;
	bool is_start = symbol && symbol->address == address;

	range->has_mark = !is_start;
	KTI_TRY(read_around(call, address, false, range));
	if (!is_start || kti_option_given(&call->args, "n"))
		return NULL;
	range->after = SIZE_MAX;
	return kti_read_code(
		program, address, 0,
		(size_t)KTI_MIN(range->window.place.function_size, KTI_LONGEST_FUNCTION),
		&call->arena, &range->window);
}

/* The fault's own instruction, unless the user has chosen a thread or a frame. */
static struct kti_error *find_current(struct kti_call *call, struct range *range)
{
	bool is_chosen = call->focus && (call->focus->thread || call->focus->frame);
	struct kti_current current = { 0 };
	kti_panics panics = { 0 };

	/* Damage elsewhere in the log does not spoil a listing. */
	if (!is_chosen)
		kti_error_free(KTI_ASK_QUIETLY(call->target, &call->arena,
					       call->target->ops->panics, &panics));

	const struct kti_panic *cause = kti_panic_cause(&panics);

	if (cause && cause->stack.frames.count)
		current.stack = cause->stack;
	else
		KTI_TRY(kti_current_frame(call, &current));

	const struct kti_frame *frame = kti_outer_frame(&current.stack, current.frame);
	bool is_return = frame && frame->activation && !frame->activation->state.is_exact;
	struct kti_error *err =
		frame && kti_is_placed(&call->target->program, frame)
			? kti_error_wrap(read_around(call, frame->pc, is_return, range),
					 "the code at the pc")
			: kti_error(KTI_ENOTFOUND,
				    "the code at the pc is in no dump, and no log quotes it");
	struct kti_code_window quoted;

	range->has_mark = true;
	if ((!err && range->window.origin == KTI_CODE_IN_MEMORY) || !cause ||
	    !kti_quoted_code(cause, &quoted))
		return err;
	kti_error_free(err);
	range->window = quoted;
	return NULL;
}

static void load_lines(struct kti_program *program, const struct kti_frame *place)
{
	if (!place->has_pc)
		return;
	kti_program_need_dwarf(program);

	struct kti_module *module = kti_known_code(program, place->pc).module;

	if (module)
		kti_program_load_image(program, module);
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_program *program = &call->target->program;
	struct range range = { .before = BEFORE, .after = AFTER };
	kti_instructions instructions = { 0 };

	if (kti_option_given(&call->args, "n"))
		range = (struct range){ .after = kti_option_number(&call->args, "n", 0) };
	if (!range.after || range.after > MOST_INSTRUCTIONS)
		return kti_error(KTI_EUSAGE, "the count must be from 1 to %d", MOST_INSTRUCTIONS);
	KTI_TRY(call->word_count ? find_named(call, &range) : find_current(call, &range));
	if (range.before)
		stop_at_end(&range.window);
	load_lines(program, &range.window.place);
	KTI_TRY(kti_list_code(program, &range.window, range.before, range.after, &call->arena,
			      &instructions));
	if (!instructions.count)
		return kti_error(KTI_ETRUNCATED, "the code ends within its first instruction");
	if (range.window.origin == KTI_CODE_IN_IMAGE)
		kti_report_note(
			call->report,
			"this code is from the kernel's image, so it lacks any patches made in memory");
	KTI_EACH(instruction, &instructions) {
		struct kti_value *row = kti_row(&call->arena);

		kti_put_instruction(row, instruction,
				    range.has_mark &&
					    instruction->bytes.at ==
						    range.window.bytes.at + range.window.mark);
		kti_put(row, "accesses", KTI_NULL, 0);
		KTI_TRY(kti_emit(call, row));
	}
	return NULL;
}

static void show_function(struct kti_screen *screen, const struct kti_value *row)
{
	kti_print(screen, KTI_HEADING, "%s", kti_get(row, "function")->text);
	if (kti_get(row, "module")->text)
		kti_print(screen, KTI_PLAIN, " [%s]", kti_get(row, "module")->text);
	kti_print(screen, KTI_PLAIN, ":");
	kti_newline(screen);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *address = kti_get(row, "address"), *offset = kti_get(row, "offset");
	const char *file = kti_get(row, "file")->text;
	bool is_current = kti_get(row, "current")->number;

	if (kti_get(row, "function")->text && (is_first || !offset->number))
		show_function(screen, row);
	kti_print(screen, KTI_ALARM, "%s", is_current ? "=> " : "   ");
	if (address->kind)
		kti_print(screen, KTI_FAINT, "0x%016" PRIx64 " ", address->number);
	if (offset->kind)
		kti_print(screen, KTI_PLAIN, "+0x%-5" PRIx64, offset->number);
	kti_tab(screen, address->kind ? TEXT_COLUMN : TEXT_COLUMN - ADDRESS_WIDTH);
	kti_print(screen, is_current ? KTI_ALARM : KTI_PLAIN, "%s", kti_get_text(row, "text", ""));
	if (file) {
		kti_tab(screen, KTI_MAX(SOURCE_COLUMN, screen->column + 2));
		kti_print(screen, KTI_PATH, "%s:%" PRIu64,
			  strrchr(file, '/') ? strrchr(file, '/') + 1 : file,
			  kti_get(row, "line")->number);
	}
	kti_newline(screen);
}

const struct kti_command kti_dis_command = {
	.name = "dis",
	.usage = "[FUNCTION | ADDRESS]",
	.summary = "the instructions around the fault, or those of a function",
	.details =
		"After `thread` or `frame`, it shows those around that frame's pc. An ADDRESS is a\n"
		"number, an expression or NAME+OFFSET. The code is as it was in memory, or as a log\n"
		"quotes it. This needs libopcodes, from binutils-multiarch.\n",
	.group = KTI_GROUP_CRASH,
	.options = KTI_OPTIONS({ "n", KTI_TAKES_NUMBER("COUNT"),
				 .help = "show this many instructions, and none before" }),
	.columns = kti_instruction_columns,
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
