/* What a gdb server may answer. Each line of the input is one reply. */
#include <ktinspect.h>
#include <string.h>

#include "tests/fuzz/host/harness.h"

static const char *answer(void *context, const char *request, size_t *len)
{
	struct kti_cursor *rest = context;
	const uint8_t *end = rest->left ? memchr(rest->at, '\n', rest->left) : NULL;

	(void)request;
	if (!end)
		return NULL;
	*len = (size_t)(end - rest->at);
	return (const char *)kti_take_bytes(rest, *len + 1).at;
}

static int ignore(void *context, const char *line)
{
	(void)context, (void)line;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const commands[] = { "summary", "sysctl a=b", "save -o /dev/null" };
	struct kti_cursor whole = { .at = data, .left = size }, rest = whole;
	struct ktinspect *kt = ktinspect_new();

	ktinspect_set(kt, "no-debuginfo", NULL);
	if (!ktinspect_attach(kt, answer, &rest)) {
		for (size_t i = 0; i < KTI_COUNT(commands); i++) {
			rest = whole;
			ktinspect_text(kt, commands[i], ignore, NULL);
		}
	}
	ktinspect_free(kt);
	return 0;
}
