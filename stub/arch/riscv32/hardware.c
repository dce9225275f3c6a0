#include "stub/arch/riscv/hardware.h"
