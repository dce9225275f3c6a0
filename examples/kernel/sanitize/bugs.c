/* Planted bugs, each of which is harmless enough for the kernel to go on. The tests read the
 * comments: the kind of report that the line must get, and a part of its message. Those marked
 * "zones" are beyond tags, which see no globals or scopes. */
#include <kt/log.h>
#include <kt/shadow.h>

#include "checks.h"
#include "heap.h"
#include "memory.h"
#include "sanitize.h"
#include "scenario.h"
#include "thread.h"

#define WORKLOAD_LETTERS 500 /* enough to go through the quarantine twice */

void *memcpy(void *dst, const void *src, size_t len);
void *memmove(void *dst, const void *src, size_t len);
void *memset(void *dst, int byte, size_t len);
int memcmp(const void *left, const void *right, size_t len);

/* clang-format off */
/* NOLINTBEGIN(clang-analyzer-*, bugprone-*, cert-*) */

struct session {
	int64_t id, balance;
	char user[24];
};

static volatile int64_t result;
static volatile int zero, one = 1, most = __INT_MAX__;
struct session *demo_session;
char *demo_live;
char demo_table[13];

/* The compiler cannot see through this. */
static DEMO void *hide(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

static DEMO struct session *open_session(void)
{
	return kmalloc(sizeof(struct session)); /* allocated */
}

static DEMO void close_session(struct session *session)
{
	kfree(session); /* freed */
}

DEMO void demo_use_after_free(void)
{
	demo_live = kmalloc(13);
	demo_session = open_session();
	close_session(demo_session);
	result = demo_session->balance; /* use-after-free: offset 8 in the 40-byte freed object */
}

static DEMO void heap_bounds(void)
{
	char *bytes = hide(kmalloc(13));

	bytes[12] = 1;
	bytes[13] = 1;                        /* heap-buffer-overflow: write of 1 byte */
	result = *(char *)hide(bytes - 1);    /* heap-buffer-overflow: offset -1 in the 13-byte */
	result = *(int *)hide(bytes + 12);    /* heap-buffer-overflow: read of 4 bytes */
	for (int i = 16; i < 24 * one; i++)
		result = bytes[i]; /* heap-buffer-overflow: offset 16 in the 13-byte object of kmalloc */
	kfree(bytes);
	result = *(char *)kmalloc(0); /* heap-buffer-overflow: offset 0 in the 0-byte object */
}

static DEMO void bad_frees(void)
{
	struct session *session = open_session();

	kfree(session->user); /* invalid-free: offset 16 in the 40-byte object of kmalloc */
	kfree(demo_table);    /* invalid-free: free of 0x */
	close_session(session);
	kfree(session); /* double-free: offset 0 in the 40-byte freed object */
}

static DEMO void string_functions(void)
{
	char *small = kmalloc(20), *large = memset(kmalloc(40), 0, 40);

	memset(small, 0, 21 * one);      /* heap-buffer-overflow: write of 21 bytes */
	memcpy(small, large, 22 * one);  /* heap-buffer-overflow: write of 22 bytes */
	memmove(large, small, 23 * one); /* heap-buffer-overflow: read of 23 bytes */
	result = memcmp(large, small, 24 * one); /* heap-buffer-overflow: read of 24 bytes */
	kfree(small);
	kfree(large);
}

static DEMO void freed_pages(void)
{
	char *page = kt_pages_alloc(memory_alloc(PAGE_SIZE, 0), PAGE_SIZE);

	page[100] = 1;
	kt_pages_free(page, PAGE_SIZE);
	*(char *)hide(page + 100) = 2; /* use-after-free: write of 1 byte */
}

static DEMO void stack_bounds(void)
{
	char name[16], other[32];

	hide(other);
	result = *(char *)hide(name + 16L * one); /* stack-buffer-overflow: 16-byte local name */
}

static DEMO void beyond_tags(void)
{
	char *sized = __builtin_alloca(9UL * one), *escaped;

	result = *(char *)hide(sized + 9);       /* zones stack-buffer-overflow: read of 1 byte */
	result = *(char *)hide(demo_table + 13); /* zones global-buffer-overflow: global demo_table */
	{
		char brief[8];

		escaped = hide(brief);
	}
	result = *escaped; /* zones use-after-scope: offset 0 in the 8-byte local brief */
}

static DEMO void arithmetic(void)
{
	int least = -most - 1, nothing = zero, minus_one = -one, unused;

	for (int i = 0; i < 3 * one; i++)
		result = most + one;     /* signed-integer-overflow: 2147483647 + 1 does not fit */
	result = least - one;            /* signed-integer-overflow: -2147483648 - 1 */
	result = result * result * most; /* signed-integer-overflow: * 2147483647 does not fit */
	result = -least;                 /* signed-integer-overflow: -(-2147483648) */
	unused = least / minus_one;      /* signed-integer-overflow: -2147483648 divided by -1 */
	unused = 7 / nothing;            /* division-by-zero: 7 is divided by 0 */
	result = one << (40 * one);      /* shift-out-of-bounds: 1 is shifted by 40 */
	result = minus_one << one;       /* shift-out-of-bounds: -1, which is negative */
	result = most << (2 * one);      /* shift-out-of-bounds: 2147483647 << 2 does not fit */
	unused = __builtin_ctz(nothing); /* invalid-builtin-use: 0 is passed to ctz */
	(void)unused;
}

static DEMO __attribute__((nonnull)) void needs_pointer(void *pointer)
{
	hide(pointer);
}

static DEMO __attribute__((returns_nonnull)) void *gives_pointer(void)
{
	return hide(NULL); /* null-return: null is returned */
}

static DEMO void pointers(void)
{
	static struct {
		int slots[4], after[4];
	} table = { .after = { 2 } };
	int unused;

	hide(&table);
	result = table.slots[5L * one];           /* array-index-out-of-bounds: index 5 is outside */
	result = *(bool *)hide(table.after);      /* invalid-value: 2 is no value of */
	unused = *(int *)hide((char *)&table + 1); /* misaligned-pointer-use: a load of 'int' */
	unused = *(int *)hide(NULL);              /* null-pointer-use: a load of 'int' from 0x0 */
	hide((char *)hide((void *)-2) + 4L * one); /* pointer-overflow: gives 0x2 */
	needs_pointer(hide(NULL));                /* null-argument: argument 1 is null */
	hide(gives_pointer());
	(void)unused;
}

#pragma GCC diagnostic ignored "-Wvla"
static DEMO void empty_array(void)
{
	char bytes[zero]; /* vla-bound-not-positive: an array has 0 elements */

	hide(bytes);
}

void demo_bugs(void)
{
	while (letters_sent < WORKLOAD_LETTERS)
		thread_sleep(10);
	kt_log(KT_LOG_NOTICE, "the workload was clean");
	memcpy(on_report, "log", sizeof("log"));
	demo_use_after_free();
	heap_bounds();
	bad_frees();
	string_functions();
	freed_pages();
	stack_bounds();
	beyond_tags();
	arithmetic();
	pointers();
	empty_array();
	if (one)
		__builtin_unreachable(); /* unreachable: is declared unreachable */
}

/* NOLINTEND(clang-analyzer-*, bugprone-*, cert-*) */
/* clang-format on */
