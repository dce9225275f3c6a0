#include "inspect/debug/code/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/code.h"
#include "inspect/debug/code/opcodes.h"

#define SMALLEST_PAGE 4096
#define LEAST_ADDRESS_DIGITS 8
#define STAND_IN 0x40000000 /* for the address of a function that a log only names */

struct listing {
	struct kti_program *program;
	const struct kti_code_window *window;
	struct kti_arena *arena;
	struct kti_opcodes *opcodes;
	uint64_t start; /* the address of the window's first byte, or its stand-in */
	bool has_symbols;
};

struct kti_place kti_known_code(struct kti_program *program, uint64_t address)
{
	struct kti_place place;

	return kti_succeeded(kti_program_place(program, address, &place))
		       ? kti_code_place(program, address)
		       : (struct kti_place){ 0 };
}

static struct kti_frame place_of(struct kti_program *program, uint64_t address)
{
	struct kti_place place = kti_known_code(program, address);

	return (struct kti_frame){ .pc = address,
				   .has_pc = true,
				   .function = place.symbol ? place.symbol->name : NULL,
				   .offset = place.symbol ? address - place.symbol->address : 0,
				   .has_offset = place.symbol,

				   .module = place.module ? place.module->name : NULL };
}

const struct kti_frame *kti_outer_frame(const struct kti_stack *stack, size_t index)
{
	while (index < stack->frames.count && stack->frames.items[index].inlined)
		index++;
	return index < stack->frames.count ? &stack->frames.items[index] : NULL;
}

bool kti_is_placed(struct kti_program *program, const struct kti_frame *frame)
{
	if (!frame->has_pc)
		return false;

	/* A return address can be just past its function's end. */
	bool may_be_end = frame->has_offset && frame->offset;
	const struct kti_symbol *symbol = kti_known_code(program, frame->pc - may_be_end).symbol;

	return symbol && frame->function ? kti_symbol_is_called(symbol, frame->function) &&
						   frame->pc - symbol->address == frame->offset
					 : !symbol && !frame->function;
}

/* kallsyms has no sizes, so search for where the next symbol takes over. */
static uint64_t size_of_function(struct kti_program *program, uint64_t start)
{
	const struct kti_symbol *symbol = kti_known_code(program, start).symbol;
	uint64_t size = 0;

	if (!symbol || symbol->size)
		return symbol ? symbol->size : 0;
	for (uint64_t step = KTI_LONGEST_FUNCTION / 2; step; step /= 2) {
		const struct kti_symbol *there =
			kti_known_code(program, start + size + step).symbol;

		if (there && there->address == start)
			size += step;
	}
	return size + 1;
}

static bool read_image(struct kti_program *program, size_t after, struct kti_code_window *window)
{
	struct kti_module *kernel = &program->kernel;

	if (!kernel->image)
		return false;
	window->bytes = kti_cursor_slice(
		kti_image_bytes_at(kernel->image, window->place.pc - window->mark - kernel->bias),
		0, window->mark + after);
	window->origin = KTI_CODE_IN_IMAGE;
	return window->bytes.left > window->mark;
}

struct kti_error *kti_read_code(struct kti_program *program, uint64_t address, size_t before,
				size_t after, struct kti_arena *arena,
				struct kti_code_window *window)
{
	struct kti_frame place = place_of(program, address);
	size_t mark = (size_t)KTI_MIN(before, place.has_offset ? place.offset : address), done = 0;
	uint8_t *bytes = kti_arena_alloc(arena, mark + after, 1);
	struct kti_error *err =
		kti_memory_read(program->memory, address, bytes + mark, after, &done);

	if (place.has_offset)
		place.function_size = size_of_function(program, address - place.offset);
	*window = (struct kti_code_window){ .mark = mark, .place = place };
	if (err && !done) {
		if (!kti_error_is(err, KTI_EABSENT) || !read_image(program, after, window))
			return err;
	} else {
		if (!kti_succeeded(
			    kti_memory_read(program->memory, address - mark, bytes, mark, NULL)))
			window->mark = 0;
		window->bytes = (struct kti_cursor){ .at = bytes + mark - window->mark,
						     .left = window->mark + (err ? done : after) };
	}
	kti_error_free(err);
	return NULL;
}

/* A literal pool or a table of branches, which objdump shows in the same way. */
static bool decode_data(const struct listing *listing, size_t at, struct kti_decoded *decoded)
{
	const struct kti_module *kernel = &listing->program->kernel;
	const struct kti_arch *arch = listing->program->arch;
	uint64_t address = listing->start + at;
	uint64_t len = arch->has_data_in_code && listing->has_symbols && kernel->image
			       ? kti_image_data_in_code(kernel->image, address - kernel->bias)
			       : 0;
	size_t size = len >= 4 && address % 4 == 0 ? 4 : len >= 2 && address % 2 == 0 ? 2 : 1;
	struct kti_cursor bytes = kti_cursor_slice(listing->window->bytes, at, size);

	if (!len || bytes.left < size)
		return false;
	bytes.big_endian = arch->big_endian;
	*decoded = (struct kti_decoded){ .size = size };
	snprintf(decoded->text, sizeof(decoded->text), ".%s 0x%0*" PRIx64,
		 size == 4   ? "word"
		 : size == 2 ? "short"
			     : "byte",
		 2 * (int)size, kti_take(&bytes, size));
	return true;
}

static bool decode(const struct listing *listing, size_t at, struct kti_decoded *decoded)
{
	if (decode_data(listing, at, decoded))
		return true;
	kti_opcodes_precede(listing->opcodes, kti_cursor_slice(listing->window->bytes, 0, at));
	return kti_opcodes_decode(listing->opcodes,
				  kti_cursor_slice(listing->window->bytes, at, SIZE_MAX),
				  listing->start + at, decoded);
}

/* Decode from `at` on, and return whether an instruction then begins at the mark. If so, and
 * `visits` is not NULL, count each instruction on the way there by its offset. */
static bool leads_to_mark(const struct listing *listing, size_t at, uint8_t *visits)
{
	struct kti_decoded decoded;

	for (; at < listing->window->mark && decode(listing, at, &decoded); at += decoded.size)
		if (visits)
			visits[at]++;
	return at == listing->window->mark;
}

/* The first offset at which an instruction surely begins. Failing the function's start, one of the
 * first few bytes begins one, so a boundary is proved if every decoding from those shares it. */
static size_t first_boundary(const struct listing *listing)
{
	const struct kti_code_window *window = listing->window;
	size_t alignment = listing->program->arch->code_alignment, mark = window->mark, ways = 0;

	if (window->place.has_offset && window->place.offset <= mark &&
	    leads_to_mark(listing, mark - window->place.offset, NULL))
		return mark - window->place.offset;

	uint8_t *visits = kti_arena_alloc(listing->arena, mark + 1, 1);
	size_t at = mark % alignment;

	/* Only instructions of one length are aligned to a word. */
	if (alignment >= sizeof(uint32_t))
		return at;
	for (; at < KTI_LONGEST_INSTRUCTION && at <= mark; at += alignment)
		ways += leads_to_mark(listing, at, NULL) && leads_to_mark(listing, at, visits);
	for (at = 0; at < mark && (!ways || visits[at] < ways);)
		at++;
	return at;
}

const char *kti_code_label(struct kti_arena *arena, const char *name, uint64_t offset)
{
	return offset ? kti_arena_format(arena, "<%s+0x%" PRIx64 ">", name, offset)
		      : kti_arena_format(arena, "<%s>", name);
}

/* NULL if no symbol covers the address. */
static const char *symbol_label(const struct listing *listing, uint64_t address)
{
	struct kti_place place;

	if (!listing->has_symbols ||
	    !kti_succeeded(kti_program_place(listing->program, address, &place)) || !place.symbol ||
	    place.symbol->kind == KTI_SYMBOL_ABSOLUTE ||
	    (address < SMALLEST_PAGE && !listing->program->arch->runs_from_flash))
		return NULL;
	return kti_code_label(listing->arena, place.symbol->name, address - place.symbol->address);
}

static const char *target_text(const struct listing *listing, const struct kti_decoded *decoded)
{
	const struct kti_frame *place = &listing->window->place;
	const struct kti_isa *isa = listing->program->arch->isa;
	bool is_page = isa && isa->names_page && isa->names_page(decoded->text);
	uint64_t offset =
		decoded->target - (listing->start + listing->window->mark - place->offset);
	const char *name = is_page ? NULL : symbol_label(listing, decoded->target);

	if (!name && !is_page && place->function && offset < place->function_size)
		name = kti_code_label(listing->arena, place->function, offset);
	if (!place->has_pc)
		return name ? name : "<?>";
	return kti_arena_format(listing->arena, "0x%" PRIx64 "%s%s", decoded->target,
				name ? " " : "", name ? name : "");
}

/* The symbol at an address that the text has as a constant, or NULL. */
static const char *constant_label(const struct listing *listing, const char *text)
{
	const char *name = NULL;

	for (const char *at = text; !name && (at = strstr(at, "0x")); at++) {
		char *end;
		uint64_t number = strtoull(at > text && at[-1] == '-' ? at - 1 : at, &end, 16);

		if (end - at >= 2 + LEAST_ADDRESS_DIGITS)
			name = symbol_label(listing, number);
	}
	return name;
}

/* The symbol that a page's address and the next instruction's offset make up, or NULL. */
static const char *paged_label(const struct listing *listing, const struct kti_decoded *previous,
			       const char *text)
{
	const struct kti_isa *isa = listing->program->arch->isa;
	uint64_t offset;

	return isa && isa->names_page && isa->names_page(previous->text) &&
			       isa->adds_to_page(previous->text, text, &offset)
		       ? symbol_label(listing, previous->target + offset)
		       : NULL;
}

static const char *full_text(const struct listing *listing, const struct kti_decoded *previous,
			     const struct kti_decoded *decoded)
{
	const char *text = decoded->text;

	if (decoded->has_target)
		return kti_arena_format(listing->arena, "%.*s%s%s", (int)decoded->target_at, text,
					target_text(listing, decoded), text + decoded->target_at);

	const char *name = paged_label(listing, previous, text);

	if (!name)
		name = constant_label(listing, text);

	return kti_arena_format(listing->arena, "%s%s%s", text, name ? " # " : "",
				name ? name : "");
}

/* Give the place its innermost source line, if its module's DWARF has been loaded. */
static void add_line(struct kti_program *program, struct kti_frame *place)
{
	const struct kti_module *module = kti_known_code(program, place->pc).module;
	const kti_positions *positions = NULL;

	if (module && module->dwarf)
		kti_report_damage(
			program->report,
			kti_dwarf_positions(module->dwarf, place->pc - module->bias, &positions));
	if (positions && positions->count) {
		place->file = positions->items->file;
		place->line = positions->items->line;
	}
}

static struct kti_frame place_at(const struct listing *listing, size_t at)
{
	const struct kti_frame *mark = &listing->window->place;
	uint64_t offset = mark->offset + at - listing->window->mark;
	struct kti_frame place = { .pc = listing->start + at, .has_pc = mark->has_pc };

	if (listing->has_symbols) {
		place = place_of(listing->program, place.pc);
		add_line(listing->program, &place);
	} else if (mark->has_offset && (offset <= mark->offset || offset < mark->function_size)) {
		place.function = mark->function;
		place.module = mark->module;
		place.offset = offset;
		place.has_offset = true;
	}
	return place;
}

/* The offset of the instruction that is `count` before the mark, or of the first sure one. */
static size_t step_back(const struct listing *listing, size_t count)
{
	KTI_VECTOR(size_t) starts = { 0 };
	size_t mark = listing->window->mark;
	struct kti_decoded decoded;

	for (size_t at = count ? first_boundary(listing) : mark;
	     at < mark && decode(listing, at, &decoded); at += decoded.size)
		*KTI_PUSH(listing->arena, &starts) = at;
	return starts.count ? starts.items[starts.count - KTI_MIN(count, starts.count)] : mark;
}

struct kti_error *kti_list_code(struct kti_program *program, const struct kti_code_window *window,
				size_t before, size_t after, struct kti_arena *arena,
				kti_instructions *instructions)
{
	const struct kti_frame *place = &window->place;
	struct listing listing = { program,
				   window,
				   arena,
				   NULL,
				   (place->has_pc ? place->pc : STAND_IN + place->offset) -
					   window->mark,
				   kti_is_placed(program, place) };
	struct kti_decoded decoded, previous = { 0 };

	KTI_TRY(kti_opcodes_open(program->arch, arena, &listing.opcodes));

	size_t at = step_back(&listing, before);

	/* A decoder may remember registers from one instruction to the next, so begin afresh. */
	if (before) {
		kti_opcodes_close(listing.opcodes);
		KTI_TRY(kti_opcodes_open(program->arch, arena, &listing.opcodes));
	}
	for (; (after || at < window->mark) && !kti_interrupted && decode(&listing, at, &decoded);
	     at += decoded.size) {
		after -= at >= window->mark;
		*KTI_PUSH(arena, instructions) = (struct kti_instruction){
			.place = place_at(&listing, at),
			.bytes = kti_cursor_slice(window->bytes, at, decoded.size),
			.text = full_text(&listing, &previous, &decoded),
			.accesses = kti_read_accesses(program->arch, decoded.text),
			.origin = window->origin,
		};
		previous = decoded;
	}
	kti_opcodes_close(listing.opcodes);
	return kti_check_interrupt();
}
