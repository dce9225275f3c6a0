/* The virtio driver on a strict model, which stands in for stub/drivers/device.c. */
#include "stub/base/deadline.h"
#include "stub/drivers/device.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"
#include "tests/unit/virtio_model.h"

#define BLOCK ((size_t)KT_DUMP_BLOCK)
#define EACH_TRANSPORT(transport) \
	for (enum virtio_transport(transport) = 0; (transport) < VIRTIO_TRANSPORTS; (transport)++)

static struct virtio_model model;
static struct kt_virtio_disk disk;
static uint8_t contents[2 << 20];
static struct {
	_Alignas(4096) uint8_t queue[KT_VIRTIO_MEMORY_SIZE];
	uint8_t data[2 * BLOCK];
} ram;

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size)
{
	(void)device;
	return virtio_model_read(&model, offset, size);
}

void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value)
{
	(void)device;
	virtio_model_write(&model, offset, size, value);
}

static uint64_t model_clock(void)
{
	return model.now_ns;
}

/* RAM is above 4 GiB, and the device offers every feature but that of being read-only. */
static void start(enum virtio_transport transport)
{
	uintptr_t virtual_offset = (uintptr_t)&ram - (5ULL << 30);

	machine = (struct machine){ .clock = model_clock, .has_no_clock = true };
	model = (struct virtio_model){
		.transport = transport,
		.features = (transport == VIRTIO_MMIO ? UINT64_MAX : UINT32_MAX) & ~(1ULL << 5),
		.largest_queue = 256,
		.contents = memset(contents, 0, sizeof(contents)),
		.size = sizeof(contents),
		.virtual_offset = virtual_offset,
		.access_ns = KT_MILLISECOND,
		.state.status = 15, /* The kernel's own driver had it. */
	};
	disk = (struct kt_virtio_disk){ .device.base = 0x1000,
					.is_pci = transport == VIRTIO_LEGACY_PCI,
					.memory = memset(ram.queue, 0xa5, sizeof(ram.queue)),
					.virtual_offset = virtual_offset };
}

static int write_at(size_t offset)
{
	memset(ram.data, (int)(1 + offset / BLOCK % 255), sizeof(ram.data));

	int error = kt_virtio_write(&disk, offset, ram.data, sizeof(ram.data));

	if (!error)
		assert_memory_equal(contents + offset, ram.data, sizeof(ram.data));
	return error;
}

TEST(a_disk_is_filled_to_its_end_by_the_specifications_rules)
{
	EACH_TRANSPORT(transport)
	{
		for (uint32_t queue = 4; queue <= 1024; queue *= 2) {
			start(transport);
			model.largest_queue = queue;
			for (size_t at = 0; at + BLOCK < sizeof(contents); at += BLOCK)
				assert_int_equal(write_at(at), 0);
			assert_int_equal(write_at(sizeof(contents) - BLOCK), KT_EFULL);
		}
	}
}

TEST(a_device_that_cannot_be_used_is_told_so_and_gives_an_error)
{
	for (int fault = 0; fault < 4; fault++) {
		start(VIRTIO_MMIO);
		model.refuses_features = fault == 0;
		model.features &= ~((uint64_t)(fault == 1) << 32);
		model.largest_queue = fault == 2 ? 2 : 256;
		model.features |= (uint64_t)(fault == 3) << 5;
		assert_int_equal(write_at(0), fault == 3 ? KT_EPERM : KT_EIO);
		assert_true(model.state.status & 128);
	}
	start(VIRTIO_MMIO);
	model.fails_requests = disk.may_overwrite = true;
	assert_int_equal(write_at(0), KT_EIO);
}

TEST(a_slow_disk_is_waited_for_with_a_clock_or_without)
{
	EACH_TRANSPORT(transport)
	{
		start(transport);
		assert_int_equal(write_at(0), 0);
		model.request_ns = 55 * KT_SECOND;
		assert_int_equal(write_at(BLOCK), 0);
		machine.clock = NULL;
		assert_int_equal(write_at(2 * BLOCK), 0);
		assert_int_equal(model.writes, 3);
	}
}

TEST(a_request_that_is_lost_or_breaks_the_device_is_made_again)
{
	EACH_TRANSPORT(transport)
	{
		start(transport);
		disk.may_overwrite = true;
		model.lost_request = 2;
		model.fatal_request = 5;
		for (size_t block = 0; block < 6; block++)
			assert_int_equal(write_at(block * BLOCK), 0);
		assert_in_range(model.now_ns / KT_SECOND, 60, 61);
	}
}

TEST(a_dead_disk_costs_two_minutes_once_and_keeps_no_buffer)
{
	EACH_TRANSPORT(transport)
	{
		start(transport);
		model.request_ns = VIRTIO_NEVER;
		for (int i = 0; i < 3; i++)
			assert_int_equal(write_at(0), KT_EIO);
		assert_in_range(model.now_ns / KT_SECOND, 120, 121);
		assert_false(model.state.is_working);
	}
}

TEST(a_disk_that_holds_anything_else_is_not_written)
{
	/* A boot sector's mark, ext4, ISO 9660, btrfs, UFS2, and the last byte that is looked at.
	 */
	static const size_t places[] = { 510, 1080, 32769, 65600, 263516, (1 << 20) - 1 };

	EACH_TRANSPORT(transport)
	{
		for (size_t i = 0; i <= KT_COUNT(places); i++) {
			start(transport);
			if (i < KT_COUNT(places))
				contents[places[i]] = 1;
			else
				memcpy(contents, "\177ELF\2\1\1", 8);
			assert_int_equal(write_at(0), KT_EPERM);
			assert_int_equal(write_at(BLOCK), KT_EPERM);
			assert_int_equal(model.writes, 0);
			disk.may_overwrite = true;
			assert_int_equal(write_at(0), 0);
		}
	}
}

TEST(an_empty_write_does_not_vouch_for_what_the_disk_holds_later)
{
	start(VIRTIO_MMIO);
	assert_int_equal(kt_virtio_write(&disk, 1ULL << 40, ram.data, 0), KT_EFULL);
	contents[510] = 1;
	assert_int_equal(write_at(0), KT_EPERM);
	assert_int_equal(model.writes, 0);
}

static void crash(void)
{
	kt_panic("an earlier boot");
}

TEST(a_disk_that_is_marked_or_holds_an_earlier_core_is_written)
{
	for (unsigned flags = 0; flags <= KT_DUMP_COMPRESSED; flags += KT_DUMP_COMPRESSED) {
		machine =
			(struct machine){ .cpus = 1, .disk_size = 8 * BLOCK, .dump_flags = flags };

		const struct wreck *wreck = machine_crash(0, crash);

		start(VIRTIO_MMIO);
		memcpy(contents, wreck->disk, 8 * BLOCK);
		assert_int_equal(write_at(0), 0);
	}
	start(VIRTIO_MMIO);
	memset(contents, 0xee, sizeof(contents));
	memcpy(contents, KT_DUMP_DISK_MARK, sizeof(KT_DUMP_DISK_MARK) - 1);
	assert_int_equal(write_at(0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_disk_is_filled_to_its_end_by_the_specifications_rules),
		cmocka_unit_test(a_device_that_cannot_be_used_is_told_so_and_gives_an_error),
		cmocka_unit_test(a_slow_disk_is_waited_for_with_a_clock_or_without),
		cmocka_unit_test(a_request_that_is_lost_or_breaks_the_device_is_made_again),
		cmocka_unit_test(a_dead_disk_costs_two_minutes_once_and_keeps_no_buffer),
		cmocka_unit_test(a_disk_that_holds_anything_else_is_not_written),
		cmocka_unit_test(an_empty_write_does_not_vouch_for_what_the_disk_holds_later),
		cmocka_unit_test(a_disk_that_is_marked_or_holds_an_earlier_core_is_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
