#include "inspect/command/report/secrets.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/debug/object/object.h"

#define HIDDEN "[hidden]"
#define BLANKS " \t\n"
#define MAX_BOOT_LINE 65536
#define MAX_VALUES 256
#define KNOWN_BY 4 /* characters of a value, since a log may cut it short */
#define SHORTEST_SECRET 3
#define SHORTEST_RANDOM 8
#define INIT_LINE "    "
#define MAX_INTERRUPTION 8 /* lines of other CPUs, amid those about init */

/* ---- Names */

static bool is_name_char(char c)
{
	return kti_is_name_char(c) || c == '.' || c == '-';
}

/* Whether a name has a word that nearly always means a secret, in any kind of text. */
static bool names_password(const char *name)
{
	static const char *const parts[] = { "passw", "passphrase", "secret",  "credential",
					     "token", "apikey",     "api_key", "psk" };

	for (size_t i = 0; i < KTI_COUNT(parts); i++)
		if (strcasestr(name, parts[i]))
			return true;
	return false;
}

/* The same for a setting's name, where short words such as "key" mean a secret too. */
static bool names_secret(const char *name)
{
	static const char *const words[] = { "*key", "pass", "pw",    "pwd",  "pin",
					     "auth", "cred", "creds", "seed", NULL };

	for (const char *at = name; *at; at += strspn(at, "._-")) {
		char word[32] = "";
		size_t len = strcspn(at, "._-");

		for (size_t i = 0; i < len && i < sizeof(word) - 1; i++)
			word[i] = (char)tolower((unsigned char)at[i]);
		if (kti_name_in(word, words))
			return true;
		at += len;
	}
	return names_password(name);
}

/* Any boot argument may hold a password, so only those known to hold none keep their values. */
static bool is_harmless(const char *name, const char *value)
{
	/* clang-format off */
	static const char *const names[] = {
		"BOOT_IMAGE", "initrd", "init", "rdinit", "root", "rootfstype", "resume", "console",
		"earlycon", "earlyprintk", "loglevel", "log_buf_len", "crashkernel", "elfcorehdr", "panic*",
		"*_panic", "oops", "mem", "memmap", "cma", "swiotlb", "*hugepage*", "numa*", "maxcpus",
		"nr_cpus", "isolcpus", "nohz*", "rcu*", "irqaffinity", "preempt", "idle", "*max_cstate",
		"*_pstate", "clocksource", "tsc", "mitigations", "spec*", "*iommu", "iommu.*", "pci",
		"acpi*", "mce", "slub_debug", "slab_debug", "kasan*", "ftrace*", "trace_*", "lsm",
		"security", "*blacklist", "systemd.unit", "rd.lvm.lv", NULL
	};
	static const char *const switches[] = {
		"", "0", "1", "y", "Y", "n", "N", "on", "off", "yes", "no", "true", "false", "auto",
		"none", "force", NULL
	};
	/* clang-format on */

	return kti_name_in(value, switches) ||
	       (kti_name_in(name, names) && !names_secret(name) && !strpbrk(value, "@?"));
}

/* ---- Finding them in a text */

/* A text, and which of its bytes are to be hidden. */
struct redaction {
	const char *text;
	bool *is_hidden;
	struct kti_arena *arena;
	struct kti_secrets *learner; /* NULL once they have been learnt */
};

static void hide(struct redaction *redaction, const char *at, size_t len)
{
	if (len && !redaction->is_hidden)
		redaction->is_hidden = kti_arena_alloc(redaction->arena,
						       strlen(redaction->text) + 1, sizeof(bool));
	if (len)
		memset(redaction->is_hidden + (at - redaction->text), true, len);
}

/* The length of a boot argument. The kernel splits them at blanks outside double quotes. */
static size_t word_len(const char *text, bool is_quoted)
{
	size_t len = 0;

	for (; text[len] && (is_quoted || !strchr(BLANKS, text[len])); len++)
		is_quoted ^= text[len] == '"';
	return len;
}

static char *unquoted(const char *text, size_t len, struct kti_arena *arena)
{
	char *copy = kti_arena_text(arena, text, len), *end = copy;

	for (const char *at = copy; *at; at++)
		if (*at != '"')
			*end++ = *at;
	*end = '\0';
	return copy;
}

static const char *key_of(const char *name, const char *value, struct kti_arena *arena)
{
	return kti_arena_format(arena, "%s=%.*s", name, KNOWN_BY, value);
}

/* Remember a secret. Only one that looks random is hidden wherever it stands: hiding a plain word
 * such as "nouveau" everywhere would spoil the page. */
static void learn(struct kti_secrets *secrets, const char *name, const char *value)
{
	size_t len = strlen(value);
	bool seems_random = len >= SHORTEST_RANDOM && strpbrk(value, "0123456789") && *value != '/';

	kti_map_add(&secrets->settings, key_of(name, value, secrets->arena), 0, secrets);
	KTI_EACH(known, &secrets->values)
		if (!strcmp(*known, value))
			return;
	if (secrets->values.count < MAX_VALUES &&
	    (seems_random || (len >= SHORTEST_SECRET && names_secret(name))))
		*KTI_PUSH(secrets->arena, &secrets->values) = value;
}

/* Hide the values on a boot line, and all that follows "--", which goes to init. */
static void hide_boot_arguments(struct redaction *redaction, const char *at)
{
	bool is_inits = false;

	for (size_t len; (len = word_len(at += strspn(at, BLANKS), false)); at += len) {
		const char *equals = memchr(at, '=', len), *start = equals ? equals + 1 : at;
		const char *name =
			unquoted(at, equals ? (size_t)(equals - at) : 0, redaction->arena);
		const char *value = unquoted(start, (size_t)(at + len - start), redaction->arena);

		if (is_inits || (equals && !is_harmless(name, value))) {
			hide(redaction, start, (size_t)(at + len - start));
			if (redaction->learner)
				learn(redaction->learner, name, value);
		}
		is_inits |= !equals && !strcmp(value, "--");
	}
}

static const char *after_any(const char *text, const char *const *marks)
{
	for (const char *found; *marks; marks++)
		if ((found = strcasestr(text, *marks)))
			return found + strlen(*marks);
	return NULL;
}

static void hide_command_lines(struct redaction *redaction)
{
	static const char *const of_kernel[] = { "command line:", "command line parameters:",
						 "cmdline:",      "boot args:",
						 "bootargs:",     NULL };
	/* What Linux passes on to init, and the audit records of a command. */
	static const char *const of_process[] = { "Unknown kernel command line parameters ",
						  "proctitle=",
						  " argc=",
						  " cmd=",
						  " cmdline=",
						  NULL };
	const char *rest = after_any(redaction->text, of_kernel);

	if (rest)
		hide_boot_arguments(redaction, rest);
	if ((rest = after_any(redaction->text, of_process)))
		hide(redaction, rest, strlen(rest));
}

static void hide_settings(struct redaction *redaction, const struct kti_secrets *secrets)
{
	for (const char *at = redaction->text; (at = strchr(at, '=')); at++) {
		const char *start = at;

		while (start > redaction->text && is_name_char(start[-1]))
			start--;

		const char *name = kti_arena_text(redaction->arena, start, (size_t)(at - start));
		const char *head = unquoted(at + 1, KNOWN_BY + 2, redaction->arena);
		const char *word = kti_arena_text(redaction->arena, head, strcspn(head, BLANKS));

		if (names_password(name) ||
		    kti_map_get(&secrets->settings, key_of(name, head, redaction->arena), 0) ||
		    kti_map_get(&secrets->settings, key_of(name, word, redaction->arena), 0)) {
			size_t len = word_len(at + 1, start > redaction->text && start[-1] == '"');

			hide(redaction, at + 1, len);
			at += len;
		}
	}
}

/* The user and password of a URL. */
static void hide_logins(struct redaction *redaction)
{
	for (const char *at = redaction->text; (at = strstr(at, "://"));) {
		size_t len = strcspn(at += strlen("://"), "/" BLANKS);
		const char *end = memrchr(at, '@', len);

		hide(redaction, at, end ? (size_t)(end - at) : 0);
	}
}

static void hide_values(struct redaction *redaction, const struct kti_secrets *secrets)
{
	KTI_EACH(value, &secrets->values) {
		size_t len = strlen(*value);

		for (const char *at = redaction->text; (at = strstr(at, *value)); at += len)
			if (len >= SHORTEST_RANDOM ||
			    ((at == redaction->text || !kti_is_name_char(at[-1])) &&
			     !kti_is_name_char(at[len])))
				hide(redaction, at, len);
	}
}

const char *kti_secrets_hide(const struct kti_secrets *secrets, const char *text,
			     struct kti_arena *arena)
{
	struct redaction redaction = { text, NULL, arena, NULL };
	KTI_VECTOR(char) out = { 0 };

	if (kti_map_get(&secrets->lines, text, 0))
		return INIT_LINE HIDDEN;
	hide_command_lines(&redaction);
	hide_settings(&redaction, secrets);
	hide_logins(&redaction);
	hide_values(&redaction, secrets);
	if (!redaction.is_hidden)
		return text;
	for (size_t i = 0; !i || text[i - 1]; i++) {
		if (!redaction.is_hidden[i])
			*KTI_PUSH(arena, &out) = text[i];
		else if (!redaction.is_hidden[i + 1])
			for (const char *mark = HIDDEN; *mark; mark++)
				*KTI_PUSH(arena, &out) = *mark;
	}
	return out.items;
}

/* ---- Learning */

/* Linux logs a heading, and then init's arguments or its environment on indented lines. */
static void learn_from_log(struct kti_secrets *secrets, const kti_lines *lines)
{
	static const char *const headings[] = { "  with arguments:", "  with environment:", NULL };
	size_t left = 0;

	KTI_EACH(line, lines) {
		const char *text = line->text ? line->text : "";
		bool is_of_init = left && kti_after(text, INIT_LINE);

		if (is_of_init)
			kti_map_add(&secrets->lines, text, 0, secrets);
		left = is_of_init || kti_name_in(text, headings) ? MAX_INTERRUPTION : left - !!left;
		hide_command_lines(&(struct redaction){ text, NULL, secrets->arena, secrets });
	}
}

void kti_secrets_find(struct kti_secrets *secrets, struct kti_target *target,
		      struct kti_arena *arena)
{
	struct kti_program *program = &target->program;
	struct kti_report unheard = { 0 }, *report = program->report;
	struct kti_query q = { .program = program, .arena = arena };
	kti_lines lines = { 0 };

	*secrets = (struct kti_secrets){ .arena = arena };
	/* Damage to the log is reported by the part of the page that shows the log. */
	program->report = &unheard;
	if (target->ops->log)
		target->ops->log(&q, &lines);
	kti_worked(&q);
	learn_from_log(secrets, &lines);
	/* Read the boot line from memory too. The log may have lost it, but kept a line that quotes
	 * it. */
	if (target->core && !strcmp(target->kernel, "linux")) {
		uint64_t address = kti_read(&q, kti_global(&q, "saved_command_line", "char *"), "");
		const char *line = kti_read_string(&q, address, MAX_BOOT_LINE);

		if (kti_worked(&q))
			hide_boot_arguments(&(struct redaction){ line, NULL, arena, secrets },
					    line);
	}
	kti_error_free(kti_take_error(&q));
	program->report = report;
	kti_report_clear(&unheard);
}

void kti_secrets_free(struct kti_secrets *secrets)
{
	kti_map_free(&secrets->settings);
	kti_map_free(&secrets->lines);
}

/* ---- Rows */

static void replace(struct kti_value *record, const char *key, const char *text)
{
	for (struct kti_value *field = record->first; field; field = field->next)
		if (field->text && !strcmp(field->key, key))
			field->text = text;
}

static void censor_sysctl(struct kti_value *row)
{
	if (!kti_get(row, "root_only")->number && !names_secret(kti_get_text(row, "name", "")))
		return;
	replace(row, "value", HIDDEN);
	replace(row, "initial", HIDDEN);
}

/* A tracer can copy from a process: what it gave to exec, or a buffer in the field __NAME_val. */
static void censor_event(struct kti_value *row)
{
	static const char *const names[] = { "*name", "*name_val", "*comm", "interp", NULL };
	static const char *const copies[] = { "*_val", "argv*", "envp*", "cmdline", NULL };
	bool is_exec = strstr(kti_get_text(row, "event", ""), "exec");

	for (struct kti_value *arg = kti_get(row, "args")->first; arg; arg = arg->next) {
		if (arg->text && arg->key && !kti_name_in(arg->key, names) &&
		    (is_exec || kti_name_in(arg->key, copies) || names_password(arg->key))) {
			arg->text = HIDDEN;
			replace(row, "text", HIDDEN);
		}
	}
}

/* Returns whether the value is a text that has changed. */
/* NOLINTNEXTLINE(misc-no-recursion): rows nest only a few levels */
static bool censor(const struct kti_secrets *secrets, struct kti_value *value,
		   struct kti_arena *arena)
{
	const char *old = value->text;
	bool is_record = value->kind == KTI_RECORD;

	if (value->kind == KTI_TEXT)
		return (value->text = kti_secrets_hide(secrets, old, arena)) != old;
	if (is_record && kti_find(value, "root_only"))
		censor_sysctl(value);
	if (is_record && kti_find(value, "event"))
		censor_event(value);
	/* An attachment has its text in hex too, and a signature has parts of its message. */
	for (struct kti_value *child = value->first; child; child = child->next) {
		if (censor(secrets, child, arena) && is_record) {
			replace(value, "bytes", "");
			replace(value, "signature", HIDDEN);
		}
	}
	return false;
}

void kti_secrets_censor(void *secrets, struct kti_value *row)
{
	censor(secrets, row, row->arena);
}
