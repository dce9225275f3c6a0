#include "stub/arch/riscv/cpu.h"
