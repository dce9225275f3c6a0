#include "probes.h"

#include <kt/panic.h>
#include <kt/probe.h>
#include <kt/sysctl.h>

#include "memory.h"
#include "scenario.h"
#include "syscall.h"
#include "thread.h"

#define BAD_ADDRESS (-14)
#define TOO_LARGE (-27)
#define LARGEST_WRITE 1000

void probes_init(unsigned cpus)
{
	static const char *const names[] = {
		[SYS_LOG] = "log",       [SYS_SLEEP] = "sleep",
		[SYS_GETPID] = "getpid", [SYS_EXIT] = "exit",
		[SYS_SYSCTL] = "sysctl", [SYS_TRACE] = "trace",
		[SYS_READ] = "read",     [SYS_STACKSHOT] = "stackshot",
		[SYS_WRITE] = "write",   [SYS_AWAIT_ROUND] = "await_round",
	};

	if (kt_probe_init(
		    &(struct kt_probe_config){ .cpus = cpus,
					       .buffer = memory_alloc(KT_PROBE_SIZE(cpus), 0),
					       .size = KT_PROBE_SIZE(cpus),
					       .syscalls = names,
					       .syscall_count = sizeof(names) / sizeof(*names),
					       .thread_tag = "thread" }))
		kt_panic("libkt refused to offer probes");
}

/* ---- The workload. It is compiled with tail calls, and not static, so that no call is rewritten.
 */

struct block {
	size_t size;
};

struct block *demo_alloc(size_t size);
void demo_free(struct block *block);
long demo_store(const struct block *block, long depth);
long demo_flush(const struct block *block, long copies);
long demo_sum(char a, short b, int c, long d, long e, long f, long g, long h, int i);

static int rounds = -1, panics_after;
static volatile long sink;

/* It never runs out, since it only pretends: all that matters is who calls it. */
DEMO struct block *demo_alloc(size_t size)
{
	static struct block blocks[64];
	static unsigned next;
	struct block *block = &blocks[next++ % 64];

	block->size = size;
	return block;
}

DEMO void demo_free(struct block *block)
{
	block->size = 0;
}

/* It sleeps at the bottom of a recursion, and so may return on another CPU. */
DEMO long demo_store(const struct block *block, long depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		sink = demo_store(block, depth - 1);
	else
		thread_sleep(1);
	sink = depth;
	return (long)block->size;
}

/* It ends with a tail call, for which i386 needs as many arguments on the stack. */
DEMO long demo_flush(const struct block *block, long copies)
{
	return demo_store(block, copies - 1);
}

DEMO long demo_sum(char a, short b, int c, long d, long e, long f, long g, long h, int i)
{
	return a + b + c + d + e + f + g + h + i;
}

DEMO long sys_read(uintptr_t buffer, size_t size)
{
	if (memory_accessible(buffer, size, PAGE_USER | PAGE_WRITE) < size)
		return BAD_ADDRESS;
	__builtin_memset(memory_alias(buffer), 'r', size);
	return (long)size;
}

DEMO long sys_write(uintptr_t buffer, size_t size)
{
	struct block *block = demo_alloc(size);

	if (size > LARGEST_WRITE)
		return TOO_LARGE; /* This is the leak for macros/leaks.d to find. */

	long written = demo_flush(block, 3);

	KT_PROBE(write__done, buffer, written);
	demo_free(block);
	return written;
}

long sys_await_round(void)
{
	static volatile long four = 4;

	if (!rounds && panics_after)
		kt_panic("the rounds are over");
	do
		thread_sleep(20);
	while (!rounds);
	rounds -= rounds > 0;
	sink = demo_sum((char)(four - 3), (short)(2 - four), (int)-four, four, four + 1, four + 2,
			four + 3, four + 4, (int)(-5 - four));
	return 0;
}

void demo_files(void)
{
	static struct kt_sysctl nodes[] = {
		{ .name = "files" },
		{ .parent = nodes,
		  .name = "rounds",
		  KT_SYSCTL_VARIABLE(rounds),
		  .flags = KT_SYSCTL_WRITABLE,
		  .description = "how many more to do, or -1 for no end" },
		{ .parent = nodes,
		  .name = "panic",
		  KT_SYSCTL_VARIABLE(panics_after),
		  .flags = KT_SYSCTL_WRITABLE,
		  .description = "whether to panic after the last round" },
	};

	for (size_t i = 0; i < sizeof(nodes) / sizeof(*nodes); i++)
		if (kt_sysctl_register(&nodes[i]))
			kt_panic("a sysctl is ill-defined");
	thread_start_user("copier", user_copier);
}
