/* What `#pragma D option` and -x can set. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/dtrace/compiler.h"

#define NS_PER_MS 1000000
#define LEAST_LEASE_MS 500

/* A number with an optional k, m or g. 0 if the text is no size. */
static uint64_t parse_size(const char *text)
{
	static const char units[] = "kmg";
	char *end;
	uint64_t size = strtoull(text, &end, 0);
	const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;

	if (!isdigit((unsigned char)*text) || size > UINT32_MAX || end[unit != NULL])
		return 0;
	return unit ? size << 10 * (unit - units + 1) : size;
}

static bool set_flag(struct kti_compiler *c, const char *name)
{
	static const char *const flags[] = { "quiet", "flowindent", "aggsortkey", "aggsortrev" };
	/* These tune what we do not have, and change no answer. */
	static const char *const ignored[] = { "switchrate", "aggrate",   "statusrate", "cleanrate",
					       "aggsize",    "bufresize", "argref",     NULL };

	for (size_t i = 0; i < KTI_COUNT(flags); i++) {
		if (!strcmp(name, flags[i])) {
			c->script->header.flags |= 1U << i;
			return true;
		}
	}
	if (!strcmp(name, "zdefs"))
		return c->allows_no_match = true;
	if (!strcmp(name, "defaultargs"))
		return c->has_default_arguments = true;
	return kti_name_in(name, ignored);
}

void kti_d_option(struct kti_compiler *c, const char *at, const char *text)
{
	struct kt_script *header = &c->script->header;
	const struct {
		const char *name;
		uint32_t *value;
		uint64_t least, most;
	} numbers[] = {
		{ "bufsize", &header->buffer_size, 1, UINT32_MAX },
		{ "dynvarsize", &header->variable_size, 1, UINT32_MAX },
		{ "specsize", &header->speculation_size, 1, UINT32_MAX },
		{ "nspec", &c->speculations, 1, KT_PROBE_MAX_SPECULATIONS },
		{ "strsize", &header->string_size, 1, KT_PROBE_MAX_STRING },
		{ "stackframes", &c->stack_frames, 1, KT_PROBE_MAX_FRAMES },
		{ "ustackframes", &c->user_frames, 1, KT_PROBE_MAX_FRAMES },
		{ "lease", &header->lease_ms, LEAST_LEASE_MS, KT_PROBE_MAX_LEASE_MS },
	};
	const char *name = kti_arena_text(c->q.arena, text, strcspn(text, "= "));
	const char *value = text + strlen(name) + strspn(text + strlen(name), "= ");

	value = kti_arena_text(c->q.arena, value, strcspn(value, " "));
	for (size_t i = 0; i < KTI_COUNT(numbers); i++) {
		if (strcmp(name, numbers[i].name) != 0)
			continue;

		bool is_time = numbers[i].value == &header->lease_ms;
		uint64_t number = is_time ? kti_parse_period(value) / NS_PER_MS : parse_size(value);

		if (number < numbers[i].least || number > numbers[i].most)
			kti_d_fail(c, at, "the option %s takes from %" PRIu64 " to %" PRIu64 "%s",
				   name, numbers[i].least, numbers[i].most, is_time ? "ms" : "");
		else
			*numbers[i].value = (uint32_t)number;
		return;
	}
	if (!set_flag(c, name))
		kti_d_fail(c, at, "there is no option \"%s\"", name);
}
