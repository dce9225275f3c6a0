#include "stub/arch/x86/flow.h"
