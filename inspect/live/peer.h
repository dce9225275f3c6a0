/* Who is at the other end of a connection. */
#ifndef KTI_PEER_H
#define KTI_PEER_H

#include <stdbool.h>

/* For a Unix or TCP socket. False for this user, and for another machine; true if in doubt. */
bool kti_peer_is_another_user(int fd);

#endif
