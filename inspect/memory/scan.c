#include "inspect/memory/scan.h"

#include <string.h>

#include "inspect/base/progress.h"

#define CHUNK 16384

/* The size of the rest of the hole that an unreadable address is in. */
static uint64_t rest_of_hole(const struct kti_memory_scan *scan, uint64_t address, uint64_t last)
{
	struct kti_page_walk walk;

	if (!scan->paging)
		return kti_memory_end_of_hole(scan->memory, address, last) - address;

	bool is_mapped = kti_succeeded(kti_paging_walk(scan->paging, address, &walk));
	uint64_t rest = ~address & (walk.size - 1);

	if (!is_mapped)
		return rest;

	uint64_t end =
		kti_memory_end_of_hole(scan->paging->physical, walk.physical, walk.physical + rest);

	return KTI_MIN(rest, end - walk.physical);
}

static bool scan_bytes(struct kti_memory_scan *scan, const char *bytes, size_t len,
		       uint64_t address)
{
	for (const char *at = bytes;
	     (at = memmem(at, len - (size_t)(at - bytes), scan->pattern, scan->len)); at++) {
		uint64_t match = address + (uint64_t)(at - bytes);

		if (match % scan->alignment == 0 && !scan->found(scan, match))
			return false;
	}
	return true;
}

bool kti_memory_scan(struct kti_memory_scan *scan, uint64_t first, uint64_t last)
{
	char bytes[KTI_MAX_PATTERN + CHUNK];
	size_t kept = 0; /* of the chunk before, for a match that spans the two */

	for (uint64_t at = first, more; !kti_interrupted; at += more + 1) {
		size_t len = KTI_MIN(CHUNK - 1, last - at) + 1;
		struct kti_error *err =
			scan->memory->read_some(scan->memory, at, bytes + kept, &len);

		kti_progress("searching", at - first, last - first);
		more = err ? rest_of_hole(scan, at, last) : len - 1;
		more = KTI_MIN(more, last - at);
		if (err) {
			scan->missed(scan, more + 1, err);
			kept = 0;
		} else if (scan_bytes(scan, bytes, kept + len, at - kept)) {
			len += kept;
			kept = KTI_MIN(len, scan->len - 1);
			memmove(bytes, bytes + len - kept, kept);
		} else {
			return false;
		}
		if (more == last - at)
			return true;
	}
	return false;
}
