/* Finds libkt's armoured panic records in a console capture: see <kt/abi/armour.h>. */
#ifndef KTI_ARMOUR_H
#define KTI_ARMOUR_H

#include "inspect/base/cursor.h"

struct kti_armoured {
	struct kti_cursor bytes; /* with zeros in place of the lines that are lost */
	size_t lost_lines;       /* before the last one found */
	unsigned id;
};

typedef KTI_VECTOR(struct kti_armoured) kti_armoured_list;

/* Append every record of which a sound line survives, in the order of the text. */
void kti_armour_extract(struct kti_arena *arena, struct kti_cursor text, kti_armoured_list *found);

/* The bytes of the lines that hold a core's frames, which have their own checksums. */
struct kti_cursor kti_armour_extract_core(struct kti_arena *arena, struct kti_cursor text);

#endif
