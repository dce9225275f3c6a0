/* Walkers for any list, tree or array, which the user describes by type and member. */
#include <string.h>

#include "inspect/command/walk/walk.h"
#include "inspect/debug/object/list.h"
#include "inspect/model/explorer.h"

#define MOST_UNCHECKED 65536 /* elements; a longer array must end in mapped memory */

static struct kti_object pointee(struct kti_query *q, struct kti_object object)
{
	return kti_type_is_pointer(object.type) ? kti_element(q, object, 0) : object;
}

static struct kti_object evaluate(struct kti_query *q, struct kti_expr expr, const char *text)
{
	return kti_expr_run(q, &expr, kti_expr_parse(q, &expr, text));
}

/* With BTF alone, most variables have an address and no type. */
static struct kti_object head_at(struct kti_query *q, struct kti_object start, const char *tag)
{
	if (start.is_value && kti_type_is_integer(start.type))
		return kti_struct_at(q, tag, start.value);
	start = pointee(q, start);
	return kti_type_strip(start.type)->kind == KTI_VOID ? kti_struct_at(q, tag, start.address)
							    : start;
}

static void check_end(struct kti_query *q, const char *rest)
{
	if (*rest)
		kti_raise(q, KTI_EUSAGE, "\"%s\" is one argument too many", rest);
}

/* A struct needs only its tag. */
static struct kti_type *take_type(struct kti_query *q, const char **text)
{
	const char *name = kti_take_word(text, q->arena);
	bool is_union = !strcmp(name, "union");
	struct kti_type *type = NULL;

	if (is_union || !strcmp(name, "struct"))
		name = kti_take_word(text, q->arena);
	if (!*name)
		kti_raise(q, KTI_EUSAGE, "a type is missing; `walk` lists the arguments");
	if (q->error)
		return &kti_void;

	struct kti_error *err =
		kti_program_type(q->program, is_union ? KTI_UNION : KTI_STRUCT, name, &type);

	if (err && kti_succeeded(kti_program_type(q->program, KTI_TYPEDEF, name, &type)))
		kti_error_free(err);
	else
		kti_check(q, err);
	return q->error ? &kti_void : type;
}

/* The arguments TYPE MEMBER */
static struct kti_shape parse_shape(struct kti_query *q, struct kti_expr expr, const char *text)
{
	struct kti_object entry = kti_object_at(q->program, take_type(q, &text), 0);

	expr.scope = &entry;
	return (struct kti_shape){
		.entry = entry.type,
		.node = evaluate(q, expr, kti_arena_format(q->arena, "this->%s", text)),
	};
}

/* A member of the wrong type would yield objects that are not there. */
static void check_link(struct kti_query *q, struct kti_object link, struct kti_type *node)
{
	if (!kti_type_is_pointer(link.type)) {
		kti_check(q, kti_type_error(KTI_EUSAGE, "a link must be a pointer, and not ",
					    link.type, ""));
		return;
	}

	const struct kti_type *target = kti_type_strip(kti_type_strip(link.type)->target);
	const char *name = kti_type_strip(node)->name;

	if (target->kind != KTI_VOID && target != kti_type_strip(node) &&
	    (!name || !target->name || strcmp(name, target->name) != 0))
		kti_check(q, kti_type_error(KTI_EUSAGE, "the member does not fit: it is linked by ",
					    link.type, ""));
}

/* For nodes that point to one another, and are not inside something else. */
static struct kti_iterator *open_nodes(struct kti_query *q, struct kti_object start,
				       const char *next, const char *right)
{
	struct kti_object first = pointee(q, start), node = first;

	node.address = 0;
	check_link(q, kti_member(q, node, next), node.type);
	check_link(q, kti_member(q, node, right ? right : next), node.type);
	return kti_nodes(q, kti_op_address(q, first),
			 (struct kti_shape){ node.type, node, .next = next, .right = right });
}

static struct kti_iterator *open_list(struct kti_query *q, struct kti_expr *expr,
				      struct kti_walk_start start)
{
	const char *after = start.rest, *word = kti_take_word(&after, q->arena);

	if (*word && !*after)
		return open_nodes(q, start.object, word, NULL);

	struct kti_shape shape = parse_shape(q, *expr, start.rest);
	bool is_hashed = kti_has(shape.node, "pprev");
	struct kti_object head = head_at(q, start.object, is_hashed ? "hlist_head" : "list_head");
	bool is_ring = kti_has(head, "next") && kti_has(head, "prev");

	if (!is_ring && !kti_has(head, "first"))
		kti_check(
			q,
			kti_type_error(
				KTI_EUSAGE, "", head.type,
				" is no head of a list: it has neither next and prev, nor first"));

	struct kti_object link = kti_member(q, head, is_ring ? "next" : "first");
	const char *tag = kti_type_strip(shape.node.type)->name;

	check_link(q, link, shape.node.type);
	if (is_ring)
		return kti_circular(q, head, shape);
	shape.next = "next";
	shape.back = is_hashed ? "pprev" : NULL;
	shape.ends_odd = tag && !strcmp(tag, "hlist_nulls_node");
	return kti_nodes(q, link, shape);
}

static struct kti_iterator *open_tree(struct kti_query *q, struct kti_expr *expr,
				      struct kti_walk_start start)
{
	const char *left = kti_take_word(&start.rest, q->arena);
	const char *right = kti_take_word(&start.rest, q->arena);

	(void)expr;
	if (!*right)
		kti_raise(q, KTI_EUSAGE, "walk tree needs the members for left and right");
	check_end(q, start.rest);
	return open_nodes(q, start.object, left, right);
}

static struct kti_iterator *open_rbtree(struct kti_query *q, struct kti_expr *expr,
					struct kti_walk_start start)
{
	struct kti_shape shape = parse_shape(q, *expr, start.rest);
	struct kti_object head = head_at(q, start.object, "rb_root");
	struct kti_object root =
		kti_member(q, head, kti_has(head, "rb_root") ? "rb_root.rb_node" : "rb_node");

	check_link(q, root, shape.node.type);
	shape.next = "rb_left";
	shape.right = "rb_right";
	shape.back = kti_has(shape.node, "__rb_parent_color") ? "__rb_parent_color" : NULL;
	return kti_nodes(q, root, shape);
}

static struct kti_iterator *open_radix(struct kti_query *q, struct kti_expr *expr,
				       struct kti_walk_start start)
{
	struct kti_type *type = take_type(q, &start.rest);

	(void)expr;
	check_end(q, start.rest);
	return kti_radix(q, start.object, type);
}

/* A damaged count could keep a walk going for years. */
static void check_extent(struct kti_query *q, struct kti_object first, uint64_t count)
{
	uint64_t size = kti_sizeof(q, first), last = first.address + (count - 1) * size;
	bool fits = size && count - 1 <= (UINT64_MAX - first.address) / size && count <= INT64_MAX;

	if (count && !first.address)
		kti_raise(q, KTI_EUNMAPPED, "the array is at address 0");
	if (count <= MOST_UNCHECKED || q->error)
		return;
	kti_read_at(q, last, 1);
	if (!kti_worked(q) || !fits)
		kti_raise(q, KTI_EFAILED,
			  "%" PRId64 " is not a count of elements that memory holds",
			  (int64_t)count);
}

static struct kti_iterator *open_array(struct kti_query *q, struct kti_expr *expr,
				       struct kti_walk_start start)
{
	uint64_t length = kti_type_strip(start.object.type)->length;
	struct kti_object first = kti_element(q, start.object, 0);
	uint64_t count = *start.rest ? kti_read(q, evaluate(q, *expr, start.rest), "") : length;

	if (!count && !*start.rest)
		kti_check(q, kti_type_error(KTI_EUSAGE, "", start.object.type,
					    " has no length, so give a count"));
	check_extent(q, first, count);
	if (length > 1 && count > length && !q->error)
		kti_report_note(q->report, "the array has only %" PRIu64 " elements", length);
	return kti_elements(q, start.object, count);
}

struct copies {
	struct kti_iterator iterator;
	struct kti_expr expr;
	struct kti_walk_start start;
	bool is_variable;
	kti_cpus cpus;
};

/* A per-CPU variable is evaluated anew for each CPU, since a pointer in it may be followed. */
static bool next_copy(struct kti_query *q, struct kti_iterator *self)
{
	struct copies *copies = (struct copies *)self;

	if (self->count == copies->cpus.count)
		return false;
	self->key = copies->expr.cpu = copies->cpus.items[self->count];
	self->object = copies->is_variable ? kti_expr_run(q, &copies->expr, copies->start.tree)
					   : kti_per_cpu(q, copies->start.object, copies->expr.cpu);
	return !q->error;
}

static struct kti_iterator *open_percpu(struct kti_query *q, struct kti_expr *expr,
					struct kti_walk_start start)
{
	const struct kti_explorer *explorer = KTI_OFFER(kti_target_of(q), explorer);
	bool is_variable = expr->used_cpu;
	kti_cpus cpus = { 0 };

	check_end(q, start.rest);
	if (!explorer || (!is_variable && !kti_type_is_pointer(start.object.type))) {
		kti_raise(q, KTI_EUSAGE, "that is neither a per-CPU variable nor a pointer");
		return NULL;
	}
	start.object = is_variable ? start.object : pointee(q, start.object);
	if (!q->error && (is_variable || start.object.address)) {
		explorer->cpus(q, &cpus);
		kti_survive(q, "the list of CPUs");
	}

	struct copies *self = kti_iterator_new(q, sizeof(*self), next_copy, NULL);

	if (self)
		*self = (struct copies){ self->iterator, *expr, start, is_variable, cpus };
	return (struct kti_iterator *)self;
}

static struct kti_iterator *open_object(struct kti_query *q, struct kti_expr *expr,
					struct kti_walk_start start)
{
	struct kti_object object = pointee(q, start.object);
	kti_objects found = { 0 };

	(void)expr;
	check_end(q, start.rest);
	if (object.address || !kti_type_is_pointer(start.object.type))
		*KTI_PUSH(q->arena, &found) = object;
	return kti_vector(q, found);
}

const struct kti_generic_walker kti_generic_walkers[] = {
	{ "list", "HEAD [TYPE] MEMBER",
	  "a list_head, hlist or llist; with no TYPE, nodes linked by MEMBER", NULL, open_list },
	{ "rbtree", "ROOT TYPE MEMBER", "a red-black tree, in order", NULL, open_rbtree },
	{ "tree", "ROOT LEFT RIGHT", "any binary tree, in order", NULL, open_tree },
	{ "xarray", "TREE TYPE", "what an xarray or a maple tree points to", "index", open_radix },
	{ "array", "ARRAY [COUNT]", "the elements of an array, or at a pointer", "index",
	  open_array },
	{ "percpu", "EXPR", "each CPU's copy, of a variable or at a per-CPU pointer", "cpu",
	  open_percpu },
	{ "object", "EXPR", "one object, or what a pointer leads to unless it is NULL", NULL,
	  open_object },
	{ 0 },
};

struct containing {
	struct kti_step step;
	struct kti_shape shape;
};

static void open_container(struct kti_step *step)
{
	((struct containing *)step)->shape = parse_shape(&step->q, step->expr, step->text);
}

static bool pass_container(struct kti_step *step)
{
	const struct kti_shape *shape = &((struct containing *)step)->shape;
	struct kti_item item = *step->item;
	uint64_t inner = pointee(&step->q, item.object).address;

	item.object = kti_object_at(step->q.program, shape->entry, inner - shape->node.address);
	return !inner || step->q.error || kti_step_put(step->next, &item);
}

const struct kti_step_kind kti_container_step = { "container_of", sizeof(struct containing),
						  KTI_YIELDS_OTHERS, .open = open_container,
						  .put = pass_container };
