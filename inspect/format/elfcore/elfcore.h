/* ELF cores. We read the headers ourselves because libelf gives up on a segment table that is cut
 * short. */
#ifndef KTI_ELFCORE_H
#define KTI_ELFCORE_H

#include "inspect/format/core.h"

extern const struct kti_container kti_elfcore;

#endif
