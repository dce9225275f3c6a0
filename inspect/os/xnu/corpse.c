/* Corpses, backtraces and exit reasons: why a process died. */
#include "inspect/os/xnu/xnu.h"

#define NONE UINT64_MAX
#define EXC_CRASH 10
#define SIGNAL_NAMESPACE 2
#define BACKTRACE_CUT 1

#define NAME_OF(names, number, arena) name_of(names, KTI_COUNT(names), number, arena)

/* clang-format off */
static const char *const exceptions[] = {
	NULL, "EXC_BAD_ACCESS", "EXC_BAD_INSTRUCTION", "EXC_ARITHMETIC", "EXC_EMULATION",
	"EXC_SOFTWARE", "EXC_BREAKPOINT", "EXC_SYSCALL", "EXC_MACH_SYSCALL", "EXC_RPC_ALERT",
	"EXC_CRASH", "EXC_RESOURCE", "EXC_GUARD", "EXC_CORPSE_NOTIFY",
};

static const char *const signals[] = {
	NULL, "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGEMT", "SIGFPE",
	"SIGKILL", "SIGBUS", "SIGSEGV", "SIGSYS", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGURG",
	"SIGSTOP", "SIGTSTP", "SIGCONT", "SIGCHLD", "SIGTTIN", "SIGTTOU", "SIGIO", "SIGXCPU",
	"SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGINFO", "SIGUSR1", "SIGUSR2",
};

static const char *const namespaces[] = {
	NULL, "JETSAM", "SIGNAL", "CODESIGNING", "HANGTRACER", "TEST", "DYLD", "LIBXPC", "OBJC",
	"EXEC", "SPRINGBOARD", "TCC", "REPORTCRASH", "COREANIMATION", "AGGREGATED", "RUNNINGBOARD",
	"SKYWALK", "SETTINGS", "LIBSYSTEM", "FOUNDATION", "WATCHDOG", "METAL", "WATCHKIT", "GUARD",
	"ANALYTICS", "SANDBOX", "SECURITY", "ENDPOINTSECURITY", "PAC_EXCEPTION", "BLUETOOTH_CHIP",
	"PORT_SPACE", "WEBKIT", "BACKLIGHTSERVICES", "MEDIA", "ROSETTA", "LIBIGNITION", "BOOTMOUNT",
	NULL, "REALITYKIT", "AUDIO", "WAKEBOARD", "CORERC", "SELF_RESTRICT", "ARKIT",
};
/* clang-format on */

static const char *name_of(const char *const *names, size_t count, uint64_t number,
			   struct kti_arena *arena)
{
	return number < count && names[number] ? names[number]
					       : kti_arena_format(arena, "%" PRIu64, number);
}

static const char *join(const char *first, const char *between, const char *second,
			struct kti_arena *arena)
{
	return first && second ? kti_arena_format(arena, "%s%s%s", first, between, second)
	       : first         ? first
			       : second;
}

/* For EXC_CRASH, the first code packs the signal, the exception behind it, and that one's code. */
static const char *exception_in(const struct kti_kcdata *root, struct kti_arena *arena)
{
	struct kti_kcdata_value codes = kti_kcdata_get(root, "mach_exception_data_t");
	uint64_t code = kti_kcdata_number(codes, "code_0", 0), signal = code >> 24;
	uint64_t type = kti_kcdata_number(kti_kcdata_get(root, "exception_type"), "value", NONE);
	bool is_packed =
		(type == NONE || type == EXC_CRASH) && signal && signal < KTI_COUNT(signals);

	if (kti_kcdata_bytes(codes, "code_1").bad)
		return type == NONE ? NULL : NAME_OF(exceptions, type, arena);
	if (is_packed) {
		type = code >> 20 & 15 ? code >> 20 & 15 : EXC_CRASH;
		code &= 0xfffff;
	}
	return kti_arena_format(arena, "%s%s, codes 0x%" PRIx64 " 0x%" PRIx64,
				type == NONE ? "exception" : NAME_OF(exceptions, type, arena),
				is_packed ? kti_arena_format(arena, " (%s)", signals[signal]) : "",
				code, kti_kcdata_number(codes, "code_1", 0));
}

/* The process that an exit reason names is the one that sent the signal, not the one that died. */
static const char *description_in(const struct kti_kcdata *reason, struct kti_arena *arena)
{
	const char *sender = kti_kcdata_text(kti_kcdata_get(reason, "proc_name"), "value", arena);
	uint64_t pid = kti_kcdata_number(kti_kcdata_get(reason, "pid"), "value", NONE);

	return join(kti_kcdata_text(kti_kcdata_get(reason, "exit_reason_user_description"), "value",
				    arena),
		    "; ",
		    pid > INT32_MAX ? NULL
				    : kti_arena_format(arena, "sent by %s, pid %" PRIu64,
						       sender ? sender : "a process", pid),
		    arena);
}

static const char *reason_in(const struct kti_kcdata *root, struct kti_arena *arena)
{
	struct kti_kcdata_value about = kti_kcdata_get(root, "exit_reason_basic_info");
	uint64_t space = kti_kcdata_number(about, "ers_namespace", NONE),
		 code = kti_kcdata_number(about, "ers_code", NONE);
	const char *text = description_in(root->type->number == KTI_KCDATA_REASON
						  ? root
						  : kti_kcdata_find(root, "kcdata_reason"),
					  arena);

	if (kti_kcdata_bytes(about, "ers_code").bad)
		return text;
	return join(kti_arena_format(arena, "exit reason %s %s", NAME_OF(namespaces, space, arena),
				     space == SIGNAL_NAMESPACE
					     ? NAME_OF(signals, code, arena)
					     : kti_arena_format(arena, "0x%" PRIx64, code)),
		    ": ", text, arena);
}

static void read_stack(struct kti_xnu *xnu, const struct kti_kcdata *root, struct kti_arena *arena,
		       struct kti_stack *stack)
{
	struct kti_xnu_space space = { kti_xnu_images_in(root, arena),
				       kti_xnu_cache_in(root, arena) };

	kti_xnu_add_frames(xnu, &space, kti_xnu_pcs_in(root, "user_stack_frames", arena), true,
			   arena, stack);
	if (!stack->frames.count)
		stack->note = "the file has no backtrace";
	else if (kti_kcdata_number(kti_kcdata_get(root, "btinfo_flags"), "value", 0) &
		 BACKTRACE_CUT)
		stack->note = "stops early: the kernel could not record all of it";
}

struct kti_corpse kti_xnu_corpse(struct kti_xnu *xnu, const struct kti_xnu_corpse *stored,
				 struct kti_arena *arena)
{
	const struct kti_kcdata *root = stored->root;
	struct kti_corpse corpse = { .bytes = stored->bytes,
				     .time_ns = KTI_UNKNOWN,
				     .cpu = KTI_UNKNOWN };

	if (xnu->is_libkt) {
		kti_libkt_corpse(&xnu->target.program, stored->bytes, arena, &corpse);
		return corpse;
	}
	corpse.reason = join(exception_in(root, arena), "; ", reason_in(root, arena), arena);
	corpse.tid =
		(int64_t)kti_kcdata_number(kti_kcdata_get(root, "crashed_threadid"), "value", NONE);
	corpse.name = kti_kcdata_text(kti_kcdata_get(root, "pth_name"), "value", arena);
	corpse.task = kti_kcdata_text(kti_kcdata_get(root, "p_comm"), "value", arena);
	corpse.pid = (int64_t)kti_kcdata_number(kti_kcdata_get(root, "pid"), "value", NONE);
	if (root->type->number == KTI_KCDATA_REASON)
		corpse.pid = KTI_UNKNOWN;
	corpse.name = corpse.name ? corpse.name : corpse.task;
	read_stack(xnu, root, arena, &corpse.stack);
	return corpse;
}

void kti_xnu_corpses(struct kti_query *q, struct kti_shots *shots)
{
	struct kti_xnu *xnu = kti_xnu_of(kti_target_of(q));

	KTI_EACH(stored, &xnu->corpses)
		*KTI_PUSH(q->arena, &shots->corpses) = kti_xnu_corpse(xnu, stored, q->arena);
	if (!shots->corpses.count)
		kti_raise(q, KTI_ENOTFOUND, "a %s has no corpses", xnu->target.format);
	kti_check(q, kti_xnu_damage(&xnu->target));
}

void kti_xnu_panics(struct kti_query *q, kti_panics *panics)
{
	struct kti_xnu *xnu = kti_xnu_of(kti_target_of(q));

	KTI_EACH(stored, &xnu->corpses) {
		struct kti_corpse corpse = kti_xnu_corpse(xnu, stored, q->arena);

		*KTI_PUSH(q->arena, panics) = kti_corpse_as_panic(&corpse);
	}
	kti_check(q, kti_xnu_damage(kti_target_of(q)));
}
