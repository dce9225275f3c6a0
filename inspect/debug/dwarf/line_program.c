/* Runs a unit's line program. libdwarf makes several allocations for each row, which was most of
 * the time that a backtrace took. */
#include <stdlib.h>

#include "inspect/debug/dwarf/private.h"

struct kti_sequence {
	uint64_t start, end;
	size_t first, count; /* of its rows, whose addresses never fall */
};

struct machine {
	struct kti_arena *arena;
	struct kti_line_table *table;
	struct kti_cursor code, operand_counts;
	uint64_t step, line_base, line_range, first_special;
	struct kti_line_row row;
	size_t first; /* row of this sequence */
};

static void read_header(struct machine *machine, struct kti_cursor rest)
{
	size_t offset_size;

	machine->code = kti_take_unit(&rest, &offset_size);
	machine->table->version = (unsigned)kti_take(&machine->code, 2);
	kti_take(&machine->code, machine->table->version >= 5 ? 2 : 0); /* two sizes */

	struct kti_cursor header =
		kti_take_bytes(&machine->code, kti_take(&machine->code, offset_size));

	machine->step = kti_take(&header, 1);
	kti_take(&header, machine->table->version >= 4 ? 2 : 1); /* for VLIW, and for statements */
	machine->line_base = kti_sign_extend(kti_take(&header, 1), 8);
	machine->line_range = kti_take(&header, 1);
	machine->first_special = kti_take(&header, 1);
	machine->operand_counts = kti_take_bytes(&header, machine->first_special - 1);
	machine->code.bad |= header.bad || !machine->line_range;
}

/* Of the rows for one address, the last counts. */
static void add_row(struct machine *machine)
{
	struct kti_line_table *table = machine->table;

	if (table->rows.count > machine->first &&
	    KTI_LAST(&table->rows)->address == machine->row.address)
		table->rows.count--;
	*KTI_PUSH(machine->arena, &table->rows) = machine->row;
}

static void end_sequence(struct machine *machine)
{
	struct kti_line_table *table = machine->table;
	size_t count = table->rows.count - machine->first;
	uint64_t start = count ? table->rows.items[machine->first].address : 0;

	/* Code that the linker discarded is left at address 0. */
	if (start && start < machine->row.address)
		*KTI_PUSH(machine->arena, &table->sequences) =
			(struct kti_sequence){ start, machine->row.address, machine->first, count };
	machine->first = table->rows.count;
	machine->row = (struct kti_line_row){ .file = 1, .line = 1 };
}

static void execute(struct machine *machine, uint64_t operation)
{
	struct kti_cursor *code = &machine->code, operands;
	struct kti_line_row *row = &machine->row;

	switch (operation) {
	case 0:
		operands = kti_take_bytes(code, kti_take_uleb(code));
		operation = kti_take(&operands, 1);
		if (operation == DW_LNE_end_sequence)
			end_sequence(machine);
		else if (operation == DW_LNE_set_address)
			row->address = kti_take(&operands, KTI_MIN(operands.left, 8));
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		row->address += machine->step * kti_take_uleb(code);
		break;
	case DW_LNS_advance_line:
		row->line += (unsigned)kti_take_sleb(code);
		break;
	case DW_LNS_set_file:
		row->file = (unsigned)kti_take_uleb(code);
		break;
	case DW_LNS_const_add_pc:
		row->address +=
			(UINT8_MAX - machine->first_special) / machine->line_range * machine->step;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += kti_take(code, 2);
		break;
	default:
		for (unsigned i = 0; i < machine->operand_counts.at[operation - 1]; i++)
			kti_take_uleb(code);
	}
}

void kti_line_table_read(struct kti_dwarf *dwarf, uint64_t offset, struct kti_line_table *table)
{
	struct machine machine = { .arena = &dwarf->arena,
				   .table = table,
				   .row = { .file = 1, .line = 1 } };

	read_header(&machine,
		    kti_cursor_slice(dwarf->sections[KTI_DEBUG_LINE].bytes, offset, UINT64_MAX));
	while (machine.code.left && !machine.code.bad) {
		uint64_t operation = kti_take(&machine.code, 1),
			 special = operation - machine.first_special;

		if (operation < machine.first_special) {
			execute(&machine, operation);
			continue;
		}
		machine.row.address += special / machine.line_range * machine.step;
		machine.row.line += (unsigned)(machine.line_base + special % machine.line_range);
		add_row(&machine);
	}
	if (machine.code.bad)
		kti_dwarf_fail(dwarf,
			       kti_error(KTI_ECORRUPT, "the line table at 0x%" PRIx64 " is corrupt",
					 offset));
	KTI_SORT(&table->sequences, kti_compare_keys);
}

struct kti_line_row kti_line_table_find(const struct kti_line_table *table, uint64_t address)
{
	size_t count = KTI_COUNT_UP_TO(&table->sequences, address);
	const struct kti_sequence *sequence = count ? &table->sequences.items[count - 1] : NULL;

	if (!sequence || address >= sequence->end)
		return (struct kti_line_row){ 0 };

	const struct kti_line_row *rows = table->rows.items + sequence->first;

	count = kti_count_up_to(rows, sequence->count, sizeof(*rows), address);
	return rows[count - (count > 0)];
}
