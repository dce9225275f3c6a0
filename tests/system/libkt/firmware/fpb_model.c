/* QEMU has no FPB, so this is one of the first revision with four comparators. It breaks by writing
 * to what is really RAM, and hides that from libkt's reads. Link with --wrap=kt_memory_read. */
#include <kt/cortex-m.h>
#include <kt/drivers.h>

#define COMPARATORS 4
#define FP_CTRL 0xe0002000
#define FP_COMP 0xe0002008
#define DEMCR 0xe000edfc

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size);
void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value);
__typeof__(kt_memory_read) real_read __asm__("__real_kt_memory_read"), hiding_read
	__asm__("__wrap_kt_memory_read");

static uint32_t is_enabled, demcr, comparators[COMPARATORS];
static struct patch {
	volatile uint16_t *at;
	uint16_t original;
} patches[COMPARATORS];

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size)
{
	uintptr_t at = device->base + offset;

	return at == FP_CTRL ? COMPARATORS << 4 | is_enabled
	       : at == DEMCR ? demcr
			     : comparators[(at - FP_COMP) / size];
}

void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value)
{
	uintptr_t at = device->base + offset;

	if (at == FP_CTRL)
		is_enabled = value & 2 ? value & 1 : is_enabled;
	else
		*(at == DEMCR ? &demcr : &comparators[(at - FP_COMP) / size]) = value;
	for (struct patch *patch = patches + COMPARATORS; patch-- > patches; patch->at = NULL)
		if (patch->at)
			*patch->at = patch->original;
	for (size_t i = 0; i < COMPARATORS; i++) {
		if (is_enabled && demcr >> 16 & 1 && comparators[i] & 1 && comparators[i] >> 30) {
			patches[i].at =
				(uint16_t *)(comparators[i] & 0x1ffffffc) + (comparators[i] >> 31);
			patches[i].original = *patches[i].at;
			*patches[i].at = 0xbe00;
		}
	}
}

size_t hiding_read(const struct kt_memory *ranges, size_t count, void *dst, uint64_t src,
		   size_t len)
{
	len = real_read(ranges, count, dst, src, len);
	for (const struct patch *patch = patches + COMPARATORS; patch-- > patches;)
		for (size_t i = 0; patch->at && i < 2; i++)
			if ((uintptr_t)patch->at + i - src < len)
				((uint8_t *)dst)[(uintptr_t)patch->at + i - src] =
					(uint8_t)(patch->original >> 8 * i);
	return len;
}
