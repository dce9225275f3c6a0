/* The meaning of a sysctl's `type` and `flags`, which ktinspect reads from a core. */
#ifndef KT_ABI_SYSCTL_H
#define KT_ABI_SYSCTL_H

enum kt_sysctl_type {
	KT_SYSCTL_BRANCH, /* it has children, and no value */
	KT_SYSCTL_SIGNED,
	KT_SYSCTL_UNSIGNED,
	KT_SYSCTL_TEXT,
	KT_SYSCTL_BOOL, /* unsigned, and 0 or 1 */
};

#define KT_SYSCTL_WRITABLE 1
#define KT_SYSCTL_BOUNDED 2      /* a new value must lie from `min` to `max` */
#define KT_SYSCTL_MASK 4         /* an unsigned value takes -1 for all ones */
#define KT_SYSCTL_SET_STORES 8   /* `set` stores a number in `data` itself, under its own lock */
#define KT_SYSCTL_NEVER_WAITS 16 /* its handlers use only libkt, so the monitor may call them */

#define KT_SYSCTL_NAME_MAX 127 /* of a whole name, with its dots */
#define KT_SYSCTL_TEXT_MAX 127

#endif
