#include "stub/arch/riscv/flow.h"
