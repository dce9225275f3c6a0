/* Each expression is evaluated twice: by the compiler, and by us on this program's own memory. */
#include "inspect/lang/expr.h"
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
	struct kti_query q = kti_query_of(self_program(), &arena);

	q.error = evaluate(text, &object);

	uint64_t value = kti_read(&q, object, "");

	assert_ok(kti_error_wrap(q.error, "%s", text));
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
	AS_C(((struct node)second).small);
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

TEST(a_choice_reads_only_what_it_chooses)
{
	AS_C(first.flag ? first.low : first.high);
	AS_C(second.next ? second.next->small : -1);
	AS_C(head ? 1 : second.next->small);
	AS_C((1 ? -1 : 1U) > 0);
	AS_C(0 ? 1 : 0 ? 2 : 3 + 4);
	AS_C(1 ? 0 ? 1 : 2 : 1 / second.wide);
	AS_C(sizeof(1 ? first.small : second.small) + sizeof(1 ? 1 : first.wide));
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): second.next is NULL */
	AS_C((second.next ? 0 : head)->wide);
	AS_C((second.flag ? first : second).small);
	AS_C((second.next ?: head)->wide + (first.low ?: 5));
	check("(first.flag ? first.name : \"other\") == \"first\"", 1);
	refused("1 ? 2", KTI_EUSAGE, "expected : at the end");
	refused("1 ? 2 : nobody", KTI_ENOTFOUND, "no symbol nobody");
}

TEST(typeof_names_the_type_of_an_expression_without_reading_it)
{
	AS_C((typeof(first.low))first.wide);
	AS_C(((typeof(*second.next) *)head)->wide);
	AS_C(sizeof(typeof(second.next->next->grid)[2]));
	AS_C((typeof(typeof(short) *))head + 1);
	AS_C(sizeof(__typeof__(first.low + 1UL)));
	check("container_of(&second.high, typeof(*head), high)", (uintptr_t)&second);
}

TEST(escapes_are_those_of_c)
{
	AS_C('\a' + '\b' + '\f' + '\v' + '\?' + '\x41' + '\101' + '\7' + '\\' + '"');
	check("first.name == \"f\\x69r\" \"\\163t\"", 1);
	refused("first.name ~ \"f\\*\"", KTI_EUSAGE, "\\* is no escape");
	refused("'ab'", KTI_EUSAGE, "double quotes");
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

static struct kti_object kept;

static bool find_name(struct kti_query *q, struct kti_names *self, const char *name,
		      struct kti_object *object)
{
	(void)self;
	if (!strcmp(name, "$kept") && kept.type)
		*object = kept;
	else if (!strcmp(name, "byte_t") || !strcmp(name, "head"))
		*object = kti_op_integer(q, 3, 4, true);
	else if (!strcmp(name, "$lost"))
		kti_raise(q, KTI_EABSENT, "it was not saved");
	else
		return false;
	return true;
}

static void keep(struct kti_query *q, struct kti_names *self, const char *name,
		 struct kti_object value)
{
	(void)q, (void)self;
	assert_string_equal(name, "$kept");
	kept = value;
}

static struct kti_object next_of(struct kti_query *q, const struct kti_object *arguments)
{
	return kti_member(q, arguments[0], "next");
}

static const struct kti_function *function_at(struct kti_names *self, size_t index)
{
	static const struct kti_function next = { "next_of", .arity = 1, .call = next_of,
						  .type = "struct node *" };

	(void)self;
	return index ? NULL : &next;
}

TEST(a_caller_supplies_names_variables_and_functions)
{
	struct kti_names outer = { .assign = keep, .function = function_at };

	refused("$kept = 1", KTI_EUSAGE, "cannot be assigned");
	expr.names = &(struct kti_names){ .find = find_name, .outer = &outer };
	check("(byte_t) - head", 0);
	check("::head->wide", 0x1234);
	refused("$kept", KTI_ENOTFOUND, "has not been assigned");
	refused("$lost + 1", KTI_EABSENT, "not saved");
	check("$kept = first.next", (uintptr_t)&second);
	check("0 && ($kept = 0)", 0);
	check("$kept->small", (uint64_t)second.small);
	check("next_of(first)->small", (uint64_t)second.small);
	check("sizeof(*next_of(second.next->next))", sizeof(struct node));
	refused("next_of(first, 1)", KTI_EUSAGE, "takes 1 argument");
	refused("last_of(first)", KTI_EFAILED, "only next_of, per_cpu");
	expr.names = NULL;
}

TEST(a_tree_runs_again_in_another_scope)
{
	struct kti_query q = kti_query_of(self_program(), &arena);
	struct kti_object node = kti_variable(&q, "first");
	struct kti_expr each = { .scope = &node };
	const char *text = "small - 1 &wide, next ? 1 : 2 -small";
	const struct kti_syntax *tree = kti_expr_parse_next(&q, &each, &text);

	assert_int_equal(kti_expr_run(&q, &each, tree).value, first.small - 1);
	node = kti_follow(&q, node, "next");
	assert_int_equal(kti_expr_run(&q, &each, tree).value, second.small - 1);
	assert_string_equal(text, "&wide, next ? 1 : 2 -small");
	kti_expr_parse_next(&q, &each, &text);
	kti_expr_parse_next(&q, &each, &text);
	assert_string_equal(text, "-small");
	assert_ok(q.error);
}

/* Symbols with no debug information. */
__asm__(".pushsection .data\n"
	".globl untyped_int, untyped_pointer, untyped_pair\n"
	".type untyped_int, %object; .type untyped_pointer, %object; .type untyped_pair, %object\n"
	".size untyped_int, 4; .size untyped_pointer, 8; .size untyped_pair, 16\n"
	".balign 8\n"
	"untyped_pointer: .quad first\n"
	"untyped_pair: .quad 7, 8\n"
	"untyped_int: .long -5\n"
	".popsection");

TEST(a_cast_gives_a_type_to_a_variable_that_has_none)
{
	check("(int)untyped_int", (uint64_t)-5);
	check("(unsigned)untyped_int + 1L", 0xfffffffc);
	check("*(int *)&untyped_int", (uint64_t)-5);
	check("((long[2])untyped_pair)[1]", 8);
	check("((struct node *)untyped_pointer)->wide", 0x1234);
	refused("untyped_int + 1", KTI_EFAILED, "cast it, as in (int)untyped_int");
	refused("(long)untyped_int", KTI_EFAILED, "only 4 bytes");
	refused("(long *)untyped_pair", KTI_EFAILED, "write (long *)&untyped_pair for its address");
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
}

static const char *repeated(const char *part, const char *end)
{
	char *text = kti_arena_alloc(&arena, 100000 * strlen(part) + strlen(end) + 1, 1),
	     *at = text;

	for (int i = 0; i < 100000; i++)
		at = stpcpy(at, part);
	stpcpy(at, end);
	return text;
}

TEST(no_expression_is_too_deep_for_the_stack)
{
	static const char *const nested[] = { "(",        "-(",    "1?",
					      "1?1:",     "head[", "sizeof(typeof(",
					      "per_cpu(", "$a=" };

	for (size_t i = 0; i < KTI_COUNT(nested); i++)
		refused(repeated(nested[i], "1"), KTI_EUSAGE, "nests");
	refused(repeated("1+", "1"), KTI_EUSAGE, "too long");
	refused(repeated("next.", "next"), KTI_EUSAGE, "too long");
	check(repeated("1+", "1") + (size_t)2 * (100000 - 1000), 1001);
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
		cmocka_unit_test(a_choice_reads_only_what_it_chooses),
		cmocka_unit_test(typeof_names_the_type_of_an_expression_without_reading_it),
		cmocka_unit_test(escapes_are_those_of_c),
		cmocka_unit_test(a_caller_supplies_names_variables_and_functions),
		cmocka_unit_test(a_tree_runs_again_in_another_scope),
		cmocka_unit_test(a_cast_gives_a_type_to_a_variable_that_has_none),
		cmocka_unit_test(a_mistake_is_named),
		cmocka_unit_test(no_expression_is_too_deep_for_the_stack),
		cmocka_unit_test(an_expression_cut_anywhere_is_safe_to_evaluate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
