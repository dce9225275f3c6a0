/* What QEMU's devices cannot be made to do: stall, and lie. This stands in for device.c. */
#include "stub/drivers/virtio_bus.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define QUEUE_SIZE 256
#define NET_HEADER 10

static _Alignas(4096) uint8_t ram[KT_VIRTIO_LINK_MEMORY_SIZE];
static struct kt_virtio_link nic;
static struct legacy_pci {
	uint32_t status, selected, queue_size;
	void *queues[2];
	bool is_stalled;
	size_t sent;
	uint64_t now_ns;
} pci;

static void *at(uint64_t physical)
{
	return (void *)(physical + nic.virtual_offset);
}

static const struct kt_virtio_descriptor *next_chain(int queue, uint32_t *head)
{
	*head = kt_virtio_available(pci.queues[queue], QUEUE_SIZE)
			->heads[kt_virtio_used(pci.queues[queue], QUEUE_SIZE)->index % QUEUE_SIZE];
	return (struct kt_virtio_descriptor *)pci.queues[queue] + *head;
}

static void use(int queue, uint32_t head, uint32_t len)
{
	volatile struct kt_virtio_used *used = kt_virtio_used(pci.queues[queue], QUEUE_SIZE);

	used->chains[used->index % QUEUE_SIZE].head = head;
	used->chains[used->index % QUEUE_SIZE].len = len;
	used->index++;
}

static void transmit(void)
{
	uint32_t head;
	const struct kt_virtio_descriptor *chain = next_chain(1, &head);

	assert_int_equal(chain->len, NET_HEADER);
	pci.sent += chain[1].len;
	use(1, head, 0);
}

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size)
{
	(void)device, (void)size;
	pci.now_ns += KT_MILLISECOND;
	return offset == 18 ? pci.status : offset == 12 ? pci.queue_size : 0;
}

void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value)
{
	(void)device, (void)size;
	if (offset == 18)
		pci.status = value;
	if (offset == 14)
		pci.selected = value;
	if (offset == 8)
		pci.queues[pci.selected] = at((uint64_t)value * 4096);
	if (offset == 16 && value == 1 && !pci.is_stalled)
		transmit();
}

static uint64_t clock_ns(void)
{
	return pci.now_ns;
}

static int start(uint32_t queue_size)
{
	machine = (struct machine){ .clock = clock_ns };
	pci = (struct legacy_pci){ .queue_size = queue_size };
	nic = (struct kt_virtio_link){ .device.base = 0x1000,
				       .is_pci = true,
				       .memory = ram,
				       .virtual_offset = (uintptr_t)ram - 0x100000 };
	return kt_virtio_link_start(&nic, KT_VIRTIO_NET);
}

static void send_frame(void)
{
	nic.transport.write(&nic.transport, "frame", 5);
	nic.transport.flush(&nic.transport);
}

TEST(a_stalled_device_is_waited_for_once_and_used_again_when_it_moves)
{
	assert_int_equal(start(QUEUE_SIZE), 0);
	pci.is_stalled = true;
	for (int i = 0; i < 10; i++)
		send_frame();
	assert_in_range(pci.now_ns, 5 * KT_SECOND, 6 * KT_SECOND);
	pci.is_stalled = false;
	transmit();
	send_frame();
	assert_int_equal(pci.sent, 10);
}

TEST(input_that_lies_outside_its_buffers_is_dropped_and_the_indices_wrap)
{
	uint8_t got[2000];
	uint32_t head;

	assert_int_equal(start(QUEUE_SIZE), 0);
	for (uint32_t i = 0; i < 70000; i++) {
		const uint32_t lens[] = { NET_HEADER + 4, NET_HEADER + 1515, 3, UINT32_MAX };

		memcpy(at(next_chain(0, &head)[1].address), &i, 4);
		use(0, head, lens[i % 4]);
		assert_int_equal(nic.transport.read(&nic.transport, got, sizeof(got)),
				 i % 4 ? 0 : 4);
		assert_true(i % 4 || !memcmp(got, &i, 4));
	}
	use(0, 1 << 20, 100);
	assert_int_equal(nic.transport.read(&nic.transport, got, sizeof(got)), 0);
}

TEST(a_queue_that_its_memory_cannot_hold_is_refused)
{
	assert_int_equal(start(2 * QUEUE_SIZE), KT_EIO);
	assert_true(pci.status & 128);
	assert_null(nic.transport.read);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stalled_device_is_waited_for_once_and_used_again_when_it_moves),
		cmocka_unit_test(
			input_that_lies_outside_its_buffers_is_dropped_and_the_indices_wrap),
		cmocka_unit_test(a_queue_that_its_memory_cannot_hold_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
