#!/usr/bin/env -S ktinspect probe -s
/* The functions that a system call goes through, but only when it fails.
 *
 * usage: failures.d remote:ADDRESS SYSCALL
 */
#pragma D option flowindent

syscall::$1:entry
{
	self->kept = speculation();
}

syscall::$1:entry, fbt:::entry, fbt:::return
/self->kept/
{
	speculate(self->kept);
}

syscall::$1:return
/self->kept/
{
	speculate(self->kept);
	printf("errno %d", errno);
}

syscall::$1:return
/self->kept && errno/
{
	commit(self->kept);
	self->kept = 0;
}

syscall::$1:return
/self->kept/
{
	discard(self->kept);
	self->kept = 0;
}
