#include "tests/unit/self.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "tests/unit/test.h"

static struct kti_error *read_self(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	static int fd;
	ssize_t got = pread(fd = fd ? fd : open("/proc/self/mem", O_RDONLY), buffer, *len,
			    (off_t)address);

	(void)memory;
	*len = got > 0 ? (size_t)got : 0;
	return *len ? NULL
		    : kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not mapped", address);
}

static struct kti_error *percpu_offset(struct kti_program *program, unsigned cpu, uint64_t *offset)
{
	(void)program;
	*offset = (uint64_t)cpu * SELF_PERCPU_STRIDE;
	return NULL;
}

struct kti_program *self_program(void)
{
	static const struct kti_program_ops ops = { .percpu_offset = percpu_offset };
	static struct kti_memory memory = { .read_some = read_self };
	static struct kti_report report;
	static struct kti_program program = { .ops = &ops, .memory = &memory, .report = &report };
	struct kti_arena scratch = { 0 };
	struct kti_symtab unmoved = { 0 };
	struct kti_image *image;

	if (program.arch)
		return &program;
	program.arch = kti_arch_named("x86_64");
	assert_ok(kti_image_open("/proc/self/exe", &image));
	kti_image_symbols(image, 0, &scratch, &unmoved);
	kti_program_use_image(
		&program, image,
		(uintptr_t)self_program -
			kti_symtab_find(&unmoved, "self_program", &(size_t){ 0 })->address);
	kti_arena_free(&scratch);
	return &program;
}
