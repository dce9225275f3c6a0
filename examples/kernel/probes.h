/* This kernel's use of probes, and a workload with known answers to try scripts on. */
#ifndef PROBES_H
#define PROBES_H

#include <kt/base.h>

void probes_init(unsigned cpus);

/* The scenario: a task does rounds of reads and writes, for as long as files.rounds says. */
void demo_files(void);

/* Its system calls. They return a count of bytes, or a negative errno. */
long sys_read(uintptr_t buffer, size_t size);
long sys_write(uintptr_t buffer, size_t size);
long sys_await_round(void);

#endif
