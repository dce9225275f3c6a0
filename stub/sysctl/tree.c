#include "stub/sysctl/tree.h"
#include "stub/base/layout.h"

#define FIRST_AUTOMATIC 256
#define ROOT (&kt_sysctl_tree.root)

struct kt_sysctl kt_sysctl_debug = { .name = "debug",
				     .number = FIRST_AUTOMATIC,
				     .registered = true };
struct kt_sysctl_tree kt_sysctl_tree = { .root = { .children = &kt_sysctl_debug,
						   .registered = true } };

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_sysctl),
	KT_LAYOUT_MEMBER(kt_sysctl, name, "*char"),
	KT_LAYOUT_MEMBER(kt_sysctl, description, "*char"),
	KT_LAYOUT_MEMBER(kt_sysctl, number, "unsigned"),
	KT_LAYOUT_MEMBER(kt_sysctl, type, "unsigned"),
	KT_LAYOUT_MEMBER(kt_sysctl, flags, "unsigned"),
	KT_LAYOUT_MEMBER(kt_sysctl, data, "*void"),
	KT_LAYOUT_MEMBER(kt_sysctl, size, "unsigned"),
	KT_LAYOUT_MEMBER(kt_sysctl, get, "*void"),
	KT_LAYOUT_MEMBER(kt_sysctl, next, "*kt_sysctl"),
	KT_LAYOUT_MEMBER(kt_sysctl, children, "*kt_sysctl"),

	KT_LAYOUT_STRUCTURE(kt_sysctl_tree),
	KT_LAYOUT_MEMBER(kt_sysctl_tree, root, "kt_sysctl"),
	KT_LAYOUT_MEMBER(kt_sysctl_tree, writing, "*kt_sysctl"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_sysctl_tree, rows);

static struct kt_sysctl *parent_of(const struct kt_sysctl *node)
{
	return node->parent ? node->parent : ROOT;
}

static size_t own_len(const struct kt_sysctl *node)
{
	return kt_text_len(node->name, KT_SYSCTL_NAME_MAX + 1);
}

static size_t whole_len(const struct kt_sysctl *node)
{
	size_t len = own_len(node);

	while ((node = node->parent))
		len += own_len(node) + 1;
	return len;
}

static void spell(const struct kt_sysctl *node, char *name)
{
	char *at = name + whole_len(node);

	for (*at = '\0'; node; node = node->parent) {
		at -= own_len(node);
		__builtin_memcpy(at, node->name, own_len(node));
		if (node->parent)
			*--at = '.';
	}
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static struct kt_sysctl *child_called(const struct kt_sysctl *parent, const char *part, size_t len)
{
	uint64_t number = 0;
	size_t digits = 0;

	for (; digits < len && is_digit(part[digits]) && number <= UINT32_MAX; digits++)
		number = number * 10 + (unsigned)(part[digits] - '0');
	for (struct kt_sysctl *child = parent->children; child; child = child->next)
		if (digits == len
			    ? child->number == number
			    : own_len(child) == len && !__builtin_memcmp(child->name, part, len))
			return child;
	return NULL;
}

static struct kt_sysctl *find(const char *name)
{
	for (struct kt_sysctl *node = ROOT;; name++) {
		const char *part = name;

		while (*name && *name != '.')
			name++;
		node = child_called(node, part, (size_t)(name - part));
		if (!node || !*name)
			return node;
	}
}

static bool is_good_name(const char *name)
{
	if (!name || !*name || is_digit(*name))
		return false;
	for (; *name; name++)
		if (!is_digit(*name) && *name != '_' && *name != '-' &&
		    ((*name | 0x20) < 'a' || (*name | 0x20) > 'z'))
			return false;
	return true;
}

static bool is_empty_range(const struct kt_sysctl *node)
{
	return node->flags & KT_SYSCTL_BOUNDED &&
	       (node->type == KT_SYSCTL_SIGNED ? node->min > (int64_t)node->max
					       : (uint64_t)node->min > node->max);
}

static bool is_good_value(const struct kt_sysctl *node)
{
	size_t size = node->size;

	if (node->type == KT_SYSCTL_BRANCH)
		return !node->data && !node->get && !node->set;
	if (node->type > KT_SYSCTL_BOOL || is_empty_range(node) || !node->data == !node->get ||
	    (node->flags & KT_SYSCTL_WRITABLE && !node->data && !node->set) ||
	    (node->flags & KT_SYSCTL_SET_STORES && (!node->set || node->type == KT_SYSCTL_TEXT)))
		return false;
	if (node->get)
		return true;
	if (node->type == KT_SYSCTL_TEXT)
		return size && size <= KT_SYSCTL_TEXT_MAX + 1;
	return size && size <= sizeof(uint64_t) && !(size & (size - 1)) &&
	       (uintptr_t)node->data % (size < 8 ? size : _Alignof(uint64_t)) == 0;
}

static int link(struct kt_sysctl *node)
{
	struct kt_sysctl *parent = parent_of(node), **end = &parent->children;
	uint32_t highest = FIRST_AUTOMATIC - 1;

	if (node->registered)
		return KT_EEXIST;
	if (!parent->registered)
		return KT_ENOENT;
	if (parent->type != KT_SYSCTL_BRANCH || !is_good_name(node->name) || !is_good_value(node) ||
	    whole_len(node) > KT_SYSCTL_NAME_MAX || node->number >= FIRST_AUTOMATIC)
		return KT_EINVAL;
	if (child_called(parent, node->name, own_len(node)))
		return KT_EEXIST;
	for (; *end; end = &(*end)->next) {
		if ((*end)->number == node->number)
			return KT_EEXIST;
		highest = (*end)->number > highest ? (*end)->number : highest;
	}
	if (!node->number && !(node->number = highest + 1))
		return KT_EEXIST;
	node->next = node->children = NULL;
	node->registered = true;
	/* A core can be taken at any instruction, so the node is whole before it is reachable. */
	__atomic_store_n(end, node, __ATOMIC_RELEASE);
	return 0;
}

int kt_sysctl_register(struct kt_sysctl *node)
{
	kt_layouts_publish(&layouts);
	kt_service_publish(&kt_sysctl_service);
	kt_lock(&kt_sysctl_tree.lock);

	int error = link(node);

	kt_unlock(&kt_sysctl_tree.lock);
	return error;
}

static size_t depth_of(const struct kt_sysctl *node)
{
	size_t depth = 0;

	while ((node = node->parent) && depth < KT_SYSCTL_NAME_MAX)
		depth++;
	return depth;
}

int kt_sysctl_register_all(struct kt_sysctl *const *nodes, size_t count)
{
	int first_error = 0;

	for (size_t depth = 0, left = count; left; depth++) {
		for (size_t i = 0; i < count; i++) {
			if (depth_of(nodes[i]) != depth)
				continue;

			int error = kt_sysctl_register(nodes[i]);

			first_error = first_error ? first_error : error;
			left--;
		}
	}
	return first_error;
}

int kt_sysctl_unregister(struct kt_sysctl *node)
{
	kt_lock(&kt_sysctl_tree.lock);

	int error = !node->registered                            ? KT_ENOENT
		    : node->children || node == &kt_sysctl_debug ? KT_EBUSY
								 : 0;

	if (!error) {
		struct kt_sysctl **link_to = &parent_of(node)->children;

		while (*link_to != node)
			link_to = &(*link_to)->next;
		*link_to = node->next;
		node->registered = false;
	}
	while (!error && node->users) {
		kt_unlock(&kt_sysctl_tree.lock);
		kt_port_yield();
		kt_lock(&kt_sysctl_tree.lock);
	}
	if (!error && node->number >= FIRST_AUTOMATIC)
		node->number = 0;
	kt_unlock(&kt_sysctl_tree.lock);
	return error;
}

struct kt_sysctl *kt_sysctl_hold(const char *wanted, char name[KT_SYSCTL_NAME_MAX + 1])
{
	kt_lock(&kt_sysctl_tree.lock);

	struct kt_sysctl *node = find(wanted);

	if (node) {
		node->users++;
		spell(node, name);
	}
	kt_unlock(&kt_sysctl_tree.lock);
	return node;
}

void kt_sysctl_release(struct kt_sysctl *node)
{
	kt_lock(&kt_sysctl_tree.lock);
	node->users--;
	kt_unlock(&kt_sysctl_tree.lock);
}

/* Depth first. */
static struct kt_sysctl *successor(struct kt_sysctl *node)
{
	if (node->children)
		return node->children;
	while (node && !node->next)
		node = node->parent;
	return node ? node->next : NULL;
}

int kt_sysctl_next(char name[KT_SYSCTL_NAME_MAX + 1])
{
	kt_lock(&kt_sysctl_tree.lock);

	struct kt_sysctl *node = *name ? find(name) : ROOT;
	int error = node ? KT_ENOENT : KT_EINVAL;

	while (error && node && (node = successor(node))) {
		if (node->type != KT_SYSCTL_BRANCH) {
			spell(node, name);
			error = 0;
		}
	}
	kt_unlock(&kt_sysctl_tree.lock);
	return error;
}
