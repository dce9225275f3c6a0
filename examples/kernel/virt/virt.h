/* What QEMU's `virt` boards share. With an MMU, RAM is mapped at its physical address, by three
 * levels of tables. */
#ifndef VIRT_H
#define VIRT_H

#include "board.h"
#include "cpu_layout.h"

/* The gigabyte of devices, and a writable alias of the one that RAM is in, as in board.ld. */
#ifdef NO_MMU
#define DEVICES 0UL
#else
#define DEVICES 0x100000000UL
#endif
#define RAM_ALIAS 0x140000000UL
#define DEVICE(type, physical) (*(volatile __typeof__(type) *)(DEVICES + (physical)))

/* cpu_layout.h defines the entries ENTRY_TABLE, ENTRY_DEVICES and ENTRY_ALIAS, ENTRY_ADDRESS to add
 * to one, and where the devices are. */
uint64_t virt_page_entry(enum page_flags flags);
void virt_use_tables(const uint64_t *top);

/* Copy the command line from the device tree. */
const char *virt_command_line(const void *tree);

/* Set up the debugger's line, which is a 16550 on PCI. */
extern const struct kt_device virt_gdb_uart;
void virt_pci_init(void);

/* As the board's switch function stores them: in the order of their registers, and then the pc. */
#define CONTEXT_WORDS 14
void virt_switch(uintptr_t *save_sp, uintptr_t sp, struct thread **current, struct thread *next);
extern const char virt_thread_entry[];

#endif
