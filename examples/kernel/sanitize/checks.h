#ifndef CHECKS_H
#define CHECKS_H

#include <stdatomic.h>

/* The sysctl debug.on_report. */
extern char on_report[8];

/* How many objects the workload has allocated. */
extern atomic_ulong letters_sent;

#endif
