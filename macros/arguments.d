#!/usr/bin/env -S ktinspect probe -s
/* Each call of a function: who made it, its first four argument registers, and what it returned.
 * For their types and the structures behind them, use args[0] and so on.
 *
 * usage: arguments.d remote:ADDRESS FUNCTION
 */
#pragma D option quiet

fbt::$1:entry
{
	printf("%s: %s(%#x, %#x, %#x, %#x) from %a\n", execname, probefunc, arg0, arg1, arg2, arg3, caller);
}

fbt::$1:return
{
	printf("%s: %s returned %d\n", execname, probefunc, arg1);
}
