# shellcheck shell=sh disable=SC2016,SC2154
# What support tickets are about, for make-linux-core's guest, and the kernel's report of it.

must() { "$@" || fail "$*"; }
await() { until "$@"; do usleep 50000; done; }

# usage: tenant ROLE [ARGUMENT...], under $wrapper if that is set
tenant() {
	TENANT_NOTE="role $1" $wrapper /tools/tenant "$@" &
	await test -e "/ready/$1"
	rm "/ready/$1"
}

# The shell joins the cgroup, and then becomes the command.
in_cgroup() { exec sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$@"; }

limit_memory() {
	if [ "$cgroups" = 2 ]; then
		must mount -t cgroup2 cgroup2 /cgroup
		echo +memory +pids >/cgroup/cgroup.subtree_control
		mkdir /cgroup/tenants
		echo +memory >/cgroup/tenants/cgroup.subtree_control
		limit=memory.max
	else
		must mount -t cgroup -o memory cgroup /cgroup
		limit=memory.limit_in_bytes
	fi
	mkdir -p /cgroup/tenants/small /cgroup/tenants/large
	echo 16M >/cgroup/tenants/small/$limit
	echo 200M >/cgroup/tenants/$limit
	for _ in 1 2; do (in_cgroup /cgroup/tenants/small tail /dev/zero); done

	must mkswap /dev/ram0 >/dev/null
	must swapon /dev/ram0
	# QEMU's s390x has no large pages.
	if [ "$(uname -m)" != s390x ]; then
		echo madvise >/sys/kernel/mm/transparent_hugepage/enabled
		must sysctl -qw vm.nr_hugepages=3
	fi
	wrapper='in_cgroup /cgroup/tenants/large' tenant memory 'an argument' ''
	wrapper='' tenant forks
}

fill_tmpfs() {
	must mount -t tmpfs -o size=100M scratch /scratch
	dd if=/dev/zero of=/scratch/hog bs=1M count=10 2>/dev/null
	dd if=/dev/zero of=/scratch/deleted.log bs=1M count=24 2>/dev/null
	(name log-holder; exec 5</scratch/deleted.log; rm /scratch/deleted.log; read -r _ <&4) &
}

hold_files() {
	mkdir -p /scratch/inner /bound /gone '/with space'
	: >/scratch/inner/kept
	must mount -o bind /scratch/inner /bound
	must mount -t tmpfs -o ro,nosuid,noexec 'a source' '/with space'
	must mount -t tmpfs gone /gone
	: >/gone/unmounted
	tenant files
	must umount -l /gone
	tenant paths
	must sysctl -qw fs.lease-break-time=3600
	tenant locks
	tenant bpf
	unshare -m sh -c 'mkdir -p /private && mount -t tmpfs private /private && exec 5>/private/file &&
		printf container >/proc/self/comm && read -r _ <&4' &
}

freeze_file_system() {
	truncate -s 8M /scratch/image
	must losetup /dev/loop0 /scratch/image
	must mke2fs /dev/loop0 >/dev/null
	must mount -t ext4 /dev/loop0 /frozen
	echo data >/frozen/file
	must fsfreeze --freeze /frozen
	(name frozen-writer; echo more >>/frozen/file) &
}

fill_sockets() {
	must /tools/ss -V
	must ip link set lo up
	tenant sockets /scratch/socket
	wrapper='unshare -n' tenant bpf
	inner=$!
	must nsenter -t $inner -n ip link set lo up
	wrapper="nsenter -t $inner -n" tenant sockets /scratch/inner-socket
	must ip link add dummy1 type dummy
	must ip link set dummy1 mtu 9000 up
	must ip address add 192.0.2.7/24 dev dummy1
	must ip address add 198.51.100.9/28 dev dummy1
	must ip address add 2001:db8::7/64 dev dummy1
	must ip link add bridge0 type bridge
	must ip link add port0 type dummy
	must ip link set port0 master bridge0
	for link in port0 bridge0; do must ip link set $link up; done
}

stall_disks() {
	echo none >/sys/block/ktfaulty0/queue/scheduler
	echo mq-deadline >/sys/block/ktfaulty1/queue/scheduler
	for request in '0 read 2048' '0 write 40960' '1 read 800' '1 write 1600' '1 read 2400' '1 write 3200'; do
		# shellcheck disable=SC2086
		/tools/tenant disk /dev/ktfaulty$request &
		usleep 300000
	done

	# Two disks that share their tags, of which one keeps no statistics, and a third scheduler.
	for disk in 2 3; do echo none >/sys/block/ktfaulty$disk/queue/scheduler; done
	echo 0 >/sys/block/ktfaulty3/queue/iostats
	echo 0 >/sys/block/ktfaulty3/queue/wbt_lat_usec
	echo bfq >/sys/block/ktfaulty4/queue/scheduler
	tenant volumes /dev/ktfaulty2 /dev/ktfaulty3
	for request in 'ktfaulty2p1 read 4000' 'ktfaulty3 write 5000' 'dm-0 read 6000' 'ktfaulty2 flush 0' 'ktfaulty2 flush 0' \
		'ktfaulty4 read 7000' 'ktfaulty4 read 8000' 'ktfaulty4 write 9000'; do
		# shellcheck disable=SC2086
		/tools/tenant disk /dev/$request &
		usleep 100000
	done
}

# A cgroup that a file's page keeps from going, and in version 2 an empty one that is frozen.
strand_cgroups() {
	mkdir /cgroup/tenants/gone /cgroup/idle
	(in_cgroup /cgroup/tenants/gone sh -c 'echo kept >/ready/charged')
	await rmdir /cgroup/tenants/gone
	[ "$cgroups" = 2 ] || return 0
	echo 1 >/cgroup/idle/cgroup.freeze
	echo 50 >/cgroup/idle/pids.max
	echo 64M >/cgroup/idle/memory.high
}

cause_incidents() {
	must date -s "@$(($(date +%s) + 3 * 86400))" >/dev/null
	mkdir -m 777 /ready /scratch /cgroup /frozen
	must mount -t debugfs debugfs /sys/kernel/debug
	limit_memory
	strand_cgroups
	tenant calls
	fill_tmpfs
	hold_files
	freeze_file_system
	fill_sockets
	[ "$crowd" = 0 ] || tenant crowd "$crowd"
	stall_disks
}

# Each line is a file's name, a colon and one of its lines, with the byte 1 for each NUL.
show() { grep -H '' "$@"; }
show_vectors() { for file; do echo "$file:$(tr '\0' '\1' <"$file")"; done; }
show_links() { stat -c %N "$@"; }
workqueues() { echo t >/proc/sysrq-trigger && dmesg | sed -n '/Showing busy workqueues/,$p'; }

# What stays as it is until the crash.
record_incidents() {
	record date sh -c 'date +%s; cat /proc/uptime'
	record dmi show /sys/class/dmi/id/*_vendor /sys/class/dmi/id/*_name /sys/class/dmi/id/*_version
	record task-status show /proc/[0-9]*/status
	record task-rollup show /proc/[0-9]*/smaps_rollup
	record task-syscall show /proc/[0-9]*/task/*/syscall
	record task-cmdline show_vectors /proc/[0-9]*/cmdline
	record task-environ show_vectors /proc/[0-9]*/environ
	record task-maps show /proc/[0-9]*/maps
	record task-fds show_links /proc/[0-9]*/fd/* /proc/[0-9]*/cwd /proc/[0-9]*/root /proc/[0-9]*/exe /proc/[0-9]*/ns/net
	record task-fdinfo show /proc/[0-9]*/fdinfo/*
	record task-mountinfo show /proc/[0-9]*/mountinfo
	record task-cgroup show /proc/[0-9]*/cgroup
	record locks cat /proc/locks
	record swaps cat /proc/swaps
	record df df -k
	record net show /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6 /proc/net/unix /proc/net/dev
	record ss /tools/ss -tuxanpe
	record ss-inner nsenter -t "$inner" -n /tools/ss -tuxanpe
	record addresses ip address
	record addresses-inner nsenter -t "$inner" -n ip address
	record disks show /sys/class/block/*/size /sys/class/block/*/dev /sys/class/block/*/inflight /sys/block/*/queue/scheduler
	record diskstats cat /proc/diskstats
	record requests show /sys/kernel/debug/block/ktfaulty*/hctx*/busy /sys/kernel/debug/block/ktfaulty*/hctx*/dispatch \
		/sys/kernel/debug/block/ktfaulty*/sched/*_list /sys/kernel/debug/block/ktfaulty*/sched/dispatch*
	sysctl -qw kernel.printk=1
	record workqueues workqueues
	sysctl -qw kernel.printk=7
	record slab-caches show_links /sys/kernel/slab/*
	record vmallocinfo cat /proc/vmallocinfo
}

spinner() {
	sh -c "printf spinner-$1 >/proc/self/comm; while :; do :; done" &
	await grep -qsx "spinner-$1" /proc/$!/comm
}

# Two spinners that are soon out of CPU time: one by its deadline, and one by its cgroup's parent.
throttle_spinners() {
	spinner 4
	must /tools/tenant deadline $!
	[ "$cgroups" = 2 ] || return 0
	mkdir -p /cgroup/capped/inner
	echo +cpu >/cgroup/cgroup.subtree_control
	echo +cpu +memory >/cgroup/capped/cgroup.subtree_control
	spinner 5
	echo $! >/cgroup/capped/inner/cgroup.procs
	echo 1000 1000000 >/cgroup/capped/cpu.max
}

# What moves until the crash. Three spinners then share the last CPU.
record_counters() {
	for n in 1 2 3; do taskset -c "$last_cpu" sh -c "printf spinner-$n >/proc/self/comm; while :; do :; done" & done
	await grep -qsx spinner-3 /proc/[0-9]*/comm
	throttle_spinners
	record sched cat /proc/sched_debug /sys/kernel/debug/sched/debug
	record timer-list cat /proc/timer_list
	echo 1 >/proc/sys/vm/stat_refresh
	record cgroups sh -c 'find /cgroup -name "memory.*" -o -name cgroup.procs |
		grep -E "procs|current|max$|events|usage_in|limit_in|oom_control|y.stat" | xargs grep -H ""'
	record cgroup-state sh -c 'find /cgroup -type f |
		grep -E "/(cgroup.(stat|events)|pids.max|cpu.(max|stat)|memory.(peak|high))$" | xargs grep -H "" /proc/cgroups'
	record slab-objects show /sys/kernel/slab/ktfaulty_session/objects /sys/kernel/slab/ktfaulty_session/total_objects
	record slabinfo cat /proc/slabinfo
	record zoneinfo cat /proc/zoneinfo
	record buddyinfo cat /proc/buddyinfo
	record vmstat cat /proc/vmstat
}
