#include "inspect/front/complete.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/walk/pipeline.h"

struct search {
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
		else if (c == '(' || c == '[' ? !depth--
					      : !depth && !kti_is_name_char(c) && c != '.')
			break;
		/* In "(type)name.member" the cast applies last. */
		else if (!depth && end > 1 && text[end - 2] == ')' && kti_is_name_char(c))
			return end - 1;
	}
	return end;
}

static void complete_member(struct search *search, const char *text, size_t end)
{
	struct kti_expr expr = { .program = search->program,
				 .arena = search->arena,
				 .scope = search->scope,
				 .only_type = true };
	size_t start = operand_start(text, end);
	struct kti_object object;

	if (!kti_succeeded(kti_expr_evaluate(
		    &expr, kti_arena_text(search->arena, text + start, end - start), &object)))
		return;
	offer_members_of(search, object);
}

static bool ends_with(const char *text, size_t len, const char *suffix)
{
	return len >= strlen(suffix) && kti_after(text + len - strlen(suffix), suffix);
}

static void complete_expression(struct search *search, const char *text)
{
	static const enum kti_kind tagged[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM };
	struct kti_dwarf *dwarf = search->program->kernel.dwarf;
	struct kti_btf *btf = search->program->btf;
	size_t len = strlen(text);

	while (len && text[len - 1] == ' ')
		len--;
	if (ends_with(text, len, ".") || ends_with(text, len, "->")) {
		complete_member(search, text, len - (text[len - 1] == '.' ? 1 : 2));
		return;
	}
	for (size_t i = 0; i < KTI_COUNT(tagged); i++) {
		if ((!dwarf && !btf) || !ends_with(text, len, kti_kind_name(tagged[i])))
			continue;
		if (btf)
			kti_btf_type_names(btf, tagged[i], offer, search);
		else
			kti_error_free(kti_dwarf_type_names(dwarf, tagged[i], offer, search));
		return;
	}
	/* A member is far more often meant than any of the thousands of symbols. */
	if (search->scope)
		offer_members_of(search, *search->scope);
	if (!search->found->count)
		kti_error_free(kti_program_each_symbol(search->program, offer_symbol, search));
}

/* What the stages so far yield is learnt by running them. */
static void complete_in_scope(struct search *search, struct kti_target *target, const char *stages,
			      const char *text)
{
	struct kti_call call = { .command = &kti_walk_command,
				 .target = target,
				 .report = target->program.report };
	struct kti_pipeline pipeline = { .call = &call };

	if (kti_succeeded(kti_take_expr(&call, &pipeline.expr)) &&
	    kti_succeeded(kti_pipeline_run(&pipeline, stages, false)) && pipeline.objects.count)
		search->scope = pipeline.objects.items;
	complete_expression(search, text);
	search->scope = NULL;
	kti_arena_free(&call.arena);
}

/* Returns true for the names of stages and walkers. */
static bool complete_pipeline(struct search *search, struct kti_target *target, const char *line)
{
	const char *stage = line;

	while (stage[kti_stage_len(stage)])
		stage += kti_stage_len(stage) + 1;

	const char *text = stage + strspn(stage, " \t"),
		   *name = kti_take_word(&text, search->arena);

	if (!*name) {
		for (const struct kti_stage *each = kti_stages; each->name; each++)
			offer(each->name, search);
		return true;
	}
	if (!*text && !strcmp(name, "walk")) {
		for (const struct kti_walker *each = kti_walkers_of(target); each->name; each++)
			offer(each->name, search);
		for (const struct kti_generic_walker *each = kti_generic_walkers; each->name;
		     each++)
			offer(each->name, search);
		return true;
	}
	if (stage == line)
		complete_expression(search, text);
	else
		complete_in_scope(search, target,
				  kti_arena_text(search->arena, line, (size_t)(stage - line) - 1) +
					  strlen("walk"),
				  text);
	return false;
}

bool kti_complete(struct kti_target *target, const char *before, const char *prefix,
		  struct kti_arena *arena, kti_words *found)
{
	struct search search = { &target->program, prefix, arena, found, NULL };
	const char *line = strrchr(before, ';') ? strrchr(before, ';') + 1 : before;

	line += strspn(line, " \t");

	size_t len = strcspn(line, " \t");
	const struct kti_command *command = kti_command_find(kti_arena_text(arena, line, len));

	if (!len || command == &kti_help_command) {
		for (const struct kti_command *const *each = kti_commands; *each; each++)
			offer((*each)->name, &search);
		offer(len ? NULL : "quit", &search);
		return true;
	}
	if (command == &kti_walk_command && target->program.arch)
		return complete_pipeline(&search, target, line);
	if (command && command->takes_expression && target->program.arch)
		complete_expression(&search, line + len);
	return false;
}
