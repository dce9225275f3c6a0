/* The one hash of names. Its values differ between hosts, so they are never stored. */
#ifndef KTI_HASH_H
#define KTI_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t kti_hash_word(uint64_t value, const char *bytes, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, bytes, size);
	return (value ^ value >> 29 ^ word) * 0x9e3779b97f4a7c15;
}

/* The last word overlaps the one before, which saves a loop over the odd bytes. */
static inline uint32_t kti_hash_name(const char *name)
{
	size_t len = strlen(name);
	uint64_t value = len << 56;

	if (len >= 8) {
		for (size_t at = 0; at + 8 < len; at += 8)
			value = kti_hash_word(value, name + at, 8);
		value = kti_hash_word(value, name + len - 8, 8);
	} else if (len >= 4) {
		value = kti_hash_word(kti_hash_word(value, name, 4), name + len - 4, 4);
	} else {
		while (len--)
			value = kti_hash_word(value, name++, 1);
	}
	return (uint32_t)(value >> 32);
}

#endif
