#!/bin/busybox sh
# shellcheck shell=dash
# The /init of run-tracer-guest. What it leaves in /out goes to the host, and then it crashes.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t securityfs securityfs /sys/kernel/security
mount -t tracefs tracefs /sys/kernel/tracing
exec </dev/null >/dev/console 2>&1

must() { "$@" || { echo "LAB-FAILED: $*" >&2 && poweroff -f; }; }
# keep NAME COMMAND...: its output and its status.
keep() {
	name=$1
	shift
	"$@" >"/out/$name" 2>"/out/$name.err"
	echo $? >"/out/$name.status"
}
inspect() { ktinspect --json "$@"; }

while read -r module; do must insmod "/mod/$module.ko"; done </mod/order
keep unloaded inspect /dev/kt trace
must insmod /mod/kt.ko
must rmmod kt
must insmod /mod/kt.ko entries=1000
must insmod /mod/kt_example.ko

echo /out/process.core >/proc/sys/kernel/core_pattern
ulimit -c unlimited
mkfifo /go /sent
(read -r _ </go && exec sender 100 >/sent) &
sender=$!
must cd /sys/kernel/tracing
must mkdir instances/local
echo mono >trace_clock
for folder in . instances/local; do
	echo "common_pid == $sender && fd == 3" >$folder/events/syscalls/sys_enter_write/filter
	echo 1 >$folder/events/syscalls/sys_enter_write/enable
done
echo >/go
must read -r _ </sent
keep live inspect pid:$sender trace /dev/kt

keep masks inspect /dev/kt sysctl debug.ktr.example_enable=0
echo 1000 >/dev/kt_example
must inspect /dev/kt sysctl debug.ktr.example_enable=0xffffffff >/dev/null
echo 1001 >/dev/kt_example
must inspect /dev/kt trace --stop >/dev/null
echo 1002 >/dev/kt_example
must inspect /dev/kt trace --release >/dev/null
inspect /dev/kt trace --follow -n 1 >/out/followed &
until [ -s /out/followed ]; do usleep 20000; done
echo 1003 >/dev/kt_example
until grep -q "message 1003" /out/followed; do usleep 20000; done
kill $!

keep mode stat -c %a /dev/kt
chmod 666 /dev/kt
echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd
keep nobody su nobody -c "ktinspect /dev/kt trace"
keep elsewhere inspect /dev/kt memory "0x$(awk '$3 == "init_task" { print $1 }' /proc/kallsyms)"

must rmmod kt_example
must insmod /mod/kt_example.ko
must rmmod kt_example
keep lifetime inspect /dev/kt trace --instance lifetime

must insmod /mod/careless.ko
keep risks inspect /dev/kt trace --instance risks

kill -SEGV $sender
wait $sender
exec 9</dev/kt
echo confidentiality >/sys/kernel/security/lockdown
keep locked inspect /dev/kt trace
keep locked-while-open sh -c 'dd bs=16 count=1 <&9'
dmesg >/out/dmesg
must tar -C /out -cf "$(echo /dev/vport*p1)" .
echo c >/proc/sysrq-trigger
