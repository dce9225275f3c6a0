/* The contents of a stackshot. */
#ifndef KT_PANIC_SNAPSHOT_H
#define KT_PANIC_SNAPSHOT_H

#include <kt/stackshot.h>

/* With the world stopped: fill in the shot, whose buffer is sound. */
void kt_snapshot(struct kt_stackshot *shot);

#endif
