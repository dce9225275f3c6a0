/* Iterators over trees, hlists and tables in this test's own memory, whole and damaged. The
 * structures have the names that Linux gives them. */
#include "inspect/debug/object/list.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#define ITEMS 7
#define UNMAPPED ((void *)0x10000)

struct rb_node {
	uintptr_t __rb_parent_color; /* NOLINT(bugprone-reserved-identifier,cert-*) */
	struct rb_node *rb_right, *rb_left;
};

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

struct item {
	long id;
	struct rb_node node;
	struct hlist_node link;
	struct item *next;
};

struct xa_node {
	unsigned char shift;
	struct xa_node *parent;
	void *slots[4];
};

struct maple_range {
	void *parent;
	unsigned long pivot[3];
	void *slot[4];
};

struct maple_node {
	_Alignas(256) union {
		struct maple_range mr64;
		struct {
			void *parent;
			unsigned long pivot[1];
			void *slot[2];
		} ma64;
	};
};

struct item items[ITEMS], *first, *pointers[4];
struct rb_node *root;
struct hlist_head buckets[3];
struct xa_node xa_nodes[3];
struct maple_node maple_nodes[3];
struct {
	void *xa_head;
} xarray;
struct {
	void *ma_root;
} maple;

static struct kti_arena arena;
static struct kti_report report;
static struct kti_query query, *const q = &query;

static int start(void **state)
{
	(void)state;
	kti_report_clear(&report);
	query = (struct kti_query){ self_program(), &arena, .report = &report };
	for (long i = 0; i < ITEMS; i++)
		items[i] = (struct item){ .id = i };
	return 0;
}

/* Check what it yields, as "key=id ...", and that its damage, if any, is described by `damage`. */
static void expect(struct kti_iterator *iterator, const char *expected, const char *damage)
{
	const char *found = "";

	KTI_FOR(q, item, iterator) {
		uint64_t id = kti_read(q, item, "id");

		if (!q->error)
			found = kti_arena_format(&arena, "%s %" PRIu64 "=%" PRIu64, found,
						 KTI_KEY(item), id);
	}
	assert_ok(q->error);
	assert_string_equal(found + !!*found, expected);
	assert_int_equal(q->damage, !!damage);
	if (damage)
		assert_contains(report.messages.items[0], damage);
	q->damage = 0;
	kti_report_clear(&report);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct rb_node *make_tree(int from, int to, struct rb_node *parent)
{
	int middle = (from + to) / 2;

	if (from == to)
		return NULL;

	struct rb_node *node = &items[middle].node;

	*node = (struct rb_node){ (uintptr_t)parent | (middle & 1), make_tree(middle + 1, to, node),
				  make_tree(from, middle, node) };
	return node;
}

static struct kti_iterator *tree(void)
{
	return kti_rbtree(q, kti_variable(q, "root"), "item", "node");
}

TEST(a_tree_is_walked_in_order)
{
	root = NULL;
	expect(tree(), "", NULL);
	root = make_tree(0, ITEMS, NULL);
	expect(tree(), "0=0 1=1 2=2 3=3 4=4 5=5 6=6", NULL);
}

TEST(a_bad_link_in_a_tree_costs_only_what_is_below_it)
{
	const struct {
		struct rb_node *link;
		const char *damage;
	} cases[] = { { UNMAPPED, "not mapped" },
		      { &items[3].node, "does not link back" },
		      { &items[6].node, "does not link back" } };

	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		root = make_tree(0, ITEMS, NULL);
		items[3].node.rb_left = cases[i].link;
		expect(tree(), "0=3 1=4 2=5 3=6", cases[i].damage);
	}
	root = make_tree(0, ITEMS, NULL);
	items[3].node.rb_right = items[3].node.rb_left;
	expect(tree(), "0=0 1=1 2=2 3=3", "leads back");
	root = UNMAPPED;
	expect(tree(), "", "broken at its start");
}

static void make_bucket(struct hlist_head *head, int from, int to)
{
	struct hlist_node **link = &head->first;

	for (int i = from; i < to; link = &items[i++].link.next) {
		*link = &items[i].link;
		items[i].link.pprev = link;
	}
	*link = NULL;
}

static struct kti_iterator *bucket(struct kti_query *context, struct kti_object head)
{
	return kti_hlist(context, head, "item", "link");
}

static struct kti_iterator *first_bucket(void)
{
	return bucket(q, kti_member(q, kti_variable(q, "buckets"), "[0]"));
}

TEST(an_hlist_ends_at_null_or_at_an_odd_marker)
{
	make_bucket(buckets, 0, 3);
	expect(first_bucket(), "0=0 1=1 2=2", NULL);
	items[2].link.next = (struct hlist_node *)(uintptr_t)(5 << 1 | 1);
	expect(first_bucket(), "0=0 1=1 2=2", NULL);
}

TEST(an_hlist_takes_no_entry_that_does_not_link_back)
{
	make_bucket(&buckets[0], 0, 3);
	make_bucket(&buckets[1], 3, 5);
	items[1].link.next = &items[4].link;
	expect(first_bucket(), "0=0 1=1", "does not link back");
}

TEST(a_chain_that_loops_yields_each_entry_once)
{
	first = &items[0];
	items[0].next = &items[4];
	expect(kti_chain(q, kti_variable(q, "first"), "item", "next"), "0=0 1=4", NULL);
	items[4].next = &items[0];
	expect(kti_chain(q, kti_variable(q, "first"), "item", "next"), "0=0 1=4", "leads back");
}

static struct kti_iterator *table(void)
{
	return kti_nested(q, kti_elements(q, kti_variable(q, "buckets"), 3), bucket);
}

TEST(a_bad_bucket_costs_a_nested_walk_only_its_own_entries)
{
	make_bucket(&buckets[0], 0, 2);
	make_bucket(&buckets[1], 0, 0);
	make_bucket(&buckets[2], 2, 4);
	expect(table(), "0=0 1=1 0=2 1=3", NULL);
	buckets[1].first = UNMAPPED;
	expect(table(), "0=0 1=1 0=2 1=3", "not mapped");
}

static struct kti_iterator *targets(void)
{
	return kti_targets(q, kti_elements(q, kti_variable(q, "pointers"), 4));
}

TEST(targets_keep_their_indexes_and_leave_out_null)
{
	pointers[1] = &items[5];
	pointers[3] = &items[2];
	expect(targets(), "1=5 3=2", NULL);
	pointers[2] = UNMAPPED;
	expect(targets(), "1=5 3=2", "the struct item at 0x10000");
}

static struct kti_iterator *radix(const char *name)
{
	return kti_radix(q, kti_variable(q, name), kti_struct_at(q, "item", 0).type);
}

static void *tagged(void *node, uintptr_t tag)
{
	return (char *)node + tag;
}

static void make_xarray(void)
{
	void *const value = (void *)(uintptr_t)(42 << 1 | 1), *const retry = (void *)0x402;

	xarray.xa_head = tagged(xa_nodes, 2);
	xa_nodes[0] = (struct xa_node){
		2, NULL, { tagged(&xa_nodes[1], 2), NULL, NULL, tagged(&xa_nodes[2], 2) }
	};
	xa_nodes[1] = (struct xa_node){ 0, xa_nodes, { value, &items[1], retry, &items[2] } };
	xa_nodes[2] = (struct xa_node){ 0, xa_nodes, { NULL, NULL, &items[3] } };
}

TEST(an_xarray_yields_its_pointers_by_index)
{
	make_xarray();
	expect(radix("xarray"), "1=1 3=2 14=3", NULL);
	xarray.xa_head = &items[6];
	expect(radix("xarray"), "0=6", NULL);
	xarray.xa_head = NULL;
	expect(radix("xarray"), "", NULL);
}

TEST(a_bad_node_of_an_xarray_costs_only_what_is_below_it)
{
	make_xarray();
	xa_nodes[0].slots[0] = tagged(UNMAPPED, 2);
	expect(radix("xarray"), "14=3", "not mapped");
	make_xarray();
	xa_nodes[1].parent = NULL;
	expect(radix("xarray"), "14=3", "does not link back");
	make_xarray();
	xa_nodes[1].slots[2] = xarray.xa_head;
	expect(radix("xarray"), "1=1 3=2 14=3", "leads back");
}

/* A pointer to a maple node has the node's type in bits 3 to 6. */
static void *maple_link(int index, uintptr_t type)
{
	return tagged(&maple_nodes[index], type << 3 | 6);
}

/* A slot past a node's last pivot is stale, or holds metadata. */
static void make_maple(void)
{
	void *parent = tagged(maple_nodes, 6);

	maple.ma_root = maple_link(0, 3);
	maple_nodes[0] = (struct maple_node){
		.ma64 = { NULL, { 299 }, { maple_link(1, 1), maple_link(2, 1) } }
	};
	maple_nodes[1].mr64 = (struct maple_range){ parent,
						    { 99, 199, 299 },
						    { NULL, &items[1], &items[2], &items[6] } };
	maple_nodes[2].mr64 = (struct maple_range){ parent,
						    { 399, 499, 0 },
						    { NULL, &items[3], NULL, &items[6] } };
}

TEST(a_maple_tree_yields_each_range_by_its_first_index)
{
	make_maple();
	expect(radix("maple"), "100=1 200=2 400=3", NULL);
}

TEST(a_bad_node_of_a_maple_tree_costs_only_what_is_below_it)
{
	make_maple();
	maple_nodes[0].ma64.slot[0] = maple_link(1, 9);
	expect(radix("maple"), "400=3", "its type is 9");
	make_maple();
	maple_nodes[2].mr64.parent = &maple_nodes[1];
	expect(radix("maple"), "100=1 200=2", "does not link back");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_tree_is_walked_in_order, start),
		cmocka_unit_test_setup(a_bad_link_in_a_tree_costs_only_what_is_below_it, start),
		cmocka_unit_test_setup(an_hlist_ends_at_null_or_at_an_odd_marker, start),
		cmocka_unit_test_setup(an_hlist_takes_no_entry_that_does_not_link_back, start),
		cmocka_unit_test_setup(a_chain_that_loops_yields_each_entry_once, start),
		cmocka_unit_test_setup(a_bad_bucket_costs_a_nested_walk_only_its_own_entries,
				       start),
		cmocka_unit_test_setup(targets_keep_their_indexes_and_leave_out_null, start),
		cmocka_unit_test_setup(an_xarray_yields_its_pointers_by_index, start),
		cmocka_unit_test_setup(a_bad_node_of_an_xarray_costs_only_what_is_below_it, start),
		cmocka_unit_test_setup(a_maple_tree_yields_each_range_by_its_first_index, start),
		cmocka_unit_test_setup(a_bad_node_of_a_maple_tree_costs_only_what_is_below_it,
				       start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
