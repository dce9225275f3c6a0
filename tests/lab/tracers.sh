# shellcheck shell=sh disable=SC2016 # The dollar signs are the kernel's.
# For make-linux-core --tracers. The guest runs this in tracefs, while the default instance traces.
# Each instance's text goes to truth/trace-NAME.

echo >/sys/module/ktlab/parameters/trace
printf '\001\002\003\004raw' >trace_marker_raw
echo 0 >tracing_on
kill -STOP "${burner:?}"

{
	echo 'p:lab/open do_sys_openat2 dfd=$arg1:s32 path=+0($arg2):ustring bad=@0:string how=+0($arg3):x64[2]'
	echo 'r:lab/opened getname_flags name=$retval comm=$comm'
	echo 'p:lab/timer call_timer_fn fn=$arg2:symbol'
} >kprobe_events
echo 'p:lab/started /bin/busybox:0x1000' >uprobe_events
echo 'woken pid_t pid; char name[16]; u64 delay' >synthetic_events
echo 'e:lab/forked sched.sched_process_fork child=$child_pid:u32' >>dynamic_events

# instance NAME [FILE=VALUE]...: a setting that this kernel lacks is left out.
instance() (
	mkdir "instances/$1" && cd "instances/$1" || exit
	echo 0 >tracing_on
	shift
	for setting; do
		for file in ${setting%%=*}; do echo "${setting#*=}" >>"$file"; done
	done
) 2>/dev/null

# Between them, these two have every event but the system calls. The first wraps.
instance common buffer_size_kb=256 buffer_subbuf_size_kb=16 options/record-tgid=1
instance rare buffer_size_kb=4096 trace_clock=mono \
	'events/sched/sched_waking/trigger=hist:keys=pid:t=common_timestamp' \
	'events/sched/sched_switch/trigger=hist:keys=next_pid:d=common_timestamp-$t:onmatch(sched.sched_waking).woken(next_pid,next_comm,$d)'
for system in events/*/enable; do
	case $system in
	*/syscalls/*) ;;
	*/raw_syscalls/* | */kmem/* | */rcu/* | */exceptions/* | */maple_tree/* | */mmap_lock/* | */tlb/*)
		echo 1 >"instances/common/$system" ;;
	*) echo 1 >"instances/rare/$system" ;;
	esac
done
echo 0 >instances/rare/events/sched/sched_stat_runtime/enable
instance functions trace_clock=global 'set_ftrace_filter=getname* rpc_*:mod:sunrpc' current_tracer=function
instance graph 'set_ftrace_filter=getname* kmem_cache_alloc*' current_tracer=function_graph
instance stacks trace_clock=boot events/sched/sched_process_exit/enable=1 options/stacktrace=1 \
	options/userstacktrace=1 options/sym-offset=1
instance counted trace_clock=counter 'events/sched/sched_process*/enable=1'
instance full buffer_size_kb=8 options/overwrite=0 events/sched/sched_switch/enable=1
instance drained events/sched/sched_switch/enable=1

for switch in instances/*/tracing_on; do echo 1 >"$switch"; done
{
	ip link set lo up
	ping6 -c 1 ::1
	nc -l -p 7000 -e echo hello &
	usleep 200000
	nc 127.0.0.1 7000
	nc ::1 7001

	mkdir /disk
	# No server answers, but trying is enough for a module's events.
	timeout 1 mount -t nfs4 -o addr=127.0.0.1,vers=4.1,soft,timeo=1,retrans=1 127.0.0.1:/ /disk
	truncate -s 4M /disk.img && mke2fs -F /disk.img && mount -t ext4 -o loop /disk.img /disk
	cp /init /disk/a && sync && mv /disk/a /disk/b && truncate -s 10 /disk/b && rm /disk/b
	umount /disk
	rm /disk.img
	mount -t cgroup2 none /disk && mkdir /disk/group && rmdir /disk/group && umount /disk
	echo 1 >/proc/sys/vm/compact_memory
} >/dev/null 2>&1
for switch in instances/*/tracing_on; do echo 0 >"$switch"; done
dd if=instances/drained/trace_pipe of=/dev/null bs=1000 count=3 2>/dev/null

for folder in instances/*; do
	echo "@@@ trace-${folder#*/}"
	cat "$folder/trace"
	echo "@@@ trace-${folder#*/}-stats"
	grep -H '' "$folder"/per_cpu/cpu*/stats
done >"$(echo /dev/vport*p1)"
kill -CONT "$burner"
echo 1 >tracing_on
