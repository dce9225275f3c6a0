#include "inspect/dtrace/catalog.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define SECOND 1000000000ULL

uint64_t kti_parse_period(const char *text)
{
	static const struct {
		const char *names[2];
		uint64_t ns;
	} units[] = {
		{ { "ns", "nsec" }, 1 },
		{ { "us", "usec" }, 1000 },
		{ { "ms", "msec" }, 1000000 },
		{ { "s", "sec" }, SECOND },
		{ { "m", "min" }, 60 * SECOND },
		{ { "h", "hour" }, 3600 * SECOND },
		{ { "d", "day" }, 86400 * SECOND },
	};
	char *unit;
	uint64_t count = strtoull(text, &unit, 10);

	if (!isdigit((unsigned char)*text) || !count)
		return 0;
	for (size_t i = 0; i < KTI_COUNT(units); i++)
		if (!strcasecmp(unit, units[i].names[0]) || !strcasecmp(unit, units[i].names[1]))
			return count <= INT64_MAX / units[i].ns ? count * units[i].ns : 0;
	return !*unit || !strcasecmp(unit, "hz") ? SECOND / count : 0;
}

static void add_timer(struct kti_catalog *catalog, const char *name, struct kti_arena *arena)
{
	const char *tick = kti_after(name, "tick-"),
		   *rate = tick ? tick : kti_after(name, "profile-");
	uint64_t period = rate ? kti_parse_period(rate) : 0;

	KTI_EACH(probe, &catalog->probes)
		if (probe->period_ns && !strcmp(probe->fields[KTI_PROBE_NAME], name))
			return;
	if (period >= KT_PROBE_MIN_PERIOD_NS)
		*KTI_PUSH(arena, &catalog->probes) =
			(struct kti_probe){ .fields = { "profile", "", "", name },
					    .kind = tick ? KT_PROBE_TICK : KT_PROBE_PROFILE,
					    .period_ns = period };
}

static void add_both_ends(struct kti_catalog *catalog, struct kti_probe probe,
			  struct kti_arena *arena)
{
	for (int end = 0; end < 2; end++) {
		probe.is_return = end;
		probe.fields[KTI_PROBE_NAME] = end ? "return" : "entry";
		*KTI_PUSH(arena, &catalog->probes) = probe;
	}
}

static void add_function(struct kti_catalog *catalog, struct kti_program *program, uint32_t target,
			 uint64_t address, struct kti_arena *arena)
{
	struct kti_place place = { 0 };

	catalog->has_functions |= address != 0;
	if (address && kti_succeeded(kti_program_place(program, address, &place)) && place.symbol &&
	    place.symbol->address == address)
		add_both_ends(
			catalog,
			(struct kti_probe){ .fields = { "fbt", KTI_KERNEL_MODULE,
							kti_symbol_linkage_name(place.symbol) },
					    .kind = KT_PROBE_FUNCTION,
					    .target = target,
					    .symbol = place.symbol },
			arena);
}

/* C has no dash in a name, so two underscores stand for one. */
static const char *with_dashes(const char *name, struct kti_arena *arena)
{
	char *copy = kti_arena_text(arena, name, strlen(name));

	for (char *at = copy; (at = strstr(at, "__"));) {
		memmove(at, at + 1, strlen(at));
		*at = '-';
	}
	return copy;
}

static void add_named(struct kti_catalog *catalog, enum kt_probe_kind kind, uint32_t target,
		      struct kti_cursor *list, struct kti_arena *arena)
{
	const char *module = kti_take_string(list), *function = kti_take_string(list),
		   *name = kti_take_string(list);
	struct kti_probe probe = { .fields = { "sdt", module, function, name },
				   .kind = kind,
				   .target = target };

	if (kind == KT_PROBE_STATIC) {
		probe.fields[KTI_MODULE] = KTI_KERNEL_MODULE;
		probe.fields[KTI_PROBE_NAME] = with_dashes(name, arena);
	} else if (kind == KT_PROBE_SYSCALL) {
		probe.fields[KTI_PROVIDER] = "syscall";
		probe.fields[KTI_FUNCTION_NAME] = name;
	}
	if (*name && kind == KT_PROBE_SYSCALL)
		add_both_ends(catalog, probe, arena);
	else if (*name)
		*KTI_PUSH(arena, &catalog->probes) = probe;
}

static struct kti_error *ask(struct kti_live *live, enum kt_probe_kind kind,
			     struct kti_arena *arena, struct kti_cursor *list)
{
	return live->ops->call(live, "probe", (uint8_t[]){ KT_PROBE_LIST, kind }, 2, arena, list);
}

struct kti_error *kti_catalog_read(struct kti_live *live, struct kti_program *program,
				   struct kti_arena *arena, struct kti_catalog *catalog)
{
	static const char *const own[] = { "BEGIN", "END", "ERROR" };
	static const char *const timers[] = { "profile-97", "profile-997", "tick-1", "tick-10",
					      "tick-100" };
	struct kti_cursor list;

	*catalog = (struct kti_catalog){ 0 };
	for (enum kt_probe_kind kind = KT_PROBE_BEGIN; kind <= KT_PROBE_ERROR; kind++)
		*KTI_PUSH(arena, &catalog->probes) =
			(struct kti_probe){ .fields = { "dtrace", "", "", own[kind] },
					    .kind = kind };
	for (size_t i = 0; i < KTI_COUNT(timers); i++)
		add_timer(catalog, timers[i], arena);
	if (!live)
		return NULL;
	KTI_TRY(ask(live, KT_PROBE_BEGIN, arena, &list));
	catalog->thread_tag = list.left ? kti_take_string(&list) : NULL;
	for (enum kt_probe_kind kind = KT_PROBE_STATIC; kind < KT_PROBE_KINDS; kind++) {
		KTI_TRY(ask(live, kind, arena, &list));
		for (uint32_t target = 0; list.left && !list.bad; target++) {
			if (kind == KT_PROBE_FUNCTION)
				add_function(catalog, program, target, kti_take(&list, 8), arena);
			else
				add_named(catalog, kind, target, &list, arena);
		}
	}
	return NULL;
}

struct kti_error *kti_catalog_match(struct kti_catalog *catalog, const char *description,
				    enum kti_probe_field last, struct kti_arena *arena,
				    kti_probe_indexes *matches)
{
	const char *patterns[KTI_PROBE_FIELDS] = { "", "", "", "" };
	char *rest = kti_arena_text(arena, description, strlen(description));
	size_t colons = 0;

	for (const char *at = description; *at; at++)
		colons += *at == ':';
	if (colons > last)
		return kti_error(KTI_EUSAGE, "the probe description %s has too many fields",
				 description);
	for (size_t field = last - colons; rest; field++)
		patterns[field] = strsep(&rest, ":");
	add_timer(catalog, patterns[KTI_PROBE_NAME], arena);
	KTI_EACH(probe, &catalog->probes) {
		bool fits = true;

		for (size_t i = 0; i < KTI_PROBE_FIELDS && fits; i++)
			fits = !*patterns[i] || !fnmatch(patterns[i], probe->fields[i], 0);
		if (fits)
			*KTI_PUSH(arena, matches) = (uint32_t)(probe - catalog->probes.items);
	}
	return NULL;
}
