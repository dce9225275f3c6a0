#include "inspect/os/views.h"

#include "inspect/os/linux/subjects.h"

const struct kti_view *kti_known_view(size_t index)
{
	static const struct kti_subject *const *const registries[] = { kti_linux_subjects };

	for (size_t i = 0; i < KTI_COUNT(registries); i++)
		for (const struct kti_subject *const *subject = registries[i]; *subject; subject++)
			for (const struct kti_view *const *view = (*subject)->views; view && *view;
			     view++)
				if (!index--)
					return *view;
	return NULL;
}
