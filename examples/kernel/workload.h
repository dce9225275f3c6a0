#ifndef WORKLOAD_H
#define WORKLOAD_H

/* Start the threads that give a debugger something to look at. */
void workload_start(void);

void demo_tick(unsigned long n);

#endif
