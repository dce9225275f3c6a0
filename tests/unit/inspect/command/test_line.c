/* How a script is split into statements and words. */
#include "inspect/command/line.h"
#include "tests/unit/test.h"

static struct kti_arena arena;

/* Each word is in brackets, and each statement ends with its sink and a full stop. */
static const char *split(const char *script)
{
	static const char *const sinks[] = { "", "shell:", "file:", "append:" };
	const char *text = "";

	for (struct kti_statement statement; *script;) {
		assert_ok(kti_take_statement(&script, &arena, &statement));
		KTI_EACH(word, &statement.words)
			text = kti_arena_format(&arena, "%s[%s]", text, *word);
		text = kti_arena_format(&arena, "%s%s%s.", text, sinks[statement.sink],
					statement.sink ? statement.destination : "");
	}
	return text;
}

static void check(const char *const (*cases)[2], size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_string_equal(split(cases[i][0]), cases[i][1]);
}

TEST(quotes_join_words_and_are_kept_only_for_c)
{
	static const char *const cases[][2] = {
		{ " bt  1;;log\nps", "[bt][1]..[log].[ps]." },
		{ "bt 'a; b|c > d' \"e\\\"f\\n\"g h\\ i ''", "[bt][a; b|c > d][e\"f\\ng][h i][]." },
		{ "p ';' + '\\''; p comm == \"a;  b\"",
		  "[p][';'][+]['\\''].[p][comm][==][\"a;  b\"]." },
	};

	check(cases, KTI_COUNT(cases));
}

TEST(output_goes_to_a_shell_or_a_file)
{
	static const char *const cases[][2] = {
		{ "ps | grep 'a;b' | wc > n ; bt", "[ps]shell:grep 'a;b' | wc > n.[bt]." },
		{ "ps|wc;ps !wc", "[ps]shell:wc.[ps]shell:wc." },
		{ "log>a;log >> 'b c' ", "[log]file:a.[log]append:b c." },
		{ "type struct page | wc; sym a* ! wc",
		  "[type][struct][page]shell:wc.[sym][a*]shell:wc." },
		{ "p a->b ! wc; p a > ./b; x a >>/b",
		  "[p][a->b]shell:wc.[p][a]file:./b.[x][a]append:/b." },
	};

	check(cases, KTI_COUNT(cases));
}

TEST(c_keeps_its_operators)
{
	static const char *const scripts[] = {
		"p a | b",    "p a > b",    "p a >> b",  "p a || b",    "p a != b", "p ! a",
		"p a && ! b", "p (a, ! b)", "x (a | b)", "p --hex ! a", "x a >> 3", "p a > ~b",
	};

	for (size_t i = 0; i < KTI_COUNT(scripts); i++)
		assert_null(strchr(split(scripts[i]), ':'));
}

TEST(a_pipeline_goes_to_the_shell_only_after_its_last_stage)
{
	static const char *const cases[][2] = {
		{ "walk t|where a > 1|head|wc", "[walk][t|where][a][>][1|head|wc]." },
		{ "walk t | print a | sort", "[walk][t][|][print][a]shell:sort." },
		{ "walk t|print a|sort -r b|head 3|head -3",
		  "[walk][t|print][a|sort][-r][b|head][3]shell:head -3." },
		{ "walk t|print a|count|sort b", "[walk][t|print][a|count]shell:sort b." },
		{ "walk t|print (a|b) > c", "[walk][t|print][(a|b)][>][c]." },
		{ "walk t|count > n;walk t ! wc", "[walk][t|count]file:n.[walk][t]shell:wc." },
		{ "walk t|where ! a|sort -r ! a", "[walk][t|where][!][a|sort][-r][!][a]." },
	};

	check(cases, KTI_COUNT(cases));
}

TEST(any_commands_rows_go_to_stages_that_the_shell_could_not_mean)
{
	static const char *const cases[][2] = {
		{ "ps|where a == \"b c\" || d > 1|count",
		  "[ps][|where][a][==][\"b c\"][||][d][>][1|count]." },
		{ "bt 'a b'|head 2 > f", "[bt][a b][|head][2]file:f." },
		{ "ps | sort -r a | sort -r", "[ps][|][sort][-r][a]shell:sort -r." },
		{ "ps | head; ps | head -3", "[ps]shell:head.[ps]shell:head -3." },
		{ "ps | where a ! wc; ps | bt | wc",
		  "[ps][|][where][a]shell:wc.[ps][|][bt]shell:wc." },
		{ "walk t|bt|wc", "[walk][t|bt]shell:wc." },
		{ "$a = b | count", "[print][$a][=][b][|][count]." },
		{ "no such > f; no | count", "[no][such]file:f.[no]shell:count." },
	};

	check(cases, KTI_COUNT(cases));
}

TEST(a_malformed_statement_fails_and_is_passed_over)
{
	static const char *const cases[][3] = {
		{ "ps |;bt", "shell command must follow", "bt" },
		{ "ps > a b;bt", "one file", "bt" },
		{ "ps >", "one file", "" },
		{ "! ls;bt", "must come before", "bt" },
		{ "bt 'a;bt", "not closed", "" },
	};
	struct kti_statement statement;

	for (size_t i = 0; i < KTI_COUNT(cases); i++) {
		const char *script = cases[i][0];

		assert_fails(kti_take_statement(&script, &arena, &statement), KTI_EUSAGE,
			     cases[i][1]);
		assert_string_equal(script, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quotes_join_words_and_are_kept_only_for_c),
		cmocka_unit_test(output_goes_to_a_shell_or_a_file),
		cmocka_unit_test(c_keeps_its_operators),
		cmocka_unit_test(a_pipeline_goes_to_the_shell_only_after_its_last_stage),
		cmocka_unit_test(any_commands_rows_go_to_stages_that_the_shell_could_not_mean),
		cmocka_unit_test(a_malformed_statement_fails_and_is_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
