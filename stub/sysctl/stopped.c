/* Sysctls for the monitor and for ktinspect, with the world stopped. */
#include "stub/sysctl/tree.h"

/* A kernel's handler could wait for a lock that a stopped CPU holds. */
static bool may_wait(const char *name, bool to_set)
{
	char whole[KT_SYSCTL_NAME_MAX + 1];
	struct kt_sysctl *node = kt_sysctl_hold(name, whole);
	bool waits = node && (to_set ? !!node->set : !!node->get) &&
		     !(node->flags & KT_SYSCTL_NEVER_WAITS);

	if (node)
		kt_sysctl_release(node);
	return waits;
}

int kt_sysctl_get_stopped(const char *name, struct kt_sysctl_value *value)
{
	return may_wait(name, false) ? KT_EBUSY : kt_sysctl_get(KT_CALLER_KERNEL, name, value);
}

int kt_sysctl_set_stopped(const char *name, const char *text)
{
	return may_wait(name, true) ? KT_EBUSY : kt_sysctl_set(KT_CALLER_KERNEL, name, text);
}

/* A name is got; one with a NUL and a text after it is set. */
static const char *get_or_set(char *args, size_t len, struct kt_answer *answer)
{
	size_t name_len = kt_text_len(args, len);
	struct kt_sysctl_value value = { 0 };
	int error = name_len < len ? kt_sysctl_set_stopped(args, args + name_len + 1)
				   : kt_sysctl_get_stopped(args, &value);

	kt_answer_put_text(answer, error ? "" : value.text);
	return error == KT_EBUSY ? "its handler may wait, which a stopped kernel cannot"
	       : error           ? kt_sysctl_explain(error)
				 : NULL;
}

struct kt_service kt_sysctl_service = { .name = "sysctl", .run = get_or_set, .takes_locks = true };
