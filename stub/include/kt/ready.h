/* The port functions that are the same in most kernels, ready made, for C. It includes all that
 * gdb and cores need. Each KT_PORT_ macro defines functions, so use it once, outside any function:
 *
 *	KT_PORT_MEMORY(.physical = 0x80000000, .size = 128 << 20, .mapped_at = 0x80000000);
 *	KT_PORT_UART(16550, uart, .base = 0x10000000);
 *	KT_PORT_DUMP_DISK(.device.base = 0x10002000);
 *	KT_PORT_DUMP_REGIONS({ 0x80000000, 128 << 20 }); */
#ifndef KT_READY_H
#define KT_READY_H

#include <kt/drivers.h>
#include <kt/entry.h>
#include <kt/gdb.h>
#include <kt/paging.h>
#include <kt/panic.h>
#include <kt/port.h>
#include <kt/selftest.h>
#include <kt/transport.h>

/* Takes the semicolon after a macro. */
#define KT_PORT_END_ struct kt_regs

/* kt_port_read and kt_port_write. The arguments are constant members of a struct kt_ram. */
#define KT_PORT_MEMORY(...)                                             \
	static const struct kt_ram kt_port_ram_ = { __VA_ARGS__ };      \
	size_t kt_port_read(void *dst, uint64_t src, size_t len)        \
	{                                                               \
		return kt_paging_read(&kt_port_ram_, dst, src, len);    \
	}                                                               \
	size_t kt_port_write(uint64_t dst, const void *src, size_t len) \
	{                                                               \
		return kt_paging_write(&kt_port_ram_, dst, src, len);   \
	}                                                               \
	KT_PORT_END_

/* kt_port_gdb_getc, kt_port_gdb_putc and kt_port_console_write, all on one UART. `kind` is 16550 or
 * pl011. The rest are constant members of the struct kt_device `name`, which this defines too. Pass
 * that to the driver's `init` at boot. */
#define KT_PORT_UART(kind, name, ...)                            \
	static const struct kt_device name = { __VA_ARGS__ };    \
	int kt_port_gdb_getc(void)                               \
	{                                                        \
		return kt_##kind##_get(&(name));                 \
	}                                                        \
	void kt_port_gdb_putc(uint8_t byte)                      \
	{                                                        \
		kt_##kind##_put(&(name), byte);                  \
	}                                                        \
	void kt_port_console_write(const char *text, size_t len) \
	{                                                        \
		kt_gdb_console_write(text, len);                 \
	}                                                        \
	KT_PORT_END_

/* kt_port_gdb_getc and kt_port_gdb_putc, on the transport that kt_gdb_enable_on is given. */
#define KT_PORT_GDB_TRANSPORT                   \
	int kt_port_gdb_getc(void)              \
	{                                       \
		return kt_gdb_transport_getc(); \
	}                                       \
	void kt_port_gdb_putc(uint8_t byte)     \
	{                                       \
		kt_gdb_transport_putc(byte);    \
	}                                       \
	KT_PORT_END_

/* kt_port_dump_write. The arguments are constant members of a struct kt_virtio_disk, other than
 * `memory`. */
#define KT_PORT_DUMP_DISK(...)                                                                 \
	int kt_port_dump_write(uint64_t offset, const void *data, size_t len)                  \
	{                                                                                      \
		static _Alignas(4096) char kt_memory_[KT_VIRTIO_MEMORY_SIZE];                  \
		static struct kt_virtio_disk kt_disk_ = { .memory = kt_memory_, __VA_ARGS__ }; \
                                                                                               \
		return kt_virtio_write(&kt_disk_, offset, data, len);                          \
	}                                                                                      \
	KT_PORT_END_

/* kt_port_dump_region. Each argument is { address, size }, and is evaluated at every call. */
#define KT_PORT_DUMP_REGIONS(...)                                                  \
	bool kt_port_dump_region(unsigned kt_index_, struct kt_region *kt_region_) \
	{                                                                          \
		const struct kt_region kt_all_[] = { __VA_ARGS__ };                \
                                                                                   \
		if (kt_index_ >= sizeof(kt_all_) / sizeof(*kt_all_))               \
			return false;                                              \
		*kt_region_ = kt_all_[kt_index_];                                  \
		return true;                                                       \
	}                                                                          \
	KT_PORT_END_

/* kt_panic_init, with 100 KiB of static buffers: one for a record of up to 16 CPUs, and one for
 * cores. The arguments are the other members of a struct kt_panic_config. */
#define KT_PANIC_INIT(...)                                                                  \
	__extension__({                                                                     \
		static char kt_record_[32768], kt_dump_[17 * KT_DUMP_BLOCK];                \
                                                                                            \
		kt_panic_init(&(struct kt_panic_config){ .record_buffer = kt_record_,       \
							 .record_size = sizeof(kt_record_), \
							 .dump_buffer = kt_dump_,           \
							 .dump_size = sizeof(kt_dump_),     \
							 __VA_ARGS__ });                    \
	})

#endif
