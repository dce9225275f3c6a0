#include "workload.h"

#include <kt/log.h>

#include "syscall.h"
#include "thread.h"

#define TELLERS 3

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
	mutex_lock(&demo_bank.lock);
	from->balance -= amount;
	thread_sleep(10); /* With the lock held, so that the other tellers block. */
	to->balance += amount;
	if (++demo_bank.transfers % 1000 == 5)
		kt_log(KT_LOG_INFO, "bank: transfer %lu moved %ld from %s to %s",
		       demo_bank.transfers, amount, from->owner, to->owner);
	mutex_unlock(&demo_bank.lock);
}

static void teller(void)
{
	for (unsigned turn = thread_self()->tid;; turn++) {
		transfer(&demo_bank.accounts[turn % 3], &demo_bank.accounts[(turn + 1) % 3], 10);
		thread_sleep(1);
	}
}

void workload_start(void)
{
	thread_start("ticker", ticker);
	for (int i = 0; i < TELLERS; i++)
		thread_start("teller-#", teller);
	thread_start_user("init", user_init);
	thread_start_user("clock", user_clock);
	thread_start_user("primes", user_primes);
}
