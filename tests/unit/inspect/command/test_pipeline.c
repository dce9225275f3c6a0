/* Pipelines and searches, over this program's own structures. */
#include "inspect/command/line.h"
#include "inspect/memory/scan.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#define PETS 5

struct pet {
	int id;
	char name[4]; /* one fills it, and has no NUL */
	const char *owner;
	struct list_head {
		struct list_head *next, *prev;
	} ring;
	struct hlist_node {
		struct hlist_node *next, **pprev;
	} hashed;
	struct rb_node {
		unsigned long __rb_parent_color; /* NOLINT: Linux's name */
		struct rb_node *rb_right, *rb_left;
	} ranked;
	struct pet *next, *less, *more;
} pets[PETS], *no_pet;

struct list_head pet_ring;
struct hlist_head {
	struct hlist_node *first;
} pet_bucket;
struct rb_root {
	struct rb_node *rb_node;
} pet_ranks;
struct xa_node {
	struct xa_node *parent;
	void *slots[4];
	unsigned char shift;
} pet_nodes[2];
struct xarray {
	void *xa_head;
} pet_index;
int id = 77;

static struct kti_arena arena;
static const char *complaint;

static void adopt(int parent, int child)
{
	*(child < parent ? &pets[parent].less : &pets[parent].more) = &pets[child];
	*(child < parent ? &pets[parent].ranked.rb_left : &pets[parent].ranked.rb_right) =
		&pets[child].ranked;
	pets[child].ranked.__rb_parent_color = (uintptr_t)&pets[parent].ranked | 1;
}

static int make_pets(void **state)
{
	static const char names[PETS][4] = { "rex", "ab;c", "tom", "abe", "rex" };
	struct hlist_node **end = &pet_bucket.first;

	(void)state;
	pet_ring.next = pet_ring.prev = &pet_ring;
	for (int i = 0; i < PETS; i++) {
		pets[i] = (struct pet){ .id = i,
					.owner = i % 2 ? "ann" : NULL,
					.ring = { &pet_ring, pet_ring.prev },
					.hashed.pprev = end,
					.next = i + 1 < PETS ? &pets[i + 1] : NULL };
		memcpy(pets[i].name, names[i], sizeof(names[i]));
		pet_ring.prev = pet_ring.prev->next = &pets[i].ring;
		*end = &pets[i].hashed;
		end = &pets[i].hashed.next;
	}
	pet_ranks.rb_node = &pets[3].ranked;
	adopt(3, 1);
	adopt(3, 4);
	adopt(1, 0);
	adopt(1, 2);
	pet_index.xa_head = (char *)&pet_nodes[0] + 2;
	pet_nodes[0] = (struct xa_node){ NULL,
					 { pets, (char *)&pet_nodes[1] + 2, (void *)7, &pets[4] },
					 2 };
	pet_nodes[1] =
		(struct xa_node){ pet_nodes, { &pets[1], &pets[2], (void *)6, &pets[3] }, 0 };
	return 0;
}

static void no_cpu(struct kti_query *q, int *cpu)
{
	(void)q;
	*cpu = KTI_UNKNOWN;
}

static size_t reads;

static struct kti_error *read_and_count(struct kti_memory *memory, uint64_t address, void *buffer,
					size_t *len)
{
	memory = self_program()->memory;
	reads++;
	return memory->read_some(memory, address, buffer, len);
}

/* The command's output, with a comma for each newline. */
static const char *run(const char *line, enum kti_status status)
{
	static const struct kti_target_ops ops = { .crashed_cpu = no_cpu };
	static struct kti_target target = { .ops = &ops, .kernel = "self" };
	static struct kti_memory counting = { .read_some = read_and_count };
	struct kti_statement statement;
	char *text;
	size_t len;
	struct kti_screen screen = { .file = open_memstream(&text, &len), .width = 100 };

	if (!target.program.arch) {
		kti_program_load(self_program());
		target.program = *self_program();
		target.program.memory = &counting;
	}
	assert_ok(kti_take_statement(&line, &arena, &statement));

	struct kti_call call = { .command = kti_command_find(*statement.words.items),
				 .target = &target,
				 .report = target.program.report,
				 .words = statement.words.items + 1,
				 .word_count = statement.words.count - 1,
				 .screen = &screen };
	enum kti_status actual = kti_command_run(&call);

	complaint = kti_arena_format(
		&arena, "%s", call.report->messages.count ? *call.report->messages.items : "");
	kti_report_clear(call.report);
	fclose(screen.file);
	if (actual != status)
		fail_msg("%s: status %d: %s", *statement.words.items, actual, complaint);

	char *result = kti_arena_text(&arena, text, len);

	free(text);
	for (char *at = result; (at = strchr(at, '\n'));)
		*at = ',';
	return result;
}

static const char *ids(const char *stages, enum kti_status status)
{
	return run(kti_arena_format(&arena, "walk %s | print id", stages), status);
}

TEST(every_shape_is_walked_in_order)
{
	static const char *const walks[] = {
		"list pet_ring pet ring",
		"list &pet_ring, struct pet, ring",
		"list (long)&pet_ring pet ring",
		"list pet_bucket pet hashed",
		"list pets[0] next",
		"rbtree pet_ranks pet ranked",
		"tree &pets[3] less more",
		"xarray pet_index pet",
		"array pets",
		"array &pets[0] 2 + 3",
		"array pets | walk object hashed | container_of pet hashed",
	};

	for (size_t i = 0; i < KTI_COUNT(walks); i++)
		assert_string_equal(ids(walks[i], KTI_WHOLE), "0,1,2,3,4,");
	assert_string_equal(run("walk list no_pet next | count", KTI_WHOLE), "0,");
}

TEST(stages_choose_order_and_walk_on)
{
	static const char *const cases[][2] = {
		{ "where id > 2 || !id", "0,3,4," },
		{ "where (id | 1) == 3", "2,3," },
		{ "where name == \"ab;c\"", "1," },
		{ "where name ~ \"ab*\" && \"abe\" != name", "1," },
		{ "where owner != \"ann\"", "0,2,4," },
		{ "where this == &pets[2]", "2," },
		{ "sort name", "1,3,0,4,2," },
		{ "sort -r name | head 3", "2,0,4," },
		{ "sort 2 - id", "4,3,2,1,0," },
		{ "sort owner", "0,2,4,1,3," },
		{ "head 0", "" },
		{ "walk object less", "0,1," },
		{ "where id > 2 | walk list this next", "3,4,4," },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++)
		assert_string_equal(
			ids(kti_arena_format(&arena, "array pets | %s", cases[i][0]), KTI_WHOLE),
			cases[i][1]);
}

static size_t reads_for(const char *stages, const char *expected)
{
	reads = 0;
	assert_string_equal(run(kti_arena_format(&arena, "walk %s", stages), KTI_WHOLE), expected);
	return reads;
}

TEST(head_stops_the_walk)
{
	static const char *const walks[] = { "list pet_ring pet ring", "list pets[0] next",
					     "array pets | walk object this" };
	size_t before[KTI_COUNT(walks)];

	for (size_t i = 0; i < KTI_COUNT(walks); i++) {
		const char *stages = kti_arena_format(&arena, "%s | where id", walks[i]);

		before[i] =
			reads_for(kti_arena_format(&arena, "%s | head 1 | print id", stages), "1,");
		assert_true(before[i] <
			    reads_for(kti_arena_format(&arena, "%s | count", stages), "4,"));
	}
	/* Damage that lies beyond the last object is never met. */
	pets[2].next = (void *)8;
	pets[3].ring.next = NULL;
	for (size_t i = 0; i < KTI_COUNT(walks); i++)
		assert_int_equal(
			reads_for(kti_arena_format(&arena, "%s | where id | head 1 | print id",
						   walks[i]),
				  "1,"),
			before[i]);
}

TEST(a_walkers_key_follows_its_object)
{
	assert_string_equal(run("walk xarray pet_index pet | print index", KTI_WHOLE),
			    "0,4,5,7,12,");
	assert_string_equal(
		run("walk array pets | sort name | walk object less | print $key", KTI_WHOLE),
		"1,3,");
}

TEST(filters_and_count_may_follow_print)
{
	assert_string_equal(run("walk array pets | print name | sort -r id | head 2", KTI_WHOLE),
			    "rex,abe,");
	assert_string_equal(run("walk array pets | print name | where id | count", KTI_WHOLE),
			    "4,");
}

TEST(spaces_and_commas_separate_columns)
{
	assert_string_equal(
		run("walk object pets[3] | print id - 1 -id (char)id, who=owner *name id*2",
		    KTI_WHOLE),
		"id - 1  -id  (char)id  who  *name  id*2,"
		"2       -3   3         ann  97     6,");
}

static void assert_broken(const char *stages, const char *expected, const void *node)
{
	assert_string_equal(ids(stages, KTI_PARTIAL), expected);
	assert_contains(complaint, kti_arena_format(&arena, "at %p", node));
}

TEST(a_bad_link_costs_only_what_is_behind_it_and_is_named)
{
	pets[3].next = &pets[1];
	assert_broken("list pets[0] next", "0,1,2,3,", &pets[3]);
	pets[1].next = (void *)8;
	assert_broken("list pets[0] next", "0,1,", &pets[1]);
	pets[1].hashed.next = &pets[4].hashed;
	assert_broken("list pet_bucket pet hashed", "0,1,", &pets[1].hashed);
	pets[1].ring.next = NULL;
	assert_broken("list pet_ring pet ring", "0,1,2,3,4,", &pets[1].ring);
	pets[1].ranked.rb_left = &pets[4].ranked;
	assert_broken("rbtree pet_ranks pet ranked", "1,2,3,4,", &pets[1].ranked);
	pets[1].more = &pets[3];
	assert_broken("tree &pets[3] less more", "0,1,3,4,", &pets[1]);
	pet_nodes[1].slots[1] = pet_index.xa_head;
	assert_broken("xarray pet_index pet", "0,1,3,4,", pet_nodes);
}

TEST(an_object_that_cannot_be_judged_makes_the_answer_partial)
{
	assert_string_equal(run("walk array pets | where less->id == 0 | count", KTI_PARTIAL),
			    "1,");
	assert_contains(complaint, "where failed for 3 of 5 objects");
	assert_string_equal(run("walk array pets | print next->id", KTI_PARTIAL), "1,2,3,4,-,");
}

TEST(a_mistake_gets_no_answer)
{
	static const struct {
		const char *stages, *complaint;
		enum kti_status status;
	} cases[] = {
		{ "array pets | where nmae | count", "has no member nmae", KTI_NO_ANSWER },
		{ "array pets | where ring | count", "not an integer", KTI_NO_ANSWER },
		{ "array pets | where id == \"1\" | count", "not a string", KTI_NO_ANSWER },
		{ "array pets | where name < \"b\"", "can only be compared", KTI_BAD_USAGE },
		{ "array pets | wehre id", "no stage \"wehre\"", KTI_BAD_USAGE },
		{ "array pets | print id id", "two columns", KTI_BAD_USAGE },
		{ "array no_pet", "give a count", KTI_BAD_USAGE },
		{ "array pets -1", "not a count", KTI_NO_ANSWER },
		{ "list pet_ring pet hashed", "does not fit", KTI_BAD_USAGE },
		{ "list pets[0] id", "must be a pointer", KTI_BAD_USAGE },
		{ "array &pets[0] 1L << 40 | count", "not a count", KTI_NO_ANSWER },
		{ "list (struct pet *)8 next | count", "broken at its start", KTI_NO_ANSWER },
		{ "kennel", "no walker", KTI_BAD_USAGE },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		assert_string_equal(
			run(kti_arena_format(&arena, "walk %s", cases[i].stages), cases[i].status),
			"");
		assert_contains(complaint, cases[i].complaint);
	}
}

static uint64_t matches, missing;

static bool count_match(struct kti_memory_scan *scan, uint64_t address)
{
	(void)scan;
	matches += address;
	return true;
}

static void count_missing(struct kti_memory_scan *scan, uint64_t size, struct kti_error *why)
{
	(void)scan;
	missing += size;
	kti_error_free(why);
}

TEST(a_scan_finds_a_match_across_reads_but_not_across_a_hole)
{
	static uint8_t page[4096] = { 'c', 'd', [4094] = 'a', 'b' };
	static const uint64_t starts[] = { 0x1000, 0x2000, 0x4000, (uint64_t)-0x2000,
					   (uint64_t)-0x1000 };
	struct kti_segments memory = { .noun = "address", .hole_text = "is missing" };
	struct kti_memory_scan scan = { &memory.memory, NULL,         "abcd", 4, 1,
					count_match,    count_missing };

	for (size_t i = 0; i < KTI_COUNT(starts); i++)
		kti_segments_add(
			&memory, &arena,
			(struct kti_segment){
				starts[i], 4096, 4096, { .at = page, .left = 4096 }, 0, 0 });
	kti_segments_finish(&memory);
	assert_true(kti_memory_scan(&scan, 0x10, 0x500f));
	assert_int_equal(matches, 0x1ffe);
	assert_int_equal(missing, 0x2000);
	matches = 0;
	assert_true(kti_memory_scan(&scan, 0x1000, 0x2000));
	assert_true(kti_memory_scan(&scan, (uint64_t)-0x2000, UINT64_MAX));
	assert_int_equal(matches, (uint64_t)-0x1002);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(every_shape_is_walked_in_order, make_pets),
		cmocka_unit_test_setup(stages_choose_order_and_walk_on, make_pets),
		cmocka_unit_test_setup(head_stops_the_walk, make_pets),
		cmocka_unit_test_setup(a_walkers_key_follows_its_object, make_pets),
		cmocka_unit_test_setup(filters_and_count_may_follow_print, make_pets),
		cmocka_unit_test_setup(spaces_and_commas_separate_columns, make_pets),
		cmocka_unit_test_setup(a_bad_link_costs_only_what_is_behind_it_and_is_named,
				       make_pets),
		cmocka_unit_test_setup(an_object_that_cannot_be_judged_makes_the_answer_partial,
				       make_pets),
		cmocka_unit_test_setup(a_mistake_gets_no_answer, make_pets),
		cmocka_unit_test(a_scan_finds_a_match_across_reads_but_not_across_a_hole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
