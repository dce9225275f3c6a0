/* S-mode, under OpenSBI. For C and assembly. */
#ifndef MODE_H
#define MODE_H

#define WORD 8
#define LOAD ld
#define STORE sd

#define OWN(name) s##name
#define LEVEL 1
#define FROM_KERNEL 0x100 /* in the status */

#define CAUSE_BREAKPOINT 3
#define CAUSE_SYSCALL 8
#define CAUSE_FETCH 12
#define CAUSE_READ 13
#define CAUSE_WRITE 15

#endif
