/* What a panic prints. The world must be stopped. */
#ifndef KT_PANIC_CONSOLE_H
#define KT_PANIC_CONSOLE_H

#include <kt/abi/armour.h>

#include "panic/record.h"

void kt_console_print(const char *format, ...) KT_PRINTF(1, 2);

/* The record in the form of <kt/abi/armour.h>. */
void kt_console_armour(const struct kt_record *record);

/* One line of armour. */
void kt_console_base64(const char *mark, const uint8_t raw[KT_ARMOUR_RAW_SIZE]);

#endif
