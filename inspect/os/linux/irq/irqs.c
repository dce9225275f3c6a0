/* The lines of /proc/interrupts and /proc/softirqs. */
#include "inspect/os/linux/irq/irqs.h"

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/callback.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_IRQS (1 << 20)
#define BUSIEST 3
#define IRQ_HIDDEN                                                                    \
	(1 << 20) /* an enumerator that kernels before 5.10 lack, with the bit unused \
		   */

/* ---- Walks */

struct kti_iterator *kti_linux_irqs(struct kti_query *q)
{
	bool is_maple = kti_program_symbol(q->program, "sparse_irqs");

	if (is_maple || kti_program_symbol(q->program, "irq_desc_tree")) {
		struct kti_object tree = is_maple
						 ? kti_global(q, "sparse_irqs", "struct maple_tree")
						 : kti_global(q, "irq_desc_tree", "struct xarray");

		kti_linux_read_intact(q, tree, "ma_root|xa_head");
		return kti_named(kti_radix(q, tree, kti_struct_at(q, "irq_desc", 0).type),
				 "the tree of interrupts");
	}

	const char *limit =
		kti_program_symbol(q->program, "total_nr_irqs") ? "total_nr_irqs" : "nr_irqs";
	uint64_t count = kti_read(q, kti_global(q, limit, "unsigned int"), "");

	if (count > MAX_IRQS)
		kti_raise(q, KTI_ECORRUPT, "%s is %" PRIu64, limit, count);
	return kti_elements(q, kti_global(q, "irq_desc", "struct irq_desc []"), count);
}

struct kti_iterator *kti_linux_irq_actions(struct kti_query *q, struct kti_object desc)
{
	return kti_named(kti_chain(q, kti_member(q, desc, "action"), "irqaction", "next"),
			 "an interrupt's handlers");
}

/* ---- Counts */

/* The same variable serves each line in turn. */
struct counts {
	kti_cpus cpus;
	uint64_t *of; /* in the order of `cpus` */
	uint64_t total;
};

static uint64_t count_of_desc(struct kti_query *q, struct kti_object desc, unsigned cpu)
{
	struct kti_object counter = kti_follow(q, desc, "kstat_irqs");

	return counter.address ? kti_read(q, kti_per_cpu(q, counter, cpu),
					  kti_has(counter, "cnt") ? "cnt" : "")
			       : 0;
}

static uint64_t count_on(struct kti_query *q, const struct kti_linux_irq_line *line, unsigned cpu)
{
	struct kti_object counter =
		line->is_per_cpu ? kti_per_cpu(q, line->counter, cpu) : line->counter;

	if (kti_type_strip(counter.type)->kind == KTI_POINTER)
		counter = kti_follow(q, counter, "");
	if (!kti_type_is_record(counter.type))
		return kti_read(q, counter, "");
	return counter.address ? count_of_desc(q, counter, cpu) : 0;
}

static bool is_shared(const struct kti_linux_irq_line *line)
{
	return !line->is_per_cpu && kti_type_is_integer(line->counter.type);
}

static void read_counts(struct kti_query *q, const struct kti_linux_irq_line *line,
			struct counts *counts)
{
	counts->total = is_shared(line) ? kti_read(q, line->counter, "") : 0;
	for (size_t i = 0; i < counts->cpus.count && !is_shared(line); i++)
		counts->total += counts->of[i] = count_on(q, line, counts->cpus.items[i]);
}

/* The index of a CPU is its number, so one that is not present has null. */
static struct kti_value *per_cpu_list(struct kti_arena *arena, const struct counts *counts)
{
	struct kti_value *list = kti_value_list(arena);

	for (size_t i = 0; i < counts->cpus.count; i++) {
		while (list->count < counts->cpus.items[i])
			kti_put(list, NULL, KTI_NULL, 0);
		kti_put(list, NULL, KTI_UNSIGNED, counts->of[i]);
	}
	return list;
}

/* As in "7:61% 0:20% 3:9% +5", where 5 more CPUs took some. This uses up the counts. */
static const char *busiest(struct kti_arena *arena, struct counts *counts)
{
	const char *text = "";
	size_t others = 0;

	for (int shown = 0; shown < BUSIEST; shown++) {
		size_t most = 0;

		for (size_t i = 0; i < counts->cpus.count; i++)
			most = counts->of[i] > counts->of[most] ? i : most;
		if (!counts->of[most])
			break;
		text = kti_arena_format(arena, "%s %u:%.0f%%", text, counts->cpus.items[most],
					100.0 * (double)counts->of[most] / (double)counts->total);
		counts->of[most] = 0;
	}
	for (size_t i = 0; i < counts->cpus.count; i++)
		others += counts->of[i] != 0;
	return !*text   ? NULL
	       : others ? kti_arena_format(arena, "%s +%zu", text + 1, others)
			: text + 1;
}

/* Begin a line's row, unless it is one that /proc leaves out. */
static bool put_line(struct kti_query *q, struct kti_rows *out, const char *kind,
		     const struct kti_linux_irq_line *line, struct counts *counts)
{
	read_counts(q, line, counts);
	if (!kti_survive(q, "the counts of interrupt %s", line->name) ||
	    (line->is_optional && !counts->total))
		return false;
	KTI_CELL(out, "irq", line->name);
	KTI_CELL(out, "kind", kind);
	KTI_CELL(out, "name", line->text);
	KTI_CELL(out, "count", counts->total);
	if (!is_shared(line)) {
		KTI_CELL(out, "per_cpu", per_cpu_list(&out->arena, counts));
		KTI_CELL(out, "busiest", busiest(&out->arena, counts));
	}
	return true;
}

/* ---- The view */

static void put_handlers(struct kti_query *q, struct kti_rows *out, struct kti_object desc)
{
	struct kti_value *functions = kti_value_list(&out->arena);
	KTI_VECTOR(char) names = { 0 };

	KTI_FOR(q, action, kti_linux_irq_actions(q, desc)) {
		const char *name = kti_read(q, action, "name")
					   ? kti_linux_read_name(q, action, "name")
					   : "(null)";
		/* A threaded handler's other half may be a stub of the kernel's. */
		const char *member = kti_read(q, action, "thread_fn") ? "thread_fn" : "handler";

		for (const char *comma = KTI_KEY(action) ? ", " : ""; *comma; comma++)
			*KTI_PUSH(&out->arena, &names) = *comma;
		while (*name)
			*KTI_PUSH(&out->arena, &names) = *name++;
		kti_put_text(functions, NULL, kti_linux_callback(q, action, member).function);
	}
	*KTI_PUSH(&out->arena, &names) = '\0';
	KTI_CELL(out, "name", functions->count ? names.items : NULL);
	KTI_CELL(out, "functions", functions);
}

static const char *text_at(struct kti_query *q, struct kti_object object, const char *pointer)
{
	return kti_linux_read_intact(q, object, pointer) ? kti_linux_read_name(q, object, pointer)
							 : NULL;
}

static void put_desc(struct kti_query *q, struct kti_rows *out, struct kti_object desc)
{
	struct kti_object chip = kti_follow(q, desc, "irq_data.chip");

	KTI_CELL(out, "address", desc.address);
	KTI_CELL(out, "chip", chip.address ? text_at(q, chip, "name") : NULL);
	if (chip.address && !kti_read(q, chip, "name") && kti_read(q, chip, "irq_print_chip"))
		kti_cell_unknown(out, "chip", "its driver computes the name");
	KTI_CELL(out, "hwirq",
		 kti_read(q, desc, "irq_data.domain") ? (int64_t)kti_read(q, desc, "irq_data.hwirq")
						      : KTI_UNKNOWN);
	KTI_CELL(out, "flow", text_at(q, desc, "name"));
	KTI_CELL(out, "unhandled", kti_read(q, desc, "irqs_unhandled"));
	put_handlers(q, out, desc);
}

static void list_devices(struct kti_query *q, struct kti_rows *out, struct counts *counts)
{
	const struct kti_linux_arch *arch = kti_linux_of(q->program)->arch;
	const struct kti_symbol *chained = kti_program_symbol(q->program, "chained_action");

	KTI_FOR(q, desc, kti_linux_irqs(q)) {
		uint64_t action = kti_read(q, desc, "action");
		struct kti_linux_irq_line line = {
			.name = kti_arena_format(q->arena, "%" PRIu64, KTI_KEY(desc)),
			.counter = desc,
			.is_optional = !action || (chained && action == chained->address),
		};

		if (kti_read(q, desc, "irq_data.irq") != KTI_KEY(desc))
			kti_raise(q, KTI_ECORRUPT, "it is not that of interrupt %s", line.name);
		/* The hidden ones are IPIs, which the architecture lists by their own names. */
		if (q->error || KTI_KEY(desc) < arch->first_device_irq ||
		    (kti_read(q, desc, "status_use_accessors") & IRQ_HIDDEN && arch->irq_lines))
			continue;
		if (put_line(q, out, "device", &line, counts)) {
			put_desc(q, out, desc);
			kti_end_row(out);
		}
	}
}

static void softirq_lines(struct kti_query *q, kti_linux_irq_lines *lines)
{
	struct kti_object counters =
		kti_member(q, kti_global(q, "kstat", "struct kernel_stat"), "softirqs");
	struct kti_object names = kti_global(q, "softirq_to_name", "char *[]");

	KTI_FOR(q, counter, kti_elements(q, counters, kti_type_strip(counters.type)->length)) {
		const char *name =
			kti_linux_read_name(q, kti_element(q, names, KTI_KEY(counter)), "");

		if (!q->error)
			*KTI_PUSH(q->arena, lines) =
				(struct kti_linux_irq_line){ name, "softirq", counter,
							     .is_per_cpu = true };
	}
}

static void list_lines(struct kti_query *q, struct kti_rows *out, const char *kind,
		       void (*find)(struct kti_query *q, kti_linux_irq_lines *lines),
		       struct counts *counts)
{
	kti_linux_irq_lines lines = { 0 };

	if (!find || q->error)
		return;
	find(q, &lines);
	kti_survive(q, "the %s interrupts", kind);
	KTI_EACH(line, &lines)
		if (put_line(q, out, kind, line, counts))
			kti_end_row(out);
}

static void list_irqs(struct kti_query *q, struct kti_rows *out)
{
	struct counts counts = { 0 };

	kti_linux_cpus(q, &counts.cpus);
	if (q->error)
		return;
	counts.of = kti_arena_alloc(q->arena, counts.cpus.count, sizeof(*counts.of));
	list_devices(q, out, &counts);
	kti_survive(q, "the devices' interrupts");
	list_lines(q, out, "cpu", kti_linux_of(q->program)->arch->irq_lines, &counts);
	list_lines(q, out, "soft", softirq_lines, &counts);
}

static const struct kti_view irqs = {
	.name = "irqs",
	.group = KTI_GROUP_SYSTEM,
	.summary = "counts of interrupts and softirqs since boot, the largest first",
	.details =
		"BUSIEST has the shares of the three CPUs that took the most, and how many others took any.\n"
		"Each CPU's count wraps at 32 bits, as in /proc/interrupts.\n",
	.columns = KTI_COLUMNS(
		{ "irq", KTI_AS_TEXT, .help = "its number, or a name such as LOC or NET_RX" },
		{ "kind", KTI_AS_TEXT, .help = "device, cpu or soft", .json_only = true },
		{ "count", KTI_AS_NUMBER, .help = "on all CPUs" },
		{ "per_cpu", KTI_AS_LIST, .help = "the counts, by the CPUs' numbers",
		  .json_only = true },
		{ "busiest", KTI_AS_TEXT }, { "chip", KTI_AS_TEXT },
		{ "hwirq", KTI_AS_NUMBER, .help = "the chip's number for it", .json_only = true },
		{ "flow", KTI_AS_TEXT, .help = "such as edge or fasteoi", .json_only = true },
		{ "unhandled", KTI_AS_NUMBER,
		  .help = "how many in the latest burst no handler claimed", .json_only = true },
		{ "functions", KTI_AS_LIST, .help = "of its handlers", .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct irq_desc", .json_only = true },
		{ "name", KTI_AS_TEXT, .help = "its handlers' names, or what it is for" }),
	.order = "-count",
	.rows = list_irqs,
};

const struct kti_subject kti_linux_irqs_subject = {
	.views = KTI_VIEWS(&irqs),
	.walkers = KTI_WALKERS({ .name = "irq",
				 .summary = "each interrupt's descriptor",
				 .yields = "irq_desc",
				 .key = "irq",
				 .brief = "depth action",
				 .all = kti_linux_irqs },
			       { .name = "irqaction",
				 .summary = "an interrupt's handlers",
				 .takes = "irq_desc",
				 .yields = "irqaction",
				 .brief = "name handler",
				 .from = kti_linux_irq_actions }),
};
