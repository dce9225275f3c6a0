#include "inspect/dtrace/conversion.h"

#include <kt/abi/probe.h>
#include <string.h>

#define MAX_SPEC 32

const char *kti_scan_conversion(const char *at, struct kti_d_conversion *conversion)
{
	char plain[MAX_SPEC] = "%"; /* kt_scan_spec looks back at it */
	size_t len = 1;

	/* The @ may stand anywhere before the letter. */
	conversion->is_aggregate = false;
	for (; *at && strchr("@'-+ #.*0123456789hljzt", *at) && len < MAX_SPEC - 1; at++) {
		conversion->is_aggregate |= *at == '@';
		if (*at != '@' && *at != '\'')
			plain[len++] = *at;
	}

	bool is_whole = !*kt_scan_spec(plain + 1, 8, &conversion->spec);

	conversion->spec.size = strchr(plain, 'h') ? conversion->spec.size : 0;
	if (is_whole && *at && strchr("diuoxXpcsSaAkY%", *at))
		conversion->spec.conversion = *at;
	return at + (*at != '\0');
}

bool kti_conversion_takes(char conversion, uint8_t type)
{
	bool is_name = type > KT_VALUE_POINTER && type < KT_VALUE_STRING;

	if (conversion == 'k')
		return type >= KT_VALUE_STACK;
	if (conversion == 's' || conversion == 'S')
		return type == KT_VALUE_STRING || is_name;
	return type < KT_VALUE_STRING;
}
