/* The running test program as a target, so that the compiler can be asked what is right. */
#ifndef SELF_H
#define SELF_H

#include "inspect/debug/object/program.h"

#define SELF_PERCPU_STRIDE 64

/* It stays open until the program ends. CPU n's copy lies n * SELF_PERCPU_STRIDE bytes on. */
struct kti_program *self_program(void);

#endif
