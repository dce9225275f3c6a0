/* Walkers for any list, tree or array, which the user describes by type and member. */
#include <string.h>

#include "inspect/command/walk/pipeline.h"
#include "inspect/debug/radix.h"

#define MAX_ELEMENTS (1 << 23)

static bool is_pointer(struct kti_object object)
{
	return kti_type_strip(object.type)->kind == KTI_POINTER;
}

static struct kti_object pointee(struct kti_object object, struct kti_error **err)
{
	return is_pointer(object) ? kti_element(object, 0, err) : object;
}

/* With BTF alone, most variables have an address and no type. */
static struct kti_object head_at(struct kti_object start, const char *tag, struct kti_error **err)
{
	if (start.is_value && kti_type_is_integer(start.type))
		return kti_struct_at(start.program, tag, start.value, err);
	start = pointee(start, err);
	return kti_type_strip(start.type)->kind == KTI_VOID
		       ? kti_struct_at(start.program, tag, start.address, err)
		       : start;
}

static struct kti_error *check_end(const char *rest)
{
	return *rest ? kti_error(KTI_EUSAGE, "\"%s\" is one argument too many", rest) : NULL;
}

/* A struct needs only its tag. */
static struct kti_error *take_type(struct kti_pipeline *pipeline, const char **text,
				   struct kti_type **type)
{
	struct kti_program *program = pipeline->expr.program;
	const char *name = kti_take_word(text, pipeline->expr.arena);
	bool is_union = !strcmp(name, "union");

	if (is_union || !strcmp(name, "struct"))
		name = kti_take_word(text, pipeline->expr.arena);
	if (!*name)
		return kti_error(KTI_EUSAGE, "a type is missing; `walk` lists the arguments");

	struct kti_error *err =
		kti_program_type(program, is_union ? KTI_UNION : KTI_STRUCT, name, type);

	if (!err || !kti_succeeded(kti_program_type(program, KTI_TYPEDEF, name, type)))
		return err;
	kti_error_free(err);
	return NULL;
}

/* The arguments TYPE MEMBER */
static struct kti_error *parse_shape(struct kti_pipeline *pipeline, const char *text,
				     struct kti_shape *shape)
{
	*shape = (struct kti_shape){ 0 };
	KTI_TRY(take_type(pipeline, &text, &shape->entry));

	struct kti_object entry = kti_object_at(pipeline->expr.program, shape->entry, 0);
	struct kti_expr expr = pipeline->expr;

	expr.scope = &entry;
	return kti_expr_evaluate(&expr, kti_arena_format(expr.arena, "this->%s", text),
				 &shape->node);
}

/* A member of the wrong type would yield objects that are not there. */
static struct kti_error *check_link(struct kti_object link, struct kti_type *node)
{
	if (!is_pointer(link))
		return kti_type_error(KTI_EUSAGE, "a link must be a pointer, and not ", link.type,
				      "");

	const struct kti_type *target = kti_type_strip(kti_type_strip(link.type)->target);
	const char *name = kti_type_strip(node)->name;

	if (target->kind == KTI_VOID || target == kti_type_strip(node) ||
	    (name && target->name && !strcmp(name, target->name)))
		return NULL;
	return kti_error_wrap(kti_type_error(KTI_EUSAGE, "it is linked by ", link.type, ""),
			      "the member does not fit");
}

/* For nodes that point to one another, and are not inside something else. */
static struct kti_error *walk_nodes(struct kti_pipeline *pipeline, struct kti_object start,
				    const char *next, const char *right, kti_objects *found)
{
	struct kti_arena *arena = pipeline->expr.arena;
	struct kti_error *err = NULL;
	struct kti_object first = pointee(start, &err),
			  node = kti_object_at(first.program, first.type, 0);
	struct kti_object links[] = { kti_member(node, next, &err),
				      kti_member(node, right ? right : next, &err) };

	KTI_TRY(err);
	for (size_t i = 0; i < KTI_COUNT(links); i++)
		KTI_TRY(check_link(links[i], node.type));
	first = kti_object_value(node.program,
				 kti_type_pointer(arena, node.type, node.program->arch->word_size),
				 first.address);
	return kti_nodes_collect(
		first,
		(struct kti_shape){
			.entry = node.type, .node = node, .next = next, .right = right },
		arena, found);
}

static struct kti_error *walk_list(struct kti_pipeline *pipeline, struct kti_object start,
				   const char *rest, kti_objects *found)
{
	const char *after = rest, *word = kti_take_word(&after, pipeline->expr.arena);
	struct kti_error *err = NULL;
	struct kti_shape shape;

	if (*word && !*after)
		return walk_nodes(pipeline, start, word, NULL, found);
	KTI_TRY(parse_shape(pipeline, rest, &shape));

	struct kti_object head =
		head_at(start, kti_has(shape.node, "pprev") ? "hlist_head" : "list_head", &err);
	bool is_ring = kti_has(head, "next") && kti_has(head, "prev");

	if (!is_ring && !kti_has(head, "first"))
		kti_fail(&err,
			 kti_type_error(
				 KTI_EUSAGE, "", head.type,
				 " is no head of a list: it has neither next and prev, nor first"));

	struct kti_object link = kti_member(head, is_ring ? "next" : "first", &err);

	KTI_TRY(err ? err : check_link(link, shape.node.type));
	if (is_ring)
		return kti_ring_collect(head, shape, pipeline->expr.arena, found);
	shape.next = "next";
	shape.back = kti_has(shape.node, "pprev") ? "pprev" : NULL;
	word = kti_type_strip(shape.node.type)->name;
	shape.ends_odd = word && !strcmp(word, "hlist_nulls_node");
	return kti_nodes_collect(link, shape, pipeline->expr.arena, found);
}

static struct kti_error *walk_tree(struct kti_pipeline *pipeline, struct kti_object start,
				   const char *rest, kti_objects *found)
{
	const char *left = kti_take_word(&rest, pipeline->expr.arena);
	const char *right = kti_take_word(&rest, pipeline->expr.arena);

	if (!*right)
		return kti_error(KTI_EUSAGE, "walk tree needs the members for left and right");
	KTI_TRY(check_end(rest));
	return walk_nodes(pipeline, start, left, right, found);
}

static struct kti_error *walk_rbtree(struct kti_pipeline *pipeline, struct kti_object start,
				     const char *rest, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_shape shape;

	KTI_TRY(parse_shape(pipeline, rest, &shape));
	start = head_at(start, "rb_root", &err);

	struct kti_object root =
		kti_member(start, kti_has(start, "rb_root") ? "rb_root.rb_node" : "rb_node", &err);

	KTI_TRY(err ? err : check_link(root, shape.node.type));
	shape.next = "rb_left";
	shape.right = "rb_right";
	shape.back = kti_has(shape.node, "__rb_parent_color") ? "__rb_parent_color" : NULL;
	return kti_nodes_collect(root, shape, pipeline->expr.arena, found);
}

static struct kti_error *walk_radix(struct kti_pipeline *pipeline, struct kti_object start,
				    const char *rest, kti_objects *found)
{
	struct kti_type *type = NULL;

	KTI_TRY(take_type(pipeline, &rest, &type));
	KTI_TRY(check_end(rest));
	return kti_radix_collect(start, type, pipeline->expr.arena, found);
}

static struct kti_error *walk_array(struct kti_pipeline *pipeline, struct kti_object start,
				    const char *rest, kti_objects *found)
{
	const struct kti_type *type = kti_type_strip(start.type);
	uint64_t count = type->length;
	struct kti_error *err = NULL;
	struct kti_object length, first = kti_element(start, 0, &err);
	uint64_t size = kti_sizeof(first, &err);

	KTI_TRY(err);
	if (*rest) {
		KTI_TRY(kti_expr_evaluate(&pipeline->expr, rest, &length));
		count = kti_read(length, "", &err);
		KTI_TRY(err);
	} else if (!count) {
		return kti_type_error(KTI_EUSAGE, "", start.type,
				      " has no length, so give a count");
	}
	if (count > MAX_ELEMENTS)
		return kti_error(KTI_EFAILED, "%" PRId64 " is not a count from 0 to %d",
				 (int64_t)count, MAX_ELEMENTS);
	if (count && !first.address)
		return kti_error(KTI_EUNMAPPED, "the array is at address 0");
	if (type->length > 1 && count > type->length)
		kti_report_note(pipeline->call->report, "the array has only %" PRIu64 " elements",
				type->length);
	for (; count--; first.address += size)
		*KTI_PUSH(pipeline->expr.arena, found) = first;
	return NULL;
}

/* A per-CPU variable is evaluated anew for each CPU, since a pointer in it may be followed. */
static struct kti_error *walk_percpu(struct kti_pipeline *pipeline, struct kti_object start,
				     const char *rest, kti_objects *found)
{
	const struct kti_explorer *explorer = pipeline->call->target->ops->explorer;
	struct kti_expr expr = pipeline->expr;
	bool is_variable = expr.used_cpu;
	kti_cpus cpus = { 0 };

	KTI_TRY(check_end(rest));
	if (!explorer || (!is_variable && !is_pointer(start)))
		return kti_error(KTI_EUSAGE, "that is neither a per-CPU variable nor a pointer");

	struct kti_error *err = NULL, *damage = explorer->cpus(expr.program, expr.arena, &cpus);
	struct kti_object copy = is_variable ? start : pointee(start, &err), shared = copy;

	KTI_EACH(cpu, &cpus) {
		if (!is_variable && !shared.address)
			break;
		expr.cpu = *cpu;
		if (is_variable)
			kti_fail(&err, kti_expr_evaluate(&expr, pipeline->start, &copy));
		else
			copy = kti_per_cpu(shared, *cpu, &err);
		if (!err)
			*KTI_PUSH(expr.arena, found) = copy;
	}
	kti_fail(&err, damage);
	return err;
}

static struct kti_error *walk_object(struct kti_pipeline *pipeline, struct kti_object start,
				     const char *rest, kti_objects *found)
{
	struct kti_error *err = check_end(rest);
	struct kti_object object = pointee(start, &err);

	if (!err && (object.address || !is_pointer(start)))
		*KTI_PUSH(pipeline->expr.arena, found) = object;
	return err;
}

const struct kti_generic_walker kti_generic_walkers[] = {
	{ "list", "HEAD [TYPE] MEMBER",
	  "a list_head, hlist or llist; with no TYPE, nodes linked by MEMBER", walk_list },
	{ "rbtree", "ROOT TYPE MEMBER", "a red-black tree, in order", walk_rbtree },
	{ "tree", "ROOT LEFT RIGHT", "any binary tree, in order", walk_tree },
	{ "xarray", "TREE TYPE", "what an xarray or a maple tree points to", walk_radix },
	{ "array", "ARRAY [COUNT]", "the elements of an array, or at a pointer", walk_array },
	{ "percpu", "EXPR", "each CPU's copy, of a variable or at a per-CPU pointer", walk_percpu },
	{ "object", "EXPR", "one object, or what a pointer leads to unless it is NULL",
	  walk_object },
	{ 0 },
};

struct containing {
	struct kti_shape shape;
	kti_objects found;
};

static struct kti_error *add_container(struct kti_pipeline *pipeline, void *arg)
{
	struct containing *containing = arg;
	struct kti_error *err = NULL;
	struct kti_object inner = pointee(*pipeline->expr.scope, &err);

	if (!err && inner.address)
		*KTI_PUSH(&pipeline->call->arena, &containing->found) =
			kti_object_at(inner.program, containing->shape.entry,
				      inner.address - containing->shape.node.address);
	return err;
}

struct kti_error *kti_container_stage(struct kti_pipeline *pipeline, const char *text)
{
	struct containing containing = { 0 };

	KTI_TRY(parse_shape(pipeline, text, &containing.shape));
	KTI_TRY(kti_pipeline_each(pipeline, add_container, &containing));
	pipeline->objects = containing.found;
	return NULL;
}
