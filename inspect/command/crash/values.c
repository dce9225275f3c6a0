#include "inspect/command/crash/values.h"

#include <string.h>

#include "inspect/model/identity.h"

#define WORD_INDENT 9

const struct kti_column kti_identity_columns[] = {
	{ "kind", KTI_AS_TEXT },  { "name", KTI_AS_TEXT }, { "offset", KTI_AS_SIGNED },
	{ "state", KTI_AS_TEXT }, { "text", KTI_AS_TEXT }, { 0 },
};

const struct kti_column kti_word_columns[] = {
	{ "address", KTI_AS_ADDRESS },
	{ "word", KTI_AS_ADDRESS },
	{ "points_to", KTI_AS_RECORD, .fields = kti_identity_columns },
	{ 0 },
};

static void put_known(struct kti_value *row, const char *key, const struct kti_identity *identity)
{
	struct kti_value *out = kti_put(row, key, KTI_RECORD, 0);

	kti_put_text(out, "kind", identity->fact.kind);
	kti_put_text(out, "name", identity->fact.name);
	kti_put(out, "offset", identity->fact.span.start ? KTI_SIGNED : KTI_NULL,
		(uint64_t)identity->offset);
	kti_put_text(out, "state", kti_state_name(identity->fact.state));
	kti_put_text(out, "text", identity->text);
}

void kti_put_identity(struct kti_value *row, const char *key, struct kti_target *target,
		      uint64_t value)
{
	struct kti_identity identity = kti_identify(target, value, row->arena);

	if (identity.text)
		put_known(row, key, &identity);
	else
		kti_put(row, key, KTI_NULL, 0);
}

/* Flags and selectors follow the pc. */
static bool holds_flags(const struct kti_arch *arch, const char *name)
{
	for (unsigned i = arch->pc + 1; i < arch->reg_count; i++)
		if (!strcmp(arch->reg_names[i], name))
			return true;
	return false;
}

void kti_put_register_identities(struct kti_value *row, struct kti_target *target)
{
	const struct kti_value *first = kti_get(row, "registers")->first;
	struct kti_value *all = kti_put(row, "points_to", KTI_RECORD, 0);

	for (const struct kti_value *reg = first; reg; reg = reg->next) {
		if (!reg->kind || holds_flags(target->program.arch, reg->key))
			continue;

		struct kti_identity identity = kti_identify(target, reg->number, row->arena);

		if (identity.text)
			put_known(all, reg->key, &identity);
	}
}

static void show_identity(struct kti_screen *screen, const struct kti_value *identity)
{
	const char *kind = kti_get_text(identity, "kind", "");
	bool is_suspect = !strcmp(kti_get_text(identity, "state", ""), "free") ||
			  !strcmp(kind, "poison") || !strcmp(kind, "freed") ||
			  !strcmp(kind, "stale");

	if (identity->kind)
		kti_print(screen, is_suspect ? KTI_ALARM : KTI_NAME, " %s",
			  kti_get_text(identity, "text", ""));
	kti_newline(screen);
}

void kti_show_register_identities(struct kti_screen *screen, const struct kti_value *row)
{
	for (const struct kti_value *reg = kti_get(row, "points_to")->first; reg; reg = reg->next) {
		kti_print(screen, KTI_FAINT, "%8s ->", reg->key);
		show_identity(screen, reg);
	}
}

void kti_put_words(struct kti_value *row, struct kti_target *target, const struct kti_stack *stack)
{
	struct kti_value *out = kti_get(row, "frames")->first;

	KTI_EACH(frame, &stack->frames) {
		uint64_t address = 0;
		struct kti_cursor bytes =
			kti_frame_bytes(&target->program, frame, row->arena, &address);
		struct kti_value *words =
			kti_put(out, "words", bytes.left ? KTI_LIST : KTI_NULL, 0);

		for (size_t size = target->program.arch->word_size;
		     bytes.left >= size && !kti_interrupted; address += size) {
			struct kti_value *word = kti_put(words, NULL, KTI_RECORD, 0);
			uint64_t value = kti_take(&bytes, size);

			kti_put(word, "address", KTI_ADDRESS, address);
			kti_put(word, "word", KTI_ADDRESS, value);
			kti_put_identity(word, "points_to", target, value);
		}
		out = out->next;
	}
}

void kti_show_words(struct kti_screen *screen, const struct kti_value *frame)
{
	for (const struct kti_value *word = kti_get(frame, "words")->first; word;
	     word = word->next) {
		kti_tab(screen, WORD_INDENT);
		kti_print(screen, KTI_FAINT, "%016" PRIx64 ":", kti_get(word, "address")->number);
		kti_print(screen, KTI_PLAIN, " %016" PRIx64, kti_get(word, "word")->number);
		show_identity(screen, kti_get(word, "points_to"));
	}
}
