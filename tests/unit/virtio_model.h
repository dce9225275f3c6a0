/* A virtio-blk device as the OASIS specification has it. It fails the test on anything that the
 * specification forbids a driver. Time is virtual, and passes with each access to a register. */
#ifndef VIRTIO_MODEL_H
#define VIRTIO_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum virtio_transport {
	VIRTIO_MMIO,
	VIRTIO_LEGACY_MMIO,
	VIRTIO_LEGACY_PCI,
	VIRTIO_TRANSPORTS,
};

#define VIRTIO_NEVER (UINT64_MAX / 2)

struct virtio_model {
	enum virtio_transport transport;
	uint64_t features;
	uint32_t largest_queue;
	uint8_t *contents;
	size_t size;
	uintptr_t virtual_offset;

	uint64_t access_ns;
	uint64_t request_ns;
	unsigned lost_request;  /* counted from 1: it is never done */
	unsigned fatal_request; /* the device asks for a reset instead */
	bool fails_requests, refuses_features;

	uint64_t now_ns;
	unsigned requests, writes;

	/* A reset clears these. */
	struct virtio_state {
		unsigned resetting; /* reads of the status until the reset is over */
		uint32_t status;
		uint32_t device_word, driver_word, words_read; /* the first two are 1 more */
		uint64_t accepted;
		uint32_t page_size, align, queue_size, pfn;
		bool is_ready, is_working, knows_features_are_ok;
		uint64_t areas[3];
		uint16_t taken;
		uint64_t done_at;
	} state;
};

uint32_t virtio_model_read(struct virtio_model *device, size_t offset, size_t size);
void virtio_model_write(struct virtio_model *device, size_t offset, size_t size, uint32_t value);

#endif
