#include "stub/arch/riscv/trial.h"
