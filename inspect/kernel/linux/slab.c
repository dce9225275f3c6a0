/* The slab object at an address. */
#include "inspect/kernel/linux/explorer.h"

#define MAX_NAME 256

/* The mark was a flag, and became a type that shares a word with the count of mappings. */
static bool is_slab(struct kti_linux *kernel, struct kti_object page, struct kti_error **err)
{
	uint64_t bit;

	if (kti_vmcoreinfo_number(kernel->info, "NUMBER(PG_slab)", 10, &bit))
		return kti_linux_page_has(page, bit, err);
	return (uint32_t)kti_read(page, "page_type", err) ==
	       (uint32_t)kti_vmcoreinfo_layout(kernel->info, "NUMBER", "PAGE_SLAB_MAPCOUNT_VALUE",
					       err);
}

static struct kti_error *check_cache(struct kti_object cache, struct kti_arena *arena)
{
	kti_objects caches = { 0 };
	struct kti_error *err = kti_linux_walk(cache.program, "slab_cache", arena, &caches);

	KTI_EACH(known, &caches) {
		if (known->address == cache.address) {
			kti_error_free(err);
			return NULL;
		}
	}
	return err ? err
		   : kti_error(KTI_ECORRUPT, "its slab's cache, 0x%" PRIx64 ", is not a cache",
			       cache.address);
}

static struct kti_error *add_object(struct kti_object slab, uint64_t start, uint64_t address,
				    struct kti_arena *arena, kti_facts *facts)
{
	struct kti_error *err = NULL;
	struct kti_object cache = kti_follow(slab, "slab_cache", &err);

	KTI_TRY(err ? err : check_cache(cache, arena));

	const char *name =
		kti_read_string(slab.program, kti_read(cache, "name", &err), MAX_NAME, arena, &err);
	bool is_slub = kti_has(cache, "red_left_pad");
	uint64_t stride = kti_read(cache, "size", &err);
	uint64_t count = is_slub ? kti_read(slab, "objects", &err) : kti_read(cache, "num", &err);
	uint64_t first = is_slub ? start + kti_read(cache, "red_left_pad", &err)
				 : kti_read(slab, "s_mem", &err);
	uint64_t index = stride ? (address - first) / stride : count;
	struct kti_span object = { first + index * stride, kti_read(cache, "object_size", &err) };

	KTI_TRY(err);
	if (index < count && kti_span_has(object, address))
		kti_add_fact(arena, facts, "slab", name, object,
			     kti_arena_format(arena, "an object, in use or free, of the cache %s",
					      name));
	else
		kti_add_fact(arena, facts, "slab", name, (struct kti_span){ 0 },
			     kti_arena_format(arena, "between the objects of the cache %s", name));
	return NULL;
}

struct kti_error *kti_linux_find_slab(struct kti_linux *kernel, uint64_t address, uint64_t physical,
				      struct kti_arena *arena, kti_facts *facts)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_error *err = NULL;
	struct kti_object own = kti_linux_page(kernel, physical, &err);
	uint64_t size = kti_sizeof(own, &err);

	if (err || !own.address || !size)
		return err;

	struct kti_object page = kti_linux_head_page(own, &err);

	if (!is_slab(kernel, page, &err) || err)
		return err;

	uint64_t start = address - physical % kernel->page_size -
			 (own.address - page.address) / size * kernel->page_size;
	struct kti_object slab = kti_has(page, "slab_cache")
					 ? page
					 : kti_struct_at(program, "slab", page.address, &err);

	return err ? err : add_object(slab, start, address, arena, facts);
}
