#include "stub/arch/riscv/dump.h"
