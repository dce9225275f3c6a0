/* A stop by ktinspect ends by itself when the client falls silent. See <kt/abi/service.h>. */
#include <kt/abi/service.h>

#include "remote/code.h"
#include "stub/base/deadline.h"
#include "stub/base/probed.h"
#include "stub/gdb/gdb.h"

KT_STUB_CODE;

/* About one poll of a UART. Rounds time the lease while the port's clock stands still. */
#define ROUND_NS 250

static uint64_t lease_ns;

static kt_request_fn grant;

static enum kt_request_result refuse(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_packet_put_text(&server->reply, KT_LEASE_LAPSED);
	return KT_REQUEST_DATA;
}

static const struct kt_request requests[] = { { "x", refuse },
					      { "m", refuse },
					      { KT_SERVICE_REQUEST, refuse },
					      { KT_LEASE_GREETING, grant },
					      { 0 } };
static const struct kt_remote_part lapsed = { requests, "" }, usual = { requests + 3, "" };

/* A breakpoint that the client has not yet reacted to is the kernel's own stop, and awaits gdb. */
static bool is_clients_stop(const struct kt_remote *server)
{
	return server->has_client &&
	       (*server->reply.data != 'T' || server->stop.signal == KT_REMOTE_SIGINT);
}

static const struct kt_gdb_lease lease;

static bool has_run_out(unsigned round)
{
	static struct kt_deadline silence;
	struct kt_remote *server = &kt_gdb.server;

	if (kt_gdb.dead || !is_clients_stop(server))
		return false;
	if (round == 1)
		silence = (struct kt_deadline){ .limit_ns = lease_ns, .poll_ns = ROUND_NS };

	bool is_over = kt_deadline_passed(&silence, kt_stop_time_ns());

	if (!(kt_end_if_deserted && kt_end_if_deserted(silence.elapsed_ns + silence.stalled_ns)) &&
	    !is_over)
		return false;
	kt_remote_reset(server);
	/* A late request stops the kernel again, so the lease has to cover that stop too. */
	server->parts[KT_GDB_LEASE] = &lapsed;
	kt_gdb.lease = &lease;
	return true;
}

static void end(void)
{
	kt_gdb.server.parts[KT_GDB_LEASE] = &usual;
	kt_gdb.lease = NULL;
	kt_end_if_deserted = NULL;
}

static const struct kt_gdb_lease lease = { has_run_out, end };

static enum kt_request_result grant(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t ms = kt_scan_number(args);

	if (!kt_scan_done(args) || ms > UINT32_MAX)
		return KT_REQUEST_ERROR;
	kt_remote_reset(server);
	server->has_client = true;
	kt_gdb.lease = &lease;
	lease_ns = ms * KT_MILLISECOND;
	kt_packet_put_field(&server->reply,
			    KT_LEASE_FEATURE ";PacketSize=", server->in.packet.size);
	return KT_REQUEST_DATA;
}

void kt_gdb_add_lease(void)
{
	end();
}
