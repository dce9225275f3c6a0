#include "stub/arch/x86/hardware.h"
