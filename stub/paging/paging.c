#include <kt/paging.h>
#include <stdatomic.h>

#include "remote/code.h"
#include "stub/arch/paging.h"

KT_STUB_CODE;

#define SMALLEST_PAGE 4096

static const struct kt_ram *range_of(const struct kt_ram *ram, uint64_t physical)
{
	while (ram && physical - ram->physical >= ram->size)
		ram = ram->next;
	return ram;
}

/* 0 if it is not RAM. */
static uintptr_t alias_of(const struct kt_ram *ram, uint64_t physical)
{
	ram = range_of(ram, physical);
	return ram ? ram->mapped_at + (uintptr_t)(physical - ram->physical) : 0;
}

struct mapping {
	uintptr_t alias; /* 0 if the address leads to no RAM */
	uintptr_t entry; /* its address, or 0 if paging is off */
	bool is_narrow;
};

static uint64_t entry_at(uintptr_t address, bool is_narrow)
{
	return is_narrow ? *(volatile uint32_t *)address : *(volatile uint64_t *)address;
}

static struct mapping look_up(const struct kt_ram *ram, uint64_t address)
{
	enum kt_entry_kind kind = KT_ENTRY_TABLE;
	uintptr_t entry = 0;
	struct kt_level level;

	if (!kt_arch_paging_is_on())
		return (struct mapping){ range_of(ram, address) ? (uintptr_t)address : 0, 0,
					 false };
	if (!kt_arch_top_table(address, &level))
		return (struct mapping){ 0 };
	while (kind == KT_ENTRY_TABLE && level.bits > level.page_bits) {
		unsigned entry_bits = level.is_narrow ? 2 : 3;
		/* The top table has the bits that are left over. */
		unsigned index_bits =
			(level.bits - level.page_bits - 1) % (level.page_bits - entry_bits) + 1;

		level.bits -= index_bits;
		entry = alias_of(ram, level.physical +
					      ((address >> level.bits & ((1U << index_bits) - 1))
					       << entry_bits));
		kind = entry ? kt_arch_follow_entry(entry_at(entry, level.is_narrow), &level)
			     : KT_ENTRY_NONE;
	}

	uint64_t within = ((uint64_t)1 << level.bits) - 1;

	return (struct mapping){ kind == KT_ENTRY_PAGE ? alias_of(ram, (level.physical & ~within) |
									       (address & within))
						       : 0,
				 entry, level.is_narrow };
}

static size_t piece_at(uintptr_t alias, size_t rest)
{
	size_t size = SMALLEST_PAGE - alias % SMALLEST_PAGE;

	return size < rest ? size : rest;
}

/* These copy in loops of their own, since memcpy may have a breakpoint or a sanitizer's check. A
 * whole core comes through this one, so it takes words where it can. */
static void load(uint8_t *to, uintptr_t from, size_t len)
{
	typedef uintptr_t __attribute__((may_alias)) word;
	size_t done = 0;

	if (((uintptr_t)to | from) % sizeof(word) == 0)
		for (; len - done >= sizeof(word); done += sizeof(word))
			*(word *)(to + done) = *(const volatile word *)(from + done);
	for (; done < len; done++)
		to[done] = *(const volatile uint8_t *)(from + done);
}

size_t kt_paging_read(const struct kt_ram *ram, void *dst, uint64_t src, size_t len)
{
	size_t done = 0;

	for (uintptr_t from; done < len && (from = look_up(ram, src + done).alias);) {
		size_t size = piece_at(from, len - done);

		load((uint8_t *)dst + done, from, size);
		done += size;
	}
	return done;
}

/* Each store is as wide as its alignment allows, so that an instruction changes at once. */
static void store(uintptr_t to, const uint8_t *from, size_t len)
{
	for (size_t size; len; to += size, from += size, len -= size) {
		uint32_t value = 0;

		for (size = sizeof(value); size > len || to % size;)
			size /= 2;
		for (size_t byte = size; byte--;)
			value = value << 8 | from[byte];
		if (size == 4)
			*(volatile uint32_t *)to = value;
		else if (size == 2)
			*(volatile uint16_t *)to = (uint16_t)value;
		else
			*(volatile uint8_t *)to = (uint8_t)value;
		kt_arch_publish_store(to);
	}
}

static void set_entry(struct mapping mapping, uint64_t entry)
{
	if (mapping.is_narrow)
		*(volatile uint32_t *)mapping.entry = (uint32_t)entry;
	else
		*(volatile uint64_t *)mapping.entry = entry;
	kt_arch_flush_entry(mapping.alias);
}

size_t kt_paging_write(const struct kt_ram *ram, uint64_t dst, const void *src, size_t len)
{
	static atomic_uint is_busy; /* One CPU must not protect a page while another writes it. */
	uintptr_t interrupts = kt_arch_mask_interrupts();
	size_t done = 0;

	while (kt_arch_has_atomics() && atomic_exchange(&is_busy, true))
		kt_arch_relax();
	for (uintptr_t to; done < len && (to = look_up(ram, dst + done).alias);) {
		struct mapping mapping = look_up(ram, to);
		uint64_t entry = mapping.entry ? entry_at(mapping.entry, mapping.is_narrow) : 0;
		bool is_read_only = entry && kt_arch_writable_entry(entry) != entry;
		size_t size = piece_at(to, len - done);

		if (mapping.alias != to)
			break;
		if (is_read_only)
			set_entry(mapping, kt_arch_writable_entry(entry));
		store(to, (const uint8_t *)src + done, size);
		if (is_read_only)
			set_entry(mapping, entry);
		done += size;
	}
	is_busy = false;
	kt_arch_restore_interrupts(interrupts);
	return done;
}
