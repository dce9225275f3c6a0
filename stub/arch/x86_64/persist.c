#include "stub/arch/x86/persist.h"
