/* QEMU's RISC-V `virt`. See virt.h. */
#ifndef CPU_LAYOUT_H
#define CPU_LAYOUT_H

#define PCI_CONFIG 0x30000000
#define PCI_PORTS 0x03000000
#define VIRTIO 0x10001000
#define VIRTIO_STRIDE 0x1000
#define VIRTIO_COUNT 8

/* Only riscv64 has page tables. */
#define ENTRY_ADDRESS(address) ((address) >> 2)
#define ENTRY_TABLE 1UL
#define ENTRY_PAGE 0xc3UL /* valid, readable, accessed and dirty */
#define ENTRY_DEVICES (ENTRY_PAGE | 4)
#define ENTRY_ALIAS ENTRY_DEVICES

#define SYNC_TABLES() __asm__ volatile("sfence.vma" ::: "memory")

#define CONTEXT_RUN 1 /* s1 */

#endif
