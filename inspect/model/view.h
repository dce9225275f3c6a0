/* A view is a table that a subject declares. It becomes a command, and its text, JSON, help,
 * completion and pipelines all come from the declaration:
 *
 *	static void list_caches(struct kti_query *q, struct kti_rows *out)
 *	{
 *		KTI_FOR(q, cache, kti_linux_caches(q)) {
 *			KTI_CELL(out, "name", cache_name(q, cache));
 *			KTI_CELL(out, "object_size", kti_read(q, cache, "object_size"));
 *			kti_end_row(out);
 *		}
 *	}
 *
 *	static const struct kti_view slabs = {
 *		.name = "slabs",
 *		.group = KTI_GROUP_MEMORY,
 *		.summary = "slab caches, those of the largest objects first",
 *		.columns = KTI_COLUMNS({ "name", KTI_AS_TEXT }, { "object_size", KTI_AS_BYTES }),
 *		.order = "-object_size",
 *		.rows = list_caches,
 *	};
 */
#ifndef KTI_VIEW_H
#define KTI_VIEW_H

#include "inspect/debug/object/object.h"
#include "inspect/model/options.h"
#include "inspect/model/sink.h"
#include "inspect/model/target.h"

/* The headings under which `help` lists commands, in its order. */
enum kti_group {
	KTI_GROUP_CRASH,
	KTI_GROUP_THREADS,
	KTI_GROUP_SYSTEM,
	KTI_GROUP_MEMORY,
	KTI_GROUP_IO, /* files, disks and the network */
	KTI_GROUP_TRACE,
	KTI_GROUP_DATA,
	KTI_GROUP_LIVE,
	KTI_GROUP_TOOLS,
	KTI_GROUPS,
};

/* What a view was asked, and the row that it is making. */
struct kti_rows {
	struct kti_target *target;
	const struct kti_args *args; /* for kti_option_given and the like */
	const char *argument;        /* as the user wrote it, or NULL if there is none */
	kti_threads threads;         /* those that a THREAD names: a name can fit several */
	struct kti_object object;    /* what an EXPRESSION yields */
	/* Emptied after each row. Text that only a cell needs can be made here. */
	struct kti_arena arena;

	/* The rest is for view.c. */
	struct kti_query *q;
	const struct kti_view *view;
	struct kti_row_sink *sink;
	struct kti_value *row;
	struct kti_column_losses *losses;
	size_t count, damage_before_cell;
};

/* What fits on one screen, with the titles, a last line and a prompt. */
#define KTI_SCREEN_ROWS 21

struct kti_view {
	const char *name, *alias;
	enum kti_group group;
	const char *summary; /* a phrase */
	const char *details; /* lines that end in "\n", or NULL */

	const struct kti_option *options; /* KTI_OPTIONS(...), or NULL */
	enum {
		KTI_NO_ARGUMENT,
		KTI_THREAD_ARGUMENT,
		KTI_EXPRESSION_ARGUMENT,
		KTI_WORD_ARGUMENT,
	} argument;
	bool needs_argument;
	const char
		*usage; /* of the argument, as in "[PATH]"; by default THREAD, EXPRESSION or NAME */

	/* A table shows them in this order. Put the one with the longest text last. */
	const struct kti_column *columns;
	const char *order; /* as for kti_sink_ordered. With NULL, rows are shown as they are made */
	bool is_vertical;  /* show a row as lines of "title: value", as suits a lone wide one */
	/* If not 0, a table stops after this many rows and counts the rest. JSON and pipelines get
	 * all. */
	size_t screen_rows;
	const char *if_empty; /* a note for when there are no rows, or NULL */

	/* An error that is left in the query after some rows makes the answer partial. */
	void (*rows)(struct kti_query *q, struct kti_rows *out);
};

/* Set a cell of the current row to a string, an integer, or a list or record of value.h. NULL is
 * null, as is a negative int or int64_t in a column that is not signed, and a cell that is not set.
 * Text must last until the row ends. A key that is not a column aborts.
 *
 * If evaluating `value` leaves an error in the query, the cell is null with that reason, the error
 * is counted as damage and cleared, and the row goes on. A number is null too if its evaluation met
 * damage and went on, as a KTI_FOR does: a sum over part of a list would pass for the whole. An
 * error from before the cell stays until the row ends, and makes every cell until then null: so a
 * cell may use what was read earlier. */
#define KTI_CELL(out, key, value) \
	(kti_cell_begin(out, key) ? _Generic((value),                  \
		 char *: kti_cell_text,                                \
		 const char *: kti_cell_text,                          \
		 struct kti_value *: kti_cell_tree,                    \
		 double: kti_cell_real,                                \
		 int: kti_cell_signed,                                 \
		 int64_t: kti_cell_signed,                             \
		 default: kti_cell_unsigned)(out, key, value)          \
				  : (void)0)

/* Make a cell null, with a reason that is no damage: "the kernel does not count them". Text shows
 * it as "?", and JSON has the reason in the row's `unknown`. */
void kti_cell_unknown(struct kti_rows *out, const char *key, const char *reason);

/* Pass the row on, unless not one cell of it could be read. An error that is still in the query is
 * counted as damage and cleared. When no more rows are wanted, as after `| head 1`, this leaves an
 * interruption in the query, which ends every KTI_FOR. Returns whether to go on. */
bool kti_end_row(struct kti_rows *out);

/* For KTI_CELL. */
bool kti_cell_begin(struct kti_rows *out, const char *key);
void kti_cell_text(struct kti_rows *out, const char *key, const char *text);
void kti_cell_tree(struct kti_rows *out, const char *key, const struct kti_value *tree);
void kti_cell_real(struct kti_rows *out, const char *key, double real);
void kti_cell_signed(struct kti_rows *out, const char *key, int64_t number);
void kti_cell_unsigned(struct kti_rows *out, const char *key, uint64_t number);

/* Send a view's rows to a sink, which the caller then ends. `out` has its first fields set. */
void kti_view_run(struct kti_query *q, const struct kti_view *view, struct kti_rows *out,
		  struct kti_row_sink *sink);

/* The key of a row's record of reasons, which is there only if a cell is null for one. */
#define KTI_REASONS "unknown"
/* Add that record, from the remarks of null cells. Returns whether any cell is known. */
bool kti_put_reasons(struct kti_value *row);

#endif
