#include <json-c/json.h>
#include <string.h>
#include <sys/utsname.h>

#include "inspect/base/text.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/triage/triage.h"
#include "inspect/io/lines.h"
#include "inspect/render/json.h"

#define LINES_TO_TELL 20 /* a login's greeting may come before the first row */

/* What one file holds. */
struct examined {
	struct kti_value *row;
	KTI_VECTOR(const char *) messages; /* of all its reports */
	int64_t time_ns;                   /* of its cause */
	bool is_core, is_header;
	bool is_aside; /* the warnings of the kernel that saved a core are no second crash */
};

typedef KTI_VECTOR(struct examined) examined_files;

static struct kti_value *new_row(const char *path, struct kti_arena *arena)
{
	struct kti_value *row = kti_row(arena);
	struct utsname system;

	kti_put_text(row, "path", path);
	kti_put_text(row, "host",
		     uname(&system) ? NULL : kti_arena_format(arena, "%s", system.nodename));
	return row;
}

struct kti_value *kti_triage_failure(const char *path, const char *error, struct kti_arena *arena)
{
	struct kti_value *row = new_row(path, arena);

	kti_put_text(row, "signature", NULL);
	kti_put_text(row, "message", NULL);
	kti_put_text(row, "hostname", NULL);
	kti_put_text(row, "error", error);
	return row;
}

bool kti_triage_is_crash(const struct kti_value *row)
{
	return kti_get(row, "signature")->text || kti_get(row, "message")->text ||
	       kti_get(row, "kind")->text;
}

static void put_member(struct kti_value *row, const char *key, struct json_object *value)
{
	key = kti_arena_format(row->arena, "%s", key);
	if (json_object_is_type(value, json_type_int))
		kti_put_known(row, key, json_object_get_int64(value));
	else if (json_object_is_type(value, json_type_string))
		kti_put_text(row, key,
			     kti_arena_format(row->arena, "%s", json_object_get_string(value)));
	else if (!value)
		kti_put_text(row, key, NULL);
}

struct kti_value *kti_triage_parse(const char *line, struct kti_arena *arena)
{
	struct json_object *object = *line == '{' ? json_tokener_parse(line) : NULL;
	struct kti_value *row = kti_row(arena);

	if (!object)
		return NULL;

	bool is_ours = json_object_object_get_ex(object, "signature", NULL) ||
		       json_object_object_get_ex(object, "error", NULL);

	for (struct json_object_iterator member = json_object_iter_begin(object),
					 end = json_object_iter_end(object);
	     !json_object_iter_equal(&member, &end); json_object_iter_next(&member))
		put_member(row, json_object_iter_peek_name(&member),
			   json_object_iter_peek_value(&member));
	json_object_put(object);
	return is_ours && kti_get(row, "path")->text ? row : NULL;
}

static void write_row(FILE *out, const struct kti_value *row)
{
	kti_json_write(out, row);
	fputc('\n', out);
}

static bool look_for_row(char *line, size_t len, size_t number, void *arg)
{
	struct kti_arena arena = { 0 };
	bool *is_found = arg;

	(void)len;
	*is_found = kti_triage_parse(line, &arena);
	kti_arena_free(&arena);
	return !*is_found && number < LINES_TO_TELL;
}

/* Whether a file has triage's own JSON lines. Only its start is read, so that a pipe is not used
 * up. */
static bool holds_rows(struct kti_file file)
{
	bool is_found = false;

	file.has_more = file.mapped = false;
	file.bytes.left = KTI_MIN(file.bytes.left, (size_t)1 << 20);
	kti_error_free(kti_read_lines(&file, look_for_row, &is_found, &(struct kti_reading){ 0 }));
	return is_found;
}

static bool copy_line(char *line, size_t len, size_t number, void *out)
{
	(void)len, (void)number;
	return fprintf(out, "%s\n", line) > 0;
}

/* The files of a split dump are one input, which the first of them stands for. */
static bool is_later_part(const struct kti_target *target)
{
	const char *name = strrchr(target->file.path, '/');

	KTI_EACH(part, &target->parts)
		if (name && strcmp(strrchr(part->path, '/'), name) < 0)
			return true;
	return false;
}

/* Copy the text, since a row outlives its target. */
static void put_copy(struct kti_value *row, const char *key, const char *text)
{
	kti_put_text(row, key, text ? kti_arena_format(row->arena, "%s", text) : NULL);
}

static struct kti_error *describe(struct kti_target *target, const struct kti_report *report,
				  struct examined *examined)
{
	struct kti_value *row = examined->row;
	kti_panics panics = { 0 };

	target->program.names_suffice = true;

	struct kti_error *err = KTI_ASK(target, row->arena, target->ops->panics, &panics);
	const struct kti_panic *cause = kti_panic_cause(&panics);

	if (err && !cause)
		return err;

	const char *signature = cause ? kti_panic_signature(cause, row->arena) : NULL;
	const char *partial = err               ? kti_error_to_text(row->arena, err)
			      : target->damage  ? target->damage
			      : report->damaged ? *KTI_LAST(&report->messages)
						: NULL;

	kti_put_text(row, "signature", signature);
	put_copy(row, "message", cause ? cause->message : NULL);
	put_copy(row, "hostname", target->hostname);
	kti_put_text(row, "kind", cause ? kti_kind_of_panic(cause) : NULL);
	put_copy(row, "kernel", target->kernel);
	put_copy(row, "release", target->release);
	kti_put(row, "reports", KTI_UNSIGNED, panics.count);
	put_copy(row, "partial", partial);
	KTI_EACH(panic, &panics)
		if (panic->message && !panic->from_earlier_boot)
			*KTI_PUSH(row->arena, &examined->messages) =
				kti_arena_format(row->arena, "%s", panic->message);
	examined->time_ns = cause ? cause->time_ns : KTI_UNKNOWN;
	examined->is_core |= target->core != NULL;
	examined->is_aside &= !cause || !kti_panic_is_fatal(cause);
	return NULL;
}

static struct kti_error *open_target(const char *path, struct kti_open_options *options,
				     struct kti_target **target)
{
	bool can_reopen = !options->file || options->file->mapped;
	struct kti_error *err = kti_target_open(path, options, target);

	/* The images that the user names are for some of a fleet's kernels, and not for all. */
	if (!err || !options->images.path_count || !can_reopen)
		return err;
	kti_error_free(err);
	options->images.path_count = 0;
	options->file = NULL;
	return kti_target_open(path, options, target);
}

/* Leaves the row NULL if the file has none of its own. */
static struct kti_error *examine(const char *path, bool was_found, struct kti_open_options options,
				 FILE *out, struct examined *examined)
{
	struct kti_value *fresh = examined->row;
	struct kti_target *target;
	struct kti_error *err = NULL;
	struct kti_file file;

	examined->row = NULL;
	if (!kti_path_is_folder(path)) {
		KTI_TRY(kti_file_open(&file, path));
		if (holds_rows(file)) {
			err = kti_read_lines(&file, copy_line, out, &(struct kti_reading){ 0 });
			kti_file_close(&file);
			return err;
		}
		options.file = &file;
	}
	KTI_TRY(open_target(path, &options, &target));
	if (!(was_found && is_later_part(target))) {
		examined->row = fresh;
		err = describe(target, options.report, examined);
	}
	kti_target_close(target);
	return err;
}

static void read_file(const struct kti_triage_input *input, const char *path,
		      const struct kti_search_options *images, struct kti_arena *arena, FILE *out,
		      struct examined *examined)
{
	struct kti_report report = { 0 };
	struct kti_open_options options = { .images = *images, .report = &report };

	examined->row = new_row(path, arena);

	struct kti_error *err = input->error
					? kti_error(KTI_EFAILED, "%s", input->error)
					: examine(path, input->was_found, options, out, examined);

	kti_report_clear(&report);
	if (!err)
		return;

	const char *text = kti_error_to_text(arena, err),
		   *rest = kti_after(text, kti_arena_format(arena, "%s: ", path));

	examined->row = kti_triage_failure(path, rest ? rest : text, arena);
}

/* Replace a null field with a text, unless that is NULL. */
static void fill(struct kti_value *row, const char *key, const char *text)
{
	for (struct kti_value *field = row->first; field && text; field = field->next) {
		if (!strcmp(field->key, key) && !field->text) {
			field->kind = KTI_TEXT;
			field->text = text;
		}
	}
}

static bool tells_of(const struct examined *examined, const char *message)
{
	KTI_EACH(each, &examined->messages)
		if (!strcmp(*each, message))
			return true;
	return false;
}

/* A log that is cut, or a dump's header, has only some of the reports that a core has. */
static bool are_distinct(const struct examined *a, const struct examined *b)
{
	const char *of_a = kti_get(a->row, "message")->text,
		   *of_b = kti_get(b->row, "message")->text;

	if (a->is_core && b->is_core)
		return true;
	if (!of_a || !of_b || b->is_aside)
		return false;
	/* A BSD's cause is the trap, which its panic string may put in other words. */
	if (b->is_header && kti_after(of_a, "Fatal "))
		return false;
	if (!strcmp(of_a, of_b))
		return !a->is_core && !b->is_core && a->time_ns >= 0 && b->time_ns >= 0 &&
		       a->time_ns != b->time_ns;
	return !tells_of(a, of_b) && !tells_of(b, of_a);
}

static bool fails_with(const struct kti_value *row, const char *words)
{
	return strstr(kti_get_text(row, "error", ""), words);
}

static bool belongs(const struct examined *examined, const examined_files *crash)
{
	KTI_EACH(other, crash)
		if (are_distinct(other, examined) ||
		    fails_with(other->row, KTI_UNREAD_CRASH " of ") ||
		    fails_with(examined->row, KTI_UNREAD_CRASH " of "))
			return false;
	return true;
}

/* A crash's row is that of the first of its files to show it. The others may know the machine. */
static void write_crash(const examined_files *crash, bool is_accessory, FILE *out)
{
	struct kti_value *first = crash->items->row, *shown = NULL, *unread = NULL;

	KTI_EACH(examined, crash) {
		if (!unread && fails_with(examined->row, KTI_UNREAD_CRASH))
			unread = examined->row;
		if (!kti_triage_is_crash(examined->row))
			continue;
		shown = shown ? shown : examined->row;
		fill(shown, "release", kti_get(examined->row, "release")->text);
		fill(shown, "hostname", kti_get(examined->row, "hostname")->text);
	}
	if (shown && kti_get(first, "error")->text)
		fill(shown, "partial",
		     kti_arena_format(shown->arena, "%s: %s", kti_get(first, "path")->text,
				      kti_get(first, "error")->text));
	shown = shown ? shown : unread;
	if (shown || !is_accessory)
		write_row(out, shown ? shown : first);
}

static void examine_crash(const struct kti_triage_input *input,
			  const struct kti_search_options *images, FILE *out)
{
	struct kti_arena arena = { 0 };
	KTI_VECTOR(examined_files) crashes = { 0 };

	KTI_EACH(file, &input->files) {
		struct examined examined = { .is_core = file->role == KTI_ROLE_CORE,
					     .is_header = file->role == KTI_ROLE_HEADER,
					     .is_aside = file->role == KTI_ROLE_CAPTURE_LOG };
		size_t i = 0;

		read_file(input, file->path, images, &arena, out, &examined);
		if (!examined.row)
			continue;
		while (i < crashes.count && !belongs(&examined, &crashes.items[i]))
			i++;
		if (i == crashes.count)
			*KTI_PUSH(&arena, &crashes) = (examined_files){ 0 };
		*KTI_PUSH(&arena, &crashes.items[i]) = examined;
	}
	KTI_EACH(crash, &crashes)
		write_crash(crash, input->is_accessory, out);
	kti_arena_free(&arena);
}

/* NOLINTNEXTLINE(misc-no-recursion): archives nest only so deep */
void kti_triage_examine(const struct kti_triage_input *input,
			const struct kti_search_options *images, FILE *out)
{
	struct kti_arena arena = { 0 };
	struct kti_file archive = { 0 };
	kti_triage_inputs members = { 0 };

	if (input->error || input->files.count > 1 ||
	    !kti_triage_find_members(input->path, &archive, &arena, &members))
		examine_crash(input, images, out);
	kti_triage_gather(&members, &arena);
	KTI_EACH(member, &members)
		kti_triage_examine(member, images, out);
	kti_file_close(&archive);
	kti_arena_free(&arena);
}
