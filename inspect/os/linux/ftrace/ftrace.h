/* What the files that read ftrace share. */
#ifndef KTI_FTRACE_H
#define KTI_FTRACE_H

#include "inspect/debug/object/list.h"
#include "inspect/model/trace.h"
#include "inspect/os/linux/ftrace/format.h"
#include "inspect/os/linux/ftrace/ring.h"

#define KTI_FTRACE_TYPES 65536
#define KTI_FTRACE_MAX_TEXT 65536
#define KTI_FTRACE_MAX_NAME 256

struct kti_ftrace_stream;
struct kti_ftrace_type;

/* Put the printer's record into words, as the kernel's own function for that type would. */
typedef void kti_words_fn(const struct kti_ftrace_stream *stream,
			  const struct kti_ftrace_type *type, struct kti_printer *printer);

/* A kind of event. */
struct kti_ftrace_type {
	uint64_t address; /* of its struct trace_event_call */
	unsigned id;
	const char *name, *system; /* these and the rest are read at its first event */
	struct kti_module *module; /* NULL for the kernel's own */
	const char *print_fmt;
	kti_ftrace_fields fields;
	enum kti_event_kind kind;
	const char *interval;
	bool enters_system_call;
	const char *handler; /* the name of the kernel's function that prints it, or "" */
	const char *problem; /* why it can only be shown raw, or NULL */

	kti_words_fn *words; /* NULL until an event of this type is described */
	kti_print_format format;
	const char *call_name; /* of a system call, as are the next two */
	bool can_copy; /* the kernel can record what arguments point to, and words them otherwise */
	const struct kti_ftrace_field
		*copy_length; /* the argument with the length of the copy; NULL for a string */
	bool was_raw;         /* the user has been told that an event of it is shown raw */
};

/* What every record begins with. */
struct kti_ftrace_header {
	size_t type, flags, preempt_count, pid;
};

struct kti_ftrace_thread {
	uint64_t tid;
	int64_t pid;
	int64_t start_ns; /* of the task that gave `pid`; an older one may have had the tid */
	const char *name;
};

struct kti_ftrace {
	struct kti_program *program;
	struct kti_arena *arena;
	struct kti_ftrace_header header;
	struct kti_ftrace_type *types[KTI_FTRACE_TYPES];
	kti_ftrace_fields common_fields;
	uint64_t tracepoint_flag;
	char context_letters[256][3]; /* by a record's flags; empty until needed */

	struct kti_map alive;   /* the kti_thread of each tid that is not left to `pids` */
	struct kti_map pids;    /* the address of each tid's struct pid */
	struct kti_map threads; /* the kti_ftrace_thread of each tid that has been met */

	struct kti_constants constants;
	struct kti_ksyms symbols;
	struct kti_printer printer;
	char text[KTI_FTRACE_MAX_TEXT], spare[KTI_FTRACE_MAX_TEXT];
};

/* The settings of an instance that change its words. */
struct kti_ftrace_options {
	bool symbol_offset, symbol_address, parent;
	bool is_from_earlier_boot; /* then its addresses are not this kernel's */
};

struct kti_ftrace_stream {
	struct kti_stream public;
	struct kti_ftrace *ftrace;
	struct kti_ftrace_options options;
	struct kti_ftrace_ring ring;

	/* Of the last event. */
	struct kti_ftrace_record record;
	struct kti_ftrace_type *type;
	const struct kti_ftrace_thread *thread;
};

/* stream.c */

/* Set the stream's operations, once the caller has set all else but its ring. */
void kti_ftrace_stream_open(struct kti_query *q, struct kti_ftrace_stream *stream,
			    struct kti_object cpu);

/* events.c */

/* The string that a member points to, which is a name. */
const char *kti_ftrace_name(struct kti_query *q, struct kti_object object, const char *path);
/* Append the entries of a list to which Linux adds at the head, the oldest first. */
void kti_ftrace_oldest_first(struct kti_query *q, struct kti_iterator *list, kti_objects *entries);
/* Find every kind of event, but read no more than its id. */
void kti_ftrace_list_types(struct kti_query *q, struct kti_ftrace *ftrace);
/* Never NULL: what cannot be read is reported, and is the type's `problem`. */
struct kti_ftrace_type *kti_ftrace_type(struct kti_ftrace *ftrace, unsigned id);

/* fields.c */

/* These fail the printer, and yield nothing, unless its record has that field. */
struct kti_cursor kti_ftrace_bytes(const struct kti_ftrace_type *type, const char *name,
				   struct kti_printer *printer);
uint64_t kti_ftrace_number(const struct kti_ftrace_type *type, const char *name,
			   struct kti_printer *printer);
/* A field that is not all there has a NULL text. */
struct kti_argument kti_ftrace_argument(const struct kti_ftrace_field *field,
					struct kti_cursor record, struct kti_arena *arena);
/* Each field's name and value, after a mark that these are not the kernel's words. */
void kti_ftrace_put_raw(const struct kti_ftrace_type *type, struct kti_printer *printer,
			struct kti_arena *arena);

/* words.c */

/* Set the type's `words`, or else its `problem`. */
void kti_ftrace_choose_words(struct kti_ftrace *ftrace, struct kti_ftrace_type *type);

/* syscalls.c */
void kti_ftrace_choose_call_words(struct kti_query *q, struct kti_ftrace_type *type);

/* tracers.c */

/* For the events of ftrace's own tracers. NULL if we have none for that name. */
kti_words_fn *kti_ftrace_own_words(const char *name);
/* An address in code, as the instance's options have it. */
void kti_ftrace_put_code(const struct kti_ftrace_stream *stream, struct kti_printer *printer,
			 uint64_t address, bool with_offset);

/* threads.c */

void kti_ftrace_find_threads(struct kti_ftrace *ftrace);
/* Never NULL, but any of its parts may be unknown. */
const struct kti_ftrace_thread *kti_ftrace_thread(struct kti_ftrace *ftrace, uint64_t tid);

/* context.c */

/* Five letters for the state of interrupts and preemption. */
const char *kti_ftrace_context(struct kti_ftrace *ftrace, struct kti_cursor record,
			       struct kti_arena *arena);

/* files.c */
void kti_ftrace_list_files(const struct kti_trace *trace, struct kti_arena *arena,
			   struct kti_tracefs *files);

/* libkt_module.c */

/* The kernel's boot id, or NULL if it cannot be read. */
const char *kti_linux_boot_id(struct kti_program *program, struct kti_arena *arena);

#endif
