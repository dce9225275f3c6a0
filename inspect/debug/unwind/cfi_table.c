#include "inspect/debug/unwind/cfi_table.h"

#include <dwarf.h>
#include <stdlib.h>

#define LONG_FORMAT 0xffffffff
#define MAX_REMEMBERED 8

struct section {
	struct kti_section contents;
	bool is_eh;
	size_t word_size;
};

/* What the entries for many functions have in common. */
struct cie {
	uint64_t code_unit, data_unit, return_reg;
	unsigned encoding; /* of addresses */
	bool has_extra_data, is_trap;
	struct kti_cursor instructions;
};

struct fde {
	uint64_t start, size;
	const struct section *section;
	uint64_t offset;
};

struct kti_cfi_table {
	struct section sections[2];
	KTI_VECTOR(struct fde) fdes;
};

/* Take an entry's body, and set *cie_at to where its CIE is, or to UINT64_MAX if it is one. */
static struct kti_cursor take_entry(const struct section *section, struct kti_cursor *rest,
				    uint64_t *cie_at)
{
	uint64_t len = kti_take(rest, 4);
	size_t id_size = len == LONG_FORMAT && !section->is_eh ? 8 : 4;

	if (len == LONG_FORMAT)
		len = kti_take(rest, 8);

	uint64_t here = section->contents.bytes.left - rest->left;
	struct kti_cursor body = kti_take_bytes(rest, len);
	uint64_t id = kti_take(&body, id_size);

	if (section->is_eh)
		*cie_at = id ? here - id : UINT64_MAX;
	else
		*cie_at = id_size == 4 && id == UINT32_MAX ? UINT64_MAX : id;
	return body;
}

static uint64_t take_address(const struct section *section, struct kti_cursor *from,
			     unsigned encoding)
{
	uint64_t here =
		section->contents.address + (uint64_t)(from->at - section->contents.bytes.at);
	unsigned form = encoding & 7, base = encoding & 0x70;
	size_t size = form ? (size_t)1 << (form - 1) : section->word_size;

	if (form == DW_EH_PE_uleb128 || size > 8 || (base && base != DW_EH_PE_pcrel)) {
		from->bad = true;
		return 0;
	}

	uint64_t value = kti_take(from, size);

	return kti_fit(kti_fit(value, size, encoding & 8) + (base ? here : 0), section->word_size,
		       false);
}

static bool read_cie(const struct section *section, uint64_t offset, struct cie *cie)
{
	struct kti_cursor rest = kti_cursor_slice(section->contents.bytes, offset, UINT64_MAX),
			  extra = { 0 };
	struct kti_cursor body = take_entry(section, &rest, &offset);
	uint64_t version = kti_take(&body, 1);
	const char *augmentation = kti_take_string(&body);

	kti_take(&body, version >= 4 ? 2 : 0); /* the sizes of an address and of a segment */
	*cie = (struct cie){ .code_unit = kti_take_uleb(&body) };
	cie->data_unit = (uint64_t)kti_take_sleb(&body);
	cie->return_reg = version == 1 ? kti_take(&body, 1) : kti_take_uleb(&body);
	if ((cie->has_extra_data = *augmentation == 'z'))
		extra = kti_take_bytes(&body, kti_take_uleb(&body));
	for (const char *letter = augmentation + cie->has_extra_data; *letter; letter++) {
		if (*letter == 'R')
			cie->encoding = (unsigned)kti_take(&extra, 1);
		else if (*letter == 'P')
			take_address(section, &extra, (unsigned)kti_take(&extra, 1));
		else if (*letter == 'L')
			kti_take(&extra, 1);
		else if (*letter == 'S')
			cie->is_trap = true;
		else if (*letter != 'B')
			return false;
	}
	cie->instructions = body;
	return offset == UINT64_MAX && !body.bad && !extra.bad;
}

/* Take an entry, and return its instructions; a bad cursor unless it is a sound FDE. */
static struct kti_cursor take_fde(const struct section *section, struct kti_cursor *rest,
				  struct fde *fde, struct cie *cie)
{
	uint64_t cie_at;

	*fde = (struct fde){ .section = section,
			     .offset = section->contents.bytes.left - rest->left };

	struct kti_cursor body = take_entry(section, rest, &cie_at);

	if (body.bad || !read_cie(section, cie_at, cie))
		return (struct kti_cursor){ .bad = true };
	fde->start = take_address(section, &body, cie->encoding);
	fde->size = take_address(section, &body, cie->encoding & 7);
	if (cie->has_extra_data)
		kti_take_bytes(&body, kti_take_uleb(&body));
	return body;
}

static void add_section(struct kti_cfi_table *table, struct section from, struct kti_arena *arena)
{
	struct section *section = &table->sections[from.is_eh];
	struct fde fde;
	struct cie cie;

	*section = from;
	/* Code that the linker discarded is left at address 0. */
	for (struct kti_cursor rest = section->contents.bytes; rest.left;)
		if (!take_fde(section, &rest, &fde, &cie).bad && fde.start && fde.size)
			*KTI_PUSH(arena, &table->fdes) = fde;
}

struct kti_cfi_table *kti_cfi_table_read(struct kti_image *image, struct kti_arena *arena)
{
	struct kti_cfi_table *table = KTI_NEW(arena, struct kti_cfi_table);

	for (size_t is_eh = 0; is_eh < 2; is_eh++) {
		struct section section = { .is_eh = is_eh, .word_size = image->word_size };

		kti_error_free(kti_image_section(image, is_eh ? ".eh_frame" : ".debug_frame",
						 &section.contents));
		add_section(table, section, arena);
	}
	KTI_SORT(&table->fdes, kti_compare_keys);
	return table;
}

struct kti_cfi_table *kti_cfi_table_of(struct kti_section eh_frame, size_t word_size,
				       struct kti_arena *arena)
{
	struct kti_cfi_table *table = KTI_NEW(arena, struct kti_cfi_table);

	add_section(table,
		    (struct section){ .contents = eh_frame, .is_eh = true, .word_size = word_size },
		    arena);
	KTI_SORT(&table->fdes, kti_compare_keys);
	return table;
}

struct machine {
	const struct cie *cie;
	struct kti_cursor code;
	uint64_t distance; /* from the row's address to the wanted one */
	struct kti_cfi_row row, initial, remembered[MAX_REMEMBERED];
	size_t depth;
	struct kti_rule ignored;
};

static uint64_t column_of(const struct cie *cie, uint64_t reg)
{
	return reg == cie->return_reg && reg >= KTI_MAX_REGS ? KTI_FAR_LINK : reg;
}

static struct kti_rule *rule_of(struct machine *machine, uint64_t reg)
{
	reg = column_of(machine->cie, reg);
	return reg < KTI_MAX_REGS ? &machine->row.regs[reg] : &machine->ignored;
}

static uint64_t take_offset(struct machine *machine, bool is_signed)
{
	return machine->cie->data_unit * (is_signed ? (uint64_t)kti_take_sleb(&machine->code)
						    : kti_take_uleb(&machine->code));
}

static struct kti_rule take_expression(struct machine *machine, bool is_address)
{
	return (struct kti_rule){ KTI_RULE_EXPRESSION, is_address, 0, 0,
				  kti_take_bytes(&machine->code, kti_take_uleb(&machine->code)) };
}

static void advance(struct machine *machine, uint64_t units)
{
	if (units * machine->cie->code_unit > machine->distance)
		machine->code.left = 0;
	else
		machine->distance -= units * machine->cie->code_unit;
}

static void set_register_rule(struct machine *machine, unsigned operation, uint64_t reg)
{
	struct kti_rule *rule = rule_of(machine, reg);

	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		*rule = (struct kti_rule){
			.kind = KTI_RULE_CFA,
			.is_address = operation == DW_CFA_offset_extended ||
				      operation == DW_CFA_offset_extended_sf,
			.offset = take_offset(machine, operation == DW_CFA_offset_extended_sf ||
							       operation == DW_CFA_val_offset_sf),
		};
		break;
	case DW_CFA_restore_extended:
		*rule = machine->initial
				.regs[KTI_MIN(column_of(machine->cie, reg), KTI_MAX_REGS - 1)];
		break;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		*rule = (struct kti_rule){ .kind = operation == DW_CFA_undefined
							   ? KTI_RULE_UNDEFINED
							   : KTI_RULE_SAME };
		break;
	case DW_CFA_register:
		*rule = (struct kti_rule){ .kind = KTI_RULE_REGISTER,
					   .reg = kti_take_uleb(&machine->code) };
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		*rule = take_expression(machine, operation == DW_CFA_expression);
		break;
	default:
		machine->code.bad = true;
	}
}

static void execute(struct machine *machine, unsigned operation)
{
	struct kti_cursor *code = &machine->code;
	struct kti_rule *cfa = &machine->row.cfa;

	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* On arm64 this opcode marks a signed return address. */
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, kti_take(code, (size_t)1 << (operation - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		*cfa = (struct kti_rule){ .kind = KTI_RULE_REGISTER, .reg = kti_take_uleb(code) };
		cfa->offset = operation == DW_CFA_def_cfa ? kti_take_uleb(code)
							  : take_offset(machine, true);
		break;
	case DW_CFA_def_cfa_register:
		cfa->kind = KTI_RULE_REGISTER;
		cfa->reg = kti_take_uleb(code);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = operation == DW_CFA_def_cfa_offset ? kti_take_uleb(code)
								 : take_offset(machine, true);
		break;
	case DW_CFA_def_cfa_expression:
		*cfa = take_expression(machine, false);
		break;
	case DW_CFA_remember_state:
		if (!(code->bad = machine->depth == MAX_REMEMBERED))
			machine->remembered[machine->depth++] = machine->row;
		break;
	case DW_CFA_restore_state:
		if (!(code->bad = !machine->depth))
			machine->row = machine->remembered[--machine->depth];
		break;
	case DW_CFA_GNU_args_size:
		kti_take_uleb(code);
		break;
	default:
		set_register_rule(machine, operation, kti_take_uleb(code));
	}
}

/* Three instructions keep their operand in the low six bits of their first byte. */
static bool run(struct machine *machine, struct kti_cursor code)
{
	for (machine->code = code; machine->code.left && !machine->code.bad;) {
		unsigned byte = (unsigned)kti_take(&machine->code, 1), high = byte & 0xc0,
			 low = byte & 0x3f;

		if (high == DW_CFA_advance_loc)
			advance(machine, low);
		else if (high)
			set_register_rule(machine,
					  high == DW_CFA_offset ? DW_CFA_offset_extended
								: DW_CFA_restore_extended,
					  low);
		else
			execute(machine, byte);
	}
	return !machine->code.bad;
}

bool kti_cfi_table_row(const struct kti_cfi_table *table, uint64_t address, struct kti_cfi_row *row)
{
	size_t count = KTI_COUNT_UP_TO(&table->fdes, address);
	struct fde fde = count ? table->fdes.items[count - 1] : (struct fde){ 0 };
	struct cie cie = { 0 };

	if (address - fde.start >= fde.size)
		return false;

	struct kti_cursor rest =
		kti_cursor_slice(fde.section->contents.bytes, fde.offset, UINT64_MAX);
	struct kti_cursor instructions = take_fde(fde.section, &rest, &fde, &cie);
	struct machine machine = { .cie = &cie, .distance = address - fde.start };

	if (!run(&machine, cie.instructions))
		return false;
	machine.initial = machine.row;
	if (!run(&machine, instructions) || machine.row.cfa.kind == KTI_RULE_SAME)
		return false;
	*row = machine.row;
	row->return_reg = (unsigned)column_of(&cie, cie.return_reg);
	row->is_trap = cie.is_trap;
	return true;
}
