/* M-mode, with no firmware. For C and assembly. */
#ifndef MODE_H
#define MODE_H

#define WORD 4
#define LOAD lw
#define STORE sw

#define OWN(name) m##name
#define LEVEL 3
#define FROM_KERNEL 0x1800 /* in the status */

#define CAUSE_BREAKPOINT 3
#define CAUSE_SYSCALL 8
#define CAUSE_FETCH 1
#define CAUSE_READ 5
#define CAUSE_WRITE 7

#endif
