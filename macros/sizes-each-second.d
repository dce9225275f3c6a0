#!/usr/bin/env -S ktinspect probe -s
/* The same as sizes.d, afresh for each second.
 *
 * usage: sizes-each-second.d remote:ADDRESS
 */
#pragma D option quiet

syscall::read:return, syscall::write:return
/arg0 >= 0/
{
	@bytes[execname, probefunc] = quantize(arg0);
}

tick-1s, END
{
	printf("%Y\n", walltimestamp);
	printa(@bytes);
	trunc(@bytes);
}
