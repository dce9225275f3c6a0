/* Linux is compiled without the compiler's headers. These five give libkt what it uses of them. */
#ifndef KT_LINUX_STDINT_H
#define KT_LINUX_STDINT_H

#include <linux/limits.h>
#include <linux/types.h>

/* Not every Linux has it, and C lets a typedef be repeated. */
typedef long intptr_t;

#ifndef UINT32_MAX
#define UINT8_MAX 0xff
#define UINT16_MAX 0xffff
#define INT32_MAX 0x7fffffff
#define UINT32_MAX 0xffffffffU
#define UINT64_MAX 0xffffffffffffffffULL
#endif

#endif
