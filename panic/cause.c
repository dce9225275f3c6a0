#include "panic/cause.h"
#include "stub/base/format.h"
#include "stub/stop/stop.h"

#define BAD_ARGUMENT "<bad argument>"

struct kt_cause *KT_SHARED_WORD kt_causes[KT_MAX_CPUS];

static char message[KT_PANIC_MESSAGE_MAX + sizeof(BAD_ARGUMENT)];

static void format_message(void *arg)
{
	struct kt_cause *cause = arg;
	size_t len = kt_vformat(message, KT_PANIC_MESSAGE_MAX + 1, cause->format, cause->args);

	if (len && message[len - 1] == '\n')
		message[len - 1] = '\0';
}

const char *kt_cause_message(unsigned cpu)
{
	struct kt_cause *cause = kt_causes[cpu];

	if (!cause || !kt_stop_cpu(cpu))
		return NULL;
	message[0] = '\0';
	if (!kt_stop_try(format_message, cause))
		__builtin_memcpy(message + kt_text_len(message, KT_PANIC_MESSAGE_MAX), BAD_ARGUMENT,
				 sizeof(BAD_ARGUMENT));
	return message;
}
