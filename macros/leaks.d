#!/usr/bin/env -S ktinspect probe -s
/* For each caller of an allocator, how many of its allocations have not been freed. The first
 * function returns a pointer, and the second takes one as its first argument.
 *
 * usage: leaks.d remote:ADDRESS ALLOCATE FREE
 */
#pragma D option quiet

fbt::$1:return
/arg1/
{
	owner[arg1] = caller;
	@live[caller] = sum(1);
	@made[caller] = count();
}

fbt::$2:entry
/owner[arg0]/
{
	@live[owner[arg0]] = sum(-1);
	owner[arg0] = 0;
}

END
{
	printf("%10s %10s  %s\n", "NOT FREED", "ALLOCATED", "CALLER");
	printa("%@10d %@10d  %a\n", @live, @made);
}
