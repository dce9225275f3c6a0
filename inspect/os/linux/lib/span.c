/* Parts of the kernel that the linker marks with a symbol at each end. */
#include "inspect/os/linux/linux.h"

struct kti_span kti_linux_span(struct kti_program *program, const char *first, const char *last)
{
	const struct kti_symbol *start = kti_program_symbol(program, first),
				*end = kti_program_symbol(program, last);

	return start && end ? (struct kti_span){ start->address, end->address - start->address }
			    : (struct kti_span){ 0 };
}
