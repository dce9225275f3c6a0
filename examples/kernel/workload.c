#include "workload.h"

#include <kt/log.h>
#include <kt/monitor.h>
#include <kt/panic.h>
#include <kt/sysctl.h>
#include <kt/trace.h>

#include "memory.h"
#include "syscall.h"
#include "thread.h"

KT_LOG_SUBSYSTEM(bank);
KT_TRACE_GROUP(bank, 33, 1);

static const unsigned tellers = 3;
static int usual_amount = 10;
static unsigned hold_ms = 10;

KT_SYSCTL(sysctl_bank, .name = "bank");
KT_SYSCTL(sysctl_tellers, .parent = &sysctl_bank, .name = "tellers", KT_SYSCTL_VARIABLE(tellers),
	  .description = "threads that move money");
KT_SYSCTL(sysctl_amount, .parent = &sysctl_bank, .name = "amount", KT_SYSCTL_VARIABLE(usual_amount),
	  .flags = KT_SYSCTL_WRITABLE, .description = "what each transfer moves");
KT_SYSCTL(sysctl_hold, .parent = &sysctl_bank, .name = "hold_ms", KT_SYSCTL_VARIABLE(hold_ms),
	  .flags = KT_SYSCTL_WRITABLE | KT_SYSCTL_BOUNDED, .min = 1, .max = 1000,
	  .description = "how long a transfer holds the lock");

KT_SYSCTL(sysctl_log_level, .parent = &sysctl_bank, .name = "log_level",
	  KT_SYSCTL_VARIABLE(KT_LOG_LEVEL(bank)), .flags = KT_SYSCTL_WRITABLE,
	  .description = "the least severe level that it logs");

volatile unsigned long demo_counter;

/* Not inlined, so that a debugger can break on it. */
__attribute__((noinline)) void demo_tick(unsigned long n)
{
	demo_counter = n;
}

static void ticker(void)
{
	for (unsigned long n = 0;; n++) {
		demo_tick(n);
		if (n % 100 == 99)
			thread_sleep(1);
	}
}

struct bank {
	struct mutex lock;
	unsigned long transfers;
	struct account {
		const char *owner;
		long balance;
	} accounts[3];
} demo_bank = {
	.accounts = { { "alpha", 100 }, { "beta", 200 }, { "gamma", 300 } },
};

static void transfer(struct account *from, struct account *to, long amount)
{
	KT_TRACE_ENTRY(bank, "%ld from %s to %s", amount, from->owner, to->owner);
	mutex_lock(&demo_bank.lock);
	from->balance -= amount;
	thread_sleep(hold_ms); /* With the lock held, so that the other tellers block. */
	to->balance += amount;
	if (++demo_bank.transfers % 1000 == 5)
		KT_LOG(bank, KT_LOG_INFO, "transfer %lu moved %ld from %s to %s",
		       demo_bank.transfers, amount, from->owner, to->owner);
	mutex_unlock(&demo_bank.lock);
	KT_TRACE_EXIT(bank, "");
}

static void teller(void)
{
	for (unsigned turn = thread_self()->tid;; turn++) {
		transfer(&demo_bank.accounts[turn % 3], &demo_bank.accounts[(turn + 1) % 3],
			 usual_amount);
		thread_sleep(1);
	}
}

static void report_balances(struct kt_panic_part *part)
{
	static long balances[3];

	for (size_t i = 0; i < 3; i++)
		balances[i] = demo_bank.accounts[i].balance;
	part->data = balances;
	part->size = sizeof(balances);
}

/* Pages that a core should leave out. */
char *demo_secret, *demo_freed;

static char *marked_page(enum kt_page_kind kind)
{
	char *page = memory_alloc(PAGE_SIZE, 0);

	memory_mark(page, kind);
	return __builtin_memset(page, '0' + (int)kind, PAGE_SIZE);
}

static void show_balances(const char *args)
{
	(void)args;
	for (size_t i = 0; i < 3; i++)
		kt_monitor_print("%s has %ld\n", demo_bank.accounts[i].owner,
				 demo_bank.accounts[i].balance);
}

void workload_start(void)
{
	static struct kt_panic_part balances = { .name = "bank balances", .hook = report_balances };
	static struct kt_command command = { .name = "bank",
					     .summary = "show the balances",
					     .run = show_balances };

	kt_monitor_add(&command);
	demo_secret = marked_page(KT_PAGE_SECRET);
	demo_freed = marked_page(KT_PAGE_FREE);
	kt_panic_register(&balances);
	thread_start("ticker", ticker);
	for (unsigned i = 0; i < tellers; i++)
		thread_start("teller-#", teller);
	thread_start_user("init", user_init);
	thread_start_user("clock", user_clock);
	thread_start_user("primes", user_primes);
}

static void visitor(void)
{
	thread_sleep(1);
}

void workload_warm_up(void)
{
	thread_join(thread_start("visitor", visitor));
	thread_join(thread_start_user("user-visitor", user_visitor));
	thread_join(thread_start_user("crasher", user_crasher));
	while (!demo_counter || demo_bank.transfers < 5 || user_lines_logged < USER_FIRST_LINES)
		thread_sleep(10);
}
