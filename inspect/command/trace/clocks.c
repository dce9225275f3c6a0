/* One clock for several traces. Processes and the Linux module count by CLOCK_MONOTONIC. */
#include <stdlib.h>
#include <string.h>

#include "inspect/command/trace/origins.h"

/* Clocks of one boot agree on when that was, unless the time of day was set in between. */
#define SAME_BOOT_NS 2000000000

enum kinship {
	SAME_BOOT,
	OTHER_BOOT,
	NOT_KNOWN,
};

static enum kinship kinship(const struct kti_origin *a, const struct kti_origin *b)
{
	const char *left = a->trace.boot_id, *right = b->trace.boot_id;

	if (a->target == b->target)
		return SAME_BOOT;
	if (left && right && strcmp(left, right) != 0)
		return OTHER_BOOT;
	if (left && right && strcmp(left, KTI_UNREAD_BOOT_ID) != 0)
		return SAME_BOOT;
	if (a->trace.boot_wall_ns >= 0 && b->trace.boot_wall_ns >= 0 &&
	    llabs(a->trace.boot_wall_ns - b->trace.boot_wall_ns) > SAME_BOOT_NS)
		return OTHER_BOOT;
	return NOT_KNOWN;
}

/* The time of day at boot. Traces of one boot all use that of the first one to know it. */
static int64_t boot_wall_ns(const struct kti_origins *origins, const struct kti_origin *origin)
{
	KTI_EACH(other, &origins->all)
		if ((*other)->trace.boot_wall_ns >= 0 && kinship(origin, *other) == SAME_BOOT)
			return (*other)->trace.boot_wall_ns;
	return KTI_UNKNOWN;
}

static void align_ftrace(struct kti_call *call, const struct kti_origins *origins,
			 const struct kti_origin *origin, struct kti_stream *stream)
{
	if (!stream->clock || !strcmp(stream->clock, "mono"))
		return;
	KTI_EACH(other, &origins->all) {
		if ((*other)->trace.knows_local_lead && !strcmp(stream->clock, "local") &&
		    stream->scale == KTI_NS_SINCE_BOOT && kinship(origin, *other) == SAME_BOOT) {
			stream->shift_ns -= (*other)->trace.local_lead_ns;
			kti_report_note(
				call->report,
				"ftrace's clock \"%s\" is moved by %+" PRId64
				" ns to match the others, from "
				"which it may drift; for an exact order, set its trace_clock to mono",
				stream->clock, -(*other)->trace.local_lead_ns);
			return;
		}
	}
	kti_report_note(
		call->report,
		"ftrace's clock \"%s\" is not that of the others, so the order between them "
		"may be wrong; set its trace_clock to mono",
		stream->clock);
}

/* Returns whether any two traces are known to be of different boots. */
static bool compare_boots(struct kti_call *call, const struct kti_origins *origins, bool has_walls)
{
	bool differ = false;

	KTI_EACH(later, &origins->all) {
		for (struct kti_origin **first = origins->all.items; first < later; first++) {
			const struct kti_origin *a = *first, *b = *later;
			enum kinship kin = kinship(a, b);

			if (!a->streams.count || !b->streams.count)
				continue;
			differ |= kin == OTHER_BOOT;
			if (kin == OTHER_BOOT)
				kti_report_note(
					call->report, "%s and %s are not from the same boot, so %s",
					a->path, b->path,
					has_walls
						? "they are ordered by the time of day, and times count from the earliest boot"
						: "the order between them means nothing");
			else if (kin == NOT_KNOWN)
				kti_report_note(call->report,
						"%s and %s may not be from the same boot, and "
						"if not, the order between them means nothing",
						a->path, b->path);
			else if (!strcmp(a->name, b->name))
				kti_report_note(
					call->report,
					"%s and %s are both of %s, so events may show twice",
					a->path, b->path, a->name);
		}
	}
	return differ;
}

int64_t kti_origins_align(struct kti_call *call, const struct kti_origins *origins)
{
	int64_t earliest = INT64_MAX;
	size_t chosen = 0;

	KTI_EACH(origin, &origins->all) {
		if (!(*origin)->streams.count)
			continue;
		earliest = KTI_MIN(earliest, boot_wall_ns(origins, *origin));
		chosen++;
	}

	bool by_wall = compare_boots(call, origins, earliest >= 0) && earliest >= 0;

	KTI_EACH(origin, &origins->all) {
		KTI_EACH(stream, &(*origin)->streams) {
			(*stream)->shift_ns =
				by_wall ? boot_wall_ns(origins, *origin) - earliest : 0;
			if (chosen > 1)
				align_ftrace(call, origins, *origin, *stream);
			else if ((*stream)->clock && strcmp((*stream)->clock, "mono") != 0)
				earliest = KTI_UNKNOWN;
		}
	}
	return chosen ? earliest : KTI_UNKNOWN;
}
