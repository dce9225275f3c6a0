#include <stdlib.h>
#include <string.h>

#include "inspect/debug/dwarf/private.h"
#include "inspect/debug/image/supplement.h"

#define MAX_WINDOWS 100 /* which cost about as much as opening every unit does */

static struct kti_error *open_file(struct kti_image *image, struct kti_dwarf **dwarf)
{
	*dwarf = kti_alloc(1, sizeof(**dwarf));
	(*dwarf)->types = kti_dwarf_type_source;
	(*dwarf)->image = image;
	KTI_TRY(kti_libdwarf_find_sections(*dwarf));
	return kti_libdwarf_open(*dwarf);
}

static struct kti_error *open_supplement(struct kti_dwarf *dwarf)
{
	struct kti_image *image;

	KTI_TRY(kti_supplement_open(dwarf->image, &image));
	if (!image)
		return NULL;
	KTI_TRY(open_file(image, &dwarf->supplement));
	dwarf->supplement->owner = dwarf;
	dwarf->supplement->types.fallback = &dwarf->types;
	/* libdwarf then finds the shared strings. */
	dwarf_set_tied_dbg(dwarf->debug, dwarf->supplement->debug, NULL);
	return kti_dwarf_status(dwarf);
}

struct kti_error *kti_dwarf_open(struct kti_image *image, struct kti_dwarf **dwarf)
{
	struct kti_error *err = open_file(image, dwarf);

	if (err || (err = open_supplement(*dwarf))) {
		kti_dwarf_close(*dwarf);
		*dwarf = NULL;
	}
	return err;
}

struct kti_dwarf *kti_dwarf_window(struct kti_dwarf *dwarf, uint64_t address)
{
	uint64_t header;

	return kti_unit_header_by_address(dwarf, address, &header)
		       ? kti_dwarf_window_at(dwarf, header)
		       : NULL;
}

struct kti_dwarf *kti_dwarf_window_at(struct kti_dwarf *dwarf, uint64_t header)
{
	struct kti_dwarf *window = kti_map_get(&dwarf->windows, NULL, header);

	if (!window && !dwarf->supplement && dwarf->windows.count < MAX_WINDOWS) {
		window = kti_alloc(1, sizeof(*window));
		*window = (struct kti_dwarf){ .image = dwarf->image, .is_window = true };
		window->types = (struct kti_type_source){ .load_members = dwarf->types.load_members,
							  .fallback = &dwarf->types };
		memcpy(window->sections, dwarf->sections, sizeof(window->sections));
		kti_take_bytes(&window->sections[KTI_DEBUG_INFO].bytes, header);
		kti_error_free(kti_libdwarf_open(window));
		kti_map_add(&dwarf->windows, NULL, header, window);
	}
	return window && window->debug && !window->refers_outside ? window : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): a window or a supplement has neither */
void kti_dwarf_close(struct kti_dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->windows.room; i++)
		kti_dwarf_close(dwarf->windows.entries[i].value);
	kti_map_free(&dwarf->windows);
	if (dwarf->debug)
		kti_libdwarf_close(dwarf);
	if (dwarf->supplement) {
		struct kti_image *image = dwarf->supplement->image;

		kti_dwarf_close(dwarf->supplement);
		kti_image_close(image);
	}
	kti_map_free(&dwarf->names);
	kti_map_free(&dwarf->placed);
	free(dwarf->indexed_strings);
	kti_map_free(&dwarf->indexed_units);
	kti_map_free(&dwarf->built_types);
	kti_map_free(&dwarf->unit_tables);
	kti_map_free(&dwarf->positions);
	kti_map_free(&dwarf->scopes);
	kti_map_free(&dwarf->calls);
	kti_error_free(dwarf->failure);
	kti_arena_free(&dwarf->arena);
	free(dwarf);
}

struct kti_type_source *kti_dwarf_types(struct kti_dwarf *dwarf)
{
	return &dwarf->types;
}

struct kti_error *kti_dwarf_type_names(struct kti_dwarf *dwarf, enum kti_kind kind,
				       void (*visit)(const char *name, void *arg), void *arg)
{
	kti_names_index_all(dwarf);
	for (size_t i = 0; i < dwarf->names.room; i++) {
		const struct kti_map_entry *entry = &dwarf->names.entries[i];

		if (entry->value && entry->number == kti_tag_of_kind(kind))
			visit(entry->name, arg);
	}
	return kti_dwarf_status(dwarf);
}
