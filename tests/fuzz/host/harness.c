#include "tests/fuzz/host/harness.h"

#include <elf.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/line.h"

#define PATCH_SIZE 14
#define MAX_PATCHES 16
#define MAX_COMMANDS 16
#define RUNS_PER_OPENING 200 /* an adapter's arena only grows */
#define MAX_JSON_DEPTH 1000

static struct kti_report report;

static void fail(const char *what, const char *text)
{
	fprintf(stderr, "%s: %.2000s\n", what, text);
	abort();
}

static void check_text(const char *text)
{
	size_t left = strlen(text);

	for (size_t len; left; text += len, left -= len) {
		uint32_t character = 0;

		len = kti_printable_len(text, left);
		if (!len && (!(len = kti_utf8_decode(text, left, &character)) ||
			     (character != '\n' && kti_is_control(character))))
			fail("this is not plain text", text);
	}
}

static void check_json(char *text)
{
	struct json_tokener *parser = json_tokener_new_ex(MAX_JSON_DEPTH);

	json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	for (char *end; (end = strchr(text, '\n')); text = end + 1) {
		json_object_put(json_tokener_parse_ex(parser, text, (int)(end - text)));
		if (json_tokener_get_error(parser) != json_tokener_success)
			fail("this is not JSON", text);
	}
	json_tokener_free(parser);
}

enum kti_status run_line(struct kti_target *target, const char *line, bool json, char **output)
{
	char *text = NULL;
	size_t len;
	struct kti_screen screen = { .file = open_memstream(&text, &len), .width = 80 };
	struct kti_call call = {
		.target = target, .report = &report, .screen = &screen, .json = json
	};
	struct kti_statement statement;
	enum kti_status status = KTI_BAD_USAGE;

	if (kti_succeeded(kti_take_statement(&line, &call.arena, &statement)) &&
	    statement.words.count && (call.command = kti_command_find(*statement.words.items))) {
		call.words = statement.words.items + 1;
		call.word_count = statement.words.count - 1;
		status = kti_command_run(&call);
	}
	if (json)
		kti_report_clear(&report);
	kti_print_report(&screen, "", &report);
	fclose(screen.file);
	kti_arena_free(&call.arena);
	check_text(text);
	if (json)
		check_json(text);
	if (output)
		*output = text;
	else
		free(text);
	return status;
}

void fuzz_file(const uint8_t *data, size_t size, const char *const *commands)
{
	struct kti_file file = { .path = "-", .bytes.left = size };
	struct kti_open_options options = { .images.disabled = true,
					    .report = &report,
					    .file = &file };
	struct kti_target *target;

	if (!size)
		return;
	file.bytes.at = memcpy(kti_alloc(size, 1), data, size);
	if (kti_succeeded(kti_target_open("-", &options, &target)))
		while (*commands)
			run_line(target, *commands++, data[size - 1] % 2 != size % 2, NULL);
	kti_target_close(target);
	kti_report_clear(&report);
}

struct kti_target *open_dump(void)
{
	struct kti_open_options options = { .images.disabled = true, .report = &report };
	const char *path = getenv("FUZZ_DUMP");
	struct kti_target *target;
	struct kti_error *err = kti_target_open(path ? path : "$FUZZ_DUMP", &options, &target);

	if (err)
		fail("there is no dump", err->message);
	kti_program_load(&target->program);
	return target;
}

/* ---- Changed memory */

typedef KTI_VECTOR(struct kti_span) spans;

static struct {
	struct kti_memory memory, *real;
	bool is_listing;
	struct kti_arena arena;
	spans *reads, by_command[MAX_COMMANDS];
	struct patch {
		uint64_t address;
		uint8_t bytes[8];
		size_t len;
	} patches[MAX_PATCHES];
	size_t count;
} overlay;

static struct kti_error *read_patched(struct kti_memory *memory, uint64_t address, void *buffer,
				      size_t *len)
{
	(void)memory;
	KTI_TRY(overlay.real->read_some(overlay.real, address, buffer, len));
	if (overlay.is_listing)
		*KTI_PUSH(&overlay.arena, overlay.reads) = (struct kti_span){ address, *len };
	for (const struct patch *patch = overlay.patches; patch < overlay.patches + overlay.count;
	     patch++)
		for (size_t i = 0; i < patch->len && patch->address + 8 - address < *len + 8; i++)
			if (patch->address + i - address < *len)
				((uint8_t *)buffer)[patch->address + i - address] = patch->bytes[i];
	return NULL;
}

/* It may store the address of another read, which is how a list gets a cycle. */
static struct patch take_patch(struct kti_cursor *input)
{
	struct kti_span read = overlay.reads->items[kti_take(input, 3) % overlay.reads->count];
	uint64_t offset = kti_take(input, 2) % read.size, how = kti_take(input, 1),
		 value = kti_take(input, 8);
	struct patch patch = { .len = (size_t)1 << how % 4 };

	patch.address = read.start + offset / patch.len * patch.len;
	if (how % 8 == 7)
		value = overlay.reads->items[value % overlay.reads->count].start;
	kti_encode(patch.bytes, value, patch.len, false);
	return patch;
}

static void list_reads(struct kti_target *target, const char *command)
{
	size_t kept = 0;

	overlay.is_listing = true;
	run_line(target, command, false, NULL);
	overlay.is_listing = false;
	KTI_SORT(overlay.reads, kti_compare_keys);
	KTI_EACH(read, overlay.reads)
		if (!kept || read->start != overlay.reads->items[kept - 1].start)
			overlay.reads->items[kept++] = *read;
	if (!(overlay.reads->count = kept))
		fail("this reads nothing", command);
}

void fuzz_memory(const uint8_t *data, size_t size, const char *const *commands,
		 void (*forget)(struct kti_target *target))
{
	static struct kti_target *target;
	static unsigned runs;
	struct kti_cursor input = { .at = data, .left = size };
	size_t count = 0;

	overlay.count = 0;
	if (runs++ % RUNS_PER_OPENING == 0) {
		kti_target_close(target);
		target = open_dump();
		overlay.real = target->program.memory;
		overlay.memory.read_some = read_patched;
		target->program.memory = &overlay.memory;
	}
	while (commands[count])
		count++;

	size_t chosen = kti_take(&input, 1) % KTI_MAX(count, 1);

	overlay.reads = &overlay.by_command[chosen];
	if (forget)
		forget(target);
	if (!overlay.reads->count)
		list_reads(target, commands[chosen]);
	if (forget)
		forget(target);
	while (input.left >= PATCH_SIZE && overlay.count < MAX_PATCHES)
		overlay.patches[overlay.count++] = take_patch(&input);
	run_line(target, commands[chosen], size % 2, NULL);
}

/* ---- A bare program */

static struct kti_error *read_bare(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_cursor bytes = kti_cursor_slice(((struct bare *)memory)->bytes, address, *len);

	if (!(*len = bytes.left))
		return kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not mapped", address);
	memcpy(buffer, bytes.at, bytes.left);
	return NULL;
}

void bare_program(struct bare *bare, const uint8_t *data, size_t size, struct kti_program *program)
{
	static const struct kti_program_ops ops;

	*bare = (struct bare){ .memory.read_some = read_bare,
			       .bytes = { .at = data, .left = size } };
	*program = (struct kti_program){ .ops = &ops,
					 .arch = kti_arch_named("x86_64"),
					 .memory = &bare->memory,
					 .report = &report };
}
