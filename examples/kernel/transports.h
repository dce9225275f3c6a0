/* The debugger's line and the dump device, where those are not the UART and the disk. */
#ifndef TRANSPORTS_H
#define TRANSPORTS_H

#include <kt/flash.h>
#include <kt/virtio.h>

/* Each is NULL or false unless the command line chose it. */
extern struct kt_transport *gdb_transport;
extern struct kt_flash *dump_flash;
extern struct kt_udp *dump_host;

struct transport_choice {
	bool line_is_virtio, line_is_udp, dumps_to_udp, dumps_to_flash;
};

/* Before other CPUs start. It panics if the board lacks a device. */
void transports_init(struct transport_choice choice);

/* For a board that has such devices. Fill in `device` and `is_pci`, if there is one. */
void board_find_link(struct kt_virtio_link *link, enum kt_virtio_kind kind);
struct kt_flash *board_flash(void);

#endif
