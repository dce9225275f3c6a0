#ifndef TEST_H
#define TEST_H

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_ok(struct kti_error *err)
{
	if (err)
		fail_msg("%s", err->message);
}

static inline void assert_contains(const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text ? text : "(null)", part);
}

static inline void assert_fails(struct kti_error *err, enum kti_code code, const char *part)
{
	assert_contains(err ? err->message : NULL, part);
	assert_true(kti_error_is(err, code));
	kti_error_free(err);
}

#endif
