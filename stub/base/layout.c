#include "stub/base/layout.h"

struct kt_layouts *_Atomic kt_published_layouts;

void kt_layouts_publish(struct kt_layouts *layouts)
{
	if (atomic_exchange(&layouts->published, true))
		return;
	layouts->next = kt_published_layouts;
	while (!atomic_compare_exchange_weak(&kt_published_layouts, &layouts->next, layouts))
		continue;
}
