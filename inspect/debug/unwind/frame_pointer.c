#include "inspect/debug/unwind/frame_pointer.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/arch/code.h"
#include "inspect/debug/object/object.h"

#define LARGEST_FRAME 16384
#define STACK_ALIGNMENT 16
#define LONGEST_CALL 8
#define LONGEST_PROLOGUE 64
#define LONGEST_EPILOGUE 48
#define CODE_SEARCHED 1024 /* for the instruction that sets the frame pointer */

const char kti_interrupted_doubt[] =
	"partly found by frame pointers, so the caller of an interrupted function may be missing";

const char kti_frameless_doubt[] =
	"frames may be missing after code that has neither unwind information nor a frame record";

struct record {
	uint64_t address, fp, pc;
	bool is_leaf; /* it has only a frame pointer, which was read as `pc` */
};

/* Read as much of the code as there is. A panic record holds no code, but the image has it. */
static struct kti_cursor read_code(struct kti_program *program, uint64_t address, uint8_t *bytes,
				   size_t size)
{
	struct kti_cursor code = { .at = bytes, .big_endian = program->arch->big_endian };
	struct kti_module *kernel = &program->kernel;

	if (program->memory)
		kti_error_free(kti_memory_read(program->memory, address, bytes, size, &code.left));
	if (!code.left && kernel->image)
		code = kti_cursor_slice(kti_image_bytes_at(kernel->image, address - kernel->bias),
					0, size);
	return code;
}

bool kti_follows_call(struct kti_program *program, uint64_t address, uint64_t *callee)
{
	uint8_t bytes[LONGEST_CALL];
	struct kti_cursor code = read_code(program, address - sizeof(bytes), bytes, sizeof(bytes));

	*callee = 0;
	return code.left == sizeof(bytes) &&
	       kti_ends_with_call(program->arch, code, address, callee);
}

static bool follows_call_to(struct kti_program *program, uint64_t address,
			    const struct kti_symbol *function)
{
	uint64_t callee;

	return kti_follows_call(program, address, &callee) && callee == function->address;
}

/* gcc moves unlikely code to NAME.cold, which runs in the frame of NAME. */
static const struct kti_symbol *function_at(struct kti_program *program, uint64_t address)
{
	struct kti_place place = kti_code_place(program, address);
	const char *suffix = place.symbol ? strstr(place.symbol->name, ".cold") : NULL;

	if (!suffix || !place.module)
		return place.symbol;

	char *name = kti_format("%.*s", (int)(suffix - place.symbol->name), place.symbol->name);
	size_t count = 0;
	const struct kti_symbol *whole = kti_symtab_find(&place.module->symtab, name, &count);

	free(name);
	return count == 1 ? whole : place.symbol;
}

static bool has_set_frame_pointer(const struct kti_unwinder *unwinder,
				  const struct kti_symbol *function)
{
	struct kti_program *program = unwinder->program;
	uint64_t size = unwinder->regs.value[program->arch->pc] - function->address;
	uint8_t bytes[CODE_SEARCHED];

	if (function->size)
		size = KTI_MIN(size, function->size);
	return kti_sets_frame_pointer(program->arch, read_code(program, function->address, bytes,
							       KTI_MIN(size, sizeof(bytes))));
}

static void step_to(struct kti_unwinder *unwinder, uint64_t pc, uint64_t fp)
{
	const struct kti_arch *arch = unwinder->program->arch;

	unwinder->regs.known = 0;
	kti_regs_set(&unwinder->regs, arch->pc,
		     pc ? kti_strip_signature(unwinder->program, pc) : 0);
	kti_regs_set(&unwinder->regs, arch->fp, fp);
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
}

/* After any call of its own, the link register points into the function itself. */
static bool step_by_link(struct kti_unwinder *unwinder, const struct kti_symbol *function,
			 uint64_t recorded)
{
	struct kti_program *program = unwinder->program;
	const struct kti_arch *arch = program->arch;
	uint64_t link = kti_strip_signature(program, unwinder->regs.value[arch->link]);

	if (!kti_regs_has(&unwinder->regs, arch->link) ||
	    link == kti_strip_signature(program, recorded) ||
	    function_at(program, link - 1) == function ||
	    !kti_follows_call(program, link, &(uint64_t){ 0 }))
		return false;
	step_to(unwinder, link, unwinder->regs.value[arch->fp]);
	return true;
}

/* Where the return address is if the function has pushed nothing but, perhaps, the frame pointer.
 * 0 unless a call ends at the address that is there. */
static uint64_t find_top_slot(const struct kti_unwinder *unwinder, uint64_t *link)
{
	struct kti_program *program = unwinder->program;
	const struct kti_arch *arch = program->arch;
	struct kti_query q = kti_query_of(program, NULL);
	uint64_t slot = unwinder->regs.value[arch->sp];

	if (!kti_regs_has(&unwinder->regs, arch->sp))
		return 0;
	if (kti_read_at(&q, slot, arch->word_size) == unwinder->regs.value[arch->fp])
		slot += arch->word_size;
	*link = kti_read_at(&q, slot, arch->word_size);
	return kti_worked(&q) && kti_follows_call(program, *link, &(uint64_t){ 0 }) ? slot : 0;
}

static bool is_returning(const struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;
	uint8_t bytes[LONGEST_EPILOGUE];

	return arch->isa->only_returns &&
	       arch->isa->only_returns(read_code(unwinder->program, unwinder->regs.value[arch->pc],
						 bytes, sizeof(bytes)));
}

/* An unset variable can hold an old return address, so the code has to agree. */
static bool step_by_top_slot(struct kti_unwinder *unwinder, const struct kti_symbol *function,
			     uint64_t recorded)
{
	struct kti_program *program = unwinder->program;
	const struct kti_arch *arch = program->arch;
	uint64_t link, slot = find_top_slot(unwinder, &link);

	if (!slot)
		return false;
	if (has_set_frame_pointer(unwinder, function) && !is_returning(unwinder) &&
	    (follows_call_to(program, recorded, function) ||
	     !follows_call_to(program, link, function)))
		return false;
	step_to(unwinder, link, unwinder->regs.value[arch->fp]);
	kti_regs_set(&unwinder->regs, arch->sp, slot + arch->word_size);
	return true;
}

bool kti_step_from_frameless(struct kti_unwinder *unwinder, uint64_t recorded)
{
	struct kti_program *program = unwinder->program;
	const struct kti_symbol *function =
		unwinder->is_exact ? function_at(program, kti_unwinder_address(unwinder)) : NULL;

	return function && kti_regs_has(&unwinder->regs, program->arch->fp) &&
	       (program->arch->link ? step_by_link : step_by_top_slot)(unwinder, function,
								       recorded);
}

/* A record whose address follows no call was made by a trap's entry code, and the function that the
 * trap interrupted may have none. */
bool kti_owns_record(const struct kti_unwinder *unwinder, uint64_t recorded)
{
	struct kti_program *program = unwinder->program;
	const struct kti_symbol *function = function_at(program, kti_unwinder_address(unwinder));
	uint64_t callee;

	if (!function)
		return false;
	if (!recorded)
		return has_set_frame_pointer(unwinder, function);
	return kti_follows_call(program, kti_strip_signature(program, recorded), &callee) &&
	       (callee == function->address || has_set_frame_pointer(unwinder, function));
}

static struct kti_error *read_record(struct kti_program *program, uint64_t fp,
				     struct record *record)
{
	const struct kti_arch *arch = program->arch;
	struct kti_query q = kti_query_of(program, NULL);

	*record = (struct record){ .address = fp + (uint64_t)(int64_t)arch->frame_record };
	if (!fp)
		return NULL;
	record->fp = kti_read_at(&q, record->address, arch->word_size);
	record->pc = kti_read_at(&q, record->address + arch->word_size, arch->word_size);
	record->is_leaf = arch->has_short_leaf_record && record->pc > fp &&
			  record->pc - fp < LARGEST_FRAME && !(record->pc % STACK_ALIGNMENT);
	return kti_take_error(&q);
}

static struct kti_error *read_full_record(struct kti_unwinder *unwinder, struct record *record)
{
	uint64_t *fp = &unwinder->regs.value[unwinder->program->arch->fp];

	KTI_TRY(read_record(unwinder->program, *fp, record));
	if (!record->is_leaf)
		return NULL;
	*fp = record->pc;
	return read_record(unwinder->program, *fp, record);
}

static void follow(struct kti_unwinder *unwinder, const struct record *record)
{
	const struct kti_arch *arch = unwinder->program->arch;
	bool is_last = !unwinder->regs.value[arch->fp];

	step_to(unwinder, record->pc, record->fp);
	if (arch->record_ends_frame)
		kti_regs_set(&unwinder->regs, arch->sp, record->address + 2 * arch->word_size);
	if (is_last)
		unwinder->step = KTI_STEP_OUTERMOST;
}

struct kti_error *kti_step_by_record(struct kti_unwinder *unwinder)
{
	struct record record;

	KTI_TRY(read_full_record(unwinder, &record));
	follow(unwinder, &record);
	return NULL;
}

struct kti_error *kti_step_by_frame_pointer(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	struct kti_unwinder next = *unwinder;
	struct record record;

	if (!kti_regs_has(&next.regs, program->arch->fp))
		return NULL;

	struct kti_error *err = read_full_record(&next, &record);

	if (kti_step_from_frameless(&next, record.pc)) {
		kti_error_free(err);
		*unwinder = next;
		return NULL;
	}
	KTI_TRY(err);

	/* Without names nothing can be proved, and only interrupted functions are in doubt. */
	bool is_sure = !kti_program_has_names(program) ? !next.is_exact
						       : !next.regs.value[program->arch->fp] ||
								 kti_owns_record(&next, record.pc);

	if (!is_sure)
		next.doubt = next.is_exact ? kti_interrupted_doubt : kti_frameless_doubt;
	follow(&next, &record);
	*unwinder = next;
	return NULL;
}

struct kti_error *kti_step_by_prologue(struct kti_unwinder *unwinder,
				       const struct kti_symbol *function, bool is_first_call)
{
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	const struct kti_arch *arch = q.program->arch;
	struct kti_regs caller = unwinder->regs;
	uint8_t bytes[LONGEST_PROLOGUE];
	struct kti_cursor code = {
		.at = bytes,
		.left = KTI_MIN(sizeof(bytes), caller.value[arch->pc] - function->address),
		.big_endian = arch->big_endian,
	};
	struct kti_prologue prologue;

	KTI_TRY(kti_memory_read(q.program->memory, function->address, bytes, code.left, NULL));
	if (!arch->isa->read_prologue)
		return NULL;

	bool is_whole = arch->isa->read_prologue(code, &prologue);
	uint64_t slot = caller.value[arch->sp] + prologue.size;
	uint64_t end = slot + (is_whole ? 1 : is_first_call ? LARGEST_FRAME : 0);

	/* The rest of the function may have moved the stack too, so the result needs this proof. */
	while (slot < end && !q.error &&
	       !follows_call_to(q.program, kti_read_at(&q, slot, arch->word_size), function))
		slot += arch->word_size;
	if (slot >= end)
		return kti_take_error(&q);
	caller.known &= (uint64_t)1 << arch->fp;
	kti_regs_set(&caller, arch->pc, kti_read_at(&q, slot, arch->word_size));
	kti_regs_set(&caller, arch->sp, slot + arch->word_size);
	if (prologue.fp_at)
		kti_regs_set(&caller, arch->fp,
			     kti_read_at(&q, slot - prologue.fp_at, arch->word_size));
	KTI_TRY(kti_take_error(&q));
	unwinder->regs = caller;
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
	return NULL;
}
