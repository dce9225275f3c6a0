# shellcheck shell=sh
# A past for make-linux-core's guest, none of which is the cause of its end.

tracefs=/sys/kernel/tracing
fault() { echo "$1" >/sys/module/ktlab/parameters/fault || fail "fault $1"; }
await_log() { until dmesg | grep -q "$1"; do usleep 100000; done; }

# Tasks that go to sleep between these two keep replaced return addresses: a kretprobe's in
# do_sys_poll, function_graph's in fifo_open, and both in hrtimer_nanosleep.
hook_returns() {
	mount -t tracefs tracefs $tracefs
	mkdir $tracefs/instances/history
	for name in do_sys_poll hrtimer_nanosleep; do
		echo "r500:history/$name $name" >>$tracefs/kprobe_events || fail "a kretprobe on $name"
	done
	echo 1 >$tracefs/instances/history/events/history/enable || fail kretprobes
	echo fifo_open hrtimer_nanosleep >$tracefs/set_ftrace_filter
	echo function_graph >$tracefs/current_tracer || fail function_graph
}

stop_hooking_returns() {
	echo nop >$tracefs/current_tracer
	echo >$tracefs/set_ftrace_filter
	umount $tracefs
}

# A warning, a hung task, an oops that kills one thread, and the loss of CPU 1. The hung task comes
# first, since the detector gives up after an oops.
live_through_trouble() {
	fault warn
	fault stick
	sysctl -qw kernel.hung_task_warnings=1 kernel.hung_task_timeout_secs=1
	await_log 'blocked for more than'
	sysctl -qw kernel.hung_task_timeout_secs=120 kernel.panic_on_oops=0
	fault survive
	await_log ktlab_old_fault
	while grep -qsx victim /proc/[0-9]*/comm; do usleep 100000; done
	sysctl -qw kernel.panic_on_oops=1
	echo 0 >/sys/devices/system/cpu/cpu1/online || fail "taking CPU 1 offline"
	sleep 1
}
