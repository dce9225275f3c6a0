#include "stub/sanitize/report.h"

#include <kt/log.h>
#include <kt/sanitize.h>

#include "stub/base/format.h"
#include "stub/base/reports.h"
#include "stub/base/ring.h"
#include "stub/log/log.h"
#include "stub/stop/stop.h"

#define MAX_WORDS 192 /* enough for every field at its longest */
#define MAX_FRAMES 32
#define LOGGED_FRAMES 8
#define MAX_SITES 512
#define MIN_BUFFER_SIZE 2048
#define ROLES (KT_STACK_OF_FREE + 1)

/* Drafts are not on the stack, since a kernel's may be small. */
static struct kt_draft {
	atomic_uint owner; /* one more than its CPU, or 0 if it is free */
	atomic_uint is_whole;
	uintptr_t interrupts;
	const char *kind;
	size_t len, field, said;
	uint64_t words[MAX_WORDS];
	char message[KT_LOG_LINE_MAX];
	char stacks[ROLES][LOGGED_FRAMES * sizeof(" 0x0123456789abcdef")];
} drafts[4];

static struct kt_reports {
	struct kt_ring ring;
	atomic_uint total;
	void (*action)(const struct kt_report *report);
} kt_reports;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_reports),
	KT_LAYOUT_MEMBER(kt_reports, ring, "kt_ring"),
	KT_LAYOUT_MEMBER(kt_reports, total, "unsigned"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_reports, rows);

int kt_report_init(const struct kt_report_config *config)
{
	if (config->buffer) {
		if (config->size < MIN_BUFFER_SIZE ||
		    !kt_ring_init(&kt_reports.ring, config->buffer, config->size))
			return KT_EINVAL;
		/* The first bug may well be the cause of the rest. */
		kt_ring_stop_when_full(&kt_reports.ring, true);
		kt_buffer_publish(config->buffer, config->size);
	}
	kt_reports.action = config->action;
	kt_layouts_publish(&layouts);
	return 0;
}

static void each_report(kt_report_visitor *visit, void *arg)
{
	static uint64_t words[MAX_WORDS];
	struct kt_ring_reader reader = { 0 };
	uint32_t lost;

	for (struct kt_draft *draft = drafts; draft < drafts + KT_COUNT(drafts); draft++)
		if (draft->is_whole)
			visit(arg, &(struct kt_report_copy){ draft->words, draft->len,
							     kt_reports.total, true });
	while (kt_reports.ring.count &&
	       kt_ring_read(&kt_reports.ring, &reader, true, words, MAX_WORDS, &lost)) {
		const uint8_t *bytes = (const uint8_t *)words;
		size_t len = 0;

		while (len + 4 <= sizeof(words) && bytes[len])
			len += 4 + (size_t)(bytes[len + 2] | bytes[len + 3] << 8);
		if (len <= sizeof(words))
			visit(arg, &(struct kt_report_copy){ words, len, kt_reports.total, false });
	}
}

/* Once the table is full, every site that is not in it counts as new. */
static bool is_new(uint64_t site)
{
	static _Alignas(8) uint64_t seen[MAX_SITES];

	for (size_t i = 0; site && i < MAX_SITES; i++) {
		uint64_t *entry = &seen[((size_t)site + i) % MAX_SITES];

		if (kt_swap64(entry, 0, site))
			return true;
		if (KT_LOAD64(*entry) == site)
			return false;
	}
	return true;
}

static struct kt_draft *claim(uint64_t site)
{
	unsigned owner = kt_port_cpu() + 1;

	for (struct kt_draft *draft = drafts; draft < drafts + KT_COUNT(drafts); draft++)
		if (draft->owner == owner)
			return NULL;
	if (kt_stop_is_mine() || !is_new(site))
		return NULL;
	kt_each_report = each_report;
	for (struct kt_draft *draft = drafts; draft < drafts + KT_COUNT(drafts); draft++)
		if (atomic_compare_exchange_strong(&draft->owner, &(unsigned){ 0 }, owner))
			return draft;
	kt_reports.total++;
	kt_log(KT_LOG_ERROR, "sanitizer: a report is lost, since other CPUs are making theirs");
	return NULL;
}

struct kt_draft *kt_draft_open(uintptr_t pc, uint64_t site)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_draft *draft = claim(site);
	char name[KT_THREAD_NAME_SIZE];
	uint64_t pcs[MAX_FRAMES];
	bool cut;

	if (!draft) {
		kt_arch_restore_interrupts(interrupts);
		return NULL;
	}
	draft->interrupts = interrupts;
	draft->len = draft->said = 0;
	__builtin_memset(draft->words, 0, sizeof(draft->words));
	__builtin_memset(draft->stacks, 0, sizeof(draft->stacks));

	uint32_t tid = kt_caller_thread(name);
	size_t count = kt_caller_stack(pc, pcs, MAX_FRAMES, &cut);

	kt_draft_field(draft, KT_FIELD_ORIGIN);
	kt_draft_number(draft, kt_reports.total++, 4);
	kt_draft_number(draft, draft->owner - 1, 4);
	kt_draft_number(draft, kt_port_time_ns(), 8);
	kt_draft_number(draft, tid, 8);
	for (size_t i = 0; i < sizeof(name) && name[i]; i++)
		kt_draft_number(draft, (uint8_t)name[i], 1);
	kt_draft_stack(draft, KT_STACK_OF_BUG, tid, pcs, count, cut);
	return draft;
}

void kt_draft_field(struct kt_draft *draft, enum kt_field_type type)
{
	draft->field = draft->len;
	((uint8_t *)draft->words)[draft->len] = (uint8_t)type;
	draft->len += 4;
}

void kt_draft_number(struct kt_draft *draft, uint64_t value, size_t size)
{
	uint8_t *bytes = (uint8_t *)draft->words;

	for (; size--; value >>= 8)
		bytes[draft->len++] = (uint8_t)value;
	size = draft->len - draft->field - 4;
	bytes[draft->field + 2] = (uint8_t)size;
	bytes[draft->field + 3] = (uint8_t)(size >> 8);
}

void kt_draft_text(struct kt_draft *draft, const char *text, size_t limit)
{
	for (uint8_t byte; limit-- && kt_port_read(&byte, (uintptr_t)text++, 1) && byte;)
		kt_draft_number(draft, byte, 1);
}

const char *kt_copy_text(char *copy, size_t size, const char *text)
{
	copy[kt_port_read(copy, (uintptr_t)text, size - 1)] = '\0';
	return copy;
}

void kt_draft_stack(struct kt_draft *draft, enum kt_stack_role role, uint32_t tid,
		    const uint64_t *pcs, size_t count, bool cut)
{
	kt_draft_field(draft, KT_FIELD_STACK);
	kt_draft_number(draft, role, 1);
	kt_draft_number(draft, cut, 1);
	kt_draft_number(draft, tid, 8);
	for (size_t i = 0, len = 0; i < count; i++) {
		kt_draft_number(draft, pcs[i], 8);
		if (i < LOGGED_FRAMES)
			len += kt_format(draft->stacks[role] + len, sizeof(*draft->stacks) - len,
					 " %#llx", (unsigned long long)pcs[i]);
	}
}

void kt_draft_kind(struct kt_draft *draft, const char *kind)
{
	draft->kind = kind;
	kt_draft_say(draft, "sanitizer: %s: ", kind);
}

void kt_draft_say(struct kt_draft *draft, const char *format, ...)
{
	size_t room = sizeof(draft->message) - draft->said;
	va_list args;

	va_start(args, format);
	if (room >= 4)
		draft->said += kt_vformat(draft->message + draft->said, room, format, args);
	va_end(args);
}

static void add_own_text(struct kt_draft *draft, enum kt_field_type type, const char *text)
{
	kt_draft_field(draft, type);
	while (*text)
		kt_draft_number(draft, (uint8_t)*text++, 1);
}

/* A kernel that has no panics need have no console. */
#pragma weak kt_port_console_write

/* With nothing set up to hear of it, a report would be lost for good: its site counts as seen. */
static void tell(const char *before, const char *text)
{
	if (kt_log_ring.ring.count || kt_reports.action || !kt_port_console_write) {
		kt_log(KT_LOG_ERROR, "%s%s", before, text);
		return;
	}
	kt_port_console_write(before, kt_text_len(before, KT_LOG_LINE_MAX));
	kt_port_console_write(text, kt_text_len(text, KT_LOG_LINE_MAX));
	kt_port_console_write("\n", 1);
}

void kt_draft_issue(struct kt_draft *draft, bool is_fatal)
{
	static const char *const roles[ROLES] = { "  at", "  allocated at", "  freed at" };
	uintptr_t interrupts = draft->interrupts;

	add_own_text(draft, KT_FIELD_KIND, draft->kind);
	add_own_text(draft, KT_FIELD_MESSAGE, draft->message);
	draft->is_whole = true;
	if (kt_reports.ring.count)
		kt_ring_write(&kt_reports.ring, KT_SHARED, draft->words, draft->len / 8 + 1);
	tell("", draft->message);
	for (size_t role = 0; role < ROLES; role++)
		if (*draft->stacks[role])
			tell(roles[role], draft->stacks[role]);
	if (kt_reports.action)
		kt_reports.action(&(struct kt_report){ draft->kind, draft->message, is_fatal });
	draft->is_whole = false;
	draft->owner = 0;
	kt_arch_restore_interrupts(interrupts);
}
