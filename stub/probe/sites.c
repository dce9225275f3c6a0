/* Where static probes, traced events, system calls and timers fire. */
#include <kt/trace.h>

#include "stub/probe/probe.h"

KT_STUB_CODE;

/* A timer that is quicker than the kernel's tick fires several times in one, up to this. */
#define MAX_CATCH_UP 64

/* `frame` is the frame pointer of the function that the site called. */
static void fire(uintptr_t key, bool is_return, const uint64_t *args, size_t count, uintptr_t frame)
{
	if (!kt_point_is_live(key))
		return;

	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_probe_cpu *cpu = kt_probe_claim();

	if (cpu) {
		const struct kt_script_probe *probe = kt_point_for(key)->probes[is_return];
		uintptr_t record[2] = { 0 };

		if (probe) {
			kt_port_read(record, frame + KT_ARCH_FRAME_RECORD, sizeof(record));
			cpu->hit = (struct kt_hit){ .args = args,
						    .arg_count = count,
						    .fp = record[0],
						    .pc = kt_arch_strip(record[1]) };
			kt_probe_run(cpu, probe);
		}
		kt_probe_release(cpu);
	}
	kt_arch_restore_interrupts(interrupts);
}

void kt_probe_fire_(const struct kt_probe_site *site, const uint64_t *args)
{
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

	if (!site->role)
		fire((uintptr_t)site, false, args, site->arg_count, frame);
	else if (site->role == 1 && *args < kt_probing.config.syscall_count)
		fire(KT_SYSCALL_KEY(*args), false, args + 1, site->arg_count - 1U, frame);
	else if (*args < kt_probing.config.syscall_count)
		fire(KT_SYSCALL_KEY(*args), true, (const uint64_t[]){ args[1], args[1] }, 2, frame);
	__asm__ volatile(""); /* A tail call would give the frame up. */
}

void kt_event_fired(const struct kt_trace_site *site, const uint64_t *args, uintptr_t frame)
{
	fire((uintptr_t)site, false, args, site->arg_count, frame);
}

void kt_timers_start(void)
{
	for (uint32_t i = 0; i < kt_probing.timer_count; i++) {
		kt_probing.timers[i].due = kt_probe_now() + kt_probing.timers[i].period;
		for (uint32_t cpu = 0; cpu < kt_probing.cpu_count; cpu++)
			kt_probing.cpus[cpu].due[i] = kt_probing.timers[i].due;
	}
}

/* Of the timers that are due the earliest, and of those the first in the script. */
static const struct kt_script_probe *take_due(struct kt_probe_cpu *cpu, uint64_t now)
{
	const struct kt_probe_timer *first = NULL;
	uint64_t *first_due = NULL, at = now + 1;

	for (uint32_t i = 0; i < kt_probing.timer_count; i++) {
		struct kt_probe_timer *timer = &kt_probing.timers[i];
		uint64_t *due = timer->is_per_cpu ? &cpu->due[i] : &timer->due,
			 when = KT_LOAD64(*due);

		/* One CPU fires all ticks, so that they never overlap or pass each other. */
		if (when < at && (timer->is_per_cpu || !cpu->number)) {
			first = timer;
			first_due = due;
			at = when;
		}
	}
	if (!first)
		return NULL;
	KT_STORE64(*first_due, at + first->period);
	return first->probe;
}

void kt_timers_fire(struct kt_probe_cpu *cpu, const struct kt_regs *regs)
{
	const struct kt_script_probe *probe;
	uint64_t now = kt_probe_now(), args[2] = { 0 };

	args[kt_arch_is_user_mode(regs)] = ((const uintptr_t *)regs)[KT_ARCH_PC];
	cpu->hit =
		(struct kt_hit){ .args = args, .arg_count = KT_COUNT(args), .interrupted = regs };
	for (unsigned i = 0; i < MAX_CATCH_UP && kt_script_runs() && (probe = take_due(cpu, now));
	     i++)
		kt_probe_run(cpu, probe);
}
