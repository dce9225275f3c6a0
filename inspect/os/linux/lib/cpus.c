#include "inspect/os/linux/lib/cpus.h"

#include <elf.h>

#include "inspect/os/linux/lib/wiped.h"

#define MAX_CPUS 65536
#define PRSTATUS_SIGNALS_AT 16 /* two words of them, and then the pid */
#define MAX_NOTE_SIZE 1024

static struct kti_object mask_named(struct kti_query *q, const char *name)
{
	return kti_global(q, name, "struct cpumask");
}

static unsigned word_bits(const struct kti_query *q)
{
	return 8 * q->program->arch->word_size;
}

static uint64_t word_of(struct kti_query *q, struct kti_object mask, unsigned cpu)
{
	return kti_read(q, kti_element(q, kti_member(q, mask, "bits"), cpu / word_bits(q)), "");
}

static unsigned cpu_limit(struct kti_query *q, struct kti_object mask)
{
	return (unsigned)KTI_MIN(8 * kti_sizeof(q, mask), MAX_CPUS);
}

static bool is_in_mask(struct kti_query *q, struct kti_object mask, unsigned cpu)
{
	return cpu < cpu_limit(q, mask) && word_of(q, mask, cpu) >> cpu % word_bits(q) & 1;
}

void kti_linux_cpus(struct kti_query *q, kti_cpus *cpus)
{
	struct kti_object present = mask_named(q, "__cpu_present_mask");

	for (unsigned cpu = 0, limit = cpu_limit(q, present); cpu < limit && !q->error;
	     cpu += word_bits(q))
		for (uint64_t bits = word_of(q, present, cpu); bits; bits &= bits - 1)
			*KTI_PUSH(q->arena, cpus) = cpu + (unsigned)__builtin_ctzll(bits);
	if (!cpus->count)
		kti_raise(q, KTI_ECORRUPT,
			  "the dump is damaged: its mask of present CPUs is empty");
}

struct copies {
	struct kti_iterator iterator;
	struct kti_object object;
	kti_cpus cpus;
	size_t next;
};

static bool next_copy(struct kti_query *q, struct kti_iterator *self)
{
	struct copies *copies = (struct copies *)self;

	while (copies->next < copies->cpus.count && !q->error) {
		unsigned cpu = copies->cpus.items[copies->next++];

		self->key = cpu;
		self->object = kti_per_cpu(q, copies->object, cpu);
		if (kti_survive(q, "the variables of CPU %u", cpu))
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_copies(struct kti_query *q, struct kti_object object)
{
	struct copies *self = kti_iterator_new(q, sizeof(*self), next_copy, NULL);
	struct kti_arena *results = q->arena;

	if (!self)
		return NULL;
	self->object = object;
	q->arena = &self->iterator.arena;
	kti_linux_cpus(q, &self->cpus);
	q->arena = results;
	if (self->cpus.count)
		kti_survive(q, "the CPUs");
	return &self->iterator;
}

/* A panic clears the bits of the CPUs that it stops in the online mask, and not in the active one.
 * A CPU that is coming up or going down is online and not active. */
bool kti_linux_is_offline(struct kti_program *program, unsigned cpu)
{
	struct kti_query q = kti_query_of(program, NULL);
	struct kti_object active = mask_named(&q, "__cpu_active_mask");
	bool is_off = !is_in_mask(&q, active, cpu) &&
		      !is_in_mask(&q, mask_named(&q, "__cpu_online_mask"), cpu);

	if (is_off)
		kti_linux_check_page(&q, active.address, "the active CPUs");
	return kti_succeeded(q.error) && is_off;
}

struct kti_error *kti_linux_percpu_offset(struct kti_program *program, unsigned cpu,
					  uint64_t *offset)
{
	struct kti_query q = kti_query_of(program, NULL);

	*offset = 0;
	if (!is_in_mask(&q, mask_named(&q, "__cpu_possible_mask"), cpu))
		kti_raise(&q, KTI_ENOTFOUND, "there is no CPU %u", cpu);
	/* A kernel that was built for one CPU has no offsets. */
	if (!kti_program_symbol(program, "__per_cpu_offset"))
		return q.error;

	struct kti_object entry =
		kti_element(&q, kti_global(&q, "__per_cpu_offset", "unsigned long []"), cpu);

	if (!(*offset = kti_read(&q, entry, "")))
		kti_linux_check_page(&q, entry.address, "__per_cpu_offset");
	return q.error;
}

void kti_linux_crashed_cpu(struct kti_query *q, int *cpu)
{
	struct kti_object variable = kti_global(q, "panic_cpu", "atomic_t");
	int64_t value = (int64_t)kti_read(q, variable, "counter");

	if (!value)
		kti_linux_check_page(q, variable.address, "panic_cpu");
	*cpu = q->error || value < 0 || value >= MAX_CPUS ? KTI_UNKNOWN : (int)value;
}

/* Read the registers that kdump saved. /proc/vmcore has the same notes, but skips a CPU that saved
 * none. */
static void read_crash_note(struct kti_program *program, unsigned cpu, struct kti_regs *regs)
{
	struct kti_query q = kti_query_of(program, NULL);
	struct kti_object notes = kti_follow(&q, kti_global(&q, "crash_notes", "char *"), "");
	uint64_t address = kti_per_cpu(&q, notes, cpu).address;
	uint8_t bytes[MAX_NOTE_SIZE];
	struct kti_cursor cursor = { .at = bytes, .big_endian = program->arch->big_endian };
	struct kti_note note;

	if (!kti_succeeded(q.error) || !notes.address)
		return;
	kti_error_free(
		kti_memory_read(program->memory, address, bytes, sizeof(bytes), &cursor.left));
	if (kti_take_note(&cursor, &note) && note.type == NT_PRSTATUS)
		kti_regs_from_prstatus(program->arch, note.payload, regs);
}

/* QEMU numbers its CPUs from 1 where a note has its pid, and one that was unplugged leaves a gap.
 * Other notes do not say whose they are, so they count only if each present CPU has one. */
static const struct kti_note *note_of(struct kti_query *q, unsigned cpu)
{
	const struct kti_core *core = kti_linux_of(q->program)->core;
	const struct kti_note *by_place = NULL, *by_pid = NULL;
	struct kti_object present = mask_named(q, "__cpu_present_mask");
	size_t count = 0, pid_at = PRSTATUS_SIGNALS_AT + 2 * (size_t)q->program->arch->word_size;
	kti_cpus cpus = { 0 };
	bool is_numbered = true;

	kti_linux_cpus(q, &cpus);

	bool knows_cpus = kti_worked(q);

	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(core, "CORE", NT_PRSTATUS, note)); count++) {
		struct kti_cursor pid = kti_cursor_slice(note->payload, pid_at, 4);
		unsigned number = (unsigned)kti_take(&pid, 4) - 1;

		is_numbered &= number < MAX_CPUS && (!knows_cpus || is_in_mask(q, present, number));
		by_pid = number == cpu ? note : by_pid;
		if (knows_cpus ? count < cpus.count && cpus.items[count] == cpu : count == cpu)
			by_place = note;
	}
	if (kti_core_note(core, "QEMU", 0, NULL))
		return by_pid;
	if (knows_cpus && count != cpus.count)
		return NULL;
	return knows_cpus && is_numbered && by_pid ? by_pid : by_place;
}

bool kti_linux_cpu_regs(struct kti_program *program, unsigned cpu, struct kti_regs *regs)
{
	const struct kti_linux_arch *arch = kti_linux_of(program)->arch;

	*regs = (struct kti_regs){ 0 };
	read_crash_note(program, cpu, regs);
	if (regs->known)
		return true;

	struct kti_arena scratch = { 0 };
	struct kti_query q = kti_query_of(program, &scratch);
	const struct kti_note *note = arch->cpu_note && !kti_linux_of(program)->core->live
					      ? arch->cpu_note(program, cpu)
					      : note_of(&q, cpu);

	if (kti_succeeded(q.error) && note)
		kti_regs_from_prstatus(program->arch, note->payload, regs);
	if (regs->known && arch->settle_cpu_regs)
		arch->settle_cpu_regs(program, regs);
	kti_arena_free(&scratch);
	return regs->known;
}
