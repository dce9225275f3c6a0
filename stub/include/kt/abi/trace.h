/* The meaning of what the tracer and the sampler store. See docs/formats.md. */
#ifndef KT_ABI_TRACE_H
#define KT_ABI_TRACE_H

#include <stdint.h>

/* kdebug's identifier. Add KT_DEBUGID_BEGIN or KT_DEBUGID_END for the two ends of an interval. */
#define KT_DEBUGID(class_number, subclass, code) \
	((uint32_t)(class_number) << 24 | (uint32_t)(subclass) << 16 | (uint32_t)(code) << 2)
#define KT_DEBUGID_BEGIN 1U
#define KT_DEBUGID_END 2U
#define KT_DEBUGID_EVENT(debugid) ((uint32_t)(debugid) & ~3U)

enum kt_trace_state {
	KT_TRACE_OFF,
	KT_TRACE_BACKGROUND,
	KT_TRACE_FOREGROUND,
};

/* A site's flags, besides KT_DEBUGID_BEGIN and KT_DEBUGID_END. */
#define KT_SITE_ERROR 4U
#define KT_SITE_HEX 8U     /* its arguments are a length, and bytes that are stored as a string */
#define KT_SITE_SWITCH 16U /* its arguments are those of enum kt_switch_arg */
#define KT_SITE_FIXED 32U  /* it records nothing, but fixes its event's code and bit */
#define KT_SITE_PROBED 64U /* a script has a probe on it now */

/* Whoever writes a group's mask from outside then writes this to `enabled` in each of its sites. */
#define KT_SITE_STALE 0xff

enum kt_switch_arg {
	KT_SWITCH_TID,
	KT_SWITCH_PID,
	KT_SWITCH_NAME,
	KT_SWITCH_IDLE,
	KT_SWITCH_LEFT_STATE,
	KT_SWITCH_ARGS,
};

/* The words of an event. The caller's address follows if it has one, and then its payload. */
enum kt_event_word {
	KT_EVENT_TICKS, /* since boot */
	KT_EVENT_WHO,   /* the pid << 32 | the tid */
	KT_EVENT_WHAT,  /* its site's address, or a debugid << 32; and the flags below */
	KT_EVENT_HEADER_WORDS,
};

/* With none of the first three, the payload is its site's packed arguments. */
#define KT_WHAT_RAW 1U    /* four words */
#define KT_WHAT_SAMPLE 2U /* parts; the debugid is its trigger's, or 0 for a timer */
#define KT_WHAT_CHANGE 3U /* packed: a string and a number; the debugid is one of those below */
#define KT_WHAT_KIND 3U
#define KT_WHAT_CALLER 4U
#define KT_WHAT_FLAGS 7U

/* The tracer marks where it changed what it records, since no interval can be trusted across that.
 */
#define KT_CHANGE_STOP KT_DEBUGID(7, 0x80, 0)    /* the session's filter, and its owner */
#define KT_CHANGE_RELEASE KT_DEBUGID(7, 0x80, 1) /* the same */
#define KT_CHANGE_ENABLE KT_DEBUGID(7, 0x80, 2)  /* a group's name, and its new mask */

/* A sample's part is this word and then `count` more. A word of 0 follows the last. */
#define KT_SAMPLE_PART(type, detail, count) ((uint64_t)(count) << 16 | (detail) << 8 | (type))

enum kt_sample_part {
	KT_PART_THREAD = 1,       /* its state is the detail; what it waits for, and its name */
	KT_PART_COUNTER = 2,      /* its enum kt_metric is the detail; the CPU's running total */
	KT_PART_KERNEL_STACK = 3, /* the flags below are the detail; see enum kt_stack_word */
	KT_PART_USER_STACK = 4,
	KT_PART_SAVED_STACK = 5, /* in place of those two, as in kt/abi/stack.h */
};

#define KT_STACK_CUT 1U
#define KT_STACK_INTERRUPTED 2U /* the first address is no return address */
#define KT_STACK_HAS_TOP 4U

enum kt_stack_word {
	KT_STACK_SP,
	KT_STACK_FP,
	KT_STACK_TOP, /* the link register, or two words from sp: for a caller with no frame record
		       */
	KT_STACK_PCS = KT_STACK_TOP + 2,
};

#endif
