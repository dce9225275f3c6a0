/* The ways in which the kernel can be told to die. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "sanitize.h"

/* Start the thread that acts the scenario out, after a short wait. Panics if there is none. */
void scenario_start(const char *name, size_t len);

/* For a function that is to keep its name and its frame. */
#ifdef __clang__
#define DEMO __attribute__((noinline))
#else
#define DEMO __attribute__((noipa))
#endif

#endif
