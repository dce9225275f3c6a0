#ifndef WORKLOAD_H
#define WORKLOAD_H

/* Start the threads that give a debugger something to look at. */
void workload_start(void);

/* Return once every part of it has run, and a thread and two tasks have come and gone. */
void workload_warm_up(void);

void demo_tick(unsigned long n);

#endif
