/* Probes: `ktinspect remote:ADDRESS probe` runs D scripts in the kernel. See docs/probes.md.
 *
 * They need the port's groups for gdb and for a clock, kt_gdb_enable and kt_panic_init. Functions
 * have probes if they are compiled with libkt.mk's KT_PROBE_CFLAGS. A probe that fires runs with
 * interrupts masked, takes up to 1.5 kB of stack, and never sleeps or allocates. */
#ifndef KT_PROBE_H
#define KT_PROBE_H

#include <kt/args.h>
#include <kt/regs.h>

KT_BEGIN_DECLS

/* ---- Static probes, in a function
 *
 * Context: any. One that is disabled is a no-op instruction, and its arguments, which are up to
 * twelve integers or pointers, are not evaluated. */

/* KT_PROBE(io__done, request, error) is the probe sdt:kernel:FUNCTION:io-done. */
#define KT_PROBE(...) KT_PROBE_(__COUNTER__, 0, KT_QUOTE_FIRST_(__VA_ARGS__, 0), __VA_ARGS__)

/* The provider `syscall`. Give the first the call's number and then its arguments. A negative
 * result is taken as an errno. */
#define KT_PROBE_SYSCALL_ENTRY(...) KT_PROBE_(__COUNTER__, 1, "", 0, __VA_ARGS__)
#define KT_PROBE_SYSCALL_RETURN(number, result) \
	KT_PROBE_(__COUNTER__, 2, "", 0, number, (int64_t)(result))

/* ---- Setting up */

/* Name the members that you set. What they point to must last for good. */
struct kt_probe_config {
	unsigned cpus; /* one more than the highest CPU's number */
	void *buffer;  /* aligned to 64 bytes, for a script and all that it keeps */
	size_t size;

	/* Optional. */
	const char *const *syscalls; /* their names, by number; NULL where there is none */
	size_t syscall_count;
	const char *thread_tag; /* of the structure that a thread's handle points to */
};

/* A size that suits most scripts. A quarter of it is the least. */
#define KT_PROBE_SIZE(cpus) ((512 + 128 * (size_t)(cpus)) * 1024)

/* Offer probes to whoever reaches the debugger's line. A linker script should KEEP the sections
 * __patchable_function_entries and kt_probe_jumps.
 * Context: boot, or a thread.
 * Returns 0; KT_EINVAL; KT_EEXIST for a second call; or KT_ENODEV if the port has no clock. */
static inline int kt_probe_init(const struct kt_probe_config *config);

/* Fire the `profile` and `tick` probes that are due, and remove the probes of a client that has
 * died. `regs` is what was interrupted.
 * Context: a periodic interrupt of each CPU. To remove probes it stops the world for a moment. */
void kt_probe_timer(const struct kt_regs *regs);

/* Say that the calls on this stack will never return, as when its thread has exited. Otherwise each
 * that a return probe awaits keeps one of KT_MAX_RETURNS places for good.
 * Context: any, on another stack. */
void kt_probe_forget_stack(uintptr_t bottom, size_t size);

/* ---- The rest is libkt's own. */

struct kt_probe_site {
	const char *name, *function;
	unsigned char role, arg_count; /* the role is 0, or 1 and 2 for a system call's two ends */
};

/* A site has one of these for each copy that the compiler made of it. */
struct kt_probe_jump {
	uintptr_t from, to;
	const struct kt_probe_site *site;
};

struct kt_probe_section {
	const char *start, *stop;
};

int kt_probe_init_(const struct kt_probe_config *config, const struct kt_probe_section sections[3]);
void kt_probe_fire_(const struct kt_probe_site *site, const uint64_t *args);

#define KT_BOUNDS_(name, section)                                                           \
	extern const char name##_start[] __asm__("__start_" section) __attribute__((weak)); \
	extern const char name##_stop[] __asm__("__stop_" section) __attribute__((weak))

static inline int kt_probe_init(const struct kt_probe_config *config)
{
	KT_BOUNDS_(kt_sleds, "__patchable_function_entries");
	KT_BOUNDS_(kt_jumps, "kt_probe_jumps");
	KT_BOUNDS_(kt_events, "kt_trace_sites");
	const struct kt_probe_section sections[] = { { kt_sleds_start, kt_sleds_stop },
						     { kt_jumps_start, kt_jumps_stop },
						     { kt_events_start, kt_events_stop } };

	return kt_probe_init_(config, sections);
}

#if defined(__x86_64__)
#define KT_PROBE_NOP_ "1: .byte 0x0f, 0x1f, 0x44, 0, 0\n"
#elif defined(__i386__)
#define KT_PROBE_NOP_ "1: .byte 0x3e, 0x8d, 0x74, 0x26, 0\n"
#elif defined(__aarch64__)
#define KT_PROBE_NOP_ "1: nop\n"
#else
#define KT_PROBE_NOP_ "1: .4byte 0x13\n"
#endif

#define KT_QUOTE_FIRST_(first, ...) #first
#define KT_SITE_LABEL_(number) "kt_probe_site." #number

/* The site goes by a name in the assembly, since no constraint for its address suits every model of
 * code. What follows `name` begins with a word that is ignored. */
/* clang-format off */
#define KT_PROBE_(number, role, name, ...) __extension__({ \
	__label__ kt_enabled_; \
	static const struct kt_probe_site kt_site_ __asm__(KT_SITE_LABEL_(number)) \
		__attribute__((used)) = { name, __func__, role, KT_ARG_COUNT_(__VA_ARGS__) }; \
	__asm__ goto(KT_PROBE_NOP_ ".pushsection kt_probe_jumps, \"aw\"\n" \
		     KT_POINTERS_ "1b, %l[kt_enabled_], " KT_SITE_LABEL_(number) "\n.popsection" \
		     : : : : kt_enabled_); \
	if (0) { \
kt_enabled_:; \
		const uint64_t kt_args_[] = { KT_WORDS_(__VA_ARGS__) }; \
		kt_probe_fire_(&kt_site_, kt_args_); \
		__asm__ volatile(""); /* A tail call would take this function off the stack. */ \
	} \
})
/* clang-format on */

#ifdef __arm__
/* Cortex-M has no probes, and code that offers them still compiles. */
#undef KT_PROBE_
#define KT_PROBE_(number, role, name, ...) \
	((void)sizeof((const uint64_t[]){ KT_WORDS_(__VA_ARGS__) }))
#define kt_probe_init(...) ((void)(__VA_ARGS__), KT_ENODEV)
#define kt_probe_timer(regs) ((void)(regs))
#define kt_probe_forget_stack(bottom, size) ((void)(bottom), (void)(size))
#endif

KT_END_DECLS

#endif
