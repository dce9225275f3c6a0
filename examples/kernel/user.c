/* User programs. They are linked into the kernel's image, so one file has everyone's symbols, but
 * run unprivileged from pages of their own. They have no data but their stacks. */
#include "syscall.h"

#define LOG(text) user_syscall(SYS_LOG, (uintptr_t)(text), sizeof(text) - 1)

static void sleep_ms(unsigned ms)
{
	user_syscall(SYS_SLEEP, ms, 0);
}

static void try_to_set_a_sysctl(void)
{
	if (user_syscall(SYS_SYSCTL, (uintptr_t) "bank.hold_ms", (uintptr_t) "8"))
		LOG("may not set sysctls");
	else
		LOG("may set sysctls");
}

void user_init(void)
{
	LOG("hello from user mode");
	try_to_set_a_sysctl();
	for (;;)
		sleep_ms(60000);
}

void user_clock(void)
{
	try_to_set_a_sysctl();
	for (;;) {
		for (int i = 0; i < 500; i++) {
			user_set_float(0x4004000000000000); /* 2.5 */
			user_syscall(SYS_GETPID, 0, 0);
			sleep_ms(20);
		}
		LOG("ten seconds have passed");
	}
}

static bool is_prime(unsigned number)
{
	for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

void user_primes(void)
{
	for (bool first = true;; first = false) {
		unsigned count = 0;

		for (unsigned number = 2; number < 10000; number++)
			count += is_prime(number);
		if (first && count == 1229)
			LOG("there are 1229 primes below 10000");
		sleep_ms(30);
	}
}

void user_visitor(void)
{
	uint64_t buffer[512];

	if (user_syscall(SYS_TRACE, (uintptr_t) "ALL", 0) == KT_EPERM &&
	    user_syscall(SYS_STACKSHOT, (uintptr_t)buffer, sizeof(buffer)) == KT_EPERM)
		LOG("may neither trace nor take stackshots");
	user_syscall(SYS_EXIT, is_prime(1000003), 0);
}

static __attribute__((noinline)) void user_scribble(volatile int *volatile where)
{
	*where = 1;
}

void user_crasher(void)
{
	user_scribble((int *)user_syscall(SYS_GETPID, 0, 0));
}

/* In each round the last write is too large, and the last read has a bad buffer. */
void user_copier(void)
{
	static const unsigned sizes[] = { 1, 16, 16, 300, 5000 };
	char buffer[512];

	for (;;) {
		user_syscall(SYS_AWAIT_ROUND, 0, 0);
		for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
			user_syscall(SYS_WRITE, (uintptr_t) "hello, file", sizes[i]);
		user_syscall(SYS_READ, (uintptr_t)buffer, 16);
		user_syscall(SYS_READ, (uintptr_t)buffer, sizeof(buffer));
		user_syscall(SYS_READ, 0, 1);
	}
}
