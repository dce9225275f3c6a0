#!/usr/bin/env -S ktinspect probe -s
/* The functions that one system call goes through, and the nanoseconds that each took.
 *
 * usage: flow.d remote:ADDRESS SYSCALL
 */
#pragma D option flowindent

syscall::$1:entry
/!chosen/
{
	chosen = tid;
	self->follows = 1;
}

syscall::$1:entry, fbt:::entry
/self->follows/
{
	self->began[++self->depth] = timestamp;
	printf("");
}

fbt:::return, syscall::$1:return
/self->depth/
{
	printf("%d ns", timestamp - self->began[self->depth]);
	self->began[self->depth--] = 0;
}

syscall::$1:return
/self->follows/
{
	exit(0);
}
