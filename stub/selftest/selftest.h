/* What the self-test's files share. Each kt_check_* runs in a stop, under kt_stop_try. */
#ifndef KT_STUB_SELFTEST_H
#define KT_STUB_SELFTEST_H

#include "stub/stop/stop.h"

/* A port need not have these. */
#pragma weak kt_port_write
#pragma weak kt_port_gdb_getc
#pragma weak kt_port_gdb_putc
#pragma weak kt_port_console_write
#pragma weak kt_port_debug_trap

/* No architecture can map this. A 32-bit one may map its low half. */
#define KT_BAD_ADDRESS 0x5a5a5a5a5a5a5000ULL

enum kt_verdict {
	KT_PASSED,
	KT_FAILED,
	KT_NOT_TRIED,
};

/* Keep the words that go with a verdict, and return the verdict. */
enum kt_verdict kt_verdict(enum kt_verdict verdict, const char *format, ...) KT_PRINTF(2, 3);

/* The words for KT_FAILED, in case what comes next faults or panics. */
#define kt_if_it_faults(...) kt_verdict(KT_FAILED, __VA_ARGS__)

/* With the world running: wait until *flag is set, or that long. */
void kt_selftest_wait(const _Atomic bool *flag, uint64_t ns);

/* With the world running: stop it, and call run(arg). */
void kt_selftest_stopped(void (*run)(void *), void *arg);

/* ---- memory.c */

enum kt_verdict kt_check_read(void);
enum kt_verdict kt_check_patch(void);
enum kt_verdict kt_check_fault(void);

/* ---- cpus.c */

void kt_prepare_stops(void);
enum kt_verdict kt_check_stops(void);
enum kt_verdict kt_check_threads(void);

/* ---- traps.c */

/* Returns whether a trial was waiting for that trap. */
bool kt_trial_trap(enum kt_trap trap, struct kt_regs *regs);
/* Undo what an abandoned trial has left armed. */
void kt_trial_end(void);

enum kt_verdict kt_check_breakpoint(void);
enum kt_verdict kt_check_refusals(void);
enum kt_verdict kt_check_step(void);
void kt_prepare_watchpoint(void);
enum kt_verdict kt_check_watchpoint(void);

/* ---- devices.c */

extern _Atomic bool kt_input_was_offered;

enum kt_verdict kt_check_line(void);
void kt_prepare_input(void);
enum kt_verdict kt_check_input(void);
enum kt_verdict kt_check_regions(void);
enum kt_verdict kt_check_dump_device(void);

#endif
