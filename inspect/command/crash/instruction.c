#include "inspect/command/crash/instruction.h"

#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/debug/code/naming.h"

static const struct kti_column access_columns[] = {
	{ "reads", KTI_AS_BOOLEAN },
	{ "writes", KTI_AS_BOOLEAN },
	{ "address", KTI_AS_ADDRESS },
	{ "base", KTI_AS_ADDRESS, .help = "the value of the base register" },
	{ "expression", KTI_AS_TEXT },
	{ "pointer", KTI_AS_TEXT, .help = "the variable in that register" },
	{ 0 },
};

const struct kti_column kti_instruction_columns[] = {
	{ "address", KTI_AS_ADDRESS },
	{ "bytes", KTI_AS_TEXT },
	{ "text", KTI_AS_TEXT },
	{ "function", KTI_AS_TEXT },
	{ "offset", KTI_AS_NUMBER },
	{ "module", KTI_AS_TEXT },
	{ "file", KTI_AS_TEXT },
	{ "line", KTI_AS_NUMBER },
	{ "current", KTI_AS_BOOLEAN, .help = "the fault, or the frame, is here" },
	{ "origin", KTI_AS_TEXT, .help = "of the bytes: memory, log or image" },
	{ "accesses", KTI_AS_LIST, .fields = access_columns,
	  .help = "the memory operands of a faulting instruction" },
	{ 0 },
};

void kti_put_instruction(struct kti_value *row, const struct kti_instruction *instruction,
			 bool is_current)
{
	static const char *const origins[] = { [KTI_CODE_IN_MEMORY] = "memory",
					       [KTI_CODE_IN_LOG] = "log",
					       [KTI_CODE_IN_IMAGE] = "image" };
	const struct kti_frame *place = &instruction->place;

	kti_put(row, "address", place->has_pc ? KTI_ADDRESS : KTI_NULL, place->pc);
	kti_put_text(row, "bytes",
		     kti_arena_hex(row->arena, instruction->bytes.at, instruction->bytes.left));
	kti_put_text(row, "text", instruction->text);
	kti_put_text(row, "function",
		     place->function ? kti_demangle(place->function, row->arena) : NULL);
	kti_put(row, "offset", place->has_offset ? KTI_UNSIGNED : KTI_NULL, place->offset);
	kti_put_text(row, "module", place->module);
	kti_put_text(row, "file", place->file);
	kti_put(row, "line", place->line ? KTI_UNSIGNED : KTI_NULL, place->line);
	kti_put(row, "current", KTI_TRUTH, is_current);
	kti_put_text(row, "origin", origins[instruction->origin]);
}

static void put_accesses(struct kti_value *list, struct kti_program *program,
			 const struct kti_instruction *instruction, const struct kti_regs *regs)
{
	for (size_t i = 0; i < instruction->accesses.count; i++) {
		const struct kti_access *access = &instruction->accesses.items[i];
		struct kti_named_access named =
			kti_name_access(program, instruction, access, list->arena);
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);
		enum kti_value_kind direction =
			access->reads || access->writes ? KTI_TRUTH : KTI_NULL;
		uint64_t address = 0;
		bool is_known = kti_access_address(access, regs, &address);
		bool has_base = is_known && access->base != KTI_NO_REG;

		kti_put(out, "reads", direction, access->reads);
		kti_put(out, "writes", direction, access->writes);
		kti_put(out, "address", is_known ? KTI_ADDRESS : KTI_NULL, address);
		kti_put(out, "base", has_base ? KTI_ADDRESS : KTI_NULL,
			has_base ? regs->value[access->base] : 0);
		kti_put_text(out, "expression", named.expression);
		kti_put_text(out, "pointer", named.pointer);
	}
}

void kti_put_faulting_instruction(struct kti_value *row, struct kti_program *program,
				  const struct kti_panic *panic,
				  const struct kti_instruction *instruction)
{
	struct kti_value *record =
		kti_put(row, "instruction", instruction ? KTI_RECORD : KTI_NULL, 0);

	if (!instruction)
		return;
	kti_put_instruction(record, instruction, true);
	put_accesses(kti_put(record, "accesses", KTI_LIST, 0), program, instruction,
		     panic->stack.frames.items->regs);
}

static void show_access(struct kti_screen *screen, const struct kti_value *access)
{
	bool reads = kti_get(access, "reads")->number, writes = kti_get(access, "writes")->number;
	const struct kti_value *address = kti_get(access, "address"),
			       *base = kti_get(access, "base");
	const char *expression = kti_get(access, "expression")->text;

	if (!address->kind)
		return;
	kti_print(screen, KTI_PLAIN, "; %s ",
		  reads ? (writes ? "changes" : "reads") : (writes ? "writes" : "uses"));
	if (!expression) {
		kti_print(screen, KTI_PLAIN, "0x%" PRIx64, address->number);
		return;
	}
	kti_print(screen, KTI_PLAIN, "%s, and %s is ", expression,
		  kti_get_text(access, "pointer", ""));
	if (base->number)
		kti_print(screen, KTI_PLAIN, "0x%" PRIx64, base->number);
	else
		kti_print(screen, KTI_PLAIN, "NULL");
}

void kti_show_faulting_instruction(struct kti_screen *screen, const struct kti_value *row,
				   size_t indent)
{
	const struct kti_value *instruction = kti_get(row, "instruction");

	if (!instruction->kind)
		return;
	kti_tab(screen, indent);
	kti_print(screen, KTI_PLAIN, "executing ");
	kti_print(screen, KTI_NAME, "%s", kti_get_text(instruction, "text", ""));
	for (const struct kti_value *access = kti_get(instruction, "accesses")->first; access;
	     access = access->next)
		show_access(screen, access);
	if (!strcmp(kti_get_text(instruction, "origin", ""), "image"))
		kti_print(screen, KTI_FAINT, " (as in the kernel's image)");
	kti_newline(screen);
}
