#include "inspect/command/command.h"

const struct kti_command kti_whatis_command = {
	.name = "whatis",
	.usage = "",
	.summary = "not written yet",
	.details = "",
	.needs = KTI_NEEDS_KERNEL,
	.run = (struct kti_error * (*)(struct kti_call *)) kti_unsupported,
};
