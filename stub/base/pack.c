#include "stub/base/base.h"
#include "stub/base/format.h"
#include "stub/base/guard.h"

struct packer {
	uint64_t *next, *end; /* of the arguments */
	size_t copied;
};

static int take_int(void *arg)
{
	struct packer *packer = arg;

	return packer->next < packer->end ? (int)*packer->next++ : 0;
}

static uint64_t copy_string(struct packer *packer, const char *text, int precision)
{
	size_t room = KT_MAX_COPIED - packer->copied;

	if (!text)
		return KT_STRING_NULL;

	size_t limit = (size_t)precision > room ? room + 1 : (size_t)precision;

	text = kt_guard_string(text, limit);

	size_t len = kt_text_len(text, limit);
	size_t kept = len < room ? len : room;

	__builtin_memcpy((char *)packer->end + packer->copied, text, kept);
	packer->copied += kept;
	return kept | (kept < len ? KT_STRING_CUT : 0);
}

size_t kt_pack(uint64_t packed[KT_PACKED_WORDS], const char *format, const uint64_t *args,
	       size_t count)
{
	struct packer packer = { packed, packed + count, 0 };
	struct kt_spec spec = { .conversion = '%' };

	__builtin_memcpy(packed, args, count * sizeof(*args));
	for (; spec.conversion && *format; format++) {
		if (*format != '%')
			continue;
		format = kt_scan_spec(format + 1, sizeof(long), &spec);
		kt_resolve_spec(&spec, take_int, &packer);
		if (spec.conversion == '%' || packer.next == packer.end)
			continue;
		if (spec.conversion == 's')
			*packer.next = copy_string(&packer, (const char *)(uintptr_t)*packer.next,
						   spec.precision);
		packer.next++;
	}
	__builtin_memset((char *)packer.end + packer.copied, 0, (0 - packer.copied) % 8);
	return count + (packer.copied + 7) / 8;
}
