#include "stub/gdb/gdb.h"
#include "stub/stop/debugger.h"

#if !KT_IS_SMALL /* or see small.c */

void kt_gdb_enable(const struct kt_gdb_config *config)
{
	struct kt_remote *server = &kt_gdb.server;

	if (kt_debugger)
		return;
	if (config) {
		server->load_offset = config->load_offset;
		server->image_start = config->image_start;
		kt_gdb.line_is_reliable = config->line_is_reliable && !config->line_is_noisy;
	}
	server->triple = KT_ARCH_TRIPLE;
	server->signature_mask = kt_kernel_signature_mask();
	server->parts[KT_GDB_EXTRAS] = &kt_remote_extras;
	kt_gdb_add_hardware();
	kt_gdb_add_conditions();
	kt_gdb_add_services();
	kt_gdb_add_lease();
	kt_gdb_add_stops();
	kt_gdb_enable_minimal();
}

#endif
