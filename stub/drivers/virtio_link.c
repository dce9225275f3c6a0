/* virtio-console and virtio-net. Each has a queue for input and one for output, and they differ
 * only in the header that comes before a frame. A legacy device wants that in a descriptor of its
 * own. */
#include "remote/code.h"
#include "stub/drivers/virtio_bus.h"

KT_STUB_CODE;

#define LEAST_QUEUE_SIZE 32
#define MAX_QUEUE_SIZE 256
#define QUEUE_MEMORY (3 * KT_VIRTIO_PAGE)
#define INPUT_BUFFERS 15
#define OUTPUT_BUFFER INPUT_BUFFERS
#define FRAME_SIZE 1514
#define PATIENCE_NS (5 * KT_SECOND)
#define F_MAC (1U << 5)

enum queue {
	INPUT,
	OUTPUT,
};

struct buffer {
	uint8_t header[16], bytes[1520];
};

struct memory {
	uint8_t queues[2][QUEUE_MEMORY];
	struct buffer buffers[INPUT_BUFFERS + 1];
};

_Static_assert(sizeof(struct memory) == KT_VIRTIO_LINK_MEMORY_SIZE, "the header gives its size");

static struct kt_virtio_bus bus_of(const struct kt_virtio_link *link)
{
	return (struct kt_virtio_bus){ .device = &link->device,
				       .is_pci = link->is_pci,
				       .virtual_offset = link->virtual_offset };
}

static struct memory *memory_of(const struct kt_virtio_link *link)
{
	return link->memory;
}

static volatile struct kt_virtio_used *used_of(const struct kt_virtio_link *link, enum queue queue)
{
	return kt_virtio_used(memory_of(link)->queues[queue], link->queue_sizes[queue]);
}

/* Buffer N has descriptors 2N, for its header if it has one, and 2N + 1. */
static void offer(struct kt_virtio_link *link, enum queue queue, size_t number, size_t len)
{
	const struct kt_virtio_bus bus = bus_of(link);
	const struct buffer *buffer = &memory_of(link)->buffers[number];
	volatile struct kt_virtio_descriptor *table = (void *)memory_of(link)->queues[queue];
	volatile struct kt_virtio_available *available =
		kt_virtio_available(memory_of(link)->queues[queue], link->queue_sizes[queue]);
	uint16_t first = (uint16_t)(2 * number), second = first + 1;
	uint16_t flags = queue == INPUT ? KT_VIRTIO_DEVICE_WRITES : 0;

	table[first] = (struct kt_virtio_descriptor){ kt_virtio_physical(&bus, buffer->header),
						      link->header_size, flags | KT_VIRTIO_HAS_NEXT,
						      second };
	table[second] = (struct kt_virtio_descriptor){ kt_virtio_physical(&bus, buffer->bytes),
						       (uint32_t)len, flags, 0 };
	available->heads[link->offered[queue] & (link->queue_sizes[queue] - 1U)] =
		link->header_size ? first : second;
	kt_device_barrier();
	available->index = ++link->offered[queue];
	kt_virtio_notify(&bus, queue);
}

static size_t read(struct kt_transport *self, void *bytes, size_t size)
{
	struct kt_virtio_link *link = (struct kt_virtio_link *)self;
	const volatile struct kt_virtio_used *used = used_of(link, INPUT);

	if (used->index == link->taken)
		return 0;
	kt_device_barrier();

	size_t slot = link->taken & (link->queue_sizes[INPUT] - 1U);
	size_t number = used->chains[slot].head / 2;
	size_t len = (size_t)used->chains[slot].len - link->header_size;

	/* What the device says is not trusted to lie within our memory. */
	if (number >= INPUT_BUFFERS || len > FRAME_SIZE || len < link->read_len)
		size = len = link->read_len = 0;
	if (size > len - link->read_len)
		size = len - link->read_len;
	if (size)
		__builtin_memcpy(bytes, memory_of(link)->buffers[number].bytes + link->read_len,
				 size);
	link->read_len += (uint16_t)size;
	if (link->read_len == len) {
		link->read_len = 0;
		link->taken++;
		if (number < INPUT_BUFFERS)
			offer(link, INPUT, number, FRAME_SIZE);
	}
	return size;
}

static void flush(struct kt_transport *self)
{
	struct kt_virtio_link *link = (struct kt_virtio_link *)self;
	const struct kt_virtio_bus bus = bus_of(link);
	size_t len = link->written_len;

	link->written_len = 0;
	if (!len)
		return;
	offer(link, OUTPUT, OUTPUT_BUFFER, len);
	kt_virtio_await(&bus, used_of(link, OUTPUT), link->offered[OUTPUT], PATIENCE_NS);
}

/* A device that is stuck still has the buffer. */
static void write(struct kt_transport *self, const void *bytes, size_t len)
{
	struct kt_virtio_link *link = (struct kt_virtio_link *)self;

	for (size_t done = 0, part;
	     done < len && used_of(link, OUTPUT)->index == link->offered[OUTPUT]; done += part) {
		part = FRAME_SIZE - link->written_len;
		part = part < len - done ? part : len - done;
		__builtin_memcpy(memory_of(link)->buffers[OUTPUT_BUFFER].bytes + link->written_len,
				 (const uint8_t *)bytes + done, part);
		link->written_len += (uint16_t)part;
		if (link->written_len == FRAME_SIZE)
			flush(self);
	}
}

static bool add_queues(struct kt_virtio_link *link, const struct kt_virtio_bus *bus)
{
	for (enum queue queue = INPUT; queue <= OUTPUT; queue++) {
		link->offered[queue] = 0;
		link->queue_sizes[queue] =
			kt_virtio_add_queue(bus, queue, memory_of(link)->queues[queue],
					    LEAST_QUEUE_SIZE, MAX_QUEUE_SIZE);
		if (!link->queue_sizes[queue])
			return false;
	}
	return true;
}

int kt_virtio_link_start(struct kt_virtio_link *link, enum kt_virtio_kind kind)
{
	struct kt_virtio_bus bus = bus_of(link);
	bool is_net = kind == KT_VIRTIO_NET;
	uint32_t has_mac = is_net ? F_MAC : 0;

	link->transport = (struct kt_transport){ 0 };
	if ((!is_net && kind != KT_VIRTIO_CONSOLE) || !link->memory ||
	    (uintptr_t)link->memory % KT_VIRTIO_PAGE)
		return KT_EINVAL;
	if (!kt_virtio_is_present(&bus, kind))
		return KT_ENODEV;
	if (!kt_virtio_reset(&bus))
		return KT_EIO;
	__builtin_memset(link->memory, 0, KT_VIRTIO_LINK_MEMORY_SIZE);

	bool has_worked = kt_virtio_negotiate(&bus, &has_mac) && add_queues(link, &bus);

	for (size_t i = 0; has_worked && has_mac && i < sizeof(link->mac); i++)
		link->mac[i] = (uint8_t)kt_virtio_config(&bus, i, 1);
	kt_virtio_finish(&bus, has_worked);
	if (!has_worked)
		return KT_EIO;
	link->header_size = !is_net ? 0 : bus.is_legacy ? 10 : 12;
	link->taken = link->read_len = link->written_len = 0;
	for (size_t number = 0; number < INPUT_BUFFERS; number++)
		offer(link, INPUT, number, FRAME_SIZE);
	link->transport = (struct kt_transport){ .read = read,
						 .write = write,
						 .flush = flush,
						 .mtu = is_net ? FRAME_SIZE : 0,
						 .is_reliable = !is_net };
	return 0;
}
