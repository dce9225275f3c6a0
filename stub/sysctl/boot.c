/* Sysctls from boot arguments. */
#include <kt/log.h>

#include "stub/sysctl/tree.h"

struct word {
	char text[KT_SYSCTL_NAME_MAX + 1 + KT_SYSCTL_TEXT_MAX + 1];
	const char *value; /* after the first '=', which ends the name; NULL if there is none */
	bool has_dot, too_long;
};

static bool is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static const char *scan_word(const char *at, struct word *word)
{
	size_t len = 0;

	*word = (struct word){ 0 };
	for (bool quoted = false; *at && (quoted || !is_space(*at)); at++) {
		if (*at == '"') {
			quoted = !quoted;
		} else if (len + 1 == sizeof(word->text)) {
			word->too_long = true;
		} else if (*at == '=' && !word->value) {
			word->value = &word->text[++len];
		} else {
			word->has_dot |= *at == '.' && !word->value;
			word->text[len++] = *at;
		}
	}
	return *at ? at + 1 : at;
}

int kt_sysctl_apply(const char *boot_arguments)
{
	int first_error = 0;

	for (struct word word; *boot_arguments;) {
		boot_arguments = scan_word(boot_arguments, &word);
		if (!word.value || !word.has_dot)
			continue;

		int error = word.too_long ? KT_ERANGE
					  : kt_sysctl_set(KT_CALLER_KERNEL, word.text, word.value);

		if (error)
			kt_log(KT_LOG_WARNING, "sysctl: %s=%s: %s", word.text, word.value,
			       kt_sysctl_explain(error));
		first_error = first_error ? first_error : error;
	}
	return first_error;
}
