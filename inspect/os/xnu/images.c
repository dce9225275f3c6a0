#include "inspect/os/xnu/images.h"

#include <stdlib.h>
#include <string.h>

#define UUID_SIZE 16
#define IMAGE_REACH ((uint64_t)256 << 20)
#define CACHE_REACH ((uint64_t)4 << 30)

/* On x86-64, old kernels gave the start of the cache's region, and the cache lies further on. */
#define OLD_REGION 0x7fff00000000
#define OLD_CACHE_OFFSET 0x20000000

static void add(kti_xnu_images *images, struct kti_cursor uuid, struct kti_xnu_image image,
		struct kti_arena *arena)
{
	image.uuid = uuid.at;
	if (uuid.left == UUID_SIZE)
		*KTI_PUSH(arena, images) = image;
}

static void add_list(kti_xnu_images *images, const struct kti_kcdata *node, const char *name,
		     uint64_t slide, struct kti_arena *arena)
{
	KTI_KCDATA_EACH(list, node, name) {
		for (size_t i = 0; i < list->count; i++) {
			struct kti_kcdata_value value = kti_kcdata_element(list, i);

			add(images, kti_kcdata_bytes(value, "imageUUID"),
			    (struct kti_xnu_image){
				    .address =
					    kti_kcdata_number(value, "imageLoadAddress", 0) + slide,
				    .reach = IMAGE_REACH,
				    .is_text = strstr(name, "text_exec") },
			    arena);
		}
	}
}

kti_xnu_images kti_xnu_images_in(const struct kti_kcdata *node, struct kti_arena *arena)
{
	kti_xnu_images images = { 0 };

	add_list(&images, node, "kernelcache_load_info", 0, arena);
	add_list(&images, node, "dyld_load_info", 0, arena);
	add_list(&images, node, "dyld_load_info_text_exec", 0, arena);
	KTI_SORT(&images, kti_compare_keys);
	return images;
}

/* The shared cache's base. Its structure has had several forms, and two sets of member names. */
static uint64_t base_of(struct kti_kcdata_value cache, uint64_t slide)
{
	uint64_t base = kti_kcdata_number(cache, "imageSlidBaseAddress",
					  kti_kcdata_number(cache, "sharedCacheBaseAddress", 0));
	uint64_t first = kti_kcdata_number(cache, "sharedCacheSlidFirstMapping", 0);

	return first ? first : base - slide == OLD_REGION ? base + OLD_CACHE_OFFSET : base;
}

kti_xnu_images kti_xnu_cache_in(const struct kti_kcdata *node, struct kti_arena *arena)
{
	struct kti_kcdata_value cache = kti_kcdata_get(node, "shared_cache_dyld_load_info");
	kti_xnu_images images = { 0 };

	if (!cache.type)
		cache = kti_kcdata_get(node, "shared_cache_load_info");

	struct kti_cursor uuid = kti_kcdata_bytes(cache, "sharedCacheUUID");
	uint64_t slide = kti_kcdata_number(cache, "imageLoadAddress",
					   kti_kcdata_number(cache, "sharedCacheSlide", 0));
	uint64_t base = base_of(cache, slide);

	if (cache.type)
		add_list(&images, node, "system_shared_cache_layout", slide, arena);
	if (base && !images.count)
		add(&images, uuid.bad ? kti_kcdata_bytes(cache, "imageUUID") : uuid,
		    (struct kti_xnu_image){ .address = base, .reach = CACHE_REACH }, arena);
	KTI_SORT(&images, kti_compare_keys);
	return images;
}

static const struct kti_xnu_image *below(const kti_xnu_images *images, uint64_t pc)
{
	size_t count = KTI_COUNT_UP_TO(images, pc);
	const struct kti_xnu_image *image = count ? &images->items[count - 1] : NULL;

	return image && image->address && pc - image->address < image->reach ? image : NULL;
}

static const char *name_of(const struct kti_xnu_image *image, struct kti_arena *arena)
{
	const char *hex = kti_arena_hex(arena, image->uuid, UUID_SIZE);

	return kti_arena_format(arena, "%.8s-%.4s-%.4s-%.4s-%s%s", hex, hex + 8, hex + 12, hex + 16,
				hex + 20, image->is_text ? " __TEXT_EXEC" : "");
}

struct kti_frame kti_xnu_frame(const struct kti_xnu_space *space, uint64_t pc,
			       struct kti_arena *arena)
{
	const struct kti_xnu_image *own = space ? below(&space->own, pc) : NULL;
	const struct kti_xnu_image *cache = space ? below(&space->cache, pc) : NULL;
	const struct kti_xnu_image *image =
		own && (!cache || own->address > cache->address) ? own : cache;

	return (struct kti_frame){ .pc = pc,
				   .has_pc = true,
				   .module = image ? name_of(image, arena) : NULL,
				   .offset = image ? pc - image->address : 0,
				   .has_offset = image };
}
