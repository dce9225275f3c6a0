/* Reads through pointers whose top byte is a sanitizer's tag. */
#include "inspect/os/kt/sanitize.h"

struct untagged {
	struct kti_memory memory, *tagless;
	uint64_t mask, plain;
};

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct untagged *self = KTI_CONTAINER(memory, struct untagged, memory);

	return self->tagless->read_some(self->tagless, (address & ~self->mask) | self->plain,
					buffer, len);
}

void kti_kt_ignore_tags(struct kti_kt *kt)
{
	struct kti_program *program = &kt->target.program;
	struct kti_query q = kti_query_of(program, &program->arena);
	struct kti_object shadow;

	if (!program->arch || !kti_kt_has(&q, "kt_shadow", &shadow))
		return;

	struct untagged *self = KTI_NEW(&program->arena, struct untagged);

	*self = (struct untagged){ { .read_some = read_some },
				   program->memory,
				   kti_read(&q, shadow, "tag_mask"),
				   kti_read(&q, shadow, "plain_tag") };
	/* Anything but the top byte is damage, which must not move every read. */
	if (kti_succeeded(q.error) && self->mask == 0xffULL << 56 && !(self->plain & ~self->mask))
		program->memory = &self->memory;
}

uint64_t kti_kt_untag(struct kti_target *target, uint64_t pointer)
{
	struct kti_memory *memory = target->program.memory;

	if (memory->read_some != read_some)
		return pointer;

	const struct untagged *self = KTI_CONTAINER(memory, struct untagged, memory);

	return (pointer & ~self->mask) | self->plain;
}
