/* The environment's settings. A program that is set-user-ID ignores them. */
#include <stdlib.h>
#include <string.h>

#include "ports/process/process.h"

/* In decimal or, after 0x, in hex. Returns where it ends, or NULL. */
static const char *scan(const char *text, unsigned long most, unsigned long *number)
{
	char *end;

	*number = strtoul(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
	return *text >= '0' && *text <= '9' && *number <= most ? end : NULL;
}

unsigned long kt_setting(const char *name, unsigned long usual, unsigned long least,
			 unsigned long most)
{
	const char *text = secure_getenv(name), *end;
	unsigned long number;

	if (!text || !*text)
		return usual;
	if ((end = scan(text, most, &number)) && !*end && number >= least)
		return number;
	kt_warn("%s=%s is ignored: it takes a number from %lu to %lu", name, text, least, most);
	return usual;
}

/* KT_ENABLE is like "*=0,net=0x3,disk", where the last term that names a group decides. */
uint32_t kt_host_first_mask(const char *group)
{
	static bool has_warned;
	unsigned long mask = UINT32_MAX;

	for (const char *term = secure_getenv("KT_ENABLE"); term && *term; term += *term == ',') {
		size_t len = strcspn(term, "=,");
		unsigned long given = UINT32_MAX;
		const char *end =
			term[len] == '=' ? scan(term + len + 1, UINT32_MAX, &given) : term + len;

		if (!len || !end || (*end && *end != ',')) {
			if (!has_warned)
				kt_warn("KT_ENABLE is ignored from \"%s\" on: it is like *=0,net=0x3",
					term);
			has_warned = true;
			break;
		}
		if ((len == 1 && *term == '*') || (!strncmp(term, group, len) && !group[len]))
			mask = given;
		term = end;
	}
	return (uint32_t)mask;
}

void kt_host_started(struct kt_tracer *tracer)
{
	struct kt_trace_session session = { .filter = secure_getenv("KT_FILTER") };

	if (session.filter && *session.filter &&
	    kt_trace_start(tracer->instance, KT_CALLER_KERNEL, &session, NULL))
		kt_warn("KT_FILTER=%s is ignored: it is like C2,S0x040C", session.filter);
}
