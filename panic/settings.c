#include "panic/config.h"

/* Apart from kt_panic_init, so that stackshots can be linked without the core writer. */
struct kt_settings kt_settings;
