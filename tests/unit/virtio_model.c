#include "tests/unit/virtio_model.h"

#include "tests/unit/test.h"

#define VERSION_1 (1ULL << 32)
#define READ_ONLY (1ULL << 5)
/* Those that change the rings or the requests, or leave writes in a cache. */
#define NOT_MODELLED (1ULL << 9 | 1ULL << 11 | 3ULL << 28 | 1ULL << 34 | 1ULL << 38)

enum {
	ACKNOWLEDGE = 1,
	DRIVER = 2,
	DRIVER_OK = 4,
	FEATURES_OK = 8,
	NEEDS_RESET = 64,
	FAILED = 128,
};

struct descriptor {
	uint64_t address;
	uint32_t len;
	uint16_t flags, next;
};

static void require(bool holds, const char *what)
{
	if (!holds)
		fail_msg("virtio: %s", what);
}

static bool is_legacy(const struct virtio_model *device)
{
	return device->transport != VIRTIO_MMIO;
}

static void *at(const struct virtio_model *device, uint64_t physical)
{
	return (void *)(physical + device->virtual_offset);
}

/* ---- The queue */

static uint8_t transfer(struct virtio_model *device, const uint32_t *header,
			const struct descriptor *data)
{
	uint64_t offset = ((uint64_t)header[3] << 32 | header[2]) * 512;
	bool is_write = *header == 1;

	require(*header <= 1 && !header[1], "the request's type is unknown");
	require(data->len && data->len % 512 == 0, "data must be whole sectors");
	require(offset + data->len <= device->size, "a request must not go beyond the capacity");
	require(!(data->flags & 2) == is_write, "the data's descriptor has the wrong direction");
	require(!is_write || !(device->features & READ_ONLY), "the disk is read-only");
	if (device->fails_requests)
		return 1;
	device->writes += is_write;
	if (is_write)
		memcpy(device->contents + offset, at(device, data->address), data->len);
	else
		memcpy(at(device, data->address), device->contents + offset, data->len);
	return 0;
}

/* The rings are read only now, so a driver that reuses a buffer early is caught. */
static void complete(struct virtio_model *device)
{
	struct virtio_state *state = &device->state;
	const struct descriptor *table = at(device, state->areas[0]), *chain[3];
	const uint16_t *available = at(device, state->areas[1]);
	uint16_t *used = at(device, state->areas[2]);
	uint16_t head = available[2 + state->taken % state->queue_size], next = head;

	require(*available <= 1, "the available ring has unknown flags");
	require(available[1] == (uint16_t)(state->taken + 1), "the available index is wrong");
	require(used[1] == state->taken && !*used, "the used ring must start as zeros");
	for (int i = 0; i < 3; i++) {
		require(next < state->queue_size, "a descriptor is outside the table");
		chain[i] = &table[next];
		require((chain[i]->flags & ~2) == (i < 2), "the chain must have three descriptors");
		next = chain[i]->next;
	}
	require(chain[0]->len == 16 && chain[0]->flags == 1, "the header's descriptor is wrong");
	require(chain[2]->len == 1 && chain[2]->flags == 2, "the status's descriptor is wrong");
	*(uint8_t *)at(device, chain[2]->address) =
		transfer(device, at(device, chain[0]->address), chain[1]);
	memcpy(used + 2 + (size_t)4 * (state->taken % state->queue_size), (uint32_t[]){ head, 1 },
	       8);
	used[1] = ++state->taken;
	state->is_working = false;
}

static void notify(struct virtio_model *device, uint32_t queue)
{
	struct virtio_state *state = &device->state;

	require(!queue && state->is_ready, "there is no such queue");
	require((state->status & (DRIVER_OK | FAILED)) == DRIVER_OK, "a notice needs DRIVER_OK");
	require(!state->is_working, "the last request's buffers are still in use");
	state->is_working = true;
	state->done_at = device->now_ns + device->request_ns;
	if (++device->requests == device->fatal_request)
		state->status |= NEEDS_RESET;
	if (device->requests == device->lost_request || state->status & NEEDS_RESET)
		state->done_at = VIRTIO_NEVER;
}

static void require_queue_setup(const struct virtio_model *device)
{
	const struct virtio_state *state = &device->state;

	require(is_legacy(device) ? state->status == (ACKNOWLEDGE | DRIVER)
				  : state->knows_features_are_ok && !(state->status & DRIVER_OK),
		"queues are set up after the features are known to be agreed");
	require(!state->is_ready, "a queue that is ready must not change");
}

static void make_ready(struct virtio_model *device)
{
	struct virtio_state *state = &device->state;
	uint32_t size = state->queue_size;

	require(size && size <= device->largest_queue && !(size & (size - 1)), "bad queue size");
	require(state->areas[0] % 16 == 0 && state->areas[1] % 2 == 0 && state->areas[2] % 4 == 0,
		"a ring is misaligned");
	state->is_ready = true;
}

static void set_pfn(struct virtio_model *device, uint32_t pfn)
{
	struct virtio_state *state = &device->state;

	require(pfn && state->page_size && state->align, "the queue's page is not known");
	state->pfn = pfn;
	state->areas[0] = (uint64_t)pfn * state->page_size;
	state->areas[1] = state->areas[0] + 16ULL * state->queue_size;
	state->areas[2] = (state->areas[1] + 6 + 2ULL * state->queue_size + state->align - 1) /
			  state->align * state->align;
	make_ready(device);
}

/* ---- Status and features */

static void set_status(struct virtio_model *device, uint32_t status)
{
	struct virtio_state *state = &device->state;
	uint32_t next = !state->status                                     ? ACKNOWLEDGE
			: state->status == ACKNOWLEDGE                     ? DRIVER
			: is_legacy(device) || state->status & FEATURES_OK ? DRIVER_OK
									   : FEATURES_OK;

	if (!status) {
		*state = (struct virtio_state){ .resetting = 3 };
		return;
	}
	require(!(state->status & FAILED), "a failed device must be reset");
	require(status == (state->status | next) || status == (state->status | FAILED),
		"status bits are set one at a time, in order, and never cleared");
	if (status == (ACKNOWLEDGE | DRIVER | FEATURES_OK) &&
	    (device->refuses_features || !(state->accepted & VERSION_1)))
		return;
	require(!(status & DRIVER_OK) || (state->is_ready && state->words_read),
		"DRIVER_OK comes after the features and the queue");
	state->status = status;
}

static uint32_t get_status(struct virtio_state *state)
{
	if (state->resetting && --state->resetting)
		return ACKNOWLEDGE;
	state->knows_features_are_ok = state->status & FEATURES_OK;
	return state->status;
}

static uint32_t get_features(struct virtio_model *device)
{
	struct virtio_state *state = &device->state;

	require(state->status & DRIVER && state->device_word, "features are read out of turn");
	state->words_read |= 1U << state->device_word;
	return (uint32_t)(device->features >> 32 * (state->device_word - 1));
}

static void accept_features(struct virtio_model *device, uint32_t bits)
{
	struct virtio_state *state = &device->state;

	require(state->status == (ACKNOWLEDGE | DRIVER) && state->driver_word &&
			state->words_read >> state->driver_word & 1,
		"features are accepted out of turn");
	state->accepted |= (uint64_t)bits << 32 * (state->driver_word - 1);
	require(!(state->accepted & ~device->features), "a feature was not offered");
	require(!(state->accepted & NOT_MODELLED), "a feature is accepted but not implemented");
}

/* ---- Registers */

/* Returns the offset of the MMIO register that does the same. */
static size_t from_pci(struct virtio_model *device, size_t offset, size_t size)
{
	static const struct {
		size_t offset, size, mmio;
	} registers[] = { { 0, 4, 0x10 },  { 4, 4, 0x20 },   { 8, 4, 0x40 },
			  { 12, 2, 0x34 }, { 14, 2, 0x30 },  { 16, 2, 0x50 },
			  { 18, 1, 0x70 }, { 20, 4, 0x100 }, { 24, 4, 0x104 } };
	struct virtio_state *state = &device->state;

	state->device_word = state->driver_word = 1;
	state->page_size = state->align = 4096;
	state->queue_size = device->largest_queue;
	for (size_t i = 0; i < sizeof(registers) / sizeof(*registers); i++)
		if (registers[i].offset == offset && registers[i].size == size)
			return registers[i].mmio;
	return SIZE_MAX;
}

static size_t begin_access(struct virtio_model *device, size_t offset, size_t size)
{
	device->now_ns += device->access_ns;
	if (device->state.is_working && device->now_ns >= device->state.done_at)
		complete(device);
	if (device->transport == VIRTIO_LEGACY_PCI)
		return from_pci(device, offset, size);
	require(size == 4 && offset % 4 == 0, "registers are 32 bits wide");
	return offset;
}

uint32_t virtio_model_read(struct virtio_model *device, size_t offset, size_t size)
{
	struct virtio_state *state = &device->state;

	switch (offset = begin_access(device, offset, size)) {
	case 0:
		return 0x74726976;
	case 4:
		return is_legacy(device) ? 1 : 2;
	case 8:
		return 2;
	case 0x10:
		return get_features(device);
	case 0x34:
		return device->largest_queue;
	case 0x70:
		return get_status(state);
	case 0x100:
	case 0x104:
		return (uint32_t)((uint64_t)device->size / 512 >> 8 * (offset - 0x100));
	default:
		require(is_legacy(device) ? offset == 0x40 : offset == 0x44 || offset == 0xfc,
			"there is no such register to read");
		return offset == 0x40 ? state->pfn : offset == 0x44 && state->is_ready;
	}
}

static void write_queue(struct virtio_model *device, size_t offset, uint32_t value)
{
	struct virtio_state *state = &device->state;

	require_queue_setup(device);
	if (offset == 0x30)
		require(!value, "there is no such queue");
	else if (offset == 0x38)
		state->queue_size = value;
	else if (is_legacy(device) && offset == 0x3c)
		state->align = value;
	else if (is_legacy(device) && offset == 0x40)
		set_pfn(device, value);
	else if (!is_legacy(device) && offset == 0x44 && value == 1)
		make_ready(device);
	else if (!is_legacy(device) && offset >= 0x80 && offset < 0xb0 && offset % 16 < 8)
		state->areas[(offset - 0x80) / 16] |= (uint64_t)value << offset % 16 * 8;
	else
		require(false, "there is no such register to write");
}

void virtio_model_write(struct virtio_model *device, size_t offset, size_t size, uint32_t value)
{
	struct virtio_state *state = &device->state;

	offset = begin_access(device, offset, size);
	require(!state->resetting, "a reset is over only once the status reads as 0");
	if (offset == 0x14)
		state->device_word = value + 1;
	else if (offset == 0x24)
		state->driver_word = value + 1;
	else if (offset == 0x20)
		accept_features(device, value);
	else if (offset == 0x28 && is_legacy(device))
		state->page_size = value;
	else if (offset == 0x50)
		notify(device, value);
	else if (offset == 0x70)
		set_status(device, value);
	else
		write_queue(device, offset, value);
}
