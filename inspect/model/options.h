/* A command's declared options, and what the user gave for them. */
#ifndef KTI_OPTIONS_H
#define KTI_OPTIONS_H

#include "inspect/base/error.h"

/* Declare one as in { "state", KTI_TAKES_TEXT("LETTERS"), .help = "only threads in these" }. */
struct kti_option {
	const char *name; /* without dashes; a single letter has only a short form */
	enum kti_option_kind {
		KTI_OPTION_FLAG,
		KTI_OPTION_TEXT,
		KTI_OPTION_NUMBER,
		KTI_OPTION_SECONDS,
		KTI_OPTION_CHOICE,
	} kind;
	char letter; /* of a long option's short form, or 0 */
	bool is_required;
	const char *value; /* what help calls its value; for a choice, as in "thread|task" */
	const char *help;
	const struct kti_view *view; /* for a view's flag: the table that it shows instead */
};

#define KTI_FLAG .kind = KTI_OPTION_FLAG
#define KTI_TAKES_TEXT(what) .kind = KTI_OPTION_TEXT, .value = (what)
#define KTI_TAKES_NUMBER(what) .kind = KTI_OPTION_NUMBER, .value = (what)
#define KTI_TAKES_SECONDS .kind = KTI_OPTION_SECONDS, .value = "SECONDS"
#define KTI_TAKES_ONE_OF(choices) .kind = KTI_OPTION_CHOICE, .value = (choices)

/* An array of options ends with one that has no name. */
#define KTI_OPTIONS(...) ((const struct kti_option[]){ __VA_ARGS__, { 0 } })

struct kti_given {
	const struct kti_option *option;
	const char *text;
	uint64_t number;
};

struct kti_args {
	const struct kti_option *declared;  /* may be NULL */
	KTI_VECTOR(struct kti_given) given; /* in the order of the command line */
	KTI_VECTOR(const char *) operands;  /* the words that are not options */
};

/* What becomes of a word that begins with a dash and is no declared option. */
enum kti_operands {
	KTI_PLAIN_OPERANDS,      /* it is an error */
	KTI_EXPRESSION_OPERANDS, /* it is an operand, such as -1, unless the first begins with "--"
				  */
	KTI_ANY_OPERANDS,        /* it is an operand */
};

/* Sort words into `given` and `operands`. Options may stand anywhere before a "--", and cannot be
 * abbreviated. Fails with KTI_EUSAGE, and names the command. */
KTI_CHECKED struct kti_error *kti_args_parse(struct kti_args *args, struct kti_arena *arena,
					     const char *command, const char *const *words,
					     size_t count, enum kti_operands operands);

/* As in "-n COUNT" or "--all". */
const char *kti_option_usage(struct kti_arena *arena, const struct kti_option *option);

/* Of an option that was given twice, the last counts. A name that was not declared aborts. */
bool kti_option_given(const struct kti_args *args, const char *name);
/* NULL if it was not given. */
const char *kti_option_text(const struct kti_args *args, const char *name);
/* A number; seconds, in nanoseconds; or the index of a choice. */
uint64_t kti_option_number(const struct kti_args *args, const char *name, uint64_t otherwise);

/* Decimal, or hexadecimal after "0x". */
bool kti_parse_number(const char *text, uint64_t *value);
bool kti_parse_seconds(const char *text, uint64_t *ns);

#endif
