/* A bare aarch64 program that compares kt/paging.h with the CPU's own walk, for each granule. RAM
 * is in two ranges: the first is mapped one to one by pages, and the second high up by a block. */
#include <kt/paging.h>

#define LOW_RAM 0x40000000UL
#define LOW_SIZE (8UL << 20)
#define HIGH_RAM 0x60000000UL
#define HIGH_MAP 0xffffffc000000000UL
#define SCATTERED 0xffffffe012340000UL
#define UART 0x09000000UL

#define MEMORY 0x704UL /* accessed, shared, and MAIR's second attribute */
#define DEVICE 0x400UL
#define READ_ONLY 0x80UL

#define WRITE(name, value) \
	__asm__ volatile("dsb sy; msr " #name ", %0; isb" : : "r"((uint64_t)(value)) : "memory")
#define CHECK(condition) print((condition) ? "" : "FAILED: " #condition "\n")

static _Alignas(65536) uint64_t pool[16][8192];
static unsigned used, page_bits;
static const uint64_t constant = 5;

static void print(const char *text)
{
	while (*text)
		*(volatile uint32_t *)UART = (uint8_t)*text++;
}

static uint64_t *new_table(void)
{
	for (unsigned i = 0; i < 8192; i++)
		((volatile uint64_t *)pool[used])[i] = 0;
	return pool[used++];
}

/* Level 0 is that of pages. */
static void map(uint64_t *table, unsigned width, uint64_t address, uint64_t to, unsigned leaf)
{
	unsigned step = page_bits - 3;

	address &= (1UL << width) - 1;
	for (unsigned level = (width - page_bits - 1) / step;; level--) {
		uint64_t *entry =
			&table[address >> (page_bits + level * step) & ((1U << step) - 1)];

		if (level == leaf) {
			*entry = to | (leaf ? 1 : 3);
			return;
		}
		if (!*entry)
			*entry = (uintptr_t)new_table() | 3;
		table = (uint64_t *)(*entry & ~3UL);
	}
}

static void compare(uint64_t page)
{
	const struct kt_ram high = { HIGH_RAM, page * (page / 8), HIGH_MAP, NULL };
	const struct kt_ram ram = { LOW_RAM, LOW_SIZE, LOW_RAM, &high };
	volatile uint64_t *scattered = (volatile uint64_t *)SCATTERED;
	uint64_t words[2], seven = 7;

	/* The two scattered pages are in the opposite order in RAM. */
	*(volatile uint64_t *)(HIGH_MAP + 4 * page - 8) = 11;
	*(volatile uint64_t *)(HIGH_MAP + page) = 12;
	CHECK(kt_paging_read(&ram, words, SCATTERED + page - 8, 16) == 16);
	CHECK(words[0] == 11 && words[1] == 12 && scattered[page / 8] == 12);
	CHECK(kt_paging_read(&ram, words, HIGH_MAP + page, 8) == 8 && words[0] == 12);
	CHECK(kt_paging_read(&ram, words, SCATTERED + 2 * page - 3, 8) == 3);
	CHECK(kt_paging_read(&ram, words, UART, 1) == 0);
	CHECK(kt_paging_read(&ram, words, 0, 1) == 0);
	CHECK(kt_paging_write(&ram, SCATTERED + 8, &seven, 8) == 8 && scattered[1] == 7);
	CHECK(kt_paging_write(&ram, (uintptr_t)&constant, &page, 8) == 8);
	CHECK(*(const volatile uint64_t *)&constant == page);
}

static void try(unsigned bits, unsigned width, uint64_t granules)
{
	uint64_t page = 1UL << bits, control;

	page_bits = bits;
	used = 0;

	uint64_t *low = new_table(), *high = new_table();

	for (uint64_t at = LOW_RAM; at < LOW_RAM + LOW_SIZE; at += page)
		map(low, width, at, at | MEMORY | (at <= (uintptr_t)&constant ? READ_ONLY : 0), 0);
	map(low, width, UART, UART | DEVICE, 0);
	map(high, width, HIGH_MAP, HIGH_RAM | MEMORY, 1);
	map(high, width, SCATTERED, (HIGH_RAM + 3 * page) | MEMORY | READ_ONLY, 0);
	map(high, width, SCATTERED + page, (HIGH_RAM + page) | MEMORY, 0);

	WRITE(mair_el1, 0xff00);
	WRITE(tcr_el1, granules | (64 - width) * 0x10001UL | 2UL << 32);
	WRITE(ttbr0_el1, (uintptr_t)low | 7UL << 48); /* with an ASID */
	WRITE(ttbr1_el1, high);
	__asm__ volatile("tlbi vmalle1; mrs %0, sctlr_el1" : "=r"(control));
	WRITE(sctlr_el1, control | 5);
	compare(page);
	WRITE(sctlr_el1, control);
	print("compared\n");
}

void run(void);
void run(void)
{
	for (unsigned width = 39; width <= 48; width += 3) {
		try(12, width, 0UL << 14 | 2UL << 30);
		try(14, width, 2UL << 14 | 1UL << 30);
		try(16, width, 1UL << 14 | 3UL << 30);
	}
}

/* The stack is at the end of the low RAM, and the call at the end is PSCI's SYSTEM_OFF. */
__asm__(".globl _start\n_start: mov x0, 0x40800000; mov sp, x0; bl run; ldr x0, =0x84000008; hvc 0");
