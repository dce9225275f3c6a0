/* A bad access to memory: which pointer it went through, and where that came from. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/command/why/inquest.h"
#include "inspect/command/why/words.h"
#include "inspect/debug/code/naming.h"
#include "inspect/debug/code/opcodes.h"
#include "inspect/model/identity.h"

#define NULL_PAGE 4096
#define MAX_MEMBER ((uint64_t)1 << 24) /* the offset of any structure's member is less */
#define MAX_ERRNO 4095
#define LOADS_SEARCHED 12  /* instructions before the fault */
#define CODE_SEARCHED 4096 /* bytes, so as to decode from the start of most functions */
#define TICK_NS 10000000   /* the longest */
#define LEAST_TEXT 6       /* bytes, for a pointer to pass for text */

struct fault {
	struct kti_inquest *inquest;
	struct kti_program *program;
	struct kti_arena *arena;
	const struct kti_frame *frame; /* that faulted; may be NULL */
	const struct kti_regs *regs;   /* may be NULL */
	struct kti_instruction instruction;
	const struct kti_access *access; /* the operand that faulted, or NULL */
	bool has_address, is_jump;
	bool is_reported; /* the kernel said that the trap was for a bad access */
	uint64_t address;
	uint64_t pointer; /* the operand's base if that is known, and otherwise the address */
};

/* A register that points into a slab object. */
struct source {
	const char *name; /* NULL if there is none */
	uint64_t value;
	struct kti_identity object;
	bool is_loaded_from; /* the code took the bad pointer from this object */
};

/* ---- The access */

/* A report's address may have lost the tag in its top byte. */
static bool is_same_address(uint64_t a, uint64_t b)
{
	return a << 8 == b << 8;
}

static void find_operand(struct fault *fault)
{
	const struct kti_accesses *accesses = &fault->instruction.accesses;
	uint64_t address;

	for (const struct kti_access *at = accesses->items; at < accesses->items + accesses->count;
	     at++) {
		if (at->base == KTI_NO_REG || !kti_access_address(at, fault->regs, &address) ||
		    (fault->has_address ? !is_same_address(address, fault->address)
					: accesses->count > 1))
			continue;
		/* A copy, since the fault itself is passed by value. */
		fault->access = memcpy(KTI_NEW(fault->arena, struct kti_access), at, sizeof(*at));
		fault->has_address = true;
		fault->address = address;
		fault->pointer = fault->regs->value[at->base];
		return;
	}
}

static struct fault read_fault(struct kti_inquest *inquest, struct kti_meaning meaning)
{
	const struct kti_stack *stack = &inquest->cause->stack;
	struct fault fault = { inquest,
			       &inquest->target->program,
			       inquest->arena,
			       .has_address = meaning.has_address,
			       .is_reported = !strcmp(meaning.kind, "bad_access"),
			       .address = meaning.address,
			       .pointer = meaning.address };

	KTI_EACH(frame, &stack->frames)
		if (!fault.frame && !frame->inlined &&
		    (stack->frames.items->interrupted || stack->frames.items->regs))
			fault.frame = frame;
	if (!fault.frame)
		return fault;
	fault.regs = stack->frames.items->regs;
	fault.is_jump =
		fault.has_address && fault.frame->has_pc && fault.frame->pc == fault.address;
	if (!fault.is_jump && (inquest->target->core || inquest->cause->code.bytes.left) &&
	    kti_cause_instruction(inquest)) {
		fault.instruction = *kti_cause_instruction(inquest);
		find_operand(&fault);
	}
	return fault;
}

static const char *register_name(const struct fault *fault, int reg)
{
	return fault->program->arch->reg_names[reg];
}

static const char *offset_words(const struct fault *fault, int64_t offset)
{
	return offset ? kti_arena_format(fault->arena, "%c0x%" PRIx64, offset < 0 ? '-' : '+',
					 offset < 0 ? 0 - (uint64_t)offset : (uint64_t)offset)
		      : "";
}

/* As in "flush+0x2b read through rbx+0x18, and rbx is NULL". */
static const char *describe(const struct fault *fault, const char *what)
{
	const struct kti_access *access = fault->access;
	const char *site = kti_frame_words(
		fault->arena, fault->frame && !fault->is_jump
				      ? fault->frame
				      : kti_panic_site(fault->inquest->cause, fault->arena));

	if (!access)
		return kti_arena_format(fault->arena, "%s %s 0x%" PRIx64 ", which is %s", site,
					fault->is_jump ? "led to a jump to" : "used the address",
					fault->address, what);

	struct kti_named_access named =
		kti_name_access(fault->program, &fault->instruction, access, fault->arena);

	if (named.expression && (access->reads || access->writes))
		return kti_arena_format(fault->arena, "%s %s %s, and %s is %s", site,
					access->writes ? "wrote" : "read", named.expression,
					named.pointer, what);
	return kti_arena_format(fault->arena, "%s %s through %s%s, and %s is %s", site,
				access->writes  ? "wrote"
				: access->reads ? "read"
						: "went",
				register_name(fault, access->base),
				offset_words(fault, (int64_t)(fault->address - fault->pointer)),
				register_name(fault, access->base), what);
}

/* ---- Where the pointer came from */

static bool is_free(const struct source *source)
{
	return source->name && source->object.fact.state == KTI_OBJECT_FREE;
}

static struct source source_at(const struct fault *fault, int reg)
{
	if (!kti_regs_has(fault->regs, (uint64_t)reg))
		return (struct source){ 0 };

	uint64_t value = fault->regs->value[reg];
	struct kti_identity object = kti_identify(fault->inquest->target, value, fault->arena);

	return object.fact.kind && !strcmp(object.fact.kind, "slab")
		       ? (struct source){ register_name(fault, reg), value, object, false }
		       : (struct source){ 0 };
}

static kti_instructions code_before(const struct fault *fault)
{
	struct kti_code_window window;
	kti_instructions before = { 0 };

	if (fault->access && fault->inquest->target->core && fault->frame->has_pc &&
	    kti_succeeded(kti_read_code(fault->program, fault->frame->pc, CODE_SEARCHED,
					KTI_LONGEST_INSTRUCTION, fault->arena, &window)))
		kti_error_free(kti_list_code(fault->program, &window, LOADS_SEARCHED, 0,
					     fault->arena, &before));
	return before;
}

static bool names(const struct fault *fault, const struct kti_instruction *instruction, int reg)
{
	struct kti_match match;

	for (const char *text = instruction->text;
	     kti_match_within(text, register_name(fault, reg), &match); text = match.rest)
		if (!kti_is_name_char(*match.rest))
			return true;
	return false;
}

/* The last read of memory that names the faulting operand's base register, or NULL. */
static const struct kti_access *find_load(const struct fault *fault, const kti_instructions *code)
{
	const struct kti_access *load = NULL;

	KTI_EACH(at, code)
		if (at->accesses.count == 1 && !at->accesses.items->writes &&
		    at->accesses.items->base != KTI_NO_REG && names(fault, at, fault->access->base))
			load = at->accesses.items;
	return load;
}

/* A load's base is often overwritten by the time of the fault, and survives only in a copy. */
static bool is_copy(const struct fault *fault, const kti_instructions *code, int reg, int base)
{
	KTI_EACH(at, code)
		if (kti_after(at->text, "mov") || kti_after(at->text, "mv"))
			if (!at->accesses.count && names(fault, at, reg) && names(fault, at, base))
				return true;
	return false;
}

/* Whether the load would yield the bad pointer, if `reg` were its base. */
static bool would_load(const struct fault *fault, struct kti_access load, int reg)
{
	uint64_t address, word;

	load.base = reg;
	return kti_access_address(&load, fault->regs, &address) &&
	       kti_succeeded(kti_program_read_number(fault->program, address,
						     fault->program->arch->word_size, &word)) &&
	       word == fault->pointer;
}

/* The object that the pointer was loaded from. Failing that, poison is laid on any free object. */
static struct source find_source(const struct fault *fault, bool is_poison)
{
	kti_instructions code = code_before(fault);
	const struct kti_access *load = find_load(fault, &code);
	int count = fault->regs ? (int)fault->program->arch->reg_count : 0;
	struct source source = { 0 };

	for (int reg = 0; load && reg < count; reg++) {
		if ((reg == load->base || is_copy(fault, &code, reg, load->base)) &&
		    would_load(fault, *load, reg)) {
			source = source_at(fault, reg);
			source.is_loaded_from = true;
			return source;
		}
	}
	for (int reg = 0; is_poison && reg < count && !is_free(&source); reg++)
		source = source_at(fault, reg);
	return is_free(&source) ? source : (struct source){ 0 };
}

/* The allocator's lists are of the time of the dump, and other CPUs run on while a fault is being
 * reported. The faulting thread frees nothing more if the fault is still on its stack. */
static bool was_freed_before(const struct fault *fault, const struct source *source)
{
	const struct kti_inquest *inquest = fault->inquest;
	const struct kti_track *freed = source->object.fact.freed;
	int64_t dump_ns = inquest->vitals.uptime_ns;

	if (!is_free(source) || !freed)
		return false;
	if (freed->tid > 0 && freed->tid == inquest->cause->tid && fault->frame->activation)
		return true;
	if (inquest->lines.count)
		dump_ns = KTI_MAX(dump_ns, KTI_LAST(&inquest->lines)->time_ns);
	return inquest->cause->time_ns > 0 &&
	       freed->age_ns > dump_ns - inquest->cause->time_ns + TICK_NS;
}

static void tell_track(struct kti_diagnosis *finding, const char *verb,
		       const struct kti_track *track)
{
	struct kti_arena *arena = finding->arena;

	if (track)
		kti_add_evidence(
			finding, "%s by %s in %s%s", verb,
			kti_frame_words(arena, track->stack.frames.items),
			kti_thread_words(arena, track->tid, NULL),
			track->age_ns < 0
				? ""
				: kti_arena_format(
					  arena, ", %s earlier",
					  kti_duration_words(arena, (uint64_t)track->age_ns)));
}

static void tell_source(struct kti_diagnosis *finding, const struct source *source)
{
	if (!source->name)
		return;
	if (source->is_loaded_from)
		kti_add_evidence(finding, "that was loaded from %s, to which %s points",
				 source->object.text, source->name);
	else
		kti_add_evidence(finding, "%s points to %s", source->name, source->object.text);
	tell_track(finding, "freed", source->object.fact.freed);
	tell_track(finding, "allocated", source->object.fact.allocated);
	kti_add_next(finding, "whatis 0x%" PRIx64, source->value);
}

/* ---- The pointer itself */

/* The pointer's bytes as they lay in memory, if they are all printable. Otherwise NULL. */
static const char *as_text(const struct fault *fault)
{
	const struct kti_arch *arch = fault->program->arch;
	char bytes[sizeof(fault->pointer)];

	if (!fault->access || arch->word_size < LEAST_TEXT)
		return NULL;
	for (size_t i = 0; i < arch->word_size; i++)
		bytes[arch->big_endian ? arch->word_size - 1 - i : i] =
			(char)(fault->pointer >> 8 * i);
	return kti_printable_len(bytes, arch->word_size) == arch->word_size
		       ? kti_arena_text(fault->arena, bytes, arch->word_size)
		       : NULL;
}

static struct kti_diagnosis *add(const struct fault *fault, const char *kind, bool is_proved,
				 const char *what)
{
	return kti_add_diagnosis(fault->arena, &fault->inquest->findings, kind,
				 is_proved && fault->is_reported ? KTI_PROVED : KTI_LIKELY, "%s",
				 describe(fault, what));
}

static const char *value_words(const struct fault *fault, const char *remark)
{
	return fault->access
		       ? kti_arena_format(fault->arena, "0x%" PRIx64 ", %s", fault->pointer, remark)
		       : remark;
}

/* With an index or a large displacement, a base of 0 may itself be an index. */
static bool is_null(const struct fault *fault)
{
	return fault->address < NULL_PAGE ||
	       (fault->access && !fault->pointer && fault->access->index == KTI_NO_REG &&
		fault->address + MAX_MEMBER < 2 * MAX_MEMBER);
}

/* Where a base and an index are simply added, either may be the pointer. */
static bool is_null_exactly(const struct fault *fault)
{
	const struct kti_access *access = fault->access;

	if (!access)
		return !fault->address;
	return !fault->pointer && (access->index == KTI_NO_REG || access->scale > 1 ||
				   !fault->regs->value[access->index]);
}

static const char *null_words(const struct fault *fault)
{
	return fault->pointer ? value_words(fault, "NULL plus a small offset") : "NULL";
}

static struct kti_diagnosis *classify(const struct fault *fault, enum kti_poison poison,
				      const struct source *source)
{
	const char *text = as_text(fault);
	const char *name =
		fault->inquest->target->core
			? kti_identify(fault->inquest->target, fault->pointer, fault->arena).text
			: NULL;

	/* An allocator also leaves its poison in an object that is new, and not yet set. */
	if (poison == KTI_FREED_POISON)
		return add(fault, "use_after_free",
			   source->is_loaded_from && was_freed_before(fault, source),
			   value_words(fault, "the poison of freed memory"));
	if (is_free(source))
		return add(fault, "use_after_free", false,
			   is_null(fault) ? null_words(fault)
					  : value_words(fault, "a bad pointer"));
	if (poison == KTI_LIST_POISON)
		return add(
			fault, "list_corruption", false,
			value_words(fault, "the poison of an entry that was taken off its list"));
	if (is_null(fault))
		return add(fault, "null_pointer", is_null_exactly(fault), null_words(fault));
	if (fault->pointer >= 0 - (uint64_t)MAX_ERRNO)
		return add(fault, "wild_pointer", false,
			   fault->access
				   ? kti_arena_format(fault->arena,
						      "%" PRId64
						      ", an error number or an offset from NULL",
						      (int64_t)fault->pointer)
				   : "just below 0, as an error number is");
	if (name)
		return add(fault, "wild_pointer", false, value_words(fault, name));
	if (text)
		return add(fault, "wild_pointer", true,
			   value_words(fault,
				       kti_arena_format(fault->arena, "the text \"%s\"", text)));
	return add(fault, "wild_pointer", false, value_words(fault, "unmapped or protected"));
}

/* A timer or a work item that outlives its module jumps to where the module was. */
static void tell_unloaded(const struct kti_inquest *inquest, struct kti_diagnosis *finding)
{
	struct kti_match match;

	KTI_EACH(line, &inquest->lines)
		if (line->time_ns >= inquest->cause->time_ns &&
		    kti_match_within(line->text, "[last unloaded: %n", &match))
			kti_add_evidence(finding, "the last module to be unloaded was %s",
					 kti_word_copy(inquest->arena, match.word[0]));
}

bool kti_explain_fault(struct kti_inquest *inquest, struct kti_meaning meaning)
{
	struct fault fault = read_fault(inquest, meaning);
	enum kti_poison poison = kti_poison_near(fault.pointer);

	/* Any trap may come at an instruction that has a memory operand. */
	if (!fault.has_address || (!fault.is_reported && !poison && !is_null(&fault)))
		return false;

	struct source source =
		fault.access ? source_at(&fault, fault.access->base) : (struct source){ 0 };
	struct kti_diagnosis *finding;

	/* A debugging allocator unmaps what is freed. */
	if (is_free(&source) && kti_span_has(source.object.fact.span, fault.address)) {
		finding = add(&fault, "use_after_free", meaning.has_address, "in a free object");
	} else {
		source = find_source(&fault, poison == KTI_FREED_POISON);
		finding = classify(&fault, poison, &source);
	}
	tell_source(finding, &source);
	if (is_free(&source) && finding->certainty == KTI_LIKELY &&
	    !was_freed_before(&fault, &source))
		kti_add_evidence(finding,
				 "it was free at the dump, but perhaps not yet at the fault");
	if (is_free(&source) && source.object.fact.freed)
		kti_suspect_module(inquest, &source.object.fact.freed->stack,
				   "that freed the object");
	if (fault.is_jump && !is_null(&fault))
		tell_unloaded(inquest, finding);

	const struct kti_frame *site = kti_panic_site(inquest->cause, inquest->arena);

	if (site && fault.frame && site != fault.frame && !fault.is_jump)
		kti_add_evidence(finding, "it was called from %s",
				 kti_frame_words(inquest->arena, site));
	if (fault.instruction.text) {
		kti_add_evidence(finding, "the instruction is %s", fault.instruction.text);
		kti_add_next(finding, "dis");
	}
	kti_add_next(finding, inquest->target->core ? "bt --locals" : "panic");
	return true;
}
