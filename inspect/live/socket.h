/* Addresses: a host and port, a Unix socket, or a serial device. Errors do not name the address. */
#ifndef KTI_SOCKET_H
#define KTI_SOCKET_H

#include <sys/socket.h>

#include "inspect/base/error.h"

#define KTI_ADDRESS_SIZE 80

/* As HOST:PORT in numbers. */
bool kti_name_address(const struct sockaddr *address, socklen_t size, char text[KTI_ADDRESS_SIZE]);

/* A device may have "@BAUD" after it. The descriptor never blocks. */
KTI_CHECKED struct kti_error *kti_connect(const char *address, int timeout_ms, int *fd);

/* With no host, a port is on loopback. *bound is the address with the port that 0 stood for. */
KTI_CHECKED struct kti_error *kti_listen(const char *address, struct kti_arena *arena, int *fd,
					 const char **bound);
/* The same two for datagrams, to or at a host and port. Neither descriptor blocks. */
KTI_CHECKED struct kti_error *kti_connect_udp(const char *address, int *fd);
KTI_CHECKED struct kti_error *kti_listen_udp(const char *address, struct kti_arena *arena, int *fd,
					     const char **bound);

/* Fails with EACCES, having closed the connection, if that comes from another user of this machine.
 * Otherwise it is accept. */
int kti_accept(int listener);
void kti_stop_listening(const char *address, int fd);

/* Without SIGPIPE. False if the other end is gone, or takes nothing for that long; -1 is for ever.
 * A signal handler may call it. */
bool kti_send_all(int fd, const void *bytes, size_t len, int timeout_ms);

int64_t kti_now_ms(void);

#endif
