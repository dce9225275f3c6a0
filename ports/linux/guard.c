/* An event's %s and %p are as safe as printk's. */
#include <linux/kernel.h>
#include <linux/mm.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "stub/base/guard.h"

const char *kt_guard_string(const char *text, size_t limit)
{
	for (size_t at = 0; at < limit;) {
		size_t in_page = min_t(size_t, limit - at, PAGE_SIZE - offset_in_page(text + at));
		char byte;

		if (copy_from_kernel_nofault(&byte, text + at, 1))
			return "(efault)";
		if (strnlen(text + at, in_page) < in_page)
			break;
		at += in_page;
	}
	return text;
}

bool kt_guard_pointer(uint64_t pointer, char text[KT_HIDDEN_POINTER_SIZE])
{
	snprintf(text, KT_HIDDEN_POINTER_SIZE, "%p", (void *)(uintptr_t)pointer);
	return true;
}
