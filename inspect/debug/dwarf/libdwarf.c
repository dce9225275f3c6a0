/* Gives libdwarf an image's sections as libelf mapped them: left to open the file itself, it reads
 * all of them into memory. Its interface for that changed in 2021, as did a few other names. */

#include <string.h>

#include "inspect/debug/dwarf/private.h"

/* Since the change a version is a number, where it used to be a date. */
#ifdef DW_LIBDWARF_VERSION_MAJOR
#define NEW_API 1
typedef Dwarf_Obj_Access_Interface_a access_interface;
typedef Dwarf_Obj_Access_Methods_a access_methods;
typedef Dwarf_Obj_Access_Section_a section_info;
typedef Dwarf_Unsigned section_index;
typedef Dwarf_Small byte_order;
#else
#define NEW_API 0
typedef Dwarf_Obj_Access_Interface access_interface;
typedef Dwarf_Obj_Access_Methods access_methods;
typedef Dwarf_Obj_Access_Section section_info;
typedef Dwarf_Half section_index;
typedef Dwarf_Endianness byte_order;
#endif

/* Relocations are left out: the image has applied them. */
static const char *const section_names[KTI_DEBUG_SECTIONS] = {
	[KTI_DEBUG_INFO] = ".debug_info",         [KTI_DEBUG_ABBREV] = ".debug_abbrev",
	[KTI_DEBUG_STR] = ".debug_str",           [KTI_DEBUG_LINE] = ".debug_line",
	[KTI_DEBUG_LINE_STR] = ".debug_line_str", [KTI_DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[KTI_DEBUG_ADDR] = ".debug_addr",         [KTI_DEBUG_ARANGES] = ".debug_aranges",
	[KTI_DEBUG_RANGES] = ".debug_ranges",     [KTI_DEBUG_RNGLISTS] = ".debug_rnglists",
};

/* We read .debug_rnglists ourselves, and libdwarf is slow to start if it sees that section. */
static int get_section_info(void *arg, section_index index, section_info *info, int *error)
{
	const struct kti_section *section = &((struct kti_dwarf *)arg)->sections[index];
	const char *name =
		section->bytes.left && index != KTI_DEBUG_RNGLISTS ? section_names[index] : "";

	*error = 0;
#if NEW_API
	*info = (section_info){ .as_name = name,
				.as_addr = section->address,
				.as_size = section->bytes.left };
#else
	*info = (section_info){ .name = name,
				.addr = section->address,
				.size = section->bytes.left };
#endif
	return DW_DLV_OK;
}

static int load_section(void *arg, section_index index, Dwarf_Small **data, int *error)
{
	*error = 0;
	*data = (Dwarf_Small *)((struct kti_dwarf *)arg)->sections[index].bytes.at;
	return *data ? DW_DLV_OK : DW_DLV_NO_ENTRY;
}

static byte_order get_byte_order(void *arg)
{
	bool big_endian = ((struct kti_dwarf *)arg)->image->big_endian;

#if NEW_API
	return big_endian ? DW_END_big : DW_END_little;
#else
	return big_endian ? DW_OBJECT_MSB : DW_OBJECT_LSB;
#endif
}

static Dwarf_Small get_word_size(void *arg)
{
	return (Dwarf_Small)((struct kti_dwarf *)arg)->image->word_size;
}

static Dwarf_Unsigned get_section_count(void *arg)
{
	(void)arg;
	return KTI_COUNT(section_names);
}

#if NEW_API
/* libdwarf uses the size only as a sanity limit, and sections may have grown by decompression. */
static Dwarf_Unsigned get_file_size(void *arg)
{
	Dwarf_Unsigned size = 0;

	for (size_t i = 0; i < KTI_COUNT(section_names); i++)
		size += ((struct kti_dwarf *)arg)->sections[i].bytes.left;
	return size;
}

static const access_methods methods = {
	.om_get_section_info = get_section_info,
	.om_get_byte_order = get_byte_order,
	.om_get_length_size = get_word_size,
	.om_get_pointer_size = get_word_size,
	.om_get_filesize = get_file_size,
	.om_get_section_count = get_section_count,
	.om_load_section = load_section,
};
#else
static const access_methods methods = {
	.get_section_info = get_section_info,
	.get_byte_order = get_byte_order,
	.get_length_size = get_word_size,
	.get_pointer_size = get_word_size,
	.get_section_count = get_section_count,
	.load_section = load_section,
};
#endif

/* libdwarf calls this for every call that is given no place for its error. */
static void on_error(Dwarf_Error error, Dwarf_Ptr arg)
{
	struct kti_dwarf *dwarf = arg;

	kti_dwarf_fail(dwarf, kti_error(KTI_ECORRUPT, "%s", dwarf_errmsg(error)));
	if (dwarf->debug)
		dwarf_dealloc_error(dwarf->debug, error);
}

static bool has_sound_headers(struct kti_cursor lists, size_t word_size)
{
	while (lists.left) {
		size_t offset_size;
		struct kti_cursor unit = kti_take_unit(&lists, &offset_size);

		if (kti_take(&unit, 2) != 5 || kti_take(&unit, 1) != word_size ||
		    kti_take(&unit, 1) ||
		    kti_take_bytes(&unit, kti_take(&unit, 4) * offset_size).bad)
			return false;
	}
	return true;
}

struct kti_error *kti_libdwarf_find_sections(struct kti_dwarf *dwarf)
{
	for (size_t i = 1; i < KTI_COUNT(section_names); i++) {
		struct kti_error *err =
			kti_image_section(dwarf->image, section_names[i], &dwarf->sections[i]);

		if (err && err->code != KTI_ENOTFOUND)
			return err;
		kti_error_free(err);
	}
	if (has_sound_headers(dwarf->sections[KTI_DEBUG_RNGLISTS].bytes, dwarf->image->word_size))
		return NULL;
	return kti_error(KTI_ECORRUPT, "the DWARF of %s: .debug_rnglists is corrupt",
			 dwarf->image->path);
}

struct kti_error *kti_libdwarf_open(struct kti_dwarf *dwarf)
{
	access_interface *interface = KTI_NEW(&dwarf->arena, access_interface);
	Dwarf_Error error = NULL;

	*interface = (access_interface){ dwarf, &methods };
	if (dwarf_object_init_b(interface, on_error, dwarf, DW_GROUPNUMBER_ANY, &dwarf->debug,
				&error) == DW_DLV_OK)
		return NULL;

	struct kti_error *err =
		error ? kti_error(KTI_ECORRUPT, "the DWARF of %s: %s", dwarf->image->path,
				  dwarf_errmsg(error))
		      : kti_error(KTI_ENOTFOUND, "%s has no debug information", dwarf->image->path);

	if (error)
		dwarf_dealloc_error(NULL, error);
	dwarf->debug = NULL;
	return err;
}

void kti_libdwarf_close(struct kti_dwarf *dwarf)
{
#if NEW_API
	dwarf_object_finish(dwarf->debug);
#else
	dwarf_object_finish(dwarf->debug, NULL);
#endif
}

void kti_libdwarf_free_ranges(struct kti_dwarf *dwarf, Dwarf_Ranges *ranges, Dwarf_Signed count)
{
#if NEW_API
	dwarf_dealloc_ranges(dwarf->debug, ranges, count);
#else
	dwarf_ranges_dealloc(dwarf->debug, ranges, count);
#endif
}
