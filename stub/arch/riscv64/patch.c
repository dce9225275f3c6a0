#include "stub/arch/riscv/patch.h"
