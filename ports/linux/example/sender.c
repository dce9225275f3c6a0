/* usage: sender COUNT
 *
 * Passes numbered messages to the example module, from each CPU in turn, and then waits for a
 * signal.
 *
 *	cc sender.c $(pkg-config --cflags --libs kt) -o sender */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
#endif
#include <fcntl.h>
#include <kt/trace.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

KT_TRACE_GROUP(sender, 3, 3);

int main(int argc, char **argv)
{
	unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : 10;
	int device = open("/dev/kt_example", O_WRONLY);

	for (unsigned long number = 0; number < count; number++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(number / 16 % (unsigned long)sysconf(_SC_NPROCESSORS_ONLN), &cpus);
		if (number % 16 == 0)
			sched_setaffinity(0, sizeof(cpus), &cpus);
		KT_TRACE(sender, sent, "message %lu", number);
		if (device < 0 || dprintf(device, "%lu", number) < 0) {
			perror("/dev/kt_example");
			return EXIT_FAILURE;
		}
	}
	close(device);
	puts("sent");
	fflush(stdout);
	return pause();
}
