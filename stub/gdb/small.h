/* The small profile's minimal stub, for one CPU and a line that seldom errs. */
#ifndef KT_STUB_GDB_SMALL_H
#define KT_STUB_GDB_SMALL_H

#include "remote/server.h"

/* ---- small.c, with the world stopped */

/* Set the thread on the CPU to step, or else to run. False if it cannot. */
bool kt_small_resume(bool step);

/* ---- small_server.c */

/* While the world runs: take what has come on the line. Returns the signal to stop with, or 0. */
enum kt_remote_signal kt_small_poll(void);

/* Report the stop, and answer requests until one ends it. Returns whether that was a kill. */
bool kt_small_serve(enum kt_remote_signal signal, bool is_at_breakpoint);

#endif
