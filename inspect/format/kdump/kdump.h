/* The kdump-compressed format of makedumpfile and QEMU: two bitmaps say which pages the machine had
 * and which were kept, and each page that was kept has a descriptor and is compressed by itself. */
#ifndef KTI_KDUMP_H
#define KTI_KDUMP_H

#include "inspect/format/core.h"

extern const struct kti_container kti_kdump;

#endif
