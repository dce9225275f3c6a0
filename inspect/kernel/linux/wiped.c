/* Tells a page that was wiped from one in which the kernel kept a 0. */
#include <string.h>

#include "inspect/kernel/linux/linux.h"

/* The unit in which a file loses data, whatever the size of the kernel's pages. */
#define BLOCK 4096

static bool is_zeros(const uint8_t *block)
{
	return !*block && !memcmp(block, block + 1, BLOCK - 1);
}

static struct kti_error *wiped(uint64_t page, const char *what)
{
	return kti_error(KTI_ECORRUPT,
			 "the dump is damaged: the page at 0x%" PRIx64
			 ", which holds %s, is all zeros",
			 page, what);
}

void kti_linux_check_page(struct kti_program *program, uint64_t address, const char *what,
			  struct kti_error **err)
{
	uint64_t page = address - address % BLOCK;
	uint8_t bytes[BLOCK];

	if (!*err && kti_succeeded(kti_memory_read(program->memory, page, bytes, BLOCK, NULL)) &&
	    is_zeros(bytes))
		*err = wiped(page, what);
}

void kti_linux_check_table(uint64_t address, struct kti_cursor bytes, const char *what,
			   struct kti_error **err)
{
	for (uint64_t at = (0 - address) % BLOCK; at + BLOCK <= bytes.left && !*err; at += BLOCK)
		if (is_zeros(bytes.at + at))
			*err = wiped(address + at, what);
}

uint64_t kti_linux_read_intact(struct kti_object object, const char *path, struct kti_error **err)
{
	struct kti_object member = kti_member(object, path, err);
	uint64_t value = kti_read(member, "", err);

	if (!value)
		kti_linux_check_page(object.program, member.address, path, err);
	return value;
}
