#include "inspect/debug/coverage.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/arch/code.h"
#include "inspect/base/map.h"

#define RUNTIME "__sanitizer_cov_trace_pc"

struct work {
	struct kti_module *kernel;
	struct kti_arena *arena;
	struct kti_map counts; /* by link-time pc */
	size_t matched;
	struct kti_coverage *out;

	/* Of the function in hand. */
	const struct kti_symbol *symbol;
	struct kti_source source;
	kti_call_sites sites;
};

/* Unless the compiler says that it kept every block, in order and with its call first, the code
 * between two calls may belong to neither. */
static bool keeps_blocks(const char *producer)
{
	const char *level = NULL;

	if (!producer || !strstr(producer, "-fsanitize-coverage") ||
	    (strstr(producer, "clang") && !strstr(producer, "no-prune")))
		return false;
	for (const char *at = producer; (at = strstr(at, " -O")); at++)
		level = at + 3;
	return !level || *level == '0';
}

static uint64_t count_of(const struct work *work, const struct kti_call_site *site)
{
	const uint64_t *count = kti_map_get(&work->counts, NULL, site->end);

	return count ? *count : 0;
}

static void add(struct work *work, const char *file, unsigned line, const char *function,
		uint64_t count)
{
	if (!file || !line)
		return;
	if (*file != '/' && work->source.folder)
		file = kti_arena_format(work->arena, "%s/%s", work->source.folder, file);
	*KTI_PUSH(work->arena, &work->out->tallies) =
		(struct kti_tally){ file, function, line, count, work->symbol->address };
}

/* A case of a jump table may begin with a landing pad, and then its call comes second. */
static uint64_t past_landing_pad(const struct work *work, const struct kti_arch *arch,
				 uint64_t address)
{
	struct kti_cursor bytes = kti_image_bytes_at(work->kernel->image, address);

	return address + (arch->isa->landing_pad ? arch->isa->landing_pad(bytes) : 0);
}

/* A prologue comes before the first call, and is part of its block. gcc can make a bare break or
 * return into a nop or a jump that has no call and lies after some other block, so such a line is
 * left out unless it directly follows a call. */
static void add_every_line(struct work *work, const struct kti_arch *arch)
{
	KTI_EACH(row, &work->source.rows) {
		uint64_t start = past_landing_pad(work, arch, row->address);
		size_t before = KTI_COUNT_UP_TO(&work->sites, start);
		const struct kti_call_site *site = &work->sites.items[before - (before > 0)];

		if (row->address <= site->end || !arch->isa->only_passes_on(kti_image_bytes_at(
							 work->kernel->image, row->address)))
			add(work, row->file, row->line, NULL, count_of(work, site));
	}
}

static struct kti_error *add_first_lines(struct work *work)
{
	work->out->rough++;
	KTI_EACH(site, &work->sites) {
		const kti_positions *positions;

		KTI_TRY(kti_dwarf_positions(work->kernel->dwarf, site->end - 1, &positions));
		KTI_EACH(position, positions)
			add(work, position->file, position->line, NULL, count_of(work, site));
	}
	return NULL;
}

static struct kti_error *add_function(struct work *work, const struct kti_arch *arch,
				      uint64_t runtime)
{
	uint64_t start = work->symbol->address - work->kernel->bias;
	struct kti_cursor code = kti_cursor_slice(kti_image_bytes_at(work->kernel->image, start), 0,
						  work->symbol->size);

	work->sites.count = 0;
	kti_find_calls(arch, code, start, runtime, work->arena, &work->sites);
	if (!work->sites.count)
		return NULL;
	KTI_EACH(site, &work->sites)
		work->matched += count_of(work, site) > 0;
	KTI_TRY(kti_dwarf_source(work->kernel->dwarf, start, code.left, work->arena,
				 &work->source));
	/* A cold part is entered from its function, and is none itself. */
	if (work->source.rows.count && !strstr(work->symbol->name, ".cold"))
		add(work, work->source.rows.items->file, work->source.rows.items->line,
		    kti_symbol_linkage_name(work->symbol), count_of(work, work->sites.items));
	if (!keeps_blocks(work->source.producer))
		return add_first_lines(work);
	add_every_line(work, arch);
	return NULL;
}

static int by_place(const struct kti_tally *a, const struct kti_tally *b)
{
	int order = strcmp(a->file, b->file);

	if (order || !a->function != !b->function)
		return order ? order : KTI_COMPARE(!a->function, !b->function);
	return a->function ? strcmp(a->function, b->function) : KTI_COMPARE(a->line, b->line);
}

static int by_place_owner_and_count(const void *left, const void *right)
{
	const struct kti_tally *a = left, *b = right;
	int order = by_place(a, b);

	return order                  ? order
	       : a->owner != b->owner ? KTI_COMPARE(a->owner, b->owner)
				      : KTI_COMPARE(b->count, a->count);
}

/* Within a function, a line counts as its busiest block. Its copies in other functions add up. */
static void fold(struct kti_coverage *coverage)
{
	struct kti_tally *last = NULL;

	KTI_SORT(&coverage->tallies, by_place_owner_and_count);
	KTI_EACH(tally, &coverage->tallies) {
		if (!last || by_place(last, tally)) {
			last = last ? last + 1 : tally;
			*last = *tally;
		} else if (last->owner != tally->owner) {
			last->owner = tally->owner;
			last->count += tally->count;
		}
	}
	coverage->tallies.count = last ? (size_t)(last + 1 - coverage->tallies.items) : 0;
}

struct kti_error *kti_coverage_of(struct kti_program *program, const kti_blocks *blocks,
				  struct kti_arena *arena, struct kti_coverage *coverage)
{
	const struct kti_symbol *runtime = kti_program_symbol(program, RUNTIME);
	struct work work = { .kernel = &program->kernel, .arena = arena, .out = coverage };
	struct kti_error *err = NULL;

	*coverage = (struct kti_coverage){ 0 };
	if (!work.kernel->dwarf)
		return kti_error(KTI_ENOTFOUND, "lines need the kernel's debug information: %s",
				 program->no_dwarf_reason ? program->no_dwarf_reason
							  : "it has none");
	KTI_EACH(block, blocks) {
		uint64_t pc = block->pc - work.kernel->bias,
			 *count = kti_map_get(&work.counts, NULL, pc);

		if (!count)
			kti_map_add(&work.counts, NULL, pc, count = KTI_NEW(arena, uint64_t));
		*count += block->count;
	}
	KTI_EACH(symbol, &work.kernel->symtab.symbols) {
		/* Of several names for one function, only one counts. */
		if (!runtime || err || symbol->kind != KTI_SYMBOL_FUNCTION ||
		    kti_symtab_at(&work.kernel->symtab, &work.kernel->arena, symbol->address) !=
			    symbol)
			continue;
		work.symbol = symbol;
		err = add_function(&work, program->arch, runtime->address - work.kernel->bias);
	}
	coverage->strays = work.counts.count - KTI_MIN(work.matched, work.counts.count);
	kti_map_free(&work.counts);
	fold(coverage);
	if (!err && !coverage->tallies.count)
		return kti_error(KTI_ENOTFOUND, "no code that has lines calls " RUNTIME
						"; build it with -g -fsanitize-coverage=trace-pc");
	return err;
}
