#include "transports.h"

#include <kt/panic.h>
#include <kt/udp.h>

#include "memory.h"

#define GDB_PORT 7468

struct kt_transport *gdb_transport;
struct kt_flash *dump_flash;
struct kt_udp *dump_host;

__attribute__((weak)) void board_find_link(struct kt_virtio_link *link, enum kt_virtio_kind kind)
{
	(void)link;
	(void)kind;
}

__attribute__((weak)) struct kt_flash *board_flash(void)
{
	return NULL;
}

static struct kt_virtio_link *start_link(enum kt_virtio_kind kind)
{
	static char *const volatile offset = physical_offset;
	struct kt_virtio_link *link = memory_alloc(sizeof(*link), 0);

	link->memory = memory_alloc(KT_VIRTIO_LINK_MEMORY_SIZE, 0);
	link->virtual_offset = (uintptr_t)offset;
	board_find_link(link, kind);
	if (kt_virtio_link_start(link, kind))
		kt_panic("there is no working virtio device of kind %d", kind);
	return link;
}

static struct kt_udp *start_network(void)
{
	struct kt_virtio_link *link = start_link(KT_VIRTIO_NET);
	struct kt_udp *udp = memory_alloc(sizeof(*udp), 0);

	*udp = (struct kt_udp){ .link = &link->transport,
				.address = { 192, 0, 2, 2 },
				.host = { 192, 0, 2, 1 } };
	__builtin_memcpy(udp->mac, link->mac, sizeof(udp->mac));
	if (kt_udp_start(udp))
		kt_panic("libkt refused the network's addresses");
	return udp;
}

void transports_init(struct transport_choice choice)
{
	struct kt_udp *udp = choice.line_is_udp || choice.dumps_to_udp ? start_network() : NULL;

	if (choice.line_is_udp)
		gdb_transport = kt_udp_line(udp, GDB_PORT);
	else if (choice.line_is_virtio)
		gdb_transport = &start_link(KT_VIRTIO_CONSOLE)->transport;
	if (choice.dumps_to_udp)
		dump_host = udp;
	else if (choice.dumps_to_flash && !(dump_flash = board_flash()))
		kt_panic("this board has no flash");
}
