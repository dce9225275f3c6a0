/* A microcontroller's core leaves its flash out, since the image has the same bytes. */
#include <string.h>

#include "inspect/os/kt/kt.h"

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_kt *kt = KTI_CONTAINER(memory, struct kti_kt, with_flash);
	const struct kti_module *kernel = &kt->target.program.kernel;
	size_t wanted = *len;
	struct kti_error *err =
		kt->memory.memory.read_some(&kt->memory.memory, address, buffer, len);

	if (!kernel->image || !kti_error_is(err, KTI_EUNMAPPED))
		return err;

	struct kti_cursor bytes = kti_image_constants_at(kernel->image, address - kernel->bias);

	if (!bytes.left)
		return err;
	kti_error_free(err);
	memcpy(buffer, bytes.at, *len = KTI_MIN(wanted, bytes.left));
	return NULL;
}

void kti_kt_add_flash(struct kti_kt *kt)
{
	struct kti_program *program = &kt->target.program;

	kt->with_flash.read_some = read_some;
	if (program->arch && program->arch->runs_from_flash &&
	    program->memory == &kt->memory.memory)
		program->memory = &kt->with_flash;
}
