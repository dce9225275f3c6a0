#include "inspect/os/linux/lib/enums.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/object/finder.h"

struct kti_type *kti_linux_enum(struct kti_query *q, const char *tag)
{
	struct kti_type *type = NULL;

	if (!q->error && kti_check(q, kti_program_need_types(q->program)) &&
	    kti_check(q, kti_find_type(q->program, KTI_QUICK, KTI_ENUM, tag, &type)) && type)
		kti_check(q, kti_type_resolve(&type));
	return type && !q->error ? type : &kti_void;
}

const struct kti_enumerator *kti_linux_enumerator(const struct kti_type *type, const char *name)
{
	KTI_EACH(enumerator, &type->enumerators)
		if (!strcmp(enumerator->name, name))
			return enumerator;
	return NULL;
}

const char *kti_linux_enum_word(struct kti_query *q, struct kti_arena *arena, struct kti_type *type,
				uint64_t value, const char *prefix)
{
	if (q->error || !kti_check(q, kti_type_resolve(&type)))
		return "";
	KTI_EACH(each, &type->enumerators) {
		if (each->value != value || !kti_after(each->name, prefix))
			continue;

		char *word = kti_arena_text(arena, kti_after(each->name, prefix), SIZE_MAX);

		for (char *at = word; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		return word;
	}
	return kti_arena_format(arena, "%" PRIu64, value);
}
