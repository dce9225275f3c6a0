#!/bin/busybox sh
# shellcheck shell=dash
# The /init of run-kcore-guest. What it leaves in /out goes to the host.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t securityfs securityfs /sys/kernel/security
exec </dev/null >/dev/console 2>&1

# keep NAME COMMAND...: its output and its status.
keep() {
	name=$1
	shift
	"$@" >"/out/$name" 2>"/out/$name.err"
	echo $? >"/out/$name.status"
}

hostname before
mkdir /mnt
sleep 1000 7</init &
sleeper=$!
until grep -q nanosleep /proc/$sleeper/wchan; do usleep 10000; done
echo $sleeper >/out/sleeper
cat /proc/$sleeper/stack >/out/stack
cat /proc/$sleeper/maps >/out/maps
cat /proc/meminfo >/out/meminfo
uname -r >/out/release
echo 'a line for the log' >/dev/kmsg
echo 'hostname after; mount -t tmpfs fresh /mnt' >/change
keep answers ktinspect --json /proc/kcore -c "summary; system; bt $sleeper; bt ktinspect; files $sleeper; maps $sleeper; meminfo;
	log; why; mounts; system ! sh /change; system; mounts"

echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd
keep nobody su nobody -c 'ktinspect /proc/kcore'
mkdir /crash
ln -s /proc/kcore /crash/vmcore
keep folder ktinspect /crash
keep triage ktinspect --json triage /crash /proc/kcore
keep image ktinspect -k /proc/kcore /proc/kcore

for _ in 1 2 3; do
	while :; do (:); done &
done
keep busy ktinspect --json /proc/kcore -c 'threads; threads; threads; threads; bt init; bt init; bt init; why'
# shellcheck disable=SC2046 # a pid a word
kill $(jobs -p)

echo confidentiality >/sys/kernel/security/lockdown
keep locked ktinspect /proc/kcore
stty -F /dev/ttyS1 raw
tar -C /out -cz . >/dev/ttyS1
reboot -f
