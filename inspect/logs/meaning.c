#include "inspect/logs/meaning.h"

#include <limits.h>
#include <string.h>

#include "inspect/base/match.h"

#define FRAMES_SEARCHED 12
#define GUARD_PAGE 4096
#define TRAP_FRAME 512 /* bytes, at most, that an exception pushes */

#define ASSERTION "assertion", KTI_PROVED, "failed an assertion"
#define BAD_LIST "list_corruption", KTI_PROVED, "found that a list's links disagree"
#define DOUBLE_FREE "double_free", KTI_PROVED, "freed memory that was free already"
#define FREED "use_after_free", KTI_PROVED, "used memory that had been freed"
#define HARDWARE "machine_check", KTI_PROVED, "reported an error that it could not correct"
#define LOCKUP "lockup", KTI_PROVED, "kept its CPU for too long"
#define NO_MEMORY "out_of_memory", KTI_PROVED, "could not be given memory"
#define NULL_SHADOW "null_pointer", KTI_LIKELY, "followed a NULL pointer, whose shadow KASAN read"
#define OVERFLOW "stack_overflow", KTI_PROVED, "ran out of stack"
#define NO_CANARY "stack_overflow", KTI_LIKELY, "found the end of its stack overwritten"
#define BAD_COUNT \
	"use_after_free", KTI_LIKELY, "found a reference count that was zero or had overflowed"
#define SYSRQ "requested", KTI_PROVED, "crashed the kernel by SysRq"
#define CHECKED "sanitizer", KTI_PROVED, "failed a check that the compiler added"
#define OVERRUN "out_of_bounds", KTI_PROVED, "went outside an object's bounds"

/* The first pattern that is found in a message counts. Stalls come first, since their messages have
 * the names of threads. */
/* clang-format off */
static const struct phrase {
	const char *pattern, *kind;
	enum kti_certainty certainty;
	const char *deed;
} phrases[] = {
	{ "BUG: soft lockup", LOCKUP }, { "softlockup: hung", LOCKUP }, { "hard LOCKUP", LOCKUP },
	{ "self-detected stall", LOCKUP },
	{ "detected stalls", "lockup", KTI_LIKELY, "held up RCU" },
	{ "Hard LOCKUP", "lockup", KTI_LIKELY, "saw that a CPU took no interrupts" },
	{ "RCU Stall", "lockup", KTI_LIKELY, "saw that RCU was being held up" },
	{ "spin lock held too long", "lockup", KTI_PROVED, "waited too long for a spinlock" },
	{ "INFO: task %s for more than", "blocked", KTI_PROVED, "was blocked for too long" },
	{ "hung_task: blocked", "blocked", KTI_PROVED, "found a task that was blocked for too long" },
	{ "possible %s locking", "deadlock", KTI_LIKELY, "took locks in an order that can deadlock" },

	{ "sysrq triggered crash", SYSRQ },
	{ "kdb_sysctl_panic", "requested", KTI_PROVED, "asked for the crash, by a sysctl" },
	{ "NMI: Not continuing", "requested", KTI_LIKELY, "was stopped by an NMI, which is how a hung machine is made to dump" },
	{ "An NMI occurred", "requested", KTI_LIKELY, "was stopped by an NMI from the management processor" },

	{ "Machine Check", HARDWARE }, { "Machine check", HARDWARE }, { "machine check", HARDWARE },
	{ "Fatal hardware error", HARDWARE }, { "broadcast exception handler", HARDWARE },
	{ "Asynchronous SError", "machine_check", KTI_LIKELY, "reported an error, which a bad access to a device can cause" },

	{ "stack overflow, or a bad", "stack_overflow", KTI_LIKELY, "overflowed its stack, or had a bad stack pointer" },
	{ "corrupted stack end", NO_CANARY }, { "stack overflow in task", NO_CANARY }, { "stack overflow", OVERFLOW },
	{ "stack-protector:", "out_of_bounds", KTI_LIKELY, "found that its own frame had been overwritten" },

	{ "lib/list_debug.c", BAD_LIST }, { "Bad link elm", BAD_LIST },
	{ "lib/refcount.c", BAD_COUNT }, { "refcount_t", BAD_COUNT },
	{ "use-after-free", FREED }, { "Poison overwritten", "use_after_free", KTI_LIKELY, "found that a free object had been written to" },
	{ "KASAN: double-free or", "double_free", KTI_LIKELY, "freed what was not allocated" },
	{ "double-free", DOUBLE_FREE }, { "Object already free", DOUBLE_FREE },
	{ "kernel BUG at mm/slub.c", "double_free", KTI_LIKELY, "failed a check of the slab allocator's" },
	{ "shift-out-of-bounds", CHECKED },
	{ "array-index-out-of-bounds", "out_of_bounds", KTI_LIKELY, "used an index beyond an array's declared size" },
	{ "out-of-bounds", OVERRUN }, { "buffer-overflow", OVERRUN },
	{ "Redzone overwritten", "out_of_bounds", KTI_LIKELY, "found that the bytes beside an object had been written to" },
	{ "kernel BUG at mm/usercopy.c", "out_of_bounds", KTI_LIKELY, "was refused a copy to or from user memory" },

	{ "null-ptr-deref", "null_pointer", KTI_LIKELY, "used an address at or near NULL" },
	{ "address 0xdffffc00000000", NULL_SHADOW }, { "address dfff8000000000", NULL_SHADOW },
	{ "sanitizer: ", CHECKED }, { "UBSAN: ", CHECKED }, { "KASAN: ", CHECKED }, { "KMSAN: ", CHECKED }, { "KCSAN: ", CHECKED },

	{ "Out of memory", NO_MEMORY }, { "out of memory", NO_MEMORY }, { "deadlocked on memory", NO_MEMORY },
	{ "invoked oom-killer", "out_of_memory", KTI_LIKELY, "called the OOM killer" },

	{ "kernel BUG at", ASSERTION }, { "Kernel BUG at", ASSERTION }, { "Xen BUG at", ASSERTION }, { "Oops - BUG", ASSERTION },
	{ "rust_kernel: panicked", ASSERTION }, { "LBUG", ASSERTION }, { "VERIFY%s failed", ASSERTION },
	{ "ASSERTION", ASSERTION }, { "Assertion", ASSERTION }, { "assertion %sfailed", ASSERTION }, { "assert failed", ASSERTION },
	{ "WARNING: CPU:", "assertion", KTI_PROVED, "failed a WARN()" }, { "WARNING: at", "assertion", KTI_PROVED, "failed a WARN()" },
	{ "WARNING: %s:%d at", "assertion", KTI_PROVED, "failed a WARN()" },

	{ "Attempted to kill init", "init_exited", KTI_PROVED, "exited, and the kernel cannot run without it" },
	{ "init died", "init_exited", KTI_PROVED, "exited, and the kernel cannot run without it" },
	{ "watchdog got triggered", "lockup", KTI_LIKELY, "saw that something had stopped making progress" },
	{ "watchdog%s:", "blocked", KTI_LIKELY, "saw that something had stopped making progress" },
};

/* The address of a bad access follows each of these. */
static const char *const addressed[] = {
	"dereference, address: %x", "dereference at virtual address %x", "dereference at %x", "dereference on %n at %x",
	"page fault for address: %x", "paging request at virtual address %x", "paging request at %x",
	"data access on %n at %x", "paging request for data at address %x", "for non-canonical address %x",
	"Unable to handle kernel %s at virtual address %x", "page fault: %s address %x",
	"memory protection fault: %s to address %x", "bus fault: %s to address %x", "without the Thumb bit to address %x",
	"Faulting linear address: %x", "(#pf Page fault) rp=%s addr=%x",
};

static const char *const page_faults[] = {
	 "page fault", "Unable to handle", "unable to handle",
	"Kernel data abort", "Kernel instruction fetch abort", "LoadProhibited", "StoreProhibited",
	"memory protection fault: ", "bus fault: ",
};
/* clang-format on */

static bool is_in(const struct kti_stack *stack, const char *functions)
{
	for (size_t i = 0; i < KTI_MIN(stack->frames.count, FRAMES_SEARCHED); i++)
		if (kti_name_in(stack->frames.items[i].function,
				(const char *[]){ functions, NULL }))
			return true;
	return false;
}

static struct kti_meaning meaning_of(const struct phrase *phrase)
{
	return (struct kti_meaning){ .kind = phrase->kind,
				     .certainty = phrase->certainty,
				     .deed = phrase->deed };
}

/* Some kernels give the address only among the registers. */
static void find_fault_register(const struct kti_panic *panic, struct kti_meaning *meaning)
{
	static const char *const names[] = { "CR2",      "cr2",   "far",   "EXCVADDR",
					     "excvaddr", "MTVAL", "mtval", NULL };

	KTI_EACH(reg, &panic->registers) {
		if (kti_name_in(reg->name, names)) {
			meaning->has_address = true;
			meaning->address = reg->value;
		}
	}
}

static bool is_at_end_of_stack(const struct kti_panic *panic, uint64_t sp)
{
	for (size_t i = 0; i < KTI_COUNT(panic->stack_bases); i++)
		if (panic->stack_bases[i] &&
		    panic->stack_bases[i] + TRAP_FRAME - sp < GUARD_PAGE + TRAP_FRAME)
			return true;
	return false;
}

/* Linux says the same of a stack pointer that is merely corrupt. x86 also says it of any access to
 * the guard page below or above any stack, and hashes the addresses in its words. */
static struct kti_meaning meaning_of_bad_stack(const struct kti_panic *panic, const char *message)
{
	struct kti_meaning fault = { 0 };

	find_fault_register(panic, &fault);
	KTI_EACH(reg, &panic->registers) {
		if (!strcmp(reg->name, "sp") && is_at_end_of_stack(panic, reg->value))
			return meaning_of(&(struct phrase){ NULL, OVERFLOW });
		if (strcmp(reg->name, "rsp") != 0 || !fault.has_address ||
		    !strstr(message, "stack guard page"))
			continue;
		if (fault.address / GUARD_PAGE > reg->value / GUARD_PAGE)
			return meaning_of(&(struct phrase){ NULL, "out_of_bounds", KTI_LIKELY,
							    "went past the top of its stack" });
		if (reg->value - fault.address + GUARD_PAGE < GUARD_PAGE + TRAP_FRAME)
			return meaning_of(&(struct phrase){ NULL, OVERFLOW });
	}
	return meaning_of(
		&(struct phrase){ NULL, "stack_overflow", KTI_LIKELY, "ran out of stack" });
}

static bool find_access(const struct kti_panic *panic, const char *message,
			struct kti_meaning *meaning)
{
	const struct kti_frame *first =
		panic->stack.frames.count ? panic->stack.frames.items : NULL;
	struct kti_match match;

	*meaning = meaning_of(
		&(struct phrase){ NULL, "bad_access", KTI_LIKELY,
				  "made a bad access, to an address that is not known" });
	for (size_t i = 0; i < KTI_COUNT(addressed); i++) {
		if (kti_match_within(message, addressed[i], &match)) {
			meaning->has_address = true;
			meaning->address = match.number[0];
			return true;
		}
	}
	for (size_t i = 0; i < KTI_COUNT(page_faults); i++) {
		if (strstr(message, page_faults[i])) {
			find_fault_register(panic, meaning);
			return true;
		}
	}
	/* s390 can fetch from address 0, and finds no instruction there. */
	if (strstr(message, "illegal operation") && first && first->has_pc &&
	    first->pc < GUARD_PAGE) {
		meaning->has_address = true;
		meaning->address = first->pc;
		return true;
	}
	return strstr(message, "general protection fault") || strstr(message, "stack segment");
}

struct kti_meaning kti_panic_meaning(const struct kti_panic *panic)
{
	const char *message = panic->message ? panic->message : "";
	struct kti_meaning access = { 0 };
	struct kti_match match;

	/* Before Linux 5.0, SysRq crashed the kernel by writing to address 0. */
	if (is_in(&panic->stack, "sysrq_handle_crash*"))
		return meaning_of(&(struct phrase){ NULL, SYSRQ });
	if (panic->stack.overflowed)
		return meaning_of_bad_stack(panic, message);
	if (kti_match_within(message, "hard LOCKUP on cpu %d", &match) ||
	    kti_match_within(message, "hard LOCKUP on other CPUs %d", &match))
		return (struct kti_meaning){ LOCKUP, .has_cpu = true,
					     .cpu = (int)KTI_MIN(match.number[0], INT_MAX) };
	for (const struct phrase *at = phrases; at < phrases + KTI_COUNT(phrases); at++)
		if (kti_match_within(message, at->pattern, &match))
			return meaning_of(at);
	if (find_access(panic, message, &access))
		return access;
	if (panic->kind == KTI_PANIC)
		return meaning_of(&(struct phrase){ NULL, "panic", KTI_PROVED, "panicked" });
	if (panic->kind == KTI_OOPS)
		return meaning_of(
			&(struct phrase){ NULL, "oops", KTI_PROVED, "took a fatal trap" });
	return meaning_of(&(struct phrase){ NULL, "warning", KTI_LIKELY, "made a report" });
}

enum kti_poison kti_poison_near(uint64_t address)
{
	/* A report's address may have lost its top byte, and an offset changes the lowest two. */
	uint64_t middle = address << 8 >> 24;

	/* Linux's POISON_FREE, in either word size, and the BSDs' 0xdeadc0de. */
	if (middle == 0x6b6b6b6b6b || middle == 0x6b6b || middle == 0xadc0dedead)
		return KTI_FREED_POISON;
	/* LIST_POISON1 and 2, or the start of a structure that has one of them for a member. */
	return middle == 0xad00000000 || middle == 0xacffffffff ? KTI_LIST_POISON : KTI_NO_POISON;
}

bool kti_line_explains(const char *text, const char *kind)
{
	static const char *const patterns[][2] = {
		{ "list_corruption", "list_del corruption" },
		{ "list_corruption", "list_add %n" },
		{ "use_after_free", "refcount_t:" },
		{ "out_of_bounds", "usercopy:" },
		{ "assertion", "%sdetected buffer overflow" },
		{ "assertion", "%sssertion failed" },
		{ "machine_check", "%s[Hardware Error]: CPU %d" },
		{ "machine_check", "%s[Hardware Error]: Machine check:" },
		{ "requested", "Uhhuh. NMI" },
		{ "out_of_memory", "%sinvoked oom-killer" },
	};

	for (size_t i = 0; i < KTI_COUNT(patterns); i++)
		if (!strcmp(kind, patterns[i][0]) &&
		    kti_match(text, patterns[i][1], &(struct kti_match){ 0 }))
			return true;
	return false;
}

bool kti_line_is_dump(const char *text)
{
	/* clang-format off */
	static const char *const patterns[] = {
		"---", "<%n>", "</%n>", "Call Trace:", "Call trace:", "Code: ", "Modules linked in:", "Hardware name:", "CPU: %d ",
		"Tainted: ", "Workqueue: ", "task:", "Kernel Offset:", "Memory Limit:", "CPU features:", "PHYS_OFFSET:", "SMP: stopping",
		"\"echo 0 >", "#PF: ", "PGD %x", "%n: %x:%x", "%n: %x %n: %x", "%n : %x %n : %x", "%n: %x(%x)", "RIP: ", "CR2: ", "PKRU: ",
		"pstate: ", "pc : ", "lr : ", "sp : ", "Mem abort info:", "Data abort info:", "%n pgtable: ", "[%x]", "[ %d]", "[ pid ]",
		"Mem-Info:", "Node %d ", "active_anon:", "lowmem_reserve", "%d pages ", "%d total pagecache", "Free swap", "Total swap",
		"Tasks state", "Krnl ", "Last Breaking",
		NULL,
	};
	/* clang-format on */

	return *text == ' ' || kti_match_any(text, patterns, &(struct kti_match){ 0 });
}
