/* QEMU's aarch64 `virt`, with a GICv3 and no high memory. See virt.h. */
#ifndef CPU_LAYOUT_H
#define CPU_LAYOUT_H

#define PCI_CONFIG 0x3f000000
#define PCI_PORTS 0x3eff0000
#define VIRTIO 0x0a000000
#define VIRTIO_STRIDE 0x200
#define VIRTIO_COUNT 32

#define ENTRY_ADDRESS(address) (address)
#define ENTRY_TABLE 3UL
#define ENTRY_NO_EXECUTE (3UL << 53)
#define ENTRY_MEMORY 0x705UL /* valid, accessed, shared, and of attribute 1 */
#define ENTRY_DEVICES (0x401UL | ENTRY_NO_EXECUTE)
#define ENTRY_ALIAS (ENTRY_MEMORY | ENTRY_NO_EXECUTE)

#define SYNC_TABLES() __asm__ volatile("dsb ish; isb" ::: "memory")

#define CONTEXT_RUN 0 /* x19 */

#endif
