/* libkt's line over UDP, as a socket that loses nothing. See <kt/abi/udp.h>. */
#ifndef KTI_RELAY_H
#define KTI_RELAY_H

#include "inspect/base/error.h"

/* Take over a connected UDP socket, and replace *fd with a stream that never blocks. A thread
 * carries its bytes until it is closed. */
KTI_CHECKED struct kti_error *kti_relay_start(int *fd);

#endif
