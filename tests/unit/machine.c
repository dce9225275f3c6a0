#include "tests/unit/machine.h"

#include <kt/account.h>
#include <kt/log.h>
#include <kt/trap.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stub/stop/stop.h"
#include "tests/unit/test.h"

#define FIRST_PC 0x4000

struct machine machine;

static struct wreck *wreck;
static bool crashing;
static _Thread_local unsigned this_cpu;
static atomic_bool interrupted[KT_MAX_CPUS];
static void (*_Atomic jobs[KT_MAX_CPUS])(void);

/* ---- In place of stub/arch/x86_64/cpu.c, which is privileged and would confuse the sanitizers */

void kt_arch_relax(void)
{
	if (!machine.has_no_clock && !machine.clock_stops_at)
		sched_yield();
}

void kt_arch_sync_code(void)
{
	if (machine.on_sync_code)
		machine.on_sync_code();
}

uintptr_t kt_arch_mask_interrupts(void)
{
	return 0;
}

void kt_arch_restore_interrupts(uintptr_t saved)
{
	(void)saved;
}

void kt_arch_capture(struct kt_regs *regs)
{
	regs->rip = FIRST_PC + this_cpu;
}

bool kt_arch_call(void (*run)(void *), void *arg, void *stack_top, uintptr_t *mark)
{
	jmp_buf back;

	(void)stack_top;
	*mark = (uintptr_t)back;
	if (setjmp(back))
		return false;
	run(arg);
	return true;
}

void kt_arch_abandon(uintptr_t mark)
{
	longjmp(*(jmp_buf *)mark, 1);
}

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	(void)regs;
	kt_arch_abandon(mark);
}

/* ---- The port */

static void may_fault(void)
{
	if (crashing && kt_stop_try_mark() && ++wreck->calls == machine.faulting_call)
		kt_trap(KT_TRAP_FAULT, &(struct kt_regs){ 0 });
}

size_t kt_port_read(void *dst, uint64_t src, size_t len)
{
	size_t done = 0;

	if (src - (uintptr_t)machine.stack < machine.stack_size) {
		len = KTI_MIN(len, (uintptr_t)machine.stack + machine.stack_size - src);
		memcpy(dst, (const void *)src, len);
		return len;
	}
	for (uint64_t page;
	     done < len && (page = (src + done - MACHINE_RAM_AT) / MACHINE_PAGE) < machine.pages &&
	     page % 2 == 0;
	     done++)
		((uint8_t *)dst)[done] = (uint8_t)page;
	return done;
}

void kt_port_console_write(const char *text, size_t len)
{
	if (machine.on_console) {
		machine.on_console(text, len);
		return;
	}
	may_fault();
	len = KTI_MIN(len, sizeof(wreck->console) - 1 - wreck->console_len);
	memcpy(wreck->console + wreck->console_len, text, len);
	wreck->console_len += len;
}

/* A healthy CPU has all the time it needs, however busy the host: only a deaf one makes it pass. */
uint64_t kt_port_time_ns(void)
{
	static _Atomic uint64_t now = 1000;
	bool all_heard = true;

	may_fault();
	if (machine.on_clock)
		machine.on_clock();
	if (machine.clock)
		return machine.clock();
	if (machine.has_no_clock)
		return UINT64_MAX;
	if (machine.clock_stops_at && now >= machine.clock_stops_at)
		return now;
	for (unsigned cpu = 1; cpu < machine.cpus; cpu++)
		all_heard &= cpu == machine.deaf_cpu || !interrupted[cpu];
	return atomic_fetch_add(&now, machine.deaf_cpu && all_heard ? 100000 : 1);
}

uint64_t kt_port_ticks_per_second(void)
{
	return machine.ticks ? MACHINE_TICKS_PER_SECOND : 1000000000;
}

void kt_port_pin(struct kt_pin *pin)
{
	*pin = (struct kt_pin){ .cpu = this_cpu,
				.tid = machine.tid,
				.pid = machine.pid,
				.ticks = machine.ticks ? machine.ticks() : kt_port_time_ns() };
}

void kt_port_unpin(const struct kt_pin *pin)
{
	(void)pin;
}

bool kt_port_user_regs(uintptr_t thread, struct kt_regs *regs)
{
	(void)thread;
	if (machine.user_regs)
		*regs = *machine.user_regs;
	return machine.user_regs;
}

size_t kt_port_user_read(uintptr_t thread, void *dst, uint64_t src, size_t len)
{
	(void)thread;
	return machine.users_read_nothing ? 0 : kt_port_read(dst, src, len);
}

bool kt_port_can_break(uint64_t address)
{
	(void)address;
	return !machine.nowhere_to_stop;
}

unsigned kt_port_cpu(void)
{
	return this_cpu;
}

bool kt_port_cpu_online(unsigned cpu)
{
	may_fault();
	return cpu < machine.cpus;
}

void kt_port_cpu_interrupt(unsigned cpu)
{
	if (machine.lost_interrupts)
		machine.lost_interrupts--;
	else
		interrupted[cpu] = true;
}

uintptr_t kt_port_thread_self(void)
{
	struct machine_thread *thread = machine.threads;

	for (unsigned cpu = 0; thread && cpu < this_cpu; cpu++)
		thread = thread->next;
	return (uintptr_t)thread;
}

uintptr_t kt_port_thread_next(uintptr_t thread)
{
	may_fault();
	return (uintptr_t)(thread ? ((struct machine_thread *)thread)->next : machine.threads);
}

void kt_port_thread_describe(uintptr_t thread, struct kt_thread *description)
{
	may_fault();
	description->tid = ((struct machine_thread *)thread)->tid;
	description->pid = ((struct machine_thread *)thread)->pid;
	description->waits_for = ((struct machine_thread *)thread)->waits_for;
	description->account = ((struct machine_thread *)thread)->account;
	snprintf(description->name, sizeof(description->name), "thread-%u", description->tid);
	description->state = KT_THREAD_SLEEPING;
	description->regs.rip = FIRST_PC + description->tid;
	description->known_regs = KT_REGS_SWITCHED;
}

bool kt_port_dump_region(unsigned index, struct kt_region *region)
{
	may_fault();
	*region = (struct kt_region){ MACHINE_RAM_AT, machine.pages * MACHINE_PAGE };
	if (index)
		*region = (struct kt_region){ (uintptr_t)machine.stack, machine.stack_size };
	return index <= machine.dumps_stack;
}

int kt_port_dump_write(uint64_t offset, const void *data, size_t len)
{
	may_fault();
	if (offset % KT_DUMP_BLOCK || len % KT_DUMP_BLOCK)
		abort();
	if (machine.dump_write)
		return machine.dump_write(offset, data, len);
	if (++wreck->writes == machine.failing_write ||
	    (machine.failing_write && !machine.fails_once && wreck->writes > machine.failing_write))
		return KT_EIO;
	if (offset + len > machine.disk_size)
		return KT_EFULL;
	memcpy(wreck->disk + offset, data, len);
	return 0;
}

void kt_port_dump_end(bool is_whole)
{
	(void)is_whole;
	may_fault();
}

enum kt_page_kind kt_port_page_kind(uint64_t address)
{
	may_fault();
	if (address - machine.secret_page < MACHINE_PAGE)
		return KT_PAGE_SECRET;
	return address == MACHINE_RAM_AT + 4 * MACHINE_PAGE ? KT_PAGE_ESSENTIAL : KT_PAGE_ORDINARY;
}

void kt_port_persist(const void *data, size_t len)
{
	(void)data, (void)len;
	may_fault();
}

void kt_port_counters(struct kt_usage *totals)
{
	for (size_t i = 0; i < KT_METRICS; i++)
		totals->of[i] = 2 * kt_port_time_ns();
}

void kt_port_yield(void)
{
	sched_yield();
}

bool kt_port_permits(enum kt_action action, const char *name)
{
	(void)action;
	return machine.permitted && !strcmp(name, machine.permitted);
}

void kt_port_halt(enum kt_halt_reason reason)
{
	wreck->halted = reason == KT_HALT_PANIC;
	_exit(0);
}

/* ---- The machine */

static void *run_cpu(void *number)
{
	struct kt_regs regs = { .rip = FIRST_PC + (uintptr_t)number };

	for (this_cpu = (unsigned)(uintptr_t)number;; sched_yield()) {
		void (*job)(void) = atomic_exchange(&jobs[this_cpu], NULL);

		if (job)
			job();
		if (this_cpu != machine.deaf_cpu && atomic_exchange(&interrupted[this_cpu], false))
			kt_trap(KT_TRAP_STOP, &regs);
	}
	return NULL;
}

void machine_become_cpu(unsigned cpu)
{
	this_cpu = cpu;
}

void machine_start_cpu(unsigned cpu, void (*run)(void))
{
	for (jobs[cpu] = run; jobs[cpu];)
		sched_yield();
}

static void boot(size_t record_size)
{
	static const uint32_t build_id_note[] = { 4, 4, 3, 0x554e47, 0x78563412 };
	static uint8_t dump_buffer[3 * KT_DUMP_BLOCK];
	static uint64_t log[1024];
	pthread_t thread;

	if (kt_log_init(log, sizeof(log)) ||
	    kt_panic_init(&(struct kt_panic_config){
		    .release = "fake 1.0",
		    .build_id_note = build_id_note,
		    .load_offset = 0x200000,
		    .record_buffer = wreck->record,
		    .record_size = record_size ? record_size : sizeof(wreck->record),
		    .dump_buffer = machine.disk_size ? dump_buffer : NULL,
		    .dump_size = sizeof(dump_buffer),
		    .dump_flags = machine.dump_flags,
	    }))
		abort();
	for (uintptr_t cpu = 1; cpu < machine.cpus; cpu++)
		pthread_create(&thread, NULL, run_cpu, (void *)cpu);
}

const struct wreck *machine_crash(size_t record_size, void (*crash)(void))
{
	static size_t size;
	int status = -1;

	if (wreck)
		munmap(wreck, size);
	size = sizeof(*wreck) + machine.disk_size;
	wreck = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	memset(wreck->disk, 0xee, machine.disk_size); /* what an earlier dump left */

	pid_t child = fork();

	if (!child) {
		signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on to the next test. */
		alarm(120);
		boot(record_size);
		crashing = true;
		crash();
		abort();
	}
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
	assert_true(wreck->halted);
	return wreck;
}
