/* The processes of make-linux-core --incidents. `tenant ROLE [ARGUMENT...]` takes what the role
 * needs, creates /ready/ROLE, and sleeps. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/blkpg.h>
#include <linux/bpf.h>
#include <linux/dm-ioctl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define MUST(call) must((long)(call), #call)

static int must(long result, const char *call)
{
	if (result == -1)
		err(1, "LAB-FAILED: %s", call);
	return (int)result;
}

static int create(const char *path)
{
	return MUST(open(path, O_RDWR | O_CREAT, 0644));
}

static char *touch(size_t size, int flags, int fd)
{
	char *at = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	MUST(at);
	return memset(at, 'k', size);
}

static int sized(int fd, size_t size)
{
	MUST(ftruncate(fd, (off_t)size));
	return fd;
}

static void *sleep_in_read(void *fd)
{
	char byte;

	MUST(read(*(int *)fd, &byte, 1));
	return NULL;
}

static void hold_files(char **arguments)
{
	static int pipe_ends[2];
	pthread_t thread;

	(void)arguments;
	MUST(pipe(pipe_ends));
	MUST(eventfd(0, 0));
	MUST(epoll_create1(0));
	MUST(timerfd_create(CLOCK_MONOTONIC, 0));
	MUST(syscall(SYS_pidfd_open, 1, 0));
	MUST(open("/proc/self/ns/net", O_RDONLY));
	MUST(open("/proc/meminfo", O_RDONLY));
	MUST(open("/scratch", O_PATH));
	MUST(open("/bound/kept", O_RDONLY));
	MUST(open("/gone/unmounted", O_RDONLY));
	MUST(dup2(create("/scratch/a name that is too long to stand in its own dentry"), 300));
	create("/scratch/new\nline \033[31m");
	touch(MIB, MAP_SHARED, sized(MUST(memfd_create("tenant", 0)), MIB));
	touch(MIB, MAP_PRIVATE, sized(create("/scratch/mapped"), MIB));
	MUST(unlink("/scratch/mapped"));
	touch(MIB, MAP_SHARED | MAP_ANONYMOUS, -1);
	MUST(shmat(MUST(shmget(0x6b74, MIB, IPC_CREAT | 0600)), NULL, 0));
	pthread_create(&thread, NULL, sleep_in_read, pipe_ends);
}

/* Files on an overlay, behind shared and slave mounts, and all seen from inside a chroot. */
static void hold_paths(char **arguments)
{
	static const char *const folders[] = { "top", "bottom", "merged", "shared", "slave" };

	(void)arguments;
	MUST(mkdir("/scratch/jail", 0755));
	MUST(chdir("/scratch/jail"));
	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++)
		MUST(mkdir(folders[i], 0755));
	close(sized(create("bottom/layered"), 4096));
	MUST(mount("layers", "merged", "overlay", MS_NOATIME, "lowerdir=top:bottom"));
	MUST(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, MUST(open("merged/layered", O_RDONLY)), 0));
	MUST(mount("top", "shared", NULL, MS_BIND, NULL));
	MUST(mount(NULL, "shared", NULL, MS_SHARED, NULL));
	MUST(mount("shared", "slave", NULL, MS_BIND, NULL));
	MUST(mount(NULL, "slave", NULL, MS_SLAVE, NULL));
	close(create("net"));
	MUST(mount("/proc/self/ns/net", "net", NULL, MS_BIND, NULL));
	MUST(open("net", O_RDONLY));
	MUST(chroot("."));
	MUST(chdir("/merged"));
}

static void hold_memory(char **arguments)
{
	char *huge = aligned_alloc(2 * MIB, 4 * MIB);

	(void)arguments;
	MUST(mlock(touch(MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), MIB));
#ifndef __s390x__
	touch(2 * MIB, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1);
#endif
	madvise(huge, 4 * MIB, MADV_HUGEPAGE);
	memset(huge, 'h', 4 * MIB);
	MUST(madvise(touch(MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), MIB, MADV_PAGEOUT));
	touch(32 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	MUST(setresgid(2000, 2000, 2000));
	MUST(setresuid(1000, 1001, 1001));
}

/* Three processes share 12 MiB, of which each of the two children copies 2 MiB. */
static void share_memory(char **arguments)
{
	char *shared = touch(12 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	(void)arguments;
	for (int i = 0; i < 2; i++) {
		int child = MUST(fork());

		if (!child) {
			memset(shared, 'c', 2 * MIB);
			raise(SIGSTOP);
			pause();
		}
		MUST(waitpid(child, NULL, WUNTRACED));
		MUST(kill(child, SIGCONT));
	}
}

static void fill(int fd)
{
	static const char block[1000];

	while (send(fd, block, sizeof(block), MSG_DONTWAIT) > 0)
		usleep(100);
}

/* A listener with a connection that it has not accepted, one that is full, and one that has been
 * closed at one end. A last one is closed at both. */
static void connect_streams(const void *address, socklen_t size)
{
	int family = ((const struct sockaddr *)address)->sa_family, small = 16384;
	int listener = MUST(socket(family, SOCK_STREAM, 0)), clients[4], accepted = -1;

	MUST(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &small, sizeof(small)));
	MUST(bind(listener, address, size));
	MUST(listen(listener, 7));
	for (int i = 0; i < 4; i++) {
		clients[i] = MUST(socket(family, SOCK_STREAM, 0));
		MUST(setsockopt(clients[i], SOL_SOCKET, SO_SNDBUF, &small, sizeof(small)));
		MUST(connect(clients[i], address, size));
		/* Accept each in turn: on two CPUs, handshakes can finish out of order. */
		if (i < 3)
			accepted = MUST(accept(listener, NULL, NULL));
	}
	fill(clients[0]);
	MUST(shutdown(clients[1], SHUT_WR));
	close(accepted);
	close(clients[2]);
}

/* A socket with datagrams that it has not read. */
static void connect_datagrams(const void *address, socklen_t size)
{
	int family = ((const struct sockaddr *)address)->sa_family;
	int receiver = MUST(socket(family, SOCK_DGRAM, 0));
	int sender = MUST(socket(family, SOCK_DGRAM, 0));

	MUST(bind(receiver, address, size));
	MUST(connect(sender, address, size));
	for (int i = 0; i < 5; i++)
		MUST(send(sender, "unread", 6, 0));
}

/* A listener that waits for data keeps a silent client in SYN-RECV. */
static void connect_halfway(struct sockaddr_in address)
{
	int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), seconds = 900;

	address.sin_port = htons(8081);
	MUST(setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof(seconds)));
	MUST(bind(listener, (void *)&address, sizeof(address)));
	MUST(listen(listener, 3));
	MUST(connect(MUST(socket(AF_INET, SOCK_STREAM, 0)), (void *)&address, sizeof(address)));
}

static void hold_sockets(char **arguments)
{
	struct sockaddr_in four = { AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct sockaddr_in6 six = { AF_INET6, htons(8443), 0, IN6ADDR_LOOPBACK_INIT, 0 };
	struct sockaddr_un named = { AF_UNIX, "" }, abstract = { AF_UNIX, "\0tenant" };

	snprintf(named.sun_path, sizeof(named.sun_path), "%s", arguments[0]);
	connect_streams(&four, sizeof(four));
	connect_streams(&six, sizeof(six));
	connect_streams(&named, sizeof(named));
	connect_datagrams(&four, sizeof(four));
	connect_datagrams(&six, sizeof(six));
	connect_datagrams(&abstract, sizeof(sa_family_t) + 7);
	connect_halfway(four);
}

/* Children wait for their parent's locks, one of them behind another, and for its lease. */
static void hold_locks(char **arguments)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = 100, .l_len = 50 };
	struct flock shared = { .l_type = F_RDLCK };

	(void)arguments;
	MUST(flock(create("/scratch/flocked"), LOCK_EX));
	MUST(fcntl(create("/scratch/ranged"), F_SETLK, &range));
	MUST(fcntl(create("/scratch/shared"), F_OFD_SETLK, &shared));
	if (!MUST(fork()))
		exit(flock(create("/scratch/flocked"), LOCK_EX));
	if (!MUST(fork()))
		exit(fcntl(create("/scratch/ranged"), F_SETLKW, &range));
	if (!MUST(fork()))
		exit(flock(create("/scratch/flocked"), LOCK_EX));
	signal(SIGIO, SIG_IGN);
	MUST(fcntl(create("/scratch/leased"), F_SETLEASE, F_WRLCK));
	if (!MUST(fork()))
		exit(create("/scratch/leased"));
}

/* That many sockets, of which half are TCP's and half Unix's, and a tenth as many locks. */
static void hold_crowd(char **arguments)
{
	struct sockaddr_in address = { AF_INET, htons(9090), { htonl(INADDR_LOOPBACK) } };
	int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), file = create("/crowd"), pair[2];
	long count = strtol(arguments[0], NULL, 10);

	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count + 100, count + 100 }));
	MUST(bind(listener, (void *)&address, sizeof(address)));
	MUST(listen(listener, 1));
	for (long i = 0; i < count / 4; i++) {
		MUST(connect(MUST(socket(AF_INET, SOCK_STREAM, 0)), (void *)&address,
			     sizeof(address)));
		MUST(accept(listener, NULL, NULL));
		MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	}
	for (long i = 0; i < count / 10; i++)
		MUST(fcntl(file, F_SETLK,
			   &(struct flock){ .l_type = F_WRLCK, .l_start = 2 * i, .l_len = 1 }));
}

static void hold_bpf(char **arguments)
{
	static const struct bpf_insn accept_none[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr program, map;

	(void)arguments;
	program.insns = (uintptr_t)accept_none;
	program.insn_cnt = 2;
	program.license = (uintptr_t) "Dual MIT/GPL";
	program.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	strcpy(program.prog_name, "tenant_filter");
	MUST(syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)));
	program.prog_type = BPF_PROG_TYPE_XDP;
	strcpy(program.prog_name, "tenant_xdp");
	MUST(syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)));
	map.map_type = BPF_MAP_TYPE_HASH;
	map.key_size = 4;
	map.value_size = 8;
	map.max_entries = 100;
	strcpy(map.map_name, "tenant_map");
	MUST(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map)));
}

/* Its arguments are the disk, "read", "write" or "flush", and the sector. */
static void use_disk(char **arguments)
{
	int fd = MUST(open(arguments[0], O_RDWR | O_DIRECT));
	off_t at = strtol(arguments[2], NULL, 10) * 512;
	char *buffer = touch(8192, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	if (*arguments[1] == 'f')
		MUST(fsync(fd));
	MUST(*arguments[1] == 'r' ? pread(fd, buffer, 4096, at) : pwrite(fd, buffer, 8192, at));
}

/* Give the first disk a partition, and map dm-0 onto the second. Each starts at sector 2048. */
static void divide_disks(char **arguments)
{
	struct blkpg_partition partition = { .start = MIB, .length = 64 * MIB, .pno = 1 };
	struct blkpg_ioctl_arg add = { BLKPG_ADD_PARTITION, 0, sizeof(partition), &partition };
	static const unsigned long steps[] = { DM_DEV_CREATE, DM_TABLE_LOAD, DM_DEV_SUSPEND };
	int control = MUST(open("/dev/mapper/control", O_RDWR));

	MUST(ioctl(MUST(open(arguments[0], O_RDONLY)), BLKPG, &add));
	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++) {
		struct {
			struct dm_ioctl head;
			struct dm_target_spec target;
			char parameters[64];
		} table = { .head = { .version = { DM_VERSION_MAJOR },
				      .data_size = sizeof(table),
				      .data_start = sizeof(table.head),
				      .target_count = 1,
				      .name = "tenant-volume" },
			    .target = { .length = 65536, .target_type = "linear" } };

		snprintf(table.parameters, sizeof(table.parameters), "%s 2048", arguments[1]);
		MUST(ioctl(control, steps[i], &table));
	}
}

static void sleep_in_handler(int signal)
{
	(void)signal;
	pause();
}

/* One child sleeps in a signal's handler, with a page that it may not touch. Another sleeps in
 * i386's pause(), which has the number of x86-64's shmget(). */
static void make_calls(char **arguments)
{
	(void)arguments;
	if (!MUST(fork())) {
		MUST(prctl(PR_SET_NAME, "tenant-handler"));
		MUST(mprotect(touch(MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), MIB, PROT_NONE));
		signal(SIGUSR1, sleep_in_handler);
		exit(raise(SIGUSR1));
	}
#ifdef __x86_64__
	if (!MUST(fork())) {
		int result = 29;

		MUST(prctl(PR_SET_NAME, "tenant-compat"));
		__asm__ volatile("int $0x80"
				 : "+a"(result)
				 : "b"(1), "c"(2), "d"(3), "S"(4), "D"(5));
		exit(result);
	}
#endif
}

/* Give a process 100 microseconds of CPU time in every four seconds, and exit. */
static void set_deadline(char **arguments)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attributes = { sizeof(attributes), SCHED_DEADLINE, .runtime = 100000,
			 .deadline = 4000000000 };

	MUST(syscall(SYS_sched_setattr, strtol(arguments[0], NULL, 10), &attributes, 0));
	exit(0);
}

static const struct role {
	const char *name;
	void (*start)(char **arguments);
} roles[] = {
	{ "files", hold_files },     { "memory", hold_memory },    { "sockets", hold_sockets },
	{ "locks", hold_locks },     { "bpf", hold_bpf },          { "disk", use_disk },
	{ "volumes", divide_disks }, { "deadline", set_deadline }, { "calls", make_calls },
	{ "forks", share_memory },   { "paths", hold_paths },      { "crowd", hold_crowd },
};

int main(int count, char **arguments)
{
	int ready = MUST(open("/ready", O_PATH));

	for (size_t i = 0; count > 1 && i < sizeof(roles) / sizeof(*roles); i++) {
		char name[16];

		if (strcmp(arguments[1], roles[i].name) != 0)
			continue;
		snprintf(name, sizeof(name), "tenant-%s", roles[i].name);
		MUST(prctl(PR_SET_NAME, name));
		roles[i].start(arguments + 2);
		close(MUST(openat(ready, roles[i].name, O_CREAT | O_WRONLY, 0644)));
		pause();
	}
	errx(2, "LAB-FAILED: no such role");
}
