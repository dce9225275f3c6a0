#include "inspect/front/complete.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/focus.h"
#include "inspect/command/pipeline/pipeline.h"
#include "inspect/command/walk/walk.h"

struct search {
	struct kti_call call;
	struct kti_program *program;
	const char *prefix;
	struct kti_arena *arena;
	kti_words *found;
	const struct kti_object *scope;
};

static void offer(const char *word, void *arg)
{
	struct search *search = arg;

	if (word && kti_after(word, search->prefix))
		*KTI_PUSH(search->arena, search->found) = word;
}

static void offer_symbol(struct kti_module *module, const struct kti_symbol *symbol, void *arg)
{
	(void)module;
	offer(kti_symbol_plain_name(symbol), arg);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void offer_members(struct search *search, struct kti_type *type, int depth)
{
	if (depth > KTI_MAX_TYPE_DEPTH || !kti_type_is_record(type) ||
	    !kti_succeeded(kti_type_resolve(&type)))
		return;
	KTI_EACH(member, &type->members) {
		offer(member->name, search);
		if (!member->name)
			offer_members(search, member->type, depth + 1);
	}
}

static void offer_members_of(struct search *search, struct kti_object object)
{
	struct kti_type *type = kti_type_strip(object.type);

	offer_members(search,
		      type->kind == KTI_POINTER || type->kind == KTI_ARRAY ? type->target : type,
		      0);
}

/* Where the operand that ends at `end` starts: a run of names, members and bracketed groups. */
static size_t operand_start(const char *text, size_t end)
{
	for (int depth = 0; end; end--) {
		char c = text[end - 1];

		if (end > 1 && kti_after(text + end - 2, "->"))
			end--;
		else if (c == ')' || c == ']')
			depth++;
		else if (c == '(' || c == '['
				 ? !depth--
				 : !depth && !kti_is_name_char(c) && c != '.' && c != '$')
			break;
		/* In "(type)name.member" the cast applies last. */
		else if (!depth && end > 1 && text[end - 2] == ')' && kti_is_name_char(c))
			return end - 1;
	}
	return end;
}

static void complete_member(struct search *search, const char *text, size_t end)
{
	struct kti_expr expr = kti_call_expr(&search->call);
	size_t start = operand_start(text, end);
	struct kti_object object;

	expr.scope = search->scope;
	expr.only_type = true;
	if (!kti_succeeded(kti_expr_evaluate(
		    &expr, kti_arena_text(search->arena, text + start, end - start), &object)))
		return;
	offer_members_of(search, object);
}

static bool ends_with(const char *text, size_t len, const char *suffix)
{
	return len >= strlen(suffix) && kti_after(text + len - strlen(suffix), suffix);
}

static void offer_tags_in(struct search *search, struct kti_module *module, enum kti_kind kind)
{
	kti_program_load_btf(search->program, module);
	if (module->btf)
		kti_btf_type_names(module->btf, kind, offer, search);
	else if (module->dwarf)
		kti_error_free(kti_dwarf_type_names(module->dwarf, kind, offer, search));
}

static void offer_tags(struct search *search, enum kti_kind kind)
{
	kti_program_load(search->program);
	offer_tags_in(search, &search->program->kernel, kind);
	kti_error_free(kti_program_list_modules(search->program));
	KTI_EACH(module, &search->program->modules)
		offer_tags_in(search, module, kind);
}

static void complete_expression(struct search *search, const char *text)
{
	static const enum kti_kind tagged[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM };
	size_t len = strlen(text);

	while (len && text[len - 1] == ' ')
		len--;
	if (ends_with(text, len, ".") || ends_with(text, len, "->")) {
		complete_member(search, text, len - (text[len - 1] == '.' ? 1 : 2));
		return;
	}
	for (size_t i = 0; i < KTI_COUNT(tagged); i++) {
		if (ends_with(text, len, kti_kind_name(tagged[i]))) {
			offer_tags(search, tagged[i]);
			return;
		}
	}
	/* A member is far more often meant than any of the thousands of symbols. */
	if (search->scope)
		offer_members_of(search, *search->scope);
	if (!search->found->count)
		kti_error_free(kti_program_each_symbol(search->program, offer_symbol, search));
}

/* What the stages so far yield is learnt by running them, up to their first object. */
static void complete_in_scope(struct search *search, const char *stages, const char *text)
{
	struct kti_object first;

	search->scope = kti_walk_first(&search->call, stages, &first) ? &first : NULL;
	complete_expression(search, text);
	search->scope = NULL;
}

static void offer_walkers(struct search *search)
{
	const struct kti_walker *named;

	for (size_t i = 0; (named = kti_target_walker(search->call.target, i)); i++)
		offer(named->name, search);
	for (const struct kti_generic_walker *each = kti_generic_walkers; each->name; each++)
		offer(each->name, search);
}

/* `stage` is the line's last, and may be the line. Returns true for whole words. */
static bool complete_walk(struct search *search, const char *line, const char *stage)
{
	const char *text = stage + strspn(stage, " \t"),
		   *name = kti_take_word(&text, search->arena);

	if (!*name) {
		for (size_t i = 0; kti_walk_stage_name(i); i++)
			offer(kti_walk_stage_name(i), search);
		offer("bt", search);
		return true;
	}
	if (!*text && !strcmp(name, "walk")) {
		offer_walkers(search);
		return true;
	}
	if (stage == line)
		complete_expression(search, text);
	else
		complete_in_scope(search,
				  kti_arena_text(search->arena, line, (size_t)(stage - line) - 1),
				  text);
	return false;
}

static bool complete_row_stage(struct search *search, const char *stage)
{
	bool wants_name = !stage[strspn(stage, " \t")];

	for (size_t i = 0; wants_name && kti_row_stage_name(i); i++)
		offer(kti_row_stage_name(i), search);
	for (const struct kti_column *column = search->call.command->columns;
	     !wants_name && column && column->key; column++)
		offer(column->key, search);
	return wants_name;
}

static bool complete_options(struct search *search)
{
	for (const struct kti_option *option = search->call.command->options;
	     option && option->name; option++)
		offer(option->name, search);
	return true;
}

static bool complete_line(struct search *search, const char *line)
{
	const struct kti_command *command = search->call.command;
	const char *stage = line, *after_name = line + (*line == '$' ? 0 : strcspn(line, " \t"));

	if (!*line || command == &kti_help_command) {
		for (size_t i = 0; kti_command_at(i); i++)
			if (kti_command_suits(kti_command_at(i), search->call.target))
				offer(kti_command_at(i)->name, search);
		offer(*line ? NULL : "quit", search);
		return true;
	}
	if (!command)
		return false;
	while (command->bars != KTI_BARS_ARE_C && stage[kti_stage_len(stage)])
		stage += kti_stage_len(stage) + 1;
	if (stage == line && ends_with(line, strlen(line), " --"))
		return complete_options(search);
	if (command == &kti_walk_command && search->program->arch)
		return complete_walk(search, line, stage);
	if (stage != line)
		return complete_row_stage(search, stage);
	if (command->takes_expression && search->program->arch)
		complete_expression(search, after_name);
	return false;
}

bool kti_complete(struct kti_session *session, const char *before, const char *prefix,
		  struct kti_arena *arena, kti_words *found)
{
	const char *line = strrchr(before, ';') ? strrchr(before, ';') + 1 : before;
	struct search search = { .call = { .command = kti_command_of_line(line),
					   .target = session->target,
					   .report = &session->report,
					   .focus = &session->focus },
				 .program = &session->target->program,
				 .prefix = prefix,
				 .arena = arena,
				 .found = found };
	bool is_whole = complete_line(&search, line + strspn(line, " \t"));

	kti_arena_free(&search.call.arena);
	return is_whole;
}
