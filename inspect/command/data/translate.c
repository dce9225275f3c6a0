#include "inspect/command/crash/fields.h"
#include "inspect/command/data/address.h"
#include "inspect/command/data/space.h"
#include "inspect/model/explorer.h"

#define TEXT_COLUMN 10

/* `user` is NULL for one of the kernel's addresses. */
static struct kti_error *emit(struct kti_call *call, struct kti_user_space *user, uint64_t address)
{
	const struct kti_paging *paging = user ? &user->paging : kti_paging_of(call->target);
	struct kti_value *row = kti_row(&call->arena);
	struct kti_page_walk walk;
	struct kti_error *err = kti_paging_walk(paging, address, &walk);
	bool is_unmapped = kti_error_is(err, KTI_EUNMAPPED);
	bool has_page = !err && walk.level_count;

	if (err && !is_unmapped && !walk.level_count)
		return err;
	kti_put(row, "address", KTI_ADDRESS, address);
	kti_put_text(row, "symbol",
		     kti_is_freed(call->target, address)
			     ? NULL
			     : kti_symbol_at(&call->target->program, address, &call->arena));
	kti_put(row, "mapped", err && !is_unmapped ? KTI_NULL : KTI_TRUTH, !err);
	kti_put(row, "physical", err ? KTI_NULL : KTI_ADDRESS, walk.physical);
	kti_put(row, "page_size", !has_page ? KTI_NULL : KTI_UNSIGNED, walk.size);
	kti_put(row, "writable", !has_page ? KTI_NULL : KTI_TRUTH, walk.writable);
	kti_put(row, "executable", !has_page || user ? KTI_NULL : KTI_TRUTH, walk.executable);
	kti_put(row, "user", err ? KTI_NULL : KTI_TRUTH, walk.user);
	if (user && is_unmapped) {
		const char *reason = user->why_no_page(&call->query, user, address);

		if (kti_survive(&call->query, "the process's mappings"))
			kti_put_text(row, "reason",
				     kti_arena_format(&call->arena, "it %s", reason));
	} else if (user && !err) {
		struct kti_error *absent =
			kti_memory_read(paging->physical, walk.physical, &(char){ 0 }, 1, NULL);

		if (absent)
			kti_put_text(row, "reason", kti_error_to_text(&call->arena, absent));
	}

	struct kti_value *levels = kti_put(row, "levels", KTI_LIST, 0);

	for (size_t i = 0; i < walk.level_count; i++) {
		struct kti_value *level = kti_put(levels, NULL, KTI_RECORD, 0);

		kti_put_text(level, "name", walk.levels[i].name);
		kti_put(level, "index", KTI_UNSIGNED, walk.levels[i].index);
		kti_put(level, "physical", KTI_ADDRESS, walk.levels[i].address);
		kti_put(level, "entry", KTI_ADDRESS, walk.levels[i].entry);
	}
	/* "Not mapped" is an answer, and no failure. */
	if (is_unmapped) {
		kti_error_free(err);
		err = NULL;
	}
	kti_fail(&err, kti_emit(call, row));
	return err;
}

static struct kti_error *check(const struct kti_call *call)
{
	return kti_paging_of(call->target)
		       ? NULL
		       : kti_error(KTI_EFAILED, "this %s has no page tables that can be read",
				   call->target->format);
}

static struct kti_error *run(struct kti_call *call)
{
	bool is_physical = kti_option_given(&call->args, "physical");
	uint64_t address, aliases[KTI_MAX_ALIASES];
	struct kti_user_space *user = NULL;
	const char *text = "";
	struct kti_expr expr;

	KTI_TRY(kti_take_thread_expr(call, &expr));
	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_parse_address(&expr, text, &address));
	if (!is_physical && kti_is_user_address(call, address))
		KTI_TRY(kti_user_space_of(&expr, address, &user));
	if (!is_physical)
		return emit(call, user, address);

	const struct kti_explorer *explorer = KTI_OFFER(call->target, explorer);
	size_t count = explorer ? explorer->aliases(call->target, address, aliases) : 0;

	for (size_t i = 0; i < count; i++)
		KTI_TRY(emit(call, NULL, aliases[i]));
	return count ? NULL
		     : kti_error(
			       KTI_ENOTFOUND,
			       "physical address 0x%" PRIx64
			       " was found neither in the kernel's image nor in its map of all memory",
			       address);
}

static void show_title(struct kti_screen *screen, const char *title)
{
	kti_print(screen, KTI_HEADING, "%s", title);
	kti_tab(screen, TEXT_COLUMN);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (!is_first)
		kti_newline(screen);
	show_title(screen, "Virtual");
	kti_print_scalar(screen, KTI_PLAIN, kti_get(row, "address"));
	if (kti_get(row, "symbol")->text)
		kti_print(screen, KTI_NAME, " %s", kti_get(row, "symbol")->text);
	kti_newline(screen);
	for (const struct kti_value *level = kti_get(row, "levels")->first; level;
	     level = level->next) {
		kti_print(screen, KTI_PLAIN, "  %s", kti_get_text(level, "name", ""));
		kti_tab(screen, TEXT_COLUMN);
		kti_print(screen, KTI_PLAIN, "0x%016" PRIx64, kti_get(level, "entry")->number);
		kti_print(screen, KTI_FAINT, "  entry %" PRIu64 ", at 0x%" PRIx64,
			  kti_get(level, "index")->number, kti_get(level, "physical")->number);
		kti_newline(screen);
	}
	show_title(screen, "Physical");
	if (kti_get(row, "mapped")->number && !kti_get(row, "page_size")->kind)
		kti_print(screen, KTI_PLAIN, "0x%" PRIx64 ", with no page table",
			  kti_get(row, "physical")->number);
	else if (kti_get(row, "mapped")->number)
		kti_print(screen, KTI_PLAIN, "0x%" PRIx64 ", in a page of %" PRIu64 " KiB, r%c%s%s",
			  kti_get(row, "physical")->number,
			  kti_get(row, "page_size")->number / 1024,
			  kti_get(row, "writable")->number ? 'w' : '-',
			  !kti_get(row, "executable")->kind    ? ""
			  : kti_get(row, "executable")->number ? "x"
							       : "-",
			  kti_get(row, "user")->number ? ", open to user mode" : "");
	else
		kti_print(screen, KTI_ALARM, "%s",
			  kti_get(row, "mapped")->kind ? "not mapped" : "not known");
	kti_newline(screen);
	if (kti_get(row, "reason")->text) {
		kti_tab(screen, TEXT_COLUMN);
		kti_print(screen, KTI_PLAIN, "(%s)", kti_get(row, "reason")->text);
		kti_newline(screen);
	}
}

static const struct kti_column level_columns[] = {
	{ "name", KTI_AS_TEXT },
	{ "index", KTI_AS_NUMBER },
	{ "physical", KTI_AS_ADDRESS },
	{ "entry", KTI_AS_ADDRESS },
	{ 0 },
};

const struct kti_command kti_translate_command = {
	.name = "translate",
	.alias = "vtop",
	.usage = "ADDRESS",
	.summary = "an address's way through the page tables",
	.details =
		"It shows each level's entry, then the physical address and its page's size and permissions.\n",
	.group = KTI_GROUP_MEMORY,
	.options = KTI_OPTIONS(
		{ "physical", KTI_FLAG,
		  .help = "ADDRESS is physical: show each virtual address that the kernel gives it" },
		KTI_CPU_OPTION, KTI_THREAD_OPTION),
	.columns =
		KTI_COLUMNS({ "address", KTI_AS_ADDRESS }, { "symbol", KTI_AS_TEXT },
			    { "mapped", KTI_AS_BOOLEAN }, { "physical", KTI_AS_ADDRESS },
			    { "page_size", KTI_AS_BYTES }, { "writable", KTI_AS_BOOLEAN },
			    { "executable", KTI_AS_BOOLEAN }, { "user", KTI_AS_BOOLEAN },
			    { "reason", KTI_AS_TEXT, .help = "why a user page is not in the dump" },
			    { "levels", KTI_AS_LIST, .fields = level_columns }),
	.check = check,
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
