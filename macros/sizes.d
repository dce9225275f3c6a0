#!/usr/bin/env -S ktinspect probe -s
/* How many bytes each program's reads and writes moved, until Ctrl-C.
 *
 * usage: sizes.d remote:ADDRESS
 */
syscall::read:return, syscall::write:return
/arg0 >= 0/
{
	@bytes[execname, probefunc] = quantize(arg0);
}
