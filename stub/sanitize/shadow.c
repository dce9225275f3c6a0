#include "stub/sanitize/shadow.h"

#include "stub/base/layout.h"
#include "stub/sanitize/history.h"

#define FIRST_TAG 0x10
#define TAGS 0xe0
#define TAG_STEP 97 /* so that a small change to a tag does not make it a neighbour's */

struct kt_shadow kt_shadow;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_shadowed),
	KT_LAYOUT_MEMBER(kt_shadowed, start, "unsigned"),
	KT_LAYOUT_MEMBER(kt_shadowed, size, "unsigned"),
	KT_LAYOUT_STRUCTURE(kt_shadow),
	KT_LAYOUT_MEMBER(kt_shadow, mode, "unsigned"),
	KT_LAYOUT_MEMBER(kt_shadow, offset, "unsigned"),
	KT_LAYOUT_MEMBER(kt_shadow, tag_mask, "unsigned"),
	KT_LAYOUT_MEMBER(kt_shadow, plain_tag, "unsigned"),
	KT_LAYOUT_MEMBER(kt_shadow, count, "unsigned"),
	KT_LAYOUT_ARRAY(kt_shadow, regions, "kt_shadowed"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_shadow, rows);

int kt_shadow_init(const struct kt_shadow_config *config)
{
	if ((config->mode != KT_SHADOW_ZONES && config->mode != KT_SHADOW_TAGS) ||
	    (uintptr_t)config->history % 8)
		return KT_EINVAL;
	kt_shadow = (struct kt_shadow){ .mode = config->mode, .offset = config->offset };
	kt_history_init(config->history, config->history_size);
	kt_layouts_publish(&layouts);
	return 0;
}

int kt_shadow_cover(uintptr_t start, size_t size)
{
	struct kt_shadowed *end = kt_shadow.regions + kt_shadow.count, *extended = NULL;

	if (!kt_shadow.mode || !size || (start | size) % KT_SHADOW_ALIGN || size - 1 > ~start)
		return KT_EINVAL;
	for (struct kt_shadowed *region = kt_shadow.regions; region < end; region++) {
		if (start - region->start < region->size || region->start - start < size)
			return KT_EEXIST;
		if (start - region->start == region->size)
			extended = region;
	}
	if (!extended && kt_shadow.count == KT_SHADOW_MAX_REGIONS)
		return KT_EFULL;
	if (kt_shadow.mode == KT_SHADOW_TAGS && !kt_shadow.count) {
		kt_shadow.tag_mask = (uintptr_t)((uint64_t)UINT8_MAX << KT_TAG_SHIFT);
		kt_shadow.plain_tag = start & kt_shadow.tag_mask;
	}
	__builtin_memset(kt_shadow_of(start), 0, size >> kt_shadow.mode);
	if (extended) {
		extended->size += size;
	} else {
		end->start = start;
		end->size = size;
		kt_shadow.count++;
	}
	return 0;
}

void kt_shadow_fill(uintptr_t address, size_t size, uint8_t value)
{
	/* The range may run on into another region. */
	for (size_t part; size && (part = kt_shadow_reach(address));
	     address += part, size -= part) {
		part = part < size ? part : size;
		__builtin_memset(
			kt_shadow_of(address), value,
			(size_t)(kt_shadow_of(address + part - 1) - kt_shadow_of(address)) + 1);
	}
}

uint8_t kt_new_tag(void)
{
	static atomic_uint turn;

	return (uint8_t)(FIRST_TAG + turn++ % TAGS * TAG_STEP % TAGS);
}

uintptr_t kt_shadow_grant(uintptr_t address, size_t size)
{
	if (!kt_shadow_reach(address))
		return address;

	uint8_t tag = kt_shadow.tag_mask ? kt_new_tag() : 0;
	size_t rest = size % kt_granule();

	kt_shadow_fill(address, size - rest, tag);
	kt_shadow_fill(address + size - rest, rest, (uint8_t)rest);
	if (tag && rest)
		*(uint8_t *)((address + size) | (kt_granule() - 1)) = tag;
	return (address & ~kt_shadow.tag_mask) | (uintptr_t)((uint64_t)tag << KT_TAG_SHIFT);
}

size_t kt_shadow_allows(uintptr_t pointer, size_t size)
{
	uintptr_t address = kt_address_of(pointer), last = kt_granule() - 1;
	uint8_t tag = kt_shadow.tag_mask ? kt_tag_of(pointer) : 0;

	if (kt_shadow.tag_mask && address == pointer)
		return size;
	for (size_t done = 0, reach = 0; done < size;
	     done += last + 1 - (address + done) % (last + 1)) {
		uintptr_t at = address + done;

		if (done >= reach && (reach = done + kt_shadow_reach(at)) == done)
			break;

		uint8_t value = *kt_shadow_of(at);

		if (value == tag)
			continue;
		if (value > last || value <= (at & last) ||
		    (kt_shadow.tag_mask && *(const uint8_t *)(at | last) != tag))
			return done;
		done += value - (at & last);
		return done < size ? done : size;
	}
	return size;
}

uintptr_t kt_untag(uintptr_t address)
{
	return kt_address_of(address);
}

void kt_shadow_allow(const void *start, size_t size)
{
	kt_shadow_fill(kt_address_of((uintptr_t)start), size, 0);
}

void kt_shadow_forbid(const void *start, size_t size)
{
	kt_shadow_fill(kt_address_of((uintptr_t)start), size, KT_POISON_FORBIDDEN);
}

void *kt_pages_alloc(void *start, size_t size)
{
	return (void *)kt_shadow_grant(kt_address_of((uintptr_t)start), size);
}

void kt_pages_free(void *start, size_t size)
{
	kt_shadow_fill(kt_address_of((uintptr_t)start), size, KT_POISON_FREED);
}
