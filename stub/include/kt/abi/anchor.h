/* How the tracer is found in a process or in Linux, with no other file. See docs/formats.md. */
#ifndef KT_ABI_ANCHOR_H
#define KT_ABI_ANCHOR_H

#include <stdbool.h>
#include <stdint.h>

/* An anchor is this text with its NUL; its own address, and the size of an index, each as a u64 in
 * the machine's byte order; and that index. */
#define KT_ANCHOR_MAGIC "libkt anchor v1"
#define KT_ANCHOR_MAGIC_SIZE 16
#define KT_ANCHOR_ALIGNMENT 64
#define KT_ANCHOR_MAX_INDEX 8192

/* Reading the Linux module's device at offset 0 gives the anchor. Any other offset is an address in
 * the tracer's memory, without its top bit. */
#define KT_DEVICE "/dev/kt"
#define KT_DEVICE_TOP_BIT (1ULL << 63)

/* A write to it is this letter, a group's name, a NUL and a mask as text; or else the arguments of
 * the service "trace". */
#define KT_DEVICE_ENABLE 'e'

/* Times are those of CLOCK_MONOTONIC outside any time namespace. This is what to take from that
 * clock inside one, given the text of /proc/self/timens_offsets, which may be empty. */
static inline uint64_t kt_monotonic_offset(const char *text)
{
	uint64_t ns = 0;

	for (uint64_t unit = 1000000000; unit; unit /= 1000000000) {
		uint64_t number = 0;
		bool is_negative = false;

		for (; *text && (*text < '0' || *text > '9'); text++)
			is_negative = *text == '-';
		for (; *text >= '0' && *text <= '9'; text++)
			number = 10 * number + (uint64_t)(*text - '0');
		ns += unit * (is_negative ? 0 - number : number);
	}
	return ns;
}

#endif
