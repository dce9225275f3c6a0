#ifndef SETTINGS_H
#define SETTINGS_H

#include <stdbool.h>

extern bool reboot_on_panic;

#endif
