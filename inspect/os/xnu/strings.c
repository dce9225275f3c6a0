/* Text that a trace spreads over the arguments of several records. */
#include "inspect/os/xnu/trace.h"

#define GLOBAL_STRING 0x07010000
#define STRING_ID_MARK 0x70ac
#define MAX_LENGTH 4096

/* The first piece has `header` words before its text. */
static const struct {
	uint32_t event;
	size_t header;
} spread[KTI_XNU_STRING_KINDS] = {
	{ GLOBAL_STRING, 2 }, { 0x03010090, 1 }, /* a path being looked up */
	{ 0x0301009c, 1 },                       /* the same, finished */
	{ 0x07010010, 0 },                       /* a thread's name */
	{ 0x07010014, 0 },                       /* its former name */
	{ 0x2501005c, 0 },                       /* a sampled dispatch queue's label */
};

/* A process's name at a new thread, an exec and an exit. It has neither a begin nor an end bit. */
static bool is_whole_name(uint32_t event)
{
	return event == 0x07010004 || event == 0x07010008 || event == 0x0701000c;
}

static void define(struct kti_xnu_reader *reader, uint64_t id, const char *text)
{
	const char **slot = kti_map_get(&reader->strings, NULL, id);

	if (!slot)
		kti_map_add(&reader->strings, NULL, id,
			    slot = KTI_NEW(reader->arena, const char *));
	*slot = *text ? text : NULL;
}

static const char *add_piece(struct kti_xnu_reader *reader, struct kti_xnu_pieces *pieces,
			     size_t header, const struct kti_kdebug_record *record)
{
	struct kti_cursor bytes = record->text;

	if (record->debugid & KT_DEBUGID_BEGIN) {
		pieces->is_open = true;
		pieces->id = record->args[1];
		pieces->text.count = 0;
		kti_take_bytes(&bytes, header * reader->xnu->kdebug.word_size);
	}
	if (!pieces->is_open || pieces->text.count > MAX_LENGTH)
		return NULL;
	while (bytes.left)
		*KTI_PUSH(reader->arena, &pieces->text) = (char)kti_take(&bytes, 1);
	if (!(record->debugid & KT_DEBUGID_END))
		return "";
	pieces->is_open = false;

	const char *text = kti_arena_text(reader->arena, pieces->text.items, pieces->text.count);

	if (KT_DEBUGID_EVENT(record->debugid) == GLOBAL_STRING)
		define(reader, pieces->id, text);
	return text;
}

bool kti_xnu_join_strings(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
			  const struct kti_kdebug_record *record, struct kti_xnu_strings *strings)
{
	uint32_t event = KT_DEBUGID_EVENT(record->debugid);
	/* A libkt kernel gives its own meanings to the ids that our export does not use. */
	bool is_xnu = !reader->xnu->is_libkt, found = false;

	*strings = (struct kti_xnu_strings){ 0 };
	if (is_xnu && is_whole_name(event))
		return (strings->text = kti_arena_text(reader->arena, (const char *)record->text.at,
						       record->text.left));
	for (size_t i = 0; i < KTI_COUNT(spread); i++)
		if (spread[i].event == event && (is_xnu || event == GLOBAL_STRING))
			return (strings->text = add_piece(reader, &speaker->pieces[i],
							  spread[i].header, record));
	for (size_t i = 0; i < KTI_KDEBUG_ARGS; i++) {
		const char **slot = record->args[i] >> 48 == STRING_ID_MARK
					    ? kti_map_get(&reader->strings, NULL, record->args[i])
					    : NULL;

		strings->args[i] = slot ? *slot : NULL;
		found |= strings->args[i] != NULL;
	}
	return found;
}
