#include <string.h>

#include "inspect/command/focus.h"

#define OFFSET_COLUMN 56

static int64_t size_of(struct kti_type *type)
{
	uint64_t size;

	return kti_succeeded(kti_type_size(type, &size)) ? (int64_t)size : KTI_UNKNOWN;
}

/* A member of an unnamed type has its own members, since `type` could not be asked for them. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static struct kti_error *put_members(struct kti_value *row, struct kti_type *type, uint64_t base,
				     int depth, int *budget)
{
	struct kti_value *list = kti_put(row, "members", KTI_LIST, 0);

	if (depth > KTI_MAX_TYPE_DEPTH || --*budget < 0)
		return kti_type_error(KTI_ECORRUPT, "", type,
				      " contains itself, or too many unnamed types");
	KTI_TRY(kti_check_interrupt());
	KTI_TRY(kti_type_resolve(&type));
	KTI_EACH(member, &type->members) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);
		uint64_t bit = base + member->bit_offset;

		kti_put_text(out, "name", member->name);
		kti_put_text(out, "type", kti_type_declare(row->arena, member->type, ""))->remark =
			kti_type_declare(row->arena, member->type,
					 member->name ? member->name : "");
		kti_put(out, "offset", KTI_UNSIGNED, bit / 8);
		kti_put_known(out, "size", member->bit_size ? KTI_UNKNOWN : size_of(member->type));
		kti_put_known(out, "bit_offset",
			      member->bit_size ? (int64_t)(bit % 8) : KTI_UNKNOWN);
		kti_put_known(out, "bit_size",
			      member->bit_size ? (int64_t)member->bit_size : KTI_UNKNOWN);
		if (kti_type_is_record(member->type) && !member->type->name)
			KTI_TRY(put_members(out, member->type, bit, depth + 1, budget));
	}
	return NULL;
}

static void put_enumerators(struct kti_value *row, const struct kti_type *type)
{
	struct kti_value *record = kti_put(row, "enumerators", KTI_RECORD, 0);

	KTI_EACH(entry, &type->enumerators)
		kti_put(record, entry->name, type->is_signed ? KTI_SIGNED : KTI_UNSIGNED,
			entry->value);
}

/* A bare name may also be a tag, since people leave out "struct". */
static struct kti_error *find_type(struct kti_expr *expr, const char *text, struct kti_type **type)
{
	static const enum kti_kind kinds[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM };
	struct kti_object object;
	struct kti_error *err = kti_expr_evaluate(expr, text, &object);

	*type = object.type;
	for (size_t i = 0; kti_error_is(err, KTI_ENOTFOUND) && i < KTI_COUNT(kinds); i++) {
		if (kti_succeeded(kti_program_type(expr->program, kinds[i], text, type))) {
			kti_error_free(err);
			return NULL;
		}
	}
	if (!err && *type == &kti_void && strcmp(text, "void") != 0)
		return kti_program_not_found(expr->program, "type for", text);
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_expr expr = kti_call_expr(call);
	struct kti_value *row = kti_row(&call->arena);
	const char *text = "";
	struct kti_type *type;

	expr.only_type = true;
	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(find_type(&expr, text, &type));
	kti_put_text(row, "type", kti_type_declare(&call->arena, type, ""));
	KTI_TRY(kti_type_resolve(&type));
	kti_put_text(row, "underlying", kti_type_declare(&call->arena, type, ""));
	kti_put_text(row, "kind", kti_kind_name(type->kind));
	kti_put_known(row, "size", type->is_incomplete ? KTI_UNKNOWN : size_of(type));
	if (kti_type_is_record(type))
		KTI_TRY(put_members(row, type, 0, 0, &(int){ KTI_MAX_UNNAMED_TYPES }));
	if (type->kind == KTI_ENUM)
		put_enumerators(row, type);
	return kti_emit(call, row);
}

static void show_place(struct kti_screen *screen, const struct kti_value *member)
{
	uint64_t offset = kti_get(member, "offset")->number;

	kti_tab(screen, OFFSET_COLUMN);
	if (kti_get(member, "bit_size")->kind)
		kti_print(screen, KTI_FAINT, "/* %6" PRIu64 ", bit %" PRIu64 " */", offset,
			  kti_get(member, "bit_offset")->number);
	else
		kti_print(screen, KTI_FAINT, "/* %6" PRIu64 " %6" PRIu64 " */", offset,
			  kti_get(member, "size")->number);
	kti_newline(screen);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void show_members(struct kti_screen *screen, const struct kti_value *members, size_t indent)
{
	for (const struct kti_value *member = members->first; member; member = member->next) {
		const char *declaration = kti_get(member, "type")->remark,
			   *body = strstr(declaration, "{...}");

		kti_tab(screen, indent);
		if (body && kti_get(member, "members")->kind) {
			kti_print(screen, KTI_PLAIN, "%.*s{", (int)(body - declaration),
				  declaration);
			kti_newline(screen);
			show_members(screen, kti_get(member, "members"), indent + 4);
			kti_tab(screen, indent);
			declaration = body + strlen("{...");
		}
		kti_print(screen, KTI_PLAIN, "%s", declaration);
		if (kti_get(member, "bit_size")->kind)
			kti_print(screen, KTI_PLAIN, " : %" PRIu64,
				  kti_get(member, "bit_size")->number);
		kti_print(screen, KTI_PLAIN, ";");
		show_place(screen, member);
	}
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *members = kti_get(row, "members"),
			       *enumerators = kti_get(row, "enumerators");
	const char *name = kti_get_text(row, "type", ""),
		   *underlying = kti_get_text(row, "underlying", "");

	(void)is_first;
	if (strcmp(name, underlying) != 0)
		kti_print(screen, KTI_HEADING, "%s = ", name);
	kti_print(screen, KTI_HEADING, "%.*s",
		  (int)(members->kind || enumerators->kind ? strcspn(underlying, "{")
							   : strlen(underlying)),
		  underlying);
	if (members->kind || enumerators->kind) {
		kti_print(screen, KTI_PLAIN, strchr(underlying, '{') ? "{" : " {");
		if (members->kind) {
			kti_tab(screen, OFFSET_COLUMN);
			kti_print(screen, KTI_FAINT, "/* offset   size */");
		}
		kti_newline(screen);
		show_members(screen, members, 4);
		for (const struct kti_value *entry = enumerators->first; entry;
		     entry = entry->next) {
			kti_print(screen, KTI_PLAIN, "    %s = ", entry->key);
			kti_print_scalar(screen, KTI_PLAIN, entry);
			kti_print(screen, KTI_PLAIN, ",");
			kti_newline(screen);
		}
		kti_print(screen, KTI_PLAIN, "}");
	}
	if (kti_get(row, "size")->kind)
		kti_print(screen, KTI_FAINT, "  /* %" PRIu64 " bytes */",
			  kti_get(row, "size")->number);
	kti_newline(screen);
}

const struct kti_command kti_type_command = {
	.name = "type",
	.usage = "TYPE | EXPRESSION",
	.summary = "a type's layout",
	.details = "Offsets and sizes are in bytes. An expression is not evaluated.\n",
	.group = KTI_GROUP_DATA,
	.columns = KTI_COLUMNS({ "type", KTI_AS_TEXT }, { "underlying", KTI_AS_TEXT },
			       { "kind", KTI_AS_TEXT }, { "size", KTI_AS_BYTES },
			       { "members", KTI_AS_LIST }, { "enumerators", KTI_AS_RECORD }),
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
