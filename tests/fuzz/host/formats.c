/* The formats of events: ftrace's print formats, and libkt's. A NUL parts the format from the
 * record. */
#include <string.h>

#include "inspect/os/kt/ring.h"
#include "inspect/os/linux/ftrace/format.h"
#include "tests/fuzz/host/harness.h"

static struct kti_ftrace_field fields[] = {
	{ .name = "n", .type = "int", .size = 4, .is_signed = true },
	{ .name = "p", .type = "void *", .offset = 8, .size = 8, .shape = KTI_FIELD_POINTER },
	{ .name = "a", .type = "char[8]", .offset = 16, .size = 8, .shape = KTI_FIELD_BYTES },
	{ .name = "s",
	  .type = "__data_loc char[]",
	  .offset = 4,
	  .size = 4,
	  .shape = KTI_FIELD_LOCATED },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	kti_ftrace_fields all = { fields, KTI_COUNT(fields), 0 };
	struct kti_program program;
	struct bare bare;
	char text[1024], spare[1024];

	bare_program(&bare, data, size, &program);

	const char *format = kti_arena_text(&program.arena, (const char *)data, size);
	struct kti_constants constants = { .program = &program, .arena = &program.arena };
	struct kti_ksyms symbols = { .program = &program, .arena = &program.arena };
	struct kti_printer printer = { .symbols = &symbols,
				       .record = kti_cursor_slice(bare.bytes, strlen(format) + 1,
								  size),
				       .out = KTI_BUFFER(text),
				       .spare = KTI_BUFFER(spare) };
	kti_print_format pieces = { 0 };

	kti_expand_format(format, printer.record, size % 8, 8, &program.arena,
			  &(struct kti_details){ 0 });
	if (kti_succeeded(kti_format_compile(
		    format, (struct kti_format_scope){ &all, &all, &constants, NULL }, &pieces)))
		kti_format_print(&printer, &pieces, 0);
	kti_map_free(&constants.known);
	kti_map_free(&printer.strings);
	kti_program_close(&program);
	return 0;
}
