/* usage: traced SCENARIO [PLUGIN]
 *
 * A process with events. It plays the scenario, says "ready", and then obeys a letter at a time. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
#include <dlfcn.h>
#include <errno.h>
#include <kt/trace.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

KT_TRACE_GROUP(net, 2, 1);
KT_TRACE_GROUP(disk, 4, 1);
KT_TRACE_EVENT(net, rx, 5, 0);
KT_TRACE_EVENT(net, tx, 6, 1);
KT_TRACE_INSTANCE(side, "side", 32);
KT_TRACE_GROUP_IN(&side, aside, 5, 1);

struct {
	int balance;
	const char *owner;
} account = { 1, "a constant that no core holds" };

static const char *plugin;
static unsigned turn, alarms;

static void start_threads(unsigned count, void *(*run)(void *), bool wait)
{
	pthread_t threads[4];

	for (uintptr_t i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, run, (void *)i))
			abort();
	for (unsigned i = 0; wait && i < count; i++)
		pthread_join(threads[i], NULL);
}

static void *ping_pong(void *parity)
{
	prctl(PR_SET_NAME, parity ? "pong" : "ping");
	for (unsigned number = parity != NULL; number < 1000; number += 2) {
		while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != number)
			usleep(1);
		KT_TRACE(net, rx, "%u", number);
		__atomic_store_n(&turn, number + 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

static void *brief(void *unused)
{
	KT_TRACE(net, rx, "%u", turn++);
	return unused;
}

static void *doomed(void *unused)
{
	pthread_cancel(pthread_self());
	KT_TRACE(net, rx, "%s", "doomed");
	kt_trace_print_last(&kt_trace_default, 1);
	return unused;
}

/* Each word follows from the first, so that a mixture of two events shows. */
static void *flood(void *is_long)
{
	for (unsigned long n = 0;; n++) {
		if (is_long)
			KT_TRACE(net, tx, "%lu %lu %lu %lu %lu %lu", n, ~n, 3 * n, n, ~n, 3 * n);
		else
			KT_TRACE(net, rx, "%lu %lu %lu", n, ~n, 3 * n);
		__atomic_fetch_or(&turn, is_long ? 2 : 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void on_alarm(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
	KT_TRACE(net, tx, "%u %s", alarms, number == SIGALRM ? "in a handler" : "");
	/* On a slow machine, the next alarm could always be due already. */
	if (__atomic_add_fetch(&alarms, 1, __ATOMIC_RELAXED) == 200)
		signal(SIGALRM, SIG_IGN);
}

static void interrupted(void)
{
	kt_trace_set_entries(&kt_trace_default, 1 << 14);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	errno = EDOM;
	raise(SIGALRM);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, NULL);
	for (unsigned n = 0; !n || __atomic_load_n(&alarms, __ATOMIC_RELAXED) < 200; n++)
		KT_TRACE(net, rx, "%u", n);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	if (errno != EDOM)
		abort();
}

static void use_plugin(void)
{
	void *handle = dlopen(plugin, RTLD_NOW);

	if (!handle)
		abort();
	((void (*)(unsigned))dlsym(handle, "work"))(turn++);
	dlclose(handle);
}

static void *fall(void *nowhere)
{
	prctl(PR_SET_NAME, "faller");
	while (!__atomic_load_n(&turn, __ATOMIC_ACQUIRE))
		sched_yield();
	account.balance = 42;
	KT_TRACE(net, rx, "to %s", "fall");
	return (void *)strlen(nowhere);
}

#define ALLOW(name) \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

/* It may make only the calls that the manual lists for an event, and end. */
static void *confined(void *unused)
{
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				       ALLOW(gettid),
				       ALLOW(rt_sigprocmask),
				       ALLOW(mmap),
				       ALLOW(clock_gettime),
				       ALLOW(exit),
				       BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };

	while (!__atomic_load_n(&alarms, __ATOMIC_ACQUIRE))
		sched_yield();
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules }))
		abort();
	KT_TRACE(net, rx, "%u", turn++);
	KT_TRACE(aside, note, "%s", "confined");
	syscall(SYS_exit, 0);
	return unused;
}

static void confine_threads(void)
{
	for (pthread_t thread; turn < 50; alarms = 0) {
		char name[16];

		if (pthread_create(&thread, NULL, confined, NULL) ||
		    pthread_setname_np(thread, "confined") ||
		    pthread_getname_np(thread, name, sizeof(name)) || strcmp(name, "confined") != 0)
			abort();
		__atomic_store_n(&alarms, 1, __ATOMIC_RELEASE);
		pthread_join(thread, NULL);
	}
}

static void play(const char *scenario)
{
	if (!strcmp(scenario, "ping-pong")) {
		start_threads(2, ping_pong, true);
	} else if (!strcmp(scenario, "brief")) {
		while (turn < 300)
			start_threads(1, brief, true);
	} else if (!strcmp(scenario, "doomed")) {
		start_threads(1, doomed, true);
	} else if (!strcmp(scenario, "flood")) {
		start_threads(2, flood, false);
		while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != 3)
			sched_yield();
	} else if (!strcmp(scenario, "interrupted")) {
		interrupted();
	} else if (!strcmp(scenario, "fall")) {
		start_threads(1, fall, false);
		__atomic_store_n(&turn, 1, __ATOMIC_RELEASE);
		pause();
	} else if (!strcmp(scenario, "confined")) {
		confine_threads();
	} else if (!strcmp(scenario, "fork") || !strcmp(scenario, "clone")) {
		KT_TRACE(net, rx, "%s", "before");
		KT_TRACE(net, tx, "%u", 0);
		if (*scenario == 'f' ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
			KT_TRACE(net, rx, "%s", "parent");
			exit(wait(NULL) < 0);
		}
		KT_TRACE(net, tx, "%u", 1); /* which would take the quickest way */
		KT_TRACE(net, rx, "%s", "child");
	}
}

int main(int argc, char **argv)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	plugin = argv[argc - 1];
	play(argv[1]);
	for (int letter = 0; letter != EOF; letter = getchar()) {
		if (letter == 'e') {
			KT_TRACE(net, rx, "%u", turn);
			KT_TRACE(net, tx, "%u", turn);
			KT_TRACE(disk, write, "%u", turn);
			KT_TRACE(aside, note, "%u", turn);
			turn++;
		} else if (letter == 'l') {
			use_plugin();
		} else if (letter == 'p') {
			kt_trace_print_last(&kt_trace_default, 2);
		}
		printf("ready %d\n", (int)getpid());
		fflush(stdout);
	}
	return EXIT_SUCCESS;
}
