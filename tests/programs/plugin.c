#include <kt/trace.h>

KT_TRACE_GROUP(plugin, 6, 1);

void work(unsigned number);

void work(unsigned number)
{
	KT_TRACE(plugin, work, "number %u of %s", number, "the plugin");
}
