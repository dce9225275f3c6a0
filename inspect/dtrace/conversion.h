/* The conversions in the format of printf or printa, which the compiler checks and the consumer
 * carries out. */
#ifndef KTI_CONVERSION_H
#define KTI_CONVERSION_H

#include <kt/abi/format.h>

struct kti_d_conversion {
	struct kt_spec spec; /* its size is 0 unless the format narrows the value */
	bool is_aggregate;   /* it has an @ */
};

/* Scan what follows a '%', and return what follows that. An unknown conversion is 0. */
const char *kti_scan_conversion(const char *at, struct kti_d_conversion *conversion);

/* Whether it can show a value of that kt_value_type. */
bool kti_conversion_takes(char conversion, uint8_t type);

#endif
