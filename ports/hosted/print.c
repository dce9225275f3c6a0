/* A program's own listing of its events, and the tracer's complaints. */
#include "ports/hosted/host.h"
#include "stub/base/clock.h"
#include "stub/base/format.h"

#define LINE_SIZE (48 + KT_EVENT_TEXT_SIZE)

static atomic_uint printing;

void kt_warn(const char *format, ...)
{
	char line[LINE_SIZE] = "libkt: ";
	size_t len = kt_text_len(line, sizeof(line));
	va_list args;

	va_start(args, format);
	len += kt_vformat(line + len, sizeof(line) - len, format, args);
	va_end(args);
	line[len++] = '\n';
	kt_port_console_write(line, len);
}

static bool show(uint64_t ns, unsigned cpu, unsigned tid, const char *text)
{
	char line[LINE_SIZE], where[16] = "";

	if (!kt_tracing.cpus_are_threads)
		kt_format(where, sizeof(where), " cpu%-2u", cpu);
	kt_port_console_write(line, kt_format(line, sizeof(line), "%5llu.%09llu%s %5u %s\n",
					      (unsigned long long)(ns / KT_NS_PER_SECOND),
					      (unsigned long long)(ns % KT_NS_PER_SECOND), where,
					      tid, text));
	return true;
}

int kt_trace_print_last(struct kt_trace *instance, unsigned count)
{
	const struct kt_tracer *tracer = KT_FOLLOW(instance->tracer);

	if (!tracer)
		return KT_ENODEV;
	if (!kt_try_lock(&printing))
		return KT_EBUSY;

	size_t shown =
		kt_trace_list(tracer, count < INT32_MAX ? count : INT32_MAX, false, false, show);

	kt_unlock(&printing);
	return (int)shown;
}

void kt_print_unlock(void)
{
	printing = false;
}
