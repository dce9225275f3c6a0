/* Printing events as they are recorded. */
#include "stub/base/format.h"
#include "stub/trace/tracer.h"

#define LINE_MAX KT_EVENT_TEXT_SIZE

struct line {
	char *text;
	size_t len;
};

#define APPEND(line, format, ...)                                                                \
	((line)->len += (line)->len + 4 < LINE_MAX ? format((line)->text + (line)->len,          \
							    LINE_MAX - (line)->len, __VA_ARGS__) \
						   : 0)

static void append_text(struct line *line, const struct kt_recorded *event)
{
	const struct kt_trace_site *site = event->site;
	const uint64_t *payload = event->payload;

	if (!site) {
		for (size_t i = 0; i < 4; i++)
			APPEND(line, kt_format, "%s0x%llx", i ? " " : "",
			       (unsigned long long)payload[i]);
	} else if (site->flags & KT_SITE_HEX) {
		APPEND(line, kt_format, "%llu bytes:", (unsigned long long)payload[0]);
		for (size_t i = 0; i < KT_STRING_LEN(payload[1]); i++)
			APPEND(line, kt_format, " %02x", ((const uint8_t *)&payload[2])[i]);
	} else {
		APPEND(line, kt_format_packed, site->format, payload, site->arg_count);
	}
}

size_t kt_trace_spell(const struct kt_recorded *event, bool with_place, char *text)
{
	static const char phases[][7] = { "", " begin", " end", "" };
	const struct kt_trace_site *site = event->site;
	struct line line = { text, 0 };

	if (site && with_place)
		APPEND(&line, kt_format, "%s:%u ", site->file, (unsigned)site->line);
	if (site || (site = kt_site_of_raw(event->debugid)))
		APPEND(&line, kt_format, "%s.%s", site->group->name, site->name);
	else
		APPEND(&line, kt_format, "0x%08x", (unsigned)KT_DEBUGID_EVENT(event->debugid));
	APPEND(&line, kt_format, "%s: ", phases[event->debugid & 3]);
	append_text(&line, event);
	return line.len;
}

/* One write for each line, so that a console that locks can keep the CPUs' lines apart. */
static void print(const struct kt_recorded *event)
{
	char text[16 + KT_EVENT_TEXT_SIZE];
	size_t len = kt_tracing.cpus_are_threads
			     ? kt_format(text, 16, "tid%u ", (unsigned)event->pin->tid)
			     : kt_format(text, 16, "cpu%u ", event->pin->cpu);

	len += kt_trace_spell(event, KT_LOAD(kt_tracing.verbose) > 1, text + len);
	text[len++] = '\n';
	kt_port_console_write(text, len);
}

/* The console's driver may trace. */
static void echo(const struct kt_recorded *event)
{
	if (event->pin->cpu >= event->tracer->cpu_count)
		return;

	unsigned *echoing = &event->tracer->cpus[event->pin->cpu].echoing;

	if (__atomic_exchange_n(echoing, true, __ATOMIC_ACQUIRE))
		return;
	print(event);
	__atomic_store_n(echoing, false, __ATOMIC_RELEASE);
}

void kt_trace_set_verbose(unsigned level)
{
	kt_lock(&kt_tracing.lock);
	if (!kt_tracing.echo)
		kt_tracing.echo = echo;
	__atomic_store_n(&kt_tracing.verbose, level, __ATOMIC_RELEASE);
	kt_sites_refresh();
	kt_unlock(&kt_tracing.lock);
}
