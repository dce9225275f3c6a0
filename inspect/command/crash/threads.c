/* The command `threads`. */
#include <string.h>

#include "inspect/base/map.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/stacks.h"
#include "inspect/model/userland.h"

#define DEEPEST_INDENT 32

static const struct kti_column columns[] = {
	KTI_THREAD_COLUMNS,
	{ "ppid", KTI_AS_NUMBER, .json_only = true },
	{ "uid", KTI_AS_NUMBER, .json_only = true, .help = "the real user" },
	{ "euid", KTI_AS_NUMBER, .json_only = true, .help = "the effective user" },
	{ "rss", KTI_AS_BYTES, .json_only = true },
	{ "vsz", KTI_AS_BYTES, .json_only = true },
	{ "asleep_ns", KTI_AS_DURATION, .json_only = true, .help = "0 if it can run" },
	{ "args", KTI_AS_LIST, .json_only = true },
	{ "depth", KTI_AS_NUMBER, .json_only = true, .help = "with --tree" },
	{ KTI_REASONS, KTI_AS_RECORD, .json_only = true, .help = "why each null is one" },
	{ 0 },
};

/* The same keys, as --long and a pipeline show them. */
static const struct kti_column long_columns[] = {
	{ "tid", KTI_AS_NUMBER },
	{ "ppid", KTI_AS_NUMBER },
	{ "uid", KTI_AS_NUMBER },
	{ "state", KTI_AS_TEXT },
	{ "cpu", KTI_AS_NUMBER },
	{ "rss", KTI_AS_BYTES },
	{ "vsz", KTI_AS_BYTES },
	{ "asleep_ns", KTI_AS_DURATION },
	{ "name", KTI_AS_TEXT },
	{ "args", KTI_AS_LIST },
	{ "pid", KTI_AS_NUMBER, .json_only = true },
	{ "euid", KTI_AS_NUMBER, .json_only = true },
	{ "on_cpu", KTI_AS_BOOLEAN, .json_only = true },
	{ "address", KTI_AS_ADDRESS, .json_only = true },
	{ "thread", KTI_AS_TEXT, .json_only = true },
	{ "offline", KTI_AS_BOOLEAN, .json_only = true },
	{ "task", KTI_AS_TEXT, .json_only = true },
	{ "depth", KTI_AS_NUMBER, .json_only = true },
	{ KTI_REASONS, KTI_AS_RECORD, .json_only = true },
	{ 0 },
};

static void put_figure(struct kti_value *row, const char *key, struct kti_figure figure)
{
	kti_put(row, key, figure.reason ? KTI_NULL : KTI_UNSIGNED, figure.value)->remark =
		figure.reason;
}

static void put_details(struct kti_value *row, const struct kti_thread_details *details)
{
	put_figure(row, "ppid", details->ppid);
	put_figure(row, "uid", details->uid);
	put_figure(row, "euid", details->euid);
	put_figure(row, "rss", details->rss);
	put_figure(row, "vsz", details->vsz);
	put_figure(row, "asleep_ns", details->asleep_ns);

	struct kti_value *args =
		kti_put(row, "args", details->why_no_args ? KTI_NULL : KTI_LIST, 0);

	args->remark = details->why_no_args;
	KTI_EACH(arg, &details->args)
		kti_put_text(args, NULL, *arg);
	kti_put_reasons(row);
}

/* ---- The tree: a process's other threads, and then its children, are below its first thread */

struct node {
	size_t index, depth;
	struct node *parent, *child, *sibling;
	bool is_placed;
};

static void adopt(struct node *parent, struct node *node)
{
	if (!parent || parent == node)
		return;
	node->parent = parent;
	node->sibling = parent->child;
	parent->child = node;
}

static struct node *link_nodes(struct kti_arena *arena, const kti_threads *threads,
			       const struct kti_thread_details *details)
{
	struct node *nodes = kti_arena_alloc(arena, threads->count, sizeof(*nodes));
	struct kti_map leaders = { 0 };

	for (size_t i = 0; i < threads->count; i++) {
		nodes[i].index = i;
		if (threads->items[i].tid > 0 && threads->items[i].tid == threads->items[i].pid)
			kti_map_add(&leaders, NULL, (uint64_t)threads->items[i].pid, &nodes[i]);
	}
	/* Each node goes to the front of its parent's list, so the last goes in first. */
	for (size_t i = threads->count; i--;)
		if (threads->items[i].tid == threads->items[i].pid && !details[i].ppid.reason)
			adopt(kti_map_get(&leaders, NULL, details[i].ppid.value), &nodes[i]);
	for (size_t i = threads->count; i--;)
		if (threads->items[i].tid != threads->items[i].pid)
			adopt(kti_map_get(&leaders, NULL, (uint64_t)threads->items[i].pid),
			      &nodes[i]);
	kti_map_free(&leaders);
	return nodes;
}

typedef KTI_VECTOR(const struct node *) node_order;

static void place_subtree(struct kti_arena *arena, struct node *root, node_order *order)
{
	for (struct node *node = root; node;) {
		if (!node->is_placed) {
			node->is_placed = true;
			node->depth = node == root ? 0 : node->parent->depth + 1;
			*KTI_PUSH(arena, order) = node;
		}
		while (node->child && node->child->is_placed)
			node->child = node->child->sibling;
		node = node->child ? node->child : node == root ? NULL : node->parent;
	}
}

static node_order tree_order(struct kti_call *call, const kti_threads *threads,
			     const struct kti_thread_details *details)
{
	struct node *nodes = link_nodes(&call->arena, threads, details);
	node_order order = { 0 };

	for (size_t i = 0; i < threads->count; i++)
		if (!nodes[i].parent)
			place_subtree(&call->arena, &nodes[i], &order);
	for (size_t i = 0; i < threads->count; i++) {
		if (nodes[i].is_placed)
			continue;
		kti_report_damage(call->report,
				  kti_error(KTI_ECORRUPT, "the processes' parents form a loop"));
		place_subtree(&call->arena, &nodes[i], &order);
	}
	return order;
}

/* ---- The command */

/* `details` and `node` may be NULL. */
static struct kti_error *emit(struct kti_call *call, struct kti_arena *arena,
			      struct kti_thread thread, const struct kti_thread_details *details,
			      const struct node *node)
{
	struct kti_value *row = kti_row(arena);

	if (node && !kti_rows_are_data(call))
		thread.name = kti_arena_format(arena, "%*s%s",
					       2 * (int)KTI_MIN(node->depth, DEEPEST_INDENT), "",
					       thread.name);
	kti_put_thread(row, &thread);
	if (node)
		kti_put(row, "depth", KTI_UNSIGNED, node->depth);
	if (details) {
		row->columns = long_columns;
		put_details(row, details);
	}
	if (details && details->why_no_args && kti_option_given(&call->args, "long"))
		kti_report_note(call->report, "arguments are missing: %s", details->why_no_args);
	return kti_emit(call, row);
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_userland *userland = KTI_OFFER(call->target, userland);
	bool is_tree = kti_option_given(&call->args, "tree");
	bool is_long = userland && !kti_option_given(&call->args, "brief") &&
		       (kti_option_given(&call->args, "long") || kti_rows_are_data(call));
	kti_threads threads = { 0 };
	struct kti_thread_details *details = NULL;
	struct kti_arena arena = { 0 };
	struct kti_error *damage = kti_list_threads(call, &threads);
	struct kti_error *err = kti_choose_states(call, &threads);

	if (!err && (is_long || is_tree)) {
		details = kti_arena_alloc(&call->arena, threads.count, sizeof(*details));
		if (threads.count)
			userland->describe(&call->query, &threads, is_long, details);
		err = kti_take_error(&call->query);
	}

	node_order order =
		is_tree && !err ? tree_order(call, &threads, details) : (node_order){ 0 };

	for (size_t i = 0; i < threads.count && !err; i++, kti_arena_reset(&arena)) {
		const struct node *node = order.count ? order.items[i] : NULL;
		size_t index = node ? node->index : i;

		err = emit(call, &arena, threads.items[index], is_long ? &details[index] : NULL,
			   node);
	}
	kti_arena_free(&arena);
	kti_fail(&damage, err);
	return damage;
}

static struct kti_error *check(const struct kti_call *call)
{
	if (KTI_OFFER(call->target, userland) ||
	    (!kti_option_given(&call->args, "tree") && !kti_option_given(&call->args, "long")))
		return NULL;
	return kti_error(KTI_EFAILED, "--long and --tree need a Linux kernel's memory");
}

const struct kti_command kti_threads_command = {
	.name = "threads",
	.alias = "ps",
	.summary = "every thread",
	.details = "ADDRESS is that of the kernel's structure for the thread, for use in print.\n"
		   "On Linux, JSON and pipelines have the keys of --long too.\n",
	.group = KTI_GROUP_THREADS,
	.options =
		KTI_OPTIONS(KTI_STATE_OPTION,
			    { "long", KTI_FLAG, .letter = 'l',
			      .help = "add the parent, user, memory, time asleep and arguments" },
			    { "brief", KTI_FLAG, .help = "leave those out, even of JSON" },
			    { "tree", KTI_FLAG, .help = "each process below its parent" }),
	.columns = columns,
	.needs = KTI_NEEDS_KERNEL,
	.check = check,
	.run = run,
};
