#include "stub/arch/riscv/persist.h"
