#include "inspect/live/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "inspect/live/peer.h"

#define BACKLOG 4

int64_t kti_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool can_send(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, timeout_ms) > 0;
}

bool kti_send_all(int fd, const void *bytes, size_t len, int timeout_ms)
{
	for (const char *at = bytes; len;) {
		ssize_t sent = send(fd, at, len, MSG_NOSIGNAL);

		if (sent < 0 && errno == ENOTSOCK)
			sent = write(fd, at, len);
		if (sent < 0 && errno != EINTR && (errno != EAGAIN || !can_send(fd, timeout_ms)))
			return false;
		at += KTI_MAX(sent, 0);
		len -= (size_t)KTI_MAX(sent, 0);
	}
	return true;
}

static struct kti_error *failure(int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	return kti_error(KTI_EFAILED, "%s", strerror(error));
}

/* NULL if the address is a path. */
static const char *port_of(const char *address)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;

	return *port && !port[strspn(port, "0123456789")] && !strchr(address, '/') ? port : NULL;
}

static struct kti_error *resolve(const char *address, struct addrinfo **found)
{
	const char *port = port_of(address);
	int len = port > address ? (int)(port - address - 1) : 0;
	int bracket = len > 2 && *address == '[';

	if (strlen(port) > 5 || strtoul(port, NULL, 10) > UINT16_MAX)
		return kti_error(KTI_EFAILED, "there is no port %s", port);

	char *host = kti_format("%.*s", len - 2 * bracket, address + bracket);
	int error = getaddrinfo(len ? host : "127.0.0.1", port,
				&(struct addrinfo){ .ai_socktype = SOCK_STREAM }, found);

	free(host);
	return error ? kti_error(KTI_EFAILED, "%s", gai_strerror(error)) : NULL;
}

static struct kti_error *name_socket(const char *path, struct sockaddr_un *name)
{
	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(name->sun_path))
		return kti_error(KTI_EFAILED, "a socket's path can have at most %zu bytes",
				 sizeof(name->sun_path) - 1);
	memcpy(name->sun_path, path, strlen(path));
	return NULL;
}

static struct kti_error *connect_to(const struct sockaddr *name, socklen_t size, int timeout_ms,
				    int *fd)
{
	if ((*fd = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) < 0)
		return failure(fd);
	setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));

	int error = connect(*fd, name, size) ? errno : 0;

	if (error == EINPROGRESS && !can_send(*fd, timeout_ms))
		error = kti_interrupted ? EINTR : ETIMEDOUT;
	else if (error == EINPROGRESS)
		getsockopt(*fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	errno = error == EAGAIN ? EBUSY : error;
	return error ? failure(fd) : NULL;
}

static struct kti_error *connect_to_host(const char *address, int timeout_ms, int *fd)
{
	struct kti_error *err = NULL;
	struct addrinfo *found = NULL;

	KTI_TRY(resolve(address, &found));
	for (const struct addrinfo *one = found; one && *fd < 0; one = one->ai_next) {
		kti_error_free(err);
		err = connect_to(one->ai_addr, one->ai_addrlen, timeout_ms, fd);
	}
	freeaddrinfo(found);
	return err;
}

/* Closing the line must not drop DTR, which resets some boards. */
static struct kti_error *open_device(const char *path, const char *baud, int *fd)
{
	struct termios line;

	if ((*fd = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)) < 0 ||
	    tcgetattr(*fd, &line))
		return kti_error_wrap(failure(fd), "as a serial line");
	cfmakeraw(&line);
	line.c_cflag = (line.c_cflag | CLOCAL | CREAD) & ~(tcflag_t)HUPCL;
	line.c_iflag &= ~(tcflag_t)IXOFF;
	if (baud &&
	    (strtoul(baud, NULL, 10) < 50 || cfsetspeed(&line, (speed_t)strtoul(baud, NULL, 10)))) {
		errno = EINVAL;
		return kti_error_wrap(failure(fd), "a speed of %s", baud);
	}
	return tcsetattr(*fd, TCSAFLUSH, &line) ? failure(fd) : NULL;
}

static struct kti_error *connect_to_path(char *path, int timeout_ms, int *fd)
{
	char *baud = access(path, F_OK) ? strrchr(path, '@') : NULL;
	struct sockaddr_un name;
	struct stat file;

	if (baud)
		*baud++ = '\0';
	if (stat(path, &file))
		return failure(fd);
	if (S_ISCHR(file.st_mode))
		return open_device(path, baud, fd);
	if (!S_ISSOCK(file.st_mode) || baud)
		return kti_error(KTI_EFAILED, "that is neither a socket nor a serial device");
	KTI_TRY(name_socket(path, &name));
	return connect_to((struct sockaddr *)&name, sizeof(name), timeout_ms, fd);
}

struct kti_error *kti_connect(const char *address, int timeout_ms, int *fd)
{
	*fd = -1;
	if (port_of(address))
		return connect_to_host(address, timeout_ms, fd);

	char *path = kti_format("%s", address);
	struct kti_error *err = connect_to_path(path, timeout_ms, fd);

	free(path);
	return err;
}

static struct kti_error *listen_at(const struct sockaddr *name, socklen_t size, int *fd)
{
	if ((*fd = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0)
		return failure(fd);
	setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return bind(*fd, name, size) || listen(*fd, BACKLOG) ? failure(fd) : NULL;
}

/* A dump holds secrets, so the socket is its owner's alone. One that nobody serves is replaced. */
static struct kti_error *listen_at_path(const char *path, int *fd)
{
	struct sockaddr_un name;
	struct stat old;

	KTI_TRY(name_socket(path, &name));
	if (!lstat(path, &old) && !S_ISSOCK(old.st_mode))
		return kti_error(KTI_EFAILED, "it exists, and is not a socket");
	if (kti_succeeded(connect_to((struct sockaddr *)&name, sizeof(name), 0, fd)))
		close(*fd);
	else if (errno == ECONNREFUSED)
		unlink(path);

	mode_t usual = umask(0077);
	struct kti_error *err = listen_at((struct sockaddr *)&name, sizeof(name), fd);

	umask(usual);
	return err;
}

bool kti_name_address(const struct sockaddr *address, socklen_t size, char text[KTI_ADDRESS_SIZE])
{
	char host[KTI_ADDRESS_SIZE - 16], port[8];

	if (getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return false;
	snprintf(text, KTI_ADDRESS_SIZE, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	return true;
}

static const char *name_bound(int fd, const char *otherwise, struct kti_arena *arena)
{
	struct sockaddr_storage own;
	socklen_t size = sizeof(own);
	char text[KTI_ADDRESS_SIZE];

	return !getsockname(fd, (struct sockaddr *)&own, &size) &&
			       kti_name_address((struct sockaddr *)&own, size, text)
		       ? kti_arena_format(arena, "%s", text)
		       : otherwise;
}

struct kti_error *kti_listen(const char *address, struct kti_arena *arena, int *fd,
			     const char **bound)
{
	struct addrinfo *found = NULL;

	*bound = address;
	if (!port_of(address))
		return listen_at_path(address, fd);
	KTI_TRY(resolve(address, &found));

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): success yields at least one */
	struct kti_error *err = listen_at(found->ai_addr, found->ai_addrlen, fd);

	if (!err)
		*bound = name_bound(*fd, address, arena);
	freeaddrinfo(found);
	return err;
}

/* libkt has only IPv4. */
static struct kti_error *open_udp(const char *address, __typeof__(bind) *attach, int *fd)
{
	struct addrinfo *found = NULL;
	const struct addrinfo *one;
	struct kti_error *err = NULL;

	*fd = -1;
	if (!port_of(address))
		return kti_error(KTI_EFAILED, "that is neither HOST:PORT nor :PORT");
	KTI_TRY(resolve(address, &found));
	for (one = found; one && one->ai_family != AF_INET;)
		one = one->ai_next;
	if (!one)
		err = kti_error(KTI_EFAILED, "that host has no IPv4 address");
	else if ((*fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) < 0 ||
		 attach(*fd, one->ai_addr, one->ai_addrlen))
		err = failure(fd);
	freeaddrinfo(found);
	return err;
}

struct kti_error *kti_connect_udp(const char *address, int *fd)
{
	return open_udp(address, connect, fd);
}

struct kti_error *kti_listen_udp(const char *address, struct kti_arena *arena, int *fd,
				 const char **bound)
{
	KTI_TRY(open_udp(address, bind, fd));
	*bound = name_bound(*fd, address, arena);
	return NULL;
}

int kti_accept(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0 || !kti_peer_is_another_user(fd))
		return fd;
	close(fd);
	errno = EACCES;
	return -1;
}

void kti_stop_listening(const char *address, int fd)
{
	close(fd);
	if (!port_of(address))
		unlink(address);
}
