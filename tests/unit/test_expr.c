/* Each expression is evaluated twice: by the compiler, and by us on this program's own memory. */
#include "inspect/debug/expr.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wsign-compare"

typedef unsigned char byte_t;

enum colour {
	RED = -2,
	GREEN = 5,
	BLUE
};

struct node {
	struct node *next;
	short small;
	union {
		long wide;
		struct {
			byte_t low, high;
		};
	};
	int negative : 5;
	unsigned long long big : 41;
	unsigned flag : 1;
	enum colour colour;
	int grid[2][3];
	const char *const volatile name;
	int (*callback)(const struct node *, ...);
	char (*rows)[4];
};

struct node second = { .small = -7, .name = "second" };
struct node first = { .next = &second,
		      .wide = 0x1234,
		      .negative = -9,
		      .big = 0x1fedcba9876,
		      .flag = 1,
		      .colour = RED,
		      .grid = { { 1, 2, 3 }, { 4, 5, 6 } },
		      .name = "first" };
struct node *head = &first;
long counters[3][SELF_PERCPU_STRIDE / sizeof(long)] = { { 10 }, { 11 }, { 12 } };
long *counter_pointer = counters[0];

static struct kti_arena arena;
static struct kti_expr expr;

static struct kti_error *evaluate(const char *text, struct kti_object *object)
{
	expr.program = self_program();
	expr.arena = &arena;
	return kti_expr_evaluate(&expr, text, object);
}

static void check(const char *text, uint64_t right)
{
	struct kti_object object;
	struct kti_error *err = evaluate(text, &object);
	uint64_t value = kti_read(object, "", &err);

	assert_ok(kti_error_wrap(err, "%s", text));
	if (value != right)
		fail_msg("%s is 0x%" PRIx64 ", not 0x%" PRIx64, text, right, value);
}

#define AS_C(...) check(#__VA_ARGS__, (uint64_t)(__VA_ARGS__))

static void refused(const char *text, enum kti_code code, const char *message)
{
	struct kti_object object;

	assert_fails(evaluate(text, &object), code, message);
}

static void has_type(const char *text, const char *name)
{
	struct kti_object object;

	expr.only_type = true;
	assert_ok(evaluate(text, &object));
	expr.only_type = false;
	assert_string_equal(kti_type_declare(&arena, object.type, ""), name);
}

TEST(members_and_elements)
{
	AS_C(first.next->small);
	AS_C((*head).wide);
	AS_C(head->high);
	AS_C(head[0].grid[1][2]);
	AS_C(**first.grid + *first.grid[1]);
	AS_C(head->next->name[1]);
	AS_C(first.colour);
	AS_C(&head->grid[1][1]);
	AS_C(*&first.low);
}

TEST(bit_fields)
{
	AS_C(first.negative);
	AS_C(first.big);
	AS_C(first.flag - 2);
}

TEST(casts)
{
	AS_C((byte_t)first.wide);
	AS_C((signed char)200);
	AS_C((_Bool)256 + sizeof(double) + '\n' + '\0' + '\'');
	AS_C((unsigned short)-1);
	AS_C((long unsigned int)second.small);
	AS_C(((const struct node *)head)->next);
	AS_C(((byte_t *)&first.wide)[1]);
	AS_C((*(int(*)[6])first.grid)[4]);
	AS_C((enum colour)6 == BLUE);
}

TEST(pointer_arithmetic)
{
	AS_C(head + 1);
	AS_C(2 + first.grid[0]);
	AS_C(&first.grid[0][0] - &first.grid[0][2]);
	AS_C((char *)head + 3);
	AS_C(head->next == &second);
}

/* NOLINTBEGIN(misc-redundant-expression,bugprone-sizeof-expression) */

TEST(integers_follow_the_rules_of_c)
{
	AS_C(1 + 2 * 3 - 8 / 2 % 3);
	AS_C(1 << 2 + 1 | 64 >> 1 & 48 ^ 5);
	AS_C(-7 / 2 + -7 % 2);
	AS_C(-8 >> 1);
	AS_C(-1 < 1U);
	AS_C(-1L < 1U);
	AS_C(0xffffffff + 1);
	AS_C(4294967295 + 1);
	AS_C(~0U >> 4);
	AS_C(-0x8000000000000000);
	AS_C(010 + 'a');
	AS_C(!5 + !0 + (3 >= 3) + (3 <= 2) + (3 != 2) + (2 > 3) + (2 == 2));
	AS_C(first.low * first.high - 1000);
	AS_C(RED * GREEN);
}

TEST(what_is_not_evaluated_is_not_read)
{
	AS_C(sizeof(struct node));
	AS_C(sizeof first.grid / sizeof *first.grid);
	AS_C(sizeof(((struct node *)0)->next->next->small));
	AS_C(sizeof(byte_t[3][5]));
	AS_C(second.next && second.next->small);
	AS_C(head || second.next->small);
	AS_C(&((struct node *)0)->grid[1]);
	check("offsetof(struct node, grid[1][2])", offsetof(struct node, grid[1][2]));
	check("container_of(&second.high, struct node, high)->small", (uint64_t)second.small);
}

/* NOLINTEND(misc-redundant-expression,bugprone-sizeof-expression) */

TEST(a_per_cpu_variable_is_that_of_the_chosen_cpu)
{
	self_program()->kernel.percpu =
		(struct kti_span){ (uintptr_t)counters, SELF_PERCPU_STRIDE };
	expr.cpu = 1;
	check("counters[0][0]", 11);
	assert_true(expr.used_cpu);
	check("per_cpu(counters, 2)[0][0] - per_cpu(counters[0][0], 0)", 2);
	assert_false(expr.used_cpu);
	check("*per_cpu_ptr(counter_pointer, 2)", 12);
	check("(*per_cpu_ptr(&counters, 0))[0][0]", 10);
	refused("per_cpu(first, 1)", KTI_EFAILED, "needs a per-CPU variable");
	refused("per_cpu(counters, -1)", KTI_ENOTFOUND, "no CPU -1");
}

TEST(types_are_named_as_c_declares_them)
{
	has_type("first.grid", "int[2][3]");
	has_type("&first.grid[0]", "int (*)[3]");
	has_type("first.rows", "char (*)[4]");
	has_type("first.callback", "int (*)(const struct node *, ...)");
	has_type("&head", "struct node **");
	has_type("first.low", "byte_t");
	has_type("*first.name", "const char");
	has_type("first.low + 1UL", "unsigned long");
	has_type("self_program", "struct kti_program *(void)");
}

TEST(a_mistake_is_named)
{
	char deep[1000] = { 0 };

	refused("nobody", KTI_ENOTFOUND, "no symbol nobody");
	refused("first.nothing", KTI_ENOTFOUND, "struct node has no member nothing");
	refused("(struct nowhere *)0", KTI_ENOTFOUND, "no struct nowhere");
	refused("second.next->next->small", KTI_EUNMAPPED, "address 0x0");
	refused("first + 1", KTI_EFAILED, "struct node is not an integer");
	refused("*first.small", KTI_EFAILED, "not a pointer");
	refused("(struct node)5", KTI_EFAILED, "cannot cast");
	refused("&first.flag", KTI_EFAILED, "bit-field has no address");
	refused("1 / (2 - 2)", KTI_EFAILED, "division by zero");
	refused("1 << 32", KTI_EFAILED, "wider than int");
	refused("sizeof(void)", KTI_EFAILED, "no size");
	refused("first.grid[1", KTI_EUSAGE, "expected ] at the end");
	refused("++first.small", KTI_EUSAGE, "before \"++");
	refused("1 2", KTI_EUSAGE, "before \"2\"");
	refused("head = 0", KTI_EUSAGE, "before \"= 0\"");
	refused("99999999999999999999", KTI_EUSAGE, "not a 64-bit integer");
	refused(memset(deep, '(', sizeof(deep) - 1), KTI_EUSAGE, "nests");
}

TEST(an_expression_cut_anywhere_is_safe_to_evaluate)
{
	const char *whole =
		"sizeof(int(*)[2]) + per_cpu(counters, 1)[0][0] * container_of(&head->next->low, struct node, low)->grid['\1'][0]";
	struct kti_object object;
	size_t failures = 0;

	for (size_t len = 0; len < strlen(whole); len++)
		failures += !kti_succeeded(evaluate(kti_arena_text(&arena, whole, len), &object));
	assert_true(failures > strlen(whole) / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(members_and_elements),
		cmocka_unit_test(bit_fields),
		cmocka_unit_test(casts),
		cmocka_unit_test(pointer_arithmetic),
		cmocka_unit_test(integers_follow_the_rules_of_c),
		cmocka_unit_test(what_is_not_evaluated_is_not_read),
		cmocka_unit_test(a_per_cpu_variable_is_that_of_the_chosen_cpu),
		cmocka_unit_test(types_are_named_as_c_declares_them),
		cmocka_unit_test(a_mistake_is_named),
		cmocka_unit_test(an_expression_cut_anywhere_is_safe_to_evaluate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
