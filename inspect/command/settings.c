#include "inspect/command/settings.h"

#include <string.h>

#include "inspect/model/options.h"

#define NS_PER_MS 1000000

enum kti_setting_kind kti_setting_kind(const char *name)
{
	static const char *const valued[] = { "kernel", "baseline", "codes", "timebase",
					      "link-timeout" };

	for (size_t i = 0; i < KTI_COUNT(valued); i++)
		if (!strcmp(name, valued[i]))
			return KTI_SETTING_VALUE;
	return !strcmp(name, "force") || !strcmp(name, "no-debuginfo") ? KTI_SETTING_FLAG
								       : KTI_NO_SETTING;
}

static struct kti_error *set_timebase(struct kti_timebase *timebase, char *text)
{
	return kti_parse_number(strsep(&text, "/"), &timebase->numer) &&
			       kti_parse_number(text ? text : "1", &timebase->denom) &&
			       kti_timebase_is_known(*timebase)
		       ? NULL
		       : kti_error(KTI_EUSAGE, "--timebase needs a fraction, such as 125/3");
}

static struct kti_error *set_timeout(int *ms, const char *text)
{
	uint64_t ns = 0;

	if (!kti_parse_seconds(text, &ns) || ns < NS_PER_MS)
		return kti_error(KTI_EUSAGE, "--link-timeout needs a number of seconds");
	*ms = (int)KTI_MIN(ns / NS_PER_MS, INT32_MAX);
	return NULL;
}

struct kti_error *kti_settings_set(struct kti_settings *settings, const char *name,
				   const char *value)
{
	struct kti_open_options *options = &settings->options;
	enum kti_setting_kind kind = kti_setting_kind(name);

	if (!kind)
		return kti_error(KTI_EUSAGE, "unknown option --%s", name);
	if (kind == KTI_SETTING_FLAG ? !!value : !value || !*value)
		return kti_error(KTI_EUSAGE, "--%s %s", name,
				 kind == KTI_SETTING_FLAG ? "takes no value" : "needs a value");

	char *copy = kti_arena_format(&settings->arena, "%s", value ? value : "");

	options->images.force |= !strcmp(name, "force");
	options->images.disabled |= !strcmp(name, "no-debuginfo");
	if (!strcmp(name, "baseline"))
		options->baseline = copy;
	if (!strcmp(name, "codes"))
		options->codes = copy;
	if (!strcmp(name, "kernel")) {
		*KTI_PUSH(&settings->arena, &settings->image_paths) = copy;
		options->images.paths = settings->image_paths.items;
		options->images.path_count = settings->image_paths.count;
	}
	return !strcmp(name, "timebase")       ? set_timebase(&options->timebase, copy)
	       : !strcmp(name, "link-timeout") ? set_timeout(&options->link_timeout_ms, copy)
					       : NULL;
}
