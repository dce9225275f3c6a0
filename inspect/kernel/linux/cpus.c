#include <elf.h>

#include "inspect/kernel/linux/linux.h"

#define MAX_CPUS 65536
#define WORD_BITS 64
#define MAX_NOTE_SIZE 1024

/* A kernel for one CPU has none of the variables for several. */
static bool is_smp(struct kti_program *program)
{
	return kti_program_symbol(program, "__per_cpu_offset");
}

static uint64_t word_of(struct kti_object mask, unsigned cpu, struct kti_error **err)
{
	return kti_read(kti_element(kti_member(mask, "bits", err), cpu / WORD_BITS, err), "", err);
}

static bool is_in_mask(struct kti_object mask, unsigned cpu, struct kti_error **err)
{
	return word_of(mask, cpu, err) >> cpu % WORD_BITS & 1;
}

static uint64_t cpu_limit(struct kti_program *program, struct kti_error **err)
{
	struct kti_object mask = kti_variable(program, "__cpu_possible_mask", err);

	return KTI_MIN(8 * kti_sizeof(mask, err), MAX_CPUS);
}

/* Present, not online: a panic takes the other CPUs offline. */
struct kti_error *kti_linux_cpus(struct kti_program *program, struct kti_arena *arena,
				 kti_cpus *cpus)
{
	struct kti_error *err = kti_linux_prepare(program, "start_kernel");
	struct kti_object present = kti_variable(program, "__cpu_present_mask", &err);

	for (unsigned cpu = 0, limit = (unsigned)cpu_limit(program, &err); cpu < limit && !err;
	     cpu += WORD_BITS)
		for (uint64_t bits = word_of(present, cpu, &err); bits; bits &= bits - 1)
			*KTI_PUSH(arena, cpus) = cpu + (unsigned)__builtin_ctzll(bits);
	if (!err && !cpus->count)
		err = kti_error(KTI_ECORRUPT,
				"the dump is damaged: its mask of present CPUs is empty");
	return err;
}

/* A panic clears the bits of the CPUs that it stops in the online mask, and not in the active one.
 * A CPU that is coming up or going down is online and not active. */
bool kti_linux_is_offline(struct kti_program *program, unsigned cpu)
{
	struct kti_error *err = NULL;
	struct kti_object active = kti_variable(program, "__cpu_active_mask", &err);
	bool is_off = !is_in_mask(active, cpu, &err) &&
		      !is_in_mask(kti_variable(program, "__cpu_online_mask", &err), cpu, &err);

	if (is_off)
		kti_linux_check_page(program, active.address, "the active CPUs", &err);
	return kti_succeeded(err) && is_off;
}

struct kti_error *kti_linux_percpu_offset(struct kti_program *program, unsigned cpu,
					  uint64_t *offset)
{
	struct kti_error *err = NULL;

	if (cpu >= cpu_limit(program, &err) ||
	    !is_in_mask(kti_variable(program, "__cpu_possible_mask", &err), cpu, &err))
		kti_fail(&err, kti_error(KTI_ENOTFOUND, "there is no CPU %u", cpu));
	*offset = is_smp(program)
			  ? kti_read(kti_element(kti_variable(program, "__per_cpu_offset", &err),
						 cpu, &err),
				     "", &err)
			  : 0;
	if (is_smp(program) && !*offset)
		kti_linux_check_page(program,
				     kti_linux_address(program, "__per_cpu_offset", &err) +
					     8 * (uint64_t)cpu,
				     "__per_cpu_offset", &err);
	return err;
}

struct kti_error *kti_linux_crashed_cpu(struct kti_target *target, int *cpu)
{
	struct kti_error *err = kti_linux_prepare(&target->program, "start_kernel");
	struct kti_object variable = kti_variable(&target->program, "panic_cpu", &err);
	int64_t value = (int64_t)kti_read(variable, "counter", &err);

	if (!value)
		kti_linux_check_page(&target->program, variable.address, "panic_cpu", &err);
	*cpu = err || value < 0 || value >= MAX_CPUS ? KTI_UNKNOWN : (int)value;
	return err;
}

/* What kdump saved. /proc/vmcore has the same notes, but skips a CPU that saved none. */
static struct kti_error *read_crash_note(struct kti_program *program, unsigned cpu,
					 struct kti_regs *regs)
{
	const struct kti_symbol *notes = kti_program_symbol(program, "crash_notes");
	uint8_t bytes[MAX_NOTE_SIZE];
	struct kti_cursor cursor = { .at = bytes, .big_endian = program->arch->big_endian };
	uint64_t address = 0, offset = 0;
	struct kti_note note;

	if (notes)
		KTI_TRY(kti_program_read_number(program, notes->address, program->arch->word_size,
						&address));
	if (!address)
		return NULL;
	KTI_TRY(kti_linux_percpu_offset(program, cpu, &offset));

	struct kti_error *err = kti_memory_read(program->memory, address + offset, bytes,
						sizeof(bytes), &cursor.left);

	if (kti_take_note(&cursor, &note) && note.type == NT_PRSTATUS &&
	    kti_regs_from_prstatus(program->arch, note.payload, regs)) {
		kti_error_free(err);
		return NULL;
	}
	return err;
}

bool kti_linux_cpu_regs(struct kti_program *program, unsigned cpu, struct kti_regs *regs)
{
	struct kti_linux *kernel = kti_linux_of(program);
	const struct kti_note *wanted = NULL;
	unsigned count = 0;

	*regs = (struct kti_regs){ 0 };
	kti_error_free(read_crash_note(program, cpu, regs));
	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(kernel->core, "CORE", NT_PRSTATUS, note));)
		if (count++ == cpu)
			wanted = note;
	/* The file's notes do not say whose they are, so they count only if none is missing. */
	if (!regs->known && wanted && (int)count == kernel->target.cpus)
		kti_regs_from_prstatus(program->arch, wanted->payload, regs);
	return regs->known;
}
