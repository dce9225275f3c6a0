#include "inspect/render/screen.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/buffer.h"
#include "inspect/base/text.h"

#define ELLIPSIS "..."

static void put_safely(struct kti_screen *screen, const char *text, size_t left)
{
	for (size_t len; left; text += len, left -= len) {
		uint32_t c = 0;

		if (!screen->clipping && (len = kti_printable_len(text, left))) {
			fwrite_unlocked(text, 1, len, screen->file);
			screen->column += len;
			continue;
		}
		if (screen->clipping && screen->column + sizeof(ELLIPSIS) > screen->width) {
			if (screen->column < screen->width)
				fputs(ELLIPSIS, screen->file);
			screen->column = screen->width;
			return;
		}
		len = kti_utf8_decode(text, left, &c);
		if (len && !kti_is_control(c)) {
			fwrite(text, 1, len, screen->file);
			screen->column++;
			continue;
		}
		len = 1;
		if (*text == '\n' || *text == '\t')
			screen->column +=
				(size_t)fprintf(screen->file, "\\%c", *text == '\n' ? 'n' : 't');
		else
			screen->column +=
				(size_t)fprintf(screen->file, "\\x%02x", (unsigned char)*text);
	}
}

static void begin_style(struct kti_screen *screen, enum kti_style style)
{
	static const char *const colours[] = {
		[KTI_HEADING] = "1", [KTI_ALARM] = "1;31", [KTI_NAME] = "33",
		[KTI_PATH] = "32",   [KTI_FAINT] = "2",
	};

	if (screen->colour && style != KTI_PLAIN)
		fprintf(screen->file, "\033[%sm", colours[style]);
}

static void end_style(struct kti_screen *screen, enum kti_style style)
{
	if (screen->colour && style != KTI_PLAIN)
		fputs("\033[m", screen->file);
}

void kti_write(struct kti_screen *screen, enum kti_style style, const char *text, size_t len)
{
	begin_style(screen, style);
	put_safely(screen, text, len);
	end_style(screen, style);
}

/* Most formats convert nothing or just one string, and printf would take most of their time. */
void kti_print(struct kti_screen *screen, enum kti_style style, const char *format, ...)
{
	char *made = NULL;
	va_list args;

	va_start(args, format);

	const char *text = !strchr(format, '%')    ? format
			   : !strcmp(format, "%s") ? va_arg(args, const char *)
						   : (made = kti_vformat(format, args));

	va_end(args);
	text = text ? text : "(null)";
	kti_write(screen, style, text, strlen(text));
	free(made);
}

void kti_print_number(struct kti_screen *screen, enum kti_style style, const char *before,
		      uint64_t number, unsigned base, int width)
{
	char text[64];
	struct kti_buffer out = KTI_BUFFER(text);

	kti_buffer_text(&out, before);
	kti_buffer_number(&out, number, base, width, '0');
	kti_write(screen, style, text, kti_buffer_len(&out));
}

void kti_print_place(struct kti_screen *screen, const char *file, uint64_t line)
{
	begin_style(screen, KTI_PATH);
	put_safely(screen, file, strlen(file));
	kti_print_number(screen, KTI_PLAIN, ":", line, 10, 0);
	end_style(screen, KTI_PATH);
}

void kti_newline(struct kti_screen *screen)
{
	fputc_unlocked('\n', screen->file);
	screen->column = 0;
	screen->clipping = false;
}

void kti_tab(struct kti_screen *screen, size_t column)
{
	static const char spaces[] = "                                ";

	for (size_t left = column > screen->column ? column - screen->column : screen->column > 0,
		    len;
	     left; left -= len)
		put_safely(screen, spaces, len = KTI_MIN(left, sizeof(spaces) - 1));
}

void kti_print_scalar(struct kti_screen *screen, enum kti_style style,
		      const struct kti_value *value)
{
	if (value->kind == KTI_TEXT)
		kti_print(screen, style, "%s", value->text);
	else if (value->kind == KTI_UNSIGNED)
		kti_print_number(screen, style, "", value->number, 10, 0);
	else if (value->kind == KTI_SIGNED)
		kti_print(screen, style, "%" PRId64, (int64_t)value->number);
	else if (value->kind == KTI_ADDRESS)
		kti_print_number(screen, style, "0x", value->number, 16, 0);
	else if (value->kind == KTI_REAL)
		kti_print(screen, style, "%.17g", value->real);
	else
		kti_print(screen, style, "%s",
			  value->kind != KTI_TRUTH ? "-"
			  : value->number          ? "yes"
						   : "no");
}

void kti_print_report(struct kti_screen *screen, const char *prefix, struct kti_report *report)
{
	KTI_EACH(message, &report->messages) {
		kti_print(screen, KTI_PLAIN, "%s%s", prefix, *message);
		kti_newline(screen);
	}
	if (report->dropped)
		fprintf(screen->file, "%sand %zu more problems\n", prefix, report->dropped);
	kti_report_clear(report);
}
