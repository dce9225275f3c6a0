/* Undefined behaviour that the example kernel cannot commit, with reports going to standard output.
 * The test reads the comments. */
#include <stdio.h>
#include <string.h>

#include "stub/sanitize/report.h"

struct kt_draft *kt_draft_open(uintptr_t pc, uint64_t site)
{
	(void)pc, (void)site;
	return (struct kt_draft *)stdout;
}

void kt_draft_field(struct kt_draft *draft, enum kt_field_type type)
{
	(void)draft, (void)type;
}

void kt_draft_number(struct kt_draft *draft, uint64_t value, size_t size)
{
	(void)draft, (void)value, (void)size;
}

void kt_draft_text(struct kt_draft *draft, const char *text, size_t limit)
{
	(void)draft, (void)text, (void)limit;
}

void kt_draft_kind(struct kt_draft *draft, const char *kind)
{
	kt_draft_say(draft, "%s: ", kind);
}

void kt_draft_say(struct kt_draft *draft, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf((FILE *)draft, format, args);
	va_end(args);
}

void kt_draft_issue(struct kt_draft *draft, bool is_fatal)
{
	kt_draft_say(draft, "%s\n", is_fatal ? " (fatal)" : "");
	fflush(stdout);
}

size_t kt_port_read(void *dst, uint64_t src, size_t len)
{
	memcpy(dst, (const void *)src, len);
	return len;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-*, clang-analyzer-*) */
static volatile double huge = 0x1.8p+40;
static volatile __int128 wide = (__int128)1 << 126;
static volatile int number = 300;
static volatile long result;

int main(void)
{
	static _Alignas(16) char bytes[16];
	char *volatile odd = bytes + 1;
	_Alignas(8) char small = 0;

	result = (int)huge;               /* float-cast-overflow: 0x1.8p+40 does not fit in 'int' */
	wide = wide * 2;                  /* signed-integer-overflow: 0x40000000000000000000000000000000 * 2 */
	result = *(long *)&small;         /* insufficient-object-size: a load of */
	small = number;                   /* clang implicit-conversion: 300 becomes 44 in 'char' */
	result = 1U - (unsigned)number;   /* clang unsigned-integer-overflow: 1 - 300 does not fit */
	result = (long)__builtin_assume_aligned(odd, 8); /* clang alignment-assumption: a multiple of 0x8 */
	result = 1 << number;             /* shift-out-of-bounds: for 'int' (fatal) */
	return small;
}
/* NOLINTEND(bugprone-*, clang-analyzer-*) */
/* clang-format on */
