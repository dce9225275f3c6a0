#include "stub/gdb/breakpoint.h"

#ifndef KT_MAX_BREAKPOINTS
#define KT_MAX_BREAKPOINTS 128
#endif

static struct breakpoint {
	uint64_t address;
	uint8_t size; /* 0 for a free entry */
	bool planted;
	uint8_t code[KT_ARCH_MAX_BREAKPOINT];
	uint8_t original[KT_ARCH_MAX_BREAKPOINT];
} table[KT_MAX_BREAKPOINTS];

static struct breakpoint *find(uint64_t address)
{
	for (size_t i = 0; i < KT_COUNT(table); i++)
		if (table[i].size && table[i].address == address)
			return &table[i];
	return NULL;
}

static bool save_original(struct breakpoint *point)
{
	return kt_port_read(point->original, point->address, point->size) == point->size;
}

static bool restore_original(const struct breakpoint *point)
{
	return kt_port_write(point->address, point->original, point->size) == point->size;
}

bool kt_breakpoint_add(uint64_t address, unsigned kind)
{
	struct breakpoint point = { .address = address };

	if (find(address))
		return true;
	point.size = (uint8_t)kt_arch_breakpoint(kind, point.code);
	/* Writing the same bytes back proves now that planting will work later. */
	if (!point.size || !save_original(&point) || !restore_original(&point))
		return false;
	for (size_t i = 0; i < KT_COUNT(table); i++) {
		if (!table[i].size) {
			table[i] = point;
			return true;
		}
	}
	return false;
}

void kt_breakpoint_remove(uint64_t address)
{
	struct breakpoint *point = find(address);

	if (point)
		point->size = 0;
}

void kt_breakpoint_remove_all(void)
{
	for (size_t i = 0; i < KT_COUNT(table); i++)
		table[i].size = 0;
}

bool kt_breakpoint_is_at(uint64_t address)
{
	return find(address);
}

void kt_breakpoint_plant_all(void)
{
	for (struct breakpoint *point = table; point < table + KT_COUNT(table); point++) {
		if (point->size && !point->planted && save_original(point)) {
			point->planted = true;
			kt_port_write(point->address, point->code, point->size);
		}
	}
}

void kt_breakpoint_lift_all(void)
{
	for (struct breakpoint *point = table; point < table + KT_COUNT(table); point++) {
		if (point->planted) {
			restore_original(point);
			point->planted = false;
		}
	}
}
