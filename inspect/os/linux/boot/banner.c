/* The release of a vmlinux, from the banner that it prints at boot. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/dialects/linux/oops.h"

#define BANNER "Linux version "
#define MAX_RELEASE 64

const char *kti_linux_release_of(struct kti_image *image)
{
	struct kti_arena arena = { 0 };
	struct kti_symtab symtab = { 0 };
	const char *release = NULL;

	kti_image_symbols(image, 0, &arena, &symtab);

	const struct kti_symbol *banner = kti_symtab_find(&symtab, "linux_banner", &(size_t){ 0 });
	struct kti_cursor bytes =
		banner ? kti_image_bytes_at(image, banner->address) : (struct kti_cursor){ 0 };
	const char *rest = kti_after(kti_take_string(&bytes), BANNER);

	if (rest)
		release = kti_arena_text(&image->arena, rest,
					 KTI_MIN(strcspn(rest, " "), MAX_RELEASE));
	kti_arena_free(&arena);
	return release;
}
