/* On every architecture the constants lie between the code and the variables, and every VMCOREINFO
 * has a symbol in each of those. */
#include "inspect/os/linux/boot/rodata.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/os/linux/boot/vmcoreinfo.h"

#define BLOCK 4096
#define STEP 65536
#define MAX_SIZE ((uint64_t)256 << 20)

/* The page tables tell where the code ends. */
static uint64_t skip_code(const struct kti_paging *paging, uint64_t start, uint64_t end)
{
	struct kti_page_walk walk;

	for (uint64_t at = start; paging->physical && at < end && at >= start;
	     at += walk.size - at % walk.size)
		if (!kti_succeeded(kti_paging_walk(paging, at, &walk)) || !walk.executable)
			return at;
	return start;
}

static void begin(struct kti_linux_rodata *rodata)
{
	const struct kti_linux *kernel = kti_linux_of(rodata->program);
	uint64_t start = 0, end = 0;

	if (kti_vmcoreinfo_number(kernel->info, "SYMBOL(_stext)", 16, &start) &&
	    kti_vmcoreinfo_number(kernel->info, "SYMBOL(init_uts_ns)", 16, &end) &&
	    end - start <= MAX_SIZE) {
		start = rodata->from - start < end - start ? rodata->from
							   : skip_code(&kernel->paging, start, end);
		start -= start % BLOCK;
		rodata->span = (struct kti_span){ start, (end - start) / BLOCK * BLOCK };
	}
	rodata->bytes.at = rodata->buffer = kti_alloc(rodata->span.size + 1, 1);
	rodata->bytes.big_endian = rodata->program->arch->big_endian;
}

bool kti_linux_rodata_reach(struct kti_linux_rodata *rodata, uint64_t size)
{
	if (!rodata->buffer)
		begin(rodata);
	for (size_t *done = &rodata->bytes.left;
	     *done < KTI_MIN(size, rodata->span.size) && !kti_interrupted; *done += BLOCK) {
		struct kti_error *err =
			kti_memory_read(rodata->program->memory, rodata->span.start + *done,
					rodata->buffer + *done, BLOCK, NULL);

		rodata->is_cut |= kti_error_is(err, KTI_ETRUNCATED);
		kti_error_free(err);
	}
	return size <= rodata->bytes.left;
}

bool kti_linux_rodata_find(struct kti_linux_rodata *rodata, const void *pattern, size_t len,
			   uint64_t *offset)
{
	for (bool has_more = true; has_more; *offset += STEP) {
		has_more = kti_linux_rodata_reach(rodata, *offset + STEP + len);

		struct kti_cursor part = kti_cursor_slice(rodata->bytes, *offset, STEP + len);
		const uint8_t *found = part.left ? memmem(part.at, part.left, pattern, len) : NULL;

		if (found) {
			*offset += (uint64_t)(found - part.at);
			return true;
		}
	}
	return false;
}

uint64_t kti_linux_rodata_number(struct kti_linux_rodata *rodata, uint64_t offset, size_t size)
{
	return offset < MAX_SIZE && kti_linux_rodata_reach(rodata, offset + size)
		       ? kti_decode(rodata->buffer + offset, size, rodata->bytes.big_endian)
		       : 0;
}

void kti_linux_rodata_free(struct kti_linux_rodata *rodata)
{
	free(rodata->buffer);
}
