#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/command.h"
#include "inspect/command/data/address.h"

struct match {
	uint64_t address;
	struct kti_place place;
};

struct search {
	struct kti_arena *arena;
	const char *pattern;
	KTI_VECTOR(struct match) matches;
};

static struct kti_error *emit(struct kti_call *call, struct match match)
{
	static const char *const kinds[] = {
		[KTI_SYMBOL_FUNCTION] = "function",
		[KTI_SYMBOL_OBJECT] = "variable",
		[KTI_SYMBOL_LABEL] = "label",
		[KTI_SYMBOL_ABSOLUTE] = "absolute",
	};
	const struct kti_symbol *symbol = match.place.symbol;
	const struct kti_module *module = match.place.module;
	bool is_percpu =
		symbol->kind == KTI_SYMBOL_OBJECT && kti_span_has(module->percpu, symbol->address);
	struct kti_value *row = kti_row(&call->arena);
	const kti_positions *positions = NULL;

	if (symbol->is_code && !module->name)
		kti_program_need_dwarf(&call->target->program);
	if (symbol->is_code && module->dwarf)
		kti_report_damage(call->report,
				  kti_dwarf_positions(module->dwarf, match.address - module->bias,
						      &positions));

	struct kti_position position =
		positions && positions->count ? *KTI_LAST(positions) : (struct kti_position){ 0 };

	kti_put_text(row, "name", symbol->name);
	kti_put(row, "address", KTI_ADDRESS, symbol->address);
	kti_put(row, "offset", KTI_UNSIGNED, match.address - symbol->address);
	kti_put(row, "size", symbol->size ? KTI_UNSIGNED : KTI_NULL, symbol->size);
	kti_put_text(row, "kind", is_percpu ? "per-cpu" : kinds[symbol->kind]);
	kti_put_text(row, "module", module->name);
	kti_put_text(row, "file", position.file);
	kti_put(row, "line", position.line ? KTI_UNSIGNED : KTI_NULL, position.line);
	return kti_emit(call, row);
}

static void collect(struct kti_module *module, const struct kti_symbol *symbol, void *arg)
{
	struct search *search = arg;

	if (!fnmatch(search->pattern, kti_symbol_plain_name(symbol), 0) ||
	    (symbol->is_demangled && !fnmatch(search->pattern, kti_symbol_linkage_name(symbol), 0)))
		*KTI_PUSH(search->arena, &search->matches) =
			(struct match){ symbol->address, { module, symbol, 0 } };
}

static bool is_pattern(const char *text)
{
	for (; *text; text++)
		if (!kti_is_name_char(*text) && !strchr("*?.:", *text))
			return false;
	return true;
}

static struct kti_error *by_address(struct kti_call *call, struct kti_expr *expr, const char *text)
{
	struct match match;

	KTI_TRY(kti_parse_address(expr, text, &match.address));
	KTI_TRY(kti_program_place(expr->program, match.address, &match.place));
	if (match.place.symbol) {
		kti_program_load_image(expr->program, match.place.module);
		return emit(call, match);
	}
	return kti_program_not_found(
		expr->program, "symbol",
		kti_arena_format(&call->arena, "at 0x%" PRIx64, match.address));
}

static struct kti_error *run(struct kti_call *call)
{
	struct search search = { .arena = &call->arena, .pattern = "" };
	struct kti_error *err = NULL;
	struct kti_expr expr;

	KTI_TRY(kti_take_expr(call, &expr));
	KTI_TRY(kti_take_rest(call, &search.pattern));
	if (is_pattern(search.pattern))
		err = kti_program_each_symbol(expr.program, collect, &search);
	/* A variable that the adapter infers is in no table. */
	if (!search.matches.count && is_pattern(search.pattern)) {
		struct kti_place place;

		if (kti_succeeded(kti_program_find(expr.program, search.pattern, &place)))
			collect(place.module, place.symbol, &search);
	}
	if (!search.matches.count) {
		kti_error_free(err);
		if (is_pattern(search.pattern) && strpbrk(search.pattern, "*?"))
			return kti_program_not_found(expr.program, "symbol like", search.pattern);
		return by_address(call, &expr, search.pattern);
	}
	KTI_SORT(&search.matches, kti_compare_keys);
	if (search.matches.count == 1)
		kti_program_load_image(expr.program, search.matches.items->place.module);

	struct kti_error *stopped = NULL;

	for (size_t i = 0; i < search.matches.count && !stopped; i++)
		stopped = emit(call, search.matches.items[i]);
	kti_fail(&err, stopped);
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	uint64_t offset = kti_get(row, "offset")->number;

	(void)is_first;
	kti_print(screen, KTI_PLAIN, "0x%016" PRIx64 " %-8s ",
		  kti_get(row, "address")->number + offset, kti_get_text(row, "kind", ""));
	kti_print(screen, KTI_NAME, "%s", kti_get_text(row, "name", ""));
	if (offset)
		kti_print(screen, KTI_PLAIN, "+0x%" PRIx64, offset);
	if (kti_get(row, "module")->text)
		kti_print(screen, KTI_PLAIN, " [%s]", kti_get(row, "module")->text);
	if (kti_get(row, "size")->kind)
		kti_print(screen, KTI_PLAIN, " (%" PRIu64 " bytes)", kti_get(row, "size")->number);
	if (kti_get(row, "file")->text) {
		kti_print(screen, KTI_PLAIN, " at ");
		kti_print(screen, KTI_PATH, "%s:%" PRIu64, kti_get(row, "file")->text,
			  kti_get(row, "line")->number);
	}
	kti_newline(screen);
}

const struct kti_command kti_sym_command = {
	.name = "sym",
	.usage = "NAME | PATTERN | ADDRESS",
	.summary = "symbols by name, or the symbol at an address",
	.details = "A PATTERN has * or ? in it. An ADDRESS is a number or an expression.\n",
	.group = KTI_GROUP_DATA,
	.options = KTI_OPTIONS(KTI_CPU_OPTION),
	.columns = KTI_COLUMNS({ "name", KTI_AS_TEXT }, { "address", KTI_AS_ADDRESS },
			       { "offset", KTI_AS_NUMBER }, { "size", KTI_AS_BYTES },
			       { "kind", KTI_AS_TEXT }, { "module", KTI_AS_TEXT },
			       { "file", KTI_AS_TEXT }, { "line", KTI_AS_NUMBER }),
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
