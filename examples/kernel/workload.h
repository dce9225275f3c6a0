#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>

/* Start the threads that give a debugger something to look at. */
void workload_start(void);

/* Whether every part of it has run, however slow the machine. */
bool workload_is_warm(void);

void demo_tick(unsigned long n);

#endif
