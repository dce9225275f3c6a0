/* Running a probe's clauses, and the records that they leave. */
#include "stub/probe/probe.h"

KT_STUB_CODE;

struct kt_probing kt_probing;

size_t kt_record_close(struct kt_probe_cpu *cpu)
{
	cpu->record[0] = KT_FIRING(cpu->probe - kt_probing.probes,
				   cpu->enabling - cpu->probe->first, cpu->number);
	return cpu->record_len;
}

bool kt_call_put(struct kt_vm *vm, unsigned is_blob, uint64_t *words)
{
	struct kt_probe_cpu *cpu = kt_cpu_of(vm);
	size_t room = KT_RECORD_WORDS - cpu->record_len, count = 1;

	if (!room)
		return kt_probe_fault(vm, KT_FAULT_SCRATCH, 0);
	if (is_blob)
		count = kt_blob_pack(cpu, *words, false, &cpu->record[cpu->record_len], room);
	else
		cpu->record[cpu->record_len] = *words;
	cpu->record_len += (uint32_t)count;
	return count;
}

bool kt_call_submit(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	(void)unused, (void)words;
	kt_ring_write(&kt_probing.ring, KT_SHARED, kt_cpu_of(vm)->record,
		      kt_record_close(kt_cpu_of(vm)));
	return true;
}

/* The first CPU to exit decides the status, unless END has another. */
bool kt_call_exit(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	uint32_t state = KT_SCRIPT_RUNNING;

	(void)vm, (void)unused;
	if (__atomic_compare_exchange_n(&kt_probing.state, &state, KT_SCRIPT_EXITED, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
	    state == KT_SCRIPT_ENDED)
		kt_probing.exit_status = (int64_t)*words;
	return true;
}

static inline const struct kt_script_clause *clause_of(uint32_t enabling)
{
	return &kt_probing.clauses[kt_probing.enablings[enabling]];
}

/* Returns NULL, or where it ended early. */
static inline __attribute__((always_inline)) const uint8_t *run_clause(struct kt_probe_cpu *cpu,
								       uint32_t enabling)
{
	cpu->enabling = enabling;
	cpu->record_len = 1;
	return kt_vm_run_clause(kt_probing.code + clause_of(enabling)->code, &cpu->vm);
}

/* Fill in the arguments of ERROR, and record them. False if the clause ended for a drop, which has
 * been counted. */
static bool record_fault(struct kt_probe_cpu *cpu, const uint8_t *at, uint64_t args[6])
{
	const struct kt_script_clause *clause = clause_of(cpu->enabling);
	uint64_t offset = (uint64_t)(at - kt_probing.code) - clause->code, action = 0;

	if (!cpu->vm.fault)
		return false;
	while (action < clause->count && kt_probing.actions[clause->first + action].start <= offset)
		action++;
	args[0] = 0;
	args[1] = cpu->enabling + 1;
	args[2] = cpu->record[1] = action;
	args[3] = cpu->record[2] = offset;
	args[4] = cpu->record[3] = cpu->vm.fault;
	args[5] = cpu->record[4] = cpu->vm.address;
	kt_record_close(cpu);
	cpu->record[0] |= KT_FIRING_FAULT;
	kt_ring_write(&kt_probing.ring, KT_SHARED, cpu->record, 5);
	return true;
}

/* A fault within ERROR is recorded, and fires nothing more. */
static __attribute__((noinline)) void fire_error(struct kt_probe_cpu *cpu, const uint8_t *at)
{
	const struct kt_script_probe *probe = cpu->probe, *error = kt_probing.own[KT_PROBE_ERROR];
	struct kt_hit hit = cpu->hit;
	uint64_t args[6], ignored[6];

	if (!record_fault(cpu, at, args) || !error)
		return;
	cpu->probe = error;
	cpu->hit.args = args;
	cpu->hit.arg_count = KT_COUNT(args);
	cpu->hit.more_args = 0;
	for (uint32_t i = 0; i < error->count; i++)
		if ((at = run_clause(cpu, error->first + i)))
			record_fault(cpu, at, ignored);
	cpu->probe = probe;
	cpu->hit = hit;
}

static inline __attribute__((always_inline)) void run_probe(struct kt_probe_cpu *cpu,
							    const struct kt_script_probe *probe)
{
	cpu->probe = probe;
	cpu->scratch_used = 0;
	cpu->knows_time = cpu->knows_thread = false;
	for (uint32_t i = kt_probing.script->locals; i--;)
		*(volatile uint64_t *)&cpu->locals[i] = 0;
	for (uint32_t i = probe->first, end = i + probe->count; i < end; i++) {
		const uint8_t *at = run_clause(cpu, i);

		if (at)
			fire_error(cpu, at);
		if (KT_LOAD(kt_probing.state) == KT_SCRIPT_EXITED)
			break;
	}
}

void kt_probe_run(struct kt_probe_cpu *cpu, const struct kt_script_probe *probe)
{
	run_probe(cpu, probe);
}

/* The commonest firing has its own copy of the loop, and so saves registers once. */
/* The arguments in registers, as words of a script. With 64-bit registers nothing is copied. */
static const uint64_t *register_args(const struct kt_call_frame *frame,
				     uint64_t copy[KT_ARCH_SAVED])
{
	if (sizeof(*frame->saved) == sizeof(*copy))
		return (const void *)frame->saved;
	for (size_t i = 0; i < KT_ARCH_SAVED; i++)
		copy[i] = frame->saved[i];
	return copy;
}

void kt_function_entered(struct kt_call_frame *frame)
{
	if (!kt_point_is_live(frame->from))
		return;

	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_probe_cpu *cpu = kt_probe_claim();

	if (cpu) {
		const struct kt_point_of_probes *point = kt_point_for(frame->from);

		if (point->probes[0]) {
			uint64_t copy[KT_ARCH_SAVED];

			cpu->hit = (struct kt_hit){ register_args(frame, copy),
						    KT_ARCH_ARGS,
						    (uintptr_t)(frame + 1),
						    frame->link,
						    frame->fp,
						    NULL };
			run_probe(cpu, point->probes[0]);
		}
		if (point->probes[1])
			kt_await_return(cpu, frame, point->probes[1]);
		kt_probe_release(cpu);
	}
	kt_arch_restore_interrupts(interrupts);
}
