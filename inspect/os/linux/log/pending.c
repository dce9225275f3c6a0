/* From 4.11 to 5.14, what printk was given in an NMI, or within printk itself, waited in a buffer
 * of the CPU's. A crash there leaves its last words in no other place. */
#include <string.h>

#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/log/printk.h"

#define MAX_CPUS 65536
#define HEADER '\1' /* and then a level, or 'c' to continue a line */
#define DEFAULT_LEVEL 4

static const char *const buffers[] = { "nmi_print_seq", "safe_print_seq" };

/* Each buffer begins with its length. Only one that has text is worth loading the types for. */
static bool has_text(struct kti_query *q, const char *name)
{
	const struct kti_symtab *symtab = kti_linux_symbols(q->program);
	const struct kti_symbol *buffer = kti_symtab_find(symtab, name, &(size_t){ 0 }),
				*offsets =
					kti_symtab_find(symtab, "__per_cpu_offset", &(size_t){ 0 }),
				*limit = kti_symtab_find(symtab, "nr_cpu_ids", &(size_t){ 0 });
	uint64_t word = q->program->arch->word_size;
	uint64_t count = buffer && offsets && limit ? kti_read_at(q, limit->address, 4) : 0;
	bool found = false;

	for (uint64_t cpu = 0; cpu < KTI_MIN(count, MAX_CPUS) && !found && !q->error; cpu++) {
		found = kti_read_at(
			q, buffer->address + kti_read_at(q, offsets->address + word * cpu, word),
			4);
		kti_worked(q);
	}
	return kti_worked(q) && found;
}

static void add_text(struct kti_query *q, const char *text, int cpu, kti_lines *lines)
{
	unsigned level = DEFAULT_LEVEL;

	for (bool is_open = false; *text;) {
		for (; *text == HEADER && text[1]; text += 2) {
			if (text[1] != 'c') {
				level = text[1] >= '0' && text[1] <= '7' ? (unsigned)(text[1] - '0')
									 : DEFAULT_LEVEL;
				is_open = false;
			}
		}

		int len = (int)strcspn(text, "\1\n");

		if (!is_open)
			*KTI_PUSH(q->arena, lines) = (struct kti_line){
				.time_ns = KTI_UNKNOWN, .level = level, .text = "", .cpu = cpu
			};
		KTI_LAST(lines)->text =
			kti_arena_format(q->arena, "%s%.*s", KTI_LAST(lines)->text, len, text);
		text += len;
		is_open = *text != '\n';
		level = is_open ? level : DEFAULT_LEVEL;
		text += *text == '\n' || (*text && !text[1]);
	}
}

void kti_linux_pending_lines(struct kti_query *q, kti_lines *lines)
{
	/* A VMCOREINFO that points to kallsyms is of a kernel that has dropped these buffers. */
	if (q->error || kti_vmcoreinfo_number(kti_linux_of(q->program)->info,
					      "SYMBOL(kallsyms_names)", 16, &(uint64_t){ 0 }))
		return;
	for (size_t i = 0; i < KTI_COUNT(buffers); i++) {
		if (!has_text(q, buffers[i]))
			continue;
		KTI_FOR(q, own,
			kti_linux_copies(q,
					 kti_global(q, buffers[i], "struct printk_safe_seq_buf"))) {
			struct kti_object text = kti_member(q, own, "buffer");
			uint64_t len = kti_read(q, own, "len.counter");

			if (len > kti_sizeof(q, text))
				kti_raise(q, KTI_ECORRUPT, "its length is corrupt");
			add_text(q, kti_read_string(q, text.address, len), (int)KTI_KEY(own),
				 lines);
			kti_survive(q, "the log: CPU %" PRIu64 "'s %s", KTI_KEY(own), buffers[i]);
		}
		kti_survive(q, "the log: the lines that were still in %s", buffers[i]);
	}
}
