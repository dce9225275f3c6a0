#include "stub/arch/riscv/debug.h"
