/* Linked before a libkt of the small profile, this lets the example kernel do without the rest. */
#include <kt/gdb.h>
#include <kt/panic.h>
#include <kt/port.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_kt_panic_init(const struct kt_panic_config *config);
int __wrap_kt_panic_init(const struct kt_panic_config *config);
int absent(void), refused(void);

/* A test reads how much of it has been used. */
char small_stack[KT_PANIC_MIN_STACK_SIZE];

int __wrap_kt_panic_init(const struct kt_panic_config *config)
{
	struct kt_panic_config with_stack = *config;

	with_stack.stack = small_stack;
	with_stack.stack_size = sizeof(small_stack);
	kt_panic_keep_log();
	return __real_kt_panic_init(&with_stack);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void kt_gdb_enable(const struct kt_gdb_config *config)
{
	(void)config;
	kt_gdb_enable_minimal();
}

/* The example's start waits for a user to be refused a stackshot. */
int refused(void)
{
	return KT_EPERM;
}

int absent(void)
{
	return 0;
}
