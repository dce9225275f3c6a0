#include "inspect/base/error.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/progress.h"

volatile sig_atomic_t kti_interrupted;
const struct kti_meter *kti_meter;

struct kti_error *kti_error(enum kti_code code, const char *format, ...)
{
	struct kti_error *err = kti_alloc(1, sizeof(*err));
	va_list args;

	va_start(args, format);
	*err = (struct kti_error){ code, kti_vformat(format, args) };
	va_end(args);
	return err;
}

struct kti_error *kti_error_wrap(struct kti_error *err, const char *format, ...)
{
	va_list args;

	if (!err || err->code == KTI_EINTERRUPTED)
		return err;
	va_start(args, format);
	char *context = kti_vformat(format, args), *cause = err->message;
	va_end(args);
	err->message = kti_format("%s: %s", context, cause);
	free(context);
	free(cause);
	return err;
}

struct kti_error *kti_error_copy(const struct kti_error *err)
{
	return err ? kti_error(err->code, "%s", err->message) : NULL;
}

void kti_error_free(struct kti_error *err)
{
	if (err)
		free(err->message);
	free(err);
}

void kti_fail(struct kti_error **err, struct kti_error *failure)
{
	if (*err)
		kti_error_free(failure);
	else
		*err = failure;
}

bool kti_succeeded(struct kti_error *err)
{
	bool none = !err;

	kti_error_free(err);
	return none;
}

const char *kti_error_to_text(struct kti_arena *arena, struct kti_error *err)
{
	const char *text = kti_arena_text(arena, err->message, strlen(err->message));

	kti_error_free(err);
	return text;
}

struct kti_error *kti_check_interrupt(void)
{
	kti_check_heap();
	kti_progress(NULL, 0, 0);
	return kti_interrupted ? kti_error(KTI_EINTERRUPTED, "interrupted") : NULL;
}
