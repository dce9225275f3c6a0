#include "inspect/command/command.h"

const struct kti_command kti_translate_command = {
	.name = "translate",
	.usage = "",
	.summary = "not written yet",
	.details = "",
	.needs = KTI_NEEDS_KERNEL,
	.run = (struct kti_error * (*)(struct kti_call *)) kti_unsupported,
};
