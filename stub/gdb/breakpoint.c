#include "stub/gdb/breakpoint.h"

#include <stdatomic.h>

#include "remote/code.h"
#include "stub/drivers/fpb.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

#ifndef KT_MAX_BREAKPOINTS
#define KT_MAX_BREAKPOINTS (KT_IS_SMALL ? 16 : 128)
#endif

static struct breakpoint {
	uint64_t address;
	uint16_t owner; /* 0 for a free entry */
	uint8_t size;
	bool planted;
	uint8_t comparator; /* in flash: the FPB's, plus one */
	uint8_t code[KT_ARCH_MAX_BREAKPOINT];
	uint8_t original[KT_ARCH_MAX_BREAKPOINT];
} table[KT_MAX_BREAKPOINTS];

/* Entries from here on have never been used. Each hit searches the table a dozen times. */
static atomic_uint used;

static bool is_of(const struct breakpoint *point, unsigned owner)
{
	return point->owner && (point->owner == owner || owner == KT_FOR_ANYONE);
}

static struct breakpoint *find(unsigned owner, uint64_t address)
{
	for (struct breakpoint *point = table; point < table + used; point++)
		if (is_of(point, owner) && (point->address == address || address == KT_ANYWHERE))
			return point;
	return NULL;
}

static bool save_original(struct breakpoint *point)
{
	return kt_port_read(point->original, point->address, point->size) == point->size;
}

static bool store(const struct breakpoint *point, const uint8_t *bytes)
{
	return kt_port_write(point->address, bytes, point->size) == point->size;
}

static bool is_comparator_taken(unsigned comparator)
{
	for (const struct breakpoint *point = table; point < table + used; point++)
		if (point->owner && point->comparator == comparator)
			return true;
	return false;
}

/* The first is kept for steps, without which no breakpoint could be passed. */
static bool take_comparator(struct breakpoint *point, unsigned owner)
{
	const unsigned most = KT_ARCH_FPB ? 127 : 0;

	for (unsigned index = owner == KT_FOR_GDB; index < most; index++) {
		if (!is_comparator_taken(index + 1) &&
		    kt_fpb_takes(KT_ARCH_FPB, index, (uintptr_t)point->address)) {
			point->comparator = (uint8_t)(index + 1);
			return true;
		}
	}
	return false;
}

static void show(const struct breakpoint *point, bool is_shown)
{
	if (KT_ARCH_FPB && point->comparator)
		kt_fpb_set(KT_ARCH_FPB, point->comparator - 1U, (uintptr_t)point->address,
			   is_shown);
	else
		store(point, is_shown ? point->code : point->original);
}

bool kt_breakpoint_add(unsigned owner, uint64_t address, unsigned kind)
{
	struct breakpoint *point = table;

	kt_breakpoint_remove(owner, address);
	while (point->owner)
		if (++point == table + KT_COUNT(table))
			return false;
	if (point == table + used)
		used++;
	point->address = address;
	point->comparator = 0;
	point->size = (uint8_t)kt_arch_breakpoint(kind, point->code);
	/* Writing the same bytes back proves now that planting will work later. */
	if (point->size && kt_can_break(address) && save_original(point) &&
	    (store(point, point->original) || take_comparator(point, owner)))
		point->owner = (uint16_t)owner;
	return point->owner;
}

void kt_breakpoint_remove(unsigned owner, uint64_t address)
{
	for (struct breakpoint *point; (point = find(owner, address));)
		point->owner = 0;
}

bool kt_breakpoint_is_at(unsigned owner, uint64_t address)
{
	return find(owner, address);
}

/* Every original is saved before any is overwritten, since two may overlap. */
void kt_breakpoint_plant(unsigned owner)
{
	for (struct breakpoint *point = table; point < table + used; point++)
		point->planted = is_of(point, owner) && save_original(point);
	kt_breakpoint_hide(KT_ANYWHERE, false);
}

void kt_breakpoint_hide(uint64_t address, bool hide)
{
	for (const struct breakpoint *point = table; point < table + used; point++)
		if (point->planted && (point->address == address || address == KT_ANYWHERE))
			show(point, !hide);
}

void kt_breakpoint_lift_all(void)
{
	kt_breakpoint_hide(KT_ANYWHERE, true);
	for (struct breakpoint *point = table; point < table + used; point++)
		point->planted = false;
}
