#ifndef KT_PANIC_STACK_H
#define KT_PANIC_STACK_H

#include "stub/base/frames.h"
#include "stub/stop/threads.h"

/* With the world stopped: the part of the thread's stack that is the kernel's. In user mode that is
 * only a pc. A user chooses where its sp and fp point, so they are never followed. */
struct kt_stack kt_kernel_stack(const struct kt_thread_walk *walk);

#endif
