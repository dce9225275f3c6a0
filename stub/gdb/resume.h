/* Which CPUs run when gdb resumes the kernel, and which of them step. */
#ifndef KT_STUB_RESUME_H
#define KT_STUB_RESUME_H

#include "remote/target.h"
#include "stub/base/base.h"

/* ---- With the world stopped */

void kt_resume_clear_plan(void);

/* `cpu` may be KT_NO_CPU for all. A CPU keeps the first action given. False if it cannot step. */
bool kt_resume_plan(uint32_t cpu, const struct kt_remote_action *action);

/* Hold the CPUs that have no action, unless a step is long: a system call may need them. False if
 * none has one. */
bool kt_resume_commit(void (*while_held)(void));

/* If gdb resumed one thread alone, its tid; else 0. Others may run all the same, after a switch or
 * during a long step, but any stop must be blamed on that one: gdb aborts if it hears of another.
 */
uint64_t kt_resume_lone_tid(void);

/* ---- In a trap */

/* Whether this CPU runs a thread that gdb takes for frozen. */
bool kt_resume_is_stranger(void);

#endif
