/* Errors are returned, and NULL means success. Whoever receives one owns it: return it, wrap it,
 * report it or free it. Only the front end prints. */
#ifndef KTI_ERROR_H
#define KTI_ERROR_H

#include <inttypes.h>
#include <signal.h>

#include "inspect/base/alloc.h"

#define KTI_CHECKED __attribute__((warn_unused_result))

enum kti_code {
	KTI_EFAILED,
	KTI_EUSAGE,
	KTI_ESCRIPT, /* bad usage inside a script, where the command's synopsis is no help */
	KTI_EINTERRUPTED,
	KTI_ENOTFOUND, /* no such symbol, type, member or thread */
	KTI_EUNMAPPED, /* the target had no memory at that address */
	KTI_EABSENT,   /* the target had it, but the dump left it out */
	KTI_ETRUNCATED,
	KTI_ECORRUPT,
};

struct kti_error {
	enum kti_code code;
	char *message;
};

KTI_CHECKED __attribute__((returns_nonnull)) struct kti_error *kti_error(enum kti_code code,
									 const char *format, ...)
	KTI_PRINTF(2, 3);
/* Put context before the message. NULL stays NULL. */
KTI_CHECKED struct kti_error *kti_error_wrap(struct kti_error *err, const char *format, ...)
	KTI_PRINTF(2, 3);
KTI_CHECKED struct kti_error *kti_error_copy(const struct kti_error *err);
void kti_error_free(struct kti_error *err);
/* Set *err to the failure, or free that if *err is set already. */
void kti_fail(struct kti_error **err, struct kti_error *failure);
/* Free the error, and return whether there was none. */
bool kti_succeeded(struct kti_error *err);
/* Free the error, and return its message. */
const char *kti_error_to_text(struct kti_arena *arena, struct kti_error *err);

static inline bool kti_error_is(const struct kti_error *err, enum kti_code code)
{
	return err && err->code == code;
}

/* Return the error that a call gives, if any. */
#define KTI_TRY(call)                                \
	do {                                         \
		struct kti_error *failure_ = (call); \
		if (failure_)                        \
			return failure_;             \
	} while (0)

/* The front end sets this on Ctrl-C, and every long loop checks it. */
extern volatile sig_atomic_t kti_interrupted;
KTI_CHECKED struct kti_error *kti_check_interrupt(void);

#endif
