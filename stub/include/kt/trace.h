/* The tracer. An event stores its arguments raw, in a ring of its CPU's, and is formatted only when
 * it is read.
 *
 *	KT_TRACE_GROUP(net, 2, 1);
 *	KT_TRACE(net, rx, "len=%u peer=%p", len, peer);
 *
 * Context, for every event: any, including NMI and panic. It never waits, locks or allocates. One
 * that is disabled costs a load and a branch, and its arguments are not evaluated.
 * Context, for the functions: boot, or a thread that may wait. */
#ifndef KT_TRACE_H
#define KT_TRACE_H

#include <kt/abi/thread.h>
#include <kt/abi/trace.h>
#include <kt/args.h>

KT_BEGIN_DECLS

/* ---- Groups, at file scope */

/* Define a group, whose events go to the default instance or to the one given. */
#define KT_TRACE_GROUP(group, class_number, subclass) \
	KT_GROUP_(kt_group_##group, #group, class_number, subclass, &kt_trace_default)
#define KT_TRACE_GROUP_IN(instance, group, class_number, subclass) \
	KT_GROUP_(kt_group_##group, #group, class_number, subclass, instance)

/* Declare one that another file defines. */
#define KT_TRACE_GROUP_EXTERN(group, class_number, subclass) \
	KT_GROUP_EXTERN_(kt_group_##group, class_number, subclass)

/* Fix an event's code, below 0x4000, and its bit in the group's mask. Other events get codes from
 * 0x2000 up and the free bits, and share bits once there are none. This also names raw events. */
#define KT_TRACE_EVENT(group, event, code, bit)                                              \
	KT_SITE_(kt_event_##group##_##event, kt_group_##group, #event, KT_SITE_FIXED, "", 0, \
		 (code) * sizeof(char[(code) < 0x4000 && (bit) < 32 ? 1 : -1]), bit)

/* To compile events out, define this as a constant expression before including this file. */
#ifndef KT_TRACE_COMPILED
#define KT_TRACE_COMPILED(class_number, subclass) 1
#endif

/* ---- Events, in a function
 *
 * A format is a literal, as described in kt/base.h, with up to twelve arguments. %s copies its
 * string. The strings of one event share 256 bytes, and one that is cut ends in "...". */

#define KT_TRACE(group, event, ...) KT_EVENT_(kt_group_##group, #event, 0, __VA_ARGS__)

/* An end is paired with its thread's latest open begin of the same name. */
#define KT_TRACE_BEGIN(group, event, ...) \
	KT_EVENT_(kt_group_##group, #event, KT_DEBUGID_BEGIN, __VA_ARGS__)
#define KT_TRACE_END(group, event, ...) \
	KT_EVENT_(kt_group_##group, #event, KT_DEBUGID_END, __VA_ARGS__)

/* These are named after the function that they are in. */
#define KT_TRACE_ENTRY(group, ...) \
	KT_EVENT_(kt_group_##group, __func__, KT_DEBUGID_BEGIN, __VA_ARGS__)
#define KT_TRACE_EXIT(group, ...) KT_EVENT_(kt_group_##group, __func__, KT_DEBUGID_END, __VA_ARGS__)
#define KT_TRACE_ERROR(group, ...) KT_EVENT_(kt_group_##group, __func__, KT_SITE_ERROR, __VA_ARGS__)
#define KT_TRACE_ERROR_EXIT(group, ...) \
	KT_EVENT_(kt_group_##group, __func__, KT_DEBUGID_END | KT_SITE_ERROR, __VA_ARGS__)

/* Copy up to 256 bytes, to be shown in hex. */
#define KT_TRACE_HEX(group, event, data, len)                                            \
	KT_EVENT_(kt_group_##group, #event, KT_SITE_HEX, "%zu bytes: %p", (size_t)(len), \
		  (const void *)(data))

/* The event GROUP.switch: the current thread, now in `state`, gives its CPU to the one described.
 * Exports draw what each CPU ran from these. */
#define KT_TRACE_SWITCH(group, state, tid, pid, name, is_idle)                         \
	KT_EVENT_(kt_group_##group, "switch", KT_SITE_SWITCH,                          \
		  "next_tid=%u next_pid=%u next_name=%s next_idle=%d prev_state=%s",   \
		  (unsigned)(tid), (unsigned)(pid), (const char *)(name), !!(is_idle), \
		  kt_thread_state_name(state))

/* An event as kdebug has them, whose KT_DEBUGID may be computed. It is in no group, unless
 * KT_TRACE_EVENT names it. */
#define KT_TRACE_RAW(debugid, a, b, c, d) KT_TRACE_RAW_IN(&kt_trace_default, debugid, a, b, c, d)
#define KT_TRACE_RAW_IN(instance, debugid, a, b, c, d)                                 \
	do {                                                                           \
		if ((!__builtin_constant_p(debugid) || KT_IS_ID_COMPILED_(debugid)) && \
		    KT_IS_SET_((instance)->recording)) {                               \
			const uint32_t kt_id_ = (debugid);                             \
			const uint64_t kt_args_[] = { KT_WORDS_4(0, a, b, c, d) };     \
			if (KT_IS_ID_COMPILED_(kt_id_))                                \
				kt_trace_emit_raw_(instance, kt_id_, kt_args_,         \
						   __builtin_return_address(0));       \
		}                                                                      \
	} while (0)

/* ---- Instances */

/* Define one as zeros, for good. Its members are libkt's own. */
struct kt_trace {
	unsigned char recording;
	struct kt_tracer *tracer;
	const char *name; /* these two are for kt/hosted.h */
	uint32_t entries;
};

extern struct kt_trace kt_trace_default;

#define KT_TRACE_MIN_ENTRIES 32
#define KT_OWNER_KERNEL 0

/* In a process or a Linux module, kt/hosted.h takes the place of the rest of this part. */
#ifndef KT_HOSTED

/* The memory for a ring of `entries` on each CPU. An event with up to four numbers takes one. */
#define KT_TRACE_SIZE(cpus, entries) (10240 + (size_t)(cpus) * (128 + (size_t)(entries)*64))

/* Name the members that you set. What they point to must last for good. */
struct kt_trace_config {
	const char *name; /* for ktinspect's --instance */
	unsigned cpus;    /* one more than the highest CPU's number */
	void *buffer;     /* aligned to 64 bytes */
	size_t size;      /* each ring gets the largest power of two that fits */
};

/* Give an instance its memory, and start it in the background, owned by KT_OWNER_KERNEL, with no
 * filter and with rings that wrap.
 * Returns 0; KT_EINVAL; KT_EEXIST for a second call; or KT_ENODEV if the port has no clock. */
int kt_trace_init(struct kt_trace *instance, const struct kt_trace_config *config);

struct kt_trace_site;

/* Events record nothing until their sites are registered, which lasts for good. Returns 0, or
 * KT_EINVAL if KT_TRACE_EVENT gave one event two codes or bits, or one code to two events. */
int kt_trace_register(struct kt_trace_site *const *sites, size_t count);

/* The linker collects the sites in the section kt_trace_sites, which a linker script should KEEP.
 */
static inline int kt_trace_register_static(void)
{
	extern struct kt_trace_site *const kt_sites_start[] __asm__("__start_kt_trace_sites")
		__attribute__((weak));
	extern struct kt_trace_site *const kt_sites_stop[] __asm__("__stop_kt_trace_sites")
		__attribute__((weak));

	return kt_trace_register(kt_sites_start, (size_t)(kt_sites_stop - kt_sites_start));
}

#endif

/* ---- Control
 *
 * An instance has one owner at a time. An owner is any number that is never used again for another,
 * so not a pid. These also return KT_EPERM if kt_port_permits refuses a user KT_ACTION_TRACE on the
 * instance's name, and KT_ENODEV if the instance has no memory. */

#define KT_TRACE_FILTER_MAX 255
#define KT_TRACE_MAX_PIDS 16

/* Name the members that you set. It is copied. */
struct kt_trace_session {
	uint64_t owner;
	bool foreground;
	bool stop_when_full;  /* and count the later events, in place of overwriting the oldest */
	bool callers;         /* add the return address of the function that each event is in */
	const char *filter;   /* of classes and subclasses, as in "C2,S0x040C"; NULL is "ALL" */
	const uint32_t *pids; /* if there are any, only these processes are traced */
	size_t pid_count;
};

/* Forget the events so far, and record anew. The foreground takes over from the background, which
 * goes on when that is released.
 * Returns 0; KT_EBUSY if another owner is in the way; or KT_EINVAL, when *error_at, unless that is
 * NULL, is the offset of the error in the filter. A failure changes nothing. */
int kt_trace_start(struct kt_trace *instance, enum kt_caller caller,
		   const struct kt_trace_session *session, size_t *error_at);

/* Stop recording, and keep the events and the instance. Returns 0, or KT_EBUSY for a non-owner. */
int kt_trace_stop(struct kt_trace *instance, enum kt_caller caller, uint64_t owner);

/* Give the instance up, and keep its events. Call it too when a task that may be an owner ends.
 * Returns 0, or KT_ENOENT if it is no owner. */
int kt_trace_release(struct kt_trace *instance, enum kt_caller caller, uint64_t owner);

/* Sets *owner, unless that is NULL or the state is off. */
enum kt_trace_state kt_trace_state(const struct kt_trace *instance, uint64_t *owner);

/* Set a group's mask, which starts as all ones. Returns 0, or KT_ENOENT if no registered site is in
 * a group of that name. */
int kt_trace_enable(const char *group, uint32_t mask);

/* With 1, also print each event with kt_port_console_write; with 2, with its file and line. */
void kt_trace_set_verbose(unsigned level);

/* Whether each CPU compares its ticks with kt_port_time_ns ten times a second, as it does at
 * first, or only once. */
void kt_trace_set_resynchronize(bool on);

/* Add the sysctls debug.ktr.entries, .verbose and .resynchronize, and for the sites registered so
 * far .GROUP_enable and .GROUP_EVENT_mask. Each of the latter takes KT_TRACE_SYSCTL_SIZE bytes of
 * the buffer, which is aligned to 8, for good. Returns 0, KT_EFULL, or KT_EEXIST if two events'
 * names come out the same. */
#define KT_TRACE_SYSCTL_SIZE 256
int kt_trace_add_sysctls(void *buffer, size_t size);

/* ---- The rest is libkt's own. */

struct kt_trace_group {
	const char *name;
	struct kt_trace *instance;
	uint32_t type, enable;
	struct kt_trace_site *sites;
	struct kt_trace_group *next;
	uint32_t applied; /* the mask that the last mark in the trace has */
};

struct kt_trace_site {
	unsigned char enabled, flags, arg_count, bit;
	uint32_t debugid; /* until it is registered, only a fixed code */
	struct kt_trace_group *group;
	const char *name, *format, *file;
	uint32_t line;
	struct kt_tracer *tracer;
	struct kt_trace_site *next;
} __attribute__((aligned(8)));

/* `args` has at least four words. */
void kt_trace_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller);
void kt_trace_emit_raw_(const struct kt_trace *instance, uint32_t debugid, const uint64_t *args,
			const void *caller);

#define KT_AT_LEAST_4_(count) ((count) > 3 ? (count) + 0 : 4)
#define KT_IS_SET_(flag) __builtin_expect(__atomic_load_n(&(flag), __ATOMIC_RELAXED), 0)

/* A typedef can be repeated, if it agrees, and its size is a constant. */
#define KT_GROUP_EXTERN_(group, class_number, subclass)                           \
	typedef char group##_type[(class_number) < 256 && (subclass) < 256        \
					  ? 256 * (class_number) + (subclass) + 1 \
					  : -1];                                  \
	extern struct kt_trace_group group
#define KT_GROUP_(group, name, class_number, subclass, instance)                                  \
	KT_GROUP_EXTERN_(group, class_number, subclass);                                          \
	struct kt_trace_group group = { name, instance,  sizeof(group##_type) - 1, UINT32_MAX, 0, \
					0,    UINT32_MAX }
#define KT_IS_ID_COMPILED_(debugid) \
	(KT_TRACE_COMPILED(((uint32_t)(debugid) >> 24), ((debugid) >> 16 & 0xff)))
#define KT_IS_COMPILED_(group) \
	(KT_TRACE_COMPILED(((sizeof(group##_type) - 1) >> 8), ((sizeof(group##_type) - 1) & 0xff)))

#define KT_DEFINE_SITE_(site, group, name, flags, format, arg_count, code, bit)     \
	static struct kt_trace_site site = { 0,        flags,    arg_count, bit,    \
					     code,     &(group), name,      format, \
					     __FILE__, __LINE__, 0,         KT_FIRST_NEXT_(site) }
#define KT_IF_COMPILED_(site, group) (KT_IS_COMPILED_(group) ? &(site) : 0)

#define KT_SITE_(site, group, ...)                 \
	KT_DEFINE_SITE_(site, group, __VA_ARGS__); \
	KT_LIST_SITE_(site, group)

#define KT_EVENT_(group, name, flags, ...)                                                      \
	do {                                                                                    \
		KT_DEFINE_SITE_(kt_site_, group, name, flags, KT_FORMAT_(__VA_ARGS__),          \
				KT_ARG_COUNT_(__VA_ARGS__), 0, 0);                              \
		KT_LIST_LOCAL_SITE_(kt_site_, group);                                           \
		struct kt_trace_site *const kt_used_ = KT_SITE_IN_USE_(kt_site_);               \
		KT_CHECK_FORMAT_(__VA_ARGS__);                                                  \
		if (KT_IS_COMPILED_(group) && KT_IS_SET_(kt_used_->enabled)) {                  \
			const uint64_t kt_args_[KT_AT_LEAST_4_(KT_ARG_COUNT_(__VA_ARGS__))] = { \
				KT_WORDS_(__VA_ARGS__)                                          \
			};                                                                      \
			KT_EMIT_(kt_used_, kt_args_, __builtin_return_address(0));              \
		}                                                                               \
	} while (0)

KT_END_DECLS

#ifdef KT_HOSTED
#include <kt/hosted.h>
#else

#define KT_EMIT_ kt_trace_emit_
#define KT_FIRST_NEXT_(site) 0
#define KT_SITE_IN_USE_(site) (&(site))
#define KT_LIST_SITE_(site, group)                \
	static struct kt_trace_site *site##_entry \
		__attribute__((used, section("kt_trace_sites"))) = KT_IF_COMPILED_(site, group)

/* g++ refuses the variables of an inline function a section that others have, and ignores that of a
 * template's. */
#if defined(__cplusplus) && !defined(__PIC__)
#define KT_LIST_LOCAL_SITE_(site, group)                                                       \
	__asm__ volatile(".pushsection kt_trace_sites, \"aw\"; " KT_POINTERS_ KT_BARE_OPERAND_ \
			 "; .popsection"                                                       \
			 :                                                                     \
			 : "i"(KT_IF_COMPILED_(site, group)))
#if defined(__x86_64__) || defined(__i386__)
#define KT_BARE_OPERAND_ "%c0"
#else
#define KT_BARE_OPERAND_ "%0"
#endif
#else
#define KT_LIST_LOCAL_SITE_ KT_LIST_SITE_
#endif

#endif

#endif
