# shellcheck shell=sh
# For make-linux-core --waits. It follows incidents.sh, and replaces its incidents and records.

# The file system on /above is kept in a file of the one on /frozen, so it stalls when that freezes.
stack_file_systems() {
	mkdir /above
	truncate -s 16M /scratch/image
	must losetup /dev/loop0 /scratch/image
	must mke2fs /dev/loop0 >/dev/null
	must mount -t ext4 /dev/loop0 /frozen
	truncate -s 4M /frozen/image
	must losetup /dev/loop1 /frozen/image
	must mke2fs /dev/loop1 >/dev/null
	must mount -t ext4 /dev/loop1 /above
	dd if=/dev/zero of=/above/table bs=4096 count=4 2>/dev/null
	sync
	must fsfreeze --freeze /frozen
}

cause_incidents() {
	mkdir -m 777 /ready /scratch /frozen
	must mount -t tmpfs scratch /scratch
	stack_file_systems
	/tools/waiter &
	await test -e /ready/waiter
}

record_incidents() { :; }
record_counters() { :; }

stall_cpus() {
	taskset -p 1 $$ >/dev/null
	echo 1 >/sys/module/ktwaits/parameters/stall
}
