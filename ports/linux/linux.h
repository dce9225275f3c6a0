/* The port to Linux: the module kt. */
#ifndef KT_PORTS_LINUX_H
#define KT_PORTS_LINUX_H

#include "ports/hosted/host.h"

/* ---- memory.c: all that the device may read */

/* Zeroed, and near that NUMA node. */
void *kt_memory_map(size_t size, int node);
bool kt_memory_allow(const void *start, size_t size);

/* How many bytes from that address on may be read. They stay so until kt_memory_free. */
size_t kt_memory_readable(unsigned long address);
void kt_memory_free(void);

/* ---- device.c */

extern struct miscdevice kt_device;

#endif
