/* An image's symbols and call frame information, with the expressions in that. */
#include <sys/mman.h>
#include <unistd.h>

#include "inspect/arch/x86_64/x86_64.h"
#include "inspect/debug/unwind/unwind.h"
#include "tests/fuzz/host/harness.h"

#define MAX_FUNCTIONS 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("image", 0);
	struct kti_program program;
	struct kti_image *image;
	struct bare bare;
	size_t count = 0;

	bare_program(&bare, data, size, &program);
	if (write(fd, data, size) == (ssize_t)size &&
	    kti_succeeded(kti_image_open(kti_arena_format(&program.arena, "/proc/self/fd/%d", fd),
					 &image))) {
		image->has_dwarf = false; /* That is libdwarf's to parse. */
		kti_program_use_image(&program, image, 0);
	}
	KTI_EACH(symbol, &program.kernel.symtab.symbols) {
		struct kti_regs regs = { .known = (1 << KTI_RFLAGS) - 1 };
		struct kti_stack stack;

		regs.value[KTI_RIP] = symbol->address + symbol->size / 2;
		regs.value[KTI_RSP] = regs.value[KTI_RBP] = size / 2;
		if (count++ < MAX_FUNCTIONS)
			kti_error_free(kti_unwind(&program, &regs, true, &program.arena, &stack));
	}
	kti_program_close(&program);
	close(fd);
	return 0;
}
