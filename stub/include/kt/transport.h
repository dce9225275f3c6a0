/* A polled, buffered device: the debugger's line where that is no UART, or a network interface.
 * See docs/transports.md. */
#ifndef KT_TRANSPORT_H
#define KT_TRANSPORT_H

#include <kt/gdb.h>

KT_BEGIN_DECLS

/* Its functions are called as a port's are: in any context, and by one CPU at a time. They must not
 * sleep, lock or allocate. If the device can stall, they drop output after some seconds. */
struct kt_transport {
	/* Copy up to `size` bytes that have arrived, all of one datagram, and return how many. That
	 * is 0 at once if there are none. */
	size_t (*read)(struct kt_transport *self, void *bytes, size_t size);
	/* Add bytes to the output. They may be held until `flush`. */
	void (*write)(struct kt_transport *self, const void *bytes, size_t len);
	/* Send what is held. Up to `mtu` bytes since the last flush go as one datagram. */
	void (*flush)(struct kt_transport *self);

	size_t mtu;       /* 0 for a stream of bytes */
	bool is_reliable; /* It has flow control, and never loses or changes a byte. */
};

/* As kt_gdb_enable, with the stub on this transport, which says itself whether it is reliable. It
 * must last for good. The port's kt_port_gdb_getc and kt_port_gdb_putc must call the two functions
 * below, as KT_PORT_GDB_TRANSPORT in kt/ready.h has them do.
 * Returns 0; KT_EINVAL for NULL or for an mtu below 1032; or KT_EBUSY if the stub is on already. */
int kt_gdb_enable_on(struct kt_transport *line, const struct kt_gdb_config *config);

/* Until kt_gdb_enable_on there is no input, and output is dropped. Output is flushed after each
 * packet, acknowledgement and line of text, and before each read. */
int kt_gdb_transport_getc(void);
void kt_gdb_transport_putc(uint8_t byte);

KT_END_DECLS

#endif
