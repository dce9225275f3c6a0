/* What a build with SANITIZE adds to the kernel. It is all in the folder sanitize/. */
#ifndef SANITIZE_H
#define SANITIZE_H

#include <kt/base.h>

/* Call once threads can be started, and before the other CPUs are. */
void sanitize_init(void);

/* Scenarios */
void demo_use_after_free(void);
void demo_bugs(void);
void demo_coverage(void);

#endif
