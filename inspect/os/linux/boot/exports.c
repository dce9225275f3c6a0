/* The symbols that the kernel exports to modules: arrays of struct kernel_symbol, one after the
 * other, and then their names. VMCOREINFO has one of them, by which the arrays are found. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/boot/variables.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"

#define KNOWN "init_uts_ns"
#define MAX_DISTANCE ((uint64_t)1 << 29) /* from the constants to a function or a variable */

struct table {
	struct kti_linux_rodata *rodata;
	bool is_relative; /* each member is 32 bits, and counts from itself */
	uint64_t entry_size, member_size;
};

/* An entry has the value first, and the name second. */
static uint64_t member(const struct table *table, uint64_t entry, unsigned index)
{
	uint64_t at = entry + index * table->member_size,
		 raw = kti_linux_rodata_number(table->rodata, at, table->member_size);

	return table->is_relative ? table->rodata->span.start + at + kti_sign_extend(raw, 32) : raw;
}

/* NULL if that is no entry. */
static const char *name_of(const struct table *table, uint64_t entry)
{
	uint64_t at = member(table, entry, 1) - table->rodata->span.start;

	if (at <= entry + table->entry_size || at >= table->rodata->span.size)
		return NULL;
	kti_linux_rodata_reach(table->rodata, at + BUFSIZ);

	struct kti_cursor rest = kti_cursor_slice(table->rodata->bytes, at, BUFSIZ);
	const char *name = kti_take_string(&rest), *end = name;

	while (kti_is_name_char(*end))
		end++;
	return end > name && !*end ? name : NULL;
}

static bool add(struct kti_linux_variables *variables, const struct table *table, uint64_t entry)
{
	const char *name = name_of(table, entry);
	uint64_t address = member(table, entry, 0);

	if (name && address &&
	    (address - table->rodata->span.start + MAX_DISTANCE < 2 * MAX_DISTANCE ||
	     address < MAX_DISTANCE)) {
		kti_map_add(&variables->exports, name, 0, (void *)(uintptr_t)address);
		kti_map_add(&variables->exported, NULL, address, variables);
	}
	return name;
}

void kti_linux_read_exports(struct kti_query *q, struct kti_linux_variables *variables)
{
	struct kti_object type = kti_struct_at(q, "kernel_symbol", 0);
	struct table table = { &variables->rodata, kti_has(type, "value_offset"),
			       kti_sizeof(q, type),
			       kti_sizeof(q, kti_member(q, type, "value_offset|value")) };
	uint64_t known = kti_vmcoreinfo_symbol(q, KNOWN);

	if (q->error || !table.entry_size || table.member_size < 4 || table.member_size > 8)
		return;
	for (uint64_t name = 0; kti_linux_rodata_find(table.rodata, KNOWN, sizeof(KNOWN), &name);
	     name++) {
		for (uint64_t entry = name - name % table.member_size; entry;) {
			entry -= table.member_size;
			if (member(&table, entry, 0) != known ||
			    member(&table, entry, 1) != table.rodata->span.start + name)
				continue;
			for (uint64_t at = entry; add(variables, &table, at);)
				at += table.entry_size;
			for (uint64_t at = entry; add(variables, &table, at);)
				at -= table.entry_size;
			return;
		}
	}
}
