/* The files of tracefs that a reader of raw records needs, made again from the dump. */
#include <stdlib.h>

#include "inspect/os/linux/ftrace/ftrace.h"

struct draft {
	FILE *file;
	char *text;
	size_t len;
};

static FILE *begin(struct draft *draft)
{
	if (!(draft->file = open_memstream(&draft->text, &draft->len)))
		kti_out_of_memory();
	return draft->file;
}

static const char *finish(struct draft *draft, struct kti_arena *arena)
{
	kti_close_memstream(draft->file, &draft->text);

	const char *text = kti_arena_text(arena, draft->text, draft->len);

	free(draft->text);
	return text;
}

/* An array's length moves from its type to its name, as in C. */
static void list_fields(FILE *file, const kti_ftrace_fields *fields)
{
	KTI_EACH(field, fields) {
		size_t len = field->shape == KTI_FIELD_BYTES ? strcspn(field->type, "[")
							     : strlen(field->type);

		fprintf(file, "\tfield:%.*s %s", (int)len, field->type, field->name);
		if (field->type[len] && field->length)
			fprintf(file, "[%zu]", field->length);
		else
			fputs(field->type + len, file);
		fprintf(file, ";\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", field->offset, field->size,
			field->is_signed);
	}
	fputc('\n', file);
}

static const char *format_of(const struct kti_ftrace *ftrace, const struct kti_ftrace_type *type,
			     struct kti_arena *arena)
{
	struct draft draft;

	fprintf(begin(&draft), "name: %s\nID: %u\nformat:\n", type->name, type->id);
	list_fields(draft.file, &ftrace->common_fields);
	list_fields(draft.file, &type->fields);
	fprintf(draft.file, "print fmt: %s\n", type->print_fmt);
	return finish(&draft, arena);
}

static void list_string(FILE *file, uint64_t address, const char *text)
{
	fprintf(file, "0x%" PRIx64 " : \"", address);
	for (; *text; text++) {
		if (*text == '\n' || *text == '\t' || *text == '"')
			fputc('\\', file);
		fputc(*text == '\n' ? 'n' : *text == '\t' ? 't' : *text, file);
	}
	fputs("\"\n", file);
}

void kti_ftrace_list_files(const struct kti_trace *trace, struct kti_arena *arena,
			   struct kti_tracefs *files)
{
	struct kti_ftrace *ftrace = trace->own;
	const struct kti_map *strings = &ftrace->printer.strings;
	struct draft draft;

	for (size_t id = 0; id < KTI_FTRACE_TYPES; id++) {
		const struct kti_ftrace_type *type = ftrace->types[id];

		if (type && type->print_fmt)
			*KTI_PUSH(arena, &files->formats) =
				(struct kti_format_file){ type->system,
							  format_of(ftrace, type, arena) };
	}
	kti_ksyms_list(&ftrace->symbols, begin(&draft));
	files->kallsyms = finish(&draft, arena);
	begin(&draft);
	for (size_t i = 0; i < strings->room; i++)
		if (strings->entries[i].value)
			list_string(draft.file, strings->entries[i].number,
				    strings->entries[i].value);
	files->printk_formats = finish(&draft, arena);
}
