#include "inspect/command/report/page.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/render/json.h"

/* build.mk joins the files of page/ into the one that is embedded here. */
__asm__(".pushsection .rodata\n"
	".globl kti_page_text\n"
	".hidden kti_page_text\n"
	"kti_page_text: .incbin \"page.html\"\n"
	".byte 0\n"
	".popsection");
extern const char kti_page_text[] __attribute__((visibility("hidden")));

static const struct {
	const char *open, *close;
	const char *special, *escape;
} forms[] = {
	/* In JSON a '<' can only be in a string, where the escape means the same. */
	[KTI_PAGE_JSON] = { "script type=\"application/x-ndjson\"", "script", "<", "\\u%04x" },
	[KTI_PAGE_TEXT] = { "pre", "pre", "<&", "&#%u;" },
	[KTI_PAGE_SVG] = { "template", "template", "", NULL },
};

void kti_page_begin(FILE *file)
{
	fputs(kti_page_text, file);
}

void kti_page_add(FILE *file, const char *name, enum kti_page_form form, const char *content)
{
	fprintf(file, "<%s id=\"data-%s\">\n", forms[form].open, name);
	while (*content) {
		size_t len = strcspn(content, forms[form].special);

		fwrite(content, 1, len, file);
		content += len;
		if (*content)
			fprintf(file, forms[form].escape, (unsigned)*content++);
	}
	fprintf(file, "</%s>\n", forms[form].close);
}

void kti_page_add_value(FILE *file, const char *name, const struct kti_value *value)
{
	char *text;
	size_t len;
	FILE *json = open_memstream(&text, &len);

	if (!json)
		kti_out_of_memory();
	kti_json_write(json, value);
	kti_close_memstream(json, &text);
	kti_page_add(file, name, KTI_PAGE_JSON, text);
	free(text);
}
