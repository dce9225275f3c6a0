/* A port's check of itself. It is linked only if you call it. */
#ifndef KT_SELFTEST_H
#define KT_SELFTEST_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* Try each part of the port, and return how many failed. It prints what it is about to try, and
 * then "ok", "FAILED" or "not tried" with the reason, through kt_port_console_write or else on the
 * debugger's line. A fault or a kt_panic in a trial fails only that trial.
 *
 * It stops the world several times. It drops the input that waits on the debugger's line, and sends
 * one line of text there. It calls kt_port_dump_write, but stores nothing.
 *
 * Context: one thread, with interrupts on and no lock held, after kt_panic_init and once every CPU
 * is online. The stub may be on or off, but must not be turned on meanwhile. */
unsigned kt_selftest(void);

KT_END_DECLS

#endif
