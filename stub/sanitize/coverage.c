/* A thread is known by its stack. That needs no call to the port, which may itself be instrumented,
 * and stays true if the thread is preempted or moves. */
#include "stub/sanitize/coverage.h"

#include "stub/base/layout.h"
#include "stub/sanitize/caller.h"

#define MAX_PROBES 256
#define RELAXED __ATOMIC_RELAXED

struct kt_collector {
	atomic_uint is_taken;
	atomic_uint mode; /* 0 unless there is something to read */
	char name[KT_COLLECTOR_NAME_SIZE];
	uintptr_t *buffer;
	size_t words;
	atomic_uintptr_t stack;
	atomic_size_t stack_size; /* 0 for the whole kernel */
	atomic_uint pauses;
	atomic_size_t used; /* of a trace, which may run past `words` */
	atomic_size_t lost; /* of counters */
};

static struct kt_coverage {
	atomic_uint running; /* a bit for each */
	struct kt_collector collectors[KT_MAX_COLLECTORS];
} kt_coverage;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_collector),
	KT_LAYOUT_MEMBER(kt_collector, mode, "unsigned"),
	KT_LAYOUT_ARRAY(kt_collector, name, "char"),
	KT_LAYOUT_MEMBER(kt_collector, buffer, "unsigned"),
	KT_LAYOUT_MEMBER(kt_collector, words, "unsigned"),
	KT_LAYOUT_MEMBER(kt_collector, stack_size, "unsigned"),
	KT_LAYOUT_MEMBER(kt_collector, used, "unsigned"),
	KT_LAYOUT_MEMBER(kt_collector, lost, "unsigned"),
	KT_LAYOUT_STRUCTURE(kt_coverage),
	KT_LAYOUT_ARRAY(kt_coverage, collectors, "kt_collector"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_coverage, rows);

static bool is_this_threads(const struct kt_collector *collector)
{
	return (uintptr_t)__builtin_frame_address(0) - collector->stack < collector->stack_size;
}

static void count(struct kt_collector *collector, uintptr_t pc)
{
	size_t slots = collector->words / 2, first = (size_t)kt_hash(0, pc) % slots;

	for (size_t i = 0; i < MAX_PROBES && i < slots; i++) {
		uintptr_t *slot =
			&collector->buffer[2 * (first + i - (first + i < slots ? 0 : slots))];
		uintptr_t found = __atomic_load_n(slot, RELAXED);

		if (found == pc || (!found && (__atomic_compare_exchange_n(slot, &found, pc, false,
									   RELAXED, RELAXED) ||
					       found == pc))) {
			__atomic_fetch_add(slot + 1, 1, RELAXED);
			return;
		}
	}
	collector->lost++;
}

static void trace(struct kt_collector *collector, uintptr_t pc)
{
	size_t index = collector->used++;

	if (index < collector->words)
		__atomic_store_n(&collector->buffer[index], pc, RELAXED);
}

void kt_coverage_hit(uintptr_t pc)
{
	struct kt_collector *collector = kt_coverage.collectors;

	for (unsigned running = kt_coverage.running; running; running >>= 1, collector++) {
		if (!(running & 1) ||
		    (collector->stack_size && (!is_this_threads(collector) || collector->pauses)))
			continue;

		unsigned mode = collector->mode;

		if (mode == KT_COVERAGE_COUNTERS)
			count(collector, pc);
		else if (mode == KT_COVERAGE_TRACE)
			trace(collector, pc);
	}
}

int kt_coverage_start(const struct kt_coverage_config *config)
{
	if (!config->name || !config->buffer || config->words < 2 ||
	    !config->stack != !config->stack_size ||
	    (config->mode != KT_COVERAGE_COUNTERS && config->mode != KT_COVERAGE_TRACE))
		return KT_EINVAL;
	for (int number = 0; number < KT_MAX_COLLECTORS; number++) {
		struct kt_collector *collector = &kt_coverage.collectors[number];

		if (atomic_exchange(&collector->is_taken, true))
			continue;
		__builtin_memset(config->buffer, 0, config->words * sizeof(*config->buffer));
		__builtin_memset(collector->name, 0, sizeof(collector->name));
		__builtin_memcpy(collector->name, config->name,
				 kt_text_len(config->name, sizeof(collector->name) - 1));
		collector->buffer = config->buffer;
		collector->words = config->words;
		collector->stack = (uintptr_t)config->stack;
		collector->stack_size = config->stack_size;
		collector->pauses = 0;
		collector->used = collector->lost = 0;
		collector->mode = config->mode;
		kt_layouts_publish(&layouts);
		kt_coverage.running |= 1U << number;
		return number;
	}
	return KT_EFULL;
}

size_t kt_coverage_stop(int number, size_t *lost)
{
	if (number < 0 || number >= KT_MAX_COLLECTORS)
		return 0;
	kt_coverage.running &= ~(1U << number);

	const struct kt_collector *collector = &kt_coverage.collectors[number];
	size_t used = collector->mode == KT_COVERAGE_TRACE ? collector->used : collector->words;
	size_t kept = used < collector->words ? used : collector->words;

	if (lost)
		*lost = collector->lost + used - kept;
	return kept;
}

void kt_coverage_release(int number)
{
	if (number < 0 || number >= KT_MAX_COLLECTORS)
		return;
	kt_coverage_stop(number, NULL);
	kt_coverage.collectors[number].mode = 0;
	kt_coverage.collectors[number].is_taken = false;
}

/* A collector that started within the pause has none to end. */
static void change_pauses(bool more)
{
	struct kt_collector *collector = kt_coverage.collectors;

	for (unsigned running = kt_coverage.running; running; running >>= 1, collector++)
		if (running & 1 && is_this_threads(collector) && (more || collector->pauses))
			collector->pauses += more ? 1U : -1U;
}

void kt_coverage_pause(void)
{
	change_pauses(true);
}

void kt_coverage_resume(void)
{
	change_pauses(false);
}
