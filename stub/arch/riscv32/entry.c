#include "stub/arch/riscv/entry.h"
