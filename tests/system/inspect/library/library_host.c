/* A program that has to outlive whatever befalls libktinspect. It prints what each attempt gave.
 *
 * usage: library_host CORE shrink SIZE
 *        library_host CORE starve STEP COMMAND...
 */
#include <errno.h>
#include <ktinspect.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define DENSE 64 /* the first allocations, which open the files, are all tried */

/* Counted from 1. If it is negative, all later ones fail too. */
static long allocations, failing;
static char **commands;

static int fails(void)
{
	return ++allocations == failing || (failing < 0 && allocations >= -failing) ? errno = ENOMEM
										    : 0;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return fails() ? NULL : __libc_realloc(old, size);
}

static int add_to_hash(void *hash, const char *line)
{
	for (; *line; line++)
		*(unsigned long *)hash = *(unsigned long *)hash * 31 + (unsigned char)*line;
	return 0;
}

static void attempt(const char *core, long failure)
{
	unsigned long hash = 0;

	allocations = 0;
	failing = failure;

	struct ktinspect *kt = ktinspect_new();
	int status = ktinspect_open(kt, core);

	for (size_t i = 0; !status && commands[i]; i++)
		status = ktinspect_rows(kt, commands[i], add_to_hash, &hash);
	printf("%ld %d %lx %.*s\n", failure, status, hash,
	       (int)strcspn(ktinspect_messages(kt), "\n"), ktinspect_messages(kt));
	ktinspect_free(kt);
	failing = 0;
}

static void starve(const char *core, long step)
{
	attempt(core, 0);
	for (long number = 1, count = allocations; number < count;
	     number += number < DENSE ? 1 : step) {
		attempt(core, number);
		attempt(core, -number);
	}
	attempt(core, 0);
}

static void on_own_fault(int number)
{
	_exit(number);
}

static int read_own_mapping(void *mapping, const char *line)
{
	return *(volatile char *)mapping + !line;
}

/* It ends in its own handler, for a fault of its own within a callback. */
static void shrink(const char *core, long size)
{
	struct ktinspect *kt = ktinspect_new();
	unsigned long hash = 0;

	signal(SIGBUS, on_own_fault);
	if (ktinspect_open(kt, core) || truncate(core, size))
		exit(1);
	printf("%d ", ktinspect_rows(kt, "trace", add_to_hash, &hash));
	fputs(ktinspect_messages(kt), stdout);
	ktinspect_rows(kt, "help", read_own_mapping,
		       mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fileno(tmpfile()), 0));
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (argc < 4)
		return 2;
	commands = argv + 4;
	(strcmp(argv[2], "shrink") ? starve : shrink)(argv[1], strtol(argv[3], NULL, 10));
	return 0;
}
