/* Bare firmware for an MPS2, laid out as a real part's is: code in flash, a thread on the process
 * stack, and handlers on the main one. QEMU's command line names what it does. */
#include <kt/cortex-m.h>
#include <kt/gdb.h>
#include <kt/log.h>
#include <kt/panic.h>
#include <kt/selftest.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART(offset) REGISTER(UART_BASE + (offset))
#define NVIC_ENABLE(irq) (REGISTER(0xe000e100 + (irq) / 32 * 4) = 1U << (irq) % 32)
#define NVIC_PENDING REGISTER(0xe000e200)
#define NVIC_PRIORITIES REGISTER(0xe000e404) /* of 4 to 7 */
#define CCR REGISTER(0xe000ed14)
#define SHCSR REGISTER(0xe000ed24)
#define CPACR REGISTER(0xe000ed88)
#define MPU(offset) REGISTER(0xe000ed94 + (offset))

#define OUTER_IRQ 6
#define INNER_IRQ 7
#define NO_MEMORY 0x70000000
#define APART __attribute__((noinline, used))

extern char flash_start[], ram_start[], build_id_note[], process_stack[], main_stack[],
	main_stack_top[];
void reset(void), thread_main(void), torture(void), torture_irq(void),
	call_misaligned(void (*)(void));

static char command[32];
char panic_stack[KT_PANIC_MIN_STACK_SIZE];
volatile int zero, sink;
volatile float real = 1.5F;

static void ask_host(uintptr_t call, const void *args)
{
	register uintptr_t r0 __asm__("r0") = call;
	register const void *r1 __asm__("r1") = args;

	__asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static bool asked(const char *word)
{
	size_t len = 0;

	while (word[len] && word[len] == command[len])
		len++;
	return !word[len];
}

/* ---- The port */

#ifdef CODE_IS_WRITABLE
KT_PORT_FLAT_MEMORY({ (uintptr_t)flash_start, 128 << 10, false },
		    { (uintptr_t)ram_start, 104 << 10, false });
#else
KT_PORT_FLAT_MEMORY({ (uintptr_t)flash_start, 128 << 10, true },
		    { (uintptr_t)ram_start, 104 << 10, false });
#endif

int kt_port_gdb_getc(void)
{
	UART(12) = 2;
	return UART(4) & 2 ? (int)UART(0) : -1;
}

void kt_port_gdb_putc(uint8_t byte)
{
	for (UART(0) = byte; UART(4) & 1;)
		continue;
}

void kt_port_console_write(const char *text, size_t len)
{
	while (len--)
		ask_host(3, text++);
}

uint64_t kt_port_time_ns(void)
{
	static uint64_t calls;

	return ++calls * 1000000;
}

void kt_port_halt(enum kt_halt_reason reason)
{
	(void)reason;
	ask_host(0x18, (const void *)0x20026);
}

/* ---- Faults */

static APART void divide(void)
{
	sink = sink / zero;
}

static APART void undefined(void)
{
	__asm__ volatile("udf 1");
}

static APART void unaligned(void)
{
	__asm__ volatile("ldrex r0, [%0]" : : "r"(ram_start + 1) : "r0");
}

static APART void wild_read(void)
{
	sink = (int)REGISTER(NO_MEMORY + 8);
}

static APART void arm_call(void)
{
	((void (*)(void))((uintptr_t)divide - 1 + (uintptr_t)zero))();
	sink = 1;
}

static APART void no_fpu(void)
{
	CPACR = 0;
	__asm__ volatile("dsb; isb; vmov s0, r0");
}

static APART void breakpoint(void)
{
	__asm__ volatile("bkpt 1");
}

static APART void masked_svc(void)
{
	__asm__ volatile("cpsid i; svc 0; nop");
}

static APART void wild_stack(void)
{
	__asm__ volatile("mov sp, %0; push {r0}" : : "r"(NO_MEMORY + 256));
}

static APART void bad_return(void)
{
	__asm__ volatile("mvn lr, #10; bx lr");
}

static APART void give_up(void)
{
	kt_panic("gave up");
}

static APART void formats(void)
{
	const char *volatile format = "%d %u %lld %#x %04x %4zu %o %c%% %.*s %s %f %d";

	kt_panic(format, -5, 4000000000U, -9000000000LL, 31, 0xab, (size_t)7, 15, 'c', 3, "abcd",
		 NULL);
}

/* The guard is smaller than a page of the core. */
static APART void guarded(void)
{
	MPU(8) = (uintptr_t)process_stack + 64 + 16;
	MPU(12) = 4 << 1 | 1;
	MPU(0) = 5;
	__asm__ volatile("dsb; isb" ::: "memory");
	REGISTER(process_stack + 68) = 1;
}

#if __ARM_ARCH >= 8
/* One large step passes the limit, so there is still room for the exception's frame. */
static APART void large_frame(void)
{
	volatile char bytes[8192];

	sink = bytes[zero] = 1;
}

static APART void recurse(void) /* NOLINT(misc-no-recursion) */
{
	if (!zero)
		recurse();
	sink = 1;
}
#endif

static APART void stepped(void)
{
	kt_gdb_break();
	torture();
	kt_port_halt(KT_HALT_KILLED);
}

static APART void spun(void)
{
	sink = (int)kt_panic_fetch(NULL, 0);
}

static APART void spin(void)
{
	for (kt_port_console_write("spinning", 8); !zero;)
		continue;
	spun();
	sink = 1;
}

static APART void selftest(void)
{
#ifndef KT_SMALL
	kt_selftest();
#endif
	kt_port_halt(KT_HALT_KILLED);
}

static APART void act(void)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} acts[] = {
#define ACT(name) { #name, name }
		ACT(divide),
		ACT(undefined),
		ACT(unaligned),
		ACT(wild_read),
		ACT(arm_call),
		ACT(no_fpu),
		ACT(breakpoint),
		ACT(masked_svc),
		ACT(wild_stack),
		ACT(bad_return),
		ACT(give_up),
		ACT(formats),
		ACT(guarded),
		ACT(stepped),
		ACT(spin),
		ACT(selftest),
#if __ARM_ARCH >= 8
		ACT(large_frame),
		ACT(recurse),
#endif
	};

	for (size_t i = 0; i < sizeof(acts) / sizeof(*acts); i++)
		if (asked(acts[i].name))
			acts[i].run();
}

/* ---- The way there. With "nested" last in the command, it leads through two interrupts. The
 * thread's frame is extended and realigned, and the outer handler's is neither. */

static APART void raise(unsigned irq)
{
	NVIC_PENDING = 1U << irq;
	__asm__ volatile("dsb; isb" ::: "memory");
}

static APART void inner_handler(void)
{
	act();
	sink = 1;
}

static APART void outer_handler(void)
{
	raise(INNER_IRQ);
	sink = 1;
}

static APART void interrupted(void)
{
	real = real * 3;
	NVIC_PENDING = 1U << OUTER_IRQ;
	__asm__ volatile("dsb; isb" ::: "memory");
}

void thread_main(void)
{
	static uint64_t log[128];
	static char record[2048];
#ifndef KT_SMALL
	static char dump[2 * KT_DUMP_BLOCK];
#endif
	uintptr_t args[] = { (uintptr_t)command, sizeof(command) };

	ask_host(0x15, args);
	CPACR = 15 << 20;
	CCR |= 16;
	SHCSR = asked("divide") ? 0 : 7 << 16; /* With no handler of its own, a fault escalates. */
	NVIC_PRIORITIES = 0x4080c000;
	NVIC_ENABLE(5), NVIC_ENABLE(OUTER_IRQ), NVIC_ENABLE(INNER_IRQ), NVIC_ENABLE(UART_IRQ);
	UART(16) = 16;
	UART(8) = 11;
	(void)UART(0);
#if __ARM_ARCH >= 8
	__asm__ volatile("msr psplim, %0; msr msplim, %1" : : "r"(process_stack), "r"(main_stack));
#endif
	kt_log_init(log, sizeof(log));
	kt_log(KT_LOG_INFO, "about to do %s", command);
	kt_panic_init(&(struct kt_panic_config){ .build_id_note = build_id_note,
						 .record_buffer = record,
						 .record_size = sizeof(record),
#ifdef KT_SMALL
						 .stack = panic_stack,
						 .stack_size = sizeof(panic_stack),
#else
						 .dump_buffer = dump,
						 .dump_size = sizeof(dump),
#endif
						 .dump_flags = KT_DUMP_TO_CONSOLE });
	kt_panic_keep_log();
	if (asked("stepped-by-libkt") || asked("spin"))
#ifdef KT_SMALL
		kt_gdb_enable_minimal();
#else
		kt_gdb_enable(&(struct kt_gdb_config){ .line_is_reliable = true });
#endif
	if (args[1] > 6 && !__builtin_memcmp(command + args[1] - 6, "nested", 6))
		call_misaligned(interrupted);
	else
		act();
	kt_panic("nothing happened");
}

__attribute__((section(".vectors"), used)) static const struct {
	char *stack_top;
	void (*handlers[15 + 40])(void);
} vectors = { main_stack_top,
	      { reset, [2] = kt_exception_entry, kt_exception_entry, kt_exception_entry,
		kt_exception_entry, kt_exception_entry, [11] = kt_exception_entry,
		[15 + UART_IRQ] = kt_exception_entry, [15 + 5] = torture_irq,
		[15 + OUTER_IRQ] = outer_handler, [15 + INNER_IRQ] = inner_handler } };
